//! Defines what every format gives the engine: a decoder, which yields blocks of records and ends with a summary.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use landfall_core::{FileLayout, LeftOut, OwnType, RawBatch, RawRow, Result, TypedRows};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

/// A batch has at most this many cells, unless a single row has more.
pub(crate) const BATCH_CELLS_MAX: usize = 1 << 16;
/// A batch of text has at most this many rows, since each can become a reject of several hundred bytes.
pub(crate) const BATCH_ROWS_MAX: usize = 1 << 13;

/// Receives each batch of a block.
pub type Emit<'a> = dyn FnMut(&RawBatch<'_>) -> Result<()> + 'a;

/// A table within a file: all of it, or one sheet, archive member, record layout or PDF table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// This is the member's path inside the file's archives, with `!/` between one archive and the next.
    pub member: Option<String>,
    /// This is the name of the sheet, record layout or PDF table, or the path of a list.
    pub name: Option<String>,
    /// The part is a kind of record by itself, which lands in `TABLE_NAME`.
    pub has_own_table: bool,
    /// The columns are named even if there are no rows. The list is empty where each record names its own.
    pub names: Vec<String>,
    /// These columns come from the file's path, and so say nothing of its shape. They end `names`, unless that is
    /// empty.
    pub path_names: Vec<String>,
    /// Each column has a type if the file has types of its own. Otherwise the list is empty.
    pub types: Vec<OwnType>,
    /// These are the keys of `format` as given or detected, with `header` as a number of rows.
    pub options: Map<String, Value>,
    /// The records of a child part are the elements of a list in the records of this part.
    pub parent: Option<Arc<Part>>,
}

/// A run of one part's records.
#[derive(Clone)]
pub struct Piece {
    pub part: Arc<Part>,
    pub block: Arc<dyn Block>,
}

/// One open file, read from start to end.
pub trait Decoder: Send {
    /// Reads the next piece. Each part gives at least one, if only an empty one, and parts may come in any order.
    ///
    /// By the time it returns `None` the input has been read to its end, even if the records stopped earlier.
    fn next_piece(&mut self) -> Result<Option<Piece>>;

    /// Tells what is known of the file so far. The summary is complete once there are no more pieces.
    fn summary(&self) -> Summary;
}

/// What is known of a file besides its records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The notices tell the user how the file was read.
    pub notices: Vec<String>,
    /// This many lines were left out that no batch counts, not including blank ones.
    pub skipped: u64,
    /// This holds the text of the lines that `skipped` counts.
    pub left_out: LeftOut,
    /// The layouts say how the file was read, together with what was remembered of its kind. A file that shows too
    /// little gives none.
    pub layouts: Vec<FileLayout>,
    /// The file is one table of lines, and each record was read by the file's start and the lines near it alone. So the
    /// others would read the same with some of its middle cut out.
    pub is_uniform: bool,
}

/// Whole records that can be decoded without the rest of their file.
pub trait Block: Send + Sync {
    /// Returns the length of the block's text, after decompression.
    fn bytes(&self) -> usize;

    /// Returns how many lines the block covers, blank ones included; or how many records, where there are no lines.
    fn lines(&self) -> u64;

    /// Gives `emit` the records in order, and stops at its first error. Every call gives the same batches.
    ///
    /// A batch that has rows has at least one name.
    fn decode(&self, emit: &mut dyn FnMut(&RawBatch<'_>) -> Result<()>) -> Result<()>;

    /// Hashes each row of one of the block's batches, so that it can be known in a later version of the file.
    fn row_hashes(&self, batch: &RawBatch<'_>) -> Vec<u64> {
        batch.rows.iter().map(|row| xxh3_64(batch.bytes(row.record))).collect()
    }

    /// Gives `emit` what the block would make of another text for one of its records. That may come with the other
    /// records of its line. A block that cannot read the text gives nothing.
    fn reread(&self, _record: &Rewritten<'_>, _emit: &mut Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// Gives the index of each row of one of the block's batches among the records that [`Self::lines`] counts, if the
    /// records of one line can be in several blocks. A row that is not as the block has it gets no index.
    fn record_indexes(&self, _batch: &RawBatch<'_>) -> Option<Vec<Option<u64>>> {
        None
    }

    fn as_typed(&self) -> Option<&dyn TypedBlock> {
        None
    }

    /// Gives the slice if this is a block of a [split](crate::Format::split_by), which has nothing to decode.
    fn as_slice(&self) -> Option<&Slice> {
        None
    }
}

/// Another text for a record.
pub struct Rewritten<'a> {
    pub row: u64,
    /// The record's text, as its reject would have it.
    pub original: &'a str,
    pub text: &'a str,
}

/// Answers [`Block::record_indexes`] for a block whose records are at `spans` in `text`, in order.
pub(crate) fn indexes_among(text: &[u8], spans: &[Range<usize>], batch: &RawBatch<'_>) -> Vec<Option<u64>> {
    let index_of = |row: &RawRow| {
        let index = spans.binary_search_by_key(&row.record.start(), |span| span.start).ok()?;
        (text[spans[index].clone()] == *batch.bytes(row.record)).then_some(index as u64)
    };
    batch.rows.iter().map(index_of).collect()
}

/// A block that may be able to give its rows without spelling them.
pub trait TypedBlock {
    /// Gives all the block's records, unless one of them must be looked at as text. There is at least one.
    fn typed_rows(&self) -> Option<TypedRows<'_>>;

    /// Gives `emit` one batch, of those of the block's `rows` that have the `chosen` indexes.
    fn decode_some(&self, rows: &TypedRows<'_>, chosen: &[usize], emit: &mut Emit<'_>) -> Result<()>;
}

/// The next bytes of one of the smaller files into which a file is split.
pub struct Slice {
    /// The suffix comes from the smaller file's entry in `split.paths`. It is empty if that key is not set.
    pub suffix: String,
    /// The smaller files are numbered from 1 for each suffix.
    pub number: u32,
    pub bytes: Bytes,
    pub records: u64,
    pub ends_part: bool,
}

impl Block for Slice {
    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn lines(&self) -> u64 {
        self.records
    }

    fn decode(&self, _: &mut Emit<'_>) -> Result<()> {
        Ok(())
    }

    fn as_slice(&self) -> Option<&Slice> {
        Some(self)
    }
}
