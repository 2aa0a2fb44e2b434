//! Checks each segment against its interchange, and makes rows of the transactions that are wanted.

use std::io::BufRead;

use encoding_rs::Encoding;
use landfall_core::{Error, LeftOutAs, LeftOutLine, Result};

use super::{
    envelope::{self, Envelope, Place},
    loops::Loops,
    options::{Mode, Naming, Options},
    records::Records,
    segment::Segment,
    tokenizer::Tokenizer,
    tree::Tree,
    whole::{Segments, Transactions},
};
use crate::{contract::Part, input::Context, producer::Output, sparse::Fields};

/// Makes the rows of one `mode`.
pub(super) trait Layout {
    /// Returns the columns after those of the envelope, if all rows have the same.
    fn names(&self) -> Option<&'static [&'static str]>;

    /// Announces a transaction, before its first segment is given.
    fn begin(&mut self, _header: &Segment<'_>, _transaction_type: &str) {}

    /// Takes each segment of a transaction, from its header to its trailer, with the values of its envelope.
    fn take(&mut self, segment: &Segment<'_>, place: Place, envelope: &Fields, records: &mut Records<'_>)
    -> Result<()>;
}

pub(super) struct Reader<'a> {
    options: &'a Options,
    encoding: &'static Encoding,
    envelope: Envelope,
    layout: Box<dyn Layout + 'a>,
    records: Records<'a>,
    is_wanted: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        options: &'a Options,
        context: &'a Context,
        naming: Naming,
        encoding: &'static Encoding,
        block_bytes: usize,
        output: &'a mut Output,
    ) -> Self {
        let layout: Box<dyn Layout> = match &options.mode {
            Mode::Transactions if let Some(named) = &context.children => Box::new(Tree::new(named)),
            Mode::Transactions => Box::new(Transactions::default()),
            Mode::Segments => Box::new(Segments::default()),
            Mode::Loops { start, ends, .. } => {
                output.remember(naming.layout());
                Box::new(Loops::new(start, ends, naming))
            }
        };
        let names = layout.names().map(|own| envelope::NAMES.iter().chain(own).map(|name| name.to_string()).collect());
        let keys = options.text.in_effect(options.in_effect(naming), encoding);
        let part = Part { names: names.unwrap_or_default(), options: keys, ..Part::default() };
        let records = Records::new(part, encoding, &options.limits, block_bytes, output);
        Self { options, encoding, envelope: Envelope::default(), layout, records, is_wanted: false }
    }

    /// Reads a text of whole interchanges to its end.
    pub(super) fn read(&mut self, text: impl BufRead) -> Result<()> {
        let mut tokenizer = Tokenizer::new(text, self.encoding, self.options.limits.record_size);
        while let Some(segment) = tokenizer.next_segment(!self.envelope.is_open())? {
            let place = if segment.is_terminated { self.envelope.take(&segment)? } else { self.take_last(&segment)? };
            if place != Place::Within && !segment.is_readable {
                return Err(segment.fault(self.records.encoding_fault()));
            }
            self.judge_mismatch()?;
            self.pass_on(&segment, place)?;
        }
        self.envelope.cut_short().map_or(Ok(()), Err)
    }

    /// `skipped` is the number of lines that the text keys left out.
    pub(super) fn finish(self, skipped: u64) -> Result<()> {
        self.records.output.skip(skipped);
        self.records.finish()
    }

    /// The last trailer may lack its terminator, since its control number shows that it is whole.
    fn take_last(&mut self, segment: &Segment<'_>) -> Result<Place> {
        let cut_short = self.envelope.cut_short();
        match self.envelope.take(segment) {
            Ok(place) if !self.envelope.is_open() && self.envelope.mismatch.is_none() => Ok(place),
            _ => Err(cut_short.unwrap_or_else(|| Error::file("the file is cut short: its header has no terminator"))),
        }
    }

    fn judge_mismatch(&mut self) -> Result<()> {
        match self.envelope.mismatch.take() {
            Some(mismatch) if self.options.checks_envelopes => {
                let advice = "have it sent again, or to load it as it is, set format.check_envelopes = false";
                return Err(Error::file(format!("{mismatch}; {advice}")));
            }
            Some(mismatch) => self.records.output.notice(format!("An envelope does not agree at {mismatch}.")),
            None => {}
        }
        Ok(())
    }

    fn pass_on(&mut self, segment: &Segment<'_>, place: Place) -> Result<()> {
        if place == Place::First {
            self.is_wanted = self.options.wants(&self.envelope.transaction_type);
            if self.is_wanted {
                self.layout.begin(segment, &self.envelope.transaction_type);
            } else {
                self.records.output.skip(1);
                self.records.output.keep_left_out(segment.as_left_out());
            }
        }
        match place {
            Place::Aside => {
                let tag = segment.tag;
                self.records.output.skip(1);
                self.records.output.keep_left_out(LeftOutLine { reason: LeftOutAs::Note, ..segment.as_left_out() });
                self.records.output.notice(format!("{tag} segments stand outside any transaction, and were left out."));
                Ok(())
            }
            Place::First | Place::Within | Place::Last if self.is_wanted => {
                self.layout.take(segment, place, &self.envelope.fields, &mut self.records)
            }
            _ => Ok(()),
        }
    }
}
