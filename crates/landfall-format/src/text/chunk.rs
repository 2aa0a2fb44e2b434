//! Holds the text of one block, and makes the checks that every text format needs on its lines.

use std::{fmt::Write, sync::Arc};

use encoding_rs::{Encoding, UTF_8};
use landfall_core::{Error, Reject, RejectCode, options::ByteSize};

use super::{TextOptions, lines};
use crate::contract::Rewritten;

/// Whole records of a file.
pub(crate) struct Chunk {
    /// The reader's own buffer is handed over, so the text may begin part of the way in.
    pub(super) buffer: Vec<u8>,
    pub(super) start: usize,
    pub(crate) encoding: &'static Encoding,
    pub(crate) first_line: u64,
    pub(crate) lines: u64,
    pub(crate) options: Arc<TextOptions>,
    pub(crate) record_size: ByteSize,
}

impl Chunk {
    #[cfg(test)]
    pub(crate) fn of(text: &[u8], options: Arc<TextOptions>) -> Self {
        let lines = lines::count(text);
        let record_size = ByteSize::mib(1);
        Self { buffer: text.to_vec(), start: 0, encoding: UTF_8, first_line: 1, lines, options, record_size }
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Makes a chunk of just one of this one's records, as it is rewritten. One that is only part of its line keeps
    /// the rest of the line around it.
    pub(crate) fn rewritten(&self, &Rewritten { row, original, text }: &Rewritten<'_>) -> Self {
        let line = (self.first_line..).zip(lines::all(self.text())).find(|(number, _)| *number == row);
        let mut text = match line.and_then(|(_, line)| str::from_utf8(line.of(self.text())).ok()) {
            Some(line) if line.contains(original) => line.replacen(original, text, 1),
            _ => text.to_owned(),
        };
        text.push('\n');
        let lines = lines::count(text.as_bytes());
        let options = Arc::clone(&self.options);
        Self { buffer: text.into_bytes(), start: 0, first_line: row, lines, options, ..*self }
    }

    /// Validates the whole text at once, so that records need a look only if it has a fault.
    pub(crate) fn encoding_check(&self) -> EncodingCheck {
        EncodingCheck::new(self.encoding, self.text())
    }

    /// Returns the error for a line that is longer than [`Self::record_size`].
    pub(crate) fn overlong(&self, line: u64) -> Error {
        overlong(line, self.record_size)
    }
}

pub(super) fn overlong(line: u64, record_size: ByteSize) -> Error {
    Error::file(format!("line {line} is longer than {record_size}; if that is intended, raise limits.record_size"))
}

/// Tells which parts of a text did not fit the file's encoding.
#[derive(Clone, Copy)]
pub(crate) struct EncodingCheck {
    encoding: &'static Encoding,
    all_valid: bool,
}

impl EncodingCheck {
    pub(crate) fn new(encoding: &'static Encoding, text: &[u8]) -> Self {
        Self { encoding, all_valid: fits(encoding, text) }
    }

    #[inline]
    pub(crate) fn passes(self, part: &[u8]) -> bool {
        self.all_valid || fits(self.encoding, part)
    }

    /// Says what is wrong with a part that does not pass, and what to do.
    pub(crate) fn reason(self) -> String {
        // An example would be tried, and most encodings take any bytes and garble them without a word.
        let advice = "find out which encoding the file was written in, and set format.encoding to that";
        format!("some bytes are not valid {}; {advice}", self.encoding.name())
    }

    pub(crate) fn reject(self, row: u64, record: &[u8]) -> Reject {
        reject(RejectCode::InvalidEncoding, self.reason(), row, record)
    }
}

pub(crate) fn reject(code: RejectCode, reason: String, row: u64, bytes: &[u8]) -> Reject {
    Reject::new(row, code, reason, record_text(bytes))
}

/// Spells a record as its reject has it, with any bytes that are not text as `\xNN`.
pub(crate) fn record_text(bytes: &[u8]) -> String {
    let mut record = String::with_capacity(bytes.len());
    for piece in bytes.utf8_chunks() {
        record.push_str(piece.valid());
        for byte in piece.invalid() {
            let _ = write!(record, "\\x{byte:02X}");
        }
    }
    record
}

/// UTF-8 is passed through as it is. In any other encoding, what did not fit has become U+FFFD.
fn fits(encoding: &'static Encoding, text: &[u8]) -> bool {
    if encoding == UTF_8 {
        simdutf8::basic::from_utf8(text).is_ok()
    } else {
        memchr::memmem::find(text, "\u{FFFD}".as_bytes()).is_none()
    }
}
