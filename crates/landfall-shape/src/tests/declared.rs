use landfall_core::{ErrorClass, Origin, RawBatch, Reject, RejectCode};
use serde_json::{Value, json};

use super::support::*;
use crate::{Applied, Coverage};

/// Each of `fits` is a value as written and as landed.
#[track_caller]
fn assert_reads(entry: Value, fits: &[(&str, &str)], misfits: &[&str]) {
    let written: Vec<&str> = fits.iter().map(|(written, _)| *written).chain(misfits.iter().copied()).collect();
    let landed = load(json!({"timezone": "Europe/Berlin", "columns": {"v": entry}}), None, &File::column(&written));
    assert_eq!(landed.values("v"), fits.iter().map(|(_, read)| *read).collect::<Vec<_>>());
    assert_eq!(landed.rejected(), misfits);
}

#[test]
fn numbers_are_read_leniently_but_never_rounded() {
    let fits = [("007", "7"), ("+5", "5"), (" 3.0 ", "3"), ("1E3", "1000"), ("NULL", NULL)];
    assert_reads(json!({"type": "integer"}), &fits, &["1.5", "9223372036854775808", "-", "1e2147483647"]);
    let fits = [("1.500", "1.50"), (".5", "0.50"), ("-999.99", "-999.99"), ("0e99", "0.00")];
    assert_reads(json!({"type": "decimal(5,2)"}), &fits, &["1.234", "1000", "NaN", "."]);
    let fits = [("NaN", "NaN"), ("-Infinity", "-inf"), ("0.10000000000000001", "0.1")];
    assert_reads(json!({"type": "float"}), &fits, &["1e999", "1e-999", "x"]);
}

#[test]
fn implied_decimals_apply_where_no_point_is_written() {
    let fits = [("0012345", "123.45"), ("-5", "-0.05"), ("1.5", "1.50")];
    assert_reads(json!({"type": "decimal(7,2)", "implied_decimals": 2}), &fits, &["12345678"]);
    assert_reads(json!({"type": "float", "implied_decimals": 1}), &[("-15", "-1.5")], &[]);
}

