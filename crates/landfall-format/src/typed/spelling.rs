//! Spells each value as text. No value is ever rounded: one that its column type cannot hold is spelled in full, and
//! marked.

use std::io::Write;

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use chrono::{Datelike, NaiveDate};
use landfall_core::{
    CellKind, ColumnType,
    values::{write_date, write_decimal, write_float, write_integer, write_scaled, write_time},
};
use num_bigint::BigInt;

use super::{Calendars, Frequency, Scalar, Stored, Unit};

pub(super) const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// These are the years 1 to 9999, which every sink can hold, in days from 1970.
pub(super) const DAYS: std::ops::Range<i128> = -719_162..2_932_897;
const DAYS_PER_400_YEARS: i128 = 146_097;
pub(super) const JULIAN_DAY_OF_1970: i128 = 2_440_588;
/// Finding the digits takes time in proportion to the square of the length.
const DECIMAL_BYTES_MAX: usize = 1024;

/// Appends a value as text that needs no escapes in JSON, and returns its kind, which is `Untyped` if the column type
/// of `scalar` cannot hold it. Gives nothing if `stored` is no value of `scalar`.
pub(super) fn spell(scalar: Scalar, stored: Stored<'_>, calendars: &Calendars, out: &mut Vec<u8>) -> Option<CellKind> {
    let string_if = |fits| if fits { CellKind::String } else { CellKind::Untyped };
    Some(match (scalar, stored) {
        (Scalar::Boolean, Stored::Boolean(flag)) => {
            out.extend_from_slice(if flag { b"true" } else { b"false" });
            CellKind::Boolean
        }
        (Scalar::Integer | Scalar::Unsigned32, Stored::Integer(number)) => {
            write_integer(if scalar == Scalar::Integer { number } else { (number as u32).into() }, out);
            CellKind::Number
        }
        (Scalar::Unsigned64, Stored::Integer(number)) => {
            write_decimal(number.cast_unsigned().into(), 0, out);
            CellKind::Number
        }
        (Scalar::Float, Stored::Float(number)) => float(number, out),
        (Scalar::Half, Stored::Bytes(bytes)) => float(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f64(), out),
        (Scalar::Decimal { scale, .. }, _) => decimal(scalar.column_type()?, scale, stored, out)?,
        (Scalar::Date, Stored::Integer(days)) => string_if(date(calendars.usual.rebase_days(days.into()), out)),
        (Scalar::DateInMillis, Stored::Integer(millis)) => match Unit::Millis.to_nanos(millis) {
            nanos if nanos % NANOS_PER_DAY == 0 => string_if(date(nanos / NANOS_PER_DAY, out)),
            nanos => {
                timestamp(nanos, out);
                CellKind::Untyped
            }
        },
        (Scalar::Time(unit), Stored::Integer(count)) => string_if(time(unit.to_nanos(count), out)),
        (Scalar::Timestamp { unit, is_utc }, Stored::Integer(count)) => {
            // Spark has always written times without a zone in the Gregorian calendar.
            let nanos = unit.to_nanos(count);
            let fits = timestamp(if is_utc { calendars.usual.rebase_nanos(nanos) } else { nanos }, out);
            out.extend(is_utc.then_some(b'Z'));
            string_if(fits)
        }
        (Scalar::Int96, Stored::Bytes(bytes)) => {
            let (nanos, day) = bytes.split_first_chunk()?;
            let days = i128::from(i32::from_le_bytes(day.try_into().ok()?)) - JULIAN_DAY_OF_1970;
            let nanos = days * NANOS_PER_DAY + i128::from(i64::from_le_bytes(*nanos));
            string_if(timestamp(calendars.int96.rebase_nanos(nanos), out))
        }
        (Scalar::Period(frequency), Stored::Integer(count)) => string_if(period(frequency, count.into(), out)),
        (Scalar::Duration(unit), Stored::Integer(count)) => {
            duration(unit.to_nanos(count), out);
            CellKind::String
        }
        (Scalar::Interval, Stored::Bytes(bytes)) => {
            let ([months, days, millis], []) = bytes.as_chunks() else { return None };
            let [months, days, millis] = [*months, *days, *millis].map(u32::from_le_bytes);
            write!(out, "P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000).ok()?;
            CellKind::String
        }
        (Scalar::Uuid, Stored::Bytes(bytes)) if bytes.len() == 16 => {
            for (index, byte) in bytes.iter().enumerate() {
                out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
                out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
            }
            CellKind::String
        }
        (Scalar::Bytes, Stored::Bytes(bytes)) => {
            // The padding is written when the encoder is dropped.
            EncoderWriter::new(out, &BASE64_STANDARD).write_all(bytes).ok()?;
            CellKind::String
        }
        _ => return None,
    })
}

/// JSON has no number for NaN or the infinities.
fn float(number: f64, out: &mut Vec<u8>) -> CellKind {
    write_float(number, out);
    if number.is_finite() { CellKind::Number } else { CellKind::String }
}

fn decimal(column_type: ColumnType, scale: i32, stored: Stored<'_>, out: &mut Vec<u8>) -> Option<CellKind> {
    let short = match stored {
        Stored::Integer(unscaled) => Some(i128::from(unscaled)),
        Stored::Bytes(bytes) => to_i128(bytes),
        _ => return None,
    };
    if let (ColumnType::Decimal { precision, scale }, Some(unscaled)) = (column_type, short)
        && unscaled.unsigned_abs() < 10u128.pow(precision.into())
    {
        write_decimal(unscaled, scale, out);
        return Some(CellKind::Number);
    }
    let digits = match stored {
        Stored::Bytes(bytes) if bytes.len() <= DECIMAL_BYTES_MAX => BigInt::from_signed_bytes_be(bytes).to_string(),
        _ => short?.to_string(),
    };
    match u8::try_from(scale) {
        Ok(scale) => write_scaled(&digits, scale, out),
        Err(_) => write!(out, "{digits}e{:+}", -i64::from(scale)).ok()?,
    }
    Some(if column_type == ColumnType::Text { CellKind::String } else { CellKind::Untyped })
}

/// Reads two's complement, however much of it is padding.
pub(super) fn to_i128(big_endian: &[u8]) -> Option<i128> {
    let sign = big_endian.first().map_or(0, |first| i128::from(first.cast_signed() >> 7));
    big_endian.iter().try_fold(sign, |high, byte| Some(high.checked_mul(256)? | i128::from(*byte)))
}

/// This and the next three return whether the column type can hold the value.
fn date(days: i128, out: &mut Vec<u8>) -> bool {
    if DAYS.contains(&days) {
        write_date(days as i32, out);
        return true;
    }
    // The calendar repeats, which reaches years that the library does not.
    let like = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_400_YEARS) as i32).unwrap_or_default();
    let year = i128::from(like.year()) + days.div_euclid(DAYS_PER_400_YEARS) * 400;
    let _ = write!(out, "{year:+05}-{:02}-{:02}", like.month(), like.day());
    false
}

