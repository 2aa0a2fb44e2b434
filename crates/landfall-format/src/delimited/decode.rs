//! Turns a block into batches: regular rows through the scanner, and every other record through the scalar reader.

use landfall_core::{Cell, CellKind, RawBatch, RawRow, Reject, RejectCode, Result};

use super::{
    dialect::{Dialect, Field, Split, before_padding},
    record::{Content, Records, Rules},
    scanner::Scanner,
};
use crate::{
    Emit,
    contract::BATCH_CELLS_MAX,
    text::{
        Chunk, EncodingCheck, Window,
        lines::{after_line_end, is_blank},
        masks::STRIDE,
        reject,
        repeats::HeaderLines,
    },
};

pub(super) struct BlockReader<'a> {
    chunk: &'a Chunk,
    names: &'a [String],
    header: &'a HeaderLines,
    records: Records<'a>,
    encoding: EncodingCheck,
    /// The start of the next record, and its line.
    at: usize,
    line: u64,
    rows_max: usize,
    cells: Vec<Cell>,
    unescaped: Vec<u8>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    skipped: u64,
    notices: Vec<String>,
}

impl<'a> BlockReader<'a> {
    pub(super) fn new(rules: Rules<'a>, names: &'a [String], header: &'a HeaderLines, chunk: &'a Chunk) -> Self {
        let rows_max = (BATCH_CELLS_MAX / names.len().max(1)).max(1);
        let rows_expected = rows_max.min(chunk.lines as usize);
        Self {
            chunk,
            names,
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
            notices: Vec::new(),
        }
    }

