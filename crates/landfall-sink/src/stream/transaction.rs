//! Spools a load's messages and rejects, and then sends the messages in batches.
//!
//! A batch holds one file's rows of one table, and ends by their count and size alone. So a file that is sent again
//! falls into the same batches, whichever files share its load.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    mem,
    sync::{Arc, Mutex, PoisonError},
};

use arrow_array::{Array, RecordBatch, cast::AsArray, types::Int64Type};
use landfall_core::{Error, ErrorClass, FileId, Receipt, Reject, RejectCode, Result, blocking, fault};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::{
    Message, StreamSink,
    message::{Numbering, Run, Subject},
};
use crate::{Chunk, Commit, ReceiptLog};

const IN_MEMORY_BYTES: usize = 4 << 20;
const READ_BYTES: usize = 1 << 20;
const BATCH_BYTES_MAX: usize = 8 << 20;
/// If this many are refused before any is taken, the fault is not in the rows.
const REFUSALS_IN_VAIN_MAX: usize = 1000;

enum Entry {
    Rows(Run),
    Reject(Undelivered),
}

/// In the spool, an entry begins with this as a line of JSON.
#[derive(Serialize, Deserialize)]
enum Head {
    /// This many bytes of packed rows follow the line.
    Rows(Subject, usize),
    Reject(Undelivered),
}

/// Records that the receiver did not get.
#[derive(Serialize, Deserialize)]
pub struct Undelivered {
    pub file: FileId,
    pub path: String,
    pub table: String,
    /// Whether they were written as one row, which was refused. Otherwise they were written as rejects.
    pub was_row: bool,
    pub rejects: Vec<Reject>,
}

/// One load into a stream. Nothing is sent before [`Self::deliver`], and dropping the outbox gives up what is unsent.
pub struct Outbox {
    sink: Arc<StreamSink>,
    spool: Arc<Mutex<BufReader<SpooledTempFile>>>,
    is_rewound: bool,
    /// The numbering of each table's rows.
    numberings: HashMap<String, Numbering>,
    /// The batch that each table is filling, with the length of its values.
    batches: BTreeMap<String, (Vec<Message>, usize)>,
    has_any_taken: bool,
    /// How many rows were refused before any was taken.
    refusals_in_vain: usize,
}

impl Outbox {
    pub(super) fn new(sink: Arc<StreamSink>) -> Self {
        let spool = tempfile::spooled_tempfile_in(IN_MEMORY_BYTES, &sink.spool_dir);
        Self {
            sink,
            spool: Arc::new(Mutex::new(BufReader::new(spool))),
            is_rewound: false,
            numberings: HashMap::new(),
            batches: BTreeMap::new(),
            has_any_taken: false,
            refusals_in_vain: 0,
        }
    }

