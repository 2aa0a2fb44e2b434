//! One load: claimed files go into a sink under one receipt, or not at all.
//!
//! The files are written under one fixed schema, and judged before the commit. Whatever goes against the plan (a
//! value that needs a wider type, a file with too many rejects) rolls the transaction back, and the load starts again
//! with what it has learnt. Each start has either a file fewer or a file fully profiled, so it ends.
//!
//! A new table is created inside the load's transaction, and an existing one is altered only after a dry run has
//! passed the files. So a file that fails changes no schema.

mod admission;
mod convert;
mod delivery;
mod duplicates;
mod examine;
mod follow;
mod groups;
mod history;
mod input;
mod members;
mod pass;
mod plan;
mod profiles;
pub(crate) mod removal;
mod split;
mod write;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use chrono::Utc;
use landfall_core::{
    Action, Content, Counts, Error, ErrorClass, FileId, LandedFile, LoadId, Receipt, Reject, Result, fault,
};
use landfall_ledger::{Ledger, Verdict};
use landfall_sink::{Commit, Keeping, Sink, Transaction};

pub(crate) use self::{
    admission::{Candidate, Purpose},
    members::Fate,
    plan::design,
    profiles::blank_profile,
};
use self::{convert::BoundFile, members::Member, plan::TablePlan, write::Account};
use crate::{Progress, lane::LaneWorker, recovery::RECEIPTS_PER_READ};

pub(crate) const NO_RECORDS: &str = "The file has no records.";
pub(crate) const REMOVED_UNREAD: &str = "it was removed before it could be read";

pub(crate) enum Outcome {
    Committed,
    NothingCommitted,
    /// One of the files set off an error, and only loading each alone can tell which.
    MustIsolate,
    /// The commit failed in a way that leaves open whether it happened.
    InDoubt(Error),
}

/// Why an attempt did not get as far as its commit. The indexes are those of the load's members.
enum Setback {
    NeedsWholeProfile(usize),
    /// Files were put back, so the plan is for more than there are.
    FewerFiles,
    BadFiles(Vec<(usize, Error, Account)>),
    Duplicates(Vec<(usize, Option<Verdict>)>),
    /// An error that no one file is known to have caused.
    Whole(Error),
}

impl Setback {
    fn bad_file(index: usize, error: Error) -> Self {
        Self::BadFiles(vec![(index, error, Account::default())])
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Whole(error)
    }
}

pub(crate) struct Load<'a> {
    worker: &'a LaneWorker,
    ledger: &'a Ledger,
    sink: &'a Arc<dyn Sink>,
    id: LoadId,
    /// The last receipt that the plan takes into account.
    seen: u64,
    purpose: Purpose,
    members: Vec<Member>,
    progress: Arc<Progress>,
    /// When reprocessing, what the ledger would otherwise be told: who dropped out, and the first rejects of the rest,
    /// unless it has them already.
    pub dropped: HashMap<FileId, Fate>,
    pub rejects: HashMap<FileId, Vec<Reject>>,
}

impl<'a> Load<'a> {
    pub fn new(worker: &'a LaneWorker, id: LoadId, seen: u64, purpose: Purpose) -> Self {
        let (ledger, sink, (members, dropped, rejects)) =
            (&worker.engine.ledger, &worker.destination.sink, Default::default());
        let progress = worker.engine.progress.part();
        Self { worker, ledger, sink, id, seen, purpose, members, progress, dropped, rejects }
    }

