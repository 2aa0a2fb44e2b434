//! Turns batches into one row group, with each column's encoding chosen from its first values.
//!
//! A dictionary costs a hash per value, and is thrown away if the values turn out to be unique. Looking first saves
//! that work, and lets numbers that climb be stored as their differences.

use super::part::{GATHERED_BYTES_MAX, GATHERED_ROWS_MAX};
use std::{mem, sync::Arc};

use arrow_array::RecordBatch;
use landfall_core::{
    ColumnType, Result, TableSchema,
    values::{ColumnView, Values},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Parquet,
    flat::{Choice, is_whole_number},
    writers::{ColumnChunk, Writers},
};
use crate::{Chunk, Encoder, table::views};

const SAMPLE_ROWS: usize = 1024;
const SAMPLE_BYTES_MAX: usize = 1 << 20;

/// What an encoder hands to a part.
pub enum Rows {
    Group(Vec<ColumnChunk>),
    /// These rows are too few for a row group of their own, as those of a small file are. The part gathers them into
    /// one.
    Few(Vec<RecordBatch>),
}

pub struct RowGroupEncoder {
    layout: Arc<TableSchema>,
    format: Parquet,
    stage: Stage,
    rows: usize,
    /// With fewer rows and bytes than these, the rows are left for the part to gather.
    least: (usize, usize),
}

enum Stage {
    Sampling { batches: Vec<RecordBatch>, bytes: usize },
    Writing(Box<Writers>),
}

impl RowGroupEncoder {
    pub fn new(layout: Arc<TableSchema>, format: Parquet) -> Self {
        Self {
            layout,
            format,
            stage: Stage::Sampling { batches: Vec::new(), bytes: 0 },
            rows: 0,
            least: (SAMPLE_ROWS, SAMPLE_BYTES_MAX),
        }
    }

    /// Makes an encoder for a row group that is copied, which joins its neighbours unless it is large. A reader pays for
    /// each row group nearly as it does for each part.
    pub fn for_copy(layout: Arc<TableSchema>, format: Parquet) -> Self {
        Self { least: (GATHERED_ROWS_MAX / 4, GATHERED_BYTES_MAX), ..Self::new(layout, format) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn memory_bytes(&self) -> usize {
        match &self.stage {
            Stage::Sampling { bytes, .. } => *bytes,
            Stage::Writing(writers) => writers.memory_bytes(),
        }
    }

    /// Closes the row group, however few rows it has.
    pub fn into_group(self) -> Result<Vec<ColumnChunk>> {
        let writers = match self.stage {
            Stage::Sampling { batches, .. } => start(&self.layout, self.format, &batches)?,
            Stage::Writing(writers) => *writers,
        };
        writers.close()
    }
}

impl Encoder for RowGroupEncoder {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        views(batch, &self.layout)?;
        self.rows += batch.num_rows();
        match &mut self.stage {
            _ if batch.num_rows() == 0 => {}
            Stage::Writing(writers) => writers.write(batch)?,
            Stage::Sampling { batches, bytes } => {
                batches.push(batch.clone());
                *bytes += batch.get_array_memory_size();
                if self.rows >= self.least.0 || *bytes >= self.least.1 {
                    self.stage = Stage::Writing(start(&self.layout, self.format, batches)?.into());
                }
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Chunk> {
        Ok(Chunk::new(match &mut self.stage {
            Stage::Sampling { batches, .. } => Rows::Few(mem::take(batches)),
            Stage::Writing(_) => Rows::Group(self.into_group()?),
        }))
    }
}

/// Chooses the encodings from `sample`, and writes it.
fn start(layout: &TableSchema, format: Parquet, sample: &[RecordBatch]) -> Result<Writers> {
    let viewed = sample.iter().map(|batch| Ok((views(batch, layout)?, batch.num_rows())));
    let viewed = viewed.collect::<Result<Vec<_>>>()?;
    let choose = |(index, (_, kind)): (usize, (&str, ColumnType))| {
        let cells = viewed.iter().flat_map(|(columns, rows)| (0..*rows).map(move |row| (&columns[index], row)));
        let values = cells.filter(|(column, row)| !column.is_null(*row)).take(SAMPLE_ROWS);
        let has_dictionary = is_repetitive(kind, values.map(|(column, row)| key(column, row)));
        Choice { has_dictionary, has_differences: !format.has_plain_numbers }
    };
    let choices: Vec<_> = layout.fields().enumerate().map(choose).collect();
    let mut writers = Writers::new(layout, format.compression, &choices)?;
    sample.iter().try_for_each(|batch| writers.write(batch)).map(|()| writers)
}

/// Hashes a value. The result is equal for equal values, and seldom otherwise.
fn key(column: &ColumnView<'_>, row: usize) -> u64 {
    match column.values {
        Values::Text(texts) | Values::Json(texts) => xxh3_64(texts.value(row).as_bytes()),
        Values::Bytes(blobs) => xxh3_64(blobs.value(row)),
        Values::Integer(all) | Values::Time(all) | Values::Timestamp(all) | Values::TimestampTz(all) => all[row] as u64,
        Values::Decimal { unscaled, .. } => unscaled[row] as u64,
        Values::Float(numbers) => numbers[row].to_bits(),
        Values::Date(days) => days[row] as u64,
        Values::Boolean(flags) => flags.value(row).into(),
    }
}

/// Differences pack numbers nearly as tightly as a dictionary does, so those need many repeats to earn one. Other
/// values earn it with few: a tenth of the sample repeating points to some thousands of distinct values.
fn is_repetitive(kind: ColumnType, keys: impl Iterator<Item = u64>) -> bool {
    // A bit for each hash of a key. With so many, under one distinct key in a hundred is taken for a repeat.
    let mut seen = [0u64; 1024];
    let mut sampled = 0;
    let mut distinct = 0;
    for key in keys {
        let hash = (xxh3_64(&key.to_le_bytes()) >> 48) as usize;
        let word = &mut seen[hash / 64];
        let bit = 1 << (hash % 64);
        sampled += 1;
        distinct += usize::from(*word & bit == 0);
        *word |= bit;
    }
    let distinct_percent_max = if is_whole_number(kind) { 25 } else { 90 };
    distinct * 100 <= sampled * distinct_percent_max
}
