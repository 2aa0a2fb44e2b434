//! Spells the rows of a block of flat columns, as [`Records`](super::Records) would.

use arrow_array::{Array, ArrayRef};
use landfall_core::{
    Cell, CellKind, RawRow,
    values::{ColumnView, Values},
};

use super::{Scalar, Stored, Table, spelling::spell, stored};

pub(super) enum Column<'a> {
    Typed(ColumnView<'a>),
    Stored(&'a dyn Array, Scalar),
}

impl<'a> Column<'a> {
    pub(super) fn new(stored: &'a ArrayRef, typed: Option<&'a ArrayRef>, scalar: Scalar) -> Self {
        let view = typed.zip(scalar.column_type()).and_then(|(array, kind)| ColumnView::new(array, kind).ok());
        view.map_or(Self::Stored(stored, scalar), Self::Typed)
    }
}

pub(super) struct Spelled {
    pub(super) text: Vec<u8>,
    pub(super) cells: Vec<Cell>,
    pub(super) rows: Vec<RawRow>,
}

impl Spelled {
    /// Gives nothing if a row is too long, or has a value that may have to be refused.
    pub(super) fn of(
        columns: &[Column<'_>],
        chosen: impl ExactSizeIterator<Item = usize>,
        first_row: u64,
        bytes: usize,
        table: &Table,
    ) -> Option<Self> {
        let record_bytes_max = table.budget.limits.record_size.bytes();
        let count = chosen.len();
        let mut text = Vec::with_capacity(bytes);
        let mut cells = Vec::with_capacity(count * columns.len());
        let mut rows = Vec::with_capacity(count);
        for row in chosen {
            let row_start = text.len();
            for column in columns {
                let start = text.len();
                let kind = match column {
                    Column::Typed(view) if view.is_null(row) => CellKind::Null,
                    Column::Typed(view) => write_typed(view, row, &mut text),
                    Column::Stored(array, scalar) => match stored(*array, row) {
                        Stored::Null => CellKind::Null,
                        value => spell(*scalar, value, &table.calendars, &mut text)?,
                    },
                };
                if text.len() - row_start > record_bytes_max {
                    return None;
                }
                cells.push(Cell::new(kind, start, text.len() - start));
                text.push(b',');
            }
            let record = Cell::new(CellKind::Untyped, row_start, text.len() - 1 - row_start);
            rows.push(RawRow { number: first_row + row as u64, record });
        }
        Some(Self { text, cells, rows })
    }
}

#[inline]
fn write_typed(view: &ColumnView<'_>, row: usize, out: &mut Vec<u8>) -> CellKind {
    view.write_text(row, out);
    match view.values {
        Values::Integer(_) | Values::Decimal { .. } | Values::Float(_) => CellKind::Number,
        Values::Boolean(_) => CellKind::Boolean,
        _ => CellKind::String,
    }
}
