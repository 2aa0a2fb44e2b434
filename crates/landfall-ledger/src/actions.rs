//! What operators' actions write, apart from what their receipts bring in.

use landfall_core::{Reject, Result};

use crate::{
    ClaimedFile, FileRecord, Ledger, Verdict,
    rejects::{add_rejects, clear_rejects},
    sql::params,
    transitions::Transition,
};

impl Ledger {
    /// Sets a file aside, and returns whether it was still failed or waiting to be loaded.
    pub async fn skip(&self, file: &FileRecord) -> Result<bool> {
        let mut transaction = self.transaction().await?;
        let is_skipped = Transition::Skip { seq: file.seq }.apply(&mut transaction).await?;
        transaction.commit().await.map(|()| is_skipped)
    }

    /// Records why a file that had failed has failed again. Any other stays as it was.
    pub async fn fail_again(&self, file: &ClaimedFile, verdict: &Verdict) -> Result<()> {
        let mut transaction = self.transaction().await?;
        Transition::FailAgain { seq: file.seq, verdict }.apply(&mut transaction).await?;
        transaction.commit().await
    }

    /// Stores the first rejects of files that have been reprocessed.
    pub async fn swap_rejects(&self, files: &[(ClaimedFile, Vec<Reject>)]) -> Result<()> {
        let mut transaction = self.transaction().await?;
        let seqs: Vec<_> = files.iter().map(|(file, _)| file.seq).collect();
        clear_rejects(&mut transaction, &seqs).await?;
        for (file, rejects) in files {
            add_rejects(&mut transaction, file.seq, 0, rejects).await?;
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
        Transition::Forget { sink }.apply(&mut transaction).await?;
        let sql = "UPDATE _landfall_versions SET receipt = 0 WHERE sink = $1 AND receipt IS NOT NULL";
        transaction.execute(sql, &params![sink]).await?;
        transaction.commit().await
    }
}
