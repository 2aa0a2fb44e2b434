//! Which column of a table each of a file's names fills.
//!
//! Names are paired with columns in rounds, from the exact spelling to the loosest, and each column is taken once.
//! So more columns never leave a name unmatched that had a column, and the order of a file's names matters only
//! among names that no round can tell apart.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use landfall_core::{Column, ColumnType, Origin};

use crate::{
    Profile, Shape,
    declared::Declared,
    names::{RESCUED, numbered, snake, squashed},
    own::Shown,
};

/// A table's columns, each with its entry in the config.
pub(crate) struct Targets<'a> {
    shape: &'a Shape,
    pub columns: &'a [Column],
    pub declared: Vec<Option<&'a Arc<Declared>>>,
    /// The entries of the config that the table has no column for.
    pub unplaced: Vec<&'a Declared>,
}

/// What becomes of one of a file's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// It fills the column at this index.
    Column(usize),
    /// The table has no column for it.
    New,
    /// `select` or `drop` leave it out.
    LeftOut,
}

impl<'a> Targets<'a> {
    pub fn new(shape: &'a Shape, columns: &'a [Column]) -> Self {
        let entries = &*shape.declared;
        let mut pairs = Pairing::new(vec![Link::New; entries.len()], columns);
        pairs.round(|entry| Some(&entries[entry].name), |column| Some(&columns[column].name));
        for fold in [str::to_lowercase, snake, squashed] {
            pairs.round(|entry| folded(fold, &entries[entry].name), |column| folded(fold, &columns[column].name));
        }
        pairs.round(
            |entry| entries[entry].from.is_empty().then_some(&entries[entry].key),
            |column| Some(&columns[column].name_in_file),
        );
        let (mut declared, mut unplaced) = (vec![None; columns.len()], Vec::new());
        for (entry, link) in entries.iter().zip(pairs.links) {
            match link {
                Link::Column(column) => declared[column] = Some(entry),
                _ => unplaced.push(&**entry),
            }
        }
        Self { shape, columns, declared, unplaced }
    }

    /// The name in a file that fills a column before any other can.
    pub fn spelling(&self, column: usize) -> &'a str {
        self.declared_from(column).unwrap_or(&self.columns[column].name_in_file)
    }

    /// The link of each of a file's names.
    pub fn link(&self, names: &[String]) -> Vec<Link> {
        let kept = self.shape.selection.kept(names).into_iter();
        let links = kept.map(|is_kept| if is_kept { Link::New } else { Link::LeftOut }).collect();
        let mut pairs = Pairing::new(links, self.columns);
        let exact = |name: usize| Some(names[name].as_str());
        pairs.round(exact, |column| self.declared_from(column));
        pairs.round(exact, |column| Some(self.spelling(column)));
        for fold in [snake, squashed] {
            let loose = |name: usize| folded(fold, &names[name]);
            pairs.round(loose, |column| folded(fold, self.declared_from(column)?));
            pairs.round(loose, |column| folded(fold, self.spelling(column)));
            pairs.round(loose, |column| folded(fold, &self.columns[column].name));
        }
        if pairs.is_open() {
            let numbered = numbered(names);
            pairs.round(|name| Some(numbered[name].clone()), |column| self.chosen_name(column).map(snake));
        }
        keep_repeats_in_order(names, &mut pairs.links);
        pairs.links
    }

    /// For each column, the index of each file that fills it, and what that file has there.
    pub fn shown_by<'p>(&self, profiles: &[&'p Profile]) -> Vec<Vec<(usize, Shown<'p>)>> {
        let mut files = vec![Vec::new(); self.columns.len()];
        for (file, profile) in profiles.iter().enumerate() {
            for (link, shown) in self.link(&profile.names).into_iter().zip(profile.shown()) {
                if let Link::Column(column) = link {
                    files[column].push((file, shown));
                }
            }
        }
        files
    }

    /// The first required column that a file with these names and links lacks.
    pub fn absent_required(&self, names: &[String], links: &[Link]) -> Option<&'a Declared> {
        if self.unplaced.iter().any(|entry| entry.required) {
            let columns = self.with_unplaced();
            let targets = Targets::new(self.shape, &columns);
            let absent = targets.first_absent_required(&targets.link(names))?;
            return self.shape.declared.iter().map(|entry| &**entry).find(|entry| entry.key == absent.key);
        }
        self.first_absent_required(links)
    }

    /// The table's columns, then an undecided one for each entry of the config that it has none for.
    pub fn with_unplaced(&self) -> Vec<Column> {
        let unplaced = self.unplaced.iter().map(|entry| undecided(entry.name.clone(), entry.source()));
        self.columns.iter().cloned().chain(unplaced).collect()
    }

    fn first_absent_required(&self, links: &[Link]) -> Option<&'a Declared> {
        let mut entries = self.declared.iter().enumerate().filter_map(|(column, entry)| Some((column, &**(*entry)?)));
        entries
            .find(|(column, entry)| entry.required && !links.contains(&Link::Column(*column)))
            .map(|(_, entry)| entry)
    }

    fn declared_from(&self, column: usize) -> Option<&'a str> {
        self.declared[column]?.from.first().map(String::as_str)
    }

    /// A name that a person gave, who may have meant "the second `a`" by `a_2`.
    fn chosen_name(&self, column: usize) -> Option<&'a str> {
        let foreign = (self.columns[column].origin == Origin::Table).then_some(self.columns[column].name.as_str());
        self.declared[column].map(|entry| entry.source()).or(foreign)
    }
}

