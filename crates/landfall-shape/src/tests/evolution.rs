use landfall_core::{CellKind, Limits, Origin, TableSchema};
use serde_json::json;

use super::support::*;
use crate::{Coverage, Shape};

fn into(origin: Origin, column_type: &str, file: &File) -> Landed {
    load(json!({}), Some(&table(origin, &[&format!("v {column_type}")])), file)
}

#[test]
fn inferred_column_widens_without_loss() {
    for (before, value, after) in [
        ("integer", "1.25", "decimal(21,2)"),
        ("integer", "9223372036854775808", "decimal(19,0)"),
        ("integer", "12345678901234567890", "decimal(20,0)"),
        ("decimal(18,2)", "0.125", "decimal(19,3)"),
        ("decimal(18,2)", "12345678901234567.00", "decimal(22,2)"),
        ("date", "2026-03-04T05:06:07", "timestamp"),
    ] {
        let landed = into(Origin::Inferred, before, &File::column(&[value]));
        assert_eq!((landed.column_type().as_str(), landed.values("v")), (after, vec![value]));
        landed.assert_notice(&format!("widened from {before} to {after}"));
    }
}

#[test]
fn misfits_are_rejected_and_do_not_stop_the_column_widening_for_the_rest() {
    let huge = "9".repeat(40);
    let tiny = format!("0.{}", "1".repeat(25));
    let landed = into(Origin::Inferred, "integer", &File::column(&["A17", "007", &huge, &tiny, "1.5"]));
    assert_eq!((landed.column_type().as_str(), landed.values("v")), ("decimal(20,1)", vec!["1.5"]));
    assert_eq!(landed.rejected(), ["A17", "007", &huge, &tiny]);
}

#[test]
fn declared_and_foreign_columns_never_widen() {
    for origin in [Origin::Declared, Origin::Table] {
        let landed = into(origin, "integer", &File::column(&["007", "1.5"]));
        assert_eq!((landed.column_type().as_str(), landed.values("v")), ("integer", vec!["7"]));
    }
}

