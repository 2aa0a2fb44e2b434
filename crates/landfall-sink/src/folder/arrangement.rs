//! What makes a published file part of what a lake holds.

use std::sync::Arc;

use async_trait::async_trait;
use landfall_core::{Column, Receipt, Result, TableSchema};

use super::{Content, Lake, Listing, lake::staged_name};

pub enum Arrangement {
    /// It is in its table's folder.
    Folders,
    /// Its table's log lists it. One that is taken out stays on disk, for readers of earlier versions.
    Logged(Box<dyn TableLog>),
    /// There are no tables: it is a piece of a file that was split, and belongs to whoever reads it.
    Split,
}

impl Arrangement {
    pub fn log(&self) -> Option<&dyn TableLog> {
        if let Self::Logged(log) = self { Some(&**log) } else { None }
    }

    /// The name under which the part at `index` of a receipt waits to be published.
    pub(super) fn staged_name(&self, index: usize, part: &str) -> String {
        if let Self::Split = self { index.to_string() } else { staged_name(part).to_owned() }
    }

    /// Those of the parts that a receipt removes whose files go with them.
    pub(super) fn to_delete(&self, removed: &[String]) -> Vec<String> {
        removed.iter().filter(|part| self.log().is_none() || Content::of(part) == Content::Rejects).cloned().collect()
    }
}

#[async_trait]
pub trait TableLog: Send + Sync {
    async fn exists(&self, lake: &Lake, table: &str) -> Result<bool>;

    /// The parts that hold a table's rows, whoever wrote them, by their paths from the lake's root.
    async fn parts(&self, lake: &Lake, table: &str) -> Result<Listing>;

    /// Refuses what [`Self::publish`] could not do, since by then it would be too late. Returns the columns that the log
    /// does not have as `current` does, as after another program has restored an earlier version.
    async fn check_change(
        &self,
        lake: &Lake,
        table: &str,
        current: Option<&TableSchema>,
        wanted: &TableSchema,
    ) -> Result<Vec<Column>>;

    /// The same for the parts that a receipt is about to remove.
    async fn check_removal(&self, lake: &Lake, removed: &[String]) -> Result<()>;

    /// Called once the parts are in place, by anyone and any number of times.
    async fn publish(&self, lake: &Arc<Lake>, receipt: &Receipt) -> Result<()>;
}
