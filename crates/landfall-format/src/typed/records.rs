//! Builds rows a value at a time. A nested value becomes JSON text.

use std::ops::Range;

use landfall_core::{
    CellKind, ColumnType, Error, OwnType, Reject, RejectCode, Result, excerpt,
    values::{json_depth, write_json_string},
};

use super::{Budget, Calendars, Scalar, Stored, Table, spelling::spell};
use crate::{contract::Part, producer::Outlet, rows::Rows, text::reject};

/// The rows of a file. Each is a [`Records::cell`] for every field, and then [`Records::end_row`].
pub(crate) struct Records<'a> {
    output: &'a mut dyn Outlet,
    rows: Rows,
    pub(crate) budget: Budget,
    calendars: Calendars,
    names: &'a [String],
    types: &'a [OwnType],
    /// The row that is being built has this number, counted from 1.
    number: u64,
    /// The text holds the row's cells, with commas between them.
    text: Vec<u8>,
    cells: Vec<(CellKind, Range<usize>)>,
    /// The row's first unreadable value is kept as its column, a code and a reason.
    fault: Option<(usize, RejectCode, String)>,
    cell: OpenCell,
}

struct OpenCell {
    kind: CellKind,
    is_json: bool,
    /// This many arrays and objects are open.
    depth: usize,
    has_misfit: bool,
}

impl OpenCell {
    const fn new(is_json: bool) -> Self {
        Self { kind: CellKind::Null, is_json, depth: 0, has_misfit: false }
    }
}

impl<'a> Records<'a> {
    /// The first row gets the number `first_row`.
    pub(crate) fn new(table: &'a Table, first_row: u64, output: &'a mut dyn Outlet) -> Result<Self> {
        let Table { part, calendars, budget } = table;
        Ok(Self {
            output,
            rows: Rows::new(Part::clone(part), budget.block_bytes, budget.limits)?,
            budget: *budget,
            calendars: *calendars,
            names: &part.names,
            types: &part.types,
            number: first_row,
            text: vec![],
            cells: vec![],
            fault: None,
            cell: OpenCell::new(false),
        })
    }

    /// Adds the row's next cell, whose one value `write` gives.
    pub(crate) fn cell(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let own = &self.types[self.cells.len()];
        let has_structure = own.nested.is_some();
        self.cell = OpenCell::new(own.column_type == ColumnType::Json);
        self.text.extend((!self.cells.is_empty()).then_some(b','));
        let start = self.text.len();
        write(self)?;
        let kind = match self.cell {
            OpenCell { kind: CellKind::Null, .. } => CellKind::Null,
            OpenCell { has_misfit: true, .. } if has_structure => CellKind::Untyped,
            OpenCell { is_json: true, .. } => CellKind::Nested,
            OpenCell { kind, .. } => kind,
        };
        self.cells.push((kind, start..self.text.len()));
        Ok(())
    }

    pub(crate) fn value(&mut self, scalar: Scalar, stored: Stored<'_>) -> Result<()> {
        self.separate();
        match stored {
            Stored::Null if self.cell.depth == 0 => {}
            Stored::Null => self.text.extend_from_slice(b"null"),
            _ => self.write(scalar, stored, false)?,
        }
        self.make_room(0)
    }

