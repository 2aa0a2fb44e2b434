//! Finds and checks a file's footer, and readies the library to hand over values as they are stored.

use std::{fs::File, sync::Arc};

use arrow_schema::{DataType, FieldRef, Fields, Schema};
use landfall_core::{Error, Limits, Result};
use parquet::{
    arrow::{
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
        parquet_to_arrow_schema,
    },
    basic::Type as Physical,
    errors::ParquetError,
    file::{
        metadata::{
            ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
            RowGroupMetaData,
        },
        reader::{ChunkReader, Length},
    },
    schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr},
};

use super::{damaged, thrift::Essentials};

const PLAIN: &[u8] = b"PAR1";
const ENCRYPTED: &[u8] = b"PARE";
/// A file ends with the length of the footer, and the signature again.
const TAIL_BYTES: usize = 8;

pub(super) fn has_signature(head: &[u8]) -> bool {
    head.starts_with(PLAIN) || head.starts_with(ENCRYPTED)
}

pub(super) struct Footer {
    /// This is the schema as the file has it.
    pub(super) schema: SchemaDescPtr,
    /// The library gets this metadata, whose schema lacks the logical types of the leaves.
    pub(super) metadata: ArrowReaderMetadata,
}

impl Footer {
    pub(super) fn read(file: &File, limits: &Limits) -> Result<Self> {
        let Essentials { footer, schema_depth, is_encrypted } =
            Essentials::of(&find(file)?).ok_or_else(|| damaged("its footer cannot be followed"))?;
        if is_encrypted {
            return Err(encrypted());
        }
        // A list or a map takes two levels of the schema.
        if schema_depth / 2 > limits.nesting {
            let advice = "if that is intended, raise limits.nesting";
            return Err(Error::file(format!("its schema is nested more than {} deep; {advice}", limits.nesting)));
        }
        let schema = ParquetMetaDataReader::decode_schema(&footer).map_err(damaged)?;
        if schema.num_columns() > limits.columns {
            let advice = "if that is intended, raise limits.columns";
            return Err(Error::file(format!("there are {} columns; {advice}", schema.num_columns())));
        }
        let bare = Arc::new(SchemaDescriptor::new(without_logical_types(&schema.root_schema_ptr()).map_err(damaged)?));
        let options = ParquetMetaDataOptions::new().with_schema(bare);
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options)).map_err(damaged)?;
        let mut groups = metadata.row_groups().to_vec();
        groups.iter_mut().flat_map(|group| group.columns_mut()).try_for_each(|chunk| check_place(chunk, file.len()))?;
        Ok(Self { schema, metadata: for_reading(metadata.file_metadata(), groups).map_err(damaged)? })
    }
}

fn find(file: &File) -> Result<bytes::Bytes> {
    let cut_short =
        || Error::file("it begins as a Parquet file, but is cut short: it has no footer; have it sent again");
    if file.get_bytes(0, ENCRYPTED.len()).map_err(damaged)? == ENCRYPTED {
        return Err(encrypted());
    }
    let end = file.len().checked_sub(TAIL_BYTES as u64).ok_or_else(cut_short)?;
    let tail = file.get_bytes(end, TAIL_BYTES).map_err(damaged)?;
    let Some((length, PLAIN)) = tail.split_first_chunk() else { return Err(cut_short()) };
    let length = u32::from_le_bytes(*length);
    let start = end.checked_sub(length.into()).ok_or_else(|| damaged("its footer is longer than the file"))?;
    file.get_bytes(start, length as usize).map_err(damaged)
}

fn encrypted() -> Error {
    Error::file("the file uses Parquet's own encryption, which cannot be read; have it sent plain, or inside OpenPGP")
}

/// The library trusts where a column is said to be, and panics if that is before the start.
fn check_place(chunk: &mut ColumnChunkMetaData, file_bytes: u64) -> Result<()> {
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        return Err(Error::file("it only describes other Parquet files; leave it out with `exclude`"));
    }
    // Some writers give the offset 0 to say that there is no dictionary.
    if chunk.dictionary_page_offset() == Some(0) {
        *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build().map_err(damaged)?;
    }
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    match (u64::try_from(start), u64::try_from(chunk.compressed_size())) {
        (Ok(start), Ok(size)) if start + size <= file_bytes => Ok(()),
        _ => Err(damaged(format!("column {} lies outside the file", chunk.column_path().string()))),
    }
}

fn without_logical_types(written: &TypePtr) -> Result<TypePtr, ParquetError> {
    let name = written.name();
    let info = written.get_basic_info();
    let bare = match **written {
        Type::GroupType { ref basic_info, ref fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(without_logical_types).collect::<Result<_, _>>()?,
        },
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let (physical, length) = match physical_type {
                // An INT96 is stored like twelve fixed bytes.
                Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, 12),
                _ => (physical_type, type_length),
            };
            Type::primitive_type_builder(name, physical)
                .with_repetition(info.repetition())
                .with_length(length)
                .build()?
        }
    };
    Ok(Arc::new(bare))
}

fn for_reading(file: &FileMetaData, groups: Vec<RowGroupMetaData>) -> Result<ArrowReaderMetadata, ParquetError> {
    // Some writers leave the file's count of rows at zero, and the library would then read none.
    let rows = groups.iter().map(|group| group.num_rows()).fold(0, i64::saturating_add);
    let pairs = file.key_value_metadata().cloned();
    let counted = FileMetaData::new(file.version(), rows, None, pairs, file.schema_descr_ptr(), None);
    let fields: Fields = parquet_to_arrow_schema(file.schema_descr(), None)?.fields().iter().map(with_views).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(counted, groups)), options)
}

/// A view of a dictionary's long string takes no more room however often it repeats.
fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Binary => DataType::BinaryView,
        DataType::List(element) => DataType::List(with_views(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(with_views(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
