//! Takes a header record off a sample, so that it neither names the columns nor counts towards the table's width.

use super::{recall::Search, sample::Sample};
use crate::layout::{Envelope, Remark, top::Focus};

/// The header and trailer records at the top of a file.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) envelope: Envelope,
    /// Each entry gives a record's start in the sample's text. There is a trailer only where no record precedes it.
    pub(super) lines: Vec<(usize, Remark)>,
    /// The last of these records ends here.
    pub(super) end: usize,
}

impl Frame {
    pub(super) fn take(sample: &mut Sample, search: Search<'_>) -> Self {
        let mut frame = Self::default();
        let is_known =
            |tag: &str| search.layouts().any(|layout| layout.facts.get("header_tag").is_some_and(|it| it == tag));
        while sample.rows.first().is_some_and(|row| Envelope::is_possible(sample.value(row, 0))) {
            let rows = sample.for_layout(&sample.rows);
            let mut envelope = Envelope::find(&rows, is_known);
            let is_said_to_be_header =
                envelope.record_tag.is_some() && search.options.rows.is_some_and(|rows| rows > 0);
            if !search.is_top_open || is_said_to_be_header {
                envelope.header_tag = None;
            }
            if envelope.header_tag.is_none() {
                frame.envelope.record_tag = envelope.record_tag;
                break;
            }
            let is_last = |index: usize| rows.get(index + 1).is_none_or(|next| envelope.is_header_record(next));
            let trailer = (1..rows.len()).find(|index| is_last(*index) && envelope.is_trailer(&rows[*index]));
            let is_empty = trailer == Some(1);
            let remarks = [Remark::HeaderRecord, Remark::TrailerRecord];
            for (row, remark) in sample.rows.drain(..=usize::from(is_empty)).zip(remarks) {
                frame.lines.push((row.span.start, remark));
                frame.end = row.span.next;
            }
            frame.envelope = envelope;
            sample.width = usize::from(!sample.rows.is_empty());
            if !is_empty {
                sample.narrow_to(&Focus { header: Some(0), end: trailer.map_or(sample.rows.len(), |index| index - 1) });
                break;
            }
        }
        frame
    }
}
