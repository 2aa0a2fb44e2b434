//! Tables whose keys the user chooses, and lists of tables.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{
        Error, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::error::{ConfigResult, unknown_key};

/// The entries of a table such as `sources` or `columns`, in the config's order.
#[derive(Clone, Debug, JsonSchema)]
pub struct Named<T>(#[schemars(with = "BTreeMap<String, T>")] pub Vec<(String, T)>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Named<T> {
    /// Puts these entries in the places of those of `base` that have their names, and the others at its end.
    #[must_use]
    pub fn over(self, mut base: Self) -> Self {
        for (name, entry) in self.0 {
            match base.0.iter_mut().find(|(other, _)| *other == name) {
                Some((_, replaced)) => *replaced = entry,
                None => base.0.push((name, entry)),
            }
        }
        base
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for NamedVisitor<T> {
    type Value = Named<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of keys")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Named<T>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Named)
    }
}

/// A table or a list of tables. `T` must have `deny_unknown_fields`, and no flattened field.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    /// Gives each table with its own key, if `key` is that of them all.
    pub fn with_keys(self, key: &str) -> Vec<(String, T)> {
        match self {
            Self::One(table) => vec![(key.to_owned(), table)],
            Self::Many(tables) => (0..).map(|index| format!("{key}[{index}]")).zip(tables).collect(),
        }
    }
}

// An untagged enum's derived code would hide what is wrong inside a table.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor(PhantomData))
    }
}

struct OneOrManyVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrManyVisitor<T> {
    type Value = OneOrMany<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of keys, or a list of them")
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Self::Value, E> {
        Err(E::custom("this must be a table of keys"))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(OneOrMany::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(OneOrMany::Many)
    }
}

/// A flattened field of this type gets the names of the keys in its table. It serves where one value decides which
/// other keys apply, as `type` does in `format`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct WrittenKeys(Vec<String>);

impl WrittenKeys {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Gives the first of `keys` that is written.
    pub fn first_of<'a>(&self, keys: &[&'a str]) -> Option<&'a str> {
        keys.iter().copied().find(|key| self.iter().any(|written| written == *key))
    }

    /// Refuses as unknown any key that is not among `known`.
    pub fn allow_only(&self, known: &[&str]) -> ConfigResult<()> {
        self.iter().find(|key| !known.contains(key)).map_or(Ok(()), |key| Err(unknown_key(key, known)))
    }
}
