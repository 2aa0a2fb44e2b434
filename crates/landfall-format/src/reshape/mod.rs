//! The keys `flatten` and `path_columns` change which columns a record has, whatever its format. Each wraps a piece in
//! another, so later stages cannot tell the new columns from a file's own.

mod flatten;
mod hive;
mod path;

use std::sync::Arc;

use landfall_core::{Limits, Result, options::Section};

use self::{flatten::Flatten, path::PathColumns};
use crate::contract::Piece;

/// The keys of a source that reshape its records.
#[derive(Debug)]
pub struct Reshape {
    flatten: Option<Arc<Flatten>>,
    path_columns: PathColumns,
}

impl Reshape {
    pub fn from_section(source: &mut Section, limits: Limits) -> Result<Self> {
        let flatten = Flatten::from_section(source, limits)?.map(Arc::new);
        Ok(Self { flatten, path_columns: PathColumns::from_section(source)? })
    }

    /// Wraps a piece so that its records have the new columns. `path` gives the piece's `_file`.
    pub fn apply(&self, piece: Piece, path: impl FnOnce(&Piece) -> String) -> Piece {
        let piece = self.flattened(piece);
        self.path_columns.add_to(&path(&piece), piece)
    }

    pub fn flattened(&self, piece: Piece) -> Piece {
        match &self.flatten {
            Some(flatten) => flatten.apply(piece),
            None => piece,
        }
    }
}

/// Tells whether two names differ only in case and punctuation.
fn are_alike(ours: &str, theirs: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(ours).eq(letters(theirs))
}
