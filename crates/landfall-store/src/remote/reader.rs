//! The reading end of a download that runs in a task of its own.

use std::io::{self, Read};

use bytes::Bytes;
use landfall_core::{Error, Result};
use tokio::sync::mpsc;

/// The end is sent as `None`, so that a download that died cannot pass for a complete one.
type Message = Result<Option<Bytes>>;

pub(super) type ChunkSender = mpsc::Sender<Message>;

pub(crate) struct Reader {
    /// Whether the object has `Content-Encoding: gzip`.
    pub is_gzip_encoded: bool,
    chunks: mpsc::Receiver<Message>,
    chunk: Bytes,
    end: Option<Result<()>>,
}

impl Reader {
    /// Starts `download`, which may get `chunks_ahead` of the reader and is stopped when the reader is dropped.
    pub(super) fn spawn<Work>(chunks_ahead: usize, download: impl FnOnce(ChunkSender) -> Work) -> Self
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let (sender, chunks) = mpsc::channel(chunks_ahead);
        let download = download(sender.clone());
        tokio::spawn(async move {
            tokio::select! {
                // If nobody reads any more, there is nobody to tell.
                outcome = download => drop(sender.send(outcome.map(|()| None)).await),
                () = sender.closed() => {}
            }
        });
        Self { is_gzip_encoded: false, chunks, chunk: Bytes::new(), end: None }
    }

    /// Gives nothing at the end, after which it must not be called again.
    pub async fn next_chunk(&mut self) -> Message {
        self.chunks.recv().await.unwrap_or_else(stopped)
    }
}

fn stopped() -> Message {
    Err(Error::transient("the download was stopped"))
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            if let Some(end) = &self.end {
                return Ok(end.clone().map(|()| 0)?);
            }
            match self.chunks.blocking_recv().unwrap_or_else(stopped) {
                Ok(Some(chunk)) => self.chunk = chunk,
                end => self.end = Some(end.map(drop)),
            }
        }
        let count = buffer.len().min(self.chunk.len());
        buffer[..count].copy_from_slice(&self.chunk.split_to(count));
        Ok(count)
    }
}
