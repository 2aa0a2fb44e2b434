//! Counting and summing a file's records, which shows whether a later version begins with the same ones.
//!
//! Lines cannot show that, since one line can hold many records. Each part is counted by itself, because the pieces of
//! different parts come in no set order. So are its rows and its malformed records, whose order on one line is unknown.

use std::collections::BTreeMap;

use landfall_core::{Content, RawBatch};
use landfall_format::Part;
use xxhash_rust::xxh3::xxh3_64;

/// A receipt has the checksums only of a file with up to this many parts.
const PARTS_KEPT_MAX: usize = 64;

/// What a part is known by in every version of its file.
pub(super) fn part_key(part: &Part) -> String {
    let member = part.member.as_ref().map(|member| format!("{member}!/")).unwrap_or_default();
    member + part.name.as_deref().unwrap_or_default()
}

/// The hashes of the text of a batch's malformed records.
pub(super) fn reject_hashes(batch: &RawBatch<'_>) -> Vec<u64> {
    batch.rejects.iter().map(|reject| xxh3_64(reject.record.as_bytes())).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Checksum {
    pub count: u64,
    sum: u64,
}

impl Checksum {
    /// Counts in the first of `hashes`, up to a count of `limit`.
    pub fn extend_to(&mut self, limit: u64, hashes: &[u64]) {
        let room = usize::try_from(limit.saturating_sub(self.count)).unwrap_or(usize::MAX);
        for hash in hashes.iter().take(room) {
            self.add(Self { count: 1, sum: *hash });
        }
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum = self.sum.wrapping_add(other.sum);
    }

    fn without(self, some: Self) -> Option<Self> {
        Some(Self { count: self.count.checked_sub(some.count)?, sum: self.sum.wrapping_sub(some.sum) })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PartChecksums {
    pub rows: Checksum,
    pub rejects: Checksum,
}

impl PartChecksums {
    /// Counts in a batch whose rows have the hashes `rows`.
    pub fn extend(&mut self, batch: &RawBatch<'_>, rows: &[u64]) {
        self.rows.extend_to(u64::MAX, rows);
        self.rejects.extend_to(u64::MAX, &reject_hashes(batch));
    }

    pub fn records(&self) -> u64 {
        self.rows.count + self.rejects.count
    }

    /// Returns the checksums of the records other than `some`. There are none if those are too many to be among them.
    pub fn without(self, some: Self) -> Option<Self> {
        Some(Self { rows: self.rows.without(some.rows)?, rejects: self.rejects.without(some.rejects)? })
    }
}

/// The checksums of each part that has records, by its key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Checksums(pub BTreeMap<String, PartChecksums>);

impl Checksums {
    /// There are none if the receipt does not have them.
    pub fn from_receipt(content: &Content) -> Option<Self> {
        let part = |[rows, rows_sum, rejects, rejects_sum]: [u64; 4]| PartChecksums {
            rows: Checksum { count: rows, sum: rows_sum },
            rejects: Checksum { count: rejects, sum: rejects_sum },
        };
        let parts = content.checksums.iter().map(|(key, numbers)| (key.clone(), part(*numbers)));
        (!content.checksums.is_empty()).then(|| Self(parts.collect()))
    }

    pub fn for_receipt(&self) -> BTreeMap<String, [u64; 4]> {
        if self.0.len() > PARTS_KEPT_MAX {
            return BTreeMap::new();
        }
        let numbers = |part: &PartChecksums| [part.rows.count, part.rows.sum, part.rejects.count, part.rejects.sum];
        self.0.iter().map(|(key, part)| (key.clone(), numbers(part))).collect()
    }

    pub fn add(&mut self, key: String, more: PartChecksums) {
        if more.records() > 0 {
            let part = self.0.entry(key).or_default();
            part.rows.add(more.rows);
            part.rejects.add(more.rejects);
        }
    }

    pub fn records(&self) -> u64 {
        self.0.values().map(PartChecksums::records).sum()
    }
}

/// A number of rows and of malformed records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RecordCount {
    pub rows: u64,
    pub rejects: u64,
}

impl RecordCount {
    /// Takes as many as the batch has out of this count, and returns them.
    pub fn take(&mut self, batch: &RawBatch<'_>) -> Self {
        let rows = self.rows.min(batch.rows.len() as u64);
        let rejects = self.rejects.min(batch.rejects.len() as u64);
        self.rows -= rows;
        self.rejects -= rejects;
        Self { rows, rejects }
    }
}

/// How many of the first records of each part have landed with earlier versions.
pub(super) type Offsets = BTreeMap<String, RecordCount>;
