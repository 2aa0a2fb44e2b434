//! One load: claimed files go into a sink under one receipt, or not at all.
//!
//! The files are written under one fixed schema, and judged before the commit. Whatever goes against the plan (a
//! value that needs a wider type, a file with too many rejects) rolls the transaction back, and the load starts again
//! with what it has learnt. Each start has either a file fewer or a file fully profiled, so it ends.
//!
//! A new table is created inside the load's transaction, and an existing one is altered only after a dry run has
//! passed the files. So a file that fails changes no schema.
//!
//! This folder may import `support`, `config`, `observe`, `receipts` and `discover`.

mod account;
mod admission;
mod checksums;
mod context;
mod convert;
mod delivery;
mod duplicates;
mod examine;
mod fingerprints;
mod follow;
mod groups;
mod growth;
mod history;
mod input;
mod judge;
mod layouts;
mod members;
mod names;
mod pass;
mod plan;
mod profiles;
mod reading;
pub(crate) mod removal;
mod repeats;
mod router;
mod siblings;
mod split;
mod trace;
mod write;

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use landfall_core::{Action, Error, ErrorClass, FileId, LandedFile, LoadId, Receipt, Reject, Result, fault};
use landfall_ledger::{Lane, Ledger, Verdict};
use landfall_sink::{Commit, Sink, SinkKind, Transaction, receipt_log};

use self::{
    account::Account, convert::BoundFile, duplicates::Identity, layouts::Recorded, members::Member, plan::TablePlan,
};
pub(crate) use self::{
    admission::{Candidate, Purpose},
    context::{LoadContext, require_claim},
    members::FileOutcome,
    plan::design,
    reading::{Ending, Reading, SourceFile},
    router::{Catalog, Router, Subject},
};
use crate::{
    config::Source,
    discover::Intake,
    observe::{Progress, Running},
    receipts::Destination,
    support::Workers,
};

pub(crate) const NO_RECORDS: &str = "The file has no records.";

pub(crate) enum Outcome {
    Committed,
    NothingCommitted,
    /// One of the files set off an error, and only loading each alone can tell which.
    MustIsolate,
    /// The commit failed in a way that leaves open whether it happened.
    InDoubt(Error),
    /// The load was given up half-way, and the ledger has what came of it.
    Resolved,
}

impl Outcome {
    /// Reads the answer to a commit. An error is a file's fault, and means that nothing was committed.
    pub fn of(answer: Result<Commit>) -> Result<Self> {
        match answer {
            Ok(Commit::Done(_)) => Ok(Self::Committed),
            Ok(Commit::RuledOut) => Ok(Self::NothingCommitted),
            Err(error) if error.class == ErrorClass::File => Err(error),
            Err(error) => Ok(Self::InDoubt(error)),
        }
    }
}

/// Why an attempt did not get as far as its commit. The indexes are those of the load's members.
enum RetryReason {
    NeedsWholeProfile(usize),
    /// Files were put back, so the plan is for more than there are.
    FewerFiles,
    BadFiles(Vec<(usize, Error, Account)>),
    /// The text or the records of files have shown that they are not what they were admitted as.
    Reconsider(Vec<(usize, Identity)>),
    /// An error that no one file is known to have caused.
    Whole(Error),
}

impl RetryReason {
    fn bad_file(index: usize, error: Error) -> Self {
        Self::BadFiles(vec![(index, error, Account::default())])
    }

    /// The load's one file has no say in its tables. It is left where it is, since no sink has its records.
    fn outranked() -> Self {
        let error = Some("a newer file has been written to its table, and outranks it".to_owned());
        Self::Reconsider(vec![(0, Identity::Dropped(FileOutcome::Concluded(Verdict { error, ..Verdict::default() })))])
    }
}

impl From<Error> for RetryReason {
    fn from(error: Error) -> Self {
        Self::Whole(error)
    }
}

pub(crate) struct Load<'a> {
    source: &'a Arc<Source>,
    lane: &'a Lane,
    destination: &'a Destination,
    intake: Intake<'a>,
    workers: &'a Workers,
    running: &'a Running,
    ledger: &'a Ledger,
    sink: &'a Arc<dyn Sink>,
    id: LoadId,
    /// The last receipt that the plan takes into account.
    seen: u64,
    purpose: Purpose,
    recorded: Recorded,
    members: Vec<Member>,
    /// The files that are landed ones under other names or times.
    copies: Vec<LandedFile>,
    progress: Arc<Progress>,
    /// When reprocessing, what the ledger would otherwise be told: who dropped out, and the first rejects of the rest,
    /// unless it has them already.
    pub dropped: HashMap<FileId, FileOutcome>,
    pub rejects: HashMap<FileId, Vec<Reject>>,
}

