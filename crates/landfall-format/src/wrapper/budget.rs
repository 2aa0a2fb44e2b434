//! Enforces the limits that hold for a file as a whole, however its wrappers are nested.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use landfall_core::{Error, Limits, Result};

pub(super) struct Budget {
    limits: Limits,
    bytes_left: AtomicU64,
    members_left: AtomicU64,
}

impl Budget {
    /// Sets the limits for a file of `size` bytes.
    pub(super) fn new(size: u64, limits: Limits) -> Self {
        let bytes = size.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES);
        Self { limits, bytes_left: bytes.into(), members_left: limits.archive_members.into() }
    }

    /// Counts bytes that come out of the wrapper called `name`.
    pub(super) fn expand(&self, name: &str, bytes: u64) -> Result<()> {
        spend(&self.bytes_left, bytes).ok_or_else(|| self.too_large(name))
    }

    /// Checks that `bytes` more may come out of the wrapper called `name`, without counting them.
    pub(super) fn allow_bytes(&self, name: &str, bytes: u64) -> Result<()> {
        if bytes > self.bytes_left.load(Relaxed) { Err(self.too_large(name)) } else { Ok(()) }
    }

    fn too_large(&self, name: &str) -> Error {
        let times = self.limits.expansion;
        let advice = "if that is intended, raise limits.expansion";
        Error::file(format!("the {name} data expands to over {times} times the file's size; {advice}"))
    }

    pub(super) fn count_members(&self, count: u64) -> Result<()> {
        spend(&self.members_left, count).ok_or_else(|| self.too_many_members())
    }

    /// Checks that one archive may have `count` members, without counting them.
    pub(super) fn allow_members(&self, count: u64) -> Result<()> {
        if count > self.limits.archive_members { Err(self.too_many_members()) } else { Ok(()) }
    }

    fn too_many_members(&self) -> Error {
        let most = self.limits.archive_members;
        let advice = "if that is intended, raise limits.archive_members";
        Error::file(format!("there are more than {most} archive members; {advice}"))
    }
}

fn spend(left: &AtomicU64, amount: u64) -> Option<()> {
    left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount)).ok().map(drop)
}
