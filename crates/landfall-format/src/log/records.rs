//! Finds the records of a log, and makes rows of them.
//!
//! Whether a line begins a record depends on that line alone, so blocks can be cut by looking at a few lines.

use std::{mem, ops::Range, sync::Arc};

use landfall_core::{Cell, Error, LeftOutAs, RawRow, Reject, RejectCode, Result, options::ByteSize};

use super::{
    matcher::{BACKTRACKED_MAX, GaveUp, Matcher, Search},
    slow::SlowRecords,
};
use crate::{
    contract::Emit,
    text::{
        Chunk, Cut, EncodingCheck, Syntax, TextOptions, Window,
        lines::{self, Line, is_blank},
        reject,
        spans::{SpanBatch, span},
    },
};

#[derive(Debug)]
pub(super) struct Grammar {
    /// These are the fields of all the patterns.
    pub(super) names: Vec<String>,
    pub(super) patterns: Vec<Pattern>,
    /// This pattern begins a record. Without one, each line is a record.
    pub(super) start: Option<Matcher>,
    pub(super) text: TextOptions,
    pub(super) record_size: ByteSize,
}

#[derive(Debug)]
pub(super) struct Pattern {
    matcher: Matcher,
    /// This gives the column of each of the pattern's fields.
    columns: Vec<usize>,
}

impl Pattern {
    /// Adds the fields that are new to `names`.
    pub(super) fn new(matcher: Matcher, names: &mut Vec<String>) -> Self {
        let column = |field: &str| {
            names.iter().position(|name| name == field).unwrap_or_else(|| {
                names.push(field.to_owned());
                names.len() - 1
            })
        };
        Self { columns: matcher.fields().map(column).collect(), matcher }
    }
}

/// A line that is too hard to judge begins a record, so that it is never hidden in another.
fn begins_record(start: &mut Search<'_>, line: &[u8]) -> bool {
    !is_blank(line) && start.matches(&String::from_utf8_lossy(line)).unwrap_or(true)
}

/// The records of one file.
pub(super) struct Records {
    pub(super) grammar: Arc<Grammar>,
    pub(super) slow: SlowRecords,
}

impl Syntax for Records {
    fn names(&self) -> &[String] {
        &self.grammar.names
    }

    fn cut(&self, Window { text, is_final }: Window<'_>, limit: usize) -> Cut {
        let grammar = &*self.grammar;
        let bytes = grammar.start.as_ref().map_or(limit, |start| {
            let mut start = start.search();
            let mut slow_lines = 0;
            let mut boundary_in = |range: Range<usize>| {
                let part = &text[range.clone()];
                let is_boundary = |line: &Line| {
                    let begins = begins_record(&mut start, line.of(part)) || grammar.text.stops_at(line.of(part));
                    let is_slow = mem::take(&mut start.was_slow);
                    slow_lines += u64::from(is_slow);
                    // A file that is sure to fail is cut anywhere, for `decode` to refuse.
                    begins || is_slow && !self.slow.allow(slow_lines)
                };
                lines::all(part).find(is_boundary).map(|line| range.start + line.start)
            };
            match boundary_in(0..limit) {
                // A record that is too long whatever follows is handed over as it is, for `decode` to refuse.
                Some(0) if is_final || text.len() - limit > grammar.record_size.bytes() + "\r\n".len() => {
                    boundary_in(limit..text.len()).unwrap_or(text.len())
                }
                Some(0) => boundary_in(limit..text.len()).unwrap_or(0),
                // Each line before the first record stands alone.
                first => first.unwrap_or(limit),
            }
        });
        Cut { bytes, lines: lines::count(&text[..bytes]) }
    }

    fn keeps_left_out(&self) -> bool {
        true
    }

    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()> {
        let grammar = &*self.grammar;
        let text = chunk.text();
        let mut start = grammar.start.as_ref().map(Matcher::search);
        let judge = |(number, line): (u64, Line)| {
            let Some(start) = &mut start else { return Some((number, (line, true))) };
            let begins = begins_record(start, line.of(text));
            let may_go_on = !mem::take(&mut start.was_slow) || self.slow.add(number);
            may_go_on.then_some((number, (line, begins)))
        };
        let mut lines = (chunk.first_line..).zip(lines::all(text)).map_while(judge).peekable();
        let searches = grammar.patterns.iter().map(|pattern| pattern.matcher.search()).collect();
        let mut reader =
            Reader { grammar, text, encoding: chunk.encoding_check(), searches, joined: Vec::new(), was_slow: false };
        let mut batch = SpanBatch::new(&grammar.names, text, chunk.lines as usize);
        while let Some((number, (first, has_start))) = lines.next() {
            let mut place = first.start..first.end;
            let mut end = first.end;
            while let Some((_, (line, _))) = lines.next_if(|(_, (_, begins))| has_start && !begins) {
                end = line.end;
                place.end = if is_blank(line.of(text)) { place.end } else { end };
            }
            if first.end - first.start > grammar.record_size.bytes() {
                return Err(chunk.overlong(number));
            } else if end - first.start > grammar.record_size.bytes() {
                return Err(Error::file(format!(
                    "the record at line {number} is longer than {}; check format.record_start, or raise \
                     limits.record_size",
                    grammar.record_size
                )));
            }
            let is_skipped = grammar.text.skips(first.of(text));
            if is_skipped || end > first.end && grammar.text.skip_matching.is_some() {
                let record = &text[place.clone()];
                let numbered = (number..).zip(lines::all(record).map(|line| line.of(record)));
                for (number, line) in numbered.filter(|(_, line)| is_skipped || grammar.text.skips(line)) {
                    batch.keep_left_out(number, LeftOutAs::ByKey, line);
                }
            }
            if is_skipped {
                batch.skipped += lines::count_not_blank(&text[place]);
            } else if !is_blank(first.of(text)) {
                let outcome =
                    reader.row(Record { number, place, has_start, is_one_line: end == first.end }, &mut batch);
                if mem::take(&mut reader.was_slow) && !self.slow.add(number) {
                    break;
                }
                batch.end_record(outcome, emit)?;
            }
        }
        self.slow.check()?;
        batch.flush(emit)
    }
}

