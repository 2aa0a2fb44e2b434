//! The transitions that put files in the queue, or take that back. Each returns how many files it changed.

use std::time::Duration;

use landfall_core::{FileId, FileVersion, Result};

use super::history;
use crate::{
    FileState, Lane,
    sql::{Param, Session, VERSION_COLUMNS, json, list, params, version_params},
};

const CHANGED_WHILE_SETTLING: &str = "The file changed before it had settled; only this last version was read.";

/// The columns that a row of the queue takes from its version.
const QUEUED_COLUMNS: &str = "seq, source, sink, size, modified_seconds, modified_nanos, seen_at, updated_at, first_claimed_at, error, name_rank";

/// The new versions that one batch of a scan has found.
pub(crate) struct Discovery<'a> {
    pub lane: &'a Lane,
    pub versions: Vec<NewVersion>,
    pub now_ms: i64,
    pub settle: Duration,
    /// Whether the versions wait for a sidecar.
    pub is_held: bool,
}

pub(crate) struct NewVersion {
    pub id: FileId,
    pub version: FileVersion,
    /// How often its path has changed while it was settling.
    pub changes: i64,
    pub name_rank: Option<i64>,
}

pub(super) async fn discover(session: &mut Session, discovery: &Discovery<'_>) -> Result<u64> {
    let &Discovery { lane, ref versions, now_ms, settle, is_held } = discovery;
    if versions.is_empty() {
        return Ok(0);
    }
    let mut rows = Vec::with_capacity(versions.len());
    for new in versions {
        let notice = (new.changes > 0).then_some(CHANGED_WHILE_SETTLING);
        let mut row = version_params(lane, new.id, &new.version);
        row.extend(params![1_i64, "unfinished", now_ms, now_ms, new.name_rank]);
        row.push(json(&notice.as_slice())?);
        rows.push(row);
    }
    // The version is here already if a receipt told of it, or if it was at this path once before.
    let stays = "known.state IN ('loaded', 'undone') OR known.same_as IS NOT NULL AND known.receipt > 0
                 OR known.state = 'replaced' AND known.left_out = 1 AND known.seen_at = 0
                 OR (SELECT state FROM _landfall_queue WHERE seq = known.seq) = 'loading'";
    let renewed = ["state", "seen_at", "updated_at", "error", "loaded", "rejected", "skipped", "same_as", "disposal"];
    let renew = |column| format!("{column} = CASE WHEN {stays} THEN known.{column} ELSE excluded.{column} END");
    let sql = format!(
        "INSERT INTO _landfall_versions AS known ({VERSION_COLUMNS}, latest, state, seen_at, updated_at, name_rank, notices_json)
         VALUES {{rows}} ON CONFLICT (path_hash, file_id, source, sink) DO UPDATE
         SET latest = 1, tidied = 0, tidy_at = 0, name_rank = COALESCE(excluded.name_rank, known.name_rank), {}",
        renewed.map(renew).join(", ")
    );
    session.insert_batch(&sql, &rows).await?;

    let state = if settle.is_zero() && !is_held { FileState::Queued } else { FileState::Waiting };
    let changed = versions.iter().filter(|new| new.changes > 0);
    let changes: Vec<_> = changed.map(|new| format!("WHEN {} THEN {}", new.id, new.changes)).collect();
    let retries =
        if changes.is_empty() { "0".into() } else { format!("CASE file_id {} ELSE 0 END", changes.join(" ")) };
    let sql = format!(
        "INSERT INTO _landfall_queue AS known ({QUEUED_COLUMNS}, state, ready_at, held, retries)
         SELECT {QUEUED_COLUMNS}, $3, $4, $5, {retries} FROM _landfall_versions
         WHERE file_id IN ({}) AND source = $1 AND sink = $2 AND state = 'unfinished'
         ON CONFLICT (seq) DO UPDATE
         SET state = excluded.state, seen_at = excluded.seen_at, updated_at = excluded.updated_at,
             ready_at = excluded.ready_at, held = excluded.held, error = NULL
         WHERE known.state <> 'loading'",
        list(versions.iter().map(|new| new.id))
    );
    let ready_at = now_ms + settle.as_millis() as i64;
    session.execute(&sql, &params![&lane.source, &lane.sink, state.as_str(), ready_at, i64::from(is_held)]).await
}

/// Takes those of the versions that no load holds out of the queue, and returns them.
pub(super) async fn dequeue_unclaimed(session: &mut Session, seqs: &[i64]) -> Result<Vec<i64>> {
    let seqs = list(seqs.iter().copied());
    let sql = format!("DELETE FROM _landfall_queue WHERE seq IN ({seqs}) AND state <> 'loading' RETURNING seq");
    session.fetch_seqs(&sql, &[]).await
}

pub(super) async fn withdraw(session: &mut Session, seqs: &[i64]) -> Result<u64> {
    let seqs = list(dequeue_unclaimed(session, seqs).await?);
    session.execute(&format!("DELETE FROM _landfall_versions WHERE seq IN ({seqs})"), &[]).await
}

pub(super) async fn queue_copies(session: &mut Session, lane: &Lane, originals: &[FileId]) -> Result<u64> {
    let sql = format!(
        "UPDATE _landfall_versions
         SET state = 'unfinished', left_out = 0, same_as = NULL, notices_json = '[]', seen_at = {{now}}
         WHERE same_as IN ({}) AND same_as IS NOT NULL AND source = $1 AND sink = $2 AND state = 'skipped' AND tidied = 0
           AND left_out = 1 AND latest = 1
         RETURNING seq",
        list(originals.iter().copied())
    );
    let seqs = session.fetch_seqs(&sql, &params![&lane.source, &lane.sink]).await?;
    if seqs.is_empty() {
        return Ok(0);
    }
    enqueue(session, &format!("seq IN ({})", list(seqs)), &[]).await
}

pub(super) async fn forget(session: &mut Session, sink: &str) -> Result<u64> {
    let sql = "UPDATE _landfall_versions
               SET state = CASE WHEN latest = 1 AND tidied < 2 THEN 'unfinished' ELSE 'skipped' END,
                   error = CASE WHEN latest = 1 AND tidied < 2 THEN NULL ELSE $3 END,
                   loaded = 0, rejected = 0, skipped = 0, continued = 0, receipt = NULL, same_as = NULL,
                   disposal = NULL, notices_json = '[]', updated_at = $2, seen_at = $2
               WHERE sink = $1 AND (state = 'loaded' OR state = 'skipped' AND disposal = 'landed')";
    let now_ms = session.now().await?;
    let values = params![sink, now_ms, "the sink has lost its rows"];
    let changed = session.execute(sql, &values).await?;
    history::append_where(session, "sink = $1 AND updated_at = $2 AND error = $3", &values).await?;
    enqueue(session, "sink = $1", &params![sink]).await?;
    Ok(changed)
}

/// Gives a row of the queue to each version that meets `condition` and has just become unfinished again.
async fn enqueue(session: &mut Session, condition: &str, values: &[Param]) -> Result<u64> {
    let sql = format!(
        "INSERT INTO _landfall_queue ({QUEUED_COLUMNS}, state)
         SELECT {QUEUED_COLUMNS}, 'queued' FROM _landfall_versions AS file
         WHERE {condition} AND state = 'unfinished' AND NOT EXISTS (SELECT 1 FROM _landfall_queue WHERE seq = file.seq)"
    );
    session.execute(&sql, values).await
}
