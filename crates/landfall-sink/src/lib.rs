//! Destinations. Each one commits rows, rejects and a receipt together, or none of them; but for those that only send.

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
    Capabilities, Chunk, Commit, Design, Encoder, Journal, Origin, Refusal, Sink, SinkKind, Transaction, Undelivered,
};
pub use folder::{PartBytes, PartName, for_split};
use landfall_core::{Result, options::Section};
use landfall_store::Locator;
use schemars::JsonSchema;
use serde::Deserialize;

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
pub fn from_section(mut section: Section, locator: &Locator) -> Result<Arc<dyn Sink>> {
    let sink: Arc<dyn Sink> = match section.read::<Options>()?.r#type {
        Kind::Sqlite => Arc::new(sqlite::sink(&mut section, locator.base())?),
        Kind::Postgres => Arc::new(postgres::sink(&mut section)?),
        Kind::Parquet => Arc::new(parquet::sink(&mut section, locator)?),
        Kind::Jsonl => Arc::new(lines::sink(&mut section, locator, jsonl::Jsonl)?),
        Kind::Csv => Arc::new(csv::sink(&mut section, locator)?),
        Kind::Delta => Arc::new(delta::sink(&mut section, locator)?),
        #[cfg(feature = "kafka")]
        Kind::Kafka => Arc::new(kafka::sink(&mut section, locator)?),
        #[cfg(not(feature = "kafka"))]
        Kind::Kafka => return Err(section.invalid("type", "this binary lacks Kafka; build it with --features kafka")),
        Kind::Http => Arc::new(http::sink(&mut section, locator)?),
    };
    section.finish().map(|()| sink)
}
