//! Describes a table's rows in JSON Schema, as Landfall spells them in JSON.

use landfall_core::{ColumnType, Structure, TableSchema};
use serde_json::{Map, Value, json};

/// Describes a table without its audit columns.
pub(super) fn of_table(name: &str, schema: &TableSchema) -> Value {
    let properties = schema.columns.iter().map(|column| {
        (column.name.clone(), column.nested.as_ref().map_or_else(|| of_value(column.column_type), of_structure))
    });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": name,
        "type": "object",
        "properties": properties.collect::<Map<_, _>>(),
    })
}

fn of_value(column_type: ColumnType) -> Value {
    let plain = |kind| json!({ "type": [kind, "null"] });
    let text = |key: &str, value| json!({ "type": ["string", "null"], key: value });
    match column_type {
        ColumnType::Text => plain("string"),
        ColumnType::Integer => plain("integer"),
        ColumnType::Decimal { .. } => plain("number"),
        ColumnType::Float => json!({ "type": ["number", "string", "null"], "pattern": "^(NaN|-?inf)$" }),
        ColumnType::Boolean => plain("boolean"),
        ColumnType::Date => text("format", "date"),
        // The standard formats for times demand an offset.
        ColumnType::Time => text("pattern", r"^\d\d:\d\d:\d\d(\.\d+)?$"),
        ColumnType::Timestamp => text("pattern", r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$"),
        ColumnType::TimestampTz => text("format", "date-time"),
        ColumnType::Bytes => text("contentEncoding", "base64"),
        ColumnType::Json => json!({}),
    }
}

fn of_structure(structure: &Structure) -> Value {
    match structure {
        Structure::Null => json!({ "type": "null" }),
        Structure::Value(column_type) => of_value(*column_type),
        Structure::List(item) => json!({ "type": ["array", "null"], "items": of_structure(item) }),
        Structure::Map(_, value) => json!({ "type": ["object", "null"], "additionalProperties": of_structure(value) }),
        Structure::Record(fields) => {
            let properties: Map<_, _> =
                fields.iter().map(|(name, field)| (name.clone(), of_structure(field))).collect();
            json!({ "type": ["object", "null"], "properties": properties })
        }
    }
}
