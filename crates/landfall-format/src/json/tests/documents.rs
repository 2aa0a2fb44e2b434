use landfall_core::{Limits, RejectCode, options::ByteSize};
use serde_json::json;

use super::{case, keyed, members};
use crate::testing::{Case, format};

#[test]
fn each_layout_is_recognised_without_an_extension() {
    for (text, mode, lines) in [
        ("{\"a\":1}\n{\"a\":2}\n", "rows", [1, 2]),
        ("[{\"a\":1}]\n[{\"a\":2}]\n", "rows", [1, 2]),
        ("[\n{\"a\":1},\n{\"a\":2}\n]", "document", [2, 3]),
        ("[\n{\"a\":1}\n,\n{\"a\":2}\n]", "document", [2, 4]),
        ("\u{FEFF}[{\"a\":1},\r\n\r{\"a\":2}]\r\n\x1A", "document", [1, 3]),
        ("{\n\"a\": 1\n}\n{\n\"a\": 2\n}", "document", [1, 4]),
        ("{\"a\":1}\n{\n\"a\": 2\n}", "document", [1, 2]),
        ("{\"a\":1}{\"a\":2}", "document", [1, 1]),
    ] {
        let outcome = Case::new(text).read();
        assert_eq!(members(&outcome), [format!("{}: a=1", lines[0]), format!("{}: a=2", lines[1])], "{text}");
        assert_eq!(outcome.options["mode"], mode, "{text}");
    }
}

#[test]
fn long_first_line_does_not_make_a_document() {
    let text = format!("{{\"a\":\"{}\"}}\n{{\"a\":\n{{\"a\":3}}\n", "x".repeat(100_000));
    let outcome = Case::new(text).read();
    assert_eq!((outcome.rows.len(), outcome.faults()), (2, vec![(2, RejectCode::InvalidJson)]));
}

#[test]
fn stray_lines_at_the_top_do_not_make_a_document() {
    let outcome = case("one\ntwo\nthree\n{\"a\":1}\n").read();
    assert_eq!((outcome.table(), outcome.rejects.len()), (vec!["4: 1".to_owned()], 3));
}

#[test]
fn rows_mode_refuses_a_document_rather_than_load_its_fragments() {
    assert!(keyed("[\n1,\n2\n]", json!({"mode": "rows"})).failure().contains("format.mode"));
}

#[test]
fn bare_values_and_all_digits_are_kept() {
    let outcome =
        keyed("[1.10, [2], {}] \"x\"\"y\" [] 123456789012345678901234567890", json!({"mode": "document"})).read();
    assert_eq!(outcome.table(), ["1: 1.10", "1: [2]", "1: x", "1: y", "1: 123456789012345678901234567890"]);
    assert_eq!(outcome.skipped, 2);
}

