//! A part's statistics, by which readers skip it. They come from its footer, so whoever publishes it can work them out.
//!
//! A bound that is wrong hides rows, and one that is missing costs only time.

use std::fmt::Write;

use landfall_core::{
    ColumnType, Result,
    values::{write_date, write_decimal, write_timestamp},
};
use parquet::file::{metadata::ColumnChunkMetaData, statistics::Statistics};
use serde_json::Value;

use crate::{folder::StoredPart, parquet::Reader};

/// Statistics cover as many columns as they do in Spark.
const COLUMNS_MAX: usize = 32;

#[derive(PartialEq, PartialOrd)]
enum Bound {
    Exact(i128),
    Float(f64),
    Text(String),
}

pub async fn of(part: &StoredPart) -> Result<String> {
    let reader = Reader::open(part).await?;
    let partition_by = part.partition_by();
    let footer = &reader.footer;
    let mut members = [String::new(), String::new(), String::new()];
    let id_name = reader.layout.file_id_name();
    let columns =
        reader.layout.fields().enumerate().filter(|(index, (name, _))| *index < COLUMNS_MAX || *name == id_name);
    for (_, (name, kind)) in columns.filter(|(_, (name, _))| !partition_by.iter().any(|column| column == name)) {
        let leaves = footer.file_metadata().schema_descr().columns();
        let Some(leaf) = leaves.iter().position(|leaf| leaf.path().parts() == [name]) else { continue };
        let chunks = || footer.row_groups().iter().map(|group| group.column(leaf));
        let nulls: Option<u64> = chunks().map(|chunk| chunk.statistics()?.null_count_opt()).sum();
        let (least, most) =
            range(chunks()).and_then(|(least, most)| spell(least, kind, 0).zip(spell(most, kind, 999))).unzip();
        for (list, value) in members.iter_mut().zip([least, most, nulls.map(|count| count.to_string())]) {
            if let Some(value) = value {
                // Writing to a string cannot fail.
                let _ = write!(list, "{}{}:{value}", if list.is_empty() { "" } else { "," }, Value::from(name));
            }
        }
    }
    let [least, most, nulls] = members;
    let rows = footer.file_metadata().num_rows();
    Ok(format!(r#"{{"numRecords":{rows},"minValues":{{{least}}},"maxValues":{{{most}}},"nullCount":{{{nulls}}}}}"#))
}

fn range<'a>(chunks: impl Iterator<Item = &'a ColumnChunkMetaData>) -> Option<(Bound, Bound)> {
    let has_values = |chunk: &&ColumnChunkMetaData| {
        chunk.statistics().and_then(Statistics::null_count_opt) != Some(chunk.num_values().unsigned_abs())
    };
    let ranges = chunks.filter(has_values).map(|chunk| bounds(chunk.statistics()?)).collect::<Option<Vec<_>>>()?;
    ranges.into_iter().reduce(|ours, theirs| {
        (if theirs.0 < ours.0 { theirs.0 } else { ours.0 }, if theirs.1 > ours.1 { theirs.1 } else { ours.1 })
    })
}

fn bounds(statistics: &Statistics) -> Option<(Bound, Bound)> {
    let read = |bytes: &[u8]| match statistics {
        Statistics::Int32(_) => Some(Bound::Exact(i32::from_le_bytes(bytes.try_into().ok()?).into())),
        Statistics::Int64(_) => Some(Bound::Exact(i64::from_le_bytes(bytes.try_into().ok()?).into())),
        // Parquet's bounds pass over NaN, which Spark ranks above all numbers.
        Statistics::Double(all) if all.nan_count_opt() == Some(0) => {
            Some(f64::from_le_bytes(bytes.try_into().ok()?)).filter(|number| number.is_finite()).map(Bound::Float)
        }
        Statistics::ByteArray(_) => str::from_utf8(bytes).ok().map(|text| Bound::Text(text.to_owned())),
        Statistics::FixedLenByteArray(_) if bytes.len() <= 16 => {
            let (first, rest) = bytes.split_first()?;
            Some(Bound::Exact(
                rest.iter().fold(i128::from(*first as i8), |number, byte| (number << 8) | i128::from(*byte)),
            ))
        }
        _ => None,
    };
    read(statistics.min_bytes_opt()?).zip(read(statistics.max_bytes_opt()?))
}

/// Spells a bound as JSON. Readers take times to the millisecond, so `slack_micros` is added before one is cut to that.
fn spell(bound: Bound, kind: ColumnType, slack_micros: i64) -> Option<String> {
    let mut text = Vec::new();
    match (bound, kind) {
        (Bound::Text(text), ColumnType::Text) => return Some(Value::from(text).to_string()),
        (Bound::Float(number), _) => return Some(Value::from(number).to_string()),
        (Bound::Exact(number), ColumnType::Integer) => return Some(number.to_string()),
        (Bound::Exact(unscaled), ColumnType::Decimal { scale, .. }) => {
            write_decimal(unscaled, scale, &mut text);
            return String::from_utf8(text).ok();
        }
        (Bound::Exact(days), ColumnType::Date) => write_date(days.try_into().ok()?, &mut text),
        (Bound::Exact(micros), ColumnType::Timestamp | ColumnType::TimestampTz) => {
            let micros = i64::try_from(micros).ok()?.checked_add(slack_micros)?;
            write_timestamp(micros - micros.rem_euclid(1000), b'T', &mut text);
            text.extend((kind == ColumnType::TimestampTz).then_some(b'Z'));
        }
        _ => return None,
    }
    // Only years of four digits are read alike by all.
    String::from_utf8(text).ok().filter(|text| text.find('-') == Some(4)).map(|text| Value::from(text).to_string())
}
