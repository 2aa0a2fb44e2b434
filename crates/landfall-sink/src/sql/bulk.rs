//! Writes that go on from one chunk to the next, without waiting for the database's answer to each.
//!
//! Over a long link that keeps the connection full. No savepoint guards the rows, so one that the database refuses
//! fails the transaction, and its caller starts again with writes that wait.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, Result};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Dialect;
use crate::Refusal;

const HELD_REJECTS_BYTES_MAX: usize = 1 << 20;

/// A dialect's way to send many chunks as one.
#[async_trait]
pub trait BulkWriter<D: Dialect>: Send + Sync {
    /// Whether the table is all but sure to take every row.
    fn suits(&self, table: &D::Prepared) -> bool;

    /// Takes out the refusals that were found as the rows were encoded.
    fn take_refusals(&self, rows: &mut D::Rows) -> Vec<Refusal>;

    /// Writes chunks until there are no more. A row that is refused is an error of the file class.
    async fn write_all(&self, connection: &mut D::Connection, chunks: mpsc::Receiver<D::Rows>) -> Result<()>;
}

/// A bulk write that is under way. It has the connection, which dropping it closes.
pub struct BulkWrite<D: Dialect> {
    chunks: mpsc::Sender<D::Rows>,
    task: AbortOnDropHandle<(D::Connection, Result<()>)>,
}

impl<D: Dialect> BulkWrite<D> {
    pub fn start(writer: &'static dyn BulkWriter<D>, mut connection: D::Connection) -> Self {
        let (chunks, receiver) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let outcome = writer.write_all(&mut connection, receiver).await;
            (connection, outcome)
        });
        Self { chunks, task: AbortOnDropHandle::new(task) }
    }

    /// Waits until the writer has begun on `rows`, so that it never holds more than one chunk. Returns false if it has
    /// failed, for a reason that [`Self::finish`] gives.
    pub async fn push(&mut self, rows: D::Rows) -> bool {
        self.chunks.send(rows).await.is_ok() && self.chunks.reserve().await.is_ok()
    }

    /// Waits for the answer to all the rows.
    pub async fn finish(self) -> Result<(D::Connection, Result<()>)> {
        drop(self.chunks);
        self.task.await.map_err(Error::transient)
    }
}

/// Rejects by their tables, which wait so that a few of them do not interrupt a bulk write.
#[derive(Default)]
pub struct HeldRejects {
    pub by_table: BTreeMap<String, Vec<RecordBatch>>,
    bytes: usize,
}

impl HeldRejects {
    pub fn add(&mut self, table: &str, rejects: &RecordBatch) {
        self.bytes += rejects.get_array_memory_size();
        self.by_table.entry(table.to_owned()).or_default().push(rejects.clone());
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= HELD_REJECTS_BYTES_MAX
    }
}
