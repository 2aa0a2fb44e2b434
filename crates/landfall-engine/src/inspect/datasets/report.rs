//! Reports each dataset's schema and its history.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use landfall_core::{FileLayout, Result, TableSchema, Write};
use landfall_ledger::{Lane, Ledger, TableRoute};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::json_schema;
use crate::{config::Source, inspect::preview::PartColumn};

#[derive(Debug, Serialize, JsonSchema)]
pub struct DatasetReport {
    pub source: String,
    pub sink: String,
    pub table: String,
    pub write: Write,
    /// This many versions of files have records in the table.
    pub files: u64,
    pub rows: u64,
    /// This is the number of the last entry in `versions`.
    pub version: usize,
    pub columns: Vec<PartColumn>,
    pub partition_by: Vec<String>,
    /// The layouts say how each kind of file is read, unless a key says otherwise.
    pub layouts: Vec<FileLayout>,
    pub versions: Vec<SchemaVersion>,
    pub json_schema: Value,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SchemaVersion {
    /// Versions are numbered from 1.
    pub version: usize,
    pub at: DateTime<Utc>,
    pub receipt: u64,
    /// The changes are relative to the previous version.
    pub changes: Vec<String>,
    pub columns: Vec<PartColumn>,
}

impl DatasetReport {
    pub(crate) async fn all(ledger: &Ledger, sources: &[Arc<Source>]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for source in sources {
            for lane in source.lanes() {
                for route in ledger.routes(&lane).await? {
                    all.push(Self::read(ledger, &lane, &source.name, route).await?);
                }
            }
        }
        Ok(all)
    }

    pub(crate) async fn read(ledger: &Ledger, lane: &Lane, source: &str, route: TableRoute) -> Result<Self> {
        let mut versions = Vec::new();
        let mut last = TableSchema::default();
        for recorded in ledger.schema_history(&lane.sink, &route.table).await? {
            let changes = recorded.schema.changes_from(&last);
            // Receipts also record what is no change to the table, such as how its files write their dates.
            if !changes.is_empty() {
                let changes = if versions.is_empty() { Vec::new() } else { changes };
                let at = recorded.at;
                let receipt = recorded.receipt;
                let columns = PartColumn::all(&recorded.schema);
                versions.push(SchemaVersion { version: versions.len() + 1, at, receipt, changes, columns });
            }
            last = recorded.schema;
        }
        let layouts = ledger.layouts_of_table(lane, &route.table).await?;
        Ok(Self {
            layouts: layouts.into_iter().map(|known| known.layout).collect(),
            source: source.to_owned(),
            sink: lane.sink.clone(),
            write: route.write,
            files: route.files,
            rows: route.rows,
            version: versions.len(),
            columns: PartColumn::all(&last),
            versions,
            json_schema: json_schema::of_table(&route.table, &last),
            partition_by: last.partition_by,
            table: route.table,
        })
    }
}
