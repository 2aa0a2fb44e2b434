//! X12 and EDIFACT.

use serde_json::json;

use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{NULL, Site, assert_contains, gzip};

const X12: &str = "\
ISA*00*          *00*          *ZZ*ACME           *ZZ*0012345        *260105*0930*U*00401*000000905*0*P*>~
GS*PO*ACME*SHOP*20260105*0930*17*X*004010~
ST*850*0001~
BEG*00*SA*A-1001~
PO1*1*12*EA*2.50~
PID*F****Bolt~
PO1*2*5*EA*0.75~
CTT*2~
SE*7*0001~
ST*810*0002~
BIG*20260105*I-7~
SE*3*0002~
GE*2*17~
IEA*1*000000905~
";
const EDIFACT: &str = "UNA:+.? 'UNB+UNOC:3+ACME+SHOP+260105:0930+42'UNH+1+ORDERS:D:96A:UN'BGM+220+O?'Neil'\
                       LIN+1'QTY+21:12'UNS+S'UNT+6+1'UNZ+1+42'";
const FORCED: &str = "format.type = 'edi'";

on_every_sink! {
    transactions_land_with_their_control_numbers_as_written
}

fn transactions_land_with_their_control_numbers_as_written(site: Site) {
    let site = loaded_into(site, "", "a.edi", X12.to_owned() + EDIFACT);
    let envelope = ["_row", "standard", "version", "sender", "receiver", "interchange_control", "group_control"];
    assert_eq!(
        site.sink.rows("t", &[&envelope[..], &["transaction_type", "transaction_control"]].concat()),
        [
            "1|x12|004010|ACME|0012345|000000905|17|850|0001".to_owned(),
            "2|x12|004010|ACME|0012345|000000905|17|810|0002".to_owned(),
            format!("3|edifact|D96A|ACME|SHOP|42|{NULL}|ORDERS|1"),
        ]
    );
}

#[test]
fn the_format_is_found_under_any_name_and_wrapped() {
    let lines: Vec<_> = X12.replace('\n', "").as_bytes().chunks(80).map(|line| [line, b"\r\n"].concat()).collect();
    for (name, content) in [("a.X12", X12.into()), ("a.csv", lines.concat()), ("a", gzip(X12))] {
        let part = &previewed("", name, content)["parts"][0];
        assert_eq!([&part["format"]["type"], &part["format"]["mode"]], ["edi", "transactions"]);
        assert_eq!(part["rows"][0]["segments"][3], json!({"tag": "PID", "elements": ["F", "", "", "", "Bolt"]}));
    }
}

#[test]
fn segments_are_rows_with_their_positions() {
    let site = loaded("format.mode = 'segments'", "a.edi", EDIFACT);
    let rows = site.sink.rows("t", &["position", "tag", "elements"]);
    assert_eq!(rows.len(), 6);
    assert_eq!(rows[1..4], [r#"2|BGM|["220","O'Neil"]"#, r#"3|LIN|["1"]"#, r#"4|QTY|[["21","12"]]"#]);
}

#[test]
fn loops_are_rows_with_their_heading() {
    let site = loaded("format = { mode = 'loops', loop = 'PO1' }", "a.edi", X12);
    let rows = site.sink.rows("t", &["transaction_control", "beg_03", "po1_02", "pid_05"]);
    assert_eq!(rows, ["0001|A-1001|12|Bolt".to_owned(), format!("0001|A-1001|5|{NULL}")]);
    let preview = previewed("format = { mode = 'loops', loop = 'PO1', loop_end = 'PID' }", "a.edi", X12);
    let row = &preview["parts"][0]["rows"][0];
    assert_eq!((&row["po1_02"], row.get("pid_05")), (&json!(12), None));
    assert_contains(preview["notices"].to_string(), "PID segments");
}

#[test]
fn a_party_keeps_its_column_from_file_to_file() {
    let order = |parties: &str| X12.replace("PO1*1*", &format!("{parties}PO1*1*")).replace("SE*7*", "SE*9*");
    let site = loaded("format = { mode = 'loops', loop = 'PO1' }", "a.edi", order("N1*BY*Shop~N1*ST*Depot~"));
    site.write("in/b.edi", order("N1*ST*Dock~N1*BY*Mart~"));
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["n1_by_02", "n1_st_02"]), ["Mart|Dock", "Mart|Dock", "Shop|Depot", "Shop|Depot"]);
}

