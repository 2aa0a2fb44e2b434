//! Changes a column's type in place.
//!
//! SQLite has no statement for this, and copying the table would lose whatever users have built on it. But a declared
//! type is no part of the stored rows, so it can be edited in `sqlite_schema`, as SQLite's manual describes, inside
//! the transaction. Values whose form differs in the new type are then updated, which keeps the indexes right.

use std::ops::Range;

use arrow_array::{Array, BinaryArray, Float64Array};
use landfall_core::{ColumnType, Error, Origin, Result, values::ColumnView};
use sqlx::{QueryBuilder, Row, Sqlite, TypeInfo, ValueRef, sqlite::SqliteRow};

use super::{catalog::Table, connection::SqliteSession, errors::classify, types};
use crate::{
    sql::{Connection, quote},
    table::Retype,
};

const VALUES_PER_READ: i64 = 500;

pub async fn retype(connection: &mut SqliteSession, table: &str, found: &Table, change: &Retype) -> Result<()> {
    use ColumnType::{Boolean, Bytes, Date, Decimal, Float, Integer, Text, Timestamp};
    let from = change.from.column_type;
    let to = change.to.column_type;
    if matches!((from, to), (Decimal { .. }, Decimal { .. })) {
        return Ok(());
    }
    redeclare(connection, table, found, change).await?;
    let table = quote(table);
    let column = quote(&change.to.name);
    let value = match (from, to) {
        _ if change.from.origin == Origin::Undecided => return Ok(()),
        (Date, Timestamp) => format!("{column} || 'T00:00:00' WHERE length({column}) = 10"),
        (Integer, Text) => format!("CAST({column} AS TEXT) WHERE {column} IS NOT NULL"),
        (Boolean, Text) => format!("iif({column}, 'true', 'false') WHERE typeof({column}) = 'integer'"),
        (Decimal { .. } | Float | Bytes, Text) => return respell(connection, &table, &column, from).await,
        _ => return Ok(()),
    };
    connection.run(format!("UPDATE {table} SET {column} = {value}")).await
}

async fn redeclare(connection: &mut SqliteSession, table: &str, found: &Table, change: &Retype) -> Result<()> {
    let Retype { from, to } = change;
    let by_hand = |problem: &str| {
        let name = &to.name;
        let wanted = to.column_type;
        Error::file(format!("column {name} of {table} must become {wanted}, but {problem}; rebuild the table yourself"))
    };
    // The type of a key decides whether it is stored in the row or as the row's id.
    if found.primary_key.contains(&from.name) {
        return Err(by_hand("it is in the primary key"));
    }
    let query = "SELECT name, sql, (SELECT schema_version FROM pragma_schema_version)
                 FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE";
    let (name, mut statement, version): (String, String, i64) =
        sqlx::query_as(query).bind(table).fetch_one(connection.raw()?).await.map_err(classify)?;
    let position = found.columns.iter().position(|found| found.column.name == from.name);
    let span = match position {
        Some(position) if statement.starts_with("CREATE TABLE") => {
            type_span(&statement, position, &found.columns[position].declared)
        }
        _ => None,
    };
    let span = span.ok_or_else(|| by_hand("its definition is of an unusual form"))?;
    statement.replace_range(span, types::declared(to.column_type, found.strict));

    connection.run("PRAGMA writable_schema = ON").await?;
    let edit = sqlx::query("UPDATE sqlite_schema SET sql = ? WHERE type = 'table' AND name = ?");
    edit.bind(statement).bind(name).execute(connection.raw()?).await.map_err(classify)?;
    // The new version makes other connections read the schema again. Reading it here proves that it parses.
    connection.run(format!("PRAGMA schema_version = {}; PRAGMA writable_schema = RESET", version + 1)).await?;
    connection.run(format!("SELECT 1 FROM {} LIMIT 0", quote(table))).await
}

/// Finds where a `CREATE TABLE` statement gives the type `declared` to the column at `position`.
fn type_span(statement: &str, position: usize, declared: &str) -> Option<Range<usize>> {
    let mut depth = 0;
    let mut column = 0;
    let mut tokens_seen = 0;
    let mut at = 0;
    while at < statement.len() {
        let rest = &statement[at..];
        let token = &rest[..token_length(rest)?];
        match token {
            _ if token.trim_ascii().is_empty() || token.starts_with("--") || token.starts_with("/*") => {}
            "(" => depth += 1,
            ")" => depth -= 1,
            "," if depth == 1 => column += 1,
            _ if depth == 1 && column == position && tokens_seen == 1 => {
                return rest.get(..declared.len())?.eq_ignore_ascii_case(declared).then(|| at..at + declared.len());
            }
            _ if depth == 1 && column == position => tokens_seen += 1,
            _ => {}
        }
        at += token.len();
    }
    None
}

