//! The columns that a table's parts have, where its [`Storage`](landfall_core::Storage) sets them apart from its own.

use std::sync::Arc;

use arrow_array::RecordBatch;
use landfall_core::{Column, ColumnType, Error, Result, Structure, TableSchema};

use super::retype::convert;
use crate::{Chunk, Encoder, table::views};

/// Gives the layout of the parts that hold rows of `layout`.
pub fn stored(layout: &TableSchema) -> TableSchema {
    let mut stored = layout.clone();
    // A part without any column would not say how many rows it has to every reader.
    if layout.storage.omits_partition_columns && layout.fields().count() > layout.partition_by.len() {
        stored.columns.retain(|column| !layout.partition_by.contains(&column.name));
    }
    if layout.storage.has_times_as_text {
        let as_text = |kind| if kind == ColumnType::Time { ColumnType::Text } else { kind };
        for Column { column_type, nested, .. } in &mut stored.columns {
            *column_type = as_text(*column_type);
            *nested = nested.as_ref().map(|structure| with_leaves(structure, Structure::Null, as_text));
        }
    }
    stored
}

/// Gives `structure` with `null` wherever it has no type yet, and with each other type changed by `leaf`.
pub fn with_leaves(structure: &Structure, null: Structure, leaf: fn(ColumnType) -> ColumnType) -> Structure {
    let inner = |inner| with_leaves(inner, null.clone(), leaf);
    match structure {
        Structure::Null => null,
        Structure::Value(kind) => Structure::Value(leaf(*kind)),
        Structure::List(element) => Structure::List(inner(element).into()),
        Structure::Map(key, value) => Structure::Map(leaf(*key), inner(value).into()),
        Structure::Record(fields) => {
            Structure::Record(fields.iter().map(|(name, field)| (name.clone(), inner(field))).collect())
        }
    }
}

/// Takes batches of a table's layout, and hands them on as its parts have them.
pub struct Converter {
    pub inner: Box<dyn Encoder>,
    pub layout: Arc<TableSchema>,
    pub stored: Arc<TableSchema>,
}

impl Encoder for Converter {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        views(batch, &self.layout)?;
        let mut given = self.layout.fields().zip(batch.columns());
        let columns = self.stored.fields().map(|(name, to)| {
            let array = given.find(|((given, _), _)| *given == name).and_then(|((_, from), array)| match from {
                ColumnType::Time => convert(array, from, to),
                _ => Some(Arc::clone(array)),
            });
            array.ok_or_else(|| Error::file(format!("column {name} cannot be stored as {to}")))
        });
        let columns = columns.collect::<Result<_>>()?;
        self.inner.push(&RecordBatch::try_new(self.stored.arrow_schema(), columns).map_err(Error::file)?)
    }

    fn finish(self: Box<Self>) -> Result<Chunk> {
        self.inner.finish()
    }
}
