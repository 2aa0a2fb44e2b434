//! Combines the types and structures that typed files, such as Parquet, give a column.

use landfall_core::{Column, ColumnType, Origin, Structure};

use crate::evidence::Evidence;

/// The profile of one column in one file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnProfile<'a> {
    pub evidence: &'a Evidence,
    /// A typed file declares the column's structure.
    pub structure: Option<&'a Structure>,
}

/// Merges the evidence of several files. The result has a file type only if every file with a value gives one, and some
/// type holds them all. Otherwise the values decide, as they do for text.
pub(crate) fn combine(files: &[Evidence]) -> Evidence {
    let mut all = Evidence::default();
    files.iter().for_each(|file| all.merge(file));
    // Writers give a column of nulls an arbitrary type, so that type counts only if no file has a value.
    let counts = |file: &&Evidence| if all.is_blank() { file.own_type.is_some() } else { !file.is_blank() };
    let types = files.iter().filter(counts).map(|file| file.own_type);
    let own_type = types.reduce(|ours, theirs| ours?.join(theirs?)).flatten();
    all.own_type = own_type;
    all
}

/// Returns the structure that all the values of `column` will share once it has taken these files, if there is one.
/// `was_undecided` says that the column has held no value so far.
pub(crate) fn shared_structure(column: &Column, was_undecided: bool, files: &[ColumnProfile<'_>]) -> Option<Structure> {
    if (column.column_type, column.origin) != (ColumnType::Json, Origin::Inferred) {
        return None;
    }
    let mut shared = if was_undecided { Structure::Null } else { column.nested.clone()? };
    for file in files.iter().filter(|file| !file.evidence.is_blank()) {
        if file.evidence.has_misfit {
            return None;
        }
        shared = shared.join(file.structure?)?;
    }
    // Changing a structure rewrites a lake, so files with only nulls count only if there is no structure yet.
    if shared == Structure::Null {
        shared = files.iter().filter_map(|file| file.structure).try_fold(shared, |all, file| all.join(file))?;
    }
    shared.is_nested().then_some(shared)
}
