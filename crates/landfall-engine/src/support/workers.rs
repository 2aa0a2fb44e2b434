//! The threads that do the computing, and the budget of bytes that they work within.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use landfall_core::{Error, Result};
use rayon_core::ThreadPoolBuilder;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::turns::Turns;

/// All loads share these threads and their budget of bytes.
#[derive(Clone)]
pub(crate) struct Workers {
    turns: Arc<Turns>,
    /// The budget counts KiB of input that is read and not yet written.
    budget: Arc<Semaphore>,
    memory_bytes: usize,
}

impl Workers {
    pub fn start(threads: usize, memory_bytes: usize) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("worker-{index}"));
        // Input gets only a quarter of the memory, since its encoded form and its rejects take room too, and each load
        // holds one job outside the budget.
        let budget = Arc::new(Semaphore::new((memory_bytes / 4 / 1024).min(Semaphore::MAX_PERMITS)));
        Ok(Self { turns: Turns::new(pool.build().map_err(Error::setup)?), budget, memory_bytes })
    }

    pub fn count(&self) -> usize {
        self.turns.workers()
    }

    /// Returns the most input that one job, or one batch of small files, may hold.
    pub fn share_bytes(&self) -> usize {
        self.memory_bytes / 32
    }

    /// Waits for room for `bytes` of input, in the budget or else in the load's own `reserve` of one job. The reserve
    /// means that a load which is stuck on its sink, with the whole budget in its hands, stops no other.
    pub async fn make_room(&self, bytes: usize, reserve: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
        let kib = u32::try_from(bytes.div_ceil(1024)).unwrap_or(u32::MAX);
        tokio::select! {
            biased;
            room = reserve.clone().acquire_owned() => room.ok(),
            room = self.budget.clone().acquire_many_owned(kib) => room.ok(),
        }
    }

    /// Runs `work` in the turn of its `source`, unless by then nobody waits for the result.
    pub fn submit<T: Send + 'static>(
        &self,
        source: &Arc<str>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> oneshot::Receiver<Result<T>> {
        let (sender, receiver) = oneshot::channel();
        let job = move || {
            if !sender.is_closed() {
                drop(sender.send(contain_panic(work)));
            }
        };
        self.turns.add(source, Box::new(job));
        receiver
    }
}

/// Turns a panic in `work` into an error of the file class, so that a bug fails one file and not the daemon.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic: Box<dyn Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::file(format!("reading it set off a bug in Landfall: {}", text.unwrap_or("a panic")))
    })
}

/// Reads a file away from the async threads. A panic fails only that file.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    landfall_core::blocking(|| contain_panic(work)).await
}
