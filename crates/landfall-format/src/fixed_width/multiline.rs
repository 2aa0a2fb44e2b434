//! Joins lines into records, each of which begins a line and ends one.
//!
//! A record of the wrong length leaves it open where the next begins. It is ended at the line end that is nearest to
//! its width, and then lines are passed on alone, to be rejected, until one is as long as the first line of the last
//! good record. A stray line could make up the right length with the start of the next record, so where all records
//! have begun with lines of one length, a line of that length is never joined to one of another.

use landfall_core::{Error, Result};

use super::{Rules, router::Router};
use crate::text::{lines::is_blank, walk::NumberedLine};

/// This many records must begin alike to show that all of them do.
const ALIKE_MIN: u64 = 3;

pub(super) struct Joiner<'a> {
    rules: &'a Rules,
    open: Option<Open>,
    /// This is the text of the open record.
    text: Vec<u8>,
    is_out_of_step: bool,
    /// Each layout has one entry.
    first_lines: Vec<Option<FirstLine>>,
}

/// The first line of the last good record.
#[derive(Clone, Copy)]
struct FirstLine {
    length: usize,
    /// This counts the good records so far, unless any began with a line of another length.
    alike: Option<u64>,
}

#[derive(Clone, Copy)]
struct Open {
    number: u64,
    layout: usize,
    first_length: usize,
    length: usize,
}

impl<'a> Joiner<'a> {
    pub(super) fn new(rules: &'a Rules) -> Self {
        let first_lines = vec![None; rules.options.layouts.len()];
        Self { rules, open: None, text: Vec::new(), is_out_of_step: false, first_lines }
    }

    /// A line of spaces is part of a record like any other, since its fields may be empty.
    pub(super) fn push(&mut self, line: NumberedLine<'_>, router: &mut Router<'_>) -> Result<()> {
        let options = &self.rules.options;
        let length = self.rules.measure.length(line.text);
        if matches!(line.text, [] | [0x1A]) {
            return Ok(());
        }
        if let Some(open) = self.open {
            let layout = &options.layouts[open.layout];
            let joined = open.length + length;
            let overshoots = layout.width() - open.length <= joined.saturating_sub(*layout.lengths.end());
            let usual = self.first_lines[open.layout].filter(|first| first.alike >= Some(ALIKE_MIN));
            if overshoots || usual.is_some_and(|usual| usual.length == length && usual.length != open.first_length) {
                self.close(open, router)?;
            }
        }
        let mut open = match (self.open, options.layout_of(line.text)) {
            (Some(open), _) => open,
            (None, Some(layout)) if self.may_begin(layout, length) => {
                Open { number: line.number, layout, first_length: length, length: 0 }
            }
            (None, _) => return router.push(line),
        };
        if self.text.len() + line.text.len() > options.limits.record_size.bytes() {
            return Err(Error::file(format!(
                "the record at line {} is longer than {}; if that is intended, raise limits.record_size",
                open.number, options.limits.record_size
            )));
        }
        self.text.extend_from_slice(line.text);
        open.length += length;
        self.open = Some(open);
        if open.length < options.layouts[open.layout].width() { Ok(()) } else { self.close(open, router) }
    }

    pub(super) fn finish(self) -> Result<()> {
        if is_blank(&self.text) {
            return Ok(());
        }
        let Some(open) = self.open else { return Ok(()) };
        Err(Error::file(format!(
            "the record at line {} has a length of {} where {} is expected, so the file is cut short or an earlier \
             record lacks a line; if this is a total, set format.skip_tail",
            open.number,
            open.length,
            self.rules.options.layouts[open.layout].width()
        )))
    }

    fn may_begin(&self, layout: usize, length: usize) -> bool {
        !self.is_out_of_step || self.first_lines[layout].is_none_or(|first| first.length == length)
    }

    fn close(&mut self, open: Open, router: &mut Router<'_>) -> Result<()> {
        self.is_out_of_step = !self.rules.options.layouts[open.layout].lengths.contains(&open.length);
        if !self.is_out_of_step {
            let last = self.first_lines[open.layout];
            let length = open.first_length;
            let before = last.map_or(Some(0), |last| if last.length == length { last.alike } else { None });
            self.first_lines[open.layout] = Some(FirstLine { length, alike: before.map(|count| count + 1) });
        }
        router.push(NumberedLine { number: open.number, text: &self.text, is_ended: true })?;
        self.text.clear();
        self.open = None;
        Ok(())
    }
}
