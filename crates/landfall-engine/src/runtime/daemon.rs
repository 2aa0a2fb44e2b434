//! Running until told to stop: a task per source that scans and tidies, and a task per lane that loads.
//!
//! A new config starts a new generation of those tasks at once. The old one claims nothing more, but finishes the
//! loads that it has, however long they take: the two are to each other what replicas are.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use landfall_core::{Error, Result};
use landfall_ledger::{Lane, Ledger, RunMode};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::JoinSet,
    time::Instant,
};

use super::{
    engine::Engine,
    lane::{LaneWorker, PAUSE_POLL},
};
use crate::{
    config::{Schedule, Setup, Source},
    discover::{Alarm, Watcher},
    observe::keep_alerting,
    support::{Shutdown, blocking},
};

/// A lane looks after its tables this long after the start, which so stays cheap, and from then on at this interval.
const FIRST_UPKEEP: Duration = Duration::from_secs(600);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(6 * 3600);
const TIDY_RETRY: Duration = Duration::from_secs(1);
/// A scan waits this long after a file event, since events come in bursts and one scan can serve them all.
const EVENT_PAUSE: Duration = Duration::from_millis(20);

/// The engine of the latest valid config.
#[derive(Clone)]
pub(crate) struct Generation {
    pub engine: Arc<Engine>,
    /// Why a later config was not taken.
    pub config_error: Option<String>,
}

pub struct Daemon {
    /// This stops the whole daemon. Each generation has a child of it, which a reload stops.
    pub(crate) shutdown: Shutdown,
    pub(crate) current: watch::Sender<Generation>,
    /// Reports have connections of their own, so that a page does not wait behind loads.
    pub(crate) reader: Ledger,
}

impl Daemon {
    /// Opens the state database. Sources and sinks are not touched before it runs.
    pub async fn start(setup: Setup, shutdown: Shutdown) -> Result<Self> {
        let ledger = Ledger::open(&setup.state).await?;
        let reader = Ledger::open_to_read(&setup.state).await?;
        let engine = Engine::on(ledger, setup, shutdown.child())?;
        let current = watch::Sender::new(Generation { engine, config_error: None });
        Ok(Self { shutdown, current, reader })
    }

    /// Scans and loads until a shutdown is requested, under the latest valid config that `reloads` brings.
    pub fn run(self, reloads: mpsc::Receiver<Result<Setup>>) -> BoxFuture<'static, Result<()>> {
        Box::pin(self.run_generations(reloads))
    }

    async fn run_generations(self, mut reloads: mpsc::Receiver<Result<Setup>>) -> Result<()> {
        let Self { shutdown, current, reader } = self;
        let mut engine = current.borrow().engine.clone();
        let alarm = Alarm::start(engine.sources.len()).await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(engine.clone().serve(alarm.clone()));
        let latest = current.subscribe();
        tasks.spawn(keep_alerting(move || latest.borrow().engine.alerter.clone(), shutdown.clone()));
        tracing::info!(sources = engine.sources.len(), workers = engine.workers.count(), "started");

        let grace = engine.shutdown_grace;
        let all_ended = async {
            loop {
                tokio::select! {
                    Some(setup) = reloads.recv(), if !shutdown.stopping.is_cancelled() => match setup {
                        Ok(setup) => {
                            engine.shutdown.stopping.cancel();
                            engine = engine.generation(setup, shutdown.child());
                            tasks.spawn(engine.clone().serve(alarm.clone()));
                            current.send_replace(Generation { engine: engine.clone(), config_error: None });
                            tracing::info!(sources = engine.sources.len(), "the config was reloaded");
                        }
                        Err(error) => {
                            current.send_modify(|current| current.config_error = Some(error.to_string()));
                            tracing::error!(%error, "the config was not reloaded, and the old one stays");
                        }
                    },
                    ended = tasks.join_next() => match ended {
                        Some(ended) => ended.map_err(Error::transient)??,
                        None => break,
                    }
                }
            }
            // A download may outlive its load, and its server may not give the file again.
            for source in &engine.sources {
                source.place.finish_downloads().await;
            }
            reader.close().await;
            engine.ledger.close().await;
            Ok(())
        };
        match shutdown.limit(grace, all_ended).await {
            Some(ended) => ended.inspect(|()| tracing::info!("stopped")),
            None => {
                tracing::warn!("stopped with work unfinished, which the next start will settle");
                Ok(())
            }
        }
    }
}

