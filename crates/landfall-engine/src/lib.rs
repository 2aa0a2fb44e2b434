//! Sources, schedules, scans, loads and recovery, and each thing that an operator can ask for.
//!
//! The folders depend one way, each only on those before it: `support`, `config`, `observe`, `receipts`, `discover`,
//! `load`, `archive`, `runtime`, `inspect`, `admin`. The test in `layers.rs` holds them to that. `simulation` is
//! only for tests, and lies above them all.
//!
//! The largest futures are boxed, so that each is compiled once, here, and not again in every crate that awaits it.

mod admin;
mod archive;
mod config;
mod discover;
mod inspect;
#[cfg(test)]
mod layers;
mod load;
mod observe;
mod receipts;
mod runtime;
#[cfg(test)]
mod simulation;
mod support;

pub use admin::{
    ActionResult, Actions, BrowseResult, Choice, Compacted, CorrectedRecord, Discrepancy, Effect, FileDetail, Live,
    Page, Rebuilt, RebuiltTable, RepairEffect, RepairResult, Repairs, Sample, Trial, TrialRequest, Verb, Verification,
};
pub use config::{Browsable, EngineSettings, Expectation, HookStatus, Setup, Source};
pub use inspect::{
    DatasetReport, Explanation, Extent, FileReport, Finding, Part, PartColumn, Preview, RejectReport, ReportFilter,
    Reports, SchemaVersion, Scripts, SinkStatus, SourceStatus, Survey, SurveyedTable, check, ddl, explain,
    parse_time_option, preview, survey,
};
pub use landfall_ledger::{Activity, EventKind, FileQuery, FileRecord, FileState, Position, StoredAlert, Tidying};
pub use observe::{
    FailedFile, FirstReject, Health, LaneHealth, LaneSummary, Progress, RunningLoad, SourceHealth, Warnings,
};
pub use runtime::{Daemon, Engine};
pub use support::Shutdown;