#[test]
fn indented_value_loses_its_line_ends_and_nothing_else() {
    let outcome = case("{\n \"a\": {\n  \"b c\": [1.0, \"\\\" \\\\\", \" \"]\n }\n}").read();
    assert_eq!(members(&outcome), [r#"1: a={"b c":[1.0,"\" \\"," "]}"#]);
}

#[test]
fn damaged_record_costs_only_itself() {
    let damaged: [&[u8]; 7] =
        [b"{\"a\":NaN}", b"{\"a\":1,}", b"{\"a\":\"5\" nail\"}", b"{'a':1}", b"1x", b"{\"a\":\"x\ny\"}", b"\"\xFF\""];
    for record in damaged {
        let outcome = case([b"[{\"a\":1},\n", record, b",{\"a\":2}]"].concat()).read();
        assert_eq!((outcome.rows.len(), outcome.rejects.len(), outcome.rejects[0].row), (2, 1, 2));
    }
    let reject = case("[{\n\"a\": 01\n}, 1]").read().rejects.remove(0);
    assert_eq!(reject.reason, "not valid JSON: expected `,` or `}` at line 2, byte 7");
    assert_eq!(reject.record, "{\n\"a\": 01\n}");
}

#[test]
fn fault_that_could_hide_records_fails_the_file_with_its_place() {
    for (text, expected) in [
        ("[{\"a\":1,\n{\"a\":2}]", "expected `}` at line 2, byte 8, in the value from line 1, byte 2"),
        ("[{\"a\":\"x},{\"a\":\"y},{\"a\":1}]", "expected paired quotes in the string at line 1, byte 7"),
        ("[{\"a\":1} {\"a\":2}]", "expected `,` or `]` at line 1, byte 10"),
        ("[1,\n2,\n]", "expected a value after the comma at line 3, byte 1"),
        ("// note\n[\n1,\n2\n]", "expected a value at line 1, byte 1"),
        ("[1,\n2]\nthe end", "expected a value at line 3, byte 1"),
    ] {
        let message = case(text).failure();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn document_cut_anywhere_fails() {
    let text = "{\"a\": [\n{\"b\": \"x\\n\"},\n{\"b\": [true]}\n],\n\"c\": 12}";
    for length in 1..text.len() {
        for keys in [json!({}), json!({"record_path": "$.a"}), json!({"record_path": "$.a", "common_paths": "$.c"})] {
            let message = keyed(&text[..length], keys).failure();
            let line = text[..length].split('\n').count();
            assert!(message.starts_with(&format!("the file is cut short: it ends at line {line}, ")), "{message}");
        }
    }
}

#[test]
fn object_that_is_mostly_a_list_gets_a_notice_and_an_ordinary_one_does_not() {
    let wrapper = r#"{"id":2,"by":"A","data":{"my lines":[{"id":1,"a":"xxxxxxxx"},{"id":2,"a":"yyyyyyyy"}]}}"#;
    assert!(case(wrapper).read().has_notice("format.record_path = \"$.data['my lines'][*]\""));
    let ordinary = r#"{"id":1,"name":"a rather long name","tags":[{"k":1}]}"#;
    for case in [case(ordinary), case(wrapper.repeat(2)), keyed(wrapper, json!({"record_path": "$"}))] {
        assert_eq!(case.read().notices, [""; 0]);
    }
}

#[test]
fn record_size_bounds_each_record_and_not_the_line() {
    let limits = Limits { record_size: ByteSize(40), ..Limits::default() };
    let list = format!("[{}{{\"a\":1}}]", "{\"a\":1},".repeat(50));
    assert_eq!(case(&list).limited(limits).read().rows.len(), 51);
    let wrapped = format!("{{\"other\":{list},\"rows\":{list}}}");
    assert_eq!(keyed(&wrapped, json!({"record_path": "$.rows"})).limited(limits).read().rows.len(), 51);
    let message = case(&wrapped).limited(limits).failure();
    assert!(message.contains("the longest is other") && message.contains("limits.record_size"), "{message}");
    let message = keyed(&wrapped, json!({"record_path": "$"})).limited(limits).failure();
    assert!(message.contains("$.other[*]") && message.contains("limits.record_size"), "{message}");
    let keys = json!({"record_path": "$.rows", "common_paths": "$.other[*].a"});
    assert!(keyed(&wrapped, keys).limited(limits).failure().contains("narrow format.common_paths"));
}

#[test]
fn nesting_counts_from_the_root() {
    let read = |text| keyed(text, json!({"record_path": "$.a"})).limited(Limits { nesting: 3, ..Limits::default() });
    let outcome = read("{\"a\":[{\"b\":1},{\"b\":[]}]}").read();
    assert!(outcome.rows.len() == 1 && outcome.rejects[0].reason.contains("limits.nesting"));
    assert!(read("{\"z\":[[[]]],\"a\":[1]}").failure().contains("limits.nesting"));
}

#[test]
fn text_keys_apply_to_documents() {
    let keys = json!({"encoding": "windows-1252", "skip_head": 1, "skip_matching": "^//", "skip_tail": 1});
    let outcome = keyed(b"title\n[\n// note\n{\"a\":\"\xE9\"},\n1\n]\nend\n", keys).read();
    assert_eq!((members(&outcome), outcome.skipped), (vec!["4: a=é".to_owned(), "5: value=1".to_owned()], 3));
}

#[test]
fn blocks_stay_small_however_large_the_common_values() {
    let text = format!("{{\"a\":[{}1],\"c\":\"{}\"}}", "1,".repeat(999), "x".repeat(1000));
    let format = format(json!({"record_path": "$.a", "common_paths": "$.c"}), Limits::default()).unwrap();
    let mut decoder = format.open("", 0, Box::new(std::io::Cursor::new(text)), 10_000).unwrap();
    let counts: Vec<_> = std::iter::from_fn(|| Some(decoder.next_piece().unwrap()?.block.lines())).collect();
    assert!(counts.iter().sum::<u64>() == 1000 && counts.iter().all(|count| *count <= 10), "{counts:?}");
}