impl<'a> Load<'a> {
    pub fn new(context: LoadContext<'a>, id: LoadId, seen: u64, purpose: Purpose) -> Self {
        let LoadContext { source, lane, destination, intake, workers, progress, running } = context;
        Self {
            source,
            lane,
            destination,
            intake,
            workers,
            running,
            ledger: intake.ledger,
            sink: &destination.sink,
            id,
            seen,
            purpose,
            recorded: Recorded::default(),
            members: Vec::new(),
            copies: Vec::new(),
            progress: progress.part(),
            dropped: HashMap::new(),
            rejects: HashMap::new(),
        }
    }

    /// An error means that nothing was committed.
    pub async fn run(&mut self, mut files: Vec<Candidate>) -> Result<Outcome> {
        let versions: Vec<_> = files.iter().map(|candidate| &candidate.file.version).collect();
        let _listed = self.running.enter(self.source, &self.lane.sink, self.id, &versions, &self.progress);
        if let Some(split) = &self.source.split {
            return self.split(files, &split.splitting).await;
        }
        self.recorded = self.recorded_layouts().await?;
        for candidate in &mut files {
            candidate.file.memory = self.recorded.memory.clone();
        }
        let files = self.refuse_parts_of_tables(files).await?;
        self.admit(files).await?;
        while !self.members.is_empty() {
            match self.attempt().await {
                Ok(outcome) => return Ok(outcome),
                Err(RetryReason::NeedsWholeProfile(index)) => self.widen_profile(index).await?,
                Err(RetryReason::FewerFiles) => {}
                Err(RetryReason::Reconsider(findings)) => self.reconsider(findings).await?,
                // Trouble with a table that someone else has changed meanwhile says nothing about the files or the sink.
                Err(reason) if self.is_overtaken(None).await? => {
                    let (source, sink) = (&self.source.name, &self.lane.sink);
                    let cause =
                        if let RetryReason::Whole(error) = &reason { Some(error.message.as_str()) } else { None };
                    tracing::info!(source, sink, cause, "the sink changed during a load, which starts again");
                    return Ok(Outcome::NothingCommitted);
                }
                Err(RetryReason::BadFiles(bad)) => self.exclude_members(bad).await?,
                Err(RetryReason::Whole(error)) if error.class != ErrorClass::File => return Err(error),
                Err(RetryReason::Whole(error)) if self.members.len() == 1 => {
                    self.exclude_members(vec![(0, error, Account::default())]).await?;
                }
                Err(RetryReason::Whole(_)) => return Ok(Outcome::MustIsolate),
            }
        }
        self.commit_copies().await
    }

    /// Ends a load that has no rows to land.
    async fn commit_copies(&self) -> Result<Outcome> {
        if self.copies.is_empty() {
            return Ok(Outcome::NothingCommitted);
        }
        let draft = self.seal(self.draft(Action::Load, self.id), Vec::new()).await?;
        self.commit(self.begin(self.id).await?, draft).await
    }

    /// Whether the rows of a landed version can be found and removed.
    fn can_take_rows_out(&self) -> bool {
        self.destination.has_tables() && self.source.table_configs.keep_file_ids()
    }

    async fn attempt(&mut self) -> Result<Outcome, RetryReason> {
        let mut tables = self.plan().await?;
        let files = self.bind(&tables)?;
        // Only one file is in a load that overwrites.
        if files.iter().any(|file| !file.parts.is_empty() && file.parts.values().all(|part| part.is_outranked)) {
            return Err(RetryReason::outranked());
        }
        if tables.iter().any(TablePlan::alters) {
            self.judge(&files, self.write(&files, None).await?, None).await?;
            match self.alter(&tables).await {
                Ok(true) => {}
                Ok(false) => return Ok(Outcome::NothingCommitted),
                Err(error) => return Err(self.blame_for_change(&tables, error)),
            }
            // The files' own rows may yet be refused by the database, and the next attempt must then see the change.
            self.destination.catch_up().await?;
            for table in tables.iter_mut().filter(|table| table.alters()) {
                (table.current, table.entry.new_schema) = (Some(table.planned.clone()), None);
            }
        }

        let mut transaction = self.begin(self.id).await?;
        match self.fill(&mut *transaction, &tables, &files).await {
            Ok(draft) => Ok(self.commit(transaction, draft).await?),
            Err(reason) => {
                transaction.rollback().await;
                Err(reason)
            }
        }
    }

