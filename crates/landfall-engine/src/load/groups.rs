//! Writing the rows of grouped files, once all their records have been read and sorted.

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use landfall_core::{Reject, RejectCode, Result, reject_batch};
use landfall_shape::recipe::{GroupBatch, SortedRun, Spill, StoredRun};
use landfall_sink::{Origin, Refusal};

use super::{
    Load,
    account::Account,
    convert::{BlockOutcome, BoundFile},
    retry::RetryReason,
    transaction::Transaction,
};
use crate::support::blocking;

/// Records are grouped within one file or archive member, and one table.
#[derive(PartialEq, Eq, Hash)]
struct Scope {
    file: usize,
    path: String,
    table: String,
}

pub(super) struct Gathered {
    /// The spill is away while it writes.
    spill: Option<Spill>,
    /// Each scope's runs, with the index of one of the file's parts that they came from.
    runs: IndexMap<Scope, (usize, Vec<StoredRun>)>,
}

impl Gathered {
    pub fn new(spool_dir: PathBuf, room_bytes: usize) -> Self {
        Self { spill: Some(Spill::new(spool_dir, room_bytes)), runs: IndexMap::new() }
    }

    /// `block` is any of those that the run was made from.
    pub async fn add(&mut self, run: SortedRun, table: &str, block: &BlockOutcome) -> Result<()> {
        let mut spill = self.spill.take();
        let stored;
        (stored, self.spill) = blocking(move || (spill.as_mut().map(|spill| spill.keep(run)), spill)).await?;
        let scope = Scope { file: block.file, path: block.path.clone(), table: table.to_owned() };
        self.runs.entry(scope).or_insert((block.bound, Vec::new())).1.extend(stored.transpose()?);
        Ok(())
    }
}

impl Load<'_> {
    /// The accounts have counted each record as a row so far.
    pub(super) async fn write_groups(
        &self,
        gathered: Gathered,
        files: &Arc<[BoundFile]>,
        accounts: &mut [Account],
        transaction: &mut Transaction,
    ) -> Result<(), RetryReason> {
        let share_bytes = self.workers.share_bytes();
        let chunk_bytes = self.sink.capabilities().chunk_bytes.min(share_bytes);
        for (scope, (bound, runs)) in gathered.runs {
            let scope = Arc::new(scope);
            let shared = files.clone();
            let blame = |error| RetryReason::bad_file(scope.file, error);
            let opened = blocking({
                let file = scope.file;
                move || shared[file].parts[bound].conversion.groups(runs, share_bytes)
            });
            let mut merging = opened.await.flatten().map_err(blame)?;
            while let Some(mut groups) = merging.take() {
                let shared = files.clone();
                let encoders = transaction.encoders();
                let at = scope.clone();
                let encoded = blocking(move || {
                    let file = &shared[at.file];
                    let Some(rows) = groups.next_batch(&file.stamp(&at.path).file, chunk_bytes)? else {
                        return Ok(None);
                    };
                    let mut encoder = encoders.for_table(&at.table, file.parts[bound].conversion.layout())?;
                    let member_and_sheet = [at.path.split_once("!/").map(|(_, member)| member), None];
                    let records = &|row| rows.records_of(row);
                    encoder.push(
                        &rows.batch,
                        &Origin { file: file.id, path: &at.path, member_and_sheet, is_grouped: true, records },
                    )?;
                    Ok(Some((groups, encoder.finish()?, rows)))
                });
                let Some((groups, chunk, rows)) = encoded.await.flatten().map_err(blame)? else { break };
                merging = Some(groups);
                let refusals = transaction.write(chunk).await?;
                let written = rows.batch.num_rows() - refusals.len();
                let rejects = rejects_of(refusals, &rows);
                if !rejects.is_empty() {
                    let file = &files[scope.file];
                    let batch = reject_batch(&scope.path, file.id, file.loaded_at, &rejects)?;
                    transaction.write_rejects(&scope.table, &batch).await?;
                }
                accounts[scope.file].regroup(&scope.table, rows.records(), written, rejects);
            }
        }
        Ok(())
    }
}

/// Each record of a refused row is a reject.
fn rejects_of(refusals: Vec<Refusal>, rows: &GroupBatch) -> Vec<Reject> {
    let mut rejects = Vec::new();
    for Refusal { index, column_name, reason } in refusals {
        let code = RejectCode::RefusedBySink;
        let reason = format!("its group was refused: {reason}");
        let reject = |(row, record)| Reject {
            row,
            column_name: column_name.clone(),
            code,
            reason: reason.clone(),
            record,
            field: None,
        };
        rejects.extend(rows.records_of(index).into_iter().map(reject));
    }
    rejects
}
