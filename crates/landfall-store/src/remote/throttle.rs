//! How many files are worked on at once at one server, which is lowered when the server does not bear so many.
//!
//! Each turn takes a share of a fixed number of permits, so a share that is twice as large lets half as many run.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use landfall_core::{Error, ErrorClass, Result};
use tokio::sync::{Mutex, Semaphore};

/// Work that has failed is repeated beside this many times fewer others.
const RETRY_FACTOR: u32 = 8;
/// After this many successes with no refusal, twice as many may run.
const SUCCESSES_TO_RISE: u32 = 64;
/// Once this many in a row have failed alone, the server is taken to be down, and nothing is repeated until it is back.
const FAILURES_ALONE_MAX: u32 = 3;

tokio::task_local! {
    /// The throttle at which this task has a turn, and the turn's share.
    static TURN: (Arc<Throttle>, u32);
}

pub(crate) struct Throttle {
    permits: Semaphore,
    permits_max: u32,
    share: AtomicU32,
    successes: AtomicU32,
    failures_alone: AtomicU32,
    /// New work queues here, so that it learns its share as late as possible and repeated work gets ahead of it.
    queue: Mutex<()>,
}

/// Halves the number of files at once, if the server has refused a request of the current task's turn. Refusals of
/// turns that began together count as one.
pub(crate) fn slow_down() {
    // A request outside any turn is not one of many.
    let _ = TURN.try_with(|(throttle, share)| throttle.raise_share(share * 2));
}

impl Throttle {
    pub fn new(files_at_once: usize) -> Arc<Self> {
        Arc::new(Self {
            permits: Semaphore::new(files_at_once),
            permits_max: files_at_once as u32,
            share: AtomicU32::new(1),
            successes: AtomicU32::new(0),
            failures_alone: AtomicU32::new(0),
            queue: Mutex::new(()),
        })
    }

    /// Runs `work` in its turn. Servers have no common way to say that too much is open, so work that meets a transient
    /// error is repeated beside fewer others, and has failed only once it has failed alone.
    pub async fn run<T, Work>(self: &Arc<Self>, work: impl Fn() -> Work) -> Result<T>
    where
        Work: Future<Output = Result<T>>,
    {
        let queue = self.queue.lock().await;
        let mut share = self.share.load(Relaxed);
        let turn = self.permits.acquire_many(share).await.map_err(Error::transient)?;
        drop(queue);
        let mut outcome = self.attempt(share, work()).await;
        drop(turn);
        while share < self.permits_max && outcome.as_ref().is_err_and(|error| error.class == ErrorClass::Transient) {
            share = (share * RETRY_FACTOR).min(self.permits_max);
            let _turn = self.permits.acquire_many(share).await.map_err(Error::transient)?;
            if self.failures_alone.load(Relaxed) >= FAILURES_ALONE_MAX {
                break;
            }
            outcome = self.attempt(share, work()).await;
            if outcome.is_ok() {
                self.raise_share(share);
            }
        }
        outcome
    }

    async fn attempt<T>(self: &Arc<Self>, share: u32, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = TURN.scope((self.clone(), share), work).await;
        if outcome.is_ok() {
            self.count_success();
        } else if share == self.permits_max {
            self.failures_alone.fetch_add(1, Relaxed);
        }
        outcome
    }

    fn raise_share(&self, share: u32) {
        self.share.fetch_max(share.min(self.permits_max), Relaxed);
        self.successes.store(0, Relaxed);
    }

    fn count_success(&self) {
        self.failures_alone.store(0, Relaxed);
        if self.successes.fetch_add(1, Relaxed) + 1 >= SUCCESSES_TO_RISE {
            self.successes.store(0, Relaxed);
            self.share.store(self.share.load(Relaxed).div_ceil(2), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// Runs `files` jobs on a server that gives `answer` by the number under way. Returns the most that were at once.
    async fn most_at_once(throttle: &Arc<Throttle>, files: usize, answer: impl Fn(u32) -> Result<()>) -> Result<u32> {
        let running = AtomicU32::new(0);
        let work = || async {
            let count = running.fetch_add(1, Relaxed) + 1;
            for _ in 0..10 {
                tokio::task::yield_now().await;
            }
            running.fetch_sub(1, Relaxed);
            answer(count).map(|()| count)
        };
        let counts = join_all((0..files).map(|_| throttle.run(work))).await;
        counts.into_iter().try_fold(0, |most, count| Ok(count?.max(most)))
    }

    #[tokio::test]
    async fn refusals_that_come_together_halve_the_files_at_once_until_the_server_recovers() {
        let throttle = Throttle::new(16);
        let refuse = |_| {
            slow_down();
            Ok(())
        };
        assert_eq!(most_at_once(&throttle, 16, refuse).await, Ok(16));
        assert_eq!(most_at_once(&throttle, 32, |_| Ok(())).await, Ok(8));
        assert_eq!(most_at_once(&throttle, 200, |_| Ok(())).await, Ok(16));
    }

    #[tokio::test]
    async fn a_server_that_bears_only_a_few_files_fails_none() {
        for limit in [1, 3, 10] {
            let answer = |count| if count > limit { Err(Error::transient("too many")) } else { Ok(()) };
            assert_eq!(most_at_once(&Throttle::new(64), 500, answer).await, Ok(limit));
        }
    }

    #[tokio::test]
    async fn a_server_that_is_down_is_not_asked_again_for_each_file() {
        let attempts = AtomicU32::new(0);
        let fail = |_| Err(Error::transient(attempts.fetch_add(1, Relaxed)));
        assert!(most_at_once(&Throttle::new(64), 1000, fail).await.is_err());
        assert!(attempts.load(Relaxed) < 1200, "{attempts:?}");
    }

    #[tokio::test]
    async fn work_that_also_fails_alone_slows_nothing_down() {
        let throttle = Throttle::new(16);
        let unreadable = Error::transient("unreadable");
        assert_eq!(most_at_once(&throttle, 1, |_| Err(unreadable.clone())).await, Err(unreadable));
        assert_eq!(most_at_once(&throttle, 16, |_| Ok(())).await, Ok(16));
    }
}
