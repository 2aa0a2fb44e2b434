//! The conflict check, on which loading exactly once rests.
//!
//! A change is planned from the receipts up to some number. It may commit only if no later receipt rules it out, and only
//! under the very next number. Each sink makes the taking of a number exclusive in its own way: by a lock, or by a write
//! that fails if the number is taken, after which it checks again. So every receipt has been checked against all that
//! came before it, and two changes that rule each other out never both commit.

use async_trait::async_trait;
use landfall_core::{Receipt, Result};

use crate::{Journal, Sink};

/// How many receipts are held in memory while they are checked or taken in.
pub const RECEIPTS_PER_READ: usize = 32;

/// A sink's receipts, which are numbered consecutively from 1.
#[async_trait]
pub trait ReceiptLog: Send {
    /// Up to `limit` receipts in order, from the number `first` on. It gives none only at the end of the log.
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>>;
}

#[async_trait]
impl ReceiptLog for &dyn Sink {
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.receipts(first, limit).await
    }
}

#[async_trait]
impl ReceiptLog for &dyn Journal {
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.receipts(first, limit).await
    }
}

/// Returns the number of the last receipt, or `None` if one after the number `seen` rules `draft` out.
pub async fn check(log: &mut impl ReceiptLog, draft: &Receipt, seen: u64) -> Result<Option<u64>> {
    check_except(log, draft, seen, None).await
}

/// Checks as [`check`] does, but passes over the receipt `own`, which the same load has committed.
pub async fn check_except(
    log: &mut impl ReceiptLog,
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
    impl ReceiptLog for Vec<Receipt> {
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
