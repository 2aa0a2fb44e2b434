//! Renaming, writing and deleting local files. Each change but hiding is durable when it returns, and none goes
//! through a link below the root.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use landfall_core::{Error, Result, blocking};
use rustix::fs::{AtFlags, OFlags, RenameFlags, linkat, renameat, renameat_with, statat, unlinkat};

use super::{
    entry::{Entry, is_unsupported, met_link, sync_folder},
    path_error,
};
use crate::tidy::{Moved, through_link};

/// Returns whether the file was there.
pub(crate) async fn hide(root: &Path, path: &str, hidden: &str) -> Result<bool> {
    let hidden = hidden.to_owned();
    on(root, path, move |root, path| {
        was_there(Entry::below(root, path).and_then(|from| rename(&from, &Entry::below(root, &hidden)?)))
    })
    .await
}

pub(crate) async fn delete(root: &Path, path: &str) -> Result<()> {
    on(root, path, |root, path| {
        let deleted =
            Entry::below(root, path).and_then(|entry| unlink(&entry).and_then(|()| sync_folder(entry.folder)));
        was_there(deleted).map(drop)
    })
    .await
}

pub(crate) async fn remove_folder(root: &Path, path: &str) -> Result<()> {
    on(root, path, |root, path| was_there(fs::remove_dir_all(root.join(path))).map(drop)).await
}

/// Renames a file that nobody else writes to, unless the new name is taken.
pub(crate) async fn move_new(root: &Path, path: &str, to_root: &Path, to_path: &str) -> Result<Moved> {
    let root = root.to_owned();
    let path = path.to_owned();
    on(to_root, to_path, move |to_root, to_path| {
        let from = Entry::below(&root, &path)?;
        // From another folder, a relative link would point elsewhere.
        if root.join(&path).parent() != to_root.join(to_path).parent() && from.is_link() {
            return Ok(Moved::TooFar);
        }
        let to = Entry::making_folders(to_root, to_path)?;
        match rename_new(&from, &to) {
            Ok(()) => sync_folder(to.folder).map(|()| Moved::Done),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Moved::Taken),
            Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(Moved::TooFar),
            Err(error) => Err(error),
        }
    })
    .await
}

fn rename_new(from: &Entry, to: &Entry) -> io::Result<()> {
    let renamed = renameat_with(&from.folder, &from.name, &to.folder, &to.name, RenameFlags::NOREPLACE);
    match renamed.map_err(io::Error::from) {
        // NFS has no such flag, but a hard link does not overwrite either.
        Err(error) if is_unsupported(&error) => {
            match linkat(&from.folder, &from.name, &to.folder, &to.name, AtFlags::empty()) {
                Ok(()) => sync_folder(&to.folder).and_then(|()| unlink(from)),
                Err(_) if statat(&to.folder, &to.name, AtFlags::SYMLINK_NOFOLLOW).is_ok() => {
                    Err(ErrorKind::AlreadyExists.into())
                }
                // Some mounts have no hard links either.
                Err(_) => rename(from, to),
            }
        }
        renamed => renamed,
    }
}

fn rename(from: &Entry, to: &Entry) -> io::Result<()> {
    Ok(renameat(&from.folder, &from.name, &to.folder, &to.name)?)
}

fn unlink(entry: &Entry) -> io::Result<()> {
    Ok(unlinkat(&entry.folder, &entry.name, AtFlags::empty())?)
}

/// A file that is being written.
pub(crate) struct Draft {
    root: PathBuf,
    path: String,
    file: Arc<File>,
}

impl Draft {
    /// Fails if anything is at `path`.
    pub async fn create(root: &Path, path: &str) -> Result<Self> {
        on(root, path, |root, path| {
            let entry = Entry::making_folders(root, path)?;
            let file = entry.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
            Ok(Self { root: root.to_owned(), path: path.to_owned(), file: Arc::new(file) })
        })
        .await
    }

    pub async fn write(&self, bytes: Vec<u8>) -> Result<()> {
        let file = self.file.clone();
        on(&self.root, &self.path, move |_, _| (&*file).write_all(&bytes)).await
    }

    pub async fn finish(self, modified: SystemTime) -> Result<()> {
        let Self { root, path, file } = self;
        on(&root, &path, move |_, _| {
            // Some shares let only a file's owner set its time, and the bytes are what counts.
            let _ = file.set_modified(modified);
            file.sync_all()
        })
        .await
    }
}

fn was_there(outcome: io::Result<()>) -> io::Result<bool> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

async fn on<T: Send + 'static>(
    root: &Path,
    path: &str,
    work: impl FnOnce(&Path, &str) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let root = root.to_owned();
    let path = path.to_owned();
    blocking(move || work(&root, &path).map_err(|error| change_error(&root.join(&path), &error))).await
}

fn change_error(file: &Path, error: &io::Error) -> Error {
    if met_link(error) {
        through_link(file.display())
    } else if is_unsupported(error) {
        Error::setup(format!("{}: the file system does not allow this ({error})", file.display()))
    } else {
        path_error(file, error)
    }
}
