//! The encoder of a table without partitions, and what the chunks of any table hold.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use landfall_core::{Error, Result, TableSchema};

use super::{FileFilter, PartKind, PlacedChunk, Screen, partition::Sorted};
use crate::{Chunk, Encoder, Refusal, table::views};

/// What this sink's chunks hold.
pub enum Encoded {
    /// The rows, unless there are none, and those that were refused.
    Placed(Option<PlacedChunk>, Vec<Refusal>),
    Sorted(Sorted),
}

/// Labels a format's chunk with where it goes.
pub struct PlacingEncoder {
    table: String,
    layout: Arc<TableSchema>,
    inner: Box<dyn Encoder>,
    screen: Option<Screen>,
    files: FileFilter,
    /// How many rows were pushed.
    rows: usize,
    refusals: Vec<Refusal>,
}

impl PlacingEncoder {
    pub fn new(table: &str, layout: Arc<TableSchema>, inner: Box<dyn Encoder>, screen: Option<Screen>) -> Self {
        let files = FileFilter::default();
        Self { table: table.to_owned(), layout, inner, screen, files, rows: 0, refusals: Vec::new() }
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        self.files = self.files.with(FileFilter::of_batch(batch, &self.layout));
        self.inner.push(batch)
    }
}

impl Encoder for PlacingEncoder {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let first = self.rows;
        self.rows += batch.num_rows();
        let refusals = match self.screen {
            Some(screen) => screen(&self.layout, &views(batch, &self.layout)?),
            None => Vec::new(),
        };
        if refusals.is_empty() {
            return self.encode(batch);
        }
        let mut is_kept = vec![true; batch.num_rows()];
        for refusal in refusals {
            is_kept[refusal.index] = false;
            self.refusals.push(Refusal { index: first + refusal.index, ..refusal });
        }
        self.encode(&filter_record_batch(batch, &BooleanArray::from(is_kept)).map_err(Error::file)?)
    }

    fn may_be_refused(&self) -> bool {
        self.screen.is_some()
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        let Self { table, layout, inner, files, rows, refusals, .. } = *self;
        let piece = PlacedChunk { folder: table, content: PartKind::Rows, layout, files, rows: inner.finish()? };
        Ok(Chunk::new(Encoded::Placed((rows > refusals.len()).then_some(piece), refusals)))
    }
}
