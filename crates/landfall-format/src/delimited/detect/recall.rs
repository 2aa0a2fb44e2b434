//! Finds the layout of a feed's earlier files in a new one, so that a file with few rows reads as a long one did.
//!
//! A layout fits only where the file confirms it. Its header must be there with nothing but a title above it, and a
//! layout without a header gives way to a first row that plainly is one.

use landfall_core::FileLayout;

use super::{
    frame::Frame,
    header::{self, Verdict},
    names::name_of_place,
    sample::{Row, Sample},
    title,
};
use crate::{
    layout::{
        HeaderOptions, Sections, TableLayout, has_heading_word,
        top::{self, Focus, TITLE_ROWS_MAX},
    },
    memory::Memory,
};

/// The options and memory that affect where a table is found.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) options: &'a HeaderOptions,
    /// No key says on which line the table starts.
    pub(crate) is_top_open: bool,
    /// A row ends at its last value, so it cannot show that it has fewer columns than others.
    pub(crate) is_sheet: bool,
    pub(crate) memory: &'a Memory,
    /// Only layouts with this value of `type` count.
    pub(crate) format: &'static str,
}

/// Where a sample's table begins.
pub(super) struct Place {
    pub(super) title_rows: usize,
    /// The layout is set where the header needs no detection.
    pub(super) layout: Option<TableLayout>,
    pub(super) frame: Frame,
}

impl Place {
    pub(super) fn new(title_rows: usize, layout: Option<TableLayout>) -> Self {
        Self { title_rows, layout, frame: Frame::default() }
    }
}

impl<'a> Search<'a> {
    pub(super) fn may_have_title(&self) -> bool {
        self.is_top_open && title::is_possible(self.options)
    }

