//! Parquet's types for ours, and back.
//!
//! Parts carry no Arrow schema: Parquet's own logical types say everything, and every reader knows them.

use std::{io::Write, sync::Arc};

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use landfall_core::{Column, ColumnType, Origin, OwnType, Structure, TableSchema};
use parquet::{
    arrow::{ArrowSchemaConverter, parquet_to_arrow_schema},
    basic::{self, LogicalType, Repetition},
    errors::{ParquetError, Result},
    file::{
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder},
        writer::SerializedFileWriter,
    },
    schema::types::{SchemaDescriptor, Type, TypePtr},
};

use super::{Compression, nested};

impl From<Compression> for basic::Compression {
    fn from(compression: Compression) -> Self {
        match compression {
            Compression::Snappy => Self::SNAPPY,
            Compression::Zstd => Self::ZSTD(Default::default()),
            Compression::Gzip => Self::GZIP(Default::default()),
            Compression::None => Self::UNCOMPRESSED,
        }
    }
}

pub fn properties(compression: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(compression.into())
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_write_batch_size(4096)
}

/// The schema of a batch of `layout`, with each json column that has a structure in its nested type.
pub fn stored(layout: &TableSchema) -> SchemaRef {
    let mut fields = layout.arrow_schema().fields().to_vec();
    for (field, column) in fields.iter_mut().zip(&layout.columns) {
        if let Some(structure) = &column.nested {
            *field = Arc::new(nested::arrow_field(&column.name, structure));
        }
    }
    Arc::new(Schema::new(fields))
}

/// Gives Parquet's type for each field of `layout`.
pub fn parquet_fields(layout: &TableSchema) -> Result<Vec<TypePtr>> {
    let converted = ArrowSchemaConverter::new().convert(&stored(layout))?;
    let fields = converted.root_schema().get_fields().iter().zip(layout.fields()).map(|(field, (name, kind))| {
        if kind != ColumnType::Json || field.is_group() {
            return Ok(Arc::clone(field));
        }
        let json = Type::primitive_type_builder(name, basic::Type::BYTE_ARRAY).with_repetition(Repetition::OPTIONAL);
        json.with_logical_type(Some(LogicalType::Json)).build().map(Arc::new)
    });
    fields.collect()
}

pub fn root_of(fields: Vec<TypePtr>) -> Result<TypePtr> {
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

pub fn file_writer<W: Write + Send>(
    out: W,
    layout: &TableSchema,
    properties: WriterPropertiesBuilder,
) -> Result<SerializedFileWriter<W>> {
    SerializedFileWriter::new(out, root_of(parquet_fields(layout)?)?, Arc::new(properties.build()))
}

/// The arrays that a part is read into. Spark stores an instant as INT96 when it rewrites a part, and that is read as we
/// would have stored it.
pub fn arrow_schema_of(stored: &SchemaDescriptor) -> Result<SchemaRef> {
    let arrow = parquet_to_arrow_schema(stored, None)?;
    let mut leaves = stored.columns().iter().map(|leaf| leaf.physical_type() == basic::Type::INT96);
    let fields = Vec::from_iter(arrow.fields().iter().map(|field| with_instants(field, &mut leaves)));
    Ok(Arc::new(Schema::new(fields)))
}

/// `leaves` tells of each leaf in turn whether it is an INT96.
fn with_instants(field: &FieldRef, leaves: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(element) => DataType::List(with_instants(element, leaves)),
        DataType::Map(entries, is_sorted) => DataType::Map(with_instants(entries, leaves), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|it| with_instants(it, leaves)).collect()),
        _ if leaves.next() == Some(true) => ColumnType::TimestampTz.arrow_type(),
        _ => return Arc::clone(field),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// The columns of a part that this sink wrote, with the audit columns as plain ones.
pub fn layout_of(stored: &SchemaDescriptor, arrow: &Schema) -> Result<TableSchema> {
    let columns = arrow.fields().iter().zip(stored.root_schema().get_fields()).map(|(field, written)| {
        let structure = match written.get_basic_info().logical_type_ref() {
            Some(LogicalType::Json) => Some(Structure::Value(ColumnType::Json)),
            _ => nested::structure_of(field.data_type()),
        };
        let foreign =
            || ParquetError::General(format!("column {} has a type that Landfall never writes", field.name()));
        let OwnType { column_type, nested } = structure.ok_or_else(foreign)?.into();
        Ok(Column { nested, ..Column::new(field.name(), column_type, Origin::Table) })
    });
    Ok(TableSchema::new(columns.collect::<Result<_>>()?, Vec::new()))
}
