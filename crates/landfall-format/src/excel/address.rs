//! Reads and writes the addresses of cells and ranges, such as `B2` and `B2:D9`.

use std::{fmt, ops::RangeInclusive};

pub(super) const COLUMNS_MAX: u32 = 16_384;

/// A cell, counted from 0 and ordered row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) row: u32,
    pub(super) column: u32,
}

impl Address {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (column, row) = parse_corner(text)?;
        Some(Self { row: row?, column: column? })
    }
}

impl From<(u32, u32)> for Address {
    fn from((row, column): (u32, u32)) -> Self {
        Self { row, column }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", letters(self.column), u64::from(self.row) + 1)
    }
}

/// A rectangle, any side of which may be open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Area {
    pub(super) top: Option<u32>,
    pub(super) bottom: Option<u32>,
    pub(super) columns: Option<RangeInclusive<u32>>,
}

impl Area {
    /// Takes `A1:B5`, `A5:F`, `A:F` and `5:20`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':')?;
        let (left, top) = parse_corner(first)?;
        let (right, bottom) = parse_corner(last)?;
        let is_upright = left.is_some() == right.is_some() && left <= right && (bottom.is_none() || top <= bottom);
        is_upright.then(|| Self { top, bottom, columns: left.zip(right).map(|(left, right)| left..=right) })
    }

    pub(super) fn contains(&self, cell: Address) -> bool {
        Some(cell.row) >= self.top
            && !self.ends_above(cell.row)
            && self.columns.as_ref().is_none_or(|columns| columns.contains(&cell.column))
    }

    pub(super) fn ends_above(&self, row: u32) -> bool {
        self.bottom.is_some_and(|bottom| bottom < row)
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = |row: Option<u32>| row.map(|row| (row + 1).to_string()).unwrap_or_default();
        let sides = self.columns.as_ref().map(|columns| (letters(*columns.start()), letters(*columns.end())));
        let (left, right) = sides.unwrap_or_default();
        write!(f, "{left}{}:{right}{}", number(self.top), number(self.bottom))
    }
}

/// Parses a corner of a range, which gives a column, a row, or both.
fn parse_corner(text: &str) -> Option<(Option<u32>, Option<u32>)> {
    let text = text.trim().replace('$', "").to_ascii_uppercase();
    let (name, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
    let column = name.bytes().try_fold(0, |column, letter| {
        Some(column * 26 + u32::from(letter - b'A') + 1).filter(|column| *column <= COLUMNS_MAX)
    })?;
    let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok()?.checked_sub(1)?) };
    (!text.is_empty()).then_some((column.checked_sub(1), row))
}

fn letters(column: u32) -> String {
    let mut name = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    name.push(char::from(b'A' + (column % 26) as u8));
    name
}
