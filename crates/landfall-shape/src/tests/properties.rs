use std::cell::Cell;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use landfall_core::{CellKind, ColumnType, Limits, Origin, TableSchema};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestRunner};
use serde_json::{Value, json};

use super::support::*;
use crate::{Coverage, convention::Question};

const TYPES: [&str; 14] = [
    "text",
    "integer",
    "decimal(18,2)",
    "decimal(20,0)",
    "decimal(38,20)",
    "decimal(3,3)",
    "float",
    "boolean",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "json",
    "bytes",
];
const NAMES: [&str; 9] = ["a", "A", "a %", "b", "a_2", "B ", "c", "%", "column_2"];

/// Values near the edges of the rules, in families that often share a type. A prefix gives a kind other than untyped.
const FAMILIES: [&str; 17] = [
    "0|1|-7|n:12|-999|999999999999999999|9223372036854775807|s:5",
    "1.50|-0.25|3|n:2.75|1234567890123456.25|0.125|12345678901234567.00|12,5|1,234|1.234",
    "9223372036854775808|12345678901234567890|1|1234567890123456789012345|0.0000000000000000001|0.12345678901234567890123",
    "1.5e3|2e-2|n:1E5|0.5|0.30000000000000004|9007199254740993|1.0e60|1000000000000000000000000000000000000000000",
    "1.500|1,500|12,5|1,2|7|2.25|1.234,5|1,234.5|n:1.500|s:3,25|+1,5|5-",
    "1 234|123 456|100,200,300|1.100.200|1.234.567|1,2|1.500|12",
    "03/04/2026|31/12/2026|05/05/2026|s:04.05.2026 9:30|Dec 31, 2026|2026-03-04|12/31/2026| 13/1/2026",
    "03/04/2026|31/12/2026|6-13-7601|2024.1.2|3/4/26|1/2/2026 10:00 UTC|31 Dec 2026 1:00 pm",
    "1.1|1.10|1.9|2.1|2.10|2.25|7|1.100|3.0|-1.5|1.12",
    "$5|$1,200|€4,50|(3)|(3.25)|5 DR|2 CR|7|USD 1.125|903.9000000000001",
    "1.125|2.500|950|007|3.375|0",
    "2026-03-04 09:00-10:00|2026-03-04 22:00-06|2026-03-04 09:00-05:00|2026-03-04 10:00-11:30",
    "true|FALSE|b:true|1|0|s:true",
    "2026-03-04|s:2024-02-29|2026-03-04 00:00|2026-03-04T05:06:07.5|03/04/2026|2026-10-25 02:30",
    "2026-03-04T05:06:07Z|s:2026-03-04 05:06+02:00|05:06|23:59:59.999999",
    "x|007|1E5|s:é|j:[1]|j:{}|[2]|aGk=| 5",
    "|NA|z:|s:|s:null",
];

fn cell(family: usize, pick: usize) -> (CellKind, String) {
    let values: Vec<&str> = FAMILIES[family].split('|').collect();
    let value = values[pick % values.len()];
    let kinds = [
        ("s:", CellKind::String),
        ("n:", CellKind::Number),
        ("b:", CellKind::Boolean),
        ("j:", CellKind::Nested),
        ("z:", CellKind::Null),
    ];
    let marked = kinds.into_iter().find_map(|(prefix, kind)| Some((kind, value.strip_prefix(prefix)?.to_owned())));
    marked.unwrap_or((CellKind::Untyped, value.to_owned()))
}

/// Columns that mostly keep to one family, and records that sometimes lack one.
fn files() -> impl Strategy<Value = File> {
    let columns = vec((select(&NAMES[..]), 0..FAMILIES.len()), 0..4);
    (columns, vec(vec((0..40usize, 0..120usize), 3), 0..7)).prop_map(|(columns, picks)| {
        let record = |picks: &Vec<(usize, usize)>| {
            let present = columns.iter().zip(picks).filter(|(_, (stray, _))| *stray < 34);
            let cells = present.map(|((name, family), (stray, pick))| {
                let (kind, text) = match stray {
                    0..=1 => cell(pick % FAMILIES.len(), pick / FAMILIES.len()),
                    2..=5 => cell(FAMILIES.len() - 1, *pick),
                    _ => cell(*family, *pick),
                };
                (name.to_string(), kind, text)
            });
            cells.collect()
        };
        File { header: Vec::new(), records: picks.iter().map(record).collect() }
    })
}

