//! One document of any size, or several in a row. Its records are cut out in order, and parsed a block at a time.

use std::{io::Read, mem, ops::Range, sync::Arc};

use encoding_rs::Encoding;
use landfall_core::Result;

use super::{
    batch::Batcher,
    common::Common,
    entities::Entities,
    markup::local,
    options::Options,
    outline,
    path::Path,
    tree,
    walker::{Stop, Walker},
};
use crate::{
    Block, Emit, Part,
    producer::Output,
    sparse::Fields,
    spool::Replay,
    text::{EncodingCheck, TextStream},
};

/// How many paths a notice names as left out.
const LEFT_OUT_MAX: usize = 5;

/// What the records within one parent share.
pub(super) struct Setting {
    /// The offset of the parent. Roots have none.
    parent: Option<u64>,
    pub(super) ancestors: Vec<String>,
    pub(super) entities: Arc<Entities>,
    pub(super) common: Fields,
}

impl Setting {
    /// That of the record at which the walker stands. `latest` is that of the one before, and is kept up to date.
    pub(super) fn at<'a>(
        walker: &Walker<'_, impl Read>,
        common: &mut Common<'_>,
        latest: &'a mut Option<Arc<Self>>,
    ) -> Result<&'a Arc<Self>> {
        let parent = walker.ancestors.last().map(|parent| parent.offset);
        let setting = match latest.take() {
            Some(setting) if setting.parent == parent && Arc::ptr_eq(&setting.entities, &walker.entities) => setting,
            _ => Arc::new(Self {
                parent,
                ancestors: walker.names().map(String::from).collect(),
                entities: Arc::clone(&walker.entities),
                common: common.values(&walker.ancestors)?,
            }),
        };
        Ok(latest.insert(setting))
    }
}

struct RecordBlock {
    options: Arc<Options>,
    encoding: &'static Encoding,
    text: Vec<u8>,
    /// The line, the place in `text` and the setting of each.
    records: Vec<(u64, Range<usize>, Arc<Setting>)>,
    /// With what entities and common values add.
    bytes: usize,
}

/// `size` is that of the file as stored.
pub(super) fn read(
    stream: TextStream,
    size: u64,
    block_bytes: usize,
    options: &Arc<Options>,
    output: &mut Output,
) -> Result<()> {
    let (encoding, limits) = (stream.encoding, &options.limits);
    let mut replay = Replay::new(stream, &options.spool_dir);
    let path = match &options.record_path {
        Some(path) => path.clone(),
        None => outline::find_records(replay.early_pass()?, limits)?,
    };
    let mut common = Common::none(options);
    if !options.common_paths.is_empty() {
        common = Common::gather(Walker::new(replay.early_pass()?, size, &path, limits), &path, encoding, options)?;
    }
    let keys = options.text.in_effect(options.in_effect("document", &path), encoding);
    let part = Arc::new(Part { options: keys, ..Part::default() });
    let new_block =
        || RecordBlock { options: Arc::clone(options), encoding, text: Vec::new(), records: Vec::new(), bytes: 0 };
    let (mut block, mut latest, mut left_out) = (new_block(), None, Vec::new());
    let mut walker = Walker::new(replay.last_pass()?, size, &path, limits);
    while let Some(stop) = walker.next_stop()? {
        match stop {
            Stop::Record(span) => {
                if block.bytes >= block_bytes {
                    output.send(&part, Arc::new(mem::replace(&mut block, new_block())))?;
                }
                let (setting, start) = (Setting::at(&walker, &mut common, &mut latest)?, block.text.len());
                block.text.extend_from_slice(&walker.scanner.ahead()[..span.length]);
                block.records.push((walker.scanner.line, start..block.text.len(), Arc::clone(setting)));
                block.bytes += span.length + span.growth + setting.common.text.len();
            }
            Stop::Outside { tag_length } if options.record_path.is_none() && left_out.len() < LEFT_OUT_MAX => {
                let place = place_left_out(&walker, tag_length, &options.common_paths);
                left_out.extend(place.filter(|place| !left_out.contains(place)));
            }
            Stop::Outside { .. } => {}
        }
    }
    if let Some(absence) = walker.absence().map_err(|error| error.context("format.record_path"))? {
        output.notice(absence_notice(&absence));
    }
    if !left_out.is_empty() {
        output.notice(format!(
            "The elements at {path} were taken as the records, which leaves out {}. To choose, set \
             format.record_path and format.common_paths.",
            left_out.join(", ")
        ));
    }
    if let Some(line) = walker.stray_line {
        output.notice(format!("Text stands between the records, first after line {line}. It was left out."));
    }
    output.skip(replay.stream().skipped());
    output.send(&part, Arc::new(block))
}

pub(super) fn absence_notice(absence: &str) -> String {
    format!("The record_path {absence}. To fail a file without records, set on_empty = \"fail\".")
}

/// The path of what the walker's element holds that will be in no row, unless an ancestor has been named already.
fn place_left_out(walker: &Walker<'_, impl Read>, tag_length: usize, common: &[Path]) -> Option<String> {
    if walker.is_off_path() {
        let is_wanted = || common.iter().any(|path| !path.follow(walker.names()).is_lost());
        return (walker.has_just_left_path() && !is_wanted()).then(|| walker.place());
    }
    let name = tree::first_attribute(&walker.scanner.ahead()[..tag_length]).filter(|_| common.is_empty())?;
    Some(format!("{}/@{}", walker.place(), local(name)))
}

impl Block for RecordBlock {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn lines(&self) -> u64 {
        self.records.len() as u64
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let encoding = EncodingCheck::new(self.encoding, &self.text);
        let mut batcher = Batcher::new(&self.text, encoding, &self.options.limits, emit);
        for (line, place, setting) in &self.records {
            let around = self.options.surroundings(&setting.ancestors, &setting.entities);
            batcher.read_and_add(*line, place.clone(), &around, &setting.common)?;
        }
        batcher.flush()
    }
}
