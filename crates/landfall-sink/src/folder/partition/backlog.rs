//! The rows of partitioned tables that a transaction has been given, and has not yet staged.
//!
//! They wait in a spool, as segments that each have rows of one partition. Before the commit, or when the spool is
//! full, each partition's segments are read back in the order they came, encoded and staged.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{Error, Result, TableSchema, blocking};

use super::{Sorted, segment, spool::Spool};
use crate::{
    Refusal,
    folder::{FileFilter, Format, PartKind, PlacedChunk, Staging},
};

/// This limits the partitions of one load. Each costs a part, which is a few requests and a line in the receipt.
pub const PARTITIONS_MAX: usize = 10_000;
/// The place of each segment is held in memory.
const SEGMENTS_MAX: usize = 1 << 21;
/// Segments are joined into batches of this size, which stay in a core's cache.
const BATCH_BYTES: usize = 128 << 10;
const CHUNKS_ENCODED_AT_ONCE: usize = 4;

/// How much may wait, and where.
#[derive(Clone)]
pub struct Bounds {
    pub held_bytes: usize,
    pub spooled_bytes: u64,
    pub spool_dir: PathBuf,
}

impl Bounds {
    pub fn new(spool_dir: PathBuf) -> Self {
        Self { held_bytes: 8 << 20, spooled_bytes: 4 << 30, spool_dir }
    }
}

pub struct Backlog {
    bounds: Bounds,
    piles: Vec<Pile>,
    segments: usize,
    spool: Option<Spool>,
    /// Each partition that the transaction has written to.
    folders: HashSet<String>,
}

/// The places in the spool of some segments, in order.
type Segments = Vec<Range<u64>>;

/// The rows of one layout.
struct Pile {
    layout: Arc<TableSchema>,
    partitions: BTreeMap<String, Segments>,
}

impl Backlog {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, piles: Vec::new(), segments: 0, spool: None, folders: HashSet::new() }
    }

    /// Takes in the rows that have a folder, and returns the others.
    pub async fn add(&mut self, sorted: Sorted) -> Result<Vec<Refusal>> {
        let Sorted { layout, bytes, segments, refusals } = sorted;
        let pile = match self.piles.iter().position(|pile| pile.layout == layout) {
            Some(index) => &mut self.piles[index],
            None => self.piles.push_mut(Pile { layout, partitions: BTreeMap::new() }),
        };
        let Bounds { spool_dir, held_bytes, .. } = &self.bounds;
        let mut spool = self.spool.take().unwrap_or_else(|| Spool::new(spool_dir.clone(), *held_bytes));
        let mut start = spool.bytes();
        self.segments += segments.len();
        for (folder, length) in segments {
            if !self.folders.contains(&folder)
                && self.folders.insert(folder.clone())
                && self.folders.len() > PARTITIONS_MAX
            {
                return Err(Error::file(format!(
                    "its rows belong to more than {PARTITIONS_MAX} partitions, such as {folder}, which is the limit \
                     for one load; set `partition_by` to columns with fewer values, or split the file"
                )));
            }
            pile.partitions.entry(folder).or_default().push(start..start + length as u64);
            start += length as u64;
        }
        self.spool = Some(blocking(move || spool.append(&bytes).map(|()| spool)).await?);
        Ok(refusals)
    }

    pub fn is_full(&self) -> bool {
        self.segments >= SEGMENTS_MAX
            || self.spool.as_ref().is_some_and(|spool| spool.bytes() >= self.bounds.spooled_bytes)
    }

    /// Stages all the rows that wait.
    pub async fn drain(&mut self, format: &Arc<dyn Format>, staging: &mut Staging) -> Result<()> {
        let Some(spool) = self.spool.take().map(Arc::new) else {
            return if self.piles.is_empty() { Ok(()) } else { Err(Error::transient("spooled rows were lost")) };
        };
        self.segments = 0;
        for Pile { layout, partitions } in mem::take(&mut self.piles) {
            let supply = Arc::new(Supply { layout, spool: Arc::clone(&spool), format: Arc::clone(format) });
            let encodings = stream::iter(share_out(partitions, format.chunk_bytes())).map(move |(folder, segments)| {
                let supply = Arc::clone(&supply);
                blocking(move || supply.encode(folder, &segments))
            });
            let mut chunks = encodings.buffered(CHUNKS_ENCODED_AT_ONCE);
            while let Some(chunk) = chunks.try_next().await? {
                staging.write_in_turn(&**format, chunk).await?;
            }
        }
        // Freeing a large file takes time, which the commit need not wait for.
        tokio::task::spawn_blocking(move || drop(spool));
        Ok(())
    }
}

/// Gives the folder and the segments of each chunk, which is of full size unless its partition has less.
fn share_out(partitions: BTreeMap<String, Segments>, chunk_bytes: usize) -> Vec<(String, Segments)> {
    let mut shares = Vec::new();
    for (folder, segments) in partitions {
        let mut share = Vec::new();
        let mut bytes = 0;
        for segment in segments {
            if bytes >= chunk_bytes as u64 {
                shares.push((folder.clone(), mem::take(&mut share)));
                bytes = 0;
            }
            bytes += segment.end - segment.start;
            share.push(segment);
        }
        shares.push((folder, share));
    }
    shares
}

/// What the chunks of one pile are made from.
struct Supply {
    layout: Arc<TableSchema>,
    spool: Arc<Spool>,
    format: Arc<dyn Format>,
}

impl Supply {
    fn encode(&self, folder: String, segments: &[Range<u64>]) -> Result<PlacedChunk> {
        let schema = self.layout.arrow_schema();
        let mut encoder = self.format.encoder(&self.layout)?;
        let mut files = FileFilter::default();
        let mut bytes = Vec::new();
        for (index, span) in segments.iter().enumerate() {
            self.spool.read(span, &mut bytes)?;
            if bytes.len() >= BATCH_BYTES || index + 1 == segments.len() {
                let batch = segment::unpack(&schema, &bytes)?;
                bytes.clear();
                files = files.with(FileFilter::of_batch(&batch, &self.layout));
                encoder.push(&batch)?;
            }
        }
        let layout = Arc::clone(&self.layout);
        Ok(PlacedChunk { folder, content: PartKind::Rows, layout, files, rows: encoder.finish()? })
    }
}
