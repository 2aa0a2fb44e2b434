//! What came of pressing a button.

use landfall_core::Error;
use landfall_engine::{Deed, Effect, Finding};
use maud::{Markup, html};

use super::words::{sentence, so_many};

const DEEDS_SHOWN: usize = 10;

pub(super) fn notice(is_good: bool, content: Markup) -> Markup {
    html! { div #outcome .notice.good[is_good].bad[!is_good] role="status" tabindex="-1" { (content) } }
}

pub(super) fn done(text: &str) -> Markup {
    notice(true, html! { p { (text) } })
}

pub(super) fn refused(error: Error) -> Markup {
    notice(false, html! { p { strong { "That could not be done. " } (sentence(&error.message)) } })
}

pub(super) fn deeds(mut deeds: Vec<Deed>) -> Markup {
    deeds.sort_by_key(|deed| deed.result != Effect::Failed);
    let content = html! {
        @if deeds.is_empty() { p { "There was nothing to do." } }
        @for deed in deeds.iter().take(DEEDS_SHOWN) {
            @let (rows, rejects) = (so_many(deed.stored.rows, "row"), so_many(deed.stored.rejects, "reject"));
            p {
                strong { (deed.path) } " "
                @match deed.result {
                    Effect::Reprocessed => { "was reprocessed: " (rows) " and " (rejects) " landed in " (deed.sink) "." }
                    Effect::Undone => { "was undone: " (rows) " and " (rejects) " are out of " (deed.sink) "." }
                    Effect::Skipped => { "was set aside for " (deed.sink) "." }
                    Effect::Unchanged => { "is as it was in " (deed.sink) "." }
                    Effect::Failed => { "failed for " (deed.sink) "." }
                }
                @if let Some(note) = &deed.note { " " (sentence(note)) }
                @for notice in &deed.notices { " " (notice) }
            }
        }
        @if let more @ 1.. = deeds.len().saturating_sub(DEEDS_SHOWN) { p { "And " (so_many(more as u64, "other")) "." } }
    };
    notice(deeds.iter().all(|deed| deed.result != Effect::Failed), content)
}

pub(super) fn findings(findings: Vec<Finding>) -> Markup {
    let content = html! {
        @for finding in &findings {
            p {
                strong { "The " (finding.kind) " " (finding.name) (if finding.ok { " works. " } else { " does not work. " }) }
                @if let Some(error) = &finding.error { (sentence(error)) }
                @if let Some(files) = finding.files { "It has " (so_many(files, "matching file")) "." }
            }
        }
    };
    notice(findings.iter().all(|finding| finding.ok), content)
}
