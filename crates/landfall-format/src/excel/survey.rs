//! The first pass over a sheet or range: where its tables are, and which rows are no records.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
};

use landfall_core::{CellKind, Result};

use super::{
    numerals::Numerals, options::Options, row::Row, sieve::Sieve, tape::Tape, value::Content, workbook::Workbook,
};
use crate::{
    Memory,
    delimited::grid::{self, Search},
    layout::{
        self, Columns, Remark, Remarks, TableLayout, foot,
        next::{self, Header, Next},
    },
};

/// The title and the header are told from this many rows, or from fewer if they are very long.
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 16 << 20;
/// The sums of a table up to this long are known exactly.
const SUMMED_ROWS_MAX: usize = 5000;

/// One table of a sheet.
pub(super) struct Found {
    /// Only the first table has its title here.
    pub(super) title: Vec<Row>,
    pub(super) header: Vec<Row>,
    /// The index of the first row below the title.
    pub(super) top: u32,
    /// For each column of the sheet, whether the header or a record has something in it.
    is_used: Vec<bool>,
    pub(super) numerals: Numerals,
}

impl Found {
    pub(super) fn columns(&self) -> Vec<u32> {
        (0..).zip(&self.is_used).filter(|(_, is_used)| **is_used).map(|(column, _)| column).collect()
    }

    fn add_record(&mut self, row: &Row) {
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

#[derive(Default)]
pub(super) struct Survey {
    pub(super) tables: Vec<Found>,
    /// The indexes of the rows below the first header that are left out, in rising order.
    pub(super) left_out: Vec<u32>,
    pub(super) remarks: Remarks,
    pub(super) layout: TableLayout,
    /// How many rows the sieve left out.
    pub(super) sifted_out: u64,
}

impl Survey {
    /// Each row that the sieve keeps goes on `tape`.
    pub(super) fn take(
        book: &mut Workbook,
        sieve: &Sieve<'_>,
        memory: &Memory,
        tape: &mut Tape,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let (options, area) = (sieve.options, sieve.table.range.clone().unwrap_or_default());
        let mut surveyor = Surveyor {
            options,
            search: Search {
                options: &options.header,
                is_top_open: options.text.skip_head.is_none() && area.top.is_none(),
                is_sheet: true,
                memory,
                format: super::KIND.name,
            },
            finds_end: !options.text.sets_end && area.bottom.is_none(),
            notices,
            survey: Self::default(),
            ahead: VecDeque::new(),
            header: Header::default(),
            body: Body::default(),
        };
        let mut bytes = 0;
        surveyor.survey.sifted_out = sieve.read(book, |row| {
            tape.record(row)?;
            surveyor.ahead.push_back(row.clone());
            bytes += row.text.len();
            let wanted = match surveyor.survey.tables.is_empty() {
                true => options.header.rows.unwrap_or(0).max(if bytes < SAMPLE_BYTES { SAMPLE_ROWS } else { 1 }),
                false => next::ROWS_AHEAD,
            };
            if surveyor.ahead.len() >= wanted { surveyor.step() } else { Ok(()) }
        })?;
        while !surveyor.ahead.is_empty() {
            surveyor.step()?;
        }
        surveyor.end_body();
        surveyor.survey.left_out.sort_unstable();
        Ok(surveyor.survey)
    }
}

/// The rows below one header.
#[derive(Default)]
struct Body {
    /// The first of them, against which a row below a gap is judged.
    opening: Columns,
    /// Those that are too far up to be the foot, and then the others.
    above: Columns,
    latest: VecDeque<Row>,
    rows: usize,
}

struct Surveyor<'a> {
    options: &'a Options,
    search: Search<'a>,
    finds_end: bool,
    notices: &'a mut Vec<String>,
    survey: Survey,
    /// Rows that have been read and not yet placed.
    ahead: VecDeque<Row>,
    header: Header,
    body: Body,
}

impl Surveyor<'_> {
    /// Places the next row, or a whole title and header.
    fn step(&mut self) -> Result<()> {
        if self.survey.tables.is_empty() {
            self.take_first_head();
            return Ok(());
        }
        if self.finds_end && self.options.header.rows != Some(0) && self.ahead[0].follows_gap && self.take_head()? {
            return Ok(());
        }
        let (Some(row), Some(table)) = (self.ahead.pop_front(), self.survey.tables.last_mut()) else { return Ok(()) };
        // A single word can well be a value too.
        if table.header.iter().any(|known| known.filled().count() > 1 && known.is_copy_of(&row)) {
            self.leave_out(Remark::Repeat, &row);
            return Ok(());
        }
        let body = &mut self.body;
        if body.rows < SAMPLE_ROWS {
            body.opening.add(&row.for_layout());
        }
        body.rows += 1;
        body.latest.push_back(row);
        if body.latest.len() > foot::LINES_MAX
            && let Some(record) = body.latest.pop_front()
        {
            table.add_record(&record);
            body.above.is_partial = body.rows > SUMMED_ROWS_MAX;
            if self.finds_end && !body.above.is_partial {
                foot::keep(&record.for_layout(), &mut body.above, &mut self.survey.remarks);
            }
        }
        Ok(())
    }

