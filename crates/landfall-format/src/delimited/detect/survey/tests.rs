use std::io::Cursor;

use landfall_core::{CellKind, Limits, RejectCode::UnclosedQuote};
use proptest::prelude::*;
use serde_json::json;

use super::AHEAD_BYTES;
use crate::{
    contract::Decoder,
    testing::{Case, Outcome, format, seeded},
};

/// The value of each row in the column `name`, with `∅` for a null.
#[track_caller]
fn column(case: &Case, name: &str) -> Vec<String> {
    let outcome = case.read();
    assert_eq!(outcome.rejects, []);
    values(&outcome, name)
}

fn values(outcome: &Outcome, name: &str) -> Vec<String> {
    let cells = outcome.rows.iter().map(|row| row.cells.iter().find(|cell| cell.0 == name));
    cells.map(|cell| cell.map_or("∅".to_owned(), |cell| cell.2.clone())).collect()
}

/// A table whose column `note` is written as given, between two columns of numbers.
fn file<T: AsRef<str>>(delimiter: char, notes: &[T]) -> String {
    let row = |(id, note): (usize, &T)| format!("{id}{delimiter}{}{delimiter}7\n", note.as_ref());
    format!("id{delimiter}note{delimiter}qty\n{}", notes.iter().enumerate().map(row).collect::<String>())
}

/// More rows than the sample has.
fn filler(note: &str) -> Vec<String> {
    vec![format!("{note:x<150}"); 450]
}

#[track_caller]
fn assert_asks(case: &Case, key: &str) {
    let message = case.failure();
    assert!(message.starts_with("it can be read in two ways at line ") && message.contains(key), "{message}");
}

#[test]
fn lines_that_are_each_a_record_are_not_one_value() {
    for delimiter in ['\t', ',', ';', '|'] {
        for notes in [
            &["Oak", "\"Ash", "Elm", "Plank 12\"", "Fir"][..],
            &["\"Ash", "Plank 12\""],
            &["\"Ash", "Elm", "\"Yew", "\"Big\" Jim"],
        ] {
            let case = Case::new(file(delimiter, notes));
            assert_eq!(column(&case, "note"), notes, "{delimiter}");
            assert!(case.read().has_notice("format.quote"));
        }
    }
    let words = "name\tnote\nAnn\t\"Wait\nBob\tnow\"\n";
    assert_eq!(column(&Case::new(words), "note"), ["\"Wait", "now\""]);
}

#[test]
fn stray_quotes_long_after_the_sample_merge_nothing() {
    let notes = [filler("a"), vec!["\"Ash".into()], filler("b"), vec!["12\"".into(), "end".into()]].concat();
    for keys in [json!({}), json!({"skip_tail": 0})] {
        assert_eq!(column(&Case::new(file('\t', &notes)).with(keys), "note"), notes);
    }
}

#[test]
fn ragged_line_between_stray_quotes_is_only_a_reject() {
    let outcome = Case::new("id\tnote\n1\t\"Ash\n2\tElm\n3\n4\tFir\n5\t12\"\n").read();
    assert_eq!((outcome.rows.len(), outcome.rejects.len()), (4, 1));
}

#[test]
fn file_that_shows_its_quoting_anywhere_has_values_of_several_lines() {
    let merged = "\"Ash\t7\n1\tElm\"".to_owned();
    for proof in ["\"a\tb\"", "\"say \"\"hi\"\"\"", "\"two\nlines\""] {
        let notes = [vec![merged.clone()], filler("a"), vec![proof.to_owned()]].concat();
        assert_eq!(column(&Case::new(file('\t', &notes)), "note")[0], "Ash\t7\n1\tElm", "{proof}");
    }
    assert_eq!(column(&Case::new("\"id\",\"note\"\n1,\"Ash\n2,Elm\"\n"), "note"), ["Ash\n2,Elm"]);
}

#[test]
fn prose_of_two_lines_is_one_value_though_each_line_has_a_comma() {
    assert_eq!(column(&Case::new("name,at\nAnn,\"1 Mill Lane\nYork, UK\"\n"), "at"), ["1 Mill Lane\nYork, UK"]);
    assert_eq!(column(&Case::new("id,at\n1,\"Mill Lane\nYork,UK\"\n"), "at"), ["Mill Lane\nYork,UK"]);
}

