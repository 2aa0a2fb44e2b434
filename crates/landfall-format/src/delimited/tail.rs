//! Holds back the latest blocks of a table, until it is known whether totals and notes end it.
//!
//! The foot is judged from a fixed amount of text before the table's end, however that was cut into blocks.

use std::{borrow::Cow, collections::VecDeque};

use super::{FileSyntax, gaps::Gaps, rows::Rows};
use crate::{
    layout::{
        Claim, Row,
        foot::{self, FootContext},
    },
    text::{Chunk, Cut, Syntax, Window, lines},
};

/// The sums of a table up to this long need no second read.
const TAIL_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Tail {
    pub(super) chunks: VecDeque<Chunk>,
    held_bytes: usize,
    /// This is the length of all blocks so far, including those that have been released.
    all_bytes: usize,
    /// No line above this one is part of a later foot.
    pub(super) settled_until: u64,
}

impl Tail {
    pub(super) fn push(&mut self, chunk: Chunk) {
        self.held_bytes += chunk.text().len();
        self.all_bytes = self.all_bytes.saturating_add(chunk.text().len());
        self.chunks.push_back(chunk);
    }

    /// Releases the first block, if enough text follows it.
    pub(super) fn release(&mut self) -> Option<Chunk> {
        let chunk = self.chunks.pop_front_if(|chunk| self.held_bytes - chunk.text().len() >= TAIL_BYTES)?;
        self.held_bytes -= chunk.text().len();
        Some(chunk)
    }

    /// Tells whether nothing has been released, at any block size.
    pub(super) fn is_whole(&self) -> bool {
        self.all_bytes <= TAIL_BYTES
    }

    /// Returns the claims of the last lines, if those may be no records, each with the number of its line.
    pub(super) fn find_foot(
        &self,
        syntax: &FileSyntax,
        gaps: &mut Gaps,
        foot_context: FootContext<'_>,
    ) -> Vec<(u64, Claim)> {
        let Some((text, first_line)) = self.last_blocks() else { return Vec::new() };
        let earliest = match text.len().saturating_sub(TAIL_BYTES) {
            0 => 0,
            excess => lines::boundary_from(&text, excess),
        };
        let start = lines::length_without_last(&text, foot::LINES_MAX as u64).max(earliest);
        let start = syntax.cut(Window { text: &text, is_final: true }, start);
        let rows = Rows::within(syntax, &text, Cut { lines: first_line + start.lines, ..start });
        let rows: Vec<Row<'_>> = rows.map(|(_, row)| row).collect();
        let is_settled = |row: &Row<'_>| row.number < self.settled_until || syntax.header.holds(row.text);
        let rows = rows.rsplit(is_settled).next().unwrap_or_default();
        if !foot::is_possible(rows, foot_context) {
            return Vec::new();
        }
        let claims = foot::find(rows, gaps.columns_above(syntax, rows[0].number), foot_context);
        rows[rows.len() - claims.len()..].iter().map(|row| row.number).zip(claims).collect()
    }

    /// Returns the text of enough blocks to hold any foot, and the number of its first line.
    fn last_blocks(&self) -> Option<(Cow<'_, [u8]>, u64)> {
        let mut missing = foot::LINES_MAX + 1;
        let has_enough = |chunk: &Chunk| {
            let with_text = lines::all(chunk.text()).filter(|line| !lines::is_blank(line.of(chunk.text())));
            missing -= with_text.take(missing).count();
            missing == 0
        };
        let first = self.chunks.iter().rposition(has_enough).unwrap_or(0);
        let text = match self.chunks.len() - first {
            0 => return None,
            1 => Cow::Borrowed(self.chunks[first].text()),
            _ => Cow::Owned(self.chunks.range(first..).map(Chunk::text).collect::<Vec<_>>().concat()),
        };
        Some((text, self.chunks[first].first_line))
    }
}
