//! Describes how a Parquet column nests, and walks one of its values.

use std::ops::Range;

use arrow_array::{Array, cast::AsArray};
use arrow_schema::DataType;
use landfall_core::{ColumnType, Result, Structure};

use super::damaged;
use crate::typed::{Records, Scalar, Stored, stored};

pub(super) enum Node {
    Leaf(Scalar),
    /// A map whose keys cannot name the members of an object is also a list, of its entries.
    List(Box<Node>),
    Record(Vec<(String, Node)>),
    Map(Scalar, Box<Node>),
    /// An interval has two bounds, which are shown in these brackets.
    Interval(Scalar, [u8; 2]),
}

impl Node {
    /// Takes the next of `scalars` for each of its leaves.
    pub(super) fn column(data_type: &DataType, scalars: &mut impl Iterator<Item = Scalar>) -> Result<Self> {
        // JSON within a nested value stays the string that it is stored as.
        let mut inner = |data_type: &DataType| match Self::column(data_type, scalars) {
            Ok(Self::Leaf(Scalar::Json)) => Ok(Self::Leaf(Scalar::Text)),
            other => other,
        };
        Ok(match data_type {
            DataType::List(element) => Self::List(inner(element.data_type())?.into()),
            DataType::Struct(fields) => {
                let fields = fields.iter().map(|field| Ok((field.name().clone(), inner(field.data_type())?)));
                Self::Record(fields.collect::<Result<_>>()?)
            }
            DataType::Map(entries, _) => inner(entries.data_type())?.into_map(),
            _ => Self::Leaf(scalars.next().ok_or_else(|| damaged("its schema cannot be followed"))?),
        })
    }

    fn into_map(mut self) -> Self {
        if let Self::Record(fields) = &mut self
            && let [(_, Self::Leaf(key)), _] = fields[..]
            && !matches!(key, Scalar::Null | Scalar::Boolean)
        {
            return Self::Map(key, fields.remove(1).1.into());
        }
        Self::List(self.into())
    }

    /// Turns a pair of bounds into an interval, and leaves any other node as it is.
    pub(super) fn into_interval(self, brackets: [u8; 2]) -> Self {
        if let Self::Record(fields) = &self
            && let [(_, Self::Leaf(left)), (_, Self::Leaf(right))] = fields[..]
            && left == right
        {
            return Self::Interval(left, brackets);
        }
        self
    }

    /// Gives nothing if the column is nested.
    pub(super) fn scalar(&self) -> Option<Scalar> {
        if let Self::Leaf(scalar) = self { Some(*scalar) } else { None }
    }

    pub(super) fn structure(&self) -> Structure {
        match self {
            Self::Leaf(scalar) => scalar.structure(),
            Self::Interval(..) => Scalar::Text.structure(),
            Self::List(element) => Structure::List(element.structure().into()),
            Self::Record(fields) => {
                Structure::Record(fields.iter().map(|(name, field)| (name.clone(), field.structure())).collect())
            }
            Self::Map(key, value) => {
                Structure::Map(key.column_type().unwrap_or(ColumnType::Text), value.structure().into())
            }
        }
    }

    /// `array` is of the type that this node was made from.
    pub(super) fn write(&self, array: &dyn Array, row: usize, records: &mut Records<'_>) -> Result<()> {
        let span = |offsets: &[i32]| -> Range<usize> { offsets[row] as usize..offsets[row + 1] as usize };
        match self {
            Self::Leaf(scalar) => records.value(*scalar, stored(array, row)),
            _ if array.is_null(row) => records.value(Scalar::Null, Stored::Null),
            Self::Interval(scalar, brackets) => {
                records.interval(*scalar, [0, 1].map(|side| stored(array.as_struct().column(side), row)), *brackets)
            }
            Self::List(element) => {
                let (values, mut rows): (&dyn Array, _) = match array.as_map_opt() {
                    Some(map) => (map.entries(), span(map.value_offsets())),
                    None => (array.as_list::<i32>().values(), span(array.as_list::<i32>().value_offsets())),
                };
                records.array(|records| rows.try_for_each(|row| element.write(values, row, records)))
            }
            Self::Record(fields) => records.object(|records| {
                fields.iter().zip(array.as_struct().columns()).try_for_each(|((name, field), values)| {
                    records.field(name)?;
                    field.write(values, row, records)
                })
            }),
            Self::Map(key, value) => records.object(|records| {
                let map = array.as_map();
                span(map.value_offsets()).try_for_each(|row| {
                    records.key(*key, stored(map.keys(), row))?;
                    value.write(map.values(), row, records)
                })
            }),
        }
    }
}
