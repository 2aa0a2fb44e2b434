//! How a load has ended, for its caller to apply to the ledger.

use std::collections::HashMap;

use landfall_core::{Error, FileId, Reject};
use landfall_ledger::Verdict;
use landfall_sink::Commit;

use super::protocol::Committed;

/// What a load has done, and what the ledger has yet to be told.
pub(crate) struct Report {
    pub outcome: Outcome,
    /// The files that were left out of the load, and that the ledger has not been told of.
    pub excluded: HashMap<FileId, FileOutcome>,
    /// The first rejects of the files that have landed, unless the ledger has them already.
    pub rejects: HashMap<FileId, Vec<Reject>>,
    /// The number of files that a series kept, if it put others back.
    pub series_cut_at: Option<usize>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, excluded: HashMap::new(), rejects: HashMap::new(), series_cut_at: None }
    }
}

/// What came of a change to a sink as a whole.
pub(crate) enum Outcome {
    Committed(Committed),
    NothingCommitted,
    /// One of the files set off an error, and only loading each alone can tell which.
    MustIsolate,
    /// The commit failed in a way that leaves open whether it happened.
    InDoubt(Error),
}

impl From<Commit> for Outcome {
    fn from(commit: Commit) -> Self {
        match commit {
            Commit::Done(receipt) => Self::Committed(Committed(Box::new(receipt))),
            Commit::RuledOut => Self::NothingCommitted,
            Commit::Unknown(error) => Self::InDoubt(error),
        }
    }
}

/// What becomes of a file that is excluded from its load.
pub(crate) enum FileOutcome {
    /// The file is for a later load.
    PutBack,
    Postponed(String),
    Concluded(Verdict),
}
