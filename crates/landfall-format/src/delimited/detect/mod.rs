//! Reads the top of a file: its dialect, any title, and its header.
//!
//! Each guess that leaves something out, or that a user would not expect, comes with a notice naming the key that
//! overrules it.

mod frame;
pub(crate) mod grid;
mod header;
mod names;
mod punctuation;
mod recall;
mod sample;
mod survey;
#[cfg(test)]
mod tests;
mod title;

use std::sync::Arc;

use landfall_core::{Error, FileLayout, LeftOutAs, Result, excerpt};

use self::{
    header::Verdict,
    recall::{Place, Search},
    sample::{Row, Sample, Source},
};
use super::{
    dialect::Dialect,
    options::{Options, Ragged},
    record::Rules,
    spare::Spare,
};
use crate::{
    layout::{Envelope, Header, HeaderOptions, Remark, Remarks, TableLayout, headings},
    memory::Memory,
    text::{EncodingCheck, TextInput, lines, repeats::HeaderLines},
};

/// A detected header has at most this many rows.
const HEADER_ROWS_MAX: usize = 3;
/// This many of a source's earlier dialects are tried before a file's own is detected.
const DIALECTS_TRIED: usize = 3;

pub(super) struct Head {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    pub(super) spare: Option<Spare>,
    /// The first rows have this many fields, if that differs from the table's width.
    pub(super) other_width: Option<usize>,
    pub(super) header: Header,
    pub(super) header_rows: usize,
    pub(super) header_lines: HeaderLines,
    /// This many lines stand above the table, if a title or a `sep=` line was found among them.
    pub(super) skip_head: Option<u64>,
    pub(super) notices: Vec<String>,
    pub(super) remarks: Remarks,
    pub(super) layout: TableLayout,
    pub(super) envelope: Envelope,
}

/// Leaves `input` at the first record.
pub(super) fn read_head(
    options: &Arc<Options>,
    extension: &str,
    memory: &Memory,
    input: &mut TextInput,
) -> Result<Head> {
    let mut notices = Vec::new();
    let declared = take_sep_line(input, &mut notices)?;
    let after_sep = declared.as_ref().map(|_| input.line - 1);
    input.skip_preamble(|line| options.is_comment(line))?;
    let text_options = Arc::clone(&input.options);
    let encoding = input.encoding;
    let first_line = input.line;
    let is_top_open = text_options.skip_head.is_none();
    let search = Search { options: &options.header, is_top_open, is_sheet: false, memory, format: super::KIND.name };
    let (source, sample, (place, guesses)) = survey::settle(input, options, &text_options, |source| {
        let mut guesses = Vec::new();
        let (sample, place) = find_table(source, search, extension, declared.as_deref(), &mut guesses);
        (sample, (place, guesses))
    })?;
    notices.extend(guesses);
    let line_at = |position: usize| first_line + lines::count(&source.text[..position]);
    let (title, table) = sample.rows.split_at(place.title_rows);
    let is_guessed = place.layout.is_none() && options.header.rows.is_none() && options.header.names.is_none();
    let (header, rows, mut layout) = read_header(search, &sample, place.title_rows, place.layout, &mut notices);
    if let ([], [first, ..]) = (header, rows)
        && is_guessed
        && header::has_lone_months(&sample, place.title_rows)
    {
        return Err(header_question(line_at(first.span.start), first.span.of(source.text)));
    }
    layout.check_header()?;
    let frame = place.frame;
    let mut remarks = Remarks::after(&layout);
    layout.facts.has_title |= !title.is_empty();
    layout.facts.header_tag = frame.envelope.header_tag.clone().or(layout.facts.header_tag);
    let table_start = header.first().or(table.first()).map_or(frame.end, |row| row.span.start);
    let table_line = line_at(table_start);
    let above_table = &source.text[..table_start];
    for (number, line) in (first_line..).zip(lines::all(above_table)) {
        let written = line.of(above_table);
        if !lines::is_blank(written) && !options.is_comment(written) && !text_options.skips(written) {
            let guess = frame.lines.iter().find(|(start, _)| *start == line.start).map_or(Remark::Title, |it| it.1);
            remarks.add_line(if sample.dialect.is_gap(written) { Remark::Empty } else { guess }, number, written);
        }
    }

    let width = header.iter().map(|row| row.split.fields).max().unwrap_or(sample.width);
    check_width(width, table_line, options)?;
    let (underline, rows) =
        rows.split_at(usize::from(!header.is_empty() && rows.first().is_some_and(|row| is_underline(&sample, row))));
    if let [row] = underline {
        let number = line_at(row.span.start);
        let shown = excerpt(row.span.of(source.text));
        notices.push(format!("Line {number} ({shown}) only underlines the header, and was left out."));
    }
    let header_end = header.last().map_or(table_start, |row| row.span.next);
    let rows_start = underline.last().map_or(header_end, |row| row.span.next);
    let mut names = match &options.header.names {
        Some(names) => names.clone(),
        None if header.is_empty() => vec![String::new(); width],
        None => {
            let encoding = EncodingCheck::new(encoding, &source.text[table_start..rows_start]);
            let mut headings = names::headings(&sample, header, encoding, &mut notices)
                .map_err(|error| error.context(format_args!("line {table_line}, the header")))?;
            if options.ragged == Ragged::Reject || headings.len() < sample.width {
                names::fit_to_rows(&mut headings, &sample, (header, rows), &mut notices);
            }
            headings
        }
    };
    let is_spare = |(column, name): (usize, &String)| {
        name.trim().is_empty() && rows.iter().all(|row| sample.value(row, column).is_empty())
    };
    let is_spare: Vec<bool> = names.iter().enumerate().map(is_spare).collect();
    names::number_unnamed(&mut names);
    let may_be_spare = sample.dialect.is_ruled || (options.header.rows.is_none() && !header.is_empty());
    let spare = if may_be_spare { Spare::of(&names, is_spare) } else { None };
    let other_width = names::other_width(&sample, (header, rows), names.len());

    layout.set_header_key(spare.is_none());

    let skip_head = if title.is_empty() && frame.lines.is_empty() { after_sep } else { Some(table_line - 1) };
    if names.len() == 1 && options.header.names.is_none() {
        notices.extend(undivided(options, &sample, table));
    }
    let mut header_lines = names::copies(&sample, header.iter().chain(underline), names.len());
    for row in rows.iter().filter(|row| header_lines.holds(row.span.of(source.text))) {
        remarks.add_line(Remark::Repeat, line_at(row.span.start), row.span.of(source.text));
    }
    header_lines.named_until = rows.last().map_or(0, |row| line_at(row.span.start));
    let header_rows = header.len();
    let header = Header::of(&sample.for_layout(header));
    let dialect = sample.dialect.clone();
    let head = Head {
        dialect,
        names,
        spare,
        other_width,
        header,
        header_rows,
        header_lines,
        skip_head,
        notices,
        remarks,
        layout,
        envelope: frame.envelope,
    };
    let rules = Rules { dialect: &head.dialect, options, text_options: &text_options, widths: 1..=1 };
    input.leave_out(table_start, |line| rules.reason_to_leave_out(line, LeftOutAs::Title));
    input.consume(header_end - table_start);
    input.leave_out(rows_start - header_end, |line| rules.reason_to_leave_out(line, LeftOutAs::Header));
    Ok(head)
}

