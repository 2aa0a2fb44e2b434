//! Spells the rows of a block of flat columns, as [`Records`](super::Records) would.
//!
//! Even where no value is parsed again, each row needs its text: a receipt's checksums are sums of its hashes.

use arrow_array::{Array, ArrayRef};
use landfall_core::{
    Cell, CellKind, RawRow,
    values::{ColumnView, Values},
};

use super::{Scalar, Stored, Table, short, spelling::spell, stored};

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
        count: usize,
        first_row: u64,
        bytes: usize,
        table: &Table,
    ) -> Option<Self> {
        let record_bytes_max = table.budget.limits.record_size.bytes();
        let mut text = Vec::with_capacity(bytes);
        let mut cells = Vec::with_capacity(count * columns.len());
        let mut rows = Vec::with_capacity(count);
        for row in 0..count {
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
    let (kind, is_written) = match view.values {
        Values::Text(texts) => (CellKind::String, short::write_text(texts, row, out)),
        Values::Integer(numbers) => (CellKind::Number, short::write_number(numbers[row].into(), 0, out)),
        Values::Decimal { unscaled, scale } => (CellKind::Number, short::write_number(unscaled[row], scale, out)),
        Values::Float(_) => (CellKind::Number, false),
        Values::Boolean(flags) => (CellKind::Boolean, short::write_boolean(flags.value(row), out)),
        Values::Date(days) => (CellKind::String, short::write_date(days[row].into(), out)),
        Values::Timestamp(micros) => (CellKind::String, short::write_timestamp(micros[row], false, out)),
        Values::TimestampTz(micros) => (CellKind::String, short::write_timestamp(micros[row], true, out)),
        _ => (CellKind::String, false),
    };
    if !is_written {
        view.write_text(row, out);
    }
    kind
}
