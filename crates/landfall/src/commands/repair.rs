//! Runs the command `repair`.

use std::{fs::File, io::Read, path::Path};

use landfall_core::{Error, Result};
use landfall_engine::{CorrectedRecord, RepairEffect, RepairResult};
use serde_json::json;

use super::{actions::with_actions, configured_with};
use crate::{
    Failure,
    arguments::RepairArguments,
    logging::note,
    output::Output,
    table::{
        Fit::{Left, Right},
        Table,
    },
};

pub async fn run(config: &Path, arguments: RepairArguments, json: bool, out: &mut Output) -> Result<bool, Failure> {
    let RepairArguments { source, file, dry_run, keys } = arguments;
    let setup = configured_with(config, &source, &keys.settings)?;
    let records = read(&file).await.map_err(|error| Failure::Usage(error.context(file.display().to_string())))?;
    let repairs = with_actions(setup, async |actions| actions.repair(&source, &records, dry_run).await).await?;

    let ok = repairs.have_succeeded();
    if json {
        out.json(&json!({ "ok": ok, "dry_run": dry_run, "records": repairs.records, "notices": repairs.notices }))?;
    } else if !repairs.records.is_empty() {
        out.line(table(&repairs.records, dry_run))?;
    }
    out.flush()?;
    for notice in &repairs.notices {
        note("notice", notice);
    }
    if repairs.records.iter().all(|record| record.result == RepairEffect::Unchanged) {
        note("error", &format!("no reject of {source} is corrected in {}; edit its column `record`", file.display()));
    } else if dry_run {
        note("notice", "this was a dry run, and nothing has changed");
    }
    Ok(ok)
}

async fn read(path: &Path) -> Result<Vec<CorrectedRecord>> {
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(Error::setup)?;
    file.take(CorrectedRecord::CSV_BYTES_MAX + 1).read_to_end(&mut bytes).map_err(Error::setup)?;
    CorrectedRecord::from_csv(&bytes).await
}

fn table(records: &[RepairResult], dry_run: bool) -> Table {
    let mut table = Table::new([("sink", Left), ("file", Left), ("line", Right), ("result", Left), ("reason", Left)]);
    for RepairResult { sink, path, row, result, reason, .. } in records {
        let result = match result {
            RepairEffect::Repaired if dry_run => "would be repaired",
            RepairEffect::Repaired => "repaired",
            RepairEffect::AlreadyRepaired => "already repaired",
            RepairEffect::Unchanged => "unchanged",
            RepairEffect::Rejected => "REJECTED",
            RepairEffect::Failed => "FAILED",
        };
        table.row([sink.as_str(), path, &row.to_string(), result, reason.as_deref().unwrap_or_default()]);
    }
    table
}
