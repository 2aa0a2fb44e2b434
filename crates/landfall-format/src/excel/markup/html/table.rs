//! Places the cells of one `<table>`, allowing for their spans and for the end tags that HTML lets a page leave out.

use std::{mem, ops::Range};

use html5gum::StartTag;
use landfall_core::{Error, Result};

use super::{Styles, attribute, cell::OpenCell};
use crate::excel::{
    address::{Address, COLUMNS_MAX},
    markup::Cells,
};

#[derive(Default)]
pub(super) struct Table {
    /// This many tables began before this one.
    pub(super) order: usize,
    pub(super) cells: Cells,
    pub(super) rows: u32,
    pub(super) shape: Shape,
    /// Another table stands in one of this table's cells.
    pub(super) has_inner: bool,
}

impl Table {
    /// Returns the text of each cell that has any.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.list.iter().map(|cell| self.cells.text_of(cell))
    }

    /// Returns the text of each row that has any.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let rows = self.cells.list.chunk_by(|left, right| left.at.row == right.at.row);
        rows.map(|row| row.iter().map(|cell| self.cells.text_of(cell)).collect::<Vec<_>>().join(" "))
    }
}

/// What tells records from the boxes with which a page is laid out.
#[derive(Default)]
pub(super) struct Shape {
    /// The fullest row has this many values.
    pub(super) width: usize,
    /// These count the rows with two values or more, and with three or more, unless all of them are links.
    pub(super) rows_of_two: usize,
    pub(super) rows_of_three: usize,
    /// These are the values of the first row that has several, if they are marked as headings.
    pub(super) header: Option<String>,
    /// These say whether the first row with several values has a number among them, and whether a later row has.
    pub(super) opens_with_number: bool,
    pub(super) has_number_below: bool,
}

impl Shape {
    pub(super) fn is_grid(&self) -> bool {
        self.rows_of_two >= 2
    }
}

#[derive(Default)]
pub(super) struct OpenTable {
    pub(super) table: Table,
    pub(super) cell: Option<OpenCell>,
    row: Option<OpenRow>,
    /// This gives, for each column, the first row that no cell from above covers.
    free_from: Vec<u32>,
    /// This many of the merged cells are in earlier groups of rows.
    settled_merges: usize,
    is_in_head: bool,
    /// These are the rows of `<tfoot>`, which may be written above the body.
    foot: Range<u32>,
    is_in_foot: bool,
}

#[derive(Default)]
struct OpenRow {
    /// The row's first value has this index among those of the table.
    first: usize,
    next_column: u32,
    has_plain_text: bool,
    has_data: bool,
}

impl OpenTable {
    pub(super) fn new(order: usize) -> Self {
        Self { table: Table { order, ..Table::default() }, ..Self::default() }
    }

    pub(super) fn is_in_row(&self) -> bool {
        self.row.is_some()
    }

    /// Tells whether the table is so far no more than a frame around what comes next.
    pub(super) fn is_frame(&self) -> bool {
        let is_row_empty = self.row.as_ref().is_none_or(|row| row.first == self.table.cells.list.len());
        self.table.shape.width < 2 && is_row_empty
    }

    /// Begins `<thead>`, `<tbody>` or `<tfoot>`. Any other name only ends the group before it.
    pub(super) fn begin_group(&mut self, name: &[u8], is_1904: bool) -> Result<()> {
        self.end_row(is_1904)?;
        let Table { cells, rows, .. } = &mut self.table;
        // No cell spans beyond its group.
        for merged in &mut cells.merged[self.settled_merges..] {
            merged.end.0 = merged.end.0.min(rows.saturating_sub(1));
        }
        self.settled_merges = cells.merged.len();
        self.free_from.clear();
        if self.is_in_foot {
            self.foot.end = *rows;
        }
        self.is_in_head = name == b"thead";
        self.is_in_foot = name == b"tfoot" && self.foot.is_empty();
        if self.is_in_foot {
            self.foot = *rows..*rows;
        }
        Ok(())
    }

    pub(super) fn begin_row(&mut self, is_1904: bool) -> Result<()> {
        self.end_row(is_1904)?;
        self.row = Some(OpenRow { first: self.table.cells.list.len(), ..OpenRow::default() });
        Ok(())
    }

