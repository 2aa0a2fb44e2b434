//! Defines files and rejects as the commands and the API give them.

use chrono::{DateTime, Utc};
use csv_async::AsyncWriter;
use landfall_core::{Counts, Error, FileId, Reject, Result};
use landfall_ledger::{FileRecord, FileState, Tidying};
use schemars::JsonSchema;
use serde::Serialize;

/// One version of a file, in one sink.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FileReport {
    /// This is the `_file_id` of the version's rows. It needs 63 bits.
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
    /// The version reached its state at this time.
    pub updated: DateTime<Utc>,
    pub tidying: Option<Tidying>,
    pub tidy_error: Option<String>,
}

impl From<&FileRecord> for FileReport {
    fn from(file: &FileRecord) -> Self {
        let file = file.clone();
        Self {
            id: file.id,
            source: file.lane.source,
            path: file.version.path,
            sink: file.lane.sink,
            size: file.version.size,
            modified: file.version.modified,
            state: file.state,
            read: file.counts.read(),
            counts: file.counts,
            error: file.error,
            notices: file.notices,
            updated: file.updated_at,
            tidying: file.tidying,
            tidy_error: file.tidy_error,
        }
    }
}

/// A reject, with the error table's own field names. `source` and `sink` say which table that is.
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

    /// Writes the reports as CSV, without the header.
    pub async fn to_csv(reports: Vec<Self>) -> Result<Vec<u8>> {
        let mut writer = AsyncWriter::from_writer(Vec::new());
        for Self { source, sink, path, file_id, reject } in reports {
            let Reject { row, column_name, code, reason, record, .. } = reject;
            let id = file_id.to_string();
            let row = row.to_string();
            let column = column_name.unwrap_or_default();
            let cells = [source, sink, path, id, row, column, code.as_str().to_owned(), reason, record];
            writer.write_record(cells.map(|cell| escape_formulas(&cell))).await.map_err(Error::setup)?;
        }
        writer.into_inner().await.map_err(Error::setup)
    }
}

/// Guards against CSV injection. A spreadsheet would run a cell that starts like a formula, and these cells hold
/// untrusted text. Where `;` or a tab is the list separator, a spreadsheet also starts a cell after each of those, and
/// after each line end.
pub(crate) fn escape_formulas(cell: &str) -> String {
    pieces(cell).flat_map(|piece| [if needs_guard(piece) { "'" } else { "" }, piece]).collect()
}

/// Takes out what [`escape_formulas`] has put in.
pub(crate) fn unescape_formulas(cell: &str) -> String {
    pieces(cell).map(|piece| piece.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(piece)).collect()
}

fn pieces(cell: &str) -> impl Iterator<Item = &str> {
    cell.split_inclusive([';', '\t', '\r', '\n'])
}

/// A text that looks guarded already is guarded too, or it could not be told from one that was.
fn needs_guard(piece: &str) -> bool {
    piece.trim_start_matches('\'').trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@'])
}
