//! The values that variables and `-o` give to keys.
//!
//! They come as bare text, and only the key can tell whether `1e5` is a number or a password. So the config's schema is
//! asked what the key takes, and text is read as TOML only where that cannot alter what was meant as text.

use std::sync::LazyLock;

use serde_json::Value;

use super::{schema, toml};

static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

pub fn of_variable(keys: &[String], text: &str) -> Value {
    toml::value(text).map_or_else(|| text.into(), |parsed| choose(keys, text, parsed))
}

/// Unlike a variable, an option may put its text in TOML's quotes, which is the way to write `"\t"`.
pub fn of_option(keys: &[String], text: &str) -> Value {
    match toml::value(text) {
        Some(parsed) if text.trim_start().starts_with(['"', '\'']) => parsed,
        // Nothing is lost in these, and most commands are so spared the time that the schema takes to make.
        Some(parsed) if is_exact_scalar(&parsed, text) => parsed,
        Some(parsed) => choose(keys, text, parsed),
        None => text.into(),
    }
}

fn choose(keys: &[String], text: &str, parsed: Value) -> Value {
    let forms = forms_of(&SCHEMA, keys);
    let takes = |value: &Value| forms.iter().any(|form| allows(form, value));
    let as_text = Value::from(text);
    let is_toml = if forms.is_empty() {
        // The user has named the key, such as a header or a cloud's setting. Those take text, or a scalar as its text.
        is_exact_scalar(&parsed, text)
    } else {
        let is_compound = parsed.is_array() || parsed.is_object();
        // A size takes text or a number, whereas text that may be written without its quotes takes any scalar.
        let is_quantity = parsed.is_i64() && !takes(&true.into());
        !takes(&as_text) || takes(&parsed) && (is_compound || is_quantity || is_exact_scalar(&parsed, text))
    };
    if is_toml { parsed } else { as_text }
}

/// Whether `parsed` is a whole number or a boolean from which `text` can be had back.
fn is_exact_scalar(parsed: &Value, text: &str) -> bool {
    let spelling = parsed.to_string();
    (parsed.is_i64() || parsed.is_boolean()) && spelling == text
}

/// Gives the schemas of which the key's value must fit one. There are none for a key that is not declared.
fn forms_of<'a>(schema: &'a Value, keys: &[String]) -> Vec<&'a Value> {
    if let Some(choices) = schema.get("anyOf").and_then(Value::as_array) {
        return choices.iter().flat_map(|choice| forms_of(choice, keys)).collect();
    }
    let Some((key, rest)) = keys.split_first() else { return vec![schema] };
    let any_name = schema.get("additionalProperties").filter(|inner| inner.is_object());
    schema["properties"].get(key).or(any_name).map_or_else(Vec::new, |inner| forms_of(inner, rest))
}

/// Only the kind of the value is judged. Whoever reads the key says what else is wrong with it.
fn allows(form: &Value, value: &Value) -> bool {
    let is_kind = |kind: &Value| match kind.as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => false,
    };
    match &form["type"] {
        Value::Null => form.get("const").is_none_or(|only| only == value),
        Value::Array(kinds) => kinds.iter().any(is_kind),
        kind => is_kind(kind),
    }
}

#[cfg(test)]
mod tests {
    use landfall_core::options::Text;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    const PASSWORDS: [&str; 15] = [
        "7#kQ9vXw2LmZp",
        "0012",
        "4711",
        "true",
        "1e5",
        "1.50",
        "+5",
        "0x1F",
        "1_000",
        "inf",
        "\"quoted\"",
        "[x]",
        "[1]",
        "a # b",
        "2024-05-01 08:00:00Z",
    ];

    #[test]
    fn a_key_of_text_takes_a_variable_as_it_is() {
        for password in PASSWORDS {
            let read = |key| of_variable(&toml::key_parts(key), password);
            for key in ["console.token", "alerts.webhook", "state.url", "sources.s.url"] {
                assert_eq!(read(key), password, "{key}");
            }
            for key in [
                "sources.s.table",
                "connections.bank.password",
                "sources.s.decrypt.password",
                "sinks.hook.headers.x_key",
                "connections.s3.secret_access_key",
            ] {
                assert_eq!(Text::deserialize(read(key)).unwrap().0, password, "{key}");
            }
        }
    }

    #[test]
    fn other_keys_take_toml() {
        for (key, text, value) in [
            ("runtime.workers", "2", json!(2)),
            ("limits.archive_members", "1_000", json!(1000)),
            ("runtime.memory", "64_000_000", json!(64_000_000)),
            ("console.token", "false", json!(false)),
            ("sinks.db.ddl", "false", json!(false)),
            ("scan.exclude", "['.*', '#*']", json!([".*", "#*"])),
            ("sources.s.format.header", "true", json!(true)),
            ("sources.s.format.widths", "[4, 10]", json!([4, 10])),
            ("sources.s.format", "{ delimiter = ';' }", json!({ "delimiter": ";" })),
            ("sources.s.columns.a", "{ type = 'text' }", json!({ "type": "text" })),
            ("sources.s.columns.a.required", "true", json!(true)),
            ("sources.s.control", "[{ pattern = 'a' }]", json!([{ "pattern": "a" }])),
            ("sinks.hook.headers", "{ A = 'b' }", json!({ "A": "b" })),
        ] {
            assert_eq!(of_variable(&toml::key_parts(key), text), value, "{key}");
        }
    }

    #[test]
    fn an_option_is_not_cut_or_respelt_and_may_be_quoted() {
        let read = |key, text| of_option(&toml::key_parts(&format!("sources.s.{key}")), text);
        for text in ["1#2", "007", "1e5", "0x10", "+5", "[1]", "'a' # b", "\"", ""] {
            assert_eq!(read("table", text), text);
        }
        assert_eq!(read("format.delimiter", "\"\\t\""), "\t");
        assert_eq!(read("null_values", "-0"), "-0");
        assert_eq!(read("select", "[\"id\"]"), json!(["id"]));
    }
}
