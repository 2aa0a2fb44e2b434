//! Measures whether a file's records have the shape that a table holds.

use landfall_core::{Column, TableSchema};

use super::Recipe;
use crate::{
    Profile,
    matching::{Link, Targets},
    names::{RESCUED, squashed},
};

/// The numbers of columns that a file and a table have, and have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct Similarity {
    pub shared: usize,
    pub in_file: usize,
    pub in_table: usize,
}

impl Similarity {
    /// Returns the shared columns as a fraction of all the columns of both.
    pub fn score(self) -> f64 {
        self.shared as f64 / (self.in_file + self.in_table - self.shared).max(1) as f64
    }

    /// Tells whether the columns alone show that the shapes are the same: most are shared, or half are and one side has
    /// no others.
    pub fn is_close(self) -> bool {
        self.score() > 0.5 || self.score() == 0.5 && self.shared == self.in_file.min(self.in_table)
    }

    /// Tells whether the shapes could be the same, given another reason to think so.
    pub fn is_plausible(self) -> bool {
        2 * self.shared > self.in_file.min(self.in_table)
    }
}

impl Recipe {
    /// Compares a file with a table. Columns that every file gets, such as the derived ones and those in `added`, are
    /// not counted.
    pub fn similarity(&self, table: &TableSchema, profile: &Profile, added: &[String]) -> Similarity {
        let table = &*self.without_links(table);
        let added: Vec<String> = added.iter().map(|name| squashed(name)).collect();
        let is_telling = |name: &str| {
            (added.is_empty() || !added.contains(&squashed(name)))
                && !self.formulas.derived.iter().any(|it| it.is_named(name))
        };
        let targets = Targets::new(&self.shape, &table.columns);
        let mut similarity = Similarity::default();
        let mut is_filled = vec![false; table.columns.len()];
        let mut links = targets.link(&profile.names);
        self.shape.put_off_unfilled(profile, &mut links);
        let remaining = self.formulas.remaining(&profile.names).into_iter().zip(links);
        for (_, link) in remaining.filter(|(name, _)| name.as_deref().is_some_and(is_telling)) {
            similarity.in_file += usize::from(link != Link::LeftOut);
            if let Link::Column(column) = link {
                is_filled[column] = true;
                similarity.shared += 1;
            }
        }
        // A table has its declared columns, and those that it fills itself, whatever its files were like.
        let is_missed = |(index, column): &(usize, &Column)| {
            let is_given = targets.declared[*index].is_some() || column.has_default || column.name == RESCUED;
            !is_filled[*index] && !is_given && is_telling(&column.name_in_file)
        };
        similarity.in_table = similarity.shared + table.columns.iter().enumerate().filter(is_missed).count();
        similarity
    }
}

impl Profile {
    /// Returns the names as the file spells them, in order of appearance.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}
