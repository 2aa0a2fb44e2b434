//! Shows rejects grouped by their reason, and offers them as a download.

use std::cmp::Reverse;

use axum::{
    body::Body,
    extract::{Path, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::IntoResponse,
};
use futures::{StreamExt, stream};
use landfall_core::{Error, Reject, truncated};
use landfall_engine::{FileRecord, FileState, Live, RejectReport};
use maud::{Markup, html};

use super::{
    file::detail,
    frame::ErrorPage,
    words::{badge, counted, number},
};
use crate::App;

const REJECTS_PER_READ: usize = 1000;
const EXAMPLES_OPEN: usize = 5;
const EXAMPLES_MAX: usize = 50;
/// This much of a record is shown on either side of its bad field.
const CONTEXT_CHARS: usize = 160;

/// Renders a file's rejects. Sinks mostly reject the same rows, so a sink's list is left out if it equals the previous
/// sink's.
pub(super) async fn of_file(live: &Live, sinks: &[(FileRecord, String)]) -> Result<Markup, ErrorPage> {
    let mut lists: Vec<(&FileRecord, Vec<Reject>)> = Vec::new();
    for (file, _) in sinks.iter().filter(|(file, _)| file.counts.rejected > 0 && file.state != FileState::Loading) {
        lists.push((file, live.rejects_of(file, 0, REJECTS_PER_READ).await?));
    }
    lists.dedup_by(|a, b| a.1 == b.1);
    Ok(html! {
        @for (file, rejects) in lists.iter().filter(|(_, rejects)| !rejects.is_empty()) {
            section .card.rejects {
                header {
                    h2 {
                        "Rejects" @if lists.len() > 1 { " in " (file.lane.sink) }
                        @if file.counts.rejected > rejects.len() as u64 {
                            span .faint { ", the first " (number(rejects.len() as u64)) " of " (number(file.counts.rejected)) }
                        }
                    }
                    a .button href={ "/files/" (file.id) "/rejects.csv" } { "Download CSV" }
                }
                (grouped(rejects))
            }
        }
    })
}

/// Groups rejects by their kind of fault and their column, the commonest first.
pub(super) fn grouped(rejects: &[Reject]) -> Markup {
    let cause = |reject: &Reject| (reject.code.as_str(), reject.column_name.clone());
    let mut sorted: Vec<_> = rejects.iter().collect();
    sorted.sort_by_cached_key(|reject| cause(reject));
    let mut groups: Vec<_> = sorted.chunk_by(|a, b| cause(a) == cause(b)).collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    html! {
        @for group in groups {
            @let (open, rest) = group.split_at(group.len().min(EXAMPLES_OPEN));
            div .group {
                h3 {
                    (badge("warn", &counted(group.len() as u64, "row"))) " " (group[0].code.as_str().replace('_', " "))
                    @if let Some(column) = &group[0].column_name { " in " code { (column) } }
                }
                (examples(open))
                @if !rest.is_empty() {
                    @let shown = &rest[..rest.len().min(EXAMPLES_MAX - EXAMPLES_OPEN)];
                    details { summary { "Show " (shown.len()) " more" } (examples(shown)) }
                }
            }
        }
    }
}

fn examples(rejects: &[&Reject]) -> Markup {
    html! {
        ol {
            @for reject in rejects {
                li { span .line { "line " (number(reject.row)) } div { pre { (marked(reject)) } p .why { (reject.reason) } } }
            }
        }
    }
}

fn marked(Reject { record, field, .. }: &Reject) -> Markup {
    let pieces =
        field.and_then(|(start, end)| Some((record.get(..start)?, record.get(start..end)?, record.get(end..)?)));
    let Some((before, value, after)) = pieces else { return html! { (truncated(record, 2 * CONTEXT_CHARS)) } };
    let start = before.char_indices().rev().nth(CONTEXT_CHARS).map_or(0, |(start, _)| start);
    html! { @if start > 0 { "…" } (before[start..]) mark { (truncated(value, CONTEXT_CHARS)) } (truncated(after, CONTEXT_CHARS)) }
}

/// Streams all the rejects that the ledger keeps as CSV, with one page in memory at a time.
pub(super) async fn download(State(app): State<App>, Path(id): Path<String>) -> Result<impl IntoResponse, ErrorPage> {
    let files: Vec<_> = detail(&app, &id).await?.sinks.into_iter().map(|(file, _)| file).collect();
    let name = format!("attachment; filename=\"rejects-{}.csv\"", files.first().map_or(0, |file| file.id));
    let pages = stream::iter(files).flat_map(move |file| {
        stream::try_unfold((app.live.clone(), file, 0), async |(live, file, first)| {
            let rejects = live.rejects_of(&file, first, REJECTS_PER_READ).await?;
            let next = first + rejects.len() as u64;
            let csv = RejectReport::to_csv(RejectReport::all(&file, rejects).collect()).await?;
            Ok::<_, Error>((next > first).then_some((csv, (live, file, next))))
        })
    });
    // Without a byte order mark, Excel reads the file in the machine's own code page.
    let header = stream::iter([Ok(format!("\u{feff}{}\n", RejectReport::CSV_HEADER).into_bytes())]);
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (CONTENT_DISPOSITION, name)];
    Ok((headers, Body::from_stream(header.chain(pages))))
}
