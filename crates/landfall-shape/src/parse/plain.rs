//! These fast parsers read numbers in their usual spelling, `-?(0|[1-9]\d*)(\.\d+)?`.
//!
//! `None` does not mean that a value is wrong, only that [`Number`](super::Number) must look at it.

use super::{Field, double};

/// This many digits always fit in 63 bits.
const RUN_MAX: usize = 18;
/// This many digits always survive a round trip through a float.
pub(super) const FLOAT_DIGITS: usize = 15;

const POWERS_OF_TEN: [u64; RUN_MAX + 1] = {
    let mut powers = [1; RUN_MAX + 1];
    let mut index = 1;
    while index <= RUN_MAX {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

#[inline(always)]
pub(crate) fn integer(field: Field<'_>) -> Option<i64> {
    let text = field.text();
    let negative = *text.first()? == b'-';
    Some(signed(whole(field, negative.into(), text.len())? as i64, negative))
}

/// Applies the sign without a branch, since the signs of real data can be unpredictable.
#[inline(always)]
fn signed(magnitude: i64, negative: bool) -> i64 {
    std::hint::select_unpredictable(negative, -magnitude, magnitude)
}

/// Returns the unscaled value of a number that has at most `whole_room` digits before the point and `scale` after it.
#[inline(always)]
pub(crate) fn decimal(field: Field<'_>, point: u8, whole_room: usize, scale: usize) -> Option<i128> {
    decimal_if(field, point, whole_room, scale, |_| true)
}

/// Works like [`decimal`], but only if `takes` accepts the number of digits after the point.
#[inline(always)]
pub(crate) fn decimal_if(
    field: Field<'_>,
    point: u8,
    whole_room: usize,
    scale: usize,
    takes: impl Fn(usize) -> bool,
) -> Option<i128> {
    if let Some(short) = Short::parse(field, point)
        && scale <= RUN_MAX - 8
    {
        let magnitude = || (short.digits * POWERS_OF_TEN[scale - short.scale]) as i64;
        return (short.whole_digits <= whole_room && short.scale <= scale && takes(short.scale))
            .then(|| signed(magnitude(), short.negative).into());
    }
    let parts = Parts::split(field, point)?;
    if parts.whole_digits > whole_room || parts.scale > scale || scale > RUN_MAX || !takes(parts.scale) {
        return None;
    }
    let fraction = parts.fraction * POWERS_OF_TEN[scale - parts.scale];
    // This takes one widening multiplication, where general 128-bit arithmetic would take three.
    let magnitude = (u128::from(parts.whole) * u128::from(POWERS_OF_TEN[scale]) + u128::from(fraction)) as i128;
    Some(if parts.negative { -magnitude } else { magnitude })
}

/// Returns the float that prints as this same number.
#[inline(always)]
pub(crate) fn float(field: Field<'_>, point: u8) -> Option<f64> {
    let parts = Parts::split(field, point)?;
    let magnitude = if parts.is_short() {
        // Both operands are exact, so the quotient is correctly rounded.
        parts.digits()? as i64 as f64 / POWERS_OF_TEN[parts.scale] as i64 as f64
    } else {
        double::printed(parts.digits()?, parts.scale)?
    };
    Some(f64::from_bits(magnitude.to_bits() | u64::from(parts.negative) << 63))
}

/// Splits a fraction that is too long for [`short_number`], if a float prints as it.
#[inline]
pub(crate) fn long_float(field: Field<'_>, point: u8) -> Option<Parts> {
    let is_printed = |parts: &Parts| parts.digits().and_then(|digits| double::printed(digits, parts.scale)).is_some();
    Parts::split(field, point).filter(|parts| parts.scale > 0 && is_printed(parts))
}

/// Splits a number that is short enough to be exact in a float.
#[inline]
pub(crate) fn short_number(field: Field<'_>, point: u8) -> Option<Parts> {
    Parts::split(field, point).filter(Parts::is_short)
}

/// A number that fits in one word, apart from its sign. It is read with no branch on where its point is.
struct Short {
    negative: bool,
    /// All the digits are held as one number.
    digits: u64,
    /// The zero of `0.5` is not counted.
    whole_digits: usize,
    scale: usize,
}

impl Short {
    #[inline(always)]
    fn parse(field: Field<'_>, point: u8) -> Option<Self> {
        let negative = *field.text().first()? == b'-';
        let length = Some(field.text().len() - usize::from(negative)).filter(|length| (1..=8).contains(length))?;
        let word = field.word(negative.into());
        let before = length.min(first_place(word, point));
        let has_point = before < length;
        let has_zero = word as u8 == b'0';
        if (before == 0) | (before + 1 == length) | (has_zero & (before > 1)) {
            return None;
        }
        // The digits after the point move up into its place.
        let kept = u64::MAX >> (64 - 8 * before);
        let count = length - usize::from(has_point);
        let digits = up_to_eight(word & kept | (word >> 8) & !kept, count)?;
        Some(Self { negative, digits, whole_digits: before - usize::from(has_zero), scale: count - before })
    }
}

pub(crate) struct Parts {
    negative: bool,
    pub whole: u64,
    /// The zero of `0.5` is not counted.
    pub whole_digits: usize,
    fraction: u64,
    pub scale: usize,
}

impl Parts {
    #[inline(always)]
    fn split(field: Field<'_>, point: u8) -> Option<Self> {
        let text = field.text();
        let negative = *text.first()? == b'-';
        let start = usize::from(negative);
        let end = find(field, point);
        let whole = whole(field, start, end)?;
        let (fraction, scale) = match text.len() - end {
            0 => (0, 0),
            tail => (fraction(field, end + 1, tail - 1)?, tail - 1),
        };
        Some(Self { negative, whole, whole_digits: end - start - usize::from(whole == 0), fraction, scale })
    }

    /// Returns all the digits as one number, if they fit.
    #[inline(always)]
    fn digits(&self) -> Option<u64> {
        if self.scale > RUN_MAX {
            return (self.whole == 0).then_some(self.fraction);
        }
        self.whole.checked_mul(POWERS_OF_TEN[self.scale])?.checked_add(self.fraction)
    }

    #[inline(always)]
    fn is_short(&self) -> bool {
        self.whole_digits + self.scale <= FLOAT_DIGITS
    }
}

/// Returns the position of the first `byte`, or the field's length if there is none.
#[inline(always)]
fn find(field: Field<'_>, byte: u8) -> usize {
    let len = field.text().len();
    let mut start = 0;
    while start < len {
        if let place @ ..8 = first_place(field.word(start), byte) {
            return len.min(start + place);
        }
        start += 8;
    }
    len
}

/// Returns the position of the first `byte` in a word, or 8 if there is none.
#[inline(always)]
fn first_place(word: u64, byte: u8) -> usize {
    let differences = word ^ (EACH_BYTE * u64::from(byte));
    (differences.wrapping_sub(EACH_BYTE) & !differences & (EACH_BYTE * 0x80)).trailing_zeros() as usize / 8
}

/// Parses digits that have no leading zero.
#[inline(always)]
fn whole(field: Field<'_>, start: usize, end: usize) -> Option<u64> {
    let count = end - start;
    let value = digits(field, start, count)?;
    ((count == 1) | (value >= POWERS_OF_TEN[count - 1])).then_some(value)
}

/// Parses digits after a point. Those of a small float have zeros before them.
#[inline(always)]
fn fraction(field: Field<'_>, start: usize, count: usize) -> Option<u64> {
    match count {
        ..=8 => digits(field, start, count),
        // Floats have from 15 to 18 places in no order, so this takes no branch on their number.
        9..=double::SCALE_MAX => {
            let end = start + count;
            let top = count.saturating_sub(16);
            let head = up_to_eight(field.word(start), top).filter(|head| *head < 100)?;
            let middle = up_to_eight(field.word(start + top), count - 8 - top)?;
            Some((head * POWERS_OF_TEN[8] + middle) * POWERS_OF_TEN[8] + up_to_eight(field.word(end - 8), 8)?)
        }
        _ => None,
    }
}

#[inline(always)]
fn digits(field: Field<'_>, start: usize, count: usize) -> Option<u64> {
    let end = start + count;
    let eight_before = |end: usize| up_to_eight(field.word(end - 8), 8);
    match count {
        1..=8 => up_to_eight(field.word(start), count),
        9..=16 => Some(up_to_eight(field.word(start), count - 8)? * POWERS_OF_TEN[8] + eight_before(end)?),
        17..=RUN_MAX => {
            let head = up_to_eight(field.word(start), count - 16)? * POWERS_OF_TEN[16];
            Some(head + eight_before(end - 8)? * POWERS_OF_TEN[8] + eight_before(end)?)
        }
        _ => None,
    }
}

/// Parses the first `count` bytes of a word as digits, with no branch on `count`.
#[inline(always)]
fn up_to_eight(word: u64, count: usize) -> Option<u64> {
    // The shift drops the bytes past the number, and brings in leading zeros.
    let ones = (word ^ (EACH_BYTE * 0x30)).unbounded_shl(64 - 8 * count as u32);
    if !all_below_ten(ones) {
        return None;
    }
    // Each multiplication adds ten, a hundred or ten thousand times each number to its neighbour.
    let twos = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[inline(always)]
pub(super) fn all_below_ten(bytes: u64) -> bool {
    (bytes | bytes.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0) == 0
}
