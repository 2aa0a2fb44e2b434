//! The conflict check, on which loading exactly once rests.
//!
//! A change is planned from the receipts up to some number. It may commit only if no later receipt rules it out, and
//! only under the very next number. Each sink makes the taking of a number exclusive in its own way: by a lock, or by a
//! write that fails if the number is taken, after which it checks again. So every receipt has been checked against all
//! that came before it, and two changes that rule each other out never both commit.

use async_trait::async_trait;
use landfall_core::{Error, Receipt, Result, SinkId};

use crate::CheckpointStore;

/// A checkpoint is due whenever the number of a receipt is a multiple of this.
pub const RECEIPTS_PER_CHECKPOINT: u64 = 100;

/// How many receipts are held in memory while they are checked or taken in.
pub const RECEIPTS_PER_READ: usize = 32;

/// A sink's receipts, which are numbered consecutively from 1.
#[async_trait]
pub trait ReceiptLog: Send + Sync {
    /// Makes the bookkeeping if there is none, and returns the sink's identity as it is stored now. This runs before
    /// every load, so that a sink that was deleted or swapped is noticed.
    async fn open(&self) -> Result<SinkId>;

    /// Reads up to `limit` receipts in order, from the number `first` on. Their changes are visible when this returns.
    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>>;

    /// Commits a receipt that changes no data here, such as an abort, unless a receipt after the number `seen` rules it
    /// out. An abort also frees what its load still holds: its locks, or its staged files. An error means that nothing
    /// was committed.
    async fn append(&self, draft: Receipt, seen: u64) -> Result<Commit>;

    /// Without checkpoints, whoever has no state reads every receipt.
    fn checkpoints(&self) -> Option<&dyn CheckpointStore> {
        None
    }
}

/// What came of a commit.
#[derive(Debug)]
#[must_use]
#[allow(clippy::large_enum_variant, reason = "there is one for each transaction, and it is not kept")]
pub enum Commit {
    Done(Receipt),
    /// A receipt that came first rules this change out, and nothing of it remains.
    RuledOut,
    /// The commit may or may not have happened. Only finding its receipt, or committing its abort, can tell.
    Unknown(Error),
}

/// Reads receipts for the check, which may run on the connection that holds the lock on them.
#[async_trait]
pub trait ReceiptReader: Send {
    /// Reads up to `limit` receipts in order, from the number `first` on. It gives none only at the end of the log.
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>>;
}

#[async_trait]
impl<L: ReceiptLog + ?Sized> ReceiptReader for &L {
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.receipts(first, limit).await
    }
}

/// Returns the number of the last receipt, or `None` if one after the number `seen` rules `draft` out.
pub async fn check(log: &mut impl ReceiptReader, draft: &Receipt, seen: u64) -> Result<Option<u64>> {
    check_except(log, draft, seen, None).await
}

/// Checks as [`check`] does, but passes over the receipt `own`, which the same load has committed.
pub async fn check_except(
    log: &mut impl ReceiptReader,
    draft: &Receipt,
    seen: u64,
    own: Option<u64>,
) -> Result<Option<u64>> {
    let mut last = seen;
    loop {
        let receipts = log.read(last + 1, RECEIPTS_PER_READ).await?;
        if receipts.is_empty() {
            return Ok(Some(last));
        }
        if receipts.iter().any(|receipt| Some(receipt.number) != own && receipt.rules_out(draft)) {
            return Ok(None);
        }
        last += receipts.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    use landfall_core::{Action, LoadId};

    use super::*;

    #[async_trait]
    impl ReceiptReader for Vec<Receipt> {
        async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
            Ok(self.iter().filter(|receipt| receipt.number >= first).take(limit).cloned().collect())
        }
    }

    #[tokio::test]
    async fn only_a_receipt_that_the_plan_has_not_seen_rules_a_draft_out() {
        let draft = |action| Receipt::draft(action, LoadId::generate(), "orders", "file:///in");
        let mut log: Vec<_> = (1..=100).map(|number| Receipt { number, ..draft(Action::Load) }).collect();
        let load = draft(Action::Load);
        assert_eq!(check(&mut log, &load, 0).await, Ok(Some(100)));

        log[69] = Receipt { number: 70, load: load.load, ..draft(Action::Abort) };
        assert_eq!(check(&mut log, &load, 0).await, Ok(None));
        assert_eq!(check(&mut log, &load, 69).await, Ok(None));
        assert_eq!(check(&mut log, &load, 70).await, Ok(Some(100)));
        assert_eq!(check_except(&mut log, &load, 0, Some(70)).await, Ok(Some(100)));
    }
}
