//! Taking the rows of landed versions out of a sink, as part of a change.
//!
//! A table that the change merges into loses only their rejects. Each of their rows there may have taken the place of
//! an earlier file's, which is gone, so deleting it would lose a key that the earlier file had.

use std::collections::BTreeMap;

use landfall_core::{FileId, Receipt, RemovedFile, Result, TableUse};
use landfall_ledger::{FileState, LandedVersion};
use landfall_sink::Removal;

use super::{Load, members::Member};

/// Names the versions and their tables in `draft`, which lists the tables that it writes to already. Returns what each
/// table loses.
pub(crate) fn note_removal<'a>(
    draft: &mut Receipt,
    versions: impl IntoIterator<Item = &'a LandedVersion>,
) -> Vec<Removal> {
    let mut by_table: BTreeMap<&str, Vec<FileId>> = BTreeMap::new();
    for version in versions {
        draft.removed.push(RemovedFile { id: version.id, path: version.path.clone() });
        if version.state == FileState::Loaded {
            for table in version.tables.keys() {
                by_table.entry(table).or_default().push(version.id);
            }
        }
    }
    let mut removals = Vec::new();
    for (table, files) in by_table {
        let write = draft.tables.iter().find(|used| used.name == table).map(|used| used.write);
        if write.is_none() {
            draft.tables.push(TableUse::named(table.to_owned()));
        }
        removals.push(Removal {
            table: table.to_owned(),
            files,
            keeps_rows: write.is_some_and(|it| it.goes_by_keys()),
        });
    }
    removals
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
            if is_left && route.write.goes_by_keys() {
                draft.tables.push(TableUse { write: route.write, ..TableUse::named(route.table) });
            }
        }
        Ok(())
    }
}
