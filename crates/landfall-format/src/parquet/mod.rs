//! Reads Parquet files a row group at a time.
//!
//! The library decodes pages and puts nested values together. It is shown a schema whose leaves have no logical types,
//! and so hands over each value as it is stored. Left to itself it would wrap an INT96 around outside the years 1677
//! to 2262, drop the months of an interval, and fail a whole batch for one string that is not UTF-8.

mod batches;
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
use parquet::arrow::parquet_to_arrow_schema;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Map;

use self::{
    batches::{Batches, Sizes, total},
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
    typed::{self, Budget, Calendars, Field, FlatRows, Records, Scalar, Table},
};

pub(crate) const KIND: Kind<Parquet> = Kind { name: "parquet", modes: &[], configure };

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
        producer::spawn(move |output| input.read_as_file(|file| options.read(file, &memory, budget, output)))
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
        let table = Table::new(fields, Map::from_iter(options), Calendars::of(value_of), budget, output);
        let groups = if nodes.is_empty() { &[][..] } else { groups };
        let batches = Batches { file, metadata: &metadata, groups, indexes: &indexes, budget };
        let nodes: Vec<_> = indexes.iter().map(|_| Node::Leaf(Scalar::Integer)).chain(nodes).collect();

        let scalars: Option<Vec<_>> = nodes.iter().map(Node::scalar).collect();
        if let Some(scalars) = scalars {
            let mut rows = FlatRows::new(table, scalars)?;
            batches.each_gathered(|columns, stored_row_bytes| rows.send(columns, stored_row_bytes, output))?;
            return rows.finish(output);
        }
        let mut records = Records::new(&table, 1, output)?;
        batches.each(|columns, _| {
            (0..columns.first().map_or(0, |first| first.len())).try_for_each(|row| {
                for (node, array) in nodes.iter().zip(&columns) {
                    records.cell(|records| node.write(array, row, records))?;
                }
                records.end_row()
            })
        })?;
        records.finish()
    }
}

fn damaged(problem: impl Display) -> Error {
    typed::damaged(
        "Parquet",
        problem.to_string().replace("Parquet argument error: ", "").replace("Parquet error: ", ""),
    )
}
