//! Holds flat blocks against the general path, and shaping from arrays against shaping from text.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, Float32Array, Float64Array, Int32Array,
    Int64Array,
};
use chrono::DateTime;
use landfall_core::{ColumnType, Limits, OwnType, RawBatch, Result, options::from_value};
use landfall_shape::{
    Coverage, FileStamp, Profile,
    recipe::{Recipe, Stamp},
};
use proptest::{collection::vec, option::weighted, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{Budget, Calendars, FlatRows, Frequency, Records, Scalar, Table, Unit, flat::Emitter, stored};
use crate::{
    contract::{Emit, Part},
    testing::{Outcome, seeded},
};

const ROWS: usize = 6;
const UNITS: [Unit; 4] = [Unit::Seconds, Unit::Millis, Unit::Micros, Unit::Nanos];

type Column = (Scalar, ArrayRef);

/// Numbers of every length, round ones, and those at the edges of a type.
fn integers() -> impl Strategy<Value = i64> + Clone {
    let days = [-719_163, -719_162, -141_428, -25_568, -25_567, 2_932_896, 2_932_897];
    let others = [0, 1, -999, 1500, 86_399, 86_400, 99_999_999, 100_000_000, i64::MIN, i64::MAX];
    prop_oneof![
        4 => (any::<i64>(), 0..64u32).prop_map(|(number, shift)| number >> shift),
        4 => (-9_999i64..99_999, 0..10u32).prop_map(|(number, zeros)| number * 10i64.pow(zeros)),
        1 => (select(days.to_vec()), select(vec![1, 86_400, 86_400_000_000]), -1..1i64).prop_map(|(a, b, c)| a * b + c),
        1 => select(others.to_vec()),
    ]
}

fn values<T: std::fmt::Debug>(value: impl Strategy<Value = T>) -> impl Strategy<Value = Vec<Option<T>>> {
    vec(weighted(0.8, value), ROWS)
}

fn decimals() -> impl Strategy<Value = Scalar> + Clone {
    let sizes = vec![(4, 2), (9, 0), (9, 3), (18, 2), (18, 7), (18, 8), (18, 18), (38, 0), (38, 10), (40, 2)];
    select(sizes).prop_map(|(precision, scale)| Scalar::Decimal { precision, scale })
}

fn integer_columns() -> impl Strategy<Value = Column> {
    let mut scalars = vec![Scalar::Integer, Scalar::Unsigned32, Scalar::Unsigned64, Scalar::Date, Scalar::DateInMillis];
    scalars.extend([Scalar::Period(Frequency::BusinessDays), Scalar::Duration(Unit::Millis), Scalar::Null]);
    scalars.extend(UNITS.map(Scalar::Time));
    scalars.extend(UNITS.into_iter().flat_map(|unit| [true, false].map(|is_utc| Scalar::Timestamp { unit, is_utc })));
    let scalars = prop_oneof![1 => Just(Scalar::Integer), 4 => select(scalars), 2 => decimals()];
    (scalars, values(integers()), 1..=ROWS, any::<bool>()).prop_map(|(scalar, numbers, distinct, is_short)| {
        // With few distinct values, all of them often fit.
        let numbers = (0..ROWS).map(|row| numbers[row % distinct]);
        let array: ArrayRef = match is_short {
            true => Arc::new(numbers.map(|number| Some(number? as i32)).collect::<Int32Array>()),
            false => Arc::new(numbers.collect::<Int64Array>()),
        };
        (scalar, array)
    })
}

fn string_columns() -> impl Strategy<Value = Column> {
    let texts = select(vec!["", " ", "NULL", "007", "1.10", "é,\"", "2026-01-05", "[1]", "true"]);
    let texts = prop_oneof![
        10 => texts.prop_map(|text| text.as_bytes().to_vec()),
        10 => "[a-z]{0,40}".prop_map(String::into_bytes),
        1 => select(vec![vec![0xC3], vec![0xA9]]),
    ];
    let of_text = select(vec![Scalar::Text, Scalar::Text, Scalar::Text, Scalar::Json, Scalar::Bytes, Scalar::Uuid]);
    let unscaled = (any::<i128>(), 0..128u32).prop_map(|(number, shift)| (number >> shift).to_be_bytes().to_vec());
    let int96 = (integers(), 1_700_000..3_000_000i32).prop_map(|(micros, day)| {
        [&(micros % 90_000_000_000 * 1000).abs().to_le_bytes()[..], &day.to_le_bytes()].concat()
    });
    let columns = prop_oneof![
        3 => (of_text, values(texts), Just(None)),
        1 => (decimals(), values(unscaled), select(vec![None, Some(16)])),
        1 => (select(vec![Scalar::Int96, Scalar::Int96, Scalar::Interval]), values(int96), Just(Some(12))),
    ];
    (columns, any::<bool>()).prop_map(|((scalar, strings, size), is_view)| {
        let strings = strings.into_iter();
        let array: ArrayRef = match size {
            Some(size) => Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(strings, size).unwrap()),
            None if is_view => Arc::new(strings.collect::<BinaryViewArray>()),
            None => Arc::new(strings.collect::<BinaryArray>()),
        };
        (scalar, array)
    })
}

