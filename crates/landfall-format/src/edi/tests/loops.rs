//! The rows of `mode = "loops"`, and the names of their columns.

use landfall_core::Limits;
use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use super::{edi, edifact, objects, x12};
use crate::{
    edi::envelope,
    testing::{Case, seeded},
};

fn keys(start: &str) -> Value {
    json!({"mode": "loops", "loop": start})
}

fn loops(kind: &str, start: &str, body: &str) -> Case {
    edi(x12(&[(kind, body)]), keys(start))
}

fn message(kind: &str, start: &str, body: &str) -> Case {
    edi(edifact("UNOA:3", body.matches('\'').count(), body).replace("ORDERS", kind), keys(start))
}

fn rows(case: &Case) -> Value {
    objects(&case.read(), |name| !envelope::NAMES.contains(&name))
}

/// The rows must have these values in each of these columns.
#[track_caller]
fn assert_columns(case: &Case, expected: Value) {
    let rows = rows(case);
    for (name, values) in expected.as_object().unwrap() {
        let column: Value = rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect();
        assert_eq!(&column, values, "{name} in {rows}");
    }
}

#[test]
fn a_column_is_named_by_its_loop_and_qualifier() {
    let body = "BEG*00~PID*F****all~DTM*002*1~N1*ST*a~N3*b~PO1*1**c:d~PID*F****e~PID*F****f~PID*F*73***g~DTM*002*2~\
                MSG*h~MSG*i~PO1*2*j^k~CTT*2~AMT*TT*9~";
    let outcome = loops("850", "po1", body).read();
    let expected = json!({
        "beg_01": ["00", "00"], "heading_pid_05": ["all", "all"], "dtm_002_02": ["1", "1"],
        "n1_st_01": ["ST", "ST"], "n1_st_02": ["a", "a"], "n1_st_n3_01": ["b", "b"],
        "po1_01": ["1", "2"], "po1_02": [null, [["j"], ["k"]]], "po1_03": ["c", null], "po1_03_2": ["d", null],
        "pid_05": ["e", null], "pid_no2_05": ["f", null], "pid_73_05": ["g", null],
        "po1_dtm_002_02": ["2", null], "po1_msg_01": ["h", null], "po1_msg_2_01": ["i", null],
    });
    assert_columns(&loops("850", "po1", body), expected);
    assert_eq!(outcome.rows[1].record, "PO1*2*j^k~");
    assert!(outcome.notices.len() == 2 && outcome.has_notice("CTT segments") && outcome.has_notice("AMT segments"));
    let left_out: Vec<_> = outcome.left_out.iter().map(|line| (line.row, line.text.as_str())).collect();
    assert_eq!(left_out, [(17, "CTT*2"), (18, "AMT*TT*9")]);
}

const PAYMENT: &str = "BPR*I~N1*PR*Payer~REF*2U*r~LX*1~CLP*a~CAS*CO*45*1~NM1*QC*1*Ann~REF*EA*x~SVC*s1~CAS*CO*45*2~\
                       CLP*b~NM1*QC*1*Bob~NM1*82*1*Doc~REF*EA*y~SVC*s2~CAS*PR*1*3~CAS*CO*45*4~SVC*s3~PLB*p~";

#[test]
fn the_adjustment_of_a_line_has_one_column_whatever_its_claim_has() {
    let expected = json!({
        "n1_pr_ref_2u_02": ["r", "r", "r"], "clp_01": ["a", "b", "b"], "clp_cas_co_03": ["1", null, null],
        "clp_nm1_qc_03": ["Ann", "Bob", "Bob"], "clp_ref_ea_02": ["x", "y", "y"],
        "svc_cas_co_03": ["2", "4", null], "svc_cas_pr_03": [null, "3", null], "svc_plb_01": [null, null, null],
    });
    assert_columns(&loops("835", "SVC", PAYMENT), expected.clone());
    let named = json!({"mode": "loops", "loop": "SVC", "loop_end": ["LX", "CLP", "PLB"]});
    assert_columns(&edi(x12(&[("835", PAYMENT)]), named), expected);
}

