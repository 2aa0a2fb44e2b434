use std::{fmt, iter::repeat_n, sync::Arc};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AuditColumn, Column, ColumnType, Error, FileId, Origin, Result, TableSchema};

/// The kind of fault, for grouping. Its names are stored in users' error tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RejectCode {
    FieldCount,
    UnclosedQuote,
    InvalidEncoding,
    InvalidJson,
    InvalidXml,
    RecordLength,
    UnknownLayout,
    NoMatch,
    UnprovenTotal,
    PossibleNote,
    TypeMismatch,
    MissingRequired,
    PatternMismatch,
    ExpressionFailed,
    AssertionFailed,
    RefusedBySink,
}

impl RejectCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FieldCount => "field_count",
            Self::UnclosedQuote => "unclosed_quote",
            Self::InvalidEncoding => "invalid_encoding",
            Self::InvalidJson => "invalid_json",
            Self::InvalidXml => "invalid_xml",
            Self::RecordLength => "record_length",
            Self::UnknownLayout => "unknown_layout",
            Self::NoMatch => "no_match",
            Self::UnprovenTotal => "unproven_total",
            Self::PossibleNote => "possible_note",
            Self::TypeMismatch => "type_mismatch",
            Self::MissingRequired => "missing_required",
            Self::PatternMismatch => "pattern_mismatch",
            Self::ExpressionFailed => "expression_failed",
            Self::AssertionFailed => "assertion_failed",
            Self::RefusedBySink => "refused_by_sink",
        }
    }
}

/// A record that did not land, with its place and the reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reject {
    #[serde(rename = "_row")]
    pub row: u64,
    pub column_name: Option<String>,
    pub code: RejectCode,
    /// What is wrong and what to do about it. The place is not repeated here.
    pub reason: String,
    /// The text as read. Bytes that are not text are written as `\xNN`.
    pub record: String,
    /// Where the value at fault starts and ends in `record`, in bytes, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<(usize, usize)>,
}

impl Reject {
    /// Of a record as a whole.
    pub fn new(row: u64, code: RejectCode, reason: String, record: String) -> Self {
        Self { row, column_name: None, code, reason, record, field: None }
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column_name {
            Some(column) => write!(f, "line {}, column {column}: {}", self.row, self.reason),
            None => write!(f, "line {}: {}", self.row, self.reason),
        }
    }
}

/// A value in quotes for a message, cut short if it is long.
pub fn excerpt(value: &[u8]) -> String {
    const CHARS_MAX: usize = 60;
    let text = String::from_utf8_lossy(&value[..value.len().min(4 * CHARS_MAX + 4)]);
    match text.char_indices().nth(CHARS_MAX) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// The columns of every `TABLE_error`. The audit columns come first there, so they are listed as plain columns.
pub fn reject_layout() -> TableSchema {
    let place = AuditColumn::ALL.map(|audit| (audit.name(), audit.column_type()));
    let fault = ["column_name", "code", "reason", "record"].map(|name| (name, ColumnType::Text));
    let columns = place.into_iter().chain(fault).map(|(name, kind)| Column::new(name, kind, Origin::Declared));
    TableSchema::new(columns.collect(), Vec::new())
}

/// One file's rejects as rows of [`reject_layout`].
pub fn reject_batch(file: &str, id: FileId, loaded_at: DateTime<Utc>, rejects: &[Reject]) -> Result<RecordBatch> {
    let count = rejects.len();
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from_iter_values(repeat_n(file, count))),
        Arc::new(Int64Array::from_value(id, count)),
        Arc::new(Int64Array::from_iter_values(rejects.iter().map(|reject| reject.row as i64))),
        Arc::new(TimestampMicrosecondArray::from_value(loaded_at.timestamp_micros(), count).with_timezone("UTC")),
        Arc::new(rejects.iter().map(|reject| reject.column_name.as_deref()).collect::<StringArray>()),
        Arc::new(StringArray::from_iter_values(rejects.iter().map(|reject| reject.code.as_str()))),
        Arc::new(StringArray::from_iter_values(rejects.iter().map(|reject| &reject.reason))),
        Arc::new(StringArray::from_iter_values(rejects.iter().map(|reject| &reject.record))),
    ];
    RecordBatch::try_new(reject_layout().arrow_schema(), columns).map_err(Error::file)
}
