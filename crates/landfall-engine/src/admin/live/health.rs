//! Reports the health of each source.

use chrono::{DateTime, Utc};
use landfall_core::Result;

use super::Live;
use crate::{
    config::HookStates,
    observe::{Health, LaneHealth, SourceHealth},
};

impl Live {
    /// Returns the health of one source or all, with what has landed from the hour of `since` on.
    pub async fn health(&self, source: Option<&str>, since: DateTime<Utc>) -> Result<Vec<SourceHealth>> {
        let ledger = &self.ledger;
        let engine = self.engine();
        let mut all = Vec::new();
        let mut reports = ledger.source_reports().await?;
        let mut lane_errors = ledger.lane_errors().await?;
        let open = ledger.open_files().await?;
        let last_loads = ledger.last_loads().await?;
        let recent = ledger.activity_by_lane(since).await?;
        let sources = self.sources(source);
        let hooks = HookStates::read(ledger, &sources).await?;
        for source in sources {
            let mut sinks = Vec::new();
            for lane in source.lanes() {
                let open = open.get(&lane).copied().unwrap_or_default();
                let error = lane_errors.remove(&lane);
                let stumbling =
                    if open.backlog > 0 && error.is_none() { ledger.stumbling_file(&lane).await? } else { None };
                sinks.push(LaneHealth {
                    error,
                    retry_error: stumbling.map(|(path, error)| format!("{path}: {error}")),
                    backlog: open.backlog,
                    waiting_since: open.waiting_since,
                    failed: open.failed,
                    last_load: last_loads.get(&lane).copied(),
                    recent: recent.get(&lane).copied().unwrap_or_default(),
                    on_load: hooks.of(&source, &lane),
                    sink: lane.sink,
                });
            }
            let report = reports.remove(&source.id).unwrap_or_default();
            let expect = source.expectation(ledger, report.known_since).await?;
            let tidy_error = source.tidying_trouble(ledger).await?;
            let signs = [
                (report.scan_error.is_some() || sinks.iter().any(|lane| lane.error.is_some()), Health::Down),
                (
                    tidy_error.is_some() || sinks.iter().any(|lane| lane.failed > 0 || lane.retry_error.is_some()),
                    Health::Failing,
                ),
                (sinks.iter().any(|lane| lane.hook_error().is_some()), Health::Failing),
                (expect.as_ref().is_some_and(|expectation| expectation.overdue), Health::Late),
                (report.is_paused, Health::Paused),
            ];
            let last = if report.is_paused { None } else { report.scanned_at.or(report.known_since) };
            all.push(SourceHealth {
                name: source.name.clone(),
                health: signs.into_iter().find(|(holds, _)| *holds).map_or(Health::Ok, |(_, health)| health),
                location: source.location(),
                schedule: source.schedule_text.clone(),
                paused: report.is_paused,
                last_scan: report.scanned_at,
                last_good_scan: report.scan_worked_at,
                next_scan: last
                    .and_then(|last| source.schedule.next_scan(last, report.scan_error.as_ref().and(Some(last)))),
                error: report.scan_error,
                tidy_error,
                expect,
                sinks,
                running: engine.running.of_source(&source.id),
            });
        }
        Ok(all)
    }
}
