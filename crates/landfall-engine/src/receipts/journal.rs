//! The state database as the keeper of receipts for a sink that only sends.

use async_trait::async_trait;
use landfall_core::{Receipt, Result, SinkId, fault};
use landfall_ledger::Ledger;
use landfall_sink::{Commit, ReceiptLog, receipt_log};

pub(crate) struct LedgerJournal {
    pub ledger: Ledger,
    pub sink: String,
}

#[async_trait]
impl ReceiptLog for LedgerJournal {
    /// A stream's history is its journal's, wherever its messages go.
    async fn open(&self) -> Result<SinkId> {
        Ok(SinkId("stream".to_owned()))
    }

    async fn receipts(&self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        self.ledger.kept_receipts(&self.sink, first, limit).await
    }

    async fn append(&self, mut draft: Receipt, mut seen: u64) -> Result<Commit> {
        fault::reached("sink-committing")?;
        loop {
            let Some(last) = receipt_log::check(&mut &*self, &draft, seen).await? else { return Ok(Commit::RuledOut) };
            seen = last;
            draft.number = last + 1;
            match self.ledger.keep_receipt(&self.sink, &draft).await {
                Ok(true) => {
                    return Ok(fault::reached("sink-committed").map_or_else(Commit::Unknown, |()| Commit::Done(draft)));
                }
                Ok(false) => {}
                Err(error) => return Ok(Commit::Unknown(error)),
            }
        }
    }
}
