//! Delimited text as other programs leave it.

use super::{loaded, notices};
use crate::harness::assert_contains;

#[test]
fn header_of_a_joined_file_is_skipped() {
    let site = loaded("", "a.csv", "\u{feff}id,n\n1,1.5\nid,n\n2,2.5\n\u{feff}id,n\n3,3.5\n");
    assert_eq!(site.sink.rows("t", &["_row", "id", "n"]), ["2|1|1.5", "4|2|2.5", "6|3|3.5"]);
    assert_eq!(site.file("a.csv")["skipped"], 2);
    assert_contains(notices(&site, "a.csv"), "repeat the header");
}

#[test]
fn value_of_a_single_column_may_be_its_heading() {
    assert_eq!(loaded("", "a.csv", "word\na\nword\n").sink.rows("t", &["word"]), ["a", "word"]);
}

#[test]
fn dashes_below_the_header_are_skipped() {
    let site = loaded("", "a.csv", "id,name\n--,----\n1,a\n2,b\n");
    assert_eq!(site.sink.rows("t", &["_row", "id", "name"]), ["3|1|a", "4|2|b"]);
    assert_eq!(site.file("a.csv")["skipped"], 1);
    assert_contains(notices(&site, "a.csv"), "only underlines the header");
    let missing = loaded("format.header = true", "a.csv", "id,name\n-,-\nx,a\n");
    assert_eq!(missing.sink.rows("t", &["id", "name"]), ["-|-", "x|a"]);
}

#[test]
fn marks_around_a_delimiter_are_part_of_it() {
    for delimiter in ["~|~", "|~|", "^|^", "|,|"] {
        let text = "id,name,n\n1,a,5\n2,b,6\n".replace(',', delimiter);
        assert_eq!(loaded("", "a.txt", text).sink.rows("t", &["id", "name", "n"]), ["1|a|5", "2|b|6"], "{delimiter}");
    }
}

#[test]
fn lines_that_stay_whole_name_the_key_that_would_divide_them() {
    for (keys, text, expected) in [
        ("format.delimiter = \";\"", "id,n\n1,2\n", "since format.delimiter is"),
        ("", "001Ann    1250\n002Bob    0800\n", "set format.widths"),
        ("", "[10:00] INFO up\n[10:01] WARN disk is full\n", "format.pattern"),
    ] {
        assert_contains(notices(&loaded(keys, "a.txt", text), "a.txt"), expected);
    }
}

#[test]
fn dump_lands_with_the_values_that_the_database_had() {
    let site = loaded("", "a.tsv", "id\tnote\n1\tone\\\ntwo\n2\t\\N\n3\tD:\\\\in\n");
    assert_eq!(site.sink.rows("t", &["_row", "id", "note"]), ["2|1|one\ntwo", "4|2|∅", "5|3|D:\\in"]);
}

#[test]
fn digits_in_a_formula_stay_text() {
    let site = loaded("", "a.csv", "id,account\n1,=\"12345678901234567890\"\n2,\"=\"\"1.10\"\"\"\n");
    assert_eq!(site.sink.rows("t", &["account"]), ["1.10", "12345678901234567890"]);
}
