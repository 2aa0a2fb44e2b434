//! How many of the bytes that are to be loaded have been read.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// How far the engine has got through the bytes that it has to load.
#[derive(Debug, Default)]
pub struct Progress {
    total_bytes: AtomicU64,
    read_bytes: AtomicU64,
    whole: Option<Arc<Progress>>,
}

impl Progress {
    /// Makes the progress of one load, whose reading counts towards this one too.
    pub(crate) fn part(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { whole: Some(self.clone()), ..Self::default() })
    }

    fn read_counts(&self) -> impl Iterator<Item = &AtomicU64> {
        std::iter::successors(Some(self), |part| part.whole.as_deref()).map(|progress| &progress.read_bytes)
    }

    /// Returns the number of bytes that have been read, and the total to read.
    pub fn position(&self) -> (u64, u64) {
        let total = self.total_bytes.load(Relaxed);
        (self.read_bytes.load(Relaxed).min(total), total)
    }

    pub(crate) fn expect(&self, bytes: u64) {
        self.total_bytes.fetch_add(bytes, Relaxed);
    }
}

/// A meter adds one file's bytes to the [`Progress`]. It starts from zero when the file is read again, so that no byte
/// counts twice.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    progress: Arc<Progress>,
    read_bytes: AtomicU64,
}

impl Meter {
    pub fn new(progress: &Arc<Progress>) -> Self {
        Self { progress: progress.clone(), read_bytes: 0.into() }
    }

    pub fn read_bytes(&self) -> u64 {
        self.read_bytes.load(Relaxed)
    }

    pub fn rewind(&self) {
        let bytes = self.read_bytes.swap(0, Relaxed);
        for count in self.progress.read_counts() {
            count.fetch_sub(bytes, Relaxed);
        }
    }

    pub fn advance(&self, bytes: u64) {
        for count in self.progress.read_counts().chain([&self.read_bytes]) {
            count.fetch_add(bytes, Relaxed);
        }
    }
}
