//! What an operator can do about files that the ledger knows.
//!
//! An action does its own work, beside any daemon, as one more replica would. Its claim takes no file from the queue: a
//! change to a sink is one receipt, which is ruled out if a load has touched the same files since it was planned, and
//! is then planned again. So an action that is killed leaves the sink and the ledger's files as they were.

mod compact;
mod locate;
mod rebuild;
mod repair;
mod reprocess;
mod restore;
mod undo;
mod verify;

use chrono::{DateTime, Utc};
use std::{collections::BTreeMap, sync::Arc};

use landfall_core::{Error, ErrorClass, FileId, Patterns, Result, Stored};
use landfall_ledger::{FileFilter, FileRecord, FileState, LandedVersion, Ledger};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    compact::Compacted,
    rebuild::{Rebuilt, RebuiltTable},
    repair::{CorrectedRecord, RepairEffect, RepairResult, Repairs},
    verify::{Discrepancy, Verification},
};
use crate::{
    config::{Setup, Source},
    inspect::each_file,
    runtime::{Engine, LaneWorker},
    support::Shutdown,
};

/// How often a change is planned again because loads keep getting in first.
const ATTEMPTS_MAX: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Reprocess,
    Undo,
    Skip,
}

impl Verb {
    /// Whether the action did what it was asked to. A `reprocess` that changes nothing has not.
    pub fn has_succeeded(self, results: &[ActionResult]) -> bool {
        let has_any = |effect| results.iter().any(|action| action.result == effect);
        !has_any(Effect::Failed)
            && if self == Self::Reprocess { has_any(Effect::Reprocessed) } else { !results.is_empty() }
    }
}

/// Which files an action is about: the latest version of each path that matches, or else the one with `id`.
#[derive(Debug, Default)]
pub struct Choice {
    pub pattern: Option<Patterns>,
    pub id: Option<FileId>,
    pub only_failed: bool,
    /// The files reached their states at or after this time, and before `until`.
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    /// Nothing is changed, and the results say what would be.
    pub dry_run: bool,
}

/// What an action did with one version in one sink.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ActionResult {
    pub id: FileId,
    pub source: String,
    pub sink: String,
    pub path: String,
    pub result: Effect,
    /// The rows and rejects that landed, or were taken out.
    #[serde(flatten)]
    pub stored: Stored,
    pub note: Option<String>,
    /// What reading the file again had to say of it.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Reprocessed,
    Undone,
    Skipped,
    /// There was nothing to do.
    Unchanged,
    /// It could not be done, and the file is as it was.
    Failed,
}

impl ActionResult {
    fn new(worker: &LaneWorker, file: &FileRecord, result: Effect) -> Self {
        let source = worker.source.name.clone();
        let sink = worker.lane.sink.clone();
        let path = file.version.path.clone();
        Self { id: file.id, source, sink, path, result, stored: Stored::default(), note: None, notices: Vec::new() }
    }

    fn noting(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }
}

pub struct Actions {
    pub(crate) engine: Arc<Engine>,
    pub(crate) sources: Vec<Arc<Source>>,
}

impl Actions {
    /// Opens the state database, to act on every source of the setup.
    pub async fn open(setup: Setup) -> Result<Self> {
        let engine = Engine::on(Ledger::open_to_act(&setup.state).await?, setup, Shutdown::default())?;
        Ok(Self { sources: engine.sources.clone(), engine })
    }

    pub async fn act(&self, verb: Verb, choice: &Choice) -> Result<Vec<ActionResult>> {
        match verb {
            Verb::Reprocess => self.reprocess(choice).await,
            Verb::Undo => self.undo(choice).await,
            Verb::Skip => self.skip(choice).await,
        }
    }

    pub async fn close(self) {
        self.engine.close().await;
    }

    pub async fn set_paused(&self, is_paused: bool) -> Result<()> {
        for source in &self.sources {
            self.engine.ledger.set_paused(&source.id, is_paused).await?;
        }
        Ok(())
    }

    async fn skip(&self, choice: &Choice) -> Result<Vec<ActionResult>> {
        let mut results = Vec::new();
        for worker in self.lanes() {
            for file in choose(&worker, choice).await? {
                results.push(skip(&worker, file, choice.dry_run).await?);
            }
        }
        Ok(results)
    }

    fn lanes(&self) -> Vec<LaneWorker> {
        self.sources.iter().flat_map(|source| LaneWorker::for_source(&self.engine, source)).collect()
    }
}

