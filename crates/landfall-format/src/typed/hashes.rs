//! Hashes the rows of flat columns by their stored values, which takes far less time than spelling them.
//!
//! A receipt's checksums are sums of these hashes, so they can never change. They do not depend on the width of a
//! number or the unit of a time, which the next version of a file may have been written with another of.

use arrow_array::{
    Array, ArrayRef,
    cast::AsArray,
    types::{Int32Type, Int64Type},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{Scalar, Stored, arrays::each_string, stored};

const NULL: u64 = 0x9E37_79B9_7F4A_7C15;
const MULTIPLIER: u64 = 0xD6E8_FEB8_6659_FD93;

pub(super) fn of_rows(columns: &[ArrayRef], scalars: &[Scalar], rows: usize) -> Vec<u64> {
    let mut hashes = vec![NULL; rows];
    for (array, scalar) in columns.iter().zip(scalars) {
        let factor = match scalar {
            Scalar::Time(unit) | Scalar::Timestamp { unit, .. } => unit.to_nanos(1) as u64,
            _ => 1,
        };
        let of_integer = |number: i64| number.cast_unsigned().wrapping_mul(factor);
        let mut slots = hashes.iter_mut();
        let has_nulls = array.null_count() > 0;
        if let (Some(numbers), false) = (array.as_primitive_opt::<Int64Type>(), has_nulls) {
            slots.zip(numbers.values()).for_each(|(hash, number)| mix(hash, of_integer(*number)));
        } else if let (Some(numbers), false) = (array.as_primitive_opt::<Int32Type>(), has_nulls) {
            slots.zip(numbers.values()).for_each(|(hash, number)| mix(hash, of_integer((*number).into())));
        } else if each_string(array, |bytes| slots.next().map(|hash| mix(hash, bytes.map_or(NULL, xxh3_64)))).is_none()
        {
            for (row, hash) in slots.enumerate() {
                let value = match stored(array, row) {
                    Stored::Null => NULL,
                    Stored::Boolean(flag) => flag.into(),
                    Stored::Integer(number) => of_integer(number),
                    Stored::Float(number) => number.to_bits(),
                    Stored::Bytes(bytes) => xxh3_64(bytes),
                };
                mix(hash, value);
            }
        }
    }
    // The hashes are summed, so a small change to the last value must change all their bits.
    hashes.iter_mut().for_each(|hash| *hash = xxh3_64(&hash.to_le_bytes()));
    hashes
}

/// Each step can be undone, so two rows that differ in one number never get one hash.
#[inline(always)]
fn mix(hash: &mut u64, value: u64) {
    let product = (*hash ^ value).wrapping_mul(MULTIPLIER);
    *hash = (product ^ product >> 32).wrapping_mul(MULTIPLIER).rotate_left(29);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{BinaryArray, BinaryViewArray, Int32Array, Int64Array};

    use super::*;
    use crate::typed::Unit;

    #[test]
    fn a_row_has_one_hash_however_its_values_are_stored() {
        let times = |unit| [Scalar::Time(unit), Scalar::Text];
        let narrow: [ArrayRef; 2] =
            [Arc::new(Int32Array::from(vec![5, 5, 6])), Arc::new(BinaryArray::from_iter_values(["a", "b", "a"]))];
        let wide: [ArrayRef; 2] = [
            Arc::new(Int64Array::from(vec![Some(5_000), None, Some(0)])),
            Arc::new(BinaryViewArray::from_iter_values(["a", "a", "a"])),
        ];
        let narrow = of_rows(&narrow, &times(Unit::Millis), 3);
        let wide = of_rows(&wide, &times(Unit::Micros), 3);
        assert_eq!(narrow[0], wide[0]);
        assert_eq!(std::collections::HashSet::<_>::from_iter(narrow.iter().chain(&wide)).len(), 5);
    }
}
