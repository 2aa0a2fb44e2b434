//! Holds a block of JSON records whose ends have been found. They are parsed when the block is decoded.

use std::{ops::Range, sync::Arc};

use encoding_rs::Encoding;
use landfall_core::{
    Cell, CellKind, LeftOut, LeftOutLine, Limits, RawBatch, RawRow, Reject, RejectCode, Result,
    values::write_json_string,
};

use super::{
    batch::{Batch, name_of},
    scanner::Place,
    tokenizer::{Fault, Member, Tokenizer},
    walker::Found,
};
use crate::{
    contract::{Block, Emit, Rewritten, indexes_among},
    envelope::{CommonNames, GIVES_WAY},
    text::{EncodingCheck, record_text, reject},
};

const LOST_KEYS: &str = "The last [*] of format.record_path met an object. Each of its values is a record, and its keys \
                         are not kept. Without that [*], the object is one record.";

enum Entry {
    Record {
        span: Range<usize>,
        line: u64,
        depth: usize,
    },
    /// This object's members are added to the records that follow.
    Common(Range<usize>),
    Reject(Box<Reject>),
    Notice(String),
    LeftOut(Box<LeftOutLine>),
    Skip,
}

pub(super) struct Records {
    encoding: &'static Encoding,
    limits: Limits,
    common_names: Arc<CommonNames>,
    /// A space follows each entry's text, so that damaged bytes in two of them cannot make one character.
    text: Vec<u8>,
    entries: Vec<Entry>,
    count: u64,
    common_bytes: usize,
    /// The common values come to this many bytes once they are in each row.
    repeated_bytes: usize,
    has_lost_keys: bool,
}

impl Records {
    pub(super) fn new(encoding: &'static Encoding, limits: Limits, common_names: Arc<CommonNames>) -> Self {
        Self {
            encoding,
            limits,
            common_names,
            text: Vec::new(),
            entries: Vec::new(),
            count: 0,
            common_bytes: 0,
            repeated_bytes: 0,
            has_lost_keys: false,
        }
    }

    /// Hands over what has been gathered.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.encoding, self.limits, Arc::clone(&self.common_names)))
    }

    pub(super) fn add(&mut self, record: &Found<'_>) {
        if record.loses_key && !std::mem::replace(&mut self.has_lost_keys, true) {
            self.note(LOST_KEYS.to_owned());
        }
        let span = self.text.len()..self.text.len() + record.text.len();
        self.text.extend_from_slice(record.text);
        self.text.push(b' ');
        self.entries.push(Entry::Record { span, line: record.place.line, depth: record.within.len() });
        self.count += 1;
        self.repeated_bytes += self.common_bytes;
    }

    pub(super) fn has_common(&self) -> bool {
        self.common_bytes > 0
    }

    /// Takes pairs of a name and a value that is valid JSON, for the records that follow.
    pub(super) fn set_common<'a>(&mut self, members: impl Iterator<Item = (&'a str, &'a [u8])>) {
        let start = self.text.len();
        self.text.push(b'{');
        for (index, (name, value)) in members.enumerate() {
            self.text.extend((index > 0).then_some(b','));
            write_json_string(name, &mut self.text);
            self.text.push(b':');
            self.text.extend_from_slice(value);
        }
        self.text.push(b'}');
        self.entries.push(Entry::Common(start..self.text.len()));
        self.common_bytes = self.text.len() - start;
    }

    pub(super) fn keep_left_out(&mut self, left_out: LeftOut) {
        self.entries.extend(left_out.lines.into_iter().map(|line| Entry::LeftOut(Box::new(line))));
    }

    pub(super) fn reject(&mut self, reject: Reject) {
        self.entries.push(Entry::Reject(Box::new(reject)));
    }

    pub(super) fn note(&mut self, notice: String) {
        self.entries.push(Entry::Notice(notice));
    }

    pub(super) fn skip(&mut self) {
        self.entries.push(Entry::Skip);
    }

    /// Marks the members whose names are those of common values.
    fn make_way(&self, members: &mut [Member], common: &[Member]) {
        for member in members {
            let name = name_of(&self.text, member);
            // Every value from around the records has a slash in its name, and few keys do.
            let is_around = || name.contains(&b'/') && common.iter().any(|other| name_of(&self.text, other) == name);
            member.gives_way = self.common_names.has(&name) || is_around();
        }
    }

    /// Returns the reject for a record with a fault `at` bytes in.
    fn invalid(&self, fault: Fault, at: usize, record: &[u8], line: u64) -> Reject {
        let place = Place::at_line(line).after(&record[..at]);
        let place = if place.line > line { place.to_string() } else { format!("byte {} of the record", at + 1) };
        reject(RejectCode::InvalidJson, fault.explain(&place, "record", &self.limits), line, record)
    }
}

