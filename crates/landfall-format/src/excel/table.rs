//! Sends each table of a workbook as a part.

use std::collections::{BTreeMap, BTreeSet};

use landfall_core::{CellKind, LeftOutAs, LeftOutLine, Reject, RejectCode, Result};
use serde_json::{Map, Value};

use super::{
    address::Address,
    layout::{Layout, adopt_group_row},
    options::Options,
    row::Row,
    row_filter::RowFilter,
    row_spool::RowSpool,
    selection::{self, Table},
    survey::{Found, Survey},
    value::Content,
    workbook::Workbook,
};
use crate::{
    contract::Part,
    layout::{Placed, Remark, Verdict},
    memory::Memory,
    producer::Output,
    rows::Rows,
};

pub(super) fn send_all(
    book: &mut Workbook,
    options: &Options,
    memory: &Memory,
    block_bytes: usize,
    output: &mut Output,
) -> Result<()> {
    let tables = selection::tables(&book.sheets(), options, output)?;
    let mut sender =
        Sender { book, options, memory, block_bytes, output, is_only_table: tables.len() == 1, first_shape: None };
    for table in &tables {
        let mut notices = Vec::new();
        sender.send(table, &mut notices).map_err(|error| error.context(format_args!("sheet {}", table.name)))?;
        notices.into_iter().for_each(|notice| sender.output.notice(format!("Sheet {}: {notice}", table.name)));
    }
    if sender.first_shape.is_none() {
        let empty = Part { options: options.in_effect.clone(), ..Part::default() };
        Rows::new(empty, block_bytes, options.limits)?.finish(output)?;
    }
    Ok(())
}

struct Sender<'a> {
    book: &'a mut Workbook,
    options: &'a Options,
    memory: &'a Memory,
    block_bytes: usize,
    output: &'a mut Output,
    /// A key holds for every sheet, so a sheet's layout can have keys only if it is the only table.
    is_only_table: bool,
    /// These are the headings of the first table that was not empty. A table with others is another kind of record.
    first_shape: Option<BTreeSet<String>>,
}

impl Sender<'_> {
    fn send(&mut self, table: &Table, notices: &mut Vec<String>) -> Result<()> {
        let Self { book, options, output, .. } = self;
        let row_filter = RowFilter::new(book, table, options)?;
        let mut row_spool = RowSpool::new(&book.spool_dir);
        let sifted_out = |row: &Row| leave_out(output, table, row, LeftOutAs::ByKey);
        let Survey { mut tables, mut findings, mut layout } =
            Survey::take(book, &row_filter, self.memory, &mut row_spool, sifted_out, notices)?;
        let Some(first) = tables.first_mut() else { return Ok(()) };
        adopt_group_row(book, &row_filter, first, notices)?;
        layout.set_header_key(self.is_only_table && first.header.len() == layout.facts.header_rows);
        if let Some(layout) = layout.to_file_layout(super::KIND.name) {
            output.remember(layout);
        }
        first.title.iter().for_each(|row| findings.remarks.add_line(Remark::Title, row.number(), row.text.as_bytes()));
        let (metadata_names, metadata) = read_metadata(book, table, notices)?;
        let mut parts: BTreeMap<usize, Part> = BTreeMap::new();
        let mut senders = Vec::new();
        for found in &tables {
            let Layout { columns, names, shape } = Layout::of(book, &row_filter, found, parts.is_empty(), notices)?;
            let names = [names.as_slice(), &metadata_names].concat();
            let Placed { table: index, name, .. } = &found.placed;
            let part = parts.entry(*index).or_insert_with(|| Part {
                name: Some(name.as_ref().map_or_else(|| table.name.clone(), |name| format!("{} {name}", table.name))),
                has_own_table: *self.first_shape.get_or_insert_with(|| shape.clone()) != shape
                    || layout.facts.sections.is_some(),
                names: names.clone(),
                options: options_in_effect(options, table, found, *index > 0 || !found.title.is_empty()),
                ..Part::default()
            });
            senders.push((Rows::with_names(names, part.clone(), self.block_bytes, options.limits)?, columns));
        }

        let mut senders = senders.into_iter();
        let mut problems = CellProblems::default();
        let mut begun = 0;
        let mut current: Option<(Rows, Vec<u32>)> = None;
        row_spool.replay(|row| {
            if tables.get(begun).is_some_and(|next| next.top == row.index) {
                current.take().map_or(Ok(()), |(rows, _)| rows.finish(*output))?;
                current = senders.next();
                begun += 1;
            }
            let Some((rows, columns)) = &mut current else {
                leave_out(output, table, row, LeftOutAs::Title);
                return Ok(());
            };
            match findings.of(row) {
                Some(Verdict::Rejected(doubt)) => {
                    return rows.reject(*output, doubt.reject(row.number(), row.text.as_bytes()));
                }
                Some(Verdict::LeftOut(remark)) => {
                    leave_out(output, table, row, remark.reason());
                    return Ok(());
                }
                None => {}
            }
            if tables[begun - 1].header.last().is_some_and(|last| row.index <= last.index) {
                return Ok(());
            }
            if let Some(reject) = options.header.names.as_ref().and_then(|_| reject_unnamed(row, columns)) {
                return rows.reject(*output, reject);
            }
            problems.add(row);
            let metadata = metadata.iter().map(|(kind, text)| (*kind, text.as_str()));
            let numerals = &tables[begun - 1].numerals;
            let values = row.values(columns).zip(&*columns).map(|((kind, text), at)| (numerals.kind(*at, kind), text));
            rows.push(*output, row.number(), None, values.chain(metadata))
        })?;
        notices.extend(findings.remarks.notices("Row").chain(problems.0.iter().map(CellProblem::notice)));
        notices.extend(tables.iter().flat_map(|table| table.numerals.notices()));
        current.map_or(Ok(()), |(rows, _)| rows.finish(*output))
    }
}

