//! TOML as JSON values.
//!
//! The `config` crate parses; its own deserialiser is not used, because it would turn `1.7` into the integer 2.

use config::{File, FileFormat, Source, ValueKind};
use landfall_core::{Error, Result};
use serde_json::{Map, Value};

pub fn document(text: &str) -> Result<Map<String, Value>> {
    let table = File::from_str(text, FileFormat::Toml).collect().map_err(|error| {
        // The parser quotes the line, and the line may hold a password.
        let is_quote = |line: &&str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
        Error::setup(
            error.to_string().lines().filter(|line| !line.is_empty() && !is_quote(line)).collect::<Vec<_>>().join(": "),
        )
    })?;
    Ok(table.into_iter().map(|(key, value)| (key, convert(value))).collect())
}

/// Gives the TOML value that the whole of `text` spells, if it spells one.
pub fn value(text: &str) -> Option<Value> {
    // A comment after the value would swallow this bracket.
    document(&format!("value = [{text}]")).ok()?;
    document(&format!("value = {text}")).ok().filter(|table| table.len() == 1)?.remove("value")
}

/// Splits a dotted key into its names. A name that holds a dot is quoted, as in TOML.
pub fn key_parts(key: &str) -> Vec<String> {
    let Ok(table) = document(&format!("{key} = 0")) else { return key.split('.').map(String::from).collect() };
    let levels = std::iter::successors(table.iter().next(), |(_, value)| value.as_object()?.iter().next());
    levels.map(|(name, _)| name.clone()).collect()
}

fn convert(value: config::Value) -> Value {
    match value.kind {
        ValueKind::Boolean(flag) => flag.into(),
        ValueKind::I64(number) => number.into(),
        ValueKind::Float(number) if number.is_finite() => number.into(),
        ValueKind::Array(items) => items.into_iter().map(convert).collect(),
        ValueKind::Table(table) => table.into_iter().map(|(key, value)| (key, convert(value))).collect(),
        other => other.to_string().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_must_be_the_whole_text() {
        assert_eq!(value("[4, '#']"), Some(json!([4, "#"])));
        assert_eq!(value("1.7"), Some(json!(1.7)));
        for text in ["7#k", "'a' # b", "1,", "1\nother = 2", "007", ";", "\"", ""] {
            assert_eq!(value(text), None, "{text}");
        }
    }

    #[test]
    fn keys_keep_their_case_and_quoted_dots() {
        assert_eq!(key_parts("columns.\"Net.Amount\".type"), ["columns", "Net.Amount", "type"]);
        assert_eq!(key_parts("columns.Net Amount.type"), ["columns", "Net Amount", "type"]);
    }

    #[test]
    fn a_syntax_error_gives_its_line_but_does_not_quote_it() {
        let message = document("a = 1\nurl = \"postgres://u:hunter2@db").unwrap_err().to_string();
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
    }
}