#[test]
fn existing_columns_accept_values_of_other_kinds() {
    assert_eq!(into(Origin::Inferred, "integer", &File::json(r#"["12", 1e2]"#)).values("v"), ["12", "100"]);
    assert_eq!(into(Origin::Inferred, "boolean", &File::json(r#"["true"]"#)).values("v"), ["true"]);
    assert_eq!(into(Origin::Inferred, "text", &File::json("[[1], 1.50]")).values("v"), ["[1]", "1.50"]);
    assert_eq!(into(Origin::Inferred, "json", &File::column(&["[1]", "007"])).values("v"), ["[1]", "\"007\""]);
    assert_eq!(into(Origin::Undecided, "text", &File::column(&["1"])).table, table(Origin::Inferred, &["v integer"]));
}

#[test]
fn inferred_timestamptz_takes_local_times_only_when_the_zone_is_named() {
    let current = table(Origin::Inferred, &["v timestamptz"]);
    let file = File::column(&["2026-03-04 05:06"]);
    assert!(load(json!({}), Some(&current), &file).rejects[0].reason.contains("set `timezone`"));
    assert_eq!(load(json!({"timezone": "UTC"}), Some(&current), &file).values("v"), ["2026-03-04T05:06:00Z"]);
}

#[test]
fn reason_names_the_value_the_type_its_source_and_a_remedy() {
    let reason =
        |origin, column_type, value| into(origin, column_type, &File::column(&[value])).rejects[0].reason.clone();
    assert_eq!(
        reason(Origin::Inferred, "integer", "1,2"),
        r#""1,2" is not an integer, the type inferred from earlier files; set decimal_mark = ",""#
    );
    assert_eq!(
        reason(Origin::Table, "date", "03/04/2026"),
        "\"03/04/2026\" cannot be read for sure as a date, the type of the table's column; either part could be the \
         day, and the column's other values do not settle it; set date_order = \"dmy\" or \"mdy\""
    );
    assert!(reason(Origin::Declared, "decimal(5,2)", "0.234").contains("the declared type; it does not fit"));
    assert!(reason(Origin::Inferred, "integer", "007").contains(r#"as written, set columns.v.type = "text""#));
    assert!(reason(Origin::Inferred, "float", "0.10000000000000001").contains("to take the nearest"));
}

#[test]
fn new_column_is_added_ignored_or_refused() {
    let current = table(Origin::Inferred, &["a integer"]);
    let file = File::delimited("b|a\n2|1");
    let added = load(json!({}), Some(&current), &file);
    assert_eq!(added.rows, [["1", "2"]]);
    assert_eq!(added.notices, ["The column b was added to the table as integer."]);
    let ignored = load(json!({"on_new_column": "ignore"}), Some(&current), &file);
    assert_eq!(ignored.table, current);
    ignored.assert_notice("no column for \"b\"");
    let failing = shape(json!({"on_new_column": "fail"}));
    assert!(try_load(&failing, Some(&current), &file).unwrap_err().to_string().contains("on_new_column"));
    assert_eq!(try_load(&failing, None, &file).unwrap().names(), ["b", "a"]);
}

#[test]
fn column_with_a_default_is_left_out_when_the_file_lacks_it() {
    let mut current = table(Origin::Table, &["id integer", "v integer", "note text"]);
    current.columns[0].has_default = true;
    current.columns[1].foreign_type = Some("smallint".into());
    let lacking = load(json!({}), Some(&current), &File::column(&["5"]));
    assert_eq!((&lacking.table, &lacking.layout.columns[..]), (&current, &current.columns[1..]));
    assert_eq!(load(json!({}), Some(&current), &File::delimited("ID\n5")).rows, [["5", NULL, NULL]]);
}

/// The plan for several files, and whether each is bound to it.
fn together(shape: &Shape, files: &[&str]) -> (TableSchema, Vec<bool>) {
    let profiles: Vec<_> = files.iter().map(|text| File::delimited(text).whole_profile(shape)).collect();
    let planned = shape.plan(None, &profiles.iter().collect::<Vec<_>>()).unwrap();
    let bound = profiles.iter().map(|profile| shape.bind(None, &planned, profile, Coverage::Whole).is_ok()).collect();
    (planned, bound)
}

#[test]
fn files_planned_together_decide_types_together() {
    let (planned, bound) = together(&shape(json!({"audit": "none"})), &["a|b\n1|NA", "B|A|c\n2|1.5|x"]);
    let mut expected = table(Origin::Inferred, &["a decimal(18,1)", "b integer", "c text"]);
    expected.columns[0].notation = Some(".".to_owned());
    expected.columns[0].may_be_codes = true;
    assert_eq!((planned, bound), (expected, vec![true; 2]));
}

#[test]
fn refused_file_changes_nothing_for_the_others() {
    let expected = (table(Origin::Inferred, &["a integer", "b integer"]), vec![true, false, true]);
    let failing = shape(json!({"audit": "none", "on_new_column": "fail"}));
    assert_eq!(together(&failing, &["a|b\n1|2", "a|c\nx|x", "b\n2"]), expected);
    let limited = try_shape(json!({"audit": "none"}), Limits { columns: 2, ..Limits::default() }).unwrap();
    assert_eq!(together(&limited, &["a\n1", "c|d\nx|x", "b\n2"]), expected);
    let requiring = shape(json!({"audit": "none", "columns": {"a": {"required": true}}}));
    assert_eq!(together(&requiring, &["a\n1", "b|c\nx|x", "a|b\n1|2"]), expected);
}

#[test]
fn files_without_rows_or_without_columns_load() {
    let header_only = load(json!({}), None, &File::delimited("a"));
    assert_eq!((header_only.table.columns, header_only.rows.len()), (table(Origin::Undecided, &["a text"]).columns, 0));
    let empty_records = File { header: vec![], records: vec![vec![]; 2] };
    let landed = load(json!({"audit": "none"}), None, &empty_records);
    assert_eq!((landed.table, landed.rows.len()), (TableSchema::default(), 2));
}

#[test]
fn sample_is_given_up_only_for_a_value_that_changes_the_plan() {
    let shape = shape(json!({}));
    for (values, is_enough) in [
        (["1", "A17"], false),
        (["NA", "1"], false),
        (["", "x"], false),
        (["1.5", "1.25"], false),
        (["2026-03-04", "2026-03-04 00:00"], false),
        (["NA", "DE"], true),
        (["1", "NA"], true),
        (["1", "9223372036854775807"], true),
        (["1.25", "1000.75"], true),
        (["x", "1"], true),
    ] {
        let landed = stream(&shape, None, &File::column(&values), 1, Coverage::Sample).unwrap();
        assert_eq!(landed.is_some(), is_enough, "{values:?}");
    }
}

#[test]
fn late_name_needs_no_restart_if_it_is_spelled_as_a_free_column() {
    let mut current = table(Origin::Inferred, &["v integer", "late integer", "filled integer"]);
    current.columns[2].has_default = true;
    let rows = |name: &str| {
        let mut file = File::json("[1, 2]");
        file.records[1].push((name.to_owned(), CellKind::Number, "3".to_owned()));
        stream(&shape(json!({})), Some(&current), &file, 1, Coverage::Sample).unwrap().map(|landed| landed.rows)
    };
    assert_eq!(rows("late").unwrap(), [["1", NULL], ["2", "3"]]);
    assert_eq!(["LATE", "filled", "other"].map(rows), [None, None, None]);
}
