//! A sample holds the first rows of a file as one dialect would read them.

use memchr::memchr;

use crate::{
    delimited::{
        dialect::{Dialect, Field, Split, dump},
        options::Options,
        record::{Content, Records, Rules},
    },
    layout::{
        self,
        top::{self, Focus},
    },
    text::{TextOptions, Window, lines::Line},
};

/// More rows than this would cost time and seldom change a verdict.
const ROWS_MAX: usize = 400;
/// Only this many rows decide the width, so that it is the first table's should there be another below.
const WIDTH_ROWS: usize = 100;
const HEADING_ROWS: usize = 8;
pub(super) const FOOTER_ROWS_MAX: usize = 4;
const NAME_BYTES_MAX: usize = 40;

/// The text to detect from, and the options that bear on it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a [u8],
    pub(super) options: &'a Options,
    pub(super) text_options: &'a TextOptions,
    /// The dialect is fixed once the file has shown that the guess from the sample was wrong.
    pub(super) settled: Option<&'a Dialect>,
}

/// A record that has a value, or an unclosed quote.
pub(super) struct Row {
    pub(super) span: Line,
    pub(super) split: Split,
    /// A blank line, or a row without values, stands above this row.
    pub(super) follows_gap: bool,
    pub(super) fields: std::ops::Range<usize>,
}

pub(super) struct Sample<'a> {
    pub(super) text: &'a [u8],
    pub(super) dialect: Dialect,
    pub(super) rows: Vec<Row>,
    /// This is the first record that has fields but no values.
    pub(super) first_empty: Option<Row>,
    /// The width is the commonest number of fields. On a tie it is the first such number, unless that is 1.
    pub(super) width: usize,
    pub(super) fields: Vec<Field>,
}

impl<'a> Sample<'a> {
    pub(super) fn read(source: Source<'a>, dialect: Dialect) -> Self {
        let Source { text, options, text_options, .. } = source;
        let rules = Rules { dialect: &dialect, options, text_options, widths: 1..=options.limits.columns };
        let mut records = Records::new(rules, Window { text, is_final: true });
        let mut rows = Vec::with_capacity(32);
        let mut fields = Vec::with_capacity(text.len().min(1 << 14) / 6);
        let mut at = 0;
        let mut follows_gap = false;
        let mut first_empty = None;
        while at < text.len()
            && rows.len() < ROWS_MAX
            && let Some(record) = records.read_past_mark(at)
        {
            at = record.span.next;
            match record.content {
                Content::Fields(split) if split.has_values || split.is_open => {
                    let start = fields.len();
                    fields.extend_from_slice(&records.fields);
                    rows.push(Row { span: record.span, split, follows_gap, fields: start..fields.len() });
                    follows_gap = false;
                }
                Content::Fields(split) => {
                    first_empty.get_or_insert(Row { span: record.span, split, follows_gap, fields: 0..0 });
                    follows_gap = true;
                }
                Content::Blank => follows_gap |= !record.span.is_rest_of_line_end(text),
                Content::LeftOut => {}
            }
        }
        let width = commonest_width(rows.iter()).or(first_empty.as_ref().map(|row| row.split.fields)).unwrap_or(0);
        let mut sample = Self { text, dialect, rows, first_empty, width, fields };
        sample.width = sample.width_below_title().unwrap_or(width);
        sample.widen_header();
        sample
    }

    /// Returns the width of a table that has fewer rows than its title and its footer have lines.
    fn width_below_title(&self) -> Option<usize> {
        if self.width != 1 {
            return None;
        }
        let top = self.rows.iter().position(|row| row.split.fields > 1)?;
        let header = &self.rows[top];
        let below = &self.rows[top + 1..];
        let is_as_wide = |row: &&Row| row.split.fields == header.split.fields;
        let has_record = below.iter().filter(is_as_wide).any(|row| self.values(row).any(layout::is_typed));
        let has_rows = header.follows_gap && below.iter().filter(is_as_wide).count() > 1;
        let is_shown = has_record || has_rows || self.has_usual_heading(header);
        let others = below.iter().filter(|row| !is_as_wide(row)).count();
        let is_table = top <= top::TITLE_ROWS_MAX && others <= FOOTER_ROWS_MAX && is_shown && self.has_names(header);
        is_table.then_some(header.split.fields)
    }

    /// Tells whether one of a row's values ends in a word that headings often have.
    pub(super) fn has_usual_heading(&self, row: &Row) -> bool {
        self.values(row).any(layout::is_usual_heading)
    }

    /// Tells whether a row is made of words as a header is, and not of prose that its delimiter happens to divide.
    pub(super) fn has_names(&self, row: &Row) -> bool {
        let is_name = |field: &Field| {
            let value = &self.text[field.start..field.end];
            let is_spaced = self.text[..field.start].ends_with(b" ") && self.dialect.delimiter != b" ";
            !is_spaced && value.len() <= NAME_BYTES_MAX && !layout::is_typed(value) && !value.contains(&b'/')
        };
        self.filled(row) > 1 && !row.split.is_open && self.fields(row).iter().all(is_name)
    }

    /// Counts a row as full width if the rows below it end in a delimiter and it does not. It would otherwise pass for
    /// a title.
    fn widen_header(&mut self) {
        let Some(first @ 1..) = self.rows.iter().position(|row| self.fits(row)) else { return };
        let ends_empty = |row: &Row| !self.fits(row) || self.value(row, self.width - 1).is_empty();
        let above = &self.rows[first - 1];
        // A gap sets a title apart, unless there is one above every row.
        let stands_apart = self.rows[first..].iter().take(2).map(|row| row.follows_gap).eq([true, false]);
        let is_header = self.width > 2 && above.split.fields + 1 == self.width && !stands_apart;
        if is_header && self.filled(above) == above.split.fields && self.rows[first..].iter().all(ends_empty) {
            self.rows[first - 1].split.fields += 1;
        }
    }

