//! The SQLite sink.
//!
//! A change is one `BEGIN IMMEDIATE` transaction, which holds the database's only write lock from start to end. So
//! its tables, rows, rejects and receipt become visible together, and nobody can take a receipt number between its
//! reading the last one and its commit. `synchronous = EXTRA` makes that commit durable before it is reported,
//! in any journal mode.

mod bookkeeping;
mod catalog;
mod connection;
mod encoder;
mod errors;
mod insert;
mod merge;
mod removal;
mod retype;
mod statement;
#[cfg(test)]
mod tests;
mod transaction;
mod types;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use landfall_core::{
    FileId, LoadId, Receipt, Result, Secret, SinkId, Stored, TableSchema, options::Section, without_credentials,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::{connection::Database, encoder::SqliteEncoder, transaction::SqliteTransaction};
use crate::{Encoder, Keeping, Manner, Sink, Transaction, local, sql};

#[derive(Deserialize, JsonSchema)]
struct Options {
    /// A secret until it is known to be a path: it may be another database's URL, put here by mistake.
    url: Secret,
}

pub struct SqliteSink {
    database: Database,
}

pub fn sink(section: &mut Section, base: &Path) -> Result<SqliteSink> {
    let Options { url } = section.read()?;
    let path = file_of(url.expose(), base).map_err(|problem| section.invalid("url", problem))?;
    Ok(SqliteSink { database: Database::new(path) })
}

fn file_of(url: &str, base: &Path) -> Result<PathBuf, String> {
    let file = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"));
    match (file, file.unwrap_or(url)) {
        (None, _) if url.contains("://") => Err(format!("{} is not sqlite://FILE or a path", without_credentials(url))),
        (_, "" | ":memory:") => Err("name the database's file, as in sqlite://data.db".to_owned()),
        (Some(file), _) if file.contains('?') => Err("sqlite://FILE takes no parameters; leave out the `?`".to_owned()),
        (_, file) => Ok(landfall_store::absolute(Path::new(file), base)),
    }
}

#[async_trait]
impl Sink for SqliteSink {
    fn location(&self) -> String {
        format!("sqlite://{}", self.database.path().display())
    }

    fn local_path(&self) -> Option<&Path> {
        Some(self.database.path())
    }

    fn manner(&self) -> Manner {
        Manner {
            keeps: Keeping::Tables,
            chunk_bytes: 1 << 20,
            one_writer: true,
            tables_ignore_case: true,
            merges: true,
            partitions: false,
        }
    }

    async fn probe(&self) -> Result<()> {
        // The write-ahead log is made beside the file, so the folder must be writable too.
        local::probe(self.database.folder().to_owned(), false).await?;
        let Some(mut connection) = self.database.connect().await? else { return Ok(()) };
        let outcome = bookkeeping::probe(&mut connection).await;
        connection.close_with(outcome).await
    }

    async fn open(&self) -> Result<SinkId> {
        let mut connection = self.database.create().await?;
        let outcome = bookkeeping::open(&mut connection).await;
        connection.close_with(outcome).await
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let Some(mut connection) = self.database.connect().await? else { return Ok(Vec::new()) };
        let outcome = match bookkeeping::identity(&mut connection).await {
            Ok(Some(_)) => bookkeeping::receipts(&mut connection, first, limit).await,
            none_or_error => none_or_error.map(|_| Vec::new()),
        };
        connection.close_with(outcome).await
    }

    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        catalog::check_name(table)?;
        let Some(mut connection) = self.database.connect().await? else { return Ok(None) };
        let outcome = catalog::read(&mut connection, table, recorded).await;
        let found = connection.close_with(outcome).await?;
        found.map(|found| sql::reconcile(table, &found.columns, recorded)).transpose()
    }

    async fn count_files(&self, table: &str) -> Result<HashMap<FileId, Stored>> {
        let Some(mut connection) = self.database.connect().await? else { return Ok(HashMap::new()) };
        let outcome = removal::count(&mut connection, table).await;
        connection.close_with(outcome).await
    }

    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        catalog::check_name(table)?;
        Ok(Box::new(SqliteEncoder::new(table, Arc::clone(layout))))
    }

    async fn begin(&self, _load: LoadId) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(SqliteTransaction::begin(&self.database).await?))
    }
}
