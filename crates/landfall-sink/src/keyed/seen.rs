//! The keys that a snapshot has, by which those that it lacks are found at its end.

use std::{path::PathBuf, sync::Arc};

use landfall_core::{Result, SpoolFile, blocking, spool_error};

use super::KeyHash;

/// About this many keys are in memory at a time, which is 32 MiB.
const KEYS_HELD: usize = 2 << 20;
const KEY_BYTES: usize = size_of::<KeyHash>();

pub struct SeenKeys {
    spool_dir: PathBuf,
    keys_held: usize,
    held: Vec<KeyHash>,
    /// It has the earlier keys, in pieces of `keys_held`.
    spool: Option<Arc<SpoolFile>>,
}

/// One share of all possible keys, with those of them that were seen.
pub struct Share {
    number: usize,
    shares: usize,
    sorted: Vec<KeyHash>,
}

impl Share {
    fn covers(&self, key: KeyHash) -> bool {
        key as usize % self.shares == self.number
    }

    /// Tells whether the key is in this share and was not seen.
    pub fn lacks(&self, key: KeyHash) -> bool {
        self.covers(key) && self.sorted.binary_search(&key).is_err()
    }
}

impl SeenKeys {
    pub fn new(spool_dir: PathBuf) -> Self {
        Self { spool_dir, keys_held: KEYS_HELD, held: Vec::new(), spool: None }
    }

    pub async fn extend(&mut self, keys: impl Iterator<Item = KeyHash>) -> Result<()> {
        for key in keys {
            if self.held.len() == self.keys_held {
                self.spill().await?;
            }
            self.held.push(key);
        }
        Ok(())
    }

    async fn spill(&mut self) -> Result<()> {
        let held = std::mem::take(&mut self.held);
        let spool = self.spool.take();
        let folder = self.spool_dir.clone();
        let write = move || {
            let spool = spool.map_or_else(|| SpoolFile::new(&folder).map(Arc::new), Ok)?;
            for piece in held.chunks(1 << 16) {
                spool.append(&Vec::from_iter(piece.iter().flat_map(|key| key.to_ne_bytes())))?;
            }
            std::io::Result::Ok(spool)
        };
        let folder = self.spool_dir.clone();
        self.spool = Some(blocking(move || write().map_err(|error| spool_error(&folder, error))).await?);
        Ok(())
    }

    /// Ends the gathering, and returns the number of shares. The table is gone through once for each.
    pub async fn close(&mut self) -> Result<usize> {
        if self.spool.is_some() {
            self.spill().await?;
        }
        Ok(self.spool.as_ref().map_or(1, |spool| (spool.bytes() as usize / KEY_BYTES).div_ceil(self.keys_held)))
    }

    /// Each share can be taken once.
    pub async fn share(&mut self, number: usize, shares: usize) -> Result<Share> {
        let mut share = Share { number, shares, sorted: std::mem::take(&mut self.held) };
        let spool = self.spool.clone();
        let folder = self.spool_dir.clone();
        blocking(move || {
            let mut piece = vec![0; KEY_BYTES << 16];
            let mut offset = 0;
            while let Some(spool) = spool.as_ref().filter(|spool| offset < spool.bytes()) {
                piece.truncate((spool.bytes() - offset) as usize);
                spool.read_exact_at(&mut piece, offset).map_err(|error| spool_error(&folder, error))?;
                offset += piece.len() as u64;
                for key in piece.as_chunks().0.iter().copied().map(KeyHash::from_ne_bytes) {
                    if share.covers(key) {
                        share.sorted.push(key);
                    }
                }
            }
            share.sorted.sort_unstable();
            Ok(share)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_key_that_was_not_seen_is_lacking_in_one_share() {
        for keys_held in [7, 1000] {
            let folder = tempfile::tempdir().unwrap();
            let mut seen = SeenKeys { keys_held, ..SeenKeys::new(folder.path().to_owned()) };
            seen.extend((0..100).filter(|key| key % 10 != 3)).await.unwrap();
            let shares = seen.close().await.unwrap();
            assert_eq!(shares, 90_usize.div_ceil(keys_held));
            let mut lacking = Vec::new();
            for number in 0..shares {
                let share = seen.share(number, shares).await.unwrap();
                lacking.extend((0..100).filter(|key| share.lacks(*key)));
            }
            lacking.sort_unstable();
            assert_eq!(lacking, Vec::from_iter((3..100).step_by(10)));
        }
    }
}
