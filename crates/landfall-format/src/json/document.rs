//! Streams a file whose line ends mean nothing: one document, or several one after another.
//!
//! Memory holds a window on the text, one block, and the common values of the latest record. Where there are common
//! values the text is read twice, the second time from a spool.

use std::{
    io::{BufReader, BufWriter, Read},
    sync::Arc,
};

use encoding_rs::Encoding;
use landfall_core::{Error, FileLayout, Result};

use super::{
    common::{Common, Gatherer},
    hint,
    options::Options,
    outline,
    path::Path,
    records::Records,
    scanner::Scanner,
    walker::{Found, Reach, Role, Walker},
};
use crate::{
    contract::{Block, Decoder, Part},
    envelope::{self, Around, Plan},
    input::Input,
    producer::{self, Output},
    spool::{Replay, Spool},
    text::BLOCK_BYTES_MAX,
};

/// This much of a file is kept, to say where its records seem to be if `record_path` finds none.
const START_BYTES: usize = 64 << 10;

/// `layout` is given where a key or the kind of file has settled what the records are.
pub(super) fn open(input: Input, options: Arc<Options>, layout: Option<FileLayout>) -> Result<Box<dyn Decoder>> {
    let head = input.content.head();
    let block_bytes = input.block_bytes.clamp(1, BLOCK_BYTES_MAX);
    let start = options.text.decode_head(&head[..head.len().min(START_BYTES)]);
    let start = options.text.past_preamble(start.as_bytes()).to_vec();
    let memory = Arc::clone(&input.memory);
    let stream = input.into_stream(&options.text)?;
    producer::spawn(move |output| {
        let encoding = stream.encoding;
        let mut replay = Replay::new(stream, &options.spool_dir);
        let mut plan = None;
        if layout.is_none() && start.trim_ascii_start().starts_with(b"{") {
            let outline = outline::draw(Scanner::streaming(replay.early_pass()?, block_bytes, &options.limits))?;
            plan = Some(Plan::new(&outline, &memory)?);
        }
        let options = plan.as_ref().map_or_else(|| Arc::clone(&options), |plan| Arc::new(planned(&options, plan)));
        let reader = Reader { options: &options, plan: plan.as_ref(), encoding, block_bytes, start: &start };
        let common = if options.has_common() {
            reader.gather(replay.early_pass()?)?
        } else {
            Common::new(&options, [], Around::none(&options.spool_dir, &options.limits)?)
        };
        reader.send_records(replay.last_pass()?, common, output)?;
        output.skip(replay.stream().skipped());
        layout.or(plan.and_then(|plan| plan.layout)).into_iter().for_each(|layout| output.remember(layout));
        Ok(())
    })
}

/// Returns the options with the path that a plan has found.
fn planned(options: &Options, plan: &Plan) -> Options {
    let mut record_path = Path::to_list(&plan.steps);
    if plan.is_single {
        // Some writers give a list of one as its only object.
        record_path.steps.pop();
    }
    Options { record_path, ..options.clone() }
}

