//! What became of each file. One event gives the log line, the count and the metric.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
};

use landfall_core::{FileVersion, Receipt, Reject};
use landfall_ledger::{FileState, Lane};
use serde::Serialize;

use super::metrics::Metrics;
use crate::config::Source;

const FAILURES_LISTED_MAX: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct FailedFile {
    pub path: String,
    pub error: String,
}

/// The first reject of one cause.
#[derive(Clone, Debug, Serialize)]
pub struct FirstReject {
    pub path: String,
    #[serde(flatten)]
    pub reject: Reject,
}

/// What one pass did with one source's files in one sink.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LaneSummary {
    pub source: String,
    pub sink: String,
    /// This is the table's name as the config has it. It is empty for a split, which has no table.
    pub table: String,
    /// The tables that were written to.
    pub tables: BTreeSet<String>,
    pub files_found: u64,
    pub files_loaded: u64,
    pub files_skipped: u64,
    pub files_failed: u64,
    /// This many files were still to be loaded when the pass ended.
    pub files_left: u64,
    pub files_failed_earlier: u64,
    /// This many files were waiting for a marker or a control file.
    pub files_held: u64,
    pub paused: bool,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    /// Only the first failed files are listed, so that the summary stays small.
    pub failures: Vec<FailedFile>,
    /// The first reject for each of the first few causes of `rows_rejected`.
    pub rejects: Vec<FirstReject>,
    /// These errors say why files are left, or why the source could not be scanned.
    pub errors: Vec<String>,
}

impl LaneSummary {
    pub fn is_clean(&self) -> bool {
        self.files_failed == 0 && self.files_left == 0 && self.errors.is_empty()
    }
}

pub(crate) struct Tally {
    lanes: Mutex<HashMap<(String, String), LaneSummary>>,
    pub metrics: Arc<Metrics>,
}

impl Tally {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { lanes: Mutex::default(), metrics }
    }

    pub fn landed(&self, source: &Source, sink: &str, has_tables: bool, receipt: &Receipt) {
        let tables: Vec<&str> = receipt.tables.iter().map(|table| table.name.as_str()).collect();
        let name = &source.name;
        let table = (!tables.is_empty()).then(|| tables.join(", "));
        let files = receipt.files.len();
        let mut rows = 0;
        let mut rejected = 0;
        let mut told = HashSet::new();
        for file in &receipt.files {
            let path = source.relative(&file.version);
            let counts = file.counts;
            rows += counts.loaded;
            rejected += counts.rejected;
            tracing::debug!(source = name, sink, path, rows = counts.loaded, "loaded a file");
            // Each notice is logged once, since files of one kind repeat it. The ledger keeps every file's notices.
            for notice in file.notices.iter().filter(|notice| told.insert(*notice)) {
                tracing::info!(source = name, sink, path, notice, "notice");
            }
            if counts.rejected > 0 {
                let tables = file.tables.iter().filter(|(_, stored)| stored.rejects > 0);
                let tables: Vec<_> = tables.map(|(table, _)| format!("{table}_error")).collect();
                let rejected = counts.rejected;
                let table = has_tables.then(|| tables.join(", "));
                tracing::warn!(source = name, sink, path, rejected, table, "rejected rows");
            }
        }
        for copy in &receipt.copies {
            let lane = Lane { source: source.id.clone(), sink: sink.to_owned() };
            self.skipped(source, &lane, &copy.version, None);
        }
        match &receipt.files[..] {
            [] => return,
            [file] => tracing::info!(
                source = name,
                sink,
                table,
                path = source.relative(&file.version),
                rows,
                rejected,
                "loaded"
            ),
            _ => tracing::info!(source = name, sink, table, files, rows, rejected, "loaded"),
        }
        self.metrics.count_landed(source, sink, &receipt.files);
        self.update(source, sink, |summary| {
            summary.tables.extend(tables.into_iter().map(String::from));
            summary.files_loaded += files as u64;
            summary.rows_loaded += rows;
            summary.rows_rejected += rejected;
        });
    }

    pub fn failed(&self, source: &Source, lane: &Lane, version: &FileVersion, error: &str) {
        let path = source.relative(version);
        tracing::error!(source = source.name, sink = lane.sink, path, error, "a file failed, and none of it landed");
        self.metrics.count_files(source, &lane.sink, FileState::Failed, 1);
        self.update(source, &lane.sink, |summary| {
            summary.files_failed += 1;
            if summary.failures.len() < FAILURES_LISTED_MAX {
                summary.failures.push(FailedFile { path: path.to_owned(), error: error.to_owned() });
            }
        });
    }

    /// Records that a file was skipped. `loss` gives the reason if the file held records that will never land.
    pub fn skipped(&self, source: &Source, lane: &Lane, version: &FileVersion, loss: Option<&str>) {
        let name = &source.name;
        let sink = &lane.sink;
        let path = source.relative(version);
        match loss {
            Some(reason) => tracing::warn!(source = name, sink, path, reason, "skipped a file"),
            None => tracing::info!(source = name, sink, path, "skipped a file that has nothing new"),
        }
        self.metrics.count_files(source, sink, FileState::Skipped, 1);
        self.update(source, sink, |summary| summary.files_skipped += 1);
    }

    pub fn summary(&self, source: &Source, sink: &str) -> LaneSummary {
        self.update(source, sink, |summary| summary.clone())
    }

    fn update<T>(&self, source: &Source, sink: &str, change: impl FnOnce(&mut LaneSummary) -> T) -> T {
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        change(lanes.entry((source.id.clone(), sink.to_owned())).or_insert_with(|| LaneSummary {
            source: source.name.clone(),
            sink: sink.to_owned(),
            table: if source.split.is_some() { String::new() } else { source.table.clone() },
            ..LaneSummary::default()
        }))
    }
}
