//! A block in which corrected records stand in the place of the originals, so that the order of its records stays.

use std::{ops::Range, sync::Arc};

use landfall_core::{RawBatch, RawRow, Reject, RejectCode, Result};
use landfall_format::{Block, Emit, Rewritten};

use super::{Entry, hash_of, masked::Values};

const NO_RECORD: &str = "the corrected text is not one record of this file's format";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The block is as its format gave it, and reads a corrected text as it read the original.
    Text,
    /// The block has the columns that a masked reject shows.
    Values,
}

pub(super) struct Corrected {
    pub block: Arc<dyn Block>,
    pub entries: Arc<[Entry]>,
    /// These entries are of the block's part.
    pub own: Range<usize>,
    pub stage: Stage,
    /// The file's format tells a string from a number.
    pub has_strings: bool,
}

/// What stands in the place of a record.
enum Replacement<'a> {
    Text { row: u64, original: String, text: &'a str, was_malformed: bool },
    Values(Values),
}

/// A place in a batch, as the numbers of the rows and of the malformed records before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Place {
    rows: usize,
    rejects: usize,
}

/// Returns the records between two places, without what the batch has besides its records.
fn between<'a>(batch: &RawBatch<'a>, start: Place, end: Place) -> RawBatch<'a> {
    let width = batch.names.len();
    RawBatch {
        cells: &batch.cells[start.rows * width..end.rows * width],
        arrays: &[],
        rows: &batch.rows[start.rows..end.rows],
        rejects: &batch.rejects[start.rejects..end.rejects],
        skipped: 0,
        left_out: &[],
        notices: &[],
        ..*batch
    }
}

fn rows_of<'a>(batch: &RawBatch<'a>, rows: Range<usize>) -> RawBatch<'a> {
    between(batch, Place { rows: rows.start, rejects: 0 }, Place { rows: rows.end, rejects: 0 })
}

impl Corrected {
    fn on_line(&self, row: u64) -> &[Entry] {
        let own = &self.entries[self.own.clone()];
        let rest = &own[own.partition_point(|entry| entry.correction.row < row)..];
        &rest[..rest.partition_point(|entry| entry.correction.row == row)]
    }

    fn text_for(&self, row: u64, record: &[u8], was_malformed: bool) -> Option<Replacement<'_>> {
        let entries = self.on_line(row);
        if entries.is_empty() || self.stage != Stage::Text {
            return None;
        }
        let hash = hash_of(record);
        let text = &entries.iter().find(|entry| entry.correction.original == hash)?.correction.record;
        Some(Replacement::Text { row, original: String::from_utf8_lossy(record).into_owned(), text, was_malformed })
    }

    fn for_row(&self, batch: &RawBatch<'_>, index: usize) -> Option<Replacement<'_>> {
        let row = batch.rows[index];
        if self.stage == Stage::Text {
            return self.text_for(row.number, batch.bytes(row.record), false);
        }
        let mut patches = self.on_line(row.number).iter().filter_map(|entry| entry.patch.as_ref()).peekable();
        patches.peek()?;
        let mut values = Values::of(batch, index);
        let applied = patches.filter(|patch| patch.apply(&mut values, self.has_strings)).count();
        (applied > 0).then_some(Replacement::Values(values))
    }

    fn correct(&self, batch: &RawBatch<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let end = Place { rows: batch.rows.len(), rejects: batch.rejects.len() };
        let mut start = Place::default();
        let mut next = start;
        while next != end {
            let here = next;
            let is_first = |reject: &&Reject| batch.rows.get(here.rows).is_none_or(|row| reject.row < row.number);
            let replacement = match batch.rejects.get(here.rejects).filter(is_first) {
                Some(reject) => {
                    next.rejects += 1;
                    self.text_for(reject.row, reject.record.as_bytes(), true)
                }
                None => {
                    next.rows += 1;
                    self.for_row(batch, here.rows)
                }
            };
            let Some(replacement) = replacement else { continue };
            if start != here {
                emit(&between(batch, start, here))?;
            }
            start = next;
            match replacement {
                Replacement::Values(values) => values.emit(emit)?,
                Replacement::Text { row, original, text, was_malformed } => {
                    self.reread(&Rewritten { row, original: &original, text }, was_malformed, emit)?;
                }
            }
        }
        let RawBatch { skipped, left_out, notices, .. } = *batch;
        emit(&RawBatch { skipped, left_out, notices, ..between(batch, start, end) })
    }

    /// Emits the row of a corrected text, or else a reject. A line that was malformed as a whole may hold several rows.
    fn reread(&self, record: &Rewritten<'_>, was_malformed: bool, emit: &mut Emit<'_>) -> Result<()> {
        let mut is_emitted = false;
        let mut fault = None;
        let mut rows = 0;
        let mut is_alone = true;
        // A format may read the record together with the others of its line, from which its text then tells it.
        self.block.reread(record, &mut |batch| {
            let text = record.text.as_bytes();
            let has_text = |row: &RawRow| [text, text.trim_ascii()].contains(&batch.bytes(row.record));
            if let Some(index) = batch.rows.iter().position(|row| row.number == record.row && has_text(row))
                && !std::mem::replace(&mut is_emitted, true)
            {
                emit(&rows_of(batch, index..index + 1))?;
            }
            fault = fault.take().or_else(|| batch.rejects.first().cloned());
            rows += batch.rows.len();
            is_alone &= batch.skipped == 0 && batch.rows.iter().all(|row| row.number == record.row);
            Ok(())
        })?;
        if is_emitted {
            return Ok(());
        }
        if fault.is_none() && is_alone && (rows == 1 || rows > 1 && was_malformed) {
            return self.block.reread(record, &mut |batch| emit(&rows_of(batch, 0..batch.rows.len())));
        }
        let (code, reason) = fault.map_or((RejectCode::NoMatch, NO_RECORD.to_owned()), |it| (it.code, it.reason));
        emit(&RawBatch { rejects: &[Reject::new(record.row, code, reason, record.text.to_owned())], ..NOTHING })
    }
}

pub(super) const NOTHING: RawBatch<'static> = RawBatch {
    names: &[],
    text: &[],
    unescaped: &[],
    cells: &[],
    arrays: &[],
    rows: &[],
    rejects: &[],
    skipped: 0,
    left_out: &[],
    notices: &[],
};

impl Block for Corrected {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.block.decode(&mut |batch| self.correct(batch, emit))
    }

    fn row_hashes(&self, batch: &RawBatch<'_>) -> Vec<u64> {
        self.block.row_hashes(batch)
    }
}
