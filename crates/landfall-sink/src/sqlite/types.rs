//! Declared types, and what SQLite does to a value because of them.
//!
//! SQLite converts what is stored by the column's *affinity*, which it takes from words in the declared type. Each
//! type that this sink declares has an affinity that leaves its values alone: `JSON` would turn the document `1.50`
//! into a number, and `DECIMAL` would round to a double, hence `JSON_TEXT` and `DECIMAL_BLOB`.

use landfall_core::{Column, ColumnType, Origin};

use crate::sql::types::{digits_of, nearest_decimal};

/// The type that this sink declares. A `STRICT` table allows only a few names.
pub fn declared(column_type: ColumnType, strict: bool) -> &'static str {
    match column_type {
        ColumnType::Text => "TEXT",
        ColumnType::Integer => "INTEGER",
        ColumnType::Float => "REAL",
        ColumnType::Bytes => "BLOB",
        ColumnType::Decimal { .. } if strict => "ANY",
        ColumnType::Boolean if strict => "INTEGER",
        _ if strict => "TEXT",
        ColumnType::Decimal { .. } => "DECIMAL_BLOB",
        ColumnType::Boolean => "BOOLEAN",
        ColumnType::Date => "DATE",
        ColumnType::Time => "TIME",
        ColumnType::Timestamp => "TIMESTAMP",
        ColumnType::TimestampTz => "TIMESTAMPTZ",
        ColumnType::Json => "JSON_TEXT",
    }
}

/// Gives the type nearest to a declared one, or `None` for a decimal with no limits.
pub fn nearest(declared: &str) -> Option<ColumnType> {
    let has = |words: &[&str]| has_any(declared, words);
    Some(match () {
        () if has(&["JSON"]) => ColumnType::Json,
        () if has(&["BOOL"]) => ColumnType::Boolean,
        () if has(&["POINT", "INTERVAL"]) => ColumnType::Text,
        () if has(&["INT"]) => ColumnType::Integer,
        () if has(&["DEC", "NUM", "MONEY"]) => {
            return digits_of(declared).map(|(precision, scale)| nearest_decimal(precision, scale));
        }
        () if has(&["REAL", "FLOA", "DOUB"]) => ColumnType::Float,
        () if has(&["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"]) => ColumnType::TimestampTz,
        () if has(&["TIMESTAMP", "DATETIME"]) => ColumnType::Timestamp,
        () if has(&["DATE"]) => ColumnType::Date,
        () if has(&["TIME"]) => ColumnType::Time,
        () if has(&["BLOB"]) => ColumnType::Bytes,
        () => ColumnType::Text,
    })
}

fn has_any(declared: &str, words: &[&str]) -> bool {
    let declared = declared.to_ascii_uppercase();
    words.iter().any(|word| declared.contains(word))
}

/// What a column of someone else's making does to what is stored in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Affinity {
    /// Values stay as they are.
    None,
    /// Numbers become text.
    Text,
    /// Text that looks like a number becomes an integer or a double.
    Numeric,
    /// Integers, and text that looks like a number, become doubles.
    Real,
}

impl Affinity {
    pub fn of(column: &Column) -> Self {
        // A column that has been widened to text was declared anew.
        let widened = column.origin != Origin::Table && column.column_type == ColumnType::Text;
        let declared = match &column.foreign_type {
            Some(declared) if !widened => declared,
            _ => return Self::None,
        };
        // These are SQLite's rules, in its order.
        match () {
            () if has_any(declared, &["INT"]) => Self::Numeric,
            () if has_any(declared, &["CHAR", "CLOB", "TEXT"]) => Self::Text,
            () if declared.is_empty() || has_any(declared, &["BLOB"]) => Self::None,
            () if has_any(declared, &["REAL", "FLOA", "DOUB"]) => Self::Real,
            () => Self::Numeric,
        }
    }

    /// Whether `text` would be read back as it was written.
    pub fn keeps_text(self, text: &str) -> bool {
        if matches!(self, Self::None | Self::Text) {
            return true;
        }
        let trimmed = text.trim_matches(|letter: char| letter.is_ascii_whitespace() || letter == '\x0b');
        // Rust also reads words, such as `inf`, that SQLite leaves as text.
        let number = if trimmed.bytes().any(|byte| byte.is_ascii_digit()) { trimmed.parse::<f64>().ok() } else { None };
        match (number, text.parse::<i64>()) {
            (None, _) => true,
            (_, Ok(integer)) => self == Self::Numeric && integer.to_string() == text,
            (Some(number), _) => number.fract() != 0.0 && number.to_string() == text,
        }
    }

    pub fn keeps_integer(self, integer: i64) -> bool {
        self != Self::Real || integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
    }
}
