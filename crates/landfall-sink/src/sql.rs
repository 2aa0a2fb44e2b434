//! What the database sinks share: quoting, and reading a table's schema out of a catalog.
//!
//! The catalog is the truth, because a user may have made or altered the table. The receipts add only what a catalog
//! cannot hold, such as where a type came from, and only for columns on whose type the two agree.

use std::collections::HashMap;

use landfall_core::{
    AuditColumn, Column, ColumnType, Error, FileId, Origin, Result, Stored, TableSchema, excerpt, reject_layout,
};

use crate::table::{self, ERROR_SUFFIX, FILE_ID};

/// A name as an SQL identifier. Names reach statements through this alone.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A column as the catalog has it.
#[derive(Clone, Debug)]
pub struct Found {
    pub column: Column,
    /// Its type in the database's words.
    pub declared: String,
}

impl Found {
    /// `nearest` is `None` for a decimal type with no limits, which can widen at no cost whoever made it.
    pub fn new(name: String, declared: String, nearest: Option<ColumnType>, foreign: bool, has_default: bool) -> Self {
        let column = match nearest {
            Some(column_type) => Column::new(name, column_type, Origin::Table),
            None => Column::new(name, ColumnType::Decimal { precision: 18, scale: 0 }, Origin::Inferred),
        };
        Self { column: Column { has_default, foreign_type: foreign.then(|| declared.clone()), ..column }, declared }
    }

    fn agrees_with(&self, known: &Column) -> bool {
        let takes_any_decimal = self.column.origin == Origin::Inferred && known.origin != Origin::Table;
        self.column.foreign_type == known.foreign_type
            && (self.column.column_type == known.column_type
                || takes_any_decimal && matches!(known.column_type, ColumnType::Decimal { .. }))
    }

    pub fn audit(&self) -> Option<AuditColumn> {
        AuditColumn::ALL.into_iter().find(|audit| audit.name() == self.column.name)
    }
}

/// The schema of a table that has the columns `found`.
pub fn reconcile(table: &str, found: &[Found], recorded: Option<&TableSchema>) -> Result<TableSchema> {
    if recorded.is_none() && table.ends_with(ERROR_SUFFIX) && takes_rejects(found) {
        return Err(table::holds_rejects(table));
    }
    let known = recorded.iter().flat_map(|schema| &schema.columns);
    let known: HashMap<&str, &Column> = known.map(|column| (column.name.as_str(), column)).collect();
    let mut schema = TableSchema::default();
    for found in found {
        match (found.audit(), known.get(found.column.name.as_str())) {
            (Some(audit), None) => schema.audit.push(audit),
            (_, Some(&known)) if found.agrees_with(known) => {
                schema.columns.push(Column { has_default: found.column.has_default, ..known.clone() });
            }
            _ => schema.columns.push(found.column.clone()),
        }
    }
    Ok(schema)
}

pub fn takes_rejects(found: &[Found]) -> bool {
    reject_layout().fields().all(|(name, _)| found.iter().any(|found| found.column.name == name))
}

pub fn check_file_id(table: &str, found: &[Found]) -> Result<()> {
    let has_it = found.iter().any(|found| found.column.name == FILE_ID);
    if has_it { Ok(()) } else { Err(table::has_no_file_id(table)) }
}

pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

/// The ids are in quotes, so that they take the type that a user gave the column, and its index serves.
pub fn file_ids(files: &[FileId]) -> String {
    list(files.iter().map(|id| format!("'{id}'")), ",")
}

/// The statement that deletes the rows of some files from a table, whose name is quoted.
pub fn delete_files(table: &str, files: &[FileId]) -> String {
    format!("DELETE FROM {table} WHERE {FILE_ID} IN ({})", file_ids(files))
}

