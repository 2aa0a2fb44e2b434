//! Streaming a load's rows and rejects into its transaction.

use std::sync::Arc;

use landfall_core::{Action, Receipt, Result, fault, reject_batch};
use landfall_sink::{BeginError, Plan};

use super::{
    Load,
    account::Account,
    convert::{BlockOutcome, BoundFile, BoundPart, Run, convert, reject_refused},
    corrections,
    groups::Gathered,
    members::Member,
    pass::Pass,
    plan::TablePlan,
    rejects::RejectSpool,
    removal,
    retry::RetryReason,
    series::convert_in_order,
    transaction::Transaction,
    unique::UniqueCheck,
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
        let undoes = members.iter().any(|member| !member.candidate.undone().is_empty());
        let mut draft = self.draft(if undoes { Action::Undo } else { Action::Load }, self.id);
        let mut plan = Plan::empty(self.id);
        for table in tables.iter().filter(|table| !table.planned.columns.is_empty()) {
            draft.tables.push(table.entry.clone());
            plan.tables.push(table.change(table.write_mode(members.len())));
        }
        self.note_merged_tables(members, &mut draft).await?;
        plan.removals =
            removal::note_removal(&mut draft, members.iter().flat_map(|member| &member.input.mode.replaces));
        self.plan_merged_children(members, tables, &mut plan);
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
        let goes_by_keys = self.source.table_configs.iter().any(|it| it.write.goes_by_keys());
        let convert = if goes_by_keys { convert_in_order } else { convert };
        let spool_dir = self.source.spool_dir.clone();
        let share_bytes = self.workers.share_bytes();
        let work = move |job| convert(job, &shared, encoders.as_ref(), &mut RejectSpool::new(&spool_dir, share_bytes));
        let parts = || files.iter().flat_map(|file| file.parts.values());
        let columns = parts().map(|part| part.conversion.layout().columns.len()).max().unwrap_or(0);
        let workers = self.workers;
        // Rows that are sorted into groups or partitions take several times the room of their text.
        let is_sorted =
            |part: &BoundPart| part.conversion.members().is_some() || !part.conversion.layout().partition_by.is_empty();
        let chunk_bytes = self.sink.capabilities().chunk_bytes;
        let job_bytes = if parts().any(is_sorted) { share_bytes / 8 } else { chunk_bytes };
        let mut pass = Pass::start(workers, inputs, job_bytes, columns, work);
        let mut accounts = vec![Account::default(); files.len()];
        let mut gathered = Gathered::new(self.source.spool_dir.clone(), share_bytes);
        let mut kept_rejects = RejectSpool::new(&self.source.spool_dir, share_bytes);
        let mut unique = UniqueCheck::new(self.source.spool_dir.clone(), share_bytes);
        while let Some(runs) = pass.next().await? {
            let mut runs = runs.map_err(|(file, error)| RetryReason::bad_file(file, error))??;
            if let (Some(_), Some(transaction)) = (&self.source.children, &mut transaction) {
                runs = self.write_generations(runs, files, transaction).await?;
            }
            for mut run in runs {
                let table = run.table.clone();
                if let (Some(sorted), Some(table), Some(block)) = (run.members.take(), &table, run.blocks.first()) {
                    gathered.add(sorted, table, block).await?;
                }
                let mut sink = transaction.as_deref_mut().zip(table.as_deref());
                let blocks = match &mut sink {
                    Some((transaction, _)) => self.write_rows(run, files, transaction).await?,
                    None => run.blocks,
                };
                for mut block in blocks {
                    let account = &mut accounts[block.file];
                    write_rejects(&mut block, files, account, &mut sink).await?;
                    let conversion = &files[block.file].parts[block.bound].conversion;
                    unique.add(block.file, &block.part, conversion, std::mem::take(&mut block.keys));
                    unique = unique.with_room().await?;
                    account.add(block, table.as_deref());
                    kept_rejects.make_room(&mut account.rejects)?;
                }
                if sink.is_some() {
                    fault::reached("chunk-written")?;
                }
            }
        }
        if !unique.is_empty() {
            for (index, error) in blocking(move || unique.finish()).await?? {
                accounts[index].mismatch.get_or_insert(error);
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

    /// Writes a run's chunk, and returns its blocks, whose rejects then include the rows that the sink has refused.
    async fn write_rows(
        &self,
        run: Run,
        files: &Arc<[BoundFile]>,
        transaction: &mut Transaction,
    ) -> Result<Vec<BlockOutcome>> {
        let Run { chunk: Some(chunk), mut blocks, .. } = run else { return Ok(run.blocks) };
        let refusals = transaction.write(chunk).await?;
        if refusals.is_empty() {
            return Ok(blocks);
        }
        let files = files.clone();
        let mut spool = RejectSpool::new(&self.source.spool_dir, self.workers.share_bytes());
        blocking(move || reject_refused(&mut blocks, refusals, &files, &mut spool).map(|()| blocks)).await?
    }
}

/// Takes a block's rejects into its file's account, and into the error table of the `sink` and table, if there is one.
async fn write_rejects(
    block: &mut BlockOutcome,
    files: &[BoundFile],
    account: &mut Account,
    sink: &mut Option<(&mut Transaction, &str)>,
) -> Result<()> {
    let file = &files[block.file];
    corrections::watch(block, file, &mut account.watched)?;
    let mut pages = std::mem::take(&mut block.rejects).into_pages();
    while (sink.is_some() || account.keeps_more_rejects())
        && let Some(mut rejects) = pages.next().transpose()?
    {
        // Sheets share a table and a file, so the line alone does not give the place.
        if let Some(name) = block.part.name.as_ref()
            && (!block.part.has_own_table || block.part.parent.is_some())
        {
            rejects.iter_mut().for_each(|reject| reject.reason = format!("in {name}: {}", reject.reason));
        }
        if let Some((transaction, table)) = sink {
            transaction.write_rejects(table, &reject_batch(&block.path, file.id, file.loaded_at, &rejects)?).await?;
        }
        account.keep(rejects, block.part.member.as_deref());
    }
    Ok(())
}
