//! The console sees and controls a running daemon through this module. Every answer costs the same however many files
//! have landed.

mod files;
mod health;
mod places;
mod trial;

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use landfall_core::{Error, FileId, Result};
use landfall_ledger::{Activity, Ledger, StoredAlert};
use tokio::{runtime::Handle, sync::watch};

pub use self::{
    files::{FileDetail, Page},
    places::BrowseResult,
    trial::{Sample, Trial, TrialRequest},
};
use super::actions::{ActionResult, Actions, Choice, Verb};
use crate::{
    config::Source,
    inspect::{DatasetReport, Explanation, Finding, ReportFilter, Reports, check_source, explain_in},
    observe::Warnings,
    runtime::{Daemon, Engine, Generation},
    support::Shutdown,
};

#[derive(Clone)]
pub struct Live {
    current: watch::Receiver<Generation>,
    /// This ledger only reads. Changes go through the engine's ledger.
    ledger: Ledger,
    shutdown: Shutdown,
}

impl Live {
    pub fn of(daemon: &Daemon) -> Self {
        Self { current: daemon.current.subscribe(), ledger: daemon.reader.clone(), shutdown: daemon.shutdown.clone() }
    }

    fn engine(&self) -> Arc<Engine> {
        self.current.borrow().engine.clone()
    }

    pub fn has_source(&self, name: &str) -> bool {
        self.source(name).is_ok()
    }

    fn source(&self, name: &str) -> Result<Arc<Source>> {
        self.sources(Some(name)).pop().ok_or_else(|| Error::setup(format!("there is no source {name:?}")))
    }

    /// Returns the named source, or all sources if none is named.
    fn sources(&self, name: Option<&str>) -> Vec<Arc<Source>> {
        self.engine().sources.iter().filter(|source| name.is_none_or(|name| source.name == name)).cloned().collect()
    }

    /// Succeeds if the daemon can take on work.
    pub async fn readiness(&self) -> Result<()> {
        if self.shutdown.stopping.is_cancelled() {
            return Err(Error::transient("stopping"));
        }
        self.ledger.ping().await
    }

    pub async fn warnings(&self) -> Result<Warnings> {
        let (unsent_alerts, alert_error) = self.ledger.unsent_alerts().await?;
        Ok(Warnings { config_error: self.current.borrow().config_error.clone(), unsent_alerts, alert_error })
    }

    /// Returns the metrics in Prometheus's text format. It answers while the state database does not, and says so.
    pub async fn metrics(&self) -> String {
        let health = async { Some((self.health(None, Utc::now()).await.ok()?, self.warnings().await.ok()?)) };
        let health = tokio::time::timeout(std::time::Duration::from_secs(5), health).await.ok().flatten();
        self.engine().tally.metrics.render(health)
    }

    /// Returns the activity of one source or all, by the start of each hour in which anything landed.
    pub async fn activity(
        &self,
        source: Option<&str>,
        since: DateTime<Utc>,
    ) -> Result<BTreeMap<DateTime<Utc>, Activity>> {
        let source = source.map(|name| self.source(name)).transpose()?;
        self.ledger.activity_by_hour(source.as_ref().map(|source| source.id.as_str()), since).await
    }

    /// Returns the latest alerts, newest first.
    pub async fn alerts(&self, limit: u64) -> Result<Vec<StoredAlert>> {
        self.ledger.recent_alerts(limit).await
    }

    pub async fn datasets(&self, source: Option<&str>) -> Result<Vec<DatasetReport>> {
        DatasetReport::all(&self.ledger, &self.sources(source)).await
    }

    /// Returns the datasets that have records of files which landed since then, with the counts of those files. Unlike
    /// the other answers, this one goes through the files.
    pub async fn datasets_since(&self, source: Option<&str>, since: DateTime<Utc>) -> Result<Vec<DatasetReport>> {
        let reports = Reports::on(self.ledger.clone(), self.sources(source), ReportFilter::since(since));
        let work = move || Handle::current().block_on(reports.datasets());
        tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
    }

    /// Explains a file. This looks at the file itself, and so is as slow as its place.
    pub async fn explain(&self, source: &str, path: &str) -> Result<Explanation> {
        explain_in(&self.ledger, &*self.source(source)?, path).await
    }

    /// Asks for a scan, and does not wait for it.
    pub async fn scan(&self, name: &str) -> Result<()> {
        if self.ledger.source_report(&self.source(name)?.id).await?.is_paused {
            return Err(Error::setup(format!("{name} is paused; resume it first")));
        }
        let engine = self.engine();
        let bells = engine.sources.iter().zip(&engine.scan_bells);
        bells.filter(|(source, _)| source.name == name).for_each(|(_, bell)| bell.notify_one());
        Ok(())
    }

    pub async fn set_paused(&self, source: &str, is_paused: bool) -> Result<()> {
        tracing::info!(source, "{} through the console", if is_paused { "paused" } else { "resumed" });
        self.engine().ledger.set_paused(&self.source(source)?.id, is_paused).await
    }

    pub async fn check(&self, source: &str) -> Result<Vec<Finding>> {
        Ok(check_source(&self.engine(), &self.source(source)?).await)
    }

    /// Acts on one version, in all its sinks. Returns nothing if no source has it.
    pub async fn act_on_file(&self, verb: Verb, id: FileId, dry_run: bool) -> Result<Option<Vec<ActionResult>>> {
        let Some((source, _)) = self.records_of(id).await? else { return Ok(None) };
        self.act(source, verb, Choice { id: Some(id), dry_run, ..Choice::default() }).await.map(Some)
    }

    pub async fn reprocess_failed(&self, source: &str) -> Result<Vec<ActionResult>> {
        self.act(self.source(source)?, Verb::Reprocess, Choice { only_failed: true, ..Choice::default() }).await
    }

    /// Runs an action on a thread of its own, so that it finishes even if the client goes away.
    async fn act(&self, source: Arc<Source>, verb: Verb, choice: Choice) -> Result<Vec<ActionResult>> {
        let actions = Actions { engine: self.engine(), sources: vec![source] };
        let work = move || {
            let results = Handle::current().block_on(actions.act(verb, &choice))?;
            if !choice.dry_run {
                for ActionResult { source, sink, path, result, note, .. } in &results {
                    tracing::info!(source, sink, path, ?verb, ?result, note, "acted through the console");
                }
            }
            Ok(results)
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
    }
}
