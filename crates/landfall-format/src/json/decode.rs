//! Turns the lines of a block into records.

use landfall_core::{Limits, RawRow, Reject, RejectCode, Result};

use super::{
    batch::Batch,
    tokenizer::{Fault, Member, Tokenizer},
};
use crate::{
    contract::Emit,
    text::{
        Chunk, EncodingCheck,
        lines::{self, Line},
        reject,
        spans::span,
    },
};

pub(super) fn decode(chunk: &Chunk, limits: &Limits, emit: &mut Emit<'_>) -> Result<()> {
    let text = chunk.text();
    let encoding = chunk.encoding_check();
    let mut reader = LineReader {
        text,
        tokenizer: Tokenizer::new(text, 0, limits.nesting),
        members: Vec::new(),
        batch: Batch::new(text, limits.columns, emit),
    };
    for (line, number) in lines::all(text).zip(chunk.first_line..) {
        match screen(chunk, encoding, line.of(text), number)? {
            Screened::Blank => {}
            Screened::Skipped => reader.batch.skip(),
            Screened::Rejected(reject) => reader.batch.reject(*reject)?,
            Screened::Text => {
                if let Err(fault) = reader.read(line, number)? {
                    let at = reader.tokenizer.at - line.start;
                    reader.batch.reject(invalid_line(fault, at, line.of(text), number, limits))?;
                }
            }
        }
    }
    reader.batch.flush()
}

/// What can be said of a line before it is parsed.
pub(super) enum Screened {
    Blank,
    Skipped,
    Rejected(Box<Reject>),
    Text,
}

#[inline(always)]
pub(super) fn screen(chunk: &Chunk, encoding: EncodingCheck, line: &[u8], number: u64) -> Result<Screened> {
    if line.len() > chunk.record_size.bytes() {
        Err(chunk.overlong(number))
    } else if lines::is_blank(line.trim_ascii_start()) {
        Ok(Screened::Blank)
    } else if chunk.options.skips(line) {
        Ok(Screened::Skipped)
    } else if !encoding.passes(line) {
        Ok(Screened::Rejected(Box::new(encoding.reject(number, line))))
    } else {
        Ok(Screened::Text)
    }
}

/// Returns the reject for a line with a fault `at` bytes in.
pub(super) fn invalid_line(fault: Fault, at: usize, line: &[u8], number: u64, limits: &Limits) -> Reject {
    let place = format!("character {}", String::from_utf8_lossy(&line[..at]).chars().count() + 1);
    reject(RejectCode::InvalidJson, fault.explain(&place, "line", limits), number, line)
}

struct LineReader<'a, 'e> {
    text: &'a [u8],
    tokenizer: Tokenizer<'a>,
    members: Vec<Member>,
    batch: Batch<'a, 'e>,
}

impl LineReader<'_, '_> {
    /// Adds the records of a line, or none of them if it has a fault.
    fn read(&mut self, line: Line, number: u64) -> Result<Result<(), Fault>> {
        if self.batch.add_expected(row(number, line.start, line.end), &mut self.tokenizer) {
            return Ok(Ok(()));
        }
        self.tokenizer.reset(&self.text[..line.end], line.start);
        if self.tokenizer.peek() == Some(b'[') {
            return self.read_array(number);
        }
        let outcome = self.read_members().and_then(|()| self.tokenizer.finish());
        if outcome.is_ok() {
            self.batch.add(row(number, line.start, line.end), &self.members)?;
            self.batch.expect_like(&self.members);
        }
        Ok(outcome)
    }

    /// The array is validated first, so that its elements need not all be held until its end is seen.
    fn read_array(&mut self, number: u64) -> Result<Result<(), Fault>> {
        let start = self.tokenizer.at;
        if let Err(fault) = self.tokenizer.value(0).and_then(|_| self.tokenizer.finish()) {
            return Ok(Err(fault));
        }
        self.tokenizer.at = start;
        let mut has_next = self.tokenizer.enter(b']');
        if !has_next {
            self.batch.skip();
        }
        while has_next {
            self.tokenizer.peek();
            let start = self.tokenizer.at;
            if let Err(fault) = self.read_members() {
                return Ok(Err(fault));
            }
            self.batch.add(row(number, start, self.tokenizer.at), &self.members)?;
            has_next = self.tokenizer.has_next(b']') == Ok(true);
        }
        Ok(Ok(()))
    }

    fn read_members(&mut self) -> Result<(), Fault> {
        self.tokenizer.members(0, &mut self.members)
    }
}

#[inline(always)]
fn row(number: u64, start: usize, end: usize) -> RawRow {
    RawRow { number, record: span(start..end) }
}
