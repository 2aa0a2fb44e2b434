//! Makes the tables of the sink's identity and receipts, and reads the identity.

use crate::sql::OwnTable;
use landfall_core::{Result, SinkId};
use sqlx::Executor;

use super::{
    connection::SqliteSession,
    errors::{classify, is_busy},
};
use crate::{
    bookkeeping::{FORMAT, check_format},
    sql::{Connection, receipts::identity_is_gone},
};

const CREATE: &str = "
    CREATE TABLE _landfall_sink (identity TEXT NOT NULL, format INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS _landfall_receipts
        (number INTEGER PRIMARY KEY, load TEXT NOT NULL, receipt TEXT NOT NULL)";

pub async fn has_table(connection: &mut SqliteSession, name: &str) -> Result<bool> {
    let exists = sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = ?").bind(name);
    Ok(exists.fetch_optional(connection.raw()?).await.map_err(classify)?.is_some())
}

pub async fn identity(connection: &mut SqliteSession) -> Result<Option<SinkId>> {
    if !has_table(connection, "_landfall_sink").await? {
        return Ok(None);
    }
    let row = sqlx::query_as("SELECT identity, format FROM _landfall_sink").fetch_optional(connection.raw()?);
    let (identity, format) = row.await.map_err(classify)?.ok_or_else(identity_is_gone)?;
    check_format(format).map(|()| Some(SinkId(identity)))
}

pub async fn create(connection: &mut SqliteSession) -> Result<SinkId> {
    connection.run("BEGIN IMMEDIATE").await?;
    if let Some(identity) = identity(connection).await? {
        return Ok(identity);
    }
    let identity = SinkId::generate();
    connection.run(CREATE).await?;
    let insert = sqlx::query("INSERT INTO _landfall_sink VALUES (?, ?)").bind(&identity.0).bind(FORMAT);
    insert.execute(connection.raw()?).await.map_err(classify)?;
    connection.run("COMMIT").await.map(|()| identity)
}

/// Tries a write, which closing the connection takes back. A lock held by someone else shows that writing works.
pub async fn probe(connection: &mut SqliteSession) -> Result<()> {
    identity(connection).await?;
    let write = "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; CREATE TABLE _landfall_probe (nothing_kept)";
    match connection.raw()?.execute(write).await {
        Err(error) if !is_busy(&error) => Err(classify(error)),
        _ => Ok(()),
    }
}

pub fn definition_of(table: OwnTable) -> String {
    let columns = match table {
        OwnTable::Checkpoints => "name TEXT PRIMARY KEY, content BLOB NOT NULL",
        OwnTable::Marks => {
            "table_name TEXT NOT NULL, at INTEGER NOT NULL, id TEXT NOT NULL, file_id INTEGER NOT NULL,
             is_snapshot INTEGER NOT NULL, hashes BLOB NOT NULL, times BLOB NOT NULL, PRIMARY KEY (table_name, at, id)"
        }
    };
    format!("CREATE TABLE IF NOT EXISTS {} ({columns})", table.name())
}
