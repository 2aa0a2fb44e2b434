//! The state database as the keeper of receipts for a sink that only sends.

use async_trait::async_trait;
use landfall_core::{Receipt, Result};
use landfall_ledger::Ledger;
use landfall_sink::{Commit, Journal};

use super::recovery::RECEIPTS_PER_READ;

pub(crate) struct LedgerJournal {
    pub ledger: Ledger,
    pub sink: String,
}

#[async_trait]
impl Journal for LedgerJournal {
    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.ledger.kept_receipts(&self.sink, first, limit).await
    }

    async fn commit(&self, mut draft: Receipt, mut seen: u64) -> Result<Commit> {
        loop {
            let later = self.receipts(seen + 1, RECEIPTS_PER_READ).await?;
            if later.iter().any(|receipt| receipt.rules_out(&draft)) {
                return Ok(Commit::RuledOut);
            }
            seen += later.len() as u64;
            draft.number = seen + 1;
            if self.ledger.keep_receipt(&self.sink, &draft).await? {
                return Ok(Commit::Done(draft));
            }
        }
    }
}
