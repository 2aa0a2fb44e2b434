//! Derives the type of a column from the table, the config and the evidence.

use landfall_core::{Column, ColumnType, Origin};

use crate::{
    declared::Declared,
    evidence::{BOOLEAN, Evidence, LOCAL, NUMBER, Sizes, TIME, ZONED},
};

const DIGITS_MAX: u8 = ColumnType::DECIMAL_DIGITS_MAX;
/// Sinks hold a decimal of up to this precision in 64 bits.
const SHORT_PRECISION: u8 = 18;
/// This is room for any unsigned 64-bit number, so that a long decimal seldom has to widen again.
const LONG_WHOLE_DIGITS: u8 = 20;

/// What a file's values can do to a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypePolicy {
    /// The column has no type yet, so the values decide it.
    Open,
    /// The type was inferred earlier, and the values can widen it.
    Inferred(ColumnType),
    /// A person or the sample file chose the type, and the values cannot change it.
    Fixed(ColumnType, Origin),
}

impl TypePolicy {
    pub fn of(existing: Option<&Column>, declared: Option<&Declared>) -> Self {
        let declared = declared.and_then(|entry| Some((entry.column_type?, entry.origin)));
        let Some(column) = existing.filter(|column| column.origin != Origin::Undecided) else {
            return declared.map_or(Self::Open, |(declared, origin)| Self::Fixed(declared, origin));
        };
        match declared {
            Some((declared, origin))
                if column.origin != Origin::Table && holds_all_of(declared, column.column_type) =>
            {
                Self::Fixed(declared, origin)
            }
            None if column.origin == Origin::Inferred => Self::Inferred(column.column_type),
            _ => Self::Fixed(column.column_type, column.origin),
        }
    }

    /// Returns the type that the column has before the new files are considered.
    pub fn column_type(self) -> Option<ColumnType> {
        match self {
            Self::Open => None,
            Self::Inferred(column_type) | Self::Fixed(column_type, _) => Some(column_type),
        }
    }

    pub fn decide(self, evidence: &Evidence) -> (ColumnType, Origin) {
        match self {
            Self::Open if let Some(own_type) = evidence.own_type => (
                if evidence.has_misfit && own_type != ColumnType::Json { ColumnType::Text } else { own_type },
                Origin::Inferred,
            ),
            Self::Open if evidence.has_nested => (ColumnType::Json, Origin::Inferred),
            Self::Open if evidence.has_values() || evidence.has_null_word => (infer(evidence), Origin::Inferred),
            Self::Open => (ColumnType::Text, Origin::Undecided),
            Self::Inferred(column_type) => (widen(column_type, evidence), Origin::Inferred),
            Self::Fixed(column_type, origin) => (column_type, origin),
        }
    }
}

/// Tells whether every value of a file fits an inferred column of this type.
pub(crate) fn takes_all(column_type: ColumnType, file: &Evidence) -> bool {
    let numbers = &file.numbers;
    let has_room = |(whole_room, scale_room): (u8, u8)| {
        !numbers.beyond_decimal
            && numbers.whole_digits_up_to(DIGITS_MAX) <= whole_room
            && numbers.scale_up_to(DIGITS_MAX) <= scale_room
    };
    match column_type {
        ColumnType::Text | ColumnType::Json => true,
        ColumnType::Bytes => {
            !file.has_nested
                && (!file.has_values() || matches!(file.own_type, Some(ColumnType::Bytes | ColumnType::Text)))
        }
        ColumnType::Float if numbers.beyond_float && file.own_type != Some(ColumnType::Float) => false,
        _ => file.is_of_the_kind_of(column_type) && column_type.digits().is_none_or(has_room),
    }
}

/// Tells whether a column can change from `narrow` to `wide` and lose nothing.
fn holds_all_of(wide: ColumnType, narrow: ColumnType) -> bool {
    match (wide, narrow) {
        (ColumnType::Text, _) | (ColumnType::Timestamp, ColumnType::Date) => true,
        (ColumnType::Decimal { precision, scale }, _) => {
            narrow.digits().is_some_and(|(whole, fraction)| precision - scale >= whole && scale >= fraction)
        }
        _ => wide == narrow,
    }
}

fn infer(evidence: &Evidence) -> ColumnType {
    match [BOOLEAN, NUMBER, LOCAL, ZONED, TIME].into_iter().find(|reading| evidence.reads_as(*reading)) {
        Some(BOOLEAN) => ColumnType::Boolean,
        Some(NUMBER) if !evidence.may_be_no_numbers() => infer_number(&evidence.numbers),
        Some(LOCAL) => widen(ColumnType::Date, evidence),
        Some(ZONED) if !evidence.may_be_spans() => ColumnType::TimestampTz,
        Some(TIME) => ColumnType::Time,
        _ => ColumnType::Text,
    }
}

fn infer_number(numbers: &Sizes) -> ColumnType {
    match decimal_for(numbers) {
        _ if numbers.has_exponent && !numbers.beyond_float => ColumnType::Float,
        Some(ColumnType::Decimal { scale: 0, .. }) if !numbers.beyond_integer && !numbers.has_exponent => {
            ColumnType::Integer
        }
        decimal => decimal.unwrap_or(ColumnType::Text),
    }
}

/// Returns the decimal type for a new column with these numbers, if one holds them all.
pub(crate) fn decimal_for(numbers: &Sizes) -> Option<ColumnType> {
    let whole_digits = numbers.whole_digits_up_to(DIGITS_MAX);
    let scale = numbers.scale_up_to(DIGITS_MAX);
    if numbers.beyond_decimal || whole_digits + scale > DIGITS_MAX {
        None
    } else if whole_digits + scale <= SHORT_PRECISION {
        Some(ColumnType::Decimal { precision: SHORT_PRECISION, scale })
    } else {
        Some(long_decimal(whole_digits, scale))
    }
}

fn long_decimal(whole_digits: u8, scale: u8) -> ColumnType {
    ColumnType::Decimal { precision: DIGITS_MAX.min(whole_digits.max(LONG_WHOLE_DIGITS) + scale), scale }
}

fn widen(column_type: ColumnType, evidence: &Evidence) -> ColumnType {
    if column_type == ColumnType::Date && evidence.has_timestamp {
        return ColumnType::Timestamp;
    }
    let Some((whole_room, scale_room)) = column_type.digits() else { return column_type };
    let numbers = &evidence.numbers;
    let whole_digits = whole_room.max(numbers.whole_digits_up_to(DIGITS_MAX - scale_room));
    let scale = scale_room.max(numbers.scale_up_to(DIGITS_MAX - whole_digits));
    if whole_digits > whole_room {
        long_decimal(whole_digits, scale)
    } else if scale > scale_room || column_type == ColumnType::Integer && numbers.beyond_integer {
        ColumnType::Decimal { precision: whole_room + scale, scale }
    } else {
        column_type
    }
}
