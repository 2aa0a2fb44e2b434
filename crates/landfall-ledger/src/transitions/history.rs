//! The history of what became of each file. Entries are only ever appended.

use landfall_core::Result;

use crate::sql::{Param, Session, list, params};

/// Appends an entry for each version that meets `condition`, as it stands now.
pub(super) async fn append_where(session: &mut Session, condition: &str, values: &[Param]) -> Result<u64> {
    let columns = "source, sink, path, file_id, state, receipt, loaded, rejected, error";
    let sql = format!(
        "INSERT INTO _landfall_history ({columns}, recorded_at)
         SELECT {columns}, {{now}} FROM _landfall_versions WHERE {condition}"
    );
    session.execute(&sql, values).await
}

/// Appends an entry for each of the versions, and returns how many there are.
pub(super) async fn append(session: &mut Session, seqs: &[i64]) -> Result<u64> {
    if seqs.is_empty() {
        return Ok(0);
    }
    append_where(session, &format!("seq IN ({})", list(seqs.iter().copied())), &[]).await
}

/// Appends an entry for one version, with a statement that stays prepared from file to file.
pub(super) async fn append_one(session: &mut Session, seq: i64) -> Result<u64> {
    append_where(session, "seq = $1", &params![seq]).await
}
