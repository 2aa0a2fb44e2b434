//! Converts one raw batch into typed rows and rejects.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions, TimestampMicrosecondArray,
    cast::AsArray, new_null_array,
};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{ArrowError, DataType};
use arrow_select::{concat::concat, filter::FilterBuilder};
use chrono::{DateTime, Utc};
use landfall_core::{AuditColumn, Error, FileId, RawBatch, Reject, Result, TypedRows, excerpt};

use crate::{
    Binding, Coverage,
    convert::{Faults, repeated_text},
    names::locate,
    profile::is_filled,
};

/// What the audit columns say about a file.
#[derive(Clone, Copy, Debug)]
pub struct FileStamp<'a> {
    /// The file's path is relative to its source.
    pub path: &'a str,
    pub id: FileId,
    pub loaded_at: DateTime<Utc>,
}

/// The outcome of [`Binding::apply`].
#[derive(Debug)]
pub enum Applied {
    Rows(Shaped),
    /// The sample was not enough, so the caller must profile the whole file and plan again. This never happens under
    /// [`Coverage::Whole`].
    NeedsWiderSchema,
}

/// The records of one raw batch, each either a row or a reject.
#[derive(Debug)]
pub struct Shaped {
    /// The rows have the columns of [`Binding::layout`].
    pub batch: RecordBatch,
    /// This list gives each row of `batch` its index in [`RawBatch::rows`].
    pub accepted: Vec<u32>,
    /// The rejects of the format and of shaping are in row order. A record with several faults is rejected for the
    /// first column that has one.
    pub rejects: Vec<Reject>,
}

impl Binding {
    /// Converts a batch of the file that was bound.
    pub fn apply(&self, batch: &RawBatch<'_>, file: &FileStamp<'_>) -> Result<Applied> {
        self.apply_with_deletes(batch, file, &[])
    }

