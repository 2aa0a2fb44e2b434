//! Shows all sources at a glance, and the alerts.

use std::cmp::Reverse;

use axum::extract::{Query, State};
use chrono::Utc;
use landfall_core::truncated;
use landfall_engine::{EventKind, FileQuery, FileState, Health, Live, SourceHealth, StoredAlert};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    attention::{keep_each_once, running, troubles},
    chart::{self, Range},
    frame::{ErrorPage, PageResult, page},
    words::{badge, counted, distance, figure, health_badge, number, sentence, source_address, when},
};
use crate::App;

/// Only this many sources are shown in detail. The others appear only in the table.
const SOURCES_IN_DETAIL: usize = 8;
const FILES_WITH_REJECTS_NAMED: usize = 5;
const ALERTS_SHOWN: u64 = 100;

#[derive(Deserialize)]
pub(super) struct View {
    #[serde(default)]
    range: Range,
}

pub(super) async fn show(State(app): State<App>, Query(View { range }): Query<View>) -> PageResult {
    let mut sources = app.live.health(None, range.start()).await?;
    sources.sort_by(|a, b| (a.health, &a.name).cmp(&(b.health, &b.name)));
    let troubled = sources.partition_point(|source| source.health < Health::Paused);
    let mut items = Vec::new();
    for source in sources.iter().take(troubled.min(SOURCES_IN_DETAIL)) {
        items.push(troubles(&app.live, source).await?);
    }
    let heading = match troubled {
        0 if sources.is_empty() => "No sources yet".to_owned(),
        0 if sources.iter().any(|source| source.paused) => "Nothing is wrong, but not all is running".to_owned(),
        0 => "All is well".to_owned(),
        1 => "1 source needs attention".to_owned(),
        _ => format!("{} sources need attention", number(troubled as u64)),
    };
    let content = html! {
        div #overview .stack data-live {
            h1 { (heading) }
            @if sources.is_empty() {
                section .card.empty {
                    p { "A source says where files arrive and where their records go. Try one out on a sample, and add it to the config." }
                    a .button.primary href="/new" { "New source" }
                }
            } @else {
                @if troubled > 0 { ul .card.items aria-label="What needs attention" { @for item in items { (item) } } }
                (running(&sources))
                (chart::activity(&app.live, None, &sources, range, "/").await?)
                (table(&sources))
                (rejected_lately(&app.live, &sources, range).await?)
            }
        }
    };
    page(&app, "Overview", &format!("/?range={}", range.key()).replace("?range=3d", ""), content).await
}

