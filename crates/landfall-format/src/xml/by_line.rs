//! Reads a file with a document on each line. A line with a fault is one reject, and gives none of its records.

use std::{ops::Range, sync::Arc};

use landfall_core::{ErrorClass, LeftOut, RejectCode, Result};

use super::{
    batch::Batcher,
    common::Common,
    document::{RecordContext, absence_notice},
    entities::Entities,
    markup,
    reading::Reading,
    walker::{self, Stop, Walker},
};
use crate::{
    contract::Emit,
    sparse::Fields,
    text::{Chunk, Cut, Syntax, Window, lines, reject},
};

pub(super) struct ByLine {
    pub(super) reading: Arc<Reading>,
    /// Each line is a record, with nothing around it.
    pub(super) is_plain: bool,
}

impl Syntax for ByLine {
    /// Blocks are decoded in any order, so this is where their fields are given columns in the order of the file.
    fn cut(&self, window: Window<'_>, limit: usize) -> Cut {
        let text = &window.text[..limit];
        let mut count = 0;
        for line in lines::all(text).map(|line| line.of(text)) {
            count += 1;
            if self.is_plain {
                self.reading.observe(&line[markup::prolog_length(line)..]);
                continue;
            }
            // A fault is met again, and rejected, when the line is decoded.
            let mut walker = self.walker(line);
            while let Ok(Some(stop)) = walker.next_stop() {
                if let Stop::Record(span) = stop {
                    self.reading.observe(&walker.scanner.ahead()[..span.length]);
                }
            }
        }
        Cut { bytes: limit, lines: count }
    }

    fn see_rewritten(&self, text: &[u8]) {
        self.cut(Window { text, is_final: true }, text.len());
    }

    fn decode(&self, chunk: &Chunk, emit: &mut Emit<'_>) -> Result<()> {
        let text = chunk.text();
        let mut batcher = Batcher::new(text, chunk.encoding_check(), &self.reading, emit);
        for (line, number) in lines::all(text).zip(chunk.first_line..) {
            let written = line.of(text);
            if written.len() > chunk.record_size.bytes() {
                return Err(chunk.overlong(number));
            } else if markup::is_filler(written) {
                continue;
            } else if chunk.options.skips(written) {
                batcher.skip(None);
            } else {
                self.read_line(text, line.start..line.end, number, &mut batcher)?;
            }
        }
        batcher.flush()
    }
}

impl ByLine {
    fn read_line(&self, text: &[u8], line: Range<usize>, number: u64, batcher: &mut Batcher<'_, '_>) -> Result<()> {
        let written = &text[line.clone()];
        let (prolog, body) = written.split_at(markup::prolog_length(written));
        if body.is_empty() {
            batcher.skip(None);
            return Ok(());
        }
        let entities = match self.entities(prolog, body) {
            Ok(entities) => entities,
            Err(reason) => return batcher.reject(reject(RejectCode::InvalidXml, reason, number, written)),
        };
        let around = self.reading.options.parse_context(&[], &entities);
        if !batcher.read(number, line.clone(), line.start + prolog.len()..line.end, &around)? {
            Ok(())
        } else if self.is_plain {
            batcher.add(number, line, &Fields::default())
        } else {
            self.read_records(written, line.start, number, batcher)
        }
    }

    /// Reads the entities that a line declares, provided that they keep it within the limits.
    fn entities(&self, prolog: &[u8], body: &[u8]) -> Result<Entities, String> {
        let limits = &self.reading.options.limits;
        let entities = Entities::in_prolog(prolog, limits)?;
        let growth = entities.growth(body);
        let length = (prolog.len() + body.len()) as u64;
        if growth > limits.record_size.0.saturating_sub(length) {
            let advice = "if that is intended, raise limits.record_size";
            return Err(format!("with its entities expanded, the line is over {}; {advice}", limits.record_size));
        } else if growth > length.saturating_mul(limits.expansion) {
            return Err(walker::too_grown(limits));
        }
        Ok(entities)
    }

    /// Adds the records of a well-formed line, which begins at `start` in its block.
    fn read_records(&self, written: &[u8], start: usize, number: u64, batcher: &mut Batcher<'_, '_>) -> Result<()> {
        let mut records = Vec::new();
        let (walker, mut left_out) = match self.find_records(written, &mut records) {
            Ok(found) => found,
            Err(error) if error.class == ErrorClass::File => {
                // To the walker, the line is the first of a document.
                let reason = error.without_line().to_string();
                return batcher.reject(reject(RejectCode::InvalidXml, reason, number, written));
            }
            Err(error) => return Err(error),
        };
        match walker.absence() {
            Ok(Some(absence)) => batcher.skip(Some(&absence_notice(&absence))),
            Ok(None) => {}
            Err(error) => {
                let reason = error.context("format.record_path").to_string();
                return batcher.reject(reject(RejectCode::NoMatch, reason, number, written));
            }
        }
        left_out.lines.iter_mut().for_each(|line| line.row = number);
        batcher.keep_left_out(left_out);
        for (place, record_context) in records {
            let place = start + place.start..start + place.end;
            let around = self.reading.options.parse_context(&record_context.ancestors, &record_context.entities);
            if batcher.read(number, place.clone(), place.clone(), &around)? {
                batcher.add(number, place, &record_context.common)?;
            }
        }
        Ok(())
    }

    fn walker<'a>(&'a self, written: &'a [u8]) -> Walker<'a, &'a [u8]> {
        Walker::new(written, written.len() as u64, &self.reading.path, &self.reading.options.limits)
    }

    /// Gives the walker at its end, and the values that no record has carried.
    fn find_records<'a>(
        &'a self,
        written: &'a [u8],
        records: &mut Vec<(Range<usize>, Arc<RecordContext>)>,
    ) -> Result<(Walker<'a, &'a [u8]>, LeftOut)> {
        let mut common = match self.reading.has_common() {
            true => Common::gather(self.walker(written), &self.reading)?,
            false => Common::none(&self.reading)?,
        };
        let mut walker = self.walker(written);
        let mut latest = None;
        while let Some(stop) = walker.next_stop()? {
            if let Stop::Record(span) = stop {
                let start = walker.scanner.offset as usize;
                records.push((
                    start..start + span.length,
                    Arc::clone(RecordContext::at(&walker, span, &mut common, &mut latest)?),
                ));
            }
        }
        let mut left_out = common.finish()?;
        if self.reading.keeps_around {
            left_out.append(std::mem::take(&mut walker.loose_text), None);
        }
        Ok((walker, left_out))
    }
}
