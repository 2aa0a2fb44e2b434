//! Finds the tables among the rows of a delimited file or a sheet, as a reader's eye would.
//!
//! `top` tells where the first table stands and `headings` how many rows its header has. `next` finds a further header,
//! and `headers` the table that it belongs to. `claim` and `foot` pick out the lines that may be no records, by what
//! `columns` has learnt from the records above, and `totals` holds them against the sums. `memory` carries what a file
//! has shown on to the next one.
//!
//! A line that could be a record is left out only on proof that it is none. In doubt it lands, or is rejected.

mod amount;
mod claim;
mod columns;
mod envelope;
pub(crate) mod foot;
mod headers;
pub(crate) mod headings;
mod lexicon;
mod memory;
pub(crate) mod next;
mod options;
mod remarks;
mod sections;
mod sums;
#[cfg(test)]
mod tests;
pub(crate) mod top;
mod totals;
mod value;
mod words;

pub(crate) use self::{
    claim::{Claim, Doubt, Verdict},
    columns::Columns,
    envelope::Envelope,
    headers::{Header, Headers, Placed},
    lexicon::Lexicon,
    memory::TableLayout,
    options::{HeaderOptions, HeaderRows, HeaderSettings},
    remarks::{Remark, Remarks},
    sections::Sections,
    totals::Totals,
    value::{is_amount, is_duration, is_month, is_null, is_number, is_period, is_typed},
    words::{
        has_heading_word, is_detail, is_placeholder, is_subtotal, is_title, is_total_heading, is_usual_heading,
        label_words, may_be_label,
    },
};

/// A row that has a value.
#[derive(Clone, Debug)]
pub(crate) struct Row<'a> {
    pub(crate) number: u64,
    /// A notice shows this text for the row.
    pub(crate) text: &'a [u8],
    pub(crate) values: Vec<&'a [u8]>,
    /// The row's line has this many fields. The count is absent in a sheet, or where short rows are padded.
    pub(crate) fields: Option<usize>,
    /// A blank line, or a row without values, stands above this row.
    pub(crate) follows_gap: bool,
    /// The row has a quote that is not closed.
    pub(crate) is_damaged: bool,
}

impl<'a> Row<'a> {
    fn value(&self, column: usize) -> &'a [u8] {
        self.values.get(column).copied().unwrap_or_default()
    }

    /// Returns the values that are not empty, each with its column.
    fn filled(&self) -> impl Iterator<Item = (usize, &'a [u8])> + Clone {
        self.values.iter().copied().enumerate().filter(|(_, value)| !value.is_empty())
    }

    fn count(&self) -> usize {
        self.filled().count()
    }

    /// Returns the first value, and its column.
    fn lead(&self) -> (usize, &'a [u8]) {
        self.filled().next().unwrap_or_default()
    }

    /// Counts the columns up to the row's last value.
    pub(crate) fn extent(&self) -> usize {
        self.filled().last().map_or(0, |(column, _)| column + 1)
    }

    /// Tells whether the row is words on a line of their own, or a detail such as `Region:,North`.
    fn is_caption(&self) -> bool {
        let lead = self.lead().1;
        let count = self.count();
        let is_detail = || count == 2 && lead.ends_with(b":") && words::label(lead).is_none();
        !self.is_damaged && value::is_word(lead) && (count == 1 || is_detail())
    }

    /// Tells whether the row has several values, and none of a kind that only records have. Years and months may be
    /// headings.
    fn could_be_headings(&self) -> bool {
        let is_heading =
            |value| !is_typed(value) || is_month(value) || value::year(value).is_some() && self.counts_years();
        !self.is_damaged && self.count() > 1 && self.filled().all(|(_, value)| is_heading(value))
    }

    /// Tells whether both rows could be one header: the same, or wider, narrower or in another order.
    pub(crate) fn is_form_of(&self, other: &Self) -> bool {
        let (narrow, wide) = if self.count() <= other.count() { (self, other) } else { (other, self) };
        narrow.filled().all(|(_, name)| wide.filled().any(|(_, value)| value.eq_ignore_ascii_case(name)))
            && narrow.filled().any(|(_, name)| name != narrow.lead().1)
            && narrow.could_be_headings()
            && wide.could_be_headings()
    }

    fn counts_years(&self) -> bool {
        let years = self.filled().filter_map(|(_, value)| value::year(value));
        years.clone().zip(years.skip(1)).any(|(left, right)| left.abs_diff(right) == 1)
    }
}
