//! Takes spaces, padding and quotes off a field. What is left is always one span of it.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use landfall_core::Cell;

use crate::text::{
    masks::{STRIDE, Stride},
    spans::span,
};

/// What is trimmed from a field. The padding and the quote are each one character, or none.
#[derive(Debug)]
pub(super) struct Trim {
    spaces: bool,
    padding: String,
    quote: String,
}

impl Trim {
    /// Spaces that are the padding come off only if both keys agree, so that either one is enough to keep them.
    pub(super) fn new(trim: bool, padding: String, keep_padding: bool, quote: String) -> Self {
        let is_blank = matches!(padding.as_str(), " " | "\t");
        let padding = if keep_padding || is_blank { String::new() } else { padding };
        Self { spaces: trim && !(keep_padding && is_blank), padding, quote }
    }
}

/// Trims the fields of one text, which is valid UTF-8 wherever it is asked.
pub(super) struct Trimmer<'a> {
    trim: &'a Trim,
    text: &'a [u8],
    has_marks: bool,
    pub(super) is_ascii: bool,
    /// This has a bit for each byte that is neither a space nor a tab. With it a field is trimmed without a loop, whose
    /// end the processor could not foresee.
    filled: Vec<u8>,
}

impl<'a> Trimmer<'a> {
    pub(super) fn new(trim: &'a Trim, text: &'a [u8]) -> Self {
        let mut filled = Vec::with_capacity(text.len() / 8 + 16);
        let mut is_ascii = true;
        dispatch!(Level::new(), simd => for at in (0..text.len()).step_by(STRIDE) {
            let stride = Stride::load(simd, text, at);
            is_ascii &= stride.at_most(0x7F).trailing_ones() as usize >= STRIDE.min(text.len() - at);
            filled.extend_from_slice(&(!(stride.equal(b' ') | stride.equal(b'\t'))).to_le_bytes());
        });
        filled.extend([0; 8]);
        Self { trim, text, has_marks: !trim.padding.is_empty() || !trim.quote.is_empty(), is_ascii, filled }
    }

    #[inline(never)]
    pub(super) fn value(&self, field: Range<usize>) -> Range<usize> {
        let field = self.without_spaces(field);
        if self.has_marks { self.without_marks(field) } else { field }
    }

    /// Sets each of `cells` to the value of the next field, from `start` on, and returns where the last one ends.
    #[inline(always)]
    pub(super) fn cut(&self, mut start: usize, widths: &[usize], cells: &mut [Cell]) -> usize {
        let is_plain = self.trim.spaces && !self.has_marks;
        let filled = &self.filled[..];
        for (cell, width) in cells.iter_mut().zip(widths) {
            let field = start..start + width;
            start = field.end;
            *cell = span(match narrow_without_spaces(filled, &field) {
                Some(value) if is_plain => value,
                _ => self.value(field),
            });
        }
        start
    }

    #[inline(always)]
    fn without_spaces(&self, field: Range<usize>) -> Range<usize> {
        if !self.trim.spaces {
            return field;
        }
        narrow_without_spaces(&self.filled, &field).unwrap_or_else(|| self.wide_without_spaces(field))
    }

    fn wide_without_spaces(&self, field: Range<usize>) -> Range<usize> {
        let is_filled = |byte: &u8| !matches!(byte, b' ' | b'\t');
        let start = field.start;
        let bytes = &self.text[field];
        let after_last = bytes.iter().rposition(is_filled).map_or(0, |last| last + 1);
        start + bytes[..after_last].iter().position(is_filled).unwrap_or(0)..start + after_last
    }

    fn without_marks(&self, field: Range<usize>) -> Range<usize> {
        let field = self.without_spaces(self.without_padding(field));
        let value = &self.text[field.clone()];
        let quote = self.trim.quote.as_bytes();
        let is_wrapped = !quote.is_empty() && value.strip_prefix(quote).is_some_and(|rest| rest.ends_with(quote));
        if is_wrapped { field.start + quote.len()..field.end - quote.len() } else { field }
    }

    fn without_padding(&self, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        match self.trim.padding.as_bytes() {
            [] => {}
            // Zeros at the end of a number are part of it, and so is the one of `0` or `0.5`.
            b"0" => {
                while matches!(self.text[start..end], [b'0', next, ..] if !matches!(next, b'.' | b',')) {
                    start += 1;
                }
            }
            padding => {
                while self.text[start..end].starts_with(padding) {
                    start += padding.len();
                }
                while self.text[start..end].ends_with(padding) {
                    end -= padding.len();
                }
            }
        }
        start..end
    }
}

/// Trims a field whose bits of `filled` fit in one word, wherever in a byte they begin.
#[inline(always)]
fn narrow_without_spaces(filled: &[u8], &Range { start, end }: &Range<usize>) -> Option<Range<usize>> {
    const FIELD_BYTES_MAX: usize = 56;
    let word = filled.get(start / 8..start / 8 + 8)?.first_chunk()?;
    if end - start > FIELD_BYTES_MAX {
        return None;
    }
    let bits = u64::from_le_bytes(*word) >> (start % 8) & ((1 << (end - start)) - 1);
    let after_last = 64 - bits.leading_zeros() as usize;
    Some(start + after_last.min(bits.trailing_zeros() as usize)..start + after_last)
}
