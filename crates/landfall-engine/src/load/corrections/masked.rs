//! Corrects a record whose reject is masked. Only the values that the operator has changed are replaced, and all the
//! others come from the file, so the correction holds nothing that its reject did not show.

use std::collections::BTreeMap;

use landfall_core::{Cell, CellKind, Correction, Original, RawBatch, RawRow, Result};
use landfall_format::Emit;
use serde_json::value::RawValue;

use super::overlay::NOTHING;

const MASKED: &str = "***";

#[derive(Clone, PartialEq, Eq)]
struct Value {
    kind: CellKind,
    text: String,
}

impl Value {
    const NULL: Self = Self { kind: CellKind::Null, text: String::new() };

    fn parse(json: &str) -> Option<Self> {
        let (kind, text) = match json.bytes().next()? {
            b'n' => return Some(Self::NULL),
            b'"' => (CellKind::String, serde_json::from_str(json).ok()?),
            b't' | b'f' => (CellKind::Boolean, json.to_owned()),
            // A line end within a value would break a sink that writes lines.
            b'[' | b'{' => (CellKind::Nested, json.replace(['\r', '\n'], " ")),
            _ => (CellKind::Number, json.to_owned()),
        };
        Some(Self { kind, text })
    }

    fn is_masked(&self) -> bool {
        self.text == MASKED
    }
}

/// The values in the text of a masked reject, which is a JSON object.
pub(crate) struct MaskedRecord(BTreeMap<String, Value>);

impl MaskedRecord {
    pub fn parse(text: &str) -> Option<Self> {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let values = members.into_iter().map(|(name, json)| Some((name, Value::parse(json.get())?)));
        values.collect::<Option<_>>().map(Self)
    }

    pub fn shows(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.is_masked())
    }

    /// Lists the names that have another value in `corrected`. A masked value that is left out has not changed.
    pub fn changed_in<'a>(&'a self, corrected: &'a Self) -> impl Iterator<Item = &'a str> {
        let removed = self.0.keys().filter(|name| self.shows(name) && !corrected.0.contains_key(*name));
        let set = corrected.0.iter().filter(|(name, value)| self.0.get(*name) != Some(*value));
        removed.chain(set.map(|(name, _)| name)).map(String::as_str)
    }
}

/// What a correction does to the record that has the shown values.
pub(super) struct Patch {
    shown: Vec<(String, Value)>,
    changes: Vec<(String, Value)>,
}

impl Patch {
    pub fn of(correction: &Correction) -> Option<Self> {
        let Original::Masked(original) = &correction.original else { return None };
        let original = MaskedRecord::parse(original)?;
        let corrected = MaskedRecord::parse(&correction.record)?;
        let change = |name: &str| (name.to_owned(), corrected.0.get(name).cloned().unwrap_or(Value::NULL));
        let changes = original.changed_in(&corrected).map(change).collect();
        Some(Self { shown: original.0.into_iter().filter(|(_, value)| !value.is_masked()).collect(), changes })
    }

    /// Changes the values if they are those of its record, and returns whether they were. `has_strings` says whether
    /// the file's format tells a string from a number.
    pub fn apply(&self, Values { values, .. }: &mut Values, has_strings: bool) -> bool {
        let is_there =
            |(name, value): &(String, Value)| values.iter().any(|it| it.0 == *name && it.1.text == value.text);
        // Where a header repeats a name, a masked record cannot say which of the columns it means.
        let is_plain = |(name, _): &(String, Value)| values.iter().filter(|it| it.0 == *name).count() <= 1;
        if !self.shown.iter().all(is_there) || !self.changes.iter().all(is_plain) {
            return false;
        }
        for (name, new) in &self.changes {
            let place = values.iter().position(|it| it.0 == *name).unwrap_or_else(|| {
                values.push((name.clone(), Value::NULL));
                values.len() - 1
            });
            let value = &mut values[place].1;
            let is_untyped = new.kind == CellKind::String && value.kind != CellKind::String && !has_strings;
            *value = Value { kind: if is_untyped { CellKind::Untyped } else { new.kind }, text: new.text.clone() };
        }
        true
    }
}

/// One row of a batch, with its names.
pub(super) struct Values {
    row: u64,
    record: String,
    values: Vec<(String, Value)>,
}

impl Values {
    pub fn of(batch: &RawBatch<'_>, index: usize) -> Self {
        let value = |cell: &Cell| Value { kind: cell.kind(), text: String::from_utf8_lossy(batch.bytes(*cell)).into() };
        let cells = batch.cells[index * batch.names.len()..].iter().map(value);
        let values = batch.names.iter().cloned().zip(cells).collect();
        Self { row: batch.rows[index].number, record: batch.record(index), values }
    }

    pub fn emit(self, emit: &mut Emit<'_>) -> Result<()> {
        let row = RawRow { number: self.row, record: Cell::new(CellKind::Untyped, 0, self.record.len()) };
        let mut text = self.record;
        let mut names = Vec::new();
        let mut cells = Vec::new();
        for (name, value) in self.values {
            names.push(name);
            cells.push(Cell::new(value.kind, text.len(), value.text.len()));
            text.push_str(&value.text);
        }
        emit(&RawBatch { names: &names, text: text.as_bytes(), cells: &cells, rows: &[row], ..NOTHING })
    }
}
