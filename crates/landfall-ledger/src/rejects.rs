//! Storing the rejects that the ledger keeps of each file.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicUsize, Ordering},
};

use landfall_core::{Reject, Result};

use crate::{
    Ledger,
    sql::{Session, json, list, params},
};

/// A ledger in memory keeps about this much of all its files' rejects. They serve only the summary of its one run.
const BYTES_IN_MEMORY_MAX: usize = 8 << 20;
const BYTES_PER_REJECT: usize = 200;

/// Counts the bytes of the rejects that a ledger in memory has been given.
#[derive(Debug, Default)]
pub(crate) struct Room(AtomicUsize);

impl Ledger {
    /// Gives a file's rejects if there is room for them, and otherwise the first without its record.
    pub(crate) fn with_room<'a>(&self, rejects: &'a [Reject]) -> Cow<'a, [Reject]> {
        let Some(room) = &self.room_for_rejects else { return rejects.into() };
        let bytes = rejects.iter().map(|reject| BYTES_PER_REJECT + reject.reason.len() + reject.record.len()).sum();
        if room.0.fetch_add(bytes, Ordering::Relaxed) < BYTES_IN_MEMORY_MAX {
            return rejects.into();
        }
        rejects.iter().take(1).map(|first| Reject { record: String::new(), field: None, ..first.clone() }).collect()
    }
}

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

#[cfg(test)]
mod tests {
    use landfall_core::RejectCode;

    use super::*;
    use crate::State;

    #[tokio::test]
    async fn a_ledger_in_memory_keeps_only_the_first_cause_of_each_file_once_it_is_full() {
        let ledger = Ledger::open(&State::in_memory()).await.unwrap();
        let rejects = vec![Reject::new(2, RejectCode::FieldCount, "why".to_owned(), "a".repeat(10_000)); 1000];
        assert_eq!(ledger.with_room(&rejects).len(), 1000);
        assert_eq!(*ledger.with_room(&rejects), [Reject { record: String::new(), ..rejects[0].clone() }]);
    }
}
