//! Records as a format reads them: text that is not yet typed, held as spans of the input.

use arrow_array::ArrayRef;

use crate::{LeftOutLine, Reject};

/// What the format itself says about a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    /// Text from a format that has no types, or a value that its [`OwnType`](crate::OwnType) cannot hold. It is null
    /// when empty.
    Untyped = 0,
    /// Absent, or an explicit null.
    Null = 1,
    /// A string by the format's own syntax: `"12"` in JSON. It can be empty.
    String = 2,
    /// A JSON number, as written.
    Number = 3,
    /// `true` or `false`.
    Boolean = 4,
    /// An object, an array, or any value of a column that the file types as json, as valid JSON text.
    Nested = 5,
}

/// A value's kind and its place in a [`RawBatch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    start: u32,
    len_and_kind: u32,
}

impl Cell {
    const KIND_SHIFT: u32 = 29;
    pub const NULL: Self = Self::new(CellKind::Null, 0, 0);

    /// Offsets count from the start of [`RawBatch::text`], and run on into [`RawBatch::unescaped`].
    #[inline]
    pub const fn new(kind: CellKind, start: usize, len: usize) -> Self {
        debug_assert!(len < 1 << Self::KIND_SHIFT);
        Self { start: start as u32, len_and_kind: len as u32 | (kind as u32) << Self::KIND_SHIFT }
    }

    #[inline]
    pub fn kind(self) -> CellKind {
        use CellKind::{Boolean, Nested, Null, Number, String, Untyped};
        const KINDS: [CellKind; 8] = [Untyped, Null, String, Number, Boolean, Nested, Null, Null];
        KINDS[(self.len_and_kind >> Self::KIND_SHIFT) as usize]
    }

    #[inline]
    pub fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.len_and_kind & ((1 << Self::KIND_SHIFT) - 1)) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

/// Where a record stands in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawRow {
    /// The line on which it starts, from 1.
    pub number: u64,
    /// The record as read, without its line end.
    pub record: Cell,
}

/// A run of records, small enough to stay in cache while it is converted a column at a time.
///
/// Every cell and record is valid UTF-8: a format rejects a record that is not.
#[derive(Clone, Copy, Debug)]
pub struct RawBatch<'a> {
    /// As in the file. They can repeat, and with self-describing records they differ from batch to batch.
    pub names: &'a [String],
    pub text: &'a [u8],
    /// Values that do not stand in `text` as they are, because of quoting or escapes.
    pub unescaped: &'a [u8],
    /// Row after row, a cell for each name.
    pub cells: &'a [Cell],
    /// A typed file may give a column as an array too, of the column's [`OwnType`](crate::OwnType). It has exactly the
    /// values that the cells spell, so whatever changes or moves those cells must empty this list. The list can be shorter than
    /// `names`.
    pub arrays: &'a [Option<ArrayRef>],
    pub rows: &'a [RawRow],
    /// Records of this run that could not be split into cells, in the file's order.
    pub rejects: &'a [Reject],
    /// Lines of this run that a rule left out. Blank lines are not counted.
    pub skipped: u64,
    /// Those of them that have text.
    pub left_out: &'a [LeftOutLine],
    /// Whole sentences without line numbers or counts, so that repeats can be dropped.
    pub notices: &'a [String],
}

/// A run of a typed file's records, with no text. None of them is malformed.
#[derive(Clone, Debug)]
pub struct TypedRows<'a> {
    pub names: &'a [String],
    /// Each name has an array of its column's [`OwnType`](crate::OwnType).
    pub arrays: Vec<ArrayRef>,
    /// The rows are numbered on from this.
    pub first_row: u64,
    /// Each row has a hash, by which it is known in a later version of its file.
    pub hashes: Vec<u64>,
}

impl<'a> RawBatch<'a> {
    #[inline]
    pub fn bytes(&self, cell: Cell) -> &'a [u8] {
        let (start, end) = (cell.start(), cell.start() + cell.len());
        match self.text.get(start..end) {
            Some(bytes) => bytes,
            None => &self.unescaped[start - self.text.len()..end - self.text.len()],
        }
    }

    /// The cells under `names[column]`, one per row.
    #[inline]
    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = Cell> + Clone + use<'a> {
        self.cells.chunks_exact(self.names.len()).map(move |row| row[column])
    }

    /// The text of the record `rows[index]`, for a reject.
    pub fn record(&self, index: usize) -> String {
        String::from_utf8_lossy(self.bytes(self.rows[index].record)).into_owned()
    }

    /// Where `cell` starts and ends in the record `rows[index]`. A value that was copied is found by its text, if that
    /// stands there only once.
    pub fn place_in_record(&self, index: usize, cell: Cell) -> Option<(usize, usize)> {
        let record = self.rows[index].record;
        if cell.kind() == CellKind::Null {
            return None;
        }
        let in_place = cell.start().checked_sub(record.start()).filter(|start| start + cell.len() <= record.len());
        let start = in_place.or_else(|| {
            let (record, value) = (str::from_utf8(self.bytes(record)).ok()?, str::from_utf8(self.bytes(cell)).ok()?);
            record.find(value).filter(|start| Some(*start) == record.rfind(value))
        })?;
        Some((start, start + cell.len()))
    }

    /// The same batch without its first `rows` and `rejects`, which then count as skipped.
    #[must_use]
    pub fn without_first(&self, rows: usize, rejects: usize) -> Self {
        Self {
            cells: &self.cells[rows * self.names.len()..],
            arrays: if rows == 0 { self.arrays } else { &[] },
            rows: &self.rows[rows..],
            rejects: &self.rejects[rejects..],
            skipped: self.skipped + (rows + rejects) as u64,
            ..*self
        }
    }
}