fn token_length(text: &str) -> Option<usize> {
    let in_word = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$') || !letter.is_ascii();
    let through = |start: usize, end: &str| text[start..].find(end).map(|at| start + at + end.len());
    match text.chars().next()? {
        '-' if text.starts_with("--") => through(2, "\n"),
        '/' if text.starts_with("/*") => through(2, "*/"),
        '[' => through(1, "]"),
        '"' | '\'' | '`' => {
            let mark = &text[..1];
            let mut end = through(1, mark)?;
            while text[end..].starts_with(mark) {
                end = through(end + 1, mark)?;
            }
            Some(end)
        }
        first if in_word(first) => Some(text.find(|letter| !in_word(letter)).unwrap_or(text.len())),
        _ => Some(1),
    }
}

/// Turns values into text as every sink spells them, which SQL cannot: it has no base64, and rounds doubles. Each
/// distinct value is spelled once, through temporary tables, so memory is bounded and the table needs no key.
async fn respell(connection: &mut SqliteSession, table: &str, column: &str, from: ColumnType) -> Result<()> {
    let collect = format!(
        "CREATE TEMP TABLE _landfall_values (value);
         CREATE TEMP TABLE _landfall_spellings (_landfall_id INTEGER PRIMARY KEY, _landfall_text);
         INSERT INTO _landfall_values SELECT DISTINCT +{column} FROM {table} WHERE {column} IS NOT NULL"
    );
    connection.run(collect).await?;
    for first in (1..).step_by(VALUES_PER_READ as usize) {
        let query = sqlx::query("SELECT rowid, value FROM _landfall_values WHERE rowid >= ? ORDER BY rowid LIMIT ?");
        let rows = query.bind(first).bind(VALUES_PER_READ).fetch_all(connection.raw()?).await.map_err(classify)?;
        if rows.is_empty() {
            break;
        }
        let spelled = rows.iter().map(|row| Ok((row.try_get::<i64, _>(0)?, spell(row, from)?)));
        let spelled = spelled.collect::<sqlx::Result<Vec<_>>>().map_err(classify)?;
        let mut insert = QueryBuilder::<Sqlite>::new("INSERT INTO _landfall_spellings ");
        insert.push_values(spelled, |mut values, (id, text)| {
            values.push_bind(id).push_bind(text);
        });
        insert.build().execute(connection.raw()?).await.map_err(classify)?;
    }
    let apply = format!(
        "CREATE INDEX _landfall_lookup ON _landfall_values (value);
         UPDATE {table} AS _landfall_row SET {column} = coalesce(
             (SELECT _landfall_text FROM _landfall_values JOIN _landfall_spellings
              ON _landfall_id = _landfall_values.rowid WHERE _landfall_values.value = +_landfall_row.{column}),
             {column})
         WHERE {column} IS NOT NULL;
         DROP TABLE _landfall_values;
         DROP TABLE _landfall_spellings"
    );
    connection.run(apply).await
}

/// Spells the value in the second column of `row`, unless it is to stay as it is.
fn spell(row: &SqliteRow, from: ColumnType) -> sqlx::Result<Option<String>> {
    let stored = row.try_get_raw(1)?.type_info().into_owned();
    Ok(match (from, stored.name()) {
        (ColumnType::Decimal { scale, .. }, "INTEGER" | "REAL" | "TEXT") => {
            let digits = match stored.name() {
                "INTEGER" => row.try_get_unchecked::<i64, _>(1)?.to_string(),
                "REAL" => row.try_get_unchecked::<f64, _>(1)?.to_string(),
                _ => row.try_get_unchecked(1)?,
            };
            Some(with_scale(digits, scale.into()))
        }
        (ColumnType::Float, "INTEGER" | "REAL") => {
            text_of(&Float64Array::from(vec![row.try_get_unchecked::<f64, _>(1)?]), from)
        }
        (ColumnType::Bytes, "BLOB") => text_of(&BinaryArray::from_vec(vec![row.try_get_unchecked(1)?]), from),
        _ => None,
    })
}

fn with_scale(mut digits: String, scale: usize) -> String {
    let present = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if present < scale && digits.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'-' | b'.')) {
        digits.extend((present == 0).then_some('.'));
        digits.push_str(&"0".repeat(scale - present));
    }
    digits
}

fn text_of(single: &dyn Array, column_type: ColumnType) -> Option<String> {
    let mut text = Vec::new();
    ColumnView::new(single, column_type).ok()?.write_text(0, &mut text);
    String::from_utf8(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_is_found_past_quotes_comments_and_brackets() {
        let statement = "CREATE TABLE \"t(,\" (\"a\"\", \"\"b\" TEXT DEFAULT ('),'), -- it's, (\n \
                         [INTEGER] /* x, */ integer CHECK (1), é DECIMAL(1, 2), untyped, UNIQUE (é))";
        let found = |position, declared| type_span(statement, position, declared).map(|span| &statement[span]);
        assert_eq!(found(0, "TEXT"), Some("TEXT"));
        assert_eq!(found(1, "INTEGER"), Some("integer"));
        assert_eq!(found(2, "DECIMAL(1, 2)"), Some("DECIMAL(1, 2)"));
        assert_eq!(found(3, "TEXT"), None);
    }
}
