//! What a source leaves out or replaces stays out of its rejects, its state and its log.

use std::fs;

use serde_json::{Value, json};

use crate::{
    formats::{excel::xlsx, previewed},
    harness::{Site, assert_contains},
};

const SECRET: &str = "111-x";
const ID: &str = "max_rejects = 9\ncolumns.id.type = 'integer'";

/// Loads a file, and makes sure that the secret is nowhere but in that file.
#[track_caller]
fn load_without_leak(site: &Site, keys: &str, name: &str, content: impl AsRef<[u8]>) {
    site.configure(keys);
    site.write(&format!("in/{name}"), content);
    let ran = site.once();
    let previewed = site.run(&["preview", &format!("in/{name}"), "--source", "t"]);
    for shown in [ran.stdout, ran.stderr, previewed.stdout, previewed.stderr] {
        assert!(!shown.contains(SECRET), "{shown}");
    }
    for stored in site.names_in("").iter().filter(|name| name.contains(".db")) {
        let bytes = fs::read(site.path(stored)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{stored} of {keys}");
    }
}

/// The error table's `_row` and `record`.
#[track_caller]
fn records(keys: &str, name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let site = Site::sqlite();
    load_without_leak(&site, &format!("{ID}\n{keys}"), name, content);
    site.sink.rows("t_error", &["_row", "record"])
}

const CSV: &str = "id,card,note\n1,4111-x,a\nbad,\"4111-x\"\"\",b\n3,4111-x,c,extra\n4,4111-x,d\n";

#[test]
fn a_column_that_is_dropped_not_selected_or_replaced_is_masked() {
    for keys in [
        "drop = 'card'",
        "select = ['id', 'note']",
        "columns.card.expr = 'sha2(card, 256)'",
        "columns.token = { expr = 'md5(token)', from = 'card' }",
        "columns.card.expr = \"'none'\"",
        "drop = 'card'\ngroup = { key = 'id', into = 'items' }",
    ] {
        assert_eq!(records(keys, "a.csv", CSV), [r#"3|{"id":"bad","card":"***","note":"b"}"#, "4|"], "{keys}");
    }
}

#[test]
fn a_column_that_the_table_ignores_is_masked() {
    let site = Site::sqlite();
    site.write("sample.csv", "id,note\n1,a\n");
    load_without_leak(&site, &format!("{ID}\non_new_column = 'ignore'\nsample = 'sample.csv'"), "a.csv", CSV);
    assert_eq!(site.sink.rows("t_error", &["record"]), ["", r#"{"id":"bad","card":"***","note":"b"}"#]);
}

#[test]
fn a_source_that_hides_nothing_or_asks_for_the_full_text_keeps_it() {
    for keys in ["columns.twice.expr = 'id * 2'", "drop = 'card'\nreject_text = 'full'"] {
        let rejects = &previewed(&format!("{ID}\n{keys}"), "a.csv", CSV)["parts"][0]["rejects"];
        assert_eq!([&rejects[0]["record"], &rejects[1]["record"]], ["bad,\"4111-x\"\"\",b", "3,4111-x,c,extra"]);
    }
}

#[test]
fn every_format_is_masked() {
    let masked = r#"{"id":"bad","card":"***"}"#;
    let jsonl = "{\"id\":1}\n{\"id\":\"bad\",\"card\":\"\\u0034111-x\"}\n{\"card\":\"4111-x\n";
    assert_eq!(records("drop = 'card'", "a.jsonl", jsonl), [format!("2|{masked}"), "3|".into()]);
    let one_line = r#"[{"id":"x","user":{"card":"4111-x"}},{"id":1},{"id":"y","user":{"card":"4111-x"}}]"#;
    let expected = ["x", "y"].map(|id| format!(r#"1|{{"id":"{id}","user.card":"***"}}"#));
    assert_eq!(records("flatten = true\ndrop = 'user.card'", "a.json", one_line), expected);
    let xml = "<r>\n<o><id>1</id></o>\n<o card='4111-x'><id>bad</id></o>\n<o><card>&4111-x;</card></o>\n</r>";
    assert_eq!(records("drop = 'card'", "a.xml", xml), [format!("3|{masked}"), "4|".into()]);
    let book = xlsx::workbook(&[("Sheet", "id|card\n1|4111-x\nbad|4111-x\n3|4111-x")]);
    assert_eq!(records("drop = 'card'", "a.xlsx", book), [format!("3|{masked}")]);
    let fixed = "drop = 'card'\nformat = { type = 'fixed_width', widths = [3, 6], names = ['id', 'card'] }";
    assert_eq!(
        records(fixed, "a.txt", "  14111-x\nbad4111-x\n  34111-x, long\n"),
        [format!("2|{masked}"), "3|".into()]
    );
    let log = r"drop = 'card'
        format = { type = 'log', pattern = '^(?<id>\w+) (?<card>\S+).*' }";
    let lines = "1 4111-x\nbad 4111-x and 4111-x again\n4111-x\n";
    assert_eq!(records(log, "a.log", lines), [format!("2|{masked}"), "3|".into()]);
}

fn first_reject(keys: &str, content: &str) -> Value {
    previewed(&format!("{ID}\ndrop = 'card'\n{keys}"), "a.csv", content)["parts"][0]["rejects"][0].clone()
}

#[test]
fn a_reason_quotes_only_values_that_are_shown_and_the_field_points_into_the_masked_record() {
    let reject = first_reject("", "card,id\n4111-x,1\n4111-x,bäd\n");
    let [start, end] = [0, 1].map(|at| reject["field"][at].as_u64().unwrap() as usize);
    assert_eq!(&reject["record"].as_str().unwrap()[start..end], "bäd");
    assert_contains(reject["reason"].as_str().unwrap(), r#""bäd" is not an integer"#);

    for (keys, card, reason) in [
        (
            "columns.n.expr = 'CAST(substr(card, 2) AS INT)'",
            "4111-x",
            r#"columns.n.expr: "***" cannot be cast to integer"#,
        ),
        ("filter = 'CAST(card AS INT) > 0'", "4111-x", r#"filter: "***" cannot be cast to integer"#),
        ("columns.n.expr = 'CAST(card AS DECIMAL(2,0))'", "4111", "overflow: *** does not fit decimal(2,0)"),
        ("columns.n.expr = 'make_date(card, 2, 30)'", "4111", "*** is not a date"),
        ("columns.n.expr = 'card + 1'\ncolumns.card.type = 'integer'", "4111-x", r#""***" is not an integer"#),
    ] {
        let reject = first_reject(keys, &format!("id,card\n1,{card}\n"));
        assert_contains(reject["reason"].as_str().unwrap(), reason);
        assert_eq!([&reject["record"], &reject["field"]], [&json!(r#"{"id":"1","card":"***"}"#), &Value::Null]);
    }
}

#[test]
fn the_error_of_a_file_with_too_many_rejects_is_masked() {
    let site = Site::sqlite();
    load_without_leak(&site, "max_rejects = 0\ncolumns.card.expr = 'CAST(card AS INT)'", "a.csv", CSV);
    assert_contains(site.file("a.csv")["error"].as_str().unwrap(), r#""***" cannot be cast"#);
}

#[test]
fn a_row_or_a_group_that_the_sink_refuses_is_masked() {
    for (keys, record) in
        [("", r#"{"id":"4","card":"***","note":"d"}"#), ("group = { key = 'id', into = 'note' }", r#"{"note":"d"}"#)]
    {
        let site = Site::sqlite();
        site.write("out.db", "");
        site.sink.sql("CREATE TABLE t (id INTEGER CHECK (id < 4), note TEXT)");
        load_without_leak(&site, &format!("{ID}\ndrop = 'card'\n{keys}"), "a.csv", CSV);
        assert_eq!(site.sink.sql("SELECT record FROM t_error WHERE code = 'refused_by_sink'"), [record]);
    }
}

#[test]
fn a_formats_notices_and_errors_quote_no_text() {
    let site = Site::sqlite();
    let report = "id,card,amount\n1,4111-x,1.50\n2,4111-x,2.25\n3,4111-x,1.00\n\nNote: card 4111-x was declined\n";
    load_without_leak(&site, "drop = 'card'", "a.csv", report);
    assert_contains(site.file("a.csv")["notices"].to_string(), r#"(\"***\")"#);
    load_without_leak(&site, "drop = 'card'", "b.xml", "<r/>\n4111-x");
    assert_contains(site.file("b.xml")["error"].as_str().unwrap(), r#""***" stands"#);
}
