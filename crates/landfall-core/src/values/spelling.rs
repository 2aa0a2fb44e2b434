//! Spells numbers, dates and times. The usual ones are made a word at a time.

use std::{io::Write, ops::Range};

use chrono::NaiveDate;

use super::MICROS_PER_DAY;

/// This turns the digit in each byte into its letter.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;
/// This is 1 March of the year 0, in days from 1970.
const MARCH_OF_YEAR_0: i32 = -719_468;
const DAYS_OF_FOUR_DIGITS: Range<i32> = MARCH_OF_YEAR_0..2_932_897;

/// Appends the first `count` of `bytes`. One move of a fixed size saves a call to `memcpy`.
#[inline(always)]
pub(super) fn write_first<const N: usize>(bytes: &[u8; N], count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

#[inline]
pub fn write_integer(number: i64, out: &mut Vec<u8>) {
    match number.unsigned_abs() {
        magnitude @ ..EIGHT_DIGITS => write_short(number < 0, magnitude, 0, out),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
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

#[inline]
pub fn write_decimal(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    if unscaled.unsigned_abs() < EIGHT_DIGITS.into() && scale < 8 {
        write_short(unscaled < 0, unscaled.unsigned_abs() as u64, scale.into(), out);
    } else {
        write_scaled(itoa::Buffer::new().format(unscaled), scale, out);
    }
}

#[inline(always)]
fn write_short(is_negative: bool, magnitude: u64, scale: usize, out: &mut Vec<u8>) {
    let digits = eight_digits(magnitude);
    let zeros = (digits.trailing_zeros() as usize / 8).min(7 - scale);
    let letters = digits | ZEROS;
    write_first(b"-", is_negative.into(), out);
    write_first(&(letters >> (8 * zeros)).to_le_bytes(), 8 - scale - zeros, out);
    if scale > 0 {
        let fraction = (letters >> (8 * (8 - scale))) << 8 | u64::from(b'.');
        write_first(&fraction.to_le_bytes(), 1 + scale, out);
    }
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

#[inline]
pub fn write_date(days: i32, out: &mut Vec<u8>) {
    match date_letters(days) {
        Some(letters) => out.extend_from_slice(&letters),
        None => write_far_date(days, out),
    }
}

#[cold]
fn write_far_date(days: i32, out: &mut Vec<u8>) {
    let date = NaiveDate::from_epoch_days(days).unwrap_or(if days < 0 { NaiveDate::MIN } else { NaiveDate::MAX });
    // Writing to a vector cannot fail.
    let _ = write!(out, "{date}");
}

/// Spells a day from 1970 as `YYYY-MM-DD`, if it is from 1 March of the year 0 to the end of 9999.
#[inline(always)]
pub fn date_letters(days: i32) -> Option<[u8; 10]> {
    if !DAYS_OF_FOUR_DIGITS.contains(&days) {
        return None;
    }
    // These years begin in March, so that a leap day is the last of its year. Days are counted in quarters.
    let quarters = 4 * (days - MARCH_OF_YEAR_0) as u32 + 3;
    let in_century = (quarters % 146_097) | 3;
    let year = quarters / 146_097 * 100 + in_century / 1_461;
    let fifths = 5 * (in_century % 1_461 / 4) + 2;
    let month = fifths / 153 + 3;
    let day = fifths % 153 / 5 + 1;
    let year_and_month = year * 100 + month + u32::from(month > 12) * (100 - 12);
    let letters = eight_digits((year_and_month * 100 + day).into()) | ZEROS;
    let head = (letters & 0xFFFF_FFFF) | ((letters & (0xFFFF << 32)) << 8) | u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
    let mut date = [0; 10];
    date[..8].copy_from_slice(&head.to_le_bytes());
    date[8..].copy_from_slice(&((letters >> 48) as u16).to_le_bytes());
    Some(date)
}

/// Spells fewer than 100 hours as `HH:MM:SS`.
#[inline(always)]
pub fn clock_letters(seconds: u32) -> [u8; 8] {
    let figures = seconds / 3600 % 100 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let letters = (eight_digits(figures.into()) | ZEROS) >> 16;
    let spread = (letters & 0xFFFF) | ((letters & (0xFFFF << 16)) << 8) | ((letters >> 32) << 48);
    (spread | u64::from_le_bytes(*b"\0\0:\0\0:\0\0")).to_le_bytes()
}

/// Appends `HH:MM:SS`, with three or six more digits if the second has a fraction.
#[inline]
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    let micros = micros.unsigned_abs();
    out.extend_from_slice(&clock_letters((micros / 1_000_000) as u32));
    if let fraction @ 1.. = micros % 1_000_000 {
        let letters = (eight_digits(fraction) | ZEROS) >> 16 << 8 | u64::from(b'.');
        write_first(&letters.to_le_bytes(), if fraction.is_multiple_of(1000) { 4 } else { 7 }, out);
    }
}

/// Appends the date, `separator` and the time.
#[inline]
pub fn write_timestamp(micros: i64, separator: u8, out: &mut Vec<u8>) {
    write_date(micros.div_euclid(MICROS_PER_DAY) as i32, out);
    out.push(separator);
    write_time(micros.rem_euclid(MICROS_PER_DAY), out);
}

/// Returns a digit in each byte, with the first in the lowest. The number is halved three times, and each
/// multiplication divides all the halves at once.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - tens * 10) << 8)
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

    #[test]
    fn short_numbers_are_spelled_as_long_ones_are() {
        let halves = (0..10_000).map(|half| half * 10_000 + (9_999 - half));
        for (number, scale) in halves.chain(0..200).chain(99_999_990..100_000_010).zip((0..10).cycle()) {
            for number in [number, -number] {
                assert_eq!(text(|out| write_integer(number, out)), number.to_string());
                let expected = text(|out| write_scaled(&number.to_string(), scale, out));
                assert_eq!(text(|out| write_decimal(number.into(), scale, out)), expected);
            }
        }
    }

    #[test]
    fn each_day_of_400_years_and_those_at_the_ends_are_spelled_as_chrono_does() {
        let Range { start, end } = DAYS_OF_FOUR_DIGITS;
        for days in (0..146_097).chain([start - 1, start, end - 1, end]) {
            assert_eq!(text(|out| write_date(days, out)), NaiveDate::from_epoch_days(days).unwrap().to_string());
        }
    }
}
