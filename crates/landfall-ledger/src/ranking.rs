//! Which of two files is the newer, where the newer one's rows win.
//!
//! A file's own time decides, unless a scan saw the file before that time. So a wrong clock cannot put one file above
//! all that come after it. Where a source ranks files by their names, those decide instead.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use landfall_core::{Content, FileId, FileVersion, Result, Stored};

use crate::{ClaimedFile, Lane, Ledger, recall::Wanted, sql::params};

const COLUMNS: &str = "file_id, path, size, modified_seconds, modified_nanos, etag, arrival, seen_at, updated_at, content_json, tables_json";

/// The last moment that a file's time can stand for. Many servers give only whole seconds.
fn latest_time(version: &FileVersion) -> DateTime<Utc> {
    let unknown_ms = if version.modified.timestamp_subsec_nanos() == 0 { 999 } else { 0 };
    version.modified.checked_add_signed(TimeDelta::milliseconds(unknown_ms)).unwrap_or(version.modified)
}

fn rank(version: &FileVersion, first_seen: DateTime<Utc>) -> (DateTime<Utc>, DateTime<Utc>, &str) {
    (latest_time(version).min(first_seen), version.modified, &version.path)
}

impl ClaimedFile {
    /// Of two files, the one with the greater rank is the newer.
    pub fn rank(&self) -> impl Ord {
        let (time, modified, path) = rank(&self.version, self.first_seen);
        (self.name_rank, self.name_rank.is_none().then_some((time, modified)), path)
    }

    /// When it was first seen, if it ranks by that.
    pub fn ranked_by_sight(&self) -> Option<DateTime<Utc>> {
        (self.first_seen < latest_time(&self.version)).then_some(self.first_seen)
    }
}

impl Ledger {
    /// The files that have been written to `table` and rank above `file`. Those of its path do not count, and nor does
    /// the file itself under another name, which has its `origin`.
    pub async fn newer_in_table(
        &self,
        lane: &Lane,
        file: &ClaimedFile,
        origin: &str,
        table: &str,
    ) -> Result<Vec<FileId>> {
        // A merge leaves the rows of a replaced version, unless its successor has their keys.
        let of_state = |state| {
            format!(
                "SELECT {COLUMNS} FROM _landfall_versions WHERE source = $1 AND sink = $2 AND modified_seconds >= $3 AND {state}"
            )
        };
        let mut sql = format!(
            "{} UNION ALL {}",
            of_state("state = 'loaded'"),
            of_state("state = 'replaced' AND seen_at >= 0 AND receipt > 0")
        );
        let own_rank = rank(&file.version, file.first_seen);
        self.recall(lane, Wanted::Since(own_rank.0.timestamp())).await?;
        let mut values = Vec::from(params![&lane.source, &lane.sink, own_rank.0.timestamp()]);
        if let Some(name_rank) = file.name_rank {
            self.recall(lane, Wanted::NamedFrom(name_rank)).await?;
            // Files that landed before the source ranked by name still rank by their times.
            sql = format!(
                "{} UNION ALL {} UNION ALL SELECT {COLUMNS} FROM _landfall_versions
                 WHERE source = $1 AND sink = $2 AND name_rank >= $4 AND name_rank IS NOT NULL AND receipt > 0",
                of_state("state = 'loaded' AND name_rank IS NULL"),
                of_state("state = 'replaced' AND seen_at >= 0 AND receipt > 0 AND name_rank IS NULL")
            );
            values.push(name_rank.into());
        }
        let mut newer = Vec::new();
        for row in self.session().await?.fetch(&sql, &values).await? {
            let other = row.version()?;
            let content: Content = row.json("content_json")?;
            let seen_at = row.time(if row.count("seen_at")? > 0 { "seen_at" } else { "updated_at" })?;
            let first_seen = content.first_seen.or(seen_at).unwrap_or_default();
            let is_own = other.path == file.version.path
                || other.modified == file.version.modified && content.origin.as_ref().unwrap_or(&other.path) == origin;
            let is_newer = match (content.name_rank, file.name_rank) {
                (Some(theirs), Some(ours)) => (theirs, &other.path) > (ours, &file.version.path),
                _ => rank(&other, first_seen) > own_rank,
            };
            if !is_own && is_newer && row.json::<BTreeMap<String, Stored>>("tables_json")?.contains_key(table) {
                newer.push(row.get("file_id")?);
            }
        }
        Ok(newer)
    }
}
