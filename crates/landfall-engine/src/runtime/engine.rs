//! What the tasks of one config share, and the narrow views of it that the lower folders take.

use std::{sync::Arc, time::Duration};

use landfall_core::Result;
use landfall_ledger::Ledger;
use landfall_sink::Sink;
use tokio::sync::{Notify, Semaphore};

use super::{hooks::COMMANDS_AT_ONCE, quarantine::Quarantine};
use crate::{
    archive::Archiver,
    config::{Setup, SharedConfig, Source},
    discover::{Intake, Scanner},
    observe::{Alerter, Progress, Running, Tally},
    receipts::{Destination, Destinations},
    support::{Shutdown, Workers},
};

/// Loads and scans mostly wait, so a few more run than there are workers. Memory sets the upper bound.
fn at_once(workers: &Workers) -> usize {
    (workers.count() + 2).clamp(4, 8)
}

fn destinations(setup: &Setup, workers: &Workers, ledger: &Ledger, tally: &Arc<Tally>) -> Destinations {
    let destination = |(name, sink): (&String, &Sink)| {
        let turns = if sink.capabilities().one_writer { 1 } else { at_once(workers) / 2 };
        (name.clone(), Arc::new(Destination::new(name, sink, turns, ledger, setup, tally)))
    };
    setup.sinks.iter().map(destination).collect()
}

fn alerter(setup: &Setup, ledger: &Ledger, shutdown: &Shutdown) -> Arc<Alerter> {
    Arc::new(Alerter {
        ledger: ledger.clone(),
        sources: setup.sources.clone(),
        alerting: setup.alerting.clone(),
        shutdown: shutdown.clone(),
    })
}

fn scan_bells(sources: &[Arc<Source>]) -> Vec<Arc<Notify>> {
    sources.iter().map(|_| Arc::default()).collect()
}

/// Scans sources and loads their files.
pub struct Engine {
    pub(crate) ledger: Ledger,
    pub(crate) sources: Vec<Arc<Source>>,
    /// Each source has a bell, which file events and operators ring for a scan out of turn.
    pub(crate) scan_bells: Vec<Arc<Notify>>,
    pub(crate) shared_config: Arc<SharedConfig>,
    pub(crate) alerter: Arc<Alerter>,
    pub(crate) destinations: Destinations,
    pub(crate) workers: Workers,
    /// Lanes queue for these slots, and hold one for a single load, so that a backlog cannot starve another source.
    pub(crate) load_slots: Arc<Semaphore>,
    pub(crate) scan_slots: Arc<Semaphore>,
    /// Each running command of `on_load` holds one of these slots.
    pub(super) command_slots: Arc<Semaphore>,
    pub(crate) quarantine: Arc<Quarantine>,
    pub(crate) shutdown: Shutdown,
    pub(crate) shutdown_grace: Duration,
    pub(crate) tally: Arc<Tally>,
    pub(crate) progress: Arc<Progress>,
    pub(crate) running: Arc<Running>,
}

impl Engine {
    /// Opens the state database. Sources and sinks are not touched before the engine runs.
    pub async fn start(setup: Setup, shutdown: Shutdown) -> Result<Arc<Self>> {
        Self::on(Ledger::open(&setup.state).await?, setup, shutdown)
    }

    pub(crate) fn on(ledger: Ledger, setup: Setup, shutdown: Shutdown) -> Result<Arc<Self>> {
        let workers = Workers::start(setup.runtime.workers, setup.runtime.memory_bytes)?;
        let tally = Arc::new(Tally::new(Arc::default()));
        Ok(Arc::new(Self {
            alerter: alerter(&setup, &ledger, &shutdown),
            destinations: destinations(&setup, &workers, &ledger, &tally),
            scan_bells: scan_bells(&setup.sources),
            sources: setup.sources,
            shared_config: setup.shared_config,
            ledger,
            load_slots: Semaphore::new(at_once(&workers)).into(),
            scan_slots: Semaphore::new(at_once(&workers)).into(),
            command_slots: Semaphore::new(COMMANDS_AT_ONCE).into(),
            quarantine: Arc::default(),
            workers,
            shutdown,
            shutdown_grace: setup.runtime.shutdown_grace,
            tally,
            progress: Arc::default(),
            running: Arc::default(),
        }))
    }

    /// Makes an engine that shares this one's state and resources, and has the sources and sinks of `setup`.
    pub(crate) fn generation(&self, setup: Setup, shutdown: Shutdown) -> Arc<Self> {
        let tally = Arc::new(Tally::new(self.tally.metrics.clone()));
        Arc::new(Self {
            alerter: alerter(&setup, &self.ledger, &shutdown),
            destinations: destinations(&setup, &self.workers, &self.ledger, &tally),
            ledger: self.ledger.clone(),
            scan_bells: scan_bells(&setup.sources),
            sources: setup.sources,
            shared_config: setup.shared_config,
            workers: self.workers.clone(),
            load_slots: self.load_slots.clone(),
            scan_slots: self.scan_slots.clone(),
            command_slots: self.command_slots.clone(),
            quarantine: self.quarantine.clone(),
            shutdown,
            shutdown_grace: self.shutdown_grace,
            tally,
            progress: self.progress.clone(),
            running: self.running.clone(),
        })
    }

    /// Makes an engine that shares this one's resources, and has `destination` as its only sink, with that one's `ledger`.
    pub(crate) fn with_only(&self, destination: Destination, ledger: Ledger) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            destinations: [(destination.name.clone(), Arc::new(destination))].into(),
            sources: self.sources.clone(),
            scan_bells: self.scan_bells.clone(),
            shared_config: self.shared_config.clone(),
            alerter: self.alerter.clone(),
            workers: self.workers.clone(),
            load_slots: self.load_slots.clone(),
            scan_slots: self.scan_slots.clone(),
            command_slots: self.command_slots.clone(),
            quarantine: self.quarantine.clone(),
            shutdown: self.shutdown.clone(),
            shutdown_grace: self.shutdown_grace,
            tally: self.tally.clone(),
            progress: self.progress.clone(),
            running: self.running.clone(),
        })
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    pub(crate) fn intake(&self) -> Intake<'_> {
        Intake { ledger: &self.ledger, destinations: &self.destinations, tally: &self.tally }
    }

    pub(crate) fn scanner(&self) -> Scanner<'_> {
        Scanner {
            intake: self.intake(),
            slots: &self.scan_slots,
            share_bytes: self.workers.share_bytes(),
            shutdown: &self.shutdown,
        }
    }

    pub(crate) fn archiver(&self) -> Archiver<'_> {
        Archiver {
            ledger: &self.ledger,
            destinations: &self.destinations,
            all_sources: &self.shared_config.sources,
            metrics: &self.tally.metrics,
            shutdown: &self.shutdown,
        }
    }

    pub(crate) async fn close(&self) {
        self.close_sinks().await;
        self.ledger.close().await;
    }

    pub(crate) async fn close_sinks(&self) {
        for destination in self.destinations.values() {
            destination.sink.close().await;
        }
    }
}
