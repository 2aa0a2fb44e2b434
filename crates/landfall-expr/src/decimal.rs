//! Does exact arithmetic in 256 bits, which hold the product of any two decimals.

use arrow_buffer::i256;
use landfall_core::ColumnType;

const DIGITS_MAX: u8 = ColumnType::DECIMAL_DIGITS_MAX;

/// The digits before and after the point.
#[derive(Clone, Copy)]
pub struct Digits {
    pub whole: u8,
    pub scale: u8,
}

impl Digits {
    /// Spark allows these digits for a 64-bit integer, and they decide the scale of a quotient.
    pub const INTEGER: Self = Self { whole: 20, scale: 0 };

    pub fn union(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), scale: self.scale.max(other.scale) }
    }

    pub fn fits(self) -> bool {
        self.whole + self.scale <= DIGITS_MAX
    }

    /// Returns the decimal type for these digits. Past 38 digits, Spark rounds to as few as 6 places to make room for
    /// digits that real values never have. Here 18 places stay, and the rare value that needs the room fails its row.
    pub fn column_type(self) -> ColumnType {
        self.keeping(18)
    }

    /// Returns the type with these digits. If they are too many, it keeps at least `places` digits after the point.
    pub fn keeping(self, places: u8) -> ColumnType {
        let scale = self.scale.min(DIGITS_MAX.saturating_sub(self.whole).max(places));
        ColumnType::Decimal { precision: (self.whole + scale).clamp(1, DIGITS_MAX), scale }
    }
}

#[derive(Clone, Copy)]
pub enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
    TowardZero,
}

/// An exact number, whose value is `unscaled` times ten to the power of minus `scale`.
#[derive(Clone, Copy)]
pub struct Exact {
    pub unscaled: i256,
    pub scale: i32,
}

impl From<(i128, u8)> for Exact {
    fn from((unscaled, scale): (i128, u8)) -> Self {
        Self { unscaled: i256::from_i128(unscaled), scale: scale.into() }
    }
}

impl Exact {
    /// Reads `-12.50` or `1e-3`. Digits past the 60th are dropped, which cannot change a rounding half up to 38.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let mut significant = digits().skip_while(|digit| *digit == b'0');
        let unscaled = significant.by_ref().take(60).fold(i256::ZERO, |number, digit| {
            number.wrapping_mul(i256::from_i128(10)).wrapping_add(i256::from_i128((digit - b'0').into()))
        });
        let scale = i32::try_from(fraction.len() as i64 - significant.count() as i64 - i64::from(exponent)).ok()?;
        Some(Self { unscaled: if mantissa.starts_with('-') { unscaled.wrapping_neg() } else { unscaled }, scale })
    }

    /// Returns the shortest number that reads back as `number`, if that is finite.
    pub fn from_float(number: f64) -> Option<Self> {
        Self::parse(&format!("{number:e}"))
    }

    pub fn to_float(self) -> f64 {
        match (self.unscaled.to_i128(), u32::try_from(self.scale)) {
            // Both operands are exact as floats, so their quotient is rounded only once.
            (Some(unscaled), Ok(scale @ ..=22)) if unscaled.unsigned_abs() < 1 << 53 => {
                unscaled as f64 / 10_i128.pow(scale) as f64
            }
            _ => format!("{}e{}", self.unscaled, -self.scale).parse().unwrap_or(f64::NAN),
        }
    }

    /// Rounds to `scale`. Returns `None` on overflow.
    #[inline]
    pub fn round(self, scale: i32, rounding: Rounding) -> Option<Self> {
        let shift = scale.abs_diff(self.scale);
        let unscaled = if shift == 0 || self.unscaled == i256::ZERO {
            self.unscaled
        } else if scale > self.scale {
            self.unscaled.checked_mul(power_of_ten(shift)?)?
        } else {
            // A divisor too large to hold is more than twice any number here. So is `i256::MAX`, which therefore rounds
            // alike.
            divide(self.unscaled, power_of_ten(shift).unwrap_or(i256::MAX), rounding)?
        };
        Some(Self { unscaled, scale })
    }

    /// Returns the unscaled value at this scale, rounded half up.
    pub fn to_decimal(self, scale: u8) -> Option<i128> {
        self.round(scale.into(), Rounding::HalfUp)?.unscaled.to_i128()
    }

    pub fn to_integer(self) -> Option<i64> {
        self.round(0, Rounding::TowardZero)?.unscaled.to_i128()?.try_into().ok()
    }

    /// Applies `operation` to both numbers in the same scale.
    pub fn aligned(self, other: Self, operation: fn(i256, i256) -> Option<i256>) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let ours = self.round(scale, Rounding::HalfUp)?;
        let theirs = other.round(scale, Rounding::HalfUp)?;
        Some(Self { unscaled: operation(ours.unscaled, theirs.unscaled)?, scale })
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let unscaled = match (short(self.unscaled), short(other.unscaled)) {
            (Some(ours), Some(theirs)) => i256::from_i128(i128::from(ours) * i128::from(theirs)),
            _ => self.unscaled.checked_mul(other.unscaled)?,
        };
        Some(Self { unscaled, scale: self.scale + other.scale })
    }

    pub fn over(self, other: Self, scale: i32, rounding: Rounding) -> Option<Self> {
        let common = self.scale.max(scale + other.scale);
        let dividend = self.round(common, rounding)?;
        let divisor = other.round(common - scale, rounding)?;
        Some(Self { unscaled: divide(dividend.unscaled, divisor.unscaled, rounding)?, scale })
    }
}

/// Most numbers fit in one word, on which the processor works far faster.
#[inline]
fn short(number: i256) -> Option<i64> {
    number.to_i128()?.try_into().ok()
}

fn power_of_ten(exponent: u32) -> Option<i256> {
    10_i64.checked_pow(exponent).map(i256::from).or_else(|| i256::from_i128(10).checked_pow(exponent))
}

fn divide(dividend: i256, divisor: i256, rounding: Rounding) -> Option<i256> {
    let (quotient, remainder) = match (short(dividend), short(divisor)) {
        (Some(dividend), Some(divisor @ 1..)) => ((dividend / divisor).into(), (dividend % divisor).into()),
        _ => dividend.checked_div_rem(divisor)?,
    };
    let negative = dividend.is_negative() != divisor.is_negative();
    let gone = remainder.wrapping_abs();
    let to_go = divisor.wrapping_abs().wrapping_sub(remainder.wrapping_abs());
    let outward = match rounding {
        _ if remainder == i256::ZERO => false,
        Rounding::HalfUp => gone >= to_go,
        Rounding::HalfEven => gone > to_go || (gone == to_go && quotient.trailing_zeros() == 0),
        Rounding::Floor => negative,
        Rounding::Ceiling => !negative,
        Rounding::TowardZero => false,
    };
    if outward { quotient.checked_add(if negative { i256::MINUS_ONE } else { i256::ONE }) } else { Some(quotient) }
}
