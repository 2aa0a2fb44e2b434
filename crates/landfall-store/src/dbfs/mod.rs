//! The Databricks File System as a file server.

mod api;
mod options;
#[cfg(test)]
pub mod stand_in;
#[cfg(test)]
mod tests;
mod upload;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::{GetOptions, GetResult, ListResult, ObjectMeta, PutPayload, Result, path::Path};

pub(crate) use self::options::DbfsSettings;
use self::{
    api::{Api, BLOCK_BYTES},
    options::Workspace,
    upload::DbfsDraft,
};
use crate::{
    connection::Connection,
    file_server::{FileServer, FileStore, Folders, Reading, objects, read_exactly},
};

/// A workspace limits the rate of requests, so many more would only be turned away.
const REQUESTS_IN_FLIGHT: usize = 4;

pub type DbfsStore = FileStore<Dbfs>;

pub struct Dbfs {
    api: Arc<Api>,
}

impl DbfsStore {
    /// Connects at the first request.
    pub(crate) fn new(connection: &Connection) -> landfall_core::Result<Self> {
        Ok(Self::over(Dbfs { api: Arc::new(Api::new(Workspace::resolve(connection)?)?) }))
    }
}

#[async_trait]
impl Folders for Dbfs {
    async fn remove_folder(&self, folder: &Path) -> Result<()> {
        self.api.delete(folder, true).await
    }

    async fn remove_empty_folder(&self, folder: &Path) -> Result<()> {
        self.api.delete(folder, false).await
    }

    async fn is_link(&self, _path: &Path) -> Result<bool> {
        Ok(false)
    }

    async fn resolve(&self, _path: &Path) -> Result<Option<Path>> {
        Ok(None)
    }
}

#[async_trait]
impl FileServer for Dbfs {
    type Draft = DbfsDraft;

    const DELETES_IN_FLIGHT: usize = REQUESTS_IN_FLIGHT;

    async fn file(&self, path: &Path) -> Result<ObjectMeta> {
        self.api.file(path).await
    }

    async fn list(&self, folder: &Path) -> Result<ListResult> {
        let mut folders = Vec::new();
        let mut files = Vec::new();
        for entry in self.api.list(folder).await? {
            // A file lists as itself.
            if entry.path == objects::absolute(folder) {
                return Err(objects::missing(folder));
            }
            let whole = entry.path.trim_end_matches('/');
            let name = whole.rsplit_once('/').map_or(whole, |(_, name)| name);
            match objects::entry_path(folder, name) {
                Some(path) if entry.is_dir => folders.push(path),
                path => files.extend(path.map(|path| entry.meta(path))),
            }
        }
        Ok(objects::listing(folders, files))
    }

    async fn read(&self, path: &Path, options: &GetOptions) -> Result<GetResult> {
        let reading = Reading::new(self.api.file(path).await?, options)?;
        let file = (self.api.clone(), path.clone());
        let (api, path) = file.clone();
        let fetch = move |span| {
            let (api, path) = file.clone();
            async move { read_exactly(&path, span, |offset, length| api.read(&path, offset, length)).await }
        };
        Ok(reading.stream(BLOCK_BYTES, REQUESTS_IN_FLIGHT, fetch, || async move { api.file(&path).await }))
    }

    async fn create(&self, path: &Path) -> Result<DbfsDraft> {
        DbfsDraft::create(self.api.clone(), path).await
    }

    async fn replace_at_once(&self, path: &Path, content: &PutPayload) -> Result<Option<ObjectMeta>> {
        if content.content_length() > BLOCK_BYTES {
            return Ok(None);
        }
        self.api.put(path, &Bytes::from(content.clone())).await?;
        self.api.file(path).await.map(Some)
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        if from.parent() != to.parent()
            && let Some(folder) = to.parent()
        {
            self.api.mkdirs(&folder).await?;
        }
        upload::rename(&self.api, from, to, overwrite).await
    }

    async fn delete(&self, path: &Path) -> Result<()> {
        self.api.delete(path, false).await
    }
}

impl fmt::Display for Dbfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DBFS at {}", self.api.workspace.origin)
    }
}
