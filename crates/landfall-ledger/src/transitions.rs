//! The states of a file in a lane, and the moves between them. No other code changes a file's state.
//!
//! A file is unfinished while it is `waiting`, `queued` or `loading`. It is finished once it is `loaded`, `failed`,
//! `skipped`, `replaced` or `undone`.
//!
//! | Transition | From | To |
//! |---|---|---|
//! | `Discover` | unknown, waiting, queued, failed, skipped, replaced | waiting or queued |
//! | `Withdraw` | waiting, queued | unknown |
//! | `Miss` | waiting, queued | skipped |
//! | `Outdate` | failed | replaced |
//! | `LoseHeld` | waiting for a sidecar | skipped |
//! | `Claim` | waiting, queued | loading |
//! | `Requeue` | loading, in the load that is named | queued, or waiting if it is still being written |
//! | `Conclude` | loading, in the load that is named | failed or skipped |
//! | `FailAgain` | failed | failed or skipped |
//! | `Skip` | waiting, queued, failed | skipped |
//! | `Land` | any, or unknown | loaded, or skipped if it is a copy |
//! | `Remove` | any | replaced or undone |
//! | `QueueCopies` | skipped as a copy of a replaced version | queued |
//! | `Forget` | loaded, or skipped as landed | queued, or skipped if it has left its place |
//!
//! Each statement tests the state that it moves files from, and passes over the files that are in another. So a caller
//! whose view is stale, such as a worker that was given up for dead, changes nothing. Only a receipt moves a file from
//! any state, because receipts are the truth.
//!
//! Every version has a row in `_landfall_versions`. That row's state is `unfinished` exactly while the version also has
//! one in `_landfall_queue`, so claims and retries touch only the queue. Each move into a finished state appends to
//! `_landfall_history`. A receipt or a scan writes a version's row before its row of the queue, so neither can miss what
//! the other does. Any other move out of the queue begins by deleting that row, which only one caller can do.

mod arrivals;
mod attempts;
mod history;
mod outcomes;
#[cfg(test)]
mod tests;

use landfall_core::{FileId, LoadId, Receipt, Result};

pub use self::outcomes::Verdict;
pub(crate) use self::{
    arrivals::{Discovery, NewVersion},
    attempts::{DEATHS_TO_SUSPECT, LONE_DEATHS_TO_FAIL, Retry},
};
use crate::{Lane, sql::Session};

/// A change of state for a batch of files. A `seq` is the number of one version in one lane.
#[derive(Clone, Copy)]
pub(crate) enum Transition<'a> {
    /// A scan has listed versions that were not the latest of their paths. Those whose rows have landed stay finished.
    Discover(&'a Discovery<'a>),
    /// The versions changed before they had settled, so they leave no trace.
    Withdraw { seqs: &'a [i64] },
    /// The versions had settled, and were overwritten before they could be read.
    Miss { seqs: &'a [i64] },
    /// The versions are no longer the latest of their paths, whatever their state.
    Outdate { seqs: &'a [i64] },
    /// The file was removed while it waited for a sidecar.
    LoseHeld { seq: i64, reason: &'a str },
    /// A worker takes the files into a load.
    Claim { load: LoadId, seqs: &'a [i64], now_ms: i64 },
    /// Some files of a load, or else all of them, go back to be claimed again.
    Requeue { load: LoadId, seqs: Option<&'a [i64]>, retry: Retry<'a> },
    /// A file leaves its load without landing.
    Conclude { load: LoadId, seq: i64, verdict: &'a Verdict },
    /// An operator has reprocessed a failed file, and it has not landed.
    FailAgain { seq: i64, verdict: &'a Verdict },
    /// An operator sets the file aside.
    Skip { seq: i64 },
    /// The files and the copies that a receipt names are in the sink.
    Land { lane: &'a Lane, receipt: &'a Receipt },
    /// The versions that a receipt removes are out of the sink.
    Remove { lane: &'a Lane, receipt: &'a Receipt },
    /// The copies that `skip_duplicates` left out load in their own right, as their originals have been replaced.
    QueueCopies { lane: &'a Lane, originals: &'a [FileId] },
    /// The sink's receipts are to be read afresh, so nothing counts as landed there.
    Forget { sink: &'a str },
}

impl Transition<'_> {
    /// Applies the transition, and returns whether it changed any file. All but `Requeue` need a transaction.
    pub async fn apply(self, session: &mut Session) -> Result<bool> {
        let changed = match self {
            Self::Discover(discovery) => arrivals::discover(session, discovery).await,
            Self::Withdraw { seqs } => arrivals::withdraw(session, seqs).await,
            Self::Miss { seqs } => outcomes::miss(session, seqs).await,
            Self::Outdate { seqs } => outcomes::outdate(session, seqs).await,
            Self::LoseHeld { seq, reason } => outcomes::lose_held(session, seq, reason).await,
            Self::Claim { load, seqs, now_ms } => attempts::claim(session, load, seqs, now_ms).await,
            Self::Requeue { load, seqs, retry } => attempts::requeue(session, load, seqs, retry).await,
            Self::Conclude { load, seq, verdict } => outcomes::conclude(session, load, seq, verdict).await,
            Self::FailAgain { seq, verdict } => outcomes::fail_again(session, seq, verdict).await,
            Self::Skip { seq } => outcomes::skip(session, seq).await,
            Self::Land { lane, receipt } => outcomes::land(session, lane, receipt).await,
            Self::Remove { lane, receipt } => outcomes::remove(session, lane, receipt).await,
            Self::QueueCopies { lane, originals } => arrivals::queue_copies(session, lane, originals).await,
            Self::Forget { sink } => arrivals::forget(session, sink).await,
        };
        Ok(changed? > 0)
    }
}
