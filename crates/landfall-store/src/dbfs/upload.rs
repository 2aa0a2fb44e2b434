//! Writing a file to DBFS, which takes blocks only at a file's end.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use landfall_core::Error;
use object_store::{ObjectMeta, PutPayload, Result, UploadPart, path::Path};
use tokio::sync::{Mutex, mpsc};

use super::api::{Api, BLOCK_BYTES};
use crate::file_server::{
    Draft,
    objects::{failed, found},
};

pub struct DbfsDraft {
    api: Arc<Api>,
    path: Path,
    handle: i64,
    /// Blocks must go in order, whichever part's future is polled first. The channel holds no more than the parts that
    /// the caller has in flight.
    parts: mpsc::UnboundedSender<PutPayload>,
    queue: Mutex<Queue>,
}

struct Queue {
    parts: mpsc::UnboundedReceiver<PutPayload>,
    /// A part failed, or was given up half way.
    has_gap: bool,
}

impl DbfsDraft {
    pub async fn create(api: Arc<Api>, path: &Path) -> Result<Self> {
        let handle = api.create(path).await?;
        let (parts, receiver) = mpsc::unbounded_channel();
        let queue = Mutex::new(Queue { parts: receiver, has_gap: false });
        Ok(Self { api, path: path.clone(), handle, parts, queue })
    }

    async fn send_next_part(&self) -> Result<()> {
        let mut queue = self.queue.lock().await;
        if std::mem::replace(&mut queue.has_gap, true) {
            return Err(self.spoilt());
        }
        let part = Bytes::from(queue.parts.try_recv().map_err(|_| self.spoilt())?);
        for block in part.chunks(BLOCK_BYTES) {
            self.api.add_block(&self.path, self.handle, block).await?;
        }
        queue.has_gap = false;
        Ok(())
    }

    fn spoilt(&self) -> object_store::Error {
        failed(Error::transient(format!("a block of dbfs:/{} was lost or stored twice", self.path)))
    }
}

#[async_trait]
impl Draft for DbfsDraft {
    fn write(self: Arc<Self>, _offset: u64, part: PutPayload) -> UploadPart {
        let queued = self.parts.send(part);
        Box::pin(async move {
            queued.map_err(|_| self.spoilt())?;
            self.send_next_part().await
        })
    }

    async fn publish(&self, size: u64, target: &Path, overwrite: bool) -> Result<ObjectMeta> {
        let Self { api, path, .. } = self;
        api.close(path, self.handle).await?;
        let stored_size = found(api.file(path).await)?.map(|meta| meta.size);
        if self.queue.lock().await.has_gap || stored_size != Some(size) {
            return Err(self.spoilt());
        }
        rename(api, path, target, overwrite).await?;
        api.file(target).await
    }

    async fn discard(&self) -> Result<()> {
        self.api.close(&self.path, self.handle).await?;
        self.api.delete(&self.path, false).await
    }
}

/// DBFS cannot move onto a file, so one that is overwritten is absent for a moment.
pub async fn rename(api: &Api, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
    match api.rename(from, to).await {
        Err(object_store::Error::AlreadyExists { .. }) if overwrite && from != to => {
            api.file(from).await?;
            api.delete(to, false).await?;
            api.rename(from, to).await
        }
        other => other,
    }
}
