//! Gives the load of a suspect file the process to itself, so that a death can be laid at that file and no other.
//!
//! A load can wait on its sink for any length of time, and must not stop other lanes meanwhile. So both the wait for
//! other loads to end and the time for which they are kept out have a limit. Past either, the suspect loads beside
//! the others, and a death then proves nothing.

use std::{
    future::pending,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use landfall_core::Result;
use tokio::{
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::{Instant, sleep, timeout},
};

/// No load begins while a suspect waits, for at most this long, for the running ones to end.
const DRAIN: Duration = Duration::from_secs(10);
/// After such a wait in vain, suspects do not wait for this long. There may be a thousand of them.
const DRAIN_REST: Duration = Duration::from_secs(60);
/// The time for which a suspect keeps other loads out doubles with each of its deaths, so that a file which is slow to
/// kill is found out too. It is about a minute at first, and about an hour at most.
const HOLD_UNIT: Duration = Duration::from_secs(8);
const HOLD_DOUBLINGS_MAX: u64 = 9;

/// Every load holds one of these, unless it has the process to itself.
pub(crate) type Entry<'a> = RwLockReadGuard<'a, ()>;

pub(crate) struct Quarantine {
    loads: RwLock<()>,
    drain: Duration,
    hold_unit: Duration,
    drain_failed_at: Mutex<Option<Instant>>,
}

impl Default for Quarantine {
    fn default() -> Self {
        Self { loads: RwLock::new(()), drain: DRAIN, hold_unit: HOLD_UNIT, drain_failed_at: Mutex::default() }
    }
}

impl Quarantine {
    /// Waits until no suspect has the process to itself, or is waiting to.
    pub async fn enter(&self) -> Entry<'_> {
        self.loads.read().await
    }

    /// Runs the load of a suspect. `record` stores whether it is the only one.
    pub async fn run<T, R: Future<Output = Result<()>>>(
        &self,
        entry: Entry<'_>,
        deaths: u64,
        record: impl Fn(bool) -> R,
        load: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        drop(entry);
        let Some(alone) = self.drain().await else {
            let _entry = self.enter().await;
            return load.await;
        };
        record(true).await?;
        let let_others_in = async {
            sleep(self.hold_unit * (1 << deaths.min(HOLD_DOUBLINGS_MAX))).await;
            while record(false).await.is_err() {
                sleep(self.hold_unit).await;
            }
            let _entry = alone.downgrade();
            pending().await
        };
        tokio::select! {
            biased;
            done = load => done,
            never = let_others_in => never,
        }
    }

    async fn drain(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        let failed_at = || self.drain_failed_at.lock().unwrap_or_else(PoisonError::into_inner);
        if failed_at().is_some_and(|at| at.elapsed() < DRAIN_REST) {
            return self.loads.try_write().ok();
        }
        let alone = timeout(self.drain, self.loads.write()).await.ok();
        if alone.is_none() {
            *failed_at() = Some(Instant::now());
        }
        alone
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, future::ready, pin::pin};

    use futures::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    const NEVER: Duration = Duration::from_secs(86_400);

    #[derive(Default)]
    struct Records(RefCell<Vec<bool>>);

    impl Records {
        fn add(&self, is_lone: bool) -> impl Future<Output = Result<()>> {
            self.0.borrow_mut().push(is_lone);
            ready(Ok(()))
        }
    }

    #[tokio::test]
    async fn a_suspect_runs_between_other_loads() {
        let quarantine = Quarantine { drain: NEVER, hold_unit: NEVER, ..Quarantine::default() };
        let records = Records::default();
        let (end, ended) = oneshot::channel();
        let other = quarantine.enter().await;
        let load = async { ended.await.unwrap() };
        let mut suspect = pin!(quarantine.run(quarantine.enter().await, 3, |is_lone| records.add(is_lone), load));
        assert!(suspect.as_mut().now_or_never().is_none());
        assert!(records.0.borrow().is_empty());

        drop(other);
        assert!(suspect.as_mut().now_or_never().is_none());
        assert_eq!(*records.0.borrow(), [true]);
        assert!(quarantine.enter().now_or_never().is_none());

        end.send(Ok(())).unwrap();
        suspect.await.unwrap();
        assert!(quarantine.enter().now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_suspect_beside_a_stuck_load_runs_and_is_not_blamed() {
        let quarantine = Quarantine { drain: Duration::ZERO, ..Quarantine::default() };
        let records = Records::default();
        let _stuck = quarantine.enter().await;
        quarantine.run(quarantine.enter().await, 3, |is_lone| records.add(is_lone), ready(Ok(()))).await.unwrap();
        assert!(records.0.borrow().is_empty());
    }

    #[tokio::test]
    async fn a_stuck_suspect_lets_others_in_and_is_then_not_blamed() {
        let quarantine = Quarantine { hold_unit: Duration::ZERO, ..Quarantine::default() };
        let records = Records::default();
        let until_another_begins = async {
            drop(quarantine.enter().await);
            Ok(())
        };
        quarantine
            .run(quarantine.enter().await, 3, |is_lone| records.add(is_lone), until_another_begins)
            .await
            .unwrap();
        assert_eq!(*records.0.borrow(), [true, false]);
    }
}
