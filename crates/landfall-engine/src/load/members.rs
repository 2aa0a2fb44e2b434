//! Which files are part of a load: taking them in, profiling them, and taking them out again.

use std::sync::Arc;

use landfall_core::{Error, LandedFile, Result};
use landfall_ledger::{ClaimedFile, Verdict};
use landfall_shape::Coverage;

use super::{
    Candidate, FileOutcome, Load,
    account::Account,
    duplicates::Identity,
    examine::{Examined, examine},
    input::Input,
    pass::Pass,
    plan::TablePlan,
    profiles::Profiles,
    router::Route,
    siblings::{Sibling, reconcile},
};

/// Profiling has no output to make large, so its jobs are only as large as is worth a hand-over.
const PROFILE_JOB_BYTES: usize = 1 << 20;
const FURTHER_SAMPLES_MAX: u8 = 3;
const BYTES_PER_BOUND_COLUMN: usize = 256;

/// A file that is still part of the load.
pub(super) struct Member {
    pub candidate: Candidate,
    pub input: Arc<Input>,
    pub profiles: Profiles,
    /// Each profile has a route, once the load is planned.
    pub routes: Vec<Route>,
    pub coverage: Coverage,
    /// Its sample may be added to this many more times.
    samples_left: u8,
}

impl Member {
    pub fn new(candidate: Candidate, input: Arc<Input>, profiles: Profiles) -> Self {
        Self {
            candidate,
            input,
            profiles,
            routes: Vec::new(),
            coverage: Coverage::Sample,
            samples_left: FURTHER_SAMPLES_MAX,
        }
    }

    /// Describes the file without its content, which is not known before all of it has been read.
    pub fn unread(&self) -> LandedFile {
        let claimed = &self.candidate.claimed;
        LandedFile::new(claimed.id, claimed.version.clone(), self.candidate.content(String::new()))
    }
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

    /// Opens the files, and makes members of those that have something to load. The load has `earlier` already.
    pub(super) async fn admit(&mut self, mut candidates: Vec<Candidate>, earlier: &[Member]) -> Result<Vec<Member>> {
        let workers = self.workers;
        let mut members: Vec<Member> = Vec::new();
        let mut memory = self.recorded.memory.clone();
        while !candidates.is_empty() {
            let origins = earlier.iter().chain(&members).map(|member| member.candidate.origin().to_owned()).collect();
            let decided = self.decide(std::mem::take(&mut candidates), origins).await?;
            let room_bytes = workers.share_bytes();
            let threads = workers.count();
            let siblings = examine(decided, room_bytes, threads, &self.progress).await?;
            let siblings = reconcile(siblings, &mut memory, room_bytes, threads, &self.progress).await?;
            self.open_next(&memory).await?;
            for Sibling { candidate, examined, .. } in siblings {
                let claimed = &candidate.claimed;
                match examined {
                    Ok(Examined::Admitted((input, profiles))) => members.push(Member::new(candidate, input, profiles)),
                    Ok(Examined::Skipped(verdict)) => self.exclude(claimed, FileOutcome::Concluded(verdict)).await?,
                    Ok(Examined::Same(same)) => candidates.extend(self.skip_as_same(candidate, *same).await?),
                    Ok(Examined::Deferred) => self.defer(claimed),
                    Err(error) => self.exclude_on_error(claimed, error, Account::default()).await?,
                }
            }
        }
        Ok(members)
    }

