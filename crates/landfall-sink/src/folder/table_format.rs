//! How a lake says which files make up a table.

use std::sync::Arc;

use async_trait::async_trait;
use landfall_core::{Column, Receipt, Result, TableSchema};

use super::{Format, Lake, Listing, PartKind, StoredPart, lake::staged_name};

pub enum TableFormat {
    /// A table is the parts in its folder.
    Folders,
    /// A table is the parts that its log lists. A part that is taken out stays on disk for readers of earlier
    /// versions, until those expire.
    Logged(Box<dyn TableLog>),
    /// There are no tables: each file is a part of a split, and belongs to whoever reads it.
    Split,
}

impl TableFormat {
    pub fn log(&self) -> Option<&dyn TableLog> {
        if let Self::Logged(log) = self { Some(&**log) } else { None }
    }

    /// The name under which the part at `index` of a receipt waits to be published.
    pub(super) fn staged_name(&self, index: usize, part: &str) -> String {
        if let Self::Split = self { index.to_string() } else { staged_name(part).to_owned() }
    }

    /// Picks the removed parts whose files are deleted too.
    pub(super) fn to_delete(&self, removed: &[String]) -> Vec<String> {
        removed.iter().filter(|part| self.log().is_none() || PartKind::of(part) == PartKind::Rejects).cloned().collect()
    }
}

/// A table format whose tables have versions, as Delta's do. It may keep them in the lake or in a catalog.
#[async_trait]
pub trait TableLog: Send + Sync {
    /// The format of the tables' parts.
    fn data_format(&self) -> &dyn Format;

    /// Tells whether the table exists, at less cost than a snapshot.
    async fn exists(&self, lake: &Lake, table: &str) -> Result<bool>;

    async fn snapshot(&self, lake: &Arc<Lake>, table: &str) -> Result<Arc<dyn TableSnapshot>>;

    /// Deletes the parts and the entries of the log that only expired versions need, and returns their number.
    async fn expire(&self, lake: &Lake, table: &str) -> Result<u64>;
}

/// One version of a table, or the fact that it has none yet. Its answers never change.
#[async_trait]
pub trait TableSnapshot: Send + Sync {
    fn exists(&self) -> bool;

    /// Lists the parts that hold the table's rows, whoever wrote them, by their paths from the lake's root.
    async fn parts(&self) -> Result<Listing>;

    /// The number of the last receipt that this sink has published in the table.
    async fn last_receipt(&self) -> Result<Option<u64>>;

    /// Refuses a schema that [`Self::commit`] could not write, since by then it would be too late. Returns the columns
    /// that the table does not have as `current` does, as after another program has restored an earlier version.
    async fn check_change(&self, current: Option<&TableSchema>, wanted: &TableSchema) -> Result<Vec<Column>>;

    /// Refuses a table whose rows must not be taken out.
    fn check_removal(&self) -> Result<()>;

    /// Lists the columns of `schema` that the table has with another type.
    fn retyped(&self, schema: &TableSchema) -> Vec<Column>;

    /// Makes the next version, and records the receipt's number in it. Returns `false`, with nothing changed, if this
    /// version is no longer the last.
    async fn commit(&self, update: &TableUpdate<'_>) -> Result<bool>;
}

/// What a receipt does to one version of a table.
pub struct TableUpdate<'a> {
    pub receipt: &'a Receipt,
    /// The table's schema from now on, if the receipt makes or alters it.
    pub schema: Option<&'a TableSchema>,
    /// These parts are in their places.
    pub added: Vec<StoredPart>,
    /// The snapshot lists each of these paths.
    pub removed: Vec<String>,
}
