//! Which files are part of a load: taking them in, profiling them, and recording what becomes of those that drop out.

use std::sync::Arc;

use landfall_core::{Error, ErrorClass, Result};
use landfall_ledger::{ClaimedFile, Disposal, Verdict};
use landfall_shape::Coverage;
use landfall_store::Opened;

use super::{
    Candidate, Load, Purpose,
    account::Account,
    duplicates::Identity,
    examine::{Examined, examine},
    input::Input,
    pass::Pass,
    profiles::Profiles,
    router::Route,
    siblings::{Sibling, reconcile},
};
use crate::{discover::REMOVED_UNREAD, observe::Stage, support::blocking};

/// Profiling has no output to make large, so its jobs are only as large as is worth a hand-over.
const PROFILE_JOB_BYTES: usize = 1 << 20;
const BYTES_PER_BOUND_COLUMN: usize = 256;

/// A file that is still part of the load.
pub(super) struct Member {
    pub candidate: Candidate,
    pub input: Arc<Input>,
    pub profiles: Profiles,
    /// One for each of its profiles, once the load is planned.
    pub routes: Vec<Route>,
    pub coverage: Coverage,
}

/// What becomes of a file that drops out of its load.
pub(crate) enum FileOutcome {
    /// It is for a later load.
    PutBack,
    Postponed(String),
    Concluded(Verdict),
}

