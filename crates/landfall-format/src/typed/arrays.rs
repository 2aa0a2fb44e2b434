//! Reads arrays of values as they are stored, and turns them into arrays of their column types.

use std::{ops::Range, sync::Arc};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, PrimitiveArray, StringArray,
    cast::AsArray,
    types::{
        Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
        TimestampMicrosecondType,
    },
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use landfall_core::{ColumnType, values::MICROS_PER_DAY};

use super::{
    Calendars, Scalar, Stored, Unit,
    spelling::{JULIAN_DAY_OF_1970, to_i128},
};

/// An array of stored values has one of these types.
pub(crate) fn stored(array: &dyn Array, row: usize) -> Stored<'_> {
    match array.data_type() {
        _ if array.is_null(row) => Stored::Null,
        DataType::Boolean => Stored::Boolean(array.as_boolean().value(row)),
        DataType::Int32 => Stored::Integer(array.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Stored::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Stored::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Stored::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::BinaryView => Stored::Bytes(array.as_binary_view().value(row)),
        DataType::Binary => Stored::Bytes(array.as_binary::<i32>().value(row)),
        _ => Stored::Bytes(array.as_fixed_size_binary().value(row)),
    }
}

/// Gives `visit` each value of an array of byte strings, for as long as it returns something. Gives nothing for any
/// other array.
#[inline]
pub(super) fn each_string(array: &dyn Array, visit: impl FnMut(Option<&[u8]>) -> Option<()>) -> Option<()> {
    match array.data_type() {
        DataType::BinaryView => array.as_binary_view().iter().try_for_each(visit),
        DataType::Binary => array.as_binary::<i32>().iter().try_for_each(visit),
        _ => array.as_fixed_size_binary_opt()?.iter().try_for_each(visit),
    }
}

/// Returns the total length of an array's values if they are byte strings, and otherwise zero.
pub(super) fn string_bytes(array: &dyn Array) -> usize {
    if let Some(views) = array.as_binary_view_opt().filter(|views| views.null_count() == 0) {
        return views.lengths().map(|length| length as usize).sum();
    }
    let mut total = 0;
    each_string(array, |bytes| {
        total += bytes.map_or(0, <[u8]>::len);
        Some(())
    });
    total
}

/// Returns the values as an array of the column type of `scalar`. Gives nothing unless they are all usual ones, which
/// fit that type and are spelled as it spells them.
pub(super) fn typed(array: &ArrayRef, scalar: Scalar, calendars: &Calendars) -> Option<ArrayRef> {
    let column_type = scalar.column_type()?;
    let within = |range: &Range<i64>, value: i64| range.contains(&value).then_some(value);
    let days = calendars.usual.plain_days();
    match (scalar, column_type) {
        (Scalar::Boolean, _) => array.as_boolean_opt().map(|_| array.clone()),
        (Scalar::Integer, _) => of_integers::<Int64Type>(array, column_type, Some),
        (Scalar::Unsigned32, _) => of_integers::<Int64Type>(array, column_type, |number| Some((number as u32).into())),
        (Scalar::Unsigned64, _) => {
            of_integers::<Decimal128Type>(array, column_type, |number| Some(number.cast_unsigned().into()))
        }
        (Scalar::Float, _) => {
            let finite = |number: f64| if number.is_finite() { Ok(number) } else { Err(()) };
            let floats = match array.as_primitive_opt::<Float32Type>() {
                Some(short) => short.try_unary::<_, Float64Type, _>(|number| finite(number.into())),
                None => array.as_primitive_opt::<Float64Type>()?.try_unary(finite),
            };
            Some(Arc::new(floats.ok()?))
        }
        (Scalar::Decimal { .. }, ColumnType::Decimal { precision, .. }) => {
            let bound = 10u128.pow(precision.into());
            let fitting = |unscaled: i128| (unscaled.unsigned_abs() < bound).then_some(unscaled);
            of_integers::<Decimal128Type>(array, column_type, |unscaled| fitting(unscaled.into()))
                .or_else(|| of_strings::<Decimal128Type>(array, column_type, |bytes| fitting(to_i128(bytes)?)))
        }
        (Scalar::Date, _) => of_integers::<Date32Type>(array, column_type, |day| Some(within(&days, day)? as i32)),
        (Scalar::Time(unit), _) => of_integers::<Time64MicrosecondType>(array, column_type, |count| {
            within(&(0..MICROS_PER_DAY), to_micros(unit, count)?)
        }),
        (Scalar::Timestamp { unit, .. }, _) => {
            let micros = days.start * MICROS_PER_DAY..days.end * MICROS_PER_DAY;
            of_integers::<TimestampMicrosecondType>(array, column_type, |count| {
                within(&micros, to_micros(unit, count)?)
            })
        }
        (Scalar::Int96, _) => {
            let days = calendars.int96.plain_days();
            of_strings::<TimestampMicrosecondType>(array, column_type, |bytes| {
                let (nanos, day) = bytes.split_first_chunk()?;
                let day = i64::from(i32::from_le_bytes(day.try_into().ok()?)) - JULIAN_DAY_OF_1970 as i64;
                let time = within(&(0..MICROS_PER_DAY), to_micros(Unit::Nanos, i64::from_le_bytes(*nanos))?)?;
                Some(within(&days, day)? * MICROS_PER_DAY + time)
            })
        }
        (Scalar::Text, _) => Some(Arc::new(match array.as_binary_view_opt() {
            Some(views) => of_views(views)?,
            None => StringArray::try_from_binary(array.as_binary_opt()?.clone()).ok()?,
        })),
        _ => None,
    }
}

