//! Applies the keys `select` and `drop` to a file's columns.

use crate::{
    declared::Declared,
    lookup::Lookup,
    names::{loose, symbols, without_number},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    selected: Option<Vec<Entry>>,
    dropped: Vec<Entry>,
}

#[derive(Clone, Debug)]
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
            let is_it = |key: &str| {
                loose(key) == loose(written) && (symbols(written).is_empty() || symbols(key) == symbols(written))
            };
            let renamed = declared.iter().filter(|column| is_it(&column.key));
            let mut names: Vec<String> = renamed.flat_map(|column| column.from.clone()).collect();
            // If `margin` is renamed from `Margin %`, it does not also refer to a `Margin`.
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

    /// Leaves out a column that no key of the config names for that, so a file may lack it without a notice.
    pub fn leave_out(&mut self, name: &str) {
        self.dropped.push(Entry { written: String::new(), names: vec![name.to_owned()] });
    }

    /// Lets a file lack the columns of `drop` without a notice.
    pub fn expect_dropped_to_be_gone(&mut self) {
        self.dropped.iter_mut().for_each(|entry| entry.written.clear());
    }

    /// Tells whether `drop` may mean a column of this name.
    pub fn drops(&self, name: &str) -> bool {
        names_in(&self.dropped).any(|entry| loose(entry) == loose(name))
    }

    /// Tells whether `select` names the column.
    pub fn asks_for(&self, name: &str) -> bool {
        self.selected.is_some() && self.keeps(name)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        names_in(self.selected.as_deref().unwrap_or_default()).chain(names_in(&self.dropped))
    }

    pub fn keeps_all(&self) -> bool {
        self.names().next().is_none()
    }

    /// Tells whether an entry could be a name like `column_4`, which a column gets from its position in the file.
    pub fn depends_on_position(&self) -> bool {
        self.names().any(|name| loose(name).ends_with(|last: char| last.is_ascii_digit()))
    }

    /// Tells whether a column of this name is kept in some files.
    pub fn keeps(&self, name: &str) -> bool {
        let is_alike = |entry: &str| loose(entry) == loose(name);
        let is_dropped = names_in(&self.dropped).any(|entry| is_alike(entry) && symbols(entry) == symbols(name));
        let could_be = |signed: &str, numbered: &str| {
            !symbols(signed).is_empty() && without_number(numbered).is_some_and(|stem| loose(stem) == loose(signed))
        };
        let selects = |entry: &str| is_alike(entry) || could_be(entry, name) || could_be(name, entry);
        !is_dropped && self.selected.as_ref().is_none_or(|entries| names_in(entries).any(selects))
    }

    /// Tells whether an entry is like `a_2` for the stem `a`, which shows that some files have two such columns.
    pub fn names_a_number_of(&self, stem: &str) -> bool {
        self.names().filter_map(without_number).any(|other| loose(other) == loose(stem))
    }

    /// Tells whether `select` picks this heading by its symbols, as `Margin %` does.
    pub fn selects_by_symbols(&self, heading: &str) -> bool {
        let is_it = |entry: &str| {
            !symbols(entry).is_empty() && symbols(entry) == symbols(heading) && loose(entry) == loose(heading)
        };
        self.selected.as_ref().is_some_and(|entries| names_in(entries).any(is_it))
    }

    /// Tells whether a name that came after `earlier` would be kept, without changing which of those are kept.
    pub fn is_sure_to_keep(&self, name: &str, earlier: &[String]) -> bool {
        let key = loose(name);
        let is_in = |entries: &[Entry]| names_in(entries).any(|entry| loose(entry) == key);
        let is_selected = |entries| is_in(entries) && earlier.iter().all(|other| loose(other) != key);
        !is_in(&self.dropped) && self.selected.as_deref().is_none_or(is_selected)
    }

    /// Tells for each of a file's columns whether it is kept.
    pub fn kept(&self, lookup: &Lookup<'_>) -> Vec<bool> {
        let selected = self.selected.as_ref().map(|entries| lookup.meant_by(names_in(entries)));
        let dropped = lookup.meant_by(names_in(&self.dropped)).into_iter().enumerate();
        dropped.map(|(place, is_dropped)| !is_dropped && selected.as_ref().is_none_or(|it| it[place])).collect()
    }

    /// Lists each key with those of its entries that name none of a file's columns.
    pub fn unmet(&self, lookup: &Lookup<'_>) -> Vec<(&'static str, Vec<&str>)> {
        let is_unmet =
            |entry: &&Entry| !entry.written.is_empty() && entry.names.iter().all(|name| lookup.places(name).is_empty());
        let keys = [("select", self.selected.as_deref().unwrap_or_default()), ("drop", &self.dropped[..])];
        keys.map(|(key, entries)| (key, entries.iter().filter(is_unmet).map(|it| it.written.as_str()).collect())).into()
    }
}
