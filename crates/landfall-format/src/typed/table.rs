//! Describes what all the rows of a file share: their columns, their calendars, and what they may cost.

use std::sync::Arc;

use landfall_core::{ColumnType, Error, Limits, OwnType, Result, Structure};
use serde_json::{Map, Value};

use super::Calendars;
use crate::{contract::Part, input::Input, producer::Output};

/// A column of a file.
pub(crate) struct Field {
    pub(crate) name: String,
    /// There is no structure if no single one holds the column's values.
    pub(crate) structure: Option<Structure>,
}

pub(crate) struct Table {
    pub(super) part: Arc<Part>,
    pub(super) calendars: Calendars,
    /// This is the budget before the first row.
    pub(super) budget: Budget,
}

impl Table {
    pub(crate) fn new(
        fields: Vec<Field>,
        options: Map<String, Value>,
        calendars: Calendars,
        budget: Budget,
        output: &mut Output,
    ) -> Self {
        let mut part = Part { options, ..Part::default() };
        for Field { name, structure } in fields {
            let structure = structure.filter(Structure::can_be_stored).unwrap_or_else(|| {
                output.notice(format!(
                    "The column {name} has no one structure that a table can keep, so every sink holds it as JSON."
                ));
                Structure::Value(ColumnType::Json)
            });
            part.types.push(OwnType::from(structure));
            part.names.push(name);
        }
        Self { part: Arc::new(part), calendars, budget }
    }
}

/// What a file may cost.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) limits: Limits,
    pub(crate) block_bytes: usize,
    pub(super) bytes_left: u64,
}

impl Budget {
    pub(crate) fn of(input: &Input) -> Self {
        let limits = input.context.limits;
        let bytes_left = input.size.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES);
        Self { limits, block_bytes: input.block_bytes, bytes_left }
    }

    /// Fails if the file may not expand to `bytes` more.
    pub(crate) fn check(&self, bytes: u64) -> Result<()> {
        if bytes > self.bytes_left {
            return Err(Error::file(
                "its values expand to too many times the file's size; if that is intended, raise limits.expansion",
            ));
        }
        Ok(())
    }

    pub(super) fn spend(&mut self, bytes: u64) -> Result<()> {
        self.check(bytes).map(|()| self.bytes_left -= bytes)
    }

    /// Fails if the record with this number may not be `bytes` long.
    #[inline]
    pub(crate) fn check_record(&self, number: u64, bytes: usize) -> Result<()> {
        let size_max = self.limits.record_size;
        if bytes > size_max.bytes() {
            let advice = "if that is intended, raise limits.record_size";
            return Err(Error::file(format!("record {number} is over {size_max}; {advice}")));
        }
        Ok(())
    }
}