    /// Without `use_scanner`, every record goes through the scalar reader. The batches hold the same either way.
    pub(super) fn decode(mut self, use_scanner: bool, emit: &mut Emit<'_>) -> Result<()> {
        let end = self.chunk.text().len();
        while self.at < end {
            if use_scanner {
                self.read_regular_rows();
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
    fn read_regular_rows(&mut self) {
        let (text, width, rules) = (self.chunk.text(), self.names.len(), &self.records.rules);
        let (dialect, record_size) = (rules.dialect, self.chunk.record_size.bytes());
        let rows_max = self.rows_max - self.rejects.len();
        let quote = dialect.quote.map_or(u16::MAX, u16::from);
        // Locals stay in registers, where fields of `self` would be reloaded after every store.
        let (mut cells, mut start, mut is_doubled) = (std::mem::take(&mut self.cells), self.at, false);
        let (mut row_full, mut lines) = (cells.len() + width, 1);
        let mut scanner = Scanner::new(dialect);
        'strides: for at in (self.at..text.len()).step_by(STRIDE) {
            let marks = scanner.next(text, at);
            let within_field = marks.doubled | marks.quoted_ends;
            let mut pending = marks.delimiters | marks.line_ends | within_field;
            while pending != 0 {
                let (end, bit) = (at + pending.trailing_zeros() as usize, pending & pending.wrapping_neg());
                pending ^= bit;
                if within_field & bit != 0 {
                    is_doubled |= marks.doubled & bit != 0;
                    lines += u64::from(marks.quoted_ends & bit != 0);
                    continue;
                }
                let (first, last) = (text[start], text[end.saturating_sub(1)]);
                let quotes = usize::from(u16::from(first) == quote);
                cells.push(if is_doubled | ((first.min(last) <= b' ') & (start < end)) {
                    unusual_cell(dialect, text, start, end, std::mem::take(&mut is_doubled), &mut self.unescaped)
                } else {
                    Cell::new(CellKind::Untyped, start + quotes, end - start - 2 * quotes)
                });
                start = end + 1;
                if marks.line_ends & bit == 0 {
                    continue;
                }
                let record = &text[self.at..end];
                let is_plain_row = cells.len() == row_full
                    && record.len() <= record_size
                    && cells[row_full - width..].iter().any(|cell| !cell.is_empty())
                    && !is_blank(record)
                    && self.encoding.passes(record)
                    && !(if lines == 1 { rules.leaves_out(record) } else { rules.leaves_out_first(record) })
                    && !self.header.holds(record);
                if !is_plain_row {
                    break 'strides;
                }
                self.rows.push(RawRow { number: self.line, record: span(self.at, end) });
                start = after_line_end(text, end);
                (self.at, self.line, row_full) =
                    (start, self.line + std::mem::replace(&mut lines, 1), row_full + width);
                if self.rows.len() == rows_max {
                    break 'strides;
                }
            }
            if !marks.is_regular || cells.len() > row_full {
                break;
            }
        }
        cells.truncate(row_full - width);
        self.cells = cells;
    }

    fn read_any_record(&mut self) -> Result<()> {
        let text = self.chunk.text();
        let record = self.records.read(self.at).expect("a final window needs no more text");
        let (written, number) = (record.span.of(text), self.line);
        if written.len() > self.chunk.record_size.bytes() {
            return Err(self.chunk.overlong(number));
        }
        (self.at, self.line) = (record.span.next, number + record.lines);
        match record.content {
            Content::Blank => {}
            Content::LeftOut | Content::Fields(Split { has_values: false, is_open: false, .. }) => self.skipped += 1,
            Content::Fields(_) if self.header.holds(written) => {
                self.skipped += 1;
                if number > self.header.named_until {
                    self.notices.resize_with(1, || HeaderLines::NOTICE.to_owned());
                }
            }
            Content::Fields(_) if !self.encoding.passes(written) => {
                self.rejects.push(self.encoding.reject(number, written));
            }
            Content::Fields(split) => match self.fault(split) {
                Some((code, reason)) => self.rejects.push(reject(code, reason, number, written)),
                None => {
                    let dialect = self.records.rules.dialect;
                    let fields = self.records.fields.iter();
                    self.cells.extend(fields.map(|field| cell(dialect, text, *field, &mut self.unescaped)));
                    self.rows.push(RawRow { number, record: span(record.span.start, record.span.end) });
                    self.cells.resize(self.rows.len() * self.names.len(), Cell::NULL);
                }
            },
        }
        Ok(())
    }

    fn fault(&self, split: Split) -> Option<(RejectCode, String)> {
        let (found, width) = (split.fields, self.names.len());
        // A stray quote in a row of the wrong width is most likely the opener of a later field.
        if split.is_open || (split.has_stray && found != width) {
            let reason = "a quoted field is not closed properly; correct the row, or set format.quote or format.escape \
                          to match the file";
            return Some((RejectCode::UnclosedQuote, reason.to_owned()));
        }
        if self.records.rules.widths.contains(&found) {
            return None;
        }
        let advice = match found < width {
            true => "set format.ragged = \"pad\" to fill short rows with nulls",
            false => "a value that holds the delimiter must be quoted",
        };
        let unit = if width == 1 { "field" } else { "fields" };
        Some((RejectCode::FieldCount, format!("expected {width} {unit}, found {found}; {advice}")))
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
            rows: &self.rows,
            rejects: &self.rejects,
            skipped: std::mem::take(&mut self.skipped),
            notices: &self.notices,
        })?;
        self.cells.clear();
        self.unescaped.clear();
        self.rows.clear();
        self.rejects.clear();
        self.notices.clear();
        Ok(())
    }
}

#[inline(always)]
fn span(start: usize, end: usize) -> Cell {
    Cell::new(CellKind::Untyped, start, end - start)
}

#[inline]
fn cell(dialect: &Dialect, text: &[u8], field: Field, unescaped: &mut Vec<u8>) -> Cell {
    if !field.has_escapes {
        return span(field.start, field.end);
    }
    let start = unescaped.len();
    dialect.unescape(text, field, unescaped);
    span(text.len() + start, text.len() + unescaped.len())
}

/// The cell of a regular field that has doubled quotes, or else is unquoted and may have padding.
#[inline(never)]
fn unusual_cell(
    dialect: &Dialect,
    text: &[u8],
    start: usize,
    end: usize,
    is_doubled: bool,
    unescaped: &mut Vec<u8>,
) -> Cell {
    if is_doubled {
        cell(dialect, text, Field { start: start + 1, end: end - 1, is_quoted: true, has_escapes: true }, unescaped)
    } else if dialect.trim {
        let start = dialect.after_padding(&text[..end], start);
        span(start, before_padding(text, start, end))
    } else {
        span(start, end)
    }
}