#[test]
fn quotes_that_nothing_settles_are_a_question() {
    for text in [file(',', &["\"Oak\"", "\"Ash", "Elm", "12\""]), "note\nOak\n\"Ash\nElm\"\n".to_owned()] {
        assert_asks(&Case::new(&text), "format.quote");
        let rows = |quote: &str| Case::new(&text).with(json!({ "quote": quote })).read().rows.len();
        assert!(rows("") > rows("\""));
    }
}

#[test]
fn value_in_quotes_keeps_them_in_a_file_that_does_not_quote() {
    for notes in [
        vec!["\"Yes\"".to_owned(), "5\" pipe".to_owned()],
        [vec!["\"Yes, sir\"".to_owned()], filler("a"), vec!["5\" pipe".to_owned()]].concat(),
        [vec!["5\" pipe".to_owned()], filler("a"), vec!["\"Yes, sir\"".to_owned()]].concat(),
        vec!["Good day".to_owned(), "\"Good night\"".to_owned(), "Bye".to_owned()],
    ] {
        assert_eq!(column(&Case::new(file('\t', &notes)), "note"), notes);
    }
}

#[test]
fn quotes_that_a_writer_would_put_are_taken_off() {
    assert_eq!(column(&Case::new(file(',', &["Oak", "\"Ash\""])), "note"), ["Oak", "Ash"]);
    assert_eq!(column(&Case::new(file('\t', &["Oak", "\"Ash, dry\""])), "note"), ["Oak", "Ash, dry"]);
    assert_eq!(
        column(&Case::new(file('\t', &["\"Oak\"", "\"5\" ash\"", "\"Elm\""])), "note"),
        ["Oak", "5\" ash", "Elm"]
    );
}

#[test]
fn one_quote_that_is_never_closed_in_csv_is_damage() {
    assert_eq!(Case::new("id,note\n1,Oak\n2,\"cut sho").read().faults(), [(3, UnclosedQuote)]);
}

#[test]
fn feed_settles_what_a_file_cannot() {
    let doubtful = file('\t', &["\"Ash", "12\""]);
    let quoting = Case::new(file('\t', &["\"a\tb\"", "c", "d"]));
    assert_eq!(column(&Case::new(&doubtful).after(&quoting), "note"), ["Ash\t7\n1\t12"]);
    let literal = Case::new(file('\t', &["\"Big\" Jim", "c", "d"]));
    let next = Case::new(file('\t', &["\"Yes, sir\""])).after(&literal);
    assert_eq!((column(&next, "note"), next.read().notices), (vec!["\"Yes, sir\"".to_owned()], vec![]));

    let dump = Case::new(file('\t', &["\\N", "c", "d"]));
    assert_eq!(column(&Case::new(file('\t', &["a\\nb"])).after(&dump), "note"), ["a\nb"]);
    let escaping = Case::new(file(',', &["\"a\\\"b\"", "c", "d"]));
    assert_eq!(column(&Case::new(file(',', &["\"a\\\\b\""])).after(&escaping), "note"), ["a\\b"]);
}

#[test]
fn file_overrules_its_feed() {
    let literal = Case::new(file('\t', &["\"Big\" Jim", "c", "d"]));
    assert_eq!(column(&Case::new(file('\t', &["\"a\tb\""])).after(&literal), "note"), ["a\tb"]);
    assert_eq!(column(&Case::new(file('\t', &["\"a\"", "\"b\""])).after(&literal), "note"), ["a", "b"]);
    let dump = Case::new(file('\t', &["\\N", "c", "d"]));
    assert_eq!(column(&Case::new(file('\t', &["D:\\Users\\tom"])).after(&dump), "note"), ["D:\\Users\\tom"]);
}

#[test]
fn feed_remembers_only_what_was_shown() {
    let keys = |notes: &[String]| {
        let layouts = Case::new(file('\t', notes)).read().layouts;
        ["delimiter", "quote", "escape"].map(|key| layouts[0].keys.get(key).cloned())
    };
    let tab = Some(json!("\t"));
    assert_eq!(keys(&filler("a")), [tab.clone(), None, None]);
    assert_eq!(keys(&[filler("a"), vec!["\"a\tb\"".into()]].concat()), [tab.clone(), Some(json!("\"")), None]);
    assert_eq!(keys(&[filler("a"), vec!["\\N".into()]].concat()), [tab, None, Some(json!("dump"))]);
}

