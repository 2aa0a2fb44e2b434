//! Reads what pandas keeps in a file's metadata and not in its columns: an index that is a range, and the types that
//! Parquet lacks.

use std::collections::HashMap;

use arrow_schema::Schema;
use landfall_core::FileLayout;
use serde_json::{Map, Value};

use super::KIND;
use crate::{
    memory::Memory,
    producer::Output,
    typed::{Frequency, Scalar, Unit},
};

/// This key of `format` says whether columns are read by their [`Dtype`].
pub(super) const TYPES_KEY: &str = "pandas_types";

/// A type of pandas whose stored values are not what it shows.
#[derive(Clone, Copy)]
pub(super) enum Dtype {
    /// A period is stored as a count from 1970. There is no scalar if the frequency is unknown.
    Period(Option<Scalar>),
    Timedelta,
    /// An interval is stored as a group of two bounds, and shown between these brackets.
    Interval([u8; 2]),
}

/// An index that is stored only as its first value and its step.
pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i64,
    step: i64,
}

impl RangeIndex {
    /// Rows count from 0. The value lies between the two ends of the range, so wrapping on the way does no harm.
    pub(super) fn value(&self, row: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row.cast_signed()))
    }
}

/// The data frame that a file was written from.
pub(super) struct Frame<'a> {
    /// The metadata is null if pandas left none that can be read.
    metadata: Value,
    schema: &'a Schema,
}

impl<'a> Frame<'a> {
    pub(super) fn new(metadata: Option<&str>, schema: &'a Schema) -> Self {
        Self { metadata: metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(), schema }
    }

    /// Returns the types by the names of their columns. Arrow's own record of a type outlasts tools that drop that of
    /// pandas.
    pub(super) fn dtypes(&self) -> HashMap<String, Dtype> {
        let described = self.list("columns").filter_map(|column| {
            let name = column["field_name"].as_str().or(column["name"].as_str())?;
            Some((name.to_owned(), Dtype::named(column["numpy_type"].as_str()?)?))
        });
        let extended = self.schema.fields().iter().filter_map(|field| {
            let details: Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
            let dtype = match field.extension_type_name()? {
                "pandas.period" => Dtype::Period(period(details["freq"].as_str()?)),
                "pandas.interval" => Dtype::interval(details["closed"].as_str()?),
                _ => return None,
            };
            Some((field.name().clone(), dtype))
        });
        described.chain(extended).collect()
    }

    /// Returns the ranges that say more than a row's number does. `rows` is the file's count of rows.
    pub(super) fn range_indexes(&self, rows: u64, output: &mut Output) -> Vec<RangeIndex> {
        let mut indexes: Vec<RangeIndex> = Vec::new();
        for (level, index) in self.list("index_columns").enumerate().filter(|(_, index)| index["kind"] == "range") {
            let [Some(start), Some(stop), Some(step)] = ["start", "stop", "step"].map(|key| index[key].as_i64()) else {
                continue;
            };
            let name = match &index["name"] {
                Value::Null if (start, step) == (0, 1) => continue,
                Value::Null => None,
                Value::String(name) => Some(name.clone()),
                other => Some(other.to_string()),
            };
            // pandas stores an index under this name too, if it has none or a column has the same.
            let name = name
                .filter(|name| self.schema.column_with_name(name).is_none())
                .unwrap_or_else(|| format!("__index_level_{level}__"));
            if range_length(start, stop, step) == Some(rows.into()) {
                indexes.push(RangeIndex { name, start, step });
            } else {
                output.notice(format!(
                    "The index {name} describes other rows than this file has, so it is not loaded. To keep it in a \
                     frame that is filtered or partitioned, have the file written with index=True."
                ));
            }
        }
        indexes
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.metadata[key].as_array().into_iter().flatten()
    }
}

fn range_length(start: i64, stop: i64, step: i64) -> Option<i128> {
    let span = i128::from(stop) - i128::from(start);
    let step = i128::from(step);
    Some((span + step - step.signum()).checked_div(step)?.max(0))
}

impl Dtype {
    /// Reads a name such as `period[M]` or `interval[int64, right]`.
    fn named(name: &str) -> Option<Self> {
        let (kind, details) = name.strip_suffix(']')?.split_once('[')?;
        match kind {
            "period" => Some(Self::Period(period(details))),
            "timedelta64" | "duration" => Some(Self::Timedelta),
            "interval" => Some(Self::interval(details.rsplit(", ").next()?)),
            _ => None,
        }
    }

    fn interval(closed: &str) -> Self {
        Self::Interval(match closed {
            "left" => *b"[)",
            "both" => *b"[]",
            "neither" => *b"()",
            _ => *b"(]",
        })
    }
}

/// Reads a frequency as any version of pandas spells it. Neither a multiple, as in `3M`, nor the month in which a year
/// ends changes what a count is shown as.
fn period(frequency: &str) -> Option<Scalar> {
    const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
    let frequency = frequency.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (base, anchor) = frequency.split_once('-').unwrap_or((frequency, WEEKDAYS[0]));
    let timestamp = |unit| Scalar::Timestamp { unit, is_utc: false };
    Some(match base {
        "Y" | "YE" | "A" => Scalar::Period(Frequency::Years),
        "Q" | "QE" => Scalar::Period(Frequency::Quarters),
        "M" | "ME" => Scalar::Period(Frequency::Months),
        "W" => Scalar::Period(Frequency::Weeks { last_day: WEEKDAYS.iter().position(|day| *day == anchor)? as u8 }),
        "B" => Scalar::Period(Frequency::BusinessDays),
        "D" => Scalar::Date,
        "h" | "H" => Scalar::Period(Frequency::Hours),
        "min" | "T" => Scalar::Period(Frequency::Minutes),
        "s" | "S" => timestamp(Unit::Seconds),
        "ms" | "L" => timestamp(Unit::Millis),
        "us" | "U" => timestamp(Unit::Micros),
        "ns" | "N" => timestamp(Unit::Nanos),
        _ => return None,
    })
}

/// Decides whether a file's `dtypes` apply, and has later files read in the same way. A table from before layouts holds
/// such columns as they are stored, and would reject their text.
pub(super) fn applies_dtypes(
    given: Option<bool>,
    dtypes: &HashMap<String, Dtype>,
    memory: &Memory,
    output: &mut Output,
) -> bool {
    if dtypes.is_empty() {
        return given.unwrap_or(true);
    }
    let remembered = || memory.of_format(KIND.name).find_map(|layout| layout.keys.get(TYPES_KEY)?.as_bool());
    let is_new = || !memory.tables_without_layout.iter().flatten().any(|name| dtypes.contains_key(name));
    let applies = given.or_else(remembered).unwrap_or_else(is_new);
    if !applies && given.is_none() {
        output.notice(format!(
            "The periods, durations and intervals of pandas are loaded as they are stored, since the table holds them \
             so. To have what pandas shows, load the files into a new table with format.{TYPES_KEY} = true."
        ));
    }
    output.remember(FileLayout {
        format: KIND.name.into(),
        signature: vec!["pandas".into()],
        keys: Map::from_iter([(TYPES_KEY.into(), applies.into())]),
        ..FileLayout::default()
    });
    applies
}
