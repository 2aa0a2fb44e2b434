//! How fields are written, and the scalar splitter that defines what they mean. The vector path must agree with it.
//!
//! A quote opens a field only at the field's start, so `5" pipe` is plain text. It closes the field only before a
//! delimiter or the end of the record. Any other quote within a quoted field is a *stray*, and is kept as text.

use landfall_core::FileLayout;
use memchr::{memchr, memchr2};
use serde_json::Value;

use super::options::Options;
use crate::text::lines::is_blank;

/// The fact that a feed has shown its backslashes to be text.
const PLAIN_BACKSLASHES: &str = "plain_backslashes";

/// The bytes up to this one are control characters, the space and the usual quote, with only `!` among them.
pub(super) const FILLER_MAX: u8 = b'"';

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    /// Never empty.
    pub(super) delimiter: Vec<u8>,
    pub(super) quote: Option<u8>,
    /// The quote itself, where quotes are only doubled.
    pub(super) escape: Option<u8>,
    pub(super) trim: bool,
    pub(super) shown: Shown,
}

/// Which parts of a dialect a key, the file or its feed has shown. The others are only defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Shown {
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
        Self { delimiter: delimiter.to_vec(), quote, escape, trim, shown: Shown::default() }
    }

    /// Writes what has been shown into the layout of a table that has so many columns. Call it once the file has
    /// been read, since its last row may show something.
    pub(super) fn remember(&self, columns: usize, layout: &mut FileLayout) {
        let text = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        for key in ["delimiter", "quote", "escape"] {
            layout.keys.remove(key);
        }
        layout.facts.remove(PLAIN_BACKSLASHES);
        if columns > 1 {
            layout.keys.insert("delimiter".into(), text(&self.delimiter));
        }
        if self.shown.quote {
            layout.keys.insert("quote".into(), text(self.quote.as_slice()));
        }
        if self.shown.escape && self.escape == self.quote {
            layout.facts.insert(PLAIN_BACKSLASHES.into(), true.into());
        } else if self.shown.escape {
            layout.keys.insert("escape".into(), text(self.escape.as_slice()));
        }
    }

    /// The dialect in which to read the top of a file, to see whether it has this layout. A key wins, and what the
    /// feed has not shown is the default. There is none if the layout has one column, and so no delimiter.
    pub(super) fn recall(layout: &FileLayout, options: &Options) -> Option<Self> {
        let key = |name: &str| layout.keys.get(name).and_then(Value::as_str);
        let delimiter = options.delimiter.as_deref().or(key("delimiter")).filter(|text| !text.is_empty())?.as_bytes();
        let character = |name: &str| key(name).map(|text| text.bytes().next());
        let is_usable = |byte: &u8| !delimiter.contains(byte);
        let known_quote = options.quote.or(character("quote"));
        let known_escape = options.escape.or(character("escape"));
        let quote = known_quote.unwrap_or(Some(b'"')).filter(is_usable);
        let escape = known_escape.unwrap_or(quote).filter(is_usable);
        let shown = Shown {
            quote: known_quote.is_some(),
            escape: known_escape.is_some() || layout.facts.contains_key(PLAIN_BACKSLASHES),
        };
        Some(Self { shown, ..Self::new(delimiter, quote, escape, options.trim) })
    }

    /// An escape character other than the quote, such as a backslash.
    #[inline]
    pub(super) fn escape_mark(&self) -> Option<u8> {
        self.escape.filter(|_| self.escape != self.quote)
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

    /// The field, and where the delimiter after it stands or the text ends.
    #[inline]
    fn unquoted(&self, text: &[u8], start: usize) -> (Field, usize) {
        let first = self.delimiter[0];
        let mark = self.escape_mark().unwrap_or(first);
        let (mut at, mut has_escapes) = (start, false);
        // Fields are short, and a plain loop is done with one before `memchr` has started.
        while let Some(&byte) = text.get(at) {
            if byte == first || byte == mark {
                if self.is_delimiter(text, at) {
                    break;
                }
                if self.is_escape(text, at, false) {
                    (at, has_escapes) = (at + 1, true);
                }
            }
            at += 1;
        }
        let end = if self.trim { before_padding(text, start, at) } else { at };
        (Field { start, end, is_quoted: false, has_escapes }, at)
    }

    fn quoted(&self, text: &[u8], start: usize, quote: u8, split: &mut Split) -> (Field, usize) {
        let mut field = Field { start, end: text.len(), is_quoted: true, has_escapes: false };
        let mut at = start;
        while let Some(distance) = memchr2(quote, self.escape.unwrap_or(quote), &text[at..]) {
            at += distance;
            if self.is_escape(text, at, true) {
                (at, field.has_escapes) = (at + 1, true);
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

    /// Whether the byte at `at` makes the next one plain text. Before any other byte, as in `C:\temp` or `\N`, an
    /// escape mark is text itself.
    #[inline]
    fn is_escape(&self, text: &[u8], at: usize, in_quotes: bool) -> bool {
        let (byte, Some(&next)) = (Some(text[at]), text.get(at + 1)) else { return false };
        if byte == self.escape_mark() {
            Some(next) == byte || Some(next) == self.quote || next == self.delimiter[0]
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
            value.push(rest[kept]);
            rest = &rest[kept + 1..];
        }
        value.extend_from_slice(rest);
    }

    /// A quick test that blank lines and rows without values pass, and few others.
    pub(super) fn is_bare(&self, line: &[u8]) -> bool {
        line.iter().all(|byte| *byte <= FILLER_MAX || *byte == self.delimiter[0])
    }

    /// Whether a line is blank or a row without values.
    pub(super) fn is_gap(&self, line: &[u8]) -> bool {
        is_blank(line) || matches!(self.split(line, 0, false, |_| {}), Split { has_values: false, is_open: false, .. })
    }

    /// Whether a line could open a quoted field.
    pub(super) fn has_quote(&self, line: &[u8]) -> bool {
        self.quote.is_some_and(|quote| memchr(quote, line).is_some())
    }
}

#[inline]
pub(super) fn before_padding(text: &[u8], start: usize, mut end: usize) -> usize {
    while end > start && matches!(text[end - 1], b' ' | b'\t') {
        end -= 1;
    }
    end
}
