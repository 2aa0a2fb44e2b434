//! Reads Parquet files from a spool, a row group at a time.
//!
//! The library decodes pages and puts nested values together. It is shown a schema whose leaves have no logical types,
//! and so hands over each value as it is stored. Left to itself it would wrap an INT96 around outside the years 1677
//! to 2262, drop the months of an interval, and fail a whole batch for one string that is not UTF-8.

mod footer;
mod leaves;
mod pandas;
#[cfg(test)]
mod tests;
mod thrift;
mod tree;

use std::{fmt::Display, fs::File, sync::Arc};

use arrow_schema::Schema;
use landfall_core::{Error, Result, options::ConfigResult};
use parquet::{
    arrow::{arrow_reader::ParquetRecordBatchReaderBuilder, parquet_to_arrow_schema},
    file::metadata::RowGroupMetaData,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Map;

use self::{
    footer::Footer,
    pandas::{Dtype, Frame},
    tree::Node,
};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    memory::Memory,
    producer::{self, Output},
    typed::{self, Budget, Calendars, Field, Records, Scalar, Stored},
};

pub(crate) const KIND: Kind<Parquet> = Kind { name: "parquet", modes: &[], configure };

/// The library decodes this much at a time, judged by a row group's average row.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_ROWS_MAX: u64 = 1024;
/// A decoded value takes this much besides its bytes, null or not.
const VALUE_BYTES: u64 = 16;

/// The keys of Parquet, which need no checking and so are the format itself.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Parquet {
    binary_as_text: bool,
    pandas_types: Option<bool>,
}

fn configure(settings: Parquet, _: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(settings))
}

impl FileFormat for Parquet {
    fn is_text(&self) -> bool {
        false
    }

    fn claims(&self, head: &Head<'_>) -> bool {
        // Text can begin with the same letters. It does not go on with Thrift, or the length of an encrypted page.
        let is_binary = matches!(head.bytes, [_, _, _, _, 0x15 | 0x1C, ..] | [_, _, _, _, _, _, _, 0, ..]);
        footer::has_signature(head.bytes) && is_binary || head.bytes.starts_with(b"PAR1") && head.extension == "parquet"
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        if !footer::has_signature(input.content.head()) {
            return Err(typed::is_not("a Parquet file", input.content.head()));
        }
        let options = *self;
        let budget = Budget::of(&input);
        let memory = Arc::clone(&input.memory);
        producer::spawn(move |output| options.read(&input.into_spool()?.into_file()?, &memory, budget, output))
    }
}

impl Parquet {
    fn read(self, file: &File, memory: &Memory, budget: Budget, output: &mut Output) -> Result<()> {
        let Footer { schema, metadata } = Footer::read(file, &budget.limits)?;
        let groups = metadata.metadata().row_groups();
        budget.check(total(groups.iter().map(|group| Sizes::of(group).least_text_bytes())))?;

        let pairs = metadata.metadata().file_metadata().key_value_metadata();
        let value_of = |key: &str| Some(pairs?.iter().find(|pair| pair.key == key)?.value.as_deref().unwrap_or(""));
        let arrow = parquet_to_arrow_schema(&schema, pairs).unwrap_or_else(|_| Schema::empty());
        let frame = Frame::new(value_of("pandas"), &arrow);
        let indexes = frame.range_indexes(total(groups.iter().map(|group| Sizes::of(group).rows)), output);
        let mut dtypes = frame.dtypes();
        let pandas_types = pandas::applies_dtypes(self.pandas_types, &dtypes, memory, output);
        if !pandas_types {
            dtypes.clear();
        }

        let mut scalars = leaves::scalars(&schema, &arrow, &dtypes, self.binary_as_text, output).into_iter();
        let mut nodes = Vec::new();
        let mut fields: Vec<_> = indexes
            .iter()
            .map(|index| Field { name: index.name.clone(), structure: Some(Scalar::Integer.structure()) })
            .collect();
        for field in metadata.schema().fields() {
            let mut node = Node::column(field.data_type(), &mut scalars)?;
            if let Some(Dtype::Interval(brackets)) = dtypes.get(field.name()) {
                node = node.into_interval(*brackets);
            }
            fields.push(Field { name: field.name().clone(), structure: Some(node.structure()) });
            nodes.push(node);
        }
        let options = [
            ("type".into(), KIND.name.into()),
            ("binary_as_text".into(), self.binary_as_text.into()),
            (pandas::TYPES_KEY.into(), pandas_types.into()),
        ];
        let mut records = Records::new(fields, Map::from_iter(options), Calendars::of(value_of), budget, output)?;

        let mut rows_done = 0;
        let groups_to_read = if nodes.is_empty() { &[][..] } else { groups };
        for (index, group) in groups_to_read.iter().enumerate() {
            let sizes = Sizes::of(group);
            records.make_room((sizes.values / sizes.rows.max(1)).try_into().unwrap_or(usize::MAX))?;
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
                file.try_clone().map_err(Error::transient)?,
                metadata.clone(),
            );
            let in_group = |problem: &dyn Display| damaged(format!("row group {}: {problem}", index + 1));
            let reader = reader.with_row_groups(vec![index]).with_batch_size(sizes.batch_rows());
            let mut rows = 0;
            // A group with no rows may have no pages to look for.
            for batch in (sizes.values > 0).then(|| reader.build()).transpose().map_err(damaged)?.into_iter().flatten()
            {
                let batch = batch.map_err(|error| in_group(&error))?;
                for row in 0..batch.num_rows() {
                    for range in &indexes {
                        records
                            .cell(|records| records.value(Scalar::Integer, Stored::Integer(range.value(rows_done))))?;
                    }
                    for (node, array) in nodes.iter().zip(batch.columns()) {
                        records.cell(|records| node.write(array, row, records))?;
                    }
                    records.end_row()?;
                    rows_done += 1;
                }
                rows += batch.num_rows() as u64;
            }
            if rows != sizes.rows {
                return Err(in_group(&format!("it has {rows} rows, and should have {}", sizes.rows)));
            }
        }
        records.finish()
    }
}

/// What the footer says of a row group.
struct Sizes {
    rows: u64,
    /// The count of values includes nulls.
    values: u64,
    uncompressed_bytes: u64,
}

impl Sizes {
    fn of(group: &RowGroupMetaData) -> Self {
        Self {
            rows: group.num_rows().unsigned_abs(),
            values: total(group.columns().iter().map(|chunk| chunk.num_values().unsigned_abs())),
            uncompressed_bytes: total(group.columns().iter().map(|chunk| chunk.uncompressed_size().unsigned_abs())),
        }
    }

    /// Estimates the least text that the values make, to refuse at once a file that would pass a limit later.
    fn least_text_bytes(&self) -> u64 {
        self.values.max(self.uncompressed_bytes)
    }

    fn batch_rows(&self) -> usize {
        let bytes = total([self.uncompressed_bytes, self.values.saturating_mul(VALUE_BYTES)]);
        (BATCH_BYTES / (bytes / self.rows.max(1)).max(1)).clamp(1, BATCH_ROWS_MAX) as usize
    }
}

fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

fn damaged(problem: impl Display) -> Error {
    typed::damaged(
        "Parquet",
        problem.to_string().replace("Parquet argument error: ", "").replace("Parquet error: ", ""),
    )
}
