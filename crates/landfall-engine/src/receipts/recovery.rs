//! Bringing the ledger into line with a sink's receipts.
//!
//! There is one way for a file to be marked as loaded: its receipt is taken in. That happens straight after a commit
//! and, in the same way, after a crash, on another replica, or when the state database was lost.

use std::sync::atomic::Ordering;

use landfall_core::{Action, Error, LoadId, Receipt, Result, fault};
use landfall_ledger::Cursor;
use landfall_sink::receipt_log::{RECEIPTS_PER_CHECKPOINT, RECEIPTS_PER_READ};
use landfall_sink::{Commit, Sink};

use super::destination::Destination;
use crate::config::Source;

impl Destination {
    /// Takes in the sink's new receipts, and returns the number of its last.
    pub(crate) async fn catch_up(&self) -> Result<u64> {
        if let Some(past_skipped) = &self.past_skipped {
            past_skipped.get_or_try_init(|| Box::pin(self.skip_past())).await?;
            Box::pin(self.ledger.recall_listed(&self.name)).await?;
        }
        let (cursor, mut receipts) = self.resume().await?.map_err(|problem| lost_history(&self.sink, problem))?;
        let mut last = self.take_in_after(cursor.receipt, &receipts).await?;
        if receipts.len() == RECEIPTS_PER_READ {
            last = Box::pin(self.take_in_bundles(last)).await?;
        }
        while receipts.len() == RECEIPTS_PER_READ {
            receipts = self.log.receipts(last + 1, RECEIPTS_PER_READ).await?;
            last = self.take_in_after(last, &receipts).await?;
        }
        Ok(last)
    }

    /// Takes in those of `receipts` that come after the number `last`, and returns the number that it got to.
    pub(super) async fn take_in_after(&self, mut last: u64, receipts: &[Receipt]) -> Result<u64> {
        let known = last;
        for receipt in receipts.iter().filter(|receipt| receipt.number > known) {
            if receipt.number != last + 1 {
                return Err(self.archive.lacks(last + 1));
            }
            self.take_in(receipt).await?;
            last = receipt.number;
        }
        Ok(last)
    }

    /// Returns the ledger's cursor and the receipts from there on. The inner error says why the sink's history is not
    /// the one that the ledger knows.
    async fn resume(&self) -> Result<Result<(Cursor, Vec<Receipt>), &'static str>> {
        let identity = self.log.open().await?;
        let cursor = self.ledger.cursor(&self.name, &identity).await?;
        if cursor.identity != identity {
            return Ok(Err("is not the sink that earlier files went to"));
        }
        // The last receipt that the ledger knows is read again, to see that the sink still has that very one.
        let receipts = self.log.receipts(cursor.receipt.max(1), RECEIPTS_PER_READ).await?;
        if cursor.load.is_some() && receipts.first().map(|receipt| receipt.load) != cursor.load {
            return Ok(Err("has lost loads that it had committed, as after a restore"));
        }
        Ok(Ok((cursor, receipts)))
    }

    /// Takes a sink that was restored or swapped as it now is, and returns whether it was either.
    pub(crate) async fn accept_history(&self) -> Result<bool> {
        let problem = self.resume().await?.err();
        if let Some(problem) = problem {
            tracing::warn!(
                sink = self.name,
                problem,
                "the sink is taken as it is, and the files that it lacks are queued"
            );
            self.ledger.forget_receipts(&self.name).await?;
        }
        self.catch_up().await.map(|_| problem.is_some())
    }

    async fn take_in(&self, receipt: &Receipt) -> Result<()> {
        if !self.ledger.take_in(&self.name, receipt).await? {
            return Ok(());
        }
        if receipt.number.is_multiple_of(RECEIPTS_PER_CHECKPOINT) {
            self.is_checkpoint_due.store(true, Ordering::Relaxed);
        }
        if let Some(source) = self.sources.iter().find(|source| source.id == receipt.source) {
            self.tally.landed(source, &self.name, self.has_tables(), receipt);
        }
        Ok(())
    }

    /// Ends the doubt about a load: either its receipt is there, or one that aborts it takes a number first.
    /// `seen` must be from before the load was last known to be unfinished. Returns the sink's last receipt number.
    pub(crate) async fn resolve(&self, source: &Source, load: LoadId, seen: u64) -> Result<u64> {
        fault::reached("settling")?;
        let abort = Receipt::draft(Action::Abort, load, &source.id, &source.place.url());
        match self.log.append(abort, seen).await? {
            Commit::Done(_) => {
                tracing::info!(source = source.name, sink = self.name, %load, "rolled back an unfinished load")
            }
            Commit::RuledOut => {}
            // The load stays in doubt, and is resolved again.
            Commit::Unknown(error) => return Err(error),
        }
        self.catch_up().await
    }
}

pub(crate) fn lost_history(sink: &Sink, problem: &str) -> Error {
    Error::setup(format!(
        "{} {problem}. Put the right one back; or, to go on with this one, run `landfall reprocess SOURCE`",
        sink.location()
    ))
}
