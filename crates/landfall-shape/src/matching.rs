//! Decides which column of a table each of a file's names fills.
//!
//! Names are paired with columns in rounds, from the exact spelling to the loosest, and each column is taken once.
//! So more columns never leave a name unmatched that had a column, and the order of a file's names matters only
//! among names that no round can tell apart.

use std::{cell::OnceCell, collections::HashMap, hash::Hash, sync::Arc};

use landfall_core::{Column, ColumnType, Origin};

use crate::{
    Profile, Shape,
    declared::Declared,
    lookup::Lookup,
    names::{NameStyle, RESCUED, snake, squashed, symbols},
    outlines::Outlines,
    own_types::ColumnProfile,
};

/// A table's columns, each with its entry in the config.
pub(crate) struct Targets<'a> {
    shape: &'a Shape,
    pub columns: &'a [Column],
    pub declared: Vec<Option<&'a Arc<Declared>>>,
    /// The table has no column for these entries of the config.
    pub unplaced: Vec<&'a Declared>,
    /// The table has this many of `columns`. The rest stand for entries that no file has filled yet.
    placed: usize,
    /// The outlines of `columns` are made when they are first needed, unless they are given.
    pub outlines: OnceCell<Arc<Outlines>>,
}

/// What becomes of one of a file's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// The name fills the column at this index.
    Column(usize),
    /// The table has no column for the name.
    New,
    /// The name is left out by `select` or `drop`.
    LeftOut,
}

impl<'a> Targets<'a> {
    pub fn new(shape: &'a Shape, columns: &'a [Column]) -> Self {
        let entries = &*shape.declared;
        let candidates = if entries.is_empty() { Vec::new() } else { (0..columns.len()).collect() };
        let mut pairs = Pairing::new(vec![Link::New; entries.len()], columns, candidates);
        // A key such as `Margin %` is a heading, and its column need not be the one called `margin`.
        let heading = |entry: usize| Some(&entries[entry]).filter(|it| it.key != it.name).map(|it| &it.key);
        pairs.round(heading, |column| Some(&columns[column].name_in_file));
        pairs.round(|entry| Some(&entries[entry].name), |column| Some(&columns[column].name));
        for fold in [str::to_lowercase, snake, squashed] {
            pairs.round(|entry| folded(fold, &entries[entry].name), |column| folded(fold, &columns[column].name));
        }
        pairs.round(
            |entry| entries[entry].from.is_empty().then_some(&entries[entry].key),
            |column| Some(&columns[column].name_in_file),
        );
        let mut declared = vec![None; columns.len()];
        let mut unplaced = Vec::new();
        for (entry, link) in entries.iter().zip(pairs.links) {
            match link {
                Link::Column(column) => declared[column] = Some(entry),
                _ => unplaced.push(&**entry),
            }
        }
        Self { shape, columns, declared, unplaced, placed: columns.len(), outlines: OnceCell::new() }
    }

    /// Takes the outlines that have been made of these same columns.
    pub fn with_outlines(self, outlines: &Arc<Outlines>) -> Self {
        Self { outlines: OnceCell::from(outlines.clone()), ..self }
    }

    /// Lists, in order, the only columns that a file with these names can fill or clash with, but for declared ones.
    pub fn near(&self, names: &[String]) -> Vec<usize> {
        self.outlines.get_or_init(|| Arc::new(Outlines::of(self.columns))).near(names)
    }

