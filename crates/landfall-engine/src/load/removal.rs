//! Taking the rows of landed versions out of a sink, as part of a change.
//!
//! A table that the change merges into loses only their rejects. Each of their rows there may have taken the place of
//! an earlier file's, which is gone, so deleting it would lose a key that the earlier file had.

use std::collections::BTreeMap;

use landfall_core::{FileId, Receipt, RemovedFile, Result, TableUse, Write};
use landfall_ledger::{FileState, LandedVersion};
use landfall_sink::Transaction;

use super::{Load, members::Member};

/// What one table loses.
#[derive(Default)]
pub(crate) struct Removal {
    files: Vec<FileId>,
    keeps_rows: bool,
}

/// Names the versions and their tables in `draft`, which lists the tables that it writes to already. Returns what each
/// table loses.
pub(crate) fn note_removal<'a>(
    draft: &mut Receipt,
    versions: impl IntoIterator<Item = &'a LandedVersion>,
) -> BTreeMap<&'a str, Removal> {
    let mut by_table: BTreeMap<&str, Removal> = BTreeMap::new();
    for version in versions {
        draft.removed.push(RemovedFile { id: version.id, path: version.path.clone() });
        if version.state == FileState::Loaded {
            for table in version.tables.keys() {
                by_table.entry(table).or_default().files.push(version.id);
            }
        }
    }
    for (table, removal) in &mut by_table {
        match draft.tables.iter().find(|used| used.name == *table) {
            Some(used) => removal.keeps_rows = used.write == Write::Merge,
            None => draft.tables.push(TableUse::named((*table).to_owned())),
        }
    }
    by_table
}

pub(crate) async fn remove(transaction: &mut dyn Transaction, by_table: BTreeMap<&str, Removal>) -> Result<()> {
    for (table, Removal { files, keeps_rows }) in by_table {
        if keeps_rows {
            transaction.remove_rejects(table, &files).await?;
        } else {
            transaction.remove_files(table, &files).await?;
        }
    }
    Ok(())
}

impl Load<'_> {
    /// A corrected file may no longer go to a table that its earlier version was merged into. Naming that table in
    /// `draft` keeps its rows.
    pub(super) async fn note_merged_tables(&self, members: &[Member], draft: &mut Receipt) -> Result<()> {
        let replaced = || members.iter().flat_map(|member| &member.input.mode.replaces);
        if replaced().next().is_none() {
            return Ok(());
        }
        for route in self.ledger.routes(self.lane).await? {
            let is_left = replaced().any(|version| version.tables.contains_key(&route.table))
                && draft.tables.iter().all(|used| used.name != route.table);
            if is_left && route.write == Write::Merge {
                draft.tables.push(TableUse { write: Write::Merge, ..TableUse::named(route.table) });
            }
        }
        Ok(())
    }
}
