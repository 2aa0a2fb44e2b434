//! Recognises files whose lines each name their section, and say whether they are its header:
//!
//! ```text
//! Trades,Header,Symbol,Quantity
//! Trades,Data,AAA,10
//! Dividends,Header,Date,Amount
//! ```

use serde::{Deserialize, Serialize};

use super::{
    Row,
    value::{is_typed, is_word},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sections {
    /// This one of the first two columns names the section. The other has the marker.
    pub(crate) column: usize,
    /// This value marks a header.
    pub(crate) marker: String,
}

impl Sections {
    /// Tells whether a file whose first two rows begin with these values is worth the cost of [`Self::find`].
    pub(crate) fn is_possible(first: [&[u8]; 2], second: [&[u8]; 2]) -> bool {
        first.iter().all(|value| is_word(value)) && (first[0] == second[0] || first[1] == second[1])
    }

    /// `rows` are a file's first.
    pub(crate) fn find(rows: &[Row<'_>]) -> Option<Self> {
        let first = rows.first()?;
        let with_name_in =
            |column: usize| Some(Self { column, marker: str::from_utf8(first.value(1 - column)).ok()?.to_owned() });
        [0, 1].into_iter().filter_map(with_name_in).find(|sections| sections.explains(rows))
    }

    /// Tells whether every header is all words, and every other row is of the section whose header was the last.
    fn explains(&self, rows: &[Row<'_>]) -> bool {
        let is_in_place = |pair: &[Row<'_>]| self.is_header(&pair[1]) || self.name(&pair[0]) == self.name(&pair[1]);
        let (headers, records): (Vec<_>, Vec<_>) = rows.iter().partition(|row| self.is_header(row));
        let is_sound = headers.iter().all(|row| row.could_be_headings() && row.count() > 2)
            && records.iter().all(|row| is_word(row.value(1 - self.column)))
            && rows.windows(2).all(is_in_place);
        let has_typed_value = records.iter().any(|row| row.filled().any(|(_, value)| is_typed(value)));
        let has_several = headers.iter().any(|row| self.name(row) != self.name(&rows[0]));
        is_sound
            && self.is_header(&rows[0])
            && (has_several && has_typed_value || self.marker.eq_ignore_ascii_case("header"))
    }

    pub(crate) fn is_header(&self, row: &Row<'_>) -> bool {
        !row.is_damaged && row.value(1 - self.column) == self.marker.as_bytes() && is_word(self.name(row))
    }

    pub(crate) fn name<'a>(&self, row: &Row<'a>) -> &'a [u8] {
        row.value(self.column)
    }
}
