//! Counts, compares and removes the rows that files have left in a table.

use std::collections::HashMap;

use landfall_core::{FileId, Result, Stored, TableSchema};

use super::{Connection, RowLock, Table, catalog, file_ids, list};
use crate::table::FILE_ID;

/// A `_file_id` as text, whether it was found among the rejects, and how often.
pub type FileCount = (Option<String>, bool, i64);

/// Keeps other changes from the same rows, in a database that has several writers.
pub async fn lock_rows<C: Connection>(connection: &mut C, table: &str, lock: RowLock) -> Result<()> {
    match connection.locks() {
        Some(locks) => locks.lock_rows(table, lock).await,
        None => Ok(()),
    }
}

/// Names the table for a statement, if it exists. It must have a `_file_id`.
async fn existing_table<C: Connection>(connection: &mut C, table: &str) -> Result<Option<String>> {
    C::check_name(table)?;
    let Some(columns) = connection.columns(Table::Rows(table), None).await? else { return Ok(None) };
    catalog::check_file_id(table, &columns)?;
    Ok(Some(connection.quoted_table(Table::Rows(table))))
}

/// Names the error table of `table` for a statement, if it exists and holds no other data.
async fn existing_error_table<C: Connection>(connection: &mut C, table: &str) -> Result<Option<String>> {
    let columns = connection.columns(Table::Rejects(table), None).await?;
    let takes_rejects = columns.is_some_and(|columns| catalog::takes_rejects(&columns));
    Ok(takes_rejects.then(|| connection.quoted_table(Table::Rejects(table))))
}

/// Counts each file's rows and rejects with one statement, which sees both tables as of one moment.
pub async fn count<C: Connection>(connection: &mut C, table: &str) -> Result<HashMap<FileId, Stored>> {
    let rows = existing_table(connection, table).await?;
    let rejects = existing_error_table(connection, table).await?;
    let Some(rows) = rows else { return Ok(HashMap::new()) };
    let count_in = |table: &str, are_rejects: &str| {
        format!("SELECT CAST({FILE_ID} AS {}), {are_rejects}, count(*) FROM {table} GROUP BY {FILE_ID}", C::TEXT_TYPE)
    };
    let mut query = count_in(&rows, "1 = 0");
    if let Some(rejects) = rejects {
        query += &format!(" UNION ALL {}", count_in(&rejects, "1 = 1"));
    }

    let mut files: HashMap<FileId, Stored> = HashMap::new();
    for (id, are_rejects, count) in connection.fetch::<FileCount>(query, Vec::new()).await? {
        // Rows that others wrote, with no id, belong to no file.
        let Some(id) = id.and_then(|id| id.parse().ok()) else { continue };
        let stored = files.entry(id).or_default();
        if are_rejects {
            stored.rejects += count.unsigned_abs();
        } else {
            stored.rows += count.unsigned_abs();
        }
    }
    Ok(files)
}

/// Deletes the rows and the rejects of `files`.
pub async fn remove<C: Connection>(connection: &mut C, table: &str, files: &[FileId]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    lock_rows(connection, table, RowLock::OwnFiles).await?;
    let rows = existing_table(connection, table).await?;
    let rejects = existing_error_table(connection, table).await?;
    for table in [rows, rejects].into_iter().flatten() {
        connection.run(delete_statement(&table, files)).await?;
    }
    Ok(())
}

pub async fn remove_rejects<C: Connection>(connection: &mut C, table: &str, files: &[FileId]) -> Result<()> {
    lock_rows(connection, table, RowLock::OwnFiles).await?;
    match existing_error_table(connection, table).await? {
        Some(rejects) if !files.is_empty() => connection.run(delete_statement(&rejects, files)).await,
        _ => Ok(()),
    }
}

fn delete_statement(quoted_table: &str, files: &[FileId]) -> String {
    format!("DELETE FROM {quoted_table} WHERE {FILE_ID} IN ({})", file_ids(files))
}

/// Empties a table with `DELETE`. `TRUNCATE` would lock readers out until the commit, and show an empty table to those
/// whose snapshot is older.
pub async fn remove_all_rows<C: Connection>(connection: &mut C, table: &str) -> Result<()> {
    lock_rows(connection, table, RowLock::AllRows).await?;
    let table = connection.quoted_table(Table::Rows(table));
    connection.run(format!("DELETE FROM {table}")).await
}

/// Answers [`RowQueries::has_equal_rows`](crate::RowQueries::has_equal_rows). Values are compared as text, since not
/// every type has an equality.
pub async fn have_equal_rows<C: Connection>(
    connection: &mut C,
    table: &str,
    layout: &TableSchema,
    file: FileId,
    others: &[FileId],
) -> Result<Option<bool>> {
    if layout.columns.is_empty() || !layout.fields().any(|(name, _)| name == FILE_ID) {
        return Ok(None);
    }
    let table = connection.quoted_table(Table::Rows(table));
    let as_text = |name: &str| format!("CAST({} AS {})", C::quoted_column(name), C::TEXT_TYPE);
    let columns = list(layout.columns.iter().map(|column| as_text(&column.name)), ", ");
    let rows_of = |files: &[FileId]| format!("SELECT {columns} FROM {table} WHERE {FILE_ID} IN ({})", file_ids(files));
    let query = format!("SELECT EXISTS ({} INTERSECT {})", rows_of(&[file]), rows_of(others));
    let answers = connection.fetch::<(bool,)>(query, Vec::new()).await?;
    Ok(answers.first().map(|&(exists,)| exists))
}
