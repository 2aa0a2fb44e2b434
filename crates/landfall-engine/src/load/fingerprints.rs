//! Fingerprints of rows, which show whether a new version of a file repeats rows that have landed.
//!
//! A receipt keeps those of all of a small file's rows, and of a fair sample of a large one's. Every row of the next
//! version is looked up among them. A fingerprint is of a row's values and not of its text, since a file is often
//! corrected in a spreadsheet, which writes all of it again in its own way.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use landfall_core::{FileId, RawBatch};
use landfall_format::Part;
use landfall_ledger::LandedVersion;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

/// A version that repeats 1% of the rows of a larger file is missed once in 30,000 times.
pub(super) const SAMPLE_ROWS_MAX: usize = 1024;

/// The fingerprints of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint {
    /// This hash stays the same if the columns are put in another order.
    pub by_name: u64,
    /// This hash stays the same if a heading is changed or, in a document, a value around the records such as their
    /// count. Other records that name their own values have none.
    pub without_names: Option<u64>,
    /// What `by_name` would be without the columns that its table lacks so far.
    in_table: u64,
}

/// Letter case and punctuation do not count, so a heading and the name of its column mostly agree.
/// The hash is FNV-1a, which needs no copy of the name.
pub(super) fn name_hash(name: &str) -> u64 {
    let letters = name.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    let hashes = letters.map(|byte| u64::from(byte.to_ascii_lowercase()));
    hashes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ byte).wrapping_mul(0x100_0000_01b3))
}

impl Fingerprint {
    pub fn both(self) -> impl Iterator<Item = u64> {
        [self.by_name].into_iter().chain(self.without_names)
    }
}

/// Takes the fingerprints of the rows of one batch.
pub(super) struct Fingerprinter<'a> {
    batch: &'a RawBatch<'a>,
    /// The index and the hash of the name of each column that comes from the record, and whether its table has it.
    columns: Vec<(usize, u64, bool)>,
    has_header: bool,
    /// The part's rows have all the values around their records, and not only those that a user has chosen.
    has_values_around: bool,
    spelling: Vec<u8>,
}

impl<'a> Fingerprinter<'a> {
    /// The columns that come from the path are left out, since a file can be renamed.
    pub fn new(batch: &'a RawBatch<'a>, part: &Part) -> Self {
        let from_path = &part.path_names;
        let own = batch.names.iter().enumerate().filter(|(_, name)| !from_path.contains(name));
        let columns = own.map(|(index, name)| (index, name_hash(name), false)).collect();
        let is_all = |path: &Value| path == "*";
        let has_values_around = part.options.get("common_paths").is_some_and(|paths| match paths {
            Value::Array(paths) => paths.iter().any(is_all),
            Value::Object(paths) => paths.values().any(is_all),
            path => is_all(path),
        });
        Self { batch, columns, has_header: part.names.len() > from_path.len(), has_values_around, spelling: Vec::new() }
    }

    /// Lets a row be found that has only gained columns. `table` has the hashes of the names of those that it had.
    pub fn narrow_to(&mut self, table: &HashSet<u64>) {
        for (_, name, is_in_table) in &mut self.columns {
            *is_in_table = table.contains(name);
        }
    }

    /// A row without values has none.
    pub fn of(&mut self, row: usize) -> Option<Fingerprint> {
        let mut by_name = 0_u64;
        let mut by_position = 0_u64;
        let mut in_table = 0_u64;
        for (value, (index, name, is_in_table)) in self.value_hashes(row) {
            let named = xxh3_64_with_seed(&value, name);
            by_name = by_name.wrapping_add(named);
            in_table = in_table.wrapping_add(if is_in_table { named } else { 0 });
            by_position = by_position.wrapping_add(xxh3_64_with_seed(&value, index as u64));
        }
        let without_names = match self.has_values_around {
            true => Some(xxh3_64(self.batch.bytes(self.batch.rows[row].record))),
            false => self.has_header.then_some(by_position),
        };
        (by_name != 0).then_some(Fingerprint { by_name, without_names, in_table })
    }

    /// Only [`Fingerprint::by_name`], which is all that a sample keeps.
    fn by_name(&mut self, row: usize) -> Option<u64> {
        let named = self.value_hashes(row).map(|(value, (_, name, _))| xxh3_64_with_seed(&value, name));
        Some(named.fold(0, u64::wrapping_add)).filter(|sum| *sum != 0)
    }

    /// The hash of each value that a row has, with its column.
    fn value_hashes(&mut self, row: usize) -> impl Iterator<Item = ([u8; 8], (usize, u64, bool))> {
        let Self { batch, columns, spelling, .. } = self;
        let cells = &batch.cells[row * batch.names.len()..];
        columns.iter().filter_map(move |column| {
            let value = batch.bytes(cells[column.0]).trim_ascii();
            if value.is_empty() {
                return None;
            }
            respell(value, spelling);
            Some((xxh3_64(spelling).to_le_bytes(), *column))
        })
    }
}

