//! The transitions between the unfinished states. Each writes once, and returns how many files it changed.

use landfall_core::{Backoff, LoadId, Result};

use crate::{
    FileState,
    sql::{Session, after_pause, list, params},
};

/// A file whose load has died with its process this often is loaded alone, last and ever more rarely.
pub(crate) const DEATHS_TO_SUSPECT: u64 = 3;
/// A suspect fails once the process has died this often with no other load in it. Any one such death may be an ordinary
/// kill, which looks the same. A file that does no harm lands unless every one of these attempts is cut short.
pub(crate) const LONE_DEATHS_TO_FAIL: u64 = 6;

const WHILE_WRITTEN: Backoff = Backoff::new(500, 4);
const AFTER_ERROR: Backoff = Backoff::new(250, 10);
const AFTER_DEATH: Backoff = Backoff::new(250, 14);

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
    /// The load died with its process, in which it may have been the only one.
    AfterDeath { was_lone: bool },
}

impl Retry<'_> {
    /// Returns the further assignments that it makes, in which `$2` is the error. The files of one load get the same
    /// jitter, so that they come back together.
    fn assignments(self, first_seq: Option<i64>) -> String {
        let spared = DEATHS_TO_SUSPECT - 1;
        match self {
            Self::AtOnce => String::new(),
            Self::Alone => ", alone = 1".to_owned(),
            Self::StillWritten => format!(
                ", error = NULL, first_claimed_at = NULL, retries = retries + 4, ready_at = {}",
                after_pause(WHILE_WRITTEN, "retries / 4")
            ),
            Self::AfterError(_) => format!(
                ", error = $2, retries = CASE WHEN error IS NULL THEN 1 ELSE retries + 1 END, ready_at = {}",
                after_pause(AFTER_ERROR.jittered(first_seq), "CASE WHEN error IS NULL THEN 0 ELSE retries END")
            ),
            // A file that is to be failed will not be read again, so it needs no pause.
            Self::AfterDeath { was_lone } => format!(
                ", deaths = deaths + 1, lone_deaths = lone_deaths + {lone},
                 alone = CASE WHEN deaths < {spared} THEN alone ELSE 1 END,
                 ready_at = CASE WHEN deaths < {spared} OR lone_deaths + {lone} >= {LONE_DEATHS_TO_FAIL} THEN ready_at
                                 ELSE {pause} END",
                lone = u8::from(was_lone),
                pause = after_pause(AFTER_DEATH.jittered(first_seq), "deaths")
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

pub(super) async fn requeue(
    session: &mut Session,
    load: LoadId,
    seqs: Option<&[i64]>,
    retry: Retry<'_>,
) -> Result<u64> {
    let state = if matches!(retry, Retry::StillWritten) { FileState::Waiting } else { FileState::Queued };
    let mut values = Vec::from(params![load]);
    if let Retry::AfterError(error) = retry {
        values.push(error.into());
    }
    // The jitter follows from the load's first file, since a load's id is random and could not be replayed.
    let mut first_seq = None;
    if matches!(retry, Retry::AfterError(_) | Retry::AfterDeath { .. }) {
        let sql = "SELECT seq FROM _landfall_queue WHERE load_id = $1";
        first_seq = session.fetch_seqs(sql, &params![load]).await?.into_iter().min();
    }
    let mut sql = format!(
        "UPDATE _landfall_queue SET state = '{state}', load_id = NULL, updated_at = {{now}} {} WHERE load_id = $1",
        retry.assignments(first_seq)
    );
    if let Some(seqs) = seqs {
        sql += &format!(" AND seq IN ({})", list(seqs.iter().copied()));
    }
    session.execute(&sql, &values).await
}
