//! Makes cells of fields: spans of the text, or copies where a value is not written as it is.

use landfall_core::{Cell, CellKind};

use super::dialect::{Dialect, Field, before_padding, dump};
use crate::text::spans::span;

#[inline]
pub(super) fn cell(dialect: &Dialect, text: &[u8], field: Field, unescaped: &mut Vec<u8>) -> Cell {
    if field.has_escapes {
        let start = unescaped.len();
        dialect.unescape(text, field, unescaped);
        let from = text.len() + start;
        let to = text.len() + unescaped.len();
        return match &unescaped[start..] {
            [b'=', b'"', inner @ .., b'"'] if field.is_quoted && !inner.contains(&b'"') => formula(from + 2, to - 1),
            _ => span(from..to),
        };
    }
    if field.is_quoted && dialect.is_formula_start(text, field.start) {
        formula(field.start, field.end)
    } else if dialect.is_dump && !field.is_quoted && text[field.start..field.end] == *dump::NULL {
        Cell::NULL
    } else {
        span(field.start..field.end)
    }
}

/// Makes the cell for a formula like `="01234"`. Such a value was written so in order to stay text, and an empty one
/// stands for an empty field.
fn formula(start: usize, end: usize) -> Cell {
    if start == end { span(start..end) } else { Cell::new(CellKind::String, start, end - start) }
}

/// A regular record, with the end of each of its fields.
pub(super) struct RegularRow<'a> {
    pub(super) dialect: &'a Dialect,
    pub(super) text: &'a [u8],
    pub(super) start: usize,
    pub(super) ends: &'a [u32],
}

impl RegularRow<'_> {
    /// Sets the cell of each field, without its quotes if there can be any.
    #[inline(always)]
    pub(super) fn split(&self, has_quotes: bool, cells: &mut [Cell]) {
        let Self { dialect, text, mut start, ends } = *self;
        if let Some(quote) = dialect.quote
            && has_quotes
        {
            for (cell, end) in cells.iter_mut().zip(ends.iter().map(|end| *end as usize)) {
                let quotes = usize::from(text[start] == quote);
                *cell = span(start + quotes..end - quotes);
                start = end + 1;
            }
        } else {
            cells[0] = span(start..ends[0] as usize);
            for ((cell, before), end) in cells[1..].iter_mut().zip(ends).zip(&ends[1..]) {
                *cell = span(*before as usize + 1..*end as usize);
            }
        }
        if dialect.is_dump {
            self.find_nulls(cells);
        }
    }

    /// Sets the cells of a dump that are an unquoted `\N` to null.
    #[inline(never)]
    fn find_nulls(&self, cells: &mut [Cell]) {
        for cell in cells {
            let (before, rest) = self.text.split_at(cell.start());
            let is_quoted = || self.dialect.quote.is_some_and(|quote| before.ends_with(&[quote]));
            if rest[..cell.len()] == *dump::NULL && !is_quoted() {
                *cell = Cell::NULL;
            }
        }
    }

    #[inline(never)]
    pub(super) fn trim(&self, cells: &mut [Cell]) {
        let with_ends = cells.iter_mut().zip(self.ends.iter().map(|end| *end as usize));
        // The cell of a quoted field ends before its field does.
        for (cell, end) in with_ends.filter(|(cell, end)| cell.start() + cell.len() == *end) {
            let start = self.dialect.after_padding(&self.text[..end], cell.start());
            *cell = span(start..before_padding(self.text, start, end));
        }
        if self.dialect.is_dump {
            self.find_nulls(cells);
        }
    }

    /// Copies the fields that have doubled quotes. `quoted` lists the doubled quotes and line ends within quotes, and
    /// the number of line ends is returned.
    #[inline(never)]
    pub(super) fn undouble(&self, quoted: &[u32], cells: &mut [Cell], unescaped: &mut Vec<u8>) -> u64 {
        let mut line_ends = 0;
        let mut field = 0;
        for at in quoted {
            if matches!(self.text[*at as usize], b'\n' | b'\r') {
                line_ends += 1;
                continue;
            }
            field += self.ends[field..].iter().take_while(|end| *end < at).count();
            let start = cells[field].start();
            let end = self.ends[field] as usize - 1;
            // A field that has already been copied lies beyond the text.
            if start < self.text.len() {
                let written = Field { start, end, is_quoted: true, has_escapes: true };
                cells[field] = cell(self.dialect, self.text, written, unescaped);
            }
        }
        line_ends
    }
}
