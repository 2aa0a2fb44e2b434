//! Reads Avro object container files straight from the stream.
//!
//! No memory is reserved for a length or a count that the file claims until it has been checked against the limits.

mod columns;
mod container;
mod datum;
mod schema;
mod structure;
#[cfg(test)]
mod tests;
mod wire;

use std::{
    fmt::Display,
    io::{BufRead, BufReader},
    sync::Arc,
};

use landfall_core::{Error, Result, options::ConfigResult};
use serde::Deserialize;
use serde_json::Map;

use self::{columns::Columns, container::Header, datum::Datums, schema::Schema};
use crate::{
    contract::Decoder,
    input::{Context, Head, Input},
    kind::{FileFormat, Kind},
    producer::{self, Output},
    typed::{self, Budget, Field, FlatRows, Records, Table},
};

pub(crate) const KIND: Kind<Avro> = Kind { name: "avro", modes: &[], configure };

/// Avro has no keys of its own.
#[derive(Debug, Deserialize)]
pub(crate) struct Avro {}

fn configure(settings: Avro, _: &Context) -> ConfigResult<Arc<dyn FileFormat>> {
    Ok(Arc::new(settings))
}

impl FileFormat for Avro {
    fn is_text(&self) -> bool {
        false
    }

    fn claims(&self, head: &Head<'_>) -> bool {
        head.bytes.starts_with(container::SIGNATURE)
    }

    fn open(&self, input: Input) -> Result<Box<dyn Decoder>> {
        if !input.content.head().starts_with(container::SIGNATURE) {
            return Err(typed::is_not("an Avro container file", input.content.head()));
        }
        let budget = Budget::of(&input);
        producer::spawn(move |output| read(&mut BufReader::with_capacity(64 << 10, input.content), budget, output))
    }
}

fn read(input: &mut impl BufRead, budget: Budget, output: &mut Output) -> Result<()> {
    let header = Header::read(input, &budget.limits)?;
    let schema = Schema::parse(&header.schema)?;
    schema.notices.iter().for_each(|notice| output.notice(notice));
    let columns = schema.columns();
    let mut nodes_left = structure::NODES_MAX;
    let fields = columns
        .iter()
        .map(|(name, id)| Field { name: name.clone(), structure: schema.structure(*id, 0, &mut nodes_left) });
    let options = Map::from_iter([("type".into(), KIND.name.into())]);
    let table = Table::new(fields.collect(), options, header.calendars, budget, output);
    let ids: Vec<_> = columns.iter().map(|(_, id)| *id).collect();
    // Records of nulls take no room in the file, however many there are.
    let cells = |count: u64| count.saturating_mul(ids.len() as u64);
    let mut bytes = Vec::new();
    if let Some((mut columns, scalars)) = Columns::of(&schema, &ids) {
        let mut rows = FlatRows::new(table, scalars)?;
        header.each_block(input, &budget.limits, |count, block| {
            rows.budget.check(cells(count))?;
            let mut datums = Datums { schema: &schema, input: block, bytes: &mut bytes };
            (0..count).try_for_each(|_| columns.add_record(&mut datums, &mut rows, output))
        })?;
        columns.send(&mut rows, output)?;
        return rows.finish(output);
    }
    let mut records = Records::new(&table, 1, output)?;
    header.each_block(input, &budget.limits, |count, block| {
        records.budget.check(cells(count))?;
        let mut datums = Datums { schema: &schema, input: block, bytes: &mut bytes };
        (0..count).try_for_each(|_| {
            ids.iter().try_for_each(|id| records.cell(|records| datums.write(*id, records)))?;
            records.end_row()
        })
    })?;
    records.finish()
}

fn damaged(problem: impl Display) -> Error {
    typed::damaged("Avro", problem)
}
