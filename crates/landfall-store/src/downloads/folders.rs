//! The private folders in which copies are kept.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use landfall_core::{Error, Result};
use rustix::fs::{Access, access};
use tokio::sync::watch;

use super::{copy_error, draft, hand_to_owner_of_folder};
use crate::local::sync_folder;

/// A draft that has lain for so long was left by a process that died, and its file was not asked for again.
const DRAFT_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Where downloads are kept.
#[derive(Debug)]
pub struct Downloads {
    folders: Vec<PathBuf>,
    /// Each download that runs beside its reader holds one of its receivers.
    pub(super) running: watch::Sender<()>,
}

impl Downloads {
    /// Copies are looked for in all of `folders`, and written to the first that exists or can be made in its parent.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, running: watch::Sender::new(()) }
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// Counts a download as running for as long as the result is held.
    pub(crate) fn note_running(&self) -> watch::Receiver<()> {
        self.running.subscribe()
    }

    /// Tests that a copy could be written, without making a folder.
    pub fn probe(&self) -> Result<()> {
        let could_prepare = |folder: &Path| match folder.parent() {
            Some(parent) if !folder.exists() => Ok(access(parent, Access::WRITE_OK)?),
            _ => require_usable(folder),
        };
        self.first_folder(could_prepare).map(drop)
    }

    /// Returns the folder for new copies, and makes it if it is missing. This call blocks.
    pub(super) fn folder_to_write(&self) -> Result<&Path> {
        self.first_folder(prepare)
    }

    fn first_folder(&self, test: impl Fn(&Path) -> io::Result<()>) -> Result<&Path> {
        let mut first_error = None;
        for folder in &self.folders {
            match test(folder) {
                Ok(()) => return Ok(folder),
                Err(error) => first_error = first_error.or(Some(copy_error(folder, &error))),
            }
        }
        Err(first_error.unwrap_or_else(|| Error::setup("there is no folder for downloads; set runtime.download_dir")))
    }

    fn folders_to_read(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().filter(|folder| require_usable(folder).is_ok())
    }

    /// Returns where the copy of that name may be.
    pub(super) fn paths_for(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.folders_to_read().map(move |folder| folder.join(name))
    }

    /// Returns the finished copies whose names start with `prefix`. It finishes or removes the drafts of dead
    /// processes.
    pub(super) fn files(&self, prefix: &str) -> Result<BTreeSet<PathBuf>> {
        let mut files = BTreeSet::new();
        for folder in self.folders_to_read() {
            let explain = |error| copy_error(folder, &error);
            for entry in fs::read_dir(folder).map_err(explain)? {
                let entry = entry.map_err(explain)?;
                if !entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
                    continue;
                }
                let file = entry.path();
                let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
                if file.extension().is_none() {
                    files.insert(file);
                } else if file.extension().is_some_and(|extension| extension == draft::EXTENSION) {
                    match draft::finish(&file)? {
                        Some(copy) => drop(files.insert(copy)),
                        // If this fails, the next look tries again.
                        None if age() > Some(DRAFT_LIFE) => drop(fs::remove_file(file)),
                        None => {}
                    }
                }
            }
        }
        Ok(files)
    }
}

fn prepare(folder: &Path) -> io::Result<()> {
    if !folder.exists() {
        match DirBuilder::new().mode(0o700).create(folder) {
            Ok(()) => {
                hand_to_owner_of_folder(folder)?;
                sync_folder(File::open(folder.join(".."))?)?;
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    require_usable(folder)
}

/// In a folder like `/tmp`, another user could make ours first, and then read the copies or plant some.
fn require_usable(folder: &Path) -> io::Result<()> {
    let owner = folder.symlink_metadata()?.uid();
    let is_owner_of_parent = || folder.parent().and_then(|it| it.metadata().ok()).is_some_and(|it| it.uid() == owner);
    if owner != rustix::process::geteuid().as_raw() && owner != 0 && !is_owner_of_parent() {
        return Err(io::Error::other("it belongs to another user"));
    }
    Ok(access(folder, Access::READ_OK | Access::WRITE_OK)?)
}
