//! A followed text without its middle, which has landed and need not be read again.
//!
//! The format is given the text's opening, from which it detects the same layout as before, and then the text from the
//! last landed record on. Both cuts are at the start of a record, so it sees an ordinary file.

use std::sync::Arc;

use landfall_core::{LeftOutLine, RawBatch, RawRow, Reject, Result};
use landfall_format::{Block, Emit};

use super::digests::ChainedDigest;

pub(crate) struct Abridged {
    /// This is the opening, and then the last landed record with any lines that followed it.
    pub(super) kept: Arc<[u8]>,
    /// This is the digest of all the text that has landed. The rest is read from the file.
    pub(super) landed: ChainedDigest,
    pub(super) gap: Gap,
}

/// The lines that are not read.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub after_line: u64,
    pub lines: u64,
}

impl Gap {
    /// Turns the number of a line of the abridged text into its number in the file.
    pub fn number(self, line: u64) -> u64 {
        if line > self.after_line { line + self.lines } else { line }
    }
}

/// A block of an abridged text, whose records have the line numbers of the file.
pub(super) struct Renumbered {
    pub block: Arc<dyn Block>,
    pub gap: Gap,
}

impl Block for Renumbered {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let gap = self.gap;
        self.block.decode(&mut |batch| {
            let row = |row: &RawRow| RawRow { number: gap.number(row.number), ..*row };
            let reject = |reject: &Reject| Reject { row: gap.number(reject.row), ..reject.clone() };
            let line = |line: &LeftOutLine| LeftOutLine { row: gap.number(line.row), ..line.clone() };
            let rows: Vec<_> = batch.rows.iter().map(row).collect();
            let rejects: Vec<_> = batch.rejects.iter().map(reject).collect();
            let left_out: Vec<_> = batch.left_out.iter().map(line).collect();
            emit(&RawBatch { rows: &rows, rejects: &rejects, left_out: &left_out, ..*batch })
        })
    }

    fn row_hashes(&self, batch: &RawBatch<'_>) -> Vec<u64> {
        self.block.row_hashes(batch)
    }
}