#[test]
fn a_loop_within_the_row_keeps_its_segments_apart() {
    let expected = json!({
        "clp_cas_co_03": ["1", null], "clp_svc_cas_co_03": ["2", "4"], "clp_svc_2_01": [null, "s3"],
    });
    assert_columns(&loops("835", "CLP", PAYMENT), expected);
    let levels = loops("837", "HL", "HL*1**22~CLM*a~HL*2**22~CLM*b~");
    assert_columns(&levels, json!({"hl_clm_01": ["a", "b"], "clm_01": [null, null]}));
}

#[test]
fn a_row_in_the_summary_has_no_claim_for_its_heading() {
    assert_columns(&loops("835", "PLB", PAYMENT), json!({"bpr_01": ["I"], "plb_01": ["p"], "clp_01": [null]}));
}

#[test]
fn a_loop_never_has_the_heading_of_another_branch() {
    let body = "BSN*s~HL*1**S~TD1*t~HL*2*1*O~PRF*a~LIN*1~LIN*2~HL*3*1*O~MAN*GM*m~HL*4*1*P~HL*5*4*P~PO4*b~LIN*3~\
                HL*6**S~LIN*4~";
    let case = loops("856", "LIN", body);
    let expected = json!({
        "bsn_01": ["s", "s", "s", "s"], "hl_s_td1_01": ["t", "t", "t", null], "hl_o_prf_01": ["a", "a", null, null],
        "hl_p_01": [null, null, "4", null], "hl_p_no2_po4_01": [null, null, "b", null],
    });
    assert_columns(&case, expected);
    assert!(case.read().has_notice("MAN segments"));
}

#[test]
fn a_claim_has_the_same_columns_under_a_subscriber_and_under_a_patient() {
    let body = "HL*1**22~SBR*P~NM1*IL*1*Ann~CLM*a~HI*ABK:J1~SBR*S~NM1*IL*1*Bob~LX*1~SV1*x~\
                HL*2*1*23~NM1*QC*1*Kim~CLM*b~HI*ABK:J2~LX*1~SV1*y~";
    let expected = json!({
        "hl_22_nm1_il_03": ["Ann", "Ann"], "hl_23_nm1_qc_03": [null, "Kim"], "clm_01": ["a", "b"],
        "clm_hi_abk_01_2": ["J1", "J2"], "clm_sbr_s_nm1_il_03": ["Bob", null], "sv1_01": ["x", "y"],
    });
    assert_columns(&loops("837", "SV1", body), expected);
}

#[test]
fn the_outer_loops_of_an_unknown_type_are_those_of_loop_end() {
    let text = x12(&[("999", "AA*p~BB*a~CC*x~DD*1~BB*b~DD*2~EE*z~")]);
    let expected = json!([
        {"aa_01": "p", "bb_01": "a", "bb_cc_01": "x", "dd_01": "1"},
        {"aa_01": "p", "bb_01": "b", "dd_01": "2"},
    ]);
    assert_eq!(rows(&edi(&text, json!({"mode": "loops", "loop": "DD", "loop_end": ["BB", "EE"]}))), expected);
    assert!(edi(text, keys("DD")).read().has_notice("If BB begins an outer loop, add it to format.loop_end"));
}

