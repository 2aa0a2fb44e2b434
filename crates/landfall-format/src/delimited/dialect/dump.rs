//! Describes the text that databases dump: PostgreSQL's `COPY`, MySQL's `INTO OUTFILE` and their like.
//!
//! One dialect reads them all, since no sequence means different things in two of them. PostgreSQL writes a line end
//! as `\n`, and MySQL as a backslash before a real one.

use landfall_core::options::ByteSize;

use crate::text::{Window, lines::Line};

/// This value of the key `escape` selects the dialect.
pub(in crate::delimited) const NAME: &str = "dump";
pub(in crate::delimited) const NULL: &[u8] = b"\\N";
/// PostgreSQL ends the data with this line.
pub(in crate::delimited) const END: &[u8] = b"\\.";

/// Returns what a backslash and this byte stand for, other than the delimiter, the quote and the backslash itself.
#[inline]
pub(in crate::delimited) fn escaped(byte: u8) -> Option<u8> {
    match byte {
        b'0' => Some(0),
        b'b' => Some(0x08),
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        b'v' => Some(0x0B),
        b'f' => Some(0x0C),
        b'r' => Some(b'\r'),
        b'Z' => Some(0x1A),
        b'\n' | b'\r' | b'"' | b'\'' => Some(byte),
        _ => None,
    }
}

/// Tells whether a text ends in a backslash that is not itself escaped.
pub(in crate::delimited) fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// Returns a line together with those that escapes join to it, and their number, or `None` if more text is needed. The
/// joining stops once the lines are longer than a record may be.
pub(in crate::delimited) fn joined(window: Window<'_>, first: Line, record_size: ByteSize) -> Option<(Line, u64)> {
    let text = window.text;
    let mut last = first;
    let mut lines = 1;
    while last.end - first.start <= record_size.bytes() {
        let is_escaped = ends_in_escape(last.of(text));
        // MySQL escapes only the second half of a CRLF within a value.
        let ends_in_return = text[last.end..last.next] == *b"\r";
        if last.next == text.len() {
            if (is_escaped || ends_in_return) && !window.is_final {
                return None;
            }
            break;
        }
        if !(is_escaped || (ends_in_return && text[last.next..].starts_with(b"\\\n"))) {
            break;
        }
        last = Line::at(text, last.next);
        lines += 1;
    }
    Some((Line { start: first.start, ..last }, lines))
}
