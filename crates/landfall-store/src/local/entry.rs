//! Reaching a name below a root one folder at a time, by descriptors, so that no link can be slipped in on the way.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind},
    os::fd::{AsFd, OwnedFd},
    path::{Component, Path},
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, mkdirat, openat, statat},
    io::Errno,
};

use super::on_disk;
use crate::{Bounds, OwnPaths, Refusal};

const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// A name in an open folder. It need not exist.
pub(super) struct Entry {
    pub folder: OwnedFd,
    pub name: OsString,
}

impl Entry {
    /// `root` may be a link. A link among the folders below it gives an error for which [`met_link`] holds.
    pub fn below(root: &Path, path: &str) -> io::Result<Self> {
        Self::descend(root, &on_disk(root, path), |_| Ok(()))
    }

    /// Like [`Entry::below`], and makes the folders that are missing, durably.
    pub fn making_folders(root: &Path, path: &str) -> io::Result<Self> {
        make_folder(root)?;
        let path = on_disk(root, path);
        Self::descend(root, &path, |entry| match mkdirat(&entry.folder, &entry.name, Mode::from(0o777)) {
            Ok(()) => sync_folder(&entry.folder),
            Err(_) if statat(&entry.folder, &entry.name, AtFlags::SYMLINK_NOFOLLOW).is_ok() => Ok(()),
            Err(error) => Err(error.into()),
        })
    }

    fn descend(root: &Path, path: &Path, prepare: impl Fn(&Self) -> io::Result<()>) -> io::Result<Self> {
        let mut names = path.components().map(|component| match component {
            Component::Normal(name) => Ok(name.to_owned()),
            _ => Err(ErrorKind::NotFound),
        });
        let name = names.next().ok_or(ErrorKind::NotFound)??;
        let mut entry = Self { folder: rustix::fs::open(root, FOLDER, Mode::empty())?, name };
        for name in names {
            prepare(&entry)?;
            entry = match openat(&entry.folder, &entry.name, FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
                Err(Errno::NOTDIR) if entry.is_link() => return Err(Errno::LOOP.into()),
                folder => Self { folder: folder?, name: name? },
            };
        }
        Ok(entry)
    }

    pub fn is_link(&self) -> bool {
        statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Symlink)
    }

    /// A link gives an error for which [`met_link`] holds.
    pub fn open(&self, flags: OFlags) -> io::Result<File> {
        let all_flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = File::from(openat(&self.folder, &self.name, all_flags, Mode::from(0o666))?);
        // With this flag the system opens the link itself.
        if flags.contains(OFlags::PATH) && file.metadata()?.is_symlink() {
            return Err(Errno::LOOP.into());
        }
        Ok(file)
    }
}

pub(super) fn met_link(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::LOOP)
}

/// Opens what is at `path`, by way of those links that `bounds` allows.
pub(super) fn reach(root: &Path, path: &str, bounds: &Bounds, flags: OFlags) -> io::Result<Result<File, Refusal>> {
    match Entry::below(root, path).and_then(|entry| entry.open(flags)) {
        Err(error) if met_link(&error) => {}
        direct => return direct.map(Ok),
    }
    let top = root.join(bounds.split(path).0).canonicalize()?;
    let target = match root.join(on_disk(root, path)).canonicalize() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !bounds.follow_links => {
            return Ok(Err(Refusal::Outside));
        }
        target => target?,
    };
    if let Some(refusal) = refusal(&target, &top, bounds.follow_links, &bounds.own_paths.resolved()) {
        return Ok(Err(refusal));
    }
    // The path that was judged has no links, so it is what gets opened, whatever has changed since.
    let entry = Entry::descend(Path::new("/"), target.strip_prefix("/").unwrap_or(&target), |_| Ok(()))?;
    entry.open(flags).map(Ok)
}

/// Judges a link by its `target`. All the paths are resolved ones.
pub(super) fn refusal(target: &Path, root: &Path, follow_links: bool, own: &OwnPaths) -> Option<Refusal> {
    if own.contains(target) {
        Some(Refusal::Own)
    } else if follow_links || target.starts_with(root) {
        None
    } else {
        Some(Refusal::Outside)
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let Some(parent) = folder.parent() else { return Ok(()) };
    make_folder(parent)?;
    fs::create_dir_all(folder)?;
    sync_folder(File::open(parent)?)
}

pub(crate) fn sync_folder(folder: impl AsFd) -> io::Result<()> {
    let readable = openat(folder, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    match File::from(readable).sync_all() {
        // Some network file systems cannot sync a folder; their servers commit each change.
        Err(error) if is_unsupported(&error) => Ok(()),
        synced => synced,
    }
}

pub(super) fn is_unsupported(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
}
