//! Digests what is inside a file's wrappers, which stays the same when it is compressed or encrypted again.

use std::{
    io::{self, Read},
    sync::{Arc, Mutex, PoisonError},
};

use landfall_core::Result;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_128_with_seed};

use crate::content::Content;

/// Gathers the digests of the texts that one reading of a file unwraps.
#[derive(Debug, Default)]
pub struct UnwrappedDigest(Mutex<Texts>);

#[derive(Debug, Default)]
struct Texts {
    count: u64,
    last: u128,
    /// A sum does not depend on the order of an archive's members.
    named_sum: u128,
}

impl UnwrappedDigest {
    /// Gives the digest, which a file without wrappers lacks. A file that wraps one text has the XXH3-128 of that text.
    pub fn finish(&self) -> Option<u128> {
        let texts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match texts.count {
            0 => None,
            1 => Some(texts.last),
            _ => Some(texts.named_sum),
        }
    }

    /// Wraps `content`, so that it is added to the digest once it has been read to its end.
    pub(super) fn watch(self: &Arc<Self>, content: Content, member: Option<&str>) -> Result<Content> {
        let name_hash = xxh3_64(member.unwrap_or_default().as_bytes());
        Content::new(Box::new(Hashed { content, name_hash, hash: Xxh3Default::new(), digest: Arc::clone(self) }))
    }
}

struct Hashed {
    content: Content,
    name_hash: u64,
    hash: Xxh3Default,
    digest: Arc<UnwrappedDigest>,
}

impl Read for Hashed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.hash.update(&buffer[..count]);
        // `Content` does not read on after the end, so each text is counted once.
        if count == 0 && !buffer.is_empty() {
            let mut texts = self.digest.0.lock().unwrap_or_else(PoisonError::into_inner);
            texts.count += 1;
            texts.last = self.hash.digest128();
            let named = xxh3_128_with_seed(&texts.last.to_le_bytes(), self.name_hash);
            texts.named_sum = texts.named_sum.wrapping_add(named);
        }
        Ok(count)
    }
}
