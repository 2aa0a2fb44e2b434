use futures::{StreamExt, executor::block_on};
use landfall_core::{
    Limits,
    RejectCode::{FieldCount, UnclosedQuote},
    options::{ByteSize, from_value},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::testing::{Case, Outcome, seeded};

#[track_caller]
fn table(text: &str, options: Value) -> Vec<String> {
    let outcome = Case::new(text).with(options).read();
    assert_eq!(outcome.rejects, []);
    outcome.table()
}

#[test]
fn delimiter_may_be_several_characters_or_a_written_tab() {
    assert_eq!(table("a||b\n1|2||\"x||\ny\"\n", json!({"delimiter": "||"})), ["2: 1|2|x||\ny"]);
    assert_eq!(table("a§b\n1¢§2\n", json!({"delimiter": "§"})), ["2: 1¢|2"]);
    assert_eq!(table("a\tb\tc\n\t1,5\t\n", json!({"delimiter": "\\t"})), ["2: |1,5|"]);
}

#[test]
fn quote_may_be_another_character_or_none() {
    assert_eq!(table("a,b\n~1,~~2~,\"\n", json!({"quote": "~"})), ["2: 1,~2|\""]);
    assert_eq!(table("a,b\n\"1,2\"\n", json!({"quote": ""})), ["2: \"1|2\""]);
}

#[test]
fn escape_applies_only_before_a_quote_a_delimiter_or_itself() {
    let text = "a,b,c\n\"x\\\"y\\\\\",1\\,2,C:\\temp \\N\n";
    assert_eq!(table(text, json!({"escape": "\\"})), ["2: x\"y\\|1,2|C:\\temp \\N"]);
    assert_eq!(table("a,b\n\"5\"\",x\n", json!({"escape": ""})), ["2: 5\"|x"]);
}

#[test]
fn header_is_a_flag_or_a_number_of_rows() {
    let read = |header: Value| Case::new("a,,c\nx,,\n1,2,3\n").with(json!({"header": header})).read();
    assert_eq!(read(json!(false)).names, ["column_1", "column_2", "column_3"]);
    assert_eq!(read(json!(true)).names, ["a", "column_2", "c"]);
    let joined = read(json!(2));
    assert_eq!(joined.names, ["a x", "column_2", "c"]);
    assert_eq!((joined.table(), &joined.options["header"]), (vec!["3: 1|2|3".to_owned()], &json!(2)));
}

#[test]
fn names_replace_the_header_or_name_a_file_without_one() {
    let outcome = Case::new("a,b\n1,2\n").with(json!({"names": ["x", "y"]})).read();
    assert_eq!((outcome.names.join(" "), outcome.rows.len()), ("x y".to_owned(), 1));
    assert_eq!(table("ann,leeds\nbob,york\n", json!({"names": ["x", "y"]})).len(), 2);
    assert_eq!(table("X,Y\nbob,york\n", json!({"names": ["x", "y"]})).len(), 1);
}

#[test]
fn repeated_names_stay_repeated() {
    assert_eq!(Case::new("a,a,\"b\"\"\nc\"\n1,2,3\n").read().names, ["a", "a", "b\"\nc"]);
}

#[test]
fn comments_are_skipped_wherever_a_record_could_start() {
    let outcome = Case::new("//x\na,b\n//1,\"\n2,\"\n//\"\n//3,4\n").with(json!({"comment": "//"})).read();
    assert_eq!((outcome.table(), outcome.skipped), (vec!["4: 2|\n//".to_owned()], 3));
}

#[test]
fn trim_leaves_quoted_values_alone() {
    assert_eq!(table("a,b,c\n 1\t,\" 2 \", \"3,\" \n", json!({})), ["2: 1| 2 |3,"]);
    assert_eq!(table("a,b\n 1 ,\" 2 \"\n", json!({"trim": false})), ["2:  1 | 2 "]);
}

#[test]
fn wrong_number_of_fields_rejects_the_row() {
    let outcome = Case::new("a,b\n1,2\n3\n4,5,\n6,7\n").read();
    assert_eq!(outcome.table(), ["2: 1|2", "5: 6|7"]);
    assert_eq!(outcome.faults(), [(3, FieldCount), (4, FieldCount)]);
    assert!(outcome.rejects[0].reason.starts_with("expected 2 fields, found 1; set format.ragged"));
    assert_eq!(outcome.rejects[1].record, "4,5,");
}

#[test]
fn advice_on_a_wrong_width_fits_the_row() {
    for (text, wanted, unwanted) in [
        ("a\tb\nx\t1\t2\ny\t3\t4\n", "format.names", "quoted"),
        ("a,b,c\n1,2\n3,4\n", "format.names", "quoted"),
        ("a,b,c\n1,2,3\nsee the attached list\n4,5,6\n", "format.skip_matching", "pad"),
        ("a,b\n1,2\n3,4,\n5,6\n", "a delimiter too many", "pad"),
        ("a,b\n1,2\n3,x,y\n5,6\n", "must be quoted", "names"),
        ("a,b\n1,\\q\n3,x\\,y\n5,6\n", "format.escape", "quoted"),
    ] {
        let reason = Case::new(text).read().rejects.remove(0).reason;
        assert!(reason.contains(wanted) && !reason.contains(unwanted), "{reason}");
    }
}

#[test]
fn ruled_tables_give_their_cells() {
    let page = |number: u32, rows: &str| {
        let rule = "-".repeat(16);
        format!("01.02.2026   Stock list   {number}\n{rule}\n|id |name      |\n|{}|\n{rows}{rule}\n", &rule[2..])
    };
    for text in [
        page(1, "|1  |Oak, dry  |\n|2  |\"Ash\"     |\n"),
        page(1, "|1  |Oak, dry  |\n") + "\x0C" + &page(2, "|2  |\"Ash\"     |\n"),
        "| id | name |\n|---:|:-----|\n| 1 | Oak, dry |\n| 2 | \"Ash\" |\n".to_owned(),
        "+----+------+\n| id | name |\n+----+------+\n| 1 | Oak, dry |\n| 2 | \"Ash\" |\n+----+------+\n2 rows in set\n"
            .to_owned(),
        " id | name\n----+------\n  1 | Oak, dry\n  2 | \"Ash\"\n(2 rows)\n\n".to_owned(),
        "┌────┬──────┐\n│ id │ name │\n├────┼──────┤\n│ 1 │ Oak, dry │\n│ 2 │ \"Ash\" │\n└────┴──────┘\n".to_owned(),
    ] {
        let first = Case::new(&text);
        for outcome in [first.read(), Case::new(&text).after(&first).read()] {
            let rows: Vec<_> = outcome.table().iter().map(|row| row.split_once(": ").unwrap().1.to_owned()).collect();
            assert_eq!((outcome.names.join(" ").as_str(), rows.join(" ").as_str()), ("id name", "1|Oak, dry 2|\"Ash\""));
            assert_eq!(outcome.rejects, []);
            let lines = text.lines().filter(|line| !line.is_empty()).count();
            assert_eq!(outcome.left_out.len(), lines - 3, "{text}");
            assert!(outcome.left_out.iter().all(|line| line.reason != landfall_core::LeftOutAs::ByKey));
        }
    }
}

#[test]
fn box_around_a_title_makes_no_ruled_table() {
    let outcome = Case::new("+-------+\n| Stock |\n+-------+\nid,name,qty\n1,Oak,2\n3,Ash,4\n").read();
    assert_eq!(outcome.table(), ["5: 1|Oak|2", "6: 3|Ash|4"]);
}

#[test]
fn pad_fills_short_rows_and_still_rejects_long_ones() {
    let outcome = Case::new("a,b,c\n1\n2,\"x\ny\"\n3,4,5,6\n").with(json!({"ragged": "pad"})).read();
    assert_eq!(outcome.table(), ["2: 1", "3: 2|x\ny"]);
    assert_eq!(outcome.faults(), [(5, FieldCount)]);
}

#[test]
fn padding_a_wide_table_does_not_make_a_large_batch() {
    let text = format!("{}z\n{}", "c,".repeat(999), "1\n".repeat(150));
    assert_eq!(table(&text, json!({"ragged": "pad"})).len(), 150);
}

#[test]
fn rows_without_values_are_skipped_and_blank_lines_are_not_counted() {
    let outcome = Case::new("a,b\n,\n\n  \n\"\", ,,\n1,\n").read();
    assert_eq!((outcome.table(), outcome.skipped), (vec!["6: 1|".to_owned()], 2));
}

#[test]
fn header_alone_gives_columns_and_an_empty_file_none() {
    let header = Case::new("a;b").read();
    let empty = Case::new("").read();
    assert_eq!((header.names.len(), header.rows.len()), (2, 0));
    assert_eq!((empty.names.len(), empty.rows.len()), (0, 0));
}

#[test]
fn quote_within_a_value_is_text() {
    assert_eq!(table("size\n5\" pipe\n6\" pipe\n", json!({})), ["2: 5\" pipe", "3: 6\" pipe"]);
    assert_eq!(table("a,b\n\"say \"hi\" now\",1\n", json!({})), ["2: say \"hi\" now|1"]);
}

#[test]
fn unclosed_quote_costs_only_its_line() {
    let filler = "x".repeat(400);
    for later in [filler.clone(), format!("\"{filler},\""), format!("\"{filler}\nx\""), "\"\"".to_owned()] {
        let rows = format!("1,{later},2\n").repeat(100);
        for damaged in ["\"1,x,2", "1,\"x,2", "1,x,\"2", "1,\"x,\"2\""] {
            let outcome = Case::new(format!("a,b,c\n{rows}{rows}{damaged}\n{rows}")).read();
            assert_eq!((outcome.rows.len(), outcome.rejects.len()), (300, 1), "{damaged}");
            assert_eq!((outcome.rejects[0].code, outcome.rejects[0].record.as_str()), (UnclosedQuote, damaged));
        }
    }
}

#[test]
fn quoted_field_spans_lines_only_with_the_right_number_of_fields() {
    let outcome = Case::new("a,b,c\n1,\"x\r\n\ny\",2\n3,\"x,4\n5,6,7\"\n8,9,0\n").read();
    assert_eq!(outcome.table(), ["2: 1|x\r\n\ny|2", "6: 5|6|7\"", "7: 8|9|0"]);
    assert_eq!(outcome.faults(), [(5, UnclosedQuote)]);
}

#[test]
fn quoted_field_spans_lines_only_within_record_size() {
    let case = Case::new(format!("a,b\n1,\"x\n{}3,y\"\n", "2,y\n".repeat(30))).with(json!({"quote": "\""}));
    let outcome = case.limited(Limits { record_size: ByteSize(100), ..Limits::default() }).read();
    assert_eq!((outcome.rows.len(), outcome.faults()), (31, vec![(2, UnclosedQuote)]));
}

#[test]
fn lines_that_each_reopen_a_quote_are_scanned_in_linear_time() {
    let options = json!({"names": vec!["c"; 4096], "header": false, "delimiter": ",", "quote": "\""});
    let (syntax, _) = open("", options);
    let text = "a\",\"b\n".repeat(30_000);
    let started = std::time::Instant::now();
    let cut = syntax.cut(Window { text: text.as_bytes(), is_final: true }, text.len());
    // Looking 4,096 lines ahead from each line would take minutes.
    assert_eq!((cut.lines, started.elapsed().as_secs() < 10), (30_000, true));
}

#[test]
fn more_columns_than_the_limit_fail_the_file() {
    let message = Case::new("c,".repeat(5000)).failure();
    assert!(message.starts_with("line 1 has 5001 columns") && message.contains("limits.columns"), "{message}");
}

/// The syntax that `options` spell out in full, and `text` as one block.
fn open(text: impl AsRef<[u8]>, options: Value) -> (FileSyntax, Chunk) {
    let (options, text_options) = Options::resolve(from_value(&options).unwrap(), Limits::default(), &[]).unwrap();
    let options = Arc::new(options);
    let text_options = Arc::new(text_options);
    let dialect = Dialect::recall(&landfall_core::FileLayout::default(), &options).unwrap();
    let chunk = Chunk::of(text.as_ref(), Arc::clone(&text_options));
    let header = HeaderLines::new([b"a,b".as_slice()].into_iter(), 2);
    let names = options.header.names.clone().unwrap();
    (FileSyntax { dialect, header, names, spare: None, other_width: None, options, text_options }, chunk)
}

fn any_options() -> impl Strategy<Value = Value> {
    let pick = |choices: &'static [&'static str]| prop::sample::select(choices);
    let keys =
        (pick(&[",", ",", "\t", " ", ",,"]), pick(&["\"", "\"", ""]), pick(&["\"", "\"", "\\", "", "dump", "dump"]));
    (keys, pick(&["reject", "pad"]), any::<bool>(), 1..4usize).prop_map(|((delimiter, quote, escape), ragged, trim, width)| {
        json!({
            "delimiter": delimiter, "quote": quote, "escape": escape, "ragged": ragged, "trim": trim, "comment": "#",
            "names": vec!["c"; width],
        })
    })
}

