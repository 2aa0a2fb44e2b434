//! Merges sorted runs into rows, one for each key.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    io,
    sync::Arc,
};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray, new_null_array};
use arrow_buffer::OffsetBuffer;
use landfall_core::{AuditColumn, Error, Result};

use super::{BoundGrouping, Filling, StoredRun, runs::RunReader};
use crate::{FileStamp, convert::repeated_text};

/// A row takes roughly this many bytes besides its list.
const ROW_BYTES: usize = 128;

pub struct Groups {
    group: Arc<BoundGrouping>,
    readers: Vec<RunReader>,
    /// The heap holds the next key of each unfinished run. The run's index breaks ties in the file's order.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

/// Rows for the table, and the records that they were made from.
pub struct GroupBatch {
    pub batch: RecordBatch,
    /// The rows come to about this many bytes.
    pub bytes: usize,
    lists: StringArray,
    /// These are the numbers of all the records. `starts` gives the index of each row's first record.
    numbers: Vec<u64>,
    starts: Vec<usize>,
    /// Each record's object has this many bytes in its row's list.
    object_lengths: Vec<u32>,
}

impl GroupBatch {
    pub fn records(&self) -> usize {
        self.numbers.len()
    }

    /// Returns the number and the JSON object of each record in a row.
    pub fn records_of(&self, row: usize) -> Vec<(u64, String)> {
        let end = self.starts.get(row + 1).copied().unwrap_or(self.numbers.len());
        let mut rest = self.lists.value(row);
        let mut records = Vec::new();
        for record in self.starts[row]..end {
            // A bracket or a comma comes before each object.
            let (object, after) = rest[1..].split_at(self.object_lengths[record] as usize);
            records.push((self.numbers[record], object.to_owned()));
            rest = after;
        }
        records
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::transient(format!("cannot read spooled groups back: {error}"))
}

impl Groups {
    pub(in crate::recipe) fn new(group: Arc<BoundGrouping>, runs: Vec<StoredRun>, buffer_bytes: usize) -> Result<Self> {
        let buffer_bytes = (buffer_bytes / runs.len().max(1)).clamp(1 << 10, 256 << 10);
        let mut readers: Vec<_> = runs.into_iter().map(|run| RunReader::new(run, buffer_bytes)).collect();
        let mut heads = BinaryHeap::new();
        for (index, reader) in readers.iter_mut().enumerate() {
            let mut key = Vec::new();
            if reader.read_key(&mut key).map_err(unreadable)? {
                heads.push(Reverse((key, index)));
            }
        }
        Ok(Self { group, readers, heads })
    }

    /// Reads the next rows, which come to about `bytes`. This call blocks.
    pub fn next_batch(&mut self, file: &FileStamp<'_>, bytes: usize) -> Result<Option<GroupBatch>> {
        let mut keys = Vec::new();
        let mut lists = Vec::new();
        let mut lengths = Vec::new();
        let mut numbers = Vec::new();
        let mut starts = Vec::new();
        let mut object_lengths = Vec::new();
        let mut other_bytes = 0;
        while lists.len() + other_bytes < bytes
            && let Some(Reverse((key, _))) = self.heads.peek()
        {
            let key = key.clone();
            let start = lists.len();
            starts.push(numbers.len());
            self.append_list(&key, &mut lists, &mut numbers, &mut object_lengths)?;
            lengths.push(lists.len() - start);
            other_bytes += key.len() + ROW_BYTES;
            keys.push(key);
        }
        if keys.is_empty() {
            return Ok(None);
        }
        let BoundGrouping { layout, fillings, key_converter, .. } = &*self.group;
        let count = keys.len();
        let bytes = lists.len() + other_bytes;
        let parser = key_converter.parser();
        let keys = key_converter.convert_rows(keys.iter().map(|key| parser.parse(key))).map_err(Error::file)?;
        let lists =
            StringArray::try_new(OffsetBuffer::from_lengths(lengths), lists.into(), None).map_err(Error::file)?;
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (filling, column) in fillings.iter().zip(&layout.columns) {
            arrays.push(match filling {
                Filling::Key(index) => keys[*index].clone(),
                Filling::List => Arc::new(lists.clone()),
                Filling::Nulls => new_null_array(&column.column_type.arrow_type(), count),
            });
        }
        for audit in &layout.audit {
            arrays.push(match audit {
                AuditColumn::File => repeated_text(file.path, count)?,
                AuditColumn::FileId => Arc::new(Int64Array::from_value(file.id, count)),
                AuditColumn::Row => Arc::new(Int64Array::from_iter_values(starts.iter().map(|at| numbers[*at] as i64))),
                AuditColumn::LoadedAt => Arc::new(
                    TimestampMicrosecondArray::from_value(file.loaded_at.timestamp_micros(), count)
                        .with_timezone("UTC"),
                ),
            });
        }
        let batch = RecordBatch::try_new(layout.arrow_schema(), arrays).map_err(Error::file)?;
        Ok(Some(GroupBatch { batch, bytes, lists, numbers, starts, object_lengths }))
    }

    /// Appends all the records that have `key` to `lists`, as one JSON array.
    fn append_list(
        &mut self,
        key: &[u8],
        lists: &mut Vec<u8>,
        numbers: &mut Vec<u64>,
        object_lengths: &mut Vec<u32>,
    ) -> Result<()> {
        let start = lists.len();
        let first = numbers.len();
        let size_max = self.group.grouping.size_max;
        while let Some(mut head) = self.heads.peek_mut().filter(|head| head.0.0 == key) {
            let Reverse((next_key, run)) = &mut *head;
            let reader = &mut self.readers[*run];
            lists.push(if lists.len() == start { b'[' } else { b',' });
            numbers.push(reader.number);
            object_lengths.push(reader.object_length as u32);
            reader.append_object(lists).map_err(unreadable)?;
            if lists.len() - start > size_max.bytes() {
                return Err(Error::file(format!(
                    "the group of the record at line {} comes to over {size_max}; choose a finer group.key, or raise \
                     limits.record_size",
                    numbers[first]
                )));
            }
            if !reader.read_key(next_key).map_err(unreadable)? {
                PeekMut::pop(head);
            }
        }
        lists.push(b']');
        Ok(())
    }
}
