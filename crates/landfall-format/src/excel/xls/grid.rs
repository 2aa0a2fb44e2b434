//! Reads the sheets of xls, which calamine holds as full grids.
//!
//! One stray cell far from the table would make such a grid vast. So calamine is given a copy of the workbook from
//! which the empty rows and columns have been taken out, and an outline puts each cell back in its place.

use calamine::{Data, DataRef, Range};
use landfall_core::Result;

use crate::excel::{address::Address, refusal::damaged};

/// calamine holds a grid of values and one of formulas, and hands out a copy of the first.
pub(super) const CELL_BYTES: u64 = 3 * size_of::<Data>() as u64;

/// What the packed copy of a sheet does not tell.
#[derive(Default)]
pub(in crate::excel) struct Outline {
    /// These rows hold something. They are in rising order.
    pub(super) rows: Vec<u32>,
    pub(super) columns: Vec<u32>,
}

impl Outline {
    /// Hands `take` the cells of the packed `grid`, for as long as it returns true.
    pub(in crate::excel) fn unpack(
        &self,
        grid: &Range<Data>,
        mut take: impl FnMut(Address, &DataRef<'_>) -> Result<bool>,
    ) -> Result<()> {
        let Some(((top, left), (bottom, right))) = grid.start().zip(grid.end()) else {
            return Ok(());
        };
        let (rows, columns) = (self.rows.get(top as usize..=bottom as usize))
            .zip(self.columns.get(left as usize..=right as usize))
            .ok_or_else(|| damaged("a cell is out of place"))?;
        let place = |row: usize, column: usize| Address { row: rows[row], column: columns[column] };
        let mut values = grid.used_cells().map(|(row, column, value)| (place(row, column), value));
        while let Some((at, value)) = values.next()
            && take(at, &borrowed(value))?
        {}
        Ok(())
    }
}

/// Returns the packed number of a row or column: how many of those in use come before it.
pub(super) fn rank(used: &[u32], index: u32) -> usize {
    used.partition_point(|other| *other < index)
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(serial) => DataRef::DateTime(*serial),
        Data::DateTimeIso(iso) => DataRef::DateTimeIso(iso.clone()),
        Data::DurationIso(iso) => DataRef::DurationIso(iso.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