#[test]
fn edifact_is_named_by_its_qualifiers_and_groups() {
    let body = "BGM+380+7'DTM+137:1'RFF+ON:o'DTM+171:2'NAD+BY+b'RFF+VA:v'CTA+PD'COM+5:TE'NAD+SU+s'CUX+2:EUR'\
                LIN+1'QTY+47:3'QTY+46:4'MOA+203:30'PRI+AAA:10'TAX+7+VAT'MOA+124:6'ALC+A++++DI'MOA+204:1'\
                LIN+2'QTY+46:5'QTY+47:6'UNS+S'MOA+77:36'";
    let expected = json!({
        "dtm_137_01_2": ["1", "1"], "rff_on_dtm_171_01_2": ["2", "2"], "nad_by_rff_va_01_2": ["v", "v"],
        "nad_by_cta_pd_com_te_01": ["5", "5"], "nad_su_02": ["s", "s"], "cux_2_01_2": ["EUR", "EUR"],
        "lin_qty_47_01_2": ["3", "6"], "lin_qty_46_01_2": ["4", "5"], "lin_moa_203_01_2": ["30", null],
        "lin_tax_7_vat_moa_124_01_2": ["6", null], "lin_alc_a_di_moa_204_01_2": ["1", null],
    });
    assert_columns(&message("INVOIC", "LIN", body), expected);
    let schedule = message("DELFOR", "LIN", "LIN+1'QTY+1:5'QTY+1:6'DTM+2:d'QTY+12:7'");
    let expected = json!({"lin_qty_1_no2_01_2": ["6"], "lin_qty_1_no2_dtm_2_01_2": ["d"], "lin_qty_12_01_2": ["7"]});
    assert_columns(&schedule, expected);
}

#[test]
fn a_table_with_numbered_names_goes_on_getting_them() {
    let order = || loops("850", "PO1", "N1*ST~N1*BT~DTM*1~PO1*1~PID*x~PID*y~DTM*2~");
    let numbered = json!([{
        "n1_01": "ST", "n1_2_01": "BT", "dtm_01": "1",
        "po1_01": "1", "pid_01": "x", "pid_2_01": "y", "po1_dtm_01": "2",
    }]);
    let old = order().for_table_without_layout(&["sender", "po1_01"]);
    assert_eq!(rows(&old), numbered);
    assert_eq!(rows(&order().after(&old)), numbered);

    let moved = order().after(&old).with(json!({"mode": "loops", "loop": "PO1", "loop_names": "qualified"}));
    let of_transactions = order().for_table_without_layout(&["sender", "segments"]);
    for case in [order().after(&moved), of_transactions] {
        assert_columns(&case, json!({"n1_bt_01": ["BT"]}));
    }
}

#[test]
fn a_transaction_without_the_loop_is_skipped_however_large() {
    let text = x12(&[("810", &"MSG*1~".repeat(20)), ("850", "PO1*1~")]);
    let outcome = edi(text, keys("PO1")).limited(Limits { columns: 10, ..Limits::default() }).read();
    assert!(outcome.rows.len() == 1 && outcome.skipped == 1 && outcome.has_notice("no PO1 segment"));
}

/// Some of these, in any order.
fn some_of(groups: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::sample::subsequence(groups, 0..=groups.len()).prop_shuffle().prop_map(|groups| groups.concat())
}

const DATES: &[&str] = &["DTM*002*a~", "DTM*010*b~", "REF*DP*c~", "PID*F****d~"];
const PARTIES: &[&str] = &["N1*BY*e~", "N1*ST*f~N3*g~", "N1*BT*h~N3*i~REF*DP*j~"];

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_value_has_the_same_column_whatever_else_is_there(
        parts in [some_of(DATES), some_of(PARTIES), some_of(DATES), some_of(PARTIES)],
    ) {
        let order = |[a, b, c, d]: &[String; 4]| rows(&loops("850", "PO1", &format!("{a}{b}PO1*1~{c}{d}")))[0].clone();
        let whole = order(&[DATES, PARTIES, DATES, PARTIES].map(|groups| groups.concat()));
        for (name, value) in order(&parts).as_object().unwrap() {
            prop_assert_eq!(&whole[name], value, "{}", name);
        }
    }

    #[test]
    fn no_two_values_of_a_row_share_a_column(
        kind in "835|837|850|856",
        start in "SVC|CLP|PO1|N1|HL|LX",
        segments in vec(("HL|LX|CLP|CLM|SVC|PO1|SLN|N1|NM1|SBR|N3|REF|PID", "[12]?", "[12]?"), 0..30),
    ) {
        let body: String = segments.iter().map(|(tag, a, b)| format!("{tag}*{a}*{b}*{a}*v~")).collect();
        let outcome = loops(&kind, &start, &body).read();
        let values = outcome.rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.2 == "v").count();
        prop_assert!(values + outcome.left_out.len() >= segments.len());
    }
}
