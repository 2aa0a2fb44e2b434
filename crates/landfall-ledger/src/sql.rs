//! Running one text of SQL on either database.

use std::time::Duration;

use chrono::{DateTime, Utc};
use landfall_core::{Backoff, Counts, Error, FileId, FileVersion, Result};
use landfall_postgres::{from_server, sqlstate};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, Decode, Row as _, Type, any::AnyRow};

use crate::{
    Lane,
    pool::{Link, Pool},
    simulation::{self, Answer},
};

const ROWS_PER_STATEMENT: usize = 100;
/// A file has at most 24 values, and SQLite takes 32,766 in a statement.
const FILES_PER_STATEMENT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

#[derive(Clone, Debug)]
pub(crate) enum Param {
    Integer(Option<i64>),
    Text(Option<String>),
}

impl From<i64> for Param {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<Option<i64>> for Param {
    fn from(number: Option<i64>) -> Self {
        Self::Integer(number)
    }
}

impl From<u64> for Param {
    fn from(number: u64) -> Self {
        i64::try_from(number).unwrap_or(i64::MAX).into()
    }
}

impl From<Duration> for Param {
    fn from(period: Duration) -> Self {
        (period.as_millis() as i64).into()
    }
}

impl From<Option<&str>> for Param {
    fn from(text: Option<&str>) -> Self {
        // A message can quote a file's bytes, and Postgres cannot store a NUL.
        Self::Text(text.map(|text| text.replace('\0', "\\0")))
    }
}

impl From<&str> for Param {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<&String> for Param {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<landfall_core::LoadId> for Param {
    fn from(load: landfall_core::LoadId) -> Self {
        Self::Text(Some(load.to_string()))
    }
}

/// The values of `$1`, `$2`, …
macro_rules! params {
    ($($value:expr),*) => { [$($crate::sql::Param::from($value)),*] };
}
pub(crate) use params;

pub(crate) fn json(value: &impl Serialize) -> Result<Param> {
    serde_json::to_string(value).map(|text| Param::Text(Some(text))).map_err(Error::setup)
}

/// Numbers for `IN (…)`. They are written into the statement, as neither database binds a list the other's way.
pub(crate) fn list(numbers: impl IntoIterator<Item = i64>) -> String {
    let numbers: Vec<String> = numbers.into_iter().map(|number| number.to_string()).collect();
    if numbers.is_empty() { "NULL".to_owned() } else { numbers.join(",") }
}

/// The marks of `count` parameters from `$first` on, for `IN (…)`.
pub(crate) fn marks(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(",")
}

/// Writes the time at which a pause of `backoff` ends. `earlier_failures` is an expression over the row.
pub(crate) fn after_pause(backoff: Backoff, earlier_failures: &str) -> String {
    let first_ms = backoff.first.as_millis();
    let most = backoff.doublings_max;
    let doublings = format!("CASE WHEN ({earlier_failures}) < {most} THEN ({earlier_failures}) ELSE {most} END");
    format!("{{now}} + ({first_ms} << CAST({doublings} AS INTEGER))")
}

/// What is indexed in place of a path or a digest.
pub(crate) fn text_hash(text: &str) -> i64 {
    (xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 1) as i64
}

/// The columns that say which file a row is about, in the order of [`version_params`].
pub(crate) const VERSION_COLUMNS: &str =
    "source, sink, path, path_hash, file_id, size, modified_seconds, modified_nanos, etag, arrival";

pub(crate) fn version_params(lane: &Lane, id: FileId, version: &FileVersion) -> Vec<Param> {
    let path = &version.path;
    let modified = version.modified;
    let seconds = modified.timestamp();
    let nanos = i64::from(modified.timestamp_subsec_nanos());
    let etag = version.etag.as_deref();
    let arrival = version.arrival;
    params![&lane.source, &lane.sink, path, text_hash(path), id, version.size, seconds, nanos, etag, arrival].into()
}

pub(crate) struct Row(AnyRow);

impl Row {
    pub fn get<T: for<'r> Decode<'r, Any> + Type<Any>>(&self, column: &str) -> Result<T> {
        self.0.try_get(column).map_err(classify)
    }

    pub fn count(&self, column: &str) -> Result<u64> {
        self.get::<i64>(column).map(i64::unsigned_abs)
    }

    pub fn time(&self, column: &str) -> Result<Option<DateTime<Utc>>> {
        Ok(self.get::<Option<i64>>(column)?.and_then(DateTime::from_timestamp_millis))
    }

    /// Returns the time in a column that is never null.
    pub fn required_time(&self, column: &str) -> Result<DateTime<Utc>> {
        self.time(column)?.ok_or_else(|| Error::setup(format!("the state database holds a damaged {column}")))
    }

    pub fn lane(&self) -> Result<Lane> {
        Ok(Lane { source: self.get("source")?, sink: self.get("sink")? })
    }

    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let damaged = |error| Error::setup(format!("the state database holds a damaged {column}: {error}"));
        serde_json::from_str(&self.get::<String>(column)?).map_err(damaged)
    }

    pub fn counts(&self) -> Result<Counts> {
        Ok(Counts { loaded: self.count("loaded")?, rejected: self.count("rejected")?, skipped: self.count("skipped")? })
    }

