//! Reads a double that a program has printed with its 16 or 17 digits, and proves that it prints as the same again.
//!
//! A number is `digits` over ten to the power of `scale`. A division of floats comes within two steps of the nearest
//! double, and whole-number arithmetic then gives the exact distance to it.

/// Higher powers of ten are not exact as floats.
pub(super) const SCALE_MAX: usize = 22;
const MANTISSA_BITS: u32 = 52;

const POWERS: [(i64, f64); SCALE_MAX + 1] = {
    let mut powers = [(1, 1.0); SCALE_MAX + 1];
    let mut index = 1;
    while index <= SCALE_MAX {
        powers[index] = (powers[index - 1].0 * 5, powers[index - 1].1 * 10.0);
        index += 1;
    }
    powers
};

/// Returns the double whose shortest spelling this number is. `None` only means that the general path must decide.
#[inline(always)]
pub(super) fn printed(digits: u64, scale: usize) -> Option<f64> {
    if !(10_u64.pow(15)..10_u64.pow(17)).contains(&digits) {
        return None;
    }
    // Distances are counted so that neighbouring doubles are `step` apart, and neighbouring numbers `1 << shift`.
    let &(step, power_of_ten) = POWERS.get(scale)?;
    let estimate = (digits as i64 as f64 / power_of_ten).to_bits();
    let fraction = estimate & ((1 << MANTISSA_BITS) - 1);
    let shift = (1023 + u64::from(MANTISSA_BITS)).checked_sub((estimate >> MANTISSA_BITS) + scale as u64)?;
    // Both products overflow, but their difference is small.
    let mantissa = (fraction | 1 << MANTISSA_BITS) as i64;
    let distance = ((digits << shift) as i64).wrapping_sub(mantissa.wrapping_mul(step));
    let correction = i64::from(2 * distance > step) - i64::from(2 * distance < -step);
    let distance = distance - correction * step;
    let unit = 1_i64 << shift;
    let below = distance - (digits % 10) as i64 * unit;
    let is_nearest = 2 * distance.abs() < step.min(unit);
    let is_shortest = (2 * below < -step) & (2 * (below + 10 * unit) > step);
    // The step changes at each power of two.
    let is_inside = (2..(1 << MANTISSA_BITS) - 2).contains(&fraction);
    (is_nearest & is_shortest & is_inside).then(|| f64::from_bits(estimate.wrapping_add_signed(correction)))
}
