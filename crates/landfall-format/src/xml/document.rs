//! Reads one document of any size, or several in a row. Its records are cut out in order, and parsed a block at a time.

use std::{io::Read, mem, ops::Range, sync::Arc};

use landfall_core::{LeftOut, LeftOutAs, LeftOutLine, RawBatch, Result};

use super::{
    batch::Batcher,
    common::Common,
    entities::Entities,
    markup::{self, Token},
    outline,
    reading::{Reading, Start},
    tree,
    walker::{Span, Stop, Walker},
};
use crate::{
    contract::{Block, Emit, Part, Rewritten, indexes_among},
    envelope::{self, Plan},
    producer::Output,
    sparse::Fields,
    spool::Replay,
    text::{EncodingCheck, TextStream, record_text},
};

/// What the records within one parent share.
pub(super) struct RecordContext {
    /// The parent begins at this offset. Roots have none.
    parent: Option<u64>,
    pub(super) ancestors: Vec<String>,
    pub(super) entities: Arc<Entities>,
    /// The record at hand holds nothing, and so is no row that could carry common values.
    is_for_empty_record: bool,
    pub(super) common: Fields,
}

impl RecordContext {
    /// Returns the context of the record at which the walker stands. `latest` holds the previous record's, and is kept
    /// up to date.
    pub(super) fn at<'a>(
        walker: &Walker<'_, impl Read>,
        span: Span,
        common: &mut Common<'_>,
        latest: &'a mut Option<Arc<Self>>,
    ) -> Result<&'a Arc<Self>> {
        let parent = walker.ancestors.last().map(|parent| parent.offset);
        let is_empty_record = is_empty_record(&walker.scanner.ahead()[..span.length]);
        if !is_empty_record {
            common.around.enter(walker.ancestors.iter().map(|ancestor| ancestor.offset))?;
        }
        let record_context = match latest.take() {
            Some(record_context)
                if (record_context.parent, record_context.is_for_empty_record) == (parent, is_empty_record)
                    && Arc::ptr_eq(&record_context.entities, &walker.entities) =>
            {
                record_context
            }
            _ => Arc::new(Self {
                parent,
                ancestors: walker.names().map(String::from).collect(),
                entities: Arc::clone(&walker.entities),
                is_for_empty_record: is_empty_record,
                common: if is_empty_record { Fields::default() } else { common.values(&walker.ancestors)? },
            }),
        };
        Ok(latest.insert(record_context))
    }
}

/// Tells whether a record has no attribute, child or text.
fn is_empty_record(record: &[u8]) -> bool {
    markup::tokens(record).all(|(token, offset, written)| match token {
        Token::Start | Token::Empty => offset == 0 && tree::attribute_names(written).all(|name| name.ends_with(":nil")),
        Token::End | Token::Aside => true,
        _ => written.trim_ascii().is_empty(),
    })
}

struct RecordBlock {
    reading: Arc<Reading>,
    text: Vec<u8>,
    /// Each record has a line, a range in `text` and a context.
    records: Vec<(u64, Range<usize>, Arc<RecordContext>)>,
    /// This is the size of the records, with what entities and common values add.
    bytes: usize,
}

