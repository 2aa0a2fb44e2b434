//! Shows one version of a file.

use axum::{
    Form,
    extract::{Path, State},
};
use landfall_core::options::ByteSize;
use landfall_engine::{Effect, FileDetail, FileRecord, FileState, Verb};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    frame::{ErrorPage, PageResult, page},
    left_out,
    new_source::sample_address,
    outcome, rejects,
    words::{counted, exactly, figure, sentence, source_address, state_badge, tile, when},
};
use crate::{
    App,
    problem::{Problem, file_id},
};

const VERSIONS_SHOWN: usize = 50;

#[derive(Deserialize)]
pub(super) struct ButtonForm {
    button: Verb,
}

pub(super) async fn detail(app: &App, id: &str) -> Result<FileDetail, ErrorPage> {
    Ok(app.live.file(file_id(id)?).await?.ok_or_else(|| Problem::no_file(id))?)
}

pub(super) async fn show(State(app): State<App>, Path(id): Path<String>) -> PageResult {
    file_page(&app, &id, html! {}).await
}

pub(super) async fn act(
    State(app): State<App>,
    Path(id): Path<String>,
    Form(ButtonForm { button }): Form<ButtonForm>,
) -> PageResult {
    let results = app.live.act_on_file(button, file_id(&id)?, false).await;
    file_page(&app, &id, results.map_or_else(outcome::refused, |results| outcome::results(results.unwrap_or_default())))
        .await
}

async fn file_page(app: &App, id: &str, outcome: Markup) -> PageResult {
    let FileDetail { sinks, versions } = detail(app, id).await?;
    let file = &sinks.first().ok_or_else(|| Problem::no_file(id))?.0;
    let address = format!("/files/{id}");
    let is_any = |states: &[FileState]| sinks.iter().any(|(file, _)| states.contains(&file.state));
    let sample = sample_address(&format!("sources.{}", file.lane.source), &file.version.path);
    let content = html! {
        (outcome)
        div #file .stack data-live[is_any(&[FileState::Waiting, FileState::Queued, FileState::Loading])] {
            div .title {
                (heading(file))
                form .buttons method="post" action=(address) {
                    @if !is_any(&[FileState::Waiting]) {
                        button .primary[is_any(&[FileState::Failed, FileState::Undone])] name="button" value="reprocess" { "Reprocess" }
                    }
                    @if is_any(&[FileState::Failed, FileState::Waiting, FileState::Queued]) {
                        button name="button" value="skip" { "Skip" }
                    }
                    @if is_any(&[FileState::Loaded]) { a .button href={ (address) "/undo" } { "Undo…" } }
                    @if file.is_latest && file.tidying.is_none() { a .button href=(sample) { "Try options" } }
                }
            }
            dl .facts {
                div { dt { "Size" } dd { (ByteSize(file.version.size)) } }
                div { dt { "Modified" } dd { (exactly(file.version.modified)) } }
                div { dt { "_file_id" } dd .path { (file.id) } }
            }
            @for (file, standing) in &sinks { (in_sink(file, standing)) }
            (rejects::of_file(&app.live, &sinks).await?)
            @if let Some((landed, _)) = sinks.iter().find(|(file, _)| file.state == FileState::Loaded) {
                (left_out::card(&app.live.left_out_of(landed).await?))
            }
            @if versions.len() > sinks.len() { (history(file, &versions)) }
        }
    };
    page(app, &file.version.path, &address, content).await
}

fn heading(file: &FileRecord) -> Markup {
    html! {
        div {
            nav .crumbs aria-label="Breadcrumb" {
                a href="/" { "Overview" } a href=(source_address(&file.lane.source)) { (file.lane.source) }
            }
            h1 .path { (file.version.path) }
        }
    }
}

fn in_sink(file: &FileRecord, standing: &str) -> Markup {
    html! {
        section .card {
            header { h2 { "In " (file.lane.sink) " " (state_badge(file.state)) } p .faint { (when(Some(file.updated_at))) } }
            div .prose {
                p { (sentence(standing)) }
                @if file.state == FileState::Loaded && !file.tables.is_empty() {
                    p { "Its table" (if file.tables.len() > 1 { "s: " } else { ": " }) span .path { (Vec::from_iter(file.tables.keys().cloned()).join(", ")) } }
                }
                @for notice in &file.notices { p .notice { (notice) } }
            }
            @if file.counts.read() > 0 {
                dl .tiles {
                    (tile("Read", file.counts.read(), ""))
                    (tile("Loaded", file.counts.loaded, ""))
                    (tile("Rejected", file.counts.rejected, "warn"))
                    (tile("Skipped", file.counts.skipped, ""))
                }
            }
        }
    }
}

fn history(shown: &FileRecord, versions: &[FileRecord]) -> Markup {
    html! {
        section .card {
            header { h2 { "Versions at this path" } }
            div .scroll {
                table {
                    thead { tr {
                        th { "Modified" } th .wide { "Sink" } th { "State" } th .num.wide { "Size" } th .num { "Rows" } th .num.wide { "Rejected" }
                    } }
                    tbody {
                        @for file in versions.iter().take(VERSIONS_SHOWN) {
                            tr {
                                th scope="row" {
                                    @if file.id == shown.id { (exactly(file.version.modified)) span .faint { " (this one)" } }
                                    @else { a href={ "/files/" (file.id) } { (exactly(file.version.modified)) } }
                                }
                                td .wide { (file.lane.sink) }
                                td { (state_badge(file.state)) }
                                td .num.wide { (ByteSize(file.version.size)) }
                                (figure(file.counts.loaded, "", ""))
                                (figure(file.counts.rejected, "wide", "warn"))
                            }
                        }
                    }
                }
            }
            @if let more @ 1.. = versions.len().saturating_sub(VERSIONS_SHOWN) {
                footer .faint { "And " (counted(more as u64, "older one")) "." }
            }
        }
    }
}

/// Asks the user to confirm an undo, and shows its effect from a dry run.
pub(super) async fn confirm_undo(State(app): State<App>, Path(id): Path<String>) -> PageResult {
    let FileDetail { sinks, .. } = detail(&app, &id).await?;
    let address = format!("/files/{id}");
    let file = &sinks.first().ok_or_else(|| Problem::no_file(&id))?.0;
    let results = match app.live.act_on_file(Verb::Undo, file.id, true).await {
        Ok(results) => results.unwrap_or_default(),
        Err(error) => return file_page(&app, &id, outcome::refused(error)).await,
    };
    let content = html! {
        (heading(file))
        section .card {
            header { h2 { "Take this file's rows out of the sinks?" } }
            form .prose method="post" action=(address) {
                @for action in &results {
                    p {
                        strong { (action.sink) ": " }
                        @match &action.note {
                            Some(note) => (sentence(note)),
                            None => { (counted(action.stored.rows, "row")) " and " (counted(action.stored.rejects, "reject")) " will be deleted." }
                        }
                    }
                }
                p .faint { "Reprocessing brings them back, but only for as long as the file itself is kept." }
                div .buttons {
                    a .button href=(address) { "Cancel" }
                    @if results.iter().any(|action| action.result == Effect::Undone) {
                        button .danger name="button" value="undo" { "Take the rows out" }
                    }
                }
            }
        }
    };
    page(&app, &format!("Undo {}", file.version.path), &format!("{address}/undo"), content).await
}
