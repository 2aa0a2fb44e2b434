//! `select` and `drop`.

use crate::{
    declared::Declared,
    lookup::Lookup,
    names::{loose, signs, without_number},
};

#[derive(Debug, Default)]
pub(crate) struct Selection {
    selected: Option<Vec<Entry>>,
    dropped: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    written: String,
    /// A renamed column can be named as in the file or as in the table.
    names: Vec<String>,
}

fn names_in(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().flat_map(|entry| &entry.names).map(String::as_str)
}

impl Selection {
    pub fn new(select: Option<Vec<String>>, drop: &[String], declared: &[Declared]) -> Self {
        let entry = |written: &String| {
            let is_it =
                |key: &str| loose(key) == loose(written) && (signs(written).is_empty() || signs(key) == signs(written));
            let renamed = declared.iter().filter(|column| is_it(&column.key));
            let mut names: Vec<String> = renamed.flat_map(|column| column.from.clone()).collect();
            // Where `margin` is from `Margin %`, it does not stand for a `Margin` too.
            if !names.iter().any(|from| loose(from) == loose(written)) {
                names.push(written.clone());
            }
            Entry { written: written.clone(), names }
        };
        Self {
            selected: select.map(|names| names.iter().map(entry).collect()),
            dropped: drop.iter().map(entry).collect(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        names_in(self.selected.as_deref().unwrap_or_default()).chain(names_in(&self.dropped))
    }

    pub fn keeps_all(&self) -> bool {
        self.names().next().is_none()
    }

    /// Whether an entry could be a name like `column_4`, which a column has by its place in the file.
    pub fn depends_on_position(&self) -> bool {
        self.names().any(|name| loose(name).ends_with(|last: char| last.is_ascii_digit()))
    }

    /// Whether a column of this name is kept in some files.
    pub fn keeps(&self, name: &str) -> bool {
        let is_alike = |entry: &str| loose(entry) == loose(name);
        let is_dropped = names_in(&self.dropped).any(|entry| is_alike(entry) && signs(entry) == signs(name));
        let could_be = |signed: &str, numbered: &str| {
            !signs(signed).is_empty() && without_number(numbered).is_some_and(|stem| loose(stem) == loose(signed))
        };
        let selects = |entry: &str| is_alike(entry) || could_be(entry, name) || could_be(name, entry);
        !is_dropped && self.selected.as_ref().is_none_or(|entries| names_in(entries).any(selects))
    }

    /// Whether an entry is like `a_2` for the stem `a`, which shows that some files have two such columns.
    pub fn names_a_number_of(&self, stem: &str) -> bool {
        self.names().filter_map(without_number).any(|other| loose(other) == loose(stem))
    }

    /// Whether `select` picks this heading by its signs, as `Margin %` does.
    pub fn selects_by_signs(&self, heading: &str) -> bool {
        let is_it =
            |entry: &str| !signs(entry).is_empty() && signs(entry) == signs(heading) && loose(entry) == loose(heading);
        self.selected.as_ref().is_some_and(|entries| names_in(entries).any(is_it))
    }

    /// Whether a name that came after `earlier` would be kept, and would not change which of those are.
    pub fn is_sure_to_keep(&self, name: &str, earlier: &[String]) -> bool {
        let key = loose(name);
        let is_in = |entries: &[Entry]| names_in(entries).any(|entry| loose(entry) == key);
        let is_selected = |entries| is_in(entries) && earlier.iter().all(|other| loose(other) != key);
        !is_in(&self.dropped) && self.selected.as_deref().is_none_or(is_selected)
    }

    /// Whether each of a file's columns is kept.
    pub fn kept(&self, lookup: &Lookup<'_>) -> Vec<bool> {
        let selected = self.selected.as_ref().map(|entries| lookup.meant_by(names_in(entries)));
        let dropped = lookup.meant_by(names_in(&self.dropped)).into_iter().enumerate();
        dropped.map(|(place, is_dropped)| !is_dropped && selected.as_ref().is_none_or(|it| it[place])).collect()
    }

    /// Each key, with its entries that name none of a file's columns.
    pub fn unmet(&self, lookup: &Lookup<'_>) -> Vec<(&'static str, Vec<&str>)> {
        let is_unmet = |entry: &&Entry| entry.names.iter().all(|name| lookup.places(name).is_empty());
        let keys = [("select", self.selected.as_deref().unwrap_or_default()), ("drop", &self.dropped[..])];
        keys.map(|(key, entries)| (key, entries.iter().filter(is_unmet).map(|it| it.written.as_str()).collect())).into()
    }
}
