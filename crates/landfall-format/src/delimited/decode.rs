//! Turns a block into batches: regular rows through the scanner, and every other record through the scalar reader.

use fearless_simd::Level;
use landfall_core::{Cell, LeftOutAs, LeftOutLine, RawBatch, RawRow, Reject, Result};

use super::{
    cells::{RegularRow, cell},
    dialect::Split,
    fault::{self, Widths},
    index::Index,
    record::{Content, Records, Rules},
};
use crate::{
    contract::{BATCH_CELLS_MAX, BATCH_ROWS_MAX, Emit},
    text::{
        Chunk, EncodingCheck, Window,
        lines::{after_line_end, is_blank},
        masks::STRIDE,
        reject,
        repeats::HeaderLines,
        spans::span,
    },
};

/// The index of this much text stays in the nearest cache.
const INDEXED_BYTES_MAX: usize = 8 << 10;

pub(super) struct BlockReader<'a> {
    chunk: &'a Chunk,
    names: &'a [String],
    widths: Widths,
    header: &'a HeaderLines,
    records: Records<'a>,
    encoding: EncodingCheck,
    /// The next record starts at this offset, on the line that the next field gives.
    at: usize,
    line: u64,
    rows_max: usize,
    cells: Vec<Cell>,
    unescaped: Vec<u8>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    skipped: u64,
    left_out: Vec<LeftOutLine>,
    notices: Vec<String>,
}