impl Engine {
    async fn serve(self: Arc<Self>, alarm: Alarm) -> Result<()> {
        for source in &self.sources {
            self.tally.metrics.introduce(source);
            source.join_replicas(&self.shared_config, &self.ledger);
        }
        let hints: Vec<_> = self.sources.iter().cloned().zip(self.scan_bells.iter().cloned()).collect();
        let watched: Vec<_> =
            hints.iter().filter(|(source, _)| matches!(source.schedule, Schedule::Watch)).cloned().collect();
        let watcher = (!watched.is_empty()).then(|| Arc::new(Watcher::new(watched)));

        let mut tasks = JoinSet::new();
        let mut wakers = HashMap::new();
        for (source, hint) in hints {
            let mut lanes = Vec::new();
            let worked = Arc::new(Notify::new());
            for worker in LaneWorker::for_source(&self, &source) {
                let wake = Arc::new(Notify::new());
                lanes.push(wake.clone());
                wakers.insert(worker.lane.clone(), wake.clone());
                tasks.spawn(keep_loading(worker, wake, worked.clone()));
            }
            let watcher = if matches!(source.schedule, Schedule::Watch) { watcher.clone() } else { None };
            tasks.spawn(
                SourceTask { engine: self.clone(), source, alarm: alarm.clone(), watcher, hint, lanes, worked }.run(),
            );
        }
        tasks.spawn(self.clone().wake_busy_lanes(wakers));
        let engine = self.clone();
        tasks.spawn(async move { engine.keep_calling_hooks().await });
        // A task that has panicked would leave its source unserved in silence. Better that a supervisor restarts us.
        while tasks.join_next().await.transpose().map_err(Error::transient)?.is_some() {}
        self.shutdown.stopping.cancelled().await;
        self.close_sinks().await;
        Ok(())
    }

    /// Other replicas and commands queue files, and let leases lapse, without waking this one's lanes.
    async fn wake_busy_lanes(self: Arc<Self>, wakers: HashMap<Lane, Arc<Notify>>) {
        let mut rest = Duration::ZERO;
        while self.shutdown.stopping.run_until_cancelled(tokio::time::sleep(rest)).await.is_some() {
            let started = Instant::now();
            // Scans and loads report a state database that is down.
            let busy = self.ledger.busy_lanes().await.unwrap_or_default();
            busy.iter().filter_map(|lane| wakers.get(lane)).for_each(|waker| waker.notify_one());
            // The pause grows with the query's time, since a large backlog slows the query and keeps the lanes awake
            // anyway.
            rest = (20 * started.elapsed()).max(self.ledger.lease() / 15).min(self.ledger.lease());
        }
    }
}

async fn keep_loading(mut worker: LaneWorker, wake: Arc<Notify>, worked: Arc<Notify>) {
    let stopping = worker.engine.shutdown.stopping.clone();
    let mut upkeep_at = Instant::now() + FIRST_UPKEEP;
    while !stopping.is_cancelled() {
        if Instant::now() >= upkeep_at {
            if let Err(error) = Box::pin(worker.keep_up()).await {
                let source = &worker.source.name;
                let sink = &worker.lane.sink;
                tracing::warn!(source, sink, %error, "the tables were not looked after, and will be tried again");
            }
            upkeep_at = Instant::now() + UPKEEP_INTERVAL;
        }
        let wait = worker.advance(RunMode::Daemon).await.unwrap_or(Duration::MAX);
        worked.notify_one();
        if wait.is_zero() {
            stopping.run_until_cancelled(worker.engine.archiver().sweep_downloads(&worker.source)).await;
        } else {
            tokio::select! {
                () = tokio::time::sleep(wait) => {}
                () = tokio::time::sleep_until(upkeep_at) => {}
                () = wake.notified(), if !worker.is_backing_off() => {}
                () = stopping.cancelled() => {}
            }
        }
    }
}

/// One source's scans and tidying. They are done one after another by one task, and so never overlap.
struct SourceTask {
    engine: Arc<Engine>,
    source: Arc<Source>,
    alarm: Alarm,
    watcher: Option<Arc<Watcher>>,
    hint: Arc<Notify>,
    lanes: Vec<Arc<Notify>>,
    /// The lanes ring this after their work, since files may be due for tidying.
    worked: Arc<Notify>,
}

