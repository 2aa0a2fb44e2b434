//! The deserialiser of settings. Unlike `serde_json`'s own, it refuses every unknown key, gives each error its key's
//! path, and does both through flattened fields. A null, which only JSON can write, counts as an absent key.

use std::{iter::Enumerate, slice, vec};

use serde::{
    de::{
        DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::{
    error::{ConfigError, ConfigResult, UnderKey, unknown_key},
    texts::LocalPath,
};

/// Begins the name of a flattened field.
const FLATTENED: &str = "..";
/// The key that names the variant of a flattened enum.
const TAG: &str = "type";

/// Reads settings that the operator has written.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> ConfigResult<T> {
    T::deserialize(Reader { value, is_trusted: true })
}

/// Reads settings that came in a request. Any [`LocalPath`] among them is refused, however deep it lies.
pub fn from_untrusted_value<T: DeserializeOwned>(value: &Value) -> ConfigResult<T> {
    T::deserialize(Reader { value, is_trusted: false })
}

/// Lists the keys of `T` and of its flattened fields, which must have no required key.
pub fn keys_of<T: DeserializeOwned>() -> Vec<&'static str> {
    let mut table = Table { entries: Vec::new(), known: Vec::new(), is_open: false };
    // Reading an empty table makes it note the keys, and the value is of no use.
    drop(T::deserialize(&mut table));
    table.known
}

/// Reads one value.
#[derive(Clone, Copy)]
struct Reader<'a> {
    value: &'a Value,
    is_trusted: bool,
}

impl<'a> Reader<'a> {
    /// The message does not quote a value of another kind, since that may be a URL with a password.
    fn table(self) -> ConfigResult<Table<'a>> {
        let entries = match self.value {
            Value::Object(entries) => entries
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.as_str(), Self { value, ..self }))
                .collect(),
            Value::Null => Vec::new(),
            _ => return Err(ConfigError::custom("this must be a table of keys")),
        };
        Ok(Table { entries, known: Vec::new(), is_open: false })
    }
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ConfigResult<V::Value> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor).map_err(ConfigError::custom),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => visitor.visit_seq(Items { items: items.iter().enumerate(), list: self }),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ConfigResult<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> ConfigResult<V::Value> {
        if name == LocalPath::NAME && !self.is_trusted {
            return Err(ConfigError::custom("this names a file on the server, which only the config may do"));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> ConfigResult<V::Value> {
        self.table()?.deserialize_map(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ConfigResult<V::Value> {
        let mut table = self.table()?;
        let settings = table.deserialize_struct(name, fields, visitor)?;
        table.refuse_unknown_keys()?;
        Ok(settings)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> ConfigResult<V::Value> {
        match self.value {
            Value::String(text) => visitor.visit_enum(text.as_str().into_deserializer()),
            _ => Err(ConfigError::custom("expected text in quotes")),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct identifier ignored_any
    }
}

/// Reads one table, for a struct and for each of its flattened fields.
struct Table<'a> {
    entries: Vec<(&'a str, Reader<'a>)>,
    /// The keys of the structs that have been read from it so far.
    known: Vec<&'static str>,
    /// Whether a map has taken all its entries.
    is_open: bool,
}

impl<'a> Table<'a> {
    fn get(&self, key: &str) -> Option<Reader<'a>> {
        self.entries.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    fn unknown_keys(&self) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|(key, _)| *key).filter(|key| !self.is_open && !self.known.contains(key))
    }

    fn refuse_unknown_keys(&self) -> ConfigResult<()> {
        self.unknown_keys().next().map_or(Ok(()), |key| Err(unknown_key(key, &self.known)))
    }

    /// A required key that is absent may only have been misspelt.
    fn blame_misspelling(&self, error: ConfigError) -> ConfigError {
        let is_absent = self.known.contains(&error.key.as_str()) && self.get(&error.key).is_none();
        match self.unknown_keys().find(|key| strsim::damerau_levenshtein(key, &error.key) <= 2) {
            Some(misspelt) if is_absent => unknown_key(misspelt, &[error.key.as_str()]),
            _ => error,
        }
    }

    fn variant(&mut self, variants: &'static [&'static str]) -> ConfigResult<&'static str> {
        self.known.push(TAG);
        let tag = self.get(TAG).ok_or_else(|| self.blame_misspelling(ConfigError::missing_field(TAG)))?;
        let tag = tag.value.as_str().ok_or_else(|| ConfigError::custom("expected text in quotes")).under(TAG)?;
        let variant = variants.iter().copied().find(|variant| *variant == tag);
        variant.ok_or_else(|| ConfigError::unknown_variant(tag, variants)).under(TAG)
    }
}

