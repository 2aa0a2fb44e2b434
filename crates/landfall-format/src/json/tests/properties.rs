use landfall_core::CellKind;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{case, keyed};
use crate::{
    json::{path::Path, tokenizer::Tokenizer},
    testing::{Row, seeded},
};

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop::collection::vec(any::<char>(), 0..20).prop_map(String::from_iter);
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn objects_are_read_as_serde_json_reads_them(
        objects in prop::collection::vec(prop::collection::btree_map("[ab\"é]{1,2}", any_value(), 1..5), 1..5),
    ) {
        let text: String = objects.iter().map(|object| format!("{}\n", json!(object))).collect();
        let outcome = case(text).named("a.jsonl").read();
        prop_assert_eq!(outcome.rows.len(), objects.len());
        for (row, mut object) in outcome.rows.into_iter().zip(objects) {
            object.retain(|_, value| !value.is_null());
            let cells = row.cells.into_iter().map(|(name, kind, text)| {
                (name, if kind == CellKind::String { text.into() } else { serde_json::from_str(&text).unwrap() })
            });
            prop_assert_eq!(cells.collect::<Vec<(String, Value)>>(), Vec::from_iter(object));
        }
    }
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn tokenizer_accepts_what_serde_json_accepts(
        pieces in prop::collection::vec(
            prop::sample::select(vec![
                "{", "}", "[", "]", ",", ":", "\"", "\"a\"", "{\"a\":", "\\", "\\n", "\\ud83d", "\\ude00", "\\u00", "0",
                "1", "-", ".", "e-", "true", "nul", " ", "\t",
            ]),
            1..7,
        ),
    ) {
        let text = pieces.concat();
        let mut tokenizer = Tokenizer::new(text.as_bytes(), 0, 128);
        let accepted = tokenizer.value(0).and_then(|_| tokenizer.finish()).is_ok();
        prop_assert_eq!(accepted, serde_json::from_str::<Value>(&text).is_ok(), "{}", text);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// A read is checked against one with a block for each line, where no record has an earlier one to be like.
    #[test]
    fn a_record_reads_the_same_after_others_like_it(
        lines in prop::collection::vec(
            (
                prop::sample::subsequence(vec!["a", "b", "a key of over sixteen bytes", "a key of over sixteen words", "a"], 2..=5),
                prop::collection::vec(prop::sample::select(vec!["1", "-123456789.5", "null", "\"x\"", "\"\\n\"", "[{}]"]), 5),
                prop::option::weighted(0.3, (any::<prop::sample::Index>(), prop::sample::select(b"{}\",: 0x".to_vec()))),
            ),
            2..8,
        ),
    ) {
let mut text = Vec::new();
let mut valid = 0;
        for (keys, values, damage) in lines {
            let members: Vec<_> = keys.iter().zip(values).map(|(key, value)| format!("\"{key}\": {value}")).collect();
            let mut line = format!("{{{}}}", members.join(",")).into_bytes();
            if let Some((at, byte)) = damage && !text.is_empty() {
                *at.get_mut(&mut line) = byte;
            }
            valid += usize::from(serde_json::from_slice::<Value>(&line).is_ok());
            text.extend(line.into_iter().chain([b'\n']));
        }
        prop_assert_eq!(keyed(&text, json!({"mode": "rows"})).read().rows.len(), valid);
    }
}

fn parsed(row: Row) -> Value {
    let value =
        |kind, text: String| if kind == CellKind::String { text.into() } else { serde_json::from_str(&text).unwrap() };
    row.cells.into_iter().map(|(name, kind, text)| -> (String, Value) { (name, value(kind, text)) }).collect()
}

const DOCUMENT: &str =
    "{\"a\": [\r\n{\"b\": [{\"x\": \"]\\\"\"}, 1.5,\n{\"y\": [{}]}], \"d\": \"é\"}, {\"b\": []}], \"c\": [1]}\n";

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn documents_are_read_as_serde_json_reads_them(
        groups in prop::collection::vec((prop::collection::vec(any_value(), 1..3), any_value()), 1..3),
        last in any_value(),
        is_indented: bool,
        mode in prop::sample::select(vec!["auto", "rows"]),
    ) {
        let records = |values: &[Value]| values.iter().map(|value| json!({"x": value})).collect::<Value>();
        let all: Value = groups.iter().map(|(values, own)| json!({"b": records(values), "d": own})).collect();
        let document = json!({"z": all, "a": all, "c": last});
        let text = if is_indented && mode == "auto" { format!("{document:#}") } else { document.to_string() };
        let keys = json!({"mode": mode, "record_path": "$.a[*].b[*]", "common_paths": ["$.c", "$.a[*].d"]});
        let found: Vec<_> = keyed(text, keys).read().rows.into_iter().map(parsed).collect();
        let last = &last;
        let expected = groups.iter().flat_map(|(values, own)| values.iter().map(move |x| json!({"x": x, "d": own, "c": last})));
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }

    /// Each read also checks that the block size makes no difference.
    #[test]
    fn damage_never_panics_and_never_passes_unseen(
        edits in prop::collection::vec((0..DOCUMENT.len(), prop::sample::select(b"{}[]\",:\\ \n\r1x\xC3".to_vec())), 1..4),
    ) {
        let mut text = DOCUMENT.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| text[at] = byte);
        let is_valid = serde_json::Deserializer::from_slice(&text).into_iter::<Value>().all(|value| value.is_ok());
        let paths = json!({"record_path": "$.a[*].b[*]", "common_paths": ["$.c", "$.a[*].d"]});
        for keys in [json!({}), json!({"mode": "rows"}), json!({"mode": "document"}), paths] {
            let is_clean = keyed(&text, keys).try_read().is_ok_and(|outcome| outcome.rejects.is_empty());
            prop_assert!(is_valid || !is_clean);
        }
    }

    #[test]
    fn a_path_is_written_so_that_it_reads_back(written in r#"\$(\.[aé]|\[[*1]\]|\['[a."é ]{0,2}'\]|\["['\]]"\]|[.\['\\é]){0,4}"#) {
        if let Ok(path) = Path::parse(&written) {
            prop_assert_eq!(Path::parse(&path.to_string()), Ok(path));
        }
    }
}
