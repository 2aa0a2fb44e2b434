//! `unique`: finding the rows of a file that have the values of an earlier one.
//!
//! Each row is known by a 128-bit hash of those values. The hashes are sorted in runs that go to a spool file, and the
//! runs are merged at the end, so memory does not follow the number of rows.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    io,
    ops::Range,
    path::PathBuf,
};

use indexmap::IndexSet;
use landfall_core::{Error, FileId, RawBatch, Result, SpoolFile, count, spool_error};
use landfall_format::Part;
use landfall_shape::recipe::{Conversion, Converted};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::support::blocking;

const ENTRY_BYTES: usize = 32;
const ENTRIES_PER_WRITE: usize = 2048;

/// A row's hash, then the index of its place, and then its line.
type Entry = [u8; ENTRY_BYTES];

/// The hashes of some rows of one part, each with its line.
#[derive(Default)]
pub(crate) struct RowKeys(Vec<(u128, u64)>);

impl RowKeys {
    /// Adds the rows that `conversion` has made of `batch`. They can repeat only rows of the same `file` and `table`.
    /// Returns whether the sample was enough.
    pub fn see(
        &mut self,
        conversion: &Conversion,
        (file, table): (FileId, &str),
        batch: &RawBatch<'_>,
        converted: &Converted,
    ) -> Result<bool> {
        let seed = xxh3_64_with_seed(table.as_bytes(), file.cast_unsigned());
        conversion.spell_unique(converted, |index, values| {
            self.0.push((xxh3_128_with_seed(values, seed), batch.rows[index].number));
        })
    }
}

/// A part of one of a load's files.
#[derive(PartialEq, Eq, Hash)]
struct Place {
    file: usize,
    /// These words follow a line's number, if the file has members or sheets.
    within: String,
    columns: String,
}

/// The rows of one file that repeat an earlier one.
struct Repeated {
    /// The first of them, and the row that it repeats.
    first: (Position, Position),
    rows: u64,
}

/// The index of a row's place, and its line.
type Position = (u64, u64);

pub(crate) struct UniqueCheck {
    spool_dir: PathBuf,
    entries_max: usize,
    places: IndexSet<Place>,
    held: Vec<Entry>,
    spool: Option<SpoolFile>,
    /// Each of these stretches of the spool is sorted.
    runs: Vec<Range<u64>>,
}

impl UniqueCheck {
    pub fn new(spool_dir: PathBuf, room_bytes: usize) -> Self {
        // A vector that grows can have twice the room that it uses.
        let entries_max = (room_bytes / ENTRY_BYTES / 2).max(1);
        Self { spool_dir, entries_max, places: IndexSet::new(), held: Vec::new(), spool: None, runs: Vec::new() }
    }

    /// Takes in rows of a `part` of the file with the index `file`. [`Self::make_room`] should follow.
    pub fn add(&mut self, file: usize, part: &Part, conversion: &Conversion, keys: RowKeys) {
        if keys.0.is_empty() {
            return;
        }
        let within = part.name.iter().chain(&part.member).map(|name| format!(" of {name}")).collect();
        let (place, _) = self.places.insert_full(Place { file, within, columns: conversion.unique().join(", ") });
        self.held.extend(keys.0.into_iter().map(|(hash, line)| entry(hash, (place as u64, line))));
    }

    /// Spools what is held, if that is too much. This call blocks.
    pub fn make_room(&mut self) -> Result<()> {
        if self.held.len() < self.entries_max {
            return Ok(());
        }
        self.spill().map_err(|error| spool_error(&self.spool_dir, error))
    }

    /// Does what [`Self::make_room`] does, on a thread that may block.
    pub async fn with_room(mut self) -> Result<Self> {
        if self.held.len() < self.entries_max {
            return Ok(self);
        }
        blocking(move || self.make_room().map(|()| self)).await?
    }

