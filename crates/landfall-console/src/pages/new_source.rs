//! These pages set up a new source: the user chooses a sample, and tries options on it.

use axum::extract::{Query, State};
use landfall_core::options::ByteSize;
use landfall_engine::{BrowseResult, Live};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    frame::{PageResult, page},
    words::{encoded, sentence, when},
};
use crate::{App, api::preview::UPLOAD_MAX};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SampleQuery {
    place: String,
    search: String,
    path: String,
}

pub(super) async fn choose(
    State(app): State<App>,
    Query(SampleQuery { place, search, .. }): Query<SampleQuery>,
) -> PageResult {
    let places = app.live.places();
    let content = html! {
        div {
            h1 { "New source" }
            p .faint { "Try options on a sample, and take away the TOML. Nothing is loaded, and the config is not changed." }
        }
        section .card {
            header { h2 { "Upload a sample" } }
            div .prose {
                input #upload type="file" data-bytes-max=(UPLOAD_MAX.0) aria-label="A sample file";
                p .faint { "Up to " (UPLOAD_MAX) ", in any format. It is not kept." }
            }
        }
        section #browser .card {
            header {
                h2 { "Or pick one from a place" }
                @if !places.is_empty() {
                    form .search action="/new" {
                        select name="place" aria-label="Place" {
                            @for other in &places { option selected[other.key == place] { (other.key) } }
                        }
                        input type="search" name="search" value=(search) placeholder="Part of a path" aria-label="Part of a path";
                        button { "Browse" }
                    }
                }
            }
            @if place.is_empty() {
                p .empty { "The places are the folders of the sources, and those that " code { "browse" } " names in a connection." }
            } @else {
                @match app.live.browse(&place, search.trim()).await {
                    Ok(browsed) => (found(&place, &browsed)),
                    Err(error) => div .prose { p .notice.bad { (sentence(&error.to_string())) } },
                }
            }
        }
        (workbench(&app.live, None))
    };
    let query = if place.is_empty() {
        String::new()
    } else {
        format!("?place={}&search={}", encoded(&place), encoded(&search))
    };
    page(&app, "New source", &format!("/new{query}"), content).await
}

fn found(place: &str, BrowseResult { location, files, has_more }: &BrowseResult) -> Markup {
    html! {
        @if files.is_empty() { p .empty { "No file was found in " span .path { (location) } "." } } @else {
            div .scroll {
                table .ledger {
                    thead { tr { th { "In " (location) } th .num { "Size" } th .wide { "Modified" } } }
                    tbody {
                        @for file in files {
                            tr {
                                th scope="row" { a .path href=(sample_address(place, &file.path)) { (file.path) } }
                                td .num { (ByteSize(file.size)) }
                                td .wide { (when(Some(file.modified))) }
                            }
                        }
                    }
                }
            }
        }
        @if *has_more { footer .faint { "There may be more. Give part of a path to narrow them down." } }
    }
}

pub(super) fn sample_address(place: &str, path: &str) -> String {
    format!("/new/sample?place={}&path={}", encoded(place), encoded(path))
}

pub(super) async fn shape(
    State(app): State<App>,
    Query(SampleQuery { place, path, .. }): Query<SampleQuery>,
) -> PageResult {
    let content = html! {
        div {
            nav .crumbs aria-label="Breadcrumb" { a href="/new" { "New source" } a href={ "/new?place=" (encoded(&place)) } { (place) } }
            h1 .path { (path) }
            p .faint { "It is read with only the options below, and not with those of any source." }
        }
        (workbench(&app.live, Some((&place, &path))))
    };
    page(&app, "New source", &sample_address(&place, &path), content).await
}

/// Renders the empty preview, which the script fills in for a place and a path, or else for an upload.
fn workbench(live: &Live, sample: Option<(&str, &str)>) -> Markup {
    let (place, path) = sample.unzip();
    html! {
        noscript { p .notice.warn { "The preview needs JavaScript. " code { "landfall preview" } " and " code { "landfall init" } " do the same in a terminal." } }
        p #problem .notice.bad role="alert" hidden {}
        div #workbench .stack data-place=[place] data-path=[path] hidden {
            div #preview .stack {}
            section .card {
                header { h2 { "Add this to the config" } div .buttons { button #copy { "Copy" } button #save .primary { "Download" } } }
                div .fields {
                    label { "Name" input #name data-field="name"; }
                    @if sample.is_none() { label { "Where the files arrive" input #url data-field="url" placeholder="A folder or a URL"; } }
                    @if let sinks @ [_, ..] = &live.sinks()[..] {
                        label { "Sink" select #sink data-field="sink" { @for sink in sinks { option { (sink) } } } }
                    }
                }
                pre #toml .code tabindex="0" aria-label="TOML" {}
            }
        }
        script src="/assets/new-source.js" {}
    }
}
