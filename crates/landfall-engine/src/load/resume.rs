//! Going on with a followed file from where its last version ended, at the cost of what has been added.
//!
//! # Why it is the same file
//!
//! It has the path of a version that nothing has grown from, it is longer, and its opening and the last landed blocks
//! are byte for byte what they were. A file that was rotated, or truncated and written again, fails that. A change that
//! keeps both ends and the length between them is found when the file is next compared in full: each time that its size
//! passes a power of two, which keeps the cost linear, and under each new name.
//!
//! # Why the records are the same
//!
//! The [abridged](super::abridged) text is tried before it is loaded. Its format must say that no record depended on the
//! middle, both now and in the last version, and it must give the last landed record on the line where it was.
//!
//! Whatever does not hold only means that the file is read from its start.

use std::{
    io::{Cursor, Read},
    sync::Arc,
};

use landfall_core::{Bookmark, Error, ErrorClass, RawBatch, Result};
use landfall_format::{Piece, line_starts};
use landfall_ledger::LandedVersion;

use super::{
    Load,
    abridged::{Abridged, Gap},
    admission::{Admission, LoadMode},
    checksums::{Checksums, PartChecksums, RecordCount, part_key},
    digests::{ChainedDigest, OPENING_BYTES, bookmark_of},
    follow::{self, Survey, Text},
    growth::adding_to,
    history::Relation,
    reading::{Reading, SourceFile},
    trace::{last_record, latest},
};
use crate::support::{BLOCK_BYTES, blocking, hex};

/// A file is also compared with this many other texts that have its first line, in case it has become one of them.
const OTHER_TEXTS_MAX: u64 = 100;
/// An abridged text keeps at least this much from its first record on, which is what formats detect a layout from.
const DETECTION_BYTES: usize = 64 << 10;
const DETECTION_RECORDS: usize = 10;

/// What a file is to the text that last landed from its path.
enum Found {
    /// It has grown, and is read without its middle.
    Abridged(Box<LoadMode>),
    /// It has grown, and is read from its start.
    Grown,
    /// It has no whole line more.
    Same,
    Unrelated,
}

impl Load<'_> {
    /// Admits a file that begins with the text which last landed from its path, without a look at older versions. For
    /// any other file there is nothing. An error beside the result is the file's alone.
    pub(super) async fn resume(&self, file: &mut SourceFile) -> Result<Result<Option<Admission>>> {
        let unread = file.clone();
        let opening = match blocking(move || read_opening(&unread)).await? {
            Ok(opening) => opening,
            Err(error) => return Ok(Err(error)),
        };
        let head = follow::head_of(&opening);
        let ends = self.ledger.uncontinued(self.lane, &head, &file.version.path, 1 + OTHER_TEXTS_MAX).await?;
        let Some(last) = ends.first().filter(|last| last.path == file.version.path).cloned() else {
            return Ok(Ok(None));
        };
        let unread = file.clone();
        let (fixed, found) = match blocking(move || compare(unread, &opening, &ends)).await? {
            Ok(compared) => compared,
            Err(error) => return Ok(Err(error)),
        };
        let admission = match found {
            Found::Abridged(mode) => Ok(Some(Admission::Admitted(*mode))),
            Found::Grown => self.mode_of_growth(&fixed, &last).await?.map(|mode| mode.map(Admission::Admitted)),
            Found::Same => Ok(Some(Admission::Same(Box::new(last)))),
            Found::Unrelated => Ok(None),
        };
        if matches!(admission, Ok(Some(_))) {
            *file = fixed;
        }
        Ok(admission)
    }
}

/// Compares `file` with the first of `ends`, and returns it with its text fixed. It blocks.
fn compare(mut file: SourceFile, opening: &[u8], ends: &[LandedVersion]) -> Result<(SourceFile, Found)> {
    let mut abridged = file.clone();
    match abridge(&mut abridged, opening, ends) {
        Ok(Some(found)) => return Ok((abridged, found)),
        Err(error) if error.class != ErrorClass::File => return Err(error),
        // A reading from the start words a fault with the right line.
        Ok(None) | Err(_) => {}
    }
    let is_last = |version: &LandedVersion| ends.first().is_some_and(|last| last.id == version.id);
    let found = match follow::compare(&mut file, follow::head_of(opening), ends)? {
        Relation::Same(same) if is_last(&same) => Found::Same,
        Relation::Grown { from, .. } if is_last(&from) => Found::Grown,
        _ => Found::Unrelated,
    };
    Ok((file, found))
}

/// It blocks.
fn read_opening(file: &SourceFile) -> Result<Vec<u8>> {
    let mut opening = Vec::new();
    file.open_range(0..file.version.size.min(OPENING_BYTES))?.read_to_end(&mut opening).map_err(Error::from_read)?;
    Ok(opening)
}

