//! Which statements count in a merged table, where only the last of each key does.

use super::{Change, marks::Later};

/// The row that the table has for a key.
#[derive(Clone, Copy, Debug)]
pub struct StoredRow {
    /// Its file ranks above the one that is being loaded.
    pub is_newer: bool,
    /// It has none if the source has no `version_column`, or its value there is null.
    pub version: Option<i64>,
}

/// What a chunk does to a merged table. The deletes come first.
#[derive(Debug, Default)]
pub struct Winners {
    pub deletes: Vec<Change>,
    /// Those of one key are in their order, so the last one that the table takes stays.
    pub upserts: Vec<Change>,
    /// The number of changes that lost to no stored row or mark.
    pub count: u64,
}

/// What a change has to beat.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rivals {
    pub row: Option<StoredRow>,
    /// The marks of a merged table are all of deletes.
    pub marks: Later,
}

fn wins(change: &Change, Rivals { row, marks }: Rivals, has_versions: bool) -> bool {
    let beats_row = |row: StoredRow| match row.version {
        _ if !has_versions => !row.is_newer,
        Some(version) if row.is_newer => change.at > version,
        Some(version) => change.at >= version,
        None => true,
    };
    let beats_marks = !marks.is_overruled && (!has_versions || marks.next.is_none());
    beats_marks && row.is_none_or(beats_row)
}

/// `changes` are grouped by key, the earliest first, and each has its `rivals`.
pub fn winners(changes: &[Change], rivals: &[Rivals], has_versions: bool) -> Winners {
    let winning = changes.iter().zip(rivals).filter(|(change, rivals)| wins(change, **rivals, has_versions));
    let winning: Vec<Change> = winning.map(|(change, _)| *change).collect();
    let mut winners = Winners { count: winning.len() as u64, ..Winners::default() };
    for of_key in winning.chunk_by(|a, b| a.key == b.key) {
        let last_delete = of_key.iter().rposition(|change| change.values.is_none());
        winners.deletes.extend(last_delete.map(|place| of_key[place]));
        winners.upserts.extend(&of_key[last_delete.map_or(0, |place| place + 1)..]);
    }
    winners
}