    fn take_first_head(&mut self) {
        let sample = self.ahead.make_contiguous();
        let columns: BTreeSet<u32> = sample.iter().flat_map(Row::filled).map(|cell| cell.column).collect();
        let columns = Vec::from_iter(columns);
        let mut rows: Vec<_> = sample.iter().map(|row| row.for_layout_in(&columns)).collect();
        mark_dated_headings(sample, &columns, &mut rows);
        let (title_rows, mut layout) = grid::find_head(&rows, self.search, self.notices);
        if layout.is_known && layout.facts.has_title {
            self.survey.remarks.mute(Remark::Title);
        }
        layout.facts.has_title |= title_rows > 0;
        let header_rows = layout.facts.header_rows;
        self.survey.layout = layout;
        let title = self.ahead.drain(..title_rows).collect();
        self.begin_table(title, header_rows);
    }

    /// Returns whether the rows ahead began with a header, which may have had a title.
    fn take_head(&mut self) -> Result<bool> {
        if !next::is_possible(&self.ahead[0].for_layout()) {
            return Ok(false);
        }
        let rows: Vec<_> = self.ahead.iter().take(next::ROWS_AHEAD).map(Row::for_layout).collect();
        let (title_rows, header_rows, is_same) = match next::judge(&rows, &self.header, &self.body.opening) {
            Next::Table { title_rows, header_rows, is_same } => (title_rows, header_rows, is_same),
            Next::Doubt(index) => {
                self.survey.remarks.add(Remark::KeptHeader, &rows[index]);
                return Ok(false);
            }
            Next::Records => return Ok(false),
        };
        self.end_body();
        let passed: Vec<Row> = self.ahead.drain(..title_rows + if is_same { header_rows } else { 0 }).collect();
        for (index, row) in passed.iter().enumerate() {
            self.leave_out(if index < title_rows { Remark::Caption } else { Remark::Repeat }, row);
        }
        if !is_same {
            next::name(self.survey.tables.len())?;
            self.survey.remarks.add(Remark::Table, &self.ahead[0].for_layout());
            self.begin_table(Vec::new(), header_rows);
        }
        Ok(true)
    }

    fn begin_table(&mut self, title: Vec<Row>, header_rows: usize) {
        let first = self.ahead.iter().take(header_rows.max(1));
        let width = first.flat_map(Row::filled).map(|cell| cell.column).collect::<BTreeSet<_>>().len();
        let mut table = Found {
            title,
            header: Vec::new(),
            top: self.ahead[0].index,
            is_used: Vec::new(),
            numerals: Numerals::default(),
        };
        let header: Vec<Row> = self.ahead.drain(..header_rows).collect();
        header.iter().for_each(|row| table.cover(row));
        self.header = Header::of(&header.iter().map(Row::for_layout).collect::<Vec<_>>());
        self.survey.tables.push(Found { header, ..table });
        self.body = Body::new(width);
    }

    fn end_body(&mut self) {
        let Some(table) = self.survey.tables.last_mut() else { return };
        let fresh = Body::new(self.body.above.width());
        let Body { above, mut latest, .. } = mem::replace(&mut self.body, fresh);
        let rows: Vec<_> = latest.iter().map(Row::for_layout).collect();
        let records = if self.finds_end { foot::find(&rows, above, &mut self.survey.remarks) } else { rows.len() };
        self.survey.left_out.extend(latest.drain(records..).map(|row| row.index));
        latest.iter().for_each(|row| table.add_record(row));
    }

    fn leave_out(&mut self, remark: Remark, row: &Row) {
        self.survey.remarks.add_line(remark, row.number(), row.text.as_bytes());
        self.survey.left_out.push(row.index);
    }
}

impl Body {
    fn new(width: usize) -> Self {
        Self { opening: Columns::new(width), above: Columns::new(width), ..Self::default() }
    }
}

/// Reports often have a column per month. In text a date above numbers would pass for more of the same, but a sheet
/// tells them apart, so the judgement is given a word in its place.
fn mark_dated_headings(sample: &[Row], columns: &[u32], rows: &mut [layout::Row<'_>]) {
    // For each column, what is below: `None` for nothing yet, and otherwise whether it is all numbers.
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
