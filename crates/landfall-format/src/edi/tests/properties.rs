use landfall_core::ErrorClass;
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};

use super::{bodies, edi, edifact, wrapped, x12};
use crate::testing::seeded;

/// The repeats of an element, and the components of each.
type Element = Vec<Vec<String>>;

fn segments(value: &'static str) -> impl Strategy<Value = Vec<Vec<Element>>> {
    vec(vec(vec(vec(value, 1..3), 1..3), 0..4), 0..4)
}

fn expected(segments: &[Vec<Element>]) -> Value {
    let simplest = |element: &Element| match &element[..] {
        [only] if only.len() == 1 => json!(only[0]),
        [only] => json!(only),
        _ => json!(element),
    };
    segments.iter().map(|elements| elements.iter().map(simplest).collect::<Value>()).collect()
}

/// `marks` are the terminator, and then the separators of elements, repeats and components.
fn written(segments: &[Vec<Element>], marks: [&str; 4], escape: impl Fn(&String) -> String) -> String {
    let repeat = |repeat: &Vec<String>| repeat.iter().map(&escape).collect::<Vec<_>>().join(marks[3]);
    let element = |it: &Element| marks[1].to_owned() + &it.iter().map(&repeat).collect::<Vec<_>>().join(marks[2]);
    segments.iter().map(|it| format!("REF{}{}", it.iter().map(&element).collect::<String>(), marks[0])).collect()
}

fn modes() -> impl Strategy<Value = Value> {
    let unchecked = json!({"mode": "loops", "loop": "PO1", "loop_end": "N1", "check_envelopes": false});
    prop::sample::select(vec![json!({}), json!({"mode": "segments", "check_envelopes": false}), unchecked])
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_x12_is_read_back_under_any_separators_and_wrapping(
        segments in segments("[aZ0 ?'\"é]{0,3}"),
        marks in Just(vec!["~", "*", "^", ":", "|", "\x1D", "§", "…"]).prop_shuffle(),
        width in 1..200_usize,
    ) {
        let usual = ["~", "*", "^", ":"];
        let chosen = |letter: &str| usual.iter().position(|it| *it == letter).map_or(letter, |at| marks[at]).to_owned();
        let text = x12(&[("850", &written(&segments, usual, String::clone))]);
        let text: String = text.split_inclusive(|_| true).map(chosen).collect();
        prop_assert_eq!(bodies(edi(wrapped(text, width, "\r\n"), json!({}))), expected(&segments));
    }

    #[test]
    fn any_edifact_is_read_back_with_its_released_characters(
        segments in segments("[a '+*:?\\\\é]{0,4}"),
        width in 1..200_usize,
    ) {
        let escape = |value: &String| ['?', '\'', '+', '*', ':'].iter().fold(value.clone(), |value, mark| {
            value.replace(*mark, &format!("?{mark}"))
        });
        let text = edifact("UNOW:4", segments.len(), &written(&segments, ["'", "+", "*", ":"], escape));
        prop_assert_eq!(bodies(edi(wrapped(text, width, "\n"), json!({}))), expected(&segments));
    }

    #[test]
    fn a_damaged_file_gives_one_result_at_every_block_size(
        edits in vec((any::<Index>(), 0..3_usize, vec(prop::sample::select(&b"~*:^'+?\r\n\0 1HLUNAS\xC3\xFF"[..]), 0..3)), 1..4),
        keys in modes(),
    ) {
        let body = "N1*a~HL*1~PO1*1*a:b~REF*c^d~N1*b~PO1*2~HL*2*1~REF*é~PO1*3~CTT*3~";
        let text = x12(&[("850", body), ("850", body)]) + "UNA:+.?*'" + &edifact("UNOC:4", 2, "PO1+a?'b*c'PO1+é:d'");
        let mut bytes = text.into_bytes();
        for (place, removed, added) in edits {
            let start = place.index(bytes.len() - 2);
            bytes.splice(start..start + removed, added);
        }
        prop_assert!(edi(bytes, keys).try_read().err().is_none_or(|error| error.class == ErrorClass::File));
    }

    #[test]
    fn any_bytes_after_a_tag_fail_only_the_file(
        tag in "ISA|UNA|UNB\\+|UNH\\+|",
        rest in vec(any::<u8>(), 0..40),
        keys in modes(),
    ) {
        let outcome = edi([tag.as_bytes(), &rest].concat(), keys).try_read();
        prop_assert!(outcome.map_or_else(|error| error.class == ErrorClass::File, |outcome| outcome.rows.is_empty()));
    }
}
