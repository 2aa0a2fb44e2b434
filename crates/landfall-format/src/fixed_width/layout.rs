//! Describes the types of record in a file, from `widths` and `names` or else from each entry of `layouts`.

use std::{iter::successors, ops::RangeInclusive};

use landfall_core::{
    Result,
    options::{AtKey, ConfigResult, Text, TextList, UnderKey, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// This column holds the `_row` of a record's parent.
const PARENT_ROW: &str = "_parent_row";

/// An entry of `layouts`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct LayoutSettings {
    widths: Value,
    names: Option<TextList>,
    prefix: Text,
    parent: Option<Text>,
}

/// The keys that bear on every layout.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) max_width: usize,
    pub(super) columns: usize,
    pub(super) skip_trailing: bool,
}

#[derive(Debug)]
pub(super) struct Layout {
    /// The layout that `widths` gives has no name, and applies to every record.
    pub(super) name: Option<String>,
    pub(super) prefix: String,
    /// The widths of the fields exclude a last `"*"`.
    pub(super) widths: Vec<usize>,
    /// One more column takes the rest of the record.
    pub(super) has_rest: bool,
    /// A record may have these lengths.
    pub(super) lengths: RangeInclusive<usize>,
    pub(super) names: Option<Vec<String>>,
    pub(super) parent: Option<usize>,
    /// These layouts have this one as an ancestor.
    pub(super) descendants: Vec<usize>,
}

impl Layout {
    pub(super) fn resolve(widths: &Value, names: Option<&TextList>, bounds: Bounds) -> ConfigResult<Self> {
        let (widths, has_rest) = parse_widths(widths, bounds).at("widths")?;
        let names = names.map(|TextList(names)| names.clone());
        let count = widths.len() + usize::from(has_rest);
        if let Some(names) = names.as_ref().filter(|names| names.len() != count) {
            return Err(invalid("names", format!("expected {count}, one for each width, found {}", names.len())));
        }
        let width = widths.iter().fold(0, |sum: usize, width| sum.saturating_add(*width));
        let excess = match (has_rest, bounds.skip_trailing) {
            (true, _) => bounds.max_width,
            (false, true) => usize::MAX,
            (false, false) => 0,
        };
        let prefix = String::new();
        let lengths = width..=width.saturating_add(excess);
        Ok(Self { name: None, prefix, widths, has_rest, lengths, names, parent: None, descendants: Vec::new() })
    }

    /// Checks the entries of `layouts`.
    pub(super) fn resolve_named(entries: &[(String, LayoutSettings)], bounds: Bounds) -> ConfigResult<Vec<Self>> {
        let names: Vec<&str> = entries.iter().map(|(name, _)| name.as_str()).collect();
        let mut layouts: Vec<Self> = Vec::new();
        for (name, settings) in entries {
            let layout = Self::resolve(&settings.widths, settings.names.as_ref(), bounds).under(name)?;
            let prefix = settings.prefix.0.clone();
            if let Some(other) = layouts.iter().position(|other| other.prefix == prefix) {
                return Err(invalid("prefix", format!("`{}` has the same one", names[other])).under(name));
            } else if prefix.chars().count() > *layout.lengths.end() {
                return Err(
                    invalid("prefix", "it is longer than the record; the widths include the prefix").under(name)
                );
            }
            let parent = settings.parent.as_ref().map(|Text(parent)| {
                let problem = format!("there is no layout `{parent}`; expected one of `{}`", names.join("`, `"));
                names.iter().position(|other| other == parent).ok_or_else(|| invalid("parent", problem))
            });
            layouts.push(Self { name: Some(name.clone()), prefix, parent: parent.transpose().under(name)?, ..layout });
        }
        for (index, name) in names.iter().enumerate() {
            let ancestors = successors(layouts[index].parent, |ancestor| layouts[*ancestor].parent);
            for ancestor in ancestors.take(names.len()).collect::<Vec<_>>() {
                if ancestor == index {
                    return Err(invalid("parent", "the parents lead back to this layout").under(name));
                }
                layouts[ancestor].descendants.push(index);
            }
        }
        Ok(layouts)
    }

    #[inline]
    pub(super) fn has_prefix(&self, record: &[u8]) -> bool {
        // A prefix is a byte or two, which is too little to call `memcmp` for.
        record.len() >= self.prefix.len() && self.prefix.bytes().zip(record).all(|(wanted, found)| wanted == *found)
    }

    /// Returns the least length of a record.
    pub(super) fn width(&self) -> usize {
        *self.lengths.start()
    }

    pub(super) fn count(&self) -> usize {
        self.widths.len() + usize::from(self.has_rest)
    }

    /// Returns the column names of the layout's part. `headings` may be fewer than the columns.
    pub(super) fn columns(&self, headings: &[String]) -> Vec<String> {
        let given = self.names.as_deref().unwrap_or(headings);
        let name = |index: usize| {
            let given = given.get(index).filter(|name| !name.trim().is_empty());
            given.cloned().unwrap_or_else(|| format!("column_{}", index + 1))
        };
        (0..self.count()).map(name).chain(self.parent.map(|_| PARENT_ROW.to_owned())).collect()
    }

    /// Returns the layout's keys as the config has them.
    pub(super) fn keys(&self, all: &[Self]) -> Map<String, Value> {
        let widths = self.widths.iter().map(|width| Value::from(*width)).chain(self.has_rest.then(|| "*".into()));
        let keys = [
            ("prefix", self.name.as_ref().map(|_| self.prefix.as_str().into())),
            ("widths", Some(widths.collect::<Value>())),
            ("names", self.names.as_deref().map(Value::from)),
            ("parent", self.parent.map(|parent| all[parent].name.clone().into())),
        ];
        keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// Returns the fixed widths, and whether `"*"` follows them.
fn parse_widths(given: &Value, bounds: Bounds) -> Result<(Vec<usize>, bool), String> {
    const EXPECTED: &str =
        "expected a list of numbers from 1 up, of which the last may be \"*\", such as [4, 10, \"*\"]";
    let items = given.as_array().filter(|items| !items.is_empty()).ok_or(EXPECTED)?;
    if items.len() > bounds.columns {
        return Err(format!("there are {} columns; if that is intended, raise limits.columns", items.len()));
    }
    let has_rest = items.last().is_some_and(|last| last == "*");
    let width = |item: &Value| match item.as_u64().and_then(|width| usize::try_from(width).ok()) {
        None | Some(0) => Err(EXPECTED.to_owned()),
        Some(width) if width > bounds.max_width => {
            Err(format!("{width} is over {}; if that is intended, raise format.max_width", bounds.max_width))
        }
        Some(width) => Ok(width),
    };
    Ok((items[..items.len() - usize::from(has_rest)].iter().map(width).collect::<Result<_, _>>()?, has_rest))
}
