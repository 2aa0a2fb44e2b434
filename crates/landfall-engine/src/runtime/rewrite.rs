//! The commit of a change that reads no file: an undoing, a compaction, or the swap of rebuilt tables.

use landfall_core::{Receipt, Result};
use landfall_sink::TableTransaction;

use super::LaneWorker;
use crate::load::{Outcome, require_claim};

impl LaneWorker {
    /// Commits a transaction that was `begun` under the claim of `draft`, unless `gives_way` says at the last moment that
    /// it should not. An error means that nothing was committed.
    pub async fn commit_rewrite(
        &self,
        begun: Result<Box<dyn TableTransaction>>,
        draft: Receipt,
        seen: u64,
        gives_way: impl Future<Output = Result<bool>>,
    ) -> Result<Outcome> {
        let transaction = match begun {
            Ok(transaction) => transaction,
            Err(error) if self.destination.catch_up().await? == seen => return Err(error),
            // Another change may have rewritten the same parts meanwhile.
            Err(_) => return Ok(Outcome::NothingCommitted),
        };
        let gives_way = gives_way.await;
        let gives_way = require_claim(&self.engine.ledger, draft.load).await.and(gives_way);
        if gives_way != Ok(false) {
            transaction.rollback().await;
            return gives_way.map(|_| Outcome::NothingCommitted);
        }
        transaction.commit(draft, seen).await.map(Outcome::from)
    }
}
