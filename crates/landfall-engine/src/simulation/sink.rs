//! The simulated sink as the engine sees it. Each call that would reach a server first passes the gate.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, Receipt, Result, SinkId, Stored, TableSchema, reject_layout, values::ColumnView};
use landfall_sink::{
    Abilities, BeginError, Capabilities, Chunk, Commit, Encoder, Plan, ReceiptLog, Refusal, RowQueries, TableSink,
    TableTransaction,
};

use super::{
    gate::{Call, Gate, Ruling, refused},
    store::{Change, Entry, Record, Request, Store},
};

/// Clones share their store.
#[derive(Clone)]
pub struct MemorySink {
    gate: Arc<Gate>,
    store: Arc<Mutex<Store>>,
}

impl MemorySink {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self { gate, store: Arc::default() }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    async fn call(&self, method: &'static str) -> Result<()> {
        self.gate.pass(Call::Sink(method)).await?.receive()
    }

    async fn commit(&self, request: Request) -> Result<Commit> {
        match self.gate.ruling_on(Call::Commit).await {
            Ruling::Succeed => return Ok(self.store().commit(request)),
            Ruling::FailBefore => return Err(refused()),
            Ruling::FailAfter => drop(self.store().commit(request)),
            Ruling::Delay => self.store().delayed.push(request),
        }
        Ok(Commit::Unknown(Error::transient("the connection was lost during the commit")))
    }
}

#[async_trait]
impl ReceiptLog for MemorySink {
    async fn open(&self) -> Result<SinkId> {
        self.call("open").await?;
        Ok(SinkId("simulated".into()))
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.call("receipts").await?;
        Ok(self.store().receipts_from(first, limit))
    }

    async fn append(&self, draft: Receipt, seen: u64) -> Result<Commit> {
        self.commit(Request { change: Change::default(), draft, seen }).await
    }
}

#[async_trait]
impl TableSink for MemorySink {
    fn location(&self) -> String {
        "memory".into()
    }

    fn local_path(&self) -> Option<&Path> {
        None
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities::default()
    }

    async fn probe(&self) -> Result<()> {
        self.call("probe").await
    }

    async fn describe(&self, table: &str, _recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        self.call("describe").await?;
        Ok(self.store().tables.get(table).map(|table| table.schema.clone()))
    }

    async fn count_files(&self, table: &str) -> Result<HashMap<FileId, Stored>> {
        self.call("count_files").await?;
        Ok(self.store().tables.get(table).map(|table| table.count_files().into_iter().collect()).unwrap_or_default())
    }

    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Rows { table: table.to_owned(), layout: layout.clone(), entries: Vec::new() }))
    }

    async fn begin(&self, plan: &Plan) -> Result<Box<dyn TableTransaction>, BeginError> {
        self.call("begin").await?;
        let change = self.store().begin(plan);
        Ok(Box::new(Transaction { sink: self.clone(), change }))
    }
}

struct Transaction {
    sink: MemorySink,
    change: Change,
}

#[async_trait]
impl TableTransaction for Transaction {
    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        self.sink.call("write").await?;
        let rows: Rows = chunk.open()?;
        self.change.add(&rows.table, rows.entries);
        Ok(Vec::new())
    }

    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        self.sink.call("write_rejects").await?;
        let to_reject = |values: Values| Record::Reject(values["record"].clone());
        self.change.add(table, entries(rejects, &reject_layout(), to_reject)?);
        Ok(())
    }

    fn queries(&mut self) -> Option<&mut dyn RowQueries> {
        None
    }

    async fn commit(self: Box<Self>, draft: Receipt, seen: u64) -> Result<Commit> {
        let Self { sink, change } = *self;
        sink.commit(Request { change, draft, seen }).await
    }

    async fn rollback(self: Box<Self>) {}
}

/// The encoder of some rows, which is also their chunk.
struct Rows {
    table: String,
    layout: Arc<TableSchema>,
    entries: Vec<Entry>,
}

impl Encoder for Rows {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let to_row = |mut values: Values| {
            values.retain(|name, _| self.layout.column(name).is_some());
            Record::Row(values)
        };
        self.entries.extend(entries(batch, &self.layout, to_row)?);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        Ok(Chunk::new(*self))
    }
}

/// The values of a row that are not null, by the names of their columns.
type Values = BTreeMap<String, String>;

fn entries(batch: &RecordBatch, layout: &TableSchema, to_record: impl Fn(Values) -> Record) -> Result<Vec<Entry>> {
    let columns = ColumnView::all(batch, layout)?;
    let entry = |row| {
        let mut values = Values::new();
        for ((name, _), column) in layout.fields().zip(&columns).filter(|(_, column)| !column.is_null(row)) {
            let mut text = Vec::new();
            column.write_text(row, &mut text);
            values.insert(name.to_owned(), String::from_utf8(text).unwrap());
        }
        Entry { file: values["_file_id"].parse().unwrap(), record: to_record(values) }
    };
    Ok((0..batch.num_rows()).map(entry).collect())
}
