//! Shows what is wrong with a source, and what it is busy with.

use std::collections::HashSet;

use landfall_core::{options::ByteSize, truncated};
use landfall_engine::{FileQuery, FileRecord, FileState, Live, SourceHealth};
use maud::{Markup, html};

use super::{
    frame::ErrorPage,
    words::{badge, counted, sentence, source_address, when},
};

const FAILED_FILES_NAMED: usize = 3;

/// Renders a list item for each of a source's problems.
pub(super) async fn troubles(live: &Live, source: &SourceHealth) -> Result<Markup, ErrorPage> {
    let address = source_address(&source.name);
    let failed = source.sinks.iter().map(|lane| lane.failed).max().unwrap_or(0);
    let query = FileQuery { states: vec![FileState::Failed], limit: FAILED_FILES_NAMED, ..FileQuery::default() };
    let mut files = if failed > 0 { live.files(Some(&source.name), &query).await?.items } else { Vec::new() };
    keep_each_once(&mut files);
    let item = |badge: Markup, what: Markup, why: &str| {
        html! { li { (badge) div { p { a href=(address) { (source.name) } (what) } p .why { (sentence(&truncated(why, 400))) } } } }
    };
    Ok(html! {
        @if let Some(error) = &source.error { (item(badge("bad", "down"), html! { " cannot be scanned" }, error)) }
        @for lane in &source.sinks {
            @if let Some(error) = &lane.error { (item(badge("bad", "down"), html! { " is not loading into " (lane.sink) }, error)) }
            @if let Some(error) = lane.hook_error() { (item(badge("warn", "stuck"), html! { " cannot tell its hook of loads into " (lane.sink) }, error)) }
        }
        @if let Some(error) = source.sinks.iter().find_map(|lane| lane.retry_error.as_ref()) {
            (item(badge("warn", "stuck"), html! { " keeps trying a file again" }, error))
        }
        @for file in &files {
            @let what = html! { " / " a .path href={ "/files/" (file.id) } { (file.version.path) } " " span .faint { (when(Some(file.updated_at))) } };
            (item(badge("bad", "failed"), what, file.error.as_deref().unwrap_or_default()))
        }
        @if let more @ 1.. = failed.saturating_sub(files.len() as u64) {
            li { span {} a href={ (address) "?show=failed" } { (counted(more, "more failed file")) " in " (source.name) } }
        }
        @if let Some(shortfall) = source.expect.as_ref().and_then(|expectation| expectation.shortfall()) {
            (item(badge("warn", "late"), html! { " has missed its deadline" }, &shortfall))
        }
        @if let Some(error) = &source.tidy_error { (item(badge("warn", "stuck"), html! { " cannot move or delete its files" }, error)) }
    })
}

/// Keeps one record of each file, since a file has a record for each of its sinks.
pub(super) fn keep_each_once(files: &mut Vec<FileRecord>) {
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.id));
}

/// Renders the running loads, if there are any.
pub(super) fn running(sources: &[SourceHealth]) -> Markup {
    let loads: Vec<_> =
        sources.iter().flat_map(|source| source.running.iter().map(move |load| (source, load))).collect();
    html! {
        @if !loads.is_empty() {
            section .card aria-labelledby="running" {
                header { h2 #running { "Loading now" } }
                ul .loads {
                    @for (source, load) in loads {
                        li {
                            p {
                                (source.name) " / " span .path { (load.path) }
                                @if load.files > 1 { " and " (counted(load.files - 1, "other")) }
                                span .faint { " → " (load.sink) }
                            }
                            progress max=(load.bytes.max(1)) value=(load.bytes_read) aria-label={ "Reading " (load.path) } {}
                            p .faint.num { (ByteSize(load.bytes_read)) " of " (ByteSize(load.bytes)) }
                        }
                    }
                }
            }
        }
    }
}