/// `size` is that of the file as stored.
pub(super) fn read(
    stream: TextStream,
    size: u64,
    block_bytes: usize,
    start: &Start,
    output: &mut Output,
) -> Result<()> {
    let options = &start.options;
    let encoding = stream.encoding;
    let limits = &options.limits;
    let mut replay = Replay::new(stream, &options.spool_dir);
    let plan = match &options.record_path {
        Some(_) => None,
        None => Some(Plan::new(&outline::draw(replay.early_pass()?, limits)?, &start.memory)?),
    };
    let reading = Arc::new(Reading::new(start, plan.as_ref(), encoding));
    let path = &reading.path;
    let mut common = match reading.has_common() {
        true => Common::gather(Walker::new(replay.early_pass()?, size, path, limits), &reading)?,
        false => Common::none(&reading)?,
    };
    reading.reserve(&common.around.names);
    let keys = options.text.in_effect(reading.in_effect("document"), encoding);
    let part = Arc::new(Part { options: keys, ..Part::default() });
    let new_block = || RecordBlock { reading: Arc::clone(&reading), text: Vec::new(), records: Vec::new(), bytes: 0 };
    let mut block = new_block();
    let mut latest = None;
    let mut left_out = LeftOut::default();
    let mut walker = Walker::new(replay.last_pass()?, size, path, limits);
    while let Some(stop) = walker.next_stop()? {
        match stop {
            Stop::Record(span) => {
                if block.bytes >= block_bytes {
                    output.send(&part, Arc::new(mem::replace(&mut block, new_block())))?;
                }
                let record_context = RecordContext::at(&walker, span, &mut common, &mut latest)?;
                let start = block.text.len();
                block.text.extend_from_slice(&walker.scanner.ahead()[..span.length]);
                reading.observe(&block.text[start..]);
                block.records.push((walker.scanner.line, start..block.text.len(), Arc::clone(record_context)));
                block.bytes += span.length + span.growth + record_context.common.text.len();
            }
            Stop::Outside { .. } if plan.is_some() && walker.ancestors.len() == 1 && walker.is_off_path() => {
                return Err(walker.fault(format!(
                    "the root {} differs from those before it; set format.record_path, such as \"/*\" for a record \
                     from each root",
                    walker.place()
                )));
            }
            Stop::Outside { tag_length } if plan.is_some() && !reading.keeps_around => {
                leave_out(&mut walker, tag_length, &mut left_out)?;
            }
            Stop::Outside { .. } => {}
        }
    }
    match &plan {
        None => {
            let absence = walker.absence().map_err(|error| error.context("format.record_path"))?;
            absence.into_iter().for_each(|absence| output.notice(absence_notice(&absence)));
        }
        Some(plan) if latest.is_some() && !common.around.is_empty() => {
            plan.notice(path).into_iter().for_each(|it| output.notice(it))
        }
        Some(_) => {}
    }
    if let Some(line) = walker.stray_line {
        output.notice(format!("Text stands between the records, first after line {line}. It was left out."));
    }
    if plan.is_some() || reading.keeps_around {
        left_out.append(mem::take(&mut walker.loose_text), None);
    }
    left_out.append(common.finish()?, None);
    envelope::report(left_out, output);
    reading.notices().into_iter().for_each(|notice| output.notice(notice));
    reading.layout().into_iter().for_each(|layout| output.remember(layout));
    output.skip(replay.stream().skipped());
    output.send(&part, Arc::new(block))
}

pub(super) fn absence_notice(absence: &str) -> String {
    format!("The record_path {absence}. To fail a file without records, set on_empty = \"fail\".")
}

/// Keeps the text of what the walker's element holds that will be in no row, unless an ancestor's has been kept.
fn leave_out(walker: &mut Walker<'_, impl Read>, tag_length: usize, left_out: &mut LeftOut) -> Result<()> {
    let tag = &walker.scanner.ahead()[..tag_length];
    let length = if walker.has_just_left_path() && !outline::opens_schema(tag) {
        walker.scanner.element()?.unwrap_or(tag_length)
    } else if !walker.is_off_path() && !tree::attribute_names(tag).all(tree::is_about_schema) {
        tag_length
    } else {
        return Ok(());
    };
    left_out.push(LeftOutLine::new(walker.scanner.line, LeftOutAs::Note, &walker.scanner.ahead()[..length]));
    Ok(())
}

impl Block for RecordBlock {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn lines(&self) -> u64 {
        self.records.len() as u64
    }

    fn record_indexes(&self, batch: &RawBatch<'_>) -> Option<Vec<Option<u64>>> {
        Some(indexes_among(&self.text, &Vec::from_iter(self.records.iter().map(|(_, span, _)| span.clone())), batch))
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let encoding = EncodingCheck::new(self.reading.encoding, &self.text);
        let mut batcher = Batcher::new(&self.text, encoding, &self.reading, emit);
        for (line, place, record_context) in &self.records {
            let around = self.reading.options.parse_context(&record_context.ancestors, &record_context.entities);
            batcher.read_and_add(*line, place.clone(), &around, &record_context.common)?;
        }
        batcher.flush()
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let mut on_line = self.records.iter().filter(|(line, ..)| *line == record.row);
        let own = on_line.find(|(_, place, _)| record_text(&self.text[place.clone()]) == record.original);
        let Some((line, _, record_context)) = own else { return Ok(()) };
        let text = record.text.trim_ascii().as_bytes();
        self.reading.observe(text);
        let mut batcher = Batcher::new(text, EncodingCheck::new(self.reading.encoding, text), &self.reading, emit);
        let around = self.reading.options.parse_context(&record_context.ancestors, &record_context.entities);
        if batcher.read(*line, 0..text.len(), 0..text.len(), &around)? {
            batcher.add(*line, 0..text.len(), &record_context.common)?;
        }
        batcher.flush()
    }
}
