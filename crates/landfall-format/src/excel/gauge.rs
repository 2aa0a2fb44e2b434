//! Counts what a parser of markup holds, and stops it at `runtime.memory`.
//!
//! A tokenizer gathers a whole token before it gives it, however long that is. So the gauge also sits in the parser's
//! input, and counts what has been read since the last token.

use std::{
    cell::Cell,
    io::{self, Read},
};

use landfall_core::Result;
use quick_xml::events::Event;

use super::refusal::Allowance;

/// A token is in the tokenizer's buffer, and may be copied once to be decoded and once to be kept.
const TOKEN_COPIES: u64 = 3;

pub(super) struct Gauge {
    allowance: Allowance,
    kept_bytes: Cell<u64>,
    token_bytes: Cell<u64>,
}

impl Gauge {
    pub(super) fn new(allowance: &Allowance) -> Self {
        Self { allowance: allowance.clone(), kept_bytes: Cell::new(0), token_bytes: Cell::new(0) }
    }

    /// Gives a reader that fails once the allowance is used up.
    pub(super) fn watch<R: Read>(&self, input: R) -> Watched<'_, R> {
        Watched { gauge: self, input }
    }

    /// Counts bytes that stay in memory. The next read finds out if they are too many.
    pub(super) fn keep(&self, bytes: usize) {
        self.kept_bytes.set(self.kept_bytes.get().saturating_add(bytes as u64));
    }

    pub(super) fn release(&self, bytes: usize) {
        self.kept_bytes.set(self.kept_bytes.get().saturating_sub(bytes as u64));
    }

    pub(super) fn end_token(&self) {
        self.token_bytes.set(0);
    }

    /// Ends a token of XML, whose parser keeps the name of each open element.
    pub(super) fn end_event(&self, event: &Event<'_>) {
        self.end_token();
        match event {
            Event::Start(tag) => self.keep(tag.name().0.len() + size_of::<usize>()),
            Event::End(tag) => self.release(tag.name().0.len() + size_of::<usize>()),
            _ => {}
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.allowance.hold(self.kept_bytes.get().saturating_add(self.token_bytes.get() * TOKEN_COPIES))
    }
}

pub(super) struct Watched<'a, R> {
    gauge: &'a Gauge,
    input: R,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.gauge.check()?;
        let count = self.input.read(buffer)?;
        self.gauge.token_bytes.set(self.gauge.token_bytes.get() + count as u64);
        Ok(count)
    }
}