/// A column that is still to be given a type.
pub(crate) fn undecided(name: String, name_in_file: &str) -> Column {
    Column { name_in_file: name_in_file.to_owned(), ..Column::new(name, ColumnType::Text, Origin::Undecided) }
}

fn folded(fold: fn(&str) -> String, name: &str) -> Option<String> {
    Some(fold(name)).filter(|key| !key.is_empty())
}

/// Repeats of one name fill their columns in the table's order, whichever rounds found those columns.
fn keep_repeats_in_order(names: &[String], links: &mut [Link]) {
    let linked = |(place, link): (usize, &Link)| match link {
        Link::Column(column) => Some((names[place].as_str(), place, *column)),
        _ => None,
    };
    let mut by_place: Vec<_> = links.iter().enumerate().filter_map(linked).collect();
    if by_place.is_sorted_by_key(|(_, _, column)| *column) {
        return;
    }
    by_place.sort_unstable();
    let mut by_column = by_place.clone();
    by_column.sort_unstable_by_key(|(name, _, column)| (*name, *column));
    for ((_, place, _), (_, _, column)) in by_place.into_iter().zip(by_column) {
        links[place] = Link::Column(column);
    }
}

struct Pairing {
    links: Vec<Link>,
    taken: Vec<bool>,
}

impl Pairing {
    fn new(links: Vec<Link>, columns: &[Column]) -> Self {
        Self { links, taken: columns.iter().map(|column| column.name == RESCUED).collect() }
    }

    fn is_open(&self) -> bool {
        self.links.contains(&Link::New) && self.taken.contains(&false)
    }

    /// Pairs each name that is still new with the first free column that has the same key.
    fn round<K: Hash + Eq>(&mut self, name_key: impl Fn(usize) -> Option<K>, column_key: impl Fn(usize) -> Option<K>) {
        if !self.is_open() {
            return;
        }
        let mut free: HashMap<K, Vec<usize>> = HashMap::new();
        for column in (0..self.taken.len()).rev().filter(|column| !self.taken[*column]) {
            if let Some(key) = column_key(column) {
                free.entry(key).or_default().push(column);
            }
        }
        if free.is_empty() {
            return;
        }
        for (name, link) in self.links.iter_mut().enumerate().filter(|(_, link)| **link == Link::New) {
            if let Some(column) = name_key(name).and_then(|key| free.get_mut(&key)?.pop()) {
                *link = Link::Column(column);
                self.taken[column] = true;
            }
        }
    }
}
