//! How a new version of a file relates to the versions that have landed, going by its bytes.

use std::io::{self, Read};

use landfall_core::{Error, Result};
use landfall_ledger::{FileState, LandedVersion};
use xxhash_rust::xxh3::Xxh3Default;

use crate::reading::{SourceFile, hex};

pub(super) enum Relation {
    /// These bytes have landed.
    Same(LandedVersion),
    /// It begins with the bytes of this version.
    Grown(LandedVersion),
    Unrelated,
    /// There is nothing in it to load, for this reason.
    Nothing(&'static str),
}

pub(super) fn has_rows(version: &LandedVersion) -> bool {
    version.state == FileState::Loaded && version.content.last_row > 0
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
    let could_match = |other: &&LandedVersion| {
        other.size == size || other.size < size && other.content.last_row > 0 && can_grow(other)
    };
    let mut candidates: Vec<&LandedVersion> = earlier.iter().filter(could_match).collect();
    if candidates.is_empty() {
        return Ok(Relation::Unrelated);
    }
    candidates.sort_by_key(|other| (other.size, other.receipt));
    let (mut file, mut hash, mut position) = (file.open()?, Xxh3Default::new(), 0);
    let mut longest = None;
    for other in candidates {
        let mut next_bytes = file.by_ref().take(other.size - position);
        position += io::copy(&mut next_bytes, &mut Hasher(&mut hash)).map_err(Error::from_read)?;
        longest = Some(other).filter(|other| other.content.digest == hex(hash.digest128())).or(longest);
    }
    Ok(match longest.cloned() {
        Some(same) if same.size == size => Relation::Same(same),
        Some(start) => Relation::Grown(start),
        None => Relation::Unrelated,
    })
}

struct Hasher<'a>(&'a mut Xxh3Default);

impl io::Write for Hasher<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
