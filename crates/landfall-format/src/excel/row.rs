//! Gathers a sheet's cells into rows, which hold only the cells that are there.

use std::ops::Range;

use landfall_core::{CellKind, Error, Result};

use super::{
    address::{Address, Area, COLUMNS_MAX},
    refusal::damaged,
    value::{self, Content, Value},
    workbook::Workbook,
};
use crate::layout;

#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub(super) column: u32,
    pub(super) content: Content,
    /// The cell holds only white space, and so makes neither a row nor a column.
    pub(super) is_blank: bool,
    /// The cell's value has this range in its row's text.
    pub(super) span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// Rows are indexed from 0 within their sheet.
    pub(super) index: u32,
    /// A blank row is right above this one.
    pub(super) follows_gap: bool,
    /// The cells run from left to right.
    pub(super) cells: Vec<Cell>,
    /// The text holds the values, with commas between them.
    pub(super) text: String,
}

impl Row {
    /// Returns the row's number, as Excel shows it.
    pub(super) fn number(&self) -> u64 {
        u64::from(self.index) + 1
    }

    pub(super) fn address(&self, cell: &Cell) -> Address {
        Address { row: self.index, column: cell.column }
    }

    /// Returns the cells that are not blank.
    pub(super) fn filled(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| !cell.is_blank)
    }

    pub(super) fn text_of(&self, cell: &Cell) -> &str {
        &self.text[cell.span.clone()]
    }

    /// Yields the value in each of `columns`, which must be in rising order.
    pub(super) fn values<'a>(&'a self, columns: &[u32]) -> impl Iterator<Item = (CellKind, &'a str)> {
        let mut cells = self.cells.iter().peekable();
        columns.iter().map(move |column| {
            while cells.next_if(|cell| cell.column < *column).is_some() {}
            match cells.next_if(|cell| cell.column == *column && cell.content.kind() != CellKind::Null) {
                Some(cell) => (cell.content.kind(), self.text_of(cell)),
                None => (CellKind::Null, ""),
            }
        })
    }

    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        self.text == other.text && self.filled().map(|cell| cell.column).eq(other.filled().map(|cell| cell.column))
    }

    /// Gives the row with a value for each column of the sheet, up to its last cell.
    pub(super) fn for_layout(&self) -> layout::Row<'_> {
        self.for_layout_in(&Vec::from_iter(0..self.cells.last().map_or(0, |cell| cell.column + 1)))
    }

    pub(super) fn for_layout_in(&self, columns: &[u32]) -> layout::Row<'_> {
        layout::Row {
            number: self.number(),
            text: self.text.as_bytes(),
            values: self.values(columns).map(|(_, text)| text.trim().as_bytes()).collect(),
            fields: None,
            follows_gap: self.follows_gap,
            is_damaged: false,
        }
    }

    fn push(&mut self, column: u32, value: Value<'_>) -> Result<()> {
        if !self.cells.is_empty() {
            self.text.push(',');
        }
        let start = self.text.len();
        let content = value::write(value, &mut self.text).map_err(Error::file)?;
        let is_blank = content == Content::Text && self.text[start..].trim_start().is_empty();
        self.cells.push(Cell { column, content, is_blank, span: start..self.text.len() });
        Ok(())
    }
}

/// Hands `take` each row of an area that is not blank.
pub(super) fn read(
    book: &mut Workbook,
    sheet: &str,
    area: &Area,
    mut take: impl FnMut(&mut Row) -> Result<()>,
) -> Result<()> {
    let allowance = book.allowance.clone();
    let record_size = book.limits.record_size;
    let mut row = Row::default();
    let mut expected = area.top.unwrap_or(0);
    let mut bytes = 0;
    let mut finish = |row: &mut Row| {
        // One shared string can stand in any number of cells.
        bytes += row.text.len() as u64;
        allowance.check(bytes)?;
        row.cells.sort_by_key(|cell| cell.column);
        if let Some(pair) = row.cells.windows(2).find(|pair| pair[0].column == pair[1].column) {
            return Err(damaged(format_args!("it has the cell {} twice", row.address(&pair[0]))));
        }
        if row.filled().next().is_some() {
            row.follows_gap = row.index > expected;
            expected = row.index.saturating_add(1);
            take(row)?;
        }
        row.cells.clear();
        row.text.clear();
        Ok(())
    };
    book.cells(sheet, |at, value| {
        if at.row < row.index || at.column >= COLUMNS_MAX || row.cells.len() > COLUMNS_MAX as usize {
            return Err(damaged(format_args!("the cell {at} is out of place")));
        }
        if at.row > row.index {
            finish(&mut row)?;
            row.index = at.row;
        }
        if area.contains(at) && !value.is_empty_text() {
            row.push(at.column, value)?;
        }
        if row.text.len() > record_size.bytes() {
            let advice = "if that is intended, raise limits.record_size";
            return Err(Error::file(format!("row {} is over {record_size}; {advice}", row.number())));
        }
        Ok(!area.ends_above(at.row))
    })?;
    finish(&mut row)
}