    /// Returns the remembered layouts that the key `header` does not overrule, the latest first.
    pub(super) fn layouts(self) -> impl Iterator<Item = &'a FileLayout> {
        let is_allowed = move |layout: &&FileLayout| {
            self.options.rows.is_none_or(|rows| rows == TableLayout::header_rows_of(layout))
        };
        self.memory.of_format(self.format).filter(is_allowed)
    }

    /// Looks for a remembered layout that fits. If there is one, the sample is narrowed to its table.
    pub(super) fn recall(&self, sample: &mut Sample) -> Option<Place> {
        self.find_sections(sample).or_else(|| self.recall_header(sample)).or_else(|| self.recall_bare_table(sample))
    }

    /// Recalls the layout of text that may have a header record, which is taken off the sample even if no layout fits.
    pub(super) fn recall_framed(&self, sample: &mut Sample) -> Result<Place, Frame> {
        let frame = Frame::take(sample, *self);
        match self.recall(sample) {
            Some(place) => Ok(Place { frame, ..place }),
            None => Err(frame),
        }
    }

    /// A file of sections is known by its marker, since any of the sections may be missing on some day.
    fn find_sections(&self, sample: &mut Sample) -> Option<Place> {
        if !matches!(self.options.rows, None | Some(1)) {
            return None;
        }
        let first = sample.rows.first()?;
        let opening = |row| [0, 1].map(|column| sample.value(row, column));
        let is_marked = |layout: &&FileLayout| matches!(&layout.signature[..], [marker] if opening(first).contains(&marker.as_bytes()));
        let known = self.layouts().filter(is_marked).map(TableLayout::known).find(|it| it.facts.sections.is_some());
        if known.is_none() && !Sections::is_possible(opening(first), opening(sample.rows.get(1)?)) {
            return None;
        }
        let rows = sample.for_layout(&sample.rows);
        let layout = known.or_else(|| Sections::find(&rows).map(TableLayout::of_sections))?;
        let sections = layout.facts.sections.as_ref().filter(|sections| sections.is_header(&rows[0]))?;
        let end = (1..rows.len()).find(|index| sections.is_header(&rows[*index])).unwrap_or(rows.len());
        sample.narrow_to(&Focus { header: Some(0), end });
        Some(Place::new(0, Some(layout)))
    }

    fn recall_header(&self, sample: &mut Sample) -> Option<Place> {
        let last = if self.may_have_title() { TITLE_ROWS_MAX } else { 0 };
        let (title_rows, layout) = (0..sample.rows.len().min(last + 1)).find_map(|index| {
            let layout = self.layouts().find(|layout| has_header_of(layout, sample, index))?;
            Some((index, TableLayout::known(layout)))
        })?;
        if title_rows > 0 {
            let rows = sample.for_layout(&sample.rows[..sample.rows.len().min(title_rows + top::ROWS_BELOW)]);
            if !layout.facts.has_title || !top::may_be_title(&rows, title_rows) {
                return None;
            }
        }
        let header_end = title_rows + layout.facts.header_rows;
        let end = sample.focus(self.may_have_title()).map(|focus| focus.end).filter(|end| *end >= header_end);
        if !self.is_sheet {
            sample.narrow_to(&Focus { header: Some(title_rows), end: end.unwrap_or(sample.rows.len()) });
        }
        Some(Place::new(title_rows, Some(layout)))
    }

    fn recall_bare_table(&self, sample: &mut Sample) -> Option<Place> {
        let bare = self.layouts().filter(|layout| TableLayout::header_rows_of(layout) == 0).map(TableLayout::known);
        let place = bare.chain(self.numbered_tables()).find_map(|layout| self.place_bare_table(sample, layout))?;
        if !self.is_sheet
            && let Some(layout) = &place.layout
        {
            sample.width = layout.signature.len();
        }
        Some(place)
    }

    /// A table that was filled before layouts were kept had no header if its columns are named by their places.
    fn numbered_tables(&self) -> impl Iterator<Item = TableLayout> {
        let is_numbered = |names: &&Vec<String>| {
            self.options.rows.is_none() && names.iter().enumerate().all(|(index, name)| *name == name_of_place(index))
        };
        let tables = self.memory.tables_without_layout.iter().filter(is_numbered);
        tables.map(|names| TableLayout { is_unsure: true, ..TableLayout::new(names.clone(), 0) })
    }

    fn place_bare_table(&self, sample: &Sample, layout: TableLayout) -> Option<Place> {
        let width = layout.signature.len();
        let fits = |row: &Row| row.split.fields == width || (self.is_sheet && row.split.fields < width);
        let is_title = |row: &&Row| !fits(row) && (row.split.fields == 1 || sample.text[row.span.start] == b'#');
        let title_rows = match layout.facts.has_title && self.may_have_title() {
            true => sample.rows.iter().take(TITLE_ROWS_MAX).take_while(is_title).count(),
            false => 0,
        };
        let first = sample.rows.get(title_rows)?;
        if !fits(first) || 2 * sample.count(fits) < sample.rows.len() - title_rows {
            return None;
        }
        // A title of the table's width, as a sheet has it, may stand above a header.
        let below_title =
            if self.may_have_title() { title::rows_above_table(sample, self.options, title_rows) } else { 0 };
        let mut tops = [title_rows, below_title].into_iter();
        let is_headed =
            self.options.rows.is_none() && tops.any(|index| header::is_plain(sample, index, layout.is_known));
        (!is_headed).then_some(Place::new(title_rows, Some(layout)))
    }

    /// Returns the layout of a table whose header has been detected, with what earlier files of its kind have shown.
    pub(super) fn layout_of(&self, sample: &Sample, title_rows: usize, header_rows: usize) -> TableLayout {
        let table = &sample.rows[title_rows..];
        let signature: Vec<String> = match header_rows {
            0 => (0..sample.width).map(name_of_place).collect(),
            _ => headings(sample, &table[..header_rows.min(table.len())])
                .map(|it| String::from_utf8_lossy(it).into())
                .collect(),
        };
        let is_same =
            |layout: &&FileLayout| layout.signature == signature && TableLayout::header_rows_of(layout) == header_rows;
        if let Some(layout) = self.layouts().find(is_same) {
            return TableLayout::known(layout);
        }
        // One row above another says too little, unless it heads a typed column.
        let is_unsure = match table.len().saturating_sub(header_rows) {
            _ if self.options.rows.is_some() => false,
            0 | 1 if header_rows == 0 => true,
            0 => title_rows == 0,
            1 => header::judge(sample, title_rows + header_rows - 1) != Verdict::Header,
            _ => false,
        };
        let mut layout = TableLayout { is_unsure, ..TableLayout::new(signature, header_rows) };
        if header_rows == 1 && header::judge(sample, title_rows) == Verdict::Unknown {
            layout.facts.has_only_text = table.len() > 1;
            layout.missing_header = self.missing_header(sample, table);
        }
        layout
    }

    /// Returns the header of earlier files of only text, if the first row of `table` may be one of their records.
    ///
    /// Only a header that reads as one counts. In another language, that of a second kind of file would not either.
    fn missing_header(&self, sample: &Sample, table: &[Row]) -> Option<Vec<String>> {
        let (first, below) = table.split_first()?;
        if self.options.rows.is_some() || self.options.names.is_some() || reads_as_header(sample, first, below) {
            return None;
        }
        let is_in_row = |name: &String| sample.values(first).any(|it| it.eq_ignore_ascii_case(name.as_bytes()));
        let is_missing = |layout: &&FileLayout| {
            let delimiter = layout.keys.get("delimiter").and_then(|it| it.as_str());
            layout.signature.len() == first.split.fields
                && delimiter.is_some_and(|it| it.as_bytes() == sample.dialect.delimiter)
                && !layout.signature.iter().any(is_in_row)
                && layout.signature.iter().any(|name| has_heading_word(name.as_bytes()))
                && TableLayout::known(layout).facts.has_only_text
        };
        self.layouts().find(is_missing).map(|layout| layout.signature.clone())
    }
}

/// Tells whether a row of text has a usual heading, or a value that is spelt unlike all those below it.
fn reads_as_header(sample: &Sample, row: &Row, below: &[Row]) -> bool {
    let spelling = |value: &[u8]| {
        let has = |test: fn(&u8) -> bool| value.iter().any(test);
        let begins_small = value.first().is_some_and(u8::is_ascii_lowercase);
        (begins_small, has(u8::is_ascii_lowercase), has(u8::is_ascii_digit), value.contains(&b'_'))
    };
    sample.values(row).enumerate().filter(|(_, value)| !value.is_empty()).any(|(column, value)| {
        let mut others = below.iter().map(|other| sample.value(other, column)).filter(|it| !it.is_empty()).peekable();
        let stands_out = match others.peek() {
            Some(_) => others.all(|other| spelling(other) != spelling(value)),
            None => value.contains(&b'_'),
        };
        stands_out || has_heading_word(value)
    })
}

fn headings<'s>(sample: &'s Sample, rows: &'s [Row]) -> impl Iterator<Item = &'s [u8]> {
    rows.iter().flat_map(|row| sample.values(row)).map(<[u8]>::trim_ascii).filter(|value| !value.is_empty())
}

fn has_header_of(layout: &FileLayout, sample: &Sample, index: usize) -> bool {
    let is_signature = |rows: &[Row]| headings(sample, rows).eq(layout.signature.iter().map(String::as_bytes));
    let rows = sample.rows[index..].get(..TableLayout::header_rows_of(layout));
    rows.is_some_and(|rows| !rows.is_empty() && is_signature(rows))
}
