//! The few things that sinks need from a local file system and that an object store has no word for.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use landfall_core::{Error, Result, blocking};
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::bookkeeping::PREFIX;

/// Tells whether an operator must step in. A full disk is left to retries: space comes back by itself often enough.
pub fn needs_operator(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory | AlreadyExists | Unsupported
    )
}

pub fn error(path: &Path, error: &io::Error) -> Error {
    let message = format!("{}: {error}", path.display());
    if needs_operator(error) {
        return Error::setup(format!("{message}; it must be a folder that this user may write to"));
    }
    Error::transient(message)
}

/// Tests that files could be made in `folder`, without making it. `links` also tests hard links, on which a
/// create-only put rests.
pub async fn probe(folder: PathBuf, links: bool) -> Result<()> {
    blocking(move || {
        let existing = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
        let [file, link] = [(); 2].map(|()| existing.join(format!("{PREFIX}-probe-{}", Uuid::now_v7())));
        fs::File::create_new(&file).map_err(|cause| error(existing, &cause))?;
        let linked = if links { fs::hard_link(&file, &link).and_then(|()| fs::remove_file(&link)) } else { Ok(()) };
        fs::remove_file(&file).map_err(|cause| error(existing, &cause))?;
        linked.map_err(|cause| {
            Error::setup(format!(
                "{}: {cause}; a lake needs a file system with hard links, or else single_writer = true",
                existing.display()
            ))
        })
    })
    .await
}

/// Makes `folder` and those above it, so that they survive a loss of power.
pub async fn make_folder(folder: &Path) -> Result<()> {
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    tokio::fs::create_dir_all(folder).await.map_err(|cause| error(folder, &cause))?;
    for parent in folder.ancestors().skip(1).take(missing) {
        sync_folder(parent.to_owned()).await?;
    }
    Ok(())
}

/// Makes the names in `folder`, and the lack of any, survive a loss of power.
pub async fn sync_folder(folder: PathBuf) -> Result<()> {
    blocking(move || match fs::File::open(&folder).and_then(|folder| folder.sync_all()) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(error(&folder, &cause)),
        _ => Ok(()),
    })
    .await
}

/// Syncs a file in the background while it grows, so that the sync at its end finds little left to do.
#[derive(Default)]
pub struct EarlySync(Option<JoinHandle<Result<()>>>);

impl EarlySync {
    /// Starts a sync, unless the last one is under way or there is no such file.
    pub async fn start(&mut self, file: PathBuf) -> Result<()> {
        if self.0.as_ref().is_some_and(|last| !last.is_finished()) {
            return Ok(());
        }
        self.finish().await?;
        self.0 = Some(tokio::task::spawn_blocking(move || match fs::File::open(&file) {
            Ok(open) => open.sync_data().map_err(|cause| error(&file, &cause)),
            Err(_) => Ok(()),
        }));
        Ok(())
    }

    /// The system may report a failed write to one sync only, so this one's outcome counts.
    pub async fn finish(&mut self) -> Result<()> {
        match self.0.take() {
            Some(last) => last.await.map_err(Error::transient)?,
            None => Ok(()),
        }
    }
}

/// Lists the folders in `parent` in which nothing has changed for `period`. A store's listing would not do:
/// it hides the uploads that are under way.
pub async fn idle_folders(parent: PathBuf, period: Duration) -> Result<Vec<String>> {
    let is_idle = move |entry: &fs::DirEntry| {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age >= period))
    };
    blocking(move || {
        let folders = match fs::read_dir(&parent) {
            Ok(folders) => folders.flatten().filter(is_idle),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Err(cause) => return Err(error(&parent, &cause)),
        };
        let idle = folders
            .filter(|folder| fs::read_dir(folder.path()).is_ok_and(|files| files.flatten().all(|file| is_idle(&file))));
        Ok(idle.filter_map(|folder| folder.file_name().into_string().ok()).collect())
    })
    .await
}