struct Record {
    number: u64,
    /// The range excludes any blank lines at the record's end.
    place: Range<usize>,
    has_start: bool,
    is_one_line: bool,
}

struct Reader<'a> {
    grammar: &'a Grammar,
    text: &'a [u8],
    encoding: EncodingCheck,
    /// Each pattern has one search.
    searches: Vec<Search<'a>>,
    /// This buffer holds a record of several lines as the patterns see it.
    joined: Vec<u8>,
    /// Some pattern was slow on the last record.
    was_slow: bool,
}

impl Reader<'_> {
    fn row(&mut self, record: Record, batch: &mut SpanBatch<'_>) -> Result<RawRow, Reject> {
        let Self { grammar, text, encoding, searches, joined, was_slow } = self;
        let number = record.number;
        let written = &text[record.place.clone()];
        let refuse = |reason: String| reject(RejectCode::NoMatch, reason, number, written);
        if !record.is_one_line {
            batch.skipped += join(written, &grammar.text, joined);
        }
        let seen = simdutf8::basic::from_utf8(if record.is_one_line { written } else { joined });
        let seen = match seen {
            Ok(seen) if encoding.passes(written) => seen,
            _ => return Err(encoding.reject(number, written)),
        };
        if !record.has_start {
            return Err(refuse("the line does not match format.record_start, and no record is above it".to_owned()));
        }
        for (pattern, search) in grammar.patterns.iter().zip(searches) {
            let is_match = search.matches(seen);
            *was_slow |= mem::take(&mut search.was_slow);
            if !is_match.map_err(|GaveUp| refuse(too_hard()))? {
                continue;
            }
            let mut offset = record.place.start;
            if !record.is_one_line {
                offset = text.len() + batch.unescaped.len();
                batch.unescaped.extend_from_slice(joined);
            }
            let row = batch.cells.len();
            batch.cells.resize(row + grammar.names.len(), Cell::NULL);
            for (column, place) in pattern.columns.iter().zip(&search.places) {
                let Some(place) = place.clone().filter(|place| !place.is_empty()) else { continue };
                let cell = &mut batch.cells[row + column];
                if *cell == Cell::NULL {
                    *cell = span(offset + place.start..offset + place.end);
                } else if seen[cell.start() - offset..][..cell.len()] != seen[place] {
                    note_repeat(&grammar.names[*column], &mut batch.notices);
                }
            }
            return Ok(RawRow { number, record: span(record.place) });
        }
        let advice = match grammar.start {
            _ if seen.ends_with([' ', '\t']) => r"it ends in white space, which \s* would match",
            Some(_) => "add a pattern that does",
            None => "add a pattern that does, or set format.record_start if a record can have several lines",
        };
        Err(refuse(format!("format.pattern does not match all of this; {advice}")))
    }
}

/// Puts line feeds between the lines that `skip_matching` leaves in, and returns how many it left out.
fn join(record: &[u8], keys: &TextOptions, joined: &mut Vec<u8>) -> u64 {
    let mut skipped = 0;
    let mut length = 0;
    joined.clear();
    for line in lines::all(record).map(|line| line.of(record)) {
        if keys.skips(line) {
            skipped += u64::from(!is_blank(line));
        } else {
            joined.extend_from_slice(line);
            length = if is_blank(line) { length } else { joined.len() };
            joined.push(b'\n');
        }
    }
    joined.truncate(length);
    skipped
}

fn too_hard() -> String {
    format!(
        "format.pattern needs too much backtracking here, or needs it in a record of over {BACKTRACKED_MAX}; do \
         without look-around, and put fixed text between the fields"
    )
}

fn note_repeat(field: &str, notices: &mut Vec<String>) {
    let notice =
        format!("format.pattern has `{field}` more than once, and only its first value is kept. Rename the others.");
    if !notices.contains(&notice) {
        notices.push(notice);
    }
}