impl SourceTask {
    async fn run(self) {
        let schedule = &self.source.schedule;
        let stopping = &self.engine.shutdown.stopping;
        let first = match schedule {
            // A time that passed while no daemon ran is due now. If the ledger cannot say, scanning does no harm.
            Schedule::Cron(..) => self.engine.ledger.schedule_start(&self.source.id).await.ok(),
            Schedule::Every(_) | Schedule::Watch => None,
        };
        let due = first.and_then(|start| schedule.next_after(start)).unwrap_or_else(Utc::now);
        let mut alarm = Box::pin(self.alarm.wait_until(due));
        let mut last_error = None;
        let mut rested_at = Instant::now();
        let mut hinted_at = None;
        let mut tidy_at = None;
        loop {
            let is_scheduled = tokio::select! {
                () = stopping.cancelled() => return,
                () = &mut alarm => Some(true),
                () = self.hint.notified(), if hinted_at.is_none() => {
                    hinted_at = Some(Instant::now());
                    continue;
                }
                () = tokio::time::sleep_until(rested_at.max(hinted_at.unwrap_or(rested_at) + EVENT_PAUSE)), if hinted_at.is_some() => Some(false),
                () = self.worked.notified(), if self.source.tidying.is_on() || self.source.place.keeps_downloads() => None,
                () = tokio::time::sleep_until(tidy_at.unwrap_or(rested_at)), if tidy_at.is_some() => None,
            };
            let Some(last_scan) = stopping.run_until_cancelled(self.wait_while_paused()).await else { return };
            let Some(is_scheduled) = is_scheduled else {
                tidy_at = Box::pin(self.tidy()).await.map(|wait| Instant::now() + wait.max(TIDY_RETRY));
                continue;
            };
            let started_at = Utc::now();
            let started = Instant::now();
            hinted_at = None;
            if is_scheduled {
                self.watch().await;
            }
            // Boxed, so that a source at rest does not hold the memory of a scan.
            Box::pin(self.scan(last_scan, &mut last_error)).await;
            // Tidying follows each scan, since a file that has landed before may have come back, and needs no load.
            self.worked.notify_one();
            // A busy folder may take up half of the time with scans, and no more.
            rested_at = Instant::now() + started.elapsed();
            if is_scheduled {
                let Some(due) = schedule.next_scan(started_at, last_error.is_some().then(Utc::now)) else { return };
                alarm.set(self.alarm.wait_until(due));
            }
        }
    }

    /// Waits until the source is not paused, and returns the time of its last scan by any replica.
    async fn wait_while_paused(&self) -> Result<Option<DateTime<Utc>>> {
        loop {
            let report = self.engine.ledger.source_report(&self.source.id).await?;
            if !report.is_paused {
                return Ok(report.scanned_at);
            }
            tokio::time::sleep(PAUSE_POLL).await;
        }
    }

    /// Tidies the files that are due, and returns the time until a postponed one should be tried again.
    async fn tidy(&self) -> Option<Duration> {
        let engine = &self.engine;
        let source = &self.source;
        let outcome = async {
            match engine.archiver().tidy(source).await? {
                false => Ok(Some(Duration::ZERO)),
                true if source.tidying.is_on() => engine.ledger.next_tidying(&source.id).await,
                true => Ok(None),
            }
        };
        // An error sets no timer, since the next load or scan starts the tidying again.
        outcome
            .await
            .inspect_err(|error| tracing::warn!(source = source.name, %error, "could not tidy"))
            .unwrap_or(None)
    }

    async fn watch(&self) {
        let Some(watcher) = self.watcher.clone() else { return };
        let source = self.source.clone();
        if let Err(error) = blocking(move || watcher.watch(&source)).await.flatten() {
            tracing::warn!(source = self.source.name, %error, "cannot watch for file events; scanning each minute");
        }
    }

    /// Scans the source, or waits for the scan of the replica that has the lease. That replica may be dead, so its scan
    /// stands in for ours only once it has ended.
    async fn scan_or_see_scanned(&self, before: Option<DateTime<Utc>>, on_new: impl Fn()) -> Result<()> {
        let Engine { ledger, shutdown, .. } = &*self.engine;
        let source = &self.source;
        while self.engine.scanner().scan(source, &on_new).await?.is_none() {
            let rest = shutdown.stopping.run_until_cancelled(tokio::time::sleep(ledger.lease() / 10)).await;
            if rest.is_none() || ledger.source_report(&source.id).await?.scanned_at != before {
                on_new();
                break;
            }
        }
        Ok(())
    }

    async fn scan(&self, last_scan: Result<Option<DateTime<Utc>>>, last_error: &mut Option<Error>) {
        let wake_lanes = || self.lanes.iter().for_each(|lane| lane.notify_one());
        let scanned = async { self.scan_or_see_scanned(last_scan?, wake_lanes).await };
        let source = &self.source.name;
        let error = scanned.await.err();
        match &error {
            _ if error == *last_error => {}
            Some(error) => tracing::error!(source, %error, "the scan failed, and will be tried again"),
            None => tracing::info!(source, "scans work again"),
        }
        *last_error = error;
    }
}
