//! Forgetting what only tells of the past. A version's own row always stays, since its file may be listed or sent again.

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
}
