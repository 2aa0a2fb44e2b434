//! Turns the rows of a COPY into an array for each column, which a statement can take as parameters.
//!
//! An element of a binary array is spelled like a field of a binary COPY, so its bytes are only moved. Rows in the text
//! format give arrays of text.

use std::{iter, ops::Range};

use landfall_core::ColumnType;
use sqlx::{
    Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgTypeInfo, types::Oid},
};

use super::{encoder::CopyEncoder, wire};

const NULL: [u8; 4] = [0xff; 4];
const HEADER_BYTES: usize = 20;
/// The place in the header of the number of elements.
const LENGTH: Range<usize> = 12..16;

pub struct Array {
    pub oid: u32,
    bytes: Vec<u8>,
}

impl Array {
    /// Keeps only the first element if all are the same and not null, and tells whether it did.
    pub fn shorten_if_constant(&mut self) -> bool {
        let elements = &self.bytes[HEADER_BYTES..];
        let Some(&length) = elements.first_chunk().filter(|length| **length != NULL) else { return false };
        let first_bytes = length.len() + u32::from_be_bytes(length) as usize;
        let is_constant = elements.starts_with(&elements[first_bytes..]);
        if is_constant {
            self.bytes.truncate(HEADER_BYTES + first_bytes);
            self.bytes[LENGTH].copy_from_slice(&1u32.to_be_bytes());
        }
        is_constant
    }
}

/// The fixed ids of a type and of its array.
fn oids(column_type: ColumnType) -> (u32, u32) {
    match column_type {
        ColumnType::Text => (25, 1009),
        ColumnType::Integer => (20, 1016),
        ColumnType::Decimal { .. } => (1700, 1231),
        ColumnType::Float => (701, 1022),
        ColumnType::Boolean => (16, 1000),
        ColumnType::Date => (1082, 1182),
        ColumnType::Time => (1083, 1183),
        ColumnType::Timestamp => (1114, 1115),
        ColumnType::TimestampTz => (1184, 1185),
        ColumnType::Json => (3802, 3807),
        ColumnType::Bytes => (17, 1001),
    }
}

pub fn of(rows: &CopyEncoder, range: Range<usize>) -> Vec<Array> {
    let start = |(_, column_type)| {
        let (element, oid) = oids(if rows.binary { column_type } else { ColumnType::Text });
        // One dimension, which may have nulls, of this type and length, counted from 1.
        Array { oid, bytes: [1, 1, element, range.len() as u32, 1].map(u32::to_be_bytes).concat() }
    };
    let mut arrays: Vec<Array> = rows.layout.fields().map(start).collect();
    let mut text = Vec::new();
    for row in range {
        for (array, field) in arrays.iter_mut().zip(fields(rows.bytes_of(row..row + 1), rows.binary)) {
            match field {
                None => array.bytes.extend_from_slice(&NULL),
                Some(value) if rows.binary => wire::binary_text(value, false, &mut array.bytes),
                Some(escaped) => {
                    text.clear();
                    wire::unescaped(escaped, &mut text);
                    wire::binary_text(&text, false, &mut array.bytes);
                }
            }
        }
    }
    arrays
}

/// The fields of one encoded row.
pub fn fields(row: &[u8], binary: bool) -> impl Iterator<Item = Option<&[u8]>> {
    // A binary row starts with its number of fields.
    let mut rest = &row[if binary { 2 } else { 0 }..];
    iter::from_fn(move || {
        if !binary {
            let end = memchr::memchr2(b'\t', b'\n', rest)?;
            let field = &rest[..end];
            rest = &rest[end + 1..];
            return Some(Some(field).filter(|field| *field != br"\N"));
        }
        let (&length, after) = rest.split_first_chunk()?;
        let field;
        (field, rest) = after.split_at_checked(if length == NULL { 0 } else { u32::from_be_bytes(length) as usize })?;
        Some((length != NULL).then_some(field))
    })
}

impl Type<Postgres> for Array {
    /// Each value overrules this type with its own.
    fn type_info() -> PgTypeInfo {
        <Vec<String> as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for Array {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.extend_from_slice(&self.bytes);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(Oid(self.oid)))
    }
}
