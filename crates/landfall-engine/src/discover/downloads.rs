//! Queueing the copies that are kept of SFTP downloads.
//!
//! A copy may be all that is left of its file, so scans queue it for each sink that lacks it.

use std::collections::{BTreeSet, HashMap};

use landfall_core::{FileId, FileVersion, Result};
use landfall_ledger::{FileState, Ledger};
use landfall_store::Download;

use super::progress::{SinkEntry, SinkProgress};
use crate::config::Source;

/// The backlog gives, by sink and path, the first kept download that the sink has yet to load.
#[derive(Default)]
pub(crate) struct Backlog(HashMap<String, HashMap<String, FileVersion>>);

impl Backlog {
    pub fn versions(&self, sink: &str) -> Vec<FileVersion> {
        self.0.get(sink).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    /// Tells whether a kept download of `path` awaits `sink`. A scan then leaves the path out, since a later version
    /// would push the download out of the queue.
    pub fn holds(&self, sink: &str, path: &str) -> bool {
        self.0.get(sink).is_some_and(|paths| paths.contains_key(path))
    }
}

/// A source's view of the copies below its root. Their versions are as the ledger has them.
pub(crate) struct Copies {
    /// The copies that the source is to load, in the order in which they were made.
    pub data: Vec<Download>,
    pub others: Vec<Download>,
    pub progress: SinkProgress,
}

impl Source {
    pub(crate) async fn copies(&self, ledger: &Ledger) -> Result<Copies> {
        let mut all = self.place.downloads().await?;
        for copy in &mut all {
            copy.version = self.prefixed(copy.version.clone());
        }
        let versions: Vec<_> = all.iter().map(|copy| copy.version.clone()).collect();
        let mut copies =
            Copies { data: Vec::new(), others: Vec::new(), progress: self.progress(ledger, &versions).await? };
        for copy in all {
            let is_data = self.takes(&self.unprefixed(&copy.version)) && !self.is_stale(&copy, &copies.progress).await;
            if is_data { &mut copies.data } else { &mut copies.others }.push(copy);
        }
        Ok(copies)
    }

    /// Tells whether a copy was never released for loading and another version has taken its place. Such a copy may
    /// have been made while the file was still being uploaded.
    async fn is_stale(&self, copy: &Download, progress: &SinkProgress) -> bool {
        let version = &copy.version;
        let was_released = |entry: &&SinkEntry| entry.file.state != FileState::Waiting && !entry.was_missed();
        !progress.entries(version).iter().any(was_released)
            && (progress.has_later_than(version)
                || self.stat(&version.path).await.is_ok_and(|now| now.is_some_and(|now| now != *version)))
    }

    pub(crate) async fn backlog(&self, ledger: &Ledger) -> Result<Backlog> {
        let Copies { data, progress, .. } = self.copies(ledger).await?;
        let mut backlog = Backlog::default();
        for sink in &self.sinks {
            let paths = backlog.0.entry(sink.clone()).or_default();
            for copy in data.iter().filter(|copy| is_to_load(progress.entry(&copy.version, sink))) {
                paths.entry(copy.version.path.clone()).or_insert_with(|| copy.version.clone());
            }
        }
        Ok(backlog)
    }

    /// Returns the copies that a scan would add to the queue, each with its sink.
    pub(crate) async fn copies_to_queue(&self, ledger: &Ledger) -> Result<BTreeSet<(String, FileId)>> {
        let backlog = self.backlog(ledger).await?;
        let mut copies = BTreeSet::new();
        for sink in &self.sinks {
            let versions = backlog.versions(sink);
            let progress = self.progress(ledger, &versions).await?;
            let unqueued =
                versions.iter().filter(|version| progress.entry(version, sink).is_none_or(SinkEntry::was_missed));
            copies.extend(unqueued.map(|version| (sink.clone(), version.id(&self.id))));
        }
        Ok(copies)
    }
}

pub(crate) fn is_to_load(entry: Option<&SinkEntry>) -> bool {
    entry.is_none_or(|entry| entry.file.state.is_unfinished() || entry.was_missed())
}