/// Fixes the text of `file` as the continuation of the first of `ends`, and abridges it. It blocks.
fn abridge(file: &mut SourceFile, opening: &[u8], ends: &[LandedVersion]) -> Result<Option<Found>> {
    let [last, others @ ..] = ends else { return Ok(None) };
    let (Some(landed), Some(bookmark)) = (&last.content.followed, bookmark_of(&last.content)) else { return Ok(None) };
    let Some(mut digest) = ChainedDigest::before_tail(bookmark, landed.bytes) else { return Ok(None) };
    let size = file.version.size;
    let has_middle = digest.position() > OPENING_BYTES;
    let has_grown_a_little = size > last.size.max(landed.bytes) && size.checked_ilog2() == landed.bytes.checked_ilog2();
    if !has_middle || !has_grown_a_little || !bookmark.is_uniform {
        return Ok(None);
    }
    let mut start = ChainedDigest::default();
    start.update(opening);
    if start.bookmark(0).opening != bookmark.opening {
        return Ok(None);
    }
    let mut rest = file.open_range(digest.position()..size)?;
    let mut tail = vec![0; (landed.bytes - digest.position()) as usize];
    rest.read_exact(&mut tail).map_err(Error::from_read)?;
    digest.update(&tail);
    if digest.value() != last.content.digest || !tail.ends_with(b"\n") {
        return Ok(None);
    }

    let survey = Survey::of(rest, Text { digest: digest.clone(), lines: bookmark.lines }, others)?;
    if others.iter().any(|other| survey.begins_with(other)) {
        return Ok(None);
    }
    if survey.whole_lines.digest.position() == landed.bytes {
        return Ok(Some(Found::Same));
    }
    file.followed = Some(survey.whole_lines.fixed(landed.head.clone()));
    let Some(resumed) = from_last_record(&tail, last, bookmark) else { return Ok(None) };
    let Some(Opening { text, lines, notices }) = Opening::cut(file, opening)? else { return Ok(None) };
    let Some(gap_lines) = last.content.last_row.checked_sub(lines + 1) else { return Ok(None) };
    let gap = Gap { after_line: lines, lines: gap_lines };
    file.abridged = Some(Arc::new(Abridged { kept: [text, resumed].concat().into(), landed: digest, gap }));
    Ok(try_reading(file, last, &notices)?.map(|mode| Found::Abridged(Box::new(mode))))
}

/// Returns the end of a version's `tail`, from the start of its last record, if the tail has that.
fn from_last_record<'a>(tail: &'a [u8], version: &LandedVersion, bookmark: &Bookmark) -> Option<&'a [u8]> {
    // The tail can begin within a line.
    let starts: Vec<usize> = line_starts(tail).skip(1).collect();
    let lines_below = bookmark.lines.checked_sub(version.content.last_row)?;
    starts.into_iter().rev().nth(usize::try_from(lines_below).ok()?).map(|start| &tail[start..])
}

/// The whole records with which a file begins.
struct Opening<'a> {
    text: &'a [u8],
    lines: u64,
    /// The format has this to say about the file's start.
    notices: Vec<String>,
}

impl<'a> Opening<'a> {
    /// There is none if `bytes` have too few records to show the file's layout. It blocks.
    fn cut(file: &SourceFile, bytes: &'a [u8]) -> Result<Option<Self>> {
        let starts: Vec<usize> = line_starts(bytes).collect();
        let whole_lines = bytes[..starts.last().copied().unwrap_or(0)].to_vec();
        let size = whole_lines.len() as u64;
        let format = file.source.format.clone().remembering(&file.memory);
        let mut decoder = format.open(file.path(), size, Box::new(Cursor::new(whole_lines)), BLOCK_BYTES)?;
        let mut record_lines = Vec::new();
        while let Some(Piece { block, .. }) = decoder.next_piece()? {
            block.decode(&mut |batch| {
                record_lines.extend(batch.rows.iter().map(|row| row.number));
                record_lines.extend(batch.rejects.iter().map(|reject| reject.row));
                Ok(())
            })?;
        }
        record_lines.sort_unstable();
        let place = |line: u64| line.checked_sub(1).and_then(|above| Some((above, *starts.get(above as usize)?)));
        let records: Vec<(u64, usize)> = record_lines.into_iter().filter_map(place).collect();
        let cut = records.iter().skip(DETECTION_RECORDS).find(|(_, start)| *start >= records[0].1 + DETECTION_BYTES);
        Ok(cut.map(|&(lines, start)| Self { text: &bytes[..start], lines, notices: decoder.summary().notices }))
    }
}

/// Returns how the abridged `file` adds to `last`, if it reads as the whole file would. A notice that is not among
/// `known_notices` could name a line, which only a reading from the start numbers rightly. It blocks.
fn try_reading(file: &SourceFile, last: &LandedVersion, known_notices: &[String]) -> Result<Option<LoadMode>> {
    let Some((key, all)) = Checksums::from_receipt(&last.content).and_then(|mut sums| sums.0.pop_first()) else {
        return Ok(None);
    };
    let last_row = last.content.last_row;
    let mut reading = Reading::start(file, &Arc::default(), BLOCK_BYTES)?;
    let mut kept = PartChecksums::default();
    let mut last_kept = None;
    while let Some(Piece { part, block }) = reading.next_piece()? {
        if part_key(&part) != key {
            return Ok(None);
        }
        block.decode(&mut |batch| {
            let rows = &batch.rows[..batch.rows.partition_point(|row| row.number <= last_row)];
            let rejects = &batch.rejects[..batch.rejects.partition_point(|reject| reject.row <= last_row)];
            if rows.len() + rejects.len() > 0 {
                let landed = RawBatch { rows, rejects, ..*batch };
                kept.extend(&landed, &block.row_hashes(batch)[..rows.len()]);
                last_kept = latest(last_kept, last_record(&landed));
            }
            Ok(())
        })?;
    }
    let summary = reading.summary();
    let is_in_place = last_kept.is_some_and(|(row, digest)| row == last_row && hex(digest) == last.content.last_record);
    if !is_in_place || !summary.is_uniform || summary.notices.iter().any(|notice| !known_notices.contains(notice)) {
        return Ok(None);
    }
    let offset = RecordCount { rows: kept.rows.count, rejects: kept.rejects.count };
    Ok(all.without(kept).map(|unread| LoadMode {
        offsets: [(key.clone(), offset)].into(),
        unread: Checksums([(key, unread)].into()),
        ..adding_to(last, Some(all.records()))
    }))
}
