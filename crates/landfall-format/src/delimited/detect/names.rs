//! Makes column names of header rows.

use std::collections::HashSet;

use landfall_core::{Error, Result};

use super::sample::{Row, Sample, commonest_width};
use crate::{
    delimited::{
        cells::cell,
        dialect::{Dialect, Field},
    },
    layout,
    text::{EncodingCheck, repeats::HeaderLines},
};

/// This many rows must all disagree with the header before an empty heading between others is taken to be a mistake.
const ROWS_TO_OVERRULE: usize = 5;

/// Returns the heading of each column, which may be empty. The headings of several rows are joined with a space.
pub(super) fn headings(
    sample: &Sample,
    header: &[Row],
    encoding: EncodingCheck,
    notices: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for row in header {
        if !encoding.passes(row.span.of(sample.text)) {
            return Err(Error::file(encoding.reason()));
        }
        rows.push(if row.split.is_open { cells_of_damaged(sample, row, notices)? } else { cells(sample, row) });
    }
    let mut headings = vec![String::new(); rows.iter().map(Vec::len).max().unwrap_or(0)];
    let mut rows = rows.into_iter().peekable();
    while let Some(mut cells) = rows.next() {
        cells.resize(headings.len(), String::new());
        layout::headings::spread(&mut cells, rows.peek().map_or(&[], Vec::as_slice));
        for (heading, cell) in headings.iter_mut().zip(cells) {
            extend_heading(heading, &cell);
        }
    }
    Ok(headings)
}

/// Returns the lines by which a copy of the header is recognised: as written, with all values quoted, and with none
/// quoted.
pub(super) fn copies<'r>(sample: &Sample, rows: impl Iterator<Item = &'r Row>, columns: usize) -> HeaderLines {
    let Dialect { delimiter, quote, .. } = &sample.dialect;
    let mut lines = Vec::new();
    for row in rows {
        let spelt = |quote: &[u8]| {
            let values: Vec<&[u8]> = sample.values(row).collect();
            [quote, &values.join(&[quote, delimiter, quote].concat()[..]), quote].concat()
        };
        lines.extend([spelt(b""), spelt(quote.as_slice()), row.span.of(sample.text).to_vec()]);
    }
    lines.sort_unstable();
    lines.dedup();
    HeaderLines::new(lines.iter().map(Vec::as_slice), columns)
}

/// Adds what a further header row has in a column.
pub(crate) fn extend_heading(heading: &mut String, cell: &str) {
    if !heading.is_empty() && !cell.is_empty() {
        heading.push(' ');
    }
    heading.push_str(cell);
}

pub(crate) fn joined_notice(rows: usize) -> String {
    format!(
        "The first {rows} rows look like headings, and were joined to name the columns. Set format.header to choose \
         how many there are."
    )
}

fn cells(sample: &Sample, row: &Row) -> Vec<String> {
    if !row.split.has_values {
        return vec![String::new(); row.split.fields];
    }
    let heading = |field: &Field| {
        let mut unescaped = Vec::new();
        let cell = cell(&sample.dialect, sample.text, *field, &mut unescaped);
        let from_start = if field.has_escapes { cell.start().checked_sub(sample.text.len()) } else { None };
        let value = from_start.map_or_else(|| &sample.text[cell.start()..], |start| &unescaped[start..]);
        String::from_utf8_lossy(&value[..cell.len()]).into_owned()
    };
    sample.fields(row).iter().map(heading).collect()
}

/// Splits a header that has an unclosed quote. A header cannot be rejected as a row can, so its delimiters are believed
/// if they alone give the table's width.
fn cells_of_damaged(sample: &Sample, row: &Row, notices: &mut Vec<String>) -> Result<Vec<String>> {
    let quote = sample.dialect.quote.as_slice();
    let plain = Dialect { quote: None, escape: None, ..sample.dialect.clone() };
    let values = sample.values_in(row, &plain);
    if values.len() != sample.width {
        return Err(Error::file("a quote is not closed; correct it, or set format.quote or format.names"));
    }
    let cell = |value: &[u8]| {
        let unwrapped = value.strip_prefix(quote).and_then(|value| value.strip_suffix(quote));
        String::from_utf8_lossy(unwrapped.unwrap_or(value)).into_owned()
    };
    notices.push("The header has a quote that is not closed. It was kept as part of the column's name.".to_owned());
    Ok(values.into_iter().map(cell).collect())
}

