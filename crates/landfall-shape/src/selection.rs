//! `select` and `drop`. They look only at a file's names, so the table's state never changes what they keep.

use crate::{
    declared::Declared,
    names::{Lookup, loose, signs},
};

#[derive(Debug)]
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
            let renamed = declared.iter().filter(|column| loose(&column.key) == loose(written));
            let names = renamed.flat_map(|column| column.from.clone()).chain([written.clone()]).collect();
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
        !is_dropped && self.selected.as_ref().is_none_or(|entries| names_in(entries).any(is_alike))
    }

    /// Whether a name that came after `earlier` would be kept, and would not change which of those are.
    pub fn is_sure_to_keep(&self, name: &str, earlier: &[String]) -> bool {
        let key = loose(name);
        let is_in = |entries: &[Entry]| names_in(entries).any(|entry| loose(entry) == key);
        let is_selected = |entries| is_in(entries) && earlier.iter().all(|other| loose(other) != key);
        !is_in(&self.dropped) && self.selected.as_deref().is_none_or(is_selected)
    }

    /// Whether each of a file's columns is kept.
    pub fn kept(&self, names: &[String]) -> Vec<bool> {
        if self.keeps_all() {
            return vec![true; names.len()];
        }
        let lookup = Lookup::new(names);
        let selected = self.selected.as_ref().map(|entries| lookup.meant_by(names_in(entries)));
        let dropped = lookup.meant_by(names_in(&self.dropped)).into_iter().enumerate();
        dropped.map(|(place, is_dropped)| !is_dropped && selected.as_ref().is_none_or(|it| it[place])).collect()
    }

    /// Each key, with its entries that name none of a file's columns.
    pub fn unmet(&self, names: &[String]) -> Vec<(&'static str, Vec<&str>)> {
        if self.keeps_all() {
            return Vec::new();
        }
        let lookup = Lookup::new(names);
        let is_unmet = |entry: &&Entry| entry.names.iter().all(|name| lookup.places(name).is_empty());
        let keys = [("select", self.selected.as_deref().unwrap_or_default()), ("drop", &self.dropped[..])];
        keys.map(|(key, entries)| (key, entries.iter().filter(is_unmet).map(|it| it.written.as_str()).collect())).into()
    }
}
