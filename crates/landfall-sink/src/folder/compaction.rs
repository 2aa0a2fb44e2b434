//! Joins a table's small parts.
//!
//! A part is joined only with others that together are at least its size. So each copy of a row at least doubles the part
//! that it is in, and a row is copied only a few times before its part is no longer small.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{LoadId, Result, TableSchema};

use super::{FolderSink, Format, PartKind, Staging, StoredPart, check_name, transaction::FolderTransaction};
use crate::{Compaction, DueCompaction, Extent, StagedCompaction, Upkeep, table::error_table};

/// A folder is crowded once this many of its parts are worth joining.
const CROWD: usize = 16;
/// A part is small below this fraction of `part_size`.
const SMALL_DIVISOR: u64 = 4;
/// A lane loads nothing while it compacts, so one compaction takes at most this many parts, and bytes for this many.
const PARTS_JOINED_MAX: usize = 256;
const PARTS_MADE_MAX: u64 = 4;
/// With more folders than this, one listing of the table costs less than one of each.
const FOLDERS_LISTED_MAX: usize = 4;
const PARTS_OPENED_AT_ONCE: usize = 8;

#[async_trait]
impl Upkeep for FolderSink {
    fn compacts_by_itself(&self) -> bool {
        self.compacts
    }

    async fn due<'a>(&'a self, compaction: Compaction<'a>) -> Result<Option<Box<dyn DueCompaction + 'a>>> {
        let published = self.lake.last_published();
        let crowds = self.crowds(compaction).await?;
        if crowds.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::new(Crowded { sink: self, compaction, crowds, published })))
    }

    async fn expire(&self, table: &str) -> Result<u64> {
        check_name(table)?;
        match self.lake.table_format.log() {
            Some(log) => log.expire(&self.lake, table).await,
            None => Ok(0),
        }
    }
}

struct Crowded<'a> {
    sink: &'a FolderSink,
    compaction: Compaction<'a>,
    crowds: Vec<Vec<StoredPart>>,
    /// The receipts up to this number were published before the parts were listed.
    published: u64,
}

#[async_trait]
impl DueCompaction for Crowded<'_> {
    async fn begin(self: Box<Self>, load: LoadId, seen: u64) -> Result<Option<StagedCompaction>> {
        let Crowded { sink, compaction, mut crowds, published } = *self;
        // The commit checks only the receipts after `seen`, so an earlier one must not have removed any of these parts.
        if published < seen {
            crowds = sink.crowds(compaction).await?;
        }
        let mut staging = Staging::new(Arc::clone(&sink.lake), load, sink.part_bytes);
        let joined = sink.join_crowds(&mut staging, crowds, compaction.extent).await;
        let (added, removed) = staging.changes();
        match joined {
            Ok(is_whole) if added.len() < removed.len() => {
                let transaction = Box::new(FolderTransaction::of_copies(sink, staging));
                Ok(Some(StagedCompaction { transaction, is_whole }))
            }
            in_vain => {
                staging.discard().await;
                in_vain.map(|_| None)
            }
        }
    }
}

impl FolderSink {
    /// Lists the parts to join in each folder that has enough of them, the smallest first.
    async fn crowds(&self, Compaction { table, extent }: Compaction<'_>) -> Result<Vec<Vec<StoredPart>>> {
        check_name(table)?;
        let mut folders: BTreeMap<String, Vec<StoredPart>> = BTreeMap::new();
        for (top, content) in [(table.to_owned(), PartKind::Rows), (error_table(table), PartKind::Rejects)] {
            for part in self.parts_within(&top, content, extent).await? {
                // Another program's part may have other types or columns than ours, and is that program's to join.
                if part.size < self.part_bytes / SMALL_DIVISOR && content.is_in(&part.name) {
                    folders.entry(part.folder.clone()).or_default().push(part);
                }
            }
        }
        let least = if let Extent::All = extent { 2 } else { CROWD };
        let crowds = folders.into_values().map(|parts| worth_joining(parts, extent));
        Ok(crowds.filter(|parts| parts.len() >= least).collect())
    }

