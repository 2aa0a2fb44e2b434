//! Bounds the work that one file can cause, by counting the records that are slow to match.
//!
//! Blocks are decoded in any order, and more than once. Each record counts once and the limit is known from the start,
//! so whether a file fails depends on neither.

use std::{
    collections::HashSet,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use landfall_core::{Error, Result};

/// By default a file may have this many, and one more for each so many bytes that it is stored in.
const FREE_RECORDS: u64 = 100;
const BYTES_PER_RECORD: u64 = 64 << 10;

/// The slow records of one file.
pub(super) struct SlowRecords {
    lines: Mutex<HashSet<u64>>,
    most: u64,
    is_exceeded: AtomicBool,
}

impl SlowRecords {
    /// `most` is the value of `format.max_slow_records`.
    pub(super) fn new(most: Option<u64>, file_bytes: u64) -> Self {
        let most = most.unwrap_or(FREE_RECORDS + file_bytes / BYTES_PER_RECORD);
        Self { lines: Mutex::default(), most, is_exceeded: AtomicBool::new(false) }
    }

    /// Counts the record on `line`, and returns whether the file may go on.
    #[cold]
    pub(super) fn add(&self, line: u64) -> bool {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.insert(line);
        self.allow(lines.len() as u64)
    }

    /// Notes that the file has at least `count`, and returns whether it may go on.
    pub(super) fn allow(&self, count: u64) -> bool {
        !(self.is_exceeded.fetch_or(count > self.most, Relaxed) || count > self.most)
    }

    pub(super) fn check(&self) -> Result<()> {
        if !self.is_exceeded.load(Relaxed) {
            return Ok(());
        }
        Err(Error::file(format!(
            "format.pattern or record_start needs much backtracking in over {} records; do without look-around and put \
             fixed text between the fields, or raise format.max_slow_records",
            self.most
        )))
    }
}
