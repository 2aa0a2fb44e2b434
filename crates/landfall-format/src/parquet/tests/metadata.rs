//! Files whose metadata changes what their values mean: those of pandas and of Spark.

use std::sync::Arc;

use arrow_array::{ArrayRef, DurationNanosecondArray, DurationSecondArray, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use landfall_core::{ColumnType, ErrorClass};
use parquet::{
    arrow::ArrowWriter,
    data_type::{Int32Type, Int64Type, Int96, Int96Type},
    file::metadata::KeyValue,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{file_with_metadata, leaf, leaf_with_levels};
use crate::testing::{Case, seeded};

fn described(dtype: &str) -> String {
    json!({"columns": [{"name": "a", "field_name": "a", "numpy_type": dtype}]}).to_string()
}

fn periods(frequency: &str, counts: &[i64]) -> Case {
    let pandas = described(&format!("period[{frequency}]"));
    Case::new(file_with_metadata("required int64 a;", &[("pandas", &pandas)], 1, |it| leaf::<Int64Type>(it, counts)))
}

fn written_by_arrow(field: Field, values: ArrayRef, pandas: Option<String>) -> Case {
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![values]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.append_key_value_metadata(KeyValue::new("pandas".into(), pandas));
    writer.write(&batch).unwrap();
    Case::new(writer.into_inner().unwrap())
}

/// Four rows in two groups.
fn indexed(index: Value) -> Case {
    let pandas = json!({"index_columns": [index]}).to_string();
    Case::new(file_with_metadata("required int64 a;", &[("pandas", &pandas)], 2, |it| leaf::<Int64Type>(it, &[7, 8])))
}

fn range(name: Value, [start, stop, step]: [i64; 3]) -> Value {
    json!({"kind": "range", "name": name, "start": start, "stop": stop, "step": step})
}

fn values(case: &Case, column: &str) -> Vec<String> {
    let cells = case.read().rows.into_iter().flat_map(|row| row.cells);
    cells.filter(|cell| cell.0 == column).map(|cell| cell.2).collect()
}

#[test]
fn periods_are_what_pandas_shows() {
    use ColumnType::{Date, Text, Timestamp};
    for (frequency, counts, column_type, expected) in [
        ("Y-DEC", [56, -1], Text, ["2026", "1969"]),
        ("A-JUN", [56, 0], Text, ["2026", "1970"]),
        ("Q-MAR", [227, -1], Text, ["2026Q4", "1969Q4"]),
        ("M", [672, -1], Text, ["2026-01", "1969-12"]),
        ("2M", [674, 0], Text, ["2026-03", "1970-01"]),
        ("W-SUN", [2933, 1], Text, ["2026-03-09/2026-03-15", "1969-12-29/1970-01-04"]),
        ("W-WED", [2933, 0], Text, ["2026-03-12/2026-03-18", "1969-12-25/1969-12-31"]),
        ("B", [14661, -4], Date, ["2026-03-13", "1969-12-26"]),
        ("D", [20525, -2], Date, ["2026-03-13", "1969-12-30"]),
        ("h", [492_609, -25], Timestamp, ["2026-03-13T09:00:00", "1969-12-30T23:00:00"]),
        ("15T", [29_556_545, -1], Timestamp, ["2026-03-13T09:05:00", "1969-12-31T23:59:00"]),
        ("ms", [1_773_392_707_123, 0], Timestamp, ["2026-03-13T09:05:07.123", "1970-01-01T00:00:00"]),
    ] {
        let case = periods(frequency, &counts);
        assert_eq!(values(&case, "a"), expected, "{frequency}");
        assert_eq!(case.read().part.types[0].column_type, column_type, "{frequency}");
    }
    assert!(periods("fortnight", &[1]).read().has_notice("frequency of the periods in a is unknown"));
}

#[test]
fn a_period_is_known_by_its_arrow_type_alone() {
    let extension = [("ARROW:extension:name", "pandas.period"), ("ARROW:extension:metadata", r#"{"freq": "M"}"#)];
    let extension = std::collections::HashMap::from(extension.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let field = Field::new("a", DataType::Int64, true).with_metadata(extension);
    let case = written_by_arrow(field, Arc::new(Int64Array::from(vec![Some(672), None])), None);
    assert_eq!(case.read().table(), ["1: 2026-01", "2: "]);
}

#[test]
fn a_duration_reads_the_same_in_any_unit() {
    let read = |array: ArrayRef| {
        let field = Field::new("a", array.data_type().clone(), false);
        values(&written_by_arrow(field, array, Some(described("timedelta64[ns]"))), "a")
    };
    let seconds = read(Arc::new(DurationSecondArray::from(vec![3600, -3600, 90_000])));
    assert_eq!(seconds, ["0 days 01:00:00", "-1 days +23:00:00", "1 days 01:00:00"]);
    let nanos = read(Arc::new(DurationNanosecondArray::from(vec![3_600_000_000_000, 500_000_000, 1])));
    assert_eq!(nanos, ["0 days 01:00:00", "0 days 00:00:00.500000", "0 days 00:00:00.000000001"]);
}

#[test]
fn an_interval_shows_which_of_its_ends_are_closed() {
    for (closed, expected) in [("right", "(0, 5]"), ("left", "[0, 5)"), ("both", "[0, 5]"), ("neither", "(0, 5)")] {
        let pandas = described(&format!("interval[int64, {closed}]"));
        let fields = "optional group a { required int64 left; required int64 right; }";
        let bytes = file_with_metadata(fields, &[("pandas", &pandas)], 1, |group| {
            leaf_with_levels::<Int64Type>(group, &[0], Some((&[1, 0], &[0, 0])));
            leaf_with_levels::<Int64Type>(group, &[5], Some((&[1, 0], &[0, 0])));
        });
        assert_eq!(Case::new(bytes).read().table(), [format!("1: {expected}"), "2: ".to_owned()]);
    }
}

#[test]
fn a_table_that_holds_periods_as_counts_goes_on_getting_counts() {
    let month = || periods("M", &[672]);
    let old = month().for_table_without_layout(&["a"]);
    assert!(old.read().has_notice("format.pandas_types"));
    assert_eq!(values(&month().after(&old), "a"), ["672"]);
    let moved = month().after(&old).with(json!({"pandas_types": true}));
    assert_eq!(values(&month().after(&moved), "a"), ["2026-01"]);
    assert_eq!(values(&month().for_table_without_layout(&["b"]), "a"), ["2026-01"]);
}

#[test]
fn a_range_index_is_a_column_unless_it_only_numbers_the_rows() {
    let named = indexed(range(json!("order_id"), [1001, 1005, 1]));
    assert_eq!(named.read().names, ["order_id", "a"]);
    assert_eq!(values(&named, "order_id"), ["1001", "1002", "1003", "1004"]);
    assert_eq!(values(&indexed(range(json!(null), [4, -6, -3])), "__index_level_0__"), ["4", "1", "-2", "-5"]);
    assert_eq!(indexed(range(json!("a"), [0, 4, 1])).read().names, ["__index_level_0__", "a"]);
    assert_eq!(indexed(range(json!(null), [0, 4, 1])).read().names, ["a"]);
    assert_eq!(indexed(json!("a")).read().names, ["a"]);
}

#[test]
fn the_index_of_a_whole_frame_is_not_given_to_a_part_of_it() {
    let outcome = indexed(range(json!("order_id"), [1001, 1100, 1])).read();
    assert!(outcome.names == ["a"] && outcome.has_notice("The index order_id describes other rows"));
}

#[test]
fn dates_are_rebased_where_spark_says_that_it_wrote_the_hybrid_calendar() {
    const DAY: i32 = -353_914;
    let fields = "repeated int32 a (DATE); required int64 b (TIMESTAMP_MILLIS); required int96 c;
                  required int64 d (TIMESTAMP(MILLIS,false));";
    let version = |number| ("org.apache.spark.version", number);
    for (pairs, usual, int96) in [
        (vec![], 7, 7),
        (vec![version("2.4.8")], 1, 1),
        (vec![version("3.0.3")], 7, 1),
        (vec![version("3.5.1")], 7, 7),
        (vec![version("10.0.0")], 7, 7),
        (vec![version("3.5.1"), ("org.apache.spark.legacyDateTime", "")], 1, 7),
        (vec![version("3.5.1"), ("org.apache.spark.legacyINT96", "")], 7, 1),
    ] {
        let bytes = file_with_metadata(fields, &pairs, 1, |group| {
            leaf_with_levels::<Int32Type>(group, &[DAY, 20_526], Some((&[1, 1], &[0, 1])));
            leaf::<Int64Type>(group, &[i64::from(DAY) * 86_400_000]);
            leaf::<Int96Type>(group, &[Int96::from(vec![0, 0, (DAY + 2_440_588).cast_unsigned()])]);
            leaf::<Int64Type>(group, &[i64::from(DAY) * 86_400_000]);
        });
        let [usual, int96] = [usual, int96].map(|day| format!("1001-01-0{day}"));
        let expected = format!(r#"1: ["{usual}","2026-03-14"]|{usual}T00:00:00Z|{int96}T00:00:00|1001-01-07T00:00:00"#);
        assert_eq!(Case::new(bytes).read().table(), [expected], "{pairs:?}");
    }
}

fn extremes() -> impl Strategy<Value = i64> {
    prop_oneof![any::<i64>(), -5..5_i64, Just(i64::MIN), Just(i64::MAX)]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_count_has_a_spelling(frequency in "Y|Q|M|W-SAT|B|D|h|min|s|ns", count in extremes()) {
        prop_assert_eq!(periods(&frequency, &[count]).read().rows.len(), 1);
        let pairs = [("org.apache.spark.legacyDateTime", ""), ("org.apache.spark.timeZone", "Asia/Tokyo")];
        let fields = "required int64 a (TIMESTAMP_MILLIS);";
        let bytes = file_with_metadata(fields, &pairs, 1, |group| leaf::<Int64Type>(group, &[count]));
        prop_assert_eq!(Case::new(bytes).read().rows.len(), 1);
    }

    #[test]
    fn any_range_leaves_the_rows_whole(ends in [extremes(), extremes(), extremes()]) {
        let rows = indexed(range(json!("i"), ends)).try_read().map(|outcome| outcome.rows.len());
        prop_assert_eq!(rows.map_err(|error| error.class), Ok::<_, ErrorClass>(4));
    }
}