fn of_views(views: &BinaryViewArray) -> Option<StringArray> {
    /// A view holds a text of up to this length itself.
    const INLINE_BYTES: usize = 12;
    let mut offsets = Vec::with_capacity(views.len() + 1);
    let mut text = Vec::with_capacity(views.lengths().map(|length| length as usize).sum::<usize>() + size_of::<u128>());
    offsets.push(0);
    for (row, view) in views.views().iter().enumerate() {
        match *view as u32 as usize {
            _ if views.is_null(row) => {}
            length @ ..=INLINE_BYTES => {
                let end = text.len() + length;
                text.extend_from_slice(&(view >> 32).to_le_bytes());
                text.truncate(end);
            }
            _ => text.extend_from_slice(views.value(row)),
        }
        offsets.push(i32::try_from(text.len()).ok()?);
    }
    StringArray::try_new(OffsetBuffer::new(offsets.into()), text.into(), views.nulls().cloned()).ok()
}

#[inline]
fn to_micros(unit: Unit, count: i64) -> Option<i64> {
    match unit {
        Unit::Seconds => count.checked_mul(1_000_000),
        Unit::Millis => count.checked_mul(1_000),
        Unit::Micros => Some(count),
        Unit::Nanos => (count % 1_000 == 0).then_some(count / 1_000),
    }
}

fn of_integers<T: ArrowPrimitiveType>(
    array: &dyn Array,
    column_type: ColumnType,
    convert: impl Fn(i64) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let converted = match array.as_primitive_opt::<Int32Type>() {
        Some(short) => short.try_unary::<_, T, _>(|number| convert(number.into()).ok_or(())),
        None => array.as_primitive_opt::<Int64Type>()?.try_unary(|number| convert(number).ok_or(())),
    };
    Some(Arc::new(converted.ok()?.with_data_type(column_type.arrow_type())))
}

fn of_strings<T: ArrowPrimitiveType>(
    array: &dyn Array,
    column_type: ColumnType,
    convert: impl Fn(&[u8]) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let mut values = Vec::with_capacity(array.len());
    each_string(array, |bytes| bytes.map_or(Some(T::Native::default()), &convert).map(|value| values.push(value)))?;
    let converted = PrimitiveArray::<T>::new(values.into(), array.nulls().cloned());
    Some(Arc::new(converted.with_data_type(column_type.arrow_type())))
}
