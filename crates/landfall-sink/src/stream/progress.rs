//! What a receiver has taken of the files that have yet to commit.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use landfall_core::FileId;

/// The keys of each file's batches that were taken. They outlast an attempt, because a large file might otherwise never
/// get through to a server that fails now and then.
#[derive(Default)]
pub struct TakenBatches(Mutex<HashMap<FileId, HashSet<u128>>>);

impl TakenBatches {
    pub fn contains(&self, file: FileId, key: u128) -> bool {
        self.by_file().get(&file).is_some_and(|keys| keys.contains(&key))
    }

    pub fn insert(&self, file: FileId, key: u128) {
        self.by_file().entry(file).or_default().insert(key);
    }

    pub(super) fn forget(&self, file: FileId) {
        self.by_file().remove(&file);
    }

    fn by_file(&self) -> MutexGuard<'_, HashMap<FileId, HashSet<u128>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
