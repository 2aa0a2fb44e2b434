use landfall_core::{LeftOutAs, RejectCode};
use proptest::prelude::*;
use serde_json::json;

use crate::testing::{Case, seeded};

const IIS: &str = "#Software: Microsoft Internet Information Services 10.0\r\n#Date: 2026-05-01 00:00:01\r\n";

#[test]
fn fields_name_the_columns_and_directives_are_left_out() {
    let text =
        format!("{IIS}#Fields: time cs-uri-query cs(User-Agent) \r\n00:00:01 - \"curl\"\r\n00:00:02 a=1 x+y\r\n\0\0\0");
    let outcome = Case::new(text).named("u_ex260501.log").read();
    assert_eq!(outcome.names, ["time", "cs-uri-query", "cs(User-Agent)"]);
    assert_eq!(outcome.table(), ["4: 00:00:01|\"curl\"", "5: 00:00:02|a=1|x+y"]);
    let left_out: Vec<_> = outcome.left_out.iter().map(|line| (line.row, line.reason)).collect();
    assert_eq!(left_out, [(1, LeftOutAs::Title), (2, LeftOutAs::Title), (3, LeftOutAs::Header)]);
    assert_eq!((outcome.skipped, &outcome.options["type"]), (3, &json!("log")));
    assert_eq!(outcome.faults(), []);
}

#[test]
fn each_record_is_read_by_the_fields_above_it() {
    let text = format!("{IIS}#Fields: a b\n1 2\n{IIS}#Fields: b c a\n3 4 5\n#Fields: a b\n6 7\n8\n");
    let outcome = Case::new(text).read();
    assert_eq!(outcome.table(), ["4: 1|2", "8: 3|4|5", "10: 6|7"]);
    let names: Vec<String> = outcome.rows.iter().map(|row| row.cells.iter().map(|cell| &*cell.0).collect()).collect();
    assert_eq!(names, ["ab", "bca", "ab"]);
    assert_eq!(outcome.faults(), [(11, RejectCode::FieldCount)]);
}

#[test]
fn values_are_set_apart_as_each_program_does_it() {
    for (text, row) in [
        ("#Version: 1.0\n#Fields: a b c\n1\tx y\t-\n", "3: 1|x y"),
        ("#Fields:\ta\tb c\n1\t\"x y\"\n", "2: 1|x y"),
        ("#Fields: a b c\n1  \"x \"\"y\"\" z\" \"-\"\n", "2: 1|x \"y\" z|-"),
        ("#Fields: a b c\n\"1 2 3\n", "2: \"1|2|3"),
        ("#Software: Microsoft Exchange Server\n#Fields: a,b,c\n1,\"x,y\",z z\n", "3: 1|x,y|z z"),
        (
            "#separator \\x09\n#unset_field\t?\n#fields\ta\tb\tc\n#types\tcount\n\"1\"\t?\t-\n#close\tnow\n",
            "5: \"1\"|-",
        ),
    ] {
        assert_eq!(Case::new(text).read().table(), [row], "{text}");
    }
}

#[test]
fn spaces_do_not_make_up_for_a_missing_tab() {
    let outcome = Case::new("#Fields: a b c d\n1\t2\t3\t4\n1\tx y\t3\n").read();
    assert_eq!(outcome.faults(), [(3, RejectCode::FieldCount)]);
}

#[test]
fn log_with_no_records_has_its_columns() {
    let outcome = Case::new("#Version: 1.0\n#Fields: a b\n").read();
    assert_eq!((outcome.names.join(" ").as_str(), outcome.rows.len()), ("a b", 0));
    assert_eq!(Case::new("").with(json!({"type": "log"})).read().rows.len(), 0);
}

#[test]
fn table_below_a_comment_on_its_fields_is_no_log() {
    for text in ["#Fields: see the manual\nid,name\n1,Ann\n", "#Fields: id, name\nid,name\n1,Ann\n"] {
        assert_eq!(Case::new(text).read().options["type"], "delimited", "{text}");
    }
    let told = Case::new("#Fields: a b\n1 2\n").with(json!({"delimiter": " ", "comment": "#"}));
    assert_eq!(told.read().options["type"], "delimited");
}

#[test]
fn log_without_fields_needs_a_pattern() {
    let message = Case::new("#Version: 1.0\n1 INFO a\n").with(json!({"type": "log"})).failure();
    assert!(message.starts_with("line 2 has no #Fields above it; set format.pattern"), "{message}");
}

#[test]
fn the_text_keys_apply() {
    let keys = json!({"skip_matching": "health", "stop_at": "^END", "encoding": "latin1"});
    let outcome = Case::new(b"#Fields: a b\n1 caf\xE9\n2 health\nEND\n3 c\n").with(keys).read();
    assert_eq!((outcome.table(), outcome.skipped), (vec!["2: 1|café".to_owned()], 4));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn quoted_values_read_back(
        rows in prop::collection::vec(prop::array::uniform3("[a-c \"#,-]{1,6}"), 1..6),
        has_tabs: bool,
    ) {
        let quoted = |value: &String| format!("\"{}\"", value.replace('"', "\"\""));
        let line = |row: &[String; 3]| row.each_ref().map(quoted).join(if has_tabs { "\t" } else { " " }) + "\n";
        let outcome = Case::new(format!("#Fields: a b c\n{}", rows.iter().map(line).collect::<String>())).read();
        let expected: Vec<_> = (2..).zip(&rows).map(|(number, row)| format!("{number}: {}", row.join("|"))).collect();
        prop_assert_eq!(outcome.table(), expected);
    }

    #[test]
    fn every_line_is_accounted_for(lines in prop::collection::vec("(#Fields:|#fields\t|#|x)[ab \t\",]{0,6}", 0..8)) {
        let parts = Case::new(format!("#Software: x\n#Fields: a b\n{}", lines.join("\n"))).try_parts().unwrap();
        let counted: usize = parts.iter().map(|part| part.rows.len() + part.rejects.len() + part.left_out.len()).sum();
        prop_assert_eq!(counted, lines.len() + 2);
    }
}
