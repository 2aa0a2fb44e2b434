//! Cuts the lines of an extended log into their values.

use std::ops::Range;

use landfall_core::{Cell, CellKind, RawRow, Reject, RejectCode, Result};
use memchr::{memchr, memchr2};

use super::fields::{Fields, Separator};
use crate::{
    contract::Emit,
    text::{
        Chunk, Syntax, lines, reject,
        spans::{SpanBatch, span},
    },
};

/// IIS reserves room at the end of a log that is open, and fills it with NULs.
pub(super) fn is_filler(line: &[u8]) -> bool {
    line.iter().all(|byte| matches!(byte, 0 | b' ' | 0x1A))
}

/// The place of a value in its line, less any quotes around it.
struct Value {
    place: Range<usize>,
    is_quoted: bool,
}

impl Fields {
    /// Tells whether a line has a value for each field.
    pub(super) fn fit(&self, line: &[u8]) -> bool {
        self.split(line, &mut Vec::new())
    }

    /// Works like [`Self::fit`], and leaves the values in `values`.
    fn split(&self, line: &[u8], values: &mut Vec<Value>) -> bool {
        let mut fits = |separator| {
            split_at(separator, self.has_quotes, line, values);
            values.len() == self.names.len()
        };
        match self.separator {
            Separator::WhiteSpace if line.contains(&b'\t') => {
                // In a line of tabs, spaces are within values, and must not make up for a field that is missing.
                let has_only_stray_tabs = || 2 * memchr::memchr_iter(b'\t', line).count() < self.names.len() - 1;
                fits(Separator::Byte(b'\t')) || (has_only_stray_tabs() && fits(Separator::WhiteSpace))
            }
            separator => fits(separator),
        }
    }

    fn row(&self, text: &[u8], place: Range<usize>, values: &[Value], batch: &mut SpanBatch<'_>) {
        let line = &text[place.clone()];
        for Value { place: within, is_quoted } in values {
            let value = &line[within.clone()];
            let start = place.start + within.start;
            let cell = if !is_quoted && value == self.unset.as_bytes() {
                Cell::NULL
            } else if self.empty.as_ref().is_some_and(|empty| value == empty.as_bytes()) {
                Cell::new(CellKind::String, start, 0)
            } else if *is_quoted && value.contains(&b'"') {
                let from = text.len() + batch.unescaped.len();
                undouble(value, &mut batch.unescaped);
                span(from..text.len() + batch.unescaped.len())
            } else {
                span(start..start + value.len())
            };
            batch.cells.push(cell);
        }
    }

    fn misfit(&self, found: usize, number: u64, line: &[u8]) -> Reject {
        let reason = format!("there are {found} values, but the #Fields above this line names {}", self.names.len());
        reject(RejectCode::FieldCount, reason, number, line)
    }
}

impl Syntax for Fields {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()> {
        let text = chunk.text();
        let encoding = chunk.encoding_check();
        let mut batch = SpanBatch::new(&self.names, text, chunk.lines as usize);
        let mut values = Vec::new();
        for (number, place) in (chunk.first_line..).zip(lines::all(text)) {
            let line = place.of(text);
            if line.len() > chunk.record_size.bytes() {
                return Err(chunk.overlong(number));
            } else if is_filler(line) {
                continue;
            } else if chunk.options.skips(line) {
                batch.skipped += 1;
                continue;
            }
            let outcome = if !encoding.passes(line) {
                Err(encoding.reject(number, line))
            } else if self.split(line, &mut values) {
                self.row(text, place.start..place.end, &values, &mut batch);
                Ok(RawRow { number, record: span(place.start..place.end) })
            } else {
                Err(self.misfit(values.len(), number, line))
            };
            batch.end_record(outcome, emit)?;
        }
        batch.flush(emit)
    }
}

fn split_at(separator: Separator, has_quotes: bool, line: &[u8], values: &mut Vec<Value>) {
    let next_separator = |from: usize| {
        let found = match separator {
            Separator::WhiteSpace => memchr2(b' ', b'\t', &line[from..]),
            Separator::Byte(byte) => memchr(byte, &line[from..]),
        };
        found.map_or(line.len(), |distance| from + distance)
    };
    values.clear();
    let mut start = 0;
    while start <= line.len() {
        let opens = has_quotes && line.get(start) == Some(&b'"');
        // A quote that does not close just before a separator is part of the value.
        let closed = if opens { closing_quote(line, start + 1) } else { None };
        let closed = closed.filter(|quote| next_separator(quote + 1) == quote + 1);
        let end = closed.map_or_else(|| next_separator(start), |quote| quote + 1);
        if closed.is_some() {
            values.push(Value { place: start + 1..end - 1, is_quoted: true });
        } else if start < end || separator != Separator::WhiteSpace {
            values.push(Value { place: start..end, is_quoted: false });
        }
        start = end + 1;
    }
}

/// Returns the first quote from `at` on that is not doubled.
fn closing_quote(line: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &line[at..])?;
        if line.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

fn undouble(value: &[u8], text: &mut Vec<u8>) {
    let mut bytes = value.iter();
    while let Some(byte) = bytes.next() {
        text.push(*byte);
        if *byte == b'"' {
            bytes.next();
        }
    }
}
