//! Applies the keys that leave rows and cells out of a sheet's table.

use std::collections::{BTreeMap, VecDeque};

use calamine::Dimensions;
use landfall_core::Result;

use super::{
    address::Address,
    options::Options,
    row::{self, Row},
    selection::Table,
    workbook::Workbook,
};

pub(super) struct RowFilter<'a> {
    pub(super) table: &'a Table,
    pub(super) options: &'a Options,
    /// The merged ranges run from the top down. Finding them takes a pass over the sheet, so they are filled only for
    /// `skip_merged`.
    merged: Vec<Dimensions>,
}

impl<'a> RowFilter<'a> {
    pub(super) fn new(book: &mut Workbook, table: &'a Table, options: &'a Options) -> Result<Self> {
        let mut merged = if options.skip_merged { book.merged(&table.sheet)? } else { Vec::new() };
        merged.retain(|cells| cells.start < cells.end && cells.start.1 <= cells.end.1);
        merged.sort_unstable();
        Ok(Self { table, options, merged })
    }

    /// Hands `take` the rows that are kept, title and header included. The others go to `leave_out`.
    pub(super) fn read(
        &self,
        book: &mut Workbook,
        mut take: impl FnMut(&Row) -> Result<()>,
        mut leave_out: impl FnMut(&Row),
    ) -> Result<()> {
        let area = self.table.range.clone().unwrap_or_default();
        let text = &self.options.text;
        let first_index = u64::from(area.top.unwrap_or(0)).saturating_add(text.skip_head.unwrap_or(0));
        // Merged cells are how a header of several rows is built.
        let spared_rows = self.options.header.rows.filter(|rows| *rows > 1).unwrap_or(0) as u64;
        let mut merges = Merges { waiting: &self.merged, begun: BTreeMap::new() };
        let mut kept = 0;
        let mut has_stopped = false;
        let mut is_kept = |row: &mut Row| {
            if u64::from(row.index) < first_index {
                return false;
            }
            has_stopped = has_stopped || text.stops_at(row.text.as_bytes());
            if has_stopped || text.skips(row.text.as_bytes()) || self.is_metadata(row) {
                return false;
            }
            if kept >= spared_rows && !self.merged.is_empty() {
                let index = row.index;
                row.cells.retain(|cell| !merges.cover(Address { row: index, column: cell.column }));
            }
            let has_values = row.filled().next().is_some();
            kept += u64::from(has_values);
            has_values
        };
        let mut sift = |row: &mut Row| {
            if is_kept(row) {
                return take(row);
            }
            leave_out(row);
            Ok(())
        };
        // A row waits here until one far enough below shows that it is not part of the tail.
        let mut tail: VecDeque<Row> = VecDeque::new();
        row::read(book, &self.table.sheet, &area, |row| {
            if text.skip_tail == 0 {
                return sift(row);
            }
            while let Some(mut above) = tail.pop_front_if(|above| u64::from(row.index - above.index) >= text.skip_tail)
            {
                sift(&mut above)?;
            }
            tail.push_back(row.clone());
            Ok(())
        })?;
        tail.iter().for_each(leave_out);
        Ok(())
    }

    /// Tells whether a row holds nothing but metadata cells. A range says by itself which rows are wanted.
    fn is_metadata(&self, row: &Row) -> bool {
        let Table { sheet, range, metadata, .. } = self.table;
        let is_listed = |at: Address| metadata.iter().any(|pair| pair.cells.contains(&at) && pair.sheet == *sheet);
        range.is_none() && row.filled().all(|cell| is_listed(row.address(cell)))
    }
}

/// A sweep down a sheet's merged cells, which never overlap.
struct Merges<'a> {
    waiting: &'a [Dimensions],
    /// This holds the latest range to begin in each column, keyed by that column.
    begun: BTreeMap<u32, Dimensions>,
}

impl Merges<'_> {
    /// Tells whether a merged range covers `cell`. Cells must be asked about from the top down.
    fn cover(&mut self, cell: Address) -> bool {
        while let [next, later @ ..] = self.waiting
            && next.start.0 <= cell.row
        {
            self.begun.extract_if(next.start.1..=next.end.1, |_, _| true).for_each(drop);
            self.begun.insert(next.start.1, *next);
            self.waiting = later;
        }
        self.begun.range(..=cell.column).next_back().is_some_and(|(_, cells)| cells.contains(cell.row, cell.column))
    }
}
