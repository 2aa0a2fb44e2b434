//! Picks the first table out of a file's first rows, so that what stands above and below it cannot outvote it.

use std::ops::Range;

use super::{
    Columns, Row, headings,
    next::style_of,
    value::{is_typed, is_word},
    words,
};

/// A table that begins further down than this needs `skip_head`.
pub(crate) const TITLE_ROWS_MAX: usize = 40;
/// This many rows from a header on are enough for [`table_above`].
pub(crate) const ROWS_BELOW: usize = 8;
/// More rows than this are a table, whatever they hold.
const DETAILS_ROWS_MAX: usize = 20;

/// This many records are searched for a typed column.
const RECORDS_TRIED_MAX: usize = 100;

/// Where the first table stands.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Focus {
    /// The table's header has this index, if it plainly is one.
    pub(crate) header: Option<usize>,
    /// From this index on, the rows may be those of another table.
    pub(crate) end: usize,
}

/// Rows between two gaps, less any captions above them.
struct Run<'r, 'a> {
    place: Range<usize>,
    rows: &'r [Row<'a>],
    /// The run begins with words above numbers, dates or the like.
    is_headed: bool,
}

impl<'r, 'a> Run<'r, 'a> {
    fn new(all: &'r [Row<'a>], mut place: Range<usize>) -> Option<Self> {
        place.start = place.clone().find(|index| all[*index].count() > 1 || all[*index].is_damaged)?;
        let rows = &all[place.clone()];
        let names = usize::from(headings::is_group_row(rows, 0));
        let is_headed = match &rows[names..] {
            [names, records @ ..] if names.could_be_headings() => {
                let heads = |count: usize| Columns::of_run(&records[..records.len().min(count)]).headed_by(names) > 0;
                // The first records may leave their typed columns empty.
                records.first().is_some_and(|row| fits_under(row, names)) && (heads(4) || heads(RECORDS_TRIED_MAX))
            }
            _ => false,
        };
        Some(Self { place, rows, is_headed })
    }

    fn width(&self) -> usize {
        self.rows.iter().map(Row::count).max().unwrap_or(0)
    }

    /// Tells whether this run is the details of the export, or a summary, above `table`.
    fn introduces(&self, table: &Self) -> bool {
        let rest = &self.rows[1..];
        let is_narrower = self.width() < table.width();
        let is_labelled = self.rows.iter().all(|row| !is_typed(row.lead().1));
        if self.rows.len() > DETAILS_ROWS_MAX {
            return false;
        }
        if rest.is_empty() {
            return is_labelled;
        }
        let has_small_headings = style_of(&self.rows[0]) == Some(false) && style_of(&rest[0]) == Some(true);
        if is_labelled && !has_small_headings && rest.iter().any(|row| words::is_detail(row.lead().1)) {
            return is_narrower || self.width() == 2;
        }
        is_narrower && (rest.len() == 1 || is_labelled && self.width() == 2 && !self.is_headed && !has_small_headings)
    }
}

