//! The writers of one row group's columns: a flat one where there is one for the type, and otherwise the library's.

use std::{
    io::{self, Write},
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch, cast::AsArray};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use landfall_core::{Result, TableSchema};
use parquet::{
    arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves},
    column::writer::ColumnCloseResult,
    file::writer::{SerializedFileWriter, SerializedRowGroupWriter},
    schema::types::{ColumnPath, SchemaDescriptor, TypePtr},
};

use super::{
    Compression,
    flat::{Choice, Compressor, FlatWriter},
    nested,
    outlet::Filler,
    schema, unwritable,
};

pub struct Writers {
    schema: SchemaRef,
    columns: Vec<Writer>,
    compressor: Compressor,
}

enum Writer {
    Flat(Box<FlatWriter>),
    /// The library has a writer for each leaf, and a nested column has several leaves.
    Library(Vec<ArrowColumnWriter>),
}

/// One leaf of a row group, encoded and compressed.
#[allow(clippy::large_enum_variant, reason = "both hold an entry of the footer, which is nearly all of their size")]
pub enum ColumnChunk {
    Flat(Bytes, ColumnCloseResult),
    Library(ArrowColumnChunk),
}

impl ColumnChunk {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Flat(bytes, _) => bytes.len(),
            Self::Library(chunk) => usize::try_from(chunk.close().metadata.compressed_size()).unwrap_or(0),
        }
    }

    /// The library gets only filler for a flat chunk, which its outlet must be expecting.
    pub fn append_to(self, group: &mut SerializedRowGroupWriter<'_, impl Write + Send>) -> Result<()> {
        match self {
            Self::Flat(bytes, entry) => group.append_column(&Filler(bytes.len()), entry).map_err(unwritable),
            Self::Library(chunk) => chunk.append_to_row_group(group).map_err(unwritable),
        }
    }
}

impl Writers {
    /// `choices` has an entry for each column.
    pub fn new(layout: &TableSchema, compression: Compression, choices: &[Choice]) -> Result<Self> {
        let schema = schema::stored(layout);
        let types = schema::parquet_fields(layout).map_err(unwritable)?;
        let mut columns = Vec::with_capacity(types.len());
        for (index, ((_, kind), choice)) in layout.fields().zip(choices).enumerate() {
            let field = &schema.fields()[index];
            let root = schema::root_of(vec![Arc::clone(&types[index])]).map_err(unwritable)?;
            columns.push(if FlatWriter::takes(kind) && !field.data_type().is_nested() {
                Writer::Flat(FlatWriter::new(SchemaDescriptor::new(root).column(0), kind, *choice).into())
            } else {
                Writer::Library(library_writers(field, root, compression, *choice).map_err(unwritable)?)
            });
        }
        Ok(Self { schema, columns, compressor: Compressor::new(compression) })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for ((writer, field), array) in self.columns.iter_mut().zip(self.schema.fields()).zip(batch.columns()) {
            match writer {
                Writer::Flat(writer) => writer.write(array, &mut self.compressor).map_err(unwritable)?,
                Writer::Library(writers) if field.data_type().is_nested() => {
                    nested::from_json(array.as_string(), field)
                        .try_for_each(|rows| write_leaves(writers, field, &rows?))?;
                }
                Writer::Library(writers) => write_leaves(writers, field, array)?,
            }
        }
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        let bytes = |writer: &Writer| match writer {
            Writer::Flat(writer) => writer.memory_bytes(),
            Writer::Library(writers) => writers.iter().map(ArrowColumnWriter::memory_size).sum(),
        };
        self.columns.iter().map(bytes).sum()
    }

    pub fn close(mut self) -> Result<Vec<ColumnChunk>> {
        let mut chunks = Vec::with_capacity(self.columns.len());
        for writer in self.columns {
            match writer {
                Writer::Flat(writer) => {
                    let (bytes, entry) = writer.close(&mut self.compressor).map_err(unwritable)?;
                    chunks.push(ColumnChunk::Flat(bytes, entry));
                }
                Writer::Library(writers) => {
                    for writer in writers {
                        chunks.push(ColumnChunk::Library(writer.close().map_err(unwritable)?));
                    }
                }
            }
        }
        Ok(chunks)
    }
}

/// The library makes writers only for a whole file, so it is shown one whose schema, `root`, has this column alone.
fn library_writers(
    field: &FieldRef,
    root: TypePtr,
    compression: Compression,
    choice: Choice,
) -> parquet::errors::Result<Vec<ArrowColumnWriter>> {
    let path = ColumnPath::new(vec![field.name().clone()]);
    let properties = schema::properties(compression).set_column_dictionary_enabled(path, choice.has_dictionary);
    let file = SerializedFileWriter::new(io::sink(), root, Arc::new(properties.build()))?;
    ArrowRowGroupWriterFactory::try_new(&file, Arc::new(Schema::new([Arc::clone(field)])))?.create_column_writers(0)
}

fn write_leaves(writers: &mut [ArrowColumnWriter], field: &Field, array: &ArrayRef) -> Result<()> {
    let leaves = compute_leaves(field, array).map_err(unwritable)?;
    writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf)).map_err(unwritable)
}
