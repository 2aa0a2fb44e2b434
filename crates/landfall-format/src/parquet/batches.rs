//! Has the library decode the row groups, a batch of rows at a time.

use std::{fmt::Display, fs::File, mem, sync::Arc};

use arrow_array::{ArrayRef, Int64Array};
use arrow_select::concat::concat;
use landfall_core::{Error, Result};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder},
    file::metadata::RowGroupMetaData,
};

use super::{damaged, pandas::RangeIndex};
use crate::typed::Budget;

/// The library decodes this much at a time, judged by a row group's average row.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_ROWS_MAX: u64 = 1024;
/// A decoded value takes this much besides its bytes, null or not.
const VALUE_BYTES: u64 = 16;
const GATHERED_ROWS: usize = 256;

pub(super) struct Batches<'a> {
    pub(super) file: &'a File,
    pub(super) metadata: &'a ArrowReaderMetadata,
    pub(super) groups: &'a [RowGroupMetaData],
    /// These columns come before those that are stored.
    pub(super) indexes: &'a [RangeIndex],
    pub(super) budget: Budget,
}

impl Batches<'_> {
    /// Works like [`Self::each`], but joins the batches of tiny row groups, each of which would cost a block.
    pub(super) fn each_gathered(&self, mut take: impl FnMut(Vec<ArrayRef>, usize) -> Result<()>) -> Result<()> {
        let mut gathered = Gathered::default();
        self.each(|columns, row_bytes| {
            let rows = columns.first().map_or(0, |first| first.len());
            gathered.rows += rows;
            gathered.page_bytes = gathered.page_bytes.saturating_add(rows.saturating_mul(row_bytes));
            gathered.batches.push(columns);
            let is_enough = gathered.rows >= GATHERED_ROWS || gathered.page_bytes >= self.budget.block_bytes;
            if is_enough { mem::take(&mut gathered).give(&mut take) } else { Ok(()) }
        })?;
        gathered.give(&mut take)
    }

    /// Gives `take` the columns of each batch, and the bytes that its group's pages have for each row.
    pub(super) fn each(&self, mut take: impl FnMut(Vec<ArrayRef>, usize) -> Result<()>) -> Result<()> {
        let mut rows_done = 0;
        for (index, group) in self.groups.iter().enumerate() {
            let sizes = Sizes::of(group);
            let per_row = |count: u64| (count / sizes.rows.max(1)).try_into().unwrap_or(usize::MAX);
            self.budget.check_record(rows_done + 1, per_row(sizes.values))?;
            let file = self.file.try_clone().map_err(Error::transient)?;
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
            let reader = reader.with_row_groups(vec![index]).with_batch_size(sizes.batch_rows());
            let in_group = |problem: &dyn Display| damaged(format!("row group {}: {problem}", index + 1));
            let group_start = rows_done;
            // A group with no rows may have no pages to look for.
            for batch in (sizes.values > 0).then(|| reader.build()).transpose().map_err(damaged)?.into_iter().flatten()
            {
                let batch = batch.map_err(|error| in_group(&error))?;
                let rows = rows_done..rows_done + batch.num_rows() as u64;
                rows_done = rows.end;
                let indexes = self.indexes.iter().map(|index| -> ArrayRef {
                    Arc::new(Int64Array::from_iter_values(rows.clone().map(|row| index.value(row))))
                });
                take(indexes.chain(batch.columns().iter().cloned()).collect(), per_row(sizes.uncompressed_bytes))?;
            }
            let rows = rows_done - group_start;
            if rows != sizes.rows {
                return Err(in_group(&format!("it has {rows} rows, and should have {}", sizes.rows)));
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Gathered {
    batches: Vec<Vec<ArrayRef>>,
    rows: usize,
    page_bytes: usize,
}

impl Gathered {
    fn give(self, take: &mut impl FnMut(Vec<ArrayRef>, usize) -> Result<()>) -> Result<()> {
        let Some(first) = self.batches.first() else { return Ok(()) };
        let joined = |column: usize| concat(&Vec::from_iter(self.batches.iter().map(|batch| &*batch[column])));
        let columns = (0..first.len()).map(joined).collect::<Result<_, _>>().map_err(damaged)?;
        take(columns, self.page_bytes / self.rows.max(1))
    }
}

/// What the footer says of a row group.
pub(super) struct Sizes {
    pub(super) rows: u64,
    /// The count of values includes nulls.
    values: u64,
    uncompressed_bytes: u64,
}

impl Sizes {
    pub(super) fn of(group: &RowGroupMetaData) -> Self {
        Self {
            rows: group.num_rows().unsigned_abs(),
            values: total(group.columns().iter().map(|chunk| chunk.num_values().unsigned_abs())),
            uncompressed_bytes: total(group.columns().iter().map(|chunk| chunk.uncompressed_size().unsigned_abs())),
        }
    }

    /// Estimates the least text that the values make, to refuse at once a file that would pass a limit later.
    pub(super) fn least_text_bytes(&self) -> u64 {
        self.values.max(self.uncompressed_bytes)
    }

    fn batch_rows(&self) -> usize {
        let bytes = total([self.uncompressed_bytes, self.values.saturating_mul(VALUE_BYTES)]);
        (BATCH_BYTES / (bytes / self.rows.max(1)).max(1)).clamp(1, BATCH_ROWS_MAX) as usize
    }
}

pub(super) fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}
