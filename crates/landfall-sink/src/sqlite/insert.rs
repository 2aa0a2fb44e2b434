//! Inserts a chunk, and finds the rows that the database refuses.
//!
//! The search for them goes by groups of rows.
//! A group is one statement, and SQLite checks foreign keys at a statement's end, so its rows may refer to each other.

use crate::sql::Connection;
use std::{mem, ops::Range, sync::Arc};

use landfall_core::{Error, Result, TableSchema};
use sqlx::{SqliteConnection, sqlite::LockedSqliteHandle};

use super::{
    connection::SqliteSession,
    encoder::SqliteEncoder,
    errors::{self, classify},
    merge::Merge,
    statement,
};
use crate::{
    Refusal,
    refusal_search::RefusalSearch,
    sql::{list, quote},
};

/// A statement of several rows looks its table up once. A much longer one would cost more to prepare than it saves.
const VALUES_PER_INSERT: usize = 512;

/// Inserts rows into their table, or into the view of its merge, and returns those that are refused.
pub async fn write(
    connection: &mut SqliteSession,
    mut rows: SqliteEncoder,
    mut merge: Option<&mut Merge>,
) -> Result<Vec<Refusal>> {
    let layout = Arc::clone(&rows.layout);
    let target = match &mut merge {
        Some(merge) => merge.view_for(connection, &layout).await?,
        None => format!("{} ({})", quote(&rows.table), list(layout.fields().map(|(name, _)| quote(name)), ", ")),
    };
    let mut refusals = mem::take(&mut rows.refusals);
    for (index, reason) in connection.blocking(move |raw| insert(raw, &target, &rows)).await? {
        let by_merge = merge.as_ref().map(|merge| merge.explain(&reason)).transpose()?.flatten();
        refusals.push(match by_merge {
            Some((key, reason)) => Refusal { index, column_name: Some(key), reason },
            None => Refusal { index, column_name: column_in(&reason, &layout), reason },
        });
    }
    Ok(refusals)
}

/// Puts rows into a temporary table, in place of the last ones of that width, and returns its name.
pub async fn stage(connection: &mut SqliteSession, rows: SqliteEncoder) -> Result<String> {
    let table = format!("temp._landfall_arrived_{}", rows.width());
    let columns = list((0..rows.width()).map(|column| format!("c{column}")), ", ");
    connection.run(format!("CREATE TABLE IF NOT EXISTS {table} ({columns}); DELETE FROM {table}")).await?;
    connection.blocking(move |raw| insert(raw, &table, &rows).map(|_| table)).await
}

/// Finds the one column that a message such as `NOT NULL constraint failed: orders.id` names.
fn column_in(reason: &str, layout: &TableSchema) -> Option<String> {
    let named = |name: &&str| reason.strip_suffix(name).is_some_and(|rest| rest.ends_with('.') && !rest.contains(", "));
    layout.fields().map(|(name, _)| name).find(named).map(str::to_owned)
}

/// Returns the index of each refused row, and SQLite's reason. `target` is what follows `INSERT INTO`. It blocks.
fn insert(connection: &mut SqliteConnection, target: &str, rows: &SqliteEncoder) -> Result<Vec<(usize, String)>> {
    let connection = futures::executor::block_on(connection.lock_handle()).map_err(classify)?;
    let mut inserter = Inserter { connection, target, rows };
    let mut search = RefusalSearch::by_groups(&rows.groups);
    let mut refused = Vec::new();
    // Only the first window, which is the whole chunk, takes several statements.
    let mut rows_per_statement = Some(VALUES_PER_INSERT / rows.width().max(1));
    while let Some(window) = search.window() {
        let per_statement = rows_per_statement.take().unwrap_or(window.len());
        match inserter.insert_all_or_none(window, per_statement)? {
            None => search.landed(),
            Some(reason) => refused.extend(search.failed(None).map(|row| (rows.indexes[row], reason))),
        }
    }
    Ok(refused)
}

struct Inserter<'a> {
    connection: LockedSqliteHandle<'a>,
    target: &'a str,
    rows: &'a SqliteEncoder,
}

impl Inserter<'_> {
    /// Tries some rows, and returns the reason if none was inserted.
    fn insert_all_or_none(&mut self, rows: Range<usize>, per_statement: usize) -> Result<Option<String>> {
        self.run("SAVEPOINT landfall_rows")?;
        let per_statement = per_statement.max(1);
        let rest = rows.end - rows.len() % per_statement..rows.end;
        let inserted =
            self.insert_by(per_statement, rows.start..rest.start).and_then(|()| self.insert_by(rest.len(), rest));
        let Err(error) = inserted else { return self.run("RELEASE landfall_rows").map(|()| None) };
        let Some(reason) = errors::refusal(&error) else { return Err(classify(error)) };
        // If the savepoint is gone, so is the transaction, and any further row would be committed by itself.
        match self.try_run("ROLLBACK TO landfall_rows") {
            Ok(()) => self.run("RELEASE landfall_rows").map(|()| Some(reason.to_owned())),
            Err(error) if errors::is_missing_savepoint(&error) => Err(Error::file(format!(
                "SQLite: {reason}; the table answers that with ROLLBACK, and with ABORT only the row would be rejected"
            ))),
            Err(error) => Err(classify(error)),
        }
    }

    /// Inserts `rows` with statements of `count` rows each.
    fn insert_by(&mut self, count: usize, rows: Range<usize>) -> sqlx::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let width = self.rows.width();
        let marks = vec![format!("({})", vec!["?"; width].join(",")); count].join(",");
        let runs = self.rows.values[rows.start * width..rows.end * width].chunks(count * width);
        statement::run(
            &mut self.connection,
            &format!("INSERT INTO {} VALUES {marks}", self.target),
            runs,
            &self.rows.buffer,
        )
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.try_run(sql).map_err(classify)
    }

    fn try_run(&mut self, sql: &str) -> sqlx::Result<()> {
        statement::run(&mut self.connection, sql, [&[][..]], &[])
    }
}
