//! Telling a pooler, such as PgBouncer, from the server itself.
//!
//! A pooler may give each transaction another session of the server, which other programs use in between. So through
//! one, no statement is prepared under a name and every setting ends with its transaction. Each statement must also be
//! inside a transaction, since sqlx parses it in one exchange and runs it in the next.
//!
//! A client cannot see a pooler's mode, and these rules hold in all of them. They only cost round trips, so a peer is
//! taken for the server only on proof: that the session got a startup parameter as it was sent.

use std::mem;

use landfall_core::{Error, Result};
use sqlx::{Executor, PgConnection, Row, postgres::PgDatabaseError};

use crate::literal;

/// sqlx sends `extra_float_digits` as it connects. A pooler refuses that or drops it.
const MAX_CONNECTIONS_IF_DIRECT: &str = "SELECT current_setting('max_connections')::int FROM pg_catalog.pg_settings
                                         WHERE name = 'extra_float_digits' AND source = 'client'";
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
/// PgBouncer gives this code to all of its own errors.
const PROTOCOL_VIOLATION: &str = "08P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// What answers at a URL.
#[derive(Clone, Debug)]
pub enum Peer {
    Server {
        max_connections: usize,
    },
    Pooler {
        /// These statements stand in for the startup parameters that a pooler does not pass on.
        settings: String,
    },
}

impl Peer {
    /// Describes a pooler, for a URL that has these `options`.
    pub(crate) fn pooler(options: &str) -> Result<Self> {
        let all = [("extra_float_digits".to_owned(), "2".to_owned())].into_iter().chain(settings_in(options)?);
        // Unlike `SET`, the function reads a list as a startup parameter is read.
        let set = |(name, value): (String, String)| {
            format!("; SELECT WHERE pg_catalog.set_config({}, {}, true) IS NULL", literal(&name), literal(&value))
        };
        Ok(Self::Pooler { settings: all.map(set).collect() })
    }

    /// Describes the server, if a connection that was made with sqlx's startup parameters leads straight to it.
    pub async fn server_at(connection: &mut PgConnection) -> sqlx::Result<Option<Self>> {
        let rows = match connection.fetch_all(MAX_CONNECTIONS_IF_DIRECT).await {
            Err(error) if from_server(&error).is_some_and(|error| error.code() == INSUFFICIENT_PRIVILEGE) => Vec::new(),
            rows => rows?,
        };
        let Some(row) = rows.first() else { return Ok(None) };
        Ok(Some(Self::Server { max_connections: row.try_get::<i32, _>(0)?.unsigned_abs() as usize }))
    }

    pub fn is_pooler(&self) -> bool {
        matches!(self, Self::Pooler { .. })
    }

    /// Writes the statements that start a `READ COMMITTED` transaction under the URL's settings. They return no rows.
    pub fn begin(&self) -> String {
        match self {
            Self::Server { .. } => BEGIN.to_owned(),
            Self::Pooler { settings } => format!("{BEGIN}{settings}"),
        }
    }
}

/// Gives the error that the server or a pooler sent, if it was one.
pub fn from_server(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Gives an error's SQLSTATE. A pooler's refusal gets the one that the server has for the same cause.
pub fn sqlstate(error: &PgDatabaseError) -> &str {
    let causes = [
        ("authentication failed", "28P01"),
        ("no such user", "28000"),
        ("no such database", "3D000"),
        ("no more connections allowed", "53300"),
    ];
    causes.into_iter().find(|(words, _)| pooler_says(error, words)).map_or(error.code(), |(_, code)| code)
}

pub(crate) fn refuses_startup_parameter(error: &sqlx::Error) -> bool {
    from_server(error).is_some_and(|error| pooler_says(error, "unsupported startup parameter"))
}

fn pooler_says(error: &PgDatabaseError, words: &str) -> bool {
    error.code() == PROTOCOL_VIOLATION && error.message().to_ascii_lowercase().contains(words)
}

/// Reads the names and values in the server's command-line options.
fn settings_in(options: &str) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    let mut words = words_of(options).into_iter();
    while let Some(word) = words.next() {
        let setting = match word.as_str() {
            "-c" => words.next(),
            word => word.strip_prefix("-c").or_else(|| word.strip_prefix("--")).map(str::to_owned),
        };
        let Some((name, value)) = setting.as_deref().and_then(|setting| setting.split_once('=')) else {
            return Err(Error::setup("through a pooler, `options` can hold only settings, as in -c NAME=VALUE"));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space, except where a backslash comes before it.
fn words_of(options: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut letters = options.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.extend(letters.next()),
            _ if letter.is_ascii_whitespace() => words.push(mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_the_server_reads_them() {
        let settings = settings_in(r#" -c search_path="a\ b",c  -cwork_mem=8MB --lock-timeout=1s -c x.y=\\="#).unwrap();
        let settings = Vec::from_iter(settings.iter().map(|(name, value)| format!("{name}: {value}")));
        assert_eq!(settings, [r#"search_path: "a b",c"#, "work_mem: 8MB", "lock_timeout: 1s", r"x.y: \="]);
    }

    #[test]
    fn an_option_that_is_no_setting_is_refused() {
        for options in ["-e", "-c", "-c work_mem", "work_mem=8MB"] {
            assert!(settings_in(options).is_err(), "{options}");
        }
    }
}
