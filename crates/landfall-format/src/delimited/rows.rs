//! Splits delimited text into rows of values, in which `layout` can look for headers, totals and notes.

use landfall_core::LeftOutAs;

use super::{
    FileSyntax, fault,
    options::Ragged,
    record::{Content, Records, Rules},
};
use crate::{
    layout::Row,
    text::{Cut, Window, lines::Line},
};

/// The records that have a value, each with its place in the text.
pub(super) struct Rows<'a> {
    records: Records<'a>,
    text: &'a [u8],
    /// The table has this many columns.
    columns: usize,
    /// This gives the start of the next record, and its line number.
    pub(super) at: Cut,
}

impl<'a> Rows<'a> {
    /// Reads rows as the table's blocks read them.
    pub(super) fn within(syntax: &'a FileSyntax, text: &'a [u8], at: Cut) -> Self {
        Self::new(syntax.rules(), syntax.names.len(), text, at)
    }

    /// Reads rows of any width, since they may belong to another table. `text` begins on the line `line`.
    pub(super) fn ahead(syntax: &'a FileSyntax, text: &'a [u8], line: u64) -> Self {
        let rules = Rules { widths: 1..=syntax.options.limits.columns, ..syntax.rules() };
        Self::new(rules, syntax.names.len(), text, Cut { bytes: 0, lines: line })
    }

    fn new(rules: Rules<'a>, columns: usize, text: &'a [u8], at: Cut) -> Self {
        Self { records: Records::new(rules, Window { text, is_final: true }), text, columns, at }
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = (Line, Row<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.text;
        let mut follows_gap = false;
        while self.at.bytes < text.len() {
            let record = self.records.read_past_mark(self.at.bytes)?;
            let number = self.at.lines;
            self.at = Cut { bytes: record.span.next, lines: number + record.lines };
            match record.content {
                Content::Fields(split) if split.has_values || split.is_open => {
                    let Records { rules, fields, .. } = &self.records;
                    let is_padded = rules.options.ragged == Ragged::Pad && split.fields <= *rules.widths.end();
                    // A row that lands in spite of spare delimiters must be judged and added up as any other is.
                    let has_spare = fault::has_spare_delimiters(rules, self.columns, record.span.of(text), split);
                    let width = if has_spare { self.columns } else { split.fields };
                    let row = Row {
                        number,
                        text: record.span.of(text),
                        values: fields
                            .iter()
                            .take(width)
                            .map(|field| text[field.start..field.end].trim_ascii())
                            .collect(),
                        fields: (!is_padded).then_some(width),
                        follows_gap,
                        is_damaged: split.is_open,
                    };
                    return Some((record.span, row));
                }
                Content::Fields(_) | Content::Blank => follows_gap |= !record.span.is_rest_of_line_end(text),
                Content::LeftOut => {}
            }
        }
        None
    }
}

impl Rules<'_> {
    /// Returns why a line above a header is left out, unless it has no value to keep. The reason is `guess` if no key
    /// applies.
    pub(super) fn reason_to_leave_out(&self, line: &[u8], guess: LeftOutAs) -> Option<LeftOutAs> {
        match self.reason_for(line) {
            LeftOutAs::Note => (!self.dialect.is_gap(line)).then_some(guess),
            reason => Some(reason),
        }
    }
}
