use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, UTF_8, WINDOWS_1252};
use landfall_core::{
    Limits,
    RejectCode::{InvalidEncoding, RecordLength, UnknownLayout},
    options::ByteSize,
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::testing::{Case, format, seeded};

fn case(text: impl AsRef<[u8]>, mut keys: Value) -> Case {
    keys["type"] = "fixed_width".into();
    Case::new(text).with(keys)
}

fn family() -> Value {
    json!({"layouts": {
        "batch": {"prefix": "B", "widths": [1, 2]},
        "entry": {"prefix": "E", "widths": [1, 3], "parent": "batch"},
        "note": {"prefix": "EN", "widths": [2, 1], "parent": "entry"},
    }})
}

#[test]
fn a_record_of_the_wrong_length_costs_only_itself() {
    let read = case("01ann\r\n2bob\n\n03carl\r04dee\x1A", json!({"widths": [2, 3]})).read();
    assert_eq!(read.table(), ["1: 01|ann", "5: 04|dee"]);
    assert_eq!(read.faults(), [(2, RecordLength), (4, RecordLength)]);
    assert_eq!(read.rejects[0].record, "2bob");
}

#[test]
fn bytes_are_those_of_the_files_own_encoding() {
    for (encoding, field) in [
        (UTF_8, "äöü"),
        (WINDOWS_1252, "äöü€éñ"),
        (SHIFT_JIS, "東京ｱb"),
        (EUC_KR, "서울ab"),
        (GBK, "北京€b"),
        (BIG5, "台北ab"),
    ] {
        let keys = json!({"widths": [6, 2], "unit": "bytes", "encoding": encoding.name()});
        let text = format!("{field}12\n{field}345\n");
        let read = case(encoding.encode(&text).0, keys).read();
        assert_eq!((read.table(), read.faults()), (vec![format!("1: {field}|12")], vec![(2, RecordLength)]));
    }
}

#[test]
fn a_character_is_never_divided_between_columns() {
    let read = case("aäb\näab\n", json!({"widths": [2, 2], "unit": "bytes"})).read();
    assert_eq!((read.table(), read.faults()), (vec!["2: ä|ab".to_owned()], vec![(1, RecordLength)]));
    assert_eq!(read.rejects[0].column_name.as_deref(), Some("column_1"));
}

#[test]
fn a_reject_names_the_unit_that_would_fit() {
    let read = case("äöü12\n", json!({"widths": [6, 2]})).read();
    assert!(read.rejects[0].reason.ends_with("format.unit = \"bytes\""), "{}", read.rejects[0].reason);
}

#[test]
fn bytes_that_do_not_fit_the_encoding_reject_their_record() {
    let read = case(b"1\xE9\n2a\n", json!({"widths": [1, 1]})).read();
    assert_eq!((read.table(), read.faults()), (vec!["2: 2|a".to_owned()], vec![(1, InvalidEncoding)]));
}

#[test]
fn zeros_as_padding_never_change_a_number() {
    let read = case("0100000000.50\n", json!({"widths": [4, 4, 5], "padding": "0"})).read();
    assert_eq!(read.table(), ["1: 100|0|0.50"]);
}

#[test]
fn a_header_is_found_below_a_title_and_above_its_underline() {
    let read = case("Stock\nitem qty\n---- ---\nbolt  40\n", json!({"widths": [5, 3]})).read();
    assert_eq!((read.table(), read.skipped), (vec!["4: bolt|40".to_owned()], 1));
    assert_eq!(read.names, ["item", "qty"]);
    assert!(read.has_notice("format.skip_head") && read.has_notice("format.header = false"));
}

#[test]
fn text_above_text_is_data() {
    let read = case("ALAlabama\nAKAlaska\n", json!({"widths": [2, "*"]})).read();
    assert_eq!(read.table(), ["1: AL|Alabama", "2: AK|Alaska"]);
    assert!(read.has_notice("format.header = true"));
}

#[test]
fn with_no_line_ends_a_wrong_length_fails_the_file() {
    let keys = json!({"widths": [1, 2]});
    assert_eq!(case("1aa2bb3cc\n", keys.clone()).read().table(), ["1: 1|aa", "2: 2|bb", "3: 3|cc"]);
    assert!(case("1aa2b3cc", keys).failure().contains("shifted"));
}

#[test]
fn the_text_keys_apply_to_records_that_are_not_lines() {
    let keys = json!({"widths": [1, 2], "line_separator": "~", "skip_head": 1, "skip_matching": "^#", "skip_tail": 1});
    let read = case("title~1aa~#~2bb~total~\n", keys).read();
    assert_eq!((read.table(), read.skipped), (vec!["2: 1|aa".to_owned(), "4: 2|bb".to_owned()], 3));
    let read = case("1aa2bbEND.", json!({"widths": [1, 2], "line_separator": "", "stop_at": "END"})).read();
    assert_eq!((read.rows.len(), read.skipped), (2, 2));
}

#[test]
fn records_of_several_lines_get_back_in_step_after_a_missing_or_stray_line() {
    let keys = json!({"widths": [2, 3, 2], "multiline": true});
    let read = case("01ann\nxx\n02bob\n03cyd\nzz\n04dee\nyy\nww\n05eve\nvv\n", keys).read();
    assert_eq!(read.table(), ["1: 01|ann|xx", "4: 03|cyd|zz", "6: 04|dee|yy", "9: 05|eve|vv"]);
    assert_eq!(read.faults(), [(3, RecordLength), (8, RecordLength)]);
}

#[test]
fn records_of_several_lines_may_each_break_in_another_place() {
    let read = case("1a\nbc\n2\nabc\n3\nabc\n4\nabc\n5ab\nc\n", json!({"widths": [1, 3], "multiline": true})).read();
    assert_eq!((read.rows.len(), read.rejects.len()), (5, 0));
}

#[test]
fn a_record_links_to_the_latest_parent_of_its_own_group() {
    let parts = case("B01\nE001\nENa\n?\nB2\nENb\nE002\n", family()).try_parts().unwrap();
    assert_eq!(parts[0].table(), ["1: B|01"]);
    assert_eq!(parts[0].faults(), [(4, UnknownLayout), (5, RecordLength)]);
    assert_eq!(parts[1].table(), ["2: E|001|1", "7: E|002|5"]);
    assert_eq!(parts[2].table(), ["3: EN|a|2", "6: EN|b"]);
    assert!(parts[0].has_notice("no parent"));
}

#[test]
fn layouts_of_different_lengths_need_no_line_ends() {
    let parts = case("B01E001ENaE002", family()).try_parts().unwrap();
    assert_eq!(parts[1].table(), ["2: E|001|1", "4: E|002|1"]);
    assert!(case("B01X001E002", family()).failure().contains("no layout has the prefix"));
}

#[test]
fn no_kind_of_record_can_outgrow_the_limit() {
    let limits = Limits { record_size: ByteSize(8), ..Limits::default() };
    for (text, keys) in [
        ("1aa\n2bbbbbbbbbbbb\n", json!({"widths": [1, "*"]})),
        ("1aa~2bbbbbbbbbbbb~", json!({"widths": [1, "*"], "line_separator": "~"})),
        ("1aaaa\nbbbbb\n", json!({"widths": [5, 5], "multiline": true})),
    ] {
        assert!(case(text, keys).limited(limits).failure().contains("limits.record_size"));
    }
}

#[test]
fn each_mistake_in_the_options_names_its_key() {
    let layout = |parent: &str| json!({"prefix": parent, "widths": [1], "parent": parent});
    for (keys, expected) in [
        (json!({"type": "fixed_width"}), "format.widths: "),
        (json!({"padding": "_"}), "format.widths: "),
        (json!({"widths": ["*", 1]}), "format.widths: "),
        (json!({"widths": [0]}), "format.widths: "),
        (json!({"widths": [1], "names": ["a", "b"]}), "format.names: "),
        (json!({"widths": [1], "padding": "ab"}), "format.padding: "),
        (json!({"widths": [1], "unit": "bytes", "encoding": "utf-16le"}), "format.unit: "),
        (json!({"widths": ["*"], "line_separator": ""}), "format.line_separator: "),
        (json!({"layouts": {"a": {"widths": [1]}}}), "format.layouts.a.prefix: "),
        (json!({"layouts": {"a": layout("b")}}), "format.layouts.a.parent: there is no"),
        (json!({"layouts": {"a": layout("b"), "b": layout("a")}}), "format.layouts.a.parent: the parents"),
        (json!({"layouts": {"a": layout("a"), "b": layout("a")}}), "format.layouts.b.prefix: "),
        (json!({"layouts": {"error": layout("a")}}), "format.layouts.error: "),
    ] {
        let message = format(keys, Limits::default()).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn padded_values_come_back(
        rows in vec(vec("[a-z0-9é東]{1,4}", 3), 1..30),
        separator in select(vec!["\n", "\r\n", "~~", ""]),
        wide in 4..70usize,
    ) {
        let record = |row: &Vec<String>| format!("{:<4}{:^wide$}{:>5}{separator}", row[0], row[1], row[2]);
        let keys = json!({"widths": [4, wide, 5], "header": false, "line_separator": separator});
        let expected: Vec<_> = rows.iter().zip(1..).map(|(row, line)| format!("{line}: {}", row.join("|"))).collect();
        prop_assert_eq!(case(rows.iter().map(record).collect::<String>(), keys).read().table(), expected);
    }

    #[test]
    fn lines_that_go_past_the_router_read_as_they_would_through_it(
        lines in vec(select(vec![
            &b"12 34\n"[..], b" 5678\n", b"12 34\r\n", b"1234\r\n", b"12345\r", b"id n \n", b"     \n", b"\n", b"12\n34\n",
            b"\xC3\xA9 34\n", b"1\xC3\xA9 34\n", b"12\xFF45\n",
        ]), 0..12),
        end in select(vec![&b""[..], b"12345", b"123", b"\x1A"]),
    ) {
        let text = [b"id n \n", &b" 1  2\n".repeat(40)[..], &lines.concat(), end].concat();
        let read = |keys| {
            let outcome = case(&text, keys).try_read();
            outcome.map(|it| (it.rows, it.rejects, it.skipped, std::collections::BTreeSet::from_iter(it.notices)))
        };
        prop_assert_eq!(read(json!({"widths": [2, 3]})), read(json!({"widths": [2, 3], "skip_matching": "never"})));
    }

    #[test]
    fn any_bytes_read_the_same_at_every_block_size(
        pieces in vec(select(vec![
            &b"B"[..], b"E", b"N", b"12", b"abc", b" ", b"\"", b"~", b"\n", b"\n", b"\r", b"\x1A", b"\xC3\xA9", b"\xC3", b"\xA9",
        ]), 0..40),
    ) {
        for keys in [
            json!({"widths": [2, 3, "*"], "quote": "\"", "padding": "é"}),
            json!({"widths": [2, 3], "unit": "bytes", "line_separator": ""}),
            json!({"widths": [2, 1], "unit": "bytes", "encoding": "shift_jis", "header": 2}),
            json!({"widths": [2, 3], "multiline": true, "skip_trailing": true}),
            json!({"widths": [1, 2], "multiline": true, "line_separator": "~", "skip_tail": 1}),
            family(),
        ] {
            for part in case(pieces.concat(), keys).try_parts().unwrap_or_default() {
                prop_assert_eq!((part.rows.len() + part.rejects.len()) as u64, part.lines);
            }
        }
    }
}
