//! Makes the first pass over a sheet or range, to find its tables and the rows that are not records.

use std::collections::{BTreeSet, VecDeque};

use landfall_core::{CellKind, Result};

use super::{
    body::{Body, Findings},
    numerals::Numerals,
    row::Row,
    row_filter::RowFilter,
    row_spool::RowSpool,
    value::Content,
    workbook::Workbook,
};
use crate::{
    delimited::grid::{self, Search},
    layout::{
        self, Header, Headers, Placed, Remark, Remarks, TableLayout, Verdict,
        next::{self, Next},
    },
    memory::Memory,
};

/// The title and the header are told from this many rows, or from fewer if they are very long.
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 16 << 20;

/// One header of a sheet, with the rows below it.
pub(super) struct Found {
    pub(super) placed: Placed,
    /// Only the first table has its title here.
    pub(super) title: Vec<Row>,
    pub(super) header: Vec<Row>,
    /// The first row below the title has this index.
    pub(super) top: u32,
    /// This tells for each column of the sheet whether the header or a record has something in it.
    is_used: Vec<bool>,
    pub(super) numerals: Numerals,
}

impl Found {
    pub(super) fn columns(&self) -> Vec<u32> {
        (0..).zip(&self.is_used).filter(|(_, is_used)| **is_used).map(|(column, _)| column).collect()
    }

    pub(super) fn add_record(&mut self, row: &Row) {
        self.numerals.add(row);
        self.cover(row);
    }

    fn cover(&mut self, row: &Row) {
        for column in row.filled().map(|cell| cell.column as usize) {
            self.is_used.resize(self.is_used.len().max(column + 1), false);
            self.is_used[column] = true;
        }
    }
}

pub(super) struct Survey {
    pub(super) tables: Vec<Found>,
    /// These findings concern the rows below the first header.
    pub(super) findings: Findings,
    pub(super) layout: TableLayout,
}

impl Survey {
    /// Each row that the filter keeps goes on `row_spool`, and each other to `leave_out`.
    pub(super) fn take(
        book: &mut Workbook,
        row_filter: &RowFilter<'_>,
        memory: &Memory,
        row_spool: &mut RowSpool,
        leave_out: impl FnMut(&Row),
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let options = row_filter.options;
        let area = row_filter.table.range.clone().unwrap_or_default();
        let finds_end = !options.text.sets_end && area.bottom.is_none();
        let mut surveyor = Surveyor {
            search: Search {
                options: &options.header,
                is_top_open: options.text.skip_head.is_none() && area.top.is_none(),
                is_sheet: true,
                memory,
                format: super::KIND.name,
            },
            finds_headers: finds_end && options.header.rows != Some(0),
            notices,
            tables: Vec::new(),
            layout: TableLayout::default(),
            ahead: VecDeque::new(),
            headers: Headers::default(),
            body: Body::new(row_spool, finds_end),
        };
        let mut bytes = 0;
        let take = |row: &Row| {
            surveyor.body.row_spool.record(row)?;
            surveyor.ahead.push_back(row.clone());
            bytes += row.text.len();
            let wanted = match surveyor.tables.is_empty() {
                true => options.header.rows.unwrap_or(0).max(if bytes < SAMPLE_BYTES { SAMPLE_ROWS } else { 1 }),
                false => next::ROWS_AHEAD,
            };
            if surveyor.ahead.len() >= wanted { surveyor.step() } else { Ok(()) }
        };
        row_filter.read(book, take, leave_out)?;
        while !surveyor.ahead.is_empty() {
            surveyor.step()?;
        }
        surveyor.end_run(false)?;
        let Surveyor { tables, mut layout, headers, body, .. } = surveyor;
        layout.learn(&headers, &body.totals, &body.findings.remarks);
        Ok(Self { tables, findings: body.findings, layout })
    }
}

struct Surveyor<'a> {
    search: Search<'a>,
    /// The keys leave room for further tables.
    finds_headers: bool,
    notices: &'a mut Vec<String>,
    tables: Vec<Found>,
    layout: TableLayout,
    /// These rows have been read and not yet placed.
    ahead: VecDeque<Row>,
    headers: Headers,
    body: Body<'a>,
}