    /// Gives these rows with another borrow of their text, or with none, so that the input can be read in between.
    pub(super) fn with_text(self, text: &[u8]) -> Sample<'_> {
        let Self { dialect, rows, first_empty, width, fields, .. } = self;
        Sample { text, dialect, rows, first_empty, width, fields }
    }

    /// Finds where the first table stands, if there is more to the sample than that.
    pub(super) fn focus(&self, may_have_title: bool) -> Option<Focus> {
        let may_be_title =
            |row: &Row| self.filled(row) == 1 || self.filled(row) == 2 && layout::is_detail(self.value(row, 0));
        let is_plain = !self.rows.first().is_some_and(may_be_title) && self.count(|row| row.follows_gap) == 0;
        if is_plain { None } else { top::find(&self.for_layout(&self.rows), may_have_title) }
    }

    /// Forgets what is below the first table, and takes the width from that table alone.
    pub(super) fn narrow_to(&mut self, focus: &Focus) {
        self.rows.truncate(focus.end);
        let table = self.rows[focus.header.unwrap_or(0)..].iter();
        self.width = commonest_width(table.filter(|row| row.split.fields > 1)).unwrap_or(self.width);
    }

    /// Converts rows for the `layout` module, without their line numbers.
    pub(super) fn for_layout(&self, rows: &[Row]) -> Vec<layout::Row<'a>> {
        let convert = |row: &Row| layout::Row {
            number: 0,
            text: row.span.of(self.text),
            values: self.values(row).map(<[u8]>::trim_ascii).collect(),
            fields: Some(row.split.fields),
            follows_gap: row.follows_gap,
            is_damaged: row.split.is_open,
        };
        rows.iter().map(convert).collect()
    }

    /// Returns enough rows from `index` on to judge a header by.
    pub(super) fn heading_from(&self, index: usize) -> Vec<layout::Row<'a>> {
        self.for_layout(&self.rows[index..self.rows.len().min(index + HEADING_ROWS)])
    }

    pub(super) fn fields(&self, row: &Row) -> &[Field] {
        &self.fields[row.fields.clone()]
    }

    /// Returns the row's values, with any escapes still in them.
    pub(super) fn values(&self, row: &Row) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.fields(row).iter().map(|field| &self.text[field.start..field.end])
    }

    /// Splits a row as if its quotes were text, which is the only way to read a row with an unclosed quote.
    pub(super) fn literal_values(&self, row: &Row) -> Vec<&'a [u8]> {
        self.values_in(row, &Dialect { quote: None, ..self.dialect.clone() })
    }

    /// Splits a row again, in another dialect than the sample's.
    pub(super) fn values_in(&self, row: &Row, dialect: &Dialect) -> Vec<&'a [u8]> {
        let line = row.span.of(self.text);
        let mut values = Vec::new();
        dialect.split(line, 0, false, |field| values.push(&line[field.start..field.end]));
        values
    }

    /// Returns one of [`Self::values`], which is empty if the row is too short.
    pub(super) fn value(&self, row: &Row, column: usize) -> &'a [u8] {
        self.fields(row).get(column).map_or(&[], |field| &self.text[field.start..field.end])
    }

    /// Returns how many of the row's fields have a value.
    pub(super) fn filled(&self, row: &Row) -> usize {
        self.values(row).filter(|value| !value.is_empty()).count()
    }

    /// Tells whether the row is whole and of the usual width.
    pub(super) fn fits(&self, row: &Row) -> bool {
        !row.split.is_open && row.split.fields == self.width
    }

    pub(super) fn count(&self, wanted: impl Fn(&Row) -> bool) -> usize {
        self.rows.iter().filter(|row| wanted(row)).count()
    }

    /// Returns the width of the rows that are the same whatever quotes and backslashes turn out to mean.
    pub(super) fn undisputed_width(&self) -> Option<usize> {
        // The width of a row whose quote is not closed would end with that quote.
        if let [row] = self.rows.as_slice()
            && row.split.is_open
        {
            return Some(self.literal_values(row).len());
        }
        if self.dialect.is_dump || memchr(b'\\', self.text).is_none() {
            return Some(self.width);
        }
        let is_undisputed = |row: &&Row| {
            !self.text[..row.span.start].ends_with(b"\\\n")
                && !self.text[row.span.end..].starts_with(b"\r\\\n")
                && !self.values(row).any(dump::ends_in_escape)
        };
        commonest_width(self.rows.iter().filter(is_undisputed))
    }

    pub(super) fn has_quoted_field(&self, row: &Row) -> bool {
        !row.split.is_open && self.fields(row).iter().any(|field| field.is_quoted)
    }
}

pub(super) fn commonest_width<'r>(mut rows: impl Iterator<Item = &'r Row> + Clone) -> Option<usize> {
    let mut tally: Vec<(usize, usize)> = Vec::new();
    for row in rows.clone().filter(|row| !row.split.is_open).take(WIDTH_ROWS) {
        match tally.iter_mut().find(|(width, _)| *width == row.split.fields) {
            Some((_, count)) => *count += 1,
            None => tally.push((row.split.fields, 1)),
        }
    }
    let commonest = tally.into_iter().rev().max_by_key(|&(width, count)| (count, width > 1));
    commonest.map(|(width, _)| width).or(rows.next().map(|row| row.split.fields))
}
