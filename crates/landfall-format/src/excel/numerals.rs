//! Handles numbers that a workbook holds as text.
//!
//! Text is mostly meant as text, as in an id or a version. But `1.234,50` and `12.50-` are amounts that Excel could not
//! read, so a column with one is typed like delimited text.

use std::collections::BTreeMap;

use landfall_core::{CellKind, excerpt};

use super::{row::Row, value::Content};

#[derive(Default)]
pub(super) struct Numerals {
    /// Each column has a flag for whether it has such an amount, and a notice for its first fraction.
    columns: BTreeMap<u32, (bool, String)>,
}

impl Numerals {
    pub(super) fn add(&mut self, row: &Row) {
        for cell in row.filled().filter(|cell| cell.content == Content::Text) {
            let text = row.text_of(cell).trim();
            let digits = text.strip_prefix('-').or(text.strip_suffix('-')).unwrap_or(text);
            let is_number = [digits.chars().next(), digits.chars().last()]
                .iter()
                .all(|end| end.is_some_and(|it| it.is_ascii_digit()))
                && digits
                    .chars()
                    .all(|letter| letter.is_ascii_digit() || letter.is_whitespace() || ".,'".contains(letter));
            let is_amount = text.contains(',') || text.ends_with('-');
            if is_number && (is_amount || digits.matches('.').count() == 1) {
                let notice = || {
                    let place = row.address(cell);
                    let shown = excerpt(text.as_bytes());
                    format!(
                        "{place} holds {shown} as text, so its column stays text; a type in `columns` would convert it."
                    )
                };
                self.columns.entry(cell.column).or_insert_with(|| (false, notice())).0 |= is_amount;
            }
        }
    }

    /// Returns the kind of cell to report for a value in `column`.
    pub(super) fn kind(&self, column: u32, kind: CellKind) -> CellKind {
        let has_amounts =
            kind == CellKind::String && self.columns.get(&column).is_some_and(|(has_amounts, _)| *has_amounts);
        if has_amounts { CellKind::Untyped } else { kind }
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = String> {
        self.columns.values().filter(|(has_amounts, _)| !has_amounts).map(|(_, notice)| notice.clone()).take(3)
    }
}
