use std::ops::AddAssign;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

/// The `_file_id` of a file version. It is never negative.
pub type FileId = i64;

/// A file as one listing showed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Below the source's root, with `/` between names.
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
    /// On object stores, without its quotes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    /// How many files that were listed just the same have been moved or deleted from its path. A sender that fixes
    /// its files' times can repeat all the rest with other bytes. A listing always gives 0.
    #[serde(default, skip_serializing_if = "is_first")]
    pub arrival: u64,
}

fn is_first(arrival: &u64) -> bool {
    *arrival == 0
}

impl FileVersion {
    /// As a listing would show it.
    #[must_use]
    pub fn as_listed(&self) -> Self {
        Self { arrival: 0, ..self.clone() }
    }

    /// Stored in users' tables, so what goes into the hash can never change.
    pub fn id(&self, source: &str) -> FileId {
        let mut hash = Xxh3Default::new();
        for text in [source, &self.path] {
            hash.update(text.as_bytes());
            hash.update(&[0]);
        }
        hash.update(&self.size.to_le_bytes());
        hash.update(&self.modified.timestamp().to_le_bytes());
        hash.update(&self.modified.timestamp_subsec_nanos().to_le_bytes());
        hash.update(self.etag.as_deref().unwrap_or_default().as_bytes());
        if self.arrival > 0 {
            hash.update(&self.arrival.to_le_bytes());
        }
        (hash.digest() >> 1) as i64
    }
}

/// What became of a file's records. A load commits only if their sum is the number that were decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub loaded: u64,
    pub rejected: u64,
    pub skipped: u64,
}

impl Counts {
    pub fn read(&self) -> u64 {
        self.loaded + self.rejected + self.skipped
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.loaded += other.loaded;
        self.rejected += other.rejected;
        self.skipped += other.skipped;
    }
}
