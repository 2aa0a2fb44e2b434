//! The rows of partitioned tables that a transaction has been given, and has not yet staged.
//!
//! They are held in memory, and past a bound go to a spool, partition by partition. Before the commit, or when the
//! spool is full, each partition's rows are read back in the order they came, encoded and staged.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_select::interleave::interleave_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{Error, Result, TableSchema, blocking};

use super::{Sorted, sorter::Place, spool::Spool};
use crate::{
    Refusal,
    folder::{FileFilter, Format, PartKind, PlacedChunk, Staging},
};

/// This limits the partitions of one load. Each costs a part, which is a few requests and a line in the receipt.
pub const PARTITIONS_MAX: usize = 10_000;
const SEGMENT_BYTES: usize = 1 << 20;
const PIECES_ENCODED_AT_ONCE: usize = 4;

/// How much may wait, and where.
#[derive(Clone)]
pub struct Bounds {
    pub held_bytes: usize,
    pub spooled_bytes: u64,
    pub spool_dir: PathBuf,
}

impl Bounds {
    pub fn new(spool_dir: PathBuf) -> Self {
        Self { held_bytes: 16 << 20, spooled_bytes: 4 << 30, spool_dir }
    }
}

pub struct Backlog {
    bounds: Bounds,
    piles: Vec<Pile>,
    held_bytes: usize,
    spool: Option<Spool>,
    /// Each partition that the transaction has written to.
    folders: HashSet<String>,
}

/// The rows of one layout.
struct Pile {
    layout: Arc<TableSchema>,
    held: Vec<RecordBatch>,
    partitions: BTreeMap<String, Partition>,
}

#[derive(Default)]
struct Partition {
    segments: Vec<Segment>,
    /// The partition's rows in the pile's batches, which came after those in the segments.
    places: Vec<Place>,
}

/// Rows of one partition that lie together.
enum Segment {
    Spooled(Range<u64>),
    /// The rows are in the batch that [`Pile::gather`] made last.
    Gathered(Range<usize>),
}

/// What the chunks of one pile are made from.
struct Supply {
    layout: Arc<TableSchema>,
    gathered: RecordBatch,
    spool: Option<Arc<Spool>>,
    format: Arc<dyn Format>,
}

impl Backlog {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, piles: Vec::new(), held_bytes: 0, spool: None, folders: HashSet::new() }
    }

    /// Takes in the rows that have a folder, and returns the others.
    pub async fn add(&mut self, sorted: Sorted) -> Result<Vec<Refusal>> {
        let Sorted { layout, batches, folders, refusals } = sorted;
        let pile = match self.piles.iter().position(|pile| pile.layout == layout) {
            Some(index) => &mut self.piles[index],
            None => self.piles.push_mut(Pile { layout, held: Vec::new(), partitions: BTreeMap::new() }),
        };
        for (folder, places) in folders {
            if self.folders.insert(folder.clone()) && self.folders.len() > PARTITIONS_MAX {
                return Err(Error::file(format!(
                    "its rows belong to more than {PARTITIONS_MAX} partitions, such as {folder}, which is the limit \
                     for one load; set `partition_by` to columns with fewer values, or split the file"
                )));
            }
            self.held_bytes += size_of_val(&places[..]);
            let places = places.into_iter().map(|(batch, row)| (pile.held.len() + batch, row));
            pile.partitions.entry(folder).or_default().places.extend(places);
        }
        self.held_bytes += batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
        pile.held.extend(batches);
        if self.held_bytes > self.bounds.held_bytes {
            self.spool_held().await?;
        }
        Ok(refusals)
    }

    async fn spool_held(&mut self) -> Result<()> {
        let mut piles = mem::take(&mut self.piles);
        let spool = self.spool.take();
        let folder = self.bounds.spool_dir.clone();
        let spooled = blocking(move || {
            let mut spool = spool.map_or_else(|| Spool::new(&folder), Ok)?;
            for pile in &mut piles {
                pile.gather(|batch, rows| spool.append(&batch.slice(rows.start, rows.len())).map(Segment::Spooled))?;
            }
            Ok((piles, Some(spool), 0))
        });
        (self.piles, self.spool, self.held_bytes) = spooled.await?;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.spool.as_ref().is_some_and(|spool| spool.bytes() >= self.bounds.spooled_bytes)
    }

    /// Stages all the rows that wait.
    pub async fn drain(&mut self, format: &Arc<dyn Format>, staging: &mut Staging) -> Result<()> {
        let spool = self.spool.take().map(Arc::new);
        self.held_bytes = 0;
        for mut pile in mem::take(&mut self.piles) {
            let gathering = blocking(move || Ok((pile.gather(|_, rows| Ok(Segment::Gathered(rows)))?, pile)));
            let (gathered, Pile { layout, partitions, .. }) = gathering.await?;
            let supply = Arc::new(Supply { layout, gathered, spool: spool.clone(), format: Arc::clone(format) });
            let shares = supply.share_out(partitions);
            let encodings = stream::iter(shares).map(move |(folder, segments)| {
                let supply = Arc::clone(&supply);
                blocking(move || supply.encode(folder, segments))
            });
            let mut pieces = encodings.buffered(PIECES_ENCODED_AT_ONCE);
            while let Some(piece) = pieces.try_next().await? {
                staging.write_in_turn(&**format, piece).await?;
            }
        }
        Ok(())
    }
}