    async fn with_spool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut BufReader<SpooledTempFile>) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let spool = Arc::clone(&self.spool);
        let folder = self.sink.spool_dir.display().to_string();
        let unusable =
            move |error| Error::transient(format!("cannot spool rows in {folder}: {error}; check runtime.spool_dir"));
        blocking(move || work(&mut spool.lock().unwrap_or_else(PoisonError::into_inner)).map_err(unusable)).await
    }

    async fn append(&self, entries: Vec<Entry>) -> Result<()> {
        let write = move |spool: &mut BufReader<SpooledTempFile>| {
            let mut spool = BufWriter::new(spool.get_mut());
            for entry in entries {
                let (head, packed) = match entry {
                    Entry::Rows(Run { subject, packed }) => (Head::Rows(subject, packed.len()), packed),
                    Entry::Reject(reject) => (Head::Reject(reject), Vec::new()),
                };
                serde_json::to_writer(&mut spool, &head)?;
                spool.write_all(b"\n")?;
                spool.write_all(&packed)?;
            }
            spool.flush()
        };
        self.with_spool(write).await
    }

    /// Reads the next entries of the spool. There are none at its end.
    async fn next_entries(&mut self) -> Result<Vec<Entry>> {
        let is_first = !mem::replace(&mut self.is_rewound, true);
        let read = move |spool: &mut BufReader<SpooledTempFile>| {
            if is_first {
                spool.rewind()?;
            }
            let mut entries = Vec::new();
            let mut line = Vec::new();
            let mut bytes = 0;
            while bytes < READ_BYTES && spool.read_until(b'\n', &mut line)? > 0 {
                entries.push(match serde_json::from_slice(&line)? {
                    Head::Reject(reject) => Entry::Reject(reject),
                    Head::Rows(subject, length) => {
                        let mut packed = vec![0; length];
                        spool.read_exact(&mut packed)?;
                        bytes += length;
                        Entry::Rows(Run { subject, packed })
                    }
                });
                bytes += line.drain(..).len();
            }
            Ok(entries)
        };
        self.with_spool(read).await
    }

    /// Adds a message to its table's batch, and returns the batch that it does not fit in, if so.
    fn add(&mut self, message: Message) -> Option<Vec<Message>> {
        let Subject { file, table, .. } = &*message.subject;
        let (batch, bytes) = match self.batches.get_mut(table) {
            Some(filling) => filling,
            None => self.batches.entry(table.clone()).or_default(),
        };
        let is_full = batch.len() == self.sink.transport.options().batch_rows
            || *bytes + message.timeless_bytes > BATCH_BYTES_MAX;
        let done = batch.last().is_some_and(|last| is_full || last.subject.file != *file).then(|| mem::take(batch));
        *bytes = if batch.is_empty() { 0 } else { *bytes } + message.timeless_bytes;
        batch.push(message);
        done
    }

    async fn send(&mut self, batch: Vec<Message>) -> Result<Vec<Undelivered>> {
        let refusals = self.sink.transport.send(&batch, &self.sink.taken).await.map_err(|error| {
            match (error.class, batch.first()) {
                (ErrorClass::Transient, Some(Message { subject, line, .. })) => {
                    error.context(format_args!("sending {} from line {line}", subject.path))
                }
                _ => error,
            }
        })?;
        fault::reached("sent")?;
        self.has_any_taken |= refusals.len() < batch.len();
        if !self.has_any_taken {
            self.refusals_in_vain += refusals.len();
        }
        if self.refusals_in_vain >= REFUSALS_IN_VAIN_MAX
            && let Some((_, reason)) = refusals.first()
        {
            return Err(Error::file(format!("each of its first {} rows was refused: {reason}", self.refusals_in_vain)));
        }
        let refused = refusals.into_iter().map(|(index, reason)| {
            let Subject { file, path, table, .. } = &*batch[index].subject;
            let code = RejectCode::RefusedBySink;
            let reject = |(row, record)| Reject::new(row, code, reason.clone(), record);
            let rejects = batch[index].records().map_err(unreadable)?.into_iter().map(reject).collect();
            Ok(Undelivered { file: *file, path: path.clone(), table: table.clone(), was_row: true, rejects })
        });
        refused.collect()
    }

    /// Spools the messages of a [`MessageEncoder`](super::MessageEncoder).
    pub async fn write(&mut self, chunk: Chunk) -> Result<()> {
        self.append(chunk.open::<Vec<Run>>()?.into_iter().map(Entry::Rows).collect()).await
    }

    /// Spools rows of [`landfall_core::reject_layout`], which come back from [`Self::deliver`] in their place among the
    /// rows.
    pub async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        let number = |name: &str, row| rejects[name].as_primitive::<Int64Type>().value(row);
        let text = |name: &str, row| rejects[name].as_string::<i32>().value(row).to_owned();
        let entry = |row| {
            let reject = Reject {
                row: number("_row", row).unsigned_abs(),
                column_name: rejects["column_name"].is_valid(row).then(|| text("column_name", row)),
                code: serde_json::from_value(text("code", row).into()).map_err(Error::file)?,
                reason: text("reason", row),
                record: text("record", row),
                field: None,
            };
            let file = number("_file_id", row);
            let path = text("_file", row);
            let table = table.to_owned();
            Ok(Entry::Reject(Undelivered { file, path, table, was_row: false, rejects: vec![reject] }))
        };
        let entries = (0..rejects.num_rows()).map(entry).collect::<Result<_>>()?;
        self.append(entries).await
    }

    /// Sends some of what was written, for good, and returns more of the rejects. All is sent once it returns none.
    pub async fn deliver(&mut self) -> Result<Vec<Undelivered>> {
        let mut undelivered = Vec::new();
        while undelivered.is_empty() {
            let entries = self.next_entries().await?;
            if entries.is_empty() {
                let Some((_, (batch, _))) = self.batches.pop_first() else { break };
                undelivered = self.send(batch).await?;
            }
            for entry in entries {
                match entry {
                    Entry::Reject(reject) => undelivered.push(reject),
                    Entry::Rows(run) => {
                        let numbering = self.numberings.entry(run.subject.table.clone()).or_default();
                        for message in numbering.unpack(run).map_err(unreadable)? {
                            if let Some(batch) = self.add(message) {
                                undelivered.extend(self.send(batch).await?);
                            }
                        }
                    }
                }
            }
        }
        Ok(undelivered)
    }

    /// Records in `journal` that all has been delivered. An error means that nothing was recorded.
    pub async fn commit(self, journal: &dyn ReceiptLog, draft: Receipt, seen: u64) -> Result<Commit> {
        let commit = journal.append(draft, seen).await?;
        if let Commit::Done(receipt) = &commit {
            receipt.files.iter().for_each(|file| self.sink.taken.forget(file.id));
        }
        Ok(commit)
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::transient(format!("cannot read spooled rows back: {error}"))
}
