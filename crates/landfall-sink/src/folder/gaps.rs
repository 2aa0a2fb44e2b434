//! Tells the end of a lake's receipts from a gap in them.
//!
//! Receipts are read by number until one is missing. If that one was lost, the files of all the later ones would load
//! again. So a process looks around when it first comes to a missing number, and again when one is missing that it has
//! known to exist. Otherwise it looks only at the next number, which shows a receipt that another writer added and the
//! lake has lost since.
//!
//! Only a listing shows every receipt, and it grows with the lake. Where there are checkpoints the nearby numbers are
//! enough, since a checkpoint has a copy of the earlier receipts, and is never far from the last.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures::TryStreamExt;
use landfall_core::{Error, Result, blocking};

use super::{
    checkpoints::checkpoint_path,
    files::Files,
    lake::{RECEIPTS, receipt_path},
};
use crate::{LATEST_CHECKPOINT, receipt_log::RECEIPTS_PER_CHECKPOINT};

/// The numbers within this distance are nearby, which allows for one checkpoint that was left out.
const NEARBY: u64 = 2 * RECEIPTS_PER_CHECKPOINT;

#[derive(Default)]
pub struct GapCheck {
    /// The highest number that is known to have been taken, once the receipts have been listed.
    highest: Mutex<Option<u64>>,
}

impl GapCheck {
    fn highest(&self) -> MutexGuard<'_, Option<u64>> {
        self.highest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_taken(&self, number: u64) {
        if let Some(highest) = &mut *self.highest() {
            *highest = number.max(*highest);
        }
    }

    /// Fails if the receipt `missing`, which was not found, has a later one.
    pub async fn check_end(&self, files: &Files, missing: u64) -> Result<()> {
        let is_expected = self.highest().is_some_and(|highest| highest < missing);
        let has_later = if is_expected {
            files.size(&receipt_path(missing.saturating_add(1))).await?.is_some()
        } else {
            let (lowest, numbers) = look_around(files, missing).await?;
            // The state may know what a lost receipt said, but a backup can still bring it back, and the state may go.
            let highest = numbers.last().copied().unwrap_or(0);
            if let Some(lost) = (lowest..highest).find(|number| !numbers.contains(number)) {
                require_receipt(files, lost).await?;
            }
            *self.highest() = Some(highest);
            highest > missing
        };
        if has_later { require_receipt(files, missing).await } else { Ok(()) }
    }
}

/// Another writer may have committed it since it was missed.
async fn require_receipt(files: &Files, number: u64) -> Result<()> {
    let path = receipt_path(number);
    if files.size(&path).await?.is_some() {
        return Ok(());
    }
    Err(Error::setup(format!("{} lacks its receipt {number}; restore {path} from a backup", files.place.url())))
}

/// Returns the lowest number that was looked for, and those that were found.
async fn look_around(files: &Files, missing: u64) -> Result<(u64, BTreeSet<u64>)> {
    if missing > NEARBY && files.size(&checkpoint_path(LATEST_CHECKPOINT)).await?.is_some() {
        let numbers = list_nearby(files, missing).await?;
        if !numbers.is_empty() {
            return Ok((missing - NEARBY, numbers));
        }
    }
    Ok((1, files.list(RECEIPTS).await?.keys().filter_map(|name| number_of(name)).collect()))
}

async fn list_nearby(files: &Files, middle: u64) -> Result<BTreeSet<u64>> {
    let nearby = middle - NEARBY..=middle.saturating_add(NEARBY);
    if let Some(root) = files.place.local_path() {
        let root = root.to_owned();
        return blocking(move || Ok(nearby.filter(|number| root.join(receipt_path(*number)).exists()).collect())).await;
    }
    let before = files.location(&receipt_path(nearby.start() - 1))?;
    let listing = files.store.list_with_offset(Some(&files.location(RECEIPTS)?), &before);
    let numbers = listing.try_filter_map(|file| async move { Ok(file.location.filename().and_then(number_of)) });
    Ok(files.if_found(numbers.try_collect().await)?.unwrap_or_default())
}

fn number_of(name: &str) -> Option<u64> {
    name.strip_suffix(".json")?.parse().ok()
}
