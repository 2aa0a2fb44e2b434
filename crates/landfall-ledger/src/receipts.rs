//! The ledger's index of receipts.
//!
//! A receipt is taken in by one transaction, which also moves the sink's cursor on by one. So the index always
//! equals some prefix of the receipts, however many replicas take in the same ones at once.

use chrono::Utc;
use landfall_core::{Action, Content, FileId, LoadId, Receipt, Result, SinkId};

use crate::{
    Lane, Ledger,
    activity::record_activity,
    claims::end_load,
    events::record_news,
    history::first_key,
    hooks::queue_for_hooks,
    layouts::{record_layout, record_left_out},
    sql::{Session, list, params, text_hash},
    tables::{count_in, count_out, record_tables},
    transitions::Transition,
};

/// How far the ledger has read a sink's receipts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub identity: SinkId,
    /// Zero before the first receipt.
    pub receipt: u64,
    /// The load of that receipt, which shows whether the sink's history is still the same one.
    pub load: Option<LoadId>,
}

impl Ledger {
    /// The sink's cursor. One that has read no receipt yet takes on `identity`.
    pub async fn cursor(&self, sink: &str, identity: &SinkId) -> Result<Cursor> {
        let mut session = self.session().await?;
        let sql = "SELECT identity, receipt, load_id FROM _landfall_cursors
                   WHERE sink = $1 AND (identity = $2 OR receipt > 0)";
        if let Some(row) = session.fetch_first(sql, &params![sink, &identity.0]).await? {
            let load = row.get::<Option<String>>("load_id")?.map(|load| load.parse()).transpose()?;
            return Ok(Cursor { identity: SinkId(row.get("identity")?), receipt: row.count("receipt")?, load });
        }
        let sql = "INSERT INTO _landfall_cursors (sink, identity, receipt, made_at) VALUES ($1, $2, 0, $3)
                   ON CONFLICT (sink) DO UPDATE SET identity = excluded.identity WHERE _landfall_cursors.receipt = 0";
        session.execute(sql, &params![sink, &identity.0, Utc::now().timestamp_millis()]).await?;
        Ok(Cursor { identity: identity.clone(), receipt: 0, load: None })
    }

    /// The number and the load of the last receipt that was taken in from a sink.
    pub async fn last_receipt(&self, sink: &str) -> Result<Option<(u64, LoadId)>> {
        let sql = "SELECT receipt, load_id FROM _landfall_cursors WHERE sink = $1 AND receipt > 0";
        let row = self.session().await?.fetch_first(sql, &params![sink]).await?;
        row.map(|row| Ok((row.count("receipt")?, row.get::<String>("load_id")?.parse()?))).transpose()
    }

    /// Takes in the receipt that follows the cursor, and does nothing with any other.
    /// Returns whether that ended a load which this ledger had handed out.
    pub async fn take_in(&self, sink: &str, receipt: &Receipt) -> Result<bool> {
        self.recall_relatives(sink, receipt).await?;
        let mut transaction = self.transaction().await?;
        let sql = "UPDATE _landfall_cursors SET receipt = $2, load_id = $3 WHERE sink = $1 AND receipt = $2 - 1
                   RETURNING made_at,
                       (SELECT COUNT(*) FROM _landfall_hooks AS hook WHERE hook.source = $4 AND hook.sink = $1) AS hooks";
        let values = params![sink, receipt.number, receipt.load, &receipt.source];
        let Some(cursor) = transaction.fetch_first(sql, &values).await? else {
            return transaction.commit().await.map(|()| false);
        };
        let lane = Lane { source: receipt.source.clone(), sink: sink.to_owned() };
        count_out(&mut transaction, &lane, receipt).await?;
        record_files(&mut transaction, &lane, receipt).await?;
        for layout in receipt.files.iter().flat_map(|file| &file.layouts) {
            record_layout(&mut transaction, &lane, receipt.number, layout).await?;
        }
        let was_ours = end_load(&mut transaction, receipt.load, receipt.action == Action::Abort).await?;
        if was_ours || Some(receipt.at) >= cursor.time("made_at")? {
            record_news(&mut transaction, &lane, receipt).await?;
            if cursor.count("hooks")? > 0 {
                queue_for_hooks(&mut transaction, &lane, receipt).await?;
            }
        }
        record_tables(&mut transaction, sink, receipt).await?;
        count_in(&mut transaction, &lane, receipt).await?;
        record_activity(&mut transaction, &lane, receipt).await?;
        transaction.commit().await.map(|()| was_ours)
    }
}

/// Keeps the sink's receipts from being taken in until the transaction ends.
///
/// Taking a receipt in locks the cursor, then the rows of versions, and then their rows of the queue. A transaction that
/// locks those rows in another order calls this first, or on Postgres each could wait for the other.
pub(crate) async fn lock_cursor(session: &mut Session, sink: &str) -> Result<()> {
    session.execute("UPDATE _landfall_cursors SET receipt = receipt WHERE sink = $1", &params![sink]).await.map(drop)
}

