//! Numbers the rows and rejects of a file, and gathers them into blocks.

use std::{mem, sync::Arc};

use encoding_rs::Encoding;
use landfall_core::{Cell, CellKind, Limits, RawRow, Result};

use super::segment::Segment;
use crate::{
    contract::{Block, Emit, Part},
    producer::Output,
    sparse::{Batch, Fields},
    text::EncodingCheck,
};

/// Segments as written, which make up one record.
#[derive(Default)]
pub(super) struct Written {
    pub(super) text: Vec<u8>,
    pub(super) is_unreadable: bool,
}

impl Written {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.is_unreadable = false;
    }

    /// `remedy` is what to do, other than raise the limit, about a `record` that is too long.
    pub(super) fn add(&mut self, segment: &Segment<'_>, limits: &Limits, record: &str, remedy: &str) -> Result<()> {
        self.text.extend_from_slice(segment.written);
        self.is_unreadable |= !segment.is_readable;
        if self.text.len() > limits.record_size.bytes() {
            let size_max = limits.record_size;
            return Err(
                segment.fault(format!("its {record} is over {size_max}; {remedy}, or raise limits.record_size"))
            );
        }
        Ok(())
    }
}

pub(super) struct Records<'a> {
    pub(super) output: &'a mut Output,
    pub(super) limits: &'a Limits,
    part: Arc<Part>,
    encoding: EncodingCheck,
    block_bytes: usize,
    block: RecordBlock,
    count: u64,
}

#[derive(Default)]
struct RecordBlock {
    text: Vec<u8>,
    batch: Batch,
    reject_bytes: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        part: Part,
        encoding: &'static Encoding,
        limits: &'a Limits,
        block_bytes: usize,
        output: &'a mut Output,
    ) -> Self {
        let part = Arc::new(part);
        let encoding = EncodingCheck::new(encoding, &[]);
        Self { output, limits, part, encoding, block_bytes, block: RecordBlock::default(), count: 0 }
    }

    pub(super) fn encoding_fault(&self) -> String {
        self.encoding.reason()
    }

    /// Adds a row, or a reject if some of the bytes that it comes from did not fit the encoding.
    pub(super) fn add(&mut self, written: &[u8], is_readable: bool, fields: &Fields) -> Result<()> {
        self.count += 1;
        fields.check(self.limits, format_args!("record {}", self.count))?;
        if self.block.lines() > 0 && (self.block.bytes() >= self.block_bytes || !self.block.batch.has_room_for(fields))
        {
            self.output.send(&self.part, Arc::new(mem::take(&mut self.block)))?;
        }
        let RecordBlock { text, batch, reject_bytes } = &mut self.block;
        let written = written.strip_suffix(b"\n").unwrap_or(written);
        if is_readable {
            let record = Cell::new(CellKind::Untyped, text.len(), written.len());
            text.extend_from_slice(written);
            batch.add(RawRow { number: self.count, record }, fields);
        } else {
            let reject = self.encoding.reject(self.count, written);
            *reject_bytes += reject.record.len() + reject.reason.len();
            batch.rejects.push(reject);
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        self.output.send(&self.part, Arc::new(self.block))
    }
}

impl Block for RecordBlock {
    fn bytes(&self) -> usize {
        self.text.len() + self.batch.value_bytes() + self.reject_bytes
    }

    fn lines(&self) -> u64 {
        self.batch.records() as u64
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.batch.emit(&self.text, emit)
    }
}
