//! When a table gets a checkpoint, and when its files are expired.
//!
//! A checkpoint repeats each file of the table and each tombstone of the last week. So the larger it is, the more versions
//! share its cost. A reader pays about as much for the commits after it as for the checkpoint itself.

use landfall_core::Result;
use serde::Deserialize;

use super::{actions::Definition, kernel};
use crate::folder::Files;

const INTERVAL_MIN: u64 = 10;
/// The interval doubles until a checkpoint has at most this many actions for each version in it.
const ACTIONS_PER_VERSION: u64 = 100;
/// Files are expired at each checkpoint of this many, so that a table that only commands load is looked after too.
const CHECKPOINTS_PER_EXPIRY: u64 = 10;

/// What `_last_checkpoint` says. The default stands for a table that has none.
#[derive(Default, Deserialize)]
pub struct LastCheckpoint {
    pub version: u64,
    #[serde(default, rename = "size")]
    actions: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Nothing,
    Checkpoint,
    CheckpointAndExpiry,
}

impl LastCheckpoint {
    /// The file is only a hint, so one that is damaged counts as none.
    pub async fn of(files: &Files, table: &str) -> Result<Self> {
        let json = files.read(&kernel::hint_path(table)).await?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    fn interval(&self) -> u64 {
        INTERVAL_MIN * self.actions.unsigned_abs().div_ceil(ACTIONS_PER_VERSION * INTERVAL_MIN).next_power_of_two()
    }

    /// A multiple of the interval that got no checkpoint, as when another program made that version, is made up for.
    fn due_at(&self, version: u64, interval: u64) -> Due {
        let has_passed = |interval: u64| version / interval > self.version / interval;
        if has_passed(interval.saturating_mul(CHECKPOINTS_PER_EXPIRY)) {
            Due::CheckpointAndExpiry
        } else if has_passed(interval) {
            Due::Checkpoint
        } else {
            Due::Nothing
        }
    }
}

/// Tells what the writer of `version` has to do.
pub async fn due(files: &Files, table: &str, definition: &Definition, version: u64) -> Result<Due> {
    let chosen: Option<u64> = definition.property("delta.checkpointInterval").and_then(|text| text.parse().ok());
    if version == 0 || !version.is_multiple_of(chosen.unwrap_or(INTERVAL_MIN)) {
        return Ok(Due::Nothing);
    }
    let last = LastCheckpoint::of(files, table).await?;
    Ok(last.due_at(version, chosen.unwrap_or_else(|| last.interval())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_for_each_version_is_bounded_while_each_adds_a_tombstone() {
        let mut last = LastCheckpoint::default();
        let mut actions_written = 0;
        let mut versions_listed = 0;
        for version in (10..=1_000_000).step_by(10) {
            assert!(version - last.version <= 10.max(version / 50), "{version}");
            let due = last.due_at(version, last.interval());
            if due != Due::Nothing {
                last = LastCheckpoint { version, actions: version.try_into().unwrap() };
                actions_written += version;
            }
            if due == Due::CheckpointAndExpiry {
                versions_listed += version;
            }
            assert!(actions_written <= 101 * version && versions_listed <= 11 * version, "{version}");
        }
        assert!(versions_listed > 1_000_000);
    }
}
