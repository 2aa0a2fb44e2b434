//! Reading a copy while it is being downloaded. The download never waits for the reader, and outlives it.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
};

use landfall_core::{Error, Result};
use tokio::{runtime::Handle, sync::watch};

use super::draft::Draft;
use crate::OpenFile;

#[derive(Clone, Default)]
struct Progress {
    written_bytes: u64,
    end: Option<Result<()>>,
}

pub(super) struct Tail {
    file: File,
    /// The downloaded bytes start at this offset in the file.
    start: u64,
    read_bytes: u64,
    progress: watch::Receiver<Progress>,
}

/// Starts the download, which holds `guard` until it ends.
pub(super) fn follow(mut draft: Draft, original: OpenFile, guard: watch::Receiver<()>) -> Result<Tail> {
    let (file, start) = draft.reader()?;
    let (sender, progress) = watch::channel(Progress::default());
    Handle::try_current().map_err(Error::transient)?.spawn_blocking(move || {
        let end = draft.fill(original, |bytes| sender.send_modify(|progress| progress.written_bytes = bytes));
        // One that has failed is removed before the reader hears of it.
        let filled = end.is_ok().then_some(draft);
        // The server has given the file by now, so nothing would be safer if the reader waited for the disk.
        sender.send_modify(|progress| progress.end = Some(end));
        if let Some(draft) = filled {
            draft.publish_or_warn();
        }
        drop(guard);
    });
    Ok(Tail { file, start, read_bytes: 0, progress })
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read_bytes = self.read_bytes;
        let news = self.progress.wait_for(|progress| progress.written_bytes > read_bytes || progress.end.is_some());
        let stopped = |_| Error::transient("the download was stopped");
        let Progress { written_bytes, end } = futures::executor::block_on(news).map_err(stopped)?.clone();
        end.transpose()?;
        let count = buffer.len().min(usize::try_from(written_bytes - read_bytes).unwrap_or(usize::MAX));
        let read = self.file.read_exact_at(&mut buffer[..count], self.start + read_bytes);
        read.map_err(|error| Error::transient(format!("cannot read its copy: {error}")))?;
        self.read_bytes += count as u64;
        Ok(count)
    }
}
