//! The checks at the end of a run. What the sink should hold is taken from the sender alone.

use std::collections::BTreeMap;

use landfall_core::{FileId, Stored};
use landfall_ledger::{FileFilter, FileState, Lane, Ledger};

use super::{sender::Sender, sink::MemorySink, store::Store};

/// What a run has got wrong.
pub type Violation = String;

/// Checks that each record which the sender meant is in the sink once, that no other is, and that each shape has one table.
pub fn check_sink(store: &Store, sender: &Sender) -> Result<(), Violation> {
    let mut counts = BTreeMap::new();
    for entry in store.tables.values().flat_map(|table| table.entries()) {
        *counts.entry(&entry.record).or_insert(0) += 1;
    }
    for record in sender.meant() {
        match counts.remove(record) {
            Some(1) => {}
            Some(count) => return Err(format!("the sink has a record {count} times: {record:?}")),
            None => return Err(format!("the sink lacks a record: {record:?}")),
        }
    }
    if let Some(record) = counts.keys().next() {
        return Err(format!("the sink has a record that was replaced or never sent: {record:?}"));
    }
    let mut by_first_column = BTreeMap::new();
    for (name, table) in &store.tables {
        if let Some(other) = by_first_column.insert(&table.schema.columns[0].name, name) {
            return Err(format!("the sink has one shape in both {other} and {name}"));
        }
    }
    Ok(())
}

/// Checks that the ledger has every file as finished, and counts just what the sink holds.
pub async fn check_ledger(ledger: &Ledger, lane: &Lane, sink: &MemorySink, sender: &Sender) -> Result<(), Violation> {
    let files = ledger.files(lane, &FileFilter::default(), None).await.unwrap();
    let routes = ledger.routes(lane).await.unwrap();
    let cursor = ledger.last_receipt(&lane.sink).await.unwrap();
    let store = sink.store();

    if let Some(file) = files.iter().find(|file| file.state.is_unfinished() || file.state == FileState::Failed) {
        return Err(format!("the ledger has {} as {}: {:?}", file.version.path, file.state, file.error));
    }
    for name in sender.names() {
        if !files.iter().any(|file| file.version.path == name && file.is_latest) {
            return Err(format!("the ledger does not know that {name} is there"));
        }
    }
    agree("the last receipt", cursor, store.receipts.last().map(|receipt| (receipt.number, receipt.load)))?;

    let loaded = files.iter().filter(|file| file.state == FileState::Loaded);
    let indexed: BTreeMap<FileId, Stored> =
        loaded.map(|file| (file.id, Stored { rows: file.counts.loaded, rejects: file.counts.rejected })).collect();
    agree("the files' records", indexed, store.tables.values().flat_map(|table| table.count_files()).collect())?;

    let indexed: BTreeMap<&str, u64> = routes.iter().map(|route| (&*route.table, route.rows)).collect();
    let held = store.tables.iter().map(|(name, table)| (&**name, table.count_files().values().map(|it| it.rows).sum()));
    agree("the tables' rows", indexed, held.collect())
}

fn agree<T: PartialEq + std::fmt::Debug>(subject: &str, in_ledger: T, in_sink: T) -> Result<(), Violation> {
    if in_ledger == in_sink {
        return Ok(());
    }
    Err(format!("on {subject}, the ledger says {in_ledger:?} and the sink {in_sink:?}"))
}
