//! `[templates.NAME]`, and the sources that extend them.
//!
//! The tree keeps them as they are written, and they are merged into their sources only as the tree is read into its
//! types. So variables and `-o` can set a key at any level, and a mistake can be traced to the table that has it.

use landfall_core::options::{ConfigError, ConfigResult, from_value, invalid};
use landfall_engine::EngineSettings;
use serde_json::{Map, Value, json};

const SOURCES: &str = "sources";
const TEMPLATES: &str = "templates";
const EXTENDS: &str = "extends";
/// No two sources can have the same value for this key.
const ID: &str = "id";
/// This stands for the source's name.
const TOKEN: &str = "{source}";

/// A source or a template, as it is written.
#[derive(Clone, Copy)]
struct Layer<'a> {
    section: &'static str,
    name: &'a str,
    keys: &'a Value,
}

impl Layer<'_> {
    fn blame(&self, error: ConfigError) -> ConfigError {
        error.under(self.name).under(self.section)
    }
}

fn layers<'a>(tree: &'a Value, section: &'static str) -> impl Iterator<Item = Layer<'a>> {
    tree[section].as_object().into_iter().flatten().map(move |(name, keys)| Layer { section, name, keys })
}

/// Returns `first`, then the template that it extends, and so on.
fn lineage<'a>(tree: &'a Value, first: Layer<'a>) -> ConfigResult<Vec<Layer<'a>>> {
    let mut lineage = vec![first];
    let mut last = first;
    while let Some(extends) = last.keys.get(EXTENDS) {
        let refuse = |problem: String| last.blame(invalid(EXTENDS, problem));
        let name = extends.as_str().ok_or_else(|| refuse("give the name of one template, in quotes".to_owned()))?;
        let Some(next) = layers(tree, TEMPLATES).find(|template| template.name == name) else {
            let known: Vec<_> = layers(tree, TEMPLATES).map(|template| template.name).collect();
            let choices =
                if known.is_empty() { String::new() } else { format!("; the config has {}", known.join(", ")) };
            return Err(refuse(format!("there is no [templates.{name}]{choices}")));
        };
        if let Some(start) = lineage.iter().position(|layer| layer.section == TEMPLATES && layer.name == name) {
            let circle: Vec<_> = lineage[start..].iter().map(|layer| layer.name).chain([name]).collect();
            return Err(refuse(format!("the templates go in a circle: {}", circle.join(" extends "))));
        }
        lineage.push(next);
        last = next;
    }
    Ok(lineage)
}

/// Returns the tree with each source and template holding all the keys that it inherits.
pub fn expanded(tree: &Value) -> ConfigResult<Value> {
    for template in layers(tree, TEMPLATES) {
        if !template.keys.is_object() {
            return Err(template.blame(invalid("", "this must be a table of keys")));
        }
        if template.keys.get(ID).is_some() {
            return Err(template.blame(invalid(ID, "each source needs its own, so a template cannot set it")));
        }
    }
    let mut expanded = tree.clone();
    let all = layers(tree, TEMPLATES).chain(layers(tree, SOURCES));
    for layer in all.filter(|layer| layer.keys.get(EXTENDS).is_some()) {
        let mut keys = Value::from(Map::new());
        lineage(tree, layer)?.iter().rev().for_each(|layer| merge(&mut keys, layer.keys));
        if layer.section == SOURCES {
            put_name(&mut keys, layer.name);
        }
        expanded[layer.section][layer.name] = keys;
    }
    Ok(expanded)
}

/// Tables merge key by key. Anything else takes the place of what was there.
fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => base.clone_from(over),
    }
}

fn put_name(value: &mut Value, name: &str) {
    match value {
        Value::String(text) => *text = text.replace(TOKEN, name),
        Value::Array(items) => items.iter_mut().for_each(|item| put_name(item, name)),
        Value::Object(table) => table.values_mut().for_each(|value| put_name(value, name)),
        _ => {}
    }
}

/// Checks the keys of the templates that no source extends. The others are checked as part of their sources.
pub fn check_unused(tree: &Value) -> ConfigResult<()> {
    let mut used = Vec::new();
    for source in layers(tree, SOURCES) {
        used.extend(lineage(tree, source)?.iter().skip(1).map(|template| template.name));
    }
    for template in layers(tree, TEMPLATES).filter(|template| !used.contains(&template.name)) {
        let mut keys = json!({ "url": "" });
        merge(&mut keys, template.keys);
        put_name(&mut keys, template.name);
        let Err(error) = from_value::<EngineSettings>(&json!({ SOURCES: { "s": keys } })) else { continue };
        let key = error.key.strip_prefix("sources.s.").unwrap_or_default();
        // A key that is required may be left for the sources to give.
        if written_length(template.keys, key) == key.len() {
            return Err(template.blame(invalid(key, &error.problem)));
        }
    }
    Ok(())
}

/// If `error` is about a key that a source has inherited, returns it at the template's key, with the source's name.
pub fn trace<'a>(tree: &'a Value, error: &ConfigError) -> Option<(ConfigError, &'a str)> {
    let within = layers(tree, SOURCES)
        .filter_map(|source| Some((source, error.key.strip_prefix(&format!("{SOURCES}.{}.", source.name))?)));
    let (source, key) = within.min_by_key(|(_, key)| key.len())?;
    // Of several that have as much of the key, this takes the last, which is the nearest to the source.
    let layer = lineage(tree, source).ok()?.into_iter().rev().max_by_key(|layer| written_length(layer.keys, key))?;
    (layer.section == TEMPLATES).then(|| (layer.blame(invalid(key, &error.problem)), source.name))
}

/// Returns how much of the start of a dotted key, in bytes, is written in `table`. A name may hold dots itself.
fn written_length(table: &Value, key: &str) -> usize {
    let lengths = table.as_object().into_iter().flatten().filter_map(|(name, value)| {
        let rest = key.strip_prefix(name.as_str())?;
        match rest.strip_prefix('.').map(|rest| written_length(value, rest)) {
            Some(0) => Some(name.len()),
            Some(inner) => Some(name.len() + 1 + inner),
            // A list is inherited whole.
            None => (rest.is_empty() || rest.starts_with('[') && value.is_array()).then_some(key.len()),
        }
    });
    lengths.max().unwrap_or(0)
}

/// Describes the templates in the config's schema, as sources that have no `id`.
pub fn add_to_schema(schema: &mut Value) {
    let mut templates = schema["properties"][SOURCES].clone();
    if let Some(keys) = templates["additionalProperties"]["properties"].as_object_mut() {
        keys.shift_remove(ID);
    }
    schema["properties"][TEMPLATES] = templates;
}
