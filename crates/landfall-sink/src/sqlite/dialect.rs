//! SQLite as a dialect of the SQL sink.

use std::{path::Path, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, LoadId, Result, SinkId, TableSchema, fault, reject_layout};
use sqlx::{AssertSqlSafe, Executor, sqlite::SqliteRow};

use super::{
    bookkeeping, catalog,
    connection::{Database, SqliteSession, gone},
    encoder::SqliteEncoder,
    errors::classify,
    insert,
    merge::Merge,
};
use crate::{
    Abilities, Capabilities, Encoder, Refusal, local,
    sql::{
        Connection, Deadlines, DecodeAs, Dialect, Locks, OwnTable, Parameter, Rows, Table, bind_all,
        catalog::CatalogColumn,
        ending_savepoint, finish,
        merge::{MergeCounts, MergeSpec},
        quote,
    },
    table::error_table,
};

#[async_trait]
impl Dialect for Database {
    type Connection = SqliteSession;
    type Rows = SqliteEncoder;
    type Prepared = ();
    type Merge = Merge;

    const DEADLINES: Deadlines = Deadlines::None;

    fn location(&self) -> String {
        format!("sqlite://{}", self.path().display())
    }

    fn local_path(&self) -> Option<&Path> {
        Some(self.path())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { one_writer: true, tables_ignore_case: true, merges: true, ..Capabilities::default() }
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities { scratch: Some(self), ..Abilities::default() }
    }

    async fn probe(&self) -> Result<()> {
        // The write-ahead log is made beside the file, so the folder must be writable too.
        local::probe(self.folder().to_owned(), false).await?;
        let Some(mut connection) = self.open_existing().await? else { return Ok(()) };
        let outcome = bookkeeping::probe(&mut connection).await;
        finish(self, connection, outcome).await
    }

    async fn connect(&self) -> Result<Option<SqliteSession>> {
        self.open_existing().await
    }

    async fn connect_or_create(&self) -> Result<SqliteSession> {
        self.open_or_create().await
    }

    async fn begin(&self, _load: LoadId) -> Result<SqliteSession> {
        let mut connection = self.open_existing().await?.ok_or_else(|| gone(self.path()))?;
        connection.run("BEGIN IMMEDIATE").await?;
        Ok(connection)
    }

    /// Nobody can take the write lock from a frozen worker, so the abort waits for it.
    async fn begin_abort(&self, load: LoadId) -> Result<SqliteSession> {
        self.begin(load).await
    }

    async fn release(&self, connection: SqliteSession) {
        connection.close().await;
    }

    async fn discard(&self, connection: SqliteSession) {
        connection.close().await;
    }

    async fn describe(
        &self,
        connection: &mut SqliteSession,
        table: &str,
        recorded: Option<&TableSchema>,
    ) -> Result<Option<Vec<CatalogColumn>>> {
        connection.columns(Table::Rows(table), recorded).await
    }

    fn encoder(&self, table: &str, layout: Arc<TableSchema>) -> SqliteEncoder {
        SqliteEncoder::new(table, layout)
    }

    async fn prepare_table(
        &self,
        connection: &mut SqliteSession,
        table: &str,
        current: Option<&TableSchema>,
        wanted: &TableSchema,
    ) -> Result<()> {
        catalog::prepare(connection, table, current, wanted).await
    }

    async fn begin_merge(&self, connection: &mut SqliteSession, spec: MergeSpec) -> Result<Merge> {
        Merge::begin(connection, spec).await
    }

    async fn merge_counts(&self, connection: &mut SqliteSession, merge: &Merge) -> Result<MergeCounts> {
        merge.counts(connection).await
    }

    async fn write(
        &self,
        connection: &mut SqliteSession,
        rows: SqliteEncoder,
        _prepared: Option<&()>,
        merge: Option<&mut Merge>,
    ) -> Result<Vec<Refusal>> {
        insert::write(connection, rows, merge).await
    }

