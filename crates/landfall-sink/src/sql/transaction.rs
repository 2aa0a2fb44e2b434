//! One change to a database.
//!
//! Each step takes the connection, and puts it back if it ends well. So a step that fails, or is dropped half-way,
//! closes it, and nothing can be sent into the middle of a bulk write or committed after an error.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, ErrorClass, FileId, LoadId, Receipt, Result, TableSchema, fault};

use super::{Connection, Dialect, RowLock, Rows, files, merge::MergeSpec, receipts};
use crate::{BeginError, Chunk, Commit, Plan, Refusal, Removal, RowQueries, TableChange, TableTransaction, WriteMode};

/// A wait for the database is logged once it has lasted this long.
const QUIET_WAIT: Duration = Duration::from_secs(3);

pub struct SqlTransaction<D: Dialect> {
    dialect: Arc<D>,
    connection: Option<D::Connection>,
    prepared: HashMap<String, D::Prepared>,
    merges: HashMap<String, D::Merge>,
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

async fn start<D: Dialect>(dialect: &D, load: LoadId) -> Result<D::Connection> {
    let mut begun = dialect.begin(load);
    if let Ok(connection) = tokio::time::timeout(QUIET_WAIT, &mut begun).await {
        return connection;
    }
    tracing::warn!(location = dialect.location(), "waiting for the sink, which another program may have locked");
    begun.await
}

impl<D: Dialect> SqlTransaction<D> {
    /// `connection` must have started its transaction.
    pub fn new(dialect: Arc<D>, connection: D::Connection) -> Self {
        Self { dialect, connection: Some(connection), prepared: HashMap::new(), merges: HashMap::new() }
    }

    pub async fn begin(dialect: Arc<D>, plan: &Plan) -> Result<Self, BeginError> {
        let connection = start(&*dialect, plan.load).await?;
        let mut transaction = Self::new(dialect, connection);
        for table in &plan.tables {
            transaction.shape_table(table).await.map_err(|error| BeginError::shaping(table, error))?;
        }
        for removal in &plan.removals {
            transaction.remove_files(removal).await?;
        }
        for table in &plan.tables {
            match &table.write {
                WriteMode::Append => {}
                WriteMode::Overwrite => transaction.remove_all_rows(&table.name).await?,
                WriteMode::Merge { keys, newer } => transaction.begin_merge(table, keys, newer).await?,
            }
        }
        Ok(transaction)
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

    async fn shape_table(&mut self, table: &TableChange) -> Result<()> {
        let mut connection = self.begin_step()?;
        // There is no deadline, because changing a type rewrites a table of any size.
        let outcome =
            self.dialect.prepare_table(&mut connection, &table.name, table.current.as_ref(), &table.wanted).await;
        let prepared = self.end_step(connection, outcome).await?;
        self.prepared.insert(table.name.clone(), prepared);
        Ok(())
    }

    async fn remove_files(&mut self, Removal { table, files, keeps_rows }: &Removal) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = if *keeps_rows {
            D::DEADLINES.write(files::remove_rejects(&mut connection, table, files)).await
        } else {
            D::DEADLINES.write(files::remove(&mut connection, table, files)).await
        };
        self.end_step(connection, outcome).await
    }

    async fn remove_all_rows(&mut self, table: &str) -> Result<()> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(files::remove_all_rows(&mut connection, table)).await;
        self.end_step(connection, outcome).await
    }

    async fn begin_merge(&mut self, table: &TableChange, keys: &[String], newer: &[FileId]) -> Result<()> {
        let mut connection = self.begin_step()?;
        let dialect = &self.dialect;
        // There is no deadline, because a table of any size may need its index.
        let begin = async {
            let spec = MergeSpec::new(&table.name, &table.wanted, keys, newer)?;
            files::lock_rows(&mut connection, &table.name, RowLock::AllRows).await?;
            dialect.begin_merge(&mut connection, spec).await
        };
        let outcome = begin.await;
        let merge = self.end_step(connection, outcome).await?;
        self.merges.insert(table.name.clone(), merge);
        Ok(())
    }

    /// Does all that comes before the commit itself. Returns `None` if the draft is ruled out.
    async fn add_receipt(
        &mut self,
        connection: &mut D::Connection,
        mut draft: Receipt,
        seen: u64,
    ) -> Result<Option<Receipt>> {
        for table in &mut draft.tables {
            if let Some(merge) = self.merges.get(&table.name) {
                table.keys_added = Some(self.dialect.merge_counts(connection, merge).await?.inserted);
            }
        }
        let Some(receipt) = receipts::append(connection, draft, seen).await? else { return Ok(None) };
        fault::reached("sink-committing")?;
        Ok(Some(receipt))
    }
}

#[async_trait]
impl<D: Dialect> RowQueries for SqlTransaction<D> {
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
}

#[async_trait]
impl<D: Dialect> TableTransaction for SqlTransaction<D> {
    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        let rows: D::Rows = chunk.open()?;
        let mut connection = self.begin_step()?;
        let prepared = self.prepared.get(rows.table());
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

    fn queries(&mut self) -> Option<&mut dyn RowQueries> {
        Some(self)
    }

    async fn commit(mut self: Box<Self>, draft: Receipt, seen: u64) -> Result<Commit> {
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(self.add_receipt(&mut connection, draft, seen)).await;
        let Some(receipt) = self.end_step(connection, outcome).await? else {
            self.rollback().await;
            return Ok(Commit::RuledOut);
        };
        let mut connection = self.begin_step()?;
        let outcome = D::DEADLINES.write(connection.commit()).await;
        match finish(&*self.dialect, connection, outcome).await {
            Ok(()) => Ok(Commit::Done(receipt)),
            Err(error) if error.class == ErrorClass::File => Err(error),
            Err(error) => Ok(Commit::Unknown(error)),
        }
    }

    async fn rollback(mut self: Box<Self>) {
        let Some(mut connection) = self.connection.take() else { return };
        let outcome = D::DEADLINES.read(connection.run("ROLLBACK")).await;
        // A connection that could not roll back is closed, which has the same effect.
        let _ = finish(&*self.dialect, connection, outcome).await;
    }
}