/// Reads the head of a further table. `text` has its `header_rows` and its first records, and begins where `input` is.
pub(super) fn read_further_head(
    options: &Options,
    dialect: &Dialect,
    text: &[u8],
    header_rows: usize,
    input: &TextInput,
) -> Result<Head> {
    let sample = Sample::read(Source { text, options, text_options: &input.options, settled: None }, dialect.clone());
    let (header, rows) = sample.rows.split_at(header_rows.min(sample.rows.len()));
    let mut notices = Vec::new();
    check_width(header.iter().map(|row| row.split.fields).max().unwrap_or(0), input.line, options)?;
    let mut names = names::headings(&sample, header, EncodingCheck::new(input.encoding, text), &mut notices)
        .map_err(|error| error.context(format_args!("line {}, the header of a further table", input.line)))?;
    if options.ragged == Ragged::Reject {
        names::fit_to_rows(&mut names, &sample, (header, rows), &mut notices);
    }
    let is_spare = names.iter().map(|name| name.trim().is_empty()).collect();
    names::number_unnamed(&mut names);
    Ok(Head {
        dialect: dialect.clone(),
        spare: Spare::of(&names, is_spare),
        other_width: None,
        header: Header::of(&sample.for_layout(header)),
        header_rows: header.len(),
        header_lines: names::copies(&sample, header.iter(), names.len()),
        names,
        skip_head: Some(input.line - 1),
        notices,
        remarks: Remarks::default(),
        layout: TableLayout::default(),
        envelope: Envelope::default(),
    })
}

fn header_question(line: u64, text: &[u8]) -> Error {
    Error::file(format!(
        "it can be read in two ways at line {line} ({}): that line is a header with months among its names, or it is a \
         record; set format.header = true for the first, or format.header = false for the second",
        excerpt(text)
    ))
}

fn check_width(width: usize, line: u64, options: &Options) -> Result<()> {
    if width <= options.limits.columns {
        return Ok(());
    }
    Err(Error::file(format!(
        "line {line} has {width} columns, and the limit is {}; check format.delimiter, or raise limits.columns",
        options.limits.columns
    )))
}

