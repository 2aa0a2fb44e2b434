//! The class of each PostgreSQL error, and its remedy.

use landfall_core::Error;
use sqlx::postgres::PgDatabaseError;

use crate::bookkeeping::PREFIX;

/// The remedy for whatever a sink with `ddl = false` lacks.
pub const ASK_OWNER: &str =
    "as the sink has ddl = false, have the database's owner run what `landfall ddl SOURCE` prints";

/// In these routines the server finds that a row or an index entry is too large.
const SIZE_CHECKS: [&str; 3] = ["RelationGetBufferForTuple", "index_form_tuple", "_bt_check_third_page"];

pub fn from_server(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Gives the error of a COPY or a merge, if the fault lies with a row: a bad value, a constraint, a trigger's
/// exception, a row or index entry that is too large, or a key that only the index takes for that of an earlier row.
pub fn refusal(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    from_server(error).filter(|error| match error.code() {
        "P0001" => true,
        "21000" => met_key_twice(error),
        "54000" if error.routine().is_some_and(|it| SIZE_CHECKS.iter().any(|check| it.starts_with(check))) => true,
        "54000" => error.r#where().is_some() && error.routine() != Some("GetNewTransactionId"),
        code => code.starts_with("22") || code.starts_with("23"),
    })
}

/// Whether an upsert has failed because two of its rows have one key.
pub fn met_key_twice(error: &PgDatabaseError) -> bool {
    error.code() == "21000" && error.routine().is_some_and(|routine| routine.starts_with("ExecOnConflict"))
}

/// Gives the server's message, with its detail.
pub fn reason(error: &PgDatabaseError) -> String {
    // A detail can quote a whole row.
    const DETAIL_BYTES_MAX: usize = 300;
    match error.detail() {
        Some(detail) if detail.len() > DETAIL_BYTES_MAX => {
            format!("{} ({}…)", error.message(), &detail[..detail.floor_char_boundary(DETAIL_BYTES_MAX)])
        }
        Some(detail) => format!("{} ({})", error.message(), detail.trim_end_matches('.')),
        None => error.message().to_owned(),
    }
}

pub fn classify(error: sqlx::Error) -> Error {
    let Some(server) = from_server(&error) else {
        return match error {
            sqlx::Error::Io(cause) => Error::transient(format!("the connection to PostgreSQL failed: {cause}")),
            sqlx::Error::Protocol(_) => Error::transient(format!("PostgreSQL: {error}")),
            sqlx::Error::Tls(_) => Error::setup(format!("PostgreSQL: {error}; check sslmode and sslrootcert in `url`")),
            _ => Error::setup(format!("PostgreSQL: {error}")),
        };
    };
    let text = format!("PostgreSQL: {}", reason(server));
    let code = server.code();
    let lost_a_race = server.schema() == Some("pg_catalog") || server.table().is_some_and(|t| t.starts_with(PREFIX));
    match (code.get(..2).unwrap_or(code), code) {
        ("28", _) => Error::setup(format!("{text}; check the user and password in `url`, and pg_hba.conf")),
        (_, "3D000") => Error::setup(format!("{text}; create the database, or correct `url`")),
        (_, "25006") => Error::setup(format!("{text}; point `url` at the primary server")),
        (_, "42501") => Error::setup(format!(
            "{text}; this role needs the grants that `landfall ddl SOURCE` prints and, unless the sink has \
             ddl = false, CREATE on the schema and to own a table whose columns must change"
        )),
        (_, "23505") if lost_a_race => Error::transient(text),
        // Something was made or dropped since it was looked at, unless it is a user's function that misses it.
        (_, "42P06" | "42P07" | "42701" | "42710" | "42P01" | "42703" | "3F000") if server.r#where().is_none() => {
            Error::transient(text)
        }
        ("08" | "25" | "40" | "53" | "57" | "58", _) | (_, "55P03" | "55006" | "XX000") => Error::transient(text),
        (_, "54011") => Error::file(format!("{text}; choose fewer with `select`")),
        (_, "42P10" | "428C9") => Error::file(format!("{text}; leave it out with `drop`")),
        (_, "0A000") if server.routine() != Some("DoCopy") => Error::file(format!(
            "{text}; drop what depends on the column, touch the file to load it again, and then put that back"
        )),
        ("0A" | "22" | "23" | "2B" | "44" | "54" | "P0", _) | (_, "42804" | "42809" | "42846" | "42883") => {
            Error::file(text)
        }
        _ => Error::setup(text),
    }
}
