//! The transitions that put files in the queue, or take that back. Each returns how many files it changed.

use std::time::Duration;

use landfall_core::{FileId, FileVersion, Result};

use crate::{
    FileState, Lane,
    sql::{Session, VERSION_COLUMNS, json, list, params, version_params},
};

const CHANGED_WHILE_SETTLING: &str = "The file changed before it had settled; only this last version was read.";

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
}

pub(super) async fn discover(session: &mut Session, discovery: &Discovery<'_>) -> Result<u64> {
    let &Discovery { lane, ref versions, now_ms, settle, is_held } = discovery;
    let state = if settle.is_zero() && !is_held { FileState::Queued } else { FileState::Waiting };
    let ready_at = now_ms + settle.as_millis() as i64;
    let mut rows = Vec::with_capacity(versions.len());
    for new in versions {
        let notice = (new.changes > 0).then_some(CHANGED_WHILE_SETTLING);
        let mut row = version_params(lane, new.id, &new.version);
        row.extend(params![1_i64, state.as_str(), now_ms, now_ms, ready_at, new.changes, i64::from(is_held)]);
        row.push(json(&notice.as_slice())?);
        rows.push(row);
    }
    // The version is here already if a receipt told of it, or if it was at this path once before.
    let stays = "known.state IN ('loaded', 'loading', 'undone') OR known.same_as IS NOT NULL AND known.receipt > 0
                 OR known.state = 'replaced' AND known.left_out = 1 AND known.seen_at = 0";
    let renewed = "state seen_at updated_at ready_at held error loaded rejected skipped same_as disposal";
    let renew = |column| format!("{column} = CASE WHEN {stays} THEN known.{column} ELSE excluded.{column} END");
    let sql = format!(
        "INSERT INTO _landfall_files AS known
             ({VERSION_COLUMNS}, latest, state, seen_at, updated_at, ready_at, retries, held, notices_json)
         VALUES {{rows}} ON CONFLICT (path_hash, file_id, source, sink) DO UPDATE
         SET latest = 1, tidied = 0, tidy_at = 0, {}",
        renewed.split(' ').map(renew).collect::<Vec<_>>().join(", ")
    );
    session.insert(&sql, &rows).await?;
    Ok(rows.len() as u64)
}

pub(super) async fn withdraw(session: &mut Session, seqs: &[i64]) -> Result<u64> {
    let seqs = list(seqs.iter().copied());
    let sql = format!("DELETE FROM _landfall_files WHERE seq IN ({seqs}) AND state IN ('waiting', 'queued')");
    session.execute(&sql, &[]).await
}

pub(super) async fn queue_copies(session: &mut Session, lane: &Lane, originals: &[FileId]) -> Result<u64> {
    let sql = format!(
        "UPDATE _landfall_files SET state = 'queued', left_out = 0, same_as = NULL, notices_json = '[]', seen_at = {{now}}
         WHERE same_as IN ({}) AND same_as IS NOT NULL AND source = $1 AND sink = $2 AND state = 'skipped' AND tidied = 0
           AND left_out = 1 AND latest = 1",
        list(originals.iter().copied())
    );
    session.execute(&sql, &params![&lane.source, &lane.sink]).await
}

pub(super) async fn forget(session: &mut Session, sink: &str) -> Result<u64> {
    let sql = "UPDATE _landfall_files
               SET state = CASE WHEN latest = 1 AND tidied < 2 THEN 'queued' ELSE 'skipped' END,
                   error = CASE WHEN latest = 1 AND tidied < 2 THEN NULL ELSE 'the sink has lost its rows' END,
                   loaded = 0, rejected = 0, skipped = 0, continued = 0, receipt = NULL, same_as = NULL,
                   disposal = NULL, notices_json = '[]', updated_at = {now}, seen_at = {now}
               WHERE sink = $1 AND (state = 'loaded' OR state = 'skipped' AND disposal = 'landed')";
    session.execute(sql, &params![sink]).await
}
