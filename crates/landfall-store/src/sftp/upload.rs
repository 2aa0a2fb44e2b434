//! Writing a file over SFTP, whose writes each name their offset and so may go in any order.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use async_trait::async_trait;
use landfall_core::Error;
use object_store::{ObjectMeta, PutPayload, Result, UploadPart, path::Path};

use super::{
    file::RemoteFile,
    folders,
    session::{Action, Session, file_meta},
};
use crate::file_server::{
    Draft,
    objects::{failed, found},
};

pub struct SftpDraft {
    file: RemoteFile,
    written_bytes: AtomicU64,
}

impl SftpDraft {
    pub async fn create(session: Arc<Session>, path: &Path) -> Result<Self> {
        let file = match found(RemoteFile::open(session.clone(), path, Action::Write).await)? {
            Some(file) => file,
            None => {
                folders::make_parents(&session, path).await?;
                RemoteFile::open(session, path, Action::Write).await?
            }
        };
        Ok(Self { file, written_bytes: AtomicU64::new(0) })
    }
}

#[async_trait]
impl Draft for SftpDraft {
    fn write(self: Arc<Self>, offset: u64, part: PutPayload) -> UploadPart {
        Box::pin(async move {
            let length = part.content_length() as u64;
            self.file.write(offset, part).await?;
            self.written_bytes.fetch_add(length, Ordering::Relaxed);
            Ok(())
        })
    }

    async fn publish(&self, size: u64, target: &Path, overwrite: bool) -> Result<ObjectMeta> {
        let file = &self.file;
        if self.written_bytes.load(Ordering::Relaxed) != size {
            return Err(failed(Error::transient(format!("a part of /{target} was not written"))));
        }
        file.finish().await?;
        let attributes = file.session.stat(&file.path).await?;
        if file.path != *target {
            folders::rename(&file.session, &file.path, target, overwrite).await?;
        }
        file_meta(target, &attributes)
    }

    async fn discard(&self) -> Result<()> {
        found(folders::remove_file(&self.file.session, self.file.path.clone()).await).map(drop)
    }
}
