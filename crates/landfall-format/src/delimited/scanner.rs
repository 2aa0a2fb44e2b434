//! Finds delimiters and line ends outside quotes, 64 bytes at a time.
//!
//! It takes every quote to open or close a field, which is right only for *regular* text: its quotes stand directly
//! beside delimiters or are doubled, and it holds no escape mark. It stops at the first byte that breaks this, and the
//! scalar reader takes that record. Line ends within quotes are marked apart, since a record may span lines only if it
//! turns out to be sound.

use wide::u8x16;

use super::dialect::{Dialect, FILLER_MAX};
use crate::text::masks::{Carry, LineEnds, Stride, prefix_xor};

/// The marks in one stride, up to the first irregular byte.
pub(super) struct Marks {
    pub(super) delimiters: u64,
    /// The first byte of each line end outside quotes, and of each within them.
    pub(super) line_ends: u64,
    pub(super) quoted_ends: u64,
    /// The second of each pair of doubled quotes.
    pub(super) doubled: u64,
    /// The ends of lines that are [`Dialect::is_bare`].
    pub(super) bare_ends: u64,
    pub(super) is_regular: bool,
}

impl Marks {
    /// The same up to the first line end within quotes, as if that were irregular.
    #[inline(always)]
    pub(super) fn of_single_lines(self) -> Self {
        let before = self.quoted_ends.wrapping_sub(1) & !self.quoted_ends;
        let (line_ends, bare_ends) = (self.line_ends & before, self.bare_ends & before);
        Self { line_ends, bare_ends, is_regular: self.is_regular && self.quoted_ends == 0, ..self }
    }
}

/// Finds the lines that have no sign of a value.
struct BareLines {
    delimiter: u8x16,
    starts: Carry,
    /// The line in progress has had no such sign so far.
    is_unbroken: bool,
}

impl BareLines {
    #[inline(always)]
    fn new(dialect: &Dialect) -> Self {
        Self { delimiter: u8x16::splat(dialect.delimiter[0]), starts: Carry::SET, is_unbroken: false }
    }

    /// Adding a line's first bit carries it along the filler that follows, to the first byte that is something else.
    #[inline(always)]
    fn ends(&mut self, stride: &Stride, breaks: u64, line_ends: u64) -> u64 {
        let filler = stride.equal_or_at_most(self.delimiter, u8x16::splat(FILLER_MAX)) & !breaks;
        let (reached, is_unbroken) = filler.overflowing_add(self.starts.after(breaks) | u64::from(self.is_unbroken));
        self.is_unbroken = is_unbroken;
        reached & line_ends
    }
}

/// A scanner for text without quotes, where each line is a record. It does not mark delimiters.
pub(super) struct LineScanner(LineEnds, BareLines);

impl LineScanner {
    pub(super) fn new(dialect: &Dialect) -> Self {
        Self(LineEnds::default(), BareLines::new(dialect))
    }

    #[inline(always)]
    pub(super) fn next(&mut self, text: &[u8], at: usize) -> Marks {
        let stride = Stride::load(text, at);
        let (breaks, line_ends) = self.0.next(&stride);
        let bare_ends = self.1.ends(&stride, breaks, line_ends);
        Marks { delimiters: 0, line_ends, quoted_ends: 0, doubled: 0, bare_ends, is_regular: true }
    }
}

pub(super) struct Scanner {
    delimiter: u8x16,
    quote: Option<u8x16>,
    /// A byte that makes any line irregular.
    unusual: Option<u8x16>,
    /// All ones if a doubled quote stands for one.
    doubling: u64,
    line_ends: LineEnds,
    /// All ones if the last stride ended within quotes.
    in_quotes: u64,
    separators: Carry,
    closers: Carry,
    bare_lines: BareLines,
}

impl Scanner {
    /// A scanner for the start of a record. With a delimiter of several bytes, only its line ends are of use.
    #[inline(always)]
    pub(super) fn new(dialect: &Dialect) -> Self {
        let (quote, unusual) = match dialect.delimiter.len() {
            1 => (dialect.quote, dialect.escape_mark()),
            _ => (None, dialect.quote),
        };
        Self {
            delimiter: u8x16::splat(dialect.delimiter[0]),
            quote: quote.map(u8x16::splat),
            unusual: unusual.map(u8x16::splat),
            doubling: if dialect.escape.is_some() { u64::MAX } else { 0 },
            line_ends: LineEnds::default(),
            in_quotes: 0,
            separators: Carry::SET,
            closers: Carry::default(),
            bare_lines: BareLines::new(dialect),
        }
    }

    /// Scans the stride at `at`, which follows the one scanned last.
    #[inline(always)]
    pub(super) fn next(&mut self, text: &[u8], at: usize) -> Marks {
        let stride = Stride::load(text, at);
        let (breaks, line_ends) = self.line_ends.next(&stride);
        let quotes = self.quote.map_or(0, |quote| stride.equal(quote));
        // This covers each opening quote and what follows it, but not the closing quote.
        let inside = prefix_xor(quotes) ^ self.in_quotes;
        self.in_quotes = (inside >> 63).wrapping_neg();
        let delimiters = stride.equal(self.delimiter) & !inside;
        let separators = delimiters | (breaks & !inside);
        let after_closer = self.closers.after(quotes & !inside);
        let doubled = quotes & after_closer & self.doubling;
        let irregular = (quotes & inside & !(self.separators.after(separators) | doubled))
            | (after_closer & !(separators | doubled))
            | self.unusual.map_or(0, |byte| stride.equal(byte));
        let sound = irregular.wrapping_sub(1) & !irregular;
        Marks {
            delimiters: delimiters & sound,
            line_ends: line_ends & !inside & sound,
            quoted_ends: line_ends & inside & sound,
            doubled: doubled & sound,
            bare_ends: self.bare_lines.ends(&stride, breaks, line_ends & !inside & sound),
            is_regular: irregular == 0,
        }
    }
}
