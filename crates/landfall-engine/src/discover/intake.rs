//! Putting files in the queue, and holding each back until its marker and control files are there.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{FileVersion, Result};
use landfall_ledger::{HeldFile, Lane, Ledger, Readiness};

use crate::{config::Source, observe::Tally, receipts::Destinations};

pub(crate) const REMOVED_UNREAD: &str = "it was removed before it could be read";

/// The intake puts files in the queue, for a scan or for any other work that finds that a file has changed.
#[derive(Clone, Copy)]
pub(crate) struct Intake<'a> {
    pub ledger: &'a Ledger,
    pub destinations: &'a Destinations,
    pub tally: &'a Tally,
}

impl Intake<'_> {
    /// Queues the versions that are new, and returns whether there were any.
    pub(crate) async fn enqueue(&self, source: &Source, lane: &Lane, versions: &[FileVersion]) -> Result<bool> {
        let awaits_sidecar = !source.sidecars.is_empty();
        let rank = |path: &str| source.order.name_rank(source.relative_path(path));
        let name_rank = if source.order.goes_by_names() { Some(&rank as _) } else { None };
        let readiness =
            Readiness { settle: source.settle, awaits_sidecar, is_live: source.change.follows(), name_rank };
        let observed = self.ledger.observe(lane, versions, readiness).await?;
        for missed in &observed.missed {
            self.tally.skipped(source, lane, missed, Some("it was overwritten before it could be read"));
        }
        Ok(observed.new > 0)
    }

    /// Releases the lane's files whose sidecars have come, and returns whether there were any.
    pub(crate) async fn release_held(&self, source: &Source, lane: &Lane) -> Result<bool> {
        let mut last = None;
        let mut has_released = false;
        let mut is_informed = None;
        loop {
            let mut page = self.ledger.held_files(lane, last.as_ref()).await?;
            let sidecars = |file: &HeldFile| source.sidecar_paths(source.relative(&file.version));
            let found = look_up(source, page.iter().flat_map(sidecars).collect()).await?;
            // The sidecar of an earlier version says nothing about this one.
            let is_older = |file: &HeldFile, sidecar: &FileVersion| sidecar.modified < file.version.modified;
            let is_in_doubt = |file: &HeldFile| {
                !file.is_rewritten && sidecars(file).iter().any(|it| found.get(it).is_some_and(|it| is_older(file, it)))
            };
            // A ledger that was lost learns of the earlier versions only from the receipts.
            if is_informed.is_none()
                && let Some(destination) = self.destinations.get(&lane.sink)
                && page.iter().any(is_in_doubt)
            {
                is_informed = Some(destination.catch_up().await.is_ok());
                continue;
            }
            let vouches = |file: &HeldFile, sidecar: &FileVersion| {
                !is_older(file, sidecar) || !file.is_rewritten && is_informed == Some(true)
            };
            let (ready, unready): (Vec<&HeldFile>, Vec<_>) = page.iter().partition(|file| {
                sidecars(file).iter().all(|path| found.get(path).is_some_and(|sidecar| vouches(file, sidecar)))
            });
            if !ready.is_empty() {
                // A control file is read, so it too must have time to be written.
                let delay =
                    if source.controls.sidecars().next().is_some() { source.settle } else { Default::default() };
                self.ledger.release_held(&ready, delay).await?;
                has_released = true;
            }
            let paths = unready.iter().map(|file| source.relative(&file.version).to_owned()).collect();
            let still_there = look_up(source, paths).await?;
            for file in unready.into_iter().filter(|file| !still_there.contains_key(source.relative(&file.version))) {
                self.ledger.lose_held(file, REMOVED_UNREAD).await?;
                self.tally.skipped(source, lane, &file.version, Some(REMOVED_UNREAD));
            }
            last = page.pop();
            if last.is_none() {
                return Ok(has_released);
            }
        }
    }
}

/// Returns those of `paths` that are there.
async fn look_up(source: &Source, mut paths: Vec<String>) -> Result<HashMap<String, FileVersion>> {
    paths.sort_unstable();
    paths.dedup();
    let lookups = stream::iter(paths).map(|path| {
        let place = source.place.clone();
        async move { Ok(place.in_turn(|| Box::pin(place.stat(&path))).await?.map(|version| (path, version))) }
    });
    let at_once = source.place.capabilities().files_at_once;
    let found: Result<Vec<_>> = lookups.buffer_unordered(at_once).try_collect().await;
    Ok(found?.into_iter().flatten().collect())
}
