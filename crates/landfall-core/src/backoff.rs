//! How long to wait before another attempt.

use std::{
    hash::{Hash, Hasher},
    time::Duration,
};

use xxhash_rust::xxh3::Xxh3;

/// Pauses that double with each failure, up to a limit. It keeps no count of its own, since the ledger stores some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub first: Duration,
    pub doublings_max: u32,
}

impl Backoff {
    pub const fn new(first_ms: u64, doublings_max: u32) -> Self {
        Self { first: Duration::from_millis(first_ms), doublings_max }
    }

    /// Shortens the pauses by up to a quarter, so that jobs which failed together do not come back together. The share
    /// follows from a hash of `job` and from no random source, so a simulation can replay it.
    #[must_use]
    pub fn jittered(self, job: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        job.hash(&mut hasher);
        let share = u32::from(hasher.finish() as u8);
        Self { first: self.first - self.first * share / 1024, ..self }
    }

    /// Returns the pause after a failure that `earlier_failures` came before.
    pub fn pause(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier_failures.min(self.doublings_max)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const BACKOFF: Backoff = Backoff::new(100, 3);

    #[test]
    fn pauses_double_up_to_their_limit() {
        let pauses = [0, 1, 3, 4, u32::MAX].map(|failures| BACKOFF.pause(failures).as_millis());
        assert_eq!(pauses, [100, 200, 800, 800, 800]);
    }

    #[test]
    fn jitter_spreads_jobs_over_a_quarter_of_the_pause_and_can_be_replayed() {
        let pauses = || (0..1000).map(|job| BACKOFF.jittered(job).pause(3).as_millis());
        assert!(pauses().all(|pause| (600..=800).contains(&pause)));
        assert!(pauses().collect::<HashSet<_>>().len() > 150);
        assert!(pauses().eq(pauses()));
    }
}
