//! Reports the engine's work through log lines, summaries, progress, metrics and alerts. The folders that do the work
//! call this one, and it never calls them.
//!
//! It may import `support` and `config`.

mod alerts;
mod health;
mod metrics;
mod progress;
mod running;
mod summary;

pub(crate) use self::{
    alerts::{Alerter, keep_alerting},
    metrics::{Metrics, Stage},
    progress::Meter,
    running::Running,
    summary::Tally,
};
pub use self::{
    health::{Health, LaneHealth, SourceHealth, Warnings},
    progress::Progress,
    running::RunningLoad,
    summary::{FailedFile, FirstReject, LaneSummary},
};
