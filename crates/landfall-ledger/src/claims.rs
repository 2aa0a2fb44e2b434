//! Handing queued files to workers.
//!
//! A claim is a load id with a lease. Every later write names that id, so a worker that was given up for dead
//! changes nothing when it wakes.
//!
//! The ledger can go back in time under a running worker, by a restore or a failover, and then offers files that have
//! landed. So a claim says how many receipts the ledger knew of, and a load commits only if its claim is still there.

use std::borrow::Cow;
use std::time::Duration;

use chrono::{DateTime, Utc};
use landfall_core::{FileId, FileVersion, LoadId, Reject, Result};

use crate::{
    EventKind, FileRecord, Lane, Ledger,
    events::record_of_files,
    receipts::lock_cursor,
    rejects::{clear_rejects, replace_rejects},
    sql::{Row, Session, params},
    transitions::{DEATHS_TO_SUSPECT, LONE_DEATHS_TO_FAIL, Retry, Transition, Verdict},
};

/// Selects the first `$3` files that are ready in a lane. SQLite keeps the order of a cross join, and so starts from the
/// queue.
const READY: &str = "SELECT ready.*, file_id, path, etag, arrival, notices_json, {now} AS now,
                  COALESCE((SELECT receipt FROM _landfall_cursors WHERE sink = $2), 0) AS seen
           FROM (
               SELECT seq, size, modified_seconds, modified_nanos, deaths, lone_deaths, alone, first_claimed_at, seen_at, name_rank
               FROM _landfall_queue
               WHERE source = $1 AND sink = $2 AND state IN ('waiting', 'queued') AND ready_at <= {now} AND held = 0
                 AND NOT EXISTS (SELECT 1 FROM _landfall_sources WHERE source = $1 AND paused = 1)
               ORDER BY alone, name_rank, modified_seconds, modified_nanos, seq LIMIT $3 {skip_locked}
           ) AS ready CROSS JOIN _landfall_versions AS file WHERE file.seq = ready.seq
           ORDER BY ready.alone, ready.name_rank, ready.modified_seconds, ready.modified_nanos, ready.seq";

/// How many files may share a load.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    pub files: u64,
    pub bytes: u64,
    /// A larger file loads alone.
    pub file_bytes: u64,
    /// No file is claimed while the lane has another load.
    pub is_exclusive: bool,
}

impl BatchLimits {
    pub const FILES_MAX: u64 = 1000;

    /// The limits of a load that may hold `bytes`, and whose files do not depend on each other.
    pub fn of_small_files(bytes: u64) -> Self {
        Self { files: Self::FILES_MAX, bytes, file_bytes: bytes / 4, is_exclusive: false }
    }
}

#[derive(Debug)]
pub struct Claim {
    pub load: LoadId,
    /// The last receipt that its files are known to have taken into account.
    pub seen: u64,
    /// The oldest file comes first.
    pub files: Vec<ClaimedFile>,
}

#[derive(Clone, Debug)]
pub struct ClaimedFile {
    pub(crate) seq: i64,
    pub id: FileId,
    pub version: FileVersion,
    pub notices: Vec<String>,
    /// This many earlier loads of it have died with their process.
    pub deaths: u64,
    /// This many of those were the only load in their process.
    pub lone_deaths: u64,
    pub first_claimed_at: Option<DateTime<Utc>>,
    pub first_seen: DateTime<Utc>,
    /// Whoever loads the file sets this, if its source ranks files by their names.
    pub name_rank: Option<i64>,
}

impl ClaimedFile {
    pub fn has_died(&self) -> bool {
        self.deaths > 0
    }

    /// Whether its loads keep dying with their process. Such a file shares its load with no other.
    pub fn is_suspect(&self) -> bool {
        self.deaths >= DEATHS_TO_SUSPECT
    }

    /// Whether it is taken to kill the process, and so must not be read again.
    pub fn is_fatal(&self) -> bool {
        self.lone_deaths >= LONE_DEATHS_TO_FAIL
    }
}

/// For a load that an operator asked for, which takes no file from the queue.
impl From<&FileRecord> for ClaimedFile {
    fn from(file: &FileRecord) -> Self {
        Self {
            seq: file.seq,
            id: file.id,
            version: file.version.clone(),
            notices: Vec::new(),
            deaths: 0,
            lone_deaths: 0,
            first_claimed_at: None,
            first_seen: file.seen_at.unwrap_or(file.updated_at),
            name_rank: None,
        }
    }
}

/// How long a process runs, which decides whether it waits for files that keep being put off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// A daemon waits for every file.
    Daemon,
    /// A single pass gives up on a file after a few retries.
    Once,
}

