//! Derives the structure that all the values of an Avro type share, where there is one.

use landfall_core::{ColumnType, Structure};

use super::schema::{Id, Schema, Type};

/// This limits the structures of all a file's columns together. Types that each name the previous one twice can
/// describe more than any memory holds.
pub(super) const NODES_MAX: usize = 1 << 16;

impl Schema {
    /// Returns a type's structure, or `None` for a type that contains itself or a union whose branches no one type
    /// holds.
    pub(super) fn structure(&self, id: Id, depth: usize, nodes_left: &mut usize) -> Option<Structure> {
        if depth > Structure::DEPTH_MAX {
            return None;
        }
        if depth > 0 {
            *nodes_left = nodes_left.checked_sub(1)?;
        }
        let mut inner = |id: &Id| self.structure(*id, depth + 1, nodes_left);
        Some(match &self.types[id] {
            Type::Value(_, scalar) => scalar.structure(),
            Type::BigDecimal | Type::Enum(_) => Structure::Value(ColumnType::Text),
            Type::Array(items) => Structure::List(inner(items)?.into()),
            Type::Map(values) => Structure::Map(ColumnType::Text, inner(values)?.into()),
            Type::Record(fields) => {
                let fields = fields.iter().map(|(name, id)| Some((name.clone(), inner(id)?)));
                Structure::Record(fields.collect::<Option<_>>()?)
            }
            Type::Union(branches) => branches
                .iter()
                .try_fold(Structure::Null, |shared, id| shared.join(&self.structure(*id, depth, nodes_left)?))?,
        })
    }
}