fn leave_out(output: &mut Output, table: &Table, row: &Row, reason: LeftOutAs) {
    output.skip(1);
    output.keep_left_out(LeftOutLine::new(row.number(), reason, row.text.as_bytes()).within(&table.name));
}

type Values = Vec<(CellKind, String)>;

fn read_metadata(book: &mut Workbook, table: &Table, notices: &mut Vec<String>) -> Result<(Vec<String>, Values)> {
    let read = table.metadata.iter().map(|pair| {
        let (mut name, value) = pair.read(book)?;
        let [name_cell, value_cell] = pair.cells;
        let mut lacks = |cell: Address, result: String| {
            notices.push(format!("The metadata cell {cell} of {} has no value, so {result}.", pair.sheet));
        };
        if name.is_empty() {
            name = value_cell.to_string();
            lacks(name_cell, format!("its column is named {name}"));
        }
        if value.0 == CellKind::Null {
            lacks(value_cell, format!("the column {name} is null"));
        }
        Ok((name, value))
    });
    read.collect()
}

fn options_in_effect(options: &Options, table: &Table, found: &Found, is_further_down: bool) -> Map<String, Value> {
    let mut keys = options.in_effect.clone();
    keys.insert("sheets".into(), [table.sheet.as_str()].as_slice().into());
    keys.extend(table.range.as_ref().map(|area| ("ranges".into(), format!("{}!{area}", table.sheet).into())));
    keys.insert("header".into(), found.header.len().into());
    if is_further_down {
        keys.insert("skip_head".into(), found.top.into());
    }
    keys
}

/// A row with a value beside the columns that `names` covers would lose it.
fn reject_unnamed(row: &Row, columns: &[u32]) -> Option<Reject> {
    let at = row.address(row.filled().find(|cell| columns.binary_search(&cell.column).is_err())?);
    let reason = format!("{at} has a value but its column has no name; add to format.names, or set format.ranges");
    Some(Reject {
        row: row.number(),
        column_name: None,
        code: RejectCode::FieldCount,
        reason,
        record: row.text.clone(),
        field: None,
    })
}

/// The cells that did not arrive as what they were meant to be.
#[derive(Default)]
struct CellProblems(Vec<CellProblem>);

struct CellProblem {
    content: Content,
    count: u64,
    first: Address,
    text: String,
}

impl CellProblems {
    fn add(&mut self, row: &Row) {
        for cell in row
            .cells
            .iter()
            .filter(|cell| matches!(cell.content, Content::Error | Content::Uncalculated | Content::NoDate))
        {
            match self.0.iter_mut().find(|problem| problem.content == cell.content) {
                Some(problem) => problem.count += 1,
                None => {
                    let text = row.text_of(cell).chars().take(40).collect();
                    self.0.push(CellProblem { content: cell.content, count: 1, first: row.address(cell), text });
                }
            }
        }
    }
}

impl CellProblem {
    fn notice(&self) -> String {
        let Self { first, text, .. } = self;
        let what = match self.content {
            Content::Error => format!("holds the error {text} and was read as null"),
            Content::Uncalculated => "holds a formula with no saved result and was read as null".to_owned(),
            _ => format!("is formatted as a date, but {text:?} is outside Excel's calendar and was read as a number"),
        };
        let others = match self.count {
            1 => String::new(),
            count => format!(" There are {count} such cells."),
        };
        let calculate = " Have the workbook calculated and saved in a spreadsheet program.";
        format!("{first} {what}.{others}{}", if self.content == Content::Uncalculated { calculate } else { "" })
    }
}
