//! Finds the columns of a table that a file's names may fill or clash with.
//!
//! Matching and numbering respell every name that they look at, several times. A file with a few names must not pay that
//! for each column of a wide table, so they look only at the columns that are found here.

use landfall_core::Column;

use crate::names::NameStyle;

/// The outlines of a table's names, with and without the numbers after them, each with the index of its column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outlines {
    entries: Vec<(u64, usize)>,
    columns: usize,
}

impl Outlines {
    pub fn of(columns: &[Column]) -> Self {
        let mut outlines = Self::default();
        outlines.catch_up(columns);
        outlines
    }

    /// Takes in the columns that the table has gained at its end.
    pub fn catch_up(&mut self, columns: &[Column]) {
        for (index, column) in columns.iter().enumerate().skip(self.columns) {
            let names = std::iter::successors(Some(column.name.as_str()), |name| before_number(name));
            let in_file = (column.name_in_file != column.name).then_some(column.name_in_file.as_str());
            self.entries.extend(names.chain(in_file).map(|name| (outline(name), index)));
        }
        self.columns = columns.len();
    }

    /// Lists, in order, each column that may have a spelling of one of `names`, with or without numbers after it.
    pub fn near(&self, names: &[String]) -> Vec<usize> {
        let mut wanted = Vec::with_capacity(names.len());
        for (position, name) in names.iter().enumerate() {
            let own = outline(name);
            wanted.push(own);
            // A name without letters or digits gives way to one that is made from its position.
            if own == outline("") {
                wanted.push(outline(&NameStyle::Snake.natural(name, position)));
            }
        }
        wanted.sort_unstable();
        let found = self.entries.iter().filter(|(outline, _)| wanted.binary_search(outline).is_ok());
        let mut columns: Vec<usize> = found.map(|(_, column)| *column).collect();
        columns.dedup();
        columns
    }
}

/// Strips a number that is a name's last word, however that is set apart.
fn before_number(name: &str) -> Option<&str> {
    let words = name.trim_end_matches(|letter: char| !letter.is_alphanumeric());
    let stem = words.trim_end_matches(|letter: char| letter.is_ascii_digit());
    stem.ends_with(|letter: char| !letter.is_alphanumeric()).then_some(stem)
}

/// Hashes a name's letters and digits without their case. All the spellings of a name have one outline.
fn outline(name: &str) -> u64 {
    let add = |hash: u64, letter: char| hash.wrapping_mul(0x100_0000_01B3).wrapping_add(letter.into());
    if name.is_ascii() {
        let letters = name.bytes().filter(u8::is_ascii_alphanumeric);
        return letters.map(|letter| char::from(letter.to_ascii_lowercase())).fold(0, add);
    }
    let letters = name.chars().flat_map(char::to_lowercase).filter(|letter| letter.is_alphanumeric());
    // Which lower case a sigma has depends on whether a whole word is lowered.
    letters.map(|letter| if letter == 'ς' { 'σ' } else { letter }).fold(0, add)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        matching::undecided,
        names::{snake, squashed},
    };

    proptest! {
        #[test]
        fn every_spelling_of_a_name_is_near_it(name in "[aB1_ %İΣςK价é-]{0,6}", suffix in "([_ ][1-9]){0,2}") {
            let natural = NameStyle::Snake.natural(&name, 0);
            for spelling in [snake(&name), squashed(&name), name.to_lowercase(), natural, name.clone()] {
                let columns = [undecided(spelling.clone() + &suffix, "other"), undecided("other".into(), &spelling)];
                prop_assert_eq!(Outlines::of(&columns).near(std::slice::from_ref(&name)), [0, 1]);
            }
        }
    }

    #[test]
    fn names_that_differ_in_a_number_are_not_near() {
        let columns = ["key_1", "key_2", "key_3"].map(|name| undecided(name.into(), name));
        assert_eq!(Outlines::of(&columns).near(&["Key 2".into()]), [1]);
    }
}