/// The query for [`Transaction::has_equal_rows`](crate::Transaction::has_equal_rows), unless `layout` rules it out.
/// The table's name is quoted. Values are compared as text, since not every type has an equality.
pub fn equal_rows(
    table: &str,
    layout: &TableSchema,
    quote_column: fn(&str) -> String,
    file: FileId,
    others: &[FileId],
) -> Option<String> {
    let columns = list(layout.columns.iter().map(|it| format!("CAST({} AS TEXT)", quote_column(&it.name))), ", ");
    let rows_of = |files: &[FileId]| format!("SELECT {columns} FROM {table} WHERE {FILE_ID} IN ({})", file_ids(files));
    let has_file_id = layout.fields().any(|(name, _)| name == FILE_ID);
    (has_file_id && !columns.is_empty())
        .then(|| format!("SELECT EXISTS ({} INTERSECT {})", rows_of(&[file]), rows_of(others)))
}

/// A `_file_id` as text, whether it was found among the rejects, and how often.
pub type FileCount = (Option<String>, bool, i64);

/// The query for each [`FileCount`] of a table and its error table, whose names are quoted. Being one statement, it
/// sees both as of one moment.
pub fn count_files(table: &str, error_table: Option<&str>) -> String {
    let count =
        |table, rejects| format!("SELECT CAST({FILE_ID} AS TEXT), {rejects}, count(*) FROM {table} GROUP BY {FILE_ID}");
    let rejects = error_table.map(|table| format!(" UNION ALL {}", count(table, "1 = 1")));
    count(table, "1 = 0") + &rejects.unwrap_or_default()
}

/// Rows that others wrote, with no id, belong to no file.
pub fn stored_files(counts: Vec<FileCount>) -> HashMap<FileId, Stored> {
    let mut files: HashMap<FileId, Stored> = HashMap::new();
    for (id, are_rejects, count) in counts {
        let Some(id) = id.and_then(|id| id.parse().ok()) else { continue };
        let Stored { rows, rejects } = files.entry(id).or_default();
        *(if are_rejects { rejects } else { rows }) += count.unsigned_abs();
    }
    files
}

/// Makes sure that the table, now locked, is still as the load's plan took it to be. Rows encoded for other types
/// would be refused or misread, and the file would get the blame.
pub fn check_unchanged(table: &str, planned: Option<&TableSchema>, found: Option<&[Found]>) -> Result<()> {
    match (planned, found) {
        (None, None) => Ok(()),
        (Some(planned), Some(found)) if still_has(planned, found) => Ok(()),
        _ => Err(changed_meanwhile(table)),
    }
}

fn still_has(planned: &TableSchema, found: &[Found]) -> bool {
    let found: HashMap<&str, &Found> = found.iter().map(|found| (found.column.name.as_str(), found)).collect();
    planned.columns.iter().all(|column| found.get(column.name.as_str()).is_some_and(|found| found.agrees_with(column)))
        && planned.audit.iter().all(|audit| found.contains_key(audit.name()))
}

pub fn changed_meanwhile(table: &str) -> Error {
    Error::transient(format!("table {table} was created, altered or dropped by someone else during this load"))
}

/// Refuses columns that `database` could not hold.
pub fn check_columns(wanted: &TableSchema, database: &str, columns_max: usize) -> Result<()> {
    let count = wanted.fields().count();
    if count > columns_max {
        return Err(Error::file(format!(
            "the table would have {count} columns, and {database} allows {columns_max}; choose fewer with `select`"
        )));
    }
    match wanted.fields().find(|(name, _)| name.is_empty() || name.contains('\0')) {
        Some((name, _)) => Err(Error::file(format!(
            "{} cannot be the name of a column in {database}; set column_names = \"snake\"",
            excerpt(name.as_bytes())
        ))),
        None => Ok(()),
    }
}

/// The two numbers in a type such as `numeric(12,2)`. The scale is 0 if there is only one.
pub fn digits_of(declared: &str) -> Option<(i32, i32)> {
    let digits = declared.split_once('(')?.1.split_once(')')?.0;
    let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
    Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?))
}

/// The decimal nearest to one of those digits. Where there are too many, both sides of the point keep a share.
pub fn nearest_decimal(precision: i32, scale: i32) -> ColumnType {
    let digits_max = i32::from(ColumnType::DECIMAL_DIGITS_MAX);
    let scale = scale.clamp(0, if precision > digits_max { 18 } else { digits_max });
    ColumnType::Decimal { precision: precision.clamp(scale.max(1), digits_max) as u8, scale: scale as u8 }
}
