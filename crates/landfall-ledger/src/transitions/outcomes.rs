//! The transitions into the finished states. Each returns how many files it changed.

use landfall_core::{Action, Content, Counts, FileId, LoadId, Receipt, Reject, Result};

use super::{arrivals::dequeue_unclaimed, history};
use crate::{
    Disposal, FileState, Lane,
    rejects::{add_rejects, clear_rejects, replace_rejects},
    sql::{Param, Session, VERSION_COLUMNS, json, list, params, text_hash, version_params},
};

/// The end of a file that does not land.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub failed: bool,
    /// The file is no longer there, so that the same version is new if it ever comes back.
    pub gone: bool,
    /// The version that holds the file's rows, if the file only repeats one.
    pub same_as: Option<FileId>,
    /// A rule says that the file is not wanted.
    pub is_left_out: bool,
    /// A file without a disposal is left where it is.
    pub disposal: Option<Disposal>,
    pub error: Option<String>,
    pub counts: Counts,
    pub notices: Vec<String>,
    pub rejects: Vec<Reject>,
}

/// The assignments that store a verdict, from [`Verdict::params`].
const VERDICT: &str = "state = $2, error = $3, rejected = $4, skipped = $5, latest = latest * $6, same_as = $7,
                       disposal = $8, left_out = $9, notices_json = $10, updated_at = {now}";

impl Verdict {
    /// Returns the values of `$1` to `$10`, of which the first is `seq`.
    fn params(&self, seq: i64) -> Result<Vec<Param>> {
        let state = if self.failed { FileState::Failed } else { FileState::Skipped };
        // The file's good rows did not land either, so they count as skipped.
        let skipped = self.counts.skipped + self.counts.loaded;
        let mut values = Vec::from(params![seq, state.as_str(), self.error.as_deref(), self.counts.rejected, skipped]);
        values.extend(params![i64::from(!self.gone), self.same_as, self.disposal.map(Disposal::as_str)]);
        values.extend([i64::from(self.is_left_out).into(), json(&self.notices)?]);
        Ok(values)
    }
}

pub(super) async fn miss(session: &mut Session, seqs: &[i64]) -> Result<u64> {
    let seqs = dequeue_unclaimed(session, seqs).await?;
    let sql = format!(
        "UPDATE _landfall_versions
         SET state = 'skipped', error = 'it was overwritten before it could be read', updated_at = {{now}}
         WHERE seq IN ({})",
        list(seqs.iter().copied())
    );
    session.execute(&sql, &[]).await?;
    history::append(session, &seqs).await
}

pub(super) async fn outdate(session: &mut Session, seqs: &[i64]) -> Result<u64> {
    let seqs = list(seqs.iter().copied());
    let changed =
        session.execute(&format!("UPDATE _landfall_versions SET latest = 0 WHERE seq IN ({seqs})"), &[]).await?;
    let sql = format!(
        "UPDATE _landfall_versions SET state = 'replaced' WHERE seq IN ({seqs}) AND state = 'failed' RETURNING seq"
    );
    let replaced = session.fetch_seqs(&sql, &[]).await?;
    history::append(session, &replaced).await?;
    Ok(changed)
}

pub(super) async fn lose_held(session: &mut Session, seq: i64, reason: &str) -> Result<u64> {
    if session.execute("DELETE FROM _landfall_queue WHERE seq = $1 AND held = 1", &params![seq]).await? == 0 {
        return Ok(0);
    }
    let sql =
        "UPDATE _landfall_versions SET latest = 0, state = 'skipped', error = $2, updated_at = {now} WHERE seq = $1";
    session.execute(sql, &params![seq, reason]).await?;
    history::append_one(session, seq).await
}

pub(super) async fn conclude(session: &mut Session, load: LoadId, seq: i64, verdict: &Verdict) -> Result<u64> {
    let sql = "DELETE FROM _landfall_queue WHERE seq = $1 AND load_id = $2
               RETURNING first_claimed_at, (SELECT COUNT(*) FROM _landfall_rejects WHERE file_seq = $1) AS rejects";
    let Some(claimed) = session.fetch_first(sql, &params![seq, load]).await? else { return Ok(0) };
    let mut values = verdict.params(seq)?;
    values.push(claimed.get::<Option<i64>>("first_claimed_at")?.into());
    let sql = format!("UPDATE _landfall_versions SET {VERDICT}, first_claimed_at = $11 WHERE seq = $1");
    session.execute(&sql, &values).await?;
    if claimed.count("rejects")? > 0 {
        clear_rejects(session, &[seq]).await?;
    }
    add_rejects(session, seq, 0, &verdict.rejects).await?;
    history::append_one(session, seq).await
}

pub(super) async fn fail_again(session: &mut Session, seq: i64, verdict: &Verdict) -> Result<u64> {
    let sql = format!("UPDATE _landfall_versions SET {VERDICT} WHERE seq = $1 AND state = 'failed'");
    if session.execute(&sql, &verdict.params(seq)?).await? == 0 {
        return Ok(0);
    }
    replace_rejects(session, seq, 0, &verdict.rejects).await?;
    history::append_one(session, seq).await
}

