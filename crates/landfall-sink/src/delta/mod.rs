//! The Delta Lake sink: Parquet parts under the folder sinks' committer, and a log in each table that lists them.
//!
//! The receipt is still the commit. Publishing it adds one version to the log of each table that it changed, with the
//! receipt's number as a `txn`, by which whoever publishes it again sees that it is there.

mod actions;
mod cache;
mod checkpoints;
mod expiry;
mod kernel;
mod log;
mod state;
mod statistics;
#[cfg(test)]
mod tests;
mod types;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use landfall_core::{Column, FileId, Result, Storage, TableSchema, options::ConfigResult};
use landfall_store::Locator;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Encoder,
    folder::{
        self, FolderSettings, FolderSink, Format, FormatAbilities, PartSummary, PartWriter, Retyping, Staging,
        StoredPart, TableFormat,
    },
    parquet::Parquet,
};

/// The keys of `type = "delta"`.
#[derive(Deserialize, JsonSchema)]
pub struct DeltaSettings {
    #[serde(rename = "..folder")]
    #[schemars(flatten)]
    pub folder: FolderSettings,
    #[serde(rename = "..format")]
    #[schemars(flatten)]
    format: Parquet,
}

pub fn sink(settings: DeltaSettings, locator: &Locator) -> ConfigResult<FolderSink> {
    let parquet = settings.format.for_older_readers();
    folder::sink_with_tables(
        settings.folder,
        locator,
        Delta(parquet),
        TableFormat::Logged(Box::new(log::DeltaLog::new(Delta(parquet)))),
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
        Ok(self.0.encoder_as(layout, types::stored(layout)))
    }

    fn part(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn PartWriter>> {
        self.0.part(&Arc::new(types::stored(layout)))
    }

    async fn summarize(&self, part: &StoredPart) -> Result<PartSummary> {
        self.0.summarize(part).await
    }

    async fn layout_to_join(&self, part: &StoredPart) -> Result<Option<TableSchema>> {
        self.0.layout_to_join(part).await
    }

    async fn copy_without(&self, staging: &mut Staging, part: &StoredPart, files: &Arc<HashSet<FileId>>) -> Result<()> {
        self.0.copy_without(staging, part, files).await
    }

    fn abilities(&self) -> FormatAbilities<'_> {
        let storage = Storage { omits_partition_columns: true, ..Storage::default() };
        FormatAbilities { retyping: Some(self), storage, ..FormatAbilities::default() }
    }
}

#[async_trait]
impl Retyping for Delta {
    async fn retype(
        &self,
        staging: &mut Staging,
        parts: Vec<StoredPart>,
        wanted: &TableSchema,
        changed: &[Column],
    ) -> Result<()> {
        self.0.retype(staging, parts, &types::stored(wanted), changed).await
    }
}