#[test]
fn dumps_give_the_values_that_the_database_had() {
    let expected = ["one\ntwo", "D:\\new\\top", "a\tb\t", "∅", "\"Yes\"", "x\r\ny", "\\N"];
    let postgres = ["one\\ntwo", "D:\\\\new\\\\top", "a\\tb\\t", "\\N", "\"Yes\"", "x\\r\\ny", "\\\\N"];
    let mysql = ["one\\\ntwo", "D:\\\\new\\\\top", "a\\\tb\\\t", "\\N", "\"Yes\"", "x\r\\\ny", "\\\\N"];
    for (written, end) in [(postgres, "\\.\n"), (mysql, "")] {
        let text = file('\t', &written) + end;
        assert_eq!(column(&Case::new(&text), "note"), expected);
        assert_eq!(column(&Case::new(text.split_once('\n').unwrap().1), "column_2"), expected);
        let late = [filler("a"), written.map(str::to_owned).to_vec()].concat();
        assert_eq!(column(&Case::new(file('\t', &late) + end), "note")[450..], expected);
    }
}

#[test]
fn escaped_line_end_alone_shows_a_dump() {
    assert_eq!(column(&Case::new("1\tone\\\n\\\nthree\n2\tplain\n"), "column_2"), ["one\n\nthree", "plain"]);
    assert_eq!(column(&Case::new(file('\t', &["a", "x\r\\\ny"])), "note"), ["a", "x\r\ny"]);
}

#[test]
fn path_whose_backslashes_are_all_doubled_shows_a_dump() {
    assert_eq!(column(&Case::new("1\tD:\\\\in\\\\\n2\tplain\n"), "column_2"), ["D:\\in\\", "plain"]);
}

#[test]
fn lone_row_may_have_a_stray_quote() {
    assert_eq!(column(&Case::new("1,\"Ash,7\n"), "column_2"), ["\"Ash"]);
}

#[test]
fn dump_may_have_commas_and_quotes() {
    let notes = ["\"say \\\"hi\\\", Ann\"", "\\N", "\"one\\\ntwo\"", "\"a\\\\b\""];
    assert_eq!(column(&Case::new(file(',', &notes)), "note"), ["say \"hi\", Ann", "∅", "one\ntwo", "a\\b"]);
}

#[test]
fn backslashes_that_are_text_stay() {
    for delimiter in ['\t', ','] {
        for notes in [
            &["C:\\temp\\new", "D:\\bin"][..],
            &["C:\\temp\\", "\\\\nas\\temp"],
            &["\\\\server\\share\\new", "docs\\"],
            &["CORP\\tom", "..\\new", "data\\files", "\\\\nas"],
            &["\\N", "C:\\temp\\new"],
            &["\\N", "CORP\\ann", "CORP\\tom"],
            &["{\"a\":\"x\\ny\\\\z\"}", "{\"a\":\"say \\\"hi\\\"\"}"],
        ] {
            let text = file(delimiter, notes);
            assert_eq!(column(&Case::new(&text), "note"), notes);
            assert_eq!(column(&Case::new(text.split_once('\n').unwrap().1), "column_2"), notes);
            assert_eq!(
                column(
                    &Case::new(text.replace(&format!("{delimiter}7\n"), "\n").replace(&format!("{delimiter}qty"), "")),
                    "note"
                ),
                notes
            );
        }
    }
}

#[test]
fn key_names_a_dump_that_does_not_show_itself() {
    let text = "1\tone\\ntwo\n2\tplain\n";
    assert_asks(&Case::new(text), "format.escape = \"dump\"");
    assert_eq!(column(&Case::new(text).with(json!({"escape": "dump"})), "column_2")[0], "one\ntwo");
    assert_eq!(column(&Case::new(text).with(json!({"escape": "\""})), "column_2")[0], "one\\ntwo");
    let spreadsheet = Case::new("id,note\n1,one\\ntwo\n").read();
    assert!(values(&spreadsheet, "note")[0] == "one\\ntwo" && spreadsheet.has_notice("format.escape = \"dump\""));
}

#[test]
fn first_escaped_quote_may_come_at_any_depth() {
    let late = ["\"D:\\\\in\"", "\"a \\\"b\\\" c\"", "\"9\\\", tall\"", "\"6\\\"\""].map(str::to_owned);
    let plain = vec![format!("\"{}\"", "x".repeat(150)); 450];
    let notes = [&plain[..], &late[..1], &plain, &late[1..]].concat();
    let found = column(&Case::new(file(',', &notes)), "note");
    assert_eq!(found[450], "D:\\in");
    assert_eq!(found[901..], ["a \"b\" c", "9\", tall", "6\""]);
    assert_eq!(
        column(&Case::new(file(',', &["\"one\nsay \\\"hi\\\" now\nend\""])), "note"),
        ["one\nsay \"hi\" now\nend"]
    );
}

