//! `reprocess`: reading files again under today's config, and swapping their rows.

use std::collections::{HashSet, VecDeque};

use chrono::Utc;
use landfall_core::{FileId, Result, Stored, fault};
use landfall_ledger::{Claim, Disposal, FileRecord, FileState};

use super::{
    ATTEMPTS_MAX, ActionResult, Actions, Choice, Effect, choose, locate::find, overtaken, require_file_ids,
    safe_to_repeat,
};
use crate::{
    config::Change,
    load::{self, Candidate, Claimed, FileOutcome, Outcome, Purpose, Report, require_claim},
    runtime::LaneWorker,
};

impl Actions {
    /// Takes each sink that was restored or swapped as it now is, as `reprocess` does. Returns whether there were any.
    pub async fn accept_sinks(&self) -> Result<bool> {
        let mut has_changed = false;
        for worker in self.lanes() {
            has_changed |= worker.destination.accept_history().await?;
        }
        Ok(has_changed)
    }

    pub(super) async fn reprocess(&self, choice: &Choice) -> Result<Vec<ActionResult>> {
        let lanes = self.lanes();
        let mut results = Vec::new();
        if !choice.dry_run {
            for worker in &lanes {
                worker.destination.accept_history().await?;
                worker.source.refuse_takeover(&self.engine.ledger, &worker.lane).await?;
            }
        }
        for worker in &lanes {
            let mut lane =
                Reprocessing { worker, choice, results: &mut results, chosen: HashSet::new(), gone: Vec::new() };
            let mut found = VecDeque::new();
            for file in choose(worker, choice).await? {
                found.extend(lane.prepare(file).await?);
            }
            Box::pin(lane.load(found)).await?;
            lane.report_gone().await?;
            if !choice.dry_run {
                self.engine.ledger.set_lane_error(&worker.lane, None).await?;
            }
        }
        if !choice.dry_run {
            for source in &self.sources {
                self.engine.archiver().tidy(source).await?;
            }
        }
        Ok(results)
    }
}

/// Loads files whose place an action has settled, in their order, and says what came of each.
pub(super) async fn load_settled(
    worker: &LaneWorker,
    files: Vec<(FileRecord, Candidate)>,
) -> Result<Vec<ActionResult>> {
    let mut results = Vec::new();
    let choice = &Choice::default();
    let mut lane = Reprocessing { worker, choice, results: &mut results, chosen: HashSet::new(), gone: Vec::new() };
    Box::pin(lane.load(files.into())).await?;
    Ok(results)
}

/// The work in one lane.
struct Reprocessing<'a> {
    worker: &'a LaneWorker,
    choice: &'a Choice,
    results: &'a mut Vec<ActionResult>,
    /// The versions whose rows are to be swapped. A file and its copies are read only once.
    chosen: HashSet<FileId>,
    gone: Vec<FileRecord>,
}

