//! The keys under which a checkpoint indexes the versions that receipts name.

use landfall_core::{FileId, LandedFile, Receipt, RemovedFile};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const DAY_SECONDS: i64 = 24 * 3600;
/// Times before 1970 count as its first day, and those after 2243 as this one, so that few days lie between any two.
const LAST_DAY: i64 = 100_000;

/// A hash of a source and of one thing about a file. Checkpoints store it, so what goes into it can never change.
pub type IndexKey = u64;

#[derive(Clone, Copy)]
enum Kind {
    Path = 1,
    Content = 2,
    Id = 3,
    FirstRecord = 4,
    Day = 5,
}

/// Makes the keys of one source's files.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    seed: u64,
}

impl Keys {
    pub fn of(source: &str) -> Self {
        Self { seed: xxh3_64(source.as_bytes()) }
    }

    fn key(self, kind: Kind, value: &[u8]) -> IndexKey {
        xxh3_64_with_seed(value, self.seed ^ kind as u64)
    }

    pub fn path(self, path: &str) -> IndexKey {
        self.key(Kind::Path, path.as_bytes())
    }

    pub fn content(self, key: &str) -> IndexKey {
        self.key(Kind::Content, key.as_bytes())
    }

    pub fn id(self, id: FileId) -> IndexKey {
        self.key(Kind::Id, &id.to_le_bytes())
    }

    pub fn first_record(self, hash: u64) -> IndexKey {
        self.key(Kind::FirstRecord, &hash.to_le_bytes())
    }

    pub fn day(self, day: i64) -> IndexKey {
        self.key(Kind::Day, &day.to_le_bytes())
    }

    /// Two versions that share one of these keys are relatives: what a receipt does to one may change the other.
    pub fn links(self, file: &LandedFile) -> impl Iterator<Item = IndexKey> + use<> {
        let own = [self.path(&file.version.path), self.content(file.content.key()), self.id(file.id)];
        let origin = file.content.origin.as_deref().map(|path| self.path(path));
        own.into_iter().chain(origin).chain(file.content.continues.map(|id| self.id(id)))
    }

    pub fn links_of_removed(self, file: &RemovedFile) -> [IndexKey; 2] {
        [self.path(&file.path), self.id(file.id)]
    }
}

pub(crate) fn day_of(unix_seconds: i64) -> i64 {
    (unix_seconds / DAY_SECONDS).clamp(0, LAST_DAY)
}

/// A date in a name is in microseconds. A counter is taken for such a date, since only its order matters.
pub(crate) fn day_of_name(rank: i64) -> i64 {
    day_of(rank / 1_000_000)
}

/// The days by which a file can rank.
pub(crate) fn days_of(file: &LandedFile) -> impl Iterator<Item = i64> + use<> {
    [day_of(file.version.modified.timestamp())].into_iter().chain(file.content.name_rank.map(day_of_name))
}

/// The versions that the receipt lands, or finds to be copies.
fn landed(receipt: &Receipt) -> impl Iterator<Item = &LandedFile> {
    receipt.files.iter().chain(&receipt.copies)
}

pub(crate) fn links_in(receipt: &Receipt) -> impl Iterator<Item = IndexKey> {
    let keys = Keys::of(&receipt.source);
    let removed = receipt.removed.iter().flat_map(move |file| keys.links_of_removed(file));
    landed(receipt).flat_map(move |file| keys.links(file)).chain(removed)
}

/// Returns each key under which a search must find the receipt.
pub fn index_keys(receipt: &Receipt) -> impl Iterator<Item = IndexKey> {
    let keys = Keys::of(&receipt.source);
    let others = receipt.files.iter().flat_map(move |file| {
        let first_record = keys.first_record(file.content.first_record.unwrap_or_default());
        days_of(file).map(move |day| keys.day(day)).chain([first_record])
    });
    links_in(receipt).chain(others)
}
