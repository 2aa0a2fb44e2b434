//! Inserts a chunk, and finds the rows that the database refuses.
//!
//! The whole chunk is tried under a savepoint. If a row fails it, each group of rows is tried in the same way, and
//! then each row of a group that fails. So a row is judged against the rows before it that did land.
//! A group is one statement, and SQLite checks foreign keys at a statement's end, so its rows may refer to each other.

use std::ops::Range;

use landfall_core::{Error, Result};
use sqlx::{SqliteConnection, sqlite::LockedSqliteHandle};

use super::{
    encoder::SqliteEncoder,
    errors::{self, classify},
    statement,
};

/// A statement of several rows looks its table up once. A much longer one would cost more to prepare than it saves.
const VALUES_PER_INSERT: usize = 512;

/// Returns each refused row's place among those to insert, and SQLite's reason. `target` is what follows `INSERT INTO`.
/// It blocks.
pub fn insert(connection: &mut SqliteConnection, target: &str, rows: &SqliteEncoder) -> Result<Vec<(usize, String)>> {
    let connection = futures::executor::block_on(connection.lock_handle()).map_err(classify)?;
    let (mut inserter, mut refused) = (Inserter { connection, target, rows }, Vec::new());
    if inserter.insert_all_or_none(0..rows.indexes.len(), VALUES_PER_INSERT / rows.width().max(1))?.is_none() {
        return Ok(refused);
    }
    for group in &rows.groups {
        if inserter.insert_all_or_none(group.clone(), group.len())?.is_some() {
            for row in group.clone() {
                refused.extend(inserter.insert_all_or_none(row..row + 1, 1)?.map(|reason| (row, reason)));
            }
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
    /// Returns the reason if it inserted none.
    fn insert_all_or_none(&mut self, rows: Range<usize>, per_statement: usize) -> Result<Option<String>> {
        self.run("SAVEPOINT landfall_rows")?;
        let per_statement = per_statement.max(1);
        let rest = rows.end - rows.len() % per_statement..rows.end;
        let inserted =
            self.insert_by(per_statement, rows.start..rest.start).and_then(|()| self.insert_by(rest.len(), rest));
        let Err(error) = inserted else { return self.run("RELEASE landfall_rows").map(|()| None) };
        let Some(reason) = errors::refusal(&error) else { return Err(classify(error)) };
        // If the savepoint is gone, so is the transaction, and any further row would be committed by itself.
        match self.run("ROLLBACK TO landfall_rows") {
            Ok(()) => self.run("RELEASE landfall_rows").map(|()| Some(reason.to_owned())),
            Err(error) if error.message.contains("no such savepoint") => Err(Error::file(format!(
                "SQLite: {reason}; the table answers that with ROLLBACK, and with ABORT only the row would be rejected"
            ))),
            Err(error) => Err(error),
        }
    }

    /// With statements of `count` rows.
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
        statement::run(&mut self.connection, sql, [&[][..]], &[]).map_err(classify)
    }
}