impl Load<'_> {
    /// Fails the files that belong to a table with a log of its own, and returns the others. They stay where they are,
    /// since moving one would damage that table.
    pub(super) async fn refuse_parts_of_tables(&mut self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let source = self.source;
        let paths: Vec<_> = candidates.iter().map(|candidate| candidate.file.path()).collect();
        let refusals = source.refusals_as_parts_of_tables(&paths).await?;
        let mut others = Vec::new();
        for (candidate, error) in candidates.into_iter().zip(refusals) {
            if error.is_none() {
                others.push(candidate);
                continue;
            }
            let verdict = Verdict { failed: !source.ignore_invalid, error, ..Verdict::default() };
            self.exclude(&candidate.claimed, FileOutcome::Concluded(verdict)).await?;
        }
        Ok(others)
    }

    /// Opens the files, and makes members of those that have something to load.
    pub(super) async fn admit(&mut self, mut candidates: Vec<Candidate>) -> Result<()> {
        let (workers, first_new) = (self.workers, self.members.len());
        let mut memory = self.recorded.memory.clone();
        while !candidates.is_empty() {
            let decided = self.decide(std::mem::take(&mut candidates)).await?;
            let (room_bytes, threads) = (workers.share_bytes(), workers.count());
            let siblings = examine(decided, room_bytes, threads, &self.progress).await?;
            let siblings = reconcile(siblings, &mut memory, room_bytes, threads, &self.progress).await?;
            for Sibling { candidate, examined, .. } in siblings {
                let claimed = &candidate.claimed;
                if claimed.is_suspect {
                    let (source, path) = (&self.source.name, self.source.relative(&claimed.version));
                    tracing::warn!(
                        source,
                        path,
                        "the process keeps dying while this file loads; it is loaded alone and last"
                    );
                }
                match examined {
                    Ok(Examined::ToLoad(input, profiles)) => {
                        let coverage = Coverage::Sample;
                        self.members.push(Member { candidate, input, profiles, routes: Vec::new(), coverage });
                    }
                    Ok(Examined::Skipped(verdict)) => self.exclude(claimed, FileOutcome::Concluded(verdict)).await?,
                    Ok(Examined::Same(same)) => candidates.extend(self.skip_as_same(candidate, *same).await?),
                    Ok(Examined::Deferred) => self.defer(claimed),
                    Err(error) => self.exclude_on_error(claimed, error, Account::default()).await?,
                }
            }
        }
        let held: Vec<_> = (first_new..self.members.len()).filter(|at| self.members[*at].input.is_held()).collect();
        self.profile_whole(&held).await
    }

    /// Takes members, given in rising order, out of the load for what their records have shown. Some are admitted again.
    pub(super) async fn reconsider(&mut self, findings: Vec<(usize, Identity)>) -> Result<()> {
        let mut again = Vec::new();
        for (already_gone, (index, identity)) in findings.into_iter().enumerate() {
            let Member { mut candidate, input, .. } = self.members.remove(index - already_gone);
            input.meter.rewind();
            match identity {
                Identity::Own(_) => again.push(candidate),
                Identity::Same(same) => again.extend(self.skip_as_same(candidate, *same).await?),
                Identity::Renamed(origin) => again.push(Candidate { origin: Some(origin), ..candidate }),
                Identity::Repeating(repeats) => {
                    candidate.repeats.get_or_insert_default().add(repeats);
                    again.push(candidate);
                }
                Identity::Dropped(outcome) => self.exclude(&candidate.claimed, outcome).await?,
                Identity::Unclear(error) => {
                    self.exclude_on_error(&candidate.claimed, error, Account::default()).await?
                }
            }
        }
        self.admit(again).await
    }

    /// Leaves a file for a later load. The end of this one puts all such files back in the queue at once.
    fn defer(&mut self, file: &ClaimedFile) {
        self.dropped.insert(file.id, FileOutcome::PutBack);
    }

    /// Profiles all of a file whose sample fell short.
    pub(super) async fn widen_profile(&mut self, index: usize) -> Result<()> {
        if let Coverage::Sample = self.members[index].coverage {
            return self.profile_whole(&[index]).await;
        }
        self.exclude_members(vec![(
            index,
            Error::transient("the file changed between two readings"),
            Account::default(),
        )])
        .await
    }

    async fn profile_whole(&mut self, indexes: &[usize]) -> Result<()> {
        let inputs: Vec<_> = indexes.iter().map(|index| self.members[*index].input.clone()).collect();
        let mut profiles: Vec<_> = inputs.iter().map(|_| Ok(Profiles::default())).collect();
        let shared = inputs.clone();
        let mut pass = Pass::start(self.workers, inputs, PROFILE_JOB_BYTES, 0, move |job| {
            job.pieces().map(|(file, piece)| (file, shared[file].profile(&piece))).collect::<Vec<_>>()
        });
        while let Some(results) = pass.next().await {
            let results = results.unwrap_or_else(|(file, error)| vec![(file, Err(error))]);
            for (file, result) in results {
                if let Ok(so_far) = &mut profiles[file]
                    && let Err(error) = result.and_then(|later| so_far.add(later))
                {
                    profiles[file] = Err(error);
                }
            }
        }
        let mut bad = Vec::new();
        for (index, profile) in indexes.iter().copied().zip(profiles) {
            match profile {
                Ok(whole) => (self.members[index].profiles, self.members[index].coverage) = (whole, Coverage::Whole),
                Err(error) => bad.push((index, error, Account::default())),
            }
        }
        self.exclude_members(bad).await
    }

    /// Puts back the files that a table this wide leaves no room for, as each is bound to all of its columns.
    /// Returns whether there were any.
    pub(super) async fn make_room_for(&mut self, columns: usize) -> Result<bool> {
        let kept = (self.workers.share_bytes() / BYTES_PER_BOUND_COLUMN / columns.max(1)).max(1);
        let surplus = self.members.split_off(kept.min(self.members.len()));
        for member in &surplus {
            self.exclude(&member.candidate.claimed, FileOutcome::PutBack).await?;
        }
        Ok(!surplus.is_empty())
    }

    /// Takes members, given in rising order, out of the load.
    pub(super) async fn exclude_members(&mut self, bad: Vec<(usize, Error, Account)>) -> Result<()> {
        for (already_gone, (index, error, account)) in bad.into_iter().enumerate() {
            let member = self.members.remove(index - already_gone);
            self.exclude_on_error(&member.candidate.claimed, error, account).await?;
        }
        Ok(())
    }

    /// Decides what becomes of a file that met with `error`.
    pub(super) async fn exclude_on_error(&mut self, file: &ClaimedFile, error: Error, account: Account) -> Result<()> {
        let Self { source, lane, intake, .. } = *self;
        if error.class == ErrorClass::Setup {
            return Err(error);
        }
        // A file that is still being written looks cut short or garbled, which is no reason to fail it.
        let (opener, version) = (source.clone(), file.version.clone());
        let (now, is_being_written) = match self.purpose {
            Purpose::Queued => {
                blocking(move || (opener.open(&version).ok(), opener.is_being_written(&version))).await?
            }
            Purpose::Reprocess => (None, false),
        };
        let outcome = match now {
            Some(Opened::Changed(now)) => {
                self.exclude(file, FileOutcome::PutBack).await?;
                intake.enqueue(source, lane, &[now]).await?;
                return intake.release_held(source, lane).await.map(drop);
            }
            Some(Opened::Gone) => {
                let rotated = "it was rotated before it could be read; a scan finds it under its new name";
                let reason = if source.change.follows() { rotated } else { REMOVED_UNREAD };
                FileOutcome::Concluded(Verdict { gone: true, error: Some(reason.to_owned()), ..Verdict::default() })
            }
            _ if is_being_written => return self.ledger.keep_waiting(self.id, file).await,
            _ if error.class == ErrorClass::Transient => FileOutcome::Postponed(error.message),
            _ => {
                let Account { counts, notices, rejects, .. } = account;
                let (failed, error, disposal) = (!source.ignore_invalid, Some(error.message), Some(Disposal::Invalid));
                FileOutcome::Concluded(Verdict {
                    failed,
                    error,
                    disposal,
                    counts,
                    notices,
                    rejects,
                    ..Verdict::default()
                })
            }
        };
        self.exclude(file, outcome).await
    }

    pub(super) async fn exclude(&mut self, file: &ClaimedFile, outcome: FileOutcome) -> Result<()> {
        let Self { source, lane, intake, .. } = *self;
        match outcome {
            _ if self.purpose == Purpose::Reprocess => drop(self.dropped.insert(file.id, outcome)),
            FileOutcome::PutBack => self.ledger.put_back(self.id, file).await?,
            FileOutcome::Postponed(error) => {
                let path = source.relative(&file.version);
                tracing::warn!(source = source.name, sink = lane.sink, path, error, "a file will be tried again");
                intake.tally.metrics.count_error(source, Stage::Read);
                self.ledger.postpone(self.id, Some(file), &error).await?;
            }
            FileOutcome::Concluded(verdict) => {
                self.ledger.conclude(self.id, file, &verdict).await?;
                match verdict.error.as_deref() {
                    Some(error) if verdict.failed => intake.tally.failed(source, lane, &file.version, error),
                    loss => intake.tally.skipped(source, lane, &file.version, loss),
                }
            }
        }
        Ok(())
    }
}
