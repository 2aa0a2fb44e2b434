//! Lists a source's files from the ledger.

use landfall_core::{options::ByteSize, truncated};
use landfall_engine::{FileQuery, FileRecord, FileState, Live, Page, SourceHealth};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    chart::Range,
    frame::ErrorPage,
    words::{encoded, figure, source_address, state_badge, when},
};
use crate::problem::Problem;

const FILES_PER_PAGE: usize = 50;
/// Each filter has a key, a label and the states that it shows.
const CHOICES: [(&str, &str, &[FileState]); 6] = [
    ("", "All", &[]),
    ("failed", "Failed", &[FileState::Failed]),
    ("rejects", "With rejects", &[]),
    ("waiting", "Waiting", &[FileState::Waiting, FileState::Queued, FileState::Loading]),
    ("loaded", "Loaded", &[FileState::Loaded]),
    ("other", "Left out", &[FileState::Skipped, FileState::Replaced, FileState::Undone]),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Listing {
    pub range: Range,
    show: String,
    search: String,
    after: String,
}

impl Listing {
    pub fn is_narrowed(&self) -> bool {
        !(self.show.is_empty() && self.search.is_empty() && self.after.is_empty())
    }

    pub fn address(&self, source: &str) -> String {
        let range = if self.range == Range::default() { "" } else { self.range.key() };
        let all = [("range", range), ("show", &self.show), ("search", &self.search), ("after", &self.after)];
        let set =
            all.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| format!("{key}={}", encoded(value)));
        format!("{}?{}", source_address(source), Vec::from_iter(set).join("&")).trim_end_matches('?').to_owned()
    }
}

pub(super) async fn list(live: &Live, source: &SourceHealth, listing: &Listing) -> Result<Markup, ErrorPage> {
    let name = &source.name;
    let Listing { show, search, after, .. } = listing;
    let query = FileQuery {
        states: CHOICES.iter().filter(|(key, ..)| key == show).flat_map(|(.., states)| states.to_vec()).collect(),
        with_rejects: show == "rejects",
        search: search.trim().to_owned(),
        since: None,
        after: (!after.is_empty()).then(|| after.parse()).transpose().map_err(Problem::bad_request)?,
        limit: FILES_PER_PAGE,
    };
    let Page { items, next } = live.files(Some(name), &query).await?;
    let at =
        |show: &str, after: &str| Listing { show: show.into(), after: after.into(), ..listing.clone() }.address(name);
    let is_cut_short = next.is_some() && items.len() < FILES_PER_PAGE;
    Ok(html! {
        section .card aria-label="Files" {
            header {
                nav .switch aria-label="State" {
                    @for (key, label, _) in CHOICES {
                        a href=(at(key, "")) aria-current=[(key == show).then_some("true")] { (label) }
                    }
                }
                form .search role="search" action=(source_address(name)) {
                    @if !show.is_empty() { input type="hidden" name="show" value=(show); }
                    input #search type="search" name="search" value=(search) placeholder="Part of a path" aria-label="Part of a path";
                    button { "Search" }
                }
            }
            div #files data-live[search.is_empty()] {
                (table(&items, source.sinks.len() > 1))
                @if items.is_empty() {
                    p #none .empty {
                        @if is_cut_short { "Nothing matches so far." }
                        @else if listing.is_narrowed() { "No file matches." }
                        @else { "No file has been seen yet." }
                    }
                }
                footer {
                    @if !after.is_empty() { a .button href=(at(show, "")) { "Newest" } }
                    @if let Some(next) = &next {
                        a #older .button href=(at(show, next)) data-goes-on[is_cut_short] {
                            (if is_cut_short { "Search older files" } else { "Older" })
                        }
                    }
                    @if !search.is_empty() {
                        a href={ (source_address(name)) "/explain?path=" (encoded(search.trim())) } { "Explain this as a whole path" }
                    }
                }
            }
        }
    })
}

pub(super) fn table(files: &[FileRecord], with_sinks: bool) -> Markup {
    html! {
        div .scroll {
            table .ledger {
                thead { tr {
                    th { "File" } @if with_sinks { th .wide { "Sink" } } th { "State" }
                    th .num.wide { "Size" } th .num.wide { "Rows" } th .num { "Rejected" } th .wide { "Changed" }
                } }
                tbody {
                    @for file in files {
                        tr {
                            th scope="row" {
                                a .path href={ "/files/" (file.id) } { (file.version.path) }
                                @if let Some(error) = &file.error { p .why.wide { (truncated(error, 160)) } }
                            }
                            @if with_sinks { td .wide { (file.lane.sink) } }
                            td { (state_badge(file.state)) }
                            td .num.wide { (ByteSize(file.version.size)) }
                            (figure(file.counts.loaded, "wide", ""))
                            (figure(file.counts.rejected, "", "warn"))
                            td .wide { (when(Some(file.updated_at))) }
                        }
                    }
                }
            }
        }
    }
}
