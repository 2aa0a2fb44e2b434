//! JSON in each layout, and its keys.

use serde_json::json;

use super::{assert_bad_keys, assert_fails, loaded, loaded_into, previewed};
use crate::harness::{Kind, NULL, Site, assert_contains, gzip};

const EXPORT: &str = r#"{
  "orders": [
    {"id": 12345678901234567890, "tags": [
      "new"
    ]},
    {"id": NaN},
    {"id": 2, "tags": []}
  ],
  "summary": {"batch": 7}
}"#;
const PATHS: &str = "format.record_path = '$.orders[*]'\nformat.common_paths = '$.summary.batch'";

#[test]
fn document_loads_into_each_sink_with_a_value_that_follows_its_records() {
    for kind in [Kind::Sqlite, Kind::Parquet, Kind::Jsonl] {
        let site = loaded_into(Site::new(kind), PATHS, "a.json.gz", gzip(EXPORT));
        let rows = site.sink.rows("t", &["_row", "id", "tags", "batch"]);
        assert_eq!(rows, ["3|12345678901234567890|[\"new\"]|7", "7|2|[]|7"]);
        assert_eq!(site.file("a.json.gz")["rejected"], 1);
    }
}

#[test]
fn each_layout_loads_whatever_the_file_is_called() {
    for (name, text) in [
        ("a.JSON", "{\"id\":1}\n{\"id\":2}\n"),
        ("a.jsonl", "{\n  \"id\": 1\n}\n{\n  \"id\": 2\n}\n"),
        ("a.csv", "[\n  {\"id\": 1},\n  {\"id\": 2}\n]\n"),
        ("a", "[{\"id\":1}]\n[{\"id\":2}]\n"),
    ] {
        loaded("", name, text).assert_ids(1..=2);
    }
}

#[test]
fn mode_overrides_what_is_detected() {
    let text = "{\"id\":1}\n{\"id\":2}\n{\"id\":3} {\"id\":4}\n";
    for (mode, in_effect, rows) in [("auto", "rows", 2), ("rows", "rows", 2), ("document", "document", 4)] {
        let preview = previewed(&format!("format.mode = '{mode}'"), "a.json", text);
        let part = &preview["parts"][0];
        assert_eq!((&part["format"]["mode"], part["rows"].as_array().unwrap().len()), (&json!(in_effect), rows));
    }
}

#[test]
fn one_line_may_be_far_longer_than_a_record_and_have_many_scopes() {
    let groups: Vec<_> = (0..20_000).map(|id| format!("{{\"lines\":[{{\"id\":{id}}}],\"id\":{id}}}")).collect();
    let keys = "format.record_path = '$.orders[*].lines'\nformat.common_paths = ['$.orders[*].id', '$.id']\n\
                [limits]\nrecord_size = '1KiB'";
    let site = loaded(keys, "a.json", format!("{{\"orders\":[{}],\"id\":7}}", groups.join(",")));
    assert_eq!(site.sink.sql("SELECT CAST(count(*) AS TEXT) FROM t WHERE id = orders_id AND root_id = 7"), ["20000"]);
}

#[test]
fn an_envelope_fills_one_table_on_quiet_and_busy_days() {
    let site = loaded("", "1.json", r#"{"count":0,"data":[]}"#);
    for (name, text) in
        [("2.json", r#"{"count":1,"data":[{"id":1}]}"#), ("3.json", r#"{"data":[{"id":2},{"id":3}],"count":2}"#)]
    {
        site.write(&format!("in/{name}"), text);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["id", "root_count"]), ["1|1", "2|2", "3|2"]);
}

#[test]
fn a_common_path_fills_one_column_whatever_the_records_have() {
    for (common, column) in [("'$.data[*].id'", "data_id"), ("{ order_id = '$.data[*].id' }", "order_id")] {
        let keys = format!("format.record_path = '$.data[*].lines[*]'\nformat.common_paths = {common}");
        let site = loaded(&keys, "1.json", r#"{"data":[{"id":7,"lines":[{"n":1}]}]}"#);
        site.write("in/2.json", r#"{"data":[{"id":8,"lines":[{"n":2,"id":9}]}]}"#);
        site.once().exits(0);
        assert_eq!(site.sink.rows("t", &["n", column, "id"]), [format!("1|7|{NULL}"), "2|8|9".to_owned()]);
    }
}

#[test]
fn faults_fail_the_file_and_name_their_cause() {
    assert_fails(PATHS, "a.json", &EXPORT[..EXPORT.len() - 2], "cut short: it ends at line 9, byte 26");
    assert_fails("", "a.json", "[{\"id\":1},{\"id\":2},{\"i", "cut short: it ends at line 1, byte 23");
    assert_fails("format.record_path = '$.order[*]'", "a.json", r#"{"orders":[{"id":1}]}"#, "matches nothing");
    assert_fails("format.type = 'json'", "a.json", "%PDF-1.7\n", "PDF");
    assert_fails("format.type = 'json'", "a.json", "id,name\n1,x\n", "not valid JSON");
}

#[test]
fn limits_are_enforced_in_documents() {
    assert_fails("[limits]\nrecord_size = 20", "a.json", EXPORT, "limits.record_size");
    assert_fails(&format!("{PATHS}\n[limits]\ncolumns = 2"), "a.json", EXPORT, "limits.columns");
    assert_fails(PATHS, "a.json", "[".repeat(100_000), "limits.nesting");
}

#[test]
fn bad_keys_are_refused_by_name() {
    assert_bad_keys("format.record_path = '$..orders'", "format.record_path: \"$..orders\" has recursive descent");
    assert_bad_keys("format.record_path = '$.a'\nformat.common_paths = '$.b[1:]'", "format.common_paths: ");
    assert_bad_keys("format.type = 'json'\nformat.mode = 'lines'", "format.mode: unknown value `lines`");
}

#[test]
fn on_empty_fails_a_document_whose_list_has_no_records() {
    let keys = "on_empty = 'fail'\nformat.record_path = '$.orders[*]'";
    assert_fails(keys, "a.json", r#"{"orders":[]}"#, "no records, and on_empty");
    assert_eq!(loaded(keys, "a.json", r#"{"orders":[{"id":1}]}"#).sink.rows("t", &["id"]), ["1"]);
}

#[test]
fn key_that_is_spelled_in_two_ways_has_a_notice() {
    let site = loaded("", "a.jsonl", "{\"OrderID\":1}\n{\"order_id\":2}\n");
    assert_contains(super::notices(&site, "a.jsonl"), "fill two columns: orderid and order_id");
}
