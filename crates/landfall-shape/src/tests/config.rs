use landfall_core::{AuditColumn, ErrorClass, Limits, Origin};
use serde_json::json;

use super::support::*;

#[test]
fn each_mistake_names_its_key() {
    let column = |entry| json!({"columns": {"a": entry}});
    for (config, expected) in [
        (json!({"column_names": "camel"}), "column_names: unknown value"),
        (json!({"flatten": true}), "flatten: unknown key"),
        (json!({"select": []}), "select: name at least one"),
        (json!({"date_order": "ymd"}), "date_order: unknown value"),
        (json!({"on_mismatch": "skip"}), "on_mismatch: unknown value"),
        (json!({"decimal_mark": ";"}), "decimal_mark: this must be"),
        (json!({"thousands_mark": "-"}), "thousands_mark: this must be"),
        (json!({"decimal_mark": ",", "thousands_mark": ","}), "thousands_mark: this must differ"),
        (json!({"true_values": "x", "false_values": "X"}), "true_values: \"x\" is also"),
        (json!({"true_values": "x", "null_values": "x"}), "null_values: \"x\" is also"),
        (column(json!({"exp": "1"})), "columns.a.exp: unknown key; the nearest known key is `expr`"),
        (column(json!({"type": "int"})), "columns.a.type: \"int\" is not a type"),
        (column(json!({"format": "%Y"})), "columns.a.format: this needs a type"),
        (column(json!({"type": "date", "format": "yyyy-MM-dd"})), "columns.a.format: \"yyyy-MM-dd\" cannot read"),
        (column(json!({"type": "date", "format": "%Q"})), "columns.a.format: \"%Q\" cannot read"),
        (column(json!({"type": "timestamp", "format": "%F %T %z"})), "columns.a.format: \"%F %T %z\" cannot read"),
        (column(json!({"type": "timestamptz", "format": "%F %T %Z"})), "columns.a.format: a zone's name"),
        (column(json!({"type": "time", "format": "%T,%f"})), "columns.a.format: %f must follow"),
        (column(json!({"type": "integer", "implied_decimals": 2})), "columns.a.implied_decimals: this needs"),
        (column(json!({"currency": "EUR"})), "columns.a.currency: this needs a type"),
        (column(json!({"type": "float", "currency": "euro"})), "columns.a.currency: this must be"),
        (column(json!({"type": "float", "negative": "debit"})), "columns.a.negative: unknown value"),
        (column(json!({"from": []})), "columns.a.from: name at least one"),
        (column(json!({"pattern": "("})), "columns.a.pattern: regex parse error"),
        (json!({"columns": {"%": {}}}), "columns.%: choose a name"),
        (json!({"columns": {"_row": {"from": "r"}}}), "columns._row: this is the name of an audit column"),
        (json!({"columns": {"a": {}, "A": {}}}), "columns.A: columns.a has the same name"),
        (json!({"columns": {"a": {}, "b": {"from": "a"}}}), "columns.b: columns.a already takes"),
    ] {
        let error = try_shape(config, Limits::default()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("sources.s.{expected}")), "{}", error.to_string());
        assert_eq!(error.class, ErrorClass::Setup);
    }
}

#[test]
fn audit_columns_say_where_each_row_came_from() {
    let landed = load(json!({"columns": {"v": {"type": "integer"}}}), None, &File::column(&["x", "5"]));
    assert_eq!(landed.rows, [["5", "in/a.csv", "42", "2", "1970-01-01T00:00:00Z"]]);
}

#[test]
fn audit_key_applies_to_a_new_table_only() {
    let file = File::column(&["5"]);
    assert_eq!(load(json!({"audit": "id"}), None, &file).rows, [["5", "42"]]);
    assert_eq!(load(json!({"audit": "none"}), None, &file).rows, [["5"]]);
    let mut current = table(Origin::Table, &["v integer"]);
    current.audit = vec![AuditColumn::Row];
    assert_eq!(load(json!({"audit": "id"}), Some(&current), &file).rows, [["5", "1"]]);
}
