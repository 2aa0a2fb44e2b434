//! Strict reading of config sections, for the options structs that live beside each component.

mod schema;

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value};

pub use self::schema::{ANY_NAME, schema_of};
use crate::{Error, Result};

/// One table of the config, which several components may each read their own keys from.
///
/// [`Section::finish`] refuses whatever none of them read. A struct read with [`Section::read`] needs no
/// `deny_unknown_fields`; the structs nested in it do.
#[derive(Clone, Debug, Default)]
pub struct Section {
    path: String,
    entries: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Section {
    /// `path` is the section's dotted place in the config, for messages. Null stands for an absent section.
    pub fn new(path: impl Into<String>, value: Value) -> Result<Self> {
        let path = path.into();
        match value {
            Value::Object(entries) => Ok(Self { path, entries, known: Vec::new() }),
            Value::Null => Ok(Self { path, ..Self::default() }),
            _ => Err(Error::setup(format!("{path} must be a table of keys"))),
        }
    }

    /// The full name of one of this section's keys.
    pub fn key(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// An error about the value of `key`.
    pub fn invalid(&self, key: &str, problem: impl fmt::Display) -> Error {
        Error::setup(format!("{}: {problem}", self.key(key)))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    /// Sets a key as if the config had, for a component that has yet to read it.
    pub fn set(&mut self, key: &str, value: Value) {
        self.entries.insert(key.to_owned(), value);
    }

    /// Reads the keys that are fields of the struct `T`.
    pub fn read<T: DeserializeOwned + JsonSchema>(&mut self) -> Result<T> {
        schema::note(&self.path, T::json_schema);
        let fields = field_names::<T>();
        self.known.extend(fields);
        let ours = self.entries.iter().filter(|(key, _)| fields.contains(&key.as_str()));
        let value = Value::Object(ours.map(|(key, value)| (key.clone(), value.clone())).collect());
        serde_path_to_error::deserialize(value).map_err(|error| self.explain(&error))
    }

    /// The table under `key`, which is empty if there is none.
    pub fn child(&mut self, key: &'static str) -> Result<Self> {
        self.known.push(key);
        schema::note(&self.key(key), Map::<String, Value>::json_schema);
        Self::new(self.key(key), self.entries.get(key).cloned().unwrap_or_default())
    }

    /// The tables under `key` that users name themselves, such as the sources.
    pub fn named_children(&mut self, key: &'static str) -> Result<Vec<(String, Self)>> {
        let parent = self.child(key)?;
        let named = parent.entries.iter();
        named.map(|(name, value)| Ok((name.clone(), Self::new(parent.key(name), value.clone())?))).collect()
    }

    /// The keys that were not read, for a component that hands them on.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value)).filter(|(key, _)| !self.known.contains(key))
    }

    /// Refuses any key that was not read.
    pub fn finish(&self) -> Result<()> {
        match self.entries.keys().find(|key| !self.known.contains(&key.as_str())) {
            Some(key) => Err(unknown_key(&self.key(key), key, &self.known)),
            None => Ok(()),
        }
    }

    /// Refuses any key that was not read from `overlaid`, which [`Section::under`] made of it.
    pub fn finish_as(&self, overlaid: &Self) -> Result<()> {
        Self { known: overlaid.known.clone(), ..self.clone() }.finish()
    }

    /// The keys of `other` and, where it has none, these; all unread. A table that both have takes the entries of each.
    #[must_use]
    pub fn under(&self, other: &Self) -> Self {
        let mut entries = self.entries.clone();
        for (key, value) in other.entries.clone() {
            match (entries.get_mut(&key), value) {
                (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs),
                (_, value) => drop(entries.insert(key, value)),
            }
        }
        Self { path: other.path.clone(), entries, known: Vec::new() }
    }

    fn explain(&self, error: &serde_path_to_error::Error<serde_json::Error>) -> Error {
        let (path, problem) = (error.path().to_string(), error.inner().to_string());
        // Serde puts the names in its messages between backticks.
        let names: Vec<&str> = problem.split('`').skip(1).step_by(2).collect();
        match names.split_first() {
            Some((key, known)) if problem.starts_with("unknown field") => unknown_key(&self.key(&path), key, known),
            Some((key, _)) if problem.starts_with("missing field") => {
                let path = if path == "." { (*key).to_owned() } else { format!("{path}.{key}") };
                let typo = self.entries.keys().find(|other| strsim::damerau_levenshtein(other, key) <= 2);
                match typo.filter(|typo| !self.known.contains(&typo.as_str())) {
                    Some(typo) => unknown_key(&self.key(typo), typo, &[key]),
                    None => self.invalid(&path, "this key is required"),
                }
            }
            _ => self.invalid(&path, problem.replace("unknown variant", "unknown value")),
        }
    }
}

/// Gives the known name that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness =
        |other: &str| strsim::jaro_winkler(name, other) + strsim::normalized_damerau_levenshtein(name, other);
    known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// `path` is the full name of `key`.
pub fn unknown_key(path: &str, key: &str, known: &[&str]) -> Error {
    match nearest(key, known) {
        Some(nearest) => Error::setup(format!("{path}: unknown key; the nearest known key is `{nearest}`")),
        None => Error::setup(format!("{path}: unknown key")),
    }
}

/// The field names that a derived `Deserialize` asks for.
fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Listener<'_> {
        type Error = de::value::Error;

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the field names were wanted"))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut fields));
    fields
}

/// A number of bytes, written as a number or as `"512MiB"` or `"1.5GB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl ByteSize {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit: u64 = match unit.to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "ki" | "kib" => 1 << 10,
            "mi" | "mib" => 1 << 20,
            "gi" | "gib" => 1 << 30,
            _ => return None,
        };
        let bytes = number.trim().parse::<f64>().ok()? * unit as f64;
        (bytes >= 1.0).then_some(Self(bytes as u64))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| self.0 >> shift > 0) {
            Some((shift, unit)) => {
                write!(f, "{} {unit}", (self.0 as f64 / (1u64 << shift) as f64 * 10.0).round() / 10.0)
            }
            None => write!(f, "{} B", self.0),
        }
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format!("{text:?} is not a size; write it like \"64MiB\"")))
    }
}

