//! The queue of files, and a fast index of what the sinks' receipts say.
//!
//! Nothing here is the truth about what has landed: receipts are. A ledger that is lost or restored from a backup
//! catches up from them with [`Ledger::take_in`]; only a sink that sends has its receipts kept here.
//! One set of SQL statements serves both SQLite and Postgres.

mod actions;
mod activity;
mod alerts;
mod claims;
mod database;
mod events;
mod feeds;
mod history;
mod hooks;
mod index_key;
mod journal;
mod layouts;
mod outline;
mod paging;
mod pool;
mod ranking;
mod recall;
mod receipts;
mod rejects;
mod reports;
mod retention;
mod scans;
mod sidecars;
pub mod simulation;
mod sources;
mod sql;
mod tables;
#[cfg(test)]
mod tests;
mod tidying;
mod totals;
mod transitions;

use std::{fmt, str::FromStr};

pub use activity::{Activity, OpenFiles};
pub use alerts::{Alert, DueAlert, Gathered, Pending, StoredAlert};
pub use claims::{BatchLimits, Claim, ClaimedFile, QueueStatus, RunMode};
pub use database::{Ledger, State, StateSettings};
pub use events::{Event, EventKind, Trouble};
pub use history::LandedVersion;
pub use hooks::{ChangedFile, FileChange, Hook, HookCall, HookEntry, HookState};
pub use index_key::{IndexKey, index_keys};
use landfall_core::Error;
pub use layouts::Layouts;
pub use outline::Outline;
pub use paging::{FilePage, FileQuery, Position};
pub use recall::PastReceipts;
pub use receipts::Cursor;
pub use reports::{FileFilter, FileRecord, SourceReport};
pub use scans::{KnownIds, Observed, Readiness};
use schemars::JsonSchema;
use serde::Serialize;
pub use sidecars::HeldFile;
pub use sources::ScanLease;
pub use tables::{RecordedSchema, TableRoute};
pub use tidying::{Disposal, Tidying};
pub use totals::{LaneReport, Watermark};
pub use transitions::Verdict;

/// The way from one source into one sink. Each has a queue of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub source: String,
    pub sink: String,
}

/// Where a version of a file stands in one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// Seen, and not to be read before it has held still for the source's `settle`, and its sidecars are there.
    Waiting,
    Queued,
    Loading,
    Loaded,
    Failed,
    Skipped,
    /// Another version has taken the place of its rows or, if it had failed, its path.
    Replaced,
    /// An operator has taken its rows out.
    Undone,
}

impl FileState {
    pub const ALL: [Self; 8] = [
        Self::Waiting,
        Self::Queued,
        Self::Loading,
        Self::Loaded,
        Self::Failed,
        Self::Skipped,
        Self::Replaced,
        Self::Undone,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Queued => "queued",
            Self::Loading => "loading",
            Self::Loaded => "loaded",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Replaced => "replaced",
            Self::Undone => "undone",
        }
    }

    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Waiting | Self::Queued | Self::Loading)
    }
}

impl fmt::Display for FileState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for FileState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|state| state.as_str() == text).ok_or_else(|| {
            Error::setup(format!("{text:?} is not a state; they are {}", Self::ALL.map(Self::as_str).join(", ")))
        })
    }
}
