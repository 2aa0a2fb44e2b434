//! The state database as the keeper of receipts for a sink that only sends.

use async_trait::async_trait;
use landfall_core::{Receipt, Result};
use landfall_ledger::Ledger;
use landfall_sink::{Commit, Journal, receipt_log};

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
            let mut log: &dyn Journal = self;
            let Some(last) = receipt_log::check(&mut log, &draft, seen).await? else { return Ok(Commit::RuledOut) };
            seen = last;
            draft.number = last + 1;
            if self.ledger.keep_receipt(&self.sink, &draft).await? {
                return Ok(Commit::Done(draft));
            }
        }
    }
}