/// A length of time, written as `"250ms"`, `"30s"` or `"1h 30m"`. Only zero needs no unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }

    pub fn parse(text: &str) -> Option<Self> {
        // The bound keeps every sum of a time and a period in range.
        const TEN_YEARS: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
        humantime::parse_duration(text).ok().filter(|period| *period <= TEN_YEARS).map(Self)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        let problem =
            || de::Error::custom(format!("{text:?} is not a length of time; write it like \"30s\" or \"5m\""));
        Self::parse(&text).ok_or_else(problem)
    }
}

/// Text that may also be written as a whole number or a boolean, as happens with `-o table=2024`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            _ => Err(de::Error::custom("expected text in quotes")),
        }
    }
}

/// A list of text, of which a single item needs no brackets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextList(pub Vec<String>);

impl<'de> Deserialize<'de> for TextList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            item => vec![item],
        };
        let texts = items.into_iter().map(|item| Text::deserialize(item).map(|text| text.0));
        texts.collect::<Result<_, _>>().map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Deserialize, JsonSchema)]
    struct Outer {
        url: String,
        workers: Option<usize>,
        memory: Option<ByteSize>,
        #[serde(default)]
        columns: BTreeMap<String, Inner>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Inner {
        required: bool,
    }

    fn read(value: Value) -> Result<Outer> {
        let mut section = Section::new("top", value)?;
        let outer = section.read()?;
        section.finish().map(|()| outer)
    }

    #[test]
    fn known_keys_are_read() {
        let outer = read(json!({"url": "u", "workers": 2, "memory": "1.5KiB", "columns": {"a": {"required": true}}}));
        let Outer { url, workers, memory, columns } = outer.unwrap();
        assert_eq!((url.as_str(), workers, memory, columns["a"].required), ("u", Some(2), Some(ByteSize(1536)), true));
    }

    #[test]
    fn each_mistake_names_its_key() {
        for (value, expected) in [
            (json!({"url": "u", "wrokers": 1}), "top.wrokers: unknown key; the nearest known key is `workers`"),
            (json!({"ulr": "u"}), "top.ulr: unknown key; the nearest known key is `url`"),
            (json!({"url": "u", "columns": {"a": {"requird": true}}}), "top.columns.a.requird: unknown key; the near"),
            (json!({}), "top.url: this key is required"),
            (json!({"url": "u", "workers": 1.7}), "top.workers: invalid type: floating point"),
            (json!({"url": "u", "memory": "lots"}), "top.memory: \"lots\" is not a size"),
        ] {
            let message = read(value).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
