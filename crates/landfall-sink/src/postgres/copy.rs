//! Sends a chunk, and finds the rows that the server refuses.
//!
//! Each COPY or merge runs under a savepoint. The search goes by halves, helped by the line that the server names.
//! A [`LongCopy`] does without both.

use std::{mem, ops::Range, sync::Arc};

use async_trait::async_trait;
use landfall_core::Result;
use sqlx::{
    PgConnection,
    postgres::{PgCopyIn, PgDatabaseError},
};
use tokio::sync::mpsc::Receiver;

use super::{
    dialect::{Postgres, Prepared},
    encoder::CopyEncoder,
    errors::{self, classify},
    merge::Merge,
    names::{Relation, quoted_column, stored_column, stored_table},
    session::PostgresSession,
};
use crate::{
    Refusal,
    refusal_search::RefusalSearch,
    sql::{BulkWriter, Connection, list},
};

const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = &[0xff; 2];
/// The server starts on a message only when it has all of it.
const MESSAGE_BYTES: usize = 128 << 10;
/// An error is heard only at the end of a COPY, so this bounds what is sent in vain.
const LONG_COPY_BYTES: usize = 256 << 20;

pub async fn write(
    connection: &mut PostgresSession,
    table: &Relation,
    mut rows: CopyEncoder,
    mut merge: Option<&mut Merge>,
) -> Result<Vec<Refusal>> {
    if let Some(merge) = &merge {
        merge.refuse_null_keys(&mut rows)?;
    }
    let statement = statement(table, &rows);
    let mut refusals = Vec::new();
    if merge.as_ref().is_some_and(|merge| merge.goes_by_batches) {
        for batch in rows.batches() {
            refusals.extend(write_range(connection, &statement, &rows, batch, merge.as_deref_mut()).await?);
        }
    } else {
        refusals = write_range(connection, &statement, &rows, 0..rows.row_count(), merge).await?;
    }
    refusals.extend(rows.refusals);
    Ok(refusals)
}

async fn write_range(
    connection: &mut PostgresSession,
    statement: &str,
    rows: &CopyEncoder,
    range: Range<usize>,
    mut merge: Option<&mut Merge>,
) -> Result<Vec<Refusal>> {
    let mut refusals = Vec::new();
    let mut search = RefusalSearch::by_halves(range.len());
    while let Some(window) = search.window() {
        let window = range.start + window.start..range.start + window.end;
        // A savepoint outlasts the rollback to it.
        if !search.just_failed() {
            renew_savepoint(connection).await?;
        }
        let sent = match &mut merge {
            Some(merge) => merge.send(connection, rows, window).await?,
            None => send(connection, statement, rows, window).await,
        };
        let Err(error) = sent else {
            search.landed();
            continue;
        };
        let Some(refused) = errors::refusal(&error) else { return Err(classify(error)) };
        connection.run("ROLLBACK TO landfall_rows").await?;
        let blamed = place_of(refused, &rows.table).and_then(|(line, _)| line.checked_sub(1));
        let Some(row) = search.failed(blamed).map(|row| range.start + row) else { continue };
        let mut column_name = column_of(refused, rows);
        // Only a COPY says which column a bad value is for.
        if merge.is_some() && refused.code().starts_with("22") {
            let copied = send(connection, statement, rows, row..row + 1).await.err();
            column_name = copied.as_ref().and_then(errors::refusal).and_then(|error| column_of(error, rows));
            connection.run("ROLLBACK TO landfall_rows").await?;
        }
        refusals.push(Refusal { index: rows.index_of(row), column_name, reason: errors::reason(refused) });
    }
    Ok(refusals)
}

/// A savepoint is released only as the next is set, or by the commit, which saves a round trip.
async fn renew_savepoint(connection: &mut PostgresSession) -> Result<()> {
    let release = if mem::replace(&mut connection.has_savepoint, true) { "RELEASE landfall_rows; " } else { "" };
    connection.run(format!("{release}SAVEPOINT landfall_rows")).await
}

/// Sends the chunks that follow one another into a table with one `COPY`.
pub struct LongCopy;

#[async_trait]
impl BulkWriter<Postgres> for LongCopy {
    fn suits(&self, table: &Prepared) -> bool {
        table.takes_any_row
    }

    fn take_refusals(&self, rows: &mut CopyEncoder) -> Vec<Refusal> {
        mem::take(&mut rows.refusals)
    }

    async fn write_all(&self, connection: &mut PostgresSession, mut chunks: Receiver<CopyEncoder>) -> Result<()> {
        let PostgresSession { raw, schemas, .. } = connection;
        let mut next = chunks.recv().await;
        while let Some(first) = &next {
            let statement = statement(&schemas.rows(&first.table), first);
            let table = first.table.clone();
            let layout = Arc::clone(&first.layout);
            let binary = first.binary;
            let continues = |rows: &CopyEncoder| {
                rows.table == table && rows.binary == binary && rows.layout.fields().eq(layout.fields())
            };
            let mut copy = OpenCopy::start(raw, &statement, binary).await.map_err(classify)?;
            while let Some(rows) = next.take_if(|rows| copy.sent_bytes < LONG_COPY_BYTES && continues(rows)) {
                copy.send(rows.bytes_of(0..rows.row_count())).await.map_err(classify)?;
                drop(rows);
                next = chunks.recv().await;
            }
            copy.finish().await.map_err(classify)?;
        }
        Ok(())
    }
}

fn statement(table: &Relation, rows: &CopyEncoder) -> String {
    let names = list(rows.layout.fields().map(|(name, _)| quoted_column(name)), ", ");
    let format = if rows.binary { "binary" } else { "text" };
    format!("COPY {table} ({names}) FROM STDIN (FORMAT {format})")
}

async fn send(
    connection: &mut PostgresSession,
    statement: &str,
    rows: &CopyEncoder,
    range: Range<usize>,
) -> sqlx::Result<()> {
    let mut copy = OpenCopy::start(&mut connection.raw, statement, rows.binary).await?;
    copy.send(rows.bytes_of(range)).await?;
    copy.finish().await
}

struct OpenCopy<'a> {
    copy: PgCopyIn<&'a mut PgConnection>,
    binary: bool,
    sent_bytes: usize,
}

impl<'a> OpenCopy<'a> {
    async fn start(raw: &'a mut PgConnection, statement: &str, binary: bool) -> sqlx::Result<Self> {
        let mut copy = raw.copy_in_raw(statement).await?;
        if binary {
            copy.send(BINARY_HEADER).await?;
        }
        Ok(Self { copy, binary, sent_bytes: 0 })
    }

    async fn send(&mut self, rows: &[u8]) -> sqlx::Result<()> {
        for message in rows.chunks(MESSAGE_BYTES) {
            self.copy.send(message).await?;
        }
        self.sent_bytes += rows.len();
        Ok(())
    }

    async fn finish(mut self) -> sqlx::Result<()> {
        if self.binary {
            self.copy.send(BINARY_TRAILER).await?;
        }
        self.copy.finish().await.map(drop)
    }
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
