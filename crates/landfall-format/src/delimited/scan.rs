//! Cuts a table's text into blocks, and stops wherever the table may end.
//!
//! Only gaps and suspect lines are looked at. Each is judged by the table's first lines and by a fixed amount of text
//! below it, so no verdict depends on where blocks were cut.

use std::collections::VecDeque;

use super::{
    FileSyntax,
    cut::cut_or_stop,
    gaps::{AHEAD_BYTES, Gaps, ahead},
    rows::Rows,
    suspects::Suspects,
};
use crate::{
    layout::{
        Claim, Envelope, Headers, Remark, Remarks, Row, foot,
        next::{self, Next},
    },
    text::{
        Cut, Window,
        lines::{self, Line},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// A gap has come, and no record of the table follows it, or none for a long way.
    End,
    /// Another header has come, with no gap above it.
    Header,
    /// A copy of the header has come, below lines that may not be records.
    Copy,
    /// A line has the tag of the file's header record.
    HeaderRecord,
    NeedsMoreText,
}

/// What a scan goes by, and where it puts what it finds.
pub(super) struct Context<'a> {
    pub(super) syntax: &'a FileSyntax,
    pub(super) headers: &'a Headers,
    pub(super) envelope: &'a Envelope,
    pub(super) remarks: &'a mut Remarks,
    /// Each claim comes with its line number.
    pub(super) claims: &'a mut VecDeque<(u64, Claim)>,
}

/// The scan of one run of a table's records.
#[derive(Default)]
pub(super) struct Scan {
    pub(super) gaps: Gaps,
    /// A table of one column has no suspect lines, since any line is a record.
    suspects: Option<Suspects>,
    /// The suspect lines above this one have been looked at.
    examined_until: u64,
}

impl Scan {
    /// `text` has the first records, and begins on the line `line`.
    pub(super) fn new(syntax: &FileSyntax, headers: &Headers, envelope: &Envelope, text: &[u8], line: u64) -> Self {
        let mut words = headers.words();
        words.extend(envelope.header_tag.as_ref().map(String::as_bytes));
        let suspects = || Suspects::new(&syntax.dialect.delimiter, &words, text, headers.sections.is_some());
        Self {
            gaps: Gaps::new(syntax, headers, text, line),
            suspects: (syntax.names.len() > 1).then(suspects),
            examined_until: 0,
        }
    }

    /// Returns the first record boundary at or after `limit`, or an earlier one and the reason. `window` begins on
    /// `first_line`.
    pub(super) fn cut(
        &mut self,
        context: &mut Context<'_>,
        window: Window<'_>,
        first_line: u64,
        limit: usize,
    ) -> (Cut, Option<Stop>) {
        let rest = |bytes: usize| Window { text: &window.text[bytes..], ..window };
        let mut at = Cut::default();
        let mut search_from = 0;
        while at.bytes < limit {
            let from = search_from.max(at.bytes);
            let suspect = self.suspects.as_ref().and_then(|suspects| suspects.find(&window.text[..limit], from));
            let until = suspect.unwrap_or(limit);
            let mut stop = None;
            let cut = cut_or_stop(context.syntax.rules(), rest(at.bytes), until - at.bytes, &mut |gap| {
                stop = self.gaps.meet(context, rest(at.bytes + gap.bytes), first_line + at.lines + gap.lines);
                stop.is_some()
            });
            at = Cut { bytes: at.bytes + cut.bytes, lines: at.lines + cut.lines };
            if stop.is_none() && suspect == Some(at.bytes) {
                stop = self.examine(context, &window.text[..at.bytes], rest(at.bytes), first_line + at.lines);
                search_from = Line::at(window.text, at.bytes).next;
            }
            if stop.is_some() || at.bytes < until {
                return (at, stop);
            }
        }
        (at, None)
    }

    /// Looks at the suspect line with which `rest` begins, whose number is `line`. `before` is some text above it.
    fn examine(&mut self, context: &mut Context<'_>, before: &[u8], rest: Window<'_>, line: u64) -> Option<Stop> {
        if line < self.examined_until {
            return None;
        }
        if rest.text.len() < AHEAD_BYTES && !rest.is_final {
            return Some(Stop::NeedsMoreText);
        }
        self.examined_until = line + 1;
        let Context { syntax, headers, envelope, .. } = *context;
        let mut rows = Rows::ahead(syntax, ahead(rest.text), line).map(|(_, row)| row);
        let row = rows.next().filter(|row| row.number == line)?;
        let was_judged = self.gaps.has_judged(line);
        let above = self.gaps.above(syntax, line);
        if syntax.header.holds(row.text) {
            // Where each record has a header, a block for each would cost far more than its text.
            let mut previous = Rows::ahead(syntax, &before[lines::length_without_last(before, 1)..], 0);
            let follows_record = previous.next().is_some_and(|(_, row)| foot::is_plain_record(&row, above, envelope));
            return (!follows_record).then_some(Stop::Copy);
        }
        if envelope.is_header_record(&row) {
            return Some(Stop::HeaderRecord);
        }
        if syntax.may_have_headers() && next::is_possible_joined(&row, headers, above) {
            let rows: Vec<Row<'_>> = [row.clone()].into_iter().chain(rows).take(next::ROWS_AHEAD).collect();
            match next::judge_joined(&rows, headers, above) {
                Next::Table { .. } => return Some(Stop::Header),
                Next::Doubt(_) if !was_judged => context.remarks.add(Remark::KeptHeader, &row),
                Next::Doubt(_) | Next::Records => {}
            }
        }
        context.claims.extend(Claim::of(&row, above).map(|claim| (line, claim)));
        None
    }
}