/// What is left to do in a lane.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct QueueStatus {
    /// The time until a file can be claimed.
    pub next_file: Option<Duration>,
    /// The time until the lease of a load runs out.
    pub next_expiry: Option<Duration>,
    pub is_paused: bool,
    /// Some replica has recorded a lane error.
    pub is_stopped: bool,
}

impl Ledger {
    /// Returns when the lane next has something to do.
    pub async fn queue_status(&self, lane: &Lane, mode: RunMode) -> Result<QueueStatus> {
        // While a file waits to settle, `retries` counts how often it changed.
        let awaited = match mode {
            RunMode::Daemon => "",
            RunMode::Once => "AND retries < CASE WHEN error IS NULL THEN 12 ELSE 3 END",
        };
        let pending = format!(
            "_landfall_queue WHERE source = $1 AND sink = $2 AND state IN ('waiting', 'queued') AND held = 0 {awaited}"
        );
        // The first branch spares a long backlog a pass over all of it for each load.
        let sql = format!(
            "SELECT CASE WHEN EXISTS (SELECT 1 FROM {pending} AND ready_at <= {{now}}) THEN 0
                         ELSE (SELECT MIN(ready_at) FROM {pending}) - {{now}} END AS next_file,
                    (SELECT MIN(lease_until) FROM _landfall_loads WHERE source = $1 AND sink = $2) - {{now}} AS next_expiry,
                    (SELECT COUNT(*) FROM _landfall_sources WHERE source = $1 AND paused = 1) AS paused,
                    (SELECT COUNT(*) FROM _landfall_stoppages WHERE source = $1 AND sink = $2) AS stopped"
        );
        let Some(row) = self.session().await?.fetch_first(&sql, &params![&lane.source, &lane.sink]).await? else {
            return Ok(QueueStatus::default());
        };
        let until = |column| -> Result<_> {
            Ok(row.get::<Option<i64>>(column)?.map(|ms| Duration::from_millis(ms.max(0) as u64)))
        };
        Ok(QueueStatus {
            next_file: until("next_file")?,
            next_expiry: until("next_expiry")?,
            is_paused: row.count("paused")? > 0,
            is_stopped: row.count("stopped")? > 0,
        })
    }

    /// Returns the lanes that have files to load, a load under way or a lane error. Any other has nothing to do.
    pub async fn busy_lanes(&self) -> Result<Vec<Lane>> {
        let sql = "SELECT source, sink FROM _landfall_queue WHERE state IN ('queued', 'waiting') AND seen_at >= 0
                   GROUP BY state, source, sink
                   UNION SELECT source, sink FROM _landfall_loads UNION SELECT source, sink FROM _landfall_stoppages";
        self.session().await?.fetch(sql, &[]).await?.iter().map(Row::lane).collect()
    }

    /// Makes every queued file ready now.
    pub async fn forget_back_offs(&self, lane: &Lane) -> Result<()> {
        let sql = "UPDATE _landfall_queue
                   SET retries = 0, ready_at = CASE WHEN state = 'queued' AND ready_at > {now} THEN {now} ELSE ready_at END
                   WHERE source = $1 AND sink = $2 AND state IN ('waiting', 'queued') AND (retries > 0 OR deaths > 0)";
        self.session().await?.execute(sql, &params![&lane.source, &lane.sink]).await.map(drop)
    }

    /// Claims the oldest file that is ready, and with it as many small ones as `limits` allow.
    pub async fn claim(&self, lane: &Lane, limits: BatchLimits) -> Result<Option<Claim>> {
        let mut transaction = self.transaction().await?;
        if limits.is_exclusive && is_loading(&mut transaction, lane).await? {
            return transaction.commit().await.map(|()| None);
        }
        let ready = transaction.fetch(READY, &params![&lane.source, &lane.sink, limits.files]).await?;
        let Some(first) = ready.first() else {
            return transaction.commit().await.map(|()| None);
        };
        let now_ms = first.get::<i64>("now")?;
        let seen = first.count("seen")?;
        let files = batch(&ready, limits, now_ms)?;
        let load = self.begin_load(&mut transaction, lane).await?;
        let seqs: Vec<_> = files.iter().map(|file| file.seq).collect();
        Transition::Claim { load, seqs: &seqs, now_ms }.apply(&mut transaction).await?;
        clear_rejects(&mut transaction, &seqs).await?;
        transaction.commit().await?;
        Ok(Some(Claim { load, seen, files }))
    }

    /// Returns the files that a claim would get now, without claiming them.
    pub async fn upcoming(&self, lane: &Lane, limits: BatchLimits) -> Result<Vec<ClaimedFile>> {
        let sql = READY.replace("{skip_locked}", "");
        let ready = self.session().await?.fetch(&sql, &params![&lane.source, &lane.sink, limits.files]).await?;
        batch(&ready, limits, ready.first().map_or(Ok(0), |first| first.get("now"))?)
    }

