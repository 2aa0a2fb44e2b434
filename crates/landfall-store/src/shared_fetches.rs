//! Lets the lanes of one source fetch a small file once between them.
//!
//! Lanes that are all up read a file at about the same time. So a fetch is kept only briefly, and within one bound for
//! each server. A lane that comes later fetches the file again.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use landfall_core::FileId;

use crate::prefetch::{Fetching, Wanted};

const KEPT_FOR: Duration = Duration::from_secs(10);

/// The fetches that are kept. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct SharedFetches(Arc<Mutex<Kept>>);

/// Who else wants a file.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// The id is particular to the source, and so to the credentials with which the file is fetched.
    pub id: FileId,
    pub other_readers: usize,
}

/// A file's id, and the paths of its control files.
type Key = (FileId, Vec<String>);

#[derive(Default)]
struct Kept {
    fetches: HashMap<Key, Entry>,
    /// The oldest comes first. Some may have been taken by all their readers.
    order: VecDeque<(Instant, Key)>,
    bytes: u64,
    is_being_cleared: bool,
}

struct Entry {
    fetching: Fetching,
    readers_left: usize,
    bytes: u64,
}

impl Kept {
    fn remove(&mut self, key: &Key) {
        self.bytes -= self.fetches.remove(key).map_or(0, |entry| entry.bytes);
    }
}

impl SharedFetches {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Joins another reader's fetch of `file`, or else has `start` begin one. No more than `bytes_max` are kept for others.
    pub fn fetch(&self, file: Wanted, bytes_max: u64, start: impl FnOnce(Wanted) -> Fetching) -> Fetching {
        let Some(Sharing { id, other_readers: readers_left @ 1.. }) = file.sharing else { return start(file) };
        let key = (id, file.sidecars.clone());
        let bytes = file.version.size;
        let mut kept = self.kept();
        if let Some(entry) = kept.fetches.get_mut(&key) {
            let fetching = entry.fetching.clone();
            entry.readers_left -= 1;
            if entry.readers_left == 0 {
                kept.remove(&key);
            }
            return fetching;
        }
        let fetching = start(file);
        while kept.bytes + bytes > bytes_max
            && let Some((_, oldest)) = kept.order.pop_front()
        {
            kept.remove(&oldest);
        }
        kept.bytes += bytes;
        kept.fetches.insert(key.clone(), Entry { fetching: fetching.clone(), readers_left, bytes });
        kept.order.push_back((Instant::now(), key));
        if !std::mem::replace(&mut kept.is_being_cleared, true) {
            tokio::spawn(self.clone().clear_old());
        }
        fetching
    }

    async fn clear_old(self) {
        loop {
            tokio::time::sleep(KEPT_FOR / 4).await;
            let mut kept = self.kept();
            while let Some((_, key)) = kept.order.pop_front_if(|(at, _)| at.elapsed() >= KEPT_FOR) {
                kept.remove(&key);
            }
            if kept.order.is_empty() {
                *kept = Kept::default();
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use landfall_core::FileVersion;

    use super::*;

    /// Asks for each of the files `ids` in turn, and returns those that were fetched.
    fn fetched(ids: &[FileId], other_readers: usize, bytes_max: u64) -> Vec<FileId> {
        let fetches = SharedFetches::default();
        let mut fetched = Vec::new();
        for &id in ids {
            let version =
                FileVersion { path: id.to_string(), size: 10, modified: Default::default(), etag: None, arrival: 0 };
            let file = Wanted { version, sidecars: Vec::new(), sharing: Some(Sharing { id, other_readers }) };
            fetches.fetch(file, bytes_max, |_| {
                fetched.push(id);
                Fetching::default()
            });
        }
        fetched
    }

    #[tokio::test]
    async fn a_file_is_fetched_once_for_all_its_readers_and_then_forgotten() {
        assert_eq!(fetched(&[1, 2, 1, 2, 1, 2, 1], 2, 100), [1, 2, 1]);
        assert_eq!(fetched(&[1, 1], 0, 100), [1, 1]);
    }

    #[tokio::test]
    async fn a_reader_that_falls_too_far_behind_fetches_for_itself() {
        assert_eq!(fetched(&[1, 2, 3, 3, 1], 1, 20), [1, 2, 3, 1]);
    }
}
