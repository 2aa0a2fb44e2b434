//! Plans a table whose rows go by keys: the columns of its history, and the rules for one file's changes.

use std::sync::Arc;

use landfall_core::{ColumnType, Error, FileId, History, Origin, Result, TableSchema, Write};
use landfall_shape::recipe::find_column;
use landfall_sink::ChangeRules;

use super::admission::Candidate;
use crate::config::{Source, TableConfig};

/// Finds the column that `key` of the config calls `name`.
pub(super) fn column_named<'a>(planned: &'a TableSchema, key: &str, name: &str) -> Result<&'a landfall_core::Column> {
    let index = find_column(&planned.columns, name).ok_or_else(|| {
        let columns: Vec<_> = planned.columns.iter().take(20).map(|column| column.name.as_str()).collect();
        Error::file(format!("{key} names {name}, which is not among the columns ({})", columns.join(", ")))
    })?;
    Ok(&planned.columns[index])
}

/// The type that the times of a history have under `version_column`. A column with no values yet has none.
fn clock_of_versions(planned: &TableSchema, name: &str) -> Result<Option<ColumnType>> {
    let column = column_named(planned, "version_column", name)?;
    match column.column_type {
        _ if column.origin == Origin::Undecided => Ok(None),
        ColumnType::Integer | ColumnType::Decimal { scale: 0, .. } => Ok(Some(ColumnType::Integer)),
        ColumnType::Date | ColumnType::Timestamp => Ok(Some(ColumnType::Timestamp)),
        ColumnType::TimestampTz => Ok(Some(ColumnType::TimestampTz)),
        other => Err(Error::file(format!(
            "version_column needs whole numbers, dates or timestamps, and {} is {other}; declare its type in `columns`",
            column.name
        ))),
    }
}

/// Gives `planned` the columns of a history if the table config keeps one, and checks that `current` is of its kind.
/// `path` is that of a file for the table.
pub(super) fn plan_history(
    source: &Source,
    table_config: &TableConfig,
    path: &str,
    current: Option<&TableSchema>,
    planned: &mut TableSchema,
) -> Result<()> {
    let of_versions = table_config.version_column.as_ref().map(|name| clock_of_versions(planned, name)).transpose()?;
    let stored = current.map(|table| table.history);
    if table_config.write != Write::History {
        let problem =
            "its table keeps a history, which other rows would spoil; set write = \"history\", or another `table`";
        return if stored.flatten().is_some() { Err(Error::setup(problem)) } else { Ok(()) };
    }
    let clock = match of_versions {
        None => source.order.clock(path)?,
        Some(Some(clock)) => clock,
        Some(None) => return Err(Error::file("version_column has no value to show its type; declare it in `columns`")),
    };
    let history = History { clock };
    if let Some((name, _)) = history.fields().into_iter().find(|(name, _)| planned.column(name).is_some())
        && current.is_none()
    {
        return Err(Error::file(format!("a history has a column {name} of its own; rename or drop the file's")));
    }
    match stored {
        Some(None) => Err(Error::setup(format!(
            "its table keeps no history; set another `table`, or give it {}",
            history.fields().map(|(name, column_type)| format!("{name} {column_type}")).join(", ")
        ))),
        Some(Some(stored)) if stored != history => Err(Error::file(format!(
            "it ranks by a value of the type {clock}, and the history in its table by {}; check its name, `order_by` \
             and `version_column`",
            stored.clock
        ))),
        _ => {
            planned.history = Some(history);
            Ok(())
        }
    }
}

/// Makes the rules for the rows of `candidate`, unless they only append, overwrite or merge.
pub(super) fn change_rules(
    candidate: &Candidate,
    table_config: &TableConfig,
    planned: &TableSchema,
    keys: &[String],
    newer: &[FileId],
) -> Result<Option<Arc<ChangeRules>>> {
    let Candidate { claimed, file, .. } = candidate;
    let source = &file.source;
    if !source.tracks_changes(table_config) || planned.columns.is_empty() {
        return Ok(None);
    }
    let version_column = table_config.version_column.as_ref().map(|name| column_named(planned, "version_column", name));
    Ok(Some(Arc::new(ChangeRules {
        keys: keys.to_vec(),
        version_column: version_column.transpose()?.map(|column| column.name.clone()),
        file: claimed.id,
        newer: newer.to_vec(),
        time: claimed.name_rank.unwrap_or_else(|| claimed.version.modified.min(claimed.first_seen).timestamp_micros()),
        is_snapshot: source.order.is_snapshot(file.path()),
        spool_dir: source.spool_dir.clone(),
    })))
}
