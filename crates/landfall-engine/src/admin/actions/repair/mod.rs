//! `repair`: landing rejected records that an operator has corrected.
//!
//! A file is loaded once as it stands and rolled back, which shows what its rejects are. Each corrected record is matched
//! with one of those, so no row that has landed can be changed. The file is then loaded with the corrections, which
//! commits only if none of them is rejected. Those that are get their reason, and the others are tried again.

mod csv;
mod file;
mod matching;

use std::{collections::BTreeSet, ops::RangeInclusive};

use indexmap::IndexMap;
use landfall_core::{Error, FileId, Reject, Result, count};
use landfall_ledger::FileRecord;
use serde::Serialize;

use self::{
    file::{holder_of, repair_file},
    matching::{is_unchanged, reason_of},
};
use super::{Actions, require_file_ids};
use crate::{load::REJECTS_KEPT, runtime::LaneWorker};

/// A reject as `rejects` lists it, whose record may have been corrected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CorrectedRecord {
    /// A record of another source is passed over.
    pub source: Option<String>,
    /// The sink that it was listed for. It is repaired in the others too, if they have the same reject.
    pub sink: Option<String>,
    pub path: String,
    /// Its `_file_id` is one of these. There are several if a spreadsheet has rounded it, and `path` then decides.
    pub file_ids: RangeInclusive<FileId>,
    pub row: u64,
    /// The reason tells the rejects of one line apart.
    pub reason: Option<String>,
    pub record: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Repairs {
    pub records: Vec<RepairResult>,
    pub notices: Vec<String>,
}

impl Repairs {
    /// Whether there were corrections, and all of them have landed.
    pub fn have_succeeded(&self) -> bool {
        let has_any = |effect| self.records.iter().any(|record| record.result == effect);
        (has_any(RepairEffect::Repaired) || has_any(RepairEffect::AlreadyRepaired))
            && !has_any(RepairEffect::Rejected)
            && !has_any(RepairEffect::Failed)
    }
}

/// What a repair did with one record in one sink.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct RepairResult {
    pub sink: String,
    #[serde(rename = "_file")]
    pub path: String,
    #[serde(rename = "_file_id")]
    pub file_id: Option<FileId>,
    #[serde(rename = "_row")]
    pub row: u64,
    pub result: RepairEffect,
    /// Why the record has not landed.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RepairEffect {
    Repaired,
    AlreadyRepaired,
    /// The record was not corrected, and stays a reject.
    Unchanged,
    /// The corrected record is bad too, so the reject stays as it was.
    Rejected,
    /// The correction could not be tried.
    Failed,
}

impl Actions {
    /// Lands corrected records in each of the source's sinks that has tables, with one commit for each file. With
    /// `dry_run` nothing is committed, and the results say what would be.
    pub async fn repair(&self, source: &str, records: &[CorrectedRecord], dry_run: bool) -> Result<Repairs> {
        let mut repairs = Repairs::default();
        let (records, others): (Vec<_>, Vec<_>) =
            records.iter().partition(|record| record.source.as_ref().is_none_or(|name| name == source));
        if !others.is_empty() {
            repairs.notices.push(format!("It passed over {} of other sources.", count(others.len() as u64, "reject")));
        }
        let lanes = self.lanes().into_iter().filter(|worker| worker.source.name == source);
        let (lanes, without_tables): (Vec<_>, Vec<_>) = lanes.partition(LaneWorker::has_tables);
        for worker in without_tables {
            repairs.notices.push(format!("The sink {} has no tables, so it gets no repairs.", worker.lane.sink));
        }
        let source = &lanes.first().ok_or_else(|| Error::setup(format!("no sink of {source} has tables")))?.source;
        require_file_ids(source)?;
        if source.change.follows() {
            return Err(Error::setup(format!(
                "the source {} follows its files, which cannot be repaired",
                source.name
            )));
        }
        for worker in &lanes {
            worker.destination.catch_up().await?;
            if !dry_run {
                source.refuse_takeover(&self.engine.ledger, &worker.lane).await?;
            }
            let mut results = Box::pin(repair_lane(worker, &records, dry_run)).await?;
            results.sort_by(|a, b| (&a.path, a.file_id, a.row).cmp(&(&b.path, b.file_id, b.row)));
            // A list has a line for each sink, so a record that was not found is there several times.
            results.dedup_by(|a, b| a == b && a.result == RepairEffect::Failed);
            repairs.records.append(&mut results);
        }
        if !dry_run {
            self.engine.archiver().tidy(source).await?;
        }
        Ok(repairs)
    }
}

