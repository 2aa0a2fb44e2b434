//! A scratch sink is a database file beside the sink's own, which a transaction attaches to copy from it.

use std::{io::ErrorKind, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use landfall_core::Result;

use super::connection::{Database, SqliteSession};
use crate::{
    ScratchSpace, TableSink, local,
    sql::{Connection, Parameter, SqlSink, quote},
};

/// The name starts with a dot, so that no source of the same folder takes the file.
fn path_of(database: &std::path::Path, name: &str, suffix: &str) -> PathBuf {
    let file = database.file_name().unwrap_or_default().to_string_lossy();
    database.with_file_name(format!(".{file}.{name}{suffix}"))
}

#[async_trait]
impl ScratchSpace for Database {
    fn sink(&self, name: &str) -> Result<Arc<dyn TableSink>> {
        Ok(Arc::new(SqlSink::new(Self::new(path_of(self.path(), name, "")))))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        for suffix in ["", "-wal", "-shm"] {
            match tokio::fs::remove_file(path_of(self.path(), name, suffix)).await {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(local::error(self.folder(), &error)),
                _ => {}
            }
        }
        Ok(())
    }
}

/// See [`Connection::scratch_table`].
pub async fn table(connection: &mut SqliteSession, scratch: &str, table: &str) -> Result<Option<String>> {
    let text = |text: &str| vec![Parameter::Text(text.to_owned())];
    let is_attached = "SELECT 1 FROM pragma_database_list WHERE name = ?".to_owned();
    if connection.fetch::<(i64,)>(is_attached, text(scratch)).await?.is_empty() {
        let path = path_of(connection.path(), scratch, "");
        connection.fetch::<(i64,)>(format!("ATTACH ? AS {}", quote(scratch)), text(&path.to_string_lossy())).await?;
    }
    let query =
        format!("SELECT 1 FROM {}.sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", quote(scratch));
    let found = connection.fetch::<(i64,)>(query, text(table)).await?;
    Ok(found.first().map(|_| format!("{}.{}", quote(scratch), quote(table))))
}
