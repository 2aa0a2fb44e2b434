//! Keeps the text of the lines that a file's reader leaves out, whichever format it is read for.

use std::sync::{Arc, Mutex, PoisonError};

use landfall_core::{LeftOut, LeftOutAs, LeftOutLine};

use super::lines;

/// Only this much of a long line is kept.
pub(super) const LINE_BYTES_MAX: usize = 64 << 10;

/// The left-out lines of one file. Clones add to the same lines, since a reader is often handed to another thread.
#[derive(Clone, Default)]
pub(crate) struct LeftOutLines(Arc<Mutex<LeftOut>>);

impl LeftOutLines {
    /// Keeps a line, unless it is blank.
    pub(crate) fn keep(&self, number: u64, reason: LeftOutAs, text: &[u8]) {
        if lines::is_blank(text) {
            return;
        }
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let length = if kept.is_full() { 0 } else { text.len().min(LINE_BYTES_MAX) };
        kept.push(LeftOutLine::new(number, reason, &text[..length]));
    }

    pub(crate) fn so_far(&self) -> LeftOut {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
