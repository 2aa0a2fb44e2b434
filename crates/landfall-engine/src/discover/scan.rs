//! A scan: listing a source into the ledger, a batch at a time.

use std::{collections::HashSet, time::Instant};

use futures::StreamExt;
use landfall_core::{Error, FileId, FileVersion, Result, fault};
use landfall_ledger::{KnownIds, Lane};
use landfall_store::Horizon;
use tokio::sync::Semaphore;

use super::intake::Intake;
use crate::{
    config::Source,
    observe::Stage,
    support::{Shutdown, under_lease},
};

/// From this many files on, it pays to read the ids that the ledger knows rather than to ask about each batch.
const FILES_FOR_SHORTCUT: u64 = 2000;
/// The ledger also knows files that are long gone, so a scan reads only about this many ids for each file that it has listed.
const IDS_PER_FILE: usize = 32;
const COPIES_PER_BATCH: usize = 1000;

/// A scanner borrows the parts of the engine that a scan needs.
pub(crate) struct Scanner<'a> {
    pub intake: Intake<'a>,
    /// Each scan holds a slot, which bounds the memory of all of them together.
    pub slots: &'a Semaphore,
    /// One job may hold this much memory. A scan's known ids may take four times as much.
    pub share_bytes: usize,
    pub shutdown: &'a Shutdown,
}

impl Scanner<'_> {
    /// Returns how many files were listed, or `None` if another replica is scanning the source.
    /// `on_new` is called whenever files have been queued.
    pub(crate) async fn scan(&self, source: &Source, on_new: impl Fn()) -> Result<Option<u64>> {
        let _slot = self.slots.acquire().await.map_err(Error::transient)?;
        let Some(lease) = self.intake.ledger.begin_scan(&source.id).await? else { return Ok(None) };
        let started = Instant::now();
        let listing = under_lease(
            self.intake.ledger,
            || self.intake.ledger.renew_scan(&lease),
            self.scan_under_lease(source, on_new),
        );
        let outcome = self.shutdown.stopping.run_until_cancelled(listing).await;
        let error = outcome.as_ref().and_then(|outcome| outcome.as_ref().err());
        self.intake.tally.metrics.time_scan(source, started.elapsed());
        if error.is_some() {
            self.intake.tally.metrics.count_error(source, Stage::Scan);
        }
        match outcome {
            Some(_) => self.intake.ledger.end_scan(lease, error.map(ToString::to_string).as_deref()).await?,
            None => self.intake.ledger.give_up_scan(lease).await?,
        }
        outcome.transpose()
    }

    async fn scan_under_lease(&self, source: &Source, on_new: impl Fn()) -> Result<u64> {
        fault::reached("scanning")?;
        let ledger = self.intake.ledger;
        let listing = &source.listing;
        let is_full =
            listing.is_always_full() || ledger.is_full_scan_due(&source.id, &listing.basis, listing.full_scan).await?;
        let horizon = match is_full {
            true => Horizon::default(),
            false => listing.horizon(ledger.watermark(&source.id, &source.sinks).await?),
        };
        let listed = self.list_into_ledger(source, horizon, &on_new).await;
        let mut released = Ok(());
        for lane in source.lanes() {
            released =
                released.and(self.intake.release_held(source, &lane).await.map(|any| any.then(&on_new)).map(drop));
        }
        let files = listed?;
        released?;
        // A kept download that the ledger had forgotten would be queued again.
        if source.place.downloads().await?.is_empty() {
            ledger.forget_gone(&source.id).await?;
        }
        if is_full && !listing.is_always_full() {
            ledger.record_full_scan(&source.id, &listing.basis).await?;
        }
        tracing::debug!(source = source.name, files, is_full, "scanned");
        Ok(files)
    }

    async fn list_into_ledger(&self, source: &Source, horizon: Horizon, on_new: impl Fn()) -> Result<u64> {
        let backlog = source.backlog(self.intake.ledger).await?;
        let mut copies = HashSet::new();
        for lane in source.lanes() {
            let versions = backlog.versions(&lane.sink);
            for batch in versions.chunks(COPIES_PER_BATCH) {
                if self.intake.enqueue(source, &lane, batch).await? {
                    on_new();
                }
            }
            copies.extend(versions.into_iter().map(|version| version.path));
        }
        let mut listing = source.list(horizon);
        let mut files = copies.len() as u64;
        let mut first_error = None;
        let mut lanes: Vec<(Lane, KnownIds)> = source.lanes().map(|lane| (lane, KnownIds::default())).collect();
        let ids_max = 4 * self.share_bytes / size_of::<FileId>() / lanes.len().max(1);
        while let Some(batch) = listing.next().await {
            let versions = match batch {
                Ok(versions) => versions,
                // One unreadable folder must not hide the files of the others.
                Err(error) => {
                    first_error = first_error.or(Some(error));
                    continue;
                }
            };
            files += versions.iter().filter(|version| !copies.contains(&version.path)).count() as u64;
            for (lane, known) in &mut lanes {
                if files >= FILES_FOR_SHORTCUT {
                    // The count only ever doubles, since the ids are sorted after each read.
                    let count = IDS_PER_FILE.saturating_mul(files.next_power_of_two() as usize).min(ids_max);
                    self.intake.ledger.read_known_ids(lane, known, count).await?;
                }
                let is_unknown = |version: &&FileVersion| {
                    !known.contains(version.id(&source.id)) && !backlog.holds(&lane.sink, &version.path)
                };
                let unknown: Vec<_> = versions.iter().filter(is_unknown).cloned().collect();
                if !unknown.is_empty() && self.intake.enqueue(source, lane, &unknown).await? {
                    on_new();
                }
            }
        }
        first_error.map_or(Ok(files), Err)
    }
}