    /// An error means that nothing was committed.
    pub async fn run(&mut self, files: Vec<Candidate>) -> Result<Outcome> {
        let _listed = self.worker.engine.running.enter(self.worker, self.id, &files, &self.progress);
        if let Some(split) = &self.worker.source.split {
            return self.split(files, &split.splitting).await;
        }
        self.admit(files).await?;
        while !self.members.is_empty() {
            match self.attempt().await {
                Ok(outcome) => return Ok(outcome),
                Err(Setback::NeedsWholeProfile(index)) => self.widen_profile(index).await?,
                Err(Setback::FewerFiles) => {}
                Err(Setback::Duplicates(duplicates)) => self.dismiss(duplicates).await?,
                // Trouble with a table that someone else has changed meanwhile says nothing about the files or the sink.
                Err(setback) if self.is_overtaken(None).await? => {
                    let (source, sink) = (&self.worker.source.name, &self.worker.lane.sink);
                    let cause = if let Setback::Whole(error) = &setback { Some(error.message.as_str()) } else { None };
                    tracing::info!(source, sink, cause, "the sink changed during a load, which starts again");
                    return Ok(Outcome::NothingCommitted);
                }
                Err(Setback::BadFiles(bad)) => self.expel(bad).await?,
                Err(Setback::Whole(error)) if error.class != ErrorClass::File => return Err(error),
                Err(Setback::Whole(error)) if self.members.len() == 1 => {
                    self.expel(vec![(0, error, Account::default())]).await?;
                }
                Err(Setback::Whole(_)) => return Ok(Outcome::MustIsolate),
            }
        }
        Ok(Outcome::NothingCommitted)
    }

    async fn attempt(&mut self) -> Result<Outcome, Setback> {
        let mut tables = self.plan().await?;
        let files = self.bind(&tables)?;
        if tables.iter().any(TablePlan::alters) {
            self.judge(&files, self.write(&files, None).await?)?;
            match self.alter(&tables).await {
                Ok(true) => {}
                Ok(false) => return Ok(Outcome::NothingCommitted),
                Err(error) => return Err(self.blame_for_change(&tables, error)),
            }
            // The files' own rows may yet be refused by the database, and the next attempt must then see the change.
            self.worker.engine.catch_up(&self.worker.destination).await?;
            for table in tables.iter_mut().filter(|table| table.alters()) {
                (table.current, table.entry.new_schema) = (Some(table.planned.clone()), None);
            }
        }

        let mut transaction = self.begin(self.id).await?;
        match self.fill(&mut *transaction, &tables, &files).await {
            Ok(draft) => Ok(self.commit(transaction, draft).await?),
            Err(setback) => {
                transaction.rollback().await;
                Err(setback)
            }
        }
    }

    /// An error is a file's fault, and means that nothing was committed.
    async fn commit(&self, transaction: Box<dyn Transaction>, draft: Receipt) -> Result<Outcome> {
        match transaction.commit(draft, self.seen).await {
            Ok(Commit::Done(_)) => Ok(Outcome::Committed),
            Ok(Commit::RuledOut) => Ok(Outcome::NothingCommitted),
            Err(error) if error.class == ErrorClass::File => Err(error),
            Err(error) => Ok(Outcome::InDoubt(error)),
        }
    }

    /// Whether a receipt since the plan was made, other than `our_own`, would rule the load's commit out.
    async fn is_overtaken(&self, our_own: Option<u64>) -> Result<bool> {
        let mut draft = self.draft(Action::Load, self.id);
        draft.tables = self.table_entries();
        draft.files.extend(self.members.iter().map(|member| LandedFile {
            stays: false,
            id: member.claimed.id,
            version: member.claimed.version.clone(),
            content: Content::default(),
            counts: Counts::default(),
            tables: BTreeMap::new(),
            notices: Vec::new(),
        }));
        removal::note_removal(&mut draft, self.members.iter().flat_map(|member| &member.input.terms.replaces));
        let mut first = self.seen + 1;
        loop {
            let receipts = self.sink.receipts(first, RECEIPTS_PER_READ).await?;
            let is_overtaken =
                receipts.iter().any(|receipt| Some(receipt.number) != our_own && receipt.rules_out(&draft));
            if is_overtaken || receipts.len() < RECEIPTS_PER_READ {
                return Ok(is_overtaken);
            }
            first += RECEIPTS_PER_READ as u64;
        }
    }