impl<'de> Deserializer<'de> for &mut Table<'de> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ConfigResult<V::Value> {
        self.is_open = true;
        visitor.visit_map(Entries { entries: self.entries.clone().into_iter(), current: None })
    }

    /// Gives the names of the keys, which is how `WrittenKeys` is read.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> ConfigResult<V::Value> {
        visitor.visit_seq(SeqDeserializer::new(self.entries.iter().map(|(key, _)| *key)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ConfigResult<V::Value> {
        self.known.extend(fields.iter().filter(|field| !field.starts_with(FLATTENED)));
        let is_given = |field: &&str| field.starts_with(FLATTENED) || self.get(field).is_some();
        let given: Vec<_> = fields.iter().copied().filter(is_given).collect();
        let settings = visitor.visit_map(Fields { table: self, names: given.into_iter(), current: None });
        settings.map_err(|error| self.blame_misspelling(error))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> ConfigResult<V::Value> {
        let name = Some(self.variant(variants)?);
        visitor.visit_enum(MapAccessDeserializer::new(Variant { name, table: self }))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct tuple tuple_struct map identifier ignored_any
    }
}

/// The fields of a struct that a table gives values to.
struct Fields<'t, 'a> {
    table: &'t mut Table<'a>,
    names: vec::IntoIter<&'static str>,
    /// The field whose value comes next, unless it is flattened.
    current: Option<(&'static str, Reader<'a>)>,
}

impl<'de> MapAccess<'de> for Fields<'_, 'de> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<Option<S::Value>> {
        let Some(name) = self.names.next() else { return Ok(None) };
        self.current = if name.starts_with(FLATTENED) { None } else { self.table.get(name).map(|value| (name, value)) };
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<S::Value> {
        match self.current {
            Some((key, value)) => seed.deserialize(value).under(key),
            None => seed.deserialize(&mut *self.table),
        }
    }
}

/// The variant of a flattened enum, as a map from its name to the table itself.
struct Variant<'t, 'a> {
    name: Option<&'static str>,
    table: &'t mut Table<'a>,
}

impl<'de> MapAccess<'de> for Variant<'_, 'de> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<Option<S::Value>> {
        self.name.take().map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<S::Value> {
        seed.deserialize(&mut *self.table)
    }
}

/// The entries of a table whose keys the user chooses.
struct Entries<'a> {
    entries: vec::IntoIter<(&'a str, Reader<'a>)>,
    current: Option<(&'a str, Reader<'a>)>,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<Option<S::Value>> {
        self.current = self.entries.next();
        self.current.map(|(key, _)| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<S::Value> {
        let (key, value) = self.current.ok_or_else(|| ConfigError::custom("a value was asked for before its key"))?;
        seed.deserialize(value).under(key)
    }
}

struct Items<'a> {
    items: Enumerate<slice::Iter<'a, Value>>,
    list: Reader<'a>,
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = ConfigError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ConfigResult<Option<S::Value>> {
        let Some((index, value)) = self.items.next() else { return Ok(None) };
        seed.deserialize(Reader { value, ..self.list }).map(Some).under(format_args!("[{index}]"))
    }
}
