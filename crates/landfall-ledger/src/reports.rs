//! What operators ask of the ledger.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use landfall_core::{Counts, FileId, FileVersion, Reject, Result, Stored};

use crate::{
    FileState, Lane, Ledger, Tidying,
    sql::{Row, params, text_hash},
};

/// Up to this many files are found by an index and sorted for each page. More are picked out of the whole table.
const FILES_SORTED_MAX: u64 = 20_000;

/// Narrows a list of files.
#[derive(Clone, Debug, Default)]
pub struct FileFilter {
    /// Any state, if empty.
    pub states: Vec<FileState>,
    /// By the time of a file's last change of state.
    pub since: Option<DateTime<Utc>>,
    /// Those whose rejects were taken out with their rows have none.
    pub with_rejects: bool,
}

#[derive(Clone, Debug)]
pub struct FileRecord {
    pub(crate) seq: i64,
    pub id: FileId,
    pub lane: Lane,
    pub version: FileVersion,
    pub state: FileState,
    pub counts: Counts,
    pub error: Option<String>,
    pub notices: Vec<String>,
    pub updated_at: DateTime<Utc>,
    /// When it joined the queue, unless only a receipt has told of it.
    pub seen_at: Option<DateTime<Utc>>,
    /// It is what a scan saw last at its path.
    pub is_latest: bool,
    /// It waits for a marker or a control file.
    pub is_held: bool,
    /// If it was skipped as a repeat, the version that holds its rows.
    pub same_as: Option<FileId>,
    /// Where its rows and rejects went.
    pub tables: BTreeMap<String, Stored>,
    /// It was skipped by an operator or by a rule, and not because it was invalid or has landed.
    pub is_left_out: bool,
    pub tidying: Option<Tidying>,
    /// Why it has not been moved or deleted yet.
    pub tidy_error: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SourceReport {
    pub known_since: Option<DateTime<Utc>>,
    /// The end of the last scan that met no error.
    pub scan_worked_at: Option<DateTime<Utc>>,
    pub scanned_at: Option<DateTime<Utc>>,
    pub scan_error: Option<String>,
    pub is_paused: bool,
}

impl FileRecord {
    /// The version that it is the same file as. A copy that `skip_duplicates` left out is a file of its own.
    pub fn repeats(&self) -> Option<FileId> {
        if self.is_left_out { None } else { self.same_as }
    }
}

impl Ledger {
    /// A page of a lane's files in the order they were first seen, from the one behind `after`. Empty at the end.
    pub async fn files(&self, lane: &Lane, filter: &FileFilter, after: Option<&FileRecord>) -> Result<Vec<FileRecord>> {
        let states = if filter.states.is_empty() { &FileState::ALL[..] } else { &filter.states };
        let states = states.iter().map(|state| format!("'{state}'")).collect::<Vec<_>>().join(",");
        let shortcut = self.shortcut(lane, filter, &states).await?;
        let sql = format!(
            "SELECT * FROM _landfall_files
             WHERE source = $1 AND sink = $2 AND updated_at >= $3 AND seq > $4 AND rejected >= $5 AND state IN ({states})
               AND ($5 = 0 OR receipt IS NULL OR state NOT IN ('replaced', 'undone')) {shortcut}
             ORDER BY seq LIMIT 1000"
        );
        let after = after.map_or(0, |file| file.seq);
        let rejected = i64::from(filter.with_rejects);
        let values = params![&lane.source, &lane.sink, millis(filter.since), after, rejected];
        self.session().await?.fetch(&sql, &values).await?.iter().map(file_record).collect()
    }

    /// Writes a condition that leads straight to the files of `filter`, if they are few. It shares the parameters of
    /// [`Self::files`].
    async fn shortcut(&self, lane: &Lane, filter: &FileFilter, states: &str) -> Result<String> {
        if filter.states.is_empty() && filter.since.is_none() && !filter.with_rejects {
            return Ok(String::new());
        }
        let select = |table, indexed| {
            format!(
                "SELECT seq FROM {} WHERE state IN ({states}) AND source = $1 AND sink = $2 AND updated_at >= $3 AND {indexed}",
                self.table(table)
            )
        };
        let finished = select("_landfall_versions", if filter.with_rejects { "rejected > 0" } else { "seen_at >= 0" });
        let wanted = format!("{finished} UNION ALL {}", select("_landfall_queue", "seen_at >= 0"));
        let sql = format!("SELECT seq FROM ({wanted}) AS wanted LIMIT 1 OFFSET {FILES_SORTED_MAX}");
        let values = params![&lane.source, &lane.sink, millis(filter.since)];
        let are_few = self.session().await?.fetch_first(&sql, &values).await?.is_none();
        Ok(if are_few {
            format!("AND seq IN (SELECT seq FROM ({wanted}) AS wanted WHERE seq > $4)")
        } else {
            String::new()
        })
    }

