//! Reports what happened, as the ledger has it. Reports run beside a daemon or without one.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use landfall_core::{Counts, Error, FileId, Patterns, Reject, Result, options::Period};
use landfall_ledger::{FileFilter, FileRecord, FileState, Lane, LaneReport, Ledger, TableRoute, Watermark};
use serde::Serialize;

use super::datasets::DatasetReport;
use crate::config::{Expectation, HookStates, HookStatus, Setup, Source, parse_instant};

/// Which files a report is about.
#[derive(Debug, Default)]
pub struct ReportFilter {
    path: Option<Patterns>,
    since: Option<DateTime<Utc>>,
}

impl ReportFilter {
    /// `path` is a pattern. `since` is read by [`parse_time_option`].
    pub fn new(path: Option<&str>, since: Option<&str>) -> Result<Self> {
        let since = since.map(|text| parse_time_option("--since", text)).transpose()?;
        Ok(Self { path: path.map(|path| Patterns::new(&[path.to_owned()])).transpose()?, since })
    }

    pub(crate) fn since(since: DateTime<Utc>) -> Self {
        Self { since: Some(since), ..Self::default() }
    }
}

/// Reads the value of `option`: a length of time before now, a date or a time (in UTC unless it has an offset).
pub fn parse_time_option(option: &str, text: &str) -> Result<DateTime<Utc>> {
    let instant = Period::parse(text).map(|ago| Utc::now() - ago.0).or_else(|| parse_instant(text, Tz::UTC));
    instant.ok_or_else(|| Error::setup(format!("{option} takes 2h, 7d, 2024-05-01 or the like, not {text:?}")))
}

#[derive(Debug, Serialize)]
pub struct SourceStatus {
    pub source: String,
    pub table: String,
    pub last_scan: Option<DateTime<Utc>>,
    /// The last scan failed with this error.
    pub error: Option<String>,
    pub paused: bool,
    /// This error keeps files from being moved or deleted.
    pub tidy_error: Option<String>,
    pub expect: Option<Expectation>,
    pub watermark: Watermark,
    pub sinks: Vec<SinkStatus>,
}

#[derive(Debug, Serialize)]
pub struct SinkStatus {
    pub sink: String,
    /// This many files are in each state.
    pub files: BTreeMap<FileState, u64>,
    pub read: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub last_load: Option<DateTime<Utc>>,
    /// This error has stopped the loading.
    pub error: Option<String>,
    pub on_load: Option<HookStatus>,
}

impl SourceStatus {
    pub fn is_healthy(&self) -> bool {
        let is_healthy = |sink: &SinkStatus| {
            sink.error.is_none() && sink.hook_error().is_none() && sink.count(&[FileState::Failed]) == 0
        };
        let is_overdue = self.expect.as_ref().is_some_and(|expectation| expectation.overdue);
        !is_overdue && self.error.is_none() && self.tidy_error.is_none() && self.sinks.iter().all(is_healthy)
    }
}

impl SinkStatus {
    pub fn hook_error(&self) -> Option<&str> {
        self.on_load.as_ref()?.error.as_deref()
    }

    pub fn count(&self, states: &[FileState]) -> u64 {
        states.iter().filter_map(|state| self.files.get(state)).sum()
    }
}

pub struct Reports {
    ledger: Ledger,
    sources: Vec<Arc<Source>>,
    report_filter: ReportFilter,
}

impl Reports {
    pub async fn open(setup: Setup, report_filter: ReportFilter) -> Result<Self> {
        Ok(Self::on(Ledger::open_to_read(&setup.state).await?, setup.sources, report_filter))
    }

    pub(crate) fn on(ledger: Ledger, sources: Vec<Arc<Source>>, report_filter: ReportFilter) -> Self {
        Self { ledger, sources, report_filter }
    }

    pub async fn close(self) {
        self.ledger.close().await;
    }

    pub async fn status(&self) -> Result<Vec<SourceStatus>> {
        let mut statuses = Vec::new();
        let hooks = HookStates::read(&self.ledger, &self.sources).await?;
        for source in &self.sources {
            let mut sinks = Vec::new();
            for lane in source.lanes() {
                let report = self.lane_report(&lane).await?;
                let error = self.ledger.lane_error(&lane).await?;
                let files = FileState::ALL.map(|state| (state, report.files.get(&state).copied().unwrap_or(0))).into();
                let counts = report.counts;
                let last_load = report.last_loaded_at;
                let on_load = hooks.of(source, &lane);
                sinks.push(SinkStatus {
                    sink: lane.sink,
                    files,
                    read: counts.read(),
                    counts,
                    last_load,
                    error,
                    on_load,
                });
            }
            let scan = self.ledger.source_report(&source.id).await?;
            statuses.push(SourceStatus {
                source: source.name.clone(),
                table: source.table.clone(),
                last_scan: scan.scanned_at,
                error: scan.scan_error,
                paused: scan.is_paused,
                tidy_error: source.tidying_trouble(&self.ledger).await?,
                expect: source.expectation(&self.ledger, scan.known_since).await?,
                watermark: self.ledger.watermark(&source.id, &source.sinks).await?,
                sinks,
            });
        }
        Ok(statuses)
    }

