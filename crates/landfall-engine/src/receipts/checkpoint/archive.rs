//! Reads and writes the entries of a sink's checkpoints, and the receipts that they copy.

use std::{io::Write, sync::Arc};

use landfall_core::{Error, Receipt, Result};
use landfall_sink::{ReceiptLog, receipt_log::RECEIPTS_PER_READ};
use serde::de::DeserializeOwned;

use super::{Tail, ends_bundle};

#[derive(Clone)]
pub(in crate::receipts) struct Archive {
    pub(super) log: Arc<dyn ReceiptLog>,
    location: String,
}

fn bundle_name(first: u64) -> String {
    format!("receipts-{first}")
}

/// The checksum shows an entry that was torn or damaged.
fn compress(content: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.set_pledged_src_size(Some(content.len() as u64))?;
    encoder.include_checksum(true)?;
    encoder.write_all(content)?;
    encoder.finish()
}

impl Archive {
    /// `location` names the sink in errors.
    pub fn new(log: Arc<dyn ReceiptLog>, location: String) -> Self {
        Self { log, location }
    }

    pub fn keeps_checkpoints(&self) -> bool {
        self.log.checkpoints().is_some()
    }

    /// Gives `None` for an entry that is missing or damaged.
    pub(super) async fn read(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let Some(store) = self.log.checkpoints() else { return Ok(vec![None; names.len()]) };
        let inflate = |stored: &[u8]| zstd::decode_all(stored).ok().filter(|_| !stored.is_empty());
        Ok(store.read(names).await?.iter().map(|stored| inflate(stored.as_ref()?)).collect())
    }

    /// An entry that may not be read counts as missing too. A sink that is down fails the next read of its receipts.
    pub(super) async fn read_json<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let read = self.read(&[name.to_owned()]).await;
        let content =
            read.inspect_err(|error| tracing::debug!(name, %error, "a checkpoint was not read")).ok()?.pop()??;
        serde_json::from_slice(&content).ok()
    }

    pub(super) async fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        let store = self.log.checkpoints().ok_or_else(|| Error::setup("this sink keeps no checkpoints"))?;
        store.write(name, compress(content).map_err(Error::transient)?).await
    }

    pub(super) async fn write_bundle(&self, bundle: &[Receipt]) -> Result<()> {
        let first = bundle.first().map_or(0, |receipt| receipt.number);
        self.write(&bundle_name(first), &serde_json::to_vec(bundle).map_err(Error::setup)?).await
    }

    /// Reads the bundle that starts with the receipt `first`, which a checkpoint must have. It is never empty.
    pub async fn bundle(&self, first: u64) -> Result<Vec<Receipt>> {
        let stored = self.read_json::<Vec<Receipt>>(&bundle_name(first)).await;
        if let Some(bundle) = stored.filter(|it| !it.is_empty() && it.iter().zip(first..).all(|(a, b)| a.number == b)) {
            return Ok(bundle);
        }
        let Tail { receipts, is_full } = self.tail(first).await?;
        if is_full { Ok(receipts) } else { Err(self.lacks(first + receipts.len() as u64)) }
    }

    /// Reads the receipts themselves, from `first` to the end of their bundle or of the log.
    pub async fn tail(&self, first: u64) -> Result<Tail> {
        let mut receipts = Vec::new();
        let mut names = 0;
        loop {
            let page = self.log.receipts(first + receipts.len() as u64, RECEIPTS_PER_READ).await?;
            let is_last_page = page.len() < RECEIPTS_PER_READ;
            for receipt in page {
                let next = first + receipts.len() as u64;
                if receipt.number != next {
                    return Err(self.lacks(next));
                }
                let is_full = ends_bundle(&receipt, &mut names);
                receipts.push(receipt);
                if is_full {
                    return Ok(Tail { receipts, is_full });
                }
            }
            if is_last_page {
                return Ok(Tail { receipts, is_full: false });
            }
        }
    }

    pub fn lacks(&self, number: u64) -> Error {
        Error::setup(format!("{} lacks its receipt {number}; restore it from a backup", self.location))
    }
}