    pub(super) fn begin_cell(&mut self, tag: &StartTag<()>, styles: &Styles, is_1904: bool) -> Result<()> {
        self.end_cell(is_1904)?;
        let Table { cells, rows, .. } = &mut self.table;
        let row = self.row.get_or_insert_with(|| OpenRow { first: cells.list.len(), ..OpenRow::default() });
        let covered = self.free_from.iter().skip(row.next_column as usize).take_while(|free| **free > *rows).count();
        let at = Address { row: *rows, column: row.next_column + covered as u32 };
        let beside = span(tag, "colspan").clamp(1, COLUMNS_MAX) - 1;
        // A span of 0 reaches to the end of the group.
        let below = span(tag, "rowspan").wrapping_sub(1);
        if at.column >= COLUMNS_MAX {
            return Err(Error::file(format!("a table has more than {COLUMNS_MAX} columns; have it saved as CSV")));
        }
        row.next_column = at.column + beside + 1;
        if below > 0 {
            self.free_from.resize(self.free_from.len().max(row.next_column as usize), 0);
            self.free_from[at.column as usize..row.next_column as usize].fill(below.saturating_add(at.row + 1));
        }
        // Excel also spans the empty cells into which a long text runs, and says so.
        let is_overflow =
            beside > 0 && attribute(tag, "style").is_some_and(|style| style.contains("mso-ignore:colspan"));
        if !is_overflow {
            cells.merge(at, below, beside);
        }
        self.cell = Some(OpenCell::new(at, tag, styles));
        Ok(())
    }

    pub(super) fn end_cell(&mut self, is_1904: bool) -> Result<()> {
        let (Some(cell), Some(row)) = (self.cell.take(), &mut self.row) else { return Ok(()) };
        if !cell.flow.trimmed().is_empty() {
            row.has_plain_text |= cell.has_plain_text;
            row.has_data |= !cell.is_heading && !self.is_in_head;
        }
        cell.add_to(&mut self.table.cells, is_1904)
    }

    pub(super) fn end_row(&mut self, is_1904: bool) -> Result<()> {
        self.end_cell(is_1904)?;
        let Some(row) = self.row.take() else { return Ok(()) };
        let Table { cells, rows, shape, .. } = &mut self.table;
        *rows =
            rows.checked_add(1).filter(|rows| *rows < u32::MAX).ok_or_else(|| Error::file("a table is too long"))?;
        let values = &cells.list[row.first..];
        let texts = || values.iter().map(|cell| cells.text_of(cell));
        let has_number = texts().any(is_number);
        if shape.width < 2 && values.len() > shape.width {
            shape.header = (!row.has_data).then(|| texts().collect::<Vec<_>>().join("\t"));
            shape.opens_with_number = has_number;
        } else {
            shape.has_number_below |= has_number;
        }
        shape.width = shape.width.max(values.len());
        if row.has_plain_text || !row.has_data {
            shape.rows_of_two += usize::from(values.len() >= 2);
            shape.rows_of_three += usize::from(values.len() >= 3);
        }
        Ok(())
    }

    pub(super) fn finish(mut self, is_1904: bool) -> Result<Table> {
        self.begin_group(b"", is_1904)?;
        let Range { start, end } = mem::take(&mut self.foot);
        let rows_below = self.table.rows - end;
        if start < end && rows_below > 0 {
            self.table.cells.move_rows(|row| match row {
                _ if row < start => row,
                _ if row < end => row + rows_below,
                _ => row - (end - start),
            });
        }
        Ok(self.table)
    }
}

/// Tells whether a text is mostly digits, as an amount, a date or an id is, and `© 2026 Acme Ltd` is not.
fn is_number(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits > 0 && digits >= text.chars().filter(|letter| letter.is_alphabetic()).count()
}

/// Browsers read the digits with which the attribute begins.
fn span(tag: &StartTag<()>, name: &str) -> u32 {
    let digits = |text: &str| text.trim_start().split(|digit: char| !digit.is_ascii_digit()).next()?.parse().ok();
    attribute(tag, name).and_then(|text| digits(&text)).unwrap_or(1)
}