    /// Takes members, given in rising order, out of the load for what their records have shown. Returns those that
    /// are to be admitted again.
    pub(super) async fn reconsider(
        &mut self,
        members: &mut Vec<Member>,
        findings: Vec<(usize, Identity)>,
    ) -> Result<Vec<Candidate>> {
        let mut again = Vec::new();
        for (already_gone, (index, identity)) in findings.into_iter().enumerate() {
            let Member { mut candidate, input, .. } = members.remove(index - already_gone);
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
        Ok(again)
    }

    /// Leaves a file for a later load. The end of this one puts all such files back in the queue at once.
    fn defer(&mut self, file: &ClaimedFile) {
        self.excluded.insert(file.id, FileOutcome::PutBack);
    }

    /// Adds `more` to a sample that fell short, which mostly saves a reading. The file may have further surprises, so
    /// this is done only a few times, and only once more after much of it has been written in vain.
    pub(super) async fn widen_sample(&mut self, members: &mut Vec<Member>, index: usize, more: Profiles) -> Result<()> {
        let Member { input, profiles, coverage, samples_left, .. } = &mut members[index];
        if *coverage == Coverage::Whole || *samples_left == 0 || profiles.extend(more).is_err() {
            return self.widen_profile(members, index).await;
        }
        let is_late = input.meter.read_bytes() > input.file.stored_size() / 4;
        *samples_left = if is_late { 0 } else { *samples_left - 1 };
        Ok(())
    }

    /// Profiles all of a file whose sample fell short.
    pub(super) async fn widen_profile(&mut self, members: &mut Vec<Member>, index: usize) -> Result<()> {
        if let Coverage::Sample = members[index].coverage {
            return self.profile_whole(members, &[index]).await;
        }
        self.exclude_members(
            members,
            vec![(index, Error::transient("the file changed between two readings"), Account::default())],
        )
        .await
    }

    pub(super) async fn profile_whole(&mut self, members: &mut Vec<Member>, indexes: &[usize]) -> Result<()> {
        let inputs: Vec<_> = indexes.iter().map(|index| members[*index].input.clone()).collect();
        let mut profiles: Vec<_> = inputs.iter().map(|_| Ok(Profiles::default())).collect();
        let shared = inputs.clone();
        let mut pass = Pass::start(self.workers, inputs, PROFILE_JOB_BYTES, 0, move |job| {
            job.pieces().map(|(file, piece)| (file, shared[file].profile(&piece))).collect::<Vec<_>>()
        });
        while let Some(results) = pass.next().await? {
            let results = results.unwrap_or_else(|(file, error)| vec![(file, Err(error))]);
            for (file, result) in results {
                if let Ok(so_far) = &mut profiles[file]
                    && let Err(error) = result.and_then(|later| so_far.extend(later))
                {
                    profiles[file] = Err(error);
                }
            }
        }
        let mut bad = Vec::new();
        for (index, profile) in indexes.iter().copied().zip(profiles) {
            match profile {
                Ok(whole) => (members[index].profiles, members[index].coverage) = (whole, Coverage::Whole),
                Err(error) => bad.push((index, error, Account::default())),
            }
        }
        self.exclude_members(members, bad).await
    }

    /// Puts back the files whose bindings to `tables` there is no room for. Returns whether there were any.
    pub(super) async fn make_room_for(&mut self, members: &mut Vec<Member>, tables: &[TablePlan]) -> Result<bool> {
        let mut columns = 0;
        let fits = |member: &&Member| {
            for ((heading, _, profile), route) in member.profiles.iter().zip(&member.routes) {
                let recipe = &self.source.table_configs[heading.table_config].recipe;
                let table = tables.iter().find(|table| table.entry.name == route.table);
                columns += table.map_or(0, |table| recipe.columns_bound(&table.planned, profile));
            }
            columns * BYTES_PER_BOUND_COLUMN <= self.workers.share_bytes()
        };
        let kept = members.iter().take_while(fits).count().max(1);
        let surplus = members.split_off(kept.min(members.len()));
        for member in &surplus {
            self.exclude(&member.candidate.claimed, FileOutcome::PutBack).await?;
        }
        Ok(!surplus.is_empty())
    }

    /// Takes members, given in rising order, out of the load.
    pub(super) async fn exclude_members(
        &mut self,
        members: &mut Vec<Member>,
        bad: Vec<(usize, Error, Account)>,
    ) -> Result<()> {
        for (already_gone, (index, error, account)) in bad.into_iter().enumerate() {
            let member = members.remove(index - already_gone);
            self.exclude_on_error(&member.candidate.claimed, error, account).await?;
        }
        Ok(())
    }
}
