//! The JSON Schema of settings.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::Value;

use super::{
    quantities::{ByteSize, Period},
    texts::{LocalPath, SecretList, SecretText, Text, TextList},
};
use crate::{ColumnType, Secret};

/// Derives the schema with which an editor checks a TOML file of the settings `T`.
pub fn schema_of<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    fit_to_file(&mut schema, false);
    schema
}

/// TOML has no null, and a table takes no unknown key. No key is required, as a variable or an included file may give
/// it, but for those of a table in a list, which nothing else can reach.
fn fit_to_file(schema: &mut Value, is_in_list: bool) {
    let Value::Object(keywords) = schema else { return };
    // These are for those who read the code.
    keywords.retain(|keyword, _| !["title", "description", "default", "format"].contains(&keyword.as_str()));
    if !is_in_list {
        keywords.shift_remove("required");
    }
    // Without its `type`, a table fits several variants.
    if let Some(variants) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".to_owned(), variants);
    }
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in keywords {
        if let Value::Array(choices) = value {
            choices.retain(|choice| !choice.is_null() && *choice != "null" && choice["type"] != "null");
        }
        match (keyword.as_str(), value) {
            ("properties", Value::Object(keys)) => keys.values_mut().for_each(|key| fit_to_file(key, is_in_list)),
            ("anyOf" | "allOf", Value::Array(forms)) => forms.iter_mut().for_each(|form| fit_to_file(form, is_in_list)),
            ("additionalProperties", entry) => fit_to_file(entry, is_in_list),
            ("items", item) => fit_to_file(item, true),
            _ => {}
        }
    }
}

macro_rules! written_as {
    ($($type:ty: $schema:tt,)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

written_as! {
    Text: { "type": ["string", "integer", "boolean"] },
    TextList: { "type": ["array", "string", "integer", "boolean"], "items": { "type": ["string", "integer", "boolean"] } },
    Secret: { "type": "string" },
    SecretText: { "type": ["string", "integer", "boolean"] },
    SecretList: { "type": ["array", "string", "integer", "boolean"], "items": { "type": ["string", "integer", "boolean"] } },
    LocalPath: { "type": "string" },
    Period: { "type": ["string", "integer"], "examples": ["30s", "5m"] },
    ByteSize: { "type": ["string", "integer"], "examples": ["512MiB"] },
    ColumnType: {
        "type": "string",
        "examples": ["text", "integer", "decimal(12,2)", "float", "boolean", "date", "time", "timestamp", "timestamptz", "json", "bytes"]
    },
}
