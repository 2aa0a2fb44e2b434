//! Finds the title and notes that reports put above their table.

use super::{
    header::{self, Verdict},
    recall::Search,
    sample::{Row, Sample, Source},
};
use crate::layout::{
    self, HeaderOptions, Sections, headings,
    top::{self, Focus, TITLE_ROWS_MAX},
};

/// Tells whether the keys leave room for a title. With several header rows the first is often sparse, and without any,
/// a sparse row is data.
pub(super) fn is_possible(options: &HeaderOptions) -> bool {
    matches!(options.rows, None | Some(1))
}

/// Returns the sample as it would be if no other export had been joined to the first.
pub(super) fn first_export<'a>(source: Source<'a>, sample: Sample<'a>) -> Sample<'a> {
    let [first, later @ ..] = sample.rows.as_slice() else { return sample };
    let opening = |row| [0, 1].map(|column| sample.value(row, column));
    let is_in_first = |value: &&[u8]| !value.is_empty() && sample.values(first).any(|name| name == *value);
    let may_be_joined = sample.filled(first) == 1 && sample.count(|row| row.split.fields > 1) > 1
        || later.iter().any(|row| opening(row).iter().any(is_in_first));
    let may_have_sections = later.first().is_some_and(|second| Sections::is_possible(opening(first), opening(second)));
    if !may_be_joined || may_have_sections || !is_possible(&source.options.header) {
        return sample;
    }
    match top::second_export(&sample.for_layout(&sample.rows)) {
        Some(start) => {
            let text = &source.text[..sample.rows[start].span.start];
            Sample::read(Source { text, ..source }, sample.dialect)
        }
        None => sample,
    }
}

/// Returns how many rows are the title of the first table, given that the first `known` stand above some table. If a
/// title would take in another table, as where a narrower export comes first, that one is the first and the sample ends
/// with it.
pub(super) fn rows_above_first_table(sample: &mut Sample, search: Search<'_>, known: usize) -> usize {
    let title_of = |sample: &Sample, known| {
        if search.may_have_title() { rows_above_table(sample, search.options, known) } else { 0 }
    };
    let mut title_rows = title_of(sample, known);
    // Each round ends the sample sooner, so there are only a few.
    loop {
        let header = title_rows + sample.rows[title_rows..].iter().position(|row| sample.fits(row)).unwrap_or(0);
        if header == 0 {
            return 0;
        }
        let rows = sample.for_layout(&sample.rows[..sample.rows.len().min(header + top::ROWS_BELOW)]);
        let Some(first) = top::table_above(&rows, header) else { return title_rows };
        sample.narrow_to(&Focus { header: Some(first), end: header });
        title_rows = if first < title_rows { first } else { title_of(sample, 0).min(first) };
    }
}

/// Returns how many rows stand above the table, given that the first `known` do.
pub(super) fn rows_above_table(sample: &Sample, options: &HeaderOptions, known: usize) -> usize {
    let names_groups = |index| options.rows.is_none() && headings::is_group_row(&sample.heading_from(index), 0);
    if names_groups(known) {
        return known;
    }
    let rows = known.max(sparse_rows(sample, options));
    let rows = rows + if names_groups(rows) { 0 } else { details(sample, rows) };
    rows - usize::from(rows > 0 && names_groups(rows - 1))
}

/// Returns how many rows from `first` on are pairs such as `Shop,north,`, which fill most of a narrow table's columns.
fn details(sample: &Sample, first: usize) -> usize {
    let rows = &sample.rows[first..];
    let is_pair = |row: &&Row| !row.split.is_open && sample.filled(row) <= 2 && !layout::is_typed(sample.value(row, 0));
    let count = rows.iter().take(TITLE_ROWS_MAX).take_while(is_pair).count();
    if count == 0 || rows.get(count).is_none_or(|row| !sample.fits(row) || sample.filled(row) <= 2) {
        return 0;
    }
    let votes = header::vote(sample, first + count);
    let is_named = rows[..count].iter().all(|row| layout::is_detail(sample.value(row, 0)));
    if votes.data == 0 && votes.header + usize::from(is_named) > 1 { count } else { 0 }
}

/// Counts the sparse rows above the table. When in doubt it counts none, since a row that does not fit is rejected,
/// which loses nothing.
fn sparse_rows(sample: &Sample, options: &HeaderOptions) -> usize {
    let fitting = sample.rows.iter().filter(|row| sample.fits(row)).take(TITLE_ROWS_MAX);
    let filled_most = fitting.map(|row| sample.filled(row)).max().unwrap_or(0);
    let is_full = |row: &Row| sample.fits(row) && 2 * sample.filled(row) > filled_most;
    let Some(first @ 1..) = sample.rows.iter().take(TITLE_ROWS_MAX).position(is_full) else { return 0 };
    let above = &sample.rows[..first];
    // In a table of two columns, a lone value may as well be a heading.
    let stands_apart = sample.width > 2
        || sample.rows[first].follows_gap
        || above.iter().any(|row| layout::is_title(sample.value(row, 0)));
    let is_remark = |row: &Row| sample.text[row.span.start] == b'#';
    let is_caption = |row: &Row| !row.split.is_open && sample.filled(row) == 1 && !sample.value(row, 0).is_empty();
    let is_narrow = |row: &Row| row.split.fields < sample.width;
    let is_title = match header::judge(sample, first) {
        // An unclosed quote marks a damaged header rather than a title.
        Verdict::Header => above.iter().all(|row| !row.split.is_open) || sample.rows[first].follows_gap,
        Verdict::Unknown => above.iter().all(|row| {
            is_remark(row) || (stands_apart && is_caption(row)) || (sample.rows[first].follows_gap && is_narrow(row))
        }),
        Verdict::Data if options.rows.is_some() => false,
        Verdict::Data => above.iter().all(|row| {
            is_remark(row) && !sample.fits(row) || (stands_apart && is_caption(row) && row.split.fields == 1)
        }),
    };
    if is_title { first } else { 0 }
}