#[test]
fn json_is_validated_and_bytes_are_decoded() {
    let deep = "[".repeat(129) + &"]".repeat(129);
    assert_reads(
        json!({"type": "json"}),
        &[(r#"{"a": "\"]"}"#, r#"{"a": "\"]"}"#), ("", NULL)],
        &["{a}", "007", &deep],
    );
    assert_reads(json!({"type": "bytes"}), &[("aGk=", "aGk="), ("aGk", "aGk=")], &["aGk!"]);
}

#[test]
fn formats_read_dates_and_times() {
    let entry = |column_type, format| json!({"type": column_type, "format": format});
    assert_reads(entry("date", "%d/%m/%Y"), &[("03/04/2026", "2026-04-03")], &["31/02/2026", "03/04/26", "2026-04-03"]);
    assert_reads(entry("date", "%b %y"), &[("Mar 26", "2026-03-01")], &[]);
    assert_reads(entry("timestamp", "%Y%m%d"), &[("20260304", "2026-03-04T00:00:00")], &[]);
    let fits = [("2026-03-04 05:06:07.123000", "2026-03-04T05:06:07.123")];
    assert_reads(entry("timestamp", "%F %T.%f"), &fits, &["2026-03-04 05:06:07.1234567", "2026-03-04 23:59:60"]);
    assert_reads(entry("timestamptz", "%s"), &[("86400", "1970-01-02T00:00:00Z")], &["999999999999"]);
    assert_reads(entry("timestamptz", "%F %H %z"), &[("2026-03-04 05 -0100", "2026-03-04T06:00:00Z")], &[]);
    assert_reads(entry("time", "%I.%M%p"), &[("01.30PM", "13:30:00")], &["13.30PM"]);
}

#[test]
fn no_part_of_a_time_is_dropped() {
    assert_reads(json!({"type": "date"}), &[("2026-03-04 00:00:00", "2026-03-04")], &["2026-03-04 00:00:01"]);
    assert_reads(json!({"type": "timestamp"}), &[("2026-3-4 5:06", "2026-03-04T05:06:00")], &["2026-03-04T05:06Z"]);
}

#[test]
fn local_times_use_the_timezone_unless_a_clock_change_leaves_them_open() {
    let fits = [("2026-07-01 12:00", "2026-07-01T10:00:00Z"), ("2026-07-01 12:00 UTC", "2026-07-01T12:00:00Z")];
    assert_reads(json!({"type": "timestamptz"}), &fits, &["2026-03-29 02:30", "2026-10-25 02:30", "0001-01-01 00:00"]);
}

#[test]
fn required_and_pattern_reject_a_row_once_for_its_first_column() {
    let columns = json!({"id": {"required": true}, "code": {"pattern": "[A-Z]{2}"}});
    let landed = load(json!({"columns": columns}), None, &File::delimited("id|code\n1|DE\nNA|x\n3|DEU\n4|"));
    assert_eq!((landed.column_type().as_str(), landed.values("id")), ("integer", vec!["1", "4"]));
    let faults: Vec<_> =
        landed.rejects.iter().map(|fault| (fault.row, fault.column_name.as_deref(), fault.code)).collect();
    assert_eq!(faults, [(2, Some("id"), RejectCode::MissingRequired), (3, Some("code"), RejectCode::PatternMismatch)]);
}

#[test]
fn file_without_a_required_column_fails_unless_it_has_no_columns() {
    let shape = shape(json!({"columns": {"id": {"required": true}}}));
    let error = try_load(&shape, None, &File::delimited("a\n1")).unwrap_err();
    assert!(error.class == ErrorClass::File && error.to_string().contains("required column \"id\""), "{error}");
    assert_eq!(try_load(&shape, None, &File::default()).unwrap().table.columns, []);
}

#[test]
fn declared_columns_take_their_place_in_the_file_and_absent_ones_follow() {
    let columns = json!({"z": {"type": "date"}, "Total": {"from": "amt"}, "Zip Code": {"type": "text"}, "y": {}, "x_2": {"type": "text"}});
    let landed = load(json!({"columns": columns}), None, &File::delimited("ZIP CODE|x|x|AMT\n1|2|3|4"));
    assert_eq!(landed.names(), ["zip_code", "x", "x_2", "Total", "z", "y"]);
    let types: Vec<String> = landed.table.columns.iter().map(|column| column.column_type.to_string()).collect();
    assert_eq!(types, ["text", "integer", "text", "integer", "date", "text"]);
    assert_eq!(landed.rows[0][..6], ["1", "2", "3", "4", NULL, NULL]);
    landed.assert_notice("The declared column z is not in the file");
}

#[test]
fn declared_type_changes_an_existing_column_only_without_loss() {
    for (origin, existing, declared, expected) in [
        (Origin::Undecided, "text", "date", "date"),
        (Origin::Inferred, "integer", "text", "text"),
        (Origin::Inferred, "integer", "decimal(21,2)", "decimal(21,2)"),
        (Origin::Inferred, "integer", "decimal(12,2)", "integer"),
        (Origin::Inferred, "text", "integer", "text"),
        (Origin::Declared, "date", "timestamp", "timestamp"),
        (Origin::Declared, "decimal(10,2)", "decimal(10,3)", "decimal(10,2)"),
        (Origin::Table, "integer", "text", "integer"),
    ] {
        let current = table(origin, &[&format!("v {existing}")]);
        let landed = load(json!({"columns": {"v": {"type": declared}}}), Some(&current), &File::column(&[""]));
        assert_eq!(landed.column_type(), expected);
        landed.assert_notice(if expected == declared { "as declared" } else { "but stays" });
    }
}

#[test]
fn rejects_of_the_format_and_of_shaping_come_in_row_order() {
    let shape = shape(json!({"columns": {"v": {"type": "integer"}}}));
    let file = File::column(&["x", "2", "", "4", "y"]);
    let profile = file.whole_profile(&shape);
    let binding = shape.bind(None, &shape.plan(None, &[&profile]).unwrap(), &profile, Coverage::Whole).unwrap();
    let unsplit = [Reject {
        row: 3,
        column_name: None,
        code: RejectCode::FieldCount,
        reason: "r".into(),
        record: "3|3".into(),
        field: None,
    }];
    let applied = file.with_batch(0..5, |batch| {
        let cells = [0, 1, 3, 4].map(|at| batch.cells[at]);
        let rows = [0, 1, 3, 4].map(|at| batch.rows[at]);
        binding.apply(&RawBatch { cells: &cells, rows: &rows, rejects: &unsplit, ..*batch }, &STAMP)
    });
    let Ok(Applied::Rows(shaped)) = applied else { panic!("{applied:?}") };
    assert_eq!(shaped.accepted, [1, 2]);
    assert_eq!(shaped.rejects.iter().map(|reject| reject.record.as_str()).collect::<Vec<_>>(), ["x", "3|3", "y"]);
}
