//! Which bundles have a key.
//!
//! The index is a list of *runs*, each of which holds the sorted entries of some bundles in a row. A new bundle is a run
//! of its own, and runs of one size are merged once there are enough of them. A run is cut into *pages* by the hash of
//! the key. So a search reads one page of each of a few runs, and an entry is written a few times in all.

use std::{
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
};

use landfall_core::{Error, Receipt, Result};
use landfall_ledger::{IndexKey, index_keys};
use serde::{Deserialize, Serialize};

use super::Archive;

const RUNS_PER_MERGE: usize = 8;
const ENTRIES_PER_PAGE: u64 = 4096;

/// The upper half of a key, and then the number of a bundle's first receipt. Keys that share that half only cost a read.
type Entry = u64;
const KEY_HALF: u64 = u64::MAX << 32;

/// The pages that have been read, by name. One that is missing or damaged is `None`.
pub(super) type Pages = HashMap<String, Option<Vec<Entry>>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index {
    /// Oldest first.
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    /// The numbers of its first receipt and of its last.
    first: u64,
    last: u64,
    /// How many merges its entries have been through.
    level: u32,
    entries: u64,
}

impl Run {
    /// A power of two, so that each page lies within one page of a smaller run.
    fn pages(self) -> u64 {
        self.entries.div_ceil(ENTRIES_PER_PAGE).next_power_of_two()
    }

    fn page_of(self, entry: Entry) -> u64 {
        ((entry >> 32) * self.pages()) >> 32
    }

    fn page_name(self, page: u64) -> String {
        format!("index-{}-{}-{page}", self.first, self.last)
    }

    fn page_in(self, page: u64, entries: &[Entry]) -> &[Entry] {
        let start = entries.partition_point(|entry| self.page_of(*entry) < page);
        let end = entries.partition_point(|entry| self.page_of(*entry) <= page);
        &entries[start..end]
    }

    async fn write_page(self, archive: &Archive, page: u64, entries: &[Entry]) -> Result<()> {
        let content: Vec<u8> = entries.iter().flat_map(|entry| entry.to_be_bytes()).collect();
        archive.write(&self.page_name(page), &content).await
    }
}

/// Reads those of the pages that `pages` lacks.
async fn read_pages(archive: &Archive, names: impl IntoIterator<Item = &String>, pages: &mut Pages) -> Result<()> {
    let names: Vec<_> = names.into_iter().filter(|name| !pages.contains_key(*name)).cloned().collect();
    if !names.is_empty() {
        let decode = |content: Vec<u8>| content.as_chunks().0.iter().copied().map(Entry::from_be_bytes).collect();
        let contents = archive.read(&names).await?;
        pages.extend(names.into_iter().zip(contents.into_iter().map(|content| content.map(decode))));
    }
    Ok(())
}

impl Index {
    /// Returns false if a page that had to be merged is lost.
    pub async fn add(&mut self, archive: &Archive, bundle: &[Receipt]) -> Result<bool> {
        let (Some(first), Some(last)) = (bundle.first(), bundle.last()) else { return Ok(true) };
        let number = u64::from(u32::try_from(first.number).map_err(Error::setup)?);
        let mut entries: Vec<_> = bundle.iter().flat_map(index_keys).map(|key| key & KEY_HALF | number).collect();
        entries.sort_unstable();
        entries.dedup();
        let run = Run { first: first.number, last: last.number, level: 0, entries: entries.len() as u64 };
        for page in 0..run.pages() {
            run.write_page(archive, page, run.page_in(page, &entries)).await?;
        }
        self.runs.push(run);
        while let Some(inputs) = self.runs.last_chunk::<RUNS_PER_MERGE>()
            && inputs.iter().all(|run| run.level == inputs[0].level)
        {
            let Some(merged) = merge(archive, inputs).await? else { return Ok(false) };
            self.runs.truncate(self.runs.len() - RUNS_PER_MERGE);
            self.runs.push(merged);
        }
        Ok(true)
    }

    /// Returns ranges of numbers, in order. The bundles that start within them include all that have one of `keys`.
    pub async fn search(
        &self,
        archive: &Archive,
        keys: &[IndexKey],
        pages: &mut Pages,
    ) -> Result<Vec<RangeInclusive<u64>>> {
        let mut halves: Vec<Entry> = keys.iter().map(|key| key & KEY_HALF).collect();
        halves.sort_unstable();
        let mut lookups = Vec::new();
        for run in &self.runs {
            for halves in halves.chunk_by(|a, b| run.page_of(*a) == run.page_of(*b)) {
                lookups.push((run.page_name(run.page_of(halves[0])), run, halves));
            }
        }
        let names: Vec<_> = lookups.iter().map(|(name, ..)| name.clone()).collect();
        read_pages(archive, &names, pages).await?;
        let mut found = BTreeSet::new();
        for (name, run, halves) in lookups {
            let Some(Some(entries)) = pages.get(&name) else {
                found.insert((run.first, run.last));
                continue;
            };
            for half in halves {
                let from_key = &entries[entries.partition_point(|entry| entry < half)..];
                let matches = from_key.iter().take_while(|entry| *entry & KEY_HALF == *half);
                found.extend(matches.map(|entry| (entry & !KEY_HALF, entry & !KEY_HALF)));
            }
        }
        Ok(found.into_iter().map(|(first, last)| first..=last).collect())
    }
}

/// Writes one run with the entries of `inputs`, holding a page of each at a time. Returns `None` if one is lost.
async fn merge(archive: &Archive, inputs: &[Run; RUNS_PER_MERGE]) -> Result<Option<Run>> {
    let [oldest, .., newest] = inputs;
    let entries = inputs.iter().map(|run| run.entries).sum();
    let merged = Run { first: oldest.first, last: newest.last, level: oldest.level + 1, entries };
    let mut pages = Pages::new();
    for page in 0..merged.pages() {
        let names = inputs.map(|input| input.page_name(page * input.pages() / merged.pages()));
        pages.retain(|name, _| names.contains(name));
        read_pages(archive, &names, &mut pages).await?;
        let mut entries = Vec::new();
        for input in pages.values() {
            let Some(input) = input else { return Ok(None) };
            entries.extend(merged.page_in(page, input));
        }
        entries.sort_unstable();
        merged.write_page(archive, page, &entries).await?;
    }
    Ok(Some(merged))
}