#[test]
fn transactions_of_other_types_count_as_skipped() {
    let site = loaded("format.transaction_types = [810, 'orders']", "a.edi", X12.to_owned() + EDIFACT);
    assert_eq!(site.sink.rows("t", &["transaction_type"]), ["810", "ORDERS"]);
    assert_eq!(site.file("a.edi")["skipped"], 1);
}

#[test]
fn xpath_finds_edi_within_xml() {
    let content = format!("<?xml version='1.0'?><mail><body><![CDATA[{X12}]]></body><body>{EDIFACT}</body></mail>");
    let site = loaded("format.xpath = '/mail/body'", "a.xml", content);
    assert_eq!(site.sink.rows("t", &["transaction_type"]), ["810", "850", "ORDERS"]);
}

#[test]
fn the_text_keys_apply() {
    let content =
        [b"Mailbox 7\n", &X12.replace("Bolt", "B\0lt").replace("GE*", "-- page 2\nGE*").into_bytes()[..], b"END"];
    let content: Vec<u8> = content.concat().into_iter().map(|byte| if byte == 0 { 0xF6 } else { byte }).collect();
    for tail in ["skip_tail = 1", "stop_at = '^END'"] {
        let keys = format!("format = {{ encoding = 'latin1', skip_head = 1, skip_matching = '^--', {tail} }}");
        let site = loaded(&keys, "a.edi", &content);
        assert_contains(site.sink.rows("t", &["segments"]).concat(), "Bölt");
        assert_eq!(site.file("a.edi")["skipped"], 3);
    }
}

#[test]
fn a_file_that_grows_on_one_line_adds_only_its_new_interchange() {
    let site = loaded("", "a.edi", EDIFACT);
    site.write("in/a.edi", EDIFACT.to_owned() + &EDIFACT.replace("42", "43"));
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["_row", "interchange_control"]), ["1|42", "2|43"]);
}

#[test]
fn a_wrong_count_fails_the_file_unless_the_check_is_off() {
    let (content, cause) = (X12.replace("SE*3*", "SE*9*"), "segment 12 (SE): its count of segments is 9, but");
    assert_fails("", "a.edi", &content, cause);
    let file = loaded("format.check_envelopes = false", "a.edi", content).file("a.edi");
    assert_eq!(file["loaded"], 2);
    assert_contains(file["notices"].to_string(), cause);
}

#[test]
fn a_file_that_is_cut_short_or_is_not_edi_fails() {
    assert_fails("", "a.edi", &X12[..X12.find("IEA").unwrap()], "cut short: the ISA of segment 1 has no IEA");
    assert_fails("", "a.edi", &EDIFACT[..EDIFACT.len() - 2], "cut short");
    assert_fails(FORCED, "a.edi", "id,name\n1,x\n", "this is not EDI");
    assert_fails(FORCED, "a.edi", "%PDF-1.7\n", "PDF");
}

#[test]
fn a_file_past_a_limit_fails() {
    assert_fails("[limits]\nrecord_size = 80", "a.edi", X12, "limits.record_size");
    assert_fails("format = { mode = 'loops', loop = 'PO1' }\n[limits]\ncolumns = 12", "a.edi", X12, "limits.columns");
}

#[test]
fn keys_are_checked_when_the_config_loads() {
    assert_bad_keys("format.mode = 'loops'", "format.loop");
    assert_bad_keys(&format!("{FORCED}\nformat.mode = 'rows'"), "expected one of `transactions`");
    assert_bad_keys("format.xpath = '/a[1]'", "format.xpath");
}
