//! Follows a partition column into its new type by the folder's name alone, since the parts may lack the column.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use landfall_core::{Column, ColumnType, Error, Origin, Result, TableSchema};

use super::{Partitioning, values_in};
use crate::table::views;

/// Names the folder that takes the place of `folder` once `changed` have their types. `root` is the lake's URL.
pub fn respelled(root: &str, folder: &str, changed: &[Column]) -> Result<String> {
    let (names, before): (Vec<_>, Vec<_>) = values_in(folder).unzip();
    let mut after = before.clone();
    for (name, value) in names.iter().zip(&mut after) {
        if let (Some(text), Some(to)) = (value.as_mut(), changed.iter().find(|column| column.name == *name)) {
            *text = spelled_as(text, to.column_type).ok_or_else(|| {
                Error::file(format!(
                    "column {name} cannot become {}, because the value of {folder} would not fit; declare a wider type \
                     for it in `columns`",
                    to.column_type
                ))
            })?;
        }
    }
    if after == before {
        return Ok(folder.to_owned());
    }
    let columns = names.iter().map(|name| Column::new(name, ColumnType::Text, Origin::Table));
    let layout = TableSchema::new(columns.collect(), Vec::new());
    let arrays = after.into_iter().map(|value| Arc::new(StringArray::from(vec![value])) as ArrayRef);
    let row = RecordBatch::try_new(layout.arrow_schema(), arrays.collect()).map_err(Error::file)?;
    let table = folder.split('/').next().unwrap_or(folder);
    Partitioning::new(root, table, &names, &layout)?
        .folder(&views(&row, &layout)?, 0)
        .map_err(|unfit| Error::file(format!("column {} cannot change its type: {}", unfit.column_name, unfit.reason)))
}

/// Spells a number or a date as a wider type does, if that can hold it.
fn spelled_as(text: &str, to: ColumnType) -> Option<String> {
    match to {
        ColumnType::Decimal { precision, scale } => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let scale = usize::from(scale);
            let digits = whole.trim_start_matches(['-', '0']).len() + scale;
            (fraction.len() <= scale && digits <= usize::from(precision))
                .then(|| if scale == 0 { whole.to_owned() } else { format!("{whole}.{fraction:0<scale$}") })
        }
        ColumnType::Timestamp if !text.contains(':') => Some(format!("{text}T00:00:00")),
        _ => Some(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_takes_the_spelling_of_the_new_type_or_the_change_fails() {
        let after = |folder: &str, kind: &str| {
            respelled("", folder, &[Column::new("k", kind.parse().unwrap(), Origin::Table)]).ok()
        };
        assert_eq!(after("t/j=a%2Fb/k=-5", "decimal(3,2)").unwrap(), "t/j=a%2Fb/k=-5.00");
        assert_eq!(after("t/k=0.5", "decimal(2,2)").unwrap(), "t/k=0.50");
        assert_eq!(after("t/k=100", "decimal(4,2)"), None);
        assert_eq!(after("t/k=2026-01-02", "timestamp").unwrap(), "t/k=2026-01-02T00%3A00%3A00");
        for (folder, kind) in [("t/k=__HIVE_DEFAULT_PARTITION__", "timestamp"), ("t/k=5", "text"), ("t", "text")] {
            assert_eq!(after(folder, kind).unwrap(), folder);
        }
    }
}
