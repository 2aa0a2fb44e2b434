//! Turns batches into the rows of a COPY, and deals with the one character that PostgreSQL cannot store.

use std::{borrow::Cow, mem, ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use landfall_core::{
    Result, TableSchema, reject_layout,
    values::{ColumnView, Values},
};
use memchr::{memchr, memmem};

use super::wire;
use crate::{Chunk, Encoder, Refusal, table::views};

const JSON_NUL: &str = r"\u0000";
const HAS_NUL: &str = "the value has a NUL character inside it, which PostgreSQL cannot store";

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnNul {
    /// At the end of a text NULs are padding. Anywhere else they are data, and the row is refused.
    TrimOrRefuse,
    Escape,
}

struct Row {
    /// The row's position among the rows that were pushed.
    index: usize,
    end: usize,
}

pub struct CopyEncoder {
    pub table: String,
    pub layout: Arc<TableSchema>,
    pub binary: bool,
    /// Rows that are not worth sending.
    pub refusals: Vec<Refusal>,
    on_nul: OnNul,
    data: Vec<u8>,
    rows: Vec<Row>,
    /// For each batch, how many rows had been pushed by its end.
    batch_ends: Vec<usize>,
}

impl CopyEncoder {
    /// Binary is faster, but only the server can parse a value into a type that is not one of ours.
    pub fn for_rows(table: &str, layout: Arc<TableSchema>, as_text: bool) -> Self {
        let binary = !as_text && layout.columns.iter().all(|column| column.foreign_type.is_none());
        let table = table.to_owned();
        let on_nul = OnNul::TrimOrRefuse;
        Self {
            table,
            layout,
            binary,
            refusals: Vec::new(),
            on_nul,
            data: Vec::new(),
            rows: Vec::new(),
            batch_ends: Vec::new(),
        }
    }

    pub fn for_rejects(error_table: &str) -> Self {
        Self { on_nul: OnNul::Escape, ..Self::for_rows(error_table, Arc::new(reject_layout()), true) }
    }

    /// How many rows there are to send.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The position among the rows that were pushed of one that is to be sent.
    pub fn index_of(&self, row: usize) -> usize {
        self.rows[row].index
    }

    /// The rows to send of each batch that was pushed.
    pub fn batches(&self) -> Vec<Range<usize>> {
        let mut start = 0;
        let ends = self.batch_ends.iter().map(|end| self.rows.partition_point(|row| row.index < *end));
        ends.map(|end| mem::replace(&mut start, end)..end).collect()
    }

    pub fn bytes_of(&self, rows: Range<usize>) -> &[u8] {
        let start_of = |row: usize| row.checked_sub(1).map_or(0, |before| self.rows[before].end);
        &self.data[start_of(rows.start)..start_of(rows.end)]
    }

    /// Takes back the rows for which `judge`, given their bytes, names a column and a reason.
    pub fn refuse(&mut self, mut judge: impl FnMut(&[u8]) -> Option<(String, String)>) {
        let mut start = 0;
        let mut kept_bytes = 0;
        self.rows.retain_mut(|Row { index, end }| {
            let bytes = mem::replace(&mut start, *end)..*end;
            if let Some((column, reason)) = judge(&self.data[bytes.clone()]) {
                self.refusals.push(Refusal { index: *index, column_name: Some(column), reason });
                return false;
            }
            *end = kept_bytes + bytes.len();
            self.data.copy_within(bytes, mem::replace(&mut kept_bytes, *end));
            true
        });
    }

    /// Fails with the position of a column whose value cannot be stored, and the reason.
    fn write_row(&mut self, columns: &[(ColumnView<'_>, bool)], row: usize) -> Result<(), (usize, &'static str)> {
        let out = &mut self.data;
        if self.binary {
            out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
        }
        for (position, (column, has_nul)) in columns.iter().enumerate() {
            match column.values {
                _ if column.is_null(row) => out.extend_from_slice(if self.binary { &[0xff; 4] } else { br"\N" }),
                Values::Text(texts) | Values::Json(texts) if *has_nul => {
                    let is_json = matches!(column.values, Values::Json(_));
                    let text = without_nuls(texts.value(row), is_json, self.on_nul).ok_or((position, HAS_NUL))?;
                    if self.binary {
                        wire::binary_text(text.as_bytes(), is_json, out);
                    } else {
                        wire::escaped(text.as_bytes(), out);
                    }
                }
                _ if self.binary => wire::binary(column, row, out),
                _ => wire::text(column, row, out),
            }
            if !self.binary {
                out.push(if position + 1 == columns.len() { b'\n' } else { b'\t' });
            }
        }
        Ok(())
    }
}

impl Encoder for CopyEncoder {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns: Vec<_> = views(batch, &self.layout)?.into_iter().map(|view| (view, may_have_nul(&view))).collect();
        self.rows.reserve(batch.num_rows());
        for row in 0..batch.num_rows() {
            let index = self.rows.len() + self.refusals.len();
            let start = self.data.len();
            match self.write_row(&columns, row) {
                Ok(()) => self.rows.push(Row { index, end: self.data.len() }),
                Err((position, reason)) => {
                    self.data.truncate(start);
                    let column_name = self.layout.fields().nth(position).map(|(name, _)| name.to_owned());
                    self.refusals.push(Refusal { index, column_name, reason: reason.to_owned() });
                }
            }
        }
        self.batch_ends.push(self.rows.len() + self.refusals.len());
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        Ok(Chunk::new(*self))
    }
}

/// One search of the whole column spares nearly every value a search of its own.
fn may_have_nul(column: &ColumnView<'_>) -> bool {
    let (Values::Text(texts) | Values::Json(texts)) = column.values else { return false };
    let offsets = texts.offsets();
    let bytes = &texts.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize];
    match column.values {
        Values::Json(_) => memmem::find(bytes, JSON_NUL.as_bytes()).is_some(),
        _ => memchr(0, bytes).is_some(),
    }
}

fn without_nuls(text: &str, is_json: bool, on_nul: OnNul) -> Option<Cow<'_, str>> {
    match on_nul {
        _ if is_json => json_without_nuls(text).map(Cow::from),
        OnNul::Escape => Some(text.replace('\0', r"\x00").into()),
        OnNul::TrimOrRefuse => Some(text.trim_end_matches('\0')).filter(|text| !text.contains('\0')).map(Cow::from),
    }
}

/// In valid JSON a backslash only ever starts an escape, so the document need not be parsed.
fn json_without_nuls(json: &str) -> Option<String> {
    let mut clean = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        clean.push_str(before);
        if escape.starts_with(JSON_NUL) {
            rest = Some(escape.trim_start_matches(JSON_NUL)).filter(|after| after.starts_with('"'))?;
        } else {
            let (escape, after) = escape.split_at_checked(2)?;
            clean.push_str(escape);
            rest = after;
        }
    }
    Some(clean + rest)
}
