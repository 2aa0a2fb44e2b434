//! What is noted of records as they are decoded, to check a load's counts and to compare the next version with.

use landfall_core::{RawBatch, RejectCode};
use landfall_format::Part;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    checksums::PartChecksums,
    convert::{BoundFile, BoundPart},
    fingerprints::{Fingerprint, Fingerprinter},
    repeats::Repeats,
};

/// The trace of one block.
#[derive(Clone, Debug, Default)]
pub(super) struct Trace {
    /// The number of the block's records and the lines that a rule left out, as the decoder gave them.
    pub read: u64,
    pub checksums: PartChecksums,
    pub first_record: Option<u64>,
    /// The line and the digest of its last record, good or bad.
    pub last_record: Option<(u64, u128)>,
    /// The first and the last row that lands.
    pub ends: Option<[Fingerprint; 2]>,
    pub repeats: Repeats,
    /// This many rows follow its last record with an unclosed quote, if it has one.
    pub rows_after_open_quote: Option<u64>,
}

impl Trace {
    /// `hashes` are those of the batch's rows.
    pub fn see_decoded(&mut self, batch: &RawBatch<'_>, hashes: &[u64]) {
        self.count(batch);
        self.checksums.extend(batch, hashes);
        self.first_record = self.first_record.or(hashes.first().copied());
        self.last_record = latest(self.last_record, last_record(batch));
        let open_quote = batch.rejects.iter().rfind(|reject| reject.code == RejectCode::UnclosedQuote);
        self.rows_after_open_quote = match open_quote {
            Some(reject) => Some(batch.rows.iter().rev().take_while(|row| row.number > reject.row).count() as u64),
            None => self.rows_after_open_quote.map(|rows| rows + batch.rows.len() as u64),
        };
    }

    /// Only counts the batch's records. The versions of a file are compared by its own records, and not by their children.
    pub fn count(&mut self, batch: &RawBatch<'_>) {
        self.read += (batch.rows.len() + batch.rejects.len()) as u64 + batch.skipped;
    }

    /// Counts in rows, by their `hashes`, that are neither the first nor the last of their block.
    pub fn see_unspelled(&mut self, hashes: &[u64]) {
        self.read += hashes.len() as u64;
        self.checksums.rows.extend_to(u64::MAX, hashes);
    }

    /// `hashes` are those of the batch's rows, and `accepted` are the indexes of the rows that land.
    pub fn see_accepted(
        &mut self,
        file: &BoundFile,
        bound: &BoundPart,
        part: &Part,
        batch: &RawBatch<'_>,
        hashes: &[u64],
        accepted: &[u32],
    ) {
        let source = &file.input.file.source;
        if batch.rows.is_empty() || source.change.follows() {
            return;
        }
        let rows = || accepted.iter().map(|row| *row as usize);
        let mut fingerprinter = Fingerprinter::new(batch, part);
        file.sample.offer(rows().map(|row| (row, hashes[row])), &mut fingerprinter);
        let first = rows().find_map(|row| fingerprinter.of(row));
        let last = rows().rev().find_map(|row| fingerprinter.of(row));
        self.ends = join_ends(self.ends, first.zip(last).map(Into::into));

        fingerprinter.narrow_to(&bound.earlier_columns);
        // A row that landed before can be a reject now, in a file that was saved another way.
        self.repeats.look_for(&file.input.mode.known_rows, batch, &mut fingerprinter);
    }
}

/// The line and the digest of a batch's last record, good or bad.
pub(super) fn last_record(batch: &RawBatch<'_>) -> Option<(u64, u128)> {
    let row = batch.rows.last().map(|row| (row.number, xxh3_128(batch.bytes(row.record))));
    let reject = batch.rejects.last().map(|reject| (reject.row, xxh3_128(reject.record.as_bytes())));
    latest(row, reject)
}

/// Of two records, the one that starts later, or else the second.
pub(super) fn latest(first: Option<(u64, u128)>, second: Option<(u64, u128)>) -> Option<(u64, u128)> {
    first.into_iter().chain(second).max_by_key(|(number, _)| *number)
}

/// The ends of two runs of rows that follow one another.
pub(super) fn join_ends(
    earlier: Option<[Fingerprint; 2]>,
    later: Option<[Fingerprint; 2]>,
) -> Option<[Fingerprint; 2]> {
    Some([earlier.or(later)?[0], later.or(earlier)?[1]])
}
