//! Works out what the values of each leaf of a schema mean.

use std::collections::HashMap;

use arrow_schema::{DataType, Schema, TimeUnit as ArrowUnit};
use parquet::{
    basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical},
    schema::types::{ColumnDescriptor, SchemaDescriptor},
};

use super::pandas::Dtype;
use crate::{
    producer::Output,
    typed::{Scalar, Unit},
};

/// Gives the scalar type of each leaf, in order.
pub(super) fn scalars(
    schema: &SchemaDescriptor,
    arrow: &Schema,
    dtypes: &HashMap<String, Dtype>,
    binary_as_text: bool,
    output: &mut Output,
) -> Vec<Scalar> {
    // Writers built on Arrow store the types that Parquet lacks as plain integers, and keep their own schema aside.
    let mut hints = Vec::new();
    arrow.fields().iter().for_each(|field| add_leaves(field.data_type(), &mut hints));
    let mut scalars = Vec::new();
    for (index, leaf) in schema.columns().iter().enumerate() {
        let name = leaf.path().string();
        let hint = hints.get(index);
        let scalar = annotated(leaf).or_else(|| hinted(hint?)).unwrap_or_else(|| plain(leaf, binary_as_text));
        let dtype = dtypes.get(schema.get_column_root(index).name());
        if let Some(shown) = dtype.and_then(|dtype| as_pandas_shows(*dtype, scalar, hint)) {
            scalars.push(shown);
            continue;
        }
        let column_type = schema.get_column_root(index).get_basic_info().logical_type_ref();
        let notice = match (hint, leaf.logical_type_ref()) {
            (Some(DataType::Duration(unit)), _) => {
                let unit = ["seconds", "milliseconds", "microseconds", "nanoseconds"][arrow_unit(*unit) as usize];
                Some(format!("The durations in {name} are loaded as counts of {unit}."))
            }
            (_, Some(Logical::_Unknown { .. })) => {
                Some(format!("The logical type of {name} is unknown, so its values are loaded as they are stored."))
            }
            _ if matches!(dtype, Some(Dtype::Period(None))) => Some(format!(
                "The frequency of the periods in {name} is unknown, so they are loaded as they are stored."
            )),
            _ if matches!(column_type, Some(Logical::Variant(_))) => {
                let column = schema.get_column_root(index).name();
                Some(format!("The variants in {column} are not decoded, but loaded as they are stored."))
            }
            _ => scalar.notice(&name),
        };
        notice.into_iter().for_each(|notice| output.notice(notice));
        scalars.push(scalar);
    }
    scalars
}

/// Returns a leaf's scalar type by its logical type, or else by the converted type that older writers give.
fn annotated(leaf: &ColumnDescriptor) -> Option<Scalar> {
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Unit::Millis,
        TimeUnit::MICROS => Unit::Micros,
        TimeUnit::NANOS => Unit::Nanos,
    };
    let decimal = |precision: i32, scale| Scalar::Decimal { precision: precision.unsigned_abs(), scale };
    let unsigned = if leaf.physical_type() == Physical::INT32 { Scalar::Unsigned32 } else { Scalar::Unsigned64 };
    Some(match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(Logical::Unknown), _) => Scalar::Null,
        (Some(Logical::Uuid), _) => Scalar::Uuid,
        (Some(Logical::Float16), _) => Scalar::Half,
        (Some(Logical::Time(time)), _) => Scalar::Time(unit(&time.unit)),
        (Some(Logical::Timestamp(at)), _) => {
            Scalar::Timestamp { unit: unit(&at.unit), is_utc: at.is_adjusted_to_u_t_c }
        }
        (Some(Logical::Decimal(digits)), _) => decimal(digits.precision, digits.scale),
        (Some(Logical::Integer(integer)), _) if !integer.is_signed => unsigned,
        (Some(Logical::Geometry(_) | Logical::Geography(_)), _) => Scalar::Bytes,
        (Some(Logical::String | Logical::Enum), _) | (_, Converted::UTF8 | Converted::ENUM) => Scalar::Text,
        (Some(Logical::Json), _) | (_, Converted::JSON) => Scalar::Json,
        (Some(Logical::Bson), _) | (_, Converted::BSON) => Scalar::Bytes,
        (Some(Logical::Date), _) | (_, Converted::DATE) => Scalar::Date,
        (_, Converted::DECIMAL) => decimal(leaf.type_precision(), leaf.type_scale()),
        (_, Converted::UINT_8 | Converted::UINT_16 | Converted::UINT_32 | Converted::UINT_64) => unsigned,
        (_, Converted::TIME_MILLIS) => Scalar::Time(Unit::Millis),
        (_, Converted::TIME_MICROS) => Scalar::Time(Unit::Micros),
        (_, Converted::TIMESTAMP_MILLIS) => Scalar::Timestamp { unit: Unit::Millis, is_utc: true },
        (_, Converted::TIMESTAMP_MICROS) => Scalar::Timestamp { unit: Unit::Micros, is_utc: true },
        (_, Converted::INTERVAL) => Scalar::Interval,
        _ if leaf.physical_type() == Physical::INT96 => Scalar::Int96,
        _ => return None,
    })
}

fn hinted(hint: &DataType) -> Option<Scalar> {
    Some(match hint {
        DataType::Timestamp(unit, zone) => Scalar::Timestamp { unit: arrow_unit(*unit), is_utc: zone.is_some() },
        DataType::Time32(unit) | DataType::Time64(unit) => Scalar::Time(arrow_unit(*unit)),
        DataType::Date64 => Scalar::DateInMillis,
        _ => return None,
    })
}

/// Gives nothing if the leaf is not stored as pandas stores that type, since other tools copy its metadata unchanged.
fn as_pandas_shows(dtype: Dtype, stored: Scalar, hint: Option<&DataType>) -> Option<Scalar> {
    match (dtype, stored, hint) {
        (Dtype::Period(period), Scalar::Integer, _) => period,
        (_, Scalar::Integer, Some(DataType::Duration(unit))) => Some(Scalar::Duration(arrow_unit(*unit))),
        // fastparquet stores a timedelta as a time.
        (Dtype::Timedelta, Scalar::Time(unit), _) => Some(Scalar::Duration(unit)),
        _ => None,
    }
}

fn plain(leaf: &ColumnDescriptor, binary_as_text: bool) -> Scalar {
    match leaf.physical_type() {
        Physical::BOOLEAN => Scalar::Boolean,
        Physical::INT32 | Physical::INT64 => Scalar::Integer,
        Physical::FLOAT | Physical::DOUBLE => Scalar::Float,
        Physical::BYTE_ARRAY if binary_as_text => Scalar::Text,
        _ => Scalar::Bytes,
    }
}

fn arrow_unit(unit: ArrowUnit) -> Unit {
    match unit {
        ArrowUnit::Second => Unit::Seconds,
        ArrowUnit::Millisecond => Unit::Millis,
        ArrowUnit::Microsecond => Unit::Micros,
        ArrowUnit::Nanosecond => Unit::Nanos,
    }
}

fn add_leaves(data_type: &DataType, leaves: &mut Vec<DataType>) {
    match data_type {
        DataType::Struct(fields) => fields.iter().for_each(|field| add_leaves(field.data_type(), leaves)),
        DataType::List(inner)
        | DataType::LargeList(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::ListView(inner)
        | DataType::LargeListView(inner)
        | DataType::Map(inner, _) => add_leaves(inner.data_type(), leaves),
        DataType::Dictionary(_, values) => add_leaves(values, leaves),
        leaf => leaves.push(leaf.clone()),
    }
}
