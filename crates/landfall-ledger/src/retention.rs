//! Forgetting what only tells of the past. A version that has landed always stays, since its file may be sent again, and
//! so does one whose file may still be listed.

use chrono::{TimeDelta, Utc};
use landfall_core::Result;

use crate::{Ledger, activity::hour_of, rejects::clear_rejects, sql::params};

/// The console shows a month of activity and alerts.
const SHOWN: TimeDelta = TimeDelta::days(32);
/// A statement takes this much, so that loads get their turn at the database in between.
const ENTRIES_AT_ONCE: u64 = 10_000;
const FILES_AT_ONCE: usize = 20;

impl Ledger {
    /// Its cost follows what is kept, and not the number of files that the ledger knows.
    pub async fn prune(&self) -> Result<()> {
        let shown_from = params![hour_of(Utc::now() - SHOWN)];
        self.session().await?.execute("DELETE FROM _landfall_activity WHERE hour < $1", &shown_from).await?;
        self.session().await?.execute("DELETE FROM _landfall_alerts WHERE made_at < $1", &shown_from).await?;

        self.fold_totals().await?;

        let retention = params![self.retention];
        let sql = format!(
            "DELETE FROM _landfall_history WHERE entry IN (
                 SELECT entry FROM (SELECT entry, recorded_at FROM _landfall_history ORDER BY entry LIMIT {ENTRIES_AT_ONCE})
                 AS oldest WHERE recorded_at < {{now}} - $1)"
        );
        while self.session().await?.execute(&sql, &retention).await? > 0 {}

        // The recursion steps from one file to the next in the index, past all their rejects. A sink that only sends has
        // no error table but this one, so its rejects stay.
        let sql = "WITH RECURSIVE kept (seq) AS (
                       SELECT MIN(file_seq) FROM _landfall_rejects UNION ALL
                       SELECT (SELECT MIN(file_seq) FROM _landfall_rejects WHERE file_seq > kept.seq) FROM kept
                       WHERE seq IS NOT NULL)
                   SELECT seq FROM _landfall_versions AS file WHERE seq IN (SELECT seq FROM kept)
                     AND state <> 'unfinished' AND updated_at < {now} - $1
                     AND NOT EXISTS (SELECT 1 FROM _landfall_receipts_kept WHERE sink = file.sink)";
        let expired = self.session().await?.fetch_seqs(sql, &retention).await?;
        for seqs in expired.chunks(FILES_AT_ONCE) {
            clear_rejects(&mut self.session().await?, seqs).await?;
        }
        Ok(())
    }

    /// Deletes some of the source's versions that finished long ago without landing, and whose files have been
    /// overwritten, lost or tidied away. A scan would take such a file for new even with its row there.
    pub async fn forget_gone(&self, source: &str) -> Result<()> {
        // These stay: one whose rejects are nowhere else; a repeat in the archive, from which a landed version can be
        // reprocessed; and the last to show that a sidecar at its path may be stale.
        let is_expired =
            "source = $1 AND content_json IS NULL AND (latest = 0 OR tidied = 2) AND updated_at < {now} - $2
             AND state <> 'unfinished' AND receipt IS NULL AND tidied <> 1 AND (same_as IS NULL OR tidied = 0)
             AND NOT EXISTS (SELECT 1 FROM _landfall_rejects WHERE file_seq = file.seq)
             AND (tidied = 2 OR disposal IS NULL OR EXISTS (
                      SELECT 1 FROM _landfall_versions AS later
                      WHERE later.path_hash = file.path_hash AND later.source = file.source AND later.sink = file.sink
                        AND later.seq > file.seq AND later.disposal IS NOT NULL))";
        let sql = format!(
            "DELETE FROM _landfall_versions WHERE seq IN (
                 SELECT seq FROM _landfall_versions AS file WHERE {is_expired} LIMIT {ENTRIES_AT_ONCE} {{skip_locked}})"
        );
        self.session().await?.execute(&sql, &params![source, self.retention]).await.map(drop)
    }
}