impl Reprocessing<'_> {
    /// Finds what is to be read for a chosen file, or notes why nothing is.
    async fn prepare(&mut self, mut file: FileRecord) -> Result<Option<(FileRecord, Candidate)>> {
        let worker = self.worker;
        if worker.has_tables() && (file.state == FileState::Loaded || file.repeats().is_some()) {
            require_file_ids(&worker.source)?;
        }
        let mut candidate = self.locate(&file).await?;
        // It may have been corrected in the source since the last scan.
        let is_superseded =
            candidate.as_ref().is_none_or(|it| it.file.moved.is_some() && file.state == FileState::Failed);
        if is_superseded
            && (file.is_latest || file.state == FileState::Replaced && file.tables.is_empty())
            && let Some(now) = worker.source.stat(&file.version.path).await?
        {
            if self.choice.dry_run {
                self.results.push(
                    ActionResult::new(worker, &file, Effect::Reprocessed).noting("it has changed since it was seen"),
                );
                return Ok(None);
            }
            worker.engine.intake().enqueue(&worker.source, &worker.lane, &[now]).await?;
            worker.engine.intake().release_held(&worker.source, &worker.lane).await?;
            let versions = worker.engine.ledger.versions_at(&worker.lane, &file.version.path).await?;
            file = versions.into_iter().find(|version| version.is_latest).unwrap_or(file);
            candidate = self.locate(&file).await?;
        }
        let holder = file.repeats().filter(|_| worker.source.change != Change::New).unwrap_or(file.id);
        let reason = self.reason_to_leave(&file, candidate.as_ref());
        match (reason, candidate) {
            (Some(reason), _) => self.results.push(ActionResult::new(worker, &file, Effect::Unchanged).noting(reason)),
            (None, None) => self.gone.push(file),
            (None, Some(_)) if !self.chosen.insert(holder) => {
                let note = "it is the same file as another, which is reprocessed";
                self.results.push(ActionResult::new(worker, &file, Effect::Unchanged).noting(note));
            }
            (None, Some(_)) if self.choice.dry_run => {
                self.results.push(ActionResult::new(worker, &file, Effect::Reprocessed))
            }
            (None, Some(candidate)) => return Ok(Some((file, candidate))),
        }
        Ok(None)
    }

    async fn locate(&self, file: &FileRecord) -> Result<Option<Candidate>> {
        let LaneWorker { engine, lane, .. } = self.worker;
        let landed = engine.ledger.landed_version(lane, file.repeats().unwrap_or(file.id)).await?;
        find(self.worker, file, landed).await
    }

    fn reason_to_leave(&self, file: &FileRecord, found: Option<&Candidate>) -> Option<&'static str> {
        let is_stale_copy = file.repeats().is_some()
            && !self.worker.source.change.follows()
            && found.is_some_and(|candidate| candidate.must_match.is_none());
        match file.state {
            FileState::Waiting if file.is_held => Some("its marker or control file is missing, and it loads with that"),
            _ if self.choice.id.is_some() => None,
            // One that was set aside, or that another has taken the place of, would otherwise land by a careless pattern.
            FileState::Skipped if file.is_left_out => Some("it was skipped on purpose; --id loads it all the same"),
            FileState::Skipped if is_stale_copy => {
                Some("it repeats a version that was replaced; --id loads it all the same")
            }
            FileState::Replaced => Some("another version has taken its place; --id loads it all the same"),
            _ => None,
        }
    }

    /// A file that is still being written must not take the place of a whole one.
    async fn wait_until_settled(&self, files: &VecDeque<(FileRecord, Candidate)>) {
        let settle = self.worker.source.settle;
        let unsettled = files.iter().filter(|(file, _)| file.state == FileState::Waiting);
        let ages = unsettled.map(|(file, _)| (Utc::now() - file.version.modified).to_std().unwrap_or_default());
        tokio::time::sleep(settle.saturating_sub(ages.min().unwrap_or(settle))).await;
    }

    async fn load(&mut self, mut pending: VecDeque<(FileRecord, Candidate)>) -> Result<()> {
        self.wait_until_settled(&pending).await;
        let worker = self.worker;
        let LaneWorker { engine, destination, lane, .. } = worker;
        let mut files_per_load = worker.files_per_load() as usize;
        let mut fruitless = 0;
        while !pending.is_empty() {
            let _entry = engine.quarantine.enter().await;
            destination.catch_up().await?;
            let Claim { load: id, seen, .. } = engine.ledger.claim_for_action(lane).await?;
            let mut files: Vec<_> = pending.drain(..files_per_load.min(pending.len())).collect();
            let results_before = self.results.len();
            let work = async {
                fault::reached("claimed")?;
                self.drop_replaced(&mut files).await?;
                let candidates = files.iter().map(|(_, candidate)| candidate.clone()).collect();
                let claimed = Claimed { id, seen, purpose: Purpose::Reprocess, files: candidates };
                let report = load::run(worker.load_context(), claimed).await?;
                if let Outcome::NothingCommitted = report.outcome {
                    // The reasons for leaving files out were read from the ledger too.
                    require_claim(&engine.ledger, id).await?;
                }
                Ok(report)
            };
            let report = worker.under_claim(id, seen, Box::pin(work)).await.map_err(safe_to_repeat)?;
            if let Some(Report { outcome: Outcome::MustIsolate, .. }) = report {
                files_per_load = 1;
            }
            let again = match report {
                Some(report) => self.apply(files, report).await?,
                // A load that was given up is done again, which is safe whether or not it has committed.
                None => files,
            };
            again.into_iter().rev().for_each(|file| pending.push_front(file));
            fruitless = if self.results.len() > results_before { 0 } else { fruitless + 1 };
            if fruitless == ATTEMPTS_MAX {
                return Err(overtaken());
            }
        }
        Ok(())
    }

    /// Leaves out the files whose rows another version has taken over since they were chosen.
    async fn drop_replaced(&mut self, files: &mut Vec<(FileRecord, Candidate)>) -> Result<()> {
        for (file, candidate) in std::mem::take(files) {
            let holder = candidate.must_match.as_ref().map(|landed| landed.id);
            let holder = holder.or(matches!(file.state, FileState::Loaded | FileState::Undone).then_some(file.id));
            match holder.filter(|_| candidate.settled.is_none()) {
                Some(id) if self.worker.engine.ledger.landed_version(&self.worker.lane, id).await?.is_none() => {
                    let note = "another version has taken its place";
                    self.results.push(ActionResult::new(self.worker, &file, Effect::Unchanged).noting(note));
                }
                _ => files.push((file, candidate)),
            }
        }
        Ok(())
    }

    /// Notes what a load did with `files`, and returns those that are for the next one.
    async fn apply(
        &mut self,
        files: Vec<(FileRecord, Candidate)>,
        mut report: Report,
    ) -> Result<Vec<(FileRecord, Candidate)>> {
        let ledger = &self.worker.engine.ledger;
        let mut again = Vec::new();
        let mut rejects = Vec::new();
        for (file, candidate) in files {
            let action = |effect| ActionResult::new(self.worker, &file, effect);
            match report.excluded.remove(&file.id) {
                None if matches!(report.outcome, Outcome::Committed(_)) => {
                    let now = self.record_of(&file).await?;
                    let stored = Stored { rows: now.counts.loaded, rejects: now.counts.rejected };
                    self.results.push(ActionResult { stored, notices: now.notices, ..action(Effect::Reprocessed) });
                    rejects.extend(report.rejects.remove(&file.id).map(|first| (candidate.claimed, first)));
                }
                None | Some(FileOutcome::PutBack) => again.push((file, candidate)),
                Some(FileOutcome::Postponed(error)) => self.results.push(action(Effect::Failed).noting(error)),
                Some(FileOutcome::Concluded(verdict)) if verdict.disposal == Some(Disposal::Invalid) => {
                    ledger.fail_again(&candidate.claimed, &verdict).await?;
                    let action = action(Effect::Failed).noting(verdict.error.unwrap_or_default());
                    self.results.push(ActionResult { notices: verdict.notices, ..action });
                }
                Some(FileOutcome::Concluded(verdict)) => {
                    self.results
                        .push(action(Effect::Unchanged).noting(verdict.error.unwrap_or(verdict.notices.concat())));
                }
            }
        }
        ledger.swap_rejects(&rejects).await.map(|()| again)
    }

    /// A file that was renamed is not gone if it has been read under its new name.
    async fn report_gone(&mut self) -> Result<()> {
        for file in std::mem::take(&mut self.gone) {
            let is_taken_over =
                file.state != FileState::Replaced && self.record_of(&file).await?.state == FileState::Replaced;
            if !is_taken_over && !self.chosen.contains(&file.repeats().unwrap_or(file.id)) {
                let rows = if file.state == FileState::Loaded { ", so its rows stay as they are" } else { "" };
                self.results.push(
                    ActionResult::new(self.worker, &file, Effect::Failed).noting(format_args!("it is gone{rows}")),
                );
            }
        }
        Ok(())
    }

    /// The file as the ledger has it now.
    async fn record_of(&self, file: &FileRecord) -> Result<FileRecord> {
        let versions = self.worker.engine.ledger.files_with_id(file.id).await?;
        Ok(versions.into_iter().find(|now| now.lane == self.worker.lane).unwrap_or_else(|| file.clone()))
    }
}
