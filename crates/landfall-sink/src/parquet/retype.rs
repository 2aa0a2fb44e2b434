//! Rewrites a table's parts when a column changes its type or its structure, one row group at a time.
//!
//! The new parts are staged like any others, and the receipt that adds them removes the old ones. A conversion is
//! exact or it fails the change.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Decimal128Array, TimestampMicrosecondArray, builder::StringBuilder, new_null_array,
};
use landfall_core::{
    ColumnType, Error, Result,
    values::{ColumnView, MICROS_PER_DAY, Values},
};

use super::{Parquet, reader::Reader};
use crate::{
    folder::{PartKind, Staging},
    table::Retype,
};

pub async fn rewrite_table(format: &Parquet, staging: &mut Staging, table: &str, changes: &[Retype]) -> Result<()> {
    for part in staging.parts_of(table, PartKind::Rows).await? {
        let reader = Reader::open(&part).await?;
        let old = Arc::clone(&reader.layout);
        let mut new = (*reader.layout).clone();
        for column in &mut new.columns {
            if let Some(Retype { to, .. }) = changes.iter().find(|change| change.to.name == column.name) {
                column.column_type = to.column_type;
                column.nested.clone_from(&to.nested);
            }
        }
        if new == *old {
            continue;
        }
        let new = Arc::new(new);
        let path = part.path();
        let layout = Arc::clone(&new);
        let convert_all = move |arrays: Vec<ArrayRef>| {
            let columns = arrays.iter().zip(old.fields().zip(new.fields()));
            let converted = columns.map(|(array, ((_, from), (name, to)))| {
                convert(array, from, to).ok_or_else(|| {
                    Error::file(format!(
                        "column {name} cannot become {to}, because a {from} value in {path} would not fit; \
                         declare a wider type for it in `columns`"
                    ))
                })
            });
            converted.collect()
        };
        reader.copy(format, staging, layout, Arc::new(convert_all)).await?;
        staging.remove(part).await?;
    }
    Ok(())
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