fn columns() -> impl Strategy<Value = Column> {
    let edges = select(vec![0.0, -0.0, 1.5, -999.0, 5e-324, 1e16, f64::MAX, f64::INFINITY, f64::NAN]);
    let floats = values(prop_oneof![3 => any::<f64>(), 1 => edges]);
    prop_oneof![
        6 => integer_columns(),
        4 => string_columns(),
        1 => floats.prop_map(|it| (Scalar::Float, Arc::new(Float64Array::from(it)) as ArrayRef)),
        1 => values(any::<f32>()).prop_map(|it| (Scalar::Float, Arc::new(Float32Array::from(it)) as ArrayRef)),
        1 => values(any::<bool>()).prop_map(|it| (Scalar::Boolean, Arc::new(BooleanArray::from(it)) as ArrayRef)),
    ]
}

fn table(columns: &[Column], spark_version: Option<&str>, block_bytes: usize) -> Table {
    let names = (0..columns.len()).map(|index| format!("c{index}")).collect();
    let types = columns.iter().map(|(scalar, _)| OwnType::from(scalar.structure())).collect();
    Table {
        part: Arc::new(Part { names, types, ..Part::default() }),
        calendars: Calendars::of(|key| spark_version.filter(|_| key.ends_with("version"))),
        budget: Budget { limits: Limits::default(), block_bytes, bytes_left: 1 << 20 },
    }
}

fn decode_flat(table: Table, columns: &[Column], emit: &mut Emit<'_>) -> Result<()> {
    let (scalars, arrays) = columns.iter().cloned().unzip();
    FlatRows::new(table, scalars)?.send(arrays, 0, &mut Emitter(emit))
}

fn decode_by_value(table: &Table, columns: &[Column], emit: &mut Emit<'_>) -> Result<()> {
    let mut outlet = Emitter(emit);
    let mut records = Records::new(table, 1, &mut outlet)?;
    for row in 0..ROWS {
        for (scalar, array) in columns {
            records.cell(|records| records.value(*scalar, stored(array, row)))?;
        }
        records.end_row()?;
    }
    records.finish()
}

fn recipe(keys: &Value) -> Recipe {
    Recipe::resolve(from_value(keys).unwrap(), None, Limits::default(), |_| Ok(None)).unwrap()
}

/// Each of these has a say in how a typed value is read.
fn keys(own_type: ColumnType) -> Vec<Value> {
    vec![
        json!({}),
        json!({"on_mismatch": "widen"}),
        json!({"null_values": ["-999", "0", "NULL", "1970-01-01"]}),
        json!({"decimal_mark": ","}),
        json!({"columns": {"c0": {"type": own_type.to_string(), "required": true}}}),
        json!({"columns": {"c0": {"type": "decimal(18,2)", "implied_decimals": 2}}}),
        json!({"columns": {"c0": {"type": "json"}}}),
        json!({"columns": {"c0": {"type": "text", "pattern": "[a-z1]*"}}}),
    ]
}

