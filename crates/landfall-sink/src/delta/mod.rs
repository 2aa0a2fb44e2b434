//! The Delta Lake sink: Parquet parts under the folder sinks' committer, and a log in each table that lists them.
//!
//! The receipt is still the commit. Publishing it adds one version to the log of each table that it changed, with the
//! receipt's number as a `txn`, by which whoever publishes it again sees that it is there.

mod actions;
mod kernel;
mod log;
mod statistics;
#[cfg(test)]
mod tests;
mod types;

use std::{collections::HashSet, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{FileId, Result, TableSchema, options::ConfigResult};
use landfall_store::Locator;

use crate::{
    Chunk, Encoder,
    folder::{
        self, FolderSink, Format, FormatAbilities, PartSummary, PartWriter, Retyping, Staging, StoredPart, TableFormat,
    },
    parquet::{Parquet, ParquetSettings},
    table::Retype,
};

pub fn sink(settings: ParquetSettings, locator: &Locator) -> ConfigResult<FolderSink> {
    let parquet = settings.format.for_older_readers();
    folder::sink_with_tables(
        settings.folder,
        locator,
        Delta(parquet),
        TableFormat::Logged(Box::new(log::DeltaLog(Delta(parquet)))),
    )
}

/// Parquet with only the types that Delta has.
struct Delta(Parquet);

#[async_trait]
impl Format for Delta {
    fn name(&self) -> &'static str {
        "delta"
    }

    fn extension(&self) -> String {
        self.0.extension()
    }

    fn chunk_bytes(&self) -> usize {
        self.0.chunk_bytes()
    }

    fn encoder(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        let stored = Arc::new(types::stored(layout));
        Ok(Box::new(Converter { inner: self.0.encoder(&stored)?, layout: Arc::clone(layout), stored }))
    }

    fn part(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn PartWriter>> {
        self.0.part(&Arc::new(types::stored(layout)))
    }

    async fn summarize(&self, part: &StoredPart) -> Result<PartSummary> {
        self.0.summarize(part).await
    }

    async fn copy_without(&self, staging: &mut Staging, part: &StoredPart, files: &Arc<HashSet<FileId>>) -> Result<()> {
        self.0.copy_without(staging, part, files).await
    }

    fn abilities(&self) -> FormatAbilities<'_> {
        FormatAbilities { retyping: Some(self), ..FormatAbilities::default() }
    }
}

#[async_trait]
impl Retyping for Delta {
    async fn retype(&self, staging: &mut Staging, table: &str, changes: &[Retype]) -> Result<()> {
        let stored = |it: &Retype| Retype { from: types::stored_column(&it.from), to: types::stored_column(&it.to) };
        self.0.retype(staging, table, &changes.iter().map(stored).collect::<Vec<_>>()).await
    }
}

struct Converter {
    inner: Box<dyn Encoder>,
    layout: Arc<TableSchema>,
    stored: Arc<TableSchema>,
}

impl Encoder for Converter {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.inner.push(&types::stored_batch(batch, &self.layout, &self.stored)?)
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        self.inner.finish()
    }
}
