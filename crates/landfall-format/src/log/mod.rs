//! Reads logs with grok patterns, or by the fields that an `extended` log names itself.
//!
//! A record lands only if a pattern matches all of it, so no text is dropped unseen. `grok` turns a pattern into a
//! regex, `matcher` runs that in bounded time, and `records` finds the records and makes rows of them. `program` and
//! `walk` are the matcher's quick way with usual lines.

mod automaton;
mod extended;
mod grok;
mod matcher;
mod records;
mod slow;
#[cfg(test)]
mod tests;
mod walk;

use std::{collections::BTreeMap, sync::Arc};

use landfall_core::{
    Result,
    options::{AtKey, ConfigResult, Text, TextList, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::{
    extended::Extended,
    matcher::{Extent, Matcher},
    records::{Grammar, Pattern, Records},
    slow::SlowRecords,
};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    text::{Table, TextOptions, TextSettings},
};

pub(crate) const KIND: Kind<LogSettings> = Kind { name: "log", modes: &[], configure };

/// The keys of logs.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct LogSettings {
    pattern: Option<TextList>,
    definitions: Option<BTreeMap<String, Text>>,
    record_start: Option<Text>,
    max_slow_records: Option<u64>,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

/// The format of logs for which `pattern` is set.
#[derive(Debug)]
struct Log {
    grammar: Arc<Grammar>,
    /// These text keys exclude `skip_matching`, which takes whole records and so is left to the grammar.
    lines: Arc<TextOptions>,
    keys: Map<String, Value>,
    max_slow_records: Option<u64>,
}

fn configure(settings: LogSettings, context: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    let text = TextOptions::resolve(settings.text, &context.control_lines)?;
    let Some(TextList(sources)) = settings.pattern else {
        if settings.definitions.is_some() || settings.record_start.is_some() || settings.max_slow_records.is_some() {
            return Err(invalid("pattern", "a log needs this key, such as \"%{COMBINEDAPACHELOG}\""));
        }
        return Ok(Arc::new(Extended::new(text, context.describes_table)));
    };
    let definitions: BTreeMap<_, _> =
        settings.definitions.into_iter().flatten().map(|(name, Text(body))| (name, body)).collect();
    let compile = |key: &str, source: &str, extent| Matcher::new(source, &definitions, extent).at(key);
    // Each definition is compiled by itself first, so that a mistake is laid at the right key.
    for (name, body) in &definitions {
        compile(&format!("definitions.{name}"), body, Extent::Whole)?;
    }
    let mut names = Vec::new();
    let mut patterns = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let key = if sources.len() == 1 { "pattern".to_owned() } else { format!("pattern[{index}]") };
        patterns.push(Pattern::new(compile(&key, source, Extent::Whole)?, &mut names));
    }
    if names.is_empty() {
        return Err(invalid("pattern", "it names no field; write %{WORD:level} to get a column `level`"));
    } else if names.len() > context.limits.columns {
        let problem = format!("there are {} fields; if that is intended, raise limits.columns", names.len());
        return Err(invalid("pattern", problem));
    }
    let start_source = settings.record_start.map(|Text(source)| source);
    let start = start_source.as_ref().map(|source| compile("record_start", source, Extent::Anywhere)).transpose()?;
    let keys = [
        ("type", Some(json!("log"))),
        ("pattern", Some(json!(sources))),
        ("definitions", (!definitions.is_empty()).then(|| json!(definitions))),
        ("record_start", start_source.map(Value::from)),
        ("max_slow_records", settings.max_slow_records.map(Value::from)),
    ];
    let keys = keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    Ok(Arc::new(Log {
        keys: text.in_effect(keys, text.encoding),
        lines: Arc::new(TextOptions { skip_matching: None, stop_at: text.stop_at.clone(), ..text }),
        grammar: Arc::new(Grammar { names, patterns, start, text, record_size: context.limits.record_size }),
        max_slow_records: settings.max_slow_records,
    }))
}

impl FileFormat for Log {
    fn claims(&self, _: &Head<'_>) -> bool {
        true
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        let block_bytes = input.block_bytes;
        let slow = SlowRecords::new(self.max_slow_records, input.size);
        let syntax = Arc::new(Records { grammar: Arc::clone(&self.grammar), slow });
        let table = Table { syntax, options: self.keys.clone(), notices: Vec::new() };
        Ok(input.into_lines(&self.lines)?.into_decoder(table, block_bytes))
    }
}
