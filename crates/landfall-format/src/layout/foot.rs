//! Finds the notes, trailers and unlabelled sums that end a table, and the title of one that follows without a gap.
//!
//! A line is left out as a note only if it cannot be a record: it has the wrong number of fields, or words where the
//! records have numbers, or it stands apart with nothing in the columns that they fill. One that only reads like a
//! note is rejected. A line that is merely short may be a record that was cut off, and is left to be rejected as that.

use super::{
    Claim, Columns, Doubt, Remark, Row, TableLayout, Verdict,
    amount::Amount,
    envelope::{Envelope, looks_like_trailer},
    value::{is_null, is_typed, is_word},
    words,
};

/// A foot has no more lines than this.
pub(crate) const LINES_MAX: usize = 40;

/// What is known of a table's last rows besides the records above them.
#[derive(Clone, Copy)]
pub(crate) struct FootContext<'a> {
    /// A header is right below them.
    pub(crate) is_above_header: bool,
    pub(crate) layout: &'a TableLayout,
    pub(crate) envelope: &'a Envelope,
}

/// Tells whether a table's last rows are worth the cost of [`find`].
pub(crate) fn is_possible(rows: &[Row<'_>], foot_context: FootContext<'_>) -> bool {
    let Some((first, last)) = rows.first().zip(rows.last()) else { return false };
    let opening = |row: &Row<'_>| (row.lead().0, is_typed(row.lead().1));
    let lead = last.lead().1;
    last.count() == 1
        || last.follows_gap
        || last.count() < first.count()
        || opening(first) != opening(last)
        || words::is_phrase(lead)
        || foot_context.is_above_header && last.count() == 2
        || foot_context.envelope.is_trailer(last)
        || last.filled().any(|(_, value)| words::label(value).is_some())
}

/// Tells whether a row is so plainly a record that no foot can end with it.
pub(crate) fn is_plain_record(row: &Row<'_>, above: &Columns, envelope: &Envelope) -> bool {
    let is_typed_or_wide = is_typed(row.lead().1) || above.width > 2;
    let is_full = !row.is_damaged && !above.is_misfit(row) && row.count() == above.width;
    let has_label = || row.filled().any(|(_, value)| words::label(value).is_some());
    is_full
        && is_typed_or_wide
        && above.headed_by(row) == 0
        && !has_label()
        && !words::is_phrase(row.lead().1)
        && !envelope.is_trailer(row)
}

/// Returns the claims of those of a table's last `rows` that may not be records. `above` describes the records before
/// `rows`.
pub(crate) fn find(rows: &[Row<'_>], mut above: Columns, foot_context: FootContext<'_>) -> Vec<Claim> {
    for (index, row) in rows.iter().enumerate() {
        if let Some(claims) = claims_of(&rows[index..], &above, foot_context) {
            return claims;
        }
        above.add(row);
    }
    Vec::new()
}

/// Returns a claim for each row, or `None` if some row has no claim.
fn claims_of(rows: &[Row<'_>], above: &Columns, foot_context: FootContext<'_>) -> Option<Vec<Claim>> {
    let mut claims = Vec::new();
    let mut is_apart = false;
    let mut follows_note = false;
    for (index, row) in rows.iter().enumerate() {
        is_apart |= row.follows_gap && !above.is_spaced();
        let claim = if row.is_damaged {
            return None;
        } else if index + 1 == rows.len() && foot_context.envelope.is_trailer(row) {
            if above.is_misfit(row) { Claim::Settled(Verdict::LeftOut(Remark::TrailerRecord)) } else { Claim::Trailer }
        } else if index + 1 == rows.len() && looks_like_trailer(row) && clashes(row, above) && above.rows > 2 {
            Claim::Trailer
        } else if let Some(claim) = Claim::of(row, above) {
            claim
        } else if let Some(verdict) =
            judge_note(row, rows, above, is_apart).or_else(|| judge_title(row, above, foot_context))
        {
            follows_note = true;
            Claim::Settled(verdict)
        } else {
            Claim::Unlabelled { has_label: has_unknown_label(row, above)?, follows_note }
        };
        // Below a total that no record could be, a note needs no gap.
        is_apart |= matches!(claim, Claim::Labelled(labelled) if labelled.is_suspect && labelled.is_unlike_records);
        claims.push(claim);
    }
    Some(claims)
}

/// Tells whether a row of numbers has a word in place of a typed value. Returns `None` unless the row has only numbers,
/// and either has such a word or lacks the first value that every record has.
fn has_unknown_label(row: &Row<'_>, above: &Columns) -> Option<bool> {
    let (column, lead) = row.lead();
    let has_only_numbers = row.filled().skip(1).all(|(_, value)| is_null(value) || Amount::parse(value).is_some());
    if !has_only_numbers || above.is_misfit(row) {
        return None;
    }
    if Amount::parse(lead).is_some() {
        return (column > above.first() && above.is_key(above.first())).then_some(false);
    }
    let is_label =
        lead.len() > 2 && !lead.iter().any(u8::is_ascii_digit) && is_word(lead) && !words::is_placeholder(lead);
    (is_label && row.count() > 1 && above.is_typed(column)).then_some(true)
}

/// Tells whether a row begins with a word where the records have typed values, or to the left of all their values.
fn clashes(row: &Row<'_>, above: &Columns) -> bool {
    let (column, lead) = row.lead();
    is_word(lead) && (above.is_typed(column) || column < above.first() && above.rows > 2)
}

/// Tells whether a row only draws the line above a total. One or two dashes may stand for a missing value.
fn is_rule(row: &Row<'_>) -> bool {
    let is_drawn = |value: &[u8]| value.iter().all(|byte| b"-=_".contains(byte));
    row.filled().all(|(_, value)| is_drawn(value)) && row.filled().any(|(_, value)| value.len() > 3)
}

/// `row` is one of the rows of `foot`.
fn judge_note(row: &Row<'_>, foot: &[Row<'_>], above: &Columns, is_apart: bool) -> Option<Verdict> {
    let note = Verdict::LeftOut(Remark::Note);
    let lead = row.lead().1;
    let count = row.count();
    let is_misfit = above.is_misfit(row);
    let clashes = clashes(row, above);
    if above.width < 2 {
        return (clashes && words::is_phrase(lead)).then_some(note);
    }
    if is_rule(row) && above.has_numbers() {
        return Some(note);
    }
    let is_sparse = above.is_sparse(row);
    let is_apart = is_apart || above.rows == 0 && words::says_empty(lead);
    let is_no_record = is_misfit || clashes || is_apart && is_sparse;
    let note_or_reject = if is_no_record { note } else { Verdict::Rejected(Doubt::Note) };
    if words::is_phrase(lead) && !above.has_phrases {
        return (count == 1 || count <= 3 && is_no_record).then_some(note_or_reject);
    }
    if count == 2 && words::is_detail(lead) && (is_misfit || is_sparse) && (clashes || is_apart) {
        return Some(note);
    }
    if !row.filled().all(|(_, value)| is_word(value) && !words::is_placeholder(value)) {
        return None;
    }
    // A gap says little where each record so far has had one above it.
    let is_apart = is_apart && (is_misfit || clashes || above.has_close_records());
    let is_among_phrases = foot.iter().any(|other| other.count() == 1 && words::is_phrase(other.lead().1));
    if count == 1 && is_among_phrases && !above.has_phrases && (is_no_record || above.rows == 0) {
        return Some(if is_apart && is_no_record { note } else { Verdict::Rejected(Doubt::Note) });
    }
    let length = row.filled().map(|(_, value)| value.split(|byte| *byte == b' ').count()).sum::<usize>();
    match (is_apart, count == 1 || is_misfit) {
        (true, true) if clashes => Some(note),
        (true, true) if length > 3 && count < 3 && is_misfit => Some(note),
        (true, true) => (length > 3 && is_sparse).then_some(Verdict::Rejected(Doubt::Note)),
        // The line may be the header of a table that has no rows.
        (true, false) => (row.filled().filter(|(column, _)| above.is_typed(*column)).count() > 1).then_some(note),
        (false, _) => (count == 1 && !is_misfit && clashes && length > 2).then_some(Verdict::Rejected(Doubt::Note)),
    }
}

/// Where exports are joined, the title of the second follows the last record of the first.
fn judge_title(row: &Row<'_>, above: &Columns, foot_context: FootContext<'_>) -> Option<Verdict> {
    let TableLayout { title, facts, .. } = foot_context.layout;
    if foot_context.is_above_header && title.has_copy_of(row) {
        return Some(Verdict::LeftOut(Remark::Caption));
    }
    if !foot_context.is_above_header || row.count() > 2 || !is_word(row.lead().1) {
        return None;
    }
    let is_no_record = above.is_misfit(row) || clashes(row, above);
    if is_no_record && facts.has_title && (row.count() == 1 || words::is_detail(row.lead().1)) {
        return Some(Verdict::LeftOut(Remark::Caption));
    }
    let is_sparse = above.is_sparse(row) && (facts.has_title || clashes(row, above));
    (is_sparse || is_no_record && facts.has_title || title.has_label_of(row)).then_some(Verdict::Rejected(Doubt::Note))
}