fn configs() -> impl Strategy<Value = Value> {
    let mut keys = vec![
        json!({"infer_types": false}),
        json!({"column_names": "original"}),
        json!({"date_order": "dmy"}),
        json!({"decimal_mark": ","}),
        json!({"decimal_mark": "."}),
        json!({"thousands_mark": " "}),
        json!({"on_mismatch": "widen"}),
        json!({"on_mismatch": "widen", "timezone": "UTC"}),
        json!({"on_mismatch": "rescue"}),
        json!({"thousands_mark": "."}),
        json!({"thousands_mark": ","}),
        json!({"true_values": [1, "true"], "false_values": [0]}),
        json!({"null_values": ["-999", "x", "2026-03-04"]}),
        json!({"timezone": "Europe/Berlin"}),
        json!({"on_new_column": "ignore"}),
        json!({"on_new_column": "fail"}),
        json!({"drop": "b"}),
        json!({"drop": "a_2"}),
        json!({"drop": "a"}),
        json!({"select": ["a", "c"]}),
        json!({"columns": {"z": {"from": ["b", "c"]}}}),
        json!({"columns": {"b": {"required": true}}}),
        json!({"columns": {"c": {"from": "a", "pattern": "[0-9.]+"}, "a_2": {}}}),
    ];
    keys.extend(TYPES[..7].iter().map(|column_type| json!({"columns": {"a": {"type": column_type}}})));
    let merged = |keys: Vec<Value>| keys.iter().flat_map(|key| key.as_object().unwrap().clone()).collect::<Value>();
    let is_valid = |config: &Value| try_shape(config.clone(), Limits::default()).is_ok();
    vec(select(keys), 0..3).prop_map(merged).prop_filter("the marks clash", is_valid)
}

fn tables() -> impl Strategy<Value = Option<TableSchema>> {
    let origins = [Origin::Undecided, Origin::Declared, Origin::Sample, Origin::Table];
    let origins = [origins, [Origin::Inferred; 4]].concat();
    let column = (select(&NAMES[..]), select(&TYPES[..]), select(origins), any::<bool>(), 0..3usize);
    proptest::option::of(vec(column, 0..6).prop_map(|columns| {
        let header = columns.iter().map(|(name, ..)| name.to_string()).collect();
        let mut table = load(json!({}), None, &File { header, records: Vec::new() }).table;
        for (column, (_, column_type, origin, has_default, answer)) in table.columns.iter_mut().zip(columns) {
            if origin != Origin::Undecided {
                (column.column_type, column.origin) = (column_type.parse().unwrap(), origin);
                column.has_default = has_default && origin == Origin::Table;
                let learnt = Question::of(column.column_type).and_then(|it| it.answers().get(answer).copied());
                column.notation = learnt.map(|learnt| learnt.value().to_owned());
                column.may_be_codes = has_default && origin == Origin::Inferred && column_type.starts_with("decimal");
            }
        }
        table
    }))
}

#[test]
fn sample_that_is_never_given_up_lands_what_the_whole_file_would() {
    const CASES: u32 = 4000;
    let streamed_past_the_sample = Cell::new(0);
    let inputs = (configs(), tables(), files(), 1..4usize);
    let outcome = TestRunner::new(seeded(CASES)).run(&inputs, |(config, current, file, block_rows)| {
        let shape = shape(config);
        let current = current.as_ref();
        let whole = try_load(&shape, current, &file);
        let in_blocks = stream(&shape, current, &file, block_rows, Coverage::Whole).map(Option::unwrap);
        prop_assert_eq!(&in_blocks, &whole);
        match stream(&shape, current, &file, block_rows, Coverage::Sample) {
            Ok(None) => {}
            Ok(Some(sampled)) => {
                prop_assert!(whole.is_ok(), "{whole:?}");
                let whole = whole.unwrap();
                prop_assert_eq!(Landed { notices: whole.notices.clone(), ..sampled }, whole);
                streamed_past_the_sample.update(|count| count + u32::from(file.records.len() > block_rows));
            }
            Err(error) => prop_assert!(whole.is_err(), "{error}"),
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(streamed_past_the_sample.get() > CASES / 5, "the inputs seldom test the promise");
}

#[test]
fn widening_and_rescuing_leave_no_mismatch_to_reject() {
    let inputs = (select(&["widen", "rescue"][..]), select(&TYPES[..]), files());
    let outcome = TestRunner::new(seeded(1500)).run(&inputs, |(choice, column_type, file)| {
        let columns = ["a", "b", "c"].map(|name| format!("{name} {column_type}"));
        let current = table(Origin::Inferred, &columns.each_ref().map(String::as_str));
        prop_assert_eq!(load(json!({"on_mismatch": choice}), Some(&current), &file).rejects, []);
        Ok(())
    });
    outcome.unwrap();
}

/// A number as its sign, significant digits and magnitude, found without the crate's parsers.
fn number_value(text: &str) -> (bool, String, i64) {
    let signed = text.strip_suffix('-').map_or(text.to_owned(), |unsigned| format!("-{unsigned}"));
    let text = signed.as_str();
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) =
        mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa.trim_start_matches('-'), ""));
    let digits = format!("{whole}{fraction}");
    let magnitude =
        digits.trim_start_matches('0').len() as i64 - fraction.len() as i64 + exponent.parse::<i64>().unwrap();
    match digits.trim_matches('0') {
        "" => (false, String::new(), 0),
        digits => (text.starts_with('-'), digits.to_owned(), magnitude),
    }
}

