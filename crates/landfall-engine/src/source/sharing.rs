//! Sources that take the same files. None may move or delete a file before the others are finished with it.
//!
//! What counts is whether another source's config takes the file, and not whether that source has seen it. So one that
//! has yet to scan, is paused or is not being run is waited for as well.

use std::{collections::HashMap, sync::Arc};

use landfall_core::{FileVersion, Result};
use landfall_ledger::{Disposal, FileState, Ledger};
use landfall_store::Overlap;

use super::{Source, progress::Entry};
use crate::Engine;

/// Another source, which can reach some of the files of the one that tidies.
pub(crate) struct Neighbour {
    pub source: Arc<Source>,
    overlap: Overlap,
}

/// A neighbour's part in a file.
pub(crate) struct Share {
    pub source: Arc<Source>,
    /// As the neighbour's ledger has it.
    pub version: FileVersion,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Landed,
    Invalid,
    /// It was skipped on purpose.
    LeftOut,
    Unfinished,
}

impl Share {
    /// The kind of tidying that the neighbour itself would give the file.
    pub fn disposal(&self) -> Option<Disposal> {
        match self.standing {
            Standing::Landed => Some(Disposal::Landed),
            Standing::Invalid => Some(Disposal::Invalid),
            Standing::LeftOut | Standing::Unfinished => None,
        }
    }
}

impl Engine {
    pub(crate) async fn neighbours(&self, source: &Source) -> Result<Vec<Neighbour>> {
        let mut neighbours = Vec::new();
        for other in self.surroundings.sources.iter().filter(|other| other.id != source.id) {
            if let Some(overlap) = source.place.overlap(&other.place, other.selection.clone()).await? {
                neighbours.push(Neighbour { source: other.clone(), overlap });
            }
        }
        Ok(neighbours)
    }
}

impl Neighbour {
    /// The paths that it may have for the tidying source's `path`.
    pub fn paths(&self, path: &str) -> Vec<String> {
        self.overlap.paths(path)
    }

    /// Its part in each of the tidying source's `files` that it takes, by their paths there.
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
            let standings = source.sinks.iter().map(|sink| source.standing(progress.entry(&listed, sink)));
            let standing = standings.max().unwrap_or(Standing::LeftOut);
            let version = progress.entries(&listed).first().map_or(listed.clone(), |entry| entry.file.version.clone());
            // Of several paths to one file, a scan lists only one.
            if shares.get(&path).is_none_or(|other| standing < other.standing) {
                shares.insert(path, Share { source: source.clone(), version, standing });
            }
        }
        Ok(shares)
    }
}

impl Source {
    fn standing(&self, entry: Option<&Entry>) -> Standing {
        let Some(Entry { file, disposal }) = entry else { return Standing::Unfinished };
        let is_skipped = file.state == FileState::Skipped;
        match disposal {
            // The file that is there now only looks like the one that was tidied away.
            _ if file.tidying == Some(crate::Tidying::Done) => Standing::Unfinished,
            Some(Disposal::Landed) => Standing::Landed,
            // Otherwise a file that has failed must stay, to be reprocessed.
            Some(Disposal::Invalid) if is_skipped || self.tidying.folder(Disposal::Invalid).is_some() => {
                Standing::Invalid
            }
            _ if is_skipped && (file.is_left_out || self.change.follows() && file.error.is_none()) => Standing::LeftOut,
            _ => Standing::Unfinished,
        }
    }
}
