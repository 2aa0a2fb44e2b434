//! Decides which of several headings with one name becomes `rabatt`, and which becomes `rabatt_2`.
//!
//! A preview shows these names and the config refers to them, so they must be the same in every file of a feed. The
//! table's existing columns decide where they can. Otherwise the headings' symbols decide, and their order matters only
//! among those with the same symbols.

use std::collections::{HashMap, HashSet};

use landfall_core::{Column, Origin};

use crate::{
    names::{NameStyle, symbols, without_number},
    selection::Selection,
};

/// Names each of a file's headings, given the columns that its table already has.
pub(crate) fn numbered(
    style: NameStyle,
    headings: &[String],
    columns: &[Column],
    selection: &Selection,
) -> Vec<String> {
    let mut names: Vec<String> = headings.iter().enumerate().map(|(at, heading)| style.natural(heading, at)).collect();
    let mut families: HashMap<String, Family<'_>> = HashMap::with_capacity(names.len());
    for (place, name) in names.iter().enumerate() {
        families.entry(name.to_lowercase()).or_default().places.push(place);
    }
    let mut taken: HashSet<String> = families.keys().cloned().collect();
    for column in columns {
        let stem = style.spell(&column.name_in_file).to_lowercase();
        let name = column.name.to_lowercase();
        match families.get_mut(&stem) {
            Some(family) if name == stem || without_number(&name) == Some(&stem) => family.columns.push(column),
            // A person who names a column `a_2` may mean the second `a` by it.
            _ if column.origin == Origin::Inferred => drop(taken.insert(name)),
            _ => {}
        }
    }
    for (stem, family) in families {
        family.number(&stem, headings, &taken, selection, &mut names);
    }
    names
}

/// The headings that would get one name, and the table's columns that are named after such a heading.
#[derive(Default)]
struct Family<'a> {
    places: Vec<usize>,
    columns: Vec<&'a Column>,
}

impl<'a> Family<'a> {
    fn number(
        mut self,
        stem: &str,
        headings: &[String],
        taken: &HashSet<String>,
        selection: &Selection,
        names: &mut [String],
    ) {
        let has_numbered_column = self.columns.iter().any(|column| column.name.to_lowercase() != stem);
        if self.places.len() == 1 && !has_numbered_column && !selection.names_a_number_of(stem) {
            return;
        }
        // If the config leaves this name out, the table's only column got it because its sibling was left out, so that
        // column is no guide.
        if !has_numbered_column && !selection.keeps(stem) {
            self.columns.clear();
        }
        let known = self.known_names(headings);
        let holders: HashMap<String, &Column> = self.columns.iter().map(|it| (it.name.to_lowercase(), *it)).collect();
        let given: HashSet<String> = known.values().map(|name| name.to_lowercase()).collect();
        self.places.sort_by_cached_key(|place| symbols(&headings[*place]));
        let mut numbers = 1..;
        for place in self.places {
            if let Some(name) = known.get(&place) {
                names[place] = (*name).to_owned();
                continue;
            }
            let is_free = |number: &usize| {
                let name = if *number == 1 { stem.to_owned() } else { format!("{stem}_{number}") };
                let is_held =
                    holders.get(&name).is_some_and(|it| symbols(&it.name_in_file) != symbols(&headings[place]));
                !is_held && !given.contains(&name) && (*number == 1 || !taken.contains(&name))
            };
            if let Some(number @ 2..) = numbers.find(is_free) {
                names[place] = format!("{}_{number}", names[place]);
            }
        }
    }

    /// Maps each heading to the column that was created from it, where its spelling or its symbols identify that
    /// column.
    fn known_names(&self, headings: &[String]) -> HashMap<usize, &'a str> {
        let in_file = self.places.iter().map(|place| headings[*place].as_str());
        let spellings: HashSet<&str> = in_file.chain(self.columns.iter().map(|it| it.name_in_file.as_str())).collect();
        // A lone `Name` is the first, even if the table has only the second.
        let by_spelling = |heading: &str| (spellings.len() > 1).then(|| heading.to_owned());
        let by_symbols = |heading: &str| Some(symbols(heading)).filter(|symbols| !symbols.is_empty());
        let mut known = HashMap::new();
        for key_of in [&by_symbols as &dyn Fn(&str) -> Option<String>, &by_spelling] {
            let mut alike: HashMap<String, (Vec<usize>, Vec<&'a str>)> = HashMap::new();
            for place in &self.places {
                if let Some(key) = key_of(&headings[*place]) {
                    alike.entry(key).or_default().0.push(*place);
                }
            }
            for column in &self.columns {
                if let Some((_, names)) = key_of(&column.name_in_file).and_then(|key| alike.get_mut(&key)) {
                    names.push(&column.name);
                }
            }
            for (places, names) in alike.into_values() {
                if let (&[place], &[name]) = (&places[..], &names[..]) {
                    known.insert(place, name);
                }
            }
        }
        known
    }
}
