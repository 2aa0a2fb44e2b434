//! What a database sink does outside a transaction. Each operation has a connection to itself.

use std::{collections::HashMap, path::Path, sync::Arc};

use async_trait::async_trait;
use landfall_core::{Action, FileId, Receipt, Result, SinkId, Stored, TableSchema};

use super::{
    Connection, Dialect, catalog, files, receipts,
    transaction::{SqlTransaction, finish},
};
use crate::{
    Abilities, BeginError, Capabilities, CheckpointStore, Commit, Encoder, Plan, ReceiptLog, TableSink,
    TableTransaction,
};

pub struct SqlSink<D> {
    pub(super) dialect: Arc<D>,
}

impl<D: Dialect> SqlSink<D> {
    pub fn new(dialect: D) -> Self {
        Self { dialect: Arc::new(dialect) }
    }
}

#[async_trait]
impl<D: Dialect> ReceiptLog for SqlSink<D> {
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

    async fn append(&self, draft: Receipt, seen: u64) -> Result<Commit> {
        let connection = if draft.action == Action::Abort {
            self.dialect.begin_abort(draft.load).await?
        } else {
            self.dialect.begin(draft.load).await?
        };
        Box::new(SqlTransaction::new(Arc::clone(&self.dialect), connection)).commit(draft, seen).await
    }

    fn checkpoints(&self) -> Option<&dyn CheckpointStore> {
        Some(self)
    }
}

#[async_trait]
impl<D: Dialect> TableSink for SqlSink<D> {
    fn location(&self) -> String {
        self.dialect.location()
    }

    fn local_path(&self) -> Option<&Path> {
        self.dialect.local_path()
    }

    fn capabilities(&self) -> Capabilities {
        self.dialect.capabilities()
    }

    fn abilities(&self) -> Abilities<'_> {
        self.dialect.abilities()
    }

    async fn probe(&self) -> Result<()> {
        self.dialect.probe().await
    }

    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        D::Connection::check_name(table)?;
        let Some(mut connection) = self.dialect.connect().await? else { return Ok(None) };
        let outcome = D::DEADLINES.read(self.dialect.describe(&mut connection, table, recorded)).await;
        let columns = finish(&*self.dialect, connection, outcome).await?;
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

    async fn begin(&self, plan: &Plan) -> Result<Box<dyn TableTransaction>, BeginError> {
        Ok(Box::new(SqlTransaction::begin(Arc::clone(&self.dialect), plan).await?))
    }
}