/// Tells whether a row is the dashes that `sqlcmd` and Markdown put below each heading. A single dash is more likely a
/// missing value.
fn is_underline(sample: &Sample, row: &Row) -> bool {
    let is_dashes = |value: &[u8]| value.iter().all(|byte| matches!(byte, b'-' | b':'));
    sample.values(row).all(is_dashes) && sample.values(row).any(|value| value.len() > 2)
}

/// Returns the notice for a table of one column whose lines seem to have several values each.
fn undivided(options: &Options, sample: &Sample, table: &[Row]) -> Option<String> {
    let all = |has: &dyn Fn(&[u8]) -> bool| table.len() > 1 && table.iter().all(|row| has(sample.value(row, 0)));
    if let Some(set) = &options.delimiter {
        let other = punctuation::USUAL.into_iter().find(|byte| all(&|line| line.contains(byte)))?;
        return Some(format!(
            "Each line was read as one value, since format.delimiter is {}. The lines have {} in them.",
            excerpt(set.as_bytes()),
            excerpt(&[other])
        ));
    }
    let has_columns =
        |line: &[u8]| line.iter().filter(|byte| **byte == b' ').count() > 1 && line.iter().any(u8::is_ascii_digit);
    let is_aligned = |line: &[u8]| line.windows(2).any(|pair| pair == b"  ");
    all(&|line| has_columns(line) || is_aligned(line)).then(|| {
        "No delimiter was found, so each line was read as one value. For columns at fixed places set format.widths, \
         and for a log format.pattern."
            .to_owned()
    })
}

/// Takes the `sep=;` line with which a file tells Excel its delimiter.
fn take_sep_line(input: &mut TextInput, notices: &mut Vec<String>) -> Result<Option<Vec<u8>>> {
    let text = input.sample()?;
    let Some(line) = lines::all(text).next() else { return Ok(None) };
    let written = line.of(text);
    let written = written.strip_prefix(b"\"").and_then(|inner| inner.strip_suffix(b"\"")).unwrap_or(written);
    let Some((key, delimiter)) = written.split_at_checked(4) else { return Ok(None) };
    if !key.eq_ignore_ascii_case(b"sep=") || !str::from_utf8(delimiter).is_ok_and(|text| text.chars().count() == 1) {
        return Ok(None);
    }
    let delimiter = delimiter.to_vec();
    let shown = excerpt(written);
    notices.push(format!("Line {} ({shown}) only names the delimiter, and was left out.", input.line));
    input.leave_out(line.next, |_| Some(LeftOutAs::Title));
    Ok(Some(delimiter))
}

/// Returns the sample in a dialect that earlier files have had, if it has one of their layouts.
fn recall_table<'a>(source: Source<'a>, search: Search<'_>, declared: Option<&[u8]>) -> Option<(Sample<'a>, Place)> {
    if source.settled.is_some() {
        return None;
    }
    let mut tried: Vec<Dialect> = Vec::new();
    for layout in search.layouts() {
        let Some(dialect) = Dialect::recall(layout, source.options) else { continue };
        if tried.len() == DIALECTS_TRIED
            || tried.contains(&dialect)
            || declared.is_some_and(|it| it != dialect.delimiter)
        {
            continue;
        }
        tried.push(dialect.clone());
        let mut sample = title::first_export(source, punctuation::recalled(source, dialect.clone()));
        // What one kind of file has shown says nothing of another kind.
        let is_own = |place: &Place| {
            let is_its = |other: &&FileLayout| place.layout.as_ref().is_some_and(|it| it.signature == other.signature);
            search
                .layouts()
                .find(is_its)
                .is_some_and(|it| Dialect::recall(it, source.options).as_ref() == Some(&dialect))
        };
        if let Some(place) = search.recall_framed(&mut sample).ok().filter(is_own) {
            return Some((sample, place));
        }
    }
    None
}

/// Returns the sample in its dialect, and where its table begins.
fn find_table<'a>(
    source: Source<'a>,
    search: Search<'_>,
    extension: &str,
    declared: Option<&[u8]>,
    notices: &mut Vec<String>,
) -> (Sample<'a>, Place) {
    if let Some(recalled) = recall_table(source, search, declared) {
        return recalled;
    }
    let options = source.options;
    let mut sample = title::first_export(source, punctuation::choose(source, extension, declared));
    let frame = match search.recall_framed(&mut sample) {
        Ok(place) => return (sample, place),
        Err(frame) if frame.envelope.record_tag.is_some() && options.header.rows.is_none() => {
            let layout = search.layout_of(&sample, 0, 0);
            return (sample, Place { frame, ..Place::new(0, Some(layout)) });
        }
        Err(frame) => frame,
    };
    let may_have_title = search.may_have_title();
    let focus = sample.focus(may_have_title).inspect(|focus| sample.narrow_to(focus));
    let known = focus.and_then(|focus| focus.header).unwrap_or(0);
    let title_rows = title::rows_above_first_table(&mut sample, search, known);

    // The file may be one heading above values that all hold the delimiter, such as `1,5` or `Doe, Jane`.
    let is_open_choice = options.delimiter.is_none() && declared.is_none() && options.header.names.is_none();
    if let [first, rest @ ..] = sample.rows.as_slice()
        && (is_open_choice && options.header.rows != Some(0) && title_rows == 0)
        && (first.split.fields == 1 && !first.split.is_open && rest.len() > 1)
        && rest.iter().all(|row| row.split.fields > 1)
        && let Some(single) = punctuation::single_column(source)
    {
        notices.push(format!(
            "The first line has no {}, so each line was read as one value. If that line is a title, set \
             format.skip_head.",
            excerpt(&sample.dialect.delimiter)
        ));
        return (single, Place::new(0, None));
    }
    (sample, Place { frame, ..Place::new(title_rows, None) })
}

