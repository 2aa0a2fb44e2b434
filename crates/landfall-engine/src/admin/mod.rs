//! What an operator does to a pipeline: `reprocess`, `undo`, `skip` and `verify`, and the running daemon as the console
//! sees and steers it.
//!
//! It may import every other folder, and none imports it.

mod actions;
mod live;

pub use self::{
    actions::{ActionResult, Actions, Choice, Discrepancy, Effect, Verb, Verification},
    live::{BrowseResult, FileDetail, Live, Page, Sample, Trial, TrialRequest},
};
