//! Finding a version's file again: in its source, or where it was moved to.

use landfall_core::{FileVersion, Result};
use landfall_ledger::{ClaimedFile, FileRecord, FileState, LandedVersion, Tidying};
use landfall_store::Place;

use crate::{
    archive::spare_path,
    load::{Candidate, Corrections, SourceFile},
    runtime::LaneWorker,
};

/// `landed` is the version that holds the file's rows, or held them until they were undone.
pub(super) async fn find(
    worker: &LaneWorker,
    file: &FileRecord,
    landed: Option<LandedVersion>,
) -> Result<Option<Candidate>> {
    let source = &worker.source;
    let own = landed.as_ref().filter(|landed| landed.id == file.id).map(|landed| &landed.content);
    let mut claimed = ClaimedFile::from(file);
    claimed.first_seen = own.and_then(|content| content.first_seen).unwrap_or(claimed.first_seen);
    let mut candidate = Candidate::new(claimed, SourceFile::new(source, file.version.clone()));
    candidate.file.corrections = landed.as_ref().map(Corrections::of).unwrap_or_default();
    let failed_folder = source.tidying.folders().find(|(key, _)| *key == "move_failed_to").map(|(_, folder)| folder);

    let now = source.stat(&file.version.path).await?;
    if now.is_some_and(|now| now == file.version.as_listed() || source.change.follows()) {
        // Once it has been tidied away, a file that is listed just the same can have other bytes.
        let needs_proof = file.tidying == Some(Tidying::Done) || own.is_none() && !source.change.follows();
        candidate.must_match = if needs_proof { landed } else { None };
        return Ok(Some(candidate));
    }
    // A file that failed may have been put right where it was set aside, and again after it has landed from there.
    let exclude_on_error = match (failed_folder, own.and_then(|content| content.set_aside_as.as_ref())) {
        (Some(folder), Some(path)) => folder.stat(path).await?,
        (Some(folder), None) if landed.is_none() && file.tidying.is_some() => find_failed(worker, file, folder).await?,
        _ => None,
    };
    if let Some((folder, found)) = failed_folder.zip(exclude_on_error) {
        candidate.set_aside_as = Some(found.path.clone());
        candidate.file.moved = Some((folder.clone(), found));
        return Ok(Some(candidate));
    }
    // A file that has failed has never been among those that landed.
    if matches!(file.state, FileState::Failed | FileState::Replaced) && file.tables.is_empty() {
        return Ok(None);
    }
    let mut moved = Vec::new();
    for path in [spare_path(&file.version.path, file.id), file.version.path.clone()] {
        for (_, folder) in source.tidying.folders() {
            moved.extend(folder.stat(&path).await?.map(|found| (folder.clone(), found)));
        }
    }
    let by_size = moved.iter().position(|(_, found)| found.size == file.version.size);
    // Only its text can show that a file of another size is the one that landed, after it was corrected.
    let by_text = (landed.is_some() && !moved.is_empty()).then(|| moved.len() - 1);
    let Some(index) = by_size.or(by_text) else { return Ok(None) };
    candidate.file.moved = Some(moved.swap_remove(index));
    candidate.must_match = landed;
    Ok(Some(candidate))
}

/// The file under the version's plain name is another version's, if that one was set aside there first.
async fn find_failed(worker: &LaneWorker, file: &FileRecord, folder: &Place) -> Result<Option<FileVersion>> {
    let ledger = &worker.engine.ledger;
    let path = &file.version.path;
    if let Some(found) = folder.stat(&spare_path(path, file.id)).await? {
        return Ok(Some(found));
    }
    let Some(found) = folder.stat(path).await? else { return Ok(None) };
    let is_found = |version: &FileVersion| (version.size, version.modified) == (found.size, found.modified);
    if is_found(&file.version) {
        return Ok(Some(found));
    }
    let others = ledger.versions_at(&worker.lane, path).await?;
    let landed = ledger.landed_from(&worker.lane, path).await?;
    let is_anothers = others.iter().any(|other| is_found(&other.version))
        || landed.iter().any(|other| other.content.set_aside_as.as_ref() == Some(path));
    Ok((!is_anothers).then_some(found))
}
