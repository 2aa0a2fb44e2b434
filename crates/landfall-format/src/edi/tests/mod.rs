mod loops;
mod properties;

use landfall_core::{CellKind, Error, Limits, RejectCode, options::ByteSize};
use serde_json::{Map, Value, json};

use crate::testing::{Case, Outcome, format};

const ISA: &str =
    "ISA*00*          *00*          *ZZ*ACME           *ZZ*SHOP           *260105*0930*^*00501*000000905*0*P*:~";

/// An interchange with a transaction for each type and body.
pub(super) fn x12(transactions: &[(&str, &str)]) -> String {
    let mut text = format!("{ISA}GS*PO*A*S*20260105*0930*007*X*005010~");
    for (index, (kind, body)) in transactions.iter().enumerate() {
        text += &format!("ST*{kind}*000{index}~{body}SE*{}*000{index}~", body.matches('~').count() + 2);
    }
    text + &format!("GE*{}*007~IEA*1*000000905~", transactions.len())
}

/// `count` is that of the segments in `body`.
pub(super) fn edifact(syntax: &str, count: usize, body: &str) -> String {
    format!("UNB+{syntax}+ACME:14+SHOP+260105:0930+08'UNH+01+ORDERS:D:96A:UN'{body}UNT+{}+01'UNZ+1+08'", count + 2)
}

pub(super) fn edi(text: impl AsRef<[u8]>, mut keys: Value) -> Case {
    keys["type"] = "edi".into();
    Case::new(text).with(keys)
}

pub(super) fn wrapped(text: impl AsRef<[u8]>, width: usize, line_end: &str) -> Vec<u8> {
    text.as_ref().chunks(width).flat_map(|line| [line, line_end.as_bytes()].concat()).collect()
}

/// An object for each row, with the columns that `keeps` passes.
fn objects(outcome: &Outcome, keeps: impl Fn(&str) -> bool) -> Value {
    let member = |(name, kind, text): &(String, CellKind, String)| {
        (name.clone(), if *kind == CellKind::Nested { serde_json::from_str(text).unwrap() } else { json!(text) })
    };
    outcome
        .rows
        .iter()
        .map(|row| row.cells.iter().filter(|it| keeps(&it.0)).map(member).collect::<Map<_, _>>())
        .collect()
}

/// The elements of each segment within the transactions.
pub(super) fn bodies(case: Case) -> Value {
    let rows = objects(&case.read(), |_| true);
    let segments = rows.as_array().unwrap().iter().map(|row| row["segments"].as_array().unwrap());
    segments.flat_map(|all| &all[1..all.len() - 1]).map(|segment| segment["elements"].clone()).collect()
}

