//! When a destination writes checkpoints, and how its ledger gains by them.

use std::sync::atomic::Ordering;

use landfall_core::{Error, Result};

use super::{
    checkpoint::{Checkpoint, Past, bundle_start_before},
    destination::Destination,
};

/// A sink that has many receipts and no checkpoint gets this many between two loads.
const CHECKPOINTS_AT_ONCE: usize = 10;

impl Destination {
    /// Writes the checkpoints that are due. A failure is only logged, since no file waits for this.
    pub(crate) async fn write_checkpoints(&self) {
        if !self.is_checkpoint_due.swap(false, Ordering::Relaxed) || !self.archive.keeps_checkpoints() {
            return;
        }
        let write = async {
            let mut checkpoint = Checkpoint::latest(&self.archive).await?;
            for _ in 0..CHECKPOINTS_AT_ONCE {
                let tail = self.archive.tail(checkpoint.number() + 1).await?;
                if !tail.is_full {
                    return Result::Ok(());
                }
                checkpoint = checkpoint.extend(&self.archive, &tail.receipts).await?;
            }
            self.is_checkpoint_due.store(true, Ordering::Relaxed);
            Ok(())
        };
        if let Err(error) = Box::pin(write).await {
            self.warn_unwritten(&error);
        }
    }

    fn warn_unwritten(&self, error: &Error) {
        tracing::warn!(sink = self.name, %error, "no checkpoint was written, so a start without state reads more receipts");
    }

    /// Moves the cursor of a ledger in memory to the sink's last receipt, without taking the earlier ones in. If a
    /// checkpoint that is due cannot be written, the cursor stops short of the receipts that it would have had.
    pub(super) async fn skip_past(&self) -> Result<()> {
        self.ledger.cursor(&self.name, &self.log.open().await?).await?;
        let mut checkpoint = Checkpoint::latest(&self.archive).await?;
        let tail = loop {
            let tail = self.archive.tail(checkpoint.number() + 1).await?;
            if !tail.is_full {
                break tail.receipts;
            }
            match checkpoint.extend(&self.archive, &tail.receipts).await {
                Ok(extended) => checkpoint = extended,
                Err(error) => {
                    self.warn_unwritten(&error);
                    checkpoint = Checkpoint::latest(&self.archive).await?;
                    break Vec::new();
                }
            }
        };
        Past::skip(&self.ledger, &self.name, &self.archive, checkpoint, tail).await
    }

    /// Takes in the receipts after `last` that the latest checkpoint has, and returns the number that it got to.
    pub(super) async fn take_in_bundles(&self, mut last: u64) -> Result<u64> {
        let checkpointed = Checkpoint::latest(&self.archive).await?.number();
        let mut next = bundle_start_before(last + 1);
        while last < checkpointed {
            let bundle = self.archive.bundle(next).await?;
            next += bundle.len() as u64;
            last = self.take_in_after(last, &bundle).await?;
        }
        Ok(last)
    }
}
