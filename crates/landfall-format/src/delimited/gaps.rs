//! Decides, at each blank line or row without values, whether the table ends there.

use std::ops::Range;

use super::{
    FileSyntax,
    rows::Rows,
    scan::{Context, Stop},
};
use crate::{
    layout::{
        Columns, Headers, Remark, Row,
        next::{self, Next},
    },
    text::{
        Cut, Window,
        lines::{self, DoubledEnds, Line},
    },
};

/// These limit how much is read of a table's start, and of what follows a gap.
pub(super) const OPENING_BYTES: usize = 16 << 10;
pub(super) const AHEAD_BYTES: usize = 32 << 10;

/// Watches the gaps in one run of a table's records.
#[derive(Clone, Default)]
pub(super) struct Gaps {
    opening: Vec<u8>,
    first_line: u64,
    /// This much of the opening is in `above`. The opening is read only as far as some verdict needs.
    read: Cut,
    above: Columns,
    /// These lines of the opening have turned out to be the foot of one export, or the title of the next.
    forgotten: Vec<Range<u64>>,
    /// The gaps above this line have been judged.
    judged_until: u64,
    doubled_ends: DoubledEnds,
}

impl Gaps {
    /// `text` has the first records, and begins on the line `line`.
    pub(super) fn new(syntax: &FileSyntax, headers: &Headers, text: &[u8], line: u64) -> Self {
        Self {
            opening: text.to_vec(),
            first_line: line,
            read: Cut { bytes: 0, lines: line },
            above: Columns::new(syntax.names.len()).within(headers.sections.as_ref()),
            forgotten: Vec::new(),
            judged_until: 0,
            doubled_ends: DoubledEnds::find(text),
        }
    }

    /// Looks at the bare line with which `rest` begins, whose number is `line`.
    pub(super) fn meet(&mut self, context: &mut Context<'_>, rest: Window<'_>, line: u64) -> Option<Stop> {
        let Context { syntax, headers, remarks, .. } = context;
        let written = Line::at(rest.text, 0).of(rest.text);
        let is_line_end = self.doubled_ends.continue_in(rest.text);
        if is_line_end || !syntax.dialect.is_gap(written) || syntax.rules().leaves_out(written) {
            return None;
        }
        self.read_until(syntax, line);
        if line >= self.judged_until && !self.above.is_spaced() {
            if rest.text.len() < AHEAD_BYTES && !rest.is_final {
                return Some(Stop::NeedsMoreText);
            }
            let mut rows = Rows::ahead(syntax, ahead(rest.text), line).map(|(_, row)| row).peekable();
            let Some(first) = rows.peek() else { return Some(Stop::End) };
            self.judged_until = first.number;
            if next::is_possible(first) {
                let rows: Vec<Row<'_>> = rows.take(next::ROWS_AHEAD).collect();
                match self.judge(syntax, headers, &rows) {
                    Next::Table { .. } => return Some(Stop::End),
                    Next::Doubt(index) if !self.above.is_misfit(&rows[index]) => {
                        remarks.add(Remark::KeptHeader, &rows[index]);
                    }
                    Next::Doubt(_) | Next::Records => {}
                }
            }
        }
        if !lines::is_blank(written) {
            remarks.add_line(Remark::Empty, line, written);
        }
        None
    }

    /// Returns what the rows below a gap are.
    pub(super) fn judge(&self, syntax: &FileSyntax, headers: &Headers, rows: &[Row<'_>]) -> Next {
        if syntax.may_have_headers() { next::judge(rows, headers, &self.above) } else { Next::Records }
    }

    /// Tells whether the row on `line` is the first below a gap that has been judged.
    pub(super) fn has_judged(&self, line: u64) -> bool {
        self.judged_until == line
    }

    /// Returns what the table's first records hold. No line below `line` may have been asked about.
    pub(super) fn above(&mut self, syntax: &FileSyntax, line: u64) -> &Columns {
        self.read_until(syntax, line);
        &self.above
    }

    /// Returns what the records above `line` have in common.
    pub(super) fn columns_above(&mut self, syntax: &FileSyntax, line: u64) -> Columns {
        if self.read.lines <= line {
            return self.above(syntax, line).clone();
        }
        let mut afresh = self.clone();
        afresh.rewind();
        afresh.read_until(syntax, line);
        afresh.above
    }

    /// Takes `lines` out of what the first records hold.
    pub(super) fn forget(&mut self, lines: Range<u64>) {
        if lines.start < self.read.lines {
            self.forgotten.push(lines);
            self.rewind();
        }
    }

    fn rewind(&mut self) {
        self.read = Cut { bytes: 0, lines: self.first_line };
        self.above = self.above.emptied();
    }

    fn read_until(&mut self, syntax: &FileSyntax, line: u64) {
        if self.read.bytes == self.opening.len() {
            return;
        }
        let mut rows = Rows::within(syntax, &self.opening, self.read);
        while let Some((_, row)) = rows.next() {
            if row.number >= line {
                return;
            }
            if !syntax.header.holds(row.text) && !self.forgotten.iter().any(|lines| lines.contains(&row.number)) {
                self.above.add(&row);
            }
            self.read = rows.at;
        }
        self.read = rows.at;
    }
}

/// Returns the part of `text` that is looked at below a gap.
pub(super) fn ahead(text: &[u8]) -> &[u8] {
    &text[..lines::boundary_from(text, AHEAD_BYTES)]
}
