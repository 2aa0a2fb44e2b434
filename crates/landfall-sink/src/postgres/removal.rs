//! Counts the rows of files in a table, and takes them out, or all its rows.

use std::collections::HashMap;

use landfall_core::{FileId, Result, Stored};
use sqlx::AssertSqlSafe;

use super::{catalog, connection::Connection, errors::classify, locks};
use crate::{sql, table::check_name};

/// The table and its error table as statements name them, each if it exists.
async fn tables(connection: &mut Connection, table: &str) -> Result<[Option<String>; 2]> {
    check_name(table)?;
    let rows = connection.schemas.rows(table);
    let found = catalog::read(connection, &rows, None).await?;
    found.iter().try_for_each(|found| sql::check_file_id(table, found))?;
    Ok([found.map(|_| rows.to_string()), rejects_of(connection, table).await?])
}

/// The error table as statements name it, if it exists.
async fn rejects_of(connection: &mut Connection, table: &str) -> Result<Option<String>> {
    let rejects = connection.schemas.rejects(table);
    let found = catalog::read(connection, &rejects, None).await?;
    Ok(found.is_some_and(|found| sql::takes_rejects(&found)).then(|| rejects.to_string()))
}

pub async fn remove_rejects(connection: &mut Connection, table: &str, files: &[FileId]) -> Result<()> {
    locks::share_rows(connection, table).await?;
    match rejects_of(connection, table).await? {
        Some(rejects) if !files.is_empty() => connection.run(sql::delete_files(&rejects, files)).await,
        _ => Ok(()),
    }
}

pub async fn remove(connection: &mut Connection, table: &str, files: &[FileId]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    locks::share_rows(connection, table).await?;
    for table in tables(connection, table).await?.into_iter().flatten() {
        connection.run(sql::delete_files(&table, files)).await?;
    }
    Ok(())
}

/// `TRUNCATE` would lock readers out until the commit, and show an empty table to those whose snapshot is older.
pub async fn clear(connection: &mut Connection, table: &str) -> Result<()> {
    locks::claim_rows(connection, table).await?;
    connection.run(format!("DELETE FROM {}", connection.schemas.rows(table))).await
}

pub async fn count(connection: &mut Connection, table: &str) -> Result<HashMap<FileId, Stored>> {
    let [Some(rows), rejects] = tables(connection, table).await? else { return Ok(HashMap::new()) };
    let query = sqlx::query_as(AssertSqlSafe(sql::count_files(&rows, rejects.as_deref())));
    query.fetch_all(&mut connection.raw).await.map(sql::stored_files).map_err(classify)
}
