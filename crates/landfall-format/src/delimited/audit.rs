//! Checks the lines that look like totals against the sums of the rows above them.
//!
//! Nothing is added up until there is such a line. If the rows above it have been handed on by then, the file is read a
//! second time for them. From then on every row is added as it passes, so no file is read a third time.

use std::{collections::VecDeque, ops::Range};

use landfall_core::{Error, Result};

use super::{FileSyntax, rows::Rows};
use crate::{
    input::Reopener,
    layout::{Claim, Remarks, Row, Totals, Verdict},
    text::{Chunk, Cut, Syntax, lines},
};

const WINDOW_BYTES: usize = 256 << 10;

pub(super) struct Audit {
    pub(super) totals: Totals,
    /// These are the claims of the lines that are still held, in order, each with its line number.
    pub(super) claims: VecDeque<(u64, Claim)>,
    /// Some line has been held against the rows above it.
    pub(super) has_needed_sums: bool,
    /// This opens the file again. Where that cannot be done, rows are added up as they come, in case their sums are
    /// needed.
    again: Option<Reopener>,
    /// From this line on, rows were handed on without being added up.
    unsummed_from: Option<u64>,
    /// This line is just below the latest row that was added.
    next_line: u64,
}

impl Audit {
    pub(super) fn new(totals: Totals, again: Option<Reopener>) -> Self {
        Self { totals, claims: VecDeque::new(), has_needed_sums: false, again, unsummed_from: None, next_line: 0 }
    }

    /// Starts again for a table with other columns.
    pub(super) fn restart(&mut self, width: usize) {
        self.totals.restart(width);
        self.unsummed_from = None;
    }

    /// Returns the verdicts on a chunk's lines, each with its line number. Every chunk of a table must be passed in, in
    /// order.
    pub(super) fn judge(
        &mut self,
        syntax: &FileSyntax,
        chunk: &Chunk,
        remarks: &mut Remarks,
    ) -> Result<Vec<(u64, Verdict)>> {
        let needs_sums = self.claims.iter().any(|(_, claim)| claim.needs_sums());
        self.has_needed_sums |= needs_sums;
        if needs_sums || self.again.is_none() {
            if let Some(from) = self.unsummed_from.take() {
                self.read_again(syntax, from..chunk.first_line)?;
            }
        } else {
            self.unsummed_from.get_or_insert(chunk.first_line);
            if self.claims.front().is_none_or(|(line, _)| *line >= chunk.first_line + chunk.lines) {
                return Ok(Vec::new());
            }
        }
        let mut verdicts = Vec::new();
        let mut rows = Rows::within(syntax, chunk.text(), Cut { bytes: 0, lines: chunk.first_line });
        while let Some((_, mut row)) = rows.next() {
            let claim =
                self.claims.pop_front_if(|(line, _)| *line <= row.number).filter(|(line, _)| *line == row.number);
            let verdict = match claim {
                // These rows are added if the file is read again.
                Some((_, Claim::Settled(verdict))) if self.unsummed_from.is_some() => Some(verdict),
                _ if self.unsummed_from.is_some() => None,
                claim => self.pass(syntax, (&mut row, rows.at.lines), claim.map(|(_, claim)| claim)),
            };
            if let Some(Verdict::LeftOut(remark)) = verdict {
                remarks.add(remark, &row);
            }
            verdicts.extend(verdict.map(|verdict| (row.number, verdict)));
        }
        Ok(verdicts)
    }

    /// Takes the next row, which ends above `next_line`.
    fn pass(
        &mut self,
        syntax: &FileSyntax,
        (row, next_line): (&mut Row<'_>, u64),
        claim: Option<Claim>,
    ) -> Option<Verdict> {
        // A gap may be at the end of the block before.
        row.follows_gap = row.number > std::mem::replace(&mut self.next_line, next_line);
        match claim {
            Some(claim) => return self.totals.judge(row, claim),
            None if syntax.header.holds(row.text) => self.totals.pass_header(),
            None => self.totals.add(row),
        }
        None
    }

    /// Adds up the rows on `lines`, which begin and end with whole records.
    fn read_again(&mut self, syntax: &FileSyntax, lines: Range<u64>) -> Result<()> {
        let Some(again) = self.again.take() else { return Ok(()) };
        let mut input = again.open()?.into_lines(&syntax.text_options)?;
        let mut wanted = WINDOW_BYTES;
        while input.line < lines.end {
            let first_line = input.line;
            let window = input.window(wanted)?;
            let offered = window.text.len();
            let bytes = if first_line < lines.start {
                let above = lines::all(window.text).take((lines.start - first_line) as usize);
                above.last().map_or(0, |line| line.next)
            } else {
                let cut = syntax.cut(window, offered);
                let mut rows = Rows::within(syntax, &window.text[..cut.bytes], Cut { bytes: 0, lines: first_line });
                while let Some((_, mut row)) = rows.next().filter(|(_, row)| row.number < lines.end) {
                    self.pass(syntax, (&mut row, rows.at.lines), None);
                }
                cut.bytes
            };
            if bytes == 0 && offered < wanted {
                return Err(Error::transient("the file changed while it was being read"));
            }
            wanted = if bytes == 0 { 2 * offered } else { WINDOW_BYTES };
            input.consume(bytes);
        }
        Ok(())
    }
}
