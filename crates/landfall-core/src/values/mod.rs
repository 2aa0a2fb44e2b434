//! Typed views of Arrow columns, and the one spelling that each type has as text and as JSON.

mod json;
mod spelling;

use arrow_array::{
    Array, BinaryArray, BooleanArray, RecordBatch, StringArray,
    cast::AsArray,
    types::{Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use self::spelling::write_first;
pub use self::{
    json::{JsonRowWriter, json_depth, write_json_string},
    spelling::{
        clock_letters, date_letters, float_keeps_digits, significant_digits, write_date, write_decimal, write_float,
        write_integer, write_scaled, write_time, write_timestamp,
    },
};
use crate::{ColumnType, Error, Result, TableSchema};

pub const MICROS_PER_DAY: i64 = 86_400_000_000;

/// A column's values. Dates count days, and timestamps microseconds, from 1970; times count from midnight.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    Text(&'a StringArray),
    Integer(&'a [i64]),
    Decimal { unscaled: &'a [i128], scale: u8 },
    Float(&'a [f64]),
    Boolean(&'a BooleanArray),
    Date(&'a [i32]),
    Time(&'a [i64]),
    Timestamp(&'a [i64]),
    TimestampTz(&'a [i64]),
    Json(&'a StringArray),
    Bytes(&'a BinaryArray),
}

/// One column of a batch, downcast once so that its rows can be visited cheaply.
#[derive(Clone, Copy, Debug)]
pub struct ColumnView<'a> {
    pub values: Values<'a>,
    nulls: Option<&'a arrow_buffer::NullBuffer>,
}

impl<'a> ColumnView<'a> {
    pub fn new(array: &'a dyn Array, column_type: ColumnType) -> Result<Self> {
        let values = (*array.data_type() == column_type.arrow_type()).then(|| match column_type {
            ColumnType::Text => Values::Text(array.as_string()),
            ColumnType::Integer => Values::Integer(array.as_primitive::<Int64Type>().values()),
            ColumnType::Decimal { scale, .. } => {
                Values::Decimal { unscaled: array.as_primitive::<Decimal128Type>().values(), scale }
            }
            ColumnType::Float => Values::Float(array.as_primitive::<Float64Type>().values()),
            ColumnType::Boolean => Values::Boolean(array.as_boolean()),
            ColumnType::Date => Values::Date(array.as_primitive::<Date32Type>().values()),
            ColumnType::Time => Values::Time(array.as_primitive::<Time64MicrosecondType>().values()),
            ColumnType::Timestamp => Values::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values()),
            ColumnType::TimestampTz => Values::TimestampTz(array.as_primitive::<TimestampMicrosecondType>().values()),
            ColumnType::Json => Values::Json(array.as_string()),
            ColumnType::Bytes => Values::Bytes(array.as_binary()),
        });
        let values =
            values.ok_or_else(|| Error::file(format!("{} values are not {column_type}", array.data_type())))?;
        Ok(Self { values, nulls: array.nulls() })
    }

    /// A view of each column of `batch`, which is laid out as `layout`.
    pub fn all(batch: &'a RecordBatch, layout: &TableSchema) -> Result<Vec<Self>> {
        batch.columns().iter().zip(layout.fields()).map(|(array, (_, kind))| Self::new(array, kind)).collect()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// Tells whether there are rows, and each has the same value. Only the types of audit columns are looked at.
    pub fn is_constant(&self) -> bool {
        self.nulls.is_none_or(|nulls| nulls.null_count() == 0)
            && match self.values {
                Values::Integer(numbers) | Values::TimestampTz(numbers) => is_one_number(numbers),
                Values::Text(texts) => is_one_text(texts),
                _ => false,
            }
    }

    /// Appends a value that is not null: decimals with their exact digits, times in ISO 8601, bytes in base64.
    #[inline]
    pub fn write_text(&self, row: usize, out: &mut Vec<u8>) {
        match self.values {
            Values::Text(texts) | Values::Json(texts) => write_string(texts, row, out),
            Values::Integer(numbers) => write_integer(numbers[row], out),
            Values::Decimal { unscaled, scale } => write_decimal(unscaled[row], scale, out),
            Values::Float(numbers) => write_float(numbers[row], out),
            Values::Boolean(flags) => {
                let flag = flags.values().value(row);
                write_first(if flag { b"true " } else { b"false" }, 5 - usize::from(flag), out);
            }
            Values::Date(days) => write_date(days[row], out),
            Values::Time(micros) => write_time(micros[row], out),
            Values::Timestamp(micros) => write_timestamp(micros[row], b'T', out),
            Values::TimestampTz(micros) => {
                write_timestamp(micros[row], b'T', out);
                out.push(b'Z');
            }
            Values::Bytes(blobs) => out.extend_from_slice(BASE64_STANDARD.encode(blobs.value(row)).as_bytes()),
        }
    }
}

#[inline(always)]
fn write_string(texts: &StringArray, row: usize, out: &mut Vec<u8>) {
    let offsets = texts.value_offsets();
    let length = (offsets[row + 1] - offsets[row]) as usize;
    let onward = &texts.value_data()[offsets[row] as usize..];
    match onward.first_chunk::<48>() {
        Some(window) if length <= window.len() => write_first(window, length, out),
        _ => out.extend_from_slice(&onward[..length]),
    }
}

/// Tells whether there are numbers, and all are equal. It stops at the first that differs.
#[inline]
pub fn is_one_number(numbers: &[i64]) -> bool {
    !numbers.is_empty() && numbers[1..] == numbers[..numbers.len() - 1]
}

/// Tells whether there are texts, and all are equal. Nulls are not heeded.
pub fn is_one_text(texts: &StringArray) -> bool {
    let offsets = texts.value_offsets();
    let ([first, second, ..], Some(last)) = (offsets, offsets.last()) else { return false };
    let length = second - first;
    let bytes = &texts.value_data()[*first as usize..*last as usize];
    bytes.len() == length as usize * texts.len()
        && bytes[length as usize..] == bytes[..bytes.len() - length as usize]
        && offsets.iter().zip(&offsets[1..]).fold(true, |all, (start, end)| all & (end - start == length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_only_join_up_alike_are_not_one_text() {
        let is_one = |texts: &[&str]| is_one_text(&StringArray::from(texts.to_vec()));
        assert!(is_one(&["ab", "ab", "ab"]) && is_one(&["", ""]) && is_one(&["a"]));
        assert!(!is_one(&["ab", "a", "bab"]) && !is_one(&["ab", "ab", "ac"]) && !is_one(&["", "a"]) && !is_one(&[]));
        assert!(is_one_text(&StringArray::from(vec!["x", "ab", "ab", "y"]).slice(1, 2)));
    }
}