impl Block for Records {
    fn bytes(&self) -> usize {
        self.text.len() + self.repeated_bytes + size_of_val(&self.entries[..])
    }

    fn lines(&self) -> u64 {
        self.count
    }

    fn record_indexes(&self, batch: &RawBatch<'_>) -> Option<Vec<Option<u64>>> {
        let span = |entry: &Entry| if let Entry::Record { span, .. } = entry { Some(span.clone()) } else { None };
        Some(indexes_among(&self.text, &Vec::from_iter(self.entries.iter().filter_map(span)), batch))
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let text = &self.text[..];
        let encoding = EncodingCheck::new(self.encoding, &self.text);
        let mut batch = Batch::new(text, self.limits.columns, emit);
        let mut tokenizer = Tokenizer::new(text, 0, self.limits.nesting);
        let mut members = Vec::new();
        let mut common = Vec::new();
        for entry in &self.entries {
            match entry {
                Entry::Record { span, line, .. } if !encoding.passes(&text[span.clone()]) => {
                    batch.reject(encoding.reject(*line, &text[span.clone()]))?;
                }
                Entry::Record { span, line, depth } => {
                    tokenizer.reset(&text[..span.end], span.start);
                    let read = tokenizer.members(*depth, &mut members);
                    let end = |()| tokenizer.finish().map_err(|_| Fault::Expected("the end of the value"));
                    if let Err(fault) = read.and_then(end) {
                        batch.reject(self.invalid(fault, tokenizer.at - span.start, &text[span.clone()], *line))?;
                        continue;
                    }
                    mark_indented(text, &mut members);
                    if !members.is_empty() && !common.is_empty() {
                        self.make_way(&mut members, &common);
                        if members.iter().any(|member| member.gives_way) {
                            batch.note(GIVES_WAY.to_owned());
                        }
                        members.extend_from_slice(&common);
                    }
                    let record = Cell::new(CellKind::Untyped, span.start, span.len());
                    batch.add(RawRow { number: *line, record }, &members)?;
                }
                Entry::Common(span) => {
                    // The walker has validated each value, at its true depth.
                    _ = Tokenizer::new(&text[..span.end], span.start, usize::MAX).members(0, &mut common);
                    mark_indented(text, &mut common);
                }
                Entry::Reject(reject) => batch.reject(Reject::clone(reject))?,
                Entry::Notice(notice) => batch.note(notice.clone()),
                Entry::LeftOut(line) => batch.left_out.push(LeftOutLine::clone(line)),
                Entry::Skip => batch.skip(),
            }
        }
        batch.flush()
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let mut common: &[u8] = &[];
        for entry in &self.entries {
            match entry {
                Entry::Common(span) => common = &self.text[span.clone()],
                Entry::Record { span, line, depth }
                    if *line == record.row && record_text(&self.text[span.clone()]) == record.original =>
                {
                    let mut alone = Self::new(self.encoding, self.limits, Arc::clone(&self.common_names));
                    alone.text = [common, record.text.trim_ascii().as_bytes()].concat();
                    alone.entries.extend((!common.is_empty()).then_some(Entry::Common(0..common.len())));
                    alone.entries.push(Entry::Record {
                        span: common.len()..alone.text.len(),
                        line: *line,
                        depth: *depth,
                    });
                    return alone.decode(emit);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Indentation is no part of a value, and a line end within one would break a sink that writes lines.
fn mark_indented(text: &[u8], members: &mut [Member]) {
    for Member { value, .. } in members.iter_mut().filter(|member| member.value.kind == CellKind::Nested) {
        value.needs_rewriting = memchr::memchr2(b'\n', b'\r', &text[value.start..value.end]).is_some();
    }
}