fn any_text() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] = &[
        b",",
        b",",
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b"\"",
        b"\"\"",
        b",\"a,b\",",
        b"\"a\"\"b\"\n",
        b"\"a\nb\"",
        b",\"\r\n,abcdefghijklm\n\"\n",
        b"a",
        b"abcdefghijklm",
        b" ",
        b"\t",
        b"\\",
        b"\\N",
        b",\\N,",
        b"\\.",
        b"=",
        b"#",
        b"\xFF",
        b"\x1A",
        b"\0",
        b"a,b\n",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..90).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn scanner_agrees_with_the_scalar_reader(text in any_text(), options in any_options()) {
        let (syntax, chunk) = open(&text, options);
        let [widest, oldest, scalar] = [Some(Level::new()), Some(Level::baseline()), None].map(|level| {
            let mut outcome = Outcome::default();
            let reader = BlockReader::new(syntax.rules(), &syntax.names, &syntax.header, &chunk);
            reader.decode(level, &mut |batch| outcome.add(batch)).map(|()| outcome)
        });
        prop_assert_eq!(&widest, &scalar);
        prop_assert_eq!(&oldest, &scalar);
    }

    #[test]
    fn cutter_shows_each_record_that_begins_with_a_bare_line(text in any_text(), options in any_options()) {
        let (syntax, _) = open(&text, options);
        let window = Window { text: &text, is_final: true };
let mut at = Cut::default();
let mut expected = Vec::new();
let mut shown = Vec::new();
        while at.bytes < text.len() {
            let line = crate::text::lines::Line::at(&text, at.bytes);
            expected.extend(syntax.dialect.is_bare(line.of(&text)).then_some(at));
            let record = record::Records::new(syntax.rules(), window).read(at.bytes).unwrap();
            at = Cut { bytes: record.span.next, lines: at.lines + record.lines };
        }
        cut::cut_or_stop(syntax.rules(), window, text.len(), &mut |at| {
            shown.push(at);
            false
        });
        prop_assert_eq!(shown, expected);
    }

    #[test]
    fn cutter_and_lookahead_agree_with_reading_each_record_afresh(text in any_text(), options in any_options()) {
        let (syntax, _) = open(&text, options);
        let window = Window { text: &text, is_final: true };
        let mut expected = Cut::default();
        while expected.bytes < text.len() {
            let record = record::Records::new(syntax.rules(), window).read(expected.bytes).unwrap();
            let limit = crate::text::lines::Line::at(&text, expected.bytes).next;
            expected = Cut { bytes: record.span.next, lines: expected.lines + record.lines };
            prop_assert_eq!(syntax.cut(window, limit), expected);
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn well_formed_csv_is_read_as_csv_async_reads_it(
        rows in prop::collection::vec(prop::collection::vec(("[a é,\"\n\r\\\\']{0,12}", any::<bool>()), 3), 1..12),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
    ) {
        let field = |(value, quote_anyway): &(String, bool)| match *quote_anyway || value.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", value.replace('"', "\"\"")),
            false => value.clone(),
        };
        let text: String = rows.iter().map(|row| row.iter().map(field).collect::<Vec<_>>().join(",") + line_end).collect();
        let reference = csv_async::AsyncReaderBuilder::new().has_headers(false).create_reader(text.as_bytes());
        let records = block_on(reference.into_records().collect::<Vec<_>>());
        let values = records.into_iter().map(|record| record.unwrap().iter().map(str::to_owned).collect::<Vec<_>>());
        let expected: Vec<_> = values.filter(|row| !row.concat().is_empty()).collect();

        let options = json!({
            "delimiter": ",", "quote": "\"", "escape": "\"", "trim": false, "header": false, "names": ["a", "b", "c"],
        });
        let rows = Case::new(&text).with(options).read().rows;
        let found: Vec<Vec<_>> = rows.into_iter().map(|row| row.cells.into_iter().map(|cell| cell.2).collect()).collect();
        prop_assert_eq!(found, expected);
    }
}
