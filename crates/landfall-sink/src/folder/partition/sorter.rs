//! The encoder of a partitioned table, which sorts the rows by their folders and leaves the encoding for later.

use std::{collections::HashMap, mem, sync::Arc};

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use landfall_core::{Error, Result, TableSchema};

use super::{
    naming::{Partitioning, Unfit},
    segment,
};
use crate::{
    Chunk, Encoder, Refusal,
    folder::{Encoded, Screen},
    table::views,
};

/// Rows, as a segment for each folder.
pub struct Sorted {
    pub(super) layout: Arc<TableSchema>,
    pub(super) bytes: Vec<u8>,
    /// The folder and the length of each segment in `bytes`, in order.
    pub(super) segments: Vec<(String, usize)>,
    pub(super) refusals: Vec<Refusal>,
}

pub struct Sorter {
    partitioning: Partitioning,
    layout: Arc<TableSchema>,
    screen: Option<Screen>,
    /// For each key so far, its place among the folders.
    known: HashMap<Vec<u8>, Result<usize, Unfit>, ahash::RandomState>,
    /// Each folder, with the numbers of its rows among all the batches.
    folders: Vec<(String, Vec<u32>)>,
    batches: Vec<RecordBatch>,
    rows: usize,
    refusals: Vec<Refusal>,
}

impl Sorter {
    pub fn new(partitioning: Partitioning, layout: Arc<TableSchema>, screen: Option<Screen>) -> Self {
        Self {
            partitioning,
            layout,
            screen,
            known: HashMap::with_hasher(ahash::RandomState::new()),
            folders: Vec::new(),
            batches: Vec::new(),
            rows: 0,
            refusals: Vec::new(),
        }
    }
}

impl Encoder for Sorter {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let Self { layout, folders, refusals, .. } = self;
        let columns = views(batch, layout)?;
        let mut key = Vec::new();
        let mut screened = self.screen.into_iter().flat_map(|screen| screen(layout, &columns)).peekable();
        for (row, index) in (0..batch.num_rows()).zip(self.rows..) {
            if let Some(refusal) = screened.next_if(|refusal| refusal.index == row) {
                refusals.push(Refusal { index, ..refusal });
                continue;
            }
            key.clear();
            self.partitioning.write_key(&columns, row, &mut key);
            let found = match self.known.get(&key) {
                Some(found) => found,
                None => {
                    self.known.entry(key.clone()).or_insert(self.partitioning.folder(&columns, row).map(|folder| {
                        folders.push((folder, Vec::new()));
                        folders.len() - 1
                    }))
                }
            };
            match found {
                Ok(folder) => folders[*folder].1.push(index as u32),
                Err(Unfit { column_name, reason }) => {
                    refusals.push(Refusal { index, column_name: Some(column_name.clone()), reason: reason.clone() });
                }
            }
        }
        self.rows += batch.num_rows();
        self.batches.push(batch.clone());
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Chunk> {
        let all = concat_batches(&self.layout.arrow_schema(), &mem::take(&mut self.batches)).map_err(Error::file)?;
        let columns = views(&all, &self.layout)?;
        let has_nulls: Vec<_> = all.columns().iter().map(|array| array.null_count() > 0).collect();
        let mut bytes = Vec::with_capacity(all.get_array_memory_size() + self.rows * columns.len());
        let mut segments = Vec::with_capacity(self.folders.len());
        for (folder, rows) in self.folders {
            let start = bytes.len();
            segment::pack(&columns, &has_nulls, &rows, &mut bytes);
            segments.push((folder, bytes.len() - start));
        }
        Ok(Chunk::new(Encoded::Sorted(Sorted { layout: self.layout, bytes, segments, refusals: self.refusals })))
    }
}
