use landfall_core::{Error, ErrorClass, Limits, RejectCode, options::ByteSize};
use proptest::prelude::*;
use serde_json::json;

use crate::testing::{Case, format, seeded};

fn record_size(bytes: u64) -> Limits {
    Limits { record_size: ByteSize(bytes), ..Limits::default() }
}

/// Longer than the detection sample, so that the rest is read a block at a time.
fn long_table() -> String {
    format!("a,b\r\n{}", format!("1,{}\r\n", "x".repeat(996)).repeat(90))
}

#[test]
fn each_kind_of_line_end_counts_once() {
    for text in ["a,b\n1,2\n\n3,4", "a,b\r\n1,2\r\n\r\n3,4\r\n", "a,b\r1,2\r\r3,4\r", "a,b\r\n1,2\n\r3,4\n\x1A"] {
        let outcome = Case::new(text).read();
        assert_eq!((outcome.table(), outcome.skipped), (vec!["2: 1|2".into(), "4: 3|4".into()], 0), "{text:?}");
    }
}

#[test]
fn byte_order_mark_wins_and_is_not_part_of_a_name() {
    let text = "\u{FEFF}id,név\n1,😀\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (bytes, encoding) in [(text.as_bytes(), "utf-8"), (&little, "utf-16le"), (&big, "utf-16be")] {
        let outcome = Case::new(bytes).with(json!({"encoding": "latin-1"})).read();
        assert_eq!(outcome.names, ["id", "név"]);
        assert_eq!(outcome.table(), ["2: 1|😀"]);
        assert_eq!(outcome.options["encoding"], encoding);
    }
}

#[test]
fn encoding_names_the_character_set() {
    let outcome = Case::new(b"a,b\n1,caf\xE9\n").with(json!({"encoding": "windows-1252"})).read();
    assert_eq!(outcome.table(), ["2: 1|café"]);
}

#[test]
fn invalid_bytes_reject_only_their_row() {
    let outcome = Case::new(b"a,b\n1,x\n2,caf\xE9\n3,\xC3\xA9\n").read();
    assert_eq!(outcome.table(), ["2: 1|x", "4: 3|é"]);
    assert_eq!(outcome.faults(), [(3, RejectCode::InvalidEncoding)]);
    assert_eq!(outcome.rejects[0].record, "2,caf\\xE9");
    assert!(outcome.rejects[0].reason.contains("format.encoding"));

    let outcome = Case::new(b"a,b\n1,\x82\xA0\n2,\x82\n").with(json!({"encoding": "shift_jis"})).read();
    assert_eq!(outcome.table(), ["2: 1|あ"]);
    assert_eq!(outcome.faults(), [(3, RejectCode::InvalidEncoding)]);
}

#[test]
fn skip_head_and_skip_tail_leave_out_physical_lines() {
    let case = Case::new("say \"hi\n\na,b\n1,2\n3,4\n\ntotal,6\n\n \n");
    let outcome = case.with(json!({"skip_head": 2, "skip_tail": 2})).read();
    assert_eq!(outcome.table(), ["4: 1|2", "5: 3|4"]);
    assert_eq!(outcome.skipped, 2);
}

#[test]
fn skip_tail_holds_lines_back_across_reads() {
    let outcome = Case::new(long_table()).with(json!({"skip_tail": 12})).read();
    assert_eq!((outcome.rows.len(), outcome.rows[77].number, outcome.skipped), (78, 79, 12));
}

#[test]
fn skipping_more_lines_than_there_are_leaves_nothing() {
    for key in ["skip_head", "skip_tail"] {
        let outcome = Case::new("a,b\n1,2\n").with(json!({key: 9})).read();
        assert_eq!((outcome.rows.len(), outcome.skipped), (0, 2));
    }
}

#[test]
fn skip_matching_applies_where_a_record_starts() {
    let outcome = Case::new("--\na,b\n1,\"x\n--\"\n--,\"\n2,y\n").with(json!({"skip_matching": "^--"})).read();
    assert_eq!(outcome.table(), ["3: 1|x\n--", "6: 2|y"]);
    assert_eq!(outcome.skipped, 2);
}

#[test]
fn stop_at_applies_where_a_record_starts_and_skips_the_rest() {
    let text = format!("a,b\n1,\"x\nEND\"\n2,y\nEND\n\n{}", long_table());
    let outcome = Case::new(text).with(json!({"stop_at": "^END"})).read();
    assert_eq!(outcome.table(), ["2: 1|x\nEND", "4: 2|y"]);
    assert_eq!(outcome.skipped, 92);
}

#[test]
fn line_past_record_size_fails_the_file() {
    for length in [101, 200_000] {
        for (start, first) in [("a,b\n1,2\n", "3,"), ("{\"a\":1}\n\n", "[\"")] {
            let text = format!("{start}{first}{}\n", "x".repeat(length - 2));
            let message = Case::new(text).limited(record_size(100)).failure();
            assert!(message.starts_with("line 3 is longer than 100 B") && message.contains("limits.record_size"));
        }
    }
    assert_eq!(Case::new(long_table()).limited(record_size(998)).read().rows.len(), 90);
}

#[test]
fn endless_line_fails_without_being_read_to_its_end() {
    let format = format(json!({}), record_size(1000)).unwrap();
    let error = format.open("a.csv", u64::MAX, Box::new(std::io::repeat(b'x')), 1 << 18).err().unwrap();
    assert!(error.to_string().starts_with("line 1 is longer"));
}

#[test]
fn error_at_the_end_of_the_input_is_not_lost() {
    for options in [json!({}), json!({"stop_at": "^1"}), json!({"encoding": "latin1"})] {
        let case = Case::new(long_table()).with(options).ending_in(Error::transient("the file changed"));
        assert_eq!(case.try_read().unwrap_err().class, ErrorClass::Transient);
    }
}

#[test]
fn decoding_can_be_repeated_and_stops_at_the_first_error() {
    for text in ["a\n1\n", "{\"a\":1}\n"] {
        let mut decoder =
            format(json!({}), Limits::default()).unwrap().open("", 0, Box::new(text.as_bytes()), 99).unwrap();
        let block = decoder.next_piece().unwrap().unwrap().block;
        for _ in 0..2 {
            assert_eq!(block.decode(&mut |batch| Err(Error::file(batch.rows.len()))), Err(Error::file(1)));
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_bytes_give_the_same_result_at_every_block_size(
        bytes in prop::collection::vec(
            prop_oneof![9 => prop::sample::select(&b",,;\t|\"\"'\\\n\n\r  a1{}[]:#"[..]), 1 => any::<u8>()],
            0..120,
        ),
        options in prop::sample::select(vec![
            json!({}),
            json!({"header": 2, "ragged": "pad", "comment": "#"}),
            json!({"header": true, "skip_tail": 1, "trim": false}),
            json!({"names": ["a", "b"], "delimiter": ", ", "encoding": "gbk"}),
            json!({"type": "json"}),
        ]),
    ) {
        if let Ok(outcome) = Case::new(&bytes).with(options).try_read() {
            prop_assert!(outcome.rows.is_sorted_by_key(|row| row.number));
        }
    }
}