/// The records of one version, each with the id that it was listed under.
type Listed<'a> = Vec<(FileId, &'a CorrectedRecord)>;

async fn repair_lane(worker: &LaneWorker, records: &[&CorrectedRecord], dry_run: bool) -> Result<Vec<RepairResult>> {
    let mut by_name: IndexMap<_, Vec<&CorrectedRecord>> = IndexMap::new();
    for record in records {
        by_name.entry((&record.path, &record.file_ids)).or_default().push(record);
    }
    let mut results = Vec::new();
    let mut by_holder: IndexMap<FileId, Listed<'_>> = IndexMap::new();
    for ((path, ids), records) in by_name {
        let versions = versions_named(worker, path, ids).await?;
        if let [file] = &versions[..]
            && let Some(unchanged) = all_unchanged(worker, file, &records).await?
        {
            results.extend(unchanged);
            continue;
        }
        let (file_id, holder) = match &versions[..] {
            [file] => (Some(file.id), holder_of(worker, file).await?.map(|holder| (file.id, holder.id))),
            [] => (None, Err("no file with this path and _file_id has come to this sink".to_owned())),
            _ => (None, Err("its _file_id fits several versions of the file; give all its digits".to_owned())),
        };
        match holder {
            Ok((id, holder)) => by_holder.entry(holder).or_default().extend(records.into_iter().map(|it| (id, it))),
            Err(reason) => results.extend(records.iter().map(|record| RepairResult {
                sink: worker.lane.sink.clone(),
                path: path.clone(),
                file_id,
                row: record.row,
                result: RepairEffect::Failed,
                reason: Some(reason.clone()),
            })),
        }
    }
    for (holder, listed) in by_holder {
        results.extend(repair_file(worker, holder, &listed, dry_run).await?);
    }
    Ok(results)
}

/// Returns the results for a file if all its records are as the ledger lists them. A list can cover many files, and
/// these need not be read, or even be there.
async fn all_unchanged(
    worker: &LaneWorker,
    file: &FileRecord,
    records: &[&CorrectedRecord],
) -> Result<Option<Vec<RepairResult>>> {
    let rejects = worker.engine.ledger.rejects(file, 0, REJECTS_KEPT).await?;
    let is_it = |reject: &Reject, record: &CorrectedRecord| {
        reject.row == record.row && is_unchanged(&reject.record, &record.record)
    };
    let listed: Option<BTreeSet<usize>> =
        records.iter().map(|record| rejects.iter().position(|reject| is_it(reject, record))).collect();
    let result = |index: usize| RepairResult {
        sink: worker.lane.sink.clone(),
        path: file.version.path.clone(),
        file_id: Some(file.id),
        row: rejects[index].row,
        result: RepairEffect::Unchanged,
        reason: Some(reason_of(&rejects[index])),
    };
    Ok(listed.map(|listed| listed.into_iter().map(result).collect()))
}

async fn versions_named(worker: &LaneWorker, path: &str, ids: &RangeInclusive<FileId>) -> Result<Vec<FileRecord>> {
    let ledger = &worker.engine.ledger;
    let mut versions = match ids.start() == ids.end() {
        true => ledger.files_with_id(*ids.start()).await?,
        false => ledger.versions_at(&worker.lane, path).await?,
    };
    versions.retain(|version| version.lane == worker.lane && ids.contains(&version.id));
    Ok(versions)
}
