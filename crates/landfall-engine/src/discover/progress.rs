//! How far each of a source's sinks has got with given versions.

use std::collections::HashMap;

use landfall_core::{FileVersion, Result};
use landfall_ledger::{Disposal, FileRecord, FileState, Ledger};

use crate::config::Source;

/// What the ledger has on one version in one sink.
pub(crate) struct SinkEntry {
    pub file: FileRecord,
    pub disposal: Option<Disposal>,
}

impl SinkEntry {
    /// Tells whether the version was given up because it had gone, or been overwritten, before it could be read.
    pub fn was_missed(&self) -> bool {
        let Self { file, disposal } = self;
        file.state == FileState::Skipped
            && file.error.is_some()
            && disposal.is_none()
            && !file.is_left_out
            && !file.is_latest
    }
}

/// This holds the ledger's entries for some paths, in all of a source's sinks, by path.
pub(crate) struct SinkProgress(HashMap<String, Vec<SinkEntry>>);

impl SinkProgress {
    /// Returns one entry for each sink that has seen `version`. If the same version arrived several times, only its
    /// latest arrival counts.
    pub fn entries(&self, version: &FileVersion) -> Vec<&SinkEntry> {
        let mut entries: Vec<_> = self.at(version).filter(|entry| entry.file.version.as_listed() == *version).collect();
        let arrival = entries.iter().map(|entry| entry.file.version.arrival).max();
        entries.retain(|entry| Some(entry.file.version.arrival) == arrival);
        entries
    }

    pub fn entry(&self, version: &FileVersion, sink: &str) -> Option<&SinkEntry> {
        self.entries(version).into_iter().find(|entry| entry.file.lane.sink == sink)
    }

    pub fn has_later_than(&self, version: &FileVersion) -> bool {
        self.at(version).any(|entry| entry.file.version.modified > version.modified)
    }

    fn at(&self, version: &FileVersion) -> impl Iterator<Item = &SinkEntry> + use<'_> {
        self.0.get(&version.path).into_iter().flatten()
    }
}

impl Source {
    /// Reads how far each sink has got with `versions`, whose paths must be spelt as in the ledger.
    pub(crate) async fn progress(&self, ledger: &Ledger, versions: &[FileVersion]) -> Result<SinkProgress> {
        const PATHS_PER_STATEMENT: usize = 1000;
        let mut by_path: HashMap<_, Vec<SinkEntry>> = HashMap::new();
        for some in versions.chunks(PATHS_PER_STATEMENT) {
            for (file, disposal) in ledger.versions_since(&self.id, some).await? {
                if self.sinks.contains(&file.lane.sink) {
                    by_path.entry(file.version.path.clone()).or_default().push(SinkEntry { file, disposal });
                }
            }
        }
        Ok(SinkProgress(by_path))
    }
}