    async fn join(
        &self,
        connection: &mut SqliteSession,
        _merge: &Merge,
        rows: SqliteEncoder,
        write: &(dyn for<'r> Fn(&'r str) -> String + Send + Sync),
    ) -> Result<Vec<Option<String>>> {
        let arrived = insert::stage(connection, rows).await?;
        let answers = connection.fetch::<(Option<String>,)>(write(&arrived), Vec::new()).await?;
        Ok(answers.into_iter().map(|(answer,)| answer).collect())
    }

    async fn write_rejects(&self, connection: &mut SqliteSession, table: &str, rejects: &[RecordBatch]) -> Result<()> {
        let table = error_table(table);
        let mut rows = SqliteEncoder::new(&table, Arc::new(reject_layout()));
        rejects.iter().try_for_each(|batch| rows.push(batch))?;
        match insert::write(connection, rows, None).await?.first() {
            Some(Refusal { reason, .. }) => {
                Err(Error::setup(format!("{table} refused a reject ({reason}); remove that constraint")))
            }
            None => Ok(()),
        }
    }
}

impl Rows for SqliteEncoder {
    fn table(&self) -> &str {
        &self.table
    }
}

fn name_of(table: Table<'_>) -> String {
    match table {
        Table::Rows(table) => table.to_owned(),
        Table::Rejects(table) => error_table(table),
    }
}

#[async_trait]
impl Connection for SqliteSession {
    type Row = SqliteRow;

    const TEXT_TYPE: &'static str = "TEXT";
    const TABLES_IGNORE_CASE: bool = true;

    fn placeholder(_number: usize) -> String {
        "?".to_owned()
    }

    fn check_name(table: &str) -> Result<()> {
        catalog::check_name(table)
    }

    fn quoted_column(name: &str) -> String {
        quote(name)
    }

    fn quoted_table(&self, table: Table<'_>) -> String {
        quote(&name_of(table))
    }

    fn own_table(&self, name: &str) -> String {
        name.to_owned()
    }

    async fn run(&mut self, statements: impl Into<String> + Send) -> Result<()> {
        self.raw()?.execute(AssertSqlSafe(statements.into())).await.map(drop).map_err(classify)
    }

    async fn fetch<T: Send + Unpin + 'static>(&mut self, query: String, parameters: Vec<Parameter>) -> Result<Vec<T>>
    where
        SqliteRow: DecodeAs<T>,
    {
        let query = bind_all::<sqlx::Sqlite>(query, parameters);
        query.try_map(|row: SqliteRow| DecodeAs::<T>::decode(&row)).fetch_all(self.raw()?).await.map_err(classify)
    }

    async fn columns(&mut self, table: Table<'_>, known: Option<&TableSchema>) -> Result<Option<Vec<CatalogColumn>>> {
        Ok(catalog::read(self, &name_of(table), known).await?.map(|table| table.columns))
    }

    async fn identity(&mut self) -> Result<Option<SinkId>> {
        bookkeeping::identity(self).await
    }

    async fn create_bookkeeping(&mut self) -> Result<SinkId> {
        bookkeeping::create(self).await
    }

    async fn has_own_table(&mut self, table: OwnTable) -> Result<bool> {
        bookkeeping::has_table(self, table.name()).await
    }

    async fn create_own_table(&mut self, table: OwnTable) -> Result<()> {
        self.run(bookkeeping::definition_of(table)).await
    }

    async fn drop_key_indexes(&mut self, table: &str) -> Result<()> {
        super::merge::drop_indexes(self, table).await
    }

    async fn scratch_table(&mut self, scratch: &str, table: &str) -> Result<Option<String>> {
        super::scratch::table(self, scratch, table).await
    }

    async fn end_savepoint(&mut self, name: &str, keeps_changes: bool) -> Result<()> {
        self.run(ending_savepoint(name, keeps_changes)).await
    }

    fn locks(&mut self) -> Option<&mut dyn Locks> {
        None
    }

    async fn commit(&mut self) -> Result<()> {
        self.check_in_place().await?;
        self.run("COMMIT").await?;
        fault::reached("sink-committed")?;
        self.check_in_place().await?;
        // Closing would do this too, but with readers locked out. The commit stands whether or not it works.
        let _ = self.run("PRAGMA wal_checkpoint(PASSIVE)").await;
        Ok(())
    }
}
