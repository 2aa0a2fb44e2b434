//! Shows each line of a file to a watcher as it is read, whether or not it becomes a record.

use std::{
    fmt,
    io::{self, Read},
    sync::Arc,
};

use super::lines;

/// A longer line is shown in pieces, so that a document without line ends is not held whole.
const LINE_BYTES_MAX: usize = 1 << 20;

type Look = dyn Fn(&[u8]) + Send + Sync;

/// A callback that is given each line once, as UTF-8 and with its line end.
#[derive(Clone)]
pub struct LineWatcher(pub Arc<Look>);

impl fmt::Debug for LineWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LineWatcher")
    }
}

pub(super) struct Watched<R> {
    reader: R,
    watcher: LineWatcher,
    unfinished: Vec<u8>,
}

impl<R> Watched<R> {
    pub(super) fn new(reader: R, watcher: LineWatcher) -> Self {
        Self { reader, watcher, unfinished: Vec::new() }
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let text = &mut self.unfinished;
        text.extend_from_slice(&buffer[..count]);
        let whole = match lines::whole_length(text) {
            whole if count > 0 && text.len() - whole <= LINE_BYTES_MAX => whole,
            _ => text.len(),
        };
        lines::all(&text[..whole]).for_each(|line| (self.watcher.0)(&text[line.start..line.next]));
        text.drain(..whole);
        Ok(count)
    }
}
