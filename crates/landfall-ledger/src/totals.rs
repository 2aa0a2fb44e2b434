//! A lane's counts and a source's watermark, in a time that follows the backlog and not the files that have finished.
//!
//! Triggers keep `_landfall_totals` equal to the sums of the finished versions, whichever statement changes those.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use landfall_core::{Counts, Result};
use serde::Serialize;

use crate::{
    FileState, Lane, Ledger,
    reports::millis,
    sql::{Dialect, Param, params},
};

const UNFINISHED: &str = "state IN ('waiting', 'queued', 'loading') AND seen_at >= 0";
const SUMS: &str = "CAST(SUM(loaded) AS BIGINT) AS loaded, CAST(SUM(rejected) AS BIGINT) AS rejected,
                    CAST(SUM(skipped) AS BIGINT) AS skipped";

/// The newest time and the greatest path that have nothing unfinished at or before them.
///
/// It is derived from the files whenever it is asked for, so a late file with an old time moves it back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Watermark {
    pub time: Option<DateTime<Utc>>,
    pub path: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaneReport {
    pub files: BTreeMap<FileState, u64>,
    pub counts: Counts,
    pub last_loaded_at: Option<DateTime<Utc>>,
}

impl LaneReport {
    /// Counts in files that are all in `state`, and the newest of which reached it at `updated_at`.
    pub fn add(&mut self, state: FileState, files: u64, counts: Counts, updated_at: Option<DateTime<Utc>>) {
        *self.files.entry(state).or_default() += files;
        if !matches!(state, FileState::Replaced | FileState::Undone) {
            self.counts += counts;
        }
        if state == FileState::Loaded {
            self.last_loaded_at = self.last_loaded_at.max(updated_at);
        }
    }
}

impl Ledger {
    /// With `since`, it counts only the files that have changed their state from then on, and takes a time in proportion.
    pub async fn lane_report(&self, lane: &Lane, since: Option<DateTime<Utc>>) -> Result<LaneReport> {
        let versions = self.table("_landfall_versions");
        let queue = self.table("_landfall_queue");
        let wanted = "source = $1 AND sink = $2 AND updated_at >= $3";
        let finished = if since.is_none() && !self.is_older {
            format!(
                "SELECT state, CAST(SUM(files) AS BIGINT) AS files, {SUMS},
                        (SELECT MAX(updated_at) FROM {versions} WHERE state = 'loaded' AND seen_at >= 0 AND {wanted}) AS last
                 FROM _landfall_totals WHERE source = $1 AND sink = $2 GROUP BY state HAVING SUM(files) > 0"
            )
        } else {
            format!(
                "SELECT state, COUNT(*) AS files, {SUMS}, MAX(updated_at) AS last FROM {versions}
                 WHERE state IN ('loaded', 'failed', 'skipped', 'replaced', 'undone') AND seen_at >= 0 AND {wanted}
                 GROUP BY state"
            )
        };
        let sql = format!(
            "{finished} UNION ALL
             SELECT state, COUNT(*), 0, 0, 0, NULL FROM {queue} WHERE {UNFINISHED} AND {wanted} GROUP BY state"
        );
        let mut report = LaneReport::default();
        for row in self.session().await?.fetch(&sql, &params![&lane.source, &lane.sink, millis(since)]).await? {
            report.add(row.get::<String>("state")?.parse()?, row.count("files")?, row.counts()?, row.time("last")?);
        }
        Ok(report)
    }

    /// The source's watermark over the sinks that it has now.
    pub async fn watermark(&self, source: &str, sinks: &[String]) -> Result<Watermark> {
        let versions = self.table("_landfall_versions");
        let queue = self.table("_landfall_queue");
        let lanes = Vec::from_iter((2..).take(sinks.len()).map(|mark| format!("(${mark})"))).join(",");
        // Each of these takes one entry of an index, whose condition it repeats.
        let of_lane = format!("FROM {versions} WHERE source = $1 AND sink = lane.column1");
        let last_time = |state: &str| {
            format!(
                "(SELECT MAX(modified_seconds) {of_lane} AND {state} AND modified_seconds < COALESCE(first_time, {}))",
                i64::MAX
            )
        };
        let last_path = |bound: &str| {
            format!(
                "(SELECT path {of_lane} AND size >= 0 {bound} ORDER BY substr(path, 1, 400) DESC, path DESC LIMIT 1)"
            )
        };
        let sql = format!(
            "SELECT {} AS loaded_time, {} AS other_time, CASE WHEN first_path IS NULL THEN {} ELSE {} END AS last_path
             FROM (SELECT MIN(modified_seconds) AS first_time, MIN(path) AS first_path FROM {versions} WHERE seq IN (
                       SELECT seq FROM {queue} WHERE {UNFINISHED} AND source = $1 AND sink IN (VALUES {lanes}))) AS backlog,
                  (VALUES {lanes}) AS lane",
            last_time("state = 'loaded'"),
            last_time("state <> 'loaded' AND state <> 'unfinished'"),
            last_path(""),
            last_path("AND substr(path, 1, 400) <= substr(first_path, 1, 400) AND path < first_path"),
        );
        let values: Vec<Param> = [source.into()].into_iter().chain(sinks.iter().map(Into::into)).collect();
        let mut watermark = Watermark::default();
        for row in self.session().await?.fetch(&sql, &values).await? {
            let seconds = row.get::<Option<i64>>("loaded_time")?.max(row.get("other_time")?);
            watermark.time = watermark.time.max(seconds.and_then(DateTime::from_timestamp_secs));
            watermark.path = watermark.path.max(row.get("last_path")?);
        }
        Ok(watermark)
    }

    /// Sums the rows that the triggers of Postgres have appended. Those of SQLite add in place.
    pub(crate) async fn fold_totals(&self) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        let sql = format!(
            "WITH taken AS (
                 DELETE FROM _landfall_totals WHERE entry IN (SELECT entry FROM _landfall_totals {{skip_locked}}) RETURNING *)
             INSERT INTO _landfall_totals (source, sink, state, files, loaded, rejected, skipped)
             SELECT source, sink, state, SUM(files), {SUMS} FROM taken GROUP BY source, sink, state"
        );
        self.session().await?.execute(&sql, &[]).await.map(drop)
    }
}