    async fn lane_report(&self, lane: &Lane) -> Result<LaneReport> {
        if self.report_filter.path.is_none() {
            return self.ledger.lane_report(lane, self.report_filter.since).await;
        }
        let mut report = LaneReport::default();
        let add = async |file: &FileRecord| {
            report.add(file.state, 1, file.counts, Some(file.updated_at));
            Ok(())
        };
        self.visit(lane, FileFilter::default(), add).await.map(|()| report)
    }

    /// Hands over each file that is in one of `states` (in any, if none is given), a page in memory at a time.
    /// With an `id`, that is only the version which has it.
    pub async fn files(
        &self,
        states: &[FileState],
        id: Option<FileId>,
        mut take: impl FnMut(&FileRecord) -> Result<()>,
    ) -> Result<()> {
        if let Some(id) = id {
            let ReportFilter { path, since } = &self.report_filter;
            for mut file in self.ledger.files_with_id(id).await? {
                let is_wanted = self.sources.iter().any(|source| source.lanes().any(|lane| lane == file.lane))
                    && (states.is_empty() || states.contains(&file.state))
                    && path.as_ref().is_none_or(|path| path.matches(&file.version.path))
                    && since.is_none_or(|since| file.updated_at >= since);
                if is_wanted {
                    file.lane.source = source_name(&self.sources, &file.lane.source).to_owned();
                    take(&file)?;
                }
            }
            return Ok(());
        }
        for lane in self.sources.iter().flat_map(|source| source.lanes()) {
            let filter = FileFilter { states: states.to_vec(), ..FileFilter::default() };
            self.visit(&lane, filter, async |file| take(file)).await?;
        }
        Ok(())
    }

    /// Hands over the rejects that the ledger keeps, a page at a time, and returns how many more the files have.
    pub async fn rejects(&self, mut take: impl AsyncFnMut(&FileRecord, Vec<Reject>) -> Result<()>) -> Result<u64> {
        let mut unlisted = 0;
        for lane in self.sources.iter().flat_map(|source| source.lanes()) {
            let pages = async |file: &FileRecord| {
                let mut listed = 0;
                loop {
                    let page = self.ledger.rejects(file, listed, 1000).await?;
                    if page.is_empty() {
                        unlisted += file.counts.rejected.saturating_sub(listed);
                        return Ok(());
                    }
                    listed += page.len() as u64;
                    take(file, page).await?;
                }
            };
            self.visit(&lane, FileFilter { with_rejects: true, ..FileFilter::default() }, pages).await?;
        }
        Ok(unlisted)
    }

    /// Returns the datasets in which the filtered files have records, or all datasets if there is no filter.
    pub async fn datasets(&self) -> Result<Vec<DatasetReport>> {
        if self.report_filter.path.is_none() && self.report_filter.since.is_none() {
            return DatasetReport::all(&self.ledger, &self.sources).await;
        }
        let mut all = Vec::new();
        for (source, lane) in self.sources.iter().flat_map(|source| source.lanes().map(move |lane| (source, lane))) {
            let mut counts: BTreeMap<String, (u64, u64)> = BTreeMap::new();
            let count = async |file: &FileRecord| {
                for (table, stored) in &file.tables {
                    let (files, rows) = counts.entry(table.clone()).or_default();
                    *files += 1;
                    *rows += stored.rows;
                }
                Ok(())
            };
            self.visit(&lane, FileFilter { states: vec![FileState::Loaded], ..FileFilter::default() }, count).await?;
            for route in self.ledger.routes(&lane).await? {
                if let Some((files, rows)) = counts.remove(&route.table) {
                    let route = TableRoute { files, rows, ..route };
                    all.push(DatasetReport::read(&self.ledger, &lane, &source.name, route).await?);
                }
            }
        }
        Ok(all)
    }

    async fn visit(
        &self,
        lane: &Lane,
        filter: FileFilter,
        mut take: impl AsyncFnMut(&FileRecord) -> Result<()>,
    ) -> Result<()> {
        let name = source_name(&self.sources, &lane.source);
        let filter = FileFilter { since: self.report_filter.since, ..filter };
        let rename = async |mut file: FileRecord| {
            name.clone_into(&mut file.lane.source);
            take(&file).await
        };
        each_file(&self.ledger, lane, &filter, self.report_filter.path.as_ref(), rename).await
    }
}

/// Returns the name of the source with this id. The ledger knows a source by its id, whereas users know its name.
pub(crate) fn source_name<'a>(sources: &'a [Arc<Source>], id: &'a str) -> &'a str {
    sources.iter().find(|source| source.id == id).map_or(id, |source| &source.name)
}

/// Hands over the lane's files in the order they were first seen, with a page in memory at a time.
pub(crate) async fn each_file(
    ledger: &Ledger,
    lane: &Lane,
    filter: &FileFilter,
    path: Option<&Patterns>,
    mut take: impl AsyncFnMut(FileRecord) -> Result<()>,
) -> Result<()> {
    let mut last = None;
    loop {
        let page = ledger.files(lane, filter, last.as_ref()).await?;
        last = page.last().cloned();
        if last.is_none() {
            return Ok(());
        }
        for file in page.into_iter().filter(|file| path.is_none_or(|path| path.matches(&file.version.path))) {
            take(file).await?;
        }
    }
}
