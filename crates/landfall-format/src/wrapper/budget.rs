//! Enforces the limits that hold for a file as a whole, however its wrappers are nested.

use std::sync::{
    Mutex, OnceLock, PoisonError,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use landfall_core::{Error, Limits, Result};

/// A file looks like a bomb once some stretch of it has given this much more than `USUAL_EXPANSION` allows for.
const SUSPECT_BYTES: u64 = 16 << 20;
const USUAL_EXPANSION: u64 = 128;

/// Unwraps all of a file by itself, and gives the error if that expands too far.
type Measure = Box<dyn FnOnce() -> Option<Error> + Send>;

pub(super) struct Budget {
    pub(super) file_bytes: u64,
    limits: Limits,
    bytes_left: AtomicU64,
    members_left: AtomicU64,
    excess: OnceLock<Error>,
    /// The latest stretch of the file has given this much more than is usual.
    unusual_bytes: AtomicU64,
    measure: Mutex<Option<Measure>>,
}

impl Budget {
    pub(super) fn new(file_bytes: u64, limits: Limits) -> Self {
        Self {
            file_bytes,
            limits,
            bytes_left: file_bytes.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES).into(),
            members_left: limits.archive_members.into(),
            excess: OnceLock::new(),
            unusual_bytes: AtomicU64::new(0),
            measure: Mutex::default(),
        }
    }

    /// Counts bytes that come out of the wrapper called `name`.
    pub(super) fn expand(&self, name: &str, bytes: u64) -> Result<()> {
        spend(&self.bytes_left, bytes).ok_or_else(|| self.excess.get_or_init(|| self.too_large(name)).clone())
    }

    /// Returns the error that [`Self::expand`] has given, if any.
    pub(super) fn excess(&self) -> Option<Error> {
        self.excess.get().cloned()
    }

    pub(super) fn measure_by(&self, measure: Measure) {
        *self.measure.lock().unwrap_or_else(PoisonError::into_inner) = Some(measure);
    }

    /// Notes that a wrapper has made `given_bytes` of `taken_bytes`. The first time that the file looks like a bomb it is
    /// measured, and this fails if it is one.
    pub(super) fn watch(&self, taken_bytes: u64, given_bytes: u64) -> Result<()> {
        let after = |before: u64| {
            before.saturating_add(given_bytes).saturating_sub(taken_bytes.saturating_mul(USUAL_EXPANSION))
        };
        let (Ok(before) | Err(before)) = self.unusual_bytes.fetch_update(Relaxed, Relaxed, |bytes| Some(after(bytes)));
        if after(before) < SUSPECT_BYTES {
            return Ok(());
        }
        let measure = self.measure.lock().unwrap_or_else(PoisonError::into_inner).take();
        measure.and_then(|measure| measure()).map_or(Ok(()), Err)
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