    /// Every version that the lane has seen at a path, in the order they were first seen.
    pub async fn versions_at(&self, lane: &Lane, path: &str) -> Result<Vec<FileRecord>> {
        let sql = "SELECT * FROM _landfall_files WHERE path_hash = $3 AND source = $1 AND sink = $2 AND path = $4";
        let rows = self.session().await?.fetch(sql, &params![&lane.source, &lane.sink, text_hash(path), path]).await?;
        let mut files = rows.iter().map(file_record).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|file| file.seq);
        Ok(files)
    }

    /// One version, in each sink that it has been queued for.
    pub async fn files_with_id(&self, id: FileId) -> Result<Vec<FileRecord>> {
        let sql = "SELECT * FROM _landfall_files WHERE file_id = $1 ORDER BY seq";
        self.session().await?.fetch(sql, &params![id]).await?.iter().map(file_record).collect()
    }

    /// Up to `limit` of the rejects that are kept of a file, from the `first`th on, counting from 0.
    pub async fn rejects(&self, file: &FileRecord, first: u64, limit: usize) -> Result<Vec<Reject>> {
        let sql =
            "SELECT reject_json FROM _landfall_rejects WHERE file_seq = $1 AND ordinal >= $2 ORDER BY ordinal LIMIT $3";
        let rows = self.session().await?.fetch(sql, &params![file.seq, first, limit as u64]).await?;
        rows.iter().map(|row| row.json("reject_json")).collect()
    }

    pub async fn source_report(&self, source: &str) -> Result<SourceReport> {
        let sql = "SELECT * FROM _landfall_sources WHERE source = $1";
        let row = self.session().await?.fetch_first(sql, &params![source]).await?;
        row.map_or(Ok(SourceReport::default()), |row| source_report(&row))
    }

    /// Returns the report of each source, by its id.
    pub async fn source_reports(&self) -> Result<HashMap<String, SourceReport>> {
        let rows = self.session().await?.fetch("SELECT * FROM _landfall_sources", &[]).await?;
        rows.iter().map(|row| Ok((row.get("source")?, source_report(row)?))).collect()
    }

    /// The size of the files that have yet to land.
    pub async fn backlog_bytes(&self, lane: &Lane) -> Result<u64> {
        let sql = "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) AS bytes FROM _landfall_queue
                   WHERE source = $1 AND sink = $2 AND state IN ('waiting', 'queued') AND held = 0";
        let row = self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink]).await?;
        row.map_or(Ok(0), |row| row.count("bytes"))
    }

    /// Records why a lane has stopped, or with `None` that it runs.
    pub async fn set_lane_error(&self, lane: &Lane, error: Option<&str>) -> Result<()> {
        let Lane { source, sink } = lane;
        let mut session = self.session().await?;
        let Some(error) = error else {
            let sql = "DELETE FROM _landfall_stoppages WHERE source = $1 AND sink = $2";
            return session.execute(sql, &params![source, sink]).await.map(drop);
        };
        let sql = "INSERT INTO _landfall_stoppages (source, sink, error) VALUES ($1, $2, $3)
                   ON CONFLICT (source, sink) DO UPDATE SET error = excluded.error";
        session.execute(sql, &params![source, sink, error]).await.map(drop)
    }

    pub async fn lane_error(&self, lane: &Lane) -> Result<Option<String>> {
        let sql = "SELECT error FROM _landfall_stoppages WHERE source = $1 AND sink = $2";
        let row = self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink]).await?;
        row.map(|row| row.get("error")).transpose()
    }

    pub async fn lane_errors(&self) -> Result<HashMap<Lane, String>> {
        let rows = self.session().await?.fetch("SELECT * FROM _landfall_stoppages", &[]).await?;
        rows.iter().map(|row| Ok((row.lane()?, row.get("error")?))).collect()
    }
}

fn source_report(row: &Row) -> Result<SourceReport> {
    Ok(SourceReport {
        known_since: row.time("known_since")?,
        scan_worked_at: row.time("scan_worked_at")?,
        scanned_at: row.time("scanned_at")?,
        scan_error: row.get("scan_error")?,
        is_paused: row.count("paused")? == 1,
    })
}

pub(crate) fn millis(since: Option<DateTime<Utc>>) -> i64 {
    since.map_or(0, |since| since.timestamp_millis())
}

pub(crate) fn file_record(row: &Row) -> Result<FileRecord> {
    Ok(FileRecord {
        seq: row.get("seq")?,
        id: row.get("file_id")?,
        lane: row.lane()?,
        version: row.version()?,
        state: row.get::<String>("state")?.parse()?,
        counts: row.counts()?,
        error: row.get("error")?,
        notices: row.json("notices_json")?,
        updated_at: row.required_time("updated_at")?,
        seen_at: row.time("seen_at")?.filter(|time| *time != DateTime::UNIX_EPOCH),
        is_latest: row.count("latest")? == 1,
        is_held: row.count("held")? == 1,
        same_as: row.get("same_as")?,
        tables: row.json("tables_json")?,
        is_left_out: row.count("left_out")? == 1,
        tidying: Tidying::of(row)?,
        tidy_error: row.get("tidy_error")?,
    })
}
