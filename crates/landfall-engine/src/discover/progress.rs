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
    /// Whether it was given up because it had gone, or been overwritten, before it could be read.
    pub fn was_missed(&self) -> bool {
        let Self { file, disposal } = self;
        file.state == FileState::Skipped
            && file.error.is_some()
            && disposal.is_none()
            && !file.is_left_out
            && !file.is_latest
    }
}

/// The entries of some paths, by path.
pub(crate) struct SinkProgress(HashMap<String, Vec<SinkEntry>>);

impl SinkProgress {
    /// The entries of the latest arrival that was listed as `version`, one for each sink that has seen it.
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
    /// The paths of `versions` are as the ledger has them.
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
