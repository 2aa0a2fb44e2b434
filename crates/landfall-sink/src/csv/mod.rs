//! The CSV sink's files: RFC 4180 with LF line ends, and a header in each part.
//!
//! Text is always in quotes and null is an empty field without them, so the two are told apart, and so are the text
//! `"007"` and a number. Text that a spreadsheet would run as a formula is refused unless the sink says otherwise,
//! because an apostrophe before it would change the value for every other reader.

mod formulas;
#[cfg(test)]
pub mod tests;

use landfall_core::{
    Column, ColumnType, FileId, Origin, Result, TableSchema,
    options::ConfigResult,
    values::{ColumnView, JsonRowWriter, Values},
};
use landfall_store::Locator;
use schemars::JsonSchema;
use serde::Deserialize;

use self::formulas::{Formulas, is_formula};
use crate::{
    folder::{FolderSink, Screening},
    lines::{self, Dialect, LinesSettings, Records, RowWriter},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Csv {
    #[serde(default)]
    formulas: Formulas,
}

/// The keys of `type = "csv"`.
#[derive(Deserialize, JsonSchema)]
pub struct CsvSettings {
    #[serde(rename = "..lines")]
    #[schemars(flatten)]
    pub lines: LinesSettings,
    #[serde(rename = "..dialect")]
    #[schemars(flatten)]
    dialect: Csv,
}

pub fn sink(settings: CsvSettings, locator: &Locator) -> ConfigResult<FolderSink> {
    lines::sink(settings.lines, locator, settings.dialect)
}

impl Csv {
    /// What goes before a formula in a column's name or in a column of data.
    fn escape(self) -> &'static str {
        if self.formulas == Formulas::Escape { "'" } else { "" }
    }
}

impl Dialect for Csv {
    const NAME: &'static str = "csv";

    fn header(self, layout: &TableSchema) -> Vec<u8> {
        let mut header = Vec::new();
        for (name, _) in layout.fields() {
            write_quoted(name, self.escape(), &mut header);
            header.push(b',');
        }
        header.pop();
        header.push(b'\n');
        header
    }

    fn row_writer(self, layout: &TableSchema) -> RowWriter {
        // The only audit column of text is `_file`, and `./` leaves a path the same path.
        let in_path = if self.formulas == Formulas::Keep { "" } else { "./" };
        let escapes = layout.columns.iter().map(|_| self.escape()).chain(layout.audit.iter().map(|_| in_path));
        let escapes = Vec::from_iter(escapes);
        lines::row_by_row(move |columns, row, out| write_row(columns, &escapes, row, out))
    }

    fn reject_writer(self, layout: &TableSchema) -> RowWriter {
        let writer = JsonRowWriter::new(layout);
        lines::row_by_row(move |columns, row, out| {
            let mut json = Vec::new();
            writer.write(columns, row, &mut json);
            formulas::write_inert_json(&String::from_utf8_lossy(&json), out);
        })
    }

    fn screening(self) -> Option<Screening> {
        match self.formulas {
            Formulas::Reject => {
                Some(Screening { check_columns: formulas::check_names, screen_rows: formulas::refusals })
            }
            Formulas::Escape | Formulas::Keep => None,
        }
    }

    fn read_header(self, records: &mut Records) -> Result<TableSchema> {
        let mut header = Vec::new();
        read_whole(records, &mut header)?;
        let column = |field| {
            let name = str::from_utf8(field).ok()?.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\"");
            Some(Column::new(name, ColumnType::Text, Origin::Table))
        };
        let columns = fields(&header).map(column).collect::<Option<_>>();
        let columns = columns.ok_or_else(|| records.part.damaged("its header is not as it was written"))?;
        Ok(TableSchema::new(columns, Vec::new()).with_audit_prefix(records.part.audit_prefix()))
    }

    fn read_record(self, records: &mut Records, layout: &TableSchema, record: &mut Vec<u8>) -> Result<Option<FileId>> {
        read_whole(records, record)?;
        // From the end, where the audit columns are.
        let Some(index) = layout.columns.iter().rev().position(|column| column.name == layout.file_id_name()) else {
            return Ok(None);
        };
        let id = fields(record).nth_back(index).ok_or_else(|| records.part.damaged("a record has too few fields"))?;
        Ok(str::from_utf8(id).ok().and_then(|id| id.parse().ok()))
    }
}

fn write_row(columns: &[ColumnView<'_>], escapes: &[&str], row: usize, out: &mut Vec<u8>) {
    for (index, (column, escape)) in columns.iter().zip(escapes).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        match column.values {
            _ if column.is_null(row) => {}
            Values::Text(texts) => write_quoted(texts.value(row), escape, out),
            Values::Json(texts) => write_quoted(texts.value(row), "", out),
            Values::Bytes(_) => {
                out.push(b'"');
                column.write_text(row, out);
                out.push(b'"');
            }
            _ => column.write_text(row, out),
        }
    }
}

/// `escape` goes before the text if that is a formula.
fn write_quoted(text: &str, escape: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    if !escape.is_empty() && is_formula(text) {
        out.extend_from_slice(escape.as_bytes());
    }
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
        // The quote ends this piece and begins the next, which doubles it.
        out.extend_from_slice(&text.as_bytes()[start..=quote]);
        start = quote;
    }
    out.extend_from_slice(&text.as_bytes()[start..]);
    out.push(b'"');
}

/// Reads lines until no quote is left open.
fn read_whole(records: &mut Records, record: &mut Vec<u8>) -> Result<()> {
    let mut quotes = 0;
    loop {
        quotes += memchr::memchr_iter(b'"', records.read_line(record)?).count();
        if quotes.is_multiple_of(2) {
            return Ok(());
        }
    }
}

/// Splits a whole record into its fields, with their quotes, from either end but not from both.
fn fields(record: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let mut is_quoted = false;
    record.trim_ascii_end().split(move |byte| {
        is_quoted ^= *byte == b'"';
        *byte == b',' && !is_quoted
    })
}
