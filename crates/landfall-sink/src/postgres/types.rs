//! PostgreSQL's types for ours, and back.

use landfall_core::{Column, ColumnType, Origin};

use crate::sql::types::{digits_of, nearest_decimal};

/// Spells a type as the catalog does. Values of these types are sent in binary.
const NATIVE: [(ColumnType, &str); 10] = [
    (ColumnType::Text, "text"),
    (ColumnType::Integer, "bigint"),
    (ColumnType::Float, "double precision"),
    (ColumnType::Boolean, "boolean"),
    (ColumnType::Date, "date"),
    (ColumnType::Time, "time without time zone"),
    (ColumnType::Timestamp, "timestamp without time zone"),
    (ColumnType::TimestampTz, "timestamp with time zone"),
    (ColumnType::Json, "jsonb"),
    (ColumnType::Bytes, "bytea"),
];

/// This type takes any decimal, so an inferred one widens with no change to the table.
pub const ANY_DECIMAL: &str = "numeric";

pub fn declared(column: &Column) -> String {
    match column.column_type {
        ColumnType::Decimal { precision, scale } if column.origin != Origin::Inferred => {
            format!("numeric({precision},{scale})")
        }
        kind => NATIVE.iter().find(|(native, _)| *native == kind).map_or(ANY_DECIMAL, |(_, name)| name).to_owned(),
    }
}

/// Gives the type nearest to one of the catalog's, or `None` for a decimal with no limits.
pub fn nearest(declared: &str) -> Option<ColumnType> {
    let has_zone = declared.ends_with("with time zone");
    let is_array = declared.ends_with(']');
    let name = if is_array { "" } else { declared.split_once(['(', ' ']).map_or(declared, |(name, _)| name) };
    Some(match name {
        "numeric" => return digits_of(declared).map(|(precision, scale)| nearest_decimal(precision, scale)),
        "smallint" | "integer" | "bigint" => ColumnType::Integer,
        "real" | "double" => ColumnType::Float,
        "boolean" => ColumnType::Boolean,
        "date" => ColumnType::Date,
        "time" if !has_zone => ColumnType::Time,
        "timestamp" if has_zone => ColumnType::TimestampTz,
        "timestamp" => ColumnType::Timestamp,
        "json" | "jsonb" => ColumnType::Json,
        "bytea" => ColumnType::Bytes,
        _ => ColumnType::Text,
    })
}

pub fn is_native(type_name: &str) -> bool {
    nearest(type_name)
        .map_or(type_name == ANY_DECIMAL, |kind| declared(&Column::new("", kind, Origin::Table)) == type_name)
}

/// Writes an expression for the values of `column`, which is quoted, as text in the spelling that every sink uses.
pub fn as_text(column: &str, from: ColumnType) -> String {
    let clock = |pattern: &str, zone: &str| {
        // Sessions run in UTC. `to_char` has no spelling for infinity.
        format!(
            "coalesce(regexp_replace(to_char({column}, '{pattern}'), '([.]000)?000$', '') || '{zone}', {column}::text)"
        )
    };
    match from {
        // A sum has the larger of the two scales, so this pads with zeros and never rounds.
        ColumnType::Decimal { scale, .. } => format!("({column} + round(0, {scale}))::text"),
        ColumnType::Float => format!(r"regexp_replace(replace({column}::text, 'e+', 'e'), '^-?[0-9]+$', E'\\&.0')"),
        ColumnType::Time => clock("HH24:MI:SS.US", ""),
        ColumnType::Timestamp => clock(r#"YYYY-MM-DD"T"HH24:MI:SS.US"#, ""),
        ColumnType::TimestampTz => clock(r#"YYYY-MM-DD"T"HH24:MI:SS.US"#, "Z"),
        ColumnType::Bytes => format!("translate(encode({column}, 'base64'), chr(10), '')"),
        _ => format!("{column}::text"),
    }
}
