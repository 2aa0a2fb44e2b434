//! Fills the smaller files of a split with records, each inside the containers that it had in the whole file.

use std::{mem, rc::Rc, sync::Arc};

use landfall_core::{Error, Result};

use super::Splitting;
use crate::{
    contract::{Part, Slice},
    producer::Output,
};

const SLICE_BYTES: usize = 256 << 10;
/// The number of parts is bounded, because a receipt names each of them.
const PARTS_MAX: u32 = 99_999;

/// A container as parts have it.
pub(super) struct Wrapping {
    /// This text stands between two items in the container.
    pub separator: Vec<u8>,
    /// These texts go before and after the records of each path.
    pub ends: Vec<[Vec<u8>; 2]>,
}

/// The parts of one path.
#[derive(Default)]
struct Series {
    suffix: String,
    number: u32,
    /// These containers are open in the path's last part. There are none once that has ended.
    open: Vec<Rc<Wrapping>>,
    records: u64,
    size: u64,
    unsent: Vec<u8>,
    unsent_records: u64,
}

pub(super) struct Parts<'a> {
    splitting: &'a Splitting,
    pub output: &'a mut Output,
    of_file: Arc<Part>,
    /// These containers are around the next record, from the file itself inwards.
    pub around: Vec<Rc<Wrapping>>,
    series: Vec<Series>,
    count: u32,
    /// This text goes once before the first record.
    pub lead: Vec<u8>,
}

impl<'a> Parts<'a> {
    pub fn new(splitting: &'a Splitting, suffixes: Vec<String>, output: &'a mut Output) -> Self {
        let series = suffixes.into_iter().map(|suffix| Series { suffix, ..Series::default() }).collect();
        Self { splitting, output, of_file: Arc::default(), around: Vec::new(), series, count: 0, lead: Vec::new() }
    }

    pub fn add(&mut self, path: usize, record: &[u8]) -> Result<()> {
        let closing: usize = self.around.iter().map(|wrapping| wrapping.ends[path][1].len()).sum();
        let size_with = |parts: &Self| {
            let joint: usize = joint(&parts.series[path].open, &parts.around, path).map(<[u8]>::len).sum();
            parts.series[path].size + (joint + parts.lead.len() + record.len() + closing) as u64
        };
        let mut size = size_with(self);
        if self.series[path].records == self.splitting.records_max || size > self.splitting.bytes_max {
            self.end_part(path)?;
            size = size_with(self);
        }
        if size > self.splitting.bytes_max {
            self.output.notice("Some records are too large for split.max_size, and each has a part to itself.");
        }
        let series = &mut self.series[path];
        if series.records == 0 {
            series.number += 1;
            self.count += 1;
            if self.count > PARTS_MAX {
                let advice = "raise split.max_records or split.max_size";
                return Err(Error::file(format!("it would have more than {PARTS_MAX} parts; {advice}")));
            }
        }
        joint(&series.open, &self.around, path).for_each(|bytes| series.unsent.extend_from_slice(bytes));
        series.unsent.append(&mut self.lead);
        series.unsent.extend_from_slice(record);
        series.size = size - closing as u64;
        series.records += 1;
        series.unsent_records += 1;
        if series.open.last().map(Rc::as_ptr) != self.around.last().map(Rc::as_ptr) {
            series.open.clone_from(&self.around);
        }
        if series.unsent.len() >= SLICE_BYTES { self.send(path, false) } else { Ok(()) }
    }

    pub fn finish(&mut self) -> Result<()> {
        (0..self.series.len()).try_for_each(|path| self.end_part(path))
    }

    fn end_part(&mut self, path: usize) -> Result<()> {
        let series = &mut self.series[path];
        if series.records == 0 {
            return Ok(());
        }
        series.open.drain(..).rev().for_each(|wrapping| series.unsent.extend_from_slice(&wrapping.ends[path][1]));
        series.records = 0;
        series.size = 0;
        self.send(path, true)
    }

    fn send(&mut self, path: usize, ends_part: bool) -> Result<()> {
        let Series { suffix, number, unsent, unsent_records, .. } = &mut self.series[path];
        let bytes = mem::take(unsent).into();
        let records = mem::take(unsent_records);
        self.output
            .send(&self.of_file, Arc::new(Slice { suffix: suffix.clone(), number: *number, bytes, records, ends_part }))
    }
}

/// Returns what leads from a record inside the containers `from` to one inside `to`.
fn joint<'a>(from: &'a [Rc<Wrapping>], to: &'a [Rc<Wrapping>], path: usize) -> impl Iterator<Item = &'a [u8]> {
    let shared = from.iter().zip(to).take_while(|(ours, theirs)| Rc::ptr_eq(ours, theirs)).count();
    let closers = from[shared..].iter().rev().map(move |wrapping| &wrapping.ends[path][1][..]);
    let separator = from[..shared].last().map(|wrapping| &wrapping.separator[..]);
    closers.chain(separator).chain(to[shared..].iter().map(move |wrapping| &wrapping.ends[path][0][..]))
}
