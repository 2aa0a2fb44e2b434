//! The key `flatten` makes a column of each member of an object.
//!
//! A null gives no column, since nothing says whether it stands for an object. So which columns a file has depends on
//! its values alone, and not on which of them share a batch.

use std::{borrow::Cow, collections::HashSet, fmt, sync::Arc};

use landfall_core::{
    CellKind, Limits, OwnType, RawBatch, Reject, RejectCode, Result, Structure, excerpt, options::TextList,
};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::are_alike;
use crate::{
    children::Children,
    contract::{Block, Emit, Part, Piece},
    sparse::{Batch, Fields},
};

/// The value of `flatten`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
pub(super) enum FlattenSetting {
    Nothing,
    All,
    Only(Vec<String>),
}

impl TryFrom<Value> for FlattenSetting {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) => Ok(Self::Nothing),
            Value::Bool(true) => Ok(Self::All),
            Value::String(_) | Value::Array(_) => {
                TextList::deserialize(value).map(|names| Self::Only(names.0)).map_err(|error| error.to_string())
            }
            _ => Err("give true, or the names of the columns to flatten".to_owned()),
        }
    }
}

/// What reshaping must know of the table that the records go to.
pub struct Destination {
    /// Whether `column_names` is `"original"`.
    pub keeps_names: bool,
    pub dropped: Vec<String>,
    pub merges: bool,
    /// These columns are declared with a `format`, or with a type that takes no date.
    pub read_as_written: Vec<String>,
    pub children: Option<Arc<Children>>,
}

#[derive(Debug)]
pub(super) struct Flatten {
    /// Only these columns are flattened. `None` stands for all of them.
    only: Option<Vec<String>>,
    /// An object that `drop` names stays whole, so that it is dropped whole.
    dropped: Vec<String>,
    /// A merge clears the columns that a file names, so a null must keep its name.
    keeps_nulls: bool,
    /// An object that stands for a list of one stays whole too.
    children: Option<Arc<Children>>,
    separator: char,
    limits: Limits,
}

impl Flatten {
    pub fn new(setting: FlattenSetting, destination: Destination, limits: Limits) -> Option<Self> {
        let only = match setting {
            FlattenSetting::Nothing => return None,
            FlattenSetting::All => None,
            FlattenSetting::Only(names) => Some(names),
        };
        // Snake case turns the point into `_`, and can then still tell `user.id` from a `user_id` beside it.
        let separator = if destination.keeps_names { '_' } else { '.' };
        let Destination { dropped, merges, children, .. } = destination;
        Some(Self { only, dropped, keeps_nulls: merges, children, separator, limits })
    }

    fn takes(&self, column: &str) -> bool {
        self.only.as_ref().is_none_or(|names| names.iter().any(|name| are_alike(name, column)))
    }

    fn stays_whole(&self, part: &Part, name: &str) -> bool {
        self.dropped.iter().any(|dropped| are_alike(dropped, name))
            || self.children.as_ref().is_some_and(|children| children.takes_object(part, name))
    }

    pub fn apply(self: &Arc<Self>, Piece { part, block }: Piece) -> Piece {
        let block = Arc::new(Flattened { block, part: part.clone(), flatten: self.clone() });
        if part.types.is_empty() {
            return Piece { part, block };
        }
        let mut flat = Part { names: Vec::new(), types: Vec::new(), ..Part::clone(&part) };
        for (name, own) in part.names.iter().zip(&part.types) {
            self.add_typed(name.clone(), own.clone(), self.takes(name), &mut flat);
        }
        Piece { part: Arc::new(flat), block }
    }

    fn add_typed(&self, name: String, own: OwnType, descends: bool, flat: &mut Part) {
        if let Some(Structure::Record(fields)) = own.nested.as_ref()
            && descends
            && !self.stays_whole(flat, &name)
        {
            for (field, structure) in fields {
                self.add_typed(format!("{name}{}{field}", self.separator), structure.clone().into(), true, flat);
            }
        } else {
            flat.names.push(name);
            flat.types.push(own);
        }
    }
}

struct Flattened {
    block: Arc<dyn Block>,
    /// This is the part as the format gave it.
    part: Arc<Part>,
    flatten: Arc<Flatten>,
}

impl Block for Flattened {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.block.decode(&mut |batch| {
            let has_fixed_names = !self.part.names.is_empty() && self.part.types.is_empty();
            if has_fixed_names && batch.cells.iter().all(|cell| cell.kind() != CellKind::Nested) {
                return emit(batch);
            }
            self.split(batch, emit)
        })
    }
}

