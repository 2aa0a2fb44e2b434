//! The work that keeps a lake's tables quick to read, however many loads they have had.

use async_trait::async_trait;
use landfall_core::{LoadId, Result};

use crate::TableTransaction;

/// Joins small parts of one table and of its error table.
#[derive(Clone, Copy)]
pub struct Compaction<'a> {
    pub table: &'a str,
    pub extent: Extent<'a>,
}

/// Which small parts a compaction joins.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// Those that have piled up in the folders of these parts.
    CrowdedBeside(&'a [String]),
    /// Those that have piled up in any folder.
    Crowded,
    /// Any two that can be joined, whatever that costs.
    All,
}

pub struct StagedCompaction {
    pub transaction: Box<dyn TableTransaction>,
    /// Whether it has all the parts that were there to join.
    pub is_whole: bool,
}

/// A compaction that has found its parts, and has not read them yet.
#[async_trait]
pub trait DueCompaction: Send {
    /// Stages the joining of as many parts as one receipt should name, unless there are none. The receipt must have the
    /// action [`Compact`](landfall_core::Action::Compact), list the table, and be committed with the same `seen`.
    async fn begin(self: Box<Self>, load: LoadId, seen: u64) -> Result<Option<StagedCompaction>>;
}

#[async_trait]
pub trait Upkeep: Send + Sync {
    /// Whether the config lets parts be joined without an operator asking for it.
    fn compacts_by_itself(&self) -> bool;

    /// Tells by the parts' sizes alone whether there may be some to join.
    async fn due<'a>(&'a self, compaction: Compaction<'a>) -> Result<Option<Box<dyn DueCompaction + 'a>>>;

    /// Deletes what only the table's expired versions need, and returns the number of those files.
    async fn expire(&self, table: &str) -> Result<u64>;
}
