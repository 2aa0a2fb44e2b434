//! Destinations. `contract/` says what the engine asks of them, and `receipt_log.rs` why a change lands once.

mod bookkeeping;
mod contract;
mod csv;
mod delta;
mod folder;
mod http;
mod jsonl;
#[cfg(feature = "kafka")]
mod kafka;
mod lines;
mod local;
mod parquet;
mod postgres;
pub mod receipt_log;
mod sql;
mod sqlite;
mod stream;
#[cfg(test)]
mod suite;
mod table;

use std::sync::Arc;

pub use contract::{
    Abilities, BeginError, Capabilities, Chunk, ConnectionPool, Design, Encoder, OwnerDdl, Plan, Refusal, Removal,
    RowQueries, Sink, StagingArea, TableChange, TableSink, TableTransaction, WriteMode,
};
pub use folder::{FileSink, FileTransaction, PartBytes, PartName};
use landfall_core::{Result, options::Section};
use landfall_store::Locator;
pub use receipt_log::{Commit, ReceiptLog};
use schemars::JsonSchema;
use serde::Deserialize;
pub use stream::{MessageEncoder, Origin, Outbox, StreamSink, Undelivered};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Sqlite,
    Postgres,
    Parquet,
    Jsonl,
    Csv,
    Delta,
    Kafka,
    Http,
}

#[derive(Deserialize, JsonSchema)]
struct Options {
    r#type: Kind,
}

/// The sink that a section of the config describes.
///
/// It touches neither disk nor network, and needs no runtime.
pub fn from_section(mut section: Section, locator: &Locator) -> Result<Sink> {
    let sink = match section.read::<Options>()?.r#type {
        Kind::Sqlite => Sink::Tables(Arc::new(sqlite::sink(&mut section, locator.base())?)),
        Kind::Postgres => Sink::Tables(Arc::new(postgres::sink(&mut section)?)),
        Kind::Parquet => Sink::Tables(Arc::new(parquet::sink(&mut section, locator)?)),
        Kind::Jsonl => Sink::Tables(Arc::new(lines::sink(&mut section, locator, jsonl::Jsonl)?)),
        Kind::Csv => Sink::Tables(Arc::new(csv::sink(&mut section, locator)?)),
        Kind::Delta => Sink::Tables(Arc::new(delta::sink(&mut section, locator)?)),
        #[cfg(feature = "kafka")]
        Kind::Kafka => Sink::Stream(Arc::new(kafka::sink(&mut section, locator)?)),
        #[cfg(not(feature = "kafka"))]
        Kind::Kafka => return Err(section.invalid("type", "this binary lacks Kafka; build it with --features kafka")),
        Kind::Http => Sink::Stream(Arc::new(http::sink(&mut section, locator)?)),
    };
    section.finish().map(|()| sink)
}
