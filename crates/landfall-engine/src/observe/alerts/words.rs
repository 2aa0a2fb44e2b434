//! The `text` of an alert: a heading, and a line for each of its first events.

use indexmap::IndexMap;
use landfall_core::{count, truncated};
use landfall_ledger::{Event, EventKind, Gathered};

const LINES_MAX: usize = 5;
const LINE_CHARS_MAX: usize = 400;

pub(super) fn text(kind: EventKind, Gathered { count: all, rejects, events }: &Gathered) -> String {
    let source = events.first().map_or("", |event| &event.source);
    let files = count(*all, "file");
    let heading = match kind {
        EventKind::FileFailed => format!("{files} failed in {source}"),
        EventKind::FileSuspect => format!("the process keeps dying while it loads {files} of {source}"),
        EventKind::RowsRejected => format!("{} rejected from {files} in {source}", count(*rejects, "row")),
        EventKind::SchemaChanged => format!("a schema changed in {source}"),
        EventKind::ColumnMissing => format!("columns are missing from {files} in {source}"),
        EventKind::FeedMoved => format!("files of {source} have moved to a new table"),
        EventKind::DeadlineMissed => "files are late".to_owned(),
        EventKind::SourceDown => "a source is down".to_owned(),
        EventKind::SinkDown => "a sink is down".to_owned(),
        EventKind::DeadlineRecovered => "recovered: the late files have loaded".to_owned(),
        EventKind::SourceRecovered => "a source has recovered".to_owned(),
        EventKind::SinkRecovered => "a sink has recovered".to_owned(),
        EventKind::OnLoadDown => "a hook is not being told of loads".to_owned(),
        EventKind::OnLoadRecovered => "a hook has recovered".to_owned(),
    };
    let mut lines = vec![format!("Landfall: {heading}")];
    // A file has one line for all its sinks.
    let mut subjects: IndexMap<_, (&Event, Vec<&str>)> = IndexMap::new();
    for (index, event) in events.iter().enumerate() {
        subjects.entry(event.file_id.ok_or(index)).or_insert((event, Vec::new())).1.extend(event.sink.as_deref());
    }
    subjects.truncate(LINES_MAX);
    lines.extend(subjects.values().map(|(event, sinks)| line(kind, event, sinks)));
    if let more @ 1.. = all.saturating_sub(subjects.len() as u64) {
        lines.push(format!("and {more} more"));
    }
    lines.join("\n")
}

fn line(kind: EventKind, Event { source, path, rejects, detail, .. }: &Event, sinks: &[&str]) -> String {
    let mut line = format!("• {}", path.as_ref().unwrap_or(source));
    line.extend((!sinks.is_empty()).then(|| format!(" → {}", sinks.join(", "))));
    line.extend((kind == EventKind::RowsRejected).then(|| format!(": {}", count(*rejects, "row"))));
    line.extend(detail.iter().map(|detail| format!(": {detail}")));
    // A file's name must not pass for a line of the message.
    truncated(&line, LINE_CHARS_MAX).replace(char::is_control, " ")
}
