//! What the engine asks of every sink.

use std::{any::Any, collections::HashMap, path::Path, sync::Arc};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, LoadId, Receipt, Reject, Result, SinkId, Stored, TableSchema};
use serde::{Deserialize, Serialize};

/// How the engine should feed a sink.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub keeps: SinkKind,
    /// How much input one [`Encoder`] is best given. For Parquet that is a row group.
    pub chunk_bytes: usize,
    /// Whether only one transaction can be open at a time.
    pub one_writer: bool,
    /// Whether `Orders` and `orders` are one table.
    pub tables_ignore_case: bool,
    /// Whether its transactions have [`Transaction::merge_on`].
    pub merges: bool,
    /// Whether it heeds [`TableSchema::partition_by`]. Any other sink is given none.
    pub partitions: bool,
}

impl Capabilities {
    /// With none of the abilities and limits that a sink can have.
    pub(crate) fn of(keeps: SinkKind, chunk_bytes: usize) -> Self {
        Self { keeps, chunk_bytes, one_writer: false, tables_ignore_case: false, merges: false, partitions: false }
    }
}

/// What a sink has of the files that went to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SinkKind {
    /// Their rows and rejects, which can be counted and taken out.
    Tables,
    /// Their parts, which are then another program's.
    Copies,
    /// It sends their rows on. It needs a [`Journal`], and a call of [`Transaction::deliver`] before each commit.
    Nothing,
}

/// Keeps the receipts of a sink that cannot.
#[async_trait]
pub trait Journal: Send + Sync {
    /// See [`Sink::receipts`].
    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>>;

    /// See [`Transaction::commit`].
    async fn commit(&self, draft: Receipt, seen: u64) -> Result<Commit>;
}

/// A table as a source needs it.
#[derive(Clone, Debug)]
pub struct Design {
    pub name: String,
    /// From [`Sink::describe`].
    pub current: Option<TableSchema>,
    pub wanted: TableSchema,
    /// The columns that rows are merged on, if they are.
    pub keys: Vec<String>,
}

/// A destination. Making one touches nothing; every method may be called at any time, and connects if it must.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Its kind and address, with no credentials.
    fn location(&self) -> String;

    /// The database file or the lake's root, if it is on this machine, so that scans can keep away from it.
    fn local_path(&self) -> Option<&Path> {
        None
    }

    fn capabilities(&self) -> Capabilities;

    /// Called before any load. Only a sink that keeps nothing has a use for it.
    fn keep_receipts_in(&self, _journal: Arc<dyn Journal>) {}

    /// Tests that it can be reached and written to, and leaves nothing behind.
    async fn probe(&self) -> Result<()>;

    /// Makes the sink's bookkeeping if there is none, and returns its identity as stored now. This runs before
    /// every load, so that a sink that was deleted or swapped is noticed.
    async fn open(&self) -> Result<SinkId>;

    /// Up to `limit` receipts in order, from the number `first` on. Their changes are visible when this returns.
    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>>;

    /// The table as it is now, if it exists. `recorded` is its schema by the receipts, which a database's own
    /// catalog overrules wherever the two differ.
    async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>>;

    /// What `table` and its error table hold of each file, by the data itself and not by the receipts. A table that
    /// is gone holds nothing, and one without `_file_id` is an error of the file class.
    async fn count_files(&self, table: &str) -> Result<HashMap<FileId, Stored>>;

    /// An encoder for batches laid out as `layout`, which is the table's schema less any columns left to their
    /// defaults. It does no I/O.
    fn encoder(&self, table: &str, layout: &Arc<TableSchema>) -> Result<Box<dyn Encoder>>;

    /// The statements with which a database's owner makes the bookkeeping and `tables`, and lets the sink's role load
    /// them. Only a sink that can work without changing tables itself has any.
    async fn ddl(&self, _tables: &[Design]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether it makes and alters its tables itself.
    fn makes_tables(&self) -> bool {
        true
    }

    /// Fails, naming all of it, if [`Self::ddl`] has anything for `tables` that loads need and may not do themselves.
    async fn probe_tables(&self, _tables: &[Design]) -> Result<()> {
        Ok(())
    }

    async fn begin(&self, load: LoadId) -> Result<Box<dyn Transaction>>;

    /// Ends whatever a frozen worker holds open for `load`, so that its abort can be committed.
    async fn fence(&self, _load: LoadId) -> Result<()> {
        Ok(())
    }

    /// Loads that left staged data behind long ago. Committing their abort clears it away.
    async fn abandoned_loads(&self) -> Result<Vec<LoadId>> {
        Ok(Vec::new())
    }

    /// Closes connections in good order.
    async fn close(&self) {}
}

/// Turns batches into a sink's wire form, on a CPU worker.
pub trait Encoder: Send {
    fn push(&mut self, batch: &RecordBatch) -> Result<()>;

    /// The same, for a sink that must name each row whichever audit columns it has.
    fn push_from(&mut self, batch: &RecordBatch, _origin: &Origin<'_>) -> Result<()> {
        self.push(batch)
    }

