//! The HTTP sink: batches of rows in POST requests.
//!
//! A receiver may refuse a key that comes again with another body, and takes a body that comes again with another key
//! for new rows. So the key is a digest of the body, and the body holds nothing that depends on when it is sent:
//! `_loaded_at` travels in a header.

mod endpoint;
mod options;

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use landfall_core::{FileId, Result, options::Section};
use landfall_store::Locator;
use xxhash_rust::xxh3::Xxh3Default;

use self::{
    endpoint::{Answer, Endpoint, Post},
    options::{Body, Options},
};
use crate::stream::{Message, StreamSink, Transport};

pub fn sink(section: &mut Section, locator: &Locator) -> Result<StreamSink> {
    let options = Options::from_section(section)?;
    let (batch_rows, body) = (options.batch_rows, options.body);
    Ok(StreamSink::new(Http { endpoint: Endpoint::new(options), batch_rows, body, taken: Mutex::default() }, locator))
}

struct Http {
    endpoint: Endpoint,
    batch_rows: usize,
    body: Body,
    /// The keys of the batches that were taken, for each file that has yet to commit. Without them, a large file might
    /// never get through to a server that fails now and then.
    taken: Mutex<HashMap<FileId, HashSet<u128>>>,
}

impl Http {
    fn taken(&self) -> MutexGuard<'_, HashMap<FileId, HashSet<u128>>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn body(&self, batch: &[Message]) -> String {
        let values = Vec::from_iter(batch.iter().map(|message| message.timeless_value()));
        match self.body {
            Body::Json => format!("[{}]", values.join(",")),
            Body::Jsonl => values.join("\n") + "\n",
        }
    }
}

/// The ids count too, so that equal rows without audit columns are not taken for a repeat.
fn idempotency_key(table: &str, batch: &[Message], body: &str) -> u128 {
    let mut hash = Xxh3Default::new();
    for text in batch.iter().map(|message| message.id.as_str()).chain([table, body]) {
        hash.update(text.as_bytes());
        hash.update(&[0xFF]);
    }
    hash.digest128()
}

#[async_trait]
impl Transport for Http {
    fn location(&self) -> String {
        self.endpoint.origin()
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    async fn probe(&self) -> Result<()> {
        self.endpoint.probe().await
    }

    /// A batch that is refused is halved, down to the rows at fault.
    async fn send(&self, batch: &[Message]) -> Result<Vec<(usize, String)>> {
        let Some(first @ Message { file, table, .. }) = batch.first() else { return Ok(Vec::new()) };
        let (mut pending, mut refusals) = (vec![(0, batch.len())], Vec::new());
        while let Some((start, end)) = pending.pop() {
            let (rows, middle) = (&batch[start..end], start.midpoint(end));
            let body = self.body(rows);
            let key = idempotency_key(table, rows, &body);
            if self.taken().get(file).is_some_and(|keys| keys.contains(&key)) {
                continue;
            }
            match self.endpoint.post(&Post { table, key, loaded_at: first.loaded_at(), body: body.into() }).await? {
                Answer::Taken => drop(self.taken().entry(*file).or_default().insert(key)),
                Answer::Refused(reason) if rows.len() == 1 => refusals.push((start, reason)),
                Answer::Refused(_) => pending.extend([(middle, end), (start, middle)]),
            }
        }
        Ok(refusals)
    }

    fn forget(&self, file: FileId) {
        self.taken().remove(&file);
    }
}