    /// An error is a file's fault, and means that nothing was committed.
    async fn commit(&self, transaction: Box<dyn Transaction>, draft: Receipt) -> Result<Outcome> {
        Outcome::of(transaction.commit(draft, self.seen).await)
    }

    /// Whether a receipt since the plan was made, other than `our_own`, would rule the load's commit out.
    async fn is_overtaken(&self, our_own: Option<u64>) -> Result<bool> {
        let mut draft = self.draft(Action::Load, self.id);
        draft.tables = self.table_entries();
        draft.files.extend(self.members.iter().map(|Member { candidate, .. }| {
            LandedFile::new(candidate.claimed.id, candidate.claimed.version.clone(), candidate.content(String::new()))
        }));
        removal::note_removal(&mut draft, self.members.iter().flat_map(|member| &member.input.mode.replaces));
        let mut log: &dyn Sink = self.sink.as_ref();
        Ok(receipt_log::check_except(&mut log, &draft, self.seen, our_own).await?.is_none())
    }

    /// Writes and judges the files, and returns the receipt that would commit them.
    async fn fill(
        &mut self,
        transaction: &mut dyn Transaction,
        tables: &[TablePlan],
        files: &Arc<[BoundFile]>,
    ) -> Result<Receipt, RetryReason> {
        let mut draft = self.draft(Action::Load, self.id);
        let with_columns = || tables.iter().filter(|table| !table.planned.columns.is_empty());
        for TablePlan { entry, current, planned, .. } in with_columns() {
            match transaction.prepare_table(&entry.name, current.as_ref(), planned).await {
                Ok(()) => draft.tables.push(entry.clone()),
                Err(error) if current.is_none() => return Err(self.blame_for_change(tables, error)),
                Err(error) => return Err(error.into()),
            }
        }
        self.note_merged_tables(&mut draft).await?;
        let replaced = removal::note_removal(&mut draft, files.iter().flat_map(|file| &file.input.mode.replaces));
        removal::remove(transaction, replaced).await?;
        for table in with_columns() {
            table.begin_writing(transaction).await?;
        }
        let accounts = self.write(files, Some(transaction)).await?;
        let (mut landed, rejects) = self.judge(files, accounts, Some(transaction)).await?;
        self.judge_rank(tables, &mut landed, transaction).await?;
        if self.sink.capabilities().keeps == SinkKind::Nothing {
            self.deliver(transaction, &mut landed).await?;
            // A file that was refused whole has failed, and replaces nothing.
            let replaced = || self.members.iter().flat_map(|member| &member.input.mode.replaces);
            draft.removed.retain(|removed| replaced().any(|version| version.id == removed.id));
        } else if self.purpose == Purpose::Queued {
            let kept =
                self.members.iter().zip(&rejects).map(|(member, rejects)| (&member.candidate.claimed, &rejects[..]));
            self.ledger
                .keep_rejects(self.id, &kept.filter(|(_, rejects)| !rejects.is_empty()).collect::<Vec<_>>())
                .await?;
        } else {
            self.rejects = files.iter().map(|file| file.id).zip(rejects).collect();
        }
        Ok(self.seal(draft, landed).await?)
    }

    /// The receipt of files that are written and judged.
    async fn seal(&self, draft: Receipt, files: Vec<LandedFile>) -> Result<Receipt> {
        // What the files replace or repeat was read from the ledger.
        require_claim(self.ledger, self.id).await?;
        fault::reached("written")?;
        Ok(Receipt { files, copies: self.copies.clone(), at: Utc::now(), ..draft })
    }

    async fn begin(&self, id: LoadId) -> Result<Box<dyn Transaction>> {
        let mut begun = self.sink.begin(id);
        if let Ok(transaction) = tokio::time::timeout(Duration::from_secs(3), &mut begun).await {
            return transaction;
        }
        let (source, sink) = (&self.source.name, &self.lane.sink);
        tracing::warn!(source, sink, "waiting for the sink, which another program may have locked");
        begun.await
    }

    fn draft(&self, action: Action, id: LoadId) -> Receipt {
        Receipt::draft(action, id, &self.source.id, &self.source.place.url())
    }
}
