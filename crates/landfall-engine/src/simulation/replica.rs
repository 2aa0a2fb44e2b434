//! One Landfall process. It does what a daemon's tasks do, one turn at a time.

use std::{path::Path, sync::Arc, time::Duration};

use landfall_core::options::from_value;
use landfall_ledger::{Ledger, RunMode};
use landfall_sink::Sink;
use serde_json::json;

use super::{sender::Habit, sink::MemorySink};
use crate::{
    config::Setup,
    runtime::{Engine, LaneWorker},
    support::Shutdown,
};

/// The folder that the source reads, below the run's own.
pub const INBOX: &str = "inbox";

/// Makes the config of every replica: one source in `folder`, which loads into `sink`.
pub fn setup(folder: &Path, habit: Habit, sink: &MemorySink) -> Setup {
    let config = json!({
        "runtime": {"workers": 1},
        "sinks": {"memory": {"type": "sqlite", "url": "sqlite://unused.db"}},
        "sources": {"shop": {
            "url": INBOX,
            "sinks": ["memory"],
            "settle": "0s",
            "max_rejects": 1000,
            "on_change": if habit == Habit::Replaces { "replace" } else { "auto" },
            "format": {"type": "delimited", "delimiter": ",", "header": true},
        }},
    });
    let mut setup = Setup::resolve(from_value(&config).unwrap(), folder, &[]).unwrap();
    // No config can name a sink in memory, so it takes the place of one that has not been opened.
    setup.sinks.insert("memory".into(), Sink::Tables(Arc::new(sink.clone())));
    setup
}

pub struct Replica {
    pub worker: LaneWorker,
}

impl Replica {
    pub fn start(ledger: &Ledger, setup: &Setup, shutdown: &Shutdown) -> Self {
        let engine = Engine::on(ledger.clone(), setup.clone(), shutdown.clone()).unwrap();
        Self { worker: LaneWorker::for_source(&engine, &engine.sources[0]).remove(0) }
    }

    /// Scans the source, and returns whether all of it was listed.
    pub async fn scan(&self) -> bool {
        let scanned = self.worker.engine.scanner().scan(&self.worker.source, || ()).await;
        matches!(scanned, Ok(Some(_)))
    }

    /// Does what is due in the lane. Returns the time until something else is, unless nothing is left.
    pub async fn advance(&mut self) -> Option<Duration> {
        self.worker.advance(RunMode::Daemon).await
    }
}