/// Records all that the receipt says of the versions that it lands or removes.
pub(crate) async fn record_files(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    mark_removed(session, lane, receipt).await?;
    mark_continued(session, lane, receipt).await?;
    Transition::Land { lane, receipt }.apply(session).await?;
    keep_samples(session, lane, receipt).await?;
    record_left_out(session, lane, receipt).await
}

async fn mark_removed(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    if receipt.removed.is_empty() {
        return Ok(());
    }
    let sink = &lane.sink;
    let removed = format!(
        "path_hash IN ({}) AND file_id IN ({}) AND source = $1 AND sink = $2",
        list(receipt.removed.iter().map(|file| text_hash(&file.path))),
        list(receipt.removed.iter().map(|file| file.id))
    );
    // A file that was sent again has stored its new rejects already, since they are nowhere else.
    let sql = format!(
        "DELETE FROM _landfall_rejects WHERE file_seq IN (SELECT seq FROM _landfall_versions WHERE {removed}
             AND NOT (file_id IN ({}) AND EXISTS (SELECT 1 FROM _landfall_receipts_kept WHERE sink = $2)))",
        list(receipt.files.iter().map(|file| file.id))
    );
    session.execute(&sql, &params![&receipt.source, sink]).await?;
    Transition::Remove { lane, receipt }.apply(session).await?;

    let is_replaced = receipt.action != Action::Undo;
    if is_replaced {
        let ids = list(receipt.removed.iter().map(|file| file.id));
        let sql = format!("DELETE FROM _landfall_samples WHERE file_id IN ({ids}) AND sink = $1");
        session.execute(&sql, &params![sink]).await?;
    }

    // The repeats of a text that has landed again under another id go over to that one.
    for file in receipt.files.iter().filter(|file| receipt.removed.iter().all(|removed| removed.id != file.id)) {
        let sql = "UPDATE _landfall_versions SET same_as = $4
             WHERE same_as IN (SELECT file_id FROM _landfall_versions WHERE content_key = $3 AND state = 'replaced'
                                                                     AND source = $1 AND sink = $2 AND receipt = $5)
               AND same_as IS NOT NULL AND source = $1 AND sink = $2 AND left_out = 0";
        let values = params![&receipt.source, sink, text_hash(file.content.key()), file.id, receipt.number];
        session.execute(sql, &values).await?;
    }

    // Other repeats must not be deleted either. One that `skip_duplicates` left out now loads in its own right.
    let is_gone = |id: &FileId| receipt.files.iter().all(|file| file.id != *id);
    let originals: Vec<_> = receipt.removed.iter().map(|file| file.id).filter(is_gone).collect();
    let repeats = format!(
        "same_as IN ({}) AND same_as IS NOT NULL AND source = $1 AND sink = $2 AND state = 'skipped' AND tidied = 0",
        list(originals.iter().copied())
    );
    let values = params![&receipt.source, sink];
    session.execute(&format!("UPDATE _landfall_versions SET disposal = NULL WHERE {repeats}"), &values).await?;
    if is_replaced {
        Transition::QueueCopies { lane, originals: &originals }.apply(session).await?;
        let landed_paths = list(receipt.files.iter().map(|file| text_hash(&file.version.path)));
        // One at a path that has just landed something else would be a change if it came back.
        let sql =
            format!("UPDATE _landfall_versions SET receipt = NULL WHERE {repeats} AND path_hash IN ({landed_paths})");
        session.execute(&sql, &values).await?;
    }
    Ok(())
}

/// Marks the versions of followed files that the receipt's files have grown from.
async fn mark_continued(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    for file in receipt.files.iter().chain(&receipt.copies) {
        if let (Some(earlier), Some(followed)) = (file.content.continues, &file.content.followed) {
            let sql = "UPDATE _landfall_versions SET continued = 1
                       WHERE content_key = $1 AND continued = 0 AND file_id = $2 AND sink = $3";
            session.execute(sql, &params![text_hash(&followed.head), earlier, &lane.sink]).await?;
        }
    }
    Ok(())
}

async fn keep_samples(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<()> {
    let mut rows = Vec::new();
    // One that has grown by no row has no sample, and must still be found by its first record.
    let is_kept =
        |content: &Content| !content.sample.is_empty() || content.continues.is_some() && content.followed.is_none();
    for file in receipt.files.iter().filter(|file| is_kept(&file.content)) {
        let first_key = first_key(lane, file.content.first_record.unwrap_or_default());
        rows.push(params![file.id, &lane.sink, receipt.number, first_key, &file.content.sample].into());
    }
    let sql = "INSERT INTO _landfall_samples (file_id, sink, receipt, first_key, sample) VALUES {rows}
               ON CONFLICT (file_id, sink) DO UPDATE
               SET receipt = excluded.receipt, first_key = excluded.first_key, sample = excluded.sample";
    session.insert(sql, &rows).await
}