/// Skipping works while the sink is down, except for a file whose load has died: only the sink knows if that committed.
async fn skip(worker: &LaneWorker, mut file: FileRecord, dry_run: bool) -> Result<ActionResult> {
    let ledger = &worker.engine.ledger;
    if file.state == FileState::Loading && ledger.is_in_expired_load(&file).await? {
        if dry_run {
            return Ok(ActionResult::new(worker, &file, Effect::Skipped));
        }
        let resolved = async { worker.resolve_expired(worker.destination.catch_up().await?).await };
        if let Err(error) = Box::pin(resolved).await {
            let note = format!("its load has died, and the sink cannot say whether that had committed: {error}");
            return Ok(ActionResult::new(worker, &file, Effect::Failed).noting(note));
        }
    }
    // Resolving a load settles all of its files, so this one may have moved on since it was chosen.
    if file.state == FileState::Loading {
        let versions = ledger.files_with_id(file.id).await?;
        file = versions.into_iter().find(|version| version.lane == worker.lane).unwrap_or(file);
    }
    let can_skip = matches!(file.state, FileState::Waiting | FileState::Queued | FileState::Failed);
    Ok(match file.state {
        _ if can_skip && (dry_run || ledger.skip(&file).await?) => ActionResult::new(worker, &file, Effect::Skipped),
        state if can_skip || state == FileState::Loading => ActionResult::new(worker, &file, Effect::Failed)
            .noting("it is being loaded; try again when that has ended or, if its process has died, after state.lease"),
        state => ActionResult::new(worker, &file, Effect::Unchanged).noting(format_args!("it is {state}")),
    })
}

/// Returns the lane's files that `choice` names, oldest first.
async fn choose(worker: &LaneWorker, choice: &Choice) -> Result<Vec<FileRecord>> {
    let ledger = &worker.engine.ledger;
    let is_in_time = |file: &FileRecord| {
        choice.since.is_none_or(|since| file.updated_at >= since)
            && choice.until.is_none_or(|until| file.updated_at < until)
    };
    let is_wanted = |file: &FileRecord| is_in_time(file) && (!choice.only_failed || file.state == FileState::Failed);
    if let Some(id) = choice.id {
        let matches = |file: &FileRecord| choice.pattern.as_ref().is_none_or(|it| it.matches(&file.version.path));
        let versions = ledger.files_with_id(id).await?.into_iter();
        return Ok(versions.filter(|file| file.lane == worker.lane && matches(file) && is_wanted(file)).collect());
    }
    let mut chosen: BTreeMap<String, FileRecord> = BTreeMap::new();
    let consider = async |file: FileRecord| {
        // Receipts alone do not say which version a scan saw last, and then the last to land stands in for it.
        let is_outdated = !file.is_latest && chosen.get(&file.version.path).is_some_and(|other| other.is_latest);
        if !is_outdated {
            chosen.insert(file.version.path.clone(), file);
        }
        Ok(())
    };
    // A failed version that is no longer the latest has been replaced.
    let filter =
        FileFilter { states: Vec::from_iter(choice.only_failed.then_some(FileState::Failed)), ..FileFilter::default() };
    each_file(ledger, &worker.lane, &filter, choice.pattern.as_ref(), consider).await?;
    let mut files: Vec<_> = chosen.into_values().filter(is_in_time).collect();
    let source = &worker.source;
    files.sort_by_cached_key(|file| (source.order.name_rank(source.relative(&file.version)), file.version.modified));
    Ok(files)
}

/// Returns every version of the lane that a receipt has named.
async fn receipted(worker: &LaneWorker) -> Result<Vec<LandedVersion>> {
    let mut versions: Vec<LandedVersion> = Vec::new();
    loop {
        let page = worker.engine.ledger.receipted(&worker.lane, versions.last()).await?;
        if page.is_empty() {
            return Ok(versions);
        }
        versions.extend(page);
    }
}

fn require_file_ids(source: &Source) -> Result<()> {
    if source.table_configs.keep_file_ids() {
        return Ok(());
    }
    Err(Error::setup(format!(
        r#"the source {} has audit = "none", so its rows cannot be traced to their files"#,
        source.name
    )))
}

fn overtaken() -> Error {
    Error::transient("other loads kept changing the same files or tables; pause the source, and try again")
}

fn safe_to_repeat(error: Error) -> Error {
    match error.class {
        ErrorClass::Transient => error.hint("run the command again, which is safe"),
        _ => error,
    }
}
