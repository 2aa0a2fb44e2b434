use std::{collections::BTreeMap, sync::Arc, time::Duration};

use landfall_core::{Error, Result};
use landfall_ledger::Ledger;
use landfall_sink::Sink;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::{
    Progress, Setup, Source, alerts::Alerting, journal::LedgerJournal, running::Running, source::Surroundings,
    summary::Tally, workers::Workers,
};

/// Asks a running engine to stop.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    pub(crate) stopping: CancellationToken,
    pub(crate) abandoning: CancellationToken,
}

impl Shutdown {
    /// The first request lets running loads finish within the grace time. A second gives them up at once.
    pub fn request(&self) {
        if self.stopping.is_cancelled() {
            self.abandoning.cancel();
        }
        self.stopping.cancel();
    }

    /// Ends once a stop has been asked for.
    pub async fn requested(&self) {
        self.stopping.cancelled().await;
    }

    /// One that stops with this one, and can also be stopped alone.
    fn child(&self) -> Self {
        Self { stopping: self.stopping.child_token(), abandoning: self.abandoning.clone() }
    }

    /// Runs `work` to its end or, once a stop has been asked for, until the grace time is up.
    pub(crate) async fn limit<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Option<T> {
        // Giving a load up takes a moment too, and a supervisor kills at the end of the grace time.
        let margin = (grace / 4).min(Duration::from_secs(5));
        let countdown = async {
            self.stopping.cancelled().await;
            let _ = tokio::time::timeout(grace - margin, self.abandoning.cancelled()).await;
            self.abandoning.cancel();
            tokio::time::sleep(margin * 3 / 4).await;
        };
        tokio::select! {
            done = work => Some(done),
            () = countdown => None,
        }
    }
}

/// A sink, with what the lanes that lead into it share.
pub(crate) struct Destination {
    pub name: String,
    pub sink: Arc<dyn Sink>,
    /// One is held through each load. There are fewer than load slots, so a sink that hangs leaves some for the others.
    pub turns: Semaphore,
}

/// Loads and scans mostly wait, so a few more run than there are workers. Memory sets the upper bound.
fn at_once(workers: &Workers) -> usize {
    (workers.count() + 2).clamp(4, 8)
}

fn destinations(
    sinks: BTreeMap<String, Arc<dyn Sink>>,
    workers: &Workers,
    ledger: &Ledger,
) -> BTreeMap<String, Arc<Destination>> {
    let destination = |(name, sink): (String, Arc<dyn Sink>)| {
        sink.keep_receipts_in(Arc::new(LedgerJournal { ledger: ledger.clone(), sink: name.clone() }));
        let turns = Semaphore::new(if sink.manner().one_writer { 1 } else { at_once(workers) / 2 });
        (name.clone(), Arc::new(Destination { name, turns, sink }))
    };
    sinks.into_iter().map(destination).collect()
}

fn scan_bells(sources: &[Arc<Source>]) -> Vec<Arc<Notify>> {
    sources.iter().map(|_| Arc::default()).collect()
}

/// Scans sources and loads their files.
pub struct Engine {
    pub(crate) ledger: Ledger,
    pub(crate) sources: Vec<Arc<Source>>,
    /// One for each source. File events and operators ring it for a scan out of turn.
    pub(crate) scan_bells: Vec<Arc<Notify>>,
    pub(crate) surroundings: Arc<Surroundings>,
    pub(crate) alerting: Arc<Alerting>,
    pub(crate) destinations: BTreeMap<String, Arc<Destination>>,
    pub(crate) workers: Workers,
    /// Lanes queue for these in turn, one load each, so that a backlog cannot starve another source.
    pub(crate) load_slots: Arc<Semaphore>,
    pub(crate) scan_slots: Arc<Semaphore>,
    pub(crate) shutdown: Shutdown,
    pub(crate) shutdown_grace: Duration,
    pub(crate) tally: Tally,
    pub(crate) progress: Arc<Progress>,
    pub(crate) running: Arc<Running>,
}

impl Engine {
    /// Opens the state database. Sources and sinks are not touched before the engine runs.
    pub async fn start(setup: Setup, shutdown: Shutdown) -> Result<Arc<Self>> {
        Self::on(Ledger::open(&setup.state).await?, setup, shutdown)
    }

    pub(crate) fn on(ledger: Ledger, setup: Setup, shutdown: Shutdown) -> Result<Arc<Self>> {
        let workers = Workers::start(setup.runtime)?;
        Ok(Arc::new(Self {
            scan_bells: scan_bells(&setup.sources),
            sources: setup.sources,
            surroundings: setup.surroundings,
            alerting: setup.alerting,
            destinations: destinations(setup.sinks, &workers, &ledger),
            ledger,
            load_slots: Semaphore::new(at_once(&workers)).into(),
            scan_slots: Semaphore::new(at_once(&workers)).into(),
            workers,
            shutdown,
            shutdown_grace: setup.runtime.shutdown_grace,
            tally: Tally::new(Arc::default()),
            progress: Arc::default(),
            running: Arc::default(),
        }))
    }

    /// An engine that shares this one's state and resources, has the sources and sinks of `setup`, and can be stopped by
    /// itself.
    pub(crate) fn generation(&self, setup: Setup) -> Arc<Self> {
        Arc::new(Self {
            ledger: self.ledger.clone(),
            scan_bells: scan_bells(&setup.sources),
            sources: setup.sources,
            surroundings: setup.surroundings,
            alerting: setup.alerting,
            destinations: destinations(setup.sinks, &self.workers, &self.ledger),
            workers: self.workers.clone(),
            load_slots: self.load_slots.clone(),
            scan_slots: self.scan_slots.clone(),
            shutdown: self.shutdown.child(),
            shutdown_grace: self.shutdown_grace,
            tally: Tally::new(self.tally.metrics.clone()),
            progress: self.progress.clone(),
            running: self.running.clone(),
        })
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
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

    /// Runs `work`, calling `renew` often enough to keep a lease alive meanwhile. If the lease turns out to be lost,
    /// somebody else has taken the work over, so it is dropped where it stands.
    pub(crate) async fn under_lease<T, R>(
        &self,
        renew: impl Fn() -> R,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T>
    where
        R: Future<Output = Result<bool>>,
    {
        let keep_alive = async {
            loop {
                tokio::time::sleep(self.ledger.lease() / 3).await;
                match renew().await {
                    Ok(true) => {}
                    Ok(false) => return Err(Error::transient("its lease was lost, so the work was given up")),
                    Err(error) => tracing::warn!(%error, "could not renew a lease"),
                }
            }
        };
        tokio::select! {
            biased;
            done = work => done,
            lost = keep_alive => lost,
        }
    }
}
