//! Fetching the small files of a load from their server while earlier ones are being decoded.

use std::sync::Arc;

use landfall_store::{Fetching, Prefetch, Sharing, Wanted};

use super::reading::SourceFile;

/// Files that are to be read one after another, in an order that is known.
pub(super) struct ReadAhead(Option<Prefetch>);

/// Whether the files' control files are read too.
#[derive(Clone, Copy)]
pub(super) enum Sidecars {
    Read,
    Unread,
}

impl ReadAhead {
    /// Holds at most half of the load's `room_bytes`.
    pub fn new<'a>(files: impl Iterator<Item = &'a SourceFile>, sidecars: Sidecars, room_bytes: usize) -> Self {
        let files: Vec<_> = files.collect();
        // One file alone is decoded while it arrives, unless the lanes of other sinks want it too.
        let Some(first) = files.first().filter(|first| files.len() > 1 || first.source.sinks.len() > 1) else {
            return Self(None);
        };
        let wanted = |file: &&SourceFile| {
            let source = &file.source;
            let sidecars = match sidecars {
                Sidecars::Read => source.controls.sidecars().map(|sidecar| sidecar.beside(file.path())).collect(),
                Sidecars::Unread => Vec::new(),
            };
            let other_readers = source.sinks.len().saturating_sub(1);
            let sharing = (!file.must_be_fresh).then(|| Sharing { id: file.version.id(&source.id), other_readers });
            (file.moved.is_none() && !source.change.follows()).then(|| Wanted {
                version: source.unprefixed(&file.version),
                sidecars,
                sharing,
            })
        };
        Self(Some(first.source.place.prefetch(files.iter().map(wanted), room_bytes / 2)))
    }

    /// It must be called once for each file, in their order, up to the last that is read.
    pub fn advance(&mut self) -> Turn {
        Turn(self.0.as_mut().map(Prefetch::advance).unwrap_or_default())
    }
}

pub(super) struct Turn(Fetching);

impl Turn {
    /// Calls `read` with a `file` that opens from memory for as long as the call lasts. It blocks.
    pub fn read<T>(self, file: &SourceFile, read: impl FnOnce(&SourceFile) -> T) -> T {
        let Some(fetched) = self.0.wait() else { return read(file) };
        read(&SourceFile { fetched: Arc::downgrade(&fetched), ..file.clone() })
    }
}