    fn spill(&mut self) -> io::Result<()> {
        let spool = self.spool.take().map_or_else(|| SpoolFile::new(&self.spool_dir), Ok)?;
        let start = spool.bytes();
        self.held.sort_unstable_by_key(sort_key);
        for piece in self.held.chunks(ENTRIES_PER_WRITE) {
            spool.append(piece.as_flattened())?;
        }
        self.held.clear();
        self.runs.push(start..spool.bytes());
        self.spool = Some(spool);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Returns an error for each file that has repeats, by its index. This call blocks.
    pub fn finish(mut self) -> Result<BTreeMap<usize, Error>> {
        let repeated = self.find_repeats().map_err(|error| spool_error(&self.spool_dir, error))?;
        let line = |(place, line): Position| format!("line {line}{}", self.places[place as usize].within);
        let error = |Repeated { first: (later, earlier), rows }: Repeated| {
            let others =
                if rows > 1 { format!(", and there are {} in all", count(rows, "repeat")) } else { String::new() };
            let columns = &self.places[later.0 as usize].columns;
            Error::file(format!(
                "{} has the same {columns} as {}, which `unique` forbids{others}",
                line(later),
                line(earlier)
            ))
        };
        Ok(repeated.into_iter().map(|(file, repeated)| (file, error(repeated))).collect())
    }

    fn find_repeats(&mut self) -> io::Result<BTreeMap<usize, Repeated>> {
        if self.spool.is_some() {
            self.spill()?;
            self.held = Vec::new();
        }
        self.held.sort_unstable_by_key(sort_key);
        let mut repeated = BTreeMap::new();
        let mut original: Option<(u128, Position)> = None;
        let mut see = |(hash, position): (u128, Position)| match original {
            Some((known, earlier)) if known == hash => {
                let pair = (position, earlier);
                let file = self.places[position.0 as usize].file;
                let found = repeated.entry(file).or_insert(Repeated { first: pair, rows: 0 });
                found.first = found.first.min(pair);
                found.rows += 1;
            }
            _ => original = Some((hash, position)),
        };
        match &self.spool {
            Some(spool) => merge(spool, &self.runs, self.entries_max, see)?,
            None => self.held.iter().map(sort_key).for_each(&mut see),
        }
        Ok(repeated)
    }
}

fn entry(hash: u128, (place, line): Position) -> Entry {
    let mut entry = [0; ENTRY_BYTES];
    entry[..16].copy_from_slice(&hash.to_be_bytes());
    entry[16..24].copy_from_slice(&place.to_be_bytes());
    entry[24..].copy_from_slice(&line.to_be_bytes());
    entry
}

fn sort_key(entry: &Entry) -> (u128, Position) {
    let halves = entry.as_chunks::<16>().0;
    let position = u128::from_be_bytes(halves[1]);
    (u128::from_be_bytes(halves[0]), ((position >> 64) as u64, position as u64))
}

/// Shows `see` the entries of all the `runs` in order, and holds about `entries_max` of them at a time.
fn merge(
    spool: &SpoolFile,
    runs: &[Range<u64>],
    entries_max: usize,
    mut see: impl FnMut((u128, Position)),
) -> io::Result<()> {
    let entries_per_read = (entries_max / runs.len()).max(1) as u64;
    let mut readers: Vec<(Range<u64>, Vec<Entry>)> = runs.iter().map(|run| (run.clone(), Vec::new())).collect();
    let mut next_of = |run: usize| -> io::Result<_> {
        let (unread, buffer) = &mut readers[run];
        if buffer.is_empty() {
            let entries = entries_per_read.min((unread.end - unread.start) / ENTRY_BYTES as u64);
            buffer.resize(entries as usize, [0; ENTRY_BYTES]);
            spool.read_exact_at(buffer.as_flattened_mut(), unread.start)?;
            unread.start += entries * ENTRY_BYTES as u64;
            buffer.reverse();
        }
        Ok(buffer.pop().map(|entry| Reverse((sort_key(&entry), run))))
    };
    let mut heads = BinaryHeap::new();
    for run in 0..runs.len() {
        heads.extend(next_of(run)?);
    }
    while let Some(Reverse((key, run))) = heads.pop() {
        see(key);
        heads.extend(next_of(run)?);
    }
    Ok(())
}