fn table(sources: &[SourceHealth]) -> Markup {
    html! {
        section .card aria-labelledby="sources" {
            header { h2 #sources { "Sources" } }
            div .scroll {
                table {
                    thead { tr {
                        th { "Source" } th { "Health" }
                        th .num.wide { "Files" } th .num { "Rows" } th .num.wide { "Rejected" } th .num { "Waiting" }
                        th .wide { "Last load" } th .wide { "Last scan" } th .wide { "Next scan" } th .wide { "Deadline" }
                    } }
                    tbody { @for source in sources { (row(source)) } }
                }
            }
        }
    }
}

fn row(source: &SourceHealth) -> Markup {
    let backlog = source.total(|lane| lane.backlog);
    html! {
        tr {
            th scope="row" { a href=(source_address(&source.name)) { (source.name) } }
            td { (health_badge(source.health)) }
            (figure(source.total(|lane| lane.recent.files), "wide", ""))
            (figure(source.total(|lane| lane.recent.rows), "", ""))
            (figure(source.total(|lane| lane.recent.rejects), "wide", "warn"))
            td .num.faint[backlog == 0] {
                (number(backlog))
                @if let Some(since) = source.sinks.iter().filter_map(|lane| lane.waiting_since).min() {
                    span .faint.wide { " for " (distance(since)) }
                }
            }
            td .wide { (when(source.sinks.iter().filter_map(|lane| lane.last_load).max())) }
            td .wide { (when(source.last_scan)) }
            td .wide { (next_scan(source)) }
            td .wide { (deadline(source)) }
        }
    }
}

pub(super) fn next_scan(source: &SourceHealth) -> Markup {
    html! {
        @match source.next_scan {
            None => span .faint { (if source.paused { "paused" } else { "now" }) },
            Some(_) if source.schedule == "watch" => "on arrival",
            Some(next) => (when(Some(next.max(Utc::now())))),
        }
    }
}

pub(super) fn deadline(source: &SourceHealth) -> Markup {
    html! {
        @match &source.expect {
            Some(expectation) if expectation.overdue => span .warn { "missed " (when(expectation.deadline)) },
            Some(expectation) => (when(expectation.next_deadline)),
            None => span .faint { "none" },
        }
    }
}

/// Renders the last files that landed with rejects, each with its first reason.
async fn rejected_lately(live: &Live, sources: &[SourceHealth], range: Range) -> Result<Markup, ErrorPage> {
    let states = vec![FileState::Loaded];
    let limit = FILES_WITH_REJECTS_NAMED;
    let query = FileQuery { states, with_rejects: true, limit, ..FileQuery::default() };
    let mut files = Vec::new();
    let mut rejecting: Vec<_> = sources.iter().filter(|source| source.total(|lane| lane.recent.rejects) > 0).collect();
    rejecting.sort_by_key(|source| Reverse(source.total(|lane| lane.recent.rejects)));
    for source in rejecting.into_iter().take(SOURCES_IN_DETAIL) {
        files.extend(live.files(Some(&source.name), &query).await?.items);
    }
    files.retain(|file| file.updated_at >= range.start());
    files.sort_by_key(|file| Reverse(file.updated_at));
    keep_each_once(&mut files);
    Ok(html! {
        @if !files.is_empty() {
            section .card aria-labelledby="rejected" {
                header { h2 #rejected { "Rejected lately" } }
                ul .items {
                    @for file in files.iter().take(FILES_WITH_REJECTS_NAMED) {
                        li {
                            (badge("warn", &counted(file.counts.rejected, "row")))
                            div {
                                p {
                                    a href={ (source_address(&file.lane.source)) "?show=rejects" } { (file.lane.source) } " / "
                                    a .path href={ "/files/" (file.id) } { (file.version.path) } " "
                                    span .faint { (when(Some(file.updated_at))) }
                                }
                                @for reject in live.rejects_of(file, 0, 1).await? { p .why { (sentence(&truncated(&reject.to_string(), 300))) } }
                            }
                        }
                    }
                }
            }
        }
    })
}

pub(super) async fn show_alerts(State(app): State<App>) -> PageResult {
    let alerts = app.live.alerts(ALERTS_SHOWN).await?;
    let content = html! {
        div #alerts .stack data-live {
            div {
                h1 { "Alerts" }
                p .faint { "The last " (ALERTS_SHOWN) " of the past month. They also go to " code { "alerts.webhook" } ", if it is set." }
            }
            @if alerts.is_empty() {
                p .card.empty { "There has been nothing to report." }
            } @else {
                ul .card.items { @for alert in &alerts { (alert_item(alert)) } }
            }
        }
    };
    page(&app, "Alerts", "/alerts", content).await
}

fn alert_item(StoredAlert { alert, error }: &StoredAlert) -> Markup {
    let (heading, lines) = alert.text.split_once('\n').unwrap_or((&alert.text, ""));
    let (tone, label) = match alert.kind {
        EventKind::FileFailed => ("bad", "failed"),
        EventKind::FileSuspect => ("bad", "crash"),
        EventKind::SourceDown | EventKind::SinkDown | EventKind::OnLoadDown => ("bad", "down"),
        EventKind::RowsRejected => ("warn", "rejects"),
        EventKind::DeadlineMissed => ("warn", "late"),
        EventKind::SchemaChanged => ("busy", "schema"),
        EventKind::DeadlineRecovered
        | EventKind::SourceRecovered
        | EventKind::SinkRecovered
        | EventKind::OnLoadRecovered => ("good", "over"),
        EventKind::ColumnMissing => ("warn", "column"),
        EventKind::FeedMoved => ("warn", "moved"),
    };
    let address = alert.events.first().map(|event| match event.file_id {
        Some(id) if alert.count == 1 => format!("/files/{id}"),
        _ => source_address(&event.source),
    });
    html! {
        li {
            (badge(tone, label))
            div {
                p {
                    a href=[address] { (sentence(heading.trim_start_matches("Landfall: ")).trim_end_matches('.')) } " "
                    span .faint { (when(Some(alert.at))) }
                }
                @for line in lines.lines() { p .why { (line.trim_start_matches("• ")) } }
                @if let Some(error) = error { p .bad { "Not sent. " (error) } }
            }
        }
    }
}