#[test]
fn backslashes_stay_in_a_file_that_doubles_its_quotes() {
    let notes = ["\"{\"\"a\"\":\"\"x\\\"\"y\\\\\"\"}\"", "\"D:\\in\\\"", "\\N"];
    assert_eq!(column(&Case::new(file(',', &notes)), "note"), ["{\"a\":\"x\\\"y\\\\\"}", "D:\\in\\", "\\N"]);
}

#[test]
fn formula_that_guards_text_gives_the_text() {
    let case = Case::new(file(';', &["=\"00420\"", "\"=\"\"0815\"\"\"", "=\"\"", "=\"a;b\"", "=A1&\"x\"", "=1+1"]));
    assert_eq!(column(&case, "note"), ["00420", "0815", "", "a;b", "=A1&\"x\"", "=1+1"]);
    let kinds = case.read().rows.iter().take(3).map(|row| row.cells[1].1).collect::<Vec<_>>();
    assert_eq!(kinds, [CellKind::String, CellKind::String, CellKind::Untyped]);
    assert_eq!(Case::new("=\"zip\",\"=\"\"n\"\"\"\n1,2\n").read().names, ["zip", "n"]);
}

#[test]
fn evidence_that_comes_too_late_to_act_on_is_a_question() {
    let rows = format!("1\t{}\n", "x".repeat(4000)).repeat(AHEAD_BYTES as usize / 3900);
    let text = format!("id\tnote\n1\ta\\\\b\n{rows}2\t\\N\n");
    // The file is too long to be read at several block sizes.
    let format = format(json!({}), Limits::default()).unwrap();
    let opened = format.open("a.tsv", text.len() as u64, Box::new(Cursor::new(text)), 256 << 10);
    let read = |mut decoder: Box<dyn Decoder>| {
        std::iter::from_fn(|| decoder.next_piece().transpose()).try_for_each(|piece| piece.map(drop))
    };
    let error = opened.and_then(read).unwrap_err();
    assert!(error.to_string().starts_with("it can be read in two ways at line 2"), "{error}");
}

#[test]
fn text_after_stop_at_is_no_evidence() {
    let text = file('\t', &["\"Ash", "12\""]) + "END\n1\t\"a\tb\"\t7\n";
    assert_eq!(column(&Case::new(text).with(json!({"stop_at": "^END"})), "note"), ["\"Ash", "12\""]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn dump_with_a_null_is_read_back(notes in prop::collection::vec("x[a-cnN\\\\\t\n\"']{0,8}", 1..8), is_mysql: bool) {
        let (tab, line_end) = if is_mysql { ("\\\t", "\\\n") } else { ("\\t", "\\n") };
        let written = notes.iter().map(|note| note.replace('\\', "\\\\").replace('\t', tab).replace('\n', line_end));
        let text = file('\t', &["\\N".to_owned()].into_iter().chain(written).collect::<Vec<_>>());
        prop_assert_eq!(&column(&Case::new(text), "note")[1..], notes);
    }

    #[test]
    fn any_text_reads_the_same_at_every_block_size(text in "(id\tnote\n)?([1a\t\t\n\n\r\"=\\\\Nn,]|\\\\N){0,60}") {
        let _ = Case::new(text).try_parts();
    }
}

#[test]
fn path_that_ends_in_a_backslash_escapes_no_quote() {
    let text = "a,b,note\n1,\"x\ny\",\"D:\\exports\\\"\n2,z,\"\\\\server\\share\"\n";
    assert_eq!(column(&Case::new(text), "note"), [r"D:\exports\", r"\\server\share"]);
}

#[test]
fn lines_that_a_dump_has_joined_prove_no_quoting() {
    let text = "id\tnote\tmore\n1\t\"Ash\tone\\\n\\\ntwo\n2\tPlank 12\"\tthree\n3\t\\N\tfour\n";
    assert_eq!(column(&Case::new(text), "note"), ["\"Ash", "Plank 12\"", "∅"]);
}

#[test]
fn quoted_path_with_doubled_backslashes_among_tabs_is_a_question() {
    assert_asks(&Case::new(file('\t', &["Oak", r#""D:\\exports\\""#, "Elm"])), "format.quote");
}
