//! Spells the usual values a word at a time, as [`landfall_core::values`] does. Each function returns whether it has
//! written its value, and writes nothing otherwise.

use arrow_array::StringArray;
use landfall_core::values::MICROS_PER_DAY;

use super::spelling::DAYS;

/// A short text is copied in one move of this size, and the excess is cut off. That saves a call to `memcpy`.
const MOVE_BYTES: usize = 32;
/// This turns the digit in each byte into its letter.
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// This is 1 March of the year 0, in days from 1970.
const MARCH_OF_YEAR_0: i64 = -719_468;

#[inline]
pub(super) fn write_text(texts: &StringArray, row: usize, out: &mut Vec<u8>) -> bool {
    let offsets = texts.value_offsets();
    let length = (offsets[row + 1] - offsets[row]) as usize;
    match texts.value_data()[offsets[row] as usize..].first_chunk::<MOVE_BYTES>() {
        Some(window) if length <= MOVE_BYTES => write_first(window, length, out),
        _ => return false,
    }
    true
}

#[inline]
pub(super) fn write_number(unscaled: i128, scale: u8, out: &mut Vec<u8>) -> bool {
    let scale = usize::from(scale);
    if unscaled.unsigned_abs() >= 100_000_000 || scale >= 8 {
        return false;
    }
    let digits = eight_digits(unscaled.unsigned_abs() as u64);
    let zeros = (digits.trailing_zeros() as usize / 8).min(7 - scale);
    let letters = digits | ZEROS;
    write_first(b"-", usize::from(unscaled < 0), out);
    write_first(&(letters >> (8 * zeros)).to_le_bytes(), 8 - scale - zeros, out);
    if scale > 0 {
        out.push(b'.');
        write_first(&(letters >> (8 * (8 - scale))).to_le_bytes(), scale, out);
    }
    true
}

#[inline]
pub(super) fn write_boolean(flag: bool, out: &mut Vec<u8>) -> bool {
    write_first(if flag { b"true " } else { b"false" }, 5 - usize::from(flag), out);
    true
}

#[inline]
pub(super) fn write_date(days: i64, out: &mut Vec<u8>) -> bool {
    if !DAYS.contains(&days.into()) {
        return false;
    }
    // These years begin in March, so that a leap day is the last of its year. Days are counted in quarters.
    let quarters = 4 * (days - MARCH_OF_YEAR_0) as u64 + 3;
    let in_century = (quarters % 146_097) | 3;
    let year = quarters / 146_097 * 100 + in_century / 1_461;
    let fifths = 5 * (in_century % 1_461 / 4) + 2;
    let month = fifths / 153 + 3;
    let day = fifths % 153 / 5 + 1;
    let year_and_month = if month > 12 { (year + 1) * 100 + month - 12 } else { year * 100 + month };
    let letters = eight_digits(year_and_month * 100 + day) | ZEROS;
    let head = (letters & 0xFFFF_FFFF) | ((letters & (0xFFFF << 32)) << 8) | u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
    out.extend_from_slice(&head.to_le_bytes());
    out.extend_from_slice(&((letters >> 48) as u16).to_le_bytes());
    true
}

#[inline]
pub(super) fn write_timestamp(micros: i64, is_utc: bool, out: &mut Vec<u8>) -> bool {
    if !write_date(micros.div_euclid(MICROS_PER_DAY), out) {
        return false;
    }
    let time = micros.rem_euclid(MICROS_PER_DAY) as u64;
    let seconds = time / 1_000_000;
    let letters = (eight_digits(seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60) | ZEROS) >> 16;
    let spread = (letters & 0xFFFF) | ((letters & (0xFFFF << 16)) << 8) | ((letters >> 32) << 48);
    out.push(b'T');
    out.extend_from_slice(&(spread | u64::from_le_bytes(*b"\0\0:\0\0:\0\0")).to_le_bytes());
    if let fraction @ 1.. = time % 1_000_000 {
        let letters = (eight_digits(fraction) | ZEROS) >> 16;
        out.push(b'.');
        write_first(&letters.to_le_bytes(), if fraction.is_multiple_of(1000) { 3 } else { 6 }, out);
    }
    write_first(b"Z", is_utc.into(), out);
    true
}

#[inline]
fn write_first<const N: usize>(bytes: &[u8; N], count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// Returns a digit in each byte, with the first in the lowest. The number is halved three times, and each
/// multiplication divides all the halves at once.
#[inline]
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

    #[test]
    fn both_halves_of_a_number_have_their_digits() {
        for number in (0..10_000).map(|half| half * 10_000 + (9_999 - half)) {
            assert_eq!(eight_digits(number).to_le_bytes().map(|digit| digit + b'0'), format!("{number:08}").as_bytes());
        }
    }

    #[test]
    fn each_day_of_400_years_and_those_at_the_ends_are_spelled_as_usual() {
        for days in (0..146_097).chain([DAYS.start as i32, DAYS.end as i32 - 1]) {
            let mut short = Vec::new();
            let mut usual = Vec::new();
            assert!(write_date(days.into(), &mut short));
            landfall_core::values::write_date(days, &mut usual);
            assert_eq!(short, usual);
        }
    }
}
