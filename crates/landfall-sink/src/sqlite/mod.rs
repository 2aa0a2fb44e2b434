//! The SQLite sink.
//!
//! A change is one `BEGIN IMMEDIATE` transaction, which holds the database's only write lock from start to end. So
//! its tables, rows, rejects and receipt become visible together, and nobody can take a receipt number between its
//! reading the last one and its commit. `synchronous = EXTRA` makes that commit durable before it is reported,
//! in any journal mode.

mod bookkeeping;
mod catalog;
mod connection;
mod dialect;
mod encoder;
mod errors;
mod insert;
mod merge;
mod retype;
mod scratch;
mod statement;
#[cfg(test)]
mod tests;
mod types;

use std::path::{Path, PathBuf};

use landfall_core::{
    Result, Secret,
    options::{AtKey, ConfigResult},
    without_credentials,
};
use schemars::JsonSchema;
use serde::Deserialize;

use self::connection::Database;
use crate::sql::SqlSink;

/// The keys of `type = "sqlite"`.
#[derive(Deserialize, JsonSchema)]
pub struct SqliteSettings {
    /// A secret until it is known to be a path: it may be another database's URL, put here by mistake.
    url: Secret,
}

pub fn sink(settings: SqliteSettings, base: &Path) -> ConfigResult<SqlSink<Database>> {
    let path = file_of(settings.url.expose(), base).at("url")?;
    Ok(SqlSink::new(Database::new(path)))
}

fn file_of(url: &str, base: &Path) -> Result<PathBuf, String> {
    let file = url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:"));
    match (file, file.unwrap_or(url)) {
        (None, _) if url.contains("://") => Err(format!("{} is not sqlite://FILE or a path", without_credentials(url))),
        (_, "" | ":memory:") => Err("name the database's file, as in sqlite://data.db".to_owned()),
        (Some(file), _) if file.contains('?') => Err("sqlite://FILE takes no parameters; leave out the `?`".to_owned()),
        (_, file) => Ok(landfall_store::absolute(Path::new(file), base)),
    }
}
