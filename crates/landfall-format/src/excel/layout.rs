//! Works out a table's columns and their names.

use std::collections::BTreeSet;

use calamine::Dimensions;
use landfall_core::{Error, Result};

use super::{address::Address, row::Row, row_filter::RowFilter, survey::Found, workbook::Workbook};
use crate::{delimited::grid, layout::headings::spread};

pub(super) struct Layout {
    /// These columns of the sheet are read, from left to right. The next field names each.
    pub(super) columns: Vec<u32>,
    pub(super) names: Vec<String>,
    /// The shape is the set of names that are not made up, without regard to case, spacing or order.
    pub(super) shape: BTreeSet<String>,
}

/// Moves the last row of a title into the header, if its one value is merged over some of the names but not the first.
pub(super) fn adopt_group_row(
    book: &mut Workbook,
    row_filter: &RowFilter<'_>,
    table: &mut Found,
    notices: &mut Vec<String>,
) -> Result<()> {
    let (Some(above), [names], None) = (table.title.last(), table.header.as_slice(), row_filter.options.header.rows)
    else {
        return Ok(());
    };
    let left = names.filled().next().map_or(0, |cell| cell.column);
    let mut cells = above.filled();
    let (Some(cell), None) = (cells.next(), cells.next()) else { return Ok(()) };
    drop(cells);
    let is_group = |cells: &Dimensions| cells.start == (above.index, cell.column) && cells.end.1 > cell.column;
    if !names.follows_gap && cell.column > left && book.merged(&row_filter.table.sheet)?.iter().any(is_group) {
        table.top = above.index;
        table.header.splice(..0, table.title.pop());
        notices.push(grid::joined_notice(table.header.len()));
    }
    Ok(())
}

impl Layout {
    /// Lays out a table. `names` and the columns of a range apply only to the first table.
    pub(super) fn of(
        book: &mut Workbook,
        row_filter: &RowFilter<'_>,
        table: &Found,
        is_first: bool,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let options = row_filter.options;
        let area = row_filter.table.range.clone().unwrap_or_default();
        let used = table.columns();
        let left = area.columns.as_ref().map(|columns| *columns.start());
        let (columns, mut names) = match &options.header.names {
            Some(names) if is_first => {
                let left = left.unwrap_or_else(|| first_named(&used, names.len(), table.top, notices));
                ((left..).take(names.len()).collect(), names.clone())
            }
            _ => {
                let columns = match area.columns {
                    Some(range) if is_first => range.collect(),
                    _ => used,
                };
                check_width(columns.len(), options.limits.columns)?;
                let merged = if table.header.len() > 1 { book.merged(&row_filter.table.sheet)? } else { Vec::new() };
                let headings = headings(&table.header, &columns, &merged);
                (columns, headings)
            }
        };
        let folded = |name: &String| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let mut shape: BTreeSet<_> = names.iter().filter(|name| !name.is_empty()).map(folded).collect();
        for (name, column) in names.iter_mut().zip(&columns).filter(|(name, _)| name.is_empty()) {
            *name = grid::name_of_place((column - left.unwrap_or(0)) as usize);
        }
        if shape.is_empty() {
            shape.extend(names.iter().cloned());
        }
        Ok(Self { columns, names, shape })
    }
}

fn check_width(columns: usize, limit: usize) -> Result<()> {
    if columns <= limit {
        return Ok(());
    }
    let advice = "choose fewer with format.ranges, or raise limits.columns";
    Err(Error::file(format!("there are {columns} columns, and the limit is {limit}; {advice}")))
}

/// Returns the column that the first of `count` names belongs to. It is A if the values allow, since a column may be
/// empty.
fn first_named(used: &[u32], count: usize, top: u32, notices: &mut Vec<String>) -> u32 {
    let (Some(&first), Some(&last)) = (used.first(), used.last()) else { return 0 };
    let left = if (last as usize) < count { 0 } else { first };
    if first > 0 && ((last - first) as usize) < count - 1 {
        notices.push(format!(
            "There are more names than columns with values, and the first name was given to the column of {}. Set \
             format.ranges to choose.",
            Address { row: top, column: left }
        ));
    }
    left
}

/// A heading that is merged across columns, above further headings, is part of the name of each. In a row with no
/// merged cells, it reaches to the next heading.
fn headings(header: &[Row], columns: &[u32], merged: &[Dimensions]) -> Vec<String> {
    let mut headings = vec![String::new(); columns.len()];
    for (index, row) in header.iter().enumerate() {
        let mut texts: Vec<&str> = row.values(columns).map(|(_, text)| text.trim()).collect();
        let is_across = |cells: &&Dimensions| cells.start.0 == row.index && cells.end.1 > cells.start.1;
        if let Some(lower) = header.get(index + 1)
            && !merged.iter().any(|cells| is_across(&cells))
        {
            spread(&mut texts, &lower.values(columns).map(|(_, text)| text.trim()).collect::<Vec<_>>());
        }
        let has_row_below = index + 1 < header.len();
        for cells in merged.iter().filter(is_across) {
            if has_row_below && let Ok(first) = columns.binary_search(&cells.start.1) {
                let text = texts[first];
                let end = columns.partition_point(|column| *column <= cells.end.1);
                texts[first..end.max(first)].fill(text);
            }
        }
        headings.iter_mut().zip(texts).for_each(|(heading, text)| grid::extend_heading(heading, text));
    }
    headings
}