    /// Makes the targets for the columns that [`Self::with_unplaced`] gave.
    pub fn extended<'b>(&self, columns: &'b [Column]) -> Targets<'b>
    where
        'a: 'b,
    {
        Targets { placed: self.columns.len(), ..Targets::new(self.shape, columns) }
    }

    /// Makes a lookup that resolves the config's names among a file's names.
    pub fn lookup<'n>(&self, names: &'n [String]) -> Lookup<'n> {
        let Shape { name_style, selection, .. } = self.shape;
        let headed = self.near(names).into_iter().filter(|column| self.awaited_name(*column).is_none());
        Lookup::beside(
            *name_style,
            names,
            &headed.map(|column| self.columns[column].clone()).collect::<Vec<_>>(),
            selection,
        )
    }

    /// Returns the name of a column that no file has filled yet, if the config gives it as a column name rather than as
    /// a heading.
    fn awaited_name(&self, column: usize) -> Option<&'a str> {
        let entry = self.declared[column].filter(|entry| entry.from.is_empty() && entry.key == entry.name)?;
        (column >= self.placed).then_some(&entry.key)
    }

    /// Returns the name in a file that has first claim on a column.
    pub fn spelling(&self, column: usize) -> &'a str {
        self.declared_from(column).unwrap_or(&self.columns[column].name_in_file)
    }

    /// Links each of a file's names to a column.
    pub fn link(&self, names: &[String]) -> Vec<Link> {
        let selection = &self.shape.selection;
        // Nearly every file has the names of the table's first columns, in their order, and the rounds would agree.
        let is_own = |(name, column): (&String, &Column)| *name == column.name_in_file && column.name != RESCUED;
        let is_in_order = names.len() <= self.placed && names.iter().zip(self.columns).all(is_own);
        if is_in_order && self.shape.declared.is_empty() && selection.keeps_all() {
            return (0..names.len()).map(Link::Column).collect();
        }
        let near = self.near(names);
        let mut candidates = near.clone();
        if !self.shape.declared.is_empty() {
            candidates.extend((0..self.columns.len()).filter(|column| self.declared[*column].is_some()));
            candidates.sort_unstable();
            candidates.dedup();
        }
        let mut pairs = Pairing::new(vec![Link::New; names.len()], self.columns, candidates);
        let has_choices = self.declared.iter().flatten().any(|entry| entry.from.len() > 1);
        let is_plain = selection.keeps_all() && !has_choices && self.placed == self.columns.len();
        let lookup = (!is_plain).then(|| self.lookup(names));
        if let Some(lookup) = &lookup {
            self.leave_out(&mut pairs, names, &selection.kept(lookup));
        }
        let from_of = |entry: &'a Declared| {
            let is_in_file = |from: &&String| lookup.as_ref().is_some_and(|lookup| !lookup.places(from).is_empty());
            entry.from.iter().find(is_in_file).or(entry.from.first()).map(String::as_str)
        };
        let froms: Vec<Option<&str>> = self.declared.iter().map(|entry| from_of((*entry)?)).collect();
        let spelling = |column: usize| froms[column].unwrap_or(&self.columns[column].name_in_file);

        let exact = |name: usize| Some(names[name].as_str());
        pairs.round(exact, |column| froms[column]);
        if let Some(lookup) = &lookup {
            pairs.round(|name| Some(lookup.names[name].as_str()), |column| self.awaited_name(column));
            // With the first `a` left out, the second must still find `a_2`.
            pairs.round(
                |name| lookup.is_numbered(name).then(|| (&lookup.names[name], &names[name])),
                |column| Some((&self.columns[column].name, &self.columns[column].name_in_file)),
            );
        }
        pairs.round(exact, |column| Some(spelling(column)));
        let mut spellings =
            names.iter().map(String::as_str).chain(pairs.candidates.iter().map(|column| spelling(*column)));
        let has_symbols = pairs.is_open() && spellings.any(|name| !symbols(name).is_empty());
        for fold in [snake, squashed] {
            // `margin` takes `Margin` before `Margin %`, whichever comes first.
            for heeds_symbols in [true, false].into_iter().skip(usize::from(!has_symbols)) {
                let key = |name: &str| Some((folded(fold, name)?, heeds_symbols.then(|| symbols(name))));
                let loose = |name: usize| key(&names[name]);
                pairs.round(loose, |column| key(froms[column]?));
                pairs.round(loose, |column| key(spelling(column)));
                pairs.round(loose, |column| key(&self.columns[column].name));
            }
        }
        if pairs.is_open() {
            let near: Vec<Column> = near.into_iter().map(|column| self.columns[column].clone()).collect();
            let numbered = Lookup::beside(NameStyle::Snake, names, &near, selection).names;
            let chosen = |column: usize| froms[column].or_else(|| self.chosen_name(column)).map(snake);
            pairs.round(|name| Some(numbered[name].clone()), chosen);
        }
        keep_repeats_in_order(names, &mut pairs.links);
        pairs.links
    }

    /// Marks the names that are not kept. A column that was created from such a heading stays empty, so that a similar
    /// heading cannot fill it.
    fn leave_out(&self, pairs: &mut Pairing, names: &[String], kept: &[bool]) {
        let mut is_kept: HashMap<&str, bool> = HashMap::new();
        for ((link, name), keeps) in pairs.links.iter_mut().zip(names).zip(kept) {
            *is_kept.entry(name).or_default() |= keeps;
            if !keeps {
                *link = Link::LeftOut;
            }
        }
        for (column, is_taken) in pairs.taken.iter_mut().enumerate().take(self.placed) {
            let is_renamed = self.declared_from(column).is_some();
            *is_taken |= !is_renamed && is_kept.get(self.spelling(column)) == Some(&false);
        }
    }

    /// Lists for each column the files that fill it, each with its index and its profile of that column.
    pub fn profiles_by_column<'p>(&self, profiles: &[&'p Profile]) -> Vec<Vec<(usize, ColumnProfile<'p>)>> {
        let mut files = vec![Vec::new(); self.columns.len()];
        for (file, profile) in profiles.iter().enumerate() {
            for (link, observed) in self.link(&profile.names).into_iter().zip(profile.columns()) {
                if let Link::Column(column) = link {
                    files[column].push((file, observed));
                }
            }
        }
        files
    }

    /// Finds the first required column that a file with these names and links lacks.
    pub fn absent_required(&self, names: &[String], links: &[Link]) -> Option<&'a Declared> {
        if self.unplaced.iter().any(|entry| entry.required) {
            let columns = self.with_unplaced();
            let targets = self.extended(&columns);
            let absent = targets.first_absent_required(&targets.link(names))?;
            return self.shape.declared.iter().map(|entry| &**entry).find(|entry| entry.key == absent.key);
        }
        self.first_absent_required(links)
    }

    /// Returns the table's columns, followed by an undecided column for each entry of the config that has none.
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

    /// Returns the column's name if a person chose it. By `a_2` that person may have meant the second `a`.
    fn chosen_name(&self, column: usize) -> Option<&'a str> {
        let foreign = (self.columns[column].origin == Origin::Table).then_some(self.columns[column].name.as_str());
        self.declared[column].map(|entry| entry.source()).or(foreign)
    }
}

