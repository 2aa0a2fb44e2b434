//! What a database sink does outside a transaction. Each operation has a connection to itself.

use std::{collections::HashMap, path::Path, sync::Arc};

use async_trait::async_trait;
use landfall_core::{FileId, LoadId, Receipt, Result, SinkId, Stored, TableSchema};

use super::{
    Connection, Dialect, Table, catalog, files, receipts,
    transaction::{SqlTransaction, finish},
};
use crate::{Capabilities, Design, Encoder, Sink, Transaction};

pub struct SqlSink<D> {
    dialect: Arc<D>,
}

impl<D: Dialect> SqlSink<D> {
    pub fn new(dialect: D) -> Self {
        Self { dialect: Arc::new(dialect) }
    }
}

#[async_trait]
impl<D: Dialect> Sink for SqlSink<D> {
    fn location(&self) -> String {
        self.dialect.location()
    }

    fn local_path(&self) -> Option<&Path> {
        self.dialect.local_path()
    }

    fn capabilities(&self) -> Capabilities {
        self.dialect.capabilities()
    }

    async fn probe(&self) -> Result<()> {
        self.dialect.probe_host().await?;
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(()) };
        let outcome = D::DEADLINES.read(connection.probe()).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn open(&self) -> Result<SinkId> {
        let mut connection = self.dialect.connect_or_create().await?;
        let outcome = D::DEADLINES.read(receipts::open(&mut connection)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(Vec::new()) };
        let outcome = D::DEADLINES.read(receipts::read_if_kept(&mut connection, first, limit)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        D::Connection::check_name(table)?;
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(None) };
        let outcome = D::DEADLINES.read(connection.columns(Table::Rows(table), recorded)).await;
        let columns = finish(&*self.dialect, connection, outcome).await?;
        self.dialect.note_columns(table, columns.as_deref().unwrap_or(&[]));
        columns.map(|columns| catalog::reconcile(table, &columns, recorded)).transpose()
    }

    async fn count_files(&self, table: &str) -> Result<HashMap<FileId, Stored>> {
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(HashMap::new()) };
        let outcome = D::DEADLINES.write(files::count(&mut connection, table)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        D::Connection::check_name(table)?;
        Ok(Box::new(self.dialect.encoder(table, Arc::clone(layout))))
    }

    async fn ddl(&self, tables: &[Design]) -> Result<Option<String>> {
        self.dialect.ddl(tables).await
    }

    fn makes_tables(&self) -> bool {
        self.dialect.makes_tables()
    }

    async fn probe_tables(&self, tables: &[Design]) -> Result<()> {
        if self.dialect.makes_tables() {
            return Ok(());
        }
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(()) };
        let outcome = D::DEADLINES.read(connection.probe_tables(tables)).await;
        finish(&*self.dialect, connection, outcome).await
    }

    async fn begin(&self, load: LoadId) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(SqlTransaction::begin(Arc::clone(&self.dialect), load).await?))
    }

    async fn fence(&self, load: LoadId) -> Result<()> {
        self.dialect.fence(load).await
    }

    async fn close(&self) {
        self.dialect.close().await;
    }
}
