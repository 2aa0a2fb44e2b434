//! `undo` of a file that a table was overwritten with: the file before it lands again, in the same commit.

use std::collections::HashSet;

use landfall_core::{FileId, Result, Stored, Write};
use landfall_ledger::{FileRecord, FileState, LandedVersion};

use super::{ActionResult, Effect, locate::find, receipted, reprocess::load_settled};
use crate::{load::Settled, runtime::LaneWorker};

/// A file that is to be undone, and whose rows are all that some table has.
pub(super) struct Restoration {
    file: FileRecord,
    undone: LandedVersion,
    /// The last version that stays, of each table that has one.
    earlier: Vec<LandedVersion>,
}

/// Of two versions that have overwritten a table, the greater did so later. A replaced one has its successor's receipt.
fn turn(version: &LandedVersion) -> impl Ord + use<> {
    (version.receipt, version.state == FileState::Loaded, version.content.name_rank, version.modified)
}

/// Takes those files out of `files` whose undoing brings another back.
pub(super) async fn take_overwriters(worker: &LaneWorker, files: &mut Vec<FileRecord>) -> Result<Vec<Restoration>> {
    let mut routes = worker.engine.ledger.routes(&worker.lane).await?;
    routes.retain(|route| route.write == Write::Overwrite);
    if routes.is_empty() {
        return Ok(Vec::new());
    }
    let holder_of = |file: &FileRecord| file.repeats().unwrap_or(file.id);
    let chosen: HashSet<FileId> = files.iter().map(holder_of).collect();
    let mut versions = receipted(worker).await?;
    versions.retain(|version| matches!(version.state, FileState::Loaded | FileState::Replaced));
    versions.sort_by_key(turn);
    let mut restorations: Vec<Restoration> = Vec::new();
    for route in routes {
        let of_table = || versions.iter().rev().filter(|version| version.tables.contains_key(&route.table));
        let last = of_table().find(|version| version.state == FileState::Loaded);
        let Some(last) = last.filter(|last| chosen.contains(&last.id)) else { continue };
        // A replaced version with the same text is the same file, under an earlier name.
        let is_same = |it: &LandedVersion| it.state == FileState::Replaced && it.content.key() == last.content.key();
        let Some(earlier) = of_table().find(|it| !chosen.contains(&it.id) && !is_same(it)) else { continue };
        if let Some(known) = restorations.iter_mut().find(|known| known.undone.id == last.id) {
            known.earlier.push(earlier.clone());
        } else if let Some(file) = files.iter().find(|file| holder_of(file) == last.id).cloned() {
            files.retain(|file| holder_of(file) != last.id);
            restorations.push(Restoration { file, undone: last.clone(), earlier: vec![earlier.clone()] });
        }
    }
    Ok(restorations)
}

impl Restoration {
    pub async fn carry_out(self, worker: &LaneWorker, dry_run: bool) -> Result<Vec<ActionResult>> {
        let Self { file, undone, mut earlier } = self;
        let failed = |note: String| Ok(vec![ActionResult::new(worker, &file, Effect::Failed).noting(note)]);
        earlier.dedup_by_key(|version| version.id);
        let [earlier] = &earlier[..] else {
            return failed("its tables had their rows from different files before it; send a newer file".into());
        };
        let records = worker.engine.ledger.files_with_id(earlier.id).await?;
        let record = records.into_iter().find(|record| record.lane == worker.lane);
        let found = match &record {
            Some(record) => find(worker, record, Some(earlier.clone())).await?,
            None => None,
        };
        let (Some(record), Some(mut candidate)) = (record, found) else {
            return failed(format!("the file before it, {}, is gone, so the table would be left empty", earlier.path));
        };
        let mut stored = Stored::default();
        for in_table in undone.tables.values() {
            stored.rows += in_table.rows;
            stored.rejects += in_table.rejects;
        }
        let mut result = ActionResult { stored, ..ActionResult::new(worker, &file, Effect::Undone) };
        result.note = Some(format!("{} takes its place", earlier.path));
        if dry_run {
            return Ok(vec![result]);
        }
        let own = Some(earlier.clone()).filter(|version| version.state == FileState::Loaded);
        let replaces = own.into_iter().chain([undone]).collect();
        candidate.settled = Some(Settled { replaces, undoes: true, origin: earlier.content.origin.clone() });
        match load_settled(worker, vec![(record, candidate)]).await?.pop() {
            Some(restored) if restored.result == Effect::Reprocessed => Ok(vec![result, restored]),
            other => {
                let reason = other.and_then(|it| it.note).unwrap_or_default();
                failed(format!("the file before it, {}, could not be loaded again: {reason}", earlier.path))
            }
        }
    }
}
