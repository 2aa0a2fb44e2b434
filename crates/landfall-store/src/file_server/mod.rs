//! The adapter from a server with real folders to an `ObjectStore`.
//!
//! A protocol implements [`FileServer`], and [`FileStore`] does the rest: walking a tree, copying, and writing a file
//! under a hidden name until it is whole. The store's paths are the server's absolute ones less the leading slash.

pub(crate) mod objects;
mod reading;
mod upload;

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use landfall_core::Error;
use object_store::{
    CopyMode, CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions, RenameTargetMode, Result, path::Path,
};

use self::{
    objects::{failed, found, stored},
    upload::Upload,
};
pub(crate) use self::{
    reading::{Reading, read_exactly, unchanging},
    upload::{Draft, InPlace},
};

/// A copy sends this many of the pieces that it has read as one part.
const PIECES_IN_PART: usize = 8;

/// The calls of a protocol that has folders. Its errors come from [`objects`], and hold no secret. It displays as the
/// server's address.
#[async_trait]
pub(crate) trait FileServer: Folders + fmt::Display {
    type Draft: Draft;

    const DELETES_IN_FLIGHT: usize;

    /// Describes a file. A folder gives `NotFound`.
    async fn file(&self, path: &Path) -> Result<ObjectMeta>;

    /// Lists the files and folders directly in `folder`. A folder that is missing gives `NotFound`.
    async fn list(&self, folder: &Path) -> Result<ListResult>;

    /// Begins to read a file, by way of a [`Reading`].
    async fn read(&self, path: &Path, options: &GetOptions) -> Result<GetResult>;

    /// Makes an empty file, and the folders above it.
    async fn create(&self, path: &Path) -> Result<Self::Draft>;

    /// Replaces a file in one request, if the protocol has one that takes this much and shows the file only whole.
    async fn replace_at_once(&self, _path: &Path, _content: &PutPayload) -> Result<Option<ObjectMeta>> {
        Ok(None)
    }

    /// Moves a file, and makes the folders above `to`. Without `overwrite`, a name that is taken gives `AlreadyExists`.
    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()>;

    async fn delete(&self, path: &Path) -> Result<()>;
}

/// The calls of a file server for which `ObjectStore` has no word.
#[async_trait]
pub(crate) trait Folders: Send + Sync + 'static {
    /// Removes a folder and all that is in it. A folder that is missing is no error.
    async fn remove_folder(&self, folder: &Path) -> Result<()>;

    /// Removes a folder, or fails if anything is in it.
    async fn remove_empty_folder(&self, folder: &Path) -> Result<()>;

    async fn is_link(&self, path: &Path) -> Result<bool>;

    /// Returns the path without its links, if the server tells.
    async fn resolve(&self, path: &Path) -> Result<Option<Path>>;
}

/// A file server, presented as an object store.
pub(crate) struct FileStore<S> {
    pub server: Arc<S>,
}

impl<S: FileServer> FileStore<S> {
    pub fn over(server: S) -> Self {
        Self { server: Arc::new(server) }
    }
}

#[async_trait]
impl<S: FileServer> ObjectStore for FileStore<S> {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let overwrite = match options.mode {
            PutMode::Overwrite => true,
            PutMode::Create => false,
            PutMode::Update(_) => {
                return Err(failed(Error::setup("this place cannot replace a file only if it is unchanged")));
            }
        };
        // A create-only put always goes by a move, since only then can a retry tell its own file from a rival's.
        if overwrite && let Some(meta) = self.server.replace_at_once(location, &payload).await? {
            return Ok(stored(meta));
        }
        let mut upload = Upload::begin(&*self.server, location, overwrite).await?;
        upload.put_part(payload).await?;
        upload.complete().await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        if options.extensions.get::<InPlace>().is_some() {
            return Ok(Box::new(Upload::begin_at(&*self.server, location, location, true).await?));
        }
        Ok(Box::new(Upload::begin(&*self.server, location, true).await?))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        if options.head {
            return Ok(Reading::new(self.server.file(location).await?, &options)?.without_bytes());
        }
        self.server.read(location, &options).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let server = self.server.clone();
        let delete = move |path: Path| {
            let server = server.clone();
            async move { server.delete(&path).await.map(|()| path) }
        };
        locations.map_ok(delete).try_buffered(S::DELETES_IN_FLIGHT).boxed()
    }

    /// Lists every file below `prefix`, a folder at a time. A folder that is missing has none.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let start = (self.server.clone(), vec![prefix.cloned().unwrap_or_default()]);
        let folders = stream::try_unfold(start, |(server, mut pending)| async move {
            let Some(folder) = pending.pop() else { return Result::<_>::Ok(None) };
            let mut files = Vec::new();
            if let Some(listed) = found(server.list(&folder).await)? {
                pending.extend(listed.common_prefixes);
                files = listed.objects;
            }
            Ok(Some((stream::iter(files).map(Ok), (server, pending))))
        });
        folders.try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.server.list(&prefix.cloned().unwrap_or_default()).await
    }

    /// Copies through this machine, since these servers cannot do it alone.
    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let source = self.server.read(from, &unchanging()).await?;
        let mut upload = Upload::begin(&*self.server, to, matches!(options.mode, CopyMode::Overwrite)).await?;
        let mut parts = source.into_stream().try_chunks(PIECES_IN_PART);
        while let Some(pieces) = parts.try_next().await.map_err(|error| error.1)? {
            upload.put_part(pieces.into_iter().collect()).await?;
        }
        upload.complete().await.map(drop)
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.server.rename(from, to, matches!(options.target_mode, RenameTargetMode::Overwrite)).await
    }
}

impl<S: FileServer> fmt::Display for FileStore<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.server.fmt(f)
    }
}

// A derived form would print the server's credentials.
impl<S: FileServer> fmt::Debug for FileStore<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FileStore({})", self.server)
    }
}
