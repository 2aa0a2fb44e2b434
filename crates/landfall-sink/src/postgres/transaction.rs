//! One change to a PostgreSQL database.

use std::{collections::HashMap, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, LoadId, Receipt, Result, TableSchema, fault};

use super::{
    bookkeeping::{self, BEGIN},
    catalog::{self, TextTables},
    connection::{Connection, READ_DEADLINE, Server, WRITE_DEADLINE, within},
    copy,
    encoder::CopyEncoder,
    exact::Limits,
    merge::Merge,
    removal,
};
use crate::{Chunk, Commit, Encoder, Refusal, Transaction, merging, sql, table::error_table};

/// The `application_name` of a load's transaction, by which it can be found and ended.
pub fn tag(load: LoadId) -> String {
    format!("landfall {load}")
}

pub struct PostgresTransaction {
    server: Arc<Server>,
    text_tables: Arc<TextTables>,
    /// Each step takes the connection, and puts it back if it ends well. So a step that fails, or is dropped half-way,
    /// closes it, and nothing can be sent into the middle of a COPY or committed after an error.
    connection: Option<Connection>,
    /// What this transaction has made of each table, which nobody else can see yet.
    prepared: HashMap<String, TableSchema>,
    limits: HashMap<String, Limits>,
    merges: HashMap<String, Merge>,
}

impl PostgresTransaction {
    pub async fn begin(server: Arc<Server>, text_tables: Arc<TextTables>, load: LoadId) -> Result<Self> {
        let mut connection = server.connect().await?;
        // A deferred constraint would fail the commit, when the row that broke it can no longer be rejected.
        let begin = format!("{BEGIN}; SET LOCAL application_name = '{}'; SET CONSTRAINTS ALL IMMEDIATE", tag(load));
        within(READ_DEADLINE, connection.run(begin)).await?;
        Ok(Self {
            server,
            text_tables,
            connection: Some(connection),
            prepared: HashMap::new(),
            limits: HashMap::new(),
            merges: HashMap::new(),
        })
    }

    fn take_connection(&mut self) -> Result<Connection> {
        self.connection.take().ok_or_else(|| Error::transient("the transaction was given up after an earlier failure"))
    }
}

#[async_trait]
impl Transaction for PostgresTransaction {
    async fn prepare_table(&mut self, table: &str, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<()> {
        if self.prepared.get(table) == Some(wanted) {
            return Ok(());
        }
        let mut connection = self.take_connection()?;
        // There is no deadline, because changing a type rewrites a table of any size.
        let found = catalog::prepare(&mut connection, table, self.prepared.get(table).or(current), wanted).await?;
        self.text_tables.note(table, &found);
        let foreign = wanted.columns.iter().filter(|column| column.foreign_type.is_some());
        let foreign = Vec::from_iter(foreign.map(|column| column.name.as_str()));
        let rows = connection.schemas.rows(table);
        self.limits
            .insert(table.to_owned(), within(READ_DEADLINE, Limits::read(&mut connection, &rows, &foreign)).await?);
        self.prepared.insert(table.to_owned(), wanted.clone());
        self.connection = Some(connection);
        Ok(())
    }

    async fn remove_files(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        let mut connection = self.take_connection()?;
        within(WRITE_DEADLINE, removal::remove(&mut connection, table, files)).await?;
        self.connection = Some(connection);
        Ok(())
    }

    async fn remove_rejects(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        let mut connection = self.take_connection()?;
        within(WRITE_DEADLINE, removal::remove_rejects(&mut connection, table, files)).await?;
        self.connection = Some(connection);
        Ok(())
    }

    async fn clear_table(&mut self, table: &str) -> Result<()> {
        let mut connection = self.take_connection()?;
        within(WRITE_DEADLINE, removal::clear(&mut connection, table)).await?;
        self.connection = Some(connection);
        Ok(())
    }

    async fn merge_on(&mut self, table: &str, keys: &[String], newer: &[FileId]) -> Result<()> {
        let mut connection = self.take_connection()?;
        let terms = merging::Terms::new(table, self.prepared.get(table), keys, newer)?;
        // There is no deadline, because a table of any size may need its index.
        self.merges.insert(table.to_owned(), Merge::begin(&mut connection, terms).await?);
        self.connection = Some(connection);
        Ok(())
    }

    async fn rows_merged(&mut self, table: &str) -> Result<u64> {
        Ok(self.merges.get(table).map_or(0, Merge::rows_merged))
    }

    async fn has_equal_rows(
        &mut self,
        table: &str,
        layout: &TableSchema,
        file: FileId,
        others: &[FileId],
    ) -> Result<Option<bool>> {
        let mut connection = self.take_connection()?;
        let rows = connection.schemas.rows(table).to_string();
        let mut answer = None;
        if let Some(query) = sql::equal_rows(&rows, layout, super::names::quoted_column, file, others) {
            let query = sqlx::query_scalar(sqlx::AssertSqlSafe(query)).fetch_one(&mut connection.raw);
            answer = Some(within(WRITE_DEADLINE, async { query.await.map_err(super::errors::classify) }).await?);
        }
        self.connection = Some(connection);
        Ok(answer)
    }

    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        let mut rows: CopyEncoder = chunk.open()?;
        if rows.binary && self.text_tables.contains(&rows.table) {
            return Err(sql::changed_meanwhile(&rows.table));
        }
        if let Some(limits) = self.limits.get(&rows.table) {
            limits.refuse_changed(&mut rows);
        }
        let mut connection = self.take_connection()?;
        let (table, merge) = (connection.schemas.rows(&rows.table), self.merges.get_mut(&rows.table));
        let refusals = within(WRITE_DEADLINE, copy::write(&mut connection, &table, rows, merge)).await?;
        self.connection = Some(connection);
        Ok(refusals)
    }

    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        let mut rows = CopyEncoder::for_rejects(&error_table(table));
        rows.push(rejects)?;
        let mut connection = self.take_connection()?;
        let table = connection.schemas.rejects(table);
        let refusals = within(WRITE_DEADLINE, copy::write(&mut connection, &table, rows, None)).await?;
        self.connection = Some(connection);
        match refusals.first() {
            Some(Refusal { reason, .. }) => Err(Error::setup(format!(
                "{table} refused a reject ({reason}); it must have no constraints, in a database encoded as UTF8"
            ))),
            None => Ok(()),
        }
    }

    async fn commit(mut self: Box<Self>, mut draft: Receipt, seen: u64) -> Result<Commit> {
        for table in &mut draft.tables {
            table.keys_added = self.merges.get(&table.name).map(Merge::keys_added);
        }
        let mut connection = self.take_connection()?;
        let commit = async {
            let Some(receipt) = bookkeeping::append(&mut connection, draft, seen).await? else {
                return connection.run("ROLLBACK").await.map(|()| Commit::RuledOut);
            };
            fault::reached("sink-committing")?;
            connection.run("COMMIT").await?;
            fault::reached("sink-committed")?;
            Ok(Commit::Done(receipt))
        };
        let outcome = within(WRITE_DEADLINE, commit).await?;
        self.server.keep(connection);
        Ok(outcome)
    }

    async fn rollback(self: Box<Self>) {
        if let Some(mut connection) = self.connection
            && within(READ_DEADLINE, connection.run("ROLLBACK")).await.is_ok()
        {
            self.server.keep(connection);
        }
    }
}
