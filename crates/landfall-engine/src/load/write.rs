//! Streaming a load's rows and rejects into its transaction.

use std::sync::Arc;

use landfall_core::{Action, Receipt, Result, Write, fault, reject_batch};
use landfall_sink::{BeginError, Plan};

use super::{
    Load,
    account::Account,
    convert::{BlockOutcome, BoundFile, BoundPart, Run, convert, reject_refused},
    groups::Gathered,
    members::Member,
    pass::Pass,
    plan::TablePlan,
    removal,
    retry::RetryReason,
    series::convert_in_order,
    transaction::Transaction,
};
use crate::support::blocking;

impl Load<'_> {
    /// Has the sink make the tables ready, and take out the rows that the files replace. Returns the transaction, and
    /// the start of its receipt.
    pub(super) async fn begin(
        &self,
        members: &[Member],
        tables: &[TablePlan],
    ) -> Result<(Transaction, Receipt), RetryReason> {
        let mut draft = self.draft(Action::Load, self.id);
        let mut plan = Plan::empty(self.id);
        for table in tables.iter().filter(|table| !table.planned.columns.is_empty()) {
            draft.tables.push(table.entry.clone());
            plan.tables.push(table.change(table.write_mode(members.len())));
        }
        self.note_merged_tables(members, &mut draft).await?;
        plan.removals =
            removal::note_removal(&mut draft, members.iter().flat_map(|member| &member.input.mode.replaces));
        match Transaction::begin(self.sink, &plan).await {
            Ok(transaction) => Ok((transaction, draft)),
            Err(BeginError::CannotCreate(error)) => Err(self.blame_for_change(members, tables, error)),
            Err(BeginError::Other(error)) => Err(error.into()),
        }
    }

    /// Goes through the files once, and returns an account of each. With no transaction this is a dry run.
    pub(super) async fn write_files(
        &self,
        members: &[Member],
        files: &Arc<[BoundFile]>,
        mut transaction: Option<&mut Transaction>,
    ) -> Result<Vec<Account>, RetryReason> {
        let shared = files.clone();
        let encoders = transaction.as_deref().map(Transaction::encoders);
        let inputs = files.iter().map(|file| file.input.clone()).collect();
        let convert = if self.source.table_configs.any_write(Write::Merge) { convert_in_order } else { convert };
        let work = move |job| convert(job, &shared, encoders.as_ref());
        let parts = || files.iter().flat_map(|file| file.parts.values());
        let columns = parts().map(|part| part.conversion.layout().columns.len()).max().unwrap_or(0);
        let workers = self.workers;
        // Rows that are sorted into groups or partitions take several times the room of their text.
        let is_sorted =
            |part: &BoundPart| part.conversion.members().is_some() || !part.conversion.layout().partition_by.is_empty();
        let chunk_bytes = self.sink.capabilities().chunk_bytes;
        let job_bytes = if parts().any(is_sorted) { workers.share_bytes() / 8 } else { chunk_bytes };
        let mut pass = Pass::start(workers, inputs, job_bytes, columns, work);
        let mut accounts = vec![Account::default(); files.len()];
        let mut gathered = Gathered::new(self.source.spool_dir.clone(), workers.share_bytes());
        while let Some(runs) = pass.next().await? {
            for mut run in runs.map_err(|(file, error)| RetryReason::bad_file(file, error))?? {
                let table = run.table.clone();
                if let (Some(sorted), Some(table), Some(block)) = (run.members.take(), &table, run.blocks.first()) {
                    gathered.add(sorted, table, block).await?;
                }
                let blocks = match &mut transaction {
                    Some(transaction) => self.write_run(run, files, transaction).await?,
                    None => run.blocks,
                };
                blocks.into_iter().for_each(|block| accounts[block.file].add(block, table.as_deref()));
            }
        }
        if let Some(transaction) = transaction {
            self.write_groups(gathered, files, &mut accounts, transaction).await?;
            transaction.flush().await?;
        }
        for (index, (account, member)) in accounts.iter_mut().zip(members).enumerate() {
            account.close(&member.candidate, &files[index]).map_err(|error| RetryReason::bad_file(index, error))?;
        }
        Ok(accounts)
    }

    async fn write_run(
        &self,
        run: Run,
        files: &Arc<[BoundFile]>,
        transaction: &mut Transaction,
    ) -> Result<Vec<BlockOutcome>> {
        let Run { table: Some(table), chunk, mut blocks, .. } = run else { return Ok(run.blocks) };
        if let Some(chunk) = chunk {
            let refusals = transaction.write(chunk).await?;
            let files = files.clone();
            if !refusals.is_empty() {
                blocks = blocking(move || reject_refused(&mut blocks, refusals, &files).map(|()| blocks)).await??;
            }
        }
        for block in blocks.iter_mut().filter(|block| !block.rejects.is_empty()) {
            // Sheets share a table and a file, so the line alone does not give the place.
            if let Some(name) = block.part.name.as_ref()
                && !block.part.has_own_table
            {
                block.rejects.iter_mut().for_each(|reject| reject.reason = format!("in {name}: {}", reject.reason));
            }
            let file = &files[block.file];
            let rejects = reject_batch(&block.path, file.id, file.loaded_at, &block.rejects)?;
            transaction.write_rejects(&table, &rejects).await?;
        }
        fault::reached("chunk-written").map(|()| blocks)
    }
}