/// Returns the number of fields that most rows have, if it is not `named`. A footer or a copy of the header does not
/// count against it.
pub(super) fn other_width(sample: &Sample, (header, rows): (&[Row], &[Row]), named: usize) -> Option<usize> {
    if rows.iter().take(ROWS_TO_OVERRULE).filter(|row| row.split.fields == named).count() > 2 {
        return None;
    }
    let is_copy = |row: &Row| header.iter().any(|top| row.span.of(sample.text).ends_with(top.span.of(sample.text)));
    let rows = rows.iter().filter(|row| !is_copy(row));
    let width = commonest_width(rows.clone()).filter(|width| *width != named)?;
    let divided = rows.filter(|row| row.split.fields > 1 || width == 1);
    let fitting = divided.clone().filter(|row| !row.split.is_open && row.split.fields == width).count();
    (2 * fitting > divided.count()).then_some(width)
}

/// Makes the header as wide as the rows below it, where all that differs is empty fields or R's row names.
pub(super) fn fit_to_rows(
    headings: &mut Vec<String>,
    sample: &Sample,
    (header, rows): (&[Row], &[Row]),
    notices: &mut Vec<String>,
) {
    let named = headings.len();
    let Some(width) = other_width(sample, (header, rows), named) else { return };
    let rows: Vec<&Row> = rows.iter().filter(|row| row.split.fields == width).collect();
    let remedy = if named < width && rows.iter().all(|row| sample.values(row).skip(named).all(<[u8]>::is_empty)) {
        "The last fields, which are empty, were given numbered names."
    } else if named + 1 == width && has_row_names(sample, header, &rows) {
        headings.insert(0, String::new());
        "The first field was taken for the name of the row, as R writes it, and is column_1."
    } else if named > width && headings[width..].iter().all(String::is_empty) {
        "Its last fields, which are empty, were left out."
    } else if named > width
        && rows.len() >= ROWS_TO_OVERRULE
        && headings.iter().filter(|heading| !heading.is_empty()).count() == width
    {
        headings.retain(|heading| !heading.is_empty());
        "Its empty fields were left out."
    } else {
        return;
    };
    headings.resize(width, String::new());
    notices.push(format!(
        "The header has {named} fields and the rows have {width}. {remedy} Check that the names match their columns, \
         or set format.names."
    ));
}

/// Tells whether the table is as R writes it: with the headings in quotes, a distinct name in quotes before each row,
/// and no quotes around other numbers. Without the quotes it could as well be the last heading that is missing.
fn has_row_names(sample: &Sample, header: &[Row], rows: &[&Row]) -> bool {
    let [header] = header else { return false };
    let is_quoted_number = |field: &Field| field.is_quoted && layout::is_number(&sample.text[field.start..field.end]);
    let mut names = HashSet::new();
    let has_name = |row: &&Row| match sample.fields(row) {
        [name, ..] => name.is_quoted && names.insert(sample.value(row, 0)),
        [] => false,
    };
    let values = || rows.iter().flat_map(|row| sample.fields(row).iter().skip(1));
    // R quotes codes that look like numbers too, but a writer that quotes everything is not R.
    let is_like_r = values().any(|field| !field.is_quoted) || !values().any(is_quoted_number);
    sample.fields(header).iter().all(|field| field.is_quoted) && rows.iter().all(has_name) && is_like_r
}

/// Gives each column that has no heading the name of its place.
pub(super) fn number_unnamed(headings: &mut [String]) {
    for (index, heading) in headings.iter_mut().enumerate().filter(|(_, heading)| heading.trim().is_empty()) {
        *heading = name_of_place(index);
    }
}

pub(crate) fn name_of_place(index: usize) -> String {
    format!("column_{}", index + 1)
}
