//! Gathers the rows of a block whose columns are known beforehand, and whose values are spans of its text.

use std::{mem, ops::Range};

use landfall_core::{Cell, CellKind, LeftOutAs, LeftOutLine, RawBatch, RawRow, Reject, Result};

use super::lines;
use crate::contract::{BATCH_CELLS_MAX, BATCH_ROWS_MAX, Emit};

pub(crate) struct SpanBatch<'a> {
    names: &'a [String],
    text: &'a [u8],
    records_max: usize,
    /// These are the cells of the rows so far, and then those of the row in progress.
    pub(crate) cells: Vec<Cell>,
    pub(crate) unescaped: Vec<u8>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    pub(crate) skipped: u64,
    left_out: Vec<LeftOutLine>,
    pub(crate) notices: Vec<String>,
}

/// Returns the cell of text that has no type.
#[inline(always)]
pub(crate) fn span(range: Range<usize>) -> Cell {
    Cell::new(CellKind::Untyped, range.start, range.end - range.start)
}

impl<'a> SpanBatch<'a> {
    pub(crate) fn new(names: &'a [String], text: &'a [u8], records_expected: usize) -> Self {
        let records_max = (BATCH_CELLS_MAX / names.len().max(1)).clamp(1, BATCH_ROWS_MAX);
        let room = records_max.min(records_expected);
        Self {
            names,
            text,
            records_max,
            cells: Vec::with_capacity(room * names.len()),
            unescaped: Vec::new(),
            rows: Vec::with_capacity(room),
            rejects: Vec::new(),
            skipped: 0,
            left_out: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// Ends a record: as a row, if a cell has been added for each name, or else as a reject, without its cells.
    #[inline(always)]
    pub(crate) fn end_record(&mut self, outcome: Result<RawRow, Reject>, emit: &mut Emit<'_>) -> Result<()> {
        match outcome {
            Ok(row) => self.rows.push(row),
            Err(reject) => {
                self.cells.truncate(self.rows.len() * self.names.len());
                self.rejects.push(reject);
            }
        }
        if self.rows.len() + self.rejects.len() < self.records_max { Ok(()) } else { self.flush(emit) }
    }

    /// Keeps the text of a line that has been left out, unless it is blank. It does not count the line.
    pub(crate) fn keep_left_out(&mut self, number: u64, reason: LeftOutAs, line: &[u8]) {
        if !lines::is_blank(line) {
            self.left_out.push(LeftOutLine::new(number, reason, line));
        }
    }

    pub(crate) fn flush(&mut self, emit: &mut Emit<'_>) -> Result<()> {
        let skipped = mem::take(&mut self.skipped);
        let Self { names, text, unescaped, cells, rows, rejects, left_out, notices, .. } = self;
        if rows.len() + rejects.len() + left_out.len() > 0 || skipped > 0 {
            emit(&RawBatch { names, text, unescaped, cells, arrays: &[], rows, rejects, skipped, left_out, notices })?;
        }
        unescaped.clear();
        cells.clear();
        rows.clear();
        rejects.clear();
        left_out.clear();
        Ok(())
    }
}
