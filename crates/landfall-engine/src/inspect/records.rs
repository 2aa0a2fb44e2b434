//! Files and rejects as the commands and the API give them.

use chrono::{DateTime, Utc};
use csv_async::AsyncWriter;
use landfall_core::{Counts, Error, FileId, Reject, Result};
use landfall_ledger::{FileRecord, FileState, Tidying};
use schemars::JsonSchema;
use serde::Serialize;

/// One version of a file, in one sink.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FileReport {
    /// The `_file_id` of its rows. It needs 63 bits.
    pub id: FileId,
    pub source: String,
    pub path: String,
    pub sink: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
    pub state: FileState,
    pub read: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub error: Option<String>,
    pub notices: Vec<String>,
    /// When it reached its state.
    pub updated: DateTime<Utc>,
    pub tidying: Option<Tidying>,
    pub tidy_error: Option<String>,
}

impl From<&FileRecord> for FileReport {
    fn from(file: &FileRecord) -> Self {
        let FileRecord { id, lane, version, state, counts, error, notices, updated_at, tidying, tidy_error, .. } =
            file.clone();
        let source = lane.source;
        let sink = lane.sink;
        let path = version.path;
        let size = version.size;
        let modified = version.modified;
        let read = counts.read();
        let updated = updated_at;
        Self {
            id,
            source,
            path,
            sink,
            size,
            modified,
            state,
            read,
            counts,
            error,
            notices,
            updated,
            tidying,
            tidy_error,
        }
    }
}

/// A reject under the error table's own names, after the two that say which table that is.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RejectReport {
    pub source: String,
    pub sink: String,
    #[serde(rename = "_file")]
    pub path: String,
    #[serde(rename = "_file_id")]
    pub file_id: FileId,
    #[serde(flatten)]
    pub reject: Reject,
}

impl RejectReport {
    pub const CSV_HEADER: &str = "source,sink,_file,_file_id,_row,column_name,code,reason,record";

    pub fn all(file: &FileRecord, rejects: Vec<Reject>) -> impl Iterator<Item = Self> {
        rejects.into_iter().map(|reject| Self {
            source: file.lane.source.clone(),
            sink: file.lane.sink.clone(),
            path: file.version.path.clone(),
            file_id: file.id,
            reject,
        })
    }

    /// Without the header.
    pub async fn to_csv(reports: Vec<Self>) -> Result<Vec<u8>> {
        let mut writer = AsyncWriter::from_writer(Vec::new());
        for Self { source, sink, path, file_id, reject } in reports {
            let Reject { row, column_name, code, reason, record, .. } = reject;
            let id = file_id.to_string();
            let row = row.to_string();
            let column = column_name.unwrap_or_default();
            let cells = [source, sink, path, id, row, column, code.as_str().to_owned(), reason, record];
            writer.write_record(cells.map(|cell| defuse(&cell))).await.map_err(Error::setup)?;
        }
        writer.into_inner().await.map_err(Error::setup)
    }
}

/// A spreadsheet would run a cell that starts like a formula, and these cells are strangers' text. Where `;` or a tab is
/// the list separator, it also starts a cell after each of those, and then after each line end.
fn defuse(cell: &str) -> String {
    let mut safe = String::with_capacity(cell.len());
    for piece in cell.split_inclusive([';', '\t', '\r', '\n']) {
        if piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            safe.push('\'');
        }
        safe.push_str(piece);
    }
    safe
}
