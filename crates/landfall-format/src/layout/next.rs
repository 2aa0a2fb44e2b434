//! Tells whether a row of words is more of the same table, or the top of another.

use std::collections::BTreeSet;

use super::{Columns, Headers, Row, headings, top, value::is_word, words};

/// This many rows below a gap are looked at.
pub(crate) const ROWS_AHEAD: usize = 16;
const TITLE_ROWS_MAX: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Records,
    /// The rows are records, though the row at this index may be a header.
    Doubt(usize),
    /// The rows begin with the table's own header again, or with another one.
    Table {
        title_rows: usize,
        header_rows: usize,
        is_same: bool,
    },
}

/// This is the only table that [`judge_joined`] finds: another header, of one row and with no title.
pub(crate) const JOINED: Next = Next::Table { title_rows: 0, header_rows: 1, is_same: false };

/// Tells whether the first row below a gap leaves anything for [`judge`] to decide.
pub(crate) fn is_possible(row: &Row<'_>) -> bool {
    row.is_caption() || row.could_be_headings()
}

/// `rows` follow a gap in the table that has the records of `above`.
pub(crate) fn judge(rows: &[Row<'_>], headers: &Headers, above: &Columns) -> Next {
    if above.width < 2 || above.is_spaced() {
        return Next::Records;
    }
    let header = &headers.current;
    let title_rows = rows.iter().take(TITLE_ROWS_MAX).take_while(|row| row.is_caption()).count();
    let table = &rows[title_rows..];
    if header.begins(table) {
        return Next::Table { title_rows, header_rows: header.rows(), is_same: true };
    }
    if table.first().is_some_and(|row| headers.knows(row)) && !headings::is_group_row(table, 0) {
        return Next::Table { title_rows, header_rows: 1, is_same: false };
    }
    if headers.sections.is_some() || is_title(table, headers) {
        return Next::Records;
    }
    let header_rows = 1 + usize::from(headings::is_group_row(table, 0));
    let Some([names, records @ ..]) = table.get(header_rows - 1..) else { return Next::Records };
    let Some(first) = records.first() else { return Next::Records };
    let values = || names.filled().map(|(_, value)| value);
    let is_above_records = !first.follows_gap && first.fields == names.fields && first.count() > 1;
    if !names.could_be_headings() || !is_above_records || (header_rows == 1 && !is_distinct(names)) {
        return Next::Records;
    }

    let below = Columns::of_run(records);
    let headings = || names.filled().filter(|(_, value)| is_word(value) && !words::is_placeholder(value));
    let heads = below.headed_by(names);
    let clashes = headings().any(|(column, _)| above.is_typed(column));
    let changes_kind = above.differs_in_kind(&below);
    let is_other_width = above.is_misfit(names);
    let is_other_extent = (names.lead().0, names.extent()) != (above.first(), above.len().max(above.width));
    let shares_heading = values().any(|value| header.values().any(|known| known.eq_ignore_ascii_case(value)));
    let is_announced = title_rows > 0 || header_rows > 1;
    let is_styled_alike = style(values()).is_some_and(|own| style(header.values()) == Some(own));
    let stands_out = is_styled_alike && style_of(names) == Some(false) && above.rows > 1 && !above.has_small_record;
    let is_table = match heads {
        _ if above.rows == 0 => is_other_width && heads > 0,
        _ if shares_heading => true,
        _ if names.counts_years() => changes_kind || is_other_width || is_announced,
        0 => stands_out || clashes && changes_kind || is_other_width && (is_styled_alike || is_announced),
        1 => changes_kind || is_other_width || is_other_extent || is_styled_alike || is_announced,
        _ => true,
    };
    match is_table {
        true => Next::Table { title_rows, header_rows, is_same: false },
        false if heads > 0 || is_styled_alike && (is_other_extent || style_of(first) != style_of(names)) => {
            Next::Doubt(title_rows)
        }
        false => Next::Records,
    }
}

/// Judges `rows` that follow a record without a gap, where a header needs more evidence.
pub(crate) fn judge_joined(rows: &[Row<'_>], headers: &Headers, above: &Columns) -> Next {
    let [names, records @ ..] = rows else { return Next::Records };
    if headers.knows(names) {
        return JOINED;
    }
    if !is_possible_joined(names, headers, above) || is_title(rows, headers) {
        return Next::Records;
    }
    let own = top::rows_under(names, records);
    let below = Columns::of_run(own);
    let is_known = |value: &[u8]| headers.current.values().any(|known| known.eq_ignore_ascii_case(value));
    let shared = names.filled().filter(|(_, value)| is_known(value)).count();
    let usual = names.filled().filter(|(_, value)| words::is_usual_heading(value)).count();
    let is_table = if above.is_misfit(names) {
        top::heads_records(names, own, shared)
    } else {
        let heads_by_known_name = names.filled().any(|(column, value)| is_known(value) && below.is_typed(column));
        heads_by_known_name
            || own.len() > 1 && below.headed_by(names) > 0 && (usual > 1 || above.differs_in_kind(&below))
    };
    match is_table {
        true => JOINED,
        false if above.headed_by(names) > 1 && !above.is_misfit(names) => Next::Doubt(0),
        false => Next::Records,
    }
}

/// Tells whether a row among the records is worth the cost of [`judge_joined`]. If the feed does not know it as a
/// header, it must at least be no record of the table.
pub(crate) fn is_possible_joined(row: &Row<'_>, headers: &Headers, above: &Columns) -> bool {
    let is_unlike_records = || above.rows > 0 && (above.is_misfit(row) || above.headed_by(row) > 0);
    let is_unknown_header =
        || headers.sections.is_none() && row.could_be_headings() && is_unlike_records() && is_distinct(row);
    above.width > 1 && (headers.knows(row) || is_unknown_header())
}

/// Tells whether the rows begin with details such as `Account,1234`, and go on with a header that is known.
fn is_title(rows: &[Row<'_>], headers: &Headers) -> bool {
    let details =
        rows.iter().take_while(|row| row.count() <= 2 && is_word(row.lead().1) && !headers.knows(row)).count();
    rows[..details].iter().any(|row| words::is_detail(row.lead().1))
        && rows.get(details).is_some_and(|row| headers.knows(row))
}

fn is_distinct(row: &Row<'_>) -> bool {
    row.filled().map(|(_, value)| value).collect::<BTreeSet<_>>().len() == row.count()
}

/// Tells whether the values all begin with a capital, or all with a small letter. Headings do, and records often do
/// not.
fn style<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<bool> {
    let initials = values.filter_map(|value| str::from_utf8(value).ok()?.chars().next());
    let mut capitals = initials.filter(|c| c.is_uppercase() || c.is_lowercase()).map(char::is_uppercase);
    let first = capitals.next()?;
    capitals.all(|is_capital| is_capital == first).then_some(first)
}

pub(super) fn style_of(row: &Row<'_>) -> Option<bool> {
    style(row.filled().map(|(_, value)| value))
}