/// Returns the header rows and the data rows of the table below `title_rows`, and its layout. If no layout is given,
/// the header is detected.
fn read_header<'s>(
    search: Search<'_>,
    sample: &'s Sample,
    title_rows: usize,
    layout: Option<TableLayout>,
    notices: &mut Vec<String>,
) -> (&'s [Row], &'s [Row], TableLayout) {
    let (header, rows) = match &layout {
        Some(layout) => sample.rows[title_rows..].split_at(layout.facts.header_rows),
        None => split_header(search.options, sample, title_rows, notices),
    };
    let layout = layout.unwrap_or_else(|| search.layout_of(sample, title_rows, header.len()));
    let title = Header::of(&sample.for_layout(&sample.rows[..title_rows]));
    (header, rows, TableLayout { title, ..layout })
}

/// Returns the header rows and the data rows of the table that begins at `rows[first]`.
fn split_header<'s>(
    options: &HeaderOptions,
    sample: &'s Sample,
    first: usize,
    notices: &mut Vec<String>,
) -> (&'s [Row], &'s [Row]) {
    let table = &sample.rows[first..];
    let Some(top) = table.first() else { return (table, table) };
    let count = match options.rows {
        // A data frame without names writes a header of empty cells.
        Some(1)
            if let Some(empty) = &sample.first_empty
                && empty.span.next == top.span.start
                && header::judge(sample, first) == Verdict::Data =>
        {
            return (std::slice::from_ref(empty), table);
        }
        Some(count) => count.min(table.len()),
        None => detect_header_rows(options, sample, first, notices),
    };
    table.split_at(count)
}

fn detect_header_rows(options: &HeaderOptions, sample: &Sample, first: usize, notices: &mut Vec<String>) -> usize {
    let top = sample.heading_from(first);
    let has_groups = headings::is_group_row(&top, 0);
    let verdict = if has_groups { Verdict::Header } else { header::judge(sample, first) };
    if let Some(names) = &options.names {
        // Names are mostly given because the file has none, so here a header needs evidence.
        let mut pairs = sample.values(&sample.rows[first]).zip(names);
        let repeats_names = pairs.all(|(value, name)| value.eq_ignore_ascii_case(name.as_bytes()));
        if verdict == Verdict::Unknown && !repeats_names {
            notices.push("The first row was read as data. If it is a header, set format.header = true.".to_owned());
        }
        return usize::from(verdict == Verdict::Header || repeats_names) + usize::from(has_groups);
    }
    if verdict == Verdict::Data {
        notices.push(
            "The first row looks like data, so the columns are named column_1, column_2 and so on. Set format.names \
             to name them, or format.header = true if that row is a header."
                .to_owned(),
        );
        return 0;
    }
    if verdict == Verdict::Unknown && sample.rows.len() > first + 1 {
        notices.push("The first row was taken as the header. If it is data, set format.header = false.".to_owned());
    }
    // Further rows may be headings too, such as units. One or two odd values are not enough to take a row from the
    // data.
    let is_heading = |index: &usize| {
        sample.rows.len() > index + 5 && sample.fits(&sample.rows[*index]) && {
            let votes = header::vote(sample, *index);
            votes.header >= 3 && votes.data == 0
        }
    };
    // A header of two rows may have each name in both, so a second export needs another form, or a byte order mark.
    let is_joined = |row: &crate::layout::Row<'_>| {
        row.is_form_of(&top[0]) && (row.values != top[0].values || row.text.starts_with("\u{feff}".as_bytes()))
    };
    let is_further = |below: &usize| {
        (has_groups && *below == 1)
            || headings::is_units_row(&top, *below)
            || is_heading(&(first + below)) && !is_joined(&top[*below])
    };
    let count = 1 + (1..HEADER_ROWS_MAX).take_while(is_further).count();
    if count > 1 {
        notices.push(names::joined_notice(count));
    }
    count
}