    /// Writes and judges the files, and returns the receipt that would commit them.
    async fn fill(
        &mut self,
        transaction: &mut dyn Transaction,
        tables: &[TablePlan],
        files: &Arc<[BoundFile]>,
    ) -> Result<Receipt, Setback> {
        let mut draft = self.draft(Action::Load, self.id);
        let with_columns = || tables.iter().filter(|table| !table.planned.columns.is_empty());
        for TablePlan { entry, current, planned, .. } in with_columns() {
            match transaction.prepare_table(&entry.name, current.as_ref(), planned).await {
                Ok(()) => draft.tables.push(entry.clone()),
                Err(error) if current.is_none() => return Err(self.blame_for_change(tables, error)),
                Err(error) => return Err(error.into()),
            }
        }
        let replaced = removal::note_removal(&mut draft, files.iter().flat_map(|file| &file.input.terms.replaces));
        removal::remove(transaction, replaced).await?;
        for table in with_columns() {
            table.begin_writing(transaction).await?;
        }
        let accounts = self.write(files, Some(transaction)).await?;
        let (mut landed, rejects) = self.judge(files, accounts)?;
        self.find_duplicates(&mut landed).await?;
        if self.sink.manner().keeps == Keeping::Nothing {
            self.deliver(transaction, &mut landed).await?;
            // A file that was refused whole has failed, and replaces nothing.
            let replaced = || self.members.iter().flat_map(|member| &member.input.terms.replaces);
            draft.removed.retain(|removed| replaced().any(|version| version.id == removed.id));
        } else if self.purpose == Purpose::Queued {
            let kept = self.members.iter().zip(&rejects).map(|(member, rejects)| (&member.claimed, &rejects[..]));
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
        if self.purpose == Purpose::Queued && !self.ledger.knows(self.id).await? {
            return Err(Error::transient("the state database has lost a running load, as after a restore"));
        }
        fault::reached("written")?;
        Ok(Receipt { files, at: Utc::now(), ..draft })
    }

    /// Each file as its receipt will have it, and its first rejects; or else the files that fail.
    fn judge(
        &self,
        files: &[BoundFile],
        accounts: Vec<Account>,
    ) -> Result<(Vec<LandedFile>, Vec<Vec<Reject>>), Setback> {
        let (mut landed, mut rejects, mut bad) = (Vec::new(), Vec::new(), Vec::new());
        for (index, ((member, file), mut account)) in self.members.iter().zip(files).zip(accounts).enumerate() {
            let content = account.close(&member.claimed, file);
            // A file that has grown or is filtered is judged as a whole, not by the few records that land.
            let landed_before = if file.input.terms.first_row > 0 { account.counts.skipped } else { 0 };
            let weighed =
                Counts { loaded: account.counts.loaded + landed_before.max(account.left_out), ..account.counts };
            let verdict = if account.is_homeless {
                let first = account.rejects.first().map(|reject| format!("; {reject}")).unwrap_or_default();
                Err(Error::file(format!("its records have no column to load{first}")))
            } else {
                let source = &self.worker.source;
                let testimony = file.input.ending.get().map(|ending| ending.testimony.clone()).unwrap_or_default();
                let totals =
                    source.controls.judge(file.input.file.path(), &file.input.stated, &testimony, &account.totals);
                totals
                    .and(account.mismatch.take().map_or(Ok(()), Err))
                    .and(source.max_rejects.judge(weighed, account.rejects.first()))
                    .and(source.on_empty.judge(content.last_row > 0))
            };
            if let Err(error) = verdict {
                bad.push((index, error, account));
                continue;
            }
            // What the binding says of the table comes true only for a file that lands.
            account.note(file.parts.values().flat_map(|part| &part.notices).cloned());
            let Account { counts, tables, notices, rejects: first_rejects, .. } = account;
            landed.push(LandedFile {
                stays: false,
                id: file.id,
                version: member.claimed.version.clone(),
                content,
                counts,
                tables,
                notices,
            });
            rejects.push(first_rejects);
        }
        if bad.is_empty() { Ok((landed, rejects)) } else { Err(Setback::BadFiles(bad)) }
    }

    async fn begin(&self, id: LoadId) -> Result<Box<dyn Transaction>> {
        let mut begun = self.sink.begin(id);
        if let Ok(transaction) = tokio::time::timeout(Duration::from_secs(3), &mut begun).await {
            return transaction;
        }
        let (source, sink) = (&self.worker.source.name, &self.worker.lane.sink);
        tracing::warn!(source, sink, "waiting for the sink, which another program may have locked");
        begun.await
    }

    fn draft(&self, action: Action, id: LoadId) -> Receipt {
        Receipt::draft(action, id, &self.worker.source.id, &self.worker.source.place.url())
    }
}
