//! One pass: scan every source now, load what is there, and stop.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use futures::future::{BoxFuture, join_all};
use landfall_core::{Error, Reject, Result};
use landfall_ledger::{FileFilter, FileState, RunMode};
use tokio::task::JoinError;

use super::{engine::Engine, lane::LaneWorker};
use crate::{
    archive::Look,
    config::Source,
    observe::{FirstReject, LaneSummary},
    support::blocking,
};

/// How often to look whether another replica has finished its scan or its load.
const POLL: Duration = Duration::from_millis(200);

/// The summary gives this many causes of rejects, from the first rejects of this many files.
const CAUSES_MAX: usize = 5;
const FILES_SEARCHED_MAX: usize = 20;
const REJECTS_SEARCHED_MAX: usize = 1000;

/// A source whose files have been loaded.
struct Drained {
    summaries: Vec<LaneSummary>,
    /// The scan gave this number of files, or failed. It is `None` if the source is paused.
    scanned: Option<Result<u64>>,
}

impl Engine {
    /// Scans, loads and tidies every source once, and returns what happened in each lane.
    pub fn run_once(self: Arc<Self>) -> BoxFuture<'static, Result<Vec<LaneSummary>>> {
        Box::pin(self.run_pass())
    }

    async fn run_pass(self: Arc<Self>) -> Result<Vec<LaneSummary>> {
        let pass = async {
            let mut summaries = self.drain_and_tidy().await.map(|by_source| by_source.concat());
            if let Ok(summaries) = &mut summaries {
                Box::pin(self.call_hooks_once(summaries)).await;
            }
            // Without a webhook, alerts are only for the console, which never sees a ledger in memory.
            if !self.shared_config.is_one_pass || self.alerter.alerting.webhook.is_some() {
                self.alerter.alert_once().await;
            }
            self.close().await;
            summaries.map_err(Error::transient)
        };
        let cut_short = || Err(Error::transient("stopped with work unfinished, which the next run will settle"));
        self.shutdown.limit(self.shutdown_grace, pass).await.unwrap_or_else(cut_short)
    }

    /// Tidying comes after all the loading, since a source may have to wait for another that takes its files.
    async fn drain_and_tidy(self: &Arc<Self>) -> Result<Vec<Vec<LaneSummary>>, JoinError> {
        let look = Arc::new(Look::at_everything());
        let draining = self.sources.iter().map(|source| tokio::spawn(self.clone().drain_source(source.clone())));
        let drained = join_all(draining).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        let finishing =
            self.sources.iter().zip(drained).map(|(source, drained)| {
                tokio::spawn(self.clone().finish_source(source.clone(), drained, look.clone()))
            });
        join_all(finishing).await.into_iter().collect()
    }

    async fn drain_source(self: Arc<Self>, source: Arc<Source>) -> Drained {
        if self.ledger.source_report(&source.id).await.is_ok_and(|report| report.is_paused) {
            let summaries = source.sinks.iter().map(|sink| self.tally.summary(&source, sink));
            let summaries = summaries.map(|summary| LaneSummary { paused: true, ..summary }).collect();
            return Drained { summaries, scanned: None };
        }
        source.join_replicas(&self.shared_config, &self.ledger);
        let scanned = self.scan_once(&source).await;
        // With nothing to load, a sink is not even created.
        let has_files = scanned.as_ref().is_ok_and(|files| *files > 0);
        let mut queued = BTreeSet::new();
        let began = Utc::now();
        loop {
            let workers = LaneWorker::for_source(&self, &source);
            let summaries = join_all(workers.into_iter().map(|worker| drain(worker, has_files, began))).await;
            // The copies of several versions of one path are queued one after another.
            let next = source.copies_to_queue(&self.ledger).await.unwrap_or_default();
            if next.is_empty() || next == queued || self.shutdown.stopping.is_cancelled() {
                return Drained { summaries, scanned: Some(scanned) };
            }
            queued = next;
            // The copies are queued even if the server cannot be listed, which is then logged.
            let _ = self.scan_once(&source).await;
        }
    }

    async fn scan_once(&self, source: &Source) -> Result<u64> {
        let scanned = loop {
            match self.scanner().scan(source, || ()).await.transpose() {
                Some(scanned) => break scanned,
                None if self.shutdown.stopping.is_cancelled() => {
                    break Err(Error::transient("stopped before the scan ended"));
                }
                None => tokio::time::sleep(POLL).await,
            }
        };
        scanned.inspect_err(|error| tracing::error!(source = source.name, %error, "the scan failed"))
    }

    async fn finish_source(
        self: Arc<Self>,
        source: Arc<Source>,
        Drained { mut summaries, scanned }: Drained,
        look: Arc<Look>,
    ) -> Vec<LaneSummary> {
        let Some(scanned) = scanned else { return summaries };
        source.place.finish_downloads().await;
        let tidied = self.tidy_once(&source).await;
        self.archiver().sweep_downloads(&source).await;
        if self.shared_config.is_one_pass {
            source.warn_of_sole_copies(&look).await;
        }
        let untidy = if scanned.is_ok() { tidied.err() } else { None };
        summaries.iter_mut().take(1).for_each(|summary| summary.errors.extend(untidy.as_ref().map(Error::to_string)));
        for summary in &mut summaries {
            match &scanned {
                Ok(files) => summary.files_found = *files,
                Err(error) => summary.errors.insert(0, error.to_string()),
            }
        }
        summaries
    }

    async fn tidy_once(&self, source: &Arc<Source>) -> Result<()> {
        if !source.tidying.is_on() {
            return Ok(());
        }
        self.ledger.forget_tidying_back_offs(&source.id).await?;
        while !self.archiver().tidy(source).await? && !self.shutdown.stopping.is_cancelled() {
            tokio::time::sleep(POLL).await;
        }
        source.tidying_trouble(&self.ledger).await?.map_or(Ok(()), |trouble| Err(Error::transient(trouble)))
    }
}

