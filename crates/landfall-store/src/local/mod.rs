//! Local folders and mounted shares.
//!
//! object_store's local store is not used for them: it cannot name every file (one with a line break, or ending in
//! `#1`), and its listing stops for good at the first such name.

mod change;
mod entry;
mod names;
mod read;
#[cfg(test)]
mod tests;
mod walk;
mod writers;

use std::{
    fs::Metadata,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use change::{Draft, delete, hide, move_new, remove_folder};
pub(crate) use entry::sync_folder;
use entry::{Entry, met_link, reach};
use landfall_core::{Error, FileVersion, Result, blocking, causes};
use names::on_disk;
pub(crate) use names::spelt;
pub(crate) use read::open;
use rustix::fs::OFlags;
pub(crate) use walk::list;

use crate::{Bounds, Refusal};

/// See [`crate::Place::holder`].
pub(crate) fn holder<'a>(root: &'a Path, path: &str) -> &'a Path {
    match root.parent() {
        Some(parent) if root.file_name() == Some(path.as_ref()) && !root.is_dir() => parent,
        _ => root,
    }
}

pub(crate) async fn find(root: PathBuf, bounds: Arc<Bounds>, path: String) -> Result<Option<FileVersion>> {
    blocking(move || {
        let look = || {
            let Ok(file) = reach(&root, &path, &bounds, OFlags::PATH)? else { return Ok(None) };
            let metadata = file.metadata()?;
            metadata.is_file().then(|| version_of(path.clone(), &metadata)).transpose()
        };
        match look() {
            Err(error) if is_absence(&error) => Ok(None),
            found => found.map_err(|error| path_error(&root.join(&path), &error)),
        }
    })
    .await
}

/// See [`crate::Place::refusal`].
pub(crate) async fn refusal(root: PathBuf, bounds: Arc<Bounds>, path: String) -> Result<Option<Refusal>> {
    blocking(move || Ok(reach(&root, &path, &bounds, OFlags::PATH).ok().and_then(Result::err))).await
}

/// Whether any of the folders between `root` and `path` is a link.
pub(crate) async fn is_behind_link(root: PathBuf, path: String) -> Result<bool> {
    blocking(move || Ok(Entry::below(&root, &path).is_err_and(|error| met_link(&error)))).await
}

/// This call blocks.
pub(crate) fn is_being_written(root: &Path, path: &str) -> bool {
    root.join(on_disk(root, path)).metadata().is_ok_and(|metadata| writers::has_writer(&metadata))
}

pub(crate) fn being_written() -> Error {
    Error::transient("another program still has the file open for writing")
}

/// A share that has gone away must not look like files that were removed.
pub(crate) fn confirm_root(root: &Path) -> Result<()> {
    root.metadata().map(drop).map_err(|error| path_error(root, &error))
}

fn version_of(path: String, metadata: &Metadata) -> io::Result<FileVersion> {
    Ok(FileVersion { path, size: metadata.len(), modified: metadata.modified()?.into(), etag: None, arrival: 0 })
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn path_error(path: &Path, error: &io::Error) -> Error {
    let path = path.display();
    match error.kind() {
        ErrorKind::NotFound => Error::setup(format!("{path} does not exist; create it, or mount its share")),
        ErrorKind::PermissionDenied => Error::setup(format!("{path}: permission denied to this user")),
        ErrorKind::ReadOnlyFilesystem => Error::setup(format!("{path} is read-only; mount it for writing")),
        _ => Error::transient(format!("{path}: {error}")),
    }
}

pub(crate) fn explain(root: &Path, error: &object_store::Error) -> Error {
    match causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() != ErrorKind::NotFound => path_error(root, cause),
        _ => Error::transient(error),
    }
}