    /// Does what [`Self::apply`] does. `deletes` tells of each record whether it deletes its key, and so needs no
    /// `required` value. It may be empty.
    pub(crate) fn apply_with_deletes(
        &self,
        batch: &RawBatch<'_>,
        file: &FileStamp<'_>,
        deletes: &[bool],
    ) -> Result<Applied> {
        if self.needs_whole_profile {
            return Ok(Applied::NeedsWiderSchema);
        }
        let mut sources = vec![None; self.layout.columns.len()];
        for (source, place) in locate(batch.names, &self.names).into_iter().enumerate() {
            let place = place.filter(|place| self.awaited.binary_search(place).is_err() || !is_filled(batch, source));
            match place.map(|place| self.destinations[place]) {
                Some(Some(column)) => sources[column] = Some(source),
                Some(None) => {}
                None if self.coverage == Coverage::Sample => return Ok(Applied::NeedsWiderSchema),
                None => {
                    let name = excerpt(batch.names[source].as_bytes());
                    return Err(Error::transient(format!("the file has gained the column {name} since it was read")));
                }
            }
        }

        let count = batch.rows.len();
        let mut faults = Faults::new(batch);
        let mut arrays = Vec::with_capacity(self.arrow_schema.fields().len());
        let mut converters = self.converters.iter().peekable();
        let mut nulls = Nulls::new(count);
        for (column, (source, field)) in sources.into_iter().zip(self.arrow_schema.fields()).enumerate() {
            let Some((_, converter)) = converters.next_if(|(place, _)| *place == column) else {
                arrays.push(nulls.of(field.data_type()));
                continue;
            };
            let array = match source {
                Some(source) => converter.convert(batch, source, &mut faults)?,
                None => Some(nulls.of(field.data_type())),
            };
            let Some(array) = array else { return Ok(Applied::NeedsWiderSchema) };
            converter.check(&array, batch, source, deletes, &mut faults);
            arrays.push(array);
        }
        if let Some(column) = self.rescue_column {
            arrays[column] = faults.rescued()?;
        }
        for audit in &self.layout.audit {
            arrays.push(audit_array(*audit, batch.rows.iter().map(|row| row.number as i64), file)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(self.arrow_schema.clone(), arrays, &options);
        without_faults(rows.map_err(Error::file)?, batch, faults).map(Applied::Rows)
    }

    /// Does what [`Self::apply`] would with the text of these rows, if every array can land as it is.
    pub(crate) fn adopt(&self, rows: &TypedRows<'_>, file: &FileStamp<'_>) -> Result<Option<RecordBatch>> {
        let count = rows.hashes.len();
        let mut arrays = vec![None; self.layout.columns.len()];
        let takes_own_array = |column: usize| {
            let found = self.converters.binary_search_by_key(&column, |(place, _)| *place);
            found.is_ok_and(|index| self.converters[index].1.takes_own_array())
        };
        for (array, place) in rows.arrays.iter().zip(locate(rows.names, &self.names)) {
            match place.map(|place| self.destinations[place]) {
                Some(Some(column)) if takes_own_array(column) => arrays[column] = Some(array.clone()),
                Some(None) => {}
                _ => return Ok(None),
            }
        }
        let is_unchecked = self.converters.iter().all(|(_, converter)| converter.is_unchecked());
        if self.needs_whole_profile || self.rescue_column.is_some() || !is_unchecked {
            return Ok(None);
        }
        let mut nulls = Nulls::new(count);
        let filled = arrays.into_iter().zip(self.arrow_schema.fields());
        let mut arrays: Vec<_> =
            filled.map(|(array, field)| array.unwrap_or_else(|| nulls.of(field.data_type()))).collect();
        for audit in &self.layout.audit {
            arrays.push(audit_array(*audit, (0..count).map(|row| rows.first_row as i64 + row as i64), file)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        RecordBatch::try_new_with_options(self.arrow_schema.clone(), arrays, &options).map(Some).map_err(Error::file)
    }
}

/// The arrays of the columns that a batch lacks. Those of one type share an array.
struct Nulls {
    count: usize,
    arrays: Vec<ArrayRef>,
}

impl Nulls {
    fn new(count: usize) -> Self {
        Self { count, arrays: Vec::new() }
    }

    fn of(&mut self, data_type: &DataType) -> ArrayRef {
        match self.arrays.iter().find(|array| array.data_type() == data_type) {
            Some(array) => array.clone(),
            None => self.arrays.push_mut(new_null_array(data_type, self.count)).clone(),
        }
    }
}

/// `numbers` has the number of each row in its file.
fn audit_array(
    audit: AuditColumn,
    numbers: impl ExactSizeIterator<Item = i64>,
    file: &FileStamp<'_>,
) -> Result<ArrayRef> {
    let count = numbers.len();
    Ok(match audit {
        AuditColumn::File => repeated_text(file.path, count)?,
        AuditColumn::FileId => Arc::new(Int64Array::from_value(file.id, count)),
        AuditColumn::Row => Arc::new(Int64Array::from(Vec::from_iter(numbers))),
        AuditColumn::LoadedAt => Arc::new(
            TimestampMicrosecondArray::from_value(file.loaded_at.timestamp_micros(), count).with_timezone("UTC"),
        ),
    })
}

fn without_faults(rows: RecordBatch, raw: &RawBatch<'_>, faults: Faults<'_>) -> Result<Shaped> {
    let mut rejects = raw.rejects.to_vec();
    let faults = faults.into_rejects();
    if faults.is_empty() {
        return Ok(Shaped { batch: rows, accepted: (0..raw.rows.len() as u32).collect(), rejects });
    }
    let mut is_kept = BooleanBufferBuilder::new(raw.rows.len());
    is_kept.append_n(raw.rows.len(), true);
    for (index, reject) in faults {
        is_kept.set_bit(index, false);
        rejects.push(reject);
    }
    rejects.sort_by_key(|reject| reject.row);
    let is_kept = is_kept.finish();
    let stretches: Vec<_> = is_kept.set_slices().collect();
    let mut accepted = Vec::with_capacity(raw.rows.len());
    for (start, end) in &stretches {
        accepted.extend(*start as u32..*end as u32);
    }
    Ok(Shaped { batch: keep(&rows, is_kept, &stretches).map_err(Error::file)?, accepted, rejects })
}

/// Keeps the rows that `is_kept` marks. `stretches` are its runs of set bits.
pub(crate) fn keep(
    rows: &RecordBatch,
    is_kept: BooleanBuffer,
    stretches: &[(usize, usize)],
) -> Result<RecordBatch, ArrowError> {
    const STRETCH_ROWS_MIN: usize = 32;
    let filter = FilterBuilder::new(&BooleanArray::new(is_kept, None)).optimize().build();
    let are_long = !stretches.is_empty() && stretches.len() * STRETCH_ROWS_MIN <= filter.count();
    // Arrow's filter copies strings one by one. Concatenating long runs of them is faster.
    let kept = |array: &ArrayRef| match array.as_string_opt::<i32>() {
        Some(texts) if are_long => {
            let stretches: Vec<_> = stretches.iter().map(|(start, end)| texts.slice(*start, end - start)).collect();
            concat(&stretches.iter().map(|stretch| stretch as &dyn Array).collect::<Vec<_>>())
        }
        _ => filter.filter(array),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(filter.count()));
    RecordBatch::try_new_with_options(
        rows.schema(),
        rows.columns().iter().map(kept).collect::<Result<_, _>>()?,
        &options,
    )
}
