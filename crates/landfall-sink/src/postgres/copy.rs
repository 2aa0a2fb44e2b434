//! Sends a chunk, and finds the rows that the server refuses.
//!
//! Each COPY or merge runs under a savepoint. The search goes by halves, helped by the line that the server names.

use std::ops::Range;

use landfall_core::Result;
use sqlx::postgres::PgDatabaseError;

use super::{
    connection::PostgresSession,
    encoder::CopyEncoder,
    errors::{self, classify},
    merge::Merge,
    names::{Relation, quoted_column, stored_column, stored_table},
};
use crate::{
    Refusal,
    refusal_search::RefusalSearch,
    sql::{Connection, list},
};

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = &[0xff; 2];
/// The server starts on a message only when it has all of it.
const MESSAGE_BYTES: usize = 128 << 10;

pub async fn write(
    connection: &mut PostgresSession,
    table: &Relation,
    mut rows: CopyEncoder,
    mut merge: Option<&mut Merge>,
) -> Result<Vec<Refusal>> {
    let names = list(rows.layout.fields().map(|(name, _)| quoted_column(name)), ", ");
    let format = if rows.binary { "binary" } else { "text" };
    let statement = format!("COPY {table} ({names}) FROM STDIN (FORMAT {format})");
    if let Some(merge) = &merge {
        merge.refuse_null_keys(&mut rows)?;
    }

    let mut refusals = Vec::new();
    let mut search = RefusalSearch::by_halves(rows.row_count());
    while let Some(window) = search.window() {
        // A savepoint outlasts the rollback to it.
        if !search.just_failed() {
            connection.run("SAVEPOINT landfall_rows").await?;
        }
        let sent = match &mut merge {
            Some(merge) => merge.send(connection, &rows, window).await?,
            None => send(connection, &statement, &rows, window).await,
        };
        let Err(error) = sent else {
            connection.run("RELEASE landfall_rows").await?;
            search.landed();
            continue;
        };
        let Some(refused) = errors::refusal(&error) else { return Err(classify(error)) };
        connection.run("ROLLBACK TO landfall_rows").await?;
        let blamed = place_of(refused, &rows.table).and_then(|(line, _)| line.checked_sub(1));
        let Some(row) = search.failed(blamed) else { continue };
        let mut column_name = column_of(refused, &rows);
        // Only a COPY says which column a bad value is for.
        if merge.is_some() && refused.code().starts_with("22") {
            let copied = send(connection, &statement, &rows, row..row + 1).await.err();
            column_name = copied.as_ref().and_then(errors::refusal).and_then(|error| column_of(error, &rows));
            connection.run("ROLLBACK TO landfall_rows").await?;
        }
        refusals.push(Refusal { index: rows.index_of(row), column_name, reason: errors::reason(refused) });
    }
    if search.just_failed() {
        connection.run("RELEASE landfall_rows").await?;
    }
    refusals.extend(rows.refusals);
    Ok(refusals)
}

async fn send(
    connection: &mut PostgresSession,
    statement: &str,
    rows: &CopyEncoder,
    range: Range<usize>,
) -> sqlx::Result<()> {
    let mut copy = connection.raw.copy_in_raw(statement).await?;
    if rows.binary {
        copy.send(BINARY_HEADER).await?;
    }
    for message in rows.bytes_of(range).chunks(MESSAGE_BYTES) {
        copy.send(message).await?;
    }
    if rows.binary {
        copy.send(BINARY_TRAILER).await?;
    }
    copy.finish().await.map(drop)
}

/// Reads the line, and what follows it, in a context such as `COPY orders, line 7, column id: "x"`. A server that
/// speaks another language, or checks a constraint after the last row, gives none.
fn place_of<'a>(error: &'a PgDatabaseError, table: &str) -> Option<(usize, &'a str)> {
    let start = format!("COPY {}, line ", stored_table(table));
    let place = error.r#where()?.lines().find_map(|context| context.strip_prefix(&start))?;
    let (line, rest) = place.split_at(place.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(place.len()));
    Some((line.parse().ok()?, rest))
}

fn column_of(error: &PgDatabaseError, rows: &CopyEncoder) -> Option<String> {
    let after_line = place_of(error, &rows.table).map_or("", |(_, rest)| rest);
    let is_named = |name: &&str| {
        let stored = stored_column(name);
        let rest = after_line.strip_prefix(", column ").and_then(|named| named.strip_prefix(&*stored));
        error.column() == Some(&stored) || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(": "))
    };
    rows.layout.fields().map(|(name, _)| name).find(is_named).map(str::to_owned)
}
