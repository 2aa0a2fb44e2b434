//! The encoder of a partitioned table, which finds each row's folder and leaves the encoding for later.

use std::{collections::HashMap, sync::Arc};

use arrow_array::RecordBatch;
use landfall_core::{Result, TableSchema};

use super::naming::{Partitioning, Unfit};
use crate::{
    Chunk, Encoder, Refusal,
    folder::{Encoded, Screen},
    table::views,
};

/// A batch's place among others, and a row's in that batch.
pub type Place = (usize, usize);

/// Rows, and which of them go to each folder.
pub struct Sorted {
    pub(super) layout: Arc<TableSchema>,
    pub(super) batches: Vec<RecordBatch>,
    pub(super) folders: Vec<(String, Vec<Place>)>,
    pub(super) refusals: Vec<Refusal>,
}

pub struct Sorter {
    partitioning: Partitioning,
    screen: Option<Screen>,
    /// For each key so far, its place among the folders.
    known: HashMap<Vec<u8>, Result<usize, Unfit>>,
    rows: usize,
    sorted: Sorted,
}

impl Sorter {
    pub fn new(partitioning: Partitioning, layout: Arc<TableSchema>, screen: Option<Screen>) -> Self {
        let sorted = Sorted { layout, batches: Vec::new(), folders: Vec::new(), refusals: Vec::new() };
        Self { partitioning, screen, known: HashMap::new(), rows: 0, sorted }
    }
}

impl Encoder for Sorter {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let Sorted { layout, batches, folders, refusals } = &mut self.sorted;
        let columns = views(batch, layout)?;
        let mut key = Vec::new();
        let mut screened = self.screen.into_iter().flat_map(|screen| screen(layout, &columns)).peekable();
        for row in 0..batch.num_rows() {
            if let Some(refusal) = screened.next_if(|refusal| refusal.index == row) {
                refusals.push(Refusal { index: self.rows + row, ..refusal });
                continue;
            }
            key.clear();
            self.partitioning.write_key(&columns, row, &mut key);
            let found = self.known.get(&key).cloned().unwrap_or_else(|| {
                let found = self.partitioning.folder(&columns, row).map(|folder| {
                    folders.push((folder, Vec::new()));
                    folders.len() - 1
                });
                self.known.insert(key.clone(), found.clone());
                found
            });
            match found {
                Ok(folder) => folders[folder].1.push((batches.len(), row)),
                Err(Unfit { column_name, reason }) => {
                    refusals.push(Refusal { index: self.rows + row, column_name: Some(column_name), reason });
                }
            }
        }
        self.rows += batch.num_rows();
        batches.push(batch.clone());
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        Ok(Chunk::new(Encoded::Sorted(self.sorted)))
    }
}
