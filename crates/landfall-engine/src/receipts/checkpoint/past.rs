//! All the receipts that a sink had at one moment, to be searched by key.

use async_trait::async_trait;
use landfall_core::{Receipt, Result};
use landfall_ledger::{IndexKey, Ledger, PastReceipts};
use tokio::sync::Mutex;

use super::{
    Archive, Checkpoint,
    index::{Index, Pages},
};

pub(in crate::receipts) struct Past {
    archive: Archive,
    index: Index,
    pages: Mutex<Pages>,
    /// The receipts that came after the checkpoint.
    tail: Vec<Receipt>,
}

impl Past {
    /// Moves the cursor of a new ledger past `checkpoint` and `tail`, from which it then recalls what it needs.
    pub async fn skip(
        ledger: &Ledger,
        sink: &str,
        archive: &Archive,
        checkpoint: Checkpoint,
        tail: Vec<Receipt>,
    ) -> Result<()> {
        let Checkpoint { last, index, mut outline, .. } = checkpoint;
        let Some(last) = tail.last().map(|receipt| (receipt.number, receipt.load)).or(last) else { return Ok(()) };
        outline.extend(&tail);
        let past = Self { archive: archive.clone(), index, pages: Mutex::default(), tail };
        ledger.skip_receipts(sink, last, &outline, Box::new(past)).await
    }
}

#[async_trait]
impl PastReceipts for Past {
    async fn search(&self, keys: &[IndexKey], visit: &mut (dyn for<'r> FnMut(&'r Receipt) + Send)) -> Result<()> {
        let ranges = self.index.search(&self.archive, keys, &mut *self.pages.lock().await).await?;
        let mut next = 0;
        for range in ranges {
            next = next.max(*range.start());
            while next <= *range.end() {
                let bundle = self.archive.bundle(next).await?;
                next += bundle.len() as u64;
                bundle.iter().for_each(&mut *visit);
            }
        }
        self.tail.iter().for_each(visit);
        Ok(())
    }
}
