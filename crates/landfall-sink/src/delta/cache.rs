//! Finds a table's last version without listing its log or reading a checkpoint, since both grow with its age.
//!
//! The state that was last seen is kept in memory, and now and then saved in the lake for the next process. Later commits
//! are read by number until one is missing. That is the end of the log only if nothing has been cut out of it, so the
//! result counts only if all of these hold afterwards:
//!
//! - The commit of the kept state is still there, unchanged. So the table has not been dropped, made again or put back from
//!   a backup, and no cleaning that goes from old to new has come this far.
//! - No checkpoint is ahead of the result. A log is cleaned only behind a checkpoint, in whatever order.
//! - The commit after the missing one is missing too.
//!
//! Otherwise the kernel reads the log. So nothing here has to be kept, and a saved state may be of any age.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::try_join;
use landfall_core::{Error, Result};
use object_store::ObjectStoreExt;

use super::{
    checkpoints::LastCheckpoint,
    kernel::commit_path,
    state::{State, commit_hash},
};
use crate::folder::Files;

/// A state is saved after this many versions at the least, and later as its files take longer to write.
const SAVE_INTERVAL_MIN: u64 = 10;
const SAVE_INTERVAL_MAX: u64 = 100;
const FILES_SAVED_PER_VERSION: u64 = 100;
/// A state that is further behind than this is given up, as the kernel reads many commits at once.
const COMMITS_FOLLOWED_MAX: u64 = 2 * SAVE_INTERVAL_MAX;

#[derive(Default)]
pub struct StateCache {
    by_table: Mutex<HashMap<String, Arc<State>>>,
}

impl StateCache {
    fn by_table(&self) -> MutexGuard<'_, HashMap<String, Arc<State>>> {
        self.by_table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the last version of `table`, if it has any.
    pub async fn latest(&self, files: &Files, table: &str, app_id: Option<String>) -> Result<Option<Arc<State>>> {
        let in_memory = self.by_table().get(table).cloned();
        let kept = match in_memory {
            Some(state) => Some(state),
            None => saved(files, table).await?,
        };
        let followed = match kept {
            Some(kept) if kept.app_id == app_id && kept.commit_hash.is_some() => follow(files, table, &kept).await?,
            _ => None,
        };
        let latest = match followed {
            Some(state) => Some(state),
            None => State::read(files, table, app_id).await?.map(Arc::new),
        };
        match &latest {
            Some(state) => self.by_table().insert(table.to_owned(), Arc::clone(state)),
            None => self.by_table().remove(table),
        };
        Ok(latest)
    }

    /// Leaves the next version to the kernel, in this process and in those that start later.
    pub async fn forget(&self, files: &Files, table: &str) -> Result<()> {
        let deleted = files.delete(&[saved_path(table)]).await;
        self.by_table().remove(table);
        deleted
    }
}

fn saved_path(table: &str) -> String {
    format!("_landfall/delta/{table}/state.json")
}

async fn saved(files: &Files, table: &str) -> Result<Option<Arc<State>>> {
    Ok(files.read(&saved_path(table)).await?.and_then(|json| serde_json::from_slice(&json).ok()))
}

pub async fn save_if_due(files: &Files, table: &str, state: &State) -> Result<()> {
    // Few intervals are in use, so that a table which grows does not keep passing over their multiples.
    let steps = (state.rough_file_count() / FILES_SAVED_PER_VERSION / SAVE_INTERVAL_MIN).next_power_of_two();
    if !state.version.is_multiple_of(SAVE_INTERVAL_MAX.min(steps * SAVE_INTERVAL_MIN)) {
        return Ok(());
    }
    let json = serde_json::to_vec(state).map_err(Error::transient)?;
    let put = files.store.put(&files.location(&saved_path(table))?, json.into()).await;
    put.map(drop).map_err(|error| files.explain(error))
}

/// Applies the commits after `kept`. Returns `None` if that may not give the last version.
async fn follow(files: &Files, table: &str, kept: &Arc<State>) -> Result<Option<Arc<State>>> {
    let mut state = Arc::clone(kept);
    while let Some(commit) = files.read(&commit_path(table, state.version + 1)).await? {
        match Arc::unwrap_or_clone(state).after(table, &commit) {
            Some(next) if next.version - kept.version <= COMMITS_FOLLOWED_MAX => state = Arc::new(next),
            _ => return Ok(None),
        }
    }
    let after_missing = commit_path(table, state.version + 2);
    let (hash, checkpoint, later) = try_join!(
        commit_hash(files, table, kept.version),
        LastCheckpoint::of(files, table),
        files.size(&after_missing)
    )?;
    Ok((hash == kept.commit_hash && checkpoint.version <= state.version && later.is_none()).then_some(state))
}
