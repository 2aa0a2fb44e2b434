//! Summaries that cost the same however many files have landed.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use landfall_core::{Receipt, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Lane, Ledger,
    sql::{Row, Session, params},
};

const HOUR_MS: i64 = 3_600_000;
const SUMS: &str = "CAST(SUM(files) AS BIGINT) AS files, CAST(SUM(loaded) AS BIGINT) AS loaded,
                    CAST(SUM(rejected) AS BIGINT) AS rejected";

/// What has landed in some stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Activity {
    pub files: u64,
    pub rows: u64,
    pub rejects: u64,
}

impl std::iter::Sum for Activity {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            files: sum.files + part.files,
            rows: sum.rows + part.rows,
            rejects: sum.rejects + part.rejects,
        })
    }
}

/// A lane's files that somebody still has to deal with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenFiles {
    /// Waiting, queued or loading.
    pub backlog: u64,
    pub waiting_since: Option<DateTime<Utc>>,
    pub failed: u64,
}

pub(crate) async fn record_activity(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    if receipt.files.is_empty() {
        return Ok(());
    }
    let at = receipt.at.timestamp_millis();
    let files = &receipt.files;
    let loaded: u64 = files.iter().map(|file| file.counts.loaded).sum();
    let rejected: u64 = files.iter().map(|file| file.counts.rejected).sum();
    let sql = "INSERT INTO _landfall_activity AS old (hour, source, sink, files, loaded, rejected)
               VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (hour, source, sink) DO UPDATE
               SET files = old.files + $4, loaded = old.loaded + $5, rejected = old.rejected + $6";
    let values = params![hour_of(receipt.at), &lane.source, &lane.sink, files.len() as u64, loaded, rejected];
    session.execute(sql, &values).await?;
    let sql = "INSERT INTO _landfall_last_loads (source, sink, loaded_at) VALUES ($1, $2, $3)
               ON CONFLICT (source, sink) DO UPDATE SET loaded_at = $3";
    session.execute(sql, &params![&lane.source, &lane.sink, at]).await.map(drop)
}

impl Ledger {
    /// Returns what has landed in each lane from the start of the hour that `since` is in.
    pub async fn activity_by_lane(&self, since: DateTime<Utc>) -> Result<HashMap<Lane, Activity>> {
        let sql = format!("SELECT source, sink, {SUMS} FROM _landfall_activity WHERE hour >= $1 GROUP BY source, sink");
        let rows = self.session().await?.fetch(&sql, &params![hour_of(since)]).await?;
        rows.iter().map(|row| Ok((row.lane()?, activity(row)?))).collect()
    }

    /// Returns the activity of one source or all, by the start of each hour in which anything landed.
    pub async fn activity_by_hour(
        &self,
        source: Option<&str>,
        since: DateTime<Utc>,
    ) -> Result<BTreeMap<DateTime<Utc>, Activity>> {
        let sql = format!(
            "SELECT hour, {SUMS} FROM _landfall_activity WHERE hour >= $1 AND source = COALESCE($2, source) GROUP BY hour"
        );
        let rows = self.session().await?.fetch(&sql, &params![hour_of(since), source]).await?;
        rows.iter().map(|row| Ok((row.required_time("hour")?, activity(row)?))).collect()
    }

    pub async fn last_loads(&self) -> Result<HashMap<Lane, DateTime<Utc>>> {
        let rows = self.session().await?.fetch("SELECT * FROM _landfall_last_loads", &[]).await?;
        rows.iter().map(|row| Ok((row.lane()?, row.required_time("loaded_at")?))).collect()
    }

    pub async fn open_files(&self) -> Result<HashMap<Lane, OpenFiles>> {
        let sql = "SELECT state, source, sink, COUNT(*) AS files, MIN(seen_at) AS seen_at FROM _landfall_queue
                   WHERE seen_at >= 0 GROUP BY state, source, sink
                   UNION ALL SELECT state, source, sink, CAST(SUM(files) AS BIGINT), NULL FROM _landfall_totals
                   WHERE state = 'failed' GROUP BY state, source, sink HAVING SUM(files) > 0";
        let mut lanes: HashMap<Lane, OpenFiles> = HashMap::new();
        for row in self.session().await?.fetch(sql, &[]).await? {
            let open = lanes.entry(row.lane()?).or_default();
            let files = row.count("files")?;
            if row.get::<String>("state")? == "failed" {
                open.failed = files;
            } else {
                open.backlog += files;
                open.waiting_since = open.waiting_since.into_iter().chain(row.time("seen_at")?).min();
            }
        }
        Ok(lanes)
    }

    /// The path and the error of a file that keeps being put off. Each attempt brings it to the top of the queued ones.
    pub async fn stumbling_file(&self, lane: &Lane) -> Result<Option<(String, String)>> {
        let sql = "SELECT (SELECT path FROM _landfall_versions WHERE seq = recent.seq) AS path, error FROM (
                       SELECT seq, error, retries FROM _landfall_queue
                       WHERE state = 'queued' AND source = $1 AND sink = $2 AND seen_at >= 0
                       ORDER BY updated_at DESC, seq DESC LIMIT 200
                   ) AS recent WHERE retries >= 3 AND error IS NOT NULL LIMIT 1";
        let row = self.session().await?.fetch_first(sql, &params![&lane.source, &lane.sink]).await?;
        row.map(|row| Ok((row.get("path")?, row.get("error")?))).transpose()
    }

    /// How many files have loaded since a time, up to `enough`. One that was first read before it does not count, though
    /// it has been reprocessed since.
    pub async fn count_loaded_since(&self, lane: &Lane, since: DateTime<Utc>, enough: u64) -> Result<u64> {
        let sql = format!(
            "SELECT COUNT(*) AS files FROM (
                 SELECT 1 FROM {}
                 WHERE state IN ('loaded', 'replaced') AND source = $1 AND sink = $2 AND updated_at > $3
                   AND seen_at >= 0 AND receipt IS NOT NULL AND COALESCE(first_claimed_at, updated_at) > $3 LIMIT $4
             ) AS recent",
            self.table("_landfall_versions")
        );
        let values = params![&lane.source, &lane.sink, since.timestamp_millis(), enough];
        self.session().await?.fetch_first(&sql, &values).await?.map_or(Ok(0), |row| row.count("files"))
    }
}

pub(crate) fn hour_of(time: DateTime<Utc>) -> i64 {
    time.timestamp_millis().div_euclid(HOUR_MS) * HOUR_MS
}

fn activity(row: &Row) -> Result<Activity> {
    Ok(Activity { files: row.count("files")?, rows: row.count("loaded")?, rejects: row.count("rejected")? })
}
