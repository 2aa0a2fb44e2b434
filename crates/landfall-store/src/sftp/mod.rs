//! An SFTP server as an object store, whose paths are the server's absolute ones less the leading slash.
//!
//! A request that changes something is never repeated, since a lost answer does not say whether it took effect. A
//! look at its file goes first, and finds a session that works.

mod file;
mod folders;
mod host_key;
pub(crate) mod objects;
mod options;
mod pool;
mod session;
mod ssh;
#[cfg(test)]
mod tests;
mod upload;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use landfall_core::options::Section;
use object_store::{
    CopyMode, CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions, RenameTargetMode, Result, path::Path,
};
use url::Url;

use self::{
    file::RemoteFile,
    objects::Reading,
    options::Server,
    pool::Pool,
    session::{Action, Session, file_meta},
    upload::Upload,
};
use crate::remote::Folders;

const DELETES_IN_FLIGHT: usize = 8;

#[derive(Clone)]
pub struct SftpStore {
    pool: Arc<Pool>,
}

impl SftpStore {
    /// Connects at the first request. A relative `known_hosts` starts at `base`.
    pub fn new(url: &Url, connection: &mut Section, base: &std::path::Path) -> landfall_core::Result<Self> {
        Ok(Self { pool: Arc::new(Pool::new(Server::new(url, connection, base)?)) })
    }

    /// A session on which `path` has just been seen.
    async fn session_with(&self, path: &Path) -> Result<Arc<Session>> {
        self.pool.run(|session| async move { session.lstat(path).await.map(|_| session) }).await
    }

    async fn upload(&self, path: &Path, overwrite: bool) -> Result<Upload> {
        self.pool.run(|session| Upload::begin(session, path, overwrite)).await
    }

    async fn remove(self, path: Path) -> Result<Path> {
        folders::remove_file(&*self.session_with(&path).await?, path.clone()).await.map(|()| path)
    }
}

#[async_trait]
impl Folders for SftpStore {
    async fn remove_folder(&self, folder: &Path) -> Result<()> {
        self.pool.run(|session| folders::remove_tree(session, folder)).await
    }

    async fn remove_empty_folder(&self, folder: &Path) -> Result<()> {
        self.pool.run(|session| async move { folders::remove_empty(&session, folder).await }).await
    }

    async fn is_link(&self, path: &Path) -> Result<bool> {
        self.pool.run(|session| async move { folders::is_link(&session, path).await }).await
    }

    async fn resolve(&self, path: &Path) -> Result<Option<Path>> {
        self.pool.run(|session| async move { folders::resolve(&session, path).await }).await
    }
}

#[async_trait]
impl ObjectStore for SftpStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let mut upload = self.upload(location, objects::overwrites(&options.mode)?).await?;
        upload.put_part(payload).await?;
        upload.complete().await
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(self.upload(location, true).await?))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let options = &options;
        let get = |session: Arc<Session>| async move {
            if options.head {
                let meta = file_meta(location, &session.stat(location).await?)?;
                return Ok(Reading::new(meta, options)?.without_bytes());
            }
            RemoteFile::open(session, location, Action::Read).await?.get(options).await
        };
        self.pool.run(get).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        locations.map_ok(move |path| store.clone().remove(path)).try_buffered(DELETES_IN_FLIGHT).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        objects::walk(self.clone(), prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let folder = prefix.cloned().unwrap_or_default();
        self.pool.run(|session| folders::list(session, &folder)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let source = self.get_opts(from, objects::unchanging()).await?;
        objects::copy(source, self.upload(to, matches!(options.mode, CopyMode::Overwrite)).await?).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        let session = self.session_with(from).await?;
        if from.parent() != to.parent() {
            folders::make_parents(&session, to).await?;
        }
        folders::rename(&session, from, to, matches!(options.target_mode, RenameTargetMode::Overwrite)).await
    }
}

impl fmt::Display for SftpStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.server.fmt(f)
    }
}

impl fmt::Debug for SftpStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SftpStore({self})")
    }
}
