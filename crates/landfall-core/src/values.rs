//! Typed views of Arrow columns, and the one spelling that each type has as text and as JSON.

use std::io::Write;

use arrow_array::{
    Array, BinaryArray, BooleanArray, RecordBatch, StringArray,
    cast::AsArray,
    types::{Date32Type, Decimal128Type, Float64Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{Datelike, NaiveDate};
use serde::de::IgnoredAny;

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

    /// Appends a value that is not null: decimals with their exact digits, times in ISO 8601, bytes in base64.
    pub fn write_text(&self, row: usize, out: &mut Vec<u8>) {
        match self.values {
            Values::Text(texts) | Values::Json(texts) => out.extend_from_slice(texts.value(row).as_bytes()),
            Values::Integer(numbers) => write_integer(numbers[row], out),
            Values::Decimal { unscaled, scale } => write_decimal(unscaled[row], scale, out),
            Values::Float(numbers) => write_float(numbers[row], out),
            Values::Boolean(flags) => out.extend_from_slice(if flags.value(row) { b"true" } else { b"false" }),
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

    /// Appends a value as JSON, on one line. JSON has no NaN or infinity, so those become strings.
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        match self.values {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Values::Text(texts) => write_json_string(texts.value(row), out),
            // In valid JSON a line end can only be white space between tokens.
            Values::Json(texts) => out.extend(texts.value(row).bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
            Values::Integer(_) | Values::Decimal { .. } | Values::Boolean(_) => self.write_text(row, out),
            Values::Float(numbers) if numbers[row].is_finite() => self.write_text(row, out),
            _ => {
                out.push(b'"');
                self.write_text(row, out);
                out.push(b'"');
            }
        }
    }
}

/// Writes rows as JSON objects, with the names escaped once.
#[derive(Clone, Debug)]
pub struct JsonRowWriter {
    keys: Vec<Vec<u8>>,
}

impl JsonRowWriter {
    pub fn new(layout: &TableSchema) -> Self {
        let key = |(index, (name, _)): (usize, (&str, ColumnType))| {
            let mut key = if index == 0 { Vec::new() } else { vec![b','] };
            write_json_string(name, &mut key);
            key.push(b':');
            key
        };
        Self { keys: layout.fields().enumerate().map(key).collect() }
    }

    pub fn write(&self, columns: &[ColumnView<'_>], row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, column) in self.keys.iter().zip(columns) {
            out.extend_from_slice(key);
            column.write_json(row, out);
        }
        out.push(b'}');
    }
}

pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// How deeply a text nests, if it is valid JSON.
pub fn json_depth(json: &[u8]) -> Option<usize> {
    serde_json::from_slice::<IgnoredAny>(json).ok()?;
    let (mut depth, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    Some(deepest)
}

#[inline]
pub fn write_integer(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends the fewest digits that read back as `number`, or else `NaN`, `inf` or `-inf`.
#[inline]
pub fn write_float(number: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(ryu::Buffer::new().format(number).as_bytes());
}

/// The digits of a number before any exponent, from the first that is not zero to the last.
pub fn significant_digits(number: &[u8]) -> impl Iterator<Item = u8> + Clone {
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let mantissa = number.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let start = mantissa.iter().position(is_significant).unwrap_or(0);
    let end = mantissa.iter().rposition(is_significant).map_or(0, |last| last + 1);
    mantissa[start..end].iter().copied().filter(u8::is_ascii_digit)
}

/// Whether the float nearest to a number, printed at that number's length, has all its significant `digits`.
pub fn float_keeps_digits(nearest: f64, digits: impl Iterator<Item = u8> + Clone) -> bool {
    const DIGITS_MAX: usize = 800;
    let places = digits.clone().count().saturating_sub(1);
    places < DIGITS_MAX && significant_digits(format!("{nearest:.places$e}").as_bytes()).eq(digits)
}

pub fn write_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    write_scaled(itoa::Buffer::new().format(unscaled), scale, out);
}

/// Appends an integer of any size with a point before its last `scale` digits.
pub fn write_scaled(unscaled: &str, scale: u8, out: &mut Vec<u8>) {
    let digits = unscaled.trim_start_matches('-').as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    if digits.len() < unscaled.len() {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

pub fn write_date(days: i32, out: &mut Vec<u8>) {
    let date = NaiveDate::from_epoch_days(days).unwrap_or(if days < 0 { NaiveDate::MIN } else { NaiveDate::MAX });
    match u32::try_from(date.year()) {
        Ok(year @ ..=9999) => {
            let ([y1, y2], [y3, y4]) = (two_digits(year / 100), two_digits(year % 100));
            let ([m1, m2], [d1, d2]) = (two_digits(date.month()), two_digits(date.day()));
            out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
        }
        _ => drop(write!(out, "{date}")),
    }
}

/// Appends `HH:MM:SS`, with three or six more digits if the second has a fraction.
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) = ((micros / 1_000_000) as u32, (micros % 1_000_000) as u32);
    let [[h1, h2], [m1, m2], [s1, s2]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    if fraction > 0 {
        let digits = [fraction / 10_000, fraction / 100 % 100, fraction % 100].map(two_digits);
        out.push(b'.');
        out.extend_from_slice(&digits.as_flattened()[..if fraction.is_multiple_of(1000) { 3 } else { 6 }]);
    }
}

/// Appends the date, `separator` and the time.
pub fn write_timestamp(micros: i64, separator: u8, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(MICROS_PER_DAY) as i32, out);
    out.push(separator);
    write_time(micros.rem_euclid(MICROS_PER_DAY), out);
}

fn two_digits(number: u32) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn decimals_keep_every_digit() {
        for (unscaled, scale, expected) in [(1250, 2, "12.50"), (-5, 3, "-0.005"), (0, 2, "0.00"), (7, 0, "7")] {
            assert_eq!(text(|out| write_decimal(unscaled, scale, out)), expected);
        }
    }

    #[test]
    fn timestamps_are_iso_8601_on_both_sides_of_1970() {
        assert_eq!(text(|out| write_timestamp(-1, b'T', out)), "1969-12-31T23:59:59.999999");
        assert_eq!(text(|out| write_timestamp(1_709_210_096_500_000, b' ', out)), "2024-02-29 12:34:56.500");
        assert_eq!(text(|out| write_timestamp(0, b'T', out)), "1970-01-01T00:00:00");
    }
}