    /// Makes a claim without files, for an operator's action. It guards the action as any claim does its load.
    pub async fn claim_for_action(&self, lane: &Lane) -> Result<Claim> {
        let mut transaction = self.transaction().await?;
        let load = self.begin_load(&mut transaction, lane).await?;
        let sql = "SELECT receipt FROM _landfall_cursors WHERE sink = $1";
        let cursor = transaction.fetch_first(sql, &params![&lane.sink]).await?;
        let seen = cursor.map_or(Ok(0), |row| row.count("receipt"))?;
        transaction.commit().await?;
        Ok(Claim { load, seen, files: Vec::new() })
    }

    async fn begin_load(&self, session: &mut Session, lane: &Lane) -> Result<LoadId> {
        let load = LoadId::generate();
        let sql = "INSERT INTO _landfall_loads (load_id, source, sink, lease_until) VALUES ($1, $2, $3, {now} + $4)";
        session.execute(sql, &params![load, &lane.source, &lane.sink, self.lease()]).await.map(|_| load)
    }

    /// Returns whether the load is still this worker's.
    pub async fn renew(&self, load: LoadId) -> Result<bool> {
        let sql = "UPDATE _landfall_loads SET lease_until = {now} + $2 WHERE load_id = $1 AND abandoned = 0";
        Ok(self.session().await?.execute(sql, &params![load, self.lease()]).await? == 1)
    }

    /// Records whether the load is the only one in its process, so that a death can be laid at its file.
    pub async fn set_lone(&self, load: LoadId, is_lone: bool) -> Result<()> {
        let sql = "UPDATE _landfall_loads SET lone = $2 WHERE load_id = $1";
        self.session().await?.execute(sql, &params![load, i64::from(is_lone)]).await.map(drop)
    }

    /// Returns whether the ledger still has a load, and so has not gone back to before its claim.
    pub async fn knows(&self, load: LoadId) -> Result<bool> {
        let sql = "SELECT source FROM _landfall_loads WHERE load_id = $1";
        Ok(self.session().await?.fetch_first(sql, &params![load]).await?.is_some())
    }

    /// Returns the loads whose worker has stopped renewing them. Each must be resolved in its sink.
    pub async fn expired_loads(&self, lane: &Lane) -> Result<Vec<LoadId>> {
        let sql = "SELECT load_id FROM _landfall_loads WHERE source = $1 AND sink = $2 AND lease_until <= {now}";
        let rows = self.session().await?.fetch(sql, &params![&lane.source, &lane.sink]).await?;
        rows.iter().map(|row| row.get::<String>("load_id")?.parse()).collect()
    }

    /// Returns whether the file is in a load whose worker has stopped renewing it.
    pub async fn is_in_expired_load(&self, file: &FileRecord) -> Result<bool> {
        let sql = "SELECT load_id FROM _landfall_loads
                   WHERE load_id = (SELECT load_id FROM _landfall_queue WHERE seq = $1) AND lease_until <= {now}";
        Ok(self.session().await?.fetch_first(sql, &params![file.seq]).await?.is_some())
    }

    /// Lists the loads that are under way for any source that has loaded into `table`.
    pub async fn loads_into(&self, sink: &str, table: &str) -> Result<Vec<LoadId>> {
        let sql = "SELECT load_id FROM _landfall_loads WHERE sink = $1 AND lease_until > {now}
                   AND source IN (SELECT source FROM _landfall_routes WHERE sink = $1 AND table_name = $2)";
        let rows = self.session().await?.fetch(sql, &params![sink, table]).await?;
        rows.iter().map(|row| row.get::<String>("load_id")?.parse()).collect()
    }

    /// Takes a file out of its load for good.
    pub async fn conclude(&self, load: LoadId, file: &ClaimedFile, verdict: &Verdict) -> Result<()> {
        let verdict = match self.with_room(&verdict.rejects) {
            Cow::Borrowed(_) => verdict,
            Cow::Owned(rejects) => &Verdict { rejects, ..verdict.clone() },
        };
        let mut transaction = self.transaction().await?;
        let transition = Transition::Conclude { load, seq: file.seq, verdict };
        if transition.apply(&mut transaction).await? && verdict.failed {
            record_of_files(&mut transaction, EventKind::FileFailed, "seq = $2", file.seq.into()).await?;
        }
        transaction.commit().await
    }

    /// Stores the first rejects of files that are about to commit, since a receipt does not carry them.
    pub async fn keep_rejects(&self, load: LoadId, files: &[(&ClaimedFile, &[Reject])]) -> Result<()> {
        let mut transaction = self.transaction().await?;
        for (file, rejects) in files {
            let sql = "UPDATE _landfall_queue SET updated_at = {now} WHERE load_id = $1 AND seq = $2";
            if transaction.execute(sql, &params![load, file.seq]).await? == 1 {
                replace_rejects(&mut transaction, file.seq, 0, &self.with_room(rejects)).await?;
            }
        }
        transaction.commit().await
    }

