//! Which of a file's columns a name in the config means.

use std::collections::HashMap;

use landfall_core::Column;

use crate::{
    names::{NameStyle, loose, signs, snake},
    numbering::numbered,
    selection::Selection,
};

pub(crate) struct Lookup<'a> {
    headings: &'a [String],
    /// The name that each goes by, as a preview shows it.
    pub names: Vec<String>,
    /// The places of the headings and the names, without their case, spacing and signs.
    by_loose: HashMap<String, Vec<usize>>,
    style: NameStyle,
}

impl<'a> Lookup<'a> {
    /// For a file by itself.
    pub fn new(style: NameStyle, headings: &'a [String]) -> Self {
        Self::beside(style, headings, &[], &Selection::default())
    }

    /// For a file that goes to a table with these columns.
    pub fn beside(style: NameStyle, headings: &'a [String], columns: &[Column], selection: &Selection) -> Self {
        let names = numbered(style, headings, columns, selection);
        let mut by_loose: HashMap<_, Vec<_>> = HashMap::with_capacity(names.len());
        for (place, (heading, name)) in headings.iter().zip(&names).enumerate() {
            let (of_heading, of_name) = (loose(heading), loose(name));
            if of_name != of_heading {
                by_loose.entry(of_name).or_default().push(place);
            }
            by_loose.entry(of_heading).or_default().push(place);
        }
        Self { headings, names, by_loose, style }
    }

    /// The places of the columns that `wanted` stands for: those that pass the closest of these tests that any passes.
    pub fn places(&self, wanted: &str) -> Vec<usize> {
        let key = loose(wanted);
        let Some(alike) = self.by_loose.get(&key) else { return self.places_by_snake_name(wanted) };
        let its_signs = signs(wanted);
        let has_its_signs = |place: usize| signs(&self.headings[place]) == its_signs;
        // A share is not the amount that it is a share of.
        let is_named_so = |place: usize| {
            loose(&self.names[place]) == key && (!wanted.contains('%') || self.headings[place].contains('%'))
        };
        let first_so_headed = alike.iter().find(|place| self.headings[**place] == wanted);
        let tests: [&dyn Fn(usize) -> bool; 6] = [
            &|place| self.names[place] == wanted,
            &|place| !its_signs.is_empty() && has_its_signs(place) && loose(&self.headings[place]) == key,
            &|place| first_so_headed == Some(&place),
            &|place| is_named_so(place) && has_its_signs(place) && snake(&self.names[place]) == snake(wanted),
            &|place| is_named_so(place) && has_its_signs(place),
            &is_named_so,
        ];
        let mut passed =
            tests.iter().map(|test| alike.iter().copied().filter(|place| test(*place)).collect::<Vec<_>>());
        passed.find(|places| !places.is_empty()).unwrap_or_default()
    }

    /// `column_4` and `margin_2` mean the same in a source that keeps the original names.
    fn places_by_snake_name(&self, wanted: &str) -> Vec<usize> {
        if self.style == NameStyle::Original && wanted.ends_with(|last: char| last.is_ascii_digit()) {
            Lookup::new(NameStyle::Snake, self.headings).places(wanted)
        } else {
            Vec::new()
        }
    }

    /// For each column, whether one of `wanted` stands for it.
    pub fn meant_by(&self, wanted: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<bool> {
        let mut is_meant = vec![false; self.names.len()];
        wanted.into_iter().flat_map(|name| self.places(name.as_ref())).for_each(|place| is_meant[place] = true);
        is_meant
    }

    /// Whether the column at `place` has another name than its heading alone would give it.
    pub fn is_numbered(&self, place: usize) -> bool {
        self.names[place] != self.style.natural(&self.headings[place], place)
    }
}