async fn drain(mut worker: LaneWorker, has_files: bool, began: DateTime<Utc>) -> LaneSummary {
    let engine = worker.engine.clone();
    let lane = worker.lane.clone();
    let stopping = &engine.shutdown.stopping;
    let is_idle =
        !has_files && engine.ledger.lane_report(&lane, None).await.is_ok_and(|report| report.files.is_empty());
    while !is_idle
        && !stopping.is_cancelled()
        && let Some(wait) = worker.advance(RunMode::Once).await
    {
        if !wait.is_zero() {
            let wait = if worker.is_backing_off() { wait } else { wait.min(POLL) };
            stopping.run_until_cancelled(tokio::time::sleep(wait)).await;
        } else {
            engine.archiver().sweep_downloads(&worker.source).await;
        }
    }
    let mut summary = engine.tally.summary(&worker.source, &lane.sink);
    summary.errors.extend(worker.lane_error.take().map(|error| error.to_string()));
    let first_rejects = add_first_rejects(&worker, began, &mut summary).await;
    if let Err(error) = first_rejects.and(add_what_is_left(&worker, &mut summary).await) {
        summary.errors.push(error.to_string());
    }
    summary
}

async fn add_first_rejects(worker: &LaneWorker, since: DateTime<Utc>, summary: &mut LaneSummary) -> Result<()> {
    if summary.rows_rejected == 0 {
        return Ok(());
    }
    let ledger = &worker.engine.ledger;
    let filter = FileFilter { states: vec![FileState::Loaded], since: Some(since), with_rejects: true };
    let is_alike = |a: &Reject, b: &Reject| a.code == b.code && a.column_name == b.column_name;
    for file in ledger.files(&worker.lane, &filter, None).await?.iter().take(FILES_SEARCHED_MAX) {
        for reject in ledger.rejects(file, 0, REJECTS_SEARCHED_MAX).await? {
            let firsts = &mut summary.rejects;
            if firsts.len() < CAUSES_MAX && !firsts.iter().any(|first| is_alike(&first.reject, &reject)) {
                firsts.push(FirstReject { path: worker.source.relative(&file.version).to_owned(), reject });
            }
        }
    }
    Ok(())
}

async fn add_what_is_left(worker: &LaneWorker, summary: &mut LaneSummary) -> Result<()> {
    let ledger = &worker.engine.ledger;
    let files = ledger.lane_report(&worker.lane, None).await?.files;
    let unfinished: u64 = files.iter().filter(|(state, _)| state.is_unfinished()).map(|(_, count)| count).sum();
    summary.files_held = ledger.count_held(&worker.lane).await?;
    summary.files_left = unfinished.saturating_sub(summary.files_held);
    summary.files_failed_earlier =
        files.get(&FileState::Failed).map_or(0, |all| all.saturating_sub(summary.files_failed));
    if summary.files_left > 0 && summary.errors.is_empty() {
        let filter = FileFilter { states: vec![FileState::Waiting, FileState::Queued], ..FileFilter::default() };
        for file in ledger.files(&worker.lane, &filter, None).await?.iter().filter(|file| !file.is_held).take(5) {
            let source = worker.source.clone();
            let version = file.version.clone();
            let is_open = blocking(move || source.is_being_written(&version)).await?;
            let waiting = if is_open { "a program has it open for writing" } else { "not loaded yet" };
            let why = file.error.as_deref().unwrap_or(waiting);
            summary.errors.push(format!("{}: {why}", worker.source.relative(&file.version)));
        }
    }
    Ok(())
}
