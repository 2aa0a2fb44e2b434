use std::collections::BTreeMap;

use landfall_core::{
    Limits,
    RejectCode::{InvalidEncoding, NoMatch},
    options::ByteSize,
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{
    grok::{bundled, expand},
    matcher::{Extent, Matcher},
};
use crate::testing::{Case, format, seeded};

fn case(text: impl AsRef<[u8]>, pattern: &str) -> Case {
    Case::new(text).with(json!({"pattern": pattern}))
}

fn entries(more: Value) -> Value {
    let mut keys = json!({"pattern": "%{INT:id} %{GREEDYDATA:text}", "record_start": r"^\d"});
    keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    keys
}

#[test]
fn every_bundled_pattern_expands_to_a_regex() {
    for (name, _) in bundled() {
        let expansion = expand(&format!("%{{{name}}}"), &BTreeMap::new()).unwrap();
        fancy_regex::Expr::parse_tree(&expansion.exact).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn the_usual_patterns_need_no_backtracking_engine() {
    for name in ["COMBINEDAPACHELOG", "SYSLOGLINE", "SYSLOG5424LINE", "URI", "PATH", "BASE16FLOAT", "TOMCATLOG"] {
        let expansion = expand(&format!("%{{{name}}}"), &BTreeMap::new()).unwrap();
        regex::Regex::new(&expansion.relaxed).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn a_line_must_match_in_full() {
    let read = case(b"a 1\r\n\nb 2 more\n c 3\nd\xFF 4\ne 5", "%{NOTSPACE:key} %{INT:value}").read();
    assert_eq!(read.table(), ["1: a|1", "6: e|5"]);
    assert_eq!(read.faults(), [(3, NoMatch), (4, NoMatch), (5, InvalidEncoding)]);
}

#[test]
fn a_reject_points_out_spaces_at_the_end() {
    assert!(case("1 \n", "%{INT:n}").read().rejects[0].reason.contains("ends in white space"));
}

#[test]
fn a_greedy_field_does_not_eat_into_a_number_or_an_address() {
    assert_eq!(case("took 123.5\n", "%{GREEDYDATA}%{NUMBER:n}").read().table(), ["1: 123.5"]);
    assert_eq!(case("from 192.168.1.10 x\n", ".*%{IPV4:ip}.*").read().table(), ["1: 192.168.1.10"]);
}

#[test]
fn patterns_may_use_the_syntax_of_other_grok_tools() {
    for (pattern, line, expected) in [
        (r"\<%{POSINT:[log][priority]:int}\>(?<my-text>.*)", "<13>hi", "1: 13|hi"),
        (r"(?<word>\w+) \k<word> (?!no)%{WORD:last}", "a a yes", "1: a|yes"),
        (r"(\(?<x>)[(]%{WORD:a}{ (?<b>\h+)}", "<x>(a{ ff}", "1: a|ff"),
        (r"(?:%{INT:n}|%{WORD}=%{INT:n})", "a=7", "1: 7"),
    ] {
        assert_eq!(case(line, pattern).read().table().concat(), expected, "{pattern}");
    }
}

#[test]
fn a_field_with_two_values_keeps_the_first_and_says_so() {
    let read = case("1 2\n", "%{INT:n} %{INT:n}").read();
    assert!(read.table() == ["1: 1"] && read.has_notice("`n` more than once"));
}

#[test]
fn a_pathological_line_is_rejected_and_its_neighbours_load() {
    let text = format!("ab\n{}\nab\n", "a".repeat(200));
    let linear = case(&text, "(?<x>(a+)+b)").read();
    let backtracking = case(&text, "(?<x>((?=a)a+)+b)").read();
    for read in [&linear, &backtracking] {
        assert_eq!((read.rows.len(), read.faults()), (2, vec![(2, NoMatch)]));
    }
    assert!(linear.rejects[0].reason.contains("does not match"));
    assert!(backtracking.rejects[0].reason.contains("too much backtracking"));
}

#[test]
fn a_file_may_have_only_so_many_slow_records() {
    // Such a line needs more backtracks than its length allows, but not so many that it is given up.
    let slow = format!("{}\n", "a".repeat(12));
    let costly = "(?<x>((?=a)a+)+b)";
    for mut keys in [json!({"pattern": costly}), json!({"pattern": "(?<x>.*)", "record_start": costly})] {
        keys["max_slow_records"] = 3.into();
        let with = |count| Case::new(format!("{}{}", "ab\n".repeat(50), slow.repeat(count))).with(keys.clone());
        assert_eq!(with(3).read().rows.len(), 50);
        assert!(with(4).failure().contains("in over 3 records"));
    }
    assert!(case(slow.repeat(101), costly).failure().contains("raise format.max_slow_records"));
}

#[test]
fn a_record_runs_to_the_next_start() {
    let read = Case::new("stray\nlines\n1 a\r\n b\r\n\r\n c\n\n2 d\n3\n e").with(entries(json!({}))).read();
    assert_eq!(read.table(), ["3: 1|a\n b\n\n c", "8: 2|d"]);
    assert_eq!(read.faults(), [(1, NoMatch), (2, NoMatch), (9, NoMatch)]);
    assert_eq!(read.rejects[2].record, "3\n e");
}

#[test]
fn skipping_a_first_line_skips_its_record_and_skipping_another_only_that_line() {
    let keys = entries(json!({"skip_matching": "debug|^#", "stop_at": "^END"}));
    let read = Case::new("# top\n1 debug\n a\n2 b\n# note\n c\nEND\n3 d\n").with(keys).read();
    assert_eq!((read.table(), read.rejects.len(), read.skipped), (vec!["4: 2|b\n c".to_owned()], 0, 6));
}

#[test]
fn a_record_that_never_ends_fails_the_file() {
    let case = Case::new(format!("1 a\n2 b\n{}", " more\n".repeat(5000))).with(entries(json!({})));
    let message = case.limited(Limits { record_size: ByteSize(100), ..Limits::default() }).failure();
    assert!(message.contains("line 2") && message.contains("limits.record_size"), "{message}");
}

#[test]
fn each_mistake_in_the_options_names_its_key() {
    let doubling: BTreeMap<_, _> = (0..40).map(|n| (format!("D{n}"), format!("%{{D{}}}", n + 1).repeat(2))).collect();
    let mut doubling = json!(doubling);
    doubling["D40"] = "a".repeat(1000).into();
    for (keys, expected) in [
        (json!({"record_start": "^a"}), "format.pattern: a log needs"),
        (json!({"pattern": "%{WORD}"}), "format.pattern: it names no field"),
        (json!({"pattern": []}), "format.pattern: it names no field"),
        (json!({"pattern": "%{WORD:a"}), "format.pattern: %{WORD:a lacks its closing brace"),
        (json!({"pattern": "[%{WORD:a}] %{INT:b}"}), "format.pattern: [%{WORD:a}] is a class of characters"),
        (json!({"pattern": "%{WORD:a:date}"}), "format.pattern: expected %{NAME}"),
        (json!({"pattern": ["%{WORD:a}", "%{WROD:a}"]}), "format.pattern[1]: there is no pattern %{WROD}"),
        (json!({"pattern": "%{WORD:a})|(b"}), "format.pattern: this is not a valid regex"),
        (json!({"pattern": "%{WORD:a}[z-a]"}), "format.pattern: this is not a valid regex: invalid character class"),
        (json!({"pattern": "%{A:a}", "definitions": {"A": "("}}), "format.definitions.A: this is not"),
        (json!({"pattern": "%{A:a}", "definitions": {"A": "a%{A}"}}), "format.definitions.A: %{A} is defined in"),
        (json!({"pattern": "%{D0:a}", "definitions": doubling}), "format.definitions.D0: its definitions expand"),
        (entries(json!({"record_start": "["})), "format.record_start: this is not"),
    ] {
        let message = format(keys, Limits::default()).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn fields_are_those_that_the_grok_crate_finds_by_backtracking() {
    let pieces = select(vec!["1", "25", ".", "-", " ", "a", "\"", "\\", "10.0.0.1", "09:15:30"]);
    for pattern in [
        "%{GREEDYDATA:a}%{NUMBER:b}%{GREEDYDATA:c}",
        "%{DATA:a}%{NUMBER:b}[.0-9]%{DATA:c}",
        "%{GREEDYDATA:a}(?:%{IPV4:b}|%{TIME:c})%{DATA:d}",
        "%{GREEDYDATA:a}%{QS:b}%{GREEDYDATA:c}",
        "%{GREEDYDATA:a}(?:%{BASE16FLOAT:b}|%{BASE16NUM:c})",
    ] {
        let ours = Matcher::new(pattern, &BTreeMap::new(), Extent::Whole).unwrap();
        let theirs = ::grok::Grok::default().compile(&format!("^{pattern}$"), true).unwrap();
        proptest!(seeded(300), |(pieces in vec(pieces.clone(), 0..8))| {
        let text = pieces.concat();
        let mut search = ours.search();
                    let found = search.matches(&text).ok().unwrap().then(|| {
                        search.places.iter().map(|place| place.clone().map(|place| &text[place])).collect::<Vec<_>>()
                    });
                    let expected = theirs.match_against(&text);
                    let expected = expected.as_ref().map(|found| ours.fields().map(|field| found.get(field)).collect());
                    prop_assert_eq!(found, expected, "{} on {}", pattern, &text);
                });
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_bytes_read_the_same_at_every_block_size(
        pieces in vec(select(vec![&b"1 "[..], b"2", b"a", b" ", b"#", b"END", b"\n", b"\n", b"\r", b"\xC3\xA9", b"\xC3"]), 0..40),
    ) {
        let keys = entries(json!({"skip_matching": "#", "stop_at": "^END", "skip_tail": 1}));
        let read = Case::new(pieces.concat()).with(keys).read();
        prop_assert!(read.rows.iter().all(|row| row.record.starts_with(['1', '2']) && !row.record.contains("\nEND")));
    }
}
