//! Which files below a root are data, and so which folders are worth listing.

mod dates;
mod patterns;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use chrono::NaiveDateTime;
use landfall_core::Patterns;
pub use patterns::PathPatterns;
pub(crate) use patterns::has_wildcard;

use crate::tidy::WORKING_PREFIX;

/// Which files below a root are data.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// One file, named outright. No other rule applies to it. If it turns out to be a folder, the files in it are
    /// taken instead, and the patterns start there.
    pub only: Option<String>,
    /// These patterns apply to the whole path. Each set that is not empty must match.
    pub include: Vec<PathPatterns>,
    pub exclude: PathPatterns,
    /// These patterns apply to the name of each folder and file.
    pub exclude_names: Patterns,
    /// Landfall writes to these folders below the root. They are exact paths, and not patterns.
    pub hidden_folders: Vec<String>,
    pub horizon: Horizon,
}

/// The limits that shorten a listing between full scans.
#[derive(Clone, Debug, Default)]
pub struct Horizon {
    /// A path is listed only if it is greater than this, by its bytes.
    pub after: Option<String>,
    /// A path is listed only if its date tokens name a period that overlaps this one.
    pub dates: Option<RangeInclusive<NaiveDateTime>>,
}

enum Refusal<'a> {
    NotTheOne(&'a str),
    InHiddenFolder(&'a str),
    Working,
    Name(&'a str),
    NotIncluded(&'a PathPatterns),
    Excluded(&'a str),
    NotAfter(&'a str),
}

impl Selection {
    pub fn takes(&self, path: &str) -> bool {
        self.refusal(path, &self.horizon).is_none()
    }

    /// Returns the rule that leaves `path` out, as the end of a sentence.
    pub fn why_not(&self, path: &str) -> Option<String> {
        Some(match self.refusal(path, &self.horizon)? {
            Refusal::NotTheOne(only) => format!("`url` names only {only:?}"),
            Refusal::InHiddenFolder(folder) => format!("it is in {folder:?}, which Landfall itself writes to"),
            Refusal::Working => "it is a file that Landfall is moving or deleting".to_owned(),
            Refusal::Name(name) => format!("the name {name:?} matches `scan.exclude`"),
            Refusal::NotIncluded(patterns) if patterns.matches(self.below_only(path).unwrap_or(path)) => {
                "its date is outside `lookback`, so only a full scan lists it".to_owned()
            }
            Refusal::NotIncluded(patterns) => {
                format!("it matches no `include` pattern of {:?}", patterns.texts().collect::<Vec<_>>())
            }
            Refusal::Excluded(pattern) => format!("it matches the `exclude` pattern {pattern:?}"),
            Refusal::NotAfter(after) => format!("`listing` goes on after {after:?}, so only a full scan lists it"),
        })
    }

    /// Whether `path` is in a folder that Landfall writes to, or is a file that it is moving or deleting.
    pub(crate) fn is_hidden(&self, path: &str) -> bool {
        self.hidden_folder_around(path).is_some() || path.split('/').any(|name| name.starts_with(WORKING_PREFIX))
    }

    pub(crate) fn takes_in_a_full_scan(&self, path: &str) -> bool {
        self.refusal(path, &Horizon::default()).is_none()
    }

    /// Like [`Selection::takes`], but cheaper, for a file whose folder has passed [`Selection::enters`].
    pub(crate) fn takes_once_entered(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let ruled = self.below_only(path).unwrap_or(path);
        self.refusal_by_path(path, ruled, &self.horizon).or_else(|| self.refusal_by_name(name)).is_none()
    }

    /// Whether a file below `folder`, which has no closing `/`, could be taken.
    pub(crate) fn enters(&self, folder: &str) -> bool {
        self.enters_within(folder, &self.horizon)
    }

    pub(crate) fn enters_in_a_full_scan(&self, folder: &str) -> bool {
        self.enters_within(folder, &Horizon::default())
    }

    fn enters_within(&self, folder: &str, Horizon { after, dates }: &Horizon) -> bool {
        let Some(ruled) = self.below_only(folder) else { return false };
        let is_passed = |after: &String| below(folder, after).is_none() && format!("{folder}/") < *after;
        !after.as_ref().is_some_and(is_passed)
            && self.hidden_folder_around(folder).is_none()
            && self.includes().all(|patterns| patterns.may_match_below(ruled, dates.as_ref()))
            && !self.exclude.matches_all_below(ruled)
            && ruled.split_terminator('/').all(|name| self.refusal_by_name(name).is_none())
    }

    /// Whether `include` tells the folders in `folder` apart, so that it pays to list one level at a time.
    pub(crate) fn chooses_among_folders_in(&self, folder: &str) -> bool {
        let ruled = self.below_only(folder).unwrap_or(folder);
        self.includes().any(|patterns| !patterns.spans_folders_below(ruled))
    }

    fn includes(&self) -> impl Iterator<Item = &PathPatterns> {
        self.include.iter().filter(|patterns| !patterns.is_empty())
    }

    /// Returns the part of `path` that patterns apply to.
    fn below_only<'a>(&self, path: &'a str) -> Option<&'a str> {
        self.only.as_ref().map_or(Some(path), |only| below(only, path))
    }

    fn hidden_folder_around(&self, path: &str) -> Option<&str> {
        self.hidden_folders.iter().map(|it| it.trim_end_matches('/')).find(|folder| below(folder, path).is_some())
    }

    fn refusal<'a>(&'a self, path: &'a str, horizon: &'a Horizon) -> Option<Refusal<'a>> {
        let ruled = match (self.below_only(path), &self.only) {
            (Some(""), Some(_)) => return None,
            (None, Some(only)) => return Some(Refusal::NotTheOne(only)),
            (ruled, _) => ruled.unwrap_or(path),
        };
        (self.hidden_folder_around(path).map(Refusal::InHiddenFolder))
            .or_else(|| ruled.split('/').find_map(|name| self.refusal_by_name(name)))
            .or_else(|| self.refusal_by_path(path, ruled, horizon))
    }

    fn refusal_by_name<'a>(&self, name: &'a str) -> Option<Refusal<'a>> {
        if name.starts_with(WORKING_PREFIX) {
            return Some(Refusal::Working);
        }
        self.exclude_names.matches(name).then_some(Refusal::Name(name))
    }

    fn refusal_by_path<'a>(&'a self, path: &str, ruled: &str, horizon: &'a Horizon) -> Option<Refusal<'a>> {
        let misses = |patterns: &&PathPatterns| patterns.matching(ruled, horizon.dates.as_ref()).is_none();
        (horizon.after.as_deref().filter(|after| path <= *after).map(Refusal::NotAfter))
            .or_else(|| self.includes().find(misses).map(Refusal::NotIncluded))
            .or_else(|| self.exclude.matching(ruled, None).map(Refusal::Excluded))
    }
}

/// Returns what follows `folder` in `path`, which is nothing if they are the same.
fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