    /// Gives a cell its two bounds as one text, such as `(0, 5]`.
    pub(crate) fn interval(&mut self, scalar: Scalar, [left, right]: [Stored<'_>; 2], brackets: [u8; 2]) -> Result<()> {
        self.text.push(brackets[0]);
        self.write(scalar, left, false)?;
        self.text.extend_from_slice(b", ");
        self.write(scalar, right, false)?;
        self.text.push(brackets[1]);
        self.cell.kind = CellKind::String;
        self.make_room(0)
    }

    /// Names the next value of an object.
    pub(crate) fn key(&mut self, scalar: Scalar, stored: Stored<'_>) -> Result<()> {
        self.separate();
        self.write(scalar, stored, true)?;
        self.text.push(b':');
        Ok(())
    }

    pub(crate) fn field(&mut self, name: &str) -> Result<()> {
        self.key(Scalar::Text, Stored::Bytes(name.as_bytes()))
    }

    pub(crate) fn array(&mut self, write_values: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.nest(*b"[]", write_values)
    }

    pub(crate) fn object(&mut self, write_members: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.nest(*b"{}", write_members)
    }

    /// Fails if the row cannot be `bytes` longer.
    pub(crate) fn make_room(&self, bytes: usize) -> Result<()> {
        self.budget.check_record(self.number, self.text.len().saturating_add(bytes))
    }

    pub(crate) fn end_row(&mut self) -> Result<()> {
        self.budget.spend(self.text.len() as u64 + 1)?;
        if let Some((column, code, reason)) = self.fault.take() {
            let column_name = Some(self.names[column].clone());
            self.rows.reject(self.output, Reject { column_name, ..reject(code, reason, self.number, &self.text) })?;
        } else {
            let text = simdutf8::basic::from_utf8(&self.text).map_err(Error::file)?;
            let cells = self.cells.iter().map(|(kind, span)| (*kind, &text[span.clone()]));
            self.rows.push(self.output, self.number, None, cells)?;
        }
        self.number += 1;
        self.text.clear();
        self.cells.clear();
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.rows.finish(self.output)
    }

    fn nest(&mut self, [open, close]: [u8; 2], write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let number = self.number;
        let depth = self.cell.depth;
        if depth == self.budget.limits.nesting {
            let advice = "if that is intended, raise limits.nesting";
            return Err(Error::file(format!("record {number} is nested more than {depth} deep; {advice}")));
        }
        self.separate();
        self.text.push(open);
        self.cell.depth += 1;
        write(self)?;
        self.cell.depth = depth;
        self.cell.kind = CellKind::Nested;
        self.text.push(close);
        self.make_room(0)
    }

    fn separate(&mut self) {
        if self.cell.depth > 0 && !matches!(self.text.last(), Some(b'[' | b'{' | b':')) {
            self.text.push(b',');
        }
    }

    fn write(&mut self, scalar: Scalar, stored: Stored<'_>, is_key: bool) -> Result<()> {
        if let Stored::Bytes(bytes) = stored {
            self.make_room(bytes.len())?;
        }
        let start = self.text.len();
        self.cell.kind = CellKind::String;
        match (scalar, stored) {
            (Scalar::Text | Scalar::Json, Stored::Bytes(bytes)) => self.write_text(scalar, bytes),
            _ => match spell(scalar, stored, &self.calendars, &mut self.text) {
                Some(kind) => {
                    self.cell.kind = kind;
                    self.cell.has_misfit |= kind == CellKind::Untyped;
                    if is_key || self.cell.is_json && matches!(kind, CellKind::String | CellKind::Untyped) {
                        self.text.insert(start, b'"');
                        self.text.push(b'"');
                    }
                }
                None => {
                    let reason = "the value is not one of the type that the file's own schema gives it";
                    self.refuse(RejectCode::TypeMismatch, || reason.to_owned());
                    if let Stored::Bytes(bytes) = stored {
                        self.text.extend(bytes.escape_ascii());
                    }
                }
            },
        }
        Ok(())
    }

    fn write_text(&mut self, scalar: Scalar, bytes: &[u8]) {
        let nesting_max = self.budget.limits.nesting;
        let shown = || excerpt(bytes);
        match simdutf8::basic::from_utf8(bytes) {
            Ok(_) if scalar == Scalar::Json => match json_depth(bytes) {
                None => self.refuse(RejectCode::InvalidJson, || format!("{} is marked as JSON, and is not", shown())),
                Some(depth) if depth > nesting_max => self.refuse(RejectCode::InvalidJson, || {
                    format!("it is nested more than {nesting_max} deep; if that is intended, raise limits.nesting")
                }),
                Some(_) => {}
            },
            Ok(text) if self.cell.is_json => return write_json_string(text, &mut self.text),
            Ok(_) => {}
            Err(_) => self.refuse(RejectCode::InvalidEncoding, || format!("the string {} is not UTF-8", shown())),
        }
        self.text.extend_from_slice(bytes);
    }

    fn refuse(&mut self, code: RejectCode, reason: impl FnOnce() -> String) {
        self.fault.get_or_insert_with(|| (self.cells.len(), code, reason()));
    }
}
