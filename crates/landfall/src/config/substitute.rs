//! `${VAR}`, `${VAR:-default}` and `${file:PATH}` in strings.
//!
//! They are replaced after parsing, so that a value can hold any character and can never add keys.

use std::path::{Path, PathBuf};

use landfall_core::{Error, Result};
use serde_json::Value;

use super::keyed_sql;

/// Adds the files that it reads to `files`.
pub fn in_value(key: &str, value: &mut Value, base: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    match value {
        Value::String(text) => {
            *text = in_text(text, base, files).map_err(|problem| Error::setup(problem).context(key))?
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| in_value(key, item, base, files))?,
        Value::Object(table) => {
            table.iter_mut().try_for_each(|(name, value)| in_value(&format!("{key}.{name}"), value, base, files))?;
        }
        _ => {}
    }
    Ok(())
}

fn in_text(text: &str, base: &Path, files: &mut Vec<PathBuf>) -> Result<String, String> {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            result.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (reference, after) =
            after.split_once('}').ok_or("a ${ is not closed; write $${ for the characters themselves")?;
        result.push_str(before);
        let value = resolve(reference, base, files)?;
        let spelled = keyed_sql::spelled(text, &result, &value)?;
        result.push_str(&spelled);
        rest = after;
    }
    Ok(result + rest)
}

fn resolve(reference: &str, base: &Path, files: &mut Vec<PathBuf>) -> Result<String, String> {
    if let Some(path) = reference.strip_prefix("file:") {
        let text = std::fs::read_to_string(base.join(path)).map_err(|error| format!("cannot read {path}: {error}"))?;
        files.push(base.join(path));
        return Ok(text.trim_end_matches(['\n', '\r']).to_owned());
    }
    match reference.split_once(":-") {
        Some((name, default)) => {
            Ok(std::env::var(name).ok().filter(|value| !value.is_empty()).unwrap_or(default.into()))
        }
        None => std::env::var(reference).map_err(|_| format!("the environment variable {reference} is not set")),
    }
}
