//! Gathers records that have no nested field into arrays.

use std::{slice, sync::Arc};

use arrow_array::{
    ArrayRef,
    builder::{BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder},
};
use landfall_core::Result;

use super::{
    datum::Datums,
    schema::{Encoding, Id, Schema, Type},
};
use crate::{
    producer::Output,
    typed::{FlatRows, Scalar, Stored},
};

pub(super) struct Columns<'a> {
    columns: Vec<Column<'a>>,
    rows: usize,
    string_bytes: usize,
}

/// A field has one type, or is a union of one type and null.
struct Column<'a> {
    /// For a union, this tells of each branch whether it has a value.
    branches: Option<Vec<bool>>,
    encoding: Encoding,
    /// An enum has these.
    symbols: Option<&'a [String]>,
    values: Builder,
}

impl<'a> Column<'a> {
    fn of(schema: &'a Schema, id: Id) -> Option<(Self, Scalar)> {
        let has_value = |id: &Id| !matches!(schema.types[*id], Type::Value(Encoding::Null, _));
        let (ids, branches) = match &schema.types[id] {
            Type::Union(ids) => (&ids[..], Some(ids.iter().map(has_value).collect())),
            _ => (slice::from_ref(&id), None),
        };
        let mut with_values = ids.iter().copied().filter(has_value);
        let (encoding, scalar, symbols) = match with_values.next().map(|id| &schema.types[id]) {
            _ if with_values.next().is_some() => return None,
            None => (Encoding::Null, Scalar::Null, None),
            Some(Type::Value(encoding, scalar)) => (*encoding, *scalar, None),
            Some(Type::Enum(symbols)) => (Encoding::Bytes, Scalar::Text, Some(&symbols[..])),
            Some(_) => return None,
        };
        Some((Self { branches, encoding, symbols, values: Builder::new(encoding, 0, 0) }, scalar))
    }
}

impl<'a> Columns<'a> {
    /// Returns the columns for fields of these types, with the scalar of each. Gives nothing if any is not flat.
    pub(super) fn of(schema: &'a Schema, ids: &[Id]) -> Option<(Self, Vec<Scalar>)> {
        let (columns, scalars) = ids.iter().map(|id| Column::of(schema, *id)).collect::<Option<_>>()?;
        Some((Self { columns, rows: 0, string_bytes: 0 }, scalars))
    }

    /// Reads one record, and sends the arrays if they are then full.
    pub(super) fn add_record(
        &mut self,
        datums: &mut Datums<'_, '_>,
        rows: &mut FlatRows,
        output: &mut Output,
    ) -> Result<()> {
        let number = rows.next_row + self.rows as u64;
        let mut record_bytes = 0usize;
        for Column { branches, encoding, symbols, values } in &mut self.columns {
            let mut make_room = |bytes: usize| {
                record_bytes = record_bytes.saturating_add(bytes);
                rows.budget.check_record(number, record_bytes)
            };
            let stored = match (branches, symbols) {
                (Some(branches), _) if !*datums.branch(branches)? => Stored::Null,
                (_, Some(symbols)) => {
                    let symbol = datums.symbol(symbols)?;
                    make_room(symbol.len())?;
                    Stored::Bytes(symbol)
                }
                _ => datums.stored(*encoding, make_room)?,
            };
            values.push(stored);
        }
        self.rows += 1;
        self.string_bytes += record_bytes;
        if rows.fill_a_block(self.rows, self.string_bytes) { self.send(rows, output) } else { Ok(()) }
    }

    pub(super) fn send(&mut self, rows: &mut FlatRows, output: &mut Output) -> Result<()> {
        let arrays = self.columns.iter_mut().map(|column| column.values.finish(column.encoding, self.rows)).collect();
        self.rows = 0;
        self.string_bytes = 0;
        rows.send(arrays, 0, output)
    }
}

enum Builder {
    Booleans(BooleanBuilder),
    Integers(Int64Builder),
    Floats(Float64Builder),
    Strings(BinaryBuilder),
}

impl Builder {
    fn new(encoding: Encoding, rows: usize, string_bytes: usize) -> Self {
        match encoding {
            Encoding::Null | Encoding::Boolean => Self::Booleans(BooleanBuilder::with_capacity(rows)),
            Encoding::Int | Encoding::Long => Self::Integers(Int64Builder::with_capacity(rows)),
            Encoding::Float | Encoding::Double => Self::Floats(Float64Builder::with_capacity(rows)),
            Encoding::Bytes | Encoding::Fixed(_) => Self::Strings(BinaryBuilder::with_capacity(rows, string_bytes)),
        }
    }

    /// The value is null, or has the encoding that this builder was made for.
    #[inline]
    fn push(&mut self, stored: Stored<'_>) {
        match (self, stored) {
            (Self::Booleans(values), Stored::Boolean(flag)) => values.append_value(flag),
            (Self::Integers(values), Stored::Integer(number)) => values.append_value(number),
            (Self::Floats(values), Stored::Float(number)) => values.append_value(number),
            (Self::Strings(values), Stored::Bytes(bytes)) => values.append_value(bytes),
            (Self::Booleans(values), _) => values.append_null(),
            (Self::Integers(values), _) => values.append_null(),
            (Self::Floats(values), _) => values.append_null(),
            (Self::Strings(values), _) => values.append_null(),
        }
    }

    /// Returns the `rows` values so far, and makes room for as many again.
    fn finish(&mut self, encoding: Encoding, rows: usize) -> ArrayRef {
        let (array, string_bytes): (ArrayRef, _) = match self {
            Self::Booleans(values) => (Arc::new(values.finish()), 0),
            Self::Integers(values) => (Arc::new(values.finish()), 0),
            Self::Floats(values) => (Arc::new(values.finish()), 0),
            Self::Strings(values) => {
                let string_bytes = values.values_slice().len();
                (Arc::new(values.finish()), string_bytes)
            }
        };
        *self = Self::new(encoding, rows + rows / 8, string_bytes + string_bytes / 8);
        array
    }
}
