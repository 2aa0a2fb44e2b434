//! Merges many rows into a large, plain table with the `MERGE` command, which costs the server less than an upsert.
//!
//! An upsert locks each row before it updates it, and inserts each new one in two steps. `MERGE` does neither, so it
//! fails where another program adds one of its keys meanwhile. It is therefore only an attempt: unless it writes every
//! row, it is taken back, and the upsert decides what becomes of them. The table has no triggers or defaults, so an
//! attempt leaves no trace.
//!
//! `MERGE` does not say how many of its rows were new. The transaction's statistics do, and they are believed only if
//! they add up to the number of rows.

use std::ops::Range;

use landfall_core::{ErrorClass, Result};
use landfall_postgres::literal;
use sqlx::{AssertSqlSafe, Executor, FromRow, PgConnection, query::Query};

use super::{
    arrays::{self, Array},
    encoder::CopyEncoder,
    errors::classify,
    names::{Relation, quoted_column},
    session::PostgresSession,
};
use crate::sql::{Connection, list, merge::MergeCounts};

/// Fewer rows would not repay the round trips for the statistics.
const ROWS_MIN: usize = 2000;

/// Whether the server will count the rows and look each key up in the index, and the counts so far. The planner may
/// read a table that it takes for small once for each row, and cannot use an index that compares in its own way.
const STATISTICS: &str = "
    SELECT current_setting('track_counts')::boolean
           AND pg_relation_size(c.oid) >= 2 << 20 AND reltuples NOT BETWEEN 0 AND 1000
           AND NOT EXISTS (
               SELECT FROM pg_catalog.pg_index i
               CROSS JOIN unnest(indkey::int2[], indclass::oid[], indcollation::oid[]) AS part (number, class, collated)
               JOIN pg_catalog.pg_opclass o ON o.oid = class
               JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = number
               WHERE i.indrelid = c.oid AND indisunique AND (NOT opcdefault OR collated <> attcollation)),
           pg_stat_get_xact_tuples_inserted(c.oid), pg_stat_get_xact_tuples_updated(c.oid)
    FROM pg_catalog.pg_class c WHERE c.oid = ";

#[derive(Clone, Copy)]
struct Statistics {
    table_suits: bool,
    inserted: i64,
    updated: i64,
}

pub struct MergeCommand {
    table: Relation,
    /// The statistics after the last `MERGE`, if nothing has been written since.
    latest: Option<Statistics>,
    /// What spoils one attempt is likely to spoil the next, so none follows.
    has_failed: bool,
}

impl MergeCommand {
    /// Gives `None` for a server that lacks the command. In 15.0 to 15.4 and in 16.0, it could match the wrong row
    /// after waiting for another program's update.
    pub fn new(connection: &PostgresSession, table: &Relation) -> Option<Self> {
        let is_sound =
            connection.raw.server_version_num().is_some_and(|version| matches!(version, 150_005..=159_999 | 160_001..));
        is_sound.then(|| Self { table: table.clone(), latest: None, has_failed: false })
    }

    /// Notes that rows are being written in another way.
    pub fn forget_statistics(&mut self) {
        self.latest = None;
    }

    /// Applies a window of rows with distinct keys under the caller's savepoint, or writes nothing and gives `None`.
    /// `keys` are the positions of the key fields, and the rows must have another field.
    pub async fn attempt(
        &mut self,
        connection: &mut PostgresSession,
        rows: &CopyEncoder,
        window: Range<usize>,
        keys: &[usize],
    ) -> Result<Option<MergeCounts>> {
        // Text would need casts to the user's types, whose `=` may not be that of the index.
        if self.has_failed || !rows.binary || window.len() < ROWS_MIN {
            return Ok(None);
        }
        let row_count = window.len() as u64;
        match self.run(&mut connection.raw, rows, window, keys).await.map_err(classify) {
            Ok(None) => return Ok(None),
            Ok(Some(counts)) if counts.inserted + counts.replaced == row_count => return Ok(Some(counts)),
            Err(error) if error.class == ErrorClass::Transient => return Err(error),
            Ok(Some(_)) | Err(_) => {}
        }
        self.has_failed = true;
        connection.run("ROLLBACK TO landfall_rows").await.map(|()| None)
    }

    /// Gives what the statistics say was written, or `None` if the table does not suit.
    async fn run(
        &mut self,
        raw: &mut PgConnection,
        rows: &CopyEncoder,
        window: Range<usize>,
        keys: &[usize],
    ) -> sqlx::Result<Option<MergeCounts>> {
        let before = match self.latest.take() {
            Some(statistics) => statistics,
            None => self.statistics(raw).await?,
        };
        if !before.table_suits {
            return Ok(None);
        }
        let mut arrays = arrays::of(rows, window);
        let statement = self.statement(rows, &mut arrays, keys);
        arrays.iter().fold(sqlx::query(AssertSqlSafe(statement)), Query::bind).execute(&mut *raw).await?;
        let after = self.statistics(raw).await?;
        self.latest = Some(after);
        Ok(Some(MergeCounts {
            inserted: after.inserted.abs_diff(before.inserted),
            replaced: after.updated.abs_diff(before.updated),
        }))
    }

    async fn statistics(&self, raw: &mut PgConnection) -> sqlx::Result<Statistics> {
        let query = format!("{STATISTICS}{}::regclass", literal(&self.table.to_string()));
        let answer = raw.fetch_all(AssertSqlSafe(query)).await?;
        let (table_suits, inserted, updated) = FromRow::from_row(answer.first().ok_or(sqlx::Error::RowNotFound)?)?;
        Ok(Statistics { table_suits, inserted, updated })
    }

    /// Writes the statement, and cuts the array of each audit column that has one value down to that.
    ///
    /// A subquery hides each array's length from the planner, which would otherwise read the whole table for a chunk.
    /// The driver keeps the statement prepared under its text, so comments in it name the types of the parameters.
    fn statement(&self, rows: &CopyEncoder, arrays: &mut [Array], keys: &[usize]) -> String {
        let names: Vec<String> = rows.layout.fields().map(|(name, _)| quoted_column(name)).collect();
        let values = arrays.iter_mut().enumerate().map(|(at, array)| {
            let parameter = format!("${} /* {} */", at + 1, array.oid);
            if at >= rows.layout.columns.len() && !keys.contains(&at) && array.shorten_if_constant() {
                format!("(SELECT ({parameter})[1]) AS c{at}")
            } else {
                format!("unnest((SELECT {parameter})) AS c{at}")
            }
        });
        let others = (0..names.len()).filter(|at| !keys.contains(at));
        format!(
            "MERGE INTO ONLY {} AS target USING (SELECT {}) AS arrived ON {}
             WHEN MATCHED THEN UPDATE SET {}
             WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})",
            self.table,
            list(values, ", "),
            list(keys.iter().map(|&at| format!("target.{} = arrived.c{at}", names[at])), " AND "),
            list(others.map(|at| format!("{} = arrived.c{at}", names[at])), ", "),
            names.join(", "),
            list((0..names.len()).map(|at| format!("arrived.c{at}")), ", "),
        )
    }
}
