//! The Parquet sink's files.
//!
//! An encoder makes a whole row group, compressed, on a CPU worker; the transaction only joins row groups into parts.
//! All the parts of a table that have a column agree on its type, because a change of type rewrites them in the same
//! commit.

mod encoder;
mod flat;
mod nested;
mod outlet;
mod part;
mod reader;
mod removal;
mod retype;
mod schema;
#[cfg(test)]
pub mod tests;
mod writers;

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use landfall_core::{Error, FileId, Result, TableSchema, options::ConfigResult};
use landfall_store::Locator;
use parquet::errors::ParquetError;
use schemars::JsonSchema;
use serde::Deserialize;

use self::{encoder::RowGroupEncoder, part::Part};
pub use self::{reader::Reader, retype::convert};
use crate::{
    Encoder,
    folder::{
        self, FolderSettings, FolderSink, Format, FormatAbilities, PartSummary, PartWriter, Retyping, Staging,
        StoredPart,
    },
    table::Retype,
};

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    #[default]
    Snappy,
    Zstd,
    Gzip,
    None,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Parquet {
    #[serde(default)]
    compression: Compression,
    #[serde(skip)]
    has_plain_numbers: bool,
}

impl Parquet {
    /// Before its version 3.3, Spark cannot read numbers that are stored as their differences.
    pub fn for_older_readers(self) -> Self {
        Self { has_plain_numbers: true, ..self }
    }
}

/// The keys of `type = "parquet"`, and of `type = "delta"`.
#[derive(Deserialize, JsonSchema)]
pub struct ParquetSettings {
    #[serde(rename = "..folder")]
    #[schemars(flatten)]
    pub folder: FolderSettings,
    #[serde(rename = "..format")]
    #[schemars(flatten)]
    pub format: Parquet,
}

pub fn sink(settings: ParquetSettings, locator: &Locator) -> ConfigResult<FolderSink> {
    folder::sink(settings.folder, locator, settings.format)
}

#[async_trait]
impl Format for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn extension(&self) -> String {
        "parquet".to_owned()
    }

    fn chunk_bytes(&self) -> usize {
        16 << 20
    }

    fn encoder(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(RowGroupEncoder::new(Arc::clone(layout), *self)))
    }

    fn part(&self, layout: &Arc<TableSchema>) -> Result<Box<dyn PartWriter>> {
        Ok(Box::new(Part::new(Arc::clone(layout), *self)?))
    }

    async fn summarize(&self, part: &StoredPart) -> Result<PartSummary> {
        removal::summarize(part).await
    }

    async fn copy_without(&self, staging: &mut Staging, part: &StoredPart, files: &Arc<HashSet<FileId>>) -> Result<()> {
        removal::copy_without(self, staging, part, files).await
    }

    fn abilities(&self) -> FormatAbilities<'_> {
        FormatAbilities { retyping: Some(self), stores_schema: true, screening: None }
    }
}

#[async_trait]
impl Retyping for Parquet {
    async fn retype(&self, staging: &mut Staging, table: &str, changes: &[Retype]) -> Result<()> {
        retype::rewrite_table(self, staging, table, changes).await
    }
}

/// Encoding touches only memory, so whatever goes wrong lies in the rows.
fn unwritable(error: ParquetError) -> Error {
    Error::file(format!("the rows cannot be written as Parquet: {error}"))
}
