//! The digests of a file's bytes.
//!
//! A finished file has a plain XXH3-128. That cannot be continued from its value, so a followed text has a chained one:
//! each block is hashed together with the digest of the blocks before it.

use std::io;

use landfall_core::{Bookmark, Content};
use xxhash_rust::xxh3::Xxh3Default;

use crate::support::hex;

const BLOCK_BYTES: u64 = 64 << 10;
/// A bookmark has the digest of this many of its text's first bytes.
pub(super) const OPENING_BYTES: u64 = 2 * BLOCK_BYTES;

/// Returns the bookmark of a version, which it has exactly if its digest is chained.
pub(super) fn bookmark_of(content: &Content) -> Option<&Bookmark> {
    content.followed.as_ref()?.bookmark.as_ref()
}

#[derive(Clone)]
pub(super) struct ChainedDigest {
    position: u64,
    block: Xxh3Default,
    /// These are the digests of all that precedes the last full block, and of all up to its end.
    links: [u128; 2],
    opening: u128,
}

impl Default for ChainedDigest {
    fn default() -> Self {
        Self { position: 0, block: block_after(0), links: [0; 2], opening: 0 }
    }
}

fn block_after(link: u128) -> Xxh3Default {
    let mut block = Xxh3Default::new();
    block.update(&link.to_le_bytes());
    block
}

impl ChainedDigest {
    /// Goes back to the start of the last full block of a text that has `bytes`. What follows that point is its tail.
    pub fn before_tail(bookmark: &Bookmark, bytes: u64) -> Option<Self> {
        let link = u128::from_str_radix(&bookmark.before_tail, 16).ok()?;
        let opening = u128::from_str_radix(&bookmark.opening, 16).ok()?;
        let position = (bytes / BLOCK_BYTES).saturating_sub(1) * BLOCK_BYTES;
        Some(Self { position, block: block_after(link), links: [0, link], opening })
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = (BLOCK_BYTES - self.position % BLOCK_BYTES) as usize;
            let (own, rest) = bytes.split_at(room.min(bytes.len()));
            bytes = rest;
            self.block.update(own);
            self.position += own.len() as u64;
            if own.len() == room {
                let link = self.block.digest128();
                self.links = [self.links[1], link];
                self.block = block_after(link);
                if self.position == OPENING_BYTES {
                    self.opening = link;
                }
            }
        }
    }

    /// Returns the length of the text so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn value(&self) -> String {
        hex(self.block.digest128())
    }

    /// Makes the bookmark of the text so far. Only a reading can tell that the text is uniform.
    pub fn bookmark(&self, lines: u64) -> Bookmark {
        Bookmark { lines, opening: hex(self.opening), before_tail: hex(self.links[0]), is_uniform: false }
    }
}

/// A digest of either kind.
pub(super) enum Digest {
    Plain(Xxh3Default),
    Chained(ChainedDigest),
}

impl Digest {
    /// Starts a digest of the kind that `content` has.
    pub fn like(content: &Content) -> Self {
        match bookmark_of(content) {
            Some(_) => Self::Chained(ChainedDigest::default()),
            None => Self::Plain(Xxh3Default::new()),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Plain(hash) => hash.update(bytes),
            Self::Chained(hash) => hash.update(bytes),
        }
    }

    pub fn value(&self) -> String {
        match self {
            Self::Plain(hash) => hex(hash.digest128()),
            Self::Chained(hash) => hash.value(),
        }
    }
}

/// The digests of one text, in each kind that some landed versions have.
pub(super) struct Digests(Vec<Digest>);

impl Digests {
    pub fn like<'a>(contents: impl IntoIterator<Item = &'a Content>) -> Self {
        let mut kinds = [None, None];
        for content in contents {
            kinds[usize::from(bookmark_of(content).is_some())] = Some(content);
        }
        Self(kinds.into_iter().flatten().map(Digest::like).collect())
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.iter_mut().for_each(|digest| digest.update(bytes));
    }

    pub fn values(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Digest::value)
    }
}

impl io::Write for Digests {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_of(text: &[u8], piece_bytes: usize) -> ChainedDigest {
        let mut digest = ChainedDigest::default();
        text.chunks(piece_bytes).for_each(|piece| digest.update(piece));
        digest
    }

    #[test]
    fn a_digest_that_goes_on_from_any_bookmark_is_that_of_the_whole_text() {
        let block = BLOCK_BYTES as usize;
        let text: Vec<u8> = (0..4 * block + 9).map(|at| (at % 251) as u8).collect();
        let whole = digest_of(&text, text.len());
        for length in [1, block - 1, block, 2 * block, 3 * block - 1, 3 * block, 3 * block + 1] {
            let bookmark = digest_of(&text[..length], 1000).bookmark(0);
            let mut resumed = ChainedDigest::before_tail(&bookmark, length as u64).unwrap();
            resumed.update(&text[resumed.position() as usize..]);
            assert_eq!((resumed.value(), resumed.bookmark(0)), (whole.value(), whole.bookmark(0)), "{length}");
        }
        let mut changed = text.clone();
        changed[5] ^= 1;
        assert_ne!(digest_of(&changed, 1000).value(), whole.value());
    }
}