impl Surveyor<'_> {
    /// Places the next row, or a whole title and header.
    fn step(&mut self) -> Result<()> {
        let Some(table) = self.tables.last() else {
            self.take_first_head();
            return Ok(());
        };
        // A single word can well be a value too.
        if table.header.iter().any(|known| known.filled().count() > 1 && known.is_copy_of(&self.ahead[0])) {
            self.end_run(true)?;
            self.leave_out(1, Remark::Repeat);
            return Ok(());
        }
        if self.finds_headers && self.take_head()? {
            return Ok(());
        }
        let (Some(row), Some(table)) = (self.ahead.pop_front(), self.tables.last_mut()) else { return Ok(()) };
        self.body.push(row, table)
    }

    fn take_first_head(&mut self) {
        let sample = self.ahead.make_contiguous();
        let columns: BTreeSet<u32> = sample.iter().flat_map(Row::filled).map(|cell| cell.column).collect();
        let columns = Vec::from_iter(columns);
        let mut rows: Vec<_> = sample.iter().map(|row| row.for_layout_in(&columns)).collect();
        mark_dated_headings(sample, &columns, &mut rows);
        let (title_rows, mut layout) = grid::find_head(&rows, self.search, self.notices);
        self.body.findings.remarks = Remarks::after(&layout);
        self.body.totals.labels.clone_from(&layout.facts.total_labels);
        layout.facts.has_title |= title_rows > 0;
        // Further rows are judged with every column of the sheet, and not only those in use.
        layout.facts.sections.take_if(|_| columns.first() != Some(&0));
        let title = self.ahead.drain(..title_rows).collect();
        let (headers, placed) = Headers::new(self.header_ahead(layout.facts.header_rows), &layout.facts);
        self.headers = headers;
        self.begin_table(placed, title, layout.facts.header_rows);
        self.layout = layout;
    }

    /// Returns what the rows ahead begin with.
    fn judge_ahead(&self) -> Next {
        let first = &self.ahead[0];
        let is_all_text = first.filled().all(|cell| cell.content == Content::Text);
        let rows = || self.ahead.iter().take(next::ROWS_AHEAD).map(Row::for_layout).collect::<Vec<_>>();
        let above = &self.body.opening;
        let next = match first.follows_gap && next::is_possible(&first.for_layout()) {
            true => next::judge(&rows(), &self.headers, above),
            false => Next::Records,
        };
        if next == Next::Records && is_all_text && next::is_possible_joined(&first.for_layout(), &self.headers, above) {
            return next::judge_joined(&rows(), &self.headers, above);
        }
        next
    }

    /// Returns whether the rows ahead began with a header, which may have had a title.
    fn take_head(&mut self) -> Result<bool> {
        let (title_rows, header_rows, is_same) = match self.judge_ahead() {
            Next::Table { title_rows, header_rows, is_same } => (title_rows, header_rows, is_same),
            Next::Doubt(index) => {
                self.body.findings.remarks.add(Remark::KeptHeader, &self.ahead[index].for_layout());
                return Ok(false);
            }
            Next::Records => return Ok(false),
        };
        let follows_gap = self.ahead[0].follows_gap;
        self.end_run(true)?;
        self.leave_out(title_rows, Remark::Caption);
        if is_same {
            self.leave_out(header_rows, Remark::Repeat);
            return Ok(true);
        }
        let placed = self.headers.place(self.header_ahead(header_rows), follows_gap)?;
        if let Some(remark) = placed.remark {
            self.body.findings.remarks.add(remark, &self.ahead[0].for_layout());
        }
        self.begin_table(placed, Vec::new(), header_rows);
        Ok(true)
    }

    fn header_ahead(&self, rows: usize) -> Header {
        Header::of(&self.ahead.iter().take(rows).map(Row::for_layout).collect::<Vec<_>>())
    }

    fn begin_table(&mut self, placed: Placed, title: Vec<Row>, header_rows: usize) {
        let first = self.ahead.iter().take(header_rows.max(1));
        let width = first.flat_map(Row::filled).map(|cell| cell.column).collect::<BTreeSet<_>>().len();
        let mut table = Found {
            placed,
            title,
            header: Vec::new(),
            top: self.ahead[0].index,
            is_used: Vec::new(),
            numerals: Numerals::default(),
        };
        let header: Vec<Row> = self.ahead.drain(..header_rows).collect();
        header.iter().for_each(|row| table.cover(row));
        self.tables.push(Found { header, ..table });
        self.body.begin_table(width, self.headers.sections.as_ref());
    }

    fn end_run(&mut self, is_above_header: bool) -> Result<()> {
        let Some(table) = self.tables.last_mut() else { return Ok(()) };
        self.body.end_run(table, is_above_header, &self.layout)
    }

    fn leave_out(&mut self, rows: usize, remark: Remark) {
        self.ahead.drain(..rows).for_each(|row| self.body.findings.add(&row, Verdict::LeftOut(remark)));
    }
}

/// Reports often have a column per month. In text a date above numbers would pass for more of the same, but a sheet
/// tells them apart, so the judgement is given a word in its place.
fn mark_dated_headings(sample: &[Row], columns: &[u32], rows: &mut [layout::Row<'_>]) {
    // Each column has `None` while nothing is below, and otherwise whether all that is below is numbers.
    let mut is_numeric = vec![None; columns.len()];
    for (row, judged) in sample.iter().zip(rows).rev() {
        for cell in row.filled().filter(|cell| cell.content.kind() != CellKind::Null) {
            let Ok(index) = columns.binary_search(&cell.column) else { continue };
            if cell.content == Content::Date && is_numeric[index] == Some(true) {
                judged.values[index] = b"day";
            }
            is_numeric[index] = Some(cell.content == Content::Number && is_numeric[index] != Some(false));
        }
        // What is above this gap may be another table, whose last date is no heading.
        if row.follows_gap && row.filled().all(|cell| cell.content == Content::Text) {
            is_numeric.fill(None);
        }
    }
}
