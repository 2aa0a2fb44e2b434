//! One change to a SQLite database.

use std::{collections::HashMap, mem, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, Receipt, Result, TableSchema, fault, reject_layout};

use super::{
    bookkeeping, catalog,
    connection::{Connection, Database, gone},
    encoder::SqliteEncoder,
    insert::insert,
    merge::Merge,
    removal,
};
use crate::{
    Chunk, Commit, Encoder, Refusal, Transaction, local, merging,
    sql::{list, quote},
    table::error_table,
};

pub struct SqliteTransaction {
    /// Rows are inserted on a blocking thread, which has the connection meanwhile.
    connection: Option<Connection>,
    /// What this transaction has made of each table, which nobody else can see yet.
    prepared: HashMap<String, TableSchema>,
    merges: HashMap<String, Merge>,
}

impl SqliteTransaction {
    pub async fn begin(database: &Database) -> Result<Self> {
        let mut connection = database.connect().await?.ok_or_else(|| gone(database.path()))?;
        connection.run("BEGIN IMMEDIATE").await?;
        Ok(Self { connection: Some(connection), prepared: HashMap::new(), merges: HashMap::new() })
    }

    async fn insert_all(&mut self, mut rows: SqliteEncoder) -> Result<Vec<Refusal>> {
        let target = match self.merges.get_mut(&rows.table) {
            Some(merge) => merge.view_for(open(&mut self.connection)?, &rows.layout).await?,
            None => {
                format!("{} ({})", quote(&rows.table), list(rows.layout.fields().map(|(name, _)| quote(name)), ", "))
            }
        };
        let (mut connection, mut refusals) =
            (self.connection.take().ok_or_else(given_up)?, mem::take(&mut rows.refusals));
        let inserted = local::blocking(move || Ok((insert(&mut connection.raw, &target, &rows), connection, rows)));
        let (refused, connection, rows) = inserted.await?;
        self.connection = Some(connection);
        for (row, reason) in refused? {
            let own = self.merges.get(&rows.table).map(|merge| merge.explain(&reason)).transpose()?;
            let (column_name, reason) = match own.flatten() {
                Some((key, reason)) => (Some(key), reason),
                None => (column_in(&reason, &rows.layout), reason),
            };
            refusals.push(Refusal { index: rows.indexes[row], column_name, reason });
        }
        refusals.sort_by_key(|refusal| refusal.index);
        Ok(refusals)
    }

    async fn try_commit(&mut self, mut draft: Receipt, seen: u64) -> Result<Commit> {
        let connection = open(&mut self.connection)?;
        for table in &mut draft.tables {
            if let Some(merge) = self.merges.get(&table.name) {
                table.keys_added = Some(merge.counts(connection).await?.0);
            }
        }
        let Some(receipt) = bookkeeping::append(connection, draft, seen).await? else { return Ok(Commit::RuledOut) };
        fault::reached("sink-committing")?;
        connection.check_in_place().await?;
        connection.run("COMMIT").await?;
        fault::reached("sink-committed")?;
        connection.check_in_place().await?;
        // Closing would do this too, but with readers locked out. The commit stands whether or not it works.
        let _ = connection.run("PRAGMA wal_checkpoint(PASSIVE)").await;
        Ok(Commit::Done(receipt))
    }
}

fn open(connection: &mut Option<Connection>) -> Result<&mut Connection> {
    connection.as_mut().ok_or_else(given_up)
}

fn given_up() -> Error {
    Error::transient("the transaction was given up in the middle of a write")
}

/// The one column that a message such as `NOT NULL constraint failed: orders.id` names.
fn column_in(reason: &str, layout: &TableSchema) -> Option<String> {
    let named = |name: &&str| reason.strip_suffix(name).is_some_and(|rest| rest.ends_with('.') && !rest.contains(", "));
    layout.fields().map(|(name, _)| name).find(named).map(str::to_owned)
}

#[async_trait]
impl Transaction for SqliteTransaction {
    async fn prepare_table(&mut self, table: &str, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<()> {
        let prepared = self.prepared.get(table);
        if prepared != Some(wanted) {
            catalog::prepare(open(&mut self.connection)?, table, prepared.or(current), wanted).await?;
            self.prepared.insert(table.to_owned(), wanted.clone());
        }
        Ok(())
    }

    async fn remove_files(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        removal::remove(open(&mut self.connection)?, table, files).await
    }

    async fn remove_rejects(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        removal::remove_rejects(open(&mut self.connection)?, table, files).await
    }

    async fn clear_table(&mut self, table: &str) -> Result<()> {
        open(&mut self.connection)?.run(format!("DELETE FROM {}", quote(table))).await
    }

    async fn merge_on(&mut self, table: &str, keys: &[String], newer: &[FileId]) -> Result<()> {
        let terms = merging::Terms::new(table, self.prepared.get(table), keys, newer)?;
        self.merges.insert(table.to_owned(), Merge::begin(open(&mut self.connection)?, terms).await?);
        Ok(())
    }

    async fn rows_merged(&mut self, table: &str) -> Result<u64> {
        let Some(merge) = self.merges.get(table) else { return Ok(0) };
        let (inserted, replaced) = merge.counts(open(&mut self.connection)?).await?;
        Ok(inserted + replaced)
    }

    async fn has_equal_rows(
        &mut self,
        table: &str,
        layout: &TableSchema,
        file: FileId,
        others: &[FileId],
    ) -> Result<Option<bool>> {
        let Some(query) = crate::sql::equal_rows(&quote(table), layout, quote, file, others) else { return Ok(None) };
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(query));
        query.fetch_one(&mut open(&mut self.connection)?.raw).await.map(Some).map_err(super::errors::classify)
    }

    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        self.insert_all(chunk.open()?).await
    }

    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        let table = error_table(table);
        let mut rows = SqliteEncoder::new(&table, Arc::new(reject_layout()));
        rows.push(rejects)?;
        match self.insert_all(rows).await?.first() {
            Some(Refusal { reason, .. }) => {
                Err(Error::setup(format!("{table} refused a reject ({reason}); remove that constraint")))
            }
            None => Ok(()),
        }
    }

    async fn commit(mut self: Box<Self>, draft: Receipt, seen: u64) -> Result<Commit> {
        let outcome = self.try_commit(draft, seen).await;
        // It closes the connection, which takes back only what is not committed.
        self.rollback().await;
        outcome
    }

    async fn rollback(self: Box<Self>) {
        if let Some(connection) = self.connection {
            connection.close_with(()).await;
        }
    }
}
