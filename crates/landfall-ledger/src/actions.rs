//! What operators' actions write, apart from what their receipts bring in.

use landfall_core::{Reject, Result};

use crate::{
    ClaimedFile, FileRecord, Ledger, Verdict,
    claims::{record_verdict, set_rejects},
    sql::{list, params},
};

impl Ledger {
    /// Sets a file aside, and returns whether it was still failed or waiting to be loaded.
    pub async fn skip(&self, file: &FileRecord) -> Result<bool> {
        let sql = "UPDATE _landfall_files
                   SET state = 'skipped', held = 0, left_out = 1, updated_at = {now},
                       error = 'it was set aside with `skip`' || COALESCE('; ' || error, '')
                   WHERE seq = $1 AND state IN ('waiting', 'queued', 'failed')";
        Ok(self.session().await?.execute(sql, &params![file.seq]).await? == 1)
    }

    /// Records why a file that had failed has failed again. Any other stays as it was.
    pub async fn fail_again(&self, file: &ClaimedFile, verdict: &Verdict) -> Result<()> {
        let mut transaction = self.transaction().await?;
        record_verdict(&mut transaction, file, verdict, "state = $11", "failed".into()).await?;
        transaction.commit().await
    }

    /// Stores the first rejects of files that have been reprocessed.
    pub async fn swap_rejects(&self, files: &[(ClaimedFile, Vec<Reject>)]) -> Result<()> {
        let mut transaction = self.transaction().await?;
        let seqs = list(files.iter().map(|(file, _)| file.seq));
        transaction.execute(&format!("DELETE FROM _landfall_rejects WHERE file_seq IN ({seqs})"), &[]).await?;
        for (file, rejects) in files.iter().filter(|(_, rejects)| !rejects.is_empty()) {
            set_rejects(&mut transaction, file, rejects).await?;
        }
        transaction.commit().await
    }

    /// Forgets all that a sink's receipts have said, so that they are read afresh. Each file that they then do not
    /// mention is loaded again if it is still in its place, and is otherwise reported as lost.
    pub async fn forget_receipts(&self, sink: &str) -> Result<()> {
        let mut transaction = self.transaction().await?;
        for table in ["cursors", "tables", "routes", "activity", "samples", "layouts", "left_out"] {
            transaction.execute(&format!("DELETE FROM _landfall_{table} WHERE sink = $1"), &params![sink]).await?;
        }
        let sql = "UPDATE _landfall_files
                   SET state = CASE WHEN latest = 1 AND tidied < 2 THEN 'queued' ELSE 'skipped' END,
                       error = CASE WHEN latest = 1 AND tidied < 2 THEN NULL ELSE 'the sink has lost its rows' END,
                       loaded = 0, rejected = 0, skipped = 0, continued = 0, receipt = NULL, same_as = NULL,
                       disposal = NULL, notices_json = '[]', updated_at = {now}, seen_at = {now}
                   WHERE sink = $1 AND (state = 'loaded' OR state = 'skipped' AND disposal = 'landed')";
        transaction.execute(sql, &params![sink]).await?;
        let sql = "UPDATE _landfall_files SET receipt = 0 WHERE sink = $1 AND receipt IS NOT NULL";
        transaction.execute(sql, &params![sink]).await?;
        transaction.commit().await
    }
}
