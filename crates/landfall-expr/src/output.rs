//! Collects a kernel's results. The range of every result is checked here, in one place.

use arrow_array::{
    ArrayRef,
    builder::{
        ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder,
        StringBuilder, Time64MicrosecondBuilder, TimestampMicrosecondBuilder,
    },
};
use landfall_core::ColumnType;

use crate::{failure::overflow, kernel::Value, time};

pub enum Output {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    /// The second field is the least unscaled value that is too large.
    Decimal(Decimal128Builder, u128),
    Float(Float64Builder),
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Date(Date32Builder),
    Time(Time64MicrosecondBuilder),
    Timestamp(TimestampMicrosecondBuilder),
}

macro_rules! with_builder {
    ($output:expr, $builder:ident => $action:expr) => {
        match $output {
            Output::Boolean($builder) => $action,
            Output::Integer($builder) => $action,
            Output::Decimal($builder, _) => $action,
            Output::Float($builder) => $action,
            Output::Text($builder) => $action,
            Output::Bytes($builder) => $action,
            Output::Date($builder) => $action,
            Output::Time($builder) => $action,
            Output::Timestamp($builder) => $action,
        }
    };
}

impl Output {
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        match kind {
            ColumnType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            ColumnType::Integer => Self::Integer(Int64Builder::with_capacity(rows)),
            ColumnType::Decimal { precision, .. } => Self::Decimal(
                Decimal128Builder::with_capacity(rows).with_data_type(kind.arrow_type()),
                10_u128.pow(precision.into()),
            ),
            ColumnType::Float => Self::Float(Float64Builder::with_capacity(rows)),
            ColumnType::Text | ColumnType::Json => Self::Text(StringBuilder::with_capacity(rows, rows)),
            ColumnType::Bytes => Self::Bytes(BinaryBuilder::with_capacity(rows, rows)),
            ColumnType::Date => Self::Date(Date32Builder::with_capacity(rows)),
            ColumnType::Time => Self::Time(Time64MicrosecondBuilder::with_capacity(rows)),
            ColumnType::Timestamp | ColumnType::TimestampTz => {
                Self::Timestamp(TimestampMicrosecondBuilder::with_capacity(rows).with_data_type(kind.arrow_type()))
            }
        }
    }

    pub fn push(&mut self, value: Value<'_>, kind: ColumnType) -> Result<(), String> {
        // Arrow's offsets have 32 bits.
        let fits = |held: &[u8], more: usize| held.len() + more <= i32::MAX as usize;
        match (self, value) {
            (output, Value::Null) => output.push_null(),
            (Self::Boolean(builder), Value::Boolean(flag)) => builder.append_value(flag),
            (Self::Integer(builder), Value::Integer(number)) => builder.append_value(number),
            (Self::Decimal(builder, limit), Value::Decimal(unscaled)) if unscaled.unsigned_abs() < *limit => {
                builder.append_value(unscaled);
            }
            // Arrow sorts a NaN whose sign bit is set below all numbers, and Spark sorts every NaN above them.
            (Self::Float(builder), Value::Float(number)) if number.is_nan() => builder.append_value(f64::NAN),
            (Self::Float(builder), Value::Float(number)) => builder.append_value(number),
            (Self::Text(builder), Value::Text(text)) if fits(builder.values_slice(), text.len()) => {
                builder.append_value(text);
            }
            (Self::Bytes(builder), Value::Bytes(bytes)) if fits(builder.values_slice(), bytes.len()) => {
                builder.append_value(bytes);
            }
            (Self::Date(builder), Value::Date(date)) => builder.append_value(time::in_range(date)?.to_epoch_days()),
            (Self::Time(builder), Value::Time(micros)) => builder.append_value(micros),
            (Self::Timestamp(builder), Value::Timestamp(moment)) => {
                builder.append_value(time::in_range(moment)?.and_utc().timestamp_micros());
            }
            _ => return Err(overflow(kind)),
        }
        Ok(())
    }

    pub fn push_null(&mut self) {
        with_builder!(self, builder => builder.append_null());
    }

    pub fn finish(&mut self) -> ArrayRef {
        with_builder!(self, builder => ArrayBuilder::finish(builder))
    }
}
