//! Reads tables' columns, and makes tables match a schema.

use std::collections::{HashMap, HashSet};

use landfall_core::{AuditColumn, Column, ColumnType, Error, Origin, Result, TableSchema, reject_layout};

use super::{connection::SqliteSession, errors::classify, retype::retype, types};
use crate::{
    sql::{
        self, Connection,
        catalog::{CatalogColumn, changed_meanwhile, check_unchanged, lacks_error_table},
        quote,
    },
    table::{self, Changes, all_columns, error_table},
};

const COLUMNS_MAX: usize = 2000;

pub struct Table {
    pub columns: Vec<CatalogColumn>,
    pub primary_key: Vec<String>,
    pub strict: bool,
}

pub fn check_name(table: &str) -> Result<()> {
    if table.to_ascii_lowercase().starts_with("sqlite_") {
        return Err(table::bad_name(table, "names that begin with sqlite_ are SQLite's own"));
    }
    table::check_name(table)
}

pub async fn read(connection: &mut SqliteSession, table: &str, known: Option<&TableSchema>) -> Result<Option<Table>> {
    let query = sqlx::query_as("SELECT type, wr, strict FROM pragma_table_list(?) WHERE schema = 'main'").bind(table);
    let listed: Option<(String, bool, bool)> = query.fetch_optional(connection.raw()?).await.map_err(classify)?;
    let Some((kind, without_rowid, strict)) = listed else { return Ok(None) };
    if kind == "view" {
        return Err(table::bad_name(table, "the database has a view of that name"));
    }
    // `hidden` is 1 for the inner columns of a virtual table, and more for generated columns.
    let query = "SELECT name, type, dflt_value IS NOT NULL OR hidden > 1, pk > 0
                 FROM pragma_table_xinfo(?, 'main') WHERE hidden <> 1 ORDER BY cid";
    let rows: Vec<(String, String, bool, bool)> =
        sqlx::query_as(query).bind(table).fetch_all(connection.raw()?).await.map_err(classify)?;
    let primary_key: Vec<String> = rows.iter().filter(|row| row.3).map(|row| row.0.clone()).collect();
    let known: HashMap<&str, &Column> = known.iter().flat_map(|it| &it.columns).map(|it| (&*it.name, it)).collect();
    let columns = rows.into_iter().map(|(name, declared, has_default, in_key)| {
        let is_rowid = in_key && primary_key.len() == 1 && !without_rowid && declared.eq_ignore_ascii_case("INTEGER");
        let audit = AuditColumn::ALL.into_iter().find(|audit| audit.name().eq_ignore_ascii_case(&name));
        let name = audit.map_or(name, |audit| audit.name().to_owned());
        // In a strict table several of our types share a name, and only the receipts can tell them apart.
        let ours = known.get(name.as_str()).filter(|known| {
            strict
                && known.origin != Origin::Table
                && types::declared(known.column_type, true).eq_ignore_ascii_case(&declared)
        });
        let nearest = ours.map(|known| known.column_type).or_else(|| types::nearest(&declared));
        let native = types::declared(nearest.unwrap_or(ColumnType::Decimal { precision: 1, scale: 0 }), strict);
        let converts_nothing = strict && declared.eq_ignore_ascii_case("ANY");
        let foreign = !native.eq_ignore_ascii_case(&declared) && !converts_nothing;
        CatalogColumn::new(name, declared, nearest, foreign, has_default || is_rowid)
    });
    Ok(Some(Table { columns: columns.collect(), primary_key, strict }))
}

/// Makes `table` match `wanted`. It is `current` now, unless someone has changed it since that was read.
pub async fn prepare(
    connection: &mut SqliteSession,
    table: &str,
    current: Option<&TableSchema>,
    wanted: &TableSchema,
) -> Result<()> {
    check_name(table)?;
    check_columns(wanted)?;
    let found = read(connection, table, current).await?;
    check_unchanged(table, current, found.as_ref().map(|found| &found.columns[..]))?;
    match current.zip(found) {
        Some((current, found)) => alter(connection, table, &found, Changes::between(current, wanted)?).await?,
        None => create(connection, table, wanted).await?,
    }
    if lacks_error_table(connection, table).await? {
        create(connection, &error_table(table), &reject_layout()).await?;
    }
    Ok(())
}

fn check_columns(wanted: &TableSchema) -> Result<()> {
    sql::catalog::check_columns(wanted, "SQLite", COLUMNS_MAX)?;
    let mut names = HashSet::new();
    match wanted.fields().find(|(name, _)| !names.insert(name.to_ascii_lowercase())) {
        Some((name, _)) => Err(Error::file(format!(
            "two columns are named {name} but for letter case, which SQLite ignores; set column_names = \"snake\""
        ))),
        None => Ok(()),
    }
}

fn definition(column: &Column, strict: bool) -> String {
    format!("{} {}", quote(&column.name), types::declared(column.column_type, strict))
}

async fn create(connection: &mut SqliteSession, table: &str, schema: &TableSchema) -> Result<()> {
    let columns: Vec<String> = all_columns(schema).map(|column| definition(&column, false)).collect();
    connection.run(format!("CREATE TABLE {} ({})", quote(table), columns.join(", "))).await
}

async fn alter(connection: &mut SqliteSession, table: &str, found: &Table, changes: Changes) -> Result<()> {
    for column in &changes.added {
        if found.columns.iter().any(|found| found.column.name.eq_ignore_ascii_case(&column.name)) {
            return Err(changed_meanwhile(table));
        }
        connection.run(format!("ALTER TABLE {} ADD COLUMN {}", quote(table), definition(column, found.strict))).await?;
    }
    for change in &changes.retyped {
        retype(connection, table, found, change).await?;
    }
    Ok(())
}