/// Shapes a batch for a new table and for one that its first rows made, with those rows as the sample.
fn shaped(recipe: &Recipe, part: &Part, batch: &RawBatch<'_>, sampled: usize) -> Vec<String> {
    let sampled = sampled.min(batch.rows.len());
    let cells = &batch.cells[..sampled * batch.names.len()];
    let mut profile = Profile::with_names(&part.names).with_types(&part.types);
    recipe.observe(&mut profile, &RawBatch { cells, arrays: &[], rows: &batch.rows[..sampled], ..*batch });
    let coverage = if sampled == batch.rows.len() { Coverage::Whole } else { Coverage::Sample };
    let file = FileStamp { path: "", id: 0, loaded_at: DateTime::UNIX_EPOCH };
    let first = recipe.plan(None, &[&profile]).unwrap();
    let outcomes = [None, Some(&first)].map(|current| {
        let planned = recipe.plan(current, &[&profile])?;
        let conversion = recipe.bind(current, &planned, &profile, coverage)?;
        conversion.apply(batch, &Stamp { file, modified: DateTime::UNIX_EPOCH, source: "t" })
    });
    outcomes.map(|outcome| format!("{outcome:?}")).into()
}

#[test]
fn a_column_that_fits_its_table_lands_as_the_array_that_it_came_in() {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(1..=ROWS as i64));
    let mut columns = vec![(Scalar::Text, Arc::new(BinaryArray::from_vec(vec![b"a"; ROWS])) as ArrayRef)];
    let at = Scalar::Timestamp { unit: Unit::Millis, is_utc: true };
    let scalars = [Scalar::Integer, Scalar::Decimal { precision: 9, scale: 3 }, Scalar::Date, at];
    columns.extend(scalars.map(|scalar| (scalar, numbers.clone())));
    let table = table(&columns, None, 1 << 20);
    let mut profile = Profile::with_names(&table.part.names).with_types(&table.part.types);
    let recipe = recipe(&json!({}));
    let mut kept = 0;
    decode_flat(table, &columns, &mut |batch| {
        recipe.observe(&mut profile, batch);
        let conversion = recipe.bind(None, &recipe.plan(None, &[&profile])?, &profile, Coverage::Sample)?;
        let file = FileStamp { path: "", id: 0, loaded_at: DateTime::UNIX_EPOCH };
        let rows = conversion
            .apply(batch, &Stamp { file, modified: DateTime::UNIX_EPOCH, source: "t" })?
            .unwrap()
            .shaped
            .batch;
        kept += batch.arrays.iter().flatten().zip(rows.columns()).filter(|(a, b)| Arc::ptr_eq(a, b)).count();
        Ok(())
    })
    .unwrap();
    assert_eq!(kept, columns.len());
}

#[test]
fn the_text_of_all_the_blocks_counts_against_the_expansion() {
    let columns = [(Scalar::Integer, Arc::new(Int64Array::from_value(123_456_789, ROWS)) as ArrayRef)];
    for (bytes_left, passes) in [(10 * ROWS as u64, true), (10 * ROWS as u64 - 1, false)] {
        let mut table = table(&columns, None, 1);
        table.budget.bytes_left = bytes_left;
        assert_eq!(decode_flat(table, &columns, &mut |_| Ok(())).is_ok(), passes);
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn flat_blocks_have_the_records_of_the_general_path(
        columns in vec(columns(), 1..5),
        spark_version in weighted(0.2, Just("2.4.8")),
        block_bytes in select(vec![1, 100, 1 << 20]),
    ) {
        let mut flat = Outcome::default();
        let mut general = Outcome::default();
        decode_flat(table(&columns, spark_version, block_bytes), &columns, &mut |batch| flat.add(batch)).unwrap();
        decode_by_value(&table(&columns, spark_version, 1 << 20), &columns, &mut |batch| general.add(batch)).unwrap();
        prop_assert_eq!(flat, general);
    }

    #[test]
    fn arrays_are_shaped_as_their_text_is(column in columns(), sampled in 0..=ROWS) {
        let columns = [column];
        let table = table(&columns, None, 1 << 20);
        let part = table.part.clone();
        decode_flat(table, &columns, &mut |batch| {
            if let [Some(_)] = batch.arrays {
                for keys in keys(part.types[0].column_type) {
                    let recipe = recipe(&keys);
                    let from_text = shaped(&recipe, &part, &RawBatch { arrays: &[], ..*batch }, sampled);
                    assert_eq!(shaped(&recipe, &part, batch, sampled), from_text, "{keys}");
                }
            }
            Ok(())
        })
        .unwrap();
    }
}
