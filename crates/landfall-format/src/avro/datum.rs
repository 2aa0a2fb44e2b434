//! Decodes values by their types.

use landfall_core::Result;

use super::{
    container::Block,
    damaged,
    schema::{Encoding, Id, Schema, Type},
    wire::Wire,
};
use crate::typed::{Records, Scalar, Stored};

pub(super) struct Datums<'a, 'b> {
    pub(super) schema: &'a Schema,
    pub(super) input: &'a mut Block<'b>,
    /// This buffer is reused for each string.
    pub(super) bytes: &'a mut Vec<u8>,
}

impl Datums<'_, '_> {
    /// Reads one value into `records`, whose limits end any value that is too long or too deep.
    pub(super) fn write(&mut self, id: Id, records: &mut Records<'_>) -> Result<()> {
        let schema = self.schema;
        match &schema.types[id] {
            Type::Value(encoding, scalar) => {
                let stored = self.stored(*encoding, |bytes| records.make_room(bytes))?;
                records.value(*scalar, stored)
            }
            Type::BigDecimal => {
                self.stored(Encoding::Bytes, |bytes| records.make_room(bytes))?;
                let mut rest = &self.bytes[..];
                let length = rest.length()?;
                let (unscaled, mut rest) =
                    rest.split_at_checked(length).ok_or_else(|| damaged("a big-decimal is longer than its bytes"))?;
                records.value(Scalar::big_decimal(rest.int()?), Stored::Bytes(unscaled))
            }
            Type::Enum(symbols) => records.value(Scalar::Text, Stored::Bytes(self.symbol(symbols)?)),
            Type::Union(branches) => {
                let branch = self.branch(branches)?;
                self.write(*branch, records)
            }
            Type::Record(fields) => records.object(|records| {
                fields.iter().try_for_each(|(name, id)| records.field(name).and_then(|()| self.write(*id, records)))
            }),
            Type::Array(items) => records.array(|records| self.items(*items, false, records)),
            Type::Map(values) => records.object(|records| self.items(*values, true, records)),
        }
    }

    fn items(&mut self, id: Id, have_keys: bool, records: &mut Records<'_>) -> Result<()> {
        while let count @ 1.. = self.input.item_count()? {
            records.make_room(count as usize)?;
            for _ in 0..count {
                if have_keys {
                    let key = self.stored(Encoding::Bytes, |bytes| records.make_room(bytes))?;
                    records.key(Scalar::Text, key)?;
                }
                self.write(id, records)?;
            }
        }
        Ok(())
    }

    pub(super) fn symbol<'s>(&mut self, symbols: &'s [String]) -> Result<&'s [u8]> {
        let symbol = symbols.get(self.input.length()?).ok_or_else(|| damaged("an enum has no such symbol"))?;
        Ok(symbol.as_bytes())
    }

    #[inline]
    pub(super) fn branch<'s, T>(&mut self, branches: &'s [T]) -> Result<&'s T> {
        branches.get(self.input.length()?).ok_or_else(|| damaged("a union has no such branch"))
    }

    /// `make_room` is asked before any bytes are read into memory.
    #[inline]
    pub(super) fn stored(
        &mut self,
        encoding: Encoding,
        make_room: impl FnOnce(usize) -> Result<()>,
    ) -> Result<Stored<'_>> {
        Ok(match encoding {
            Encoding::Null => Stored::Null,
            Encoding::Boolean => match self.input.fixed()? {
                [byte @ (0 | 1)] => Stored::Boolean(byte == 1),
                _ => return Err(damaged("a boolean is neither 0 nor 1")),
            },
            Encoding::Int => Stored::Integer(self.input.int()?.into()),
            Encoding::Long => Stored::Integer(self.input.long()?),
            Encoding::Float => Stored::Float(f32::from_le_bytes(self.input.fixed()?).into()),
            Encoding::Double => Stored::Float(f64::from_le_bytes(self.input.fixed()?)),
            Encoding::Bytes | Encoding::Fixed(_) => {
                let length = if let Encoding::Fixed(size) = encoding { size } else { self.input.length()? };
                make_room(length)?;
                self.input.fill(length, self.bytes)?;
                Stored::Bytes(self.bytes)
            }
        })
    }
}
