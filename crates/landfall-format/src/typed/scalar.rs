//! Describes the values that are not nested: how they are stored, what they mean, and the column type that holds them.

use landfall_core::{ColumnType, Structure};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stored<'a> {
    Null,
    Boolean(bool),
    /// An integer of 32 or 64 bits, read as signed.
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    pub(super) fn to_nanos(self, count: i64) -> i128 {
        i128::from(count) * [1_000_000_000, 1_000_000, 1_000, 1][self as usize]
    }
}

/// The length of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frequency {
    Years,
    Quarters,
    Months,
    /// The day on which each week ends counts from Sunday, which is 0.
    Weeks {
        last_day: u8,
    },
    BusinessDays,
    Hours,
    Minutes,
}

/// What a schema says that a stored value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Null,
    Boolean,
    Integer,
    Unsigned32,
    Unsigned64,
    Float,
    /// A float of 16 bits, in two bytes.
    Half,
    /// An integer, or one of any length in big-endian bytes, divided by ten to `scale`.
    Decimal {
        precision: u32,
        scale: i32,
    },
    /// Days from 1970.
    Date,
    /// Milliseconds from 1970 to a midnight.
    DateInMillis,
    Time(Unit),
    Timestamp {
        unit: Unit,
        is_utc: bool,
    },
    /// Nanoseconds from midnight and a Julian day, in twelve bytes.
    Int96,
    /// Months, days and milliseconds, in twelve bytes.
    Interval,
    /// A count of periods from 1970, as pandas numbers and shows them.
    Period(Frequency),
    /// A length of time, as pandas shows it.
    Duration(Unit),
    Text,
    Json,
    Uuid,
    Bytes,
}

impl Scalar {
    /// A decimal that brings its own scale, and has any number of digits.
    pub(crate) const fn big_decimal(scale: i32) -> Self {
        Self::Decimal { precision: u32::MAX, scale }
    }

    /// Returns the column type for this scalar, which is text if no other type can hold every value.
    pub(crate) fn column_type(self) -> Option<ColumnType> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean => ColumnType::Boolean,
            Self::Integer | Self::Unsigned32 => ColumnType::Integer,
            Self::Unsigned64 => ColumnType::Decimal { precision: 20, scale: 0 },
            Self::Float | Self::Half => ColumnType::Float,
            Self::Decimal { precision, scale } => match (u8::try_from(precision), u8::try_from(scale)) {
                (Ok(precision @ 1..=ColumnType::DECIMAL_DIGITS_MAX), Ok(scale)) if scale <= precision => {
                    ColumnType::Decimal { precision, scale }
                }
                _ => ColumnType::Text,
            },
            Self::Date | Self::DateInMillis | Self::Period(Frequency::BusinessDays) => ColumnType::Date,
            Self::Time(_) => ColumnType::Time,
            Self::Timestamp { is_utc: true, .. } => ColumnType::TimestampTz,
            Self::Timestamp { .. } | Self::Int96 | Self::Period(Frequency::Hours | Frequency::Minutes) => {
                ColumnType::Timestamp
            }
            Self::Interval | Self::Period(_) | Self::Duration(_) | Self::Text | Self::Uuid => ColumnType::Text,
            Self::Json => ColumnType::Json,
            Self::Bytes => ColumnType::Bytes,
        })
    }

    pub(crate) fn structure(self) -> Structure {
        self.column_type().map_or(Structure::Null, Structure::Value)
    }

    /// Returns what the user should know about a column that has such values.
    pub(crate) fn notice(self, column: &str) -> Option<String> {
        (matches!(self, Self::Decimal { .. }) && self.column_type() == Some(ColumnType::Text)).then(|| {
            format!("The decimals in {column} may need more than 38 digits, so they are kept as text with every digit.")
        })
    }
}