impl Pile {
    /// Copies the held rows into one batch, partition by partition, and gives each partition the segments that `keep`
    /// makes of its rows there.
    fn gather(&mut self, mut keep: impl FnMut(&RecordBatch, Range<usize>) -> Result<Segment>) -> Result<RecordBatch> {
        let places: Vec<Place> = self.partitions.values().flat_map(|partition| &partition.places).copied().collect();
        let gathered = match mem::take(&mut self.held) {
            _ if places.is_empty() => RecordBatch::new_empty(self.layout.arrow_schema()),
            held => interleave_record_batch(&Vec::from_iter(&held), &places).map_err(Error::file)?,
        };
        let segment_rows = SEGMENT_BYTES.div_ceil(row_bytes(&gathered));
        let mut start = 0;
        for partition in self.partitions.values_mut() {
            let end = start + mem::take(&mut partition.places).len();
            for first in (start..end).step_by(segment_rows) {
                partition.segments.push(keep(&gathered, first..end.min(first + segment_rows))?);
            }
            start = end;
        }
        Ok(gathered)
    }
}

/// Gives the average size of a row, which is at least one byte.
fn row_bytes(batch: &RecordBatch) -> usize {
    batch.get_array_memory_size() / batch.num_rows().max(1) + 1
}

impl Supply {
    /// The folder and the segments of each chunk, which is of full size unless its partition has less.
    fn share_out(&self, partitions: BTreeMap<String, Partition>) -> Vec<(String, Vec<Segment>)> {
        let mut shares = Vec::new();
        let row_bytes = row_bytes(&self.gathered);
        for (folder, Partition { segments, .. }) in partitions {
            let mut share = Vec::new();
            let mut bytes = 0;
            for segment in segments {
                if bytes >= self.format.chunk_bytes() {
                    shares.push((folder.clone(), mem::take(&mut share)));
                    bytes = 0;
                }
                bytes += match &segment {
                    Segment::Spooled(span) => (span.end - span.start) as usize,
                    Segment::Gathered(rows) => rows.len() * row_bytes,
                };
                share.push(segment);
            }
            shares.push((folder, share));
        }
        shares
    }

    fn encode(&self, folder: String, segments: Vec<Segment>) -> Result<PlacedChunk> {
        let mut encoder = self.format.encoder(&self.layout)?;
        let mut files = FileFilter::default();
        for segment in segments {
            let batch = match (segment, &self.spool) {
                (Segment::Gathered(rows), _) => self.gathered.slice(rows.start, rows.len()),
                (Segment::Spooled(span), Some(spool)) => spool.read(span)?,
                (Segment::Spooled(_), None) => return Err(Error::transient("spooled rows were lost")),
            };
            files = files.with(FileFilter::of_batch(&batch, &self.layout));
            encoder.push(&batch)?;
        }
        Ok(PlacedChunk {
            folder,
            content: PartKind::Rows,
            layout: Arc::clone(&self.layout),
            files,
            rows: encoder.finish()?,
        })
    }
}
