//! Which columns a file fills, and which of those that its feed is expected to have it lacks.
//!
//! A column is expected once enough records in a row have had it. One that has been absent takes far longer to be
//! expected again, so a column that comes and goes is told of once.

use std::collections::{BTreeMap, HashMap};

use landfall_core::FeedColumns;
use landfall_format::Part;
use landfall_shape::recipe::Converted;

use super::convert::BoundFile;

/// A file with a header counts for this many records, and no other file for more.
const RECORDS_PER_FILE: u64 = 100;
/// A new column must be in this many records. Without a header, a few records may all have an optional key by chance.
const RECORDS_AT_FIRST: u64 = 20;
/// An update may have only the columns that it changes, so it takes several files to show that a feed sends whole rows.
const RECORDS_AT_FIRST_IN_UPDATES: u64 = 5 * RECORDS_PER_FILE;
const RECORDS_AFTER_ABSENCE: u64 = 10 * RECORDS_PER_FILE;

/// What some rows of one part have. Rows that delete need only their keys, and so show nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct PartFill {
    rows: u64,
    deletes: u64,
    /// Records without a header name their own columns. Then this has the number of values in each column that has any.
    values: Option<BTreeMap<usize, u64>>,
}

impl PartFill {
    pub fn see(&mut self, part: &Part, Converted { shaped, deletes, .. }: &Converted) {
        self.deletes += deletes.len() as u64;
        if !part.names.is_empty() {
            return;
        }
        let values = self.values.get_or_insert_default();
        for (column, array) in shaped.batch.columns().iter().enumerate() {
            let count = array.len() - array.null_count();
            if count > 0 {
                let in_deletes = deletes.iter().filter(|row| array.is_valid(**row)).count();
                *values.entry(column).or_default() += (count - in_deletes) as u64;
            }
        }
    }
}

/// What each of a file's bound parts has.
#[derive(Clone, Debug, Default)]
pub(super) struct Filled(BTreeMap<usize, PartFill>);

impl Filled {
    /// Adds a block of the part `bound`, of which `rows` were loaded.
    pub fn add(&mut self, bound: usize, rows: u64, block: PartFill) {
        let part = self.0.entry(bound).or_default();
        part.rows += rows;
        part.deletes += block.deletes;
        if let Some(values) = block.values {
            let all = part.values.get_or_insert_default();
            values.into_iter().for_each(|(column, count)| *all.entry(column).or_default() += count);
        }
    }

    pub fn columns_for<'f>(&self, table: &str, file: &'f BoundFile) -> FilledColumns<'f> {
        let mut filled = FilledColumns { rows: 0, has_header: true, counts: HashMap::new() };
        for (bound, part) in self.0.iter().filter(|(bound, _)| file.parts[**bound].table == table) {
            let conversion = &file.parts[*bound].conversion;
            let rows = part.rows.saturating_sub(part.deletes);
            let counts: Vec<(usize, u64)> = match &part.values {
                Some(values) => values.iter().map(|(column, count)| (*column, *count)).collect(),
                None => conversion.filled_columns().into_iter().map(|column| (column, rows)).collect(),
            };
            filled.rows += rows;
            filled.has_header &= part.values.is_none();
            for (column, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
                // The audit columns stand after these.
                if let Some(column) = conversion.record_columns().get(column) {
                    *filled.counts.entry(column.name.as_str()).or_default() += count;
                }
            }
        }
        filled
    }
}

/// The columns that one file fills in one table, each with the number of its rows that have it.
pub(super) struct FilledColumns<'a> {
    rows: u64,
    has_header: bool,
    counts: HashMap<&'a str, u64>,
}

#[derive(Default)]
pub(super) struct Update {
    pub has_changed: bool,
    /// The file lacks these columns, which were expected.
    pub missing: Vec<String>,
}

impl FilledColumns<'_> {
    /// Takes the file into what is known of its feed's `columns`.
    pub fn update(&self, columns: &mut FeedColumns, may_be_partial: bool) -> Update {
        let mut update = Update::default();
        if self.rows == 0 {
            return update;
        }
        let at_first = if may_be_partial { RECORDS_AT_FIRST_IN_UPDATES } else { RECORDS_AT_FIRST };
        for name in self.counts.keys() {
            if !columns.contains_key(*name) {
                columns.insert((*name).to_owned(), at_first);
                update.has_changed = true;
            }
        }
        let records = if self.has_header { RECORDS_PER_FILE } else { self.rows.min(RECORDS_PER_FILE) };
        for (name, awaited) in columns {
            let count = self.counts.get(name.as_str()).copied().unwrap_or(0);
            if count == 0 && *awaited == 0 {
                update.missing.push(name.clone());
            }
            let after = if count < self.rows { RECORDS_AFTER_ABSENCE } else { awaited.saturating_sub(records) };
            update.has_changed |= std::mem::replace(awaited, after) != after;
        }
        update
    }
}
