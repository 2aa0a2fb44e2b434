//! Shows the outcome of pressing a button.

use landfall_core::Error;
use landfall_engine::{ActionResult, Effect, Finding};
use maud::{Markup, html};

use super::words::{counted, sentence};

const RESULTS_SHOWN: usize = 10;

pub(super) fn notice(is_good: bool, content: Markup) -> Markup {
    html! { div #outcome .notice.good[is_good].bad[!is_good] role="status" tabindex="-1" { (content) } }
}

pub(super) fn done(text: &str) -> Markup {
    notice(true, html! { p { (text) } })
}

pub(super) fn refused(error: Error) -> Markup {
    notice(false, html! { p { strong { "That could not be done. " } (sentence(&error.to_string())) } })
}

pub(super) fn results(mut results: Vec<ActionResult>) -> Markup {
    results.sort_by_key(|action| action.result != Effect::Failed);
    let content = html! {
        @if results.is_empty() { p { "There was nothing to do." } }
        @for action in results.iter().take(RESULTS_SHOWN) {
            @let rows = counted(action.stored.rows, "row");
            @let rejects = counted(action.stored.rejects, "reject");
            p {
                strong { (action.path) } " "
                @match action.result {
                    Effect::Reprocessed => { "was reprocessed: " (rows) " and " (rejects) " landed in " (action.sink) "." }
                    Effect::Undone => { "was undone: " (rows) " and " (rejects) " are out of " (action.sink) "." }
                    Effect::Skipped => { "was set aside for " (action.sink) "." }
                    Effect::Unchanged => { "is as it was in " (action.sink) "." }
                    Effect::Failed => { "failed for " (action.sink) "." }
                }
                @if let Some(note) = &action.note { " " (sentence(note)) }
                @for notice in &action.notices { " " (notice) }
            }
        }
        @if let more @ 1.. = results.len().saturating_sub(RESULTS_SHOWN) { p { "And " (counted(more as u64, "other")) "." } }
    };
    notice(results.iter().all(|action| action.result != Effect::Failed), content)
}

pub(super) fn findings(findings: Vec<Finding>) -> Markup {
    let content = html! {
        @for finding in &findings {
            p {
                strong { "The " (finding.kind) " " (finding.name) (if finding.ok { " works. " } else { " does not work. " }) }
                @if let Some(error) = &finding.error { (sentence(error)) }
                @if let Some(files) = finding.files { "It has " (counted(files, "matching file")) "." }
            }
        }
    };
    notice(findings.iter().all(|finding| finding.ok), content)
}
