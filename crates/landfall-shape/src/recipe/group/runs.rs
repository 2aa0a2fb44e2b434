//! Keeps runs of records that are sorted by key, in memory or on disk.

use std::{
    io::{self, BufRead, BufReader, Cursor, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use landfall_core::{Error, RawBatch, Result, SpoolFile, values::ColumnView};

use super::BoundGrouping;
use crate::Shaped;

/// A record's head holds its number, and the lengths of the key and the object that follow.
const HEAD_BYTES: usize = 16;

/// Collects one run.
pub struct Members {
    group: Arc<BoundGrouping>,
    bytes: Vec<u8>,
    /// Each entry gives the range of a record's key in `bytes`, and the end of the record.
    records: Vec<(Range<usize>, usize)>,
}

/// Records sorted by key. Those with the same key are in their file's order.
pub struct SortedRun(Vec<u8>);

impl Members {
    pub(in crate::recipe) fn new(group: Arc<BoundGrouping>) -> Self {
        Self { group, bytes: Vec::new(), records: Vec::new() }
    }

    /// Adds the rows of `shaped`, which must have been made from `raw`.
    pub fn push(&mut self, shaped: &Shaped, raw: &RawBatch<'_>) -> Result<()> {
        let Self { group, bytes, records } = self;
        let keys: Vec<_> = group.keys.iter().map(|key| shaped.batch.column(*key).clone()).collect();
        let keys = group.key_converter.convert_columns(&keys).map_err(Error::file)?;
        let all = ColumnView::all(&shaped.batch, &group.members)?;
        let others: Vec<_> = group.others.iter().map(|column| all[*column]).collect();
        for (row, (key, index)) in keys.iter().zip(&shaped.accepted).enumerate() {
            let key = key.data();
            bytes.extend(raw.rows[*index as usize].number.to_le_bytes());
            bytes.extend((key.len() as u32).to_le_bytes());
            bytes.extend([0; 4]);
            let key_range = bytes.len()..bytes.len() + key.len();
            bytes.extend_from_slice(key);
            group.object_writer.write(&others, row, bytes);
            let object_length = (bytes.len() - key_range.end) as u32;
            bytes[key_range.start - 4..key_range.start].copy_from_slice(&object_length.to_le_bytes());
            records.push((key_range, bytes.len()));
        }
        Ok(())
    }

    pub fn finish(self) -> SortedRun {
        let Self { bytes, mut records, .. } = self;
        records.sort_by(|(ours, _), (theirs, _)| bytes[ours.clone()].cmp(&bytes[theirs.clone()]));
        let mut sorted = Vec::with_capacity(bytes.len());
        records.iter().for_each(|(key, end)| sorted.extend_from_slice(&bytes[key.start - HEAD_BYTES..*end]));
        SortedRun(sorted)
    }
}

/// Keeps runs in memory up to a budget, and the rest in a file that has no name and so never outlives the process.
pub struct Spill {
    folder: Arc<Path>,
    room_bytes: usize,
    file: Option<Arc<SpoolFile>>,
}

pub struct StoredRun(Stored);

enum Stored {
    Held(Vec<u8>),
    Spilled(Span),
}

impl Spill {
    pub fn new(folder: PathBuf, room_bytes: usize) -> Self {
        Self { folder: folder.into(), room_bytes, file: None }
    }

    /// Stores a run. This call blocks.
    pub fn keep(&mut self, SortedRun(bytes): SortedRun) -> Result<StoredRun> {
        if let Some(room_bytes) = self.room_bytes.checked_sub(bytes.len()) {
            self.room_bytes = room_bytes;
            return Ok(StoredRun(Stored::Held(bytes)));
        }
        let span = self.write(&bytes).map_err(|error| {
            let folder = self.folder.display();
            Error::transient(format!("cannot spool groups to {folder}: {error}; make room, or set runtime.spool_dir"))
        })?;
        Ok(StoredRun(Stored::Spilled(span)))
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Span> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(SpoolFile::new(&self.folder)?)),
        };
        Ok(Span { file: file.clone(), range: file.append(bytes)? })
    }
}

struct Span {
    file: Arc<SpoolFile>,
    range: Range<u64>,
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        self.file.read_exact_at(&mut buffer[..count], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// Reads a run in two steps for each record, so that only the keys of all the runs are ever held together.
pub(super) struct RunReader {
    input: Box<dyn BufRead + Send>,
    /// The number and the object's length belong to the record whose key was read last.
    pub number: u64,
    pub object_length: usize,
}

impl RunReader {
    pub fn new(StoredRun(run): StoredRun, buffer_bytes: usize) -> Self {
        let input: Box<dyn BufRead + Send> = match run {
            Stored::Held(bytes) => Box::new(Cursor::new(bytes)),
            Stored::Spilled(span) => Box::new(BufReader::with_capacity(buffer_bytes, span)),
        };
        Self { input, number: 0, object_length: 0 }
    }

    /// Reads the next record's key. Returns false at the end of the run.
    pub fn read_key(&mut self, key: &mut Vec<u8>) -> io::Result<bool> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(false);
        }
        self.number = u64::from_le_bytes(self.read_array()?);
        key.resize(u32::from_le_bytes(self.read_array()?) as usize, 0);
        self.object_length = u32::from_le_bytes(self.read_array()?) as usize;
        self.input.read_exact(key).map(|()| true)
    }

    pub fn append_object(&mut self, list: &mut Vec<u8>) -> io::Result<()> {
        let start = list.len();
        list.resize(start + self.object_length, 0);
        self.input.read_exact(&mut list[start..])
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes)
    }
}