/// Makes a column that has no type yet.
pub(crate) fn undecided(name: String, name_in_file: &str) -> Column {
    Column { name_in_file: name_in_file.to_owned(), ..Column::new(name, ColumnType::Text, Origin::Undecided) }
}

fn folded(fold: fn(&str) -> String, name: &str) -> Option<String> {
    Some(fold(name)).filter(|key| !key.is_empty())
}

/// Makes repeats of one name fill their columns in the table's order, whichever rounds found those columns.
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
    /// Only these columns are looked at.
    candidates: Vec<usize>,
}

impl Pairing {
    fn new(links: Vec<Link>, columns: &[Column], mut candidates: Vec<usize>) -> Self {
        candidates.retain(|column| columns[*column].name != RESCUED);
        Self { links, taken: vec![false; columns.len()], candidates }
    }

    fn is_open(&self) -> bool {
        self.links.contains(&Link::New) && self.candidates.iter().any(|column| !self.taken[*column])
    }

    /// Pairs each name that is still new with the first free column that has the same key.
    fn round<K: Hash + Eq>(&mut self, name_key: impl Fn(usize) -> Option<K>, column_key: impl Fn(usize) -> Option<K>) {
        if !self.is_open() {
            return;
        }
        let mut free: HashMap<K, Vec<usize>> = HashMap::new();
        for column in self.candidates.iter().copied().rev().filter(|column| !self.taken[*column]) {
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
