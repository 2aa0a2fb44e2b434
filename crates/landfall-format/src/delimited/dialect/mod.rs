//! A dialect says how fields are written. The scalar splitter here defines what they mean, and the vector path must
//! agree with it.
//!
//! A quote opens a field only at the field's start, so `5" pipe` is plain text. It closes the field only before a
//! delimiter or the end of the record. Any other quote within a quoted field is a *stray*, and is kept as text.
//!
//! `="01234"`, with which exporters keep a spreadsheet from taking text for a number, is a quoted field too.

pub(super) mod dump;
mod memory;
pub(super) mod ruled;

use std::sync::{Arc, OnceLock};

use memchr::{memchr, memchr2, memchr3};

use crate::text::lines::is_blank;

/// The bytes up to this one are control characters, the space and the usual quote, with only `!` among them.
pub(super) const FILLER_MAX: u8 = b'"';

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Dialect {
    /// The delimiter is never empty.
    pub(super) delimiter: Vec<u8>,
    pub(super) quote: Option<u8>,
    /// The escape is the quote itself where quotes are only doubled.
    pub(super) escape: Option<u8>,
    pub(super) trim: bool,
    /// The escape is a backslash, which acts as it does in a [`dump`].
    pub(super) is_dump: bool,
    /// The table is drawn with bars and rules, as [`ruled`] describes.
    pub(super) is_ruled: bool,
    pub(super) shown: Confirmed,
    /// A later part of the file may put a dialect here to replace this one. All text before that part reads the same in
    /// both, so it does not matter which of them decodes an earlier block.
    pub(super) successor: Option<Arc<OnceLock<Self>>>,
}

/// The parts of a dialect that a key, the file or its feed has confirmed. The others are only defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Confirmed {
    pub(super) quote: bool,
    pub(super) escape: bool,
}

/// A value's place in a text, without its quotes or padding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) is_quoted: bool,
    pub(super) has_escapes: bool,
}

/// What splitting a text found.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Split {
    pub(super) fields: usize,
    /// The text ends within a quoted field.
    pub(super) is_open: bool,
    pub(super) has_stray: bool,
    pub(super) has_values: bool,
}

impl Dialect {
    pub(super) fn new(delimiter: &[u8], quote: Option<u8>, escape: Option<u8>, trim: bool) -> Self {
        Self { delimiter: delimiter.to_vec(), quote, escape, trim, ..Self::default() }
    }

    /// Returns the dialect as far as the file has shown it by now.
    pub(super) fn latest(&self) -> &Self {
        self.successor.as_ref().and_then(|successor| successor.get()).map_or(self, Self::latest)
    }

    /// Tells whether both give every text the same values.
    pub(super) fn reads_as(&self, other: &Self) -> bool {
        let marks = |it: &Self| (it.quote, it.escape, it.trim, it.is_dump, it.is_ruled);
        self.delimiter == other.delimiter && marks(self) == marks(other)
    }

    /// Returns the value of the key `escape` that names this dialect.
    pub(super) fn escape_key(&self) -> String {
        if self.is_dump { dump::NAME.to_owned() } else { String::from_utf8_lossy(self.escape.as_slice()).into_owned() }
    }

    /// Returns an escape character other than the quote, such as a backslash.
    #[inline]
    pub(super) fn escape_mark(&self) -> Option<u8> {
        if self.escape == self.quote { None } else { self.escape }
    }

    /// Splits `text[start..]`, which `continues` a quoted field or else begins a record.
    #[inline]
    pub(super) fn split(&self, text: &[u8], start: usize, continues: bool, mut found: impl FnMut(Field)) -> Split {
        let mut split = Split::default();
        let mut at = start;
        loop {
            if self.trim && !(continues && split.fields == 0) {
                at = self.after_padding(text, at);
            }
            let (field, stop) = match self.quote {
                Some(quote) if continues && split.fields == 0 => self.quoted(text, at, quote, &mut split),
                Some(quote) if text.get(at) == Some(&quote) => self.quoted(text, at + 1, quote, &mut split),
                Some(b'"') if text.get(at) == Some(&b'=') => {
                    self.formula(text, at).unwrap_or_else(|| self.unquoted(text, at))
                }
                _ => self.unquoted(text, at),
            };
            split.fields += 1;
            split.has_values |= field.start < field.end;
            found(field);
            if stop == text.len() {
                return split;
            }
            at = stop + self.delimiter.len();
        }
    }

    /// Returns the field, and where the delimiter after it stands or the text ends.
    #[inline]
    fn unquoted(&self, text: &[u8], start: usize) -> (Field, usize) {
        let first = self.delimiter[0];
        let mark = self.escape_mark().unwrap_or(first);
        let mut at = start;
        let mut after_escapes = start;
        // Fields are short, and a plain loop is done with one before `memchr` has started.
        while let Some(&byte) = text.get(at) {
            if byte == first || byte == mark {
                if self.is_delimiter(text, at) {
                    break;
                }
                if self.is_escape(text, at, false) {
                    at += 1;
                    after_escapes = at + 1;
                }
            }
            at += 1;
        }
        // An escaped tab is no padding.
        let end = if self.trim { before_padding(text, after_escapes, at) } else { at };
        (Field { start, end, is_quoted: false, has_escapes: after_escapes > start }, at)
    }

