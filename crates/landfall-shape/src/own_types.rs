//! What files that have types of their own decide about a column.

use landfall_core::{Column, ColumnType, Origin, Structure};

use crate::evidence::Evidence;

/// What one file has under one name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shown<'a> {
    pub evidence: &'a Evidence,
    /// As the file declares it, if it does.
    pub structure: Option<&'a Structure>,
}

/// The evidence of several files. It has a type of its own only if every file with a value gives one, and some type
/// holds them all. Otherwise the values decide, as they do for text.
pub(crate) fn combine(files: &[Evidence]) -> Evidence {
    let mut all = Evidence::default();
    files.iter().for_each(|file| all.merge(file));
    // Writers give a column of nulls whatever type comes to hand, so that counts only where there is nothing else.
    let has_say = |file: &&Evidence| if all.is_blank() { file.own.is_some() } else { !file.is_blank() };
    let types = files.iter().filter(has_say).map(|file| file.own);
    let own = types.reduce(|ours, theirs| ours?.join(theirs?)).flatten();
    all.own = own;
    all
}

/// The structure that all the values of `column` will share once it has taken these files, if there is one.
/// `was_undecided` says that it has held no value so far.
pub(crate) fn shared_structure(column: &Column, was_undecided: bool, files: &[Shown<'_>]) -> Option<Structure> {
    if (column.column_type, column.origin) != (ColumnType::Json, Origin::Inferred) {
        return None;
    }
    let mut shared = if was_undecided { Structure::Null } else { column.nested.clone()? };
    for file in files.iter().filter(|file| !file.evidence.is_blank()) {
        shared = shared.join(file.structure.filter(|_| !file.evidence.has_misfit)?)?;
    }
    // A change rewrites a lake, which a file with only nulls is no reason to do.
    if shared == Structure::Null {
        shared = files.iter().filter_map(|file| file.structure).try_fold(shared, |all, file| all.join(file))?;
    }
    shared.is_nested().then_some(shared)
}
