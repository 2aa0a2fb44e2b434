//! Counts the rows of files in a table, and takes them out.

use std::collections::HashMap;

use landfall_core::{FileId, Result, Stored};
use sqlx::AssertSqlSafe;

use super::{catalog, connection::Connection, errors::classify};
use crate::{
    sql::{self, quote},
    table::error_table,
};

/// The table and its error table as statements name them, each if it exists.
async fn tables(connection: &mut Connection, table: &str) -> Result<[Option<String>; 2]> {
    catalog::check_name(table)?;
    let rows = catalog::read(connection, table, None).await?;
    rows.iter().try_for_each(|found| sql::check_file_id(table, &found.columns))?;
    Ok([rows.map(|_| quote(table)), rejects_of(connection, table).await?])
}

/// The error table as statements name it, if it exists.
async fn rejects_of(connection: &mut Connection, table: &str) -> Result<Option<String>> {
    let error_table = error_table(table);
    let found = catalog::read(connection, &error_table, None).await?;
    Ok(found.is_some_and(|found| sql::takes_rejects(&found.columns)).then(|| quote(&error_table)))
}

pub async fn remove_rejects(connection: &mut Connection, table: &str, files: &[FileId]) -> Result<()> {
    match rejects_of(connection, table).await? {
        Some(rejects) if !files.is_empty() => connection.run(sql::delete_files(&rejects, files)).await,
        _ => Ok(()),
    }
}

pub async fn remove(connection: &mut Connection, table: &str, files: &[FileId]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    for table in tables(connection, table).await?.into_iter().flatten() {
        connection.run(sql::delete_files(&table, files)).await?;
    }
    Ok(())
}

pub async fn count(connection: &mut Connection, table: &str) -> Result<HashMap<FileId, Stored>> {
    let [Some(rows), rejects] = tables(connection, table).await? else { return Ok(HashMap::new()) };
    let query = sqlx::query_as(AssertSqlSafe(sql::count_files(&rows, rejects.as_deref())));
    query.fetch_all(&mut connection.raw).await.map(sql::stored_files).map_err(classify)
}
