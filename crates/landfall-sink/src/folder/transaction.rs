//! One change to a lake.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow_array::RecordBatch;
use async_trait::async_trait;
use landfall_core::{Error, FileId, Receipt, Result, TableSchema, fault, reject_layout};

use super::{
    Content, Encoded, FileFilter, Format, Piece, Staging, check_name,
    files::Listing,
    lake::Lake,
    partition::{Backlog, Partitioning},
    removal,
};
use crate::{
    Chunk, Commit, Refusal, Transaction, jsonl,
    table::{self, Changes, Retype, error_table},
};

pub struct FolderTransaction {
    lake: Arc<Lake>,
    format: Arc<dyn Format>,
    staging: Staging,
    backlog: Backlog,
    /// What this transaction has made of each table, which nobody else can see yet.
    prepared: HashMap<String, TableSchema>,
    /// The tables that are new or have lost a part, and so may have none, with the columns that they had.
    maybe_bare: HashMap<String, TableSchema>,
    /// Those whose log is to be given its schema again.
    repaired: HashSet<String>,
}

impl FolderTransaction {
    pub fn new(lake: Arc<Lake>, format: Arc<dyn Format>, staging: Staging, backlog: Backlog) -> Self {
        Self {
            lake,
            format,
            staging,
            backlog,
            prepared: HashMap::new(),
            maybe_bare: HashMap::new(),
            repaired: HashSet::new(),
        }
    }

    /// Whatever goes through a table's parts calls this first, so that it misses no row.
    async fn stage_backlog(&mut self) -> Result<()> {
        self.backlog.drain(&self.format, &mut self.staging).await
    }

    /// The number of the last receipt and what is staged, once all that `draft` needs is durable, unless it is ruled out.
    async fn get_ready(&mut self, draft: &mut Receipt, seen: u64) -> Result<Option<(u64, Listing)>> {
        // This comes first, because an abort will have cleared away the parts that are still open.
        let Some(last) = self.lake.catch_up(seen, draft).await? else { return Ok(None) };
        self.stage_backlog().await?;
        self.staging.finish_parts().await?;
        for (table, columns) in self.maybe_bare.iter().filter(|_| self.format.stores_schema()) {
            self.staging.ensure_part(&*self.format, table, self.prepared.get(table).unwrap_or(columns)).await?;
        }
        (draft.parts_added, draft.parts_removed) = self.staging.changes();
        if let Some(log) = self.lake.arrangement.log() {
            log.check_removal(&self.lake, &draft.parts_removed).await?;
        }
        let staged = self.staging.check_present().await?;
        fault::reached("sink-committing")?;
        Ok(Some((last, staged)))
    }
}

/// Keeps the rows of a table `x_error` and the rejects of a table `x` out of one folder.
async fn check_folders_free(lake: &Arc<Lake>, table: &str) -> Result<()> {
    if !lake.parts_in(table, Content::Rejects).await?.is_empty() {
        return Err(table::holds_rejects(table));
    }
    if !lake.parts_in(&error_table(table), Content::Rows).await?.is_empty() {
        return Err(table::error_table_taken(table));
    }
    Ok(())
}

#[async_trait]
impl Transaction for FolderTransaction {
    async fn prepare_table(&mut self, table: &str, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<()> {
        check_name(table)?;
        // Otherwise a file that fails for a column's name would leave that column in the table, and fail the later ones.
        self.format.screen(wanted)?;
        Partitioning::new(&self.lake.files.place.url(), table, &wanted.partition_by, wanted)?;
        if let Some(log) = self.lake.arrangement.log() {
            let drifted = log.check_change(&self.lake, table, current, wanted).await?.into_iter();
            let repairs = Vec::from_iter(drifted.map(|to| Retype { from: to.clone(), to }));
            if !repairs.is_empty() {
                self.format.retype(&mut self.staging, table, &repairs).await?;
                self.repaired.insert(table.to_owned());
            }
        }
        match self.prepared.get(table).or(current).map(|current| Changes::between(current, wanted)).transpose()? {
            None => {
                check_folders_free(&self.lake, table).await?;
                self.maybe_bare.insert(table.to_owned(), wanted.clone());
            }
            Some(Changes { mut retyped, restructured, .. }) => {
                retyped.extend(restructured);
                if !retyped.is_empty() {
                    self.stage_backlog().await?;
                    self.format.retype(&mut self.staging, table, &retyped).await?;
                    self.maybe_bare.insert(table.to_owned(), wanted.clone());
                }
            }
        }
        self.prepared.insert(table.to_owned(), wanted.clone());
        Ok(())
    }

    async fn remove_files(&mut self, table: &str, files: &[FileId]) -> Result<()> {
        check_name(table)?;
        if files.is_empty() {
            return Ok(());
        }
        self.stage_backlog().await?;
        let replaced = removal::remove(&mut self.staging, &*self.format, table, files).await?;
        if !replaced.columns.is_empty() {
            self.maybe_bare.insert(table.to_owned(), replaced);
        }
        Ok(())
    }

    async fn clear_table(&mut self, table: &str) -> Result<()> {
        let unprepared = || Error::setup(format!("table {table} was to be emptied before it was prepared"));
        self.maybe_bare.insert(table.to_owned(), self.prepared.get(table).ok_or_else(unprepared)?.clone());
        self.stage_backlog().await?;
        for part in self.staging.parts_of(table, Content::Rows).await? {
            self.staging.remove(part).await?;
        }
        Ok(())
    }

    async fn write(&mut self, chunk: Chunk) -> Result<Vec<Refusal>> {
        match chunk.open()? {
            Encoded::Piece(None, refusals) => Ok(refusals),
            Encoded::Piece(Some(piece), refusals) => self.staging.write(&*self.format, piece).await.map(|()| refusals),
            Encoded::Sorted(sorted) => {
                let refusals = self.backlog.add(sorted).await?;
                if self.backlog.is_full() {
                    self.stage_backlog().await?;
                }
                Ok(refusals)
            }
        }
    }

    async fn write_rejects(&mut self, table: &str, rejects: &RecordBatch) -> Result<()> {
        check_name(table)?;
        if rejects.num_rows() == 0 {
            return Ok(());
        }
        let layout = Arc::new(reject_layout());
        let mut encoder = self.format.reject_encoder(&layout)?;
        encoder.push(rejects)?;
        let files = FileFilter::of_batch(rejects, &layout);
        let piece =
            Piece { folder: error_table(table), content: Content::Rejects, layout, files, rows: encoder.finish()? };
        self.staging.write(&jsonl::REJECTS, piece).await
    }

    async fn commit(mut self: Box<Self>, mut draft: Receipt, mut seen: u64) -> Result<Commit> {
        for table in draft.tables.iter_mut().filter(|table| self.repaired.contains(&table.name)) {
            table.new_schema = self.prepared.get(&table.name).cloned();
        }
        loop {
            let staged;
            (seen, staged) = match self.get_ready(&mut draft, seen).await {
                Ok(Some(ready)) => ready,
                given_up => {
                    self.staging.discard().await;
                    return given_up.map(|_| Commit::RuledOut);
                }
            };
            draft.number = seen + 1;
            // If this fails the receipt may be there all the same, so the staged parts must stay.
            if self.lake.put_receipt(&draft).await? {
                fault::reached("sink-committed")?;
                self.lake.publish(&draft, Some(staged)).await?;
                self.lake.clear_away(Vec::new()).await;
                return Ok(Commit::Done(draft));
            }
        }
    }

    async fn rollback(self: Box<Self>) {
        self.staging.discard().await;
    }
}
