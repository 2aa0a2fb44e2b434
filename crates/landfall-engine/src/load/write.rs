//! Streaming a load's rows and rejects into its transaction, and keeping account of each file.

use std::{collections::BTreeMap, sync::Arc};

use landfall_core::{Content, Counts, Error, Reject, Result, Stored, fault, reject_batch};
use landfall_ledger::ClaimedFile;
use landfall_sink::Transaction;

use super::{
    Load, Setback,
    convert::{BlockOutcome, BoundFile, Run, convert, reject_refused},
    groups::Gathered,
    history::latest,
    pass::Pass,
};
use crate::{control::Totals, reading::hex, workers::blocking};

/// The ledger keeps this many of a file's rejects, and this much of each one's text. The error table has it all.
const REJECTS_KEPT: usize = 1000;
const RECORD_BYTES_KEPT: usize = 16 << 10;
const NOTICES_KEPT: usize = 50;

/// What became of one file's records.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    pub counts: Counts,
    pub tables: BTreeMap<String, Stored>,
    pub totals: Totals,
    /// The skipped records that `filter` or `group` left out.
    pub left_out: u64,
    /// The first value that fails the file by not fitting its column.
    pub mismatch: Option<Error>,
    /// The first ones.
    pub rejects: Vec<Reject>,
    pub notices: Vec<String>,
    /// Some of its records have no column, and so no table to land or be rejected in.
    pub is_homeless: bool,
    pub last_record: Option<(u64, u128)>,
}

impl Account {
    fn add(&mut self, block: BlockOutcome, table: Option<&str>) {
        match table.filter(|_| block.counts.loaded + block.counts.rejected > 0) {
            Some(table) => {
                let stored = self.tables.entry(table.to_owned()).or_default();
                stored.rows += block.counts.loaded;
                stored.rejects += block.counts.rejected;
            }
            None => self.is_homeless |= block.counts.loaded + block.counts.rejected > 0,
        }
        self.totals.add(&block.totals);
        self.counts += block.counts;
        self.last_record = latest(self.last_record, block.last_record);
        self.left_out += block.left_out;
        self.mismatch = self.mismatch.take().or(block.mismatch);
        self.note(block.notices);
        self.keep(block.rejects, block.part.member.as_deref());
    }

    pub fn keep(&mut self, rejects: Vec<Reject>, member: Option<&str>) {
        for mut reject in rejects.into_iter().take(REJECTS_KEPT - self.rejects.len()) {
            if reject.record.len() > RECORD_BYTES_KEPT {
                reject.record = format!("{}…", &reject.record[..reject.record.floor_char_boundary(RECORD_BYTES_KEPT)]);
            }
            // The ledger files rejects under the outermost file alone.
            if let Some(member) = member {
                reject.reason = format!("in {member}: {}", reject.reason);
            }
            self.rejects.push(reject);
        }
    }

    /// Notes that `records`, which were counted as a row each, have become `rows` and `rejects`.
    pub fn regroup(&mut self, table: &str, records: usize, rows: usize, rejects: Vec<Reject>) {
        let (stored, rejected) = (self.tables.entry(table.to_owned()).or_default(), rejects.len() as u64);
        *stored = Stored { rows: stored.rows + rows as u64 - records as u64, rejects: stored.rejects + rejected };
        (self.counts.loaded, self.counts.rejected) = (self.counts.loaded - rejected, self.counts.rejected + rejected);
        self.keep(rejects, None);
    }