fn time(nanos: i128, out: &mut Vec<u8>) -> bool {
    if (0..NANOS_PER_DAY).contains(&nanos) && nanos as i64 % 1000 == 0 {
        write_time(nanos as i64 / 1000, out);
        return true;
    }
    let sign = if nanos < 0 { "-" } else { "" };
    let seconds = nanos.abs() / 1_000_000_000;
    let fraction = nanos.abs() % 1_000_000_000;
    let _ = write!(out, "{sign}{:02}:{:02}:{:02}.{fraction:09}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    false
}

fn timestamp(nanos: i128, out: &mut Vec<u8>) -> bool {
    let days = nanos.div_euclid(NANOS_PER_DAY);
    let date_fits = date(days, out);
    out.push(b'T');
    time(nanos - days * NANOS_PER_DAY, out) && date_fits
}

fn period(frequency: Frequency, count: i128, out: &mut Vec<u8>) -> bool {
    let year = |per_year: i128| 1970 + count.div_euclid(per_year);
    // Writing to a vector cannot fail.
    let _ = match frequency {
        Frequency::Years => write!(out, "{:04}", year(1)),
        Frequency::Quarters => write!(out, "{:04}Q{}", year(4), count.rem_euclid(4) + 1),
        Frequency::Months => write!(out, "{:04}-{:02}", year(12), count.rem_euclid(12) + 1),
        Frequency::Weeks { last_day } => {
            // Week 0 ends on Sunday 28 December 1969, or on one of the six days after it.
            let end = 7 * count - 4 + i128::from(last_day);
            date(end - 6, out);
            out.push(b'/');
            date(end, out);
            Ok(())
        }
        // The count begins on a Thursday.
        Frequency::BusinessDays => return date((count + 3).div_euclid(5) * 7 + (count + 3).rem_euclid(5) - 3, out),
        Frequency::Hours => return timestamp(count * (NANOS_PER_DAY / 24), out),
        Frequency::Minutes => return timestamp(count * (NANOS_PER_DAY / 1440), out),
    };
    true
}

/// Only the days are ever negative: an hour less than none is `-1 days +23:00:00`.
fn duration(nanos: i128, out: &mut Vec<u8>) {
    let rest = nanos.rem_euclid(NANOS_PER_DAY);
    let fraction = rest % 1_000_000_000;
    let _ = write!(out, "{} days {}", nanos.div_euclid(NANOS_PER_DAY), if nanos < 0 { "+" } else { "" });
    time(rest - fraction, out);
    let _ = match fraction {
        0 => Ok(()),
        _ if fraction % 1000 == 0 => write!(out, ".{:06}", fraction / 1000),
        _ => write!(out, ".{fraction:09}"),
    };
}

#[cfg(test)]
mod tests {
    use CellKind::{Number, String, Untyped};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn spelled(scalar: Scalar, stored: Stored<'_>) -> Option<(CellKind, std::string::String)> {
        let mut out = Vec::new();
        spell(scalar, stored, &Calendars::default(), &mut out).map(|kind| (kind, out.try_into().unwrap()))
    }

    #[test]
    fn values_at_the_edges_of_their_types_are_spelled_in_full() {
        let number = Stored::Integer;
        let bytes = Stored::Bytes;
        let utc = |unit| Scalar::Timestamp { unit, is_utc: true };
        let decimal = |precision, scale| Scalar::Decimal { precision, scale };
        for (scalar, stored, kind, text) in [
            (Scalar::Unsigned32, number(-1), Number, "4294967295"),
            (Scalar::Unsigned64, number(-1), Number, "18446744073709551615"),
            (Scalar::Half, bytes(&[0, 0xFC]), String, "-inf"),
            (decimal(4, 2), bytes(&[0xFF; 32]), Number, "-0.01"),
            (decimal(4, 2), number(12345), Untyped, "123.45"),
            (decimal(76, 1), bytes(&[1; 17]), String, "34161680757553037900636823334326534169.7"),
            (Scalar::big_decimal(-3), bytes(&[5]), String, "5e+3"),
            (Scalar::Date, number(-719_162), String, "0001-01-01"),
            (Scalar::Date, number(-719_163), Untyped, "+0000-12-31"),
            (Scalar::Date, number(i32::MAX.into()), Untyped, "+5881580-07-11"),
            (Scalar::DateInMillis, number(1), Untyped, "1970-01-01T00:00:00.001"),
            (Scalar::Time(Unit::Millis), number(86_400_000), Untyped, "24:00:00.000000000"),
            (utc(Unit::Nanos), number(-1000), String, "1969-12-31T23:59:59.999999Z"),
            (utc(Unit::Nanos), number(-1), Untyped, "1969-12-31T23:59:59.999999999Z"),
            (utc(Unit::Millis), number(i64::MAX), Untyped, "+292278994-08-17T07:12:55.807Z"),
            (Scalar::Interval, bytes(&[14, 0, 0, 0, 2, 0, 0, 0, 5, 0, 0, 0]), String, "P14M2DT0.005S"),
            (Scalar::Bytes, bytes(&[0xFF]), String, "/w=="),
        ] {
            assert_eq!(spelled(scalar, stored), Some((kind, text.to_owned())));
        }
        assert_eq!(spelled(Scalar::Uuid, bytes(&[1])), None);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn short_decimals_agree_with_long_ones(bytes in proptest::collection::vec(prop_oneof![Just(0), Just(255), any::<u8>()], 0..20)) {
            prop_assert_eq!(to_i128(&bytes), i128::try_from(BigInt::from_signed_bytes_be(&bytes)).ok());
        }
    }
}
