//! Reads the records of one block, and gathers them into batches of bounded size.

use std::{ops::Range, sync::Arc};

use landfall_core::{Cell, CellKind, LeftOut, RawRow, Reject, RejectCode, Result};

use super::{
    columns::Renames,
    fields::Layout,
    flat,
    reading::Reading,
    tree::{ParseContext, Tree},
};
use crate::{
    contract::Emit,
    envelope::{GIVES_WAY, OWN_PREFIX},
    sparse::{Batch, Fields},
    text::{EncodingCheck, reject},
};

const REJECTS_MAX: usize = 4096;

pub(super) struct Batcher<'a, 'e> {
    text: &'a [u8],
    encoding: EncodingCheck,
    reading: &'a Reading,
    renames: Arc<Renames>,
    emit: &'a mut Emit<'e>,
    tree: Tree,
    layout: Layout,
    fields: Fields,
    batch: Batch,
}

impl<'a, 'e> Batcher<'a, 'e> {
    pub(super) fn new(text: &'a [u8], encoding: EncodingCheck, reading: &'a Reading, emit: &'a mut Emit<'e>) -> Self {
        let (tree, layout, fields, batch) = Default::default();
        Self { text, encoding, reading, renames: reading.renames(), emit, tree, layout, fields, batch }
    }

    /// Reads the element at `element`, or else rejects the text at `record`. Says whether it was read.
    pub(super) fn read(
        &mut self,
        line: u64,
        record: Range<usize>,
        element: Range<usize>,
        around: &ParseContext<'_>,
    ) -> Result<bool> {
        let record = &self.text[record];
        let reject = match simdutf8::basic::from_utf8(&self.text[element]) {
            Ok(element) if self.encoding.passes(record) => match self.tree.read(element, around) {
                Ok(()) => return Ok(true),
                Err(reason) => reject(RejectCode::InvalidXml, reason, line, record),
            },
            _ => self.encoding.reject(line, record),
        };
        self.reject(reject).map(|()| false)
    }

    /// Adds the element that was last read.
    pub(super) fn add(&mut self, line: u64, record: Range<usize>, common: &Fields) -> Result<()> {
        self.layout.columns(&self.tree, &self.renames, &mut self.fields);
        self.add_fields(line, record, common)
    }

    /// Reads and adds a record that is just one element, or else rejects it.
    pub(super) fn read_and_add(
        &mut self,
        line: u64,
        record: Range<usize>,
        around: &ParseContext<'_>,
        common: &Fields,
    ) -> Result<()> {
        let written = &self.text[record.clone()];
        let element = if self.encoding.passes(written) { simdutf8::basic::from_utf8(written).ok() } else { None };
        if self.renames.is_empty()
            && element.and_then(|element| flat::read(element, around, &mut self.fields)).is_some()
        {
            self.add_fields(line, record, common)
        } else if self.read(line, record.clone(), record.clone(), around)? {
            self.add(line, record, common)
        } else {
            Ok(())
        }
    }

    /// A record that holds nothing is skipped, as a delimited row without values is.
    fn add_fields(&mut self, line: u64, record: Range<usize>, common: &Fields) -> Result<()> {
        if self.fields.fields.is_empty() {
            self.skip(None);
            return Ok(());
        }
        let names = &self.reading.common_names;
        if !names.columns.is_empty() && self.fields.prefix_names(OWN_PREFIX, |name| names.has(name)) {
            self.fields.notices.push(GIVES_WAY.to_owned());
        }
        self.fields.extend(common);
        self.fields.check(&self.reading.options.limits, format_args!("the record at line {line}"))?;
        if !self.batch.has_room_for(&self.fields) {
            self.flush()?;
        }
        let record = Cell::new(CellKind::Untyped, record.start, record.len());
        self.batch.add(RawRow { number: line, record }, &self.fields);
        Ok(())
    }

    pub(super) fn skip(&mut self, notice: Option<&String>) {
        self.batch.skipped += 1;
        self.batch.note(notice);
    }

    pub(super) fn keep_left_out(&mut self, left_out: LeftOut) {
        self.batch.left_out.extend(left_out.lines);
    }

    pub(super) fn reject(&mut self, reject: Reject) -> Result<()> {
        self.batch.rejects.push(reject);
        if self.batch.rejects.len() == REJECTS_MAX { self.flush() } else { Ok(()) }
    }

    /// The next batch starts without names, so that sparse ones do not pile up.
    pub(super) fn flush(&mut self) -> Result<()> {
        std::mem::take(&mut self.batch).emit(self.text, self.emit)
    }
}
