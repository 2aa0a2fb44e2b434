//! Sources, schedules, scans, loads and recovery, and each thing that an operator can ask for.

mod actions;
mod alerts;
mod change;
mod check;
mod control;
mod daemon;
mod datasets;
mod engine;
mod expect;
mod explain;
mod glance;
mod journal;
mod lane;
mod listing;
mod live;
mod load;
mod metrics;
mod once;
mod preview;
mod reading;
mod records;
mod recovery;
mod report;
mod running;
mod scan;
mod schedule;
mod setup;
mod sidecar;
mod source;
mod summary;
mod threshold;
mod tidy;
mod workers;

pub use actions::{Actions, Choice, Deed, Discrepancy, Effect, Verb, Verification};
pub use check::{Finding, check};
pub use daemon::Daemon;
pub use datasets::{DatasetReport, SchemaVersion, Scripts, Survey, SurveyedTable, ddl, survey};
pub use engine::{Engine, Shutdown};
pub use expect::Expectation;
pub use explain::{Explanation, explain};
pub use glance::Extent;
pub use landfall_ledger::{Activity, EventKind, FileQuery, FileRecord, FileState, Position, StoredAlert, Tidying};
pub use live::{
    Browsable, Browsed, FileDetail, Health, LaneHealth, Live, Page, Sample, SourceHealth, Trial, TrialRequest, Warnings,
};
pub use preview::{Part, PartColumn, Preview, preview};
pub use reading::Progress;
pub use records::{FileReport, RejectReport};
pub use report::{Narrowing, Reports, SinkStatus, SourceStatus};
pub use running::RunningLoad;
pub use setup::Setup;
pub use source::Source;
pub use summary::{FailedFile, FirstReject, LaneSummary};
