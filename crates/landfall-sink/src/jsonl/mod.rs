//! The JSONL sink's files: one object per line, with every column of the layout.

#[cfg(test)]
pub mod tests;

use std::{borrow::Cow, fmt};

use landfall_core::{FileId, Result, TableSchema, values::JsonRowWriter};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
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
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Finds the id that an object has under this key.
struct IdUnder(&'static str);

impl<'de> Visitor<'de> for IdUnder {
    type Value = Option<FileId>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut id = None;
        while let Some(Key(key)) = members.next_key()? {
            if key == self.0 {
                id = members.next_value::<&RawValue>()?.get().parse().ok();
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(id)
    }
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

    fn read_header(self, records: &mut Records) -> Result<TableSchema> {
        Ok(TableSchema::default().with_audit_prefix(records.part.audit_prefix()))
    }

    fn read_record(self, records: &mut Records, layout: &TableSchema, record: &mut Vec<u8>) -> Result<Option<FileId>> {
        let mut json = serde_json::Deserializer::from_slice(records.read_line(record)?);
        let id = json.deserialize_map(IdUnder(layout.file_id_name()));
        id.and_then(|id| json.end().map(|()| id)).map_err(|error| records.part.damaged(error))
    }
}