    /// Returns the field at `at`, if all of it is a formula such as `="01234"`.
    #[inline(never)]
    fn formula(&self, text: &[u8], at: usize) -> Option<(Field, usize)> {
        let start = at + 2;
        if !self.is_formula_start(text, start) {
            return None;
        }
        let end = start + memchr3(b'"', b'\n', b'\r', &text[start..])?;
        let stop = self.after_padding(text, end + 1);
        let is_whole = text[end] == b'"' && (stop == text.len() || self.is_delimiter(text, stop));
        is_whole.then_some((Field { start, end, is_quoted: true, has_escapes: false }, stop))
    }

    /// Tells whether the quoted value that begins at `start` is that of a formula.
    #[inline]
    pub(super) fn is_formula_start(&self, text: &[u8], start: usize) -> bool {
        text.get(..start).is_some_and(|before| before.ends_with(b"=\"")) && !self.delimiter.contains(&b'=')
    }

    fn quoted(&self, text: &[u8], start: usize, quote: u8, split: &mut Split) -> (Field, usize) {
        let mut field = Field { start, end: text.len(), is_quoted: true, has_escapes: false };
        let mut at = start;
        while let Some(distance) = memchr2(quote, self.escape.unwrap_or(quote), &text[at..]) {
            at += distance;
            if self.is_escape(text, at, true) {
                at += 1;
                field.has_escapes = true;
            } else if text[at] == quote {
                let stop = self.after_padding(text, at + 1);
                if stop == text.len() || self.is_delimiter(text, stop) {
                    return (Field { end: at, ..field }, stop);
                }
                split.has_stray = true;
            }
            at += 1;
        }
        split.is_open = true;
        (field, text.len())
    }

    /// Tells whether the byte at `at` makes the next one plain text. Before any other byte, as in `C:\temp` or `\N`, an
    /// escape mark is text itself, unless that byte has a meaning in a dump.
    #[inline]
    fn is_escape(&self, text: &[u8], at: usize, in_quotes: bool) -> bool {
        let (byte, Some(&next)) = (Some(text[at]), text.get(at + 1)) else { return false };
        if byte == self.escape_mark() {
            let is_special = Some(next) == byte || Some(next) == self.quote || next == self.delimiter[0];
            is_special || (self.is_dump && dump::escaped(next).is_some())
        } else {
            in_quotes && self.escape.is_some() && byte == self.quote && Some(next) == byte
        }
    }

    #[inline]
    fn is_delimiter(&self, text: &[u8], at: usize) -> bool {
        text[at] == self.delimiter[0] && (self.delimiter.len() == 1 || text[at..].starts_with(&self.delimiter))
    }

    #[inline]
    pub(super) fn after_padding(&self, text: &[u8], mut at: usize) -> usize {
        while matches!(text.get(at), Some(b' ' | b'\t')) && !self.is_delimiter(text, at) {
            at += 1;
        }
        at
    }

    /// Appends the value of a field that has escapes.
    pub(super) fn unescape(&self, text: &[u8], field: Field, value: &mut Vec<u8>) {
        let mut rest = &text[field.start..field.end];
        let escape = self.escape.unwrap_or_default();
        while let Some(at) = memchr2(self.quote.unwrap_or(escape), escape, rest) {
            let kept = at + usize::from(self.is_escape(rest, at, field.is_quoted));
            value.extend_from_slice(&rest[..at]);
            let meant = if self.is_dump && kept > at { dump::escaped(rest[kept]) } else { None };
            value.push(meant.unwrap_or(rest[kept]));
            rest = &rest[kept + 1..];
        }
        value.extend_from_slice(rest);
    }

    /// Tests quickly whether a line may be blank or a row without values. Few other lines pass.
    pub(super) fn is_bare(&self, line: &[u8]) -> bool {
        line.iter().all(|byte| *byte <= FILLER_MAX || *byte == self.delimiter[0])
    }

    /// Tells whether a line is blank or a row without values.
    pub(super) fn is_gap(&self, line: &[u8]) -> bool {
        is_blank(line) || matches!(self.split(line, 0, false, |_| {}), Split { has_values: false, is_open: false, .. })
    }

    /// Tells whether a record in this text could have several lines.
    pub(super) fn may_join_lines(&self, text: &[u8]) -> bool {
        self.is_dump || self.quote.is_some_and(|quote| memchr(quote, text).is_some())
    }
}

#[inline]
pub(super) fn before_padding(text: &[u8], start: usize, mut end: usize) -> usize {
    while end > start && matches!(text[end - 1], b' ' | b'\t') {
        end -= 1;
    }
    end
}
