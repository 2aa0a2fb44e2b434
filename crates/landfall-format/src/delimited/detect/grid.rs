//! Finds the title and header of rows that are already in cells, as a sheet's are, by the rules for delimited text.

pub(crate) use super::{
    names::{extend_heading, joined_notice, name_of_place},
    recall::Search,
};
use super::{
    read_header,
    recall::Place,
    sample::{Row, Sample},
    title,
};
use crate::{
    delimited::dialect::{Dialect, Field, Split},
    layout::{self, Sections, TableLayout, top},
    text::lines::Line,
};

/// Returns how many of a table's first rows are its title, and its layout, which tells how many further rows are its
/// header. The rows must all have the same number of values.
pub(crate) fn find_head(
    rows: &[layout::Row<'_>],
    search: Search<'_>,
    notices: &mut Vec<String>,
) -> (usize, TableLayout) {
    let is_open = title::is_possible(search.options) && Sections::find(rows).is_none();
    let rows = if is_open && let Some(end) = top::second_export(rows) { &rows[..end] } else { rows };
    let values = rows.iter().flat_map(|row| &row.values);
    let text: Vec<u8> = values.flat_map(|value| value.iter().chain(b",")).copied().collect();
    let mut sample = sample_of(rows, &text);
    let place = search.recall(&mut sample).unwrap_or_else(|| {
        let focus = top::find(rows, search.may_have_title());
        sample = sample_of(&rows[..focus.as_ref().map_or(rows.len(), |focus| focus.end)], &text);
        let known = focus.and_then(|focus| focus.header).unwrap_or(0);
        let title_rows = title::rows_above_first_table(&mut sample, search, known);
        Place::new(title_rows, None)
    });
    (place.title_rows, read_header(search, &sample, place.title_rows, place.layout, notices).2)
}

/// `text` has a comma after each value.
fn sample_of<'a>(grid: &[layout::Row<'_>], text: &'a [u8]) -> Sample<'a> {
    let width = grid.first().map_or(0, |row| row.values.len());
    let narrow_rows = narrow_rows(grid);
    let mut rows = Vec::new();
    let mut fields = Vec::new();
    let mut at = 0;
    for (index, row) in grid.iter().enumerate() {
        let start = at;
        let first_field = fields.len();
        for value in &row.values {
            fields.push(Field { start: at, end: at + value.len(), is_quoted: false, has_escapes: false });
            at += value.len() + 1;
        }
        let length = if index < narrow_rows { row.extent() } else { width };
        rows.push(Row {
            span: Line { start, end: at.saturating_sub(1).max(start), next: at },
            split: Split { fields: length, has_values: true, ..Split::default() },
            follows_gap: row.follows_gap,
            fields: first_field..first_field + length,
        });
    }
    let dialect = Dialect::new(b",", None, None, false);
    Sample { text, dialect, rows, first_empty: None, width, fields }
}

/// Counts the rows that should be treated as narrower than the table. A grid's rows are all equally wide, whereas lines
/// of text end with their values. So rows that stop short of the usual length, and stand apart above the table, count
/// as narrower.
fn narrow_rows(rows: &[layout::Row<'_>]) -> usize {
    let lengths: Vec<usize> = rows.iter().map(layout::Row::extent).collect();
    let usual = lengths.iter().max_by_key(|length| (lengths.iter().filter(|other| other == length).count(), **length));
    let first_long = lengths.iter().position(|length| Some(length) >= usual);
    first_long.and_then(|first| rows[..=first].iter().rposition(|row| row.follows_gap)).unwrap_or(0)
}
