//! Tracks how many digits a column's numbers need.

use landfall_core::ColumnType;

use crate::parse::Number;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sizes {
    /// Bit `n` is set if a number that a decimal can hold has `n` digits before the point. All sizes are kept, not
    /// only the greatest, so that one number too large for a column does not stop it widening for the others.
    whole_digits: u64,
    /// Bit `n` is set if such a number has `n` digits after the point.
    scales: u64,
    pub beyond_integer: bool,
    pub beyond_decimal: bool,
    pub beyond_float: bool,
    pub has_exponent: bool,
}

impl Sizes {
    /// Returns the most digits seen before the point, among numbers with at most `limit` there.
    pub fn whole_digits_up_to(&self, limit: u8) -> u8 {
        greatest_up_to(self.whole_digits, limit)
    }

    /// Returns the most digits seen after the point, among numbers with at most `limit` there.
    pub fn scale_up_to(&self, limit: u8) -> u8 {
        greatest_up_to(self.scales, limit)
    }

    pub(super) fn add(&mut self, number: &Number<'_>) {
        self.has_exponent |= number.has_exponent;
        self.beyond_float = self.beyond_float || number.to_exact_float().is_none();
        let whole_digits = number.whole_digits();
        let scale = number.scale();
        if whole_digits + scale > ColumnType::DECIMAL_DIGITS_MAX.into() {
            self.beyond_decimal = true;
        } else {
            self.add_size(whole_digits, scale);
            self.beyond_integer |= scale == 0 && number.to_integer().is_none();
        }
    }

    #[inline]
    pub(super) fn add_size(&mut self, whole_digits: usize, scale: usize) {
        self.whole_digits |= 1 << whole_digits;
        self.scales |= 1 << scale;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.whole_digits |= other.whole_digits;
        self.scales |= other.scales;
        self.beyond_integer |= other.beyond_integer;
        self.beyond_decimal |= other.beyond_decimal;
        self.beyond_float |= other.beyond_float;
        self.has_exponent |= other.has_exponent;
    }
}

fn greatest_up_to(sizes: u64, limit: u8) -> u8 {
    (sizes & ((2 << limit) - 1)).checked_ilog2().unwrap_or(0) as u8
}
