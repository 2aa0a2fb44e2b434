//! Storing the rejects that the ledger keeps of each file.

use landfall_core::{Reject, Result};

use crate::sql::{Session, json, list, params};

/// Deletes all the rejects of the files.
pub(crate) async fn clear_rejects(session: &mut Session, seqs: &[i64]) -> Result<()> {
    let sql = format!("DELETE FROM _landfall_rejects WHERE file_seq IN ({})", list(seqs.iter().copied()));
    session.execute(&sql, &[]).await.map(drop)
}

/// Stores rejects in place of any that the file has from its `first`th on, counting from 0.
pub(crate) async fn replace_rejects(session: &mut Session, seq: i64, first: u64, rejects: &[Reject]) -> Result<()> {
    let sql = "DELETE FROM _landfall_rejects WHERE file_seq = $1 AND ordinal >= $2";
    session.execute(sql, &params![seq, first]).await?;
    add_rejects(session, seq, first, rejects).await
}

/// Stores rejects of a file that has none from its `first`th on.
pub(crate) async fn add_rejects(session: &mut Session, seq: i64, first: u64, rejects: &[Reject]) -> Result<()> {
    let row = |(reject, ordinal): (&Reject, u64)| Ok(vec![seq.into(), ordinal.into(), json(reject)?]);
    let rows = rejects.iter().zip(first..).map(row).collect::<Result<Vec<_>>>()?;
    session.insert("INSERT INTO _landfall_rejects (file_seq, ordinal, reject_json) VALUES {rows}", &rows).await
}
