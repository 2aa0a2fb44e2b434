//! Serves a source's pages, with their shared heading and buttons.

use axum::{
    Form,
    extract::{Path, Query, State},
};
use landfall_engine::{Health, SourceHealth};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    attention::{running, troubles},
    chart::{self, Range},
    datasets,
    files::{self, Listing},
    frame::{ErrorPage, PageResult, page},
    outcome,
    overview::{deadline, next_scan},
    words::{encoded, health_badge, source_address, when},
};
use crate::{App, problem::Problem};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Button {
    Scan,
    Pause,
    Resume,
    Check,
    ReprocessFailed,
}

#[derive(Deserialize)]
pub(super) struct ButtonForm {
    button: Button,
}

#[derive(Deserialize)]
pub(super) struct ExplainQuery {
    path: String,
}

async fn health(app: &App, name: &str, range: Range) -> Result<SourceHealth, ErrorPage> {
    let found = app.live.health(Some(name), range.start()).await?.pop();
    Ok(found.ok_or_else(|| Problem::not_found(format_args!("source {name:?}")))?)
}

pub(super) async fn show_files(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(listing): Query<Listing>,
) -> PageResult {
    files_page(&app, &name, &listing, html! {}).await
}

async fn files_page(app: &App, name: &str, listing: &Listing, outcome: Markup) -> PageResult {
    let source = health(app, name, listing.range).await?;
    let address = source_address(name);
    let content = html! {
        (top(app, &source, "", outcome).await?)
        @if !listing.is_narrowed() {
            div #activity-chart data-live {
                (chart::activity(&app.live, Some(name), std::slice::from_ref(&source), listing.range, &address).await?)
            }
        }
        (files::list(&app.live, &source, listing).await?)
    };
    page(app, name, &listing.address(name), content).await
}

pub(super) async fn show_datasets(State(app): State<App>, Path(name): Path<String>) -> PageResult {
    let source = health(&app, &name, Range::Day).await?;
    let content = html! {
        (top(&app, &source, "/datasets", html! {}).await?)
        (datasets::list(&app.live.datasets(Some(&name)).await?))
    };
    page(&app, &format!("Datasets of {name}"), &format!("{}/datasets", source_address(&name)), content).await
}

pub(super) async fn explain(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(ExplainQuery { path }): Query<ExplainQuery>,
) -> PageResult {
    let source = health(&app, &name, Range::Day).await?;
    let explanation = app.live.explain(&name, &path).await.map_err(Problem::bad_request)?;
    let content = html! {
        (top(&app, &source, "/explain", html! {}).await?)
        section .card {
            header { h2 { "What about " span .path { (explanation.path) } "?" } }
            div .prose { @for reason in &explanation.reasons { p { (reason) } } }
            @if !explanation.history.is_empty() { (files::table(&explanation.history, source.sinks.len() > 1)) }
        }
    };
    page(&app, &path, &format!("{}/explain?path={}", source_address(&name), encoded(&path)), content).await
}

pub(super) async fn act(
    State(app): State<App>,
    Path(name): Path<String>,
    Form(ButtonForm { button }): Form<ButtonForm>,
) -> PageResult {
    let live = &app.live;
    let done = |text| move |()| outcome::done(text);
    let outcome = match button {
        Button::Scan => live.scan(&name).await.map(done("A scan is on its way. New files will show below.")),
        Button::Pause => live.set_paused(&name, true).await.map(done("Paused. A load that is running will finish.")),
        Button::Resume => live.set_paused(&name, false).await.map(done("Resumed.")),
        Button::Check => live.check(&name).await.map(outcome::findings),
        Button::ReprocessFailed => live.reprocess_failed(&name).await.map(outcome::results),
    };
    files_page(&app, &name, &Listing::default(), outcome.unwrap_or_else(outcome::refused)).await
}

/// Renders the heading that a source's pages share. `tab` is the part of the address after the source's.
async fn top(app: &App, source: &SourceHealth, tab: &str, outcome: Markup) -> Result<Markup, ErrorPage> {
    let address = source_address(&source.name);
    Ok(html! {
        (outcome)
        div #source .stack data-live {
            div .title {
                div {
                    nav .crumbs aria-label="Breadcrumb" { a href="/" { "Overview" } }
                    h1 { (source.name) " " (health_badge(source.health)) }
                }
                form .buttons method="post" action=(address) {
                    @if source.total(|lane| lane.failed) > 0 {
                        button .primary name="button" value="reprocess_failed" { "Reprocess failed files" }
                    }
                    @if source.paused {
                        button .primary name="button" value="resume" { "Resume" }
                    } @else {
                        button name="button" value="scan" { "Scan now" }
                        button name="button" value="pause" { "Pause" }
                    }
                    button name="button" value="check" { "Test connection" }
                }
            }
            dl .facts {
                div { dt { "From" } dd .path { (source.location) } }
                div { dt { "To" } dd { (Vec::from_iter(source.sinks.iter().map(|lane| &*lane.sink)).join(", ")) } }
                div { dt { "Schedule" } dd .path { (source.schedule) } }
                div { dt { "Last scan" } dd { (when(source.last_scan)) } }
                div { dt { "Next scan" } dd { (next_scan(source)) } }
                div { dt { "Deadline" } dd { (deadline(source)) } }
            }
            @if source.health < Health::Paused {
                ul .card.items aria-label="What needs attention" { (troubles(&app.live, source).await?) }
            }
            (running(std::slice::from_ref(source)))
        }
        nav .tabs aria-label="Source" {
            @for (other, label) in [("", "Files"), ("/datasets", "Datasets")] {
                a href={ (address) (other) } aria-current=[(other == tab).then_some("page")] { (label) }
            }
        }
    })
}
