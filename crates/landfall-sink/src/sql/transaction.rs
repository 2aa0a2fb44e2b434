//! One change to a database.
//!
//! Each step takes the connection, and puts it back if it ends well. So a step that fails, or is dropped half-way,
//! closes it, and nothing can be sent into the middle of a bulk write or committed after an error.

use std::{collections::HashMap, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, LoadId, Receipt, Result, TableSchema, fault};

use super::{Connection, Dialect, RowLock, Rows, files, merge::MergeSpec, receipts};
use crate::{Chunk, Commit, Refusal, Transaction};

pub struct SqlTransaction<D: Dialect> {
    dialect: Arc<D>,
    connection: Option<D::Connection>,
    tables: HashMap<String, PreparedTable<D>>,
    merges: HashMap<String, D::Merge>,
}

/// What this transaction has made of a table, which others may not see yet.
struct PreparedTable<D: Dialect> {
    schema: TableSchema,
    details: D::Prepared,
}

/// Gives a connection back to its dialect, which may use it again only if the `outcome` of its work is good.
pub async fn finish<D: Dialect, T>(dialect: &D, connection: D::Connection, outcome: Result<T>) -> Result<T> {
    if outcome.is_ok() {
        dialect.release(connection).await;
    } else {
        dialect.discard(connection).await;
    }
    outcome
}

impl<D: Dialect> SqlTransaction<D> {
    pub async fn begin(dialect: Arc<D>, load: LoadId) -> Result<Self> {
        let connection = dialect.begin(load).await?;
        Ok(Self { dialect, connection: Some(connection), tables: HashMap::new(), merges: HashMap::new() })
    }

    fn begin_step(&mut self) -> Result<D::Connection> {
        self.connection.take().ok_or_else(|| Error::transient("the transaction was given up after an earlier failure"))
    }

    async fn end_step<T>(&mut self, connection: D::Connection, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            self.connection = Some(connection);
        } else {
            self.dialect.discard(connection).await;
        }
        outcome
    }

    fn schema_of(&self, table: &str) -> Option<&TableSchema> {
        self.tables.get(table).map(|prepared| &prepared.schema)
    }

    async fn try_commit(&mut self, connection: &mut D::Connection, mut draft: Receipt, seen: u64) -> Result<Commit> {
        for table in &mut draft.tables {
            if let Some(merge) = self.merges.get(&table.name) {
                table.keys_added = Some(self.dialect.merge_counts(connection, merge).await?.inserted);
            }
        }
        let Some(receipt) = receipts::append(connection, draft, seen).await? else {
            connection.rollback().await?;
            return Ok(Commit::RuledOut);
        };
        fault::reached("sink-committing")?;
        connection.commit().await?;
        fault::reached("sink-committed")?;
        connection.after_commit().await?;
        Ok(Commit::Done(receipt))
    }
}

#[async_trait]
impl<D: Dialect> Transaction for SqlTransaction<D> {
    async fn prepare_table(&mut self, table: &str, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<()> {
        if self.schema_of(table) == Some(wanted) {
            return Ok(());
        }
        let mut connection = self.begin_step()?;
        let current = self.schema_of(table).or(current);
        // There is no deadline, because changing a type rewrites a table of any size.
        let outcome = self.dialect.prepare_table(&mut connection, table, current, wanted).await;
        let details = self.end_step(connection, outcome).await?;
        self.tables.insert(table.to_owned(), PreparedTable { schema: wanted.clone(), details });
        Ok(())
    }

    async fn remove_files(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(files::remove(&mut connection, table, files)).await;
        self.end_step(connection, outcome).await
    }

    async fn remove_rejects(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(files::remove_rejects(&mut connection, table, files)).await;
        self.end_step(connection, outcome).await
    }

    async fn clear_table(&mut self, table: &str) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(files::remove_all_rows(&mut connection, table)).await;
        self.end_step(connection, outcome).await
    }

    async fn merge_on(&mut self, table: &str, keys: &[String], newer: &[FileId]) -> Result<()> {
        let mut connection = self.begin_step()?;
        let spec = MergeSpec::new(table, self.schema_of(table), keys, newer);
        let dialect = &self.dialect;
        // There is no deadline, because a table of any size may need its index.
        let begin = async {
            let spec = spec?;
            connection.lock_rows(table, RowLock::AllRows).await?;
            dialect.begin_merge(&mut connection, spec).await
        };
        let outcome = begin.await;
        let merge = self.end_step(connection, outcome).await?;
        self.merges.insert(table.to_owned(), merge);
        Ok(())
    }

    async fn rows_merged(&mut self, table: &str) -> Result<u64> {
        let mut connection = self.begin_step()?;
        let outcome = match self.merges.get(table) {
            Some(merge) => {
                let counts = D::DEADLINES.read(self.dialect.merge_counts(&mut connection, merge)).await;
                counts.map(|counts| counts.inserted + counts.replaced)
            }
            None => Ok(0),
        };
        self.end_step(connection, outcome).await
    }

    async fn has_equal_rows(
        &mut self,
        table: &str,
        layout: &TableSchema,
        file: FileId,
        others: &[FileId],
    ) -> Result<Option<bool>> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(files::have_equal_rows(&mut connection, table, layout, file, others)).await;
        self.end_step(connection, outcome).await
    }

    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        let rows: D::Rows = chunk.open()?;
        let mut connection = self.begin_step()?;
        let prepared = self.tables.get(rows.table()).map(|prepared| &prepared.details);
        let merge = self.merges.get_mut(rows.table());
        let outcome = D::DEADLINES.write(self.dialect.write(&mut connection, rows, prepared, merge)).await;
        let mut refusals = self.end_step(connection, outcome).await?;
        refusals.sort_by_key(|refusal| refusal.index);
        Ok(refusals)
    }

    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(self.dialect.write_rejects(&mut connection, table, rejects)).await;
        self.end_step(connection, outcome).await
    }

    async fn commit(mut self: Box<Self>, draft: Receipt, seen: u64) -> Result<Commit> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(self.try_commit(&mut connection, draft, seen)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn rollback(mut self: Box<Self>) {
        let Some(mut connection) = self.connection.take() else { return };
        let outcome = D::DEADLINES.read(connection.rollback()).await;
        // A connection that could not roll back is closed, which has the same effect.
        let _ = finish(&*self.dialect, connection, outcome).await;
    }
}
