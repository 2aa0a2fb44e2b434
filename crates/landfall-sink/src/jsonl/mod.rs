//! The JSONL sink's files: one object per line, with every column of the layout.

#[cfg(test)]
pub mod tests;

use landfall_core::{FileId, Result, TableSchema, values::JsonRowWriter};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    folder::Screening,
    lines::{Compression, Dialect, Lines, Records, RowWriter},
};

/// The format of rejects in every folder sink.
pub const REJECTS: Lines<Jsonl> = Lines { dialect: Jsonl, compression: Compression::None };

#[derive(Clone, Copy)]
pub struct Jsonl;

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(borrow, rename = "_file_id")]
    file: Option<&'a RawValue>,
}

impl Dialect for Jsonl {
    const NAME: &'static str = "jsonl";

    fn header(self, _layout: &TableSchema) -> Vec<u8> {
        Vec::new()
    }

    fn row_writer(self, layout: &TableSchema) -> RowWriter {
        let writer = JsonRowWriter::new(layout);
        Box::new(move |columns, rows, out| writer.write_lines(columns, rows, out))
    }

    fn reject_writer(self, layout: &TableSchema) -> RowWriter {
        self.row_writer(layout)
    }

    fn screening(self) -> Option<Screening> {
        None
    }

    fn read_header(self, _records: &mut Records) -> Result<TableSchema> {
        Ok(TableSchema::default())
    }

    fn read_record(self, records: &mut Records, _layout: &TableSchema, record: &mut Vec<u8>) -> Result<Option<FileId>> {
        let row: Row =
            serde_json::from_slice(records.read_line(record)?).map_err(|error| records.part.damaged(error))?;
        Ok(row.file.and_then(|id| id.get().parse().ok()))
    }
}
