//! Finds delimiters and line ends outside quotes, 64 bytes at a time.
//!
//! It takes every quote to open or close a field, which is right only for *regular* text: its quotes stand directly
//! beside delimiters or are doubled, and it holds no escape mark but a dump's `\N`. It stops at the first byte that
//! breaks this, and the scalar reader takes that record. Line ends within quotes are marked apart, since a record may
//! span lines only if it turns out to be sound.

use fearless_simd::Simd;

use super::dialect::{Dialect, FILLER_MAX};
use crate::text::masks::{Carry, LineEnds, Stride, prefix_xor};

/// The marks in one stride, up to the first irregular byte.
pub(super) struct Marks {
    pub(super) delimiters: u64,
    /// These masks mark the first byte of each line end outside quotes, and of each within them.
    pub(super) line_ends: u64,
    pub(super) quoted_ends: u64,
    /// This mask marks the second of each pair of doubled quotes.
    pub(super) doubled: u64,
    /// This mask marks the ends of lines that are [`Dialect::is_bare`].
    pub(super) bare_ends: u64,
    /// These masks mark each quote, and a bit in each field that may have padding. They go on past an irregular byte.
    pub(super) quotes: u64,
    pub(super) padded: u64,
    pub(super) is_regular: bool,
}

impl Marks {
    /// Returns the marks up to the first line end within quotes, as if that were irregular.
    #[inline(always)]
    pub(super) fn of_single_lines(self) -> Self {
        let before = self.quoted_ends.wrapping_sub(1) & !self.quoted_ends;
        let line_ends = self.line_ends & before;
        let bare_ends = self.bare_ends & before;
        Self { line_ends, bare_ends, is_regular: self.is_regular && self.quoted_ends == 0, ..self }
    }
}

/// Finds the lines that have no sign of a value.
struct BareLines {
    delimiter: u8,
    starts: Carry,
    /// The line in progress has had no sign of a value so far.
    is_unbroken: bool,
}

impl BareLines {
    #[inline(always)]
    fn new(dialect: &Dialect) -> Self {
        Self { delimiter: dialect.delimiter[0], starts: Carry::SET, is_unbroken: false }
    }

    /// Adding a line's first bit carries it along the filler that follows, to the first byte that is something else.
    #[inline(always)]
    fn ends(&mut self, stride: &Stride<impl Simd>, breaks: u64, line_ends: u64) -> u64 {
        let filler = (stride.equal(self.delimiter) | stride.at_most(FILLER_MAX)) & !breaks;
        let (reached, is_unbroken) = filler.overflowing_add(self.starts.after(breaks) | u64::from(self.is_unbroken));
        self.is_unbroken = is_unbroken;
        reached & line_ends
    }
}

/// A scanner for text without quotes, where each line is a record. It does not mark delimiters.
pub(super) struct LineScanner(LineEnds, BareLines);

impl LineScanner {
    #[inline(always)]
    pub(super) fn new(dialect: &Dialect) -> Self {
        Self(LineEnds::default(), BareLines::new(dialect))
    }

    #[inline(always)]
    pub(super) fn next(&mut self, simd: impl Simd, text: &[u8], at: usize) -> Marks {
        let stride = Stride::load(simd, text, at);
        let (breaks, line_ends) = self.0.next(&stride);
        let bare_ends = self.1.ends(&stride, breaks, line_ends);
        Marks {
            delimiters: 0,
            line_ends,
            quoted_ends: 0,
            doubled: 0,
            bare_ends,
            quotes: 0,
            padded: 0,
            is_regular: true,
        }
    }
}

pub(super) struct Scanner {
    delimiter: u8,
    quote: Option<u8>,
    /// This byte makes any line irregular.
    unusual: Option<u8>,
    is_dump: bool,
    backslashes: Carry,
    /// This mask is all ones if a doubled quote stands for one quote.
    doubling: u64,
    line_ends: LineEnds,
    /// This mask is all ones if the last stride ended within quotes.
    in_quotes: u64,
    separators: Carry,
    closers: Carry,
    spaces: Carry,
    bare_lines: BareLines,
}

impl Scanner {
    /// Makes a scanner for the start of a record. With a delimiter of several bytes, only its line ends are of use.
    #[inline(always)]
    pub(super) fn new(dialect: &Dialect) -> Self {
        let (quote, unusual) = match dialect.delimiter.len() {
            1 => (dialect.quote, if dialect.is_dump { None } else { dialect.escape_mark() }),
            _ => (None, dialect.quote),
        };
        Self {
            delimiter: dialect.delimiter[0],
            quote,
            unusual,
            is_dump: dialect.is_dump,
            backslashes: Carry::default(),
            doubling: if dialect.escape.is_some() { u64::MAX } else { 0 },
            line_ends: LineEnds::default(),
            in_quotes: 0,
            separators: Carry::SET,
            closers: Carry::default(),
            spaces: Carry::default(),
            bare_lines: BareLines::new(dialect),
        }
    }

    /// Scans the stride at `at`, which follows the one scanned last.
    #[inline(always)]
    pub(super) fn next(&mut self, simd: impl Simd, text: &[u8], at: usize) -> Marks {
        let stride = Stride::load(simd, text, at);
        let (breaks, line_ends) = self.line_ends.next(&stride);
        let quotes = stride.equal_if_any(self.quote);
        // This covers each opening quote and what follows it, but not the closing quote.
        let inside = prefix_xor(quotes) ^ self.in_quotes;
        self.in_quotes = (inside >> 63).wrapping_neg();
        let delimiters = stride.equal(self.delimiter) & !inside;
        let separators = delimiters | (breaks & !inside);
        let after_closer = self.closers.after(quotes & !inside);
        let doubled = quotes & after_closer & self.doubling;
        let starts = self.separators.after(separators);
        let spaces = stride.at_most(b' ') & !separators;
        let mut irregular = (quotes & inside & !(starts | doubled))
            | (after_closer & !(separators | doubled))
            | stride.equal_if_any(self.unusual);
        if self.is_dump {
            // A carriage return may be part of a value, which only the scalar reader can tell.
            irregular |= (self.backslashes.after(stride.equal(b'\\')) & !stride.equal(b'N')) | stride.equal(b'\r');
        }
        let sound = irregular.wrapping_sub(1) & !irregular;
        Marks {
            delimiters: delimiters & sound,
            line_ends: line_ends & !inside & sound,
            quoted_ends: line_ends & inside & sound,
            doubled: doubled & sound,
            bare_ends: self.bare_lines.ends(&stride, breaks, line_ends & !inside & sound),
            quotes,
            padded: (spaces & starts) | (self.spaces.after(spaces) & separators),
            is_regular: irregular == 0,
        }
    }
}