impl<'a> BlockReader<'a> {
    pub(super) fn new(rules: Rules<'a>, names: &'a [String], header: &'a HeaderLines, chunk: &'a Chunk) -> Self {
        let rows_max = (BATCH_CELLS_MAX / names.len().max(1)).clamp(1, BATCH_ROWS_MAX);
        let rows_expected = rows_max.min(chunk.lines as usize);
        Self {
            chunk,
            names,
            widths: Widths { columns: names.len(), of_rows: None },
            header,
            records: Records::new(rules, Window { text: chunk.text(), is_final: true }),
            encoding: chunk.encoding_check(),
            at: 0,
            line: chunk.first_line,
            rows_max,
            cells: Vec::with_capacity(rows_expected * names.len()),
            unescaped: Vec::new(),
            rows: Vec::with_capacity(rows_expected),
            rejects: Vec::new(),
            skipped: 0,
            left_out: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// Tells the decoder the number of fields in the first rows, if that is not the table's, so that its advice can
    /// allow for it.
    pub(super) fn knowing(mut self, other_width: Option<usize>) -> Self {
        self.widths.of_rows = other_width;
        self
    }

    /// With no `level` of vector instructions, every record goes through the scalar reader. The batches hold the same
    /// either way.
    pub(super) fn decode(mut self, level: Option<Level>, emit: &mut Emit<'_>) -> Result<()> {
        let end = self.chunk.text().len();
        let mut index = Index::default();
        let can_scan = self.records.rules.dialect.delimiter.len() == 1 && !self.names.is_empty();
        let level = if can_scan { level } else { None };
        while self.at < end {
            if let Some(level) = level {
                self.read_regular_rows(level, &mut index);
            }
            if self.at < end && self.has_room() {
                self.read_any_record()?;
            }
            if self.at == end || !self.has_room() {
                self.flush(emit)?;
            }
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.rows.len() + self.rejects.len() < self.rows_max
    }

    /// Reads rows until the batch is full or a record needs a closer look.
    fn read_regular_rows(&mut self, level: Level, index: &mut Index) {
        // Indexing beyond an irregular record is wasted, so the stretches begin short.
        let mut bytes = STRIDE;
        loop {
            index.scan(level, self.records.rules.dialect, self.chunk.text(), self.at, bytes);
            let taken = self.take_rows(index);
            if taken == 0 || taken < index.line_ends.all().len() {
                return;
            }
            bytes = INDEXED_BYTES_MAX.min(bytes * 4);
        }
    }

    /// Returns how many of the indexed records were plain rows, up to the first that was not.
    fn take_rows(&mut self, index: &Index) -> usize {
        let text = self.chunk.text();
        let width = self.names.len();
        let rules = &self.records.rules;
        let record_size = self.chunk.record_size.bytes();
        let mut quoted = index.quoted.all();
        let rows_before = self.rows.len();
        let room = self.rows_max - self.rejects.len() - self.rows.len();
        let records = index.field_ends.all().chunks_exact(width).zip(index.line_ends.all()).take(room);
        self.cells.resize((rows_before + records.len()) * width, Cell::NULL);
        for ((ends, line_end), cells) in records.zip(self.cells[rows_before * width..].chunks_exact_mut(width)) {
            if ends[width - 1] != *line_end {
                break;
            }
            let row = RegularRow { dialect: rules.dialect, text, start: self.at, ends };
            let end = *line_end as usize;
            row.split(index.has_quotes, cells);
            if index.may_have_padding && rules.dialect.trim {
                row.trim(cells);
            }
            let (own, later) = quoted.split_at(quoted.iter().take_while(|at| *at < line_end).count());
            let lines = if own.is_empty() { 1 } else { 1 + row.undouble(own, cells, &mut self.unescaped) };
            let record = &text[self.at..end];
            let is_plain_row = record.len() <= record_size
                && cells.iter().any(|cell| !cell.is_empty())
                && !is_blank(record)
                && self.encoding.passes(record)
                && !(if lines == 1 { rules.leaves_out(record) } else { rules.leaves_out_first(record) })
                && !self.header.holds(record);
            if !is_plain_row {
                break;
            }
            self.rows.push(RawRow { number: self.line, record: span(self.at..end) });
            self.at = after_line_end(text, end);
            self.line += lines;
            quoted = later;
        }
        self.cells.truncate(self.rows.len() * width);
        self.rows.len() - rows_before
    }

    fn read_any_record(&mut self) -> Result<()> {
        let text = self.chunk.text();
        let record = self.records.read(self.at).expect("a final window needs no more text");
        let written = record.span.of(text);
        let number = self.line;
        if written.len() > self.chunk.record_size.bytes() {
            return Err(self.chunk.overlong(number));
        }
        self.at = record.span.next;
        self.line = number + record.lines;
        match record.content {
            Content::Blank => {}
            Content::Fields(Split { has_values: false, is_open: false, .. }) => self.skipped += 1,
            Content::LeftOut => {
                self.leave_out(LeftOutLine::new(number, self.records.rules.reason_for(written), written))
            }
            Content::Fields(_) if self.header.holds(written) => {
                self.leave_out(LeftOutLine::new(number, LeftOutAs::Header, written));
                if number > self.header.named_until {
                    self.notices.resize_with(1, || HeaderLines::NOTICE.to_owned());
                }
            }
            Content::Fields(_) if !self.encoding.passes(written) => {
                self.rejects.push(self.encoding.reject(number, written));
            }
            Content::Fields(split) => match fault::of(&self.records.rules, self.widths, written, split) {
                Some((code, reason)) => self.rejects.push(reject(code, reason, number, written)),
                None => {
                    let dialect = self.records.rules.dialect;
                    let fields = self.records.fields.iter();
                    self.cells.extend(fields.map(|field| cell(dialect, text, *field, &mut self.unescaped)));
                    self.rows.push(RawRow { number, record: span(record.span.start..record.span.end) });
                    self.cells.resize(self.rows.len() * self.names.len(), Cell::NULL);
                }
            },
        }
        Ok(())
    }

    fn leave_out(&mut self, line: LeftOutLine) {
        self.skipped += 1;
        self.left_out.push(line);
    }

    fn flush(&mut self, emit: &mut Emit<'_>) -> Result<()> {
        if self.rows.is_empty() && self.rejects.is_empty() && self.skipped == 0 {
            return Ok(());
        }
        emit(&RawBatch {
            names: self.names,
            text: self.chunk.text(),
            unescaped: &self.unescaped,
            cells: &self.cells,
            arrays: &[],
            rows: &self.rows,
            rejects: &self.rejects,
            skipped: std::mem::take(&mut self.skipped),
            left_out: &self.left_out,
            notices: &self.notices,
        })?;
        self.cells.clear();
        self.unescaped.clear();
        self.rows.clear();
        self.rejects.clear();
        self.left_out.clear();
        self.notices.clear();
        Ok(())
    }
}
