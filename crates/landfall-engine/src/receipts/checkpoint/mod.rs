//! Checkpoints, which spare whoever has no state the reading of every receipt.
//!
//! A checkpoint stands for the receipts up to some number. It has copies of them in *bundles*, an *index* that says
//! which bundles name a file, and an [`Outline`] of the tables. Each new checkpoint adds one bundle to the last.
//!
//! Receipts stay the truth, and a checkpoint takes no part in a commit. Each of its entries follows from the receipts
//! alone, so writers need no lock: they write the same bytes under the same names, and [`LATEST_CHECKPOINT`] last.
//! That one counts only while the sink has the very receipt that it ends with. In place of an entry that is missing or
//! damaged, the receipts themselves are read.

mod archive;
mod index;
mod past;
#[cfg(test)]
mod tests;

use landfall_core::{Error, LoadId, Receipt, Result};
use landfall_ledger::Outline;
use landfall_sink::{LATEST_CHECKPOINT, receipt_log::RECEIPTS_PER_CHECKPOINT};
use serde::{Deserialize, Serialize};

use self::index::Index;
pub(super) use self::{archive::Archive, past::Past};

/// The version of the stored form. A checkpoint of another is passed over, and made anew.
const FORMAT: u32 = 1;
/// A bundle ends once its receipts name this many files and parts, which bounds its memory.
const NAMES_PER_BUNDLE: usize = 5_000;

/// The default stands for no receipts.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    format: u32,
    /// The number and the load of its last receipt.
    last: Option<(u64, LoadId)>,
    index: Index,
    outline: Outline,
}

/// The receipts that follow a checkpoint, as far as they go into one bundle.
pub(super) struct Tail {
    pub receipts: Vec<Receipt>,
    /// Whether they fill the bundle, so that there may be more.
    pub is_full: bool,
}

/// No bundle goes past a multiple of [`RECEIPTS_PER_CHECKPOINT`], so one starts after each.
pub(super) fn bundle_start_before(number: u64) -> u64 {
    number.saturating_sub(1) / RECEIPTS_PER_CHECKPOINT * RECEIPTS_PER_CHECKPOINT + 1
}

fn ends_bundle(receipt: &Receipt, names: &mut usize) -> bool {
    let Receipt { files, copies, removed, parts_added, parts_removed, .. } = receipt;
    *names += files.len() + copies.len() + removed.len() + parts_added.len() + parts_removed.len();
    *names >= NAMES_PER_BUNDLE || receipt.number.is_multiple_of(RECEIPTS_PER_CHECKPOINT)
}

impl Checkpoint {
    /// Reads the sink's latest checkpoint, or gives the default if it has none that holds.
    pub async fn latest(archive: &Archive) -> Result<Self> {
        let stored = archive.read_json::<Self>(LATEST_CHECKPOINT).await.filter(|it| it.format == FORMAT);
        let Some((checkpoint, (number, load))) = stored.and_then(|it| it.last.map(|last| (it, last))) else {
            return Ok(Self::default());
        };
        let receipts = archive.log.receipts(number, 1).await?;
        let holds = receipts.first().is_some_and(|receipt| receipt.load == load);
        Ok(if holds { checkpoint } else { Self::default() })
    }

    /// The number of its last receipt.
    pub fn number(&self) -> u64 {
        self.last.map_or(0, |(number, _)| number)
    }

    /// Writes the checkpoint that also has `bundle`, which is its full tail.
    pub async fn extend(mut self, archive: &Archive, bundle: &[Receipt]) -> Result<Self> {
        archive.write_bundle(bundle).await?;
        if !self.index.add(archive, bundle).await? {
            archive.write(LATEST_CHECKPOINT, b"").await?;
            return Err(Error::transient("a part of the last one is missing or damaged, and the next is made anew"));
        }
        self.format = FORMAT;
        self.last = bundle.last().map(|receipt| (receipt.number, receipt.load));
        self.outline.extend(bundle);
        archive.write(LATEST_CHECKPOINT, &serde_json::to_vec(&self).map_err(Error::setup)?).await?;
        Ok(self)
    }
}
