//! What the type maps of all dialects share.

use landfall_core::ColumnType;

/// Reads the precision and the scale of a type such as `numeric(12,2)`. The scale is 0 if there is only one.
pub fn digits_of(declared: &str) -> Option<(i32, i32)> {
    let digits = declared.split_once('(')?.1.split_once(')')?.0;
    let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
    Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
}

/// Chooses the nearest of our decimals. Where there are too many digits, both sides of the point keep a share.
pub fn nearest_decimal(precision: i32, scale: i32) -> ColumnType {
    let digits_max = i32::from(ColumnType::DECIMAL_DIGITS_MAX);
    let scale = scale.clamp(0, if precision > digits_max { 18 } else { digits_max });
    ColumnType::Decimal { precision: precision.clamp(scale.max(1), digits_max) as u8, scale: scale as u8 }
}