/// Returns the index at which a second export begins, with a title like that of the first or with another form of its
/// header. Its rows say nothing about the first. A bare copy of the header changes nothing, and does not count.
pub(crate) fn second_export(rows: &[Row<'_>]) -> Option<usize> {
    let is_same_title = |(one, other): &(&Row<'_>, &Row<'_>)| {
        let is_alike =
            one.count() == other.count() && (one.count() == 1 || one.count() == 2 && one.lead() == other.lead());
        is_alike && is_word(one.lead().1)
    };
    (1..rows.len()).find(|start| {
        let (first, second) = rows.split_at(*start);
        let pairs = || first.iter().zip(second).take(TITLE_ROWS_MAX);
        let title_rows = pairs().take_while(is_same_title).count();
        // Among words alone, one record may have the values of another.
        let is_plain_header = || {
            first[0].fields != second[0].fields
                || first[1..].iter().any(|row| row.filled().any(|(_, value)| is_typed(value)))
        };
        pairs().skip(1).take(title_rows).any(|(header, later)| later.is_form_of(header))
            || second[0].is_form_of(&first[0]) && second[0].values != first[0].values && is_plain_header()
    })
}

/// Finds the first table. Returns `None` where the rows give no reason to prefer some of them.
pub(crate) fn find(rows: &[Row<'_>], may_have_title: bool) -> Option<Focus> {
    let rows = &rows[..second_export(rows).unwrap_or(rows.len())];
    let focus = find_by_gaps(rows, may_have_title);
    if !may_have_title {
        return focus;
    }
    let Some(header) = header_below_title(rows) else { return focus };
    if focus.as_ref().and_then(|focus| focus.header).is_some_and(|found| found >= header) {
        return focus;
    }
    let length = match has_no_records(&rows[header..]) {
        true => 1,
        false => find_by_gaps(&rows[header..], false).map_or(rows.len() - header, |focus| focus.end),
    };
    Some(Focus { header: Some(header), end: header + length })
}

fn find_by_gaps(rows: &[Row<'_>], may_have_title: bool) -> Option<Focus> {
    let mut starts: Vec<usize> = (0..rows.len()).filter(|index| *index == 0 || rows[*index].follows_gap).collect();
    starts.push(rows.len());
    let runs: Vec<Run<'_, '_>> = starts.windows(2).filter_map(|pair| Run::new(rows, pair[0]..pair[1])).collect();
    let is_introduced = |index: &usize| {
        let table = &runs[*index];
        table.is_headed && table.place.start < TITLE_ROWS_MAX && runs[..*index].iter().all(|run| run.introduces(table))
    };
    let chosen = if may_have_title { (1..runs.len().min(TITLE_ROWS_MAX)).rfind(is_introduced).unwrap_or(0) } else { 0 };
    let (table, later) = runs[chosen..].split_first()?;
    // Details above text with no plain header are left to the rules for titles.
    if may_have_title && later.first().is_some_and(|run| run.rows.len() > 1 && table.introduces(run)) {
        return None;
    }
    let is_other = |run: &&Run<'_, '_>| run.is_headed || table.is_headed && run.rows[0].could_be_headings();
    let other = if table.rows.len() > 1 { later.iter().find(is_other) } else { None };
    let end = other.map_or(rows.len(), |run| run.place.start);
    let header = Some(table.place.start).filter(|start| table.is_headed && *start < TITLE_ROWS_MAX);
    (header.is_some() || other.is_some()).then_some(Focus { header, end })
}

/// Returns the index of a row of words below what is plainly a title. That needs no typed records below it, nor any at
/// all.
fn header_below_title(rows: &[Row<'_>]) -> Option<usize> {
    let top = &rows[..rows.len().min(TITLE_ROWS_MAX)];
    let is_announced = |index: usize| top[index].follows_gap || reads_as_title(&top[..index]);
    let is_last_pair =
        |index: &usize| top[*index].count() == 2 && is_announced(*index) && has_no_records(&rows[*index..]);
    let is_titled_pair = |index: &usize| {
        top[*index].count() == 2 && !words::is_detail(top[*index].lead().1) && reads_as_title(&top[..*index])
    };
    let pair = || (0..top.len()).find(is_last_pair).or_else(|| (0..top.len()).find(is_titled_pair));
    let index = top.iter().position(|row| row.count() > 2).or_else(pair)?;
    let (above, [header, below @ ..]) = rows.split_at(index) else { return None };
    let is_plain =
        |row: &&Row<'_>| row.count() == 1 || words::is_detail(row.lead().1) || row.lead().1.starts_with(b"#");
    let plain = above.iter().filter(is_plain).count();
    let is_title = match above {
        // `date,name` may as well be a header that lacks some names.
        [pair] if pair.count() == 2 && !header.follows_gap => {
            plain == 1 && !pair.filled().skip(1).any(|(_, value)| words::is_usual_heading(value))
        }
        _ if header.follows_gap => {
            plain > 0 && (above.iter().any(|row| words::is_detail(row.lead().1)) || plain == above.len())
        }
        _ => 2 * plain > above.len(),
    };
    let has_labels = above.iter().all(|row| !row.is_damaged && is_word(row.lead().1));
    // In a table of one column, one value may happen to hold a delimiter.
    let is_shown = is_announced(index)
        || above.iter().any(|row| row.count() > 1)
        || header.filled().any(|(_, value)| words::is_usual_heading(value));
    let has_own_rows =
        below.first().is_some_and(|row| fits_under(row, header)) || is_shown && has_no_records(&rows[index..]);
    (is_title && has_labels && has_own_rows && header.could_be_headings()).then_some(index)
}

/// Tells whether a row is as wide as `header`, but for delimiters at its end.
fn fits_under(row: &Row<'_>, header: &Row<'_>) -> bool {
    row.fields >= header.fields && row.extent() <= header.extent()
}

/// Tells whether rows are lone values that begin as a title does, or are a name such as a company's and end as one
/// does.
fn reads_as_title(rows: &[Row<'_>]) -> bool {
    let Some((first, last)) = rows.first().zip(rows.last()) else { return false };
    let first = first.lead().1;
    let last = last.lead().1;
    rows.iter().all(|row| row.count() == 1)
        && (words::is_title(first) || first.contains(&b' ') && words::is_title(last))
}

/// Tells whether only totals and notes follow the first row, as on a quiet day.
fn has_no_records(table: &[Row<'_>]) -> bool {
    let is_foot = |row: &Row<'_>| row.count() == 1 || row.filled().any(|(_, value)| words::label(value).is_some());
    table[1..].iter().all(is_foot)
}

/// Returns the index of the first of the rows above `rows[header]` that belongs to a table, and so cannot be part of a
/// title.
///
/// Such a row is an earlier form of the header, a header with records of its own, or a record of the table below.
pub(crate) fn table_above(rows: &[Row<'_>], header: usize) -> Option<usize> {
    let (above, [names, records @ ..]) = rows.split_at_checked(header)? else { return None };
    let below = Columns::of_run(records);
    let is_named = |value: &[u8]| names.filled().any(|(_, name)| name.eq_ignore_ascii_case(value));
    (0..above.len()).find(|index| {
        let row = &above[*index];
        let own = rows_under(row, &above[index + 1..]);
        let shared = row.filled().filter(|(_, value)| is_named(value)).count();
        let is_earlier_form = shared == row.count() && (shared > 1 || own.len() > 1);
        let has_header = *index > 0 && above[index - 1].could_be_headings() && !row.follows_gap;
        let is_remark = row.lead().1.starts_with(b"#");
        !is_remark
            && (is_earlier_form || heads_records(row, own, shared) || !has_header && is_record_of(row, names, &below))
    })
}

/// Tells whether the rows above `rows[header]`, which a feed knows as its header, can be the title that the feed has
/// had.
pub(crate) fn may_be_title(rows: &[Row<'_>], header: usize) -> bool {
    let is_full = |row: &Row<'_>| row.count() > 2 && !words::is_detail(row.lead().1) && !row.lead().1.starts_with(b"#");
    let is_table = |run: &[Row<'_>]| run.iter().all(|row| is_full(row) && row.count() == run[0].count());
    table_above(rows, header).is_none() && !rows[..header].windows(3).any(is_table)
}

/// Returns the rows at the start of `rows` that are as wide as `header`, up to a gap.
pub(super) fn rows_under<'r, 'a>(header: &Row<'_>, rows: &'r [Row<'a>]) -> &'r [Row<'a>] {
    let is_alike = |row: &&Row<'_>| !row.follows_gap && row.fields == header.fields && row.extent() <= header.extent();
    &rows[..rows.iter().take_while(is_alike).count()]
}

/// Tells whether a row is a header above its `own` records. Another header of the file has `shared` of its values.
pub(super) fn heads_records(row: &Row<'_>, own: &[Row<'_>], shared: usize) -> bool {
    let is_mostly_shared = shared > 1 && 2 * shared > row.count();
    if !row.could_be_headings() || own.len() < if is_mostly_shared { 1 } else { 2 } {
        return false;
    }
    let columns = Columns::of_run(own);
    let is_labelled = own.iter().all(|row| !is_typed(row.lead().1));
    let is_details = is_labelled && (row.count() == 2 || own.iter().any(|row| words::is_detail(row.lead().1)));
    is_mostly_shared || !is_details && columns.headed_by(row) > 0
}

/// Tells whether a row has the width of the table that `names` heads, and values that fit the columns `below`.
fn is_record_of(row: &Row<'_>, names: &Row<'_>, below: &Columns) -> bool {
    let mut in_typed_columns = row.filled().filter(|(column, _)| below.is_typed(*column)).peekable();
    let fits = in_typed_columns.peek().is_some() && in_typed_columns.all(|(_, value)| !is_word(value));
    let is_full = row.count() > 1 && 2 * row.count() > names.count() && row.extent() <= names.extent();
    let is_detail = row.count() == 2 && is_word(row.lead().1) && (names.count() > 2 || words::is_detail(row.lead().1));
    row.fields == names.fields && fits && is_full && !is_detail
}
