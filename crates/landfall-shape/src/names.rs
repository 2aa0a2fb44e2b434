//! Turns a name in a file into the name of a column.

use std::collections::{HashMap, HashSet};

use landfall_core::AuditColumn;
use schemars::JsonSchema;
use serde::Deserialize;

/// This column links a record to its parent. Like the audit columns, it keeps its leading `_`.
const PARENT_ROW: &str = "_parent_row";
/// This column takes the values that did not fit their own. No name in a file fills it.
pub(crate) const RESCUED: &str = "_rescued";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NameStyle {
    #[default]
    Snake,
    Original,
}

impl NameStyle {
    pub fn spell(self, name: &str) -> String {
        match self {
            Self::Snake if name != PARENT_ROW => snake(name),
            Self::Snake | Self::Original => name.to_owned(),
        }
    }

    /// Returns the name that the file's column at `position`, counted from 0, gets unless it clashes with another.
    pub fn natural(self, name: &str, position: usize) -> String {
        let spelled = self.spell(name);
        if spelled.trim().is_empty() { format!("column_{}", position + 1) } else { spelled }
    }
}

pub(crate) fn snake(name: &str) -> String {
    join_words(name, |_, _| true)
}

/// Removes a name's case and spacing. Digits stay apart, since `q_1_12` and `q_11_2` are different names.
pub(crate) fn squashed(name: &str) -> String {
    join_words(name, |before, after| before.is_numeric() && after.is_numeric())
}

fn join_words(name: &str, stay_apart: impl Fn(char, char) -> bool) -> String {
    let mut joined = String::with_capacity(name.len());
    for word in name.split(|letter: char| !letter.is_alphanumeric()) {
        if joined.chars().next_back().zip(word.chars().next()).is_some_and(|(last, next)| stay_apart(last, next)) {
            joined.push('_');
        }
        if word.is_ascii() {
            let start = joined.len();
            joined.push_str(word);
            joined[start..].make_ascii_lowercase();
            continue;
        }
        // Lowering `İ` also gives a combining dot, which is no letter.
        joined.extend(word.chars().flat_map(char::to_lowercase).filter(|letter| letter.is_alphanumeric()));
    }
    joined
}

/// Returns a name's symbols, which tell `Sales %` from `Sales $`.
pub(crate) fn symbols(name: &str) -> String {
    name.chars().filter(|sign| !sign.is_alphanumeric() && !" _-".contains(*sign)).collect()
}

/// Removes a name's case, spacing and symbols, unless that would leave nothing.
pub(crate) fn loose(name: &str) -> String {
    Some(squashed(name)).filter(|key| !key.is_empty()).unwrap_or_else(|| name.to_owned())
}

/// Strips a numeric suffix, so that `a_2` gives `a`.
pub(crate) fn without_number(name: &str) -> Option<&str> {
    name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(stem, _)| stem)
}

/// Appends `_2`, `_3` and so on to each of `wanted` that clashes with an earlier one, with `taken` or with a reserved
/// name, ignoring case. A suffixed name never takes one that a later column already has.
pub(crate) fn make_distinct<'a>(wanted: &mut [String], taken: impl Iterator<Item = &'a str>) {
    let audit = AuditColumn::ALL.map(AuditColumn::name);
    let mut taken: HashSet<String> = taken.chain(audit).chain([RESCUED]).map(str::to_lowercase).collect();
    let clashing: Vec<&mut String> = wanted.iter_mut().filter(|name| !taken.insert(name.to_lowercase())).collect();
    let mut last_suffixes: HashMap<String, usize> = HashMap::new();
    for name in clashing {
        let suffix = last_suffixes.entry(name.to_lowercase()).or_insert(1);
        *name = loop {
            *suffix += 1;
            let candidate = format!("{name}_{suffix}");
            if taken.insert(candidate.to_lowercase()) {
                break candidate;
            }
        };
    }
}

/// Finds the position of each of `names` in `known`. The second `a` of one list matches the second `a` of the other.
pub(crate) fn locate(names: &[String], known: &[String]) -> Vec<Option<usize>> {
    if known.starts_with(names) {
        return (0..names.len()).map(Some).collect();
    }
    let mut places: HashMap<&str, Vec<usize>> = HashMap::with_capacity(known.len());
    for (place, name) in known.iter().enumerate().rev() {
        places.entry(name).or_default().push(place);
    }
    names.iter().map(|name| places.get_mut(name.as_str())?.pop()).collect()
}
