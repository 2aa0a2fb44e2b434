//! A corrected record is read as its format read the original.

use super::{correct, landed, rejected_rows, repair, results};
use crate::{
    formats::excel::xlsx::{workbook, zipped},
    harness::{Site, assert_contains, gzip},
};

/// Repairs all the rejects of a file, and returns each row's `columns`.
fn repaired(
    keys: &str,
    name: &str,
    content: impl AsRef<[u8]>,
    edits: &[(&str, &str)],
    columns: &[&str],
) -> Vec<String> {
    let site = landed(Site::sqlite(), keys, name, content);
    correct(&site, edits);
    repair(&site).exits(0);
    assert_eq!(rejected_rows(&site).len(), 0, "{name}");
    site.sink.rows("t", columns)
}

#[test]
fn delimited_text_keeps_its_header_dialect_and_line_numbers() {
    let content = gzip("name;id\n\"a;a\";1\nb;x2\nc;3\n\"d\nd\";x4\ne;5\n");
    let edits = [("b;x2", "\"b\n;b\";2"), ("d\";x4", "d\";4")];
    let site = landed(Site::sqlite(), "", "region=north/a.csv.gz", content);
    let list = super::list(&site).replace(",b;x2\n", ",\"b;x2\"\n");
    site.write("fixed.csv", super::edited(&list, &edits));
    repair(&site).exits(0);
    let expected = ["1|a;a|2|north", "2|b\n;b|3|north", "3|c|4|north", "4|d\nd|5|north", "5|e|7|north"];
    assert_eq!(site.sink.rows("t", &["id", "name", "_row", "region"]), expected);
}

#[test]
fn bytes_that_were_not_text_must_be_spelled_out() {
    let site = landed(Site::sqlite(), "format.encoding = 'utf-8'", "a.csv", b"id,name\n1,a\n2,caf\xE9\n");
    correct(&site, &[("2,caf", "2,Caf")]);
    assert_eq!(results(&repair(&site).exits(1)), ["3 rejected"]);
    correct(&site, &[("caf\\xE9", "café")]);
    repair(&site).exits(0);
    assert_eq!(site.sink.rows("t", &["name"]), ["a", "café"]);
}

#[test]
fn json_lines_are_flattened_as_before() {
    let content = "{\"id\":1,\"u\":{\"n\":\"a\"}}\n{\"id\":2,\"u\":{\"n\":\"b\"}\n[{\"id\":3},{\"id\":\"x4\"}]\n";
    let edits = [(r#"{"n":"b"}"#, r#"{"n":"b"}}"#), (r#"{"id":"x4"}"#, r#"{"id":4}"#)];
    let rows = repaired("flatten = true", "a.jsonl", content, &edits, &["id", "u_n", "_row"]);
    assert_eq!(rows, ["1|a|1", "2|b|2", "3|∅|3", "4|∅|3"]);
}

#[test]
fn records_that_share_a_line_and_a_reason_are_told_apart() {
    let content = r#"{"shop":"s","orders":[{"id":1,"n":"a"},{"id":"?","n":"b"},{"id":"?","n":"c"}]}"#;
    let site = landed(Site::sqlite(), "", "a.json", content);
    correct(&site, &[(r#"{"id":"?","n":"c"}"#, r#"{"id":3,"n":"z"}"#)]);
    assert_contains(repair(&site).exits(1).stdout, "any of several rejects");
    correct(&site, &[(r#"{"id":"?","n":"c"}"#, r#"{"id":3,"n":"c"}"#)]);
    repair(&site).exits(0);
    repair(&site).exits(0);
    assert_eq!(site.sink.rows("t", &["id", "n", "root_shop"]), ["1|a|s", "3|c|s"]);
    correct(&site, &[(r#"{"id":"?","n":"b"}"#, r#"{"id":2,"n":"b"}"#)]);
    repair(&site).exits(0);
    assert_eq!(site.sink.rows("t", &["id", "n", "root_shop"]), ["1|a|s", "2|b|s", "3|c|s"]);
}

#[test]
fn an_xml_record_keeps_the_values_around_it() {
    let content = "<all shop='s'>\n<o><id>1</id><n>a</n></o>\n<o><id>x2</id>\n<n>b</n></o>\n</all>";
    let site = landed(Site::sqlite(), "", "a.xml", content);
    for bad in ["<id>2</ix>", "<id>2</id></o><o><id>3</id>"] {
        correct(&site, &[("<id>x2</id>", bad)]);
        assert_eq!(results(&repair(&site).exits(1)), ["3 rejected"]);
    }
    correct(&site, &[("<id>x2<", "<id>2<")]);
    repair(&site).exits(0);
    assert_eq!(site.sink.rows("t", &["id", "n", "all_shop", "_row"]), ["1|a|s|2", "2|b|s|3"]);
}

#[test]
fn fixed_width_records_are_cut_by_their_layout() {
    let keys = "format.widths = [2, 4]\nformat.names = ['id', 'name']";
    let edits = [("02Bob", "02Bob "), ("x3Cleo", "03Cleo")];
    let rows = repaired(keys, "a.txt", "01Anna\n02Bob\nx3Cleo", &edits, &["id", "name"]);
    assert_eq!(rows, ["1|Anna", "2|Bob", "3|Cleo"]);
}

#[test]
fn sheets_and_members_with_rejects_on_the_same_line_are_told_apart() {
    let book = workbook(&[("A", "id|name|n\n1|a|1.5\nx2|Lee, B|2.5"), ("B", "id|name|n\n3|c|1\nx4|d|2")]);
    let rows = repaired("", "a.xlsx", book, &[("x2,Lee", "2,Lee"), ("x4,d,2", "4,d,2.5")], &["id", "name"]);
    assert_eq!(rows, ["1|a", "2|Lee, B", "3|c", "4|d"]);

    let archive = zipped([("a.csv", "id,name\n1,a\n2,b,?\n"), ("b.csv", "id,name\n3,c\n4,d,?\n")]);
    let site = landed(Site::sqlite(), "", "a.zip", archive);
    correct(&site, &[("2,b,?", "2,b")]);
    repair(&site).exits(0);
    assert_eq!(results(&repair(&site).exits(0)), ["3 already_repaired", "3 unchanged"]);
    correct(&site, &[("4,d,?", "4,d")]);
    repair(&site).exits(0);
    assert_eq!(
        site.sink.rows("t", &["id", "_file"]),
        ["1|a.zip!/a.csv", "2|a.zip!/a.csv", "3|a.zip!/b.csv", "4|a.zip!/b.csv"]
    );
}

#[test]
fn a_format_whose_records_have_no_text_is_refused_by_name() {
    let site =
        landed(Site::new(crate::harness::Kind::Parquet), "columns.name.type = 'text'", "a.csv", "id,name\n1,7\n2,x\n");
    let part = std::fs::read(&site.sink.live_parts("t")[0]).unwrap();
    let site = landed(Site::sqlite(), "columns.name.type = 'integer'", "a.parquet", part);
    site.write("fixed.csv", "_file,_row,record\na.parquet,2,\"2,8\"\n");
    assert_contains(repair(&site).exits(1).stdout, "parquet files cannot be repaired");
}
