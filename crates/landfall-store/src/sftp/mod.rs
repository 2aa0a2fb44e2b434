//! A file server that speaks SFTP.
//!
//! A request that changes something is never repeated, since a lost answer does not say whether it took effect. A
//! look at its file goes first, and finds a session that works.

mod file;
mod folders;
mod host_key;
mod options;
mod pool;
mod session;
mod ssh;
#[cfg(test)]
mod tests;
mod upload;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use object_store::{GetOptions, GetResult, ListResult, ObjectMeta, Result, path::Path};
use url::Url;

pub(crate) use self::options::SftpSettings;
use self::{
    file::RemoteFile,
    options::Server,
    pool::Pool,
    session::{Action, Session, file_meta},
    upload::SftpDraft,
};
use crate::{
    connection::Connection,
    file_server::{FileServer, FileStore, Folders},
};

pub type SftpStore = FileStore<Sftp>;

pub struct Sftp {
    pool: Pool,
}

impl SftpStore {
    /// Connects at the first request. A relative `known_hosts` starts at `base`.
    pub(crate) fn new(url: &Url, connection: &Connection, base: &std::path::Path) -> landfall_core::Result<Self> {
        Ok(Self::over(Sftp { pool: Pool::new(Server::resolve(url, connection, base)?) }))
    }
}

impl Sftp {
    /// Returns a session on which `path` has just been seen.
    async fn session_with(&self, path: &Path) -> Result<Arc<Session>> {
        self.pool.run(|session| async move { session.lstat(path).await.map(|_| session) }).await
    }
}

#[async_trait]
impl Folders for Sftp {
    async fn remove_folder(&self, folder: &Path) -> Result<()> {
        self.pool.run(|session| folders::remove_tree(session, folder)).await
    }

    async fn remove_empty_folder(&self, folder: &Path) -> Result<()> {
        self.pool.run(|session| async move { folders::remove_empty(&session, folder).await }).await
    }

    async fn is_link(&self, path: &Path) -> Result<bool> {
        self.pool.look_up(|session| async move { folders::is_link(&session, path).await }).await
    }

    async fn resolve(&self, path: &Path) -> Result<Option<Path>> {
        self.pool.look_up(|session| async move { folders::resolve(&session, path).await }).await
    }
}

#[async_trait]
impl FileServer for Sftp {
    type Draft = SftpDraft;

    const DELETES_IN_FLIGHT: usize = 8;

    async fn file(&self, path: &Path) -> Result<ObjectMeta> {
        self.pool.look_up(|session| async move { file_meta(path, &session.stat(path).await?) }).await
    }

    async fn list(&self, folder: &Path) -> Result<ListResult> {
        self.pool.run(|session| folders::list(session, folder)).await
    }

    async fn read(&self, path: &Path, options: &GetOptions) -> Result<GetResult> {
        let read = |session| async move { RemoteFile::open(session, path, Action::Read).await?.get(options).await };
        self.pool.run(read).await
    }

    async fn create(&self, path: &Path) -> Result<SftpDraft> {
        self.pool.run(|session| SftpDraft::create(session, path)).await
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        let session = self.session_with(from).await?;
        if from.parent() != to.parent() {
            folders::make_parents(&session, to).await?;
        }
        folders::rename(&session, from, to, overwrite).await
    }

    async fn delete(&self, path: &Path) -> Result<()> {
        folders::remove_file(&*self.session_with(path).await?, path.clone()).await
    }
}

impl fmt::Display for Sftp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.server.fmt(f)
    }
}
