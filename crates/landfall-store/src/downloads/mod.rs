//! Copies of what was downloaded over SFTP, where a server may give each file only once.
//!
//! Nothing tells such a server from another before it is too late. So the first reading of a version writes a copy,
//! which gets its name once it is whole and durable. Every later reading is served from the copy, until the engine
//! discards it. A copy is known by its server and its path there, so all sources and commands share it.

mod draft;
mod fetch;
mod folders;
mod tail;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind, Read},
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use draft::{Draft, IfLocked};
pub use folders::Downloads;
use landfall_core::{Error, FileVersion, Result, blocking};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Opened, Place, opened::Extent, place::Root, remote::Remote};

const HEADER_BYTES_MAX: u64 = 64 << 10;

/// A copy of one version of a file.
#[derive(Clone, Debug)]
pub struct Download {
    pub version: FileVersion,
    /// The file's first line gives the version as JSON, with the server's own path. The downloaded bytes follow.
    pub file: PathBuf,
    pub finished_at: SystemTime,
}

impl Download {
    pub fn age(&self) -> Duration {
        self.finished_at.elapsed().unwrap_or_default()
    }

    pub async fn discard(&self) -> Result<()> {
        Self::discard_all(vec![self.clone()]).await
    }

    pub async fn discard_all(copies: Vec<Self>) -> Result<()> {
        let discard = |copy: &Self| match fs::remove_file(&copy.file) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(copy_error(&copy.file, &error)),
            _ => Ok(()),
        };
        blocking(move || copies.iter().try_for_each(discard)).await
    }
}

/// What the copy of a version is called, and what it starts with.
struct Label {
    name: String,
    header: String,
    size: u64,
}

impl Label {
    fn of(remote: &Remote, version: &FileVersion) -> Result<Self> {
        let on_server = FileVersion { path: remote.location(&version.path)?.into(), ..version.as_listed() };
        let name = format!("{}{}-{}", path_prefix(remote, &version.path)?, version.size, version.modified.timestamp());
        Self::new(name, &on_server)
    }

    fn new(name: String, on_server: &FileVersion) -> Result<Self> {
        let header = serde_json::to_string(on_server).map_err(Error::transient)? + "\n";
        Ok(Self { name, header, size: on_server.size })
    }

    fn total_bytes(&self) -> u64 {
        self.size.saturating_add(self.header.len() as u64)
    }
}

/// Returns the start of the names of all the copies from one account on one server.
fn server_prefix(remote: &Remote) -> String {
    format!("{:016x}-", xxh3_64(format!("{}@{}", remote.container(), remote.store_name()).as_bytes()))
}

/// Returns the start of the names of the copies of all versions of one file.
fn path_prefix(remote: &Remote, path: &str) -> Result<String> {
    Ok(format!("{}{:016x}-", server_prefix(remote), xxh3_64(remote.location(path)?.as_ref().as_bytes())))
}

impl Place {
    /// Makes the place keep what it reads in `downloads`, if its server may give a file only once.
    #[must_use]
    pub fn with_downloads(self, downloads: &Arc<Downloads>) -> Self {
        Self { downloads: self.capabilities().may_serve_once.then(|| downloads.clone()), ..self }
    }

    pub fn keeps_downloads(&self) -> bool {
        self.downloads.is_some()
    }

    fn keeper(&self) -> Option<(&Arc<Downloads>, &Remote)> {
        match (&self.downloads, &self.root) {
            (Some(downloads), Root::Remote(remote)) => Some((downloads, remote)),
            _ => None,
        }
    }

    /// Returns the copies of files below the root, in the order in which they were made.
    pub async fn downloads(&self) -> Result<Vec<Download>> {
        let Some((_, remote)) = self.keeper() else { return Ok(Vec::new()) };
        self.downloads_named(server_prefix(remote)).await
    }

    /// Like [`Place::downloads`], for one path.
    pub async fn downloads_at(&self, path: &str) -> Result<Vec<Download>> {
        let Some((_, remote)) = self.keeper() else { return Ok(Vec::new()) };
        self.downloads_named(path_prefix(remote, path)?).await
    }

    /// Like [`Place::stat`], for the control file at `path` that belongs to `data`. If both have been sent again since
    /// `data` was downloaded, that is the one that is nearest to it in time.
    pub async fn stat_beside(&self, data: &FileVersion, path: &str) -> Result<Option<FileVersion>> {
        let latest = self.stat(path).await?;
        if self.download_of(data).await?.is_none() || self.stat(&data.path).await? == Some(data.as_listed()) {
            return Ok(latest);
        }
        let copies = self.downloads_at(path).await?.into_iter().map(|copy| copy.version);
        Ok(copies.chain(latest).min_by_key(|version| (version.modified - data.modified).abs()))
    }

    pub(crate) async fn download_of(&self, version: &FileVersion) -> Result<Option<Download>> {
        let mut copies = self.downloads_at(&version.path).await?.into_iter();
        Ok(copies.find(|copy| copy.version == version.as_listed()))
    }

