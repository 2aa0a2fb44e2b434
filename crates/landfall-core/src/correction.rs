//! What an operator has put in the place of a rejected record.

use serde::{Deserialize, Serialize};

use crate::FileId;

/// A corrected record. The receipt of its file keeps it, so that every later reading of the file finds it corrected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Correction {
    /// The version whose reject it was. The file may have grown since, and have another id.
    pub file: FileId,
    /// The archive member and the sheet or layout that have the record, if the file has several.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
    pub row: u64,
    pub original: Original,
    /// The corrected text, in the form that its reject had.
    pub record: String,
}

/// How the record that was corrected is known. Its line alone does not tell, since a line can hold many.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Original {
    /// The hash of its text.
    Hash(u64),
    /// The masked text of its reject. A hash of all its text would let a short secret be found by trial.
    Masked(String),
}
