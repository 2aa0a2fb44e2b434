//! Single values in COPY's binary and text formats.

use landfall_core::values::{ColumnView, MICROS_PER_DAY, Values};

/// Arrow counts from 1970, and PostgreSQL from this many days later, in 2000.
const EPOCH_DAYS: i32 = 10_957;
const JSONB_VERSION: u8 = 1;

/// Appends a field that is not null: its length, then its bytes.
#[inline]
pub fn binary(column: &ColumnView<'_>, row: usize, out: &mut Vec<u8>) {
    match column.values {
        Values::Text(texts) => binary_text(texts.value(row).as_bytes(), false, out),
        Values::Json(texts) => binary_text(texts.value(row).as_bytes(), true, out),
        Values::Bytes(blobs) => binary_text(blobs.value(row), false, out),
        Values::Integer(numbers) | Values::Time(numbers) => eight_bytes(numbers[row].to_be_bytes(), out),
        Values::Float(numbers) => eight_bytes(numbers[row].to_be_bytes(), out),
        Values::Decimal { unscaled, scale } => numeric(unscaled[row], scale, out),
        Values::Boolean(flags) => out.extend_from_slice(&[0, 0, 0, 1, flags.value(row).into()]),
        Values::Date(days) => {
            let [a, b, c, d] = days[row].saturating_sub(EPOCH_DAYS).to_be_bytes();
            out.extend_from_slice(&[0, 0, 0, 4, a, b, c, d]);
        }
        Values::Timestamp(micros) | Values::TimestampTz(micros) => {
            eight_bytes(micros[row].saturating_sub(i64::from(EPOCH_DAYS) * MICROS_PER_DAY).to_be_bytes(), out);
        }
    }
}

#[inline]
fn eight_bytes([a, b, c, d, e, f, g, h]: [u8; 8], out: &mut Vec<u8>) {
    out.extend_from_slice(&[0, 0, 0, 8, a, b, c, d, e, f, g, h]);
}

#[inline]
pub fn binary_text(bytes: &[u8], is_json: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32 + u32::from(is_json)).to_be_bytes());
    if is_json {
        out.push(JSONB_VERSION);
    }
    out.extend_from_slice(bytes);
}

/// A `numeric` is digits in base 10,000, with the point between two of them, after a header of their count, the power
/// of the first, the sign and the scale.
fn numeric(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    const DIGITS_MAX: usize = 11;
    let padding = [1, 1000, 100, 10][usize::from(scale % 4)];
    // The lowest comes first here.
    let mut digits = [0u16; DIGITS_MAX];
    let mut count = 0;
    let mut rest = unscaled.unsigned_abs();
    if rest < 10u128.pow(16) {
        rest = (rest as u64 * padding).into();
    } else {
        let lowest = u128::from(10_000 / padding);
        digits[0] = ((rest % lowest) as u64 * padding) as u16;
        count = 1;
        rest /= lowest;
        while rest > u64::MAX.into() {
            digits[count] = (rest % 10_000) as u16;
            count += 1;
            rest /= 10_000;
        }
    }
    let mut rest = rest as u64;
    while rest > 0 {
        digits[count] = (rest % 10_000) as u16;
        count += 1;
        rest /= 10_000;
    }
    let weight = if count == 0 { 0 } else { count as i16 - i16::from(scale.div_ceil(4)) - 1 };
    let digits = &digits[digits[..count].iter().take_while(|digit| **digit == 0).count()..count];
    let sign = if unscaled < 0 { 0x4000 } else { 0 };
    let header = [0, 8 + 2 * digits.len() as u16, digits.len() as u16, weight as u16, sign, scale.into()];
    out.extend_from_slice(header.map(u16::to_be_bytes).as_flattened());
    for digit in digits.iter().rev() {
        out.extend_from_slice(&digit.to_be_bytes());
    }
}

/// Appends a field that is not null, for the server to parse.
pub fn text(column: &ColumnView<'_>, row: usize, out: &mut Vec<u8>) {
    match column.values {
        Values::Text(texts) | Values::Json(texts) => escaped(texts.value(row).as_bytes(), out),
        Values::Bytes(blobs) => {
            let hex = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
            out.extend_from_slice(br"\\x");
            out.extend(blobs.value(row).iter().flat_map(|byte| [hex(byte >> 4), hex(byte & 15)]));
        }
        _ => column.write_text(row, out),
    }
}

pub fn escaped(bytes: &[u8], out: &mut Vec<u8>) {
    let mut rest = bytes;
    while let Some(at) = rest.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        let letter = match rest[at] {
            b'\t' => b't',
            b'\n' => b'n',
            b'\r' => b'r',
            backslash => backslash,
        };
        out.extend_from_slice(&rest[..at]);
        out.extend_from_slice(&[b'\\', letter]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
}

/// Reverses [`escaped`].
pub fn unescaped(bytes: &[u8], out: &mut Vec<u8>) {
    let mut rest = bytes.iter().copied();
    while let Some(byte) = rest.next() {
        out.push(match if byte == b'\\' { rest.next() } else { None } {
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            _ => byte,
        });
    }
}