#[track_caller]
fn assert_fails(case: Case, cause: &str) {
    let message = case.failure();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn each_interchange_has_its_own_separators_and_envelope() {
    let first = x12(&[("850", "REF*a:b**c^d:e*\"~")]);
    let second = first.replace('*', "|").replace('~', "\r\n").replace(':', ">").replace('^', "¦");
    let third = edifact("UNOA:3", 1, "FTX+a:b'");
    let fourth = format!("UNA=*,! ~\n{}", third.replace('+', "*").replace(':', "=").replace('\'', "~\n"));
    let level_b = third.replace('+', "\x1D").replace(':', "\x1F").replace('\'', "\x1C");
    let text = format!("{first}\n{second}\u{FEFF}{fourth}{third}{level_b}{}\x1A\0", first.replace('~', "…"));
    let elements = json!([["a", "b"], "", [["c"], ["d", "e"]], "\""]);
    let composite = json!([["a", "b"]]);
    assert_eq!(bodies(Case::new(&text)), json!([elements, elements, composite, composite, composite, elements]));
    let rows = objects(&Case::new(text).read(), |name| name != "segments");
    let x12 = json!({
        "standard": "x12", "version": "005010", "sender": "ACME", "receiver": "SHOP", "group_control": "007",
        "interchange_control": "000000905", "transaction_type": "850", "transaction_control": "0000",
    });
    let edifact = json!({
        "standard": "edifact", "version": "D96A", "sender": "ACME", "receiver": "SHOP",
        "interchange_control": "08", "transaction_type": "ORDERS", "transaction_control": "01",
    });
    assert_eq!(rows, json!([x12, x12, edifact, edifact, edifact, x12]));
}

#[test]
fn a_released_character_is_data() {
    let text = edifact("UNOA:3", 2, "FTX+O?'Neil ?+1?:2+why??'FTX+???''");
    assert_eq!(bodies(Case::new(text)), json!([["O'Neil +1:2", "why?"], ["?'"]]));
}

#[test]
fn elements_repeat_only_in_versions_that_have_repeats() {
    assert_eq!(bodies(Case::new(edifact("UNOA:4", 1, "FTX+a*b?*c'"))), json!([[[["a"], ["b*c"]]]]));
    assert_eq!(bodies(Case::new(format!("UNA:+.?*'{}", edifact("UNOA:3", 1, "FTX+a*b'")))), json!([["a*b"]]));
    assert_eq!(bodies(Case::new(x12(&[("850", "MSG*a^b~")]).replace("*00501*", "*00401*"))), json!([["a^b"]]));
    assert_eq!(bodies(Case::new(x12(&[("850", "MSG*RUSH~")]).replace("*^*", "*U*"))), json!([["RUSH"]]));
}

#[test]
fn a_file_wrapped_at_any_width_reads_as_if_it_were_not() {
    let text = x12(&[("850", "N1*ST* A É ~")]) + "UNA:+.? '" + &edifact("UNOA:3", 1, "FTX+a?'b'");
    let whole = Case::new(&text).read();
    assert_eq!(whole.rows.len(), 2);
    for width in 1..=110 {
        assert_eq!(Case::new(wrapped(&text, width, ["\n", "\r\n", "\r"][width % 3])).read(), whole, "{width}");
    }
}

#[test]
fn groups_of_messages_and_lone_messages_are_read() {
    let message = "UNH+1+ORDERS:D:96A:UN'BGM+220'UNT+3+1'";
    let grouped = format!("UNB+UNOA:3+A+B+1:1+9'UNG+ORDERS+A+B+1:1+05'{message}{message}UNE+2+05'UNZ+1+9'{message}");
    let rows = objects(&Case::new(grouped).read(), |name| matches!(name, "sender" | "group_control"));
    assert_eq!(rows, json!([{"sender": "A", "group_control": "05"}, {"sender": "A", "group_control": "05"}, {}]));
}

#[test]
fn a_trailer_that_disagrees_names_both_numbers() {
    let text = x12(&[("850", "BEG*00~")]) + &edifact("UNOA:3", 1, "BGM+220'");
    for (right, wrong, cause) in [
        ("SE*3*", "SE*4*", "segment 5 (SE): its count of segments is 4, but the ST of segment 3 has 3"),
        ("SE*3*", "SE**", "its count of segments is \"\", but"),
        ("SE*3*0000", "SE*3*0002", "(SE): its control number is \"0002\", but that of the ST of segment 3 is \"0000\""),
        ("GE*1*", "GE*2*", "segment 6 (GE): its count of transactions is 2, but the GS of segment 2 has 1"),
        ("GE*1*007", "GE*1*70", "(GE): its control number is \"70\", but that of the GS of segment 2 is \"007\""),
        ("IEA*1*", "IEA*0*", "segment 7 (IEA): its count of groups is 0, but the ISA of segment 1 has 1"),
        ("IEA*1*000000905", "IEA*1*9", "(IEA): its control number is \"9\""),
        ("UNT+3", "UNT+1", "segment 11 (UNT): its count of segments is 1, but the UNH of segment 9 has 3"),
        ("UNZ+1", "UNZ+2", "(UNZ): its count of transactions is 2, but the UNB of segment 8 has 1"),
        ("UNZ+1+08", "UNZ+1+X", "(UNZ): its control number is \"X\""),
    ] {
        assert_fails(Case::new(text.replace(right, wrong)), cause);
        let outcome = edi(text.replace(right, wrong), json!({"check_envelopes": false})).read();
        assert!(outcome.rows.len() == 2 && outcome.has_notice(cause), "{outcome:?}");
    }
    assert_eq!(Case::new(text.replace("GE*1*007", "GE*01*7")).read().rows.len(), 2);
}

#[test]
fn a_segment_out_of_place_fails_the_file() {
    let text = x12(&[("850", "BEG*00~")]);
    for (right, wrong, cause) in [
        ("SE*3*0000~", "", "segment 5 (GE): the ST of segment 3 has no SE before it"),
        ("ST*850*0000~", "", "segment 3 (BEG): it stands where ST or GE is due"),
        ("GE*1*007~", "", "(IEA): it stands where ST or GE is due"),
        ("IEA*1*000000905~", ISA, "(ISA): it stands where GS or IEA is due"),
        ("BEG*00", "BEG*a~b", "segment 5: \"b\" does not begin with a tag"),
        ("BEG*00", "BIN*1*x", "binary segments"),
        ("IEA*1*000000905~", "IEA*1*000000905~\nEnd of report", "\"End of report\" stands outside any interchange"),
        ("*P*:~", "*P*~~", "does not give separators"),
        (ISA, "", "this is not EDI: it begins with \"GS*PO"),
        ("ISA*", "Mailbox 7\nISA*", "format.skip_head"),
    ] {
        assert_fails(Case::new(text.replace(right, wrong)), cause);
    }
}

#[test]
fn a_file_cut_at_any_byte_fails_unless_only_its_last_terminator_is_missing() {
    let x12 = x12(&[("850", "BEG*00~")]);
    for text in [x12.replace('~', "\n"), x12, format!("UNA:+.? '{}", edifact("UNOA:3", 1, "FTX+a?'b'"))] {
        (1..text.len() - 1).for_each(|end| assert_fails(edi(&text[..end], json!({})), "cut short"));
        assert_eq!(Case::new(&text[..text.len() - 1]).read().rows.len(), 1);
    }
}

#[test]
fn an_error_of_the_input_keeps_its_class() {
    let lost = Error::transient("connection lost");
    let text = x12(&[("850", &"MSG*A LINE OF TEXT~".repeat(4000))]);
    assert_eq!(Case::new(text).ending_in(lost.clone()).try_read().unwrap_err(), lost);
}

#[test]
fn bytes_that_do_not_fit_cost_only_their_record() {
    let latin = |text: String| encoding_rs::WINDOWS_1252.encode(&text).0.into_owned();
    let text = latin(x12(&[("850", "PO1*é~PO1*2~"), ("850", "N1*é~PO1*3~"), ("850", "PO1*4~")]));
    for (keys, rows, rejects) in [
        (json!({}), 1, vec![1, 2]),
        (json!({"mode": "segments"}), 9, vec![2, 6]),
        (json!({"mode": "loops", "loop": "PO1"}), 2, vec![1, 3]),
        (json!({"encoding": "latin1"}), 3, vec![]),
    ] {
        let outcome = edi(&text, keys).read();
        let rejects = rejects.into_iter().map(|row| (row, RejectCode::InvalidEncoding)).collect();
        assert_eq!((outcome.rows.len(), outcome.faults()), (rows, rejects));
    }
    assert_fails(Case::new(latin(x12(&[]).replace("ACME", "ACMÉ"))), "format.encoding");
    let declared = edifact("UNOC:3", 1, "NAD+Müller'");
    for text in [latin(declared.clone()), declared.into_bytes()] {
        assert_eq!(bodies(Case::new(text)), json!([["Müller"]]));
    }
}

#[test]
fn an_acknowledgment_outside_any_transaction_is_skipped() {
    let outcome = Case::new(format!("{ISA}TA1*000000001*260105*0930*A*000~IEA*0*000000905~")).read();
    assert!(outcome.rows.is_empty() && outcome.skipped == 1 && outcome.has_notice("TA1"));
    assert_eq!(outcome.names.len(), 9);
}

#[test]
fn each_element_at_the_path_holds_whole_interchanges() {
    let first = x12(&[("850", "N1*A&amp;B~")]);
    let second = edifact("UNOA:3", 1, "FTX+<b>'");
    let text = format!("<a><e>\n  {first}\n</e><f>x</f><e/><e><![CDATA[{second}]]></e></a>");
    let at = |text: &str, path: &str| Case::new(text).with(json!({ "xpath": path }));
    assert_eq!(bodies(at(&text, "//e")), json!([["A&B"], ["<b>"]]));
    assert_eq!(bodies(at(&second, "//e")), json!([["<b>"]]));
    assert_fails(at(&text, "//g"), "//g matches nothing");
    assert_fails(at(&text, "/a/*"), "element 2 at /a/*: this is not EDI");
    assert_fails(at(&text.replace("IEA*1*000000905~", ""), "//e"), "element 1 at //e: the file is cut short");
    assert_fails(edi(&text, json!({})), "set format.xpath");
}

#[test]
fn limits_bound_a_record() {
    let limits = Limits { record_size: ByteSize(150), columns: 12, ..Limits::default() };
    let limited = |body: &str, keys: &Value| edi(x12(&[("850", body)]), keys.clone()).limited(limits);
    let segments = json!({"mode": "segments"});
    let loops = json!({"mode": "loops", "loop": "PO1"});
    let many = "MSG*1234567890~".repeat(20);
    assert_eq!(limited(&many, &segments).read().rows.len(), 22);
    assert_fails(limited(&many, &json!({})), "its transaction is over 150");
    assert_fails(limited(&format!("MSG*{}~", "x".repeat(150)), &segments), "limits.record_size");
    assert_fails(limited("PO1*1*2*3*4*5~", &loops), "limits.columns");
    assert_fails(limited(&format!("{many}PO1~"), &loops), "the heading before it is too large");
}

#[test]
fn each_mistake_in_the_options_names_its_key() {
    for (keys, expected) in [
        (json!({"mode": "loops"}), "format.loop: mode = \"loops\" needs"),
        (json!({"loop": "PO1"}), "format.loop: it applies only"),
        (json!({"mode": "segments", "loop_end": "CTT"}), "format.loop_end: it applies only"),
        (json!({"mode": "loops", "loop": "2300"}), "format.loop: \"2300\" is not the tag"),
        (json!({"mode": "loops", "loop": "PO1", "loop_end": ["CTT", ""]}), "format.loop_end: "),
        (json!({"loop_names": "numbered"}), "format.loop_names: it applies only"),
        (json!({"transaction_types": []}), "format.transaction_types: "),
        (json!({"xpath": "/a/@b"}), "format.xpath: "),
    ] {
        let error = format(keys, Limits::default()).unwrap_err();
        assert!(error.to_string().starts_with(expected), "{error}");
    }
}

#[test]
fn tables_that_begin_like_a_header_are_not_claimed() {
    for text in ["ISA,name\n1,x\n", "UNA,UNB,UNC\n1,2,3\n", "UNB,b\n1,2\n", "ST*GS\n1*2\n"] {
        assert_eq!(Case::new(text).named("a.edi").read().options["type"], "delimited", "{text}");
    }
}
