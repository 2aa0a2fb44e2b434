//! How the sources and the daemon stand, as the console and the gauges show it.

use chrono::{DateTime, Utc};
use landfall_ledger::Activity;
use schemars::JsonSchema;
use serde::Serialize;

use super::running::RunningLoad;
use crate::config::{Expectation, HookStatus};

/// A source's health is the worst of these states that applies to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// The source's last scan failed, or loading into a sink has stopped.
    Down,
    /// A file is failed, or cannot be read, moved or deleted, or a hook of `on_load` fails.
    Failing,
    Late,
    Paused,
    Ok,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SourceHealth {
    #[serde(rename = "source")]
    pub name: String,
    pub health: Health,
    pub location: String,
    pub schedule: String,
    pub paused: bool,
    pub last_scan: Option<DateTime<Utc>>,
    pub last_good_scan: Option<DateTime<Utc>>,
    pub next_scan: Option<DateTime<Utc>>,
    /// Why the last scan failed.
    pub error: Option<String>,
    /// Why files have yet to be moved or deleted.
    pub tidy_error: Option<String>,
    pub expect: Option<Expectation>,
    pub sinks: Vec<LaneHealth>,
    /// The running loads of the replica that answers.
    pub running: Vec<RunningLoad>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LaneHealth {
    pub sink: String,
    /// Why loading has stopped.
    pub error: Option<String>,
    /// This names a file that keeps being tried again, and gives the reason.
    pub retry_error: Option<String>,
    /// This counts the files that are waiting, queued or loading.
    pub backlog: u64,
    /// The oldest file of the backlog was seen at this time.
    pub waiting_since: Option<DateTime<Utc>>,
    pub failed: u64,
    pub last_load: Option<DateTime<Utc>>,
    /// This counts what has landed lately, which for the API means from the hour of `since` on, or in the last 24 hours.
    pub recent: Activity,
    /// This is null if the source has no hook.
    pub on_load: Option<HookStatus>,
}

impl LaneHealth {
    pub fn hook_error(&self) -> Option<&str> {
        self.on_load.as_ref()?.error.as_deref()
    }
}

impl SourceHealth {
    /// Adds a count up over the source's sinks.
    pub fn total(&self, of: impl Fn(&LaneHealth) -> u64) -> u64 {
        self.sinks.iter().map(of).sum()
    }
}

/// What is wrong with the daemon as a whole.
#[derive(Debug)]
pub struct Warnings {
    /// Why the config on disk is not the one in use.
    pub config_error: Option<String>,
    pub unsent_alerts: u64,
    pub alert_error: Option<String>,
}
