use std::{collections::BTreeMap, io::Cursor, sync::Arc};

use landfall_core::{
    Limits, Result,
    options::{UnderKey, from_value},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::Splitting;
use crate::testing::{Case, format, seeded};

/// The parts of each suffix, in order.
fn try_split(keys: Value, text: impl AsRef<[u8]>) -> Result<BTreeMap<String, Vec<String>>> {
    let splitting = Arc::new(from_value(&keys).and_then(|it| Splitting::resolve(it, false)).under("split")?);
    let format = format(Value::Null, Limits::default())?.split_by(&splitting);
    let bytes = text.as_ref().to_vec();
    let mut decoder = format.open("a", bytes.len() as u64, Box::new(Cursor::new(bytes)), 100)?;
    let mut parts: BTreeMap<String, Vec<String>> = BTreeMap::new();
    while let Some(piece) = decoder.next_piece()? {
        let slice = piece.block.as_slice().unwrap();
        let series = parts.entry(slice.suffix.clone()).or_default();
        series.resize(slice.number as usize, String::new());
        series.last_mut().unwrap().push_str(&String::from_utf8_lossy(&slice.bytes));
    }
    Ok(parts)
}

#[track_caller]
fn split(keys: Value, text: impl AsRef<[u8]>) -> Vec<String> {
    try_split(keys, text).unwrap().into_values().flatten().collect()
}

/// As the format's own reader gives them, which refuses a part that is not well formed.
fn records(text: &str, options: &Value) -> Vec<String> {
    let outcome = Case::new(text).with(options.clone()).read();
    assert_eq!(outcome.rejects, []);
    outcome.rows.into_iter().map(|row| row.record).collect()
}

#[test]
fn all_above_the_first_record_is_repeated_and_a_quoted_line_break_is_kept_whole() {
    let text = "\u{FEFF}sep=;\r\nid;note\r\n1;\"a\r\nb\"\r\n\r\n2;5\" pipe\r\n3;c";
    let top = "\u{FEFF}sep=;\r\nid;note\r\n";
    let expected = [format!("{top}1;\"a\r\nb\"\r\n2;5\" pipe\r\n"), format!("{top}3;c")];
    assert_eq!(split(json!({"max_records": 2}), text), expected);
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(split(json!({"max_records": 2}), utf16), expected);
}

#[test]
fn a_first_line_that_is_a_record_is_not_repeated() {
    assert_eq!(split(json!({"max_records": 2}), "1,2\n3,4\n5,6\n"), ["1,2\n3,4\n", "5,6\n"]);
    assert_eq!(split(json!({"max_records": 1, "header": true}), "1,2\n3,4\n5,6\n"), ["1,2\n3,4\n", "1,2\n5,6\n"]);
    assert_eq!(split(json!({"max_records": 2, "header": false}), "a,b\n3,4\n5,6\n"), ["a,b\n3,4\n", "5,6\n"]);
    assert_eq!(split(json!({}), "a,b\n"), [""; 0]);
}

#[test]
fn a_separator_ends_a_record_outside_quotes() {
    let text = "h~~1,\"a~~\"\"b\"~~2,5\" pipe\nx~~3~~\n";
    let expected = ["h~~1,\"a~~\"\"b\"~~2,5\" pipe\nx~~", "h~~3~~"];
    assert_eq!(split(json!({"max_records": 2, "separator": "~~"}), text), expected);
    assert_eq!(split(json!({"max_records": 2, "separator_regex": "~+"}), text), expected);
}

#[test]
fn what_is_common_is_in_each_part_on_the_side_where_it_stood() {
    let text =
        r#"<?xml version="1.0"?><n:T xmlns:n="u"><H> </H><E>1</E><E>2</E><M/><Rs k="v"><R>3</R></Rs><Z>z</Z></n:T>"#;
    let keys = |common| json!({"max_records": 1, "common": common, "paths": {"T/E": "", "T/Rs/R": "r"}});
    let part = |inside| format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?><n:T xmlns:n=\"u\">{inside}</n:T>\n");
    let parts = try_split(keys(true), text).unwrap();
    assert_eq!(parts["T_E"], ["<H> </H><E>1</E><M/><Z>z</Z>", "<H> </H><E>2</E><M/><Z>z</Z>"].map(part));
    assert_eq!(parts["r"], [part(r#"<H> </H><M/><Rs k="v"><R>3</R></Rs><Z>z</Z>"#)]);
    assert_eq!(split(keys(false), text), ["<E>1</E>", "<E>2</E>", r#"<Rs k="v"><R>3</R></Rs>"#].map(part));

    let text = r#"{"h": {"a": [1]}, "b": [{"n": 1, "e": [1.50, 2], "z": 1}, {"e": {"x": 3}}], "t": null}"#;
    let expected = [
        r#"{"h":{"a":[1]},"b":[{"n":1,"e":[1.50],"z":1}],"t":null}"#,
        r#"{"h":{"a":[1]},"b":[{"n":1,"e":[2],"z":1}],"t":null}"#,
        r#"{"h":{"a":[1]},"b":[{"e":{"x": 3}}],"t":null}"#,
    ];
    for path in ["b/e", "$.b[*].e[*]"] {
        let parts = split(json!({"max_records": 1, "common": true, "paths": {path: ""}}), text);
        assert_eq!(parts, expected.map(|part| format!("{part}\n")));
    }
}

#[test]
fn json_without_paths_is_split_at_its_outermost_records() {
    assert_eq!(split(json!({"max_records": 2}), "[1,2]\n[3,4]\n[5,6]\n"), ["[1,2]\n[3,4]\n", "[5,6]\n"]);
    assert_eq!(split(json!({"max_records": 2}), "[1, {\"a\": 2},\n3]"), ["[1,{\"a\": 2}]\n", "[3]\n"]);
    assert_eq!(
        split(json!({"max_records": 2}), "{\"a\":1}\r\n{\"a\":2}\r\n{\"a\":3}"),
        ["{\"a\":1}\n{\"a\":2}\n", "{\"a\":3}\n"]
    );
}

#[test]
fn a_damaged_file_or_a_wrong_key_is_refused_with_its_cause() {
    let paths = json!({"paths": {"a/b": ""}});
    for (keys, text, expected) in [
        (&paths, "<a><b><c></b></a>", "line 1: not well-formed"),
        (&paths, "<a><b/>\n", "cut short"),
        (&paths, "<a><B/></a>", "nothing at a/b"),
        (&paths, "{\"a\": {\"b\": [1, 2", "cut short"),
        (&paths, "{\"a\": {\"b\": [1,]}}", "not valid JSON"),
        (&paths, "{\"a\": {\"c\": [1]}}", "nothing at a/b"),
        (&json!({}), "<a><b/><b/></a>", "split.paths"),
        (&json!({}), "%PDF-1.7\n", "only delimited text, JSON and XML"),
        (&json!({"separator": "~"}), "a,b\n1,2\n", "one header"),
        (&json!({"separator": "~"}), "a,b\n1,2~\n", "one header"),
        (&paths, "<Error>Access denied</Error>", "nothing at a/b"),
        (&paths, "<r><a/><a><B/></a></r>", "nothing at a/b"),
        (&json!({"separator_regex": "x*"}), "", "at least one character"),
        (&json!({"paths": {"a": "../x"}}), "", "only letters"),
        (&json!({"paths": {"a": "x", "b": "X"}}), "", "two have the suffix"),
        (&json!({"max_records": 0}), "", "split.max_records"),
    ] {
        let message = try_split(keys.clone(), text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    for empty in ["<a/>", "<r><h>1</h><a> </a></r>", "{\"a\": {\"b\": []}}"] {
        assert_eq!(split(paths.clone(), empty), [""; 0]);
    }
}

/// A file with these values as its records, in batches; and how to read them.
fn written(kind: usize, batches: &[Vec<String>]) -> (String, Value) {
    let each = |record: &dyn Fn(&String) -> String, joint: &str| {
        Vec::from_iter(batches.iter().map(|batch| Vec::from_iter(batch.iter().map(record)).join(joint)))
    };
    match kind {
        0 => {
            let rows = each(&|value| format!("7,\"{}\"\n", value.replace('"', "\"\"")), "").concat();
            (
                format!("id,note\n{rows}"),
                json!({"type": "delimited", "delimiter": ",", "quote": "\"", "escape": "\"", "header": true, "skip_tail": 0}),
            )
        }
        1 => {
            let lists =
                each(&|value| json!({"v": value}).to_string(), ",\n").join(r#"],"after":1},{"before":[],"e":["#);
            (format!(r#"{{"h":1,"b":[{{"e":[{lists}]}}],"t":"}}"}}"#), json!({"record_path": "$.b[*].e[*]"}))
        }
        _ => {
            let lists =
                each(&|value| format!("<x:e><v><![CDATA[{value}]]></v></x:e>"), "\n ").join("<t/></b><b><!-- <e> -->");
            (
                format!("<r xmlns:x='u'><h>1</h><b>{lists}</b><t>2</t></r>"),
                json!({"record_path": "/r/b/e", "mode": "document"}),
            )
        }
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_parts_records_in_order_are_the_files(
        kind in 0..3_usize,
        batches in prop::collection::vec(prop::collection::vec("[a-cé,;\"'<>&{}\\[ \n]{1,12}", 1..5), 1..5),
        records_max in 1..7_usize,
        bytes_max in 20..600_usize,
        common: bool,
    ) {
        let (text, options) = written(kind, &batches);
        let keys = json!({"max_records": records_max, "max_size": bytes_max, "common": common, "header": true, "paths": {"b/e": ""}});
        let mut found = Vec::new();
        for part in split(keys, &text) {
            let own = records(&part, &options);
            prop_assert!((1..=records_max).contains(&own.len()) && (part.len() <= bytes_max || own.len() == 1), "{part}");
            found.extend(own);
        }
        prop_assert_eq!(found.len(), batches.concat().len());
        prop_assert_eq!(found, records(&text, &options));
    }
}
