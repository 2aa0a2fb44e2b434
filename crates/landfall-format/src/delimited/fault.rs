//! Says why a record is no row, with the advice that would help this record.

use landfall_core::RejectCode;

use super::{
    dialect::{Split, dump},
    record::Rules,
};
use crate::layout::is_typed;

/// What the top of a file has shown of its table.
#[derive(Clone, Copy)]
pub(super) struct Widths {
    pub(super) columns: usize,
    /// Most of the first rows have this many fields, if that differs from the table's width.
    pub(super) of_rows: Option<usize>,
}

/// Returns the fault of the record `written`, if it has one.
pub(super) fn of(rules: &Rules<'_>, widths: Widths, written: &[u8], split: Split) -> Option<(RejectCode, String)> {
    let found = split.fields;
    let width = widths.columns;
    // A stray quote in a row of the wrong width is most likely the opener of a later field.
    if split.is_open || (split.has_stray && found != width) {
        let reason = "a quoted field is not closed properly; correct the row, or set format.quote or format.escape to \
                      match the file";
        return Some((RejectCode::UnclosedQuote, reason.to_owned()));
    }
    if rules.widths.contains(&found) || has_spare_delimiters(rules, width, written, split) {
        return None;
    }
    let unit = if width == 1 { "field" } else { "fields" };
    let advice = advice(rules, widths, written, found);
    Some((RejectCode::FieldCount, format!("expected {width} {unit}, found {found}; {advice}")))
}

/// Tells whether all that a row has too much is delimiters at its end.
///
/// A delimiter within an earlier value would give the same count, and shift the values after it. So the row's last
/// value must be quoted, which shows that its writer quotes, and must leave the last column empty, which a shift would
/// fill.
pub(super) fn has_spare_delimiters(rules: &Rules<'_>, columns: usize, written: &[u8], split: Split) -> bool {
    if split.fields <= columns {
        return false;
    }
    let mut count = 0;
    let mut last_value = None;
    rules.dialect.split(written, 0, false, |field| {
        count += 1;
        if field.start < field.end {
            last_value = Some((count, field));
        }
    });
    last_value.is_some_and(|(place, field)| place < columns && field.is_quoted)
}

fn advice(rules: &Rules<'_>, widths: Widths, written: &[u8], found: usize) -> String {
    let dialect = rules.dialect;
    let mut last_filled = 0;
    let mut count = 0;
    let mut has_escape = false;
    dialect.split(written, 0, false, |field| {
        count += 1;
        last_filled = if field.start < field.end { count } else { last_filled };
        has_escape |= !field.is_quoted && dump::ends_in_escape(&written[field.start..field.end]);
    });
    let is_short = found < widths.columns;
    let is_usual = widths.of_rows == Some(found);
    let is_prose = found == 1 && written.trim_ascii().contains(&b' ') && !is_typed(written);
    let advice = if has_escape && dialect.escape_mark().is_none() {
        "a field ends in a backslash, so if the file is a database's dump, set format.escape = \"dump\""
    } else if is_usual && found == 1 {
        "the rows lack the delimiter, so check format.delimiter"
    } else if is_usual {
        let pad = if is_short { ", or format.ragged = \"pad\" if it is the last ones that are missing" } else { "" };
        return format!("most rows have {found}, so set format.names to a name for each of the fields{pad}");
    } else if is_prose {
        "if the line is no record, leave it out with format.skip_matching or format.skip_tail"
    } else if is_short {
        "set format.ragged = \"pad\" to fill short rows with nulls, or format.skip_matching if the line is no record"
    } else if dialect.is_ruled {
        "a value seems to hold a bar, so export the table as CSV instead"
    } else if last_filled <= widths.columns {
        "the row has a delimiter too many, at its end or in a value that is not quoted"
    } else if dialect.is_dump {
        "a delimiter within a value must have a backslash before it"
    } else {
        "a value that holds the delimiter must be quoted"
    };
    advice.to_owned()
}
