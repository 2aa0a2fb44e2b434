//! Under `unpivot` a line gives many records, so a reject's reason says which heading its value stood under.

use std::collections::{HashMap, HashSet};

use landfall_core::{RawBatch, Reject, excerpt};

/// Adds to the reason of each reject that was a row of `batch` the value that it has in the column `name`.
pub(super) fn name_headings(name: &str, batch: &RawBatch<'_>, rejects: &mut [Reject]) {
    let Some(column) = batch.names.iter().position(|own| own == name).filter(|_| !rejects.is_empty()) else { return };
    let lines: HashSet<u64> = rejects.iter().map(|reject| reject.row).collect();
    let rows = batch.rows.iter().zip(batch.column(column)).filter(|(row, _)| lines.contains(&row.number));
    let headings: HashMap<_, _> = rows.map(|(row, cell)| ((row.number, batch.bytes(row.record)), cell)).collect();
    for reject in rejects {
        if let Some(cell) = headings.get(&(reject.row, reject.record.as_bytes())).copied() {
            reject.reason = format!("for {name} {}: {}", excerpt(batch.bytes(cell)), reject.reason);
        }
    }
}