    /// Whether [`Transaction::write`] can refuse some of its rows, so that their text must be kept until then.
    fn may_be_refused(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> Result<Chunk>;
}

/// Where the rows of a batch came from.
pub struct Origin<'a> {
    pub file: FileId,
    /// What `_file` would hold.
    pub path: &'a str,
    /// The archive member and the sheet, each of which counts its lines from 1.
    pub part: [Option<&'a str>; 2],
    pub is_grouped: bool,
    /// The line and the text of each record that a row was made of.
    pub records: &'a dyn Fn(usize) -> Vec<(u64, String)>,
}

/// Records that a sink which keeps nothing did not get.
#[derive(Serialize, Deserialize)]
pub struct Undelivered {
    pub file: FileId,
    pub path: String,
    pub table: String,
    /// They were written as one row, which was refused. Otherwise they were written as rejects.
    pub was_row: bool,
    pub rejects: Vec<Reject>,
}

/// Encoded rows, which only the sink whose encoder made them can open.
pub struct Chunk(Box<dyn Any + Send>);

impl Chunk {
    pub(crate) fn new(payload: impl Any + Send) -> Self {
        Self(Box::new(payload))
    }

    pub(crate) fn open<T: Any>(self) -> Result<T> {
        self.0.downcast().map(|payload| *payload).map_err(|_| Error::setup("rows were encoded for another sink"))
    }
}

/// A row that the sink will not take. The other rows of its chunk are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Its position among all the rows pushed into the chunk's encoder, from 0.
    pub index: usize,
    pub column_name: Option<String>,
    pub reason: String,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each transaction, and it is not kept")]
pub enum Commit {
    Done(Receipt),
    /// A receipt that came first rules this change out, and nothing of it remains.
    RuledOut,
}

fn cannot_merge() -> Error {
    Error::setup("this sink cannot merge")
}

/// One change. Nothing of it is visible before the commit, and dropping it gives it up.
#[async_trait]
pub trait Transaction: Send {
    /// Makes `table` match `wanted`, given `current` from [`Sink::describe`]: creates it with its error table, adds
    /// columns, and widens those whose type differs. Called before any write to the table, changed or not.
    async fn prepare_table(&mut self, table: &str, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<()>;

    /// Takes the rows and rejects of `files` out of `table`, as of the commit. Called before any write to the table,
    /// with or without [`Self::prepare_table`]. A table that is gone has no rows to take, and one without `_file_id`
    /// is an error of the file class.
    ///
    /// The draft must list the files under `removed` and the table under `tables`, which is what keeps two changes
    /// from rewriting the same part of a lake.
    async fn remove_files(&mut self, table: &str, files: &[FileId]) -> Result<()>;

    /// The same for the rejects alone, in a table that is merged into. Such a table needs no `_file_id`.
    async fn remove_rejects(&mut self, _table: &str, _files: &[FileId]) -> Result<()> {
        Err(cannot_merge())
    }

    /// Takes all the rows out of `table`, whoever wrote them, and leaves its rejects. Called after
    /// [`Self::prepare_table`] and any [`Self::remove_files`], and before any write. The draft must say that it
    /// overwrites the table, which rules out every other change to it. If another such change is under way, this may
    /// wait for its end and then fail with a transient error.
    async fn clear_table(&mut self, table: &str) -> Result<()>;

    /// From now on a row that is written to `table` takes the place of the one with the same `keys`, which are
    /// columns of every chunk. Of the rows that are written, the last for a key wins. A row of one of the files `newer`
    /// is never replaced; if the table has no `_file_id` and there are such files, no row that it had before is.
    /// A replaced row keeps its values in the columns that the chunk's layout lacks or marks as absent.
    /// A row with a null key is refused. Called when [`Self::clear_table`] would be, and with the same duty. The commit
    /// sets the table's `keys_added` in the receipt.
    async fn merge_on(&mut self, _table: &str, _keys: &[String], _newer: &[FileId]) -> Result<()> {
        Err(cannot_merge())
    }

    /// How many rows the merge into `table` has inserted or replaced so far.
    async fn rows_merged(&mut self, _table: &str) -> Result<u64> {
        Err(cannot_merge())
    }

    /// Whether a row of `file` has the values of a row of one of `others`, in all the columns of `layout`. There is no
    /// answer from a sink that cannot compare rows, or for a table without `_file_id`.
    async fn has_equal_rows(
        &mut self,
        _table: &str,
        _layout: &TableSchema,
        _file: FileId,
        _others: &[FileId],
    ) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Writes a chunk, and returns its refused rows in order.
    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>>;

    /// Adds rows of [`landfall_core::reject_layout`] to the error table of `table`. None is ever refused.
    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()>;

    /// Sends some of what was written, for good, and returns more of the rejects. All is sent once it returns none.
    async fn deliver(&mut self) -> Result<Vec<Undelivered>> {
        Ok(Vec::new())
    }

    /// Commits under the next receipt number, unless a receipt after the number `seen` rules `draft` out.
    /// After an error, nobody knows whether it committed until the load is settled.
    async fn commit(self: Box<Self>, draft: Receipt, seen: u64) -> Result<Commit>;

    /// Gives the change up now, and clears away what it staged.
    async fn rollback(self: Box<Self>);
}
