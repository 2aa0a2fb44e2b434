use landfall_core::{ColumnType, Origin, RejectCode};
use serde_json::json;

use super::support::*;

#[test]
fn only_fail_fails_the_file() {
    let fails = ["reject", "fail", "widen", "rescue"].map(|it| shape(json!({"on_mismatch": it})).fails_on_mismatch());
    assert_eq!(fails, [false, true, false, false]);
}

#[test]
fn widen_turns_an_inferred_column_to_text_only_for_a_value_that_does_not_fit() {
    let tiny = format!("0.{}", "1".repeat(25));
    for (column_type, fits, misfits) in [
        ("integer", r#"["12", 1.5, "NA"]"#, vec!["A17", "007", "1.500", &tiny]),
        ("float", "[1e300]", vec!["0.10000000000000001"]),
        ("boolean", r#"["true", false]"#, vec!["yes"]),
        ("date", r#"["2026-03-04 05:06"]"#, vec!["03/04/2026", "2026-03-04T05:06Z"]),
        ("time", r#"["05:06"]"#, vec!["25:00"]),
        ("timestamptz", r#"["2026-03-04T05:06Z"]"#, vec!["2026-03-04 05:06"]),
    ] {
        let config = json!({"on_mismatch": "widen"});
        let current = table(Origin::Inferred, &[&format!("v {column_type}")]);
        let landed = load(config.clone(), Some(&current), &File::json(fits));
        assert!(landed.column_type() != "text" && landed.rejects.is_empty(), "{landed:?}");
        for misfit in misfits {
            let landed = load(config.clone(), Some(&current), &File::column(&[misfit]));
            assert_eq!((landed.column_type().as_str(), landed.values("v")), ("text", vec![misfit]));
            landed.assert_notice("on_mismatch");
        }
    }
}

#[test]
fn widen_leaves_what_a_person_chose_or_made() {
    let mut of_a_person = table(Origin::Table, &["v decimal(18,0)", "note text"]);
    of_a_person.columns[0].origin = Origin::Inferred;
    for current in [table(Origin::Declared, &["v integer"]), table(Origin::Sample, &["v integer"]), of_a_person] {
        let landed = load(json!({"on_mismatch": "widen"}), Some(&current), &File::column(&["x"]));
        assert_eq!(landed.table, current);
        assert!(landed.rejects[0].reason.contains("on_mismatch never widens"), "{:?}", landed.rejects);
    }
}

#[test]
fn rescue_keeps_each_misfit_as_it_was_written() {
    let config = json!({"on_mismatch": "rescue"});
    let current = table(Origin::Declared, &["a integer", "v date"]);
    let landed = load(config.clone(), Some(&current), &File::delimited("a|v\n \"x\" |soon\n1|NA\n2|0"));
    assert_eq!(
        landed.rows,
        [[NULL, NULL, r#"{"a":" \"x\" ","v":"soon"}"#], ["1", NULL, NULL], ["2", NULL, r#"{"v":"0"}"#]]
    );
    let landed = load(config, Some(&landed.table), &File::json("[1.50, [true]]"));
    assert_eq!(landed.values("_rescued"), [r#"{"v":1.50}"#, r#"{"v":[true]}"#]);
}

#[test]
fn no_name_in_a_file_fills_the_column_of_rescued_values() {
    let config = json!({"on_mismatch": "rescue", "column_names": "original"});
    let first = load(config.clone(), None, &File::column(&["1"]));
    assert_eq!(first.table.columns[1].column_type, ColumnType::Json);
    let landed = load(config, Some(&first.table), &File::delimited("rescued|_rescued\n1|2"));
    assert_eq!(
        (landed.names(), landed.values("_rescued")),
        (vec!["v", "_rescued", "rescued", "_rescued_2"], vec![NULL])
    );
}

#[test]
fn rescue_does_not_leave_a_required_column_null() {
    let config = json!({"on_mismatch": "rescue", "columns": {"v": {"type": "integer", "required": true}}});
    assert_eq!(load(config, None, &File::column(&["x"])).rejects[0].code, RejectCode::TypeMismatch);
}

#[test]
fn rescue_refuses_a_table_whose_column_for_it_cannot_hold_json() {
    let current = table(Origin::Table, &["v integer", "_rescued integer"]);
    let refused = try_load(&shape(json!({"on_mismatch": "rescue"})), Some(&current), &File::column(&["1"]));
    assert!(refused.unwrap_err().to_string().contains("alter it to json or text"));
}
