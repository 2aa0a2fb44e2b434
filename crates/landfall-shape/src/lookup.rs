//! Finds which of a file's columns a name in the config refers to.

use std::collections::HashMap;

use landfall_core::Column;

use crate::{
    names::{NameStyle, loose, snake, symbols},
    numbering::numbered,
    selection::Selection,
};

pub(crate) struct Lookup<'a> {
    headings: &'a [String],
    /// Each heading has a column name, which is the one that a preview shows.
    pub names: Vec<String>,
    /// This map gives the positions of the headings and names by their loose form, without case, spacing and signs.
    by_loose: HashMap<String, Vec<usize>>,
    style: NameStyle,
}

impl<'a> Lookup<'a> {
    /// Makes a lookup for a file by itself.
    pub fn new(style: NameStyle, headings: &'a [String]) -> Self {
        Self::beside(style, headings, &[], &Selection::default())
    }

    /// Makes a lookup for a file that goes to a table with these columns.
    pub fn beside(style: NameStyle, headings: &'a [String], columns: &[Column], selection: &Selection) -> Self {
        let names = numbered(style, headings, columns, selection);
        let mut by_loose: HashMap<_, Vec<_>> = HashMap::with_capacity(names.len());
        for (place, (heading, name)) in headings.iter().zip(&names).enumerate() {
            let of_heading = loose(heading);
            let of_name = loose(name);
            if of_name != of_heading {
                by_loose.entry(of_name).or_default().push(place);
            }
            by_loose.entry(of_heading).or_default().push(place);
        }
        Self { headings, names, by_loose, style }
    }

    /// Returns the positions of the columns that `wanted` refers to. The tests run from strict to loose, and the first
    /// that any column passes decides.
    pub fn places(&self, wanted: &str) -> Vec<usize> {
        let key = loose(wanted);
        let Some(alike) = self.by_loose.get(&key) else { return self.places_by_snake_name(wanted) };
        let its_symbols = symbols(wanted);
        let has_its_symbols = |place: usize| symbols(&self.headings[place]) == its_symbols;
        // A name with `%` must not match a heading without it, since `Sales %` is not `Sales`.
        let is_named_so = |place: usize| {
            loose(&self.names[place]) == key && (!wanted.contains('%') || self.headings[place].contains('%'))
        };
        let first_so_headed = alike.iter().find(|place| self.headings[**place] == wanted);
        let tests: [&dyn Fn(usize) -> bool; 6] = [
            &|place| self.names[place] == wanted,
            &|place| !its_symbols.is_empty() && has_its_symbols(place) && loose(&self.headings[place]) == key,
            &|place| first_so_headed == Some(&place),
            &|place| is_named_so(place) && has_its_symbols(place) && snake(&self.names[place]) == snake(wanted),
            &|place| is_named_so(place) && has_its_symbols(place),
            &is_named_so,
        ];
        let mut passed =
            tests.iter().map(|test| alike.iter().copied().filter(|place| test(*place)).collect::<Vec<_>>());
        passed.find(|places| !places.is_empty()).unwrap_or_default()
    }

    /// Looks a name up in snake case, so that `column_4` and `margin_2` also work in a source that keeps the original
    /// names.
    fn places_by_snake_name(&self, wanted: &str) -> Vec<usize> {
        if self.style == NameStyle::Original && wanted.ends_with(|last: char| last.is_ascii_digit()) {
            Lookup::new(NameStyle::Snake, self.headings).places(wanted)
        } else {
            Vec::new()
        }
    }

    /// Tells for each column whether one of `wanted` refers to it.
    pub fn meant_by(&self, wanted: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<bool> {
        let mut is_meant = vec![false; self.names.len()];
        wanted.into_iter().flat_map(|name| self.places(name.as_ref())).for_each(|place| is_meant[place] = true);
        is_meant
    }

    /// Tells whether the column at `place` got a numeric suffix that its heading alone would not give it.
    pub fn is_numbered(&self, place: usize) -> bool {
        self.names[place] != self.style.natural(&self.headings[place], place)
    }
}