    pub fn version(&self) -> Result<FileVersion> {
        let modified = DateTime::from_timestamp(self.get("modified_seconds")?, self.count("modified_nanos")? as u32);
        Ok(FileVersion {
            path: self.get("path")?,
            size: self.count("size")?,
            modified: modified.unwrap_or_default(),
            etag: self.get("etag")?,
            arrival: self.count("arrival")?,
        })
    }
}

/// A connection whose statements may use `{now}` for the database's clock in milliseconds, `{skip_locked}` to lock the
/// selected rows and pass over those that another replica has locked, and `{like}` to match in any letter case.
pub(crate) struct Session {
    link: Link,
    dialect: Dialect,
    /// In a simulation, this says whether the caller hears that its work has been done.
    simulated: Option<Answer>,
}

impl Session {
    pub async fn open(pool: &Pool, is_transaction: bool, simulated: Option<Answer>) -> Result<Self> {
        let link = pool.link(is_transaction).await.map_err(classify)?;
        Ok(Self { link, dialect: pool.dialect(), simulated })
    }

    pub async fn commit(self) -> Result<()> {
        self.link.commit().await.map_err(classify)?;
        self.simulated.map_or(Ok(()), Answer::receive)
    }

    /// Returns how many rows it changed.
    pub async fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        let sql = self.expand(sql);
        let changed = self.link.execute(sql, params).await.map_err(classify)?;
        self.end_statement()?;
        Ok(changed)
    }

    pub async fn fetch(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        let sql = self.expand(sql);
        let rows = self.link.fetch(sql, params).await.map_err(classify)?;
        self.end_statement()?;
        Ok(rows.into_iter().map(Row).collect())
    }

    /// A statement outside a transaction is its own commit, and so that is where a simulation loses the answer.
    fn end_statement(&self) -> Result<()> {
        match self.simulated {
            Some(answer) if !self.link.is_transaction() => answer.receive(),
            _ => Ok(()),
        }
    }

    pub async fn fetch_first(&mut self, sql: &str, params: &[Param]) -> Result<Option<Row>> {
        Ok(self.fetch(sql, params).await?.into_iter().next())
    }

    pub async fn now(&mut self) -> Result<i64> {
        self.fetch_first("SELECT {now} AS now", &[]).await?.map_or(Ok(0), |row| row.get("now"))
    }

    /// Returns the column `seq` of each row.
    pub async fn fetch_seqs(&mut self, sql: &str, params: &[Param]) -> Result<Vec<i64>> {
        self.fetch(sql, params).await?.iter().map(|row| row.get("seq")).collect()
    }

    /// Runs `sql`, whose `{rows}` stands for a `VALUES` list, over all of `rows`, which may be large.
    pub async fn insert(&mut self, sql: &str, rows: &[Vec<Param>]) -> Result<()> {
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            self.insert_at_once(sql, rows).await?;
        }
        Ok(())
    }

    /// Does the same for rows that each describe a file, with one statement for a whole batch.
    pub async fn insert_batch(&mut self, sql: &str, rows: &[Vec<Param>]) -> Result<()> {
        // Each length of list stays prepared, so the rest goes in short ones, which take little memory.
        let batches = rows.chunks_exact(FILES_PER_STATEMENT);
        let rest = batches.remainder();
        for batch in batches {
            self.insert_at_once(sql, batch).await?;
        }
        self.insert(sql, rest).await
    }

    async fn insert_at_once(&mut self, sql: &str, rows: &[Vec<Param>]) -> Result<()> {
        let tuples = rows.iter().enumerate().map(|(index, row)| match self.dialect {
            // SQLite's time for a statement grows with the square of its parameters, if they have names.
            Dialect::Sqlite => format!("(?{})", ",?".repeat(row.len() - 1)),
            Dialect::Postgres => format!("({})", marks(1 + index * row.len(), row.len())),
        });
        let sql = sql.replace("{rows}", &tuples.collect::<Vec<_>>().join(","));
        self.execute(&sql, &rows.concat()).await.map(drop)
    }

    fn expand(&self, sql: &str) -> String {
        let (now, skip_locked, like) = match self.dialect {
            Dialect::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS BIGINT)", "", "LIKE"),
            Dialect::Postgres => {
                ("CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)", "FOR UPDATE SKIP LOCKED", "ILIKE")
            }
        };
        let now = if self.simulated.is_some() { simulation::NOW } else { now };
        sql.replace("{now}", now).replace("{skip_locked}", skip_locked).replace("{like}", like)
    }
}

pub(crate) fn classify(error: sqlx::Error) -> Error {
    let classified = match &error {
        sqlx::Error::Database(cause) => {
            match from_server(&error).map(sqlstate).or(cause.code().as_deref()).unwrap_or_default() {
                "28000" | "28P01" => {
                    Error::setup(format!("{}; check the user and password in state.url", cause.message()))
                }
                // Postgres: no such database, no permission, no schema. SQLite: read-only, damaged, cannot open, not one.
                "3D000" | "42501" | "3F000" | "8" | "11" | "14" | "26" => Error::setup(cause.message()),
                _ => Error::transient(cause.message()),
            }
        }
        sqlx::Error::Configuration(_) => Error::setup("state.url has an option that is not valid"),
        sqlx::Error::InvalidArgument(problem) => Error::setup(problem),
        sqlx::Error::Tls(cause) => Error::setup(format!("{cause}; check sslmode and sslrootcert in state.url")),
        sqlx::Error::PoolTimedOut => Error::transient("no connection could be made in time"),
        sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
            Error::transient("the connection was lost")
        }
        sqlx::Error::Io(cause) => Error::transient(cause),
        _ => Error::transient(&error),
    };
    classified.context("state database")
}
