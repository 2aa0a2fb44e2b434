//! The transitions between the unfinished states. Each is one statement, and returns how many files it changed.

use landfall_core::{LoadId, Result};

use crate::{
    FileState,
    sql::{Session, list, params},
};

/// A file whose load has died with its process this often is loaded alone, last and ever more rarely.
pub(crate) const DEATHS_TO_SUSPECT: i64 = 3;

/// Why a file goes back from its load, which decides when and how it is claimed again.
#[derive(Clone, Copy)]
pub(crate) enum Retry<'a> {
    /// Nothing is wrong with the file, so it may be claimed at once.
    AtOnce,
    /// The file must not share a load again.
    Alone,
    /// The file is still being written. It waits for a time that doubles up to eight seconds. Each wait counts as four
    /// changes, so that one pass gives up on it after three.
    StillWritten,
    /// The attempt met this error. The file waits for a time that doubles with each retry.
    AfterError(&'a str),
    /// The load died with its process.
    AfterDeath,
}

impl Retry<'_> {
    /// Returns the further assignments that it makes, in which `$2` is the error.
    fn assignments(self) -> String {
        let spared = DEATHS_TO_SUSPECT - 1;
        match self {
            Self::AtOnce => String::new(),
            Self::Alone => ", alone = 1".to_owned(),
            Self::StillWritten => ", error = NULL, first_claimed_at = NULL, retries = retries + 4,
                 ready_at = {now} + (500 << CAST(CASE WHEN retries < 16 THEN retries / 4 ELSE 4 END AS INTEGER))"
                .to_owned(),
            Self::AfterError(_) => ", error = $2, retries = CASE WHEN error IS NULL THEN 1 ELSE retries + 1 END,
                 ready_at = {now} + (250 << CAST(CASE WHEN error IS NULL THEN 0 WHEN retries < 10 THEN retries
                                                      ELSE 10 END AS INTEGER))"
                .to_owned(),
            Self::AfterDeath => format!(
                ", deaths = deaths + 1, alone = CASE WHEN deaths < {spared} THEN alone ELSE 1 END,
                 ready_at = CASE WHEN deaths < {spared} THEN ready_at
                            ELSE {{now}} + (250 << CAST(CASE WHEN deaths < 14 THEN deaths ELSE 14 END AS INTEGER)) END"
            ),
        }
    }
}

pub(super) async fn claim(session: &mut Session, load: LoadId, seqs: &[i64], now_ms: i64) -> Result<u64> {
    let sql = format!(
        "UPDATE _landfall_queue
         SET state = 'loading', load_id = $1, updated_at = $2, first_claimed_at = COALESCE(first_claimed_at, $2)
         WHERE seq IN ({}) AND state IN ('waiting', 'queued') AND held = 0",
        list(seqs.iter().copied())
    );
    session.execute(&sql, &params![load, now_ms]).await
}

pub(super) async fn requeue(session: &mut Session, load: LoadId, seq: Option<i64>, retry: Retry<'_>) -> Result<u64> {
    let state = if matches!(retry, Retry::StillWritten) { FileState::Waiting } else { FileState::Queued };
    let mut values = Vec::from(params![load]);
    if let Retry::AfterError(error) = retry {
        values.push(error.into());
    }
    let mut sql = format!(
        "UPDATE _landfall_queue SET state = '{state}', load_id = NULL, updated_at = {{now}} {} WHERE load_id = $1",
        retry.assignments()
    );
    if let Some(seq) = seq {
        values.push(seq.into());
        sql += &format!(" AND seq = ${}", values.len());
    }
    session.execute(&sql, &values).await
}