    async fn parts_within(&self, table: &str, content: PartKind, extent: Extent<'_>) -> Result<Vec<StoredPart>> {
        let lake = &self.lake;
        let Extent::CrowdedBeside(new_parts) = extent else { return lake.parts_in(table, content).await };
        let is_in_table = |path: &&String| path.split('/').next() == Some(table);
        let folders = new_parts.iter().filter(is_in_table).filter_map(|path| path.rsplit_once('/'));
        let folders: BTreeSet<&str> = folders.map(|(folder, _)| folder).collect();
        let is_logged = content == PartKind::Rows && lake.table_format.log().is_some();
        if folders.len() > if is_logged { 0 } else { FOLDERS_LISTED_MAX } {
            let parts = lake.parts_in(table, content).await?.into_iter();
            return Ok(parts.filter(|part| folders.contains(part.folder.as_str())).collect());
        }
        let mut parts = Vec::new();
        for folder in folders {
            for (name, size) in lake.files.list(folder).await? {
                parts.push(StoredPart::published(lake, format!("{folder}/{name}"), content, size));
            }
        }
        Ok(parts)
    }

    /// Returns whether it had room for them all.
    async fn join_crowds(
        &self,
        staging: &mut Staging,
        crowds: Vec<Vec<StoredPart>>,
        extent: Extent<'_>,
    ) -> Result<bool> {
        let mut is_whole = true;
        let mut parts_left = PARTS_JOINED_MAX;
        let mut bytes_left = self.part_bytes.saturating_mul(PARTS_MADE_MAX);
        for crowd in crowds {
            if parts_left < 2 || bytes_left == 0 {
                return Ok(false);
            }
            is_whole &= crowd.len() <= parts_left;
            let format = self.format.of_parts(crowd.first().map_or(PartKind::Rows, |part| part.content));
            for alike in by_layout(format, crowd, parts_left).await? {
                let mut parts = worth_joining(alike, extent);
                parts.retain(|part| {
                    let is_taken = bytes_left > 0;
                    bytes_left = bytes_left.saturating_sub(part.size);
                    is_taken
                });
                if parts.len() > 1 {
                    parts_left -= parts.len();
                    join(format, staging, parts).await?;
                }
            }
        }
        Ok(is_whole && bytes_left > 0)
    }
}

/// Sorts parts of one folder by size, and leaves out the largest for as long as it outweighs all the others.
fn worth_joining(mut parts: Vec<StoredPart>, extent: Extent<'_>) -> Vec<StoredPart> {
    parts.sort_by_key(|part| part.size);
    let mut bytes: u64 = parts.iter().map(|part| part.size).sum();
    while !matches!(extent, Extent::All)
        && let Some(largest) = parts.pop_if(|largest| largest.size > bytes - largest.size)
    {
        bytes -= largest.size;
    }
    parts
}

/// Groups the first `limit` of `parts` by their columns, since a part has one schema or header.
async fn by_layout(format: &dyn Format, mut parts: Vec<StoredPart>, limit: usize) -> Result<Vec<Vec<StoredPart>>> {
    parts.truncate(limit);
    let reads = Vec::from_iter(parts.iter().map(|part| format.layout_to_join(part)));
    let layouts: Vec<_> = stream::iter(reads).buffered(PARTS_OPENED_AT_ONCE).try_collect().await?;
    let mut groups: Vec<(TableSchema, Vec<StoredPart>)> = Vec::new();
    for (part, layout) in parts.into_iter().zip(layouts).filter_map(|(part, layout)| Some((part, layout?))) {
        match groups.iter_mut().find(|(known, _)| *known == layout) {
            Some((_, group)) => group.push(part),
            None => groups.push((layout, vec![part])),
        }
    }
    Ok(groups.into_iter().map(|(_, group)| group).collect())
}

async fn join(format: &dyn Format, staging: &mut Staging, mut parts: Vec<StoredPart>) -> Result<()> {
    // Names sort by time, so the rows keep their order.
    parts.sort_by(|a, b| a.name.cmp(&b.name));
    let no_files = Arc::default();
    for part in parts {
        format.copy_without(staging, &part, &no_files).await?;
        staging.remove(part).await?;
    }
    staging.finish_parts().await
}
