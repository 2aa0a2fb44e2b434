//! Sources that take the same files. None may move or delete a file before the others are finished with it.
//!
//! What counts is whether another source's config takes the file, and not whether that source has seen it. So one that
//! has yet to scan, is paused or is not being run is waited for as well.

use std::{collections::HashMap, sync::Arc};

use landfall_core::{FileVersion, Result};
use landfall_ledger::{Disposal, FileState, Ledger};
use landfall_store::Overlap;

use super::tidy::Archiver;
use crate::{config::Source, discover::SinkEntry};

/// A neighbour is another source that can reach some files of the source that is tidying.
pub(crate) struct Neighbour {
    pub source: Arc<Source>,
    overlap: Overlap,
}

/// A share says how far a neighbour has got with a file that it takes too.
pub(crate) struct Share {
    pub source: Arc<Source>,
    /// The version as the neighbour's ledger has it.
    pub version: FileVersion,
    pub state: ShareState,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ShareState {
    Landed,
    Invalid,
    /// The file was skipped on purpose.
    LeftOut,
    Unfinished,
}

impl Share {
    /// Returns the kind of tidying that the neighbour itself would give the file.
    pub fn disposal(&self) -> Option<Disposal> {
        match self.state {
            ShareState::Landed => Some(Disposal::Landed),
            ShareState::Invalid => Some(Disposal::Invalid),
            ShareState::LeftOut | ShareState::Unfinished => None,
        }
    }
}

impl Archiver<'_> {
    pub(crate) async fn neighbours(&self, source: &Source) -> Result<Vec<Neighbour>> {
        let mut neighbours = Vec::new();
        for other in self.all_sources.iter().filter(|other| other.id != source.id) {
            if let Some(overlap) = source.place.overlap(&other.place, other.selection.clone()).await? {
                neighbours.push(Neighbour { source: other.clone(), overlap });
            }
        }
        Ok(neighbours)
    }
}

impl Neighbour {
    /// Returns the paths under which the neighbour may know the tidying source's `path`.
    pub fn paths(&self, path: &str) -> Vec<String> {
        self.overlap.paths(path)
    }

    /// Returns the neighbour's part in each of the tidying source's `files` that it takes, by their paths there.
    pub async fn shares(&self, ledger: &Ledger, files: &[FileVersion]) -> Result<HashMap<String, Share>> {
        let source = &self.source;
        let mut taken = Vec::new();
        for file in files {
            for path in self.paths(&file.path) {
                let version = FileVersion { path, ..file.as_listed() };
                if source.takes(&version) && source.place.stat(&version.path).await?.as_ref() == Some(&version) {
                    taken.push((file.path.clone(), source.prefixed(version)));
                }
            }
        }
        let versions: Vec<_> = taken.iter().map(|(_, version)| version.clone()).collect();
        let progress = source.progress(ledger, &versions).await?;
        let mut shares: HashMap<String, Share> = HashMap::new();
        for (path, listed) in taken {
            let states = source.sinks.iter().map(|sink| source.share_state(progress.entry(&listed, sink)));
            let state = states.max().unwrap_or(ShareState::LeftOut);
            let version = progress.entries(&listed).first().map_or(listed.clone(), |entry| entry.file.version.clone());
            // Of several paths to one file, a scan lists only one.
            if shares.get(&path).is_none_or(|other| state < other.state) {
                shares.insert(path, Share { source: source.clone(), version, state });
            }
        }
        Ok(shares)
    }
}

impl Source {
    fn share_state(&self, entry: Option<&SinkEntry>) -> ShareState {
        let Some(SinkEntry { file, disposal }) = entry else { return ShareState::Unfinished };
        let is_skipped = file.state == FileState::Skipped;
        match disposal {
            // The file that is there now only looks like the one that was tidied away.
            _ if file.tidying == Some(landfall_ledger::Tidying::Done) => ShareState::Unfinished,
            Some(Disposal::Landed) => ShareState::Landed,
            // Otherwise a file that has failed must stay, to be reprocessed.
            Some(Disposal::Invalid) if is_skipped || self.tidying.folder(Disposal::Invalid).is_some() => {
                ShareState::Invalid
            }
            _ if is_skipped && (file.is_left_out || self.change.follows() && file.error.is_none()) => {
                ShareState::LeftOut
            }
            _ => ShareState::Unfinished,
        }
    }
}
