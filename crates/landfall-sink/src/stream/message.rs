//! A row as a JSON object, with what tells it from every other.

use std::{borrow::Cow, sync::Arc};

use arrow_array::RecordBatch;
use landfall_core::{AuditColumn, Error, FileId, Result, TableSchema, values::JsonRowWriter};
use serde::{Deserialize, Serialize};

use crate::{Chunk, table::views};

const LOADED_AT_KEY: &str = r#""_loaded_at":"#;

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub file: FileId,
    /// The value that `_file` would hold.
    pub path: String,
    pub table: String,
    /// The id is the same each time that the row is sent.
    pub id: String,
    /// The value of the key column, unless that is null.
    pub key: Option<String>,
    pub value: String,
    /// The length of `value` up to `_loaded_at`, which comes last.
    pub timeless_bytes: usize,
    /// The line and the text of each record that the row was made of.
    pub records: Vec<(u64, String)>,
}

impl Message {
    /// Gives the object without `_loaded_at`, which is the same whenever the row is loaded.
    pub fn timeless_value(&self) -> Cow<'_, str> {
        match self.value.split_at(self.timeless_bytes) {
            (whole, "") => whole.into(),
            (start, _) => format!("{}}}", start.trim_end_matches(',')).into(),
        }
    }

    /// The value of `_loaded_at`, if the row has that column.
    pub fn loaded_at(&self) -> Option<&str> {
        self.value[self.timeless_bytes..].strip_prefix(LOADED_AT_KEY)?.strip_prefix('"')?.strip_suffix("\"}")
    }
}

/// Messages of one part of a file, which lack their ids. Those depend on the rows before them.
pub struct Run {
    pub part: String,
    pub is_grouped: bool,
    pub messages: Vec<Message>,
}

/// Counts the rows of a table that begin on one line.
#[derive(Default)]
pub struct Numbering {
    last: Option<(FileId, String, u64)>,
    repeats: u64,
}

impl Numbering {
    /// Gives each message its id: `FILE:ROW`, then `.N` for a line's further rows, then `:PART` for a sheet or an
    /// archive's member.
    pub fn name(&mut self, run: &mut Run) {
        for message in &mut run.messages {
            let row = message.records.first().map_or(0, |(row, _)| *row);
            // Groups are in no order of lines, so all of them are counted.
            let place = Some((message.file, run.part.clone(), if run.is_grouped { 0 } else { row }));
            self.repeats = if self.last == place { self.repeats + 1 } else { 0 };
            self.last = place;
            message.id = format!("{}:{row}", message.file);
            message.id.extend((self.repeats > 0).then(|| format!(".{}", self.repeats)));
            message.id.extend((!run.part.is_empty()).then(|| format!(":{}", run.part)));
        }
    }
}

/// Where the rows of a batch came from.
pub struct Origin<'a> {
    pub file: FileId,
    /// The value that `_file` would hold.
    pub path: &'a str,
    /// The archive member and the sheet, each of which counts its lines from 1.
    pub member_and_sheet: [Option<&'a str>; 2],
    pub is_grouped: bool,
    /// Gives the line and the text of each record that a row was made of.
    pub records: &'a dyn Fn(usize) -> Vec<(u64, String)>,
}

/// Turns batches into messages, on a CPU worker.
pub struct MessageEncoder {
    table: String,
    layout: Arc<TableSchema>,
    writer: JsonRowWriter,
    key_column: Option<usize>,
    runs: Vec<Run>,
}

impl MessageEncoder {
    pub(super) fn new(table: &str, layout: Arc<TableSchema>, key: Option<&str>) -> Result<Self> {
        let find = |key: &str| {
            let exact = layout.fields().position(|(name, _)| name == key);
            let in_file = || layout.columns.iter().position(|column| column.name_in_file.eq_ignore_ascii_case(key));
            exact.or_else(in_file).ok_or_else(|| {
                let names = Vec::from_iter(layout.fields().take(20).map(|(name, _)| name)).join(", ");
                Error::file(format!("the sink's key is {key}, which is not among the columns ({names})"))
            })
        };
        let key_column = key.map(find).transpose()?;
        let writer = JsonRowWriter::new(&layout);
        Ok(Self { table: table.to_owned(), layout, writer, key_column, runs: Vec::new() })
    }

    pub fn push(&mut self, batch: &RecordBatch, origin: &Origin<'_>) -> Result<()> {
        let columns = views(batch, &self.layout)?;
        let has_time = self.layout.audit.contains(&AuditColumn::LoadedAt);
        let text = |write: &dyn Fn(&mut Vec<u8>)| {
            let mut bytes = Vec::new();
            write(&mut bytes);
            String::from_utf8(bytes).map_err(Error::file)
        };
        let message = |row: usize| {
            let value = text(&|out| self.writer.write(&columns, row, out))?;
            let key = self.key_column.map(|column| &columns[column]).filter(|column| !column.is_null(row));
            let time_start = if has_time { value.rfind(LOADED_AT_KEY) } else { None };
            Ok(Message {
                file: origin.file,
                path: origin.path.to_owned(),
                table: self.table.clone(),
                id: String::new(),
                key: key.map(|column| text(&|out| column.write_text(row, out))).transpose()?,
                timeless_bytes: time_start.unwrap_or(value.len()),
                value,
                records: (origin.records)(row),
            })
        };
        let messages = (0..batch.num_rows()).map(message).collect::<Result<_>>()?;
        let part = Vec::from_iter(origin.member_and_sheet.into_iter().flatten()).join("/");
        self.runs.push(Run { part, is_grouped: origin.is_grouped, messages });
        Ok(())
    }

    pub fn finish(self) -> Chunk {
        Chunk::new(self.runs)
    }
}
