//! Whether a file's records are of the shape that a table holds.

use landfall_core::{Column, TableSchema};

use super::Recipe;
use crate::{
    Profile,
    matching::{Link, Targets},
    names::{RESCUED, squashed},
};

/// Counts of columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Likeness {
    pub shared: usize,
    pub in_file: usize,
    pub in_table: usize,
}

impl Likeness {
    /// The share of all their columns that both have.
    pub fn score(self) -> f64 {
        self.shared as f64 / (self.in_file + self.in_table - self.shared).max(1) as f64
    }

    /// Whether the columns alone show one shape: most are shared, or half are and one side has no others.
    pub fn is_close(self) -> bool {
        self.score() > 0.5 || self.score() == 0.5 && self.shared == self.in_file.min(self.in_table)
    }

    /// Whether they could be one shape, given another reason to think so.
    pub fn is_plausible(self) -> bool {
        2 * self.shared > self.in_file.min(self.in_table)
    }
}

impl Recipe {
    /// What every file has or gets, such as the derived columns and those in `added`, says nothing and is not counted.
    pub fn likeness(&self, table: &TableSchema, profile: &Profile, added: &[String]) -> Likeness {
        let added: Vec<String> = added.iter().map(|name| squashed(name)).collect();
        let is_telling =
            |name: &str| !added.contains(&squashed(name)) && !self.formulas.derived.iter().any(|it| it.is_named(name));
        let targets = Targets::new(&self.shape, &table.columns);
        let mut likeness = Likeness::default();
        let mut is_filled = vec![false; table.columns.len()];
        let remaining = self.formulas.remaining(&profile.names).into_iter().zip(targets.link(&profile.names));
        for (_, link) in remaining.filter(|(name, _)| name.as_deref().is_some_and(is_telling)) {
            likeness.in_file += usize::from(link != Link::LeftOut);
            if let Link::Column(column) = link {
                is_filled[column] = true;
                likeness.shared += 1;
            }
        }
        // A table has its declared columns, and those that it fills itself, whatever its files were like.
        let is_missed = |(index, column): &(usize, &Column)| {
            let is_given = targets.declared[*index].is_some() || column.has_default || column.name == RESCUED;
            !is_filled[*index] && !is_given && is_telling(&column.name_in_file)
        };
        likeness.in_table = likeness.shared + table.columns.iter().enumerate().filter(is_missed).count();
        likeness
    }
}

impl Profile {
    /// As its file has them, in order of appearance.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
