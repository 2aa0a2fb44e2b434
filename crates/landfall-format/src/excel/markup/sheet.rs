//! Holds a whole sheet that has been read from markup.

use calamine::{DataRef, Dimensions, Sheet, SheetType, SheetVisible};
use landfall_core::{Error, Result};

use crate::excel::{
    address::Address,
    digits,
    formats::Meaning,
    value::{self, Content, Value},
};

#[derive(Clone, Copy)]
pub(super) struct HeldCell {
    pub(super) at: Address,
    pub(super) content: Content,
    /// The cell's value starts here in the text of its [`Cells`].
    start: usize,
    end: usize,
}

/// The cells that hold something, row after row.
#[derive(Default)]
pub(in crate::excel) struct Cells {
    pub(super) list: Vec<HeldCell>,
    text: String,
    pub(in crate::excel) merged: Vec<Dimensions>,
}

impl Cells {
    pub(super) fn held_bytes(&self) -> usize {
        size_of_val(&self.list[..]) + self.text.len() + size_of_val(&self.merged[..])
    }

    pub(super) fn text_of(&self, cell: &HeldCell) -> &str {
        &self.text[cell.start..cell.end]
    }

    pub(super) fn push(&mut self, at: Address, value: Value<'_>) -> Result<()> {
        if !value.is_empty_text() {
            let start = self.text.len();
            let content = value::write(value, &mut self.text).map_err(Error::file)?;
            self.list.push(HeldCell { at, content, start, end: self.text.len() });
        }
        Ok(())
    }

    /// Adds a number with the meaning that its format gives it. Text that turns out not to be a number stays as it is
    /// written.
    pub(super) fn push_number(&mut self, at: Address, written: &str, format: &Meaning, is_1904: bool) -> Result<()> {
        if let Some(digits) = digits::beyond_double(written) {
            return self.push(at, Value::Written(Content::Number, &digits));
        }
        let Some(number) = written.trim().parse().ok().filter(|number: &f64| number.is_finite()) else {
            return self.push(at, Value::Written(Content::Untyped, written.trim()));
        };
        self.push(at, Value::Parsed(&format.apply(number, is_1904).unwrap_or(DataRef::Float(number))))
    }

    /// Notes that the cell `at` covers further rows or columns, if it does.
    pub(super) fn merge(&mut self, at: Address, rows_below: u32, columns_beside: u32) {
        if rows_below > 0 || columns_beside > 0 {
            let end = (at.row.saturating_add(rows_below), at.column.saturating_add(columns_beside));
            self.merged.push(Dimensions::new((at.row, at.column), end));
        }
    }

    /// Gives each row the number that `place` has for it.
    pub(super) fn move_rows(&mut self, place: impl Fn(u32) -> u32) {
        for cell in &mut self.list {
            cell.at.row = place(cell.at.row);
        }
        self.list.sort_by_key(|cell| cell.at);
        for cells in &mut self.merged {
            let top = place(cells.start.0);
            cells.end.0 = top.saturating_add(cells.end.0 - cells.start.0);
            cells.start.0 = top;
        }
    }

    /// Adds `other`, whose first row becomes the row `top`.
    pub(super) fn append(&mut self, mut other: Self, top: u32) {
        other.move_rows(|row| row.saturating_add(top));
        if self.list.is_empty() {
            *self = other;
            return;
        }
        let offset = self.text.len();
        let moved = |cell: &HeldCell| HeldCell { start: cell.start + offset, end: cell.end + offset, ..*cell };
        self.list.extend(other.list.iter().map(moved));
        self.text.push_str(&other.text);
        self.merged.append(&mut other.merged);
    }

    /// Hands `take` each cell, for as long as it returns true.
    pub(in crate::excel) fn each(&self, mut take: impl FnMut(Address, Value<'_>) -> Result<bool>) -> Result<()> {
        for cell in &self.list {
            if !take(cell.at, Value::Written(cell.content, self.text_of(cell)))? {
                break;
            }
        }
        Ok(())
    }
}

/// Returns the entry of a sheet in its workbook's list.
pub(super) fn listed(name: String, is_hidden: bool) -> Sheet {
    let visible = if is_hidden { SheetVisible::Hidden } else { SheetVisible::Visible };
    Sheet { name, typ: SheetType::WorkSheet, visible }
}
