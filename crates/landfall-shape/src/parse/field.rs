//! A field is a cell's text together with the bytes after it, so that it can be read a word at a time.

use landfall_core::{Cell, RawBatch};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<'a> {
    /// This slice runs from the start of the text to the end of its buffer.
    onward: &'a [u8],
    len: usize,
}

impl<'a> Field<'a> {
    /// Makes a field of the first `len` bytes of `onward`.
    #[inline]
    pub fn new(onward: &'a [u8], len: usize) -> Self {
        Self { onward, len }
    }

    #[inline]
    pub fn of(batch: &RawBatch<'a>, cell: Cell) -> Self {
        match batch.text.get(cell.start()..) {
            Some(onward) if onward.len() >= cell.len() => Self::new(onward, cell.len()),
            _ => Self::new(batch.bytes(cell), cell.len()),
        }
    }

    #[inline]
    pub fn text(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    /// Returns the first `N` bytes, if the buffer has that many. Bytes past the text mean nothing.
    #[inline]
    pub fn window<const N: usize>(self) -> Option<&'a [u8; N]> {
        self.onward.first_chunk()
    }

    /// Reads eight bytes from `start` as a little-endian word. Bytes past the text mean nothing.
    #[inline]
    pub fn word(self, start: usize) -> u64 {
        match self.onward.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => self.last_word(start),
        }
    }

    #[cold]
    fn last_word(self, start: usize) -> u64 {
        self.onward.iter().skip(start).rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
}