    /// Puts files back in the queue as they were, to be claimed again at once.
    pub async fn put_back(&self, load: LoadId, files: &[&ClaimedFile]) -> Result<()> {
        self.requeue(load, Some(files), Retry::AtOnce).await
    }

    /// Has a file that is still being written wait, for a time that doubles up to eight seconds.
    pub async fn keep_waiting(&self, load: LoadId, file: &ClaimedFile) -> Result<()> {
        self.requeue(load, Some(&[file]), Retry::StillWritten).await
    }

    /// Puts one file, or else all of the load's, back in the queue for a time that doubles with each retry.
    pub async fn postpone(&self, load: LoadId, file: Option<&ClaimedFile>, error: &str) -> Result<()> {
        self.requeue(load, file.as_ref().map(std::slice::from_ref), Retry::AfterError(error)).await
    }

    /// Puts the load's files back in the queue, each to be loaded alone.
    pub async fn isolate(&self, load: LoadId) -> Result<()> {
        self.requeue(load, None, Retry::Alone).await
    }

    async fn requeue(&self, load: LoadId, files: Option<&[&ClaimedFile]>, retry: Retry<'_>) -> Result<()> {
        let seqs = files.map(|files| Vec::from_iter(files.iter().map(|file| file.seq)));
        let transition = Transition::Requeue { load, seqs: seqs.as_deref(), retry };
        transition.apply(&mut self.session().await?).await.map(drop)
    }

    /// Ends a load that is known not to have committed, and queues the files that it still holds.
    pub async fn release(&self, load: LoadId) -> Result<()> {
        let mut transaction = self.transaction().await?;
        end_load(&mut transaction, load, false).await?;
        transaction.commit().await
    }

    /// Gives up a load that may have committed. Its lease ends now, so that it is resolved without a wait.
    pub async fn abandon(&self, load: LoadId) -> Result<()> {
        let sql = "UPDATE _landfall_loads SET lease_until = 0, abandoned = 1 WHERE load_id = $1";
        self.session().await?.execute(sql, &params![load]).await.map(drop)
    }
}

/// Whether the lane has a load. Others who ask wait until the transaction ends.
async fn is_loading(session: &mut Session, lane: &Lane) -> Result<bool> {
    lock_cursor(session, &lane.sink).await?;
    let sql = "SELECT load_id FROM _landfall_loads WHERE source = $1 AND sink = $2";
    Ok(session.fetch_first(sql, &params![&lane.source, &lane.sink]).await?.is_some())
}

fn batch(ready: &[Row], limits: BatchLimits, now: i64) -> Result<Vec<ClaimedFile>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    for row in ready {
        let version = row.version()?;
        let is_alone = version.size > limits.file_bytes || row.get::<i64>("alone")? == 1;
        bytes += version.size;
        if !files.is_empty() && (is_alone || bytes > limits.bytes) {
            break;
        }
        let first_claimed_at =
            DateTime::from_timestamp_millis(row.get::<Option<i64>>("first_claimed_at")?.unwrap_or(now));
        files.push(ClaimedFile {
            seq: row.get("seq")?,
            id: row.get("file_id")?,
            version,
            notices: row.json("notices_json")?,
            deaths: row.count("deaths")?,
            lone_deaths: row.count("lone_deaths")?,
            first_claimed_at,
            first_seen: row.required_time("seen_at")?,
            name_rank: None,
        });
        if is_alone {
            break;
        }
    }
    Ok(files)
}

/// Forgets a load and queues what it still holds. Returns whether this ledger knew of it.
pub(crate) async fn end_load(session: &mut Session, load: LoadId, was_aborted: bool) -> Result<bool> {
    let sql = "DELETE FROM _landfall_loads WHERE load_id = $1 RETURNING abandoned, lone";
    let Some(row) = session.fetch_first(sql, &params![load]).await? else { return Ok(false) };
    let has_died = was_aborted && row.get::<i64>("abandoned")? == 0;
    if has_died {
        // All the files of a load die together, and only one that then dies alone stands out.
        let suspects =
            format!("seq IN (SELECT seq FROM _landfall_queue WHERE load_id = $2 AND deaths = {DEATHS_TO_SUSPECT})");
        record_of_files(session, EventKind::FileSuspect, &suspects, load.into()).await?;
    }
    let was_lone = row.get::<i64>("lone")? == 1;
    let retry = if has_died { Retry::AfterDeath { was_lone } } else { Retry::AtOnce };
    Transition::Requeue { load, seqs: None, retry }.apply(session).await?;
    Ok(true)
}
