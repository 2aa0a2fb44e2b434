//! How a new version of a file relates to the versions that have landed, going by its bytes.

use std::io::{self, Read};

use landfall_core::{Error, ErrorClass, Result};
use landfall_format::without_wrappers;
use landfall_ledger::{FileState, LandedVersion};

use super::{digests::Digests, reading::SourceFile};

pub(super) enum Relation {
    /// These bytes have landed.
    Same(LandedVersion),
    /// The file begins with the bytes of the version `from`.
    Grown {
        from: LandedVersion,
        /// Shorter starts of it that have landed since, as when it was being sent again and stalled.
        fragments: Vec<LandedVersion>,
    },
    Unrelated,
    /// There is nothing in it to load, for this reason.
    Nothing(&'static str),
}

pub(super) fn has_rows(version: &LandedVersion) -> bool {
    version.state == FileState::Loaded && version.content.last_row > 0
}

fn may_have_grown(version: &LandedVersion, can_grow: impl Fn(&LandedVersion) -> bool) -> bool {
    version.content.last_row > 0 && can_grow(version)
}

/// Whether the file's stored bytes must be read to tell if it is `other`, or has grown from it.
pub(super) fn may_match(file: &SourceFile, other: &LandedVersion, can_grow: impl Fn(&LandedVersion) -> bool) -> bool {
    let size = file.stored_size();
    other.size == size || other.size < size && may_have_grown(other, can_grow)
}

/// Finds the longest earlier version that the file is, or has grown from. That need not be the last one, since a
/// producer may empty the file before it writes all of it again.
///
/// It reads no more of the file than could match, which for a new path is nothing. It blocks.
pub(super) fn compare(
    file: &SourceFile,
    earlier: &[LandedVersion],
    can_grow: impl Fn(&LandedVersion) -> bool,
) -> Result<Relation> {
    let size = file.stored_size();
    let candidates: Vec<_> = earlier.iter().filter(|it| may_match(file, it, &can_grow)).collect();
    if !candidates.is_empty() {
        let starts = prefixes(&mut file.open()?, candidates)?;
        if !starts.is_empty() {
            return Ok(relation(starts, size, &can_grow));
        }
    }
    // An upload that stalled may have been finished and then compressed.
    let is_plain = |it: &&LandedVersion| it.content.unwrapped.is_none() && !it.content.checksums.is_empty();
    let candidates: Vec<_> = earlier.iter().filter(is_plain).filter(|it| may_have_grown(it, &can_grow)).collect();
    if candidates.is_empty() || without_wrappers(file.path()) == file.path() {
        return Ok(Relation::Unrelated);
    }
    let found = file.open_unwrapped().and_then(|text| {
        // What is left of this limit tells how much has been read.
        let mut text = text.take(u64::MAX);
        let starts = prefixes(&mut text, candidates)?;
        io::copy(&mut text.by_ref().take(1), &mut io::sink()).map_err(Error::from_read)?;
        Ok(relation(starts, u64::MAX - text.limit(), &can_grow))
    });
    match found {
        // It is an archive, or else its load will say what is wrong with it.
        Err(error) if error.class == ErrorClass::File => Ok(Relation::Unrelated),
        found => found,
    }
}

/// `starts` are the versions that a text of `size` bytes begins with, shortest first.
fn relation(mut starts: Vec<LandedVersion>, size: u64, can_grow: impl Fn(&LandedVersion) -> bool) -> Relation {
    let Some(from) = starts.pop() else { return Relation::Unrelated };
    starts.retain(|start| has_rows(start) && start.receipt > from.receipt && start.size < from.size);
    // An upload that has stalled at the end of a version which others have grown from is no new end of that line.
    if from.size == size && (starts.is_empty() || !can_grow(&from)) {
        Relation::Same(from)
    } else {
        Relation::Grown { from, fragments: starts }
    }
}

/// Returns those of `candidates` that `bytes` begin with, shortest first.
fn prefixes(bytes: &mut impl Read, mut candidates: Vec<&LandedVersion>) -> Result<Vec<LandedVersion>> {
    candidates.sort_by_key(|other| (other.size, other.receipt));
    let mut digests = Digests::like(candidates.iter().map(|other| &other.content));
    let mut position = 0;
    let mut starts = Vec::new();
    for other in candidates {
        let mut next_bytes = bytes.take(other.size - position);
        position += io::copy(&mut next_bytes, &mut digests).map_err(Error::from_read)?;
        if digests.values().any(|digest| digest == other.content.digest) {
            starts.push(other.clone());
        }
    }
    Ok(starts)
}
