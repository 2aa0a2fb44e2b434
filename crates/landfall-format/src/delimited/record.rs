//! Decides where each record ends, so that a bad row costs only that row.
//!
//! A record is one line, unless that line ends within a quoted field. Then it takes in the following lines only if
//! it closes without a stray quote, with the right number of fields and within `limits.record_size`. Otherwise its
//! first line alone is at fault. In a dump, lines that an escape joins count as one.
//!
//! The verdict depends only on the text from the record's start on, and a record that fails in the whole file fails
//! in any block cut from it. That is why the cutter and the block's decoder agree.

use std::ops::RangeInclusive;

use landfall_core::LeftOutAs;

use super::{
    dialect::{Dialect, Field, Split, dump, ruled},
    options::Options,
};
use crate::text::{
    TextOptions, Window,
    lines::{self, Line},
};

/// All that decides how the text of one file falls into records.
#[derive(Clone)]
pub(super) struct Rules<'a> {
    pub(super) dialect: &'a Dialect,
    pub(super) options: &'a Options,
    pub(super) text_options: &'a TextOptions,
    /// A record may have these numbers of fields.
    pub(super) widths: RangeInclusive<usize>,
}

impl Rules<'_> {
    #[inline]
    pub(super) fn leaves_out(&self, line: &[u8]) -> bool {
        self.options.is_comment(line)
            || self.text_options.skips(line)
            || (self.dialect.is_ruled && ruled::is_outside_cells(line, &self.dialect.delimiter))
    }

    /// Returns why a line whose content is [`Content::LeftOut`] is no record.
    pub(super) fn reason_for(&self, line: &[u8]) -> LeftOutAs {
        if self.options.is_comment(line) || self.text_options.skips(line) {
            LeftOutAs::ByKey
        } else if ruled::is_rule(line) {
            LeftOutAs::Header
        } else {
            LeftOutAs::Note
        }
    }

    /// Tells whether the first line of several is left out.
    pub(super) fn leaves_out_first(&self, lines: &[u8]) -> bool {
        self.leaves_out(Line::at(lines, 0).of(lines))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Content {
    Blank,
    /// The line is a comment, a match of `skip_matching`, a drawn rule, or the mark at a dump's end.
    LeftOut,
    /// The record has any number of fields. If the split is open, its quote was never properly closed.
    Fields(Split),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    /// The span covers all the record's lines.
    pub(super) span: Line,
    pub(super) lines: u64,
    pub(super) content: Content,
}

/// What some lines hold when read as the continuation of a quoted field.
///
/// After a record fails, the next line may open a quote and need the same lines. Keeping the count, less the lines
/// passed, means that no line is scanned more than a few times.
#[derive(Default)]
struct Lookahead {
    start: usize,
    next: usize,
    delimiters: usize,
    /// The last line is kept if it closes the field or has a stray quote. Nothing beyond it matters.
    last: Option<(Line, Split)>,
}

enum Continuation {
    EndsWith(Line),
    Fails,
    NeedsMoreText,
}

pub(super) struct Records<'a> {
    pub(super) rules: Rules<'a>,
    window: Window<'a>,
    ahead: Lookahead,
    /// These are the fields of the latest record, up to the most that it may have.
    pub(super) fields: Vec<Field>,
}

impl<'a> Records<'a> {
    pub(super) fn new(rules: Rules<'a>, window: Window<'a>) -> Self {
        Self { rules, window, ahead: Lookahead::default(), fields: Vec::new() }
    }

    pub(super) fn window(&self) -> Window<'a> {
        self.window
    }

    /// Returns the record that begins at `start`, or `None` if that cannot be told without more text.
    pub(super) fn read(&mut self, start: usize) -> Option<Record> {
        let text = self.window.text;
        let line = Line::at(text, start);
        if self.rules.leaves_out(line.of(text)) && !lines::is_blank(line.of(text)) {
            return Some(Record { span: line, lines: 1, content: Content::LeftOut });
        }
        let is_dump = self.rules.dialect.is_dump;
        let (line, lines) =
            if is_dump { dump::joined(self.window, line, self.rules.options.limits.record_size)? } else { (line, 1) };
        let one_line = |content| Some(Record { span: line, lines, content });
        if lines::is_blank(line.of(text)) {
            return one_line(Content::Blank);
        }
        if is_dump && line.of(text) == dump::END {
            return one_line(Content::LeftOut);
        }
        let split = self.split(line);
        if !split.is_open || split.has_stray {
            return one_line(Content::Fields(split));
        }
        match self.continuation(line, split.fields) {
            Continuation::EndsWith(last) => {
                let span = Line { start, ..last };
                let lines = lines::count(&text[start..span.next]);
                Some(Record { span, lines, content: Content::Fields(self.split(span)) })
            }
            Continuation::Fails => one_line(Content::Fields(split)),
            Continuation::NeedsMoreText => None,
        }
    }

    /// Reads a record whose first field follows a byte order mark. A file brings one along when it is joined to
    /// another.
    pub(super) fn read_past_mark(&mut self, start: usize) -> Option<Record> {
        const MARK: &[u8] = "\u{FEFF}".as_bytes();
        let has_mark = self.window.text[start..].strip_prefix(MARK).is_some_and(|rest| !rest.is_empty());
        let record = self.read(start + if has_mark { MARK.len() } else { 0 })?;
        Some(Record { span: Line { start, ..record.span }, ..record })
    }

    fn split(&mut self, span: Line) -> Split {
        let fields = &mut self.fields;
        let kept = *self.rules.widths.end();
        fields.clear();
        self.rules.dialect.split(&self.window.text[..span.end], span.start, false, |field| {
            if fields.len() < kept {
                fields.push(field);
            }
        })
    }

    /// Follows the quoted field that `first` leaves open as its `fields`th.
    fn continuation(&mut self, first: Line, fields: usize) -> Continuation {
        let text = self.window.text;
        let dialect = self.rules.dialect;
        let ahead = &mut self.ahead;
        let scan = |start| {
            let line = Line::at(text, start);
            (line, dialect.split(&text[..line.end], start, true, |_| {}))
        };
        if first.next >= ahead.next {
            *ahead = Lookahead { start: first.next, next: first.next, ..Lookahead::default() };
        }
        while ahead.start < first.next {
            let (line, split) = scan(ahead.start);
            ahead.start = line.next;
            ahead.delimiters -= split.fields - 1;
        }
        let end_max = first.start.saturating_add(self.rules.options.limits.record_size.bytes());
        loop {
            let fields = fields + ahead.delimiters;
            if let Some((line, split)) = ahead.last {
                let is_sound = !split.has_stray && self.rules.widths.contains(&fields) && line.end <= end_max;
                return if is_sound { Continuation::EndsWith(line) } else { Continuation::Fails };
            }
            if fields > *self.rules.widths.end() || ahead.next > end_max {
                return Continuation::Fails;
            }
            if ahead.next == text.len() {
                return if self.window.is_final { Continuation::Fails } else { Continuation::NeedsMoreText };
            }
            let (line, split) = scan(ahead.next);
            ahead.next = line.next;
            ahead.delimiters += split.fields - 1;
            ahead.last = (split.has_stray || !split.is_open).then_some((line, split));
        }
    }
}
