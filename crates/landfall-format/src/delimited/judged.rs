//! Decodes a block without those of its lines that have proved to be totals, notes or headers.

use std::sync::Arc;

use landfall_core::{LeftOutLine, RawBatch, Result};

use super::FileSyntax;
use crate::{
    contract::{Block, Emit, Rewritten},
    layout::Verdict,
    text::Chunk,
};

pub(super) struct JudgedBlock {
    pub(super) chunk: Chunk,
    pub(super) syntax: Arc<FileSyntax>,
    /// The verdicts are in order, each with its line number.
    pub(super) verdicts: Vec<(u64, Verdict)>,
}

impl Block for JudgedBlock {
    fn bytes(&self) -> usize {
        self.chunk.text().len()
    }

    fn lines(&self) -> u64 {
        self.chunk.lines
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.syntax.decode_judged(&self.chunk, &self.verdicts, emit)
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        self.syntax.decode_judged(&self.chunk.rewritten(record), &[], emit)
    }
}

/// Gives `emit` the batch with each line that has a verdict left out, or rejected for that reason.
pub(super) fn apply(verdicts: &[(u64, Verdict)], batch: &RawBatch<'_>, emit: &mut Emit<'_>) -> Result<()> {
    if verdicts.is_empty() {
        return emit(batch);
    }
    let mut rejects = Vec::new();
    let mut left_out = batch.left_out.to_vec();
    let mut is_judged = |number: u64, text: &[u8]| {
        let Ok(index) = verdicts.binary_search_by_key(&number, |(line, _)| *line) else { return false };
        match verdicts[index].1 {
            Verdict::LeftOut(remark) => left_out.push(LeftOutLine::new(number, remark.reason(), text)),
            Verdict::Rejected(doubt) => rejects.push(doubt.reject(number, text)),
        }
        true
    };
    let mut rows = Vec::with_capacity(batch.rows.len());
    let mut cells = Vec::with_capacity(batch.cells.len());
    for (row, own) in batch.rows.iter().zip(batch.cells.chunks(batch.names.len().max(1))) {
        if !is_judged(row.number, batch.bytes(row.record)) {
            rows.push(*row);
            cells.extend_from_slice(own);
        }
    }
    let others = batch.rejects.iter().filter(|reject| !is_judged(reject.row, reject.record.as_bytes()));
    let mut others: Vec<_> = others.cloned().collect();
    rejects.append(&mut others);
    rejects.sort_by_key(|reject| reject.row);
    let skipped = batch.skipped + (left_out.len() - batch.left_out.len()) as u64;
    emit(&RawBatch { cells: &cells, rows: &rows, rejects: &rejects, skipped, left_out: &left_out, ..*batch })
}