/// Writes a value so that its usual spellings come out the same. Receipts depend on this, so it can never change.
fn respell(value: &[u8], spelling: &mut Vec<u8>) {
    spelling.clear();
    let unsigned = value.strip_prefix(b"-").or(value.strip_prefix(b"+")).unwrap_or(value);
    let mut groups = unsigned.split(|byte| !byte.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    let mark = unsigned.get(first.len());
    match (mark, groups.next(), groups.next()) {
        (None, ..) if !first.is_empty() => respell_number(value, first, &[], spelling),
        (Some(b'.' | b','), Some(fraction), None) => respell_number(value, first, fraction, spelling),
        (Some(mark @ (b'-' | b'.' | b'/')), Some(second), Some(third))
            if groups.next().is_none() && unsigned[first.len() + 1 + second.len()] == *mark =>
        {
            let is_month = |digits| matches!(without_leading_zeros(digits), [_] | [b'1', b'0'..=b'2']);
            let year_month_day = match mark {
                _ if third.len() != 4 => [first, second, third],
                b'/' if is_month(first) => [third, first, second],
                _ => [third, second, first],
            };
            for digits in year_month_day {
                spelling.extend(without_leading_zeros(digits));
                spelling.push(b'-');
            }
        }
        _ => spelling.extend(value.iter().map(u8::to_ascii_lowercase)),
    }
}

fn respell_number(value: &[u8], whole: &[u8], fraction: &[u8], spelling: &mut Vec<u8>) {
    let digits = fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1);
    spelling.extend(value.first().filter(|sign| **sign == b'-'));
    spelling.extend(without_leading_zeros(whole));
    spelling.push(b'.');
    spelling.extend(&fraction[..digits]);
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|digit| **digit == b'0').count()..]
}

/// The rows of a file whose text has the lowest hashes. Which those are does not depend on the order in which the
/// workers add them.
#[derive(Default)]
pub(super) struct Sample(Mutex<BTreeMap<u64, u64>>);

impl Sample {
    /// No row whose hash is this or more can get into the sample.
    pub fn bound(&self) -> u64 {
        let kept = self.lock();
        kept.last_key_value().filter(|_| kept.len() == SAMPLE_ROWS_MAX).map_or(u64::MAX, |(hash, _)| *hash)
    }

    /// Offers rows, each given by its index and the hash of its text.
    pub fn offer(&self, rows: impl Iterator<Item = (usize, u64)>, fingerprinter: &mut Fingerprinter<'_>) {
        let bound = self.bound();
        let chosen = rows.filter(|(_, hash)| *hash < bound);
        let chosen: Vec<_> = chosen.filter_map(|(row, hash)| Some((hash, fingerprinter.by_name(row)?))).collect();
        let mut kept = self.lock();
        kept.extend(chosen);
        while kept.len() > SAMPLE_ROWS_MAX {
            kept.pop_last();
        }
    }

    /// `ends` are the first and the last row, where files that overlap in time meet.
    pub fn for_receipt(&self, ends: impl Iterator<Item = Fingerprint>) -> String {
        let mut fingerprints: Vec<u64> =
            self.lock().values().copied().chain(ends.flat_map(Fingerprint::both)).collect();
        fingerprints.sort_unstable();
        fingerprints.dedup();
        BASE64_STANDARD_NO_PAD.encode(fingerprints.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The fingerprints in the sample of a receipt.
pub(super) fn sampled(sample: &str) -> Vec<u64> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(sample).unwrap_or_default();
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// What is known of the rows that a file must not repeat.
#[derive(Debug, Default)]
pub(super) struct KnownRows {
    fingerprints: HashMap<u64, FileId>,
    /// A receipt of format 1 has only the digest of a file's last record.
    last_records: HashMap<u128, FileId>,
}

impl KnownRows {
    pub fn add(&mut self, version: &LandedVersion, sample: Option<&String>) {
        self.fingerprints.extend(sample.into_iter().flat_map(|it| sampled(it)).map(|print| (print, version.id)));
        if version.content.first_record.is_none()
            && let Ok(digest) = u128::from_str_radix(&version.content.last_record, 16)
        {
            self.last_records.insert(digest, version.id);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty() && self.last_records.is_empty()
    }

    /// The version that has landed this row.
    pub fn find(&self, row: usize, fingerprinter: &mut Fingerprinter<'_>) -> Option<FileId> {
        let batch = fingerprinter.batch;
        let row_prints = fingerprinter.of(row)?;
        let narrowed = Some(row_prints.in_table).filter(|print| ![0, row_prints.by_name].contains(print));
        let found = row_prints.both().chain(narrowed).find_map(|print| self.fingerprints.get(&print));
        if found.is_some() || self.last_records.is_empty() {
            return found.copied();
        }
        self.last_records.get(&xxh3_128(batch.bytes(batch.rows[row].record))).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelt(value: &str) -> Vec<u8> {
        let mut spelling = Vec::new();
        respell(value.as_bytes(), &mut spelling);
        spelling
    }

    #[test]
    fn the_spellings_of_one_value_agree_and_those_of_different_values_do_not() {
        let values: [&[&str]; 11] = [
            &["1234.50", "1234.5", "+01234,500"],
            &["-1234.5"],
            &["12345"],
            &["100", "100.00"],
            &["1"],
            &["2026-01-05", "1/5/2026", "05.01.2026", "2026/01/05"],
            &["2026-05-01"],
            &["2026-01-25", "25/01/2026", "01/25/2026"],
            &["TRUE", "true"],
            &["1.2.3.4"],
            &["-"],
        ];
        for (index, spellings) in values.iter().enumerate() {
            for (other_index, others) in values.iter().enumerate() {
                for spelling in *spellings {
                    assert_eq!(respelt(spelling) == respelt(others[0]), index == other_index, "{spelling} {others:?}");
                }
            }
        }
    }
}