impl Flattened {
    fn split(&self, batch: &RawBatch<'_>, emit: &mut Emit<'_>) -> Result<()> {
        if !batch.left_out.is_empty() {
            emit(&RawBatch {
                names: &[],
                cells: &[],
                arrays: &[],
                rows: &[],
                rejects: &[],
                skipped: 0,
                notices: &[],
                ..*batch
            })?;
        }
        // The text of a record can lie in either buffer.
        let text = [batch.text, batch.unescaped].concat();
        let chosen: Vec<bool> = batch.names.iter().map(|name| self.flatten.takes(name)).collect();
        let is_null = |column| batch.column(column).all(|cell| cell.kind() == CellKind::Null);
        let keeps_nulls = self.flatten.keeps_nulls && self.part.types.is_empty();
        let null_columns: Vec<bool> = (0..batch.names.len()).map(|column| keeps_nulls && is_null(column)).collect();
        let mut flat = Batch::default();
        let mut fields = Fields::default();
        let mut rejects = batch.rejects;
        flat.skipped = batch.skipped;
        flat.note(batch.notices);
        for (index, (row, cells)) in batch.rows.iter().zip(batch.cells.chunks(batch.names.len().max(1))).enumerate() {
            fields.clear();
            for (column, (name, cell)) in batch.names.iter().zip(cells).enumerate() {
                let structure = self.part.types.get(column).map(|own| own.nested.as_ref().unwrap_or(&Structure::Null));
                match (cell.kind(), str::from_utf8(batch.bytes(*cell))) {
                    (CellKind::Null, _) if !null_columns[column] => {}
                    (CellKind::Nested, Ok(json))
                        if chosen[column] && self.descend(name, json, structure, &mut fields) => {}
                    (kind, _) => fields.push(name, kind, batch.bytes(*cell)),
                }
            }
            if fields.fields.is_empty() {
                fields.push(&batch.names[0], CellKind::Null, b"");
            }
            fields.check(&self.flatten.limits, format_args!("the flattened record at line {}", row.number))?;
            if !flat.has_room_for(&fields) {
                std::mem::take(&mut flat).emit(&text, emit)?;
            }
            let earlier;
            (earlier, rejects) = rejects.split_at(rejects.partition_point(|reject| reject.row < row.number));
            flat.rejects.extend_from_slice(earlier);
            match repeated_name(&fields) {
                None => flat.add(*row, &fields),
                Some(name) => flat.rejects.push(Reject {
                    row: row.number,
                    column_name: None,
                    code: RejectCode::FieldCount,
                    reason: format!("two values would have the name {name}; list only other columns in flatten"),
                    record: batch.record(index),
                    field: None,
                }),
            }
        }
        flat.rejects.extend_from_slice(rejects);
        flat.emit(&text, emit)
    }

    /// Adds the members of `json`, and returns true, if it is an object. Where the file gives it a `structure`, that
    /// must be a record's: the keys of a map are data.
    fn descend(&self, name: &str, json: &str, structure: Option<&Structure>, fields: &mut Fields) -> bool {
        let known = match structure {
            Some(Structure::Record(known)) => Some(known),
            Some(_) => return false,
            None => None,
        };
        let object = (json.trim_start().starts_with('{') && !self.flatten.stays_whole(&self.part, name))
            .then(|| serde_json::from_str(json).ok());
        let Some(Members(members)) = object.flatten() else { return false };
        for (key, value) in members {
            let structure = known.and_then(|known| Some(&known.iter().find(|(field, _)| *field == key)?.1));
            let name = format!("{name}{}{key}", self.flatten.separator);
            let json = value.get();
            match json.as_bytes()[0] {
                b'n' if self.flatten.keeps_nulls && structure.is_none() => fields.push(&name, CellKind::Null, b""),
                b'n' => {}
                b't' | b'f' => fields.push(&name, CellKind::Boolean, json.as_bytes()),
                b'-' | b'0'..=b'9' => fields.push(&name, CellKind::Number, json.as_bytes()),
                b'"' if let Ok(text) = serde_json::from_str::<Cow<'_, str>>(json) => {
                    fields.push(&name, self.kind_of_strings(), text.as_bytes());
                }
                _ if self.descend(&name, json, structure, fields) => {}
                _ => fields.push(&name, CellKind::Nested, json.as_bytes()),
            }
        }
        true
    }

    /// XML has no types, and its text is a string only because JSON must call it something.
    fn kind_of_strings(&self) -> CellKind {
        if self.part.is_of_format("xml") { CellKind::Untyped } else { CellKind::String }
    }
}

fn repeated_name(fields: &Fields) -> Option<String> {
    let mut seen = HashSet::with_capacity(fields.fields.len());
    fields.fields.iter().map(|field| fields.name(field)).find(|name| !seen.insert(*name)).map(excerpt)
}

/// The members of an object. Unlike a map, this keeps a key that repeats.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
