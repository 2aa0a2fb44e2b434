//! Packs some rows of a batch into bytes, and makes one batch of several such segments.
//!
//! A load with many partitions has many segments of a few rows each, so a segment has no schema and no padding. It is
//! the number of its rows, and then each column: a byte that says whether a byte for each row's validity follows, and the
//! values. Those of variable width are their lengths and then their bytes.

use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, MutableBuffer, NullBufferBuilder, ToByteSlice};
use arrow_data::ArrayData;
use arrow_schema::{DataType, SchemaRef};
use landfall_core::{
    Error, Result,
    values::{ColumnView, Values},
};

/// Appends the segment of `rows`. `has_nulls` tells of each column whether any of its rows is null.
pub fn pack(columns: &[ColumnView<'_>], has_nulls: &[bool], rows: &[u32], out: &mut Vec<u8>) {
    out.extend_from_slice(&(rows.len() as u32).to_ne_bytes());
    for (column, has_nulls) in columns.iter().zip(has_nulls) {
        out.push(u8::from(*has_nulls));
        if *has_nulls {
            pack_fixed(rows, out, |row| u8::from(!column.is_null(row)));
        }
        match column.values {
            Values::Text(texts) | Values::Json(texts) => {
                pack_variable(texts.value_offsets(), texts.value_data(), rows, out);
            }
            Values::Bytes(blobs) => pack_variable(blobs.value_offsets(), blobs.value_data(), rows, out),
            Values::Integer(all) | Values::Time(all) | Values::Timestamp(all) | Values::TimestampTz(all) => {
                pack_fixed(rows, out, |row| all[row]);
            }
            Values::Decimal { unscaled, .. } => pack_fixed(rows, out, |row| unscaled[row]),
            Values::Float(numbers) => pack_fixed(rows, out, |row| numbers[row]),
            Values::Date(days) => pack_fixed(rows, out, |row| days[row]),
            Values::Boolean(flags) => pack_fixed(rows, out, |row| u8::from(flags.values().value(row))),
        }
    }
}

fn pack_fixed<T: ArrowNativeType>(rows: &[u32], out: &mut Vec<u8>, mut value: impl FnMut(usize) -> T) {
    let start = out.len();
    out.resize(start + rows.len() * size_of::<T>(), 0);
    for (slot, row) in out[start..].chunks_exact_mut(size_of::<T>()).zip(rows) {
        slot.copy_from_slice(value(*row as usize).to_byte_slice());
    }
}

fn pack_variable(offsets: &[i32], bytes: &[u8], rows: &[u32], out: &mut Vec<u8>) {
    /// A short value is copied in one move of this size, and the next overwrites the excess.
    const MOVE_BYTES: usize = 48;
    let mut total = 0;
    pack_fixed(rows, out, |row| {
        let length = offsets[row + 1] - offsets[row];
        total += length as usize;
        length
    });
    let mut at = out.len();
    out.resize(at + total + MOVE_BYTES, 0);
    for row in rows.iter().map(|row| *row as usize) {
        let onward = &bytes[offsets[row] as usize..];
        let length = (offsets[row + 1] - offsets[row]) as usize;
        match (onward.first_chunk::<MOVE_BYTES>(), out[at..].first_chunk_mut()) {
            (Some(window), Some(target)) if length <= MOVE_BYTES => *target = *window,
            _ => out[at..at + length].copy_from_slice(&onward[..length]),
        }
        at += length;
    }
    out.truncate(at);
}

/// One column of the segments that have been read so far.
struct Unpacked {
    validity: NullBufferBuilder,
    offsets: Vec<i32>,
    values: MutableBuffer,
}

impl Unpacked {
    /// Gives nothing if `bytes` end early.
    fn add(&mut self, data_type: &DataType, rows: usize, bytes: &mut &[u8]) -> Option<()> {
        if *bytes.split_off_first()? == 0 {
            self.validity.append_n_non_nulls(rows);
        } else {
            let marks = bytes.split_off(..rows)?;
            self.validity.append_buffer(&BooleanBuffer::collect_bool(rows, |row| marks[row] != 0).into());
        }
        let value_bytes = match data_type {
            DataType::Utf8 | DataType::Binary => {
                let mut end = self.values.len() as i32;
                self.offsets.extend(bytes.split_off(..rows * 4)?.as_chunks().0.iter().map(|length| {
                    end = end.wrapping_add(i32::from_ne_bytes(*length));
                    end
                }));
                usize::try_from(end).ok()?.checked_sub(self.values.len())?
            }
            fixed => rows * fixed.primitive_width().unwrap_or(1),
        };
        self.values.extend_from_slice(bytes.split_off(..value_bytes)?);
        Some(())
    }

    fn finish(mut self, data_type: &DataType) -> Result<ArrayRef> {
        let rows = self.validity.len();
        let buffers = match data_type {
            DataType::Utf8 | DataType::Binary => vec![Buffer::from_vec(self.offsets), self.values.into()],
            DataType::Boolean => vec![BooleanBuffer::collect_bool(rows, |row| self.values[row] != 0).into_inner()],
            _ => vec![self.values.into()],
        };
        let data = ArrayData::builder(data_type.clone()).len(rows).nulls(self.validity.finish()).buffers(buffers);
        data.build().map(make_array).map_err(|_| damaged())
    }
}

/// `bytes` are whole segments, one after another.
pub fn unpack(schema: &SchemaRef, mut bytes: &[u8]) -> Result<RecordBatch> {
    let empty = |_| Unpacked { validity: NullBufferBuilder::new(0), offsets: vec![0], values: MutableBuffer::new(0) };
    let mut columns: Vec<_> = schema.fields().iter().map(empty).collect();
    while let Some((rows, rest)) = bytes.split_first_chunk() {
        bytes = rest;
        for (column, field) in columns.iter_mut().zip(schema.fields()) {
            column.add(field.data_type(), u32::from_ne_bytes(*rows) as usize, &mut bytes).ok_or_else(damaged)?;
        }
    }
    let arrays = columns.into_iter().zip(schema.fields()).map(|(column, field)| column.finish(field.data_type()));
    RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::transient("rows were damaged while they waited in runtime.spool_dir")
}
