//! Live, rotated logs, which are known by their text and not by their names.
//!
//! A file continues the longest landed text that it begins with, byte for byte, so no name, inode or shared first line
//! can make one file pass for another. The text is fixed here, by its length and digest, and each later reading checks
//! that it finds the same. A file that has only grown at its own path takes the shortcut in [`super::resume`].

use std::{
    collections::{BTreeSet, HashSet},
    io::{BufRead, BufReader, Read},
};

use chrono::{TimeDelta, Utc};
use landfall_core::{Content, Error, ErrorClass, Followed, Result};
use landfall_format::count_line_ends;
use landfall_ledger::LandedVersion;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    digests::{ChainedDigest, Digests, bookmark_of},
    history::Relation,
    reading::SourceFile,
};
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
    Ok(head_of(&line))
}

/// The digest of the first line of a text that begins with `start`.
pub(super) fn head_of(start: &[u8]) -> String {
    let start = &start[..start.len().min(HEAD_BYTES_MAX as usize)];
    hex(xxh3_128(start.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default()))
}

fn length(version: &LandedVersion) -> u64 {
    version.content.followed.as_ref().map_or(0, |text| text.bytes)
}

/// Nothing waits for a rotated file to be compressed in full, and until it is, it looks damaged.
fn unless_being_written(file: &SourceFile, error: Error) -> Error {
    let is_fresh = (Utc::now() - file.version.modified).abs() < TimeDelta::minutes(1);
    if is_fresh && error.class == ErrorClass::File { error.with_class(ErrorClass::Transient) } else { error }
}

/// Fixes the text of `file`, and compares it with the landed versions that have its `head`. It blocks.
pub(super) fn compare(file: &mut SourceFile, head: String, alike: &[LandedVersion]) -> Result<Relation> {
    let survey = file.open_unwrapped().and_then(|text| Survey::of(text, Text::default(), alike));
    let survey = survey.map_err(|error| unless_being_written(file, error))?;
    // A compressed file is finished, so its last line is whole even without an end.
    let text = if survey.all.digest.position() == file.version.size { &survey.whole_lines } else { &survey.all };
    let bytes = text.digest.position();
    if bytes == 0 {
        return Ok(Relation::Nothing("The file has no whole line yet."));
    }
    file.followed = Some(text.fixed(head));

    let starts = alike.iter().filter(|version| survey.begins_with(version));
    let start = starts.max_by_key(|version| (length(version), version.receipt));
    if let Some(same) = start.filter(|start| length(start) >= bytes) {
        return Ok(Relation::Same(same.clone()));
    }
    if start.is_none_or(|start| start.is_continued) {
        let longer = alike.iter().filter(|it| !it.is_continued && length(it) > bytes && it.path != file.version.path);
        for original in longer.take(ORIGINALS_TRIED_MAX) {
            if has_starts(file, original, &text.digest)? {
                return Ok(Relation::Nothing("The file is the start of another, which has been loaded."));
            }
        }
    }
    match start.filter(|it| it.content.last_row > 0 && (!it.is_continued || length(it) >= SHARED_START_BYTES_MIN)) {
        Some(start) => Ok(Relation::Grown { from: start.clone(), fragments: Vec::new() }),
        None => Ok(Relation::Unrelated),
    }
}

/// Whether the file that is now at the path of `original` begins both with that version's text and with `text`.
fn has_starts(beside: &SourceFile, original: &LandedVersion, text: &ChainedDigest) -> Result<bool> {
    let now = tokio::runtime::Handle::current().block_on(beside.source.stat(&original.path))?;
    let Some(version) = now else { return Ok(false) };
    let other = SourceFile::new(&beside.source, version);
    let survey = |bytes: u64, alike: &[LandedVersion]| {
        other.open_unwrapped().and_then(|other| Survey::of(other.take(bytes), Text::default(), alike))
    };
    let has_both = survey(text.position(), &[]).and_then(|start| {
        Ok(start.all.digest.value() == text.value()
            && survey(length(original), std::slice::from_ref(original))?.begins_with(original))
    });
    match has_both {
        Err(error) if error.class == ErrorClass::File => Ok(false),
        has_both => has_both,
    }
}

/// The start of a file's text, as far as it has been read.
#[derive(Clone, Default)]
pub(super) struct Text {
    pub digest: ChainedDigest,
    /// This many line ends have gone by.
    pub lines: u64,
}

impl Text {
    /// Describes the text as every reading must find it.
    pub fn fixed(&self, head: String) -> (Followed, String) {
        let bookmark = Some(self.digest.bookmark(self.lines));
        (Followed { head, bytes: self.digest.position(), bookmark }, self.digest.value())
    }
}

/// Digests of a text's first so many bytes.
pub(super) struct Survey {
    /// Each digest comes with the length that it is of.
    digests: HashSet<(u64, String)>,
    pub whole_lines: Text,
    all: Text,
}

impl Survey {
    /// Reads `rest`, which follows `start`, and takes its digests at the lengths of `alike`.
    pub fn of(rest: impl Read, start: Text, alike: &[LandedVersion]) -> Result<Self> {
        let from = start.digest.position();
        let mut rest = BufReader::with_capacity(256 << 10, rest);
        let mut lengths: BTreeSet<u64> = alike.iter().map(length).filter(|length| *length > from).collect();
        // A plain digest, which format 1 has, can be taken only from the text's first byte.
        let is_plain = |content: &&Content| from == 0 && bookmark_of(content).is_none();
        let mut plain = Digests::like(alike.iter().map(|version| &version.content).filter(is_plain));
        let mut survey = Self { digests: HashSet::new(), whole_lines: start.clone(), all: start };
        let mut follows_return = false;
        loop {
            let position = survey.all.digest.position();
            if lengths.remove(&position) {
                let values = plain.values().chain([survey.all.digest.value()]);
                survey.digests.extend(values.map(|value| (position, value)));
            }
            let ahead = rest.fill_buf().map_err(Error::from_read)?;
            let room = lengths.first().map_or(u64::MAX, |next| next - position).min(ahead.len() as u64) as usize;
            if room == 0 {
                return Ok(survey);
            }
            let line_end = ahead[..room].iter().rposition(|byte| *byte == b'\n');
            let step = line_end.map_or(room, |at| at + 1);
            let piece = &ahead[..step];
            plain.update(piece);
            survey.all.digest.update(piece);
            // A CRLF can be cut in two.
            survey.all.lines += count_line_ends(piece) - u64::from(follows_return && piece.starts_with(b"\n"));
            follows_return = piece.ends_with(b"\r");
            if line_end.is_some() {
                survey.whole_lines = survey.all.clone();
            }
            rest.consume(step);
        }
    }

    pub fn begins_with(&self, version: &LandedVersion) -> bool {
        self.digests.contains(&(length(version), version.content.digest.clone()))
    }
}