fn local_value(text: &str) -> NaiveDateTime {
    text.replace(' ', "T").parse().unwrap_or_else(|_| text.parse::<NaiveDate>().unwrap().into())
}

fn texts() -> impl Strategy<Value = Vec<String>> {
    let date = "(0001|19[0-9]{2}|2024|9999)-(0[1-9]|1[0-2])-([0-2][1-8]|29|3[01])";
    let time = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\\.[0-9]{1,6}0?)?";
    let patterns = [
        "-?[1-9][0-9]{0,21}".to_owned(),
        "-?(0|[1-9][0-9]{0,19})(\\.[0-9]{1,21})?".to_owned(),
        "-?[1-9](\\.[0-9]{1,17})?(e[+-][0-3]?[0-9]{1,2})?".to_owned(),
        "[-+0-9.eE]{1,5}".to_owned(),
        format!("{date}([T ]{time})?"),
        format!("{date}T{time}(Z|[+-]0[0-9]:[03]0)"),
        time.to_owned(),
    ];
    proptest::strategy::Union::new(patterns.map(|pattern| vec(proptest::string::string_regex(&pattern).unwrap(), 1..4)))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn inferred_column_gives_back_every_value(written in texts()) {
        let landed = load(json!({}), None, &File::column(&written));
        prop_assert_eq!(landed.rows.len(), written.len());
        for (written, read) in written.iter().zip(landed.values("v")) {
            match landed.table.columns[0].column_type {
                ColumnType::Text => prop_assert_eq!(written, read),
                ColumnType::Date | ColumnType::Timestamp => prop_assert_eq!(local_value(written), local_value(read)),
                ColumnType::Time => prop_assert_eq!(written.parse::<NaiveTime>()?, read.parse::<NaiveTime>()?),
                ColumnType::TimestampTz => {
                    prop_assert_eq!(DateTime::parse_from_rfc3339(written)?, DateTime::parse_from_rfc3339(read)?);
                }
                _ => prop_assert_eq!(number_value(written), number_value(read)),
            }
        }
    }

    #[test]
    fn new_table_takes_every_row_and_needs_no_change_for_the_same_file(file in files()) {
        let first = load(json!({}), None, &file);
        prop_assert_eq!(&first.rejects, &[]);
        let second = load(json!({}), Some(&first.table), &file);
        prop_assert_eq!((second.table, second.rows), (first.table, first.rows));
    }

    #[test]
    fn files_planned_together_all_land_in_a_new_table(files in vec(files(), 1..4)) {
        let shape = shape(json!({}));
        let profiles: Vec<_> = files.iter().map(|file| file.whole_profile(&shape)).collect();
        let planned = shape.plan(None, &profiles.iter().collect::<Vec<_>>())?;
        for (file, profile) in files.iter().zip(&profiles) {
            let binding = shape.bind(None, &planned, profile, Coverage::Whole)?;
            let applied = file.with_batch(0..file.records.len(), |batch| binding.apply(batch, &STAMP))?;
            prop_assert!(matches!(&applied, crate::Applied::Rows(shaped) if shaped.rejects.is_empty()), "{applied:?}");
        }
    }
}

#[test]
fn any_text_in_any_column_is_a_row_or_a_reject() {
    let text =
        proptest::string::string_regex("\\PC{0,12}|[-+0-9.,:/eETZ ]{0,30}|[0-9]{0,45}(e-?[0-9]{1,11})?").unwrap();
    let origin = select(vec![Origin::Inferred, Origin::Table]);
    let inputs = (configs(), select(&TYPES[..]), origin, vec(text, 8));
    let outcome = TestRunner::new(seeded(500)).run(&inputs, |(mut config, column_type, origin, values)| {
        config.as_object_mut().unwrap().retain(|key, _| key != "columns");
        let current = table(origin, &[&format!("v {column_type}")]);
        let landed = load(config, Some(&current), &File::column(&values));
        prop_assert_eq!(landed.rows.len() + landed.rejects.len(), values.len());
        Ok(())
    });
    outcome.unwrap();
}
