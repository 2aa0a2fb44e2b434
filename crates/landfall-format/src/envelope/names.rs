//! Reads the key `common_paths`, and names its columns.
//!
//! A name depends on the config and on what the table already calls the value, and never on the file in hand.

use landfall_core::{
    FileLayout,
    options::{Text, TextList},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{outline::Notation, words};
use crate::memory::Memory;

/// This stands in `common_paths` for all the values around the records.
pub(super) const ALL: &str = "*";
/// This prefix goes before the name of a record's own field where a common value has that name.
pub(crate) const OWN_PREFIX: &str = "record/";
pub(crate) const GIVES_WAY: &str = "Some records have a field with the name of a common value. Its column has \"record\" \
                                    before that name; format.common_paths can give the common value another.";
/// This fact of a layout gives each path's column.
const COMMON_NAMES: &str = "common_names";

/// One path, a list of them, or a table of them under the names of their columns.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path, a list of paths, or a table of names and paths")]
pub(crate) enum CommonKey {
    Listed(TextList),
    Named(Map<String, Value>),
}

/// The name that a path's column is given, if it is given one, and the path.
type NamedPath = (Option<String>, String);

impl CommonKey {
    /// Returns whether the key asks for all values, and its other paths, each with any name that it is given.
    pub(crate) fn entries(&self) -> Result<(bool, Vec<NamedPath>), String> {
        let named = |(name, path): (&String, &Value)| match Text::deserialize(path) {
            Ok(_) if name.trim().is_empty() => Err("a column needs a name".to_owned()),
            Ok(path) => Ok((Some(name.clone()), path.0)),
            Err(_) => Err(format!("{name} needs a path in quotes")),
        };
        let mut entries: Vec<_> = match self {
            Self::Listed(paths) => paths.0.iter().map(|path| (None, path.clone())).collect(),
            Self::Named(table) => table.iter().map(named).collect::<Result<_, _>>()?,
        };
        let count = entries.len();
        entries.retain(|(_, path)| path.trim() != ALL);
        Ok((entries.len() < count, entries))
    }
}

/// What the column of one common path could be called.
#[derive(Clone, Debug)]
pub(crate) struct CommonName {
    pub(crate) given: Option<String>,
    /// The whole path is unique.
    pub(crate) path: String,
    pub(crate) last: String,
    /// These are the path's last two names, with `/` between them.
    pub(crate) last_two: Option<String>,
    /// The same value has this name among the values around the records, where the path shows that.
    pub(crate) around: Option<String>,
}

/// The columns of `common_paths`, for one file.
#[derive(Clone, Debug, Default)]
pub(crate) struct CommonNames {
    paths: Vec<CommonName>,
    /// Each path's column has a name here.
    pub(crate) columns: Vec<String>,
}

impl CommonNames {
    pub(crate) fn new(paths: Vec<CommonName>) -> Self {
        let columns = paths.iter().map(|path| default_name(path, &paths, true)).collect();
        Self { paths, columns }
    }

    /// Gives these paths under the names that they have in the tables of a feed.
    pub(crate) fn in_feed(&self, notation: Notation, memory: &Memory) -> Self {
        let layouts = || memory.of_format(notation.name());
        let is_in_old_table = |name: &&String| memory.tables_without_layout.iter().any(|table| table.contains(name));
        let settled = |path: &CommonName| {
            let remembered = layouts().find_map(|layout| layout.facts.get(COMMON_NAMES)?.get(&path.path)?.as_str());
            let old = [Some(&path.path), path.last_two.as_ref(), Some(&path.last)].into_iter().flatten();
            path.given
                .as_deref()
                .or(remembered)
                .or(old.into_iter().find(is_in_old_table).map(String::as_str))
                .map(String::from)
        };
        // Where tables have been filled without a path, its last name may be that of a column of the records.
        let is_new_feed = layouts().next().is_none();
        let mut columns = Vec::new();
        for path in &self.paths {
            let name = settled(path).unwrap_or_else(|| default_name(path, &self.paths, is_new_feed));
            columns.push(if columns.contains(&name) { path.path.clone() } else { name });
        }
        Self { paths: self.paths.clone(), columns }
    }

    /// Adds to a layout what keeps these names for later files.
    pub(crate) fn note_in(&self, layout: &mut FileLayout) {
        for (path, column) in self.paths.iter().zip(&self.columns) {
            if let Value::Object(names) = layout.facts.entry(COMMON_NAMES).or_insert_with(|| Map::new().into()) {
                names.insert(path.path.clone(), column.as_str().into());
            }
        }
    }

    /// Tells whether a record's field of this name would be taken for one of these columns.
    pub(crate) fn has(&self, name: &[u8]) -> bool {
        let plain = |byte: &u8| if b"/ -".contains(byte) { b'_' } else { byte.to_ascii_lowercase() };
        let is_like = |column: &String| column.as_bytes().iter().map(plain).eq(name.iter().map(plain));
        self.columns.iter().any(|column| column.len() == name.len() && is_like(column))
    }

    /// Tells whether a value around the records is already that of one of these columns.
    pub(crate) fn covers(&self, around: &str) -> bool {
        self.paths.iter().any(|path| path.around.as_deref() == Some(around))
            || self.columns.iter().any(|it| it == around)
    }

    /// Returns the value of `common_paths` that asks for these columns, and for all other values if `has_all`.
    pub(crate) fn in_effect(&self, written: impl Iterator<Item = String>, has_all: bool) -> Value {
        let written = written.chain(has_all.then(|| ALL.to_owned()));
        if self.paths.iter().all(|path| path.given.is_none()) {
            return written.collect();
        }
        self.columns.iter().cloned().chain([ALL.to_owned()]).zip(written).collect()
    }
}

fn default_name(path: &CommonName, all: &[CommonName], may_be_short: bool) -> String {
    let others = || all.iter().filter(|other| other.path != path.path);
    if let Some(given) = &path.given {
        given.clone()
    } else if may_be_short && !words::is_usual_field(&path.last) && others().all(|other| other.last != path.last) {
        path.last.clone()
    } else if others().all(|other| (&other.last, &other.last_two) != (&path.last, &path.last_two)) {
        path.last_two.clone().unwrap_or_else(|| format!("common/{}", path.last))
    } else {
        path.path.clone()
    }
}
