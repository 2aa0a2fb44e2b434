//! Turns the scanner's bit masks into lists of the offsets at which fields and lines end.
//!
//! A loop over the bits of a mask ends where the processor cannot foresee it, once for every stride. Lists are written
//! a fixed number of places at a time, and can then be read a row at a time, in loops that always have one length.

use fearless_simd::{Level, Simd, dispatch};

use super::{dialect::Dialect, scanner::Scanner};
use crate::text::masks::STRIDE;

/// A record with more marks than this is left to the scalar reader, which keeps no lists.
const PLACES_MAX: usize = 1 << 17;

/// The marks of some regular text. After the last of `line_ends` there may be those of an unfinished record.
#[derive(Default)]
pub(super) struct Index {
    /// These are the offsets of delimiters and line ends.
    pub(super) field_ends: Places,
    pub(super) line_ends: Places,
    /// These are the offsets of line ends and doubled quotes within quotes.
    pub(super) quoted: Places,
    pub(super) has_quotes: bool,
    pub(super) may_have_padding: bool,
}

#[derive(Default)]
pub(super) struct Places {
    room: Vec<u32>,
    count: usize,
}

impl Places {
    pub(super) fn all(&self) -> &[u32] {
        &self.room[..self.count]
    }

    /// Writes `AT_ONCE` places whether or not there are so many. The next call overwrites the excess.
    #[inline(always)]
    fn add<const AT_ONCE: usize>(&mut self, at: usize, mut mask: u64) {
        let start = self.count;
        self.count += mask.count_ones() as usize;
        if self.room.len() < start + STRIDE {
            self.grow();
        }
        for places in self.room[start..start + STRIDE].as_chunks_mut::<AT_ONCE>().0 {
            for place in places {
                *place = at as u32 + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.room.resize(2 * (self.room.len() + STRIDE), 0);
    }
}

impl Index {
    /// Starts anew with the record at `start`, and goes on to the first line end that is about `bytes` further.
    pub(super) fn scan(&mut self, level: Level, dialect: &Dialect, text: &[u8], start: usize, bytes: usize) {
        dispatch!(level, simd => self.scan_with(simd, dialect, text, start, bytes));
    }

    #[inline(always)]
    fn scan_with<S: Simd>(&mut self, simd: S, dialect: &Dialect, text: &[u8], start: usize, bytes: usize) {
        // Locals stay in registers, where fields of `self` would be reloaded after every store.
        let Self { mut field_ends, mut line_ends, mut quoted, .. } = std::mem::take(self);
        field_ends.count = 0;
        line_ends.count = 0;
        quoted.count = 0;
        let mut scanner = Scanner::new(dialect);
        let mut quotes = 0;
        let mut padded = 0;
        for at in (start..text.len()).step_by(STRIDE) {
            let marks = scanner.next(simd, text, at);
            field_ends.add::<8>(at, marks.delimiters | marks.line_ends);
            line_ends.add::<2>(at, marks.line_ends);
            if marks.doubled | marks.quoted_ends != 0 {
                quoted.add::<2>(at, marks.doubled | marks.quoted_ends);
            }
            quotes |= marks.quotes;
            padded |= marks.padded;
            let is_enough =
                at - start >= bytes && (marks.line_ends != 0 || field_ends.count + quoted.count > PLACES_MAX);
            if is_enough || !marks.is_regular {
                break;
            }
        }
        *self = Self { field_ends, line_ends, quoted, has_quotes: quotes != 0, may_have_padding: padded != 0 };
    }
}