    async fn downloads_named(&self, prefix: String) -> Result<Vec<Download>> {
        let place = self.clone();
        blocking(move || {
            let Some((downloads, remote)) = place.keeper() else { return Ok(Vec::new()) };
            let mut copies = Vec::new();
            for file in downloads.files(&prefix)? {
                let Some((mut version, reader)) = read_header(&file)? else { continue };
                let Some(path) = remote.relative(&version.path) else { continue };
                version.path = path;
                let finished_at = reader.get_ref().metadata().and_then(|metadata| metadata.modified());
                let finished_at = finished_at.map_err(|error| copy_error(&file, &error))?;
                copies.push(Download { version, file, finished_at });
            }
            copies.sort_by_key(|copy| (copy.finished_at, copy.version.modified));
            Ok(copies)
        })
        .await
    }

    /// Whether the server gives the version once more, so that its copy is not the only one.
    pub async fn is_served(&self, version: &FileVersion) -> bool {
        let place = Self { downloads: None, ..self.clone() };
        let version = version.clone();
        let read = blocking(move || match place.open(&version)? {
            Opened::File(mut file) => Ok(file.read(&mut [0]).is_ok()),
            Opened::Changed(_) | Opened::Gone => Ok(false),
        });
        read.await == Ok(true)
    }

    /// Waits for the downloads that this process has begun, which go on when their readers stop early.
    pub async fn finish_downloads(&self) {
        if let Some(downloads) = &self.downloads {
            downloads.running.closed().await;
        }
    }

    /// Opens the copy of a version, if there is one. This call blocks.
    pub(crate) fn open_copy(&self, version: &FileVersion) -> Result<Option<Opened>> {
        let Some((downloads, remote)) = self.keeper() else { return Ok(None) };
        let label = Label::of(remote, version)?;
        for file in downloads.paths_for(&label.name) {
            if let Some((_, reader)) = read_header(&file)? {
                let length = reader.get_ref().metadata().map_err(|error| copy_error(&file, &error))?.len();
                if length != label.total_bytes() {
                    return Err(Error::transient(format!("its copy {} is damaged; delete it", file.display())));
                }
                return Ok(Some(Opened::file(CopyReader { file, reader })));
            }
        }
        Ok(None)
    }

    /// Opens a version by way of its copy, which it makes if there is none. This call blocks.
    pub(crate) fn open_keeping(&self, version: &FileVersion) -> Result<Opened> {
        let (draft, downloads) = match (self.copy_or_draft(version, IfLocked::Wait)?, &self.downloads) {
            (Some(Kept::Copy(copy)), _) => return Ok(copy),
            (Some(Kept::Draft(draft)), Some(downloads)) => (draft, downloads),
            _ => return self.open_original(version, Extent::Whole),
        };
        match self.open_original(version, Extent::Whole)? {
            Opened::File(original) => tail::follow(draft, original, downloads.note_running()).map(Opened::file),
            other => Ok(other),
        }
    }

    /// Gives nothing if the place keeps no copies, or if it gave up on the lock. This call blocks.
    fn copy_or_draft(&self, version: &FileVersion, if_locked: IfLocked) -> Result<Option<Kept>> {
        let Some((downloads, remote)) = self.keeper() else { return Ok(None) };
        if let Some(copy) = self.open_copy(version)? {
            return Ok(Some(Kept::Copy(copy)));
        }
        let Some(draft) = Draft::lock(downloads.folder_to_write()?, Label::of(remote, version)?, if_locked)? else {
            return Ok(None);
        };
        // Whoever held the lock may have finished the copy, or have died just before the last step.
        if draft.is_whole() {
            draft.publish()?;
            return self.copy_or_draft(version, if_locked);
        }
        if let Some(copy) = self.open_copy(version)? {
            return Ok(Some(Kept::Copy(copy)));
        }
        draft.reserve_room()?;
        Ok(Some(Kept::Draft(draft)))
    }
}

/// The copy of a version, or the draft into which it is to be downloaded.
enum Kept {
    Copy(Opened),
    Draft(Draft),
}

/// Returns the version that a copy is of, and a reader at its first byte, unless the copy has gone.
fn read_header(file: &Path) -> Result<Option<(FileVersion, BufReader<File>)>> {
    let read = || {
        let mut reader = BufReader::new(File::open(file)?);
        let mut header = String::new();
        reader.by_ref().take(HEADER_BYTES_MAX).read_line(&mut header)?;
        io::Result::Ok((serde_json::from_str(&header)?, reader))
    };
    match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some).map_err(|error| copy_error(file, &error)),
    }
}

struct CopyReader {
    file: PathBuf,
    reader: BufReader<File>,
}

impl Read for CopyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A plain error would count against the file.
        self.reader.read(buffer).map_err(|error| copy_error(&self.file, &error).into())
    }
}

fn copy_error(path: &Path, error: &io::Error) -> Error {
    Error::transient(format!("cannot keep downloads at {}: {error}; check runtime.download_dir", path.display()))
}

/// An operator's command may run as root beside a daemon that does not, and must not shut it out.
fn hand_to_owner_of_folder(path: &Path) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let Some(folder) = path.parent() else { return Ok(()) };
    let folder = fs::metadata(folder)?;
    lchown(path, Some(folder.uid()), Some(folder.gid()))
}
