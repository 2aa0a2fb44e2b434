//! Recognises header and trailer records: a first and a last line that a tag such as `H` or `TRL` sets apart from the
//! records.

use super::{
    Columns, Row,
    value::{is_amount, is_word},
    words::lists,
};

/// These short tags could begin a record, so they need more evidence than the long ones.
const SHORT_HEADER_TAGS: &str = "h|hd|hr|fh|0|00|000|1|01|001|start";
const LONG_HEADER_TAGS: &str = "hdr|head|header|fhead|fhdr";
const SHORT_TRAILER_TAGS: &str = "t|tr|ft|f|z|e|end|3|03|9|09|99|999";
const LONG_TRAILER_TAGS: &str = "trl|tlr|trlr|trailer|ftail|ftr|footer";
const DETAIL_TAGS: &str = "d|dt|dtl|det|detail";
/// With this many rows in sight, the trailer may be too far down to be seen.
const ROWS_OF_LONG_FILE: usize = 100;

/// The tags of one file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Envelope {
    /// The file's header record has this tag, in lower case.
    pub(crate) header_tag: Option<String>,
    /// All of the file's first records begin with this tag.
    pub(crate) record_tag: Option<String>,
}

impl Envelope {
    /// Tells whether a file that begins with this value is worth the cost of [`Self::find`].
    pub(crate) fn is_possible(first_value: &[u8]) -> bool {
        let tags = [SHORT_HEADER_TAGS, LONG_HEADER_TAGS, DETAIL_TAGS];
        first_value.len() < 8 && tags.iter().any(|list| lists(list, &lower(first_value)))
    }

    /// `rows` are a file's first. `is_known` tells whether the feed's files have had a header record with some tag.
    pub(crate) fn find(rows: &[Row<'_>], is_known: impl Fn(&str) -> bool) -> Self {
        let Some((first, mut body)) = rows.split_first() else { return Self::default() };
        let tag = tag_of(first);
        let is_trailer = |index: &usize| {
            // The records themselves may be tagged `E` or `3`.
            let is_set_apart = *index == 0 || tag_of(&body[*index]) != tag_of(&body[0]);
            has_trailer_tag(&body[*index]) && is_set_apart && body.get(index + 1).is_none_or(|next| tag_of(next) == tag)
        };
        let trailer = (0..body.len()).find(is_trailer);
        body = &body[..trailer.unwrap_or(body.len())];
        let is_constant = |tag: &String| body.iter().all(|row| tag_of(row) == *tag);
        if lists(DETAIL_TAGS, &tag) {
            return Self { header_tag: None, record_tag: Some(tag).filter(|tag| !body.is_empty() && is_constant(tag)) };
        }
        let record_tag = body.first().map(tag_of).filter(is_constant).filter(|record_tag| {
            lists(DETAIL_TAGS, record_tag) || body.len() > 2 && (1..=4).contains(&record_tag.len())
        });
        // Records that each have their own header line, as orders do, are no single table.
        if first.is_damaged || body.iter().any(|row| tag_of(row) == tag) {
            return Self::default();
        }
        let is_as_wide = body.first().is_none_or(|row| row.fields == first.fields);
        let has_digits = first.text.iter().any(u8::is_ascii_digit);
        let is_header = first.could_be_headings() && is_as_wide && !has_digits && !body.is_empty();
        let below = Columns::of_run(body);
        let clashes = first.filled().skip(1).any(|(column, value)| is_word(value) && below.is_typed(column));
        let is_closed = trailer.is_some() || body.len() >= ROWS_OF_LONG_FILE;
        let is_header_record = if is_header {
            false
        } else if lists(LONG_HEADER_TAGS, &tag) {
            is_known(&tag) || is_closed || has_digits && !is_as_wide
        } else if is_word(tag.as_bytes()) {
            let is_tagged = record_tag.is_some() && (is_closed || clashes || !is_as_wide);
            is_known(&tag) || is_tagged || trailer.is_some() && (body.is_empty() || !is_as_wide)
        } else {
            let is_tagged = record_tag.is_some() && is_closed && (clashes || !is_as_wide);
            is_tagged || is_known(&tag) && trailer.is_some()
        };
        let record_tag = record_tag.filter(|tag| is_header_record || lists(DETAIL_TAGS, tag));
        Self { header_tag: is_header_record.then_some(tag), record_tag }
    }

    pub(crate) fn is_header_record(&self, row: &Row<'_>) -> bool {
        self.header_tag.as_ref().is_some_and(|tag| row.value(0).eq_ignore_ascii_case(tag.as_bytes()))
    }

    /// Tells whether the last row of a table is tagged as a trailer.
    pub(crate) fn is_trailer(&self, row: &Row<'_>) -> bool {
        let tag = tag_of(row);
        let is_tagged = self.record_tag.as_ref().map_or(self.header_tag.is_some(), |own| *own != tag);
        // An id may be 99, so only among tagged records is that a tag.
        let may_be_tag = self.record_tag.is_some() || is_word(tag.as_bytes());
        row.count() > 1 && (lists(LONG_TRAILER_TAGS, &tag) && row.fields.is_some() && has_number(row))
            || is_tagged && may_be_tag && has_trailer_tag(row)
    }
}

/// Tells whether a row has a trailer's tag and only numbers, which is how a file with no header record may end too.
pub(super) fn looks_like_trailer(row: &Row<'_>) -> bool {
    has_trailer_tag(row) && row.count() > 1 && row.filled().skip(1).all(|(_, value)| is_amount(value))
}

fn has_number(row: &Row<'_>) -> bool {
    row.filled().any(|(_, value)| value.iter().all(u8::is_ascii_digit))
}

fn has_trailer_tag(row: &Row<'_>) -> bool {
    [SHORT_TRAILER_TAGS, LONG_TRAILER_TAGS].iter().any(|list| lists(list, &tag_of(row)))
}

fn tag_of(row: &Row<'_>) -> String {
    lower(row.value(0))
}

fn lower(value: &[u8]) -> String {
    String::from_utf8_lossy(value).to_ascii_lowercase()
}
