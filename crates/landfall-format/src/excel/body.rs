//! Decides which of the rows below a sheet's header are records, and which are totals or notes.
//!
//! Nothing is added up until a row claims to be a total. The rows above it are then read back from the spool, once.

use std::collections::VecDeque;

use landfall_core::Result;

use super::{row::Row, row_spool::RowSpool, survey::Found, value::Content};
use crate::layout::{
    self, Claim, Columns, Envelope, Remark, Remarks, Sections, TableLayout, Totals, Verdict,
    foot::{self, FootContext},
};

/// What a table's columns hold is learnt from this many records.
const OPENING_ROWS: usize = 100;

/// What has become of the rows that are no records.
#[derive(Default)]
pub(super) struct Findings {
    /// Each verdict comes with the index of its row, in rising order.
    pub(super) verdicts: Vec<(u32, Verdict)>,
    pub(super) remarks: Remarks,
}

impl Findings {
    pub(super) fn add(&mut self, row: &Row, verdict: Verdict) {
        if let Verdict::LeftOut(remark) = verdict {
            self.remarks.add_line(remark, row.number(), row.text.as_bytes());
        }
        self.verdicts.push((row.index, verdict));
    }

    pub(super) fn of(&self, row: &Row) -> Option<Verdict> {
        self.verdicts.binary_search_by_key(&row.index, |(index, _)| *index).ok().map(|at| self.verdicts[at].1)
    }
}

pub(super) struct Body<'a> {
    pub(super) row_spool: &'a mut RowSpool,
    pub(super) findings: Findings,
    pub(super) totals: Totals,
    /// No key says where the table ends.
    finds_end: bool,
    /// Further rows are judged against what these first rows of the table hold.
    pub(super) opening: Columns,
    /// This describes only the rows that are too far up to be the foot.
    above: Columns,
    rows: usize,
    rows_placed: usize,
    latest: VecDeque<(Row, Option<Claim>)>,
    is_summing: bool,
}

impl<'a> Body<'a> {
    pub(super) fn new(row_spool: &'a mut RowSpool, finds_end: bool) -> Self {
        Self {
            row_spool,
            findings: Findings::default(),
            totals: Totals::new(Vec::new(), 0),
            finds_end,
            opening: Columns::default(),
            above: Columns::default(),
            rows: 0,
            rows_placed: 0,
            latest: VecDeque::new(),
            is_summing: false,
        }
    }

    pub(super) fn begin_table(&mut self, width: usize, sections: Option<&Sections>) {
        self.opening = Columns::new(width).within(sections);
        self.above = self.opening.clone();
        self.rows = 0;
        self.rows_placed = 0;
        self.totals.restart(width);
    }

    pub(super) fn push(&mut self, row: Row, table: &mut Found) -> Result<()> {
        let is_label = |cell| layout::may_be_label(row.text_of(cell).as_bytes());
        let has_label = self.finds_end && row.filled().filter(|cell| cell.content == Content::Text).any(is_label);
        let claim = if has_label { Claim::of(&row.for_layout(), &self.opening) } else { None };
        if self.rows < OPENING_ROWS {
            self.opening.add(&row.for_layout());
        }
        self.rows += 1;
        self.latest.push_back((row, claim));
        if self.latest.len() > foot::LINES_MAX { self.place_first(table) } else { Ok(()) }
    }

    /// Places all the rows so far, since a header or the end of the sheet follows them.
    pub(super) fn end_run(&mut self, table: &mut Found, is_above_header: bool, layout: &TableLayout) -> Result<()> {
        if self.finds_end {
            let rows: Vec<_> = self.latest.iter().map(|(row, _)| row.for_layout()).collect();
            let foot_context = FootContext { is_above_header, layout, envelope: &Envelope::default() };
            let claims = foot::find(&rows, self.above.clone(), foot_context);
            for ((_, own), claim) in self.latest.iter_mut().rev().zip(claims.into_iter().rev()) {
                *own = Some(claim);
            }
        }
        while !self.latest.is_empty() {
            self.place_first(table)?;
        }
        self.totals.pass_header();
        Ok(())
    }

    fn place_first(&mut self, table: &mut Found) -> Result<()> {
        let Some((row, claim)) = self.latest.pop_front() else { return Ok(()) };
        if !self.is_summing && claim.is_some_and(|claim| claim.needs_sums()) {
            self.sum_above(&row, table)?;
        }
        let verdict = claim.and_then(|claim| self.totals.judge(&row.for_layout(), claim));
        if claim.is_none() && self.is_summing {
            self.totals.add(&row.for_layout());
        }
        if let Some(verdict) = verdict {
            self.findings.add(&row, verdict);
            return Ok(());
        }
        table.add_record(&row);
        if self.rows_placed < OPENING_ROWS {
            self.above.add(&row.for_layout());
        }
        self.rows_placed += 1;
        Ok(())
    }

    fn sum_above(&mut self, end: &Row, table: &Found) -> Result<()> {
        let start = table.header.last().map_or(table.top, |row| row.index + 1);
        self.is_summing = true;
        self.totals.restart(0);
        self.row_spool.replay(|row| {
            match self.findings.of(row) {
                _ if !(start..end.index).contains(&row.index) => {}
                Some(Verdict::LeftOut(Remark::Repeat)) => self.totals.pass_header(),
                _ => self.totals.add(&row.for_layout()),
            }
            Ok(())
        })
    }
}
