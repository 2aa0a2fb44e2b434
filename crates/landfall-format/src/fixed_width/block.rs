//! Holds a block of records of one layout, and cuts them into cells.

use std::{num::NonZeroU64, sync::Arc};

use fearless_simd::{Level, dispatch};
use landfall_core::{Cell, CellKind, RawRow, Reject, RejectCode, Result, excerpt};

use super::{
    Rules,
    layout::Layout,
    measure::{Measure, Unit, is_continuation},
    trim::Trimmer,
};
use crate::{
    contract::{Block, Emit, Part, Rewritten},
    text::{
        EncodingCheck, reject,
        spans::{SpanBatch, span},
        walk::NumberedLine,
    },
};

pub(super) struct RecordBlock {
    rules: Arc<Rules>,
    pub(super) part: Arc<Part>,
    layout: usize,
    /// A line feed follows each record, so that the bytes of two can never make one character.
    text: Vec<u8>,
    records: Vec<Record>,
}

pub(super) struct Record {
    pub(super) number: u64,
    pub(super) parent: Option<NonZeroU64>,
    pub(super) end: usize,
}

impl RecordBlock {
    pub(super) fn new(rules: &Arc<Rules>, part: Arc<Part>, layout: usize) -> Self {
        Self { rules: Arc::clone(rules), part, layout, text: Vec::new(), records: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, record: NumberedLine<'_>, parent: Option<NonZeroU64>) {
        self.text.extend_from_slice(record.text);
        self.records.push(Record { number: record.number, parent, end: self.text.len() });
        self.text.push(b'\n');
    }

    /// Hands over the records so far, and keeps room for as many again.
    pub(super) fn take(&mut self) -> Self {
        let mut next = Self::new(&self.rules, Arc::clone(&self.part), self.layout);
        next.text.reserve(self.text.len() + self.text.len() / 16);
        next.records.reserve(self.records.len() + self.records.len() / 16);
        std::mem::replace(self, next)
    }
}

impl Block for RecordBlock {
    fn bytes(&self) -> usize {
        self.text.len() + self.records.len() * size_of::<Record>()
    }

    fn lines(&self) -> u64 {
        self.records.len() as u64
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        // Trimming counts bits, which newer processors do in one step.
        dispatch!(Level::new(), _ => self.cut_all(emit))
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let Some(own) = self.records.iter().find(|own| own.number == record.row) else { return Ok(()) };
        let mut alone = Self::new(&self.rules, Arc::clone(&self.part), self.layout);
        alone.push(NumberedLine { number: own.number, text: record.text.as_bytes(), is_ended: true }, own.parent);
        alone.decode(emit)
    }
}

impl RecordBlock {
    #[inline(always)]
    fn cut_all(&self, emit: &mut Emit<'_>) -> Result<()> {
        let text = self.text.as_slice();
        let cutter = Cutter::new(&self.rules, self.layout, &self.part.names, text);
        let mut batch = SpanBatch::new(&self.part.names, text, self.records.len());
        let mut start = 0;
        for record in &self.records {
            let outcome = cutter.row(record, start, &mut batch);
            batch.end_record(outcome, emit)?;
            start = record.end + 1;
        }
        batch.flush(emit)
    }
}

pub(super) struct Cutter<'a> {
    rules: &'a Rules,
    layout: &'a Layout,
    names: &'a [String],
    text: &'a [u8],
    /// No check is needed if the text is all ASCII.
    encoding: Option<EncodingCheck>,
    trimmer: Trimmer<'a>,
}

impl<'a> Cutter<'a> {
    /// A line end follows each record of `text`.
    #[inline(always)]
    pub(super) fn new(rules: &'a Rules, layout: usize, names: &'a [String], text: &'a [u8]) -> Self {
        let layout = &rules.options.layouts[layout];
        let trimmer = Trimmer::new(&rules.options.trim, text);
        let encoding = (!trimmer.is_ascii).then(|| EncodingCheck::new(rules.encoding, text));
        Self { rules, layout, names, text, encoding, trimmer }
    }

