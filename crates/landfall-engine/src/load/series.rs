//! Lets files that merge share a load, with the outcome that a load for each would have.
//!
//! A **series** is some files in the order of their rank, of which none changes what a load of the next would find,
//! other than the rows that it merges into. Each is at a new path, has a text of its own, is laid out as the feed
//! remembers, fits the tables as they are, outranks all that has landed there, and passes. So each is read, bound and
//! judged as it would be alone, and the sink applies their rows in order.
//!
//! The first file of which any of this is not true ends the series, and goes back to the queue with all that follow it.
//! If it is the load's first, it stays and has the load to itself. So whatever is unusual happens to a file that is
//! alone, once those before it have landed.

use std::collections::HashSet;

use landfall_core::{Result, Write};

use super::{
    Candidate, Load,
    admission::Admission,
    convert::{BoundFile, Run, convert},
    examine::{Examined, examine},
    input::Portion,
    members::Member,
    pass::Job,
    plan::TablePlan,
    profiles::Heading,
    rejects::RejectSpool,
    retry::RetryReason,
    siblings::Sibling,
    transaction::Encoders,
};
use crate::config::Source;

/// Whether the source's files can form a series. Groups are written after all other rows, and so out of their turn. What a
/// merge does to child tables depends on the lists that each file has.
pub(crate) fn merges_in_series(source: &Source) -> bool {
    let configs = || source.table_configs.iter();
    configs().all(|config| config.write == Write::Merge && !source.tracks_changes(config))
        && (configs().all(|config| config.recipe.groups()) || !configs().any(|config| config.recipe.groups()))
        && !source.change.follows()
        && source.split.is_none()
        && source.children.is_none()
}

impl Load<'_> {
    /// Opens the files that may form a series, and puts the others back. If there is none, it returns no members, and
    /// leaves only the first file in `candidates`.
    pub(super) async fn admit_series(&mut self, candidates: &mut Vec<Candidate>) -> Result<Vec<Member>> {
        candidates.sort_by(|a, b| a.claimed.rank().cmp(&b.claimed.rank()));
        let mut members = self.open_series(candidates).await?;
        if members.len() == 1 {
            members.drain(..).for_each(|member| member.input.meter.rewind());
        }
        let others = candidates.split_off(members.len().max(1));
        self.end_series(candidates.len(), &others).await?;
        if !members.is_empty() {
            candidates.clear();
        }
        Ok(members)
    }

    /// `candidates` are in the order of their rank.
    async fn open_series(&self, candidates: &[Candidate]) -> Result<Vec<Member>> {
        // Files that keep dying together would all be loaded last, and so be outranked.
        let unharmed: Vec<_> = candidates.iter().take_while(|it| !it.claimed.has_died()).cloned().collect();
        if unharmed.len() < 2 {
            return Ok(Vec::new());
        }
        let mut decided = self.decide(unharmed, HashSet::new()).await?;
        decided.sort_by(|(a, _), (b, _)| a.claimed.rank().cmp(&b.claimed.rank()));
        let is_new =
            |admission: &Result<Admission>| matches!(admission, Ok(Admission::Admitted(it)) if it.earlier.is_empty());
        decided.truncate(decided.iter().take_while(|(_, admission)| is_new(admission)).count());
        if decided.len() < 2 {
            return Ok(Vec::new());
        }

        let siblings = examine(decided, self.workers.share_bytes(), self.workers.count(), &self.progress).await?;
        let remembered = &self.recorded.memory.layouts;
        let mut texts = HashSet::new();
        let mut members = Vec::new();
        for (index, Sibling { candidate, examined, .. }) in siblings.into_iter().enumerate() {
            let Ok(Examined::Admitted((input, profiles))) = examined else { continue };
            let is_usual = input.is_held()
                && input.ending.get().is_some_and(|ending| {
                    let text = ending.unwrapped_digest.as_ref().unwrap_or(&ending.digest);
                    ending.layouts.iter().all(|layout| remembered.contains(layout)) && texts.insert(text.clone())
                });
            if is_usual && index == members.len() {
                members.push(Member::new(candidate, input, profiles));
            } else {
                input.meter.rewind();
            }
        }
        Ok(members)
    }

    pub(super) fn is_series(&self, members: &[Member]) -> bool {
        members.len() > 1 && merges_in_series(self.source)
    }

    /// Fails with the first member of a series that does not find `tables` as it needs them.
    pub(super) fn check_series(&self, members: &[Member], tables: &[TablePlan]) -> Result<(), RetryReason> {
        let is_unusual = |member: &Member| {
            member.routes.iter().any(|route| route.founds.is_some())
                || tables.iter().any(|table| self.needs_change(member, table))
        };
        let misfit = members.iter().position(is_unusual);
        match misfit {
            Some(index) => Err(RetryReason::EndsSeries(index)),
            // The ranks rise, so whatever outranks any of the members outranks the first.
            None if tables.iter().any(|table| table.alters() || table.has_newer()) => Err(RetryReason::EndsSeries(0)),
            None => Ok(()),
        }
    }

    /// Ends the series before the member `index`, or after it if it is the first.
    pub(super) async fn cut_series(&mut self, members: &mut Vec<Member>, index: usize) -> Result<()> {
        let mut others = Vec::new();
        for Member { candidate, input, .. } in members.split_off(index.max(1)) {
            input.meter.rewind();
            others.push(candidate);
        }
        self.end_series(members.len(), &others).await
    }

    /// The ledger is told at once, or an error of the files that are kept would put the others off too.
    async fn end_series(&mut self, length: usize, others: &[Candidate]) -> Result<()> {
        if others.is_empty() {
            return Ok(());
        }
        self.series_cut_at = Some(length);
        let files: Vec<_> = others.iter().map(|candidate| &candidate.claimed).collect();
        self.ledger.put_back(self.id, &files).await
    }
}

/// Converts a job so that its chunks, written in turn, merge its rows in their order. [`convert`] gathers all the rows
/// of one table and layout, which would carry some past those of another layout, or of an earlier file.
pub(super) fn convert_in_order(
    job: Job,
    files: &[BoundFile],
    encoders: Option<&Encoders>,
    spool: &mut RejectSpool,
) -> Result<Vec<Run>, RetryReason> {
    let mut open = Vec::new();
    let mut last_file = None;
    let would_overtake = |index: usize, portion: &Portion| {
        let file = &files[index];
        let bound = file.parts.get(&Heading::of(&file.input.file, &portion.part));
        let Some(bound) = bound.filter(|bound| bound.write.goes_by_keys()) else { return false };
        let next = (&bound.table, bound.conversion.layout());
        let is_new_file = last_file.replace(index) != Some(index);
        let overtakes = open.iter().any(|other: &(_, _)| *other != next && (is_new_file || other.0 == next.0));
        if overtakes {
            open.clear();
        }
        if !open.contains(&next) {
            open.push(next);
        }
        overtakes
    };
    let mut runs = Vec::new();
    for job in job.split_before(would_overtake) {
        runs.extend(convert(job, files, encoders, spool)?);
    }
    Ok(runs)
}
