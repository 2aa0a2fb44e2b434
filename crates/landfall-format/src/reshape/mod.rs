//! The keys `flatten` and `path_columns` change which columns a record has, whatever its format. Each wraps a piece in
//! another, so later stages cannot tell the new columns from a file's own.

mod flatten;
mod hive;
mod path;

use std::sync::Arc;

use landfall_core::{
    Limits,
    options::{ConfigResult, Text},
};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::flatten::Destination;
use self::{
    flatten::{Flatten, FlattenSetting},
    path::PathColumns,
};
use crate::contract::Piece;

/// The keys of a source that reshape its records.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ReshapeSettings {
    flatten: Option<FlattenSetting>,
    path_columns: Option<Text>,
}

impl ReshapeSettings {
    /// Takes from `base` each key that is not set here.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        Self { flatten: self.flatten.or(base.flatten), path_columns: self.path_columns.or(base.path_columns) }
    }
}

/// How a source's records are reshaped.
#[derive(Debug)]
pub struct Reshape {
    flatten: Option<Arc<Flatten>>,
    path_columns: PathColumns,
}

impl Reshape {
    pub fn resolve(settings: ReshapeSettings, destination: Destination, limits: Limits) -> ConfigResult<Self> {
        let flatten = settings.flatten.and_then(|setting| Flatten::new(setting, destination, limits));
        Ok(Self { flatten: flatten.map(Arc::new), path_columns: PathColumns::resolve(settings.path_columns)? })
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
