//! The class of each SQLite error, and its remedy.

use landfall_core::Error;

const GENERIC: i32 = 1;
const PERMISSION: i32 = 3;
const BUSY: i32 = 5;
const READ_ONLY: i32 = 8;
const CORRUPT: i32 = 11;
const CANNOT_OPEN: i32 = 14;
const TOO_BIG: i32 = 18;
const CONSTRAINT: i32 = 19;
const MISMATCH: i32 = 20;
const NOT_A_DATABASE: i32 = 26;

/// Gives the primary result code and the message.
fn parts(error: &sqlx::Error) -> Option<(i32, &str)> {
    let error = error.as_database_error()?;
    Some((error.code()?.parse::<i32>().ok()? & 0xff, error.message()))
}

pub fn is_busy(error: &sqlx::Error) -> bool {
    matches!(parts(error), Some((BUSY, _)))
}

/// Tells whether a `ROLLBACK TO` failed for want of its savepoint, which is its only cause for the generic code.
pub fn is_missing_savepoint(error: &sqlx::Error) -> bool {
    matches!(parts(error), Some((GENERIC, _)))
}

pub fn is_unique_violation(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}

/// Gives the database's reason, if the fault lies with a row.
pub fn refusal(error: &sqlx::Error) -> Option<&str> {
    parts(error).filter(|(code, _)| matches!(*code, CONSTRAINT | MISMATCH | TOO_BIG)).map(|(_, message)| message)
}

pub fn classify(error: sqlx::Error) -> Error {
    let Some((code, message)) = parts(&error) else {
        return match error {
            sqlx::Error::WorkerCrashed | sqlx::Error::Io(_) => Error::transient(format!("SQLite: {error}")),
            _ => Error::setup(format!("SQLite: {error}")),
        };
    };
    let text = format!("SQLite: {message}");
    match code {
        BUSY => Error::transient(format!("{text}; another program is writing to it")),
        PERMISSION | READ_ONLY | CANNOT_OPEN => {
            Error::setup(format!("{text}; `url` must name a file that this user may write, as well as its folder"))
        }
        NOT_A_DATABASE => Error::setup(format!("{text}; set `url` to a SQLite database or to a new file")),
        CORRUPT => Error::setup(format!("{text}; restore it from a backup")),
        GENERIC if message.starts_with("no such table: _landfall") => Error::transient(text),
        GENERIC if message.starts_with("no such") => Error::setup(format!("{text}; check the table's triggers")),
        GENERIC if message.contains("generated column") => Error::file(format!("{text}; leave it out with `drop`")),
        GENERIC | CONSTRAINT | MISMATCH | TOO_BIG => Error::file(text),
        _ => Error::transient(text),
    }
}