pub(super) async fn skip(session: &mut Session, seq: i64) -> Result<u64> {
    let sql = "DELETE FROM _landfall_queue WHERE seq = $1 AND state <> 'loading' RETURNING error, first_claimed_at";
    let mut from = "failed";
    if let Some(queued) = session.fetch_first(sql, &params![seq]).await? {
        let error = queued.get::<Option<String>>("error")?;
        let first_claimed_at = queued.get::<Option<i64>>("first_claimed_at")?;
        let sql = "UPDATE _landfall_versions SET error = $2, first_claimed_at = $3 WHERE seq = $1";
        session.execute(sql, &params![seq, error.as_deref(), first_claimed_at]).await?;
        from = "unfinished";
    }
    let sql = "UPDATE _landfall_versions
               SET state = 'skipped', left_out = 1, updated_at = {now},
                   error = 'it was set aside with `skip`' || COALESCE('; ' || error, '')
               WHERE seq = $1 AND state = $2";
    if session.execute(sql, &params![seq, from]).await? == 0 {
        return Ok(0);
    }
    history::append_one(session, seq).await
}

pub(super) async fn land(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<u64> {
    const OUTCOME: &str = "state, updated_at, receipt, loaded, rejected, skipped, disposal, content_key, same_as, \
                           origin_hash, name_rank, content_json, tables_json, notices_json";
    let mut rows = Vec::with_capacity(receipt.files.len());
    let loaded = receipt.files.iter().map(|file| (file, FileState::Loaded, None));
    let copies = receipt.copies.iter().map(|file| (file, FileState::Skipped, file.content.continues));
    for (file, state, same_as) in loaded.chain(copies) {
        let counts = file.counts;
        let content = Content { sample: String::new(), ..file.content.clone() };
        let mut row = version_params(lane, file.id, &file.version);
        // Only a scan can say which version of a path is the latest.
        row.extend(params![0_i64, state.as_str(), receipt.at.timestamp_millis(), receipt.number]);
        row.extend(params![counts.loaded, counts.rejected, counts.skipped]);
        row.extend(params![(!file.stays).then_some("landed"), text_hash(content.key())]);
        row.extend(params![same_as, content.origin.as_deref().map(text_hash), content.name_rank]);
        row.extend([json(&content)?, json(&file.tables)?, json(&file.notices)?]);
        rows.push(row);
    }
    let assignments: Vec<_> = OUTCOME.split(", ").map(|column| format!("{column} = excluded.{column}")).collect();
    let sql = format!(
        "INSERT INTO _landfall_versions AS known ({VERSION_COLUMNS}, latest, {OUTCOME}) VALUES {{rows}}
         ON CONFLICT (path_hash, file_id, source, sink) DO UPDATE
         SET error = NULL, left_out = 0, {},
             first_claimed_at = COALESCE((SELECT first_claimed_at FROM _landfall_queue WHERE seq = known.seq),
                                         known.first_claimed_at)",
        assignments.join(", ")
    );
    session.insert_batch(&sql, &rows).await?;
    let ids: Vec<_> = receipt.files.iter().chain(&receipt.copies).map(|file| file.id).collect();
    finish(session, lane, &ids).await
}

pub(super) async fn remove(session: &mut Session, lane: &Lane, receipt: &Receipt) -> Result<u64> {
    let state = if receipt.action == Action::Undo { FileState::Undone } else { FileState::Replaced };
    // The sink no longer has the file, which therefore must not be deleted. A version that a file at another path has
    // taken the place of is still at its own, and is left out so that it does not load again.
    let sql = format!(
        "UPDATE _landfall_versions
         SET state = $3, updated_at = $4, receipt = $5, disposal = CASE WHEN tidied = 1 THEN disposal END,
             left_out = CASE WHEN $3 = 'undone' OR path_hash IN ({}) THEN left_out ELSE 1 END
         WHERE file_id IN ({}) AND source = $1 AND sink = $2",
        list(receipt.files.iter().chain(&receipt.copies).map(|file| text_hash(&file.version.path))),
        list(receipt.removed.iter().map(|file| file.id))
    );
    let values = params![&lane.source, &lane.sink, state.as_str(), receipt.at.timestamp_millis(), receipt.number];
    session.execute(&sql, &values).await?;
    let ids: Vec<_> = receipt.removed.iter().map(|file| file.id).collect();
    finish(session, lane, &ids).await
}

/// Takes the versions that a receipt has just finished out of the queue, and appends them to the history.
async fn finish(session: &mut Session, lane: &Lane, ids: &[FileId]) -> Result<u64> {
    if ids.is_empty() {
        return Ok(0);
    }
    let named = format!("file_id IN ({}) AND source = $1 AND sink = $2", list(ids.iter().copied()));
    let values = params![&lane.source, &lane.sink];
    let sql = format!("DELETE FROM _landfall_queue WHERE seq IN (SELECT seq FROM _landfall_versions WHERE {named})");
    session.execute(&sql, &values).await?;
    history::append_where(session, &named, &values).await
}
