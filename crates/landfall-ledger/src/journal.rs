//! What a sink that only sends cannot keep for itself: its receipts, and all its rejects.

use landfall_core::{LoadId, Receipt, Reject, Result};

use crate::{
    ClaimedFile, Ledger,
    rejects::replace_rejects,
    sql::{json, params},
};

impl Ledger {
    /// Returns up to `limit` receipts in order, from the number `first` on.
    pub async fn kept_receipts(&self, sink: &str, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let sql = "SELECT receipt_json FROM _landfall_receipts_kept WHERE sink = $1 AND number >= $2 ORDER BY number LIMIT $3";
        let rows = self.session().await?.fetch(sql, &params![sink, first, limit as u64]).await?;
        rows.iter().map(|row| Receipt::from_json(row.get::<String>("receipt_json")?.as_bytes())).collect()
    }

    /// Returns whether the receipt's number was still free.
    pub async fn keep_receipt(&self, sink: &str, receipt: &Receipt) -> Result<bool> {
        let sql = "INSERT INTO _landfall_receipts_kept (sink, number, receipt_json) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let values = [sink.into(), receipt.number.into(), json(receipt)?];
        Ok(self.session().await?.execute(sql, &values).await? == 1)
    }

    /// Stores a file's rejects from its `first`th on, counting from 0. If `load` is given, the file must still be in it.
    pub async fn keep_more_rejects(
        &self,
        load: Option<LoadId>,
        file: &ClaimedFile,
        first: u64,
        rejects: &[Reject],
    ) -> Result<()> {
        let mut transaction = self.transaction().await?;
        let touched = if let Some(load) = load {
            let sql = "UPDATE _landfall_queue SET updated_at = {now} WHERE seq = $1 AND load_id = $2";
            transaction.execute(sql, &params![file.seq, load]).await?
        } else {
            let sql = "UPDATE _landfall_versions SET updated_at = {now} WHERE seq = $1";
            transaction.execute(sql, &params![file.seq]).await?
        };
        if touched == 1 {
            replace_rejects(&mut transaction, file.seq, first, rejects).await?;
        }
        transaction.commit().await
    }
}
