//! Rewrites a table's parts when a column is added or changes its type or structure, one row group at a time.
//!
//! The new parts are staged like any others, and the receipt that adds them removes the old ones. A conversion is
//! exact or it fails the change.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow_array::{
    Array, ArrayRef, Decimal128Array, TimestampMicrosecondArray, builder::StringBuilder, new_null_array,
};
use landfall_core::{
    Column, ColumnType, Error, Origin, Result, TableSchema,
    values::{ColumnView, MICROS_PER_DAY, Values},
};

use super::{Parquet, reader::Reader};
use crate::{
    folder::{Staging, StoredPart},
    table::all_columns,
};

/// `stored` is the layout that the table's new parts have.
pub async fn rewrite(
    format: &Parquet,
    staging: &mut Staging,
    parts: Vec<StoredPart>,
    stored: &TableSchema,
    changed: &[Column],
) -> Result<()> {
    for part in parts {
        let reader = Reader::open(&part).await?;
        let old = Arc::clone(&reader.layout);
        let new = Arc::new(next_layout(&old, stored, changed, format.backfills));
        let folder = part.folder_after(changed)?;
        if new == old && folder == part.folder {
            continue;
        }
        let path = part.path();
        let layout = Arc::clone(&new);
        let old_fields = old.fields().enumerate().map(|(index, (name, kind))| (name, (index, kind)));
        let old_fields: HashMap<_, _> = old_fields.collect();
        let origins = Vec::from_iter(new.fields().map(|(name, _)| old_fields.get(name).copied()));
        let convert_all = move |arrays: Vec<ArrayRef>| {
            let rows = arrays.first().map_or(0, Array::len);
            let converted = new.fields().zip(&origins).map(|((name, to), origin)| {
                let Some((index, from)) = *origin else { return Ok(new_null_array(&to.arrow_type(), rows)) };
                convert(&arrays[index], from, to).ok_or_else(|| {
                    Error::file(format!(
                        "column {name} cannot become {to}, because a {from} value in {path} would not fit; \
                         declare a wider type for it in `columns`"
                    ))
                })
            });
            converted.collect()
        };
        reader.copy(format, staging, &folder, layout, Arc::new(convert_all)).await?;
        staging.remove(part).await?;
    }
    Ok(())
}

/// Gives the layout of a part that has `old` now. If it is to be backfilled, it has all the table's columns in their
/// order.
fn next_layout(old: &TableSchema, stored: &TableSchema, changed: &[Column], backfills: bool) -> TableSchema {
    let as_read =
        |Column { name, column_type, nested, .. }| Column { nested, ..Column::new(name, column_type, Origin::Table) };
    let wanted = Vec::from_iter(all_columns(stored).map(as_read));
    let places: HashMap<&str, usize> = wanted.iter().zip(0..).map(|(column, at)| (column.name.as_str(), at)).collect();
    let mut columns = old.columns.clone();
    for column in &mut columns {
        if changed.iter().any(|changed| changed.name == column.name)
            && let Some(place) = places.get(column.name.as_str())
        {
            column.clone_from(&wanted[*place]);
        }
    }
    if backfills {
        let present: HashSet<_> = old.fields().map(|(name, _)| name).collect();
        columns.extend(wanted.iter().filter(|column| !present.contains(column.name.as_str())).cloned());
        columns.sort_by_key(|column| places.get(column.name.as_str()).copied().unwrap_or(usize::MAX));
    }
    TableSchema::new(columns, Vec::new()).with_audit_prefix(old.storage.audit_prefix)
}

/// Gives the same values in another type, if it can hold them all.
pub fn convert(array: &ArrayRef, from: ColumnType, to: ColumnType) -> Option<ArrayRef> {
    if from == to {
        return Some(Arc::clone(array));
    }
    if array.null_count() == array.len() {
        return Some(new_null_array(&to.arrow_type(), array.len()));
    }
    let column = ColumnView::new(array, from).ok()?;
    let decimals = |value: &dyn Fn(usize) -> i128, precision: u8, scale: u8, added_digits: u8| -> Option<ArrayRef> {
        let factor = 10i128.checked_pow(added_digits.into())?;
        let limit = 10u128.checked_pow(precision.into())?;
        let scaled = |row| value(row).checked_mul(factor).filter(|scaled| scaled.unsigned_abs() < limit);
        let converted: Decimal128Array = each_value(&column, array.len(), scaled)?;
        Some(Arc::new(converted.with_precision_and_scale(precision, scale as i8).ok()?))
    };
    match (column.values, to) {
        (_, ColumnType::Text) => {
            let mut texts = StringBuilder::new();
            let mut text = Vec::new();
            for row in 0..array.len() {
                if column.is_null(row) {
                    texts.append_null();
                    continue;
                }
                text.clear();
                column.write_text(row, &mut text);
                texts.append_value(str::from_utf8(&text).ok()?);
            }
            Some(Arc::new(texts.finish()))
        }
        (Values::Integer(integers), ColumnType::Decimal { precision, scale }) => {
            decimals(&|row| integers[row].into(), precision, scale, scale)
        }
        (Values::Decimal { unscaled, scale: before }, ColumnType::Decimal { precision, scale }) => {
            decimals(&|row| unscaled[row], precision, scale, scale.checked_sub(before)?)
        }
        (Values::Date(days), ColumnType::Timestamp) => {
            let midnight = |row: usize| i64::from(days[row]).checked_mul(MICROS_PER_DAY);
            Some(Arc::new(each_value::<_, TimestampMicrosecondArray>(&column, array.len(), midnight)?))
        }
        _ => None,
    }
}

/// Collects `convert` of each row that is not null, unless it fails for one.
fn each_value<T, A: FromIterator<Option<T>>>(
    column: &ColumnView<'_>,
    rows: usize,
    convert: impl Fn(usize) -> Option<T>,
) -> Option<A> {
    (0..rows).map(|row| if column.is_null(row) { Some(None) } else { convert(row).map(Some) }).collect()
}
