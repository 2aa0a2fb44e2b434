//! The PostgreSQL sink.
//!
//! A change is one transaction, so its tables, rows, rejects and receipt become visible together. Loads copy their
//! rows side by side, and take turns only for the receipt: under a lock that lasts until the commit, each reads the
//! receipts that came first and takes the next number. A connection is used again only after its work has ended
//! cleanly; any other is closed, which makes the server roll back.

mod arrays;
mod bookkeeping;
mod catalog;
mod connection;
mod copy;
mod definition;
mod encoder;
mod errors;
mod exact;
mod key_index;
mod locks;
mod merge;
mod names;
mod options;
mod privileges;
mod removal;
mod script;
#[cfg(test)]
mod tests;
mod transaction;
mod types;
mod wire;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use landfall_core::{ErrorClass, FileId, LoadId, Receipt, Result, SinkId, Stored, TableSchema, options::Section};

use self::{
    catalog::TextTables,
    connection::{READ_DEADLINE, Server, WRITE_DEADLINE, within},
    encoder::CopyEncoder,
    errors::classify,
    options::Settings,
    transaction::{PostgresTransaction, tag},
};
use crate::{Design, Encoder, Keeping, Manner, Sink, Transaction, sql, table::check_name};

pub struct PostgresSink {
    server: Arc<Server>,
    text_tables: Arc<TextTables>,
}

pub fn sink(section: &mut Section) -> Result<PostgresSink> {
    Ok(PostgresSink { server: Arc::new(Server::new(Settings::read(section)?)), text_tables: Arc::default() })
}

#[async_trait]
impl Sink for PostgresSink {
    fn location(&self) -> String {
        self.server.settings.location.clone()
    }

    fn manner(&self) -> Manner {
        Manner {
            keeps: Keeping::Tables,
            chunk_bytes: 4 << 20,
            one_writer: false,
            tables_ignore_case: false,
            merges: true,
            partitions: false,
        }
    }

    async fn probe(&self) -> Result<()> {
        let mut connection = self.server.connect().await?;
        within(READ_DEADLINE, bookkeeping::probe(&mut connection)).await?;
        self.server.keep(connection);
        Ok(())
    }

    async fn open(&self) -> Result<SinkId> {
        let mut connection = self.server.connect().await?;
        let identity = within(READ_DEADLINE, bookkeeping::open(&mut connection)).await?;
        self.server.keep(connection);
        Ok(identity)
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let mut connection = self.server.connect().await?;
        let read = async {
            match bookkeeping::identity(&mut connection).await? {
                Some(_) => bookkeeping::receipts(&mut connection, first, limit).await,
                None => Ok(Vec::new()),
            }
        };
        let receipts = within(READ_DEADLINE, read).await?;
        self.server.keep(connection);
        Ok(receipts)
    }

    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        check_name(table)?;
        let mut connection = self.server.connect().await?;
        let rows = connection.schemas.rows(table);
        let found = within(READ_DEADLINE, catalog::read(&mut connection, &rows, recorded)).await?;
        self.server.keep(connection);
        self.text_tables.note(table, found.as_deref().unwrap_or_default());
        found.map(|found| sql::reconcile(table, &found, recorded)).transpose()
    }

    async fn count_files(&self, table: &str) -> Result<HashMap<FileId, Stored>> {
        let mut connection = self.server.connect().await?;
        let counts = within(WRITE_DEADLINE, removal::count(&mut connection, table)).await?;
        self.server.keep(connection);
        Ok(counts)
    }

    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        check_name(table)?;
        Ok(Box::new(CopyEncoder::for_rows(table, Arc::clone(layout), self.text_tables.contains(table))))
    }

    async fn ddl(&self, tables: &[Design]) -> Result<Option<String>> {
        script::write(&self.server, tables).await.map(Some)
    }

    fn makes_tables(&self) -> bool {
        self.server.settings.ddl
    }

    async fn probe_tables(&self, tables: &[Design]) -> Result<()> {
        if self.makes_tables() {
            return Ok(());
        }
        let mut connection = self.server.connect().await?;
        within(READ_DEADLINE, privileges::probe_tables(&mut connection, tables)).await?;
        self.server.keep(connection);
        Ok(())
    }

    async fn begin(&self, load: LoadId) -> Result<Box<dyn Transaction>> {
        let (server, text_tables) = (Arc::clone(&self.server), Arc::clone(&self.text_tables));
        Ok(Box::new(PostgresTransaction::begin(server, text_tables, load).await?))
    }

    async fn fence(&self, load: LoadId) -> Result<()> {
        let mut connection = self.server.connect().await?;
        let query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE application_name = $1 AND datname = current_database()";
        let end = async { sqlx::query(query).bind(tag(load)).execute(&mut connection.raw).await.map_err(classify) };
        match within(READ_DEADLINE, end).await {
            Ok(_) => self.server.keep(connection),
            // The abort keeps the load from committing either way. Only its locks stay, until its connection ends.
            Err(error) if error.class == ErrorClass::Setup => {
                tracing::warn!(%load, %error, "a stalled load could not be ended; grant this role pg_signal_backend");
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn close(&self) {
        self.server.close().await;
    }
}
