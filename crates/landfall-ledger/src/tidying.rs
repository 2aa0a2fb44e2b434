//! Moving and deleting files, as a stored step: it is recorded as begun before a file is touched, and is tried again
//! until it has ended.

use std::time::Duration;

use landfall_core::{Backoff, FileVersion, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    FileRecord, Ledger,
    reports::file_record,
    sql::{Param, Row, after_pause, list, marks, params, text_hash},
};

/// What a sink that is finished with a file has to say about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    /// It has all the file's records.
    Landed,
    Invalid,
}

impl Disposal {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Landed => "landed",
            Self::Invalid => "invalid",
        }
    }

    fn of(row: &Row) -> Result<Option<Self>> {
        let text = row.get::<Option<String>>("disposal")?;
        Ok([Self::Landed, Self::Invalid].into_iter().find(|kind| Some(kind.as_str()) == text.as_deref()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tidying {
    Pending,
    Done,
}

impl Tidying {
    pub(crate) fn of(row: &Row) -> Result<Option<Self>> {
        Ok(match row.count("tidied")? {
            0 => None,
            1 => Some(Self::Pending),
            _ => Some(Self::Done),
        })
    }
}

impl Ledger {
    /// Some of the versions that are due: those that every one of `sinks` has, or that all are finished with and one
    /// found invalid.
    pub async fn due_for_tidying(&self, source: &str, sinks: &[String], kind: Disposal) -> Result<Vec<FileVersion>> {
        let sink_marks = marks(4, sinks.len());
        // A step that has begun is finished even if the path has a new version, since the old one may lie hidden.
        let sql = format!(
            "SELECT DISTINCT path, size, modified_seconds, modified_nanos, etag, arrival FROM _landfall_versions AS file
             WHERE source = $1 AND disposal = $2 AND disposal IS NOT NULL AND tidied IN (0, 1)
               AND (latest = 1 OR tidied = 1) AND tidy_at <= {{now}} AND sink IN ({sink_marks})
               AND $3 = (SELECT COUNT(*) FROM _landfall_versions AS lane
                         WHERE lane.path_hash = file.path_hash AND lane.file_id = file.file_id AND lane.source = $1
                           AND lane.sink IN ({sink_marks}) AND COALESCE(lane.disposal, '') IN ($2, 'landed'))
             LIMIT 512"
        );
        let mut values = Vec::from(params![source, kind.as_str(), sinks.len() as u64]);
        values.extend(sinks.iter().map(Param::from));
        self.session().await?.fetch(&sql, &values).await?.iter().map(Row::version).collect()
    }

    /// What each sink of the source has at the paths of `versions`, from the time of the oldest of them on.
    pub async fn versions_since(
        &self,
        source: &str,
        versions: &[FileVersion],
    ) -> Result<Vec<(FileRecord, Option<Disposal>)>> {
        let Some(oldest) = versions.iter().map(|version| version.modified.timestamp()).min() else {
            return Ok(Vec::new());
        };
        let sql = format!(
            "SELECT * FROM _landfall_files WHERE path_hash IN ({}) AND source = $1 AND modified_seconds >= $2",
            list(versions.iter().map(|version| text_hash(&version.path)))
        );
        let rows = self.session().await?.fetch(&sql, &params![source, oldest]).await?;
        rows.iter().map(|row| Ok((file_record(row)?, Disposal::of(row)?))).collect()
    }

    /// Whether a sink is finished with the version, or a load of it has come to nothing.
    pub async fn may_have_been_read(&self, source: &str, version: &FileVersion) -> Result<bool> {
        let sql = "SELECT seq FROM _landfall_files WHERE path_hash = $2 AND file_id = $3 AND source = $1
                     AND (disposal IS NOT NULL OR state IN ('queued', 'loading') AND (deaths > 0 OR error IS NOT NULL))";
        let values = params![source, text_hash(&version.path), version.id(source)];
        Ok(self.session().await?.fetch_first(sql, &values).await?.is_some())
    }

    pub async fn begin_tidying(&self, source: &str, versions: &[FileVersion]) -> Result<()> {
        // Until now they were only waiting, which is no failure.
        let changes = "tidy_error = CASE WHEN tidied = 1 THEN tidy_error END, tidied = 1";
        self.mark_tidying(source, versions, changes, &[]).await
    }

    pub async fn end_tidying(&self, source: &str, versions: &[FileVersion]) -> Result<()> {
        self.mark_tidying(source, versions, "tidied = 2, tidy_retries = 0, tidy_error = NULL", &[]).await
    }

    /// Puts the versions off for a time that doubles with each retry. If their tidying has not begun, they do not count
    /// as stuck.
    pub async fn postpone_tidying(&self, source: &str, versions: &[FileVersion], error: &str) -> Result<()> {
        let backoff = Backoff::new(1000, 8).jittered(versions.first().map(|version| version.id(source)));
        let due = after_pause(backoff, "tidy_retries");
        let changes = format!("tidy_error = $2, tidy_retries = tidy_retries + 1, tidy_at = {due}");
        self.mark_tidying(source, versions, &changes, &params![error]).await
    }

    pub async fn forget_tidying_back_offs(&self, source: &str) -> Result<()> {
        let sql = format!("UPDATE _landfall_versions SET tidy_at = 0 WHERE {POSTPONED}");
        self.session().await?.execute(&sql, &params![source]).await.map(drop)
    }

    /// How long it is until a version that was postponed is due again.
    pub async fn next_tidying(&self, source: &str) -> Result<Option<Duration>> {
        let sql = format!("SELECT MIN(tidy_at) - {{now}} AS wait FROM _landfall_versions WHERE {POSTPONED}");
        let Some(row) = self.session().await?.fetch_first(&sql, &params![source]).await? else { return Ok(None) };
        Ok(row.get::<Option<i64>>("wait")?.map(|wait| Duration::from_millis(wait.max(0).unsigned_abs())))
    }

    /// How many versions could not be moved or deleted so far, and the path and the reason of one of them.
    pub async fn stuck_tidying(&self, source: &str) -> Result<Option<(u64, String, String)>> {
        let stuck = format!("{} WHERE {POSTPONED} AND tidied = 1", self.table("_landfall_versions"));
        let sql = format!(
            "SELECT path, tidy_error, (SELECT COUNT(DISTINCT file_id) FROM {stuck}) AS files FROM {stuck} LIMIT 1"
        );
        let row = self.session().await?.fetch_first(&sql, &params![source]).await?;
        row.map(|row| Ok((row.count("files")?, row.get("path")?, row.get("tidy_error")?))).transpose()
    }

    async fn mark_tidying(&self, source: &str, versions: &[FileVersion], changes: &str, more: &[Param]) -> Result<()> {
        let sql = format!(
            "UPDATE _landfall_versions SET {changes} WHERE path_hash IN ({}) AND file_id IN ({}) AND source = $1",
            list(versions.iter().map(|version| text_hash(&version.path))),
            list(versions.iter().map(|version| version.id(source)))
        );
        self.session().await?.execute(&sql, &[&params![source], more].concat()).await.map(drop)
    }
}

/// The test of the disposal is one that no index serves, or the planner would go through all the files that stay in place.
const POSTPONED: &str = "source = $1 AND tidied IN (0, 1) AND tidy_error IS NOT NULL AND (latest = 1 OR tidied = 1)
                         AND COALESCE(disposal, '') <> ''";
