//! What an operator does to a pipeline: `reprocess`, `rebuild`, `undo`, `skip`, `verify` and `compact`, and the running daemon as
//! the console sees and steers it.
//!
//! It may import every other folder, and none imports it.

mod actions;
mod live;

pub use self::{
    actions::{
        ActionResult, Actions, Choice, Compacted, CorrectedRecord, Discrepancy, Effect, Rebuilt, RebuiltTable,
        RepairEffect, RepairResult, Repairs, Verb, Verification,
    },
    live::{BrowseResult, FileDetail, Live, Page, Sample, Trial, TrialRequest},
};
