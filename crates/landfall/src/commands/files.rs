use landfall_core::{Result, options::ByteSize};
use landfall_engine::{FileRecord, FileReport, FileState, Reports};

use crate::{
    output::{Output, time},
    table::{
        Fit::{Left, Right},
        Table,
    },
};

pub async fn show(
    reports: &Reports,
    states: &[FileState],
    id: Option<i64>,
    json: bool,
    out: &mut Output,
) -> Result<()> {
    if json {
        reports.files(states, id, |file| out.json_item(&FileReport::from(file))).await?;
        return out.end_json_items();
    }
    let mut table = table();
    reports.files(states, id, |file| table.stream_row(to_row(file), out)).await?;
    if table.is_empty() { out.line("No files.") } else { out.line(table) }
}

pub fn table() -> Table {
    let names = ["source", "sink", "path", "id", "state", "modified"].map(|heading| (heading, Left));
    let numbers = ["size", "loaded", "rejected", "skipped"].map(|heading| (heading, Right));
    Table::new(names.into_iter().chain(numbers).chain([("note", Left)]))
}

pub fn to_row(file: &FileRecord) -> [String; 11] {
    let note = match (&file.error, &file.notices[..]) {
        _ if file.is_held => "waiting for its marker or control file".to_owned(),
        (Some(error), _) => error.clone(),
        (None, [first, _, ..]) => format!("{first} (and {} more, in --json)", file.notices.len() - 1),
        (None, notices) => notices.concat(),
    };
    let note = file.tidy_error.as_ref().map_or(note, |error| format!("tidying is pending: {error}"));
    [
        file.lane.source.clone(),
        file.lane.sink.clone(),
        file.version.path.clone(),
        file.id.to_string(),
        file.state.to_string(),
        time(Some(file.version.modified)),
        ByteSize(file.version.size).to_string(),
        file.counts.loaded.to_string(),
        file.counts.rejected.to_string(),
        file.counts.skipped.to_string(),
        note,
    ]
}
