//! Builds batches of records that each name their own columns, and whose values are not spans of their text.

use std::{collections::HashMap, fmt::Display, ops::Range};

use landfall_core::{Cell, CellKind, Error, LeftOutLine, Limits, RawBatch, RawRow, Reject, Result};

use crate::contract::{BATCH_CELLS_MAX, Emit};

/// What records share, or what entities add, can make their values far longer than their text.
const VALUE_BYTES_MAX: usize = 1 << 20;

/// The values of one record.
#[derive(Default)]
pub(crate) struct Fields {
    /// The text holds each name followed by its value, in UTF-8.
    pub(crate) text: Vec<u8>,
    pub(crate) fields: Vec<Field>,
    pub(crate) notices: Vec<String>,
}

pub(crate) struct Field {
    pub(crate) name: Range<usize>,
    pub(crate) kind: CellKind,
    pub(crate) value_length: usize,
}

impl Fields {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.fields.clear();
        self.notices.clear();
    }

    pub(crate) fn push(&mut self, name: &str, kind: CellKind, value: &[u8]) {
        let start = self.text.len();
        self.text.extend_from_slice(name.as_bytes());
        self.fields.push(Field { name: start..self.text.len(), kind, value_length: value.len() });
        self.text.extend_from_slice(value);
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        let shift = self.text.len();
        self.text.extend_from_slice(&other.text);
        let shifted = |field: &Field| Field { name: field.name.start + shift..field.name.end + shift, ..*field };
        self.fields.extend(other.fields.iter().map(shifted));
        self.notices.extend_from_slice(&other.notices);
    }

    pub(crate) fn name(&self, field: &Field) -> &[u8] {
        &self.text[field.name.clone()]
    }

    /// Puts `prefix` before each name that `is_taken`, and says whether there was one.
    pub(crate) fn prefix_names(&mut self, prefix: &str, is_taken: impl Fn(&[u8]) -> bool) -> bool {
        let mut has_changed = false;
        for field in &mut self.fields {
            if is_taken(&self.text[field.name.clone()]) {
                let start = self.text.len();
                self.text.extend_from_slice(prefix.as_bytes());
                self.text.extend_from_within(field.name.start..field.name.end + field.value_length);
                field.name = start..self.text.len() - field.value_length;
                has_changed = true;
            }
        }
        has_changed
    }

    /// Fails the file if `record` is too large for a row.
    pub(crate) fn check(&self, limits: &Limits, record: impl Display) -> Result<()> {
        if self.fields.len() > limits.columns {
            let advice = "if that is intended, raise limits.columns";
            Err(Error::file(format!("{record} has more than {} columns; {advice}", limits.columns)))
        } else if self.text.len() > Limits::RECORD_SIZE_MAX.bytes() {
            Err(Error::file(format!("the values of {record} come to over {}", Limits::RECORD_SIZE_MAX)))
        } else {
            Ok(())
        }
    }
}

#[derive(Default)]
pub(crate) struct Batch {
    names: Vec<String>,
    columns: HashMap<Vec<u8>, usize>,
    /// Each value has an entry: its row, its column and its span in `values`.
    entries: Vec<(u32, u32, Cell)>,
    values: Vec<u8>,
    rows: Vec<RawRow>,
    /// The entries of the latest row begin at this index.
    latest: usize,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) skipped: u64,
    pub(crate) left_out: Vec<LeftOutLine>,
    notices: Vec<String>,
}

impl Batch {
    /// Counting every field as new spares looking each name up twice.
    pub(crate) fn has_room_for(&self, fields: &Fields) -> bool {
        let cells = (self.names.len() + fields.fields.len()) * (self.rows.len() + 1);
        self.rows.is_empty() || cells <= BATCH_CELLS_MAX && self.values.len() <= VALUE_BYTES_MAX
    }

    pub(crate) fn add(&mut self, row: RawRow, fields: &Fields) {
        let shift = self.values.len();
        let before = std::mem::replace(&mut self.latest, self.entries.len());
        self.values.extend_from_slice(&fields.text);
        for (position, field) in fields.fields.iter().enumerate() {
            let name = fields.name(field);
            // A record mostly has the names of the one before in the same order, which saves the hashing.
            let likely = self.entries.get(before + position).map(|entry| entry.1 as usize);
            let column =
                likely.filter(|column| self.names[*column].as_bytes() == name).unwrap_or_else(|| self.column(name));
            let cell = Cell::new(field.kind, shift + field.name.end, field.value_length);
            self.entries.push((self.rows.len() as u32, column as u32, cell));
        }
        self.rows.push(row);
        self.note(&fields.notices);
    }

    pub(crate) fn note<'a>(&mut self, notices: impl IntoIterator<Item = &'a String>) {
        for notice in notices {
            if !self.notices.contains(notice) {
                self.notices.push(notice.clone());
            }
        }
    }

    /// Counts the rows and the rejects.
    pub(crate) fn records(&self) -> usize {
        self.rows.len() + self.rejects.len()
    }

    pub(crate) fn value_bytes(&self) -> usize {
        self.values.len() + self.entries.len() * size_of::<(u32, u32, Cell)>()
    }

    /// `text` is what the rows' records are spans of.
    pub(crate) fn emit(&self, text: &[u8], emit: &mut Emit<'_>) -> Result<()> {
        let Self { names, entries, values, rows, rejects, skipped, left_out, notices, .. } = self;
        if self.records() == 0 && *skipped == 0 && left_out.is_empty() {
            return Ok(());
        }
        let mut cells = vec![Cell::NULL; rows.len() * names.len()];
        for (row, column, cell) in entries {
            cells[*row as usize * names.len() + *column as usize] =
                Cell::new(cell.kind(), text.len() + cell.start(), cell.len());
        }
        emit(&RawBatch {
            names,
            text,
            unescaped: values,
            cells: &cells,
            arrays: &[],
            rows,
            rejects,
            skipped: *skipped,
            left_out,
            notices,
        })
    }

    fn column(&mut self, name: &[u8]) -> usize {
        self.columns.get(name).copied().unwrap_or_else(|| {
            self.columns.insert(name.to_vec(), self.names.len());
            self.names.push(String::from_utf8_lossy(name).into_owned());
            self.names.len() - 1
        })
    }
}
