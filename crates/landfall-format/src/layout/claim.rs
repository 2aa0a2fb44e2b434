//! Tells from a line's own values whether it may be a total or a note. `totals` then checks that against the sums.

use landfall_core::{Reject, RejectCode};

use super::{
    Columns, Remark, Row,
    amount::Amount,
    value::{is_duration, is_null, is_word},
    words::{self, Label},
};
use crate::text::reject;

/// What becomes of a line that does not land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    LeftOut(Remark),
    Rejected(Doubt),
}

/// Why a line that could be a record is probably none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    Total,
    Sums,
    Figure,
    Trailer,
    Note,
}

impl Doubt {
    pub(crate) fn reject(self, number: u64, text: &[u8]) -> Reject {
        let problem = match self {
            Self::Total => "it is labelled as a total, but its numbers are not the sums of three or more rows above it",
            Self::Sums => "its numbers are the sums of rows above it, but it may be a record all the same",
            Self::Figure => {
                "it looks like a figure that belongs to the totals, but it is not the sum of the rows above"
            }
            Self::Trailer => "it is tagged as a trailer, but has neither the count nor a sum of the rows above it",
            Self::Note => "it reads like a note or a title, but it could be a record",
        };
        let advice = "to leave such lines out set format.skip_matching, or to load them set format.skip_tail = 0";
        let code = if self == Self::Note { RejectCode::PossibleNote } else { RejectCode::UnprovenTotal };
        reject(code, format!("{problem}; {advice}"), number, text)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Claim {
    /// The verdict does not depend on the sums.
    Settled(Verdict),
    Labelled(Labelled),
    /// This column has `Total` after other words, where it may be a category as well as the total of a group.
    GroupTotal(usize),
    /// The line has numbers that end a table, with no label or an unknown one.
    Unlabelled {
        /// The line has a word where records have numbers or dates.
        has_label: bool,
        /// A line above this one has been left out, so this one must not land.
        follows_note: bool,
    },
    /// The line is the last, has the table's width, and has a tag such as `T`.
    Trailer,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Labelled {
    pub(super) label: Label,
    pub(super) column: usize,
    /// The line has too few fields.
    pub(super) is_short: bool,
    /// The line has a word where records have numbers or dates, or leaves empty a column that they fill.
    pub(super) is_unlike_records: bool,
    /// The line has words or dates besides its label.
    pub(super) has_other_values: bool,
    /// The line is rejected even if its numbers are not sums.
    pub(super) is_suspect: bool,
}

impl Claim {
    pub(crate) fn needs_sums(&self) -> bool {
        !matches!(self, Self::Settled(_))
    }

    pub(crate) fn is_trailer(&self) -> bool {
        matches!(self, Self::Trailer | Self::Settled(Verdict::LeftOut(Remark::TrailerRecord)))
    }

    /// Returns the claim of a line whose first word is a label such as `Total`, or that has a label after other words.
    /// Any other line among the records is a record.
    pub(crate) fn of(row: &Row<'_>, above: &Columns) -> Option<Self> {
        let values = || row.filled().filter(|(column, _)| Some(*column) != above.section_column);
        let (column, word) = values().find(|(_, value)| is_word(value))?;
        let first_label = words::label(word).map(|label| (column, label));
        let later_label = || Some((values().find(|(_, value)| words::is_subtotal(value))?.0, Label::Total));
        if row.is_damaged || row.fields.is_some_and(|fields| fields > above.width) {
            return None;
        }
        let Some((column, label)) = first_label.or_else(later_label) else {
            let (column, _) = values().find(|(_, value)| words::label(value) == Some(Label::Total))?;
            let has_number = values().any(|(_, value)| Amount::parse(value).is_some());
            return (has_number && !above.is_misfit(row)).then_some(Self::GroupTotal(column));
        };
        let numbers = values().filter(|(_, value)| Amount::parse(value).is_some()).count();
        let has_other_values = values().filter(|(_, value)| !is_null(value)).count() > numbers + 1;
        let is_short = above.is_misfit(row);
        let clashes = above.is_typed(column) && !is_short;
        let is_unlike_records = clashes || is_short || above.is_sparse(row) || above.section_column.is_some();
        let is_first = values().next().is_some_and(|(first, _)| first == column);
        if numbers == 0 {
            // A short line is rejected for its width, and a table without numbers has no totals.
            let is_bare = !is_short && !has_other_values && above.width > 1 && above.has_numbers();
            // Hours are not added up, so nothing can prove their total.
            let has_only_hours = is_first && has_other_values && values().skip(1).all(|(_, value)| is_duration(value));
            let is_total = label == Label::Total && first_label.is_some() && (clashes || is_bare || has_only_hours);
            return is_total.then_some(Self::Settled(Verdict::Rejected(Doubt::Total)));
        }
        let has_empty_fields = numbers + 1 < above.width;
        // So few records do not show which columns a record may leave empty.
        let may_be_sparse = has_empty_fields && (above.rows < 3 || words::is_named_total(word));
        let is_suspect = match label {
            _ if first_label.is_none() => false,
            Label::Total => is_unlike_records || (is_first || has_empty_fields) && !has_other_values,
            Label::Qualified => clashes || (is_unlike_records || may_be_sparse) && !has_other_values,
            Label::Figure => clashes,
        };
        let may_be_proven =
            is_unlike_records || !has_other_values || label != Label::Figure && is_first || first_label.is_none();
        (is_suspect || may_be_proven).then_some(Self::Labelled(Labelled {
            label,
            column,
            is_short,
            is_unlike_records,
            has_other_values,
            is_suspect,
        }))
    }
}
