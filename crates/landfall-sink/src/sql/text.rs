//! Pieces of the text of statements.

use landfall_core::FileId;

/// Quotes a name as an identifier of standard SQL. No name reaches a statement unquoted.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

/// Lists ids for an `IN`. They are in quotes, so that they take the type that a user gave the column, and its index
/// serves.
pub fn file_ids(files: &[FileId]) -> String {
    list(files.iter().map(|id| format!("'{id}'")), ",")
}
