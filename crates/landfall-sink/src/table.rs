//! What may be asked of a table in any sink: its name, and the changes that lose nothing.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use landfall_core::{Column, ColumnType, Error, Origin, Result, TableSchema, excerpt, values::ColumnView};

use crate::bookkeeping::PREFIX;

pub const ERROR_SUFFIX: &str = "_error";
pub const FILE_ID: &str = "_file_id";

pub fn error_table(table: &str) -> String {
    format!("{table}{ERROR_SUFFIX}")
}

/// A name can come from a file's own, so a bad one fails that file and not the sink.
pub fn bad_name(table: &str, problem: &str) -> Error {
    let name = excerpt(table.as_bytes());
    Error::file(format!("{name} cannot be the name of a table: {problem}; set `table` to another"))
}

pub fn check_name(table: &str) -> Result<()> {
    if table.is_empty() || table.contains('\0') {
        return Err(bad_name(table, "it is empty or holds a NUL"));
    }
    if table.to_ascii_lowercase().starts_with(PREFIX) {
        return Err(bad_name(table, "names that begin with _landfall are the sink's own"));
    }
    Ok(())
}

pub fn holds_rejects(table: &str) -> Error {
    bad_name(table, "the rejects of another table go there")
}

pub fn error_table_taken(table: &str) -> Error {
    bad_name(table, &format!("its rejects would go to {}, which holds other data", error_table(table)))
}

pub fn has_no_file_id(table: &str) -> Error {
    Error::file(format!(
        "table {table} has no column {FILE_ID}, so one file's rows cannot be told from another's; \
         load into a table that has it, with `audit` set to \"all\" or \"id\""
    ))
}

/// A column that takes another type.
#[derive(Clone, Debug)]
pub struct Retype {
    pub from: Column,
    pub to: Column,
}

/// What turns one schema into another.
#[derive(Debug, Default)]
pub struct Changes {
    pub added: Vec<Column>,
    pub retyped: Vec<Retype>,
    /// Columns that stay json, and whose structure changes. Only a sink with nested types has anything to do.
    pub restructured: Vec<Retype>,
}

impl Changes {
    /// Refuses a change of type that could alter a stored value.
    pub fn between(current: &TableSchema, wanted: &TableSchema) -> Result<Self> {
        let mut present: HashMap<_, _> = all_columns(current).map(|column| (column.name.clone(), column)).collect();
        let mut changes = Self::default();
        for to in all_columns(wanted) {
            match present.remove(&to.name) {
                None => changes.added.push(to),
                Some(from) if from.column_type == to.column_type => {
                    changes.restructured.extend((from.nested != to.nested).then_some(Retype { from, to }));
                }
                Some(from) if widens(&from, to.column_type) => changes.retyped.push(Retype { from, to }),
                Some(from) => {
                    return Err(Error::file(format!(
                        "column {} is {} and cannot become {} without changing its values; load into a new table",
                        to.name, from.column_type, to.column_type
                    )));
                }
            }
        }
        Ok(changes)
    }
}

fn widens(from: &Column, to: ColumnType) -> bool {
    use ColumnType::{Date, Decimal, Integer, Text, Timestamp};
    match (from.column_type, to) {
        (_, Text) | (Integer, Decimal { .. }) | (Date, Timestamp) => true,
        (Decimal { scale: before, .. }, Decimal { scale: after, .. }) => after >= before,
        _ => from.origin == Origin::Undecided,
    }
}

/// Lists the data columns and then those that Landfall adds, in the order of a batch.
pub fn all_columns(schema: &TableSchema) -> impl Iterator<Item = Column> {
    let audit = schema.fields().skip(schema.columns.len());
    schema.columns.iter().cloned().chain(audit.map(|(name, kind)| Column::new(name, kind, Origin::Declared)))
}

/// Gives a view of each column of `batch`, once it is sure that they are those of `layout`.
pub fn views<'a>(batch: &'a RecordBatch, layout: &TableSchema) -> Result<Vec<ColumnView<'a>>> {
    match (batch.num_columns(), layout.fields().count()) {
        (0, 0) if batch.num_rows() > 0 => Err(Error::file("the file has no column of the table; check `columns`")),
        (found, expected) if found == expected => ColumnView::all(batch, layout),
        (found, expected) => Err(Error::file(format!("rows have {found} columns where {expected} were planned"))),
    }
}
