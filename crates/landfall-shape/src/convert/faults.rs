//! Collects what went wrong in one batch: the rows to reject, and the values to keep in `_rescued`.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use landfall_core::{Cell, CellKind, RawBatch, Reject, RejectCode, Result, values::write_json_string};

use super::variable::{check_size, strings};

pub(crate) struct Faults<'a> {
    batch: RawBatch<'a>,
    /// Only the first fault of each row is kept.
    by_index: BTreeMap<usize, Reject>,
    /// Each row's rescued values form a JSON object, which still lacks its closing brace.
    rescued: BTreeMap<usize, Vec<u8>>,
}

impl<'a> Faults<'a> {
    pub fn new(batch: &RawBatch<'a>) -> Self {
        Self { batch: *batch, by_index: BTreeMap::new(), rescued: BTreeMap::new() }
    }

    /// Returns the rejects, keyed by their index in the batch's rows.
    pub fn into_rejects(self) -> BTreeMap<usize, Reject> {
        self.by_index
    }

    /// Builds the column `_rescued`, which is null where every value fitted.
    pub fn rescued(&self) -> Result<ArrayRef> {
        let indexes = 0..self.batch.rows.len();
        let mut offsets = vec![0];
        let mut data = Vec::new();
        for index in indexes.clone() {
            data.extend(self.rescued.get(&index).into_iter().flat_map(|object| object.iter().chain(b"}")));
            offsets.push(data.len() as i32);
        }
        check_size(data.len())?;
        strings(offsets, data, Some(NullBuffer::from_iter(indexes.map(|index| self.rescued.contains_key(&index)))))
    }

    pub(super) fn add(
        &mut self,
        index: usize,
        column: &str,
        cell: Cell,
        code: RejectCode,
        reason: impl FnOnce() -> String,
    ) {
        self.by_index.entry(index).or_insert_with(|| Reject {
            row: self.batch.rows[index].number,
            column_name: Some(column.to_owned()),
            code,
            reason: reason(),
            record: self.batch.record(index),
            field: self.batch.place_in_record(index, cell),
        });
    }

    pub(super) fn rescue(&mut self, index: usize, column: &str, kind: CellKind, written: &[u8]) {
        let object = self.rescued.entry(index).or_default();
        object.push(if object.is_empty() { b'{' } else { b',' });
        write_json_string(column, object);
        object.push(b':');
        write_cell_as_json(kind, written, object);
    }
}

/// Appends a cell that is not null, with the type that its format gave it.
pub(crate) fn write_cell_as_json(kind: CellKind, written: &[u8], out: &mut Vec<u8>) {
    match kind {
        CellKind::Number | CellKind::Boolean | CellKind::Nested => out.extend_from_slice(written),
        _ => write_json_string(&String::from_utf8_lossy(written), out),
    }
}
