//! A running daemon as its console sees and steers it. Every answer costs the same however many files have landed.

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
    health::{Health, LaneHealth, SourceHealth},
    places::{Browsable, Browsed},
    trial::{Sample, Trial, TrialRequest},
};
use crate::{
    Actions, Choice, DatasetReport, Deed, Engine, Explanation, Finding, Shutdown, Source, Verb, check::check_source,
    daemon::Generation, explain::explain_in,
};

/// What is wrong with the daemon as a whole.
#[derive(Debug)]
pub struct Warnings {
    /// Why the config on disk is not the one in use.
    pub config_error: Option<String>,
    pub unsent_alerts: u64,
    pub alert_error: Option<String>,
}

#[derive(Clone)]
pub struct Live {
    current: watch::Receiver<Generation>,
    /// It only reads. Changes go through the engine's ledger.
    ledger: Ledger,
    shutdown: Shutdown,
}

impl Live {
    pub(crate) fn new(current: watch::Receiver<Generation>, ledger: Ledger, shutdown: Shutdown) -> Self {
        Self { current, ledger, shutdown }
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

    /// The one that is named, or else all.
    fn sources(&self, name: Option<&str>) -> Vec<Arc<Source>> {
        self.engine().sources.iter().filter(|source| name.is_none_or(|name| source.name == name)).cloned().collect()
    }

    /// Whether it can take on work.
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

    /// In Prometheus's text format. It answers while the state database does not, and says so.
    pub async fn metrics(&self) -> String {
        let standing = async { Some((self.health(None, Utc::now()).await.ok()?, self.warnings().await.ok()?)) };
        let standing = tokio::time::timeout(std::time::Duration::from_secs(5), standing).await.ok().flatten();
        self.engine().tally.metrics.render(standing)
    }

    /// Of one source or all, by the start of each hour in which anything landed.
    pub async fn activity(
        &self,
        source: Option<&str>,
        since: DateTime<Utc>,
    ) -> Result<BTreeMap<DateTime<Utc>, Activity>> {
        let source = source.map(|name| self.source(name)).transpose()?;
        self.ledger.activity_by_hour(source.as_ref().map(|source| source.id.as_str()), since).await
    }

    /// Newest first.
    pub async fn alerts(&self, limit: u64) -> Result<Vec<StoredAlert>> {
        self.ledger.recent_alerts(limit).await
    }

    pub async fn datasets(&self, source: Option<&str>) -> Result<Vec<DatasetReport>> {
        DatasetReport::all(&self.ledger, &self.sources(source)).await
    }

    /// It looks at the file, and so takes as long as its place does.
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

    /// On one version, in all its sinks. Returns nothing if no source has it.
    pub async fn act_on_file(&self, verb: Verb, id: FileId, dry_run: bool) -> Result<Option<Vec<Deed>>> {
        let Some((source, _)) = self.records_of(id).await? else { return Ok(None) };
        self.act(source, verb, Choice { id: Some(id), dry_run, ..Choice::default() }).await.map(Some)
    }

    pub async fn reprocess_failed(&self, source: &str) -> Result<Vec<Deed>> {
        self.act(self.source(source)?, Verb::Reprocess, Choice { only_failed: true, ..Choice::default() }).await
    }

    /// It has a thread of its own, and so goes on to its end though whoever asked for it has gone away.
    async fn act(&self, source: Arc<Source>, verb: Verb, choice: Choice) -> Result<Vec<Deed>> {
        let actions = Actions { engine: self.engine(), sources: vec![source] };
        let work = move || {
            let deeds = Handle::current().block_on(actions.act(verb, &choice))?;
            for Deed { source, sink, path, result, note, .. } in deeds.iter().filter(|_| !choice.dry_run) {
                tracing::info!(source, sink, path, ?verb, ?result, note, "acted through the console");
            }
            Ok(deeds)
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
    }
}
