//! `undo`: taking files' rows out of the sinks.

use std::collections::BTreeMap;

use landfall_core::{Action, Error, FileId, LoadId, Receipt, Result, Write, fault};
use landfall_ledger::{Claim, FileRecord, FileState, LandedVersion};
use landfall_sink::{Plan, TableSink};

use super::{
    ATTEMPTS_MAX, ActionResult, Actions, Choice, Effect, choose, overtaken, require_file_ids, restore, safe_to_repeat,
};
use crate::{
    load::{Outcome, Report, removal, require_claim},
    runtime::LaneWorker,
};

const FILES_PER_RECEIPT: usize = 1000;

impl Actions {
    pub(super) async fn undo(&self, choice: &Choice) -> Result<Vec<ActionResult>> {
        let (lanes, others): (Vec<_>, Vec<_>) = self.lanes().into_iter().partition(LaneWorker::has_tables);
        if let (true, Some(other)) = (lanes.is_empty(), others.first()) {
            return Err(Error::setup(format!(
                "what has gone to {} cannot be taken back",
                other.destination.sink.location()
            )));
        }
        let mut results = Vec::new();
        // A sink that is down stops it before any other has been changed.
        for worker in &lanes {
            require_file_ids(&worker.source)?;
            worker.destination.catch_up().await?;
            let routes = self.engine.ledger.routes(&worker.lane).await?;
            let writes = worker.source.table_configs.iter().map(|it| it.write).chain(routes.iter().map(|it| it.write));
            if Vec::from_iter(writes).iter().any(Write::goes_by_keys) {
                return Err(Error::setup(format!(
                    "the source {} merges, and the rows that its files replaced are gone; send a newer file",
                    worker.source.name
                )));
            }
        }
        for worker in &lanes {
            let Some(sink) = worker.destination.sink.tables() else { continue };
            let mut files = choose(worker, choice).await?;
            let restorations = restore::take_overwriters(worker, &mut files).await?;
            for files in files.chunks(FILES_PER_RECEIPT) {
                results.extend(undo(worker, sink, files, choice.dry_run).await?);
            }
            for restoration in restorations {
                results.extend(restoration.carry_out(worker, choice.dry_run).await?);
            }
        }
        for worker in &others {
            let files = choose(worker, choice).await?.into_iter().filter(|file| file.state == FileState::Loaded);
            results.extend(files.map(|file| {
                ActionResult::new(worker, &file, Effect::Failed).noting("what was sent cannot be taken back")
            }));
        }
        Ok(results)
    }
}

async fn undo(
    worker: &LaneWorker,
    sink: &dyn TableSink,
    files: &[FileRecord],
    dry_run: bool,
) -> Result<Vec<ActionResult>> {
    let LaneWorker { engine, destination, lane, .. } = worker;
    for _ in 0..ATTEMPTS_MAX {
        destination.catch_up().await?;
        let Claim { load, seen, .. } = engine.ledger.claim_for_action(lane).await?;
        let mut results = Vec::new();
        let mut is_done = false;
        let work = async {
            fault::reached("claimed")?;
            let mut versions = BTreeMap::new();
            for file in files {
                results.push(plan(worker, file, &mut versions).await?);
            }
            is_done = dry_run || versions.is_empty();
            if is_done {
                return require_claim(&worker.engine.ledger, load).await.map(|()| Outcome::NothingCommitted.into());
            }
            take_out(worker, sink, load, seen, &versions).await.map(Report::from)
        };
        let report = worker.under_claim(load, seen, Box::pin(work)).await.map_err(safe_to_repeat)?;
        if is_done || matches!(report, Some(Report { outcome: Outcome::Committed(_), .. })) {
            return Ok(results);
        }
    }
    Err(overtaken())
}

async fn take_out(
    worker: &LaneWorker,
    sink: &dyn TableSink,
    load: LoadId,
    seen: u64,
    versions: &BTreeMap<FileId, LandedVersion>,
) -> Result<Outcome> {
    let source = &worker.source;
    let mut draft = Receipt::draft(Action::Undo, load, &source.id, &source.place.url());
    let plan = Plan { removals: removal::note_removal(&mut draft, versions.values()), ..Plan::empty(load) };
    let begun = sink.begin(&plan).await.map_err(Error::from);
    worker.commit_rewrite(begun, draft, seen, async { Ok(false) }).await
}

/// Adds the versions that hold the file's rows to `versions`.
async fn plan(
    worker: &LaneWorker,
    file: &FileRecord,
    versions: &mut BTreeMap<FileId, LandedVersion>,
) -> Result<ActionResult> {
    let ledger = &worker.engine.ledger;
    let lane = &worker.lane;
    let path = &file.version.path;
    let has_rows = |version: &LandedVersion| version.state == FileState::Loaded;
    let mut lineage = match file.state {
        FileState::Loaded | FileState::Skipped => ledger.lineage(lane, file.repeats().unwrap_or(file.id)).await?,
        _ => Vec::new(),
    };
    lineage.retain(has_rows);
    if lineage.is_empty() {
        let other = ledger.landed_from(lane, path).await?.into_iter().filter(has_rows).max_by_key(|it| it.receipt);
        let has_other = other.is_some() && file.state != FileState::Undone;
        let hint = other.map(|other| format!("; another version has, and --id {} takes them out", other.id));
        let note = format!("it is {}, and has no rows in the sink{}", file.state, hint.unwrap_or_default());
        let is_on_its_way = file.state.is_unfinished();
        let note = if is_on_its_way { note + "; `landfall skip` keeps it from loading" } else { note };
        let effect = if is_on_its_way || has_other { Effect::Failed } else { Effect::Unchanged };
        return Ok(ActionResult::new(worker, file, effect).noting(note));
    }
    let mut action = ActionResult::new(worker, file, Effect::Undone);
    for version in lineage {
        if !versions.contains_key(&version.id) {
            for stored in version.tables.values() {
                action.stored.rows += stored.rows;
                action.stored.rejects += stored.rejects;
            }
        }
        versions.insert(version.id, version);
    }
    Ok(action)
}
