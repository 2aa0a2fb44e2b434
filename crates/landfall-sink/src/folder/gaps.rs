//! Tells the end of a lake's receipts from a gap in them.
//!
//! Receipts are read by number until one is missing. If that one was lost, the files of all the later ones would load
//! again. Only a listing shows every later receipt, and it grows with the lake. So a process lists them when it first
//! comes to a missing number, and again when one is missing that it has known to exist. Otherwise it looks only at the
//! next number, which shows a receipt that another writer added and the lake has lost since.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use landfall_core::{Error, Result};

use super::{
    files::Files,
    lake::{RECEIPTS, receipt_path},
};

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
            let numbers = list_numbers(files).await?;
            // The state may know what a lost receipt said, but a backup can still bring it back, and the state may go.
            let highest = numbers.last().copied().unwrap_or(0);
            if let Some(lost) = (1..highest).find(|number| !numbers.contains(number)) {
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

async fn list_numbers(files: &Files) -> Result<BTreeSet<u64>> {
    let names = files.list(RECEIPTS).await?.into_keys();
    Ok(names.filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect())
}
