//! Shares `runtime.memory` between the files that are read at once.
//!
//! A file that cannot be streamed may hold a small share freely. To hold more it needs the turn, which one file has at a
//! time. That file can be held up by its sink for any length of time, and must not stop others meanwhile. So once it has
//! stalled, the next one takes the turn over.

use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use landfall_core::{Error, Result, options::ByteSize};

use crate::producer::Pulse;

/// A file may hold one part in this many of the budget without the turn.
const FREE_SHARES: u64 = 16;
const STALL: Duration = Duration::from_secs(10);
/// A record is copied about ten times on its way into a sink, while the next ones are being read.
const RECORD_COPIES: u64 = 16;
/// A record of this size is within the program's own size, however small the budget is.
const RECORD_FREE: ByteSize = ByteSize::mib(4);

/// The memory that the formats of all sources share.
#[derive(Debug)]
pub struct MemoryBudget {
    bytes: u64,
    stall: Duration,
    /// This is the pulse of the file that has the turn.
    holder: Mutex<Option<Arc<Pulse>>>,
    released: Condvar,
}

impl MemoryBudget {
    pub fn new(ByteSize(bytes): ByteSize) -> Arc<Self> {
        Arc::new(Self { bytes, stall: STALL, holder: Mutex::default(), released: Condvar::new() })
    }

    /// Fails if the record that ends a block, and takes it `bytes` past its usual size, is too long to be loaded.
    pub(crate) fn check_record(&self, bytes: usize) -> Result<()> {
        let most = ByteSize(RECORD_FREE.0.max(self.bytes / RECORD_COPIES));
        if bytes <= most.bytes() {
            return Ok(());
        }
        let advice = format!("raise runtime.memory to {RECORD_COPIES} times the longest record");
        Err(Error::file(format!("a record is over {most}, which is too long to load within the memory; {advice}")))
    }

    /// Waits a while for the turn to be free, and frees it if its holder has stalled all that time.
    fn wait_for_turn(&self) {
        let holder = self.holder();
        let Some(watched) = holder.clone() else { return };
        let wait = watched.current_wait();
        let is_watched = |pulse: &Arc<Pulse>| Arc::ptr_eq(pulse, &watched);
        let waited = self.released.wait_timeout_while(holder, self.stall, |now| now.as_ref().is_some_and(is_watched));
        let (mut holder, _) = waited.unwrap_or_else(PoisonError::into_inner);
        holder.take_if(|pulse| is_watched(pulse) && wait.is_some() && pulse.current_wait() == wait);
    }

    fn holder(&self) -> MutexGuard<'_, Option<Arc<Pulse>>> {
        self.holder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one file may hold of the budget. Dropping it gives up the turn.
pub(crate) struct Share {
    budget: Arc<MemoryBudget>,
    pulse: Arc<Pulse>,
    has_had_turn: AtomicBool,
}

impl Share {
    /// `pulse` is that of the thread that reads the file.
    pub(crate) fn new(budget: &Arc<MemoryBudget>, pulse: Arc<Pulse>) -> Self {
        Self { budget: Arc::clone(budget), pulse, has_had_turn: AtomicBool::new(false) }
    }

    /// The last quarter of the budget is for the rows that are on their way to a sink.
    pub(crate) fn most(&self) -> ByteSize {
        ByteSize(self.budget.bytes / 4 * 3)
    }

    /// Returns whether the file may hold `bytes`, after waiting for the turn if it needs that.
    pub(crate) fn hold(&self, bytes: u64) -> bool {
        while !self.hold_at_once(bytes) {
            if bytes > self.most().0 {
                return false;
            }
            self.budget.wait_for_turn();
        }
        true
    }

    /// Returns whether the file may hold `bytes` without waiting.
    pub(crate) fn hold_at_once(&self, bytes: u64) -> bool {
        if bytes > self.most().0 {
            return false;
        }
        if bytes <= self.budget.bytes / FREE_SHARES || self.has_had_turn.load(Relaxed) {
            return true;
        }
        let is_mine = Arc::ptr_eq(self.budget.holder().get_or_insert_with(|| Arc::clone(&self.pulse)), &self.pulse);
        self.has_had_turn.store(is_mine, Relaxed);
        is_mine
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.has_had_turn.load(Relaxed) {
            self.budget.holder().take_if(|pulse| Arc::ptr_eq(pulse, &self.pulse));
            self.budget.released.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn shares<const N: usize>(stall: Duration) -> [Share; N] {
        let budget = Arc::new(MemoryBudget { bytes: 1600, stall, holder: Mutex::default(), released: Condvar::new() });
        [(); N].map(|()| Share::new(&budget, Arc::default()))
    }

    #[test]
    fn one_file_at_a_time_holds_more_than_its_share() {
        let [first, second] = shares(Duration::from_secs(86_400));
        assert!(!first.hold(1201));
        assert!(first.hold(1200));
        assert!(second.hold(100));
        assert!(!second.hold_at_once(101));
        let waiter = thread::spawn(move || second.hold(101));
        drop(first);
        assert!(waiter.join().unwrap());
    }

    #[test]
    fn a_file_that_is_stuck_on_its_sink_loses_the_turn() {
        let [stuck, second, third] = shares(Duration::from_millis(1));
        assert!(stuck.hold(1200));
        stuck.pulse.during(|| assert!(second.hold(1200)));
        drop(stuck);
        assert!(!third.hold_at_once(1200));
    }
}