    #[inline(always)]
    pub(super) fn row(&self, record: &Record, start: usize, batch: &mut SpanBatch<'_>) -> Result<RawRow, Reject> {
        let place = start..record.end;
        let layout = self.layout;
        let number = record.number;
        let written = &self.text[place.clone()];
        let encoding = if self.encoding.is_none() || written.is_ascii() { None } else { self.encoding };
        if let Some(encoding) = encoding.filter(|encoding| !encoding.passes(written)) {
            return Err(encoding.reject(number, written));
        }
        let is_ascii = encoding.is_none();
        if !layout.has_prefix(written) {
            return Err(reject(RejectCode::UnknownLayout, unknown_prefix(self.rules, written), number, written));
        }
        if !layout.lengths.contains(&if is_ascii { written.len() } else { self.rules.measure.length(written) }) {
            return Err(reject(RejectCode::RecordLength, wrong_length(self.rules, layout, written), number, written));
        }
        let mut at = place.start;
        if is_ascii {
            let first = batch.cells.len();
            batch.cells.resize(first + layout.widths.len(), Cell::NULL);
            at = self.trimmer.cut(at, &layout.widths, &mut batch.cells[first..]);
        } else {
            for (width, name) in layout.widths.iter().zip(self.names) {
                let (bytes, units) = self.rules.measure.take(&self.text[at..place.end], *width);
                if units != *width || is_continuation(self.text[at + bytes]) {
                    let reason = "the column ends in the middle of a character; check format.widths and format.unit";
                    let reject = reject(RejectCode::RecordLength, reason.to_owned(), number, written);
                    return Err(Reject { column_name: Some(name.clone()), ..reject });
                }
                batch.cells.push(span(self.trimmer.value(at..at + bytes)));
                at += bytes;
            }
        }
        if layout.has_rest {
            batch.cells.push(span(self.trimmer.value(at..place.end)));
        }
        if layout.parent.is_some() {
            let start = batch.unescaped.len();
            let cell = record.parent.map_or(Cell::NULL, |parent| {
                batch.unescaped.extend_from_slice(itoa::Buffer::new().format(parent.get()).as_bytes());
                Cell::new(CellKind::Number, self.text.len() + start, batch.unescaped.len() - start)
            });
            batch.cells.push(cell);
        }
        Ok(RawRow { number, record: span(place) })
    }
}

pub(super) fn unknown_prefix(rules: &Rules, record: &[u8]) -> String {
    let (end, _) = Measure::Chars.take(record, rules.options.longest_prefix_bytes());
    format!(
        "no layout has the prefix {}; add one to format.layouts, or leave such records out with format.skip_matching",
        excerpt(&record[..end])
    )
}

pub(super) fn wrong_length(rules: &Rules, layout: &Layout, record: &[u8]) -> String {
    let found = rules.measure.length(record);
    let least = layout.width();
    let most = *layout.lengths.end();
    let (unit, other_unit, other_name) = match rules.options.unit {
        Unit::Chars => ("characters", Unit::Bytes, "bytes"),
        Unit::Bytes => ("bytes", Unit::Chars, "chars"),
    };
    let expected = match least == most {
        true => least.to_string(),
        false if found < least => format!("at least {least}"),
        false => format!("at most {most}"),
    };
    let fits = |measure: Measure| layout.lengths.contains(&measure.length(record));
    let advice = if Measure::of(other_unit, rules.encoding).is_ok_and(fits) {
        &format!("it would fit with format.unit = \"{other_name}\"")
    } else if found < least {
        "check the widths, of which the last may be \"*\"; if this is a title or a total, set format.skip_head or \
         format.skip_tail"
    } else if layout.has_rest {
        "if the last column can be so long, raise format.max_width"
    } else if rules.options.multiline {
        "check the widths; set format.skip_trailing = true to drop what follows them, or format.line_separator = \"\" \
         if it begins the next record"
    } else {
        "check the widths, or set format.skip_trailing = true to drop what follows them"
    };
    format!("expected {expected} {unit}, found {found}; {advice}")
}
