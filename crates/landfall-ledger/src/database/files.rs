//! The files of a state in SQLite. They hold rejected rows, so only their owner may read them.
//!
//! SQLite gives its journals the database's mode. An existing database is never opened here, since closing any
//! descriptor of it would release the locks that SQLite holds in this process.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use landfall_core::{Error, Result};
use rustix::fs::{Access, access};

const OWNER_ONLY: u32 = 0o600;
const GROUP_AND_OTHERS: u32 = 0o077;
const LOCK: &str = "-lock";

/// Creates the database if need be, makes its files private, and gives the lock that keeps other daemons out.
pub(super) fn open_for_daemon(database: &Path) -> Result<File> {
    create(database)?;
    let lock = open_private(&beside(database, LOCK)).map_err(|error| cannot_write(database, error))?;
    let lock = take_lock(database, lock, || {
        Error::setup(format!(
            "another Landfall is running on {}; stop it, or keep the state in Postgres to run several",
            database.display()
        ))
    })?;
    // SQLite keeps its journals beside the file that a link leads to.
    let real = database.canonicalize().map_err(|error| cannot_write(database, error))?;
    let files = ["", "-wal", "-shm", "-journal"].map(|suffix| beside(&real, suffix));
    for file in files.into_iter().chain([beside(database, LOCK)]) {
        // Some file systems have no modes, and only the owner may change one. Neither is a reason to stop loading.
        if let Err(error) = make_private(&file) {
            tracing::warn!(file = %file.display(), %error, "other users can read this file; give it the mode 600");
        }
    }
    Ok(lock)
}

/// An empty file is an empty database.
pub(super) fn create(database: &Path) -> Result<()> {
    if exists(database)? {
        return Ok(());
    }
    let created = fs::create_dir_all(database.parent().unwrap_or(database)).and_then(|()| open_private(database));
    created.map(drop).map_err(|error| cannot_write(database, error))
}

/// One that this user may not read is an error.
pub(super) fn exists(database: &Path) -> Result<bool> {
    match access(database, Access::READ_OK).map_err(io::Error::from) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(Error::setup(format!(
            "this user may not read the state database {}; run the command as the daemon's user, with `sudo -u USER`",
            database.display()
        ))),
        Err(error) => Err(Error::setup(format!("cannot read the state database {}: {error}", database.display()))),
    }
}

pub(super) fn require_writable(database: &Path) -> Result<()> {
    let Some(path) = database.ancestors().find(|path| path.exists()) else { return Ok(()) };
    access(path, Access::WRITE_OK).map_err(|error| Error::setup(format!("cannot write to {}: {error}", path.display())))
}

/// No daemon runs where there is no lock file. None is created, since the daemon's user might not be able to open it.
pub(super) fn lock_if_present(database: &Path, if_held: impl FnOnce() -> Error) -> Result<Option<File>> {
    match File::options().append(true).open(beside(database, LOCK)) {
        Ok(lock) => take_lock(database, lock, if_held).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot_write(database, error)),
    }
}

fn take_lock(database: &Path, lock: File, if_held: impl FnOnce() -> Error) -> Result<File> {
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(if_held()),
        Err(TryLockError::Error(error)) => Err(cannot_write(database, error)),
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(OWNER_ONLY).open(path)
}

fn make_private(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.permissions().mode() & GROUP_AND_OTHERS != 0 => {
            fs::set_permissions(path, Permissions::from_mode(metadata.permissions().mode() & OWNER_ONLY))
        }
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn cannot_write(database: &Path, error: io::Error) -> Error {
    Error::setup(format!("cannot write the state database {}: {error}", database.display()))
}