struct Reader<'a> {
    options: &'a Options,
    /// There is a plan if the records had to be looked for.
    plan: Option<&'a Plan>,
    encoding: &'static Encoding,
    block_bytes: usize,
    start: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Reads to the end, and gathers the common values.
    fn gather(&self, text: &mut dyn Read) -> Result<Common<'a, BufReader<Spool>>> {
        let options = self.options;
        let mut gatherer = Gatherer::new(options, self.encoding, || BufWriter::new(Spool::new(&options.spool_dir)));
        let mut walker = Walker::new(Scanner::streaming(text, self.block_bytes, &options.limits), options);
        walker.is_gathering = true;
        while walker.document(&mut |found| gatherer.visit(&found))?.is_some() {}
        let around = gatherer.take_around(walker.scanner.place.offset)?;
        let stores = gatherer.stores.into_iter().map(Spool::reread).collect::<Result<Vec<_>>>()?;
        Ok(Common::new(options, stores, around))
    }

    fn send_records(
        &self,
        text: &mut dyn Read,
        mut common: Common<'_, BufReader<Spool>>,
        output: &mut Output,
    ) -> Result<()> {
        let options = self.options;
        let in_effect = options.text.in_effect(options.in_effect("document"), self.encoding);
        let part = Arc::new(Part { options: in_effect, ..Part::default() });
        let mut walker = Walker::new(Scanner::streaming(text, self.block_bytes, &options.limits), options);
        let mut records = Records::new(self.encoding, options.limits, Arc::clone(&options.common_names));
        let mut tally = Tally::default();
        let outcome = loop {
            let walked = walker.document(&mut |found| {
                if found.role != Role::Record {
                    return Ok(());
                } else if records.bytes() >= self.block_bytes {
                    output.send(&part, Arc::new(records.take()))?;
                }
                if tally.documents == 0 && self.plan.is_some_and(|plan| !plan.is_known) {
                    tally.wrapper_notice = wrapper_notice(&found);
                }
                common.add(&found, &mut records)
            });
            match walked {
                Ok(Some(reach)) => tally.add(reach),
                ended => break ended,
            }
        };
        // The block is sent even before an error, so that the first fault in the file is the one reported at any block
        // size.
        output.send(&part, Arc::new(records))?;
        outcome?;
        let has_records = tally.documents > tally.unmatched + tally.empty;
        if let Some(plan) = self.plan
            && has_records
            && !common.around.is_empty()
        {
            plan.notice(&options.record_path).into_iter().for_each(|notice| output.notice(notice));
        }
        envelope::report(common.finish()?, output);
        self.conclude(tally, output)
    }

    fn conclude(&self, tally: Tally, output: &mut Output) -> Result<()> {
        let path = &self.options.record_path;
        let lacks_records = tally.unmatched + tally.empty == tally.documents && tally.documents > 0;
        if self.plan.is_some() && tally.unmatched > 0 && tally.documents > 1 {
            return Err(Error::file(format!(
                "it can be read in two ways: as the records at {path}, which {} of its {} documents lack, or as a \
                 record for each document; choose with format.record_path = \"$\" or the other",
                tally.unmatched, tally.documents
            )));
        } else if self.plan.is_some() && lacks_records {
            output.notice(format!("There are no records at {path}."));
        } else if tally.unmatched > 0 && tally.unmatched == tally.documents {
            return Err(Error::file(self.options.no_match(self.start)));
        } else if tally.unmatched > 0 {
            let count = tally.unmatched;
            let all = tally.documents;
            output.notice(format!("format.record_path {path} matches nothing in {count} of {all} documents."));
        } else if lacks_records && self.options.sets_record_path {
            output.notice(format!("There are no records at {path}."));
        }
        if let Some(notice) = tally.wrapper_notice
            && tally.documents == 1
        {
            output.notice(notice);
        }
        output.skip(tally.unmatched + tally.empty);
        Ok(())
    }
}

/// What the documents of a file came to.
#[derive(Default)]
struct Tally {
    documents: u64,
    unmatched: u64,
    empty: u64,
    /// There is a notice if the first document looks like a mere wrapper of records.
    wrapper_notice: Option<String>,
}

impl Tally {
    fn add(&mut self, reach: Reach) {
        self.documents += 1;
        self.unmatched += u64::from(reach == Reach::Nothing);
        self.empty += u64::from(reach == Reach::Empty);
    }
}

/// Gives the notice for a record that is a whole document, and mostly one array of objects.
fn wrapper_notice(record: &Found<'_>) -> Option<String> {
    let (path, length) = record.within.is_empty().then(|| hint::longest_list(record.text))??;
    (2 * length > record.text.len()).then(|| {
        format!(
            "The file is one object, and so one row. For a row from each object in its list, set \
             format.record_path = {:?}; format.common_paths = \"*\" keeps the values beside them.",
            path.to_string()
        )
    })
}
