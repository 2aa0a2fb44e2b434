//! Live, rotated logs, which are known by their text and not by their names.
//!
//! A file continues the longest landed text that it begins with, byte for byte, so no name, inode or shared first line
//! can make one file pass for another. The text is fixed here, by its length and digest, and each later reading checks
//! that it finds the same.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, BufReader, Read},
};

use chrono::{TimeDelta, Utc};
use landfall_core::{Error, ErrorClass, Followed, Result};
use landfall_ledger::LandedVersion;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::{history::Relation, reading::SourceFile};
use crate::support::hex;

const HEAD_BYTES_MAX: u64 = 64 << 10;
/// Text that another file has already continued must be this long to be more than a coincidence.
const SHARED_START_BYTES_MIN: u64 = 4 << 10;
const ORIGINALS_TRIED_MAX: usize = 8;

/// The digest of the first line. It blocks.
pub(super) fn head(file: &SourceFile) -> Result<String> {
    let mut line = Vec::new();
    let read = file.open_unwrapped().and_then(|text| {
        BufReader::new(text.take(HEAD_BYTES_MAX)).read_until(b'\n', &mut line).map_err(Error::from_read)
    });
    read.map_err(|error| unless_being_written(file, error))?;
    if line.starts_with(b"\xFF\xFE") || line.starts_with(b"\xFE\xFF") {
        return Err(Error::file("UTF-16 text cannot be followed; have it written as UTF-8, or remove follow"));
    }
    Ok(hex(xxh3_128(&line)))
}

/// Nothing waits for a rotated file to be compressed in full, and until it is, it looks damaged.
fn unless_being_written(file: &SourceFile, error: Error) -> Error {
    let is_fresh = (Utc::now() - file.version.modified).abs() < TimeDelta::minutes(1);
    if is_fresh && error.class == ErrorClass::File { error.with_class(ErrorClass::Transient) } else { error }
}

/// Fixes the text of `file`, and compares it with the landed versions that have its `head`. It blocks.
pub(super) fn compare(file: &mut SourceFile, head: String, alike: &[LandedVersion]) -> Result<Relation> {
    let length = |version: &LandedVersion| version.content.followed.as_ref().map_or(0, |text| text.bytes);
    let survey = file.open_unwrapped().and_then(|text| Survey::of(text, alike.iter().map(length).collect()));
    let Survey { digests, whole_lines, all } = survey.map_err(|error| unless_being_written(file, error))?;
    // A compressed file is finished, so its last line is whole even without an end.
    let (bytes, digest) = if all.0 == file.version.size { whole_lines } else { all };
    if bytes == 0 {
        return Ok(Relation::Nothing("The file has no whole line yet."));
    }
    file.followed = Some((Followed { head, bytes, bookmark: None }, digest.clone()));

    let starts = alike.iter().filter(|version| digests.get(&length(version)) == Some(&version.content.digest));
    let start = starts.max_by_key(|version| (length(version), version.receipt));
    if let Some(same) = start.filter(|start| length(start) >= bytes) {
        return Ok(Relation::Same(same.clone()));
    }
    if start.is_none_or(|start| start.is_continued) {
        let longer = alike.iter().filter(|it| !it.is_continued && length(it) > bytes && it.path != file.version.path);
        for original in longer.take(ORIGINALS_TRIED_MAX) {
            let wanted = [(bytes, &digest), (length(original), &original.content.digest)];
            if has_starts(file, &original.path, wanted)? {
                return Ok(Relation::Nothing("The file is the start of another, which has been loaded."));
            }
        }
    }
    match start.filter(|it| it.content.last_row > 0 && (!it.is_continued || length(it) >= SHARED_START_BYTES_MIN)) {
        Some(start) => Ok(Relation::Grown { from: start.clone(), fragments: Vec::new() }),
        None => Ok(Relation::Unrelated),
    }
}

/// Whether the file that is now at `path` begins with each of these texts, given by length and digest.
fn has_starts(beside: &SourceFile, path: &str, starts: [(u64, &String); 2]) -> Result<bool> {
    let Some(version) = tokio::runtime::Handle::current().block_on(beside.source.stat(path))? else { return Ok(false) };
    let other = SourceFile::new(&beside.source, version);
    for (bytes, digest) in starts {
        match other.open_unwrapped().and_then(|text| Survey::of(text.take(bytes), BTreeSet::new())) {
            Ok(survey) if survey.all.1 == *digest => {}
            Err(error) if error.class != ErrorClass::File => return Err(error),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Digests of a text's first so many bytes.
struct Survey {
    digests: BTreeMap<u64, String>,
    whole_lines: (u64, String),
    all: (u64, String),
}

impl Survey {
    fn of(text: impl Read, mut lengths: BTreeSet<u64>) -> Result<Self> {
        let mut text = BufReader::with_capacity(256 << 10, text);
        let mut hash = Xxh3Default::new();
        let mut digests = BTreeMap::new();
        let mut position = 0;
        let mut whole_lines = (0, 0);
        loop {
            if lengths.remove(&position) {
                digests.insert(position, hex(hash.digest128()));
            }
            let ahead = text.fill_buf().map_err(Error::from_read)?;
            let room = lengths.first().map_or(u64::MAX, |next| next - position).min(ahead.len() as u64) as usize;
            if room == 0 {
                let whole_lines = (whole_lines.0, hex(whole_lines.1));
                let all = (position, hex(hash.digest128()));
                return Ok(Self { digests, whole_lines, all });
            }
            let line_end = ahead[..room].iter().rposition(|byte| *byte == b'\n');
            let step = line_end.map_or(room, |at| at + 1);
            hash.update(&ahead[..step]);
            position += step as u64;
            whole_lines = line_end.map_or(whole_lines, |_| (position, hash.digest128()));
            text.consume(step);
        }
    }
}
