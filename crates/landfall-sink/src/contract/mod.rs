//! What the engine asks of a sink.
//!
//! There are three kinds, and each numbers its changes in a [`ReceiptLog`](crate::ReceiptLog).
//!
//! | Kind | Takes | Its receipts are kept | A new one implements |
//! |---|---|---|---|
//! | [`TableSink`] | Rows, which can be counted and taken out | With the rows | That trait, or a dialect of `sql/`, or a format of `folder/` |
//! | [`StreamSink`] | Rows, which it sends on | In the state database | A transport of `stream/` |
//! | [`FileSink`] | The parts of a split, which are then another program's | With the parts | Nothing: it writes to any place |

mod checkpoints;
mod plan;
mod rows;
mod tables;
mod upkeep;

use std::{path::Path, sync::Arc};

use landfall_core::{Result, TableSchema};

pub use self::{
    checkpoints::{CheckpointStore, LATEST_CHECKPOINT},
    plan::{BeginError, ChangeRules, ChildTable, Plan, Removal, TableChange, WriteMode},
    rows::{Chunk, Encoder, Refusal},
    tables::{
        Abilities, Capabilities, ConnectionPool, Design, OwnerDdl, RowQueries, ScratchSpace, StagingArea, TableSink,
        TableTransaction,
    },
    upkeep::{Compaction, DueCompaction, Extent, StagedCompaction, Upkeep},
};
use crate::{FileSink, StreamSink};

/// A destination. Making one touches nothing. Every method may be called at any time, and connects if it must.
#[derive(Clone)]
pub enum Sink {
    Tables(Arc<dyn TableSink>),
    Stream(Arc<StreamSink>),
    Files(Arc<FileSink>),
}

impl Sink {
    /// The sink's type and address, with no credentials.
    pub fn location(&self) -> String {
        match self {
            Self::Tables(sink) => sink.location(),
            Self::Stream(sink) => sink.location(),
            Self::Files(sink) => sink.location(),
        }
    }

    /// The database file or the root folder, if it is on this machine. Scans keep away from it.
    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::Tables(sink) => sink.local_path(),
            Self::Stream(_) => None,
            Self::Files(sink) => sink.local_path(),
        }
    }

    /// The sink, if its rows can be counted and taken out.
    pub fn tables(&self) -> Option<&dyn TableSink> {
        match self {
            Self::Tables(sink) => Some(&**sink),
            Self::Stream(_) | Self::Files(_) => None,
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        self.tables().map_or_else(Capabilities::default, TableSink::capabilities)
    }

    pub fn abilities(&self) -> Abilities<'_> {
        match self {
            Self::Tables(sink) => sink.abilities(),
            Self::Stream(_) => Abilities::default(),
            Self::Files(sink) => Abilities { staging: Some(sink.staging()), ..Abilities::default() },
        }
    }

    /// Tests that the sink can be reached and written to, and leaves nothing behind.
    pub async fn probe(&self) -> Result<()> {
        match self {
            Self::Tables(sink) => sink.probe().await,
            Self::Stream(sink) => sink.probe().await,
            Self::Files(sink) => sink.probe().await,
        }
    }

    /// The schema that the next rows of `table` must fit, if it has one. `recorded` is its schema by the receipts.
    pub async fn describe(&self, table: &str, recorded: Option<&TableSchema>) -> Result<Option<TableSchema>> {
        match self {
            Self::Tables(sink) => sink.describe(table, recorded).await,
            Self::Stream(sink) => sink.check_table(table).map(|()| recorded.cloned()),
            Self::Files(_) => Ok(None),
        }
    }

    /// Closes the connections that the sink keeps, in good order.
    pub async fn close(&self) {
        if let Some(pool) = self.abilities().pool {
            pool.close().await;
        }
    }
}