    pub fn note(&mut self, notices: impl IntoIterator<Item = String>) {
        for notice in notices {
            if self.notices.len() < NOTICES_KEPT && !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
    }

    /// Adds what is known of the file as a whole, once all of it has been read.
    pub fn close(&mut self, claimed: &ClaimedFile, file: &BoundFile) -> Content {
        let ending = file.input.ending.get().cloned().unwrap_or_default();
        self.counts.skipped += ending.skipped;
        // Even with no rows it has had its say in such a table, which an older file must not undo.
        for part in file.parts.values().filter(|part| !part.write.is_append() && !part.is_outranked) {
            if !part.conversion.layout().columns.is_empty() {
                self.tables.entry(part.table.clone()).or_default();
            }
        }
        self.note(claimed.notices.iter().chain(&file.input.terms.notice).cloned().chain(ending.notices));
        if self.last_record.is_none() {
            self.note([super::NO_RECORDS.to_owned()]);
        }
        let (last_row, last_record) = self.last_record.map(|(row, digest)| (row, hex(digest))).unwrap_or_default();
        let followed = file.input.file.followed.clone().map(|(text, _)| text);
        Content { digest: ending.digest, last_row, last_record, continues: file.input.terms.continues, followed }
    }
}

impl Load<'_> {
    /// Goes through the files once, and returns an account of each. With no transaction this is a dry run.
    pub(super) async fn write(
        &self,
        files: &Arc<[BoundFile]>,
        mut transaction: Option<&mut dyn Transaction>,
    ) -> Result<Vec<Account>, Setback> {
        let (shared, sink) = (files.clone(), transaction.is_some().then(|| self.sink.clone()));
        let inputs = files.iter().map(|file| file.input.clone()).collect();
        let work = move |job| convert(job, &shared, sink.as_deref());
        let parts = || files.iter().flat_map(|file| file.parts.values());
        let columns = parts().map(|part| part.conversion.layout().columns.len()).max().unwrap_or(0);
        let workers = &self.worker.engine.workers;
        // Spelled as objects, grouped records take several times the room of their text.
        let groups = parts().any(|part| part.conversion.members().is_some());
        let job_bytes = if groups { workers.share_bytes() / 4 } else { self.sink.manner().chunk_bytes };
        let mut pass = Pass::start(workers, inputs, job_bytes, columns, work);
        let mut accounts = vec![Account::default(); files.len()];
        let mut gathered = Gathered::new(self.worker.source.spool_dir.clone(), workers.share_bytes());
        while let Some(runs) = pass.next().await {
            for mut run in runs.map_err(|(file, error)| Setback::bad_file(file, error))?? {
                let table = run.table.clone();
                if let (Some(sorted), Some(table), Some(block)) = (run.members.take(), &table, run.blocks.first()) {
                    gathered.add(sorted, table, block).await?;
                }
                let blocks = match &mut transaction {
                    Some(transaction) => self.write_run(run, files, *transaction).await?,
                    None => run.blocks,
                };
                blocks.into_iter().for_each(|block| accounts[block.file].add(block, table.as_deref()));
            }
        }
        if let Some(transaction) = transaction {
            self.write_groups(gathered, files, &mut accounts, transaction).await?;
        }
        Ok(accounts)
    }

    async fn write_run(
        &self,
        run: Run,
        files: &Arc<[BoundFile]>,
        transaction: &mut dyn Transaction,
    ) -> Result<Vec<BlockOutcome>> {
        let Run { table: Some(table), chunk, mut blocks, .. } = run else { return Ok(run.blocks) };
        if let Some(chunk) = chunk {
            let (refusals, files) = (transaction.write(chunk).await?, files.clone());
            if !refusals.is_empty() {
                blocks = blocking(move || reject_refused(&mut blocks, refusals, &files).map(|()| blocks)).await??;
            }
        }
        for block in blocks.iter_mut().filter(|block| !block.rejects.is_empty()) {
            // Sheets share a table and a file, so the line alone does not give the place.
            if let Some(name) = block.part.name.as_ref().filter(|_| !block.part.has_own_table) {
                block.rejects.iter_mut().for_each(|reject| reject.reason = format!("in {name}: {}", reject.reason));
            }
            let file = &files[block.file];
            let rejects = reject_batch(&block.path, file.id, file.loaded_at, &block.rejects)?;
            transaction.write_rejects(&table, &rejects).await?;
        }
        fault::reached("chunk-written").map(|()| blocks)
    }
}
