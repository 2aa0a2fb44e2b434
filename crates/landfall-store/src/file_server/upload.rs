//! A file gets its name only once it is whole. Until then it has a hidden one in the same folder, which is removed if
//! the upload fails or is dropped.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use object_store::{MultipartUpload, ObjectMeta, PutPayload, PutResult, Result, UploadPart, path::Path};
use tokio::runtime;

use super::{FileServer, objects::stored};
use crate::tidy::WORKING_PREFIX;

/// An upload with this extension has its final name from the start, for a server that refuses renames.
#[derive(Clone)]
pub(crate) struct InPlace;

/// A file that is being written under a hidden name.
#[async_trait]
pub(crate) trait Draft: Send + Sync + 'static {
    /// Writes a part. Parts are given in order, but their futures may be polled in any order, or dropped.
    fn write(self: Arc<Self>, offset: u64, part: PutPayload) -> UploadPart;

    /// Closes the file and moves it to `target`, or fails unless all of its `size` bytes were written.
    async fn publish(&self, size: u64, target: &Path, overwrite: bool) -> Result<ObjectMeta>;

    async fn discard(&self) -> Result<()>;
}

pub(super) struct Upload {
    draft: Arc<dyn Draft>,
    target: Path,
    overwrite: bool,
    given_bytes: u64,
    /// The upload may be dropped on a thread that has no runtime.
    runtime: runtime::Handle,
    is_over: bool,
}

impl Upload {
    pub async fn begin(server: &impl FileServer, target: &Path, overwrite: bool) -> Result<Self> {
        Self::begin_at(server, &hidden_beside(target), target, overwrite).await
    }

    pub async fn begin_at(server: &impl FileServer, draft: &Path, target: &Path, overwrite: bool) -> Result<Self> {
        Ok(Self {
            draft: Arc::new(server.create(draft).await?),
            target: target.clone(),
            overwrite,
            given_bytes: 0,
            runtime: runtime::Handle::current(),
            is_over: false,
        })
    }
}

/// Makes an unused name beside `path`, which scans pass over.
fn hidden_beside(path: &Path) -> Path {
    let unique = RandomState::new().hash_one(SystemTime::now());
    path.parent().unwrap_or_default().join(format!("{WORKING_PREFIX}{unique:016x}.tmp"))
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let offset = self.given_bytes;
        self.given_bytes += data.content_length() as u64;
        self.draft.clone().write(offset, data)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let published = self.draft.publish(self.given_bytes, &self.target, self.overwrite).await;
        if published.is_err() {
            // The first error is the one that tells what went wrong.
            let _ = self.abort().await;
        }
        self.is_over = true;
        published.map(stored)
    }

    async fn abort(&mut self) -> Result<()> {
        self.is_over = true;
        self.draft.discard().await
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.is_over {
            let draft = self.draft.clone();
            self.runtime.spawn(async move { draft.discard().await });
        }
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Upload(/{})", self.target)
    }
}
