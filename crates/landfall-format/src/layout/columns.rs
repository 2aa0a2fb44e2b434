//! Tracks what a table's records have in common, so that one more row can be judged against them.

use super::{
    Row, Sections,
    next::style_of,
    value::{is_amount, is_null, is_period, is_typed, is_word},
    words,
};

#[derive(Clone, Default)]
struct Column {
    filled: usize,
    /// These count the column's typed values, and the numbers among them.
    typed: usize,
    numbers: usize,
    words: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Columns {
    columns: Vec<Column>,
    /// A record has this many fields, or the header spans this many columns.
    pub(super) width: usize,
    pub(super) rows: usize,
    gaps: usize,
    /// Some records begin as notes do, so that is no sign of one.
    pub(super) has_phrases: bool,
    /// Some record has no value that begins with a capital.
    pub(super) has_small_record: bool,
    /// In a file that has sections, this column only names the section.
    pub(super) section_column: Option<usize>,
}

impl Columns {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Makes these the columns of a table that is one of `sections`, if the file has them.
    pub(crate) fn within(self, sections: Option<&Sections>) -> Self {
        Self { section_column: sections.map(|sections| sections.column), ..self }
    }

    /// Gives the columns of the same table, without its records.
    pub(crate) fn emptied(&self) -> Self {
        Self { section_column: self.section_column, ..Self::new(self.width) }
    }

    /// Learns what the first rows hold, up to a gap.
    pub(super) fn of_run(rows: &[Row<'_>]) -> Self {
        let mut columns = Self::new(rows.first().and_then(|row| row.fields).unwrap_or(0));
        let run = rows.iter().enumerate().take_while(|(index, row)| *index == 0 || !row.follows_gap);
        run.for_each(|(_, row)| columns.add(row));
        columns
    }

    /// A row that will be rejected, a total, and a caption among the records say nothing about the columns.
    pub(crate) fn add(&mut self, row: &Row<'_>) {
        let (first, lead) = row.lead();
        let is_out_of_place = row.count() < self.width.min(3) && is_word(lead) && self.is_typed(first);
        let is_caption = self.width > 1 && row.follows_gap && row.is_caption() || is_out_of_place;
        let label = row.filled().find(|(_, value)| is_word(value)).filter(|(_, word)| words::label(word).is_some());
        let is_total = label.is_some_and(|(column, _)| self.is_typed(column) || self.is_sparse(row));
        if row.is_damaged || self.is_misfit(row) || is_caption || is_total {
            return;
        }
        self.rows += 1;
        self.gaps += usize::from(row.follows_gap);
        self.has_small_record = self.has_small_record || style_of(row) == Some(false);
        self.has_phrases |= row.count() > 2 && words::is_phrase(lead);
        self.columns.resize(self.columns.len().max(row.extent()), Column::default());
        for (index, value) in row.filled() {
            let column = &mut self.columns[index];
            column.filled += 1;
            if is_null(value) {
                continue;
            }
            let is_number = is_amount(value);
            column.numbers += usize::from(is_number);
            *if is_number || is_typed(value) { &mut column.typed } else { &mut column.words } += 1;
        }
    }

    /// Tells whether most records have a gap above them, as where each line end was doubled. Then a gap means nothing.
    pub(crate) fn is_spaced(&self) -> bool {
        self.gaps > 1 && 2 * self.gaps > self.rows
    }

    /// Tells whether some record has no gap above it.
    pub(super) fn has_close_records(&self) -> bool {
        self.gaps < self.rows
    }

    /// Tells whether a line has the wrong number of fields.
    pub(crate) fn is_misfit(&self, row: &Row<'_>) -> bool {
        row.fields.is_some_and(|fields| fields != self.width)
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    /// Returns the first column with a value.
    pub(super) fn first(&self) -> usize {
        self.columns.iter().position(|column| column.filled > 0).unwrap_or(0)
    }

    /// Tells whether a column has had numbers, dates and the like, and never a word.
    pub(super) fn is_typed(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|column| column.typed > 0 && column.words == 0)
    }

    fn is_wordy(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|column| column.words > 0 && column.typed == 0)
    }

    /// Tells whether every record has a value there.
    pub(super) fn is_key(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(|column| column.filled == self.rows)
    }

    pub(super) fn has_numbers(&self) -> bool {
        self.rows == 0 || self.columns.iter().any(|column| column.numbers > 0)
    }

    /// Tells whether a row leaves empty a column that most records fill, or most columns of a table that has no
    /// records.
    pub(super) fn is_sparse(&self, row: &Row<'_>) -> bool {
        let is_left_empty =
            |(index, column): (usize, &Column)| 2 * column.filled > self.rows && row.value(index).is_empty();
        self.rows == 0 && 2 * row.count() <= self.width || self.columns.iter().enumerate().any(is_left_empty)
    }

    /// Returns how many of a row's values would be headings here: words above typed values, and months above numbers.
    pub(super) fn headed_by(&self, row: &Row<'_>) -> usize {
        let is_heading = |(index, value): &(usize, &[u8])| {
            let is_of_numbers = || self.columns[*index].numbers == self.columns[*index].typed;
            self.is_typed(*index)
                && (is_word(value) && !words::is_placeholder(value) || is_of_numbers() && is_period(value))
        };
        row.filled().filter(is_heading).count()
    }

    /// Tells whether some column is typed in one of the two tables, and has only words in the other.
    pub(super) fn differs_in_kind(&self, other: &Self) -> bool {
        (0..other.len()).any(|it| self.is_typed(it) && other.is_wordy(it) || self.is_wordy(it) && other.is_typed(it))
    }
}
