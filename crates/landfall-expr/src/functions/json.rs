//! Reads values inside JSON text. Numbers are never parsed, so they keep their digits.

use std::collections::BTreeMap;

use landfall_core::ColumnType::Text;
use serde_json::value::RawValue;

use super::{Function, function};
use crate::kernel::Value;

pub(super) const FUNCTIONS: &[Function] = &[function("get_json_object", 2..=2, |mut call| {
    let written = call.pop_text("path")?;
    let path = path(&written).ok_or_else(|| {
        format!("the path '{written}' must be $ followed by any of .name, ['name'] and [0], without wildcards")
    })?;
    call.of(&[Text])?
        .rows(Text, move |row| Ok(find(row.text(0), &path).map_or(Value::Null, |found| Value::Text(found.into()))))
})];

enum Step {
    Name(String),
    Index(usize),
}

fn path(written: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    let mut rest = written.strip_prefix('$')?;
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(name, after)| (Step::Name(name.into()), after))?
        } else if let Some(bracketed) = rest.strip_prefix('[') {
            let (index, after) = bracketed.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        } else {
            let dotted = rest.strip_prefix('.')?;
            let (name, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            (!matches!(name, "" | "*")).then(|| (Step::Name(name.into()), after))?
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

fn find(json: &str, path: &[Step]) -> Option<String> {
    let mut value: &RawValue = serde_json::from_str(json).ok()?;
    for step in path {
        value = match step {
            Step::Name(name) => serde_json::from_str::<BTreeMap<String, &RawValue>>(value.get()).ok()?.remove(name)?,
            Step::Index(index) => serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.get(*index).copied()?,
        };
    }
    match value.get() {
        "null" => None,
        string if string.starts_with('"') => serde_json::from_str(string).ok(),
        other => Some(compact(other)),
    }
}

/// Removes the white space between the tokens of valid JSON.
fn compact(json: &str) -> String {
    let mut quoted = false;
    let mut escaped = false;
    let keep = |letter: &char| {
        quoted ^= *letter == '"' && !escaped;
        escaped = *letter == '\\' && !escaped;
        quoted || !letter.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
