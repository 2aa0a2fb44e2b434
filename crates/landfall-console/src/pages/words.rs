//! Formats numbers, times, states and links for the pages.

use chrono::{DateTime, Utc};
use landfall_core::plural;
use landfall_engine::{FileState, Health};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Percent-encodes a name for a path, or a value for a query.
pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn source_address(name: &str) -> String {
    format!("/sources/{}", encoded(name))
}

/// Formats a number like `1,234,567`.
pub(super) fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// Formats a count like `1 row` or `1,234 rows`.
pub(super) fn counted(value: u64, noun: &str) -> String {
    format!("{} {}", number(value), plural(value, noun))
}

/// Renders a table cell in which a zero is faint and any other number has `tone`.
pub(super) fn figure(value: u64, classes: &str, tone: &str) -> Markup {
    html! { td class={ "num " (classes) " " (if value == 0 { "faint" } else { tone }) } { (number(value)) } }
}

/// Formats the distance between `time` and now, like `3 min`.
pub(super) fn distance(time: DateTime<Utc>) -> String {
    match (time - Utc::now()).num_seconds().abs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub(super) fn exactly(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Formats a time like `3 min ago`, `in 20 s` or `never`.
pub(super) fn when(time: Option<DateTime<Utc>>) -> Markup {
    let Some(time) = time else { return html! { span .faint { "never" } } };
    html! {
        time datetime=(time.to_rfc3339()) title=(exactly(time)) {
            @match (time - Utc::now()).num_seconds() {
                0 => "now",
                1.. => { "in " (distance(time)) }
                _ => { (distance(time)) " ago" }
            }
        }
    }
}

/// Gives a message a full stop, and a capital unless it starts with a name or a key.
pub(super) fn sentence(text: &str) -> String {
    let is_word = text.split(' ').next().is_some_and(|first| first.bytes().all(|it| it.is_ascii_lowercase()));
    let (first, rest) = match text.split_at_checked(1) {
        Some(halves) if is_word => halves,
        _ => ("", text),
    };
    format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.'))
}

pub(super) fn badge(tone: &str, label: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (label) } }
}

pub(super) fn health_badge(health: Health) -> Markup {
    match health {
        Health::Down => badge("bad", "down"),
        Health::Failing => badge("bad", "failing"),
        Health::Late => badge("warn", "late"),
        Health::Paused => badge("plain", "paused"),
        Health::Ok => badge("good", "ok"),
    }
}

pub(super) fn state_badge(state: FileState) -> Markup {
    let tone = match state {
        FileState::Loaded => "good",
        FileState::Failed => "bad",
        FileState::Waiting | FileState::Queued | FileState::Loading => "busy",
        FileState::Skipped | FileState::Replaced | FileState::Undone => "plain",
    };
    badge(tone, state.as_str())
}

/// Renders a large number with its label.
pub(super) fn tile(label: &str, value: u64, tone: &str) -> Markup {
    html! { div { dt { (label) } dd class=[(value > 0 && !tone.is_empty()).then_some(tone)] { (number(value)) } } }
}
