//! Finds the header, and makes names of it.
//!
//! Most fixed-width files have none, so unless `header` is set, one needs evidence. Each guess comes with a notice.

use landfall_core::{Error, Result, excerpt};

use super::{Rules, layout::Layout, measure::is_continuation, options::Options, trim::Trimmer};
use crate::text::{EncodingCheck, walk::NumberedLine};

/// These limit how many records are compared, and how much text is held for that.
const SAMPLE_ROWS: usize = 24;
const SAMPLE_BYTES: usize = 1 << 20;
/// These words stand in a column of numbers without being its heading.
const MISSING: [&str; 6] = ["null", "none", "nan", "na", "n/a", "\\n"];

pub(super) struct HeldLine {
    number: u64,
    text: Vec<u8>,
    is_ended: bool,
}

impl From<NumberedLine<'_>> for HeldLine {
    fn from(line: NumberedLine<'_>) -> Self {
        Self { number: line.number, text: line.text.to_vec(), is_ended: line.is_ended }
    }
}

impl HeldLine {
    pub(super) fn as_line(&self) -> NumberedLine<'_> {
        NumberedLine { number: self.number, text: &self.text, is_ended: self.is_ended }
    }
}

#[derive(Default)]
pub(super) struct Header {
    /// This many records stand above the header. The next field is the `skip_head` that would leave them out.
    pub(super) title_rows: usize,
    pub(super) skip_head: Option<u64>,
    pub(super) rows: usize,
    pub(super) headings: Vec<String>,
    pub(super) notices: Vec<String>,
}

/// Tells whether the header can be told from the first records of a file.
pub(super) fn has_enough(options: &Options, top: &[HeldLine]) -> bool {
    top.len() >= options.header_rows.unwrap_or(0)
        && (top.len() >= SAMPLE_ROWS || top.iter().map(|line| line.text.len()).sum::<usize>() >= SAMPLE_BYTES)
}

pub(super) fn read(rules: &Rules, top: &[HeldLine]) -> Result<Header> {
    let options = &rules.options;
    let layout = &rules.options.layouts[0];
    let mut header = Header { rows: options.header_rows.unwrap_or(0).min(top.len()), ..Header::default() };
    if layout.name.is_some() || top.is_empty() {
        return Ok(header);
    }
    let fits = |line: &HeldLine| layout.lengths.contains(&rules.measure.length(&line.text));
    let rows = top.iter().map(|line| Row { values: values(rules, layout, &line.text), fits: fits(line) });
    let rows: Vec<Row> = rows.collect();
    if matches!(options.header_rows, None | Some(1)) {
        detect(rules, top, &rows, &mut header);
    }
    header.headings = vec![String::new(); layout.count()];
    for (line, row) in top.iter().zip(&rows).skip(header.title_rows).take(header.rows) {
        let encoding = EncodingCheck::new(rules.encoding, &line.text);
        if !encoding.passes(&line.text) {
            return Err(Error::file(format!("line {}, the header: {}", line.number, encoding.reason())));
        }
        if !is_underline(&line.text) {
            for (heading, value) in header.headings.iter_mut().zip(&row.values) {
                *heading = format!("{heading} {value}").trim().to_owned();
            }
        }
    }
    Ok(header)
}

struct Row {
    values: Vec<String>,
    fits: bool,
}

/// Looks for a header at the top, or below a title: lines that do not have the length of a record.
fn detect(rules: &Rules, top: &[HeldLine], rows: &[Row], header: &mut Header) {
    let options = &rules.options;
    let names = rules.options.layouts[0].names.as_deref();
    let title_max = if options.text.skip_head.is_some() { 0 } else { rows.iter().take_while(|row| !row.fits).count() };
    let found = (0..rows.len().min(title_max + 1)).rfind(|index| {
        let mut pairs = rows[*index].values.iter().zip(names.unwrap_or_default());
        names.is_some() && pairs.all(|(value, name)| value.eq_ignore_ascii_case(name))
            || is_header(&rows[*index], &rows[index + 1..])
    });
    let Some(index) = found else {
        let has_figures = rows[0].values.iter().any(|value| is_figure(value));
        if options.header_rows.is_none() && (names.is_none() || !has_figures) {
            let notice = "The first line was read as data. Set format.header = true if it is a header, or \
                          format.names to name the columns.";
            header.notices.push(notice.to_owned());
        }
        return;
    };
    let number = top[index].number;
    let is_underlined = top.get(index + 1).is_some_and(|line| is_underline(&line.text));
    header.title_rows = index;
    header.rows = 1 + usize::from(is_underlined);
    if index > 0 {
        header.skip_head = Some(number - 1);
        header.notices.push(format!(
            "The lines above line {number} (from {}) look like a title and were left out. Set format.skip_head to \
             choose where the table starts.",
            excerpt(&top[0].text)
        ));
    }
    if options.header_rows.is_none() {
        header
            .notices
            .push(format!("Line {number} was taken as the header. If it is data, set format.header = false."));
    }
}

/// A header names each column that is in use, has no figure of its own, and has a word above a column of figures.
fn is_header(row: &Row, below: &[Row]) -> bool {
    let mut has_evidence = false;
    for (column, heading) in row.values.iter().enumerate() {
        let values = below.iter().filter(|row| row.fits).map(|row| row.values[column].as_str());
        let values: Vec<&str> = values.filter(|value| value.contains(char::is_alphanumeric)).collect();
        if is_figure(heading) || (heading.is_empty() && !values.is_empty()) {
            return false;
        }
        let is_word = heading.contains(char::is_alphabetic) && !MISSING.contains(&heading.to_lowercase().as_str());
        let figures = values.iter().filter(|value| is_figure(value)).count();
        has_evidence |= is_word && 2 * figures > values.len();
    }
    has_evidence
}

/// Tells whether a value is a number, an amount, a date or a time.
fn is_figure(value: &str) -> bool {
    value.chars().find(|letter| letter.is_alphanumeric()).is_some_and(|first| first.is_ascii_digit())
}

/// Tells whether a line is the dashes that reports draw below their headings.
fn is_underline(line: &[u8]) -> bool {
    line.iter().all(|byte| matches!(byte, b'-' | b'=' | b'+' | b'|' | b' '))
}

/// Returns the values of a line of any length, since a last heading is seldom as wide as its column.
fn values(rules: &Rules, layout: &Layout, line: &[u8]) -> Vec<String> {
    let trimmer = Trimmer::new(&rules.options.trim, line);
    let mut at = 0;
    let value = |column: usize| {
        let is_open = column + 1 == layout.count() && !rules.options.skip_trailing;
        let width = match layout.widths.get(column) {
            Some(width) if !is_open => *width,
            _ => usize::MAX,
        };
        let start = at;
        at += rules.measure.take(&line[at..], width).0;
        at += line[at..].iter().take_while(|byte| is_continuation(**byte)).count();
        String::from_utf8_lossy(&line[trimmer.value(start..at)]).trim().to_owned()
    };
    (0..layout.count()).map(value).collect()
}
