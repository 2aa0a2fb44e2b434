//! Connections that last for one operation.
//!
//! None is kept between loads. The last one to close folds the write-ahead log into the file and removes it, so an
//! idle sink is one plain file that a user may copy, delete or restore, and the next load sees what is there then.
//! A connection that is dropped closes, which rolls back its transaction.

use std::{
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use landfall_core::{Error, Result, blocking};
use sqlx::{
    ConnectOptions, Connection as _, Executor, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};

use super::errors::{classify, is_busy};
use crate::local;

/// Another process may hold the write lock for the whole of a large file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(300);
/// Each page costs system calls in the log and again in its checkpoint, so a new file gets pages of twice the
/// usual size. Larger ones would slow a merge of scattered keys. A file that has any page keeps its size.
const PAGE_BYTES: u32 = 8 << 10;

#[derive(Debug, PartialEq, Eq)]
struct Inode {
    device: u64,
    number: u64,
}

pub struct Database {
    path: PathBuf,
    /// The file that this sink's open connections have, if there are any.
    in_use: Mutex<Weak<Inode>>,
}

pub struct SqliteSession {
    /// A blocking thread has the connection while it inserts rows.
    raw: Option<SqliteConnection>,
    path: PathBuf,
    inode: Arc<Inode>,
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path, in_use: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Connects, if there is a file.
    pub async fn open_existing(&self) -> Result<Option<SqliteSession>> {
        match self.current_inode().await? {
            Some(_) => self.establish(false).await.map(Some),
            None => Ok(None),
        }
    }

    /// Connects, and makes the file and its folders if they are missing.
    pub async fn open_or_create(&self) -> Result<SqliteSession> {
        if self.current_inode().await?.is_none() {
            local::make_folder(self.folder()).await?;
        }
        let mut connection = self.establish(true).await?;
        if let Err(error) = connection.use_write_ahead_log().await {
            connection.close().await;
            return Err(error);
        }
        Ok(connection)
    }

    /// A new file must wait for the connections to an old one to close: SQLite finds the log and its index by name,
    /// so the two would share them.
    async fn current_inode(&self) -> Result<Option<Inode>> {
        let in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        let inode = inode_of(&self.path).await?;
        match in_use {
            Some(in_use) if inode.as_ref() != Some(&in_use) => Err(gone(&self.path)),
            _ => Ok(inode),
        }
    }

    async fn establish(&self, create: bool) -> Result<SqliteSession> {
        let options = SqliteConnectOptions::new()
            .filename(&self.path)
            .create_if_missing(create)
            .page_size(PAGE_BYTES)
            .synchronous(SqliteSynchronous::Extra)
            .busy_timeout(BUSY_TIMEOUT)
            .disable_statement_logging();
        let raw = options.connect().await.map_err(classify)?;
        let inode = inode_of(&self.path).await?.ok_or_else(|| gone(&self.path))?;
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        let inode = in_use.upgrade().filter(|shared| **shared == inode).unwrap_or_else(|| Arc::new(inode));
        *in_use = Arc::downgrade(&inode);
        Ok(SqliteSession { raw: Some(raw), path: self.path.clone(), inode })
    }
}

impl SqliteSession {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn raw(&mut self) -> Result<&mut SqliteConnection> {
        self.raw.as_mut().ok_or_else(given_up)
    }

    /// Lends the connection to a thread that may block. If the caller stops waiting, that thread closes it.
    pub async fn blocking<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut SqliteConnection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut raw = self.raw.take().ok_or_else(given_up)?;
        // The file counts as in use for as long as the thread has it open.
        let inode = Arc::clone(&self.inode);
        let (outcome, raw, _inode) = blocking(move || Ok((work(&mut raw), raw, inode))).await?;
        self.raw = Some(raw);
        outcome
    }

    /// When two connections make this switch at once, SQLite fails one of them without waiting.
    async fn use_write_ahead_log(&mut self) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.raw()?.execute("PRAGMA journal_mode = WAL").await {
                Err(error) if is_busy(&error) && started.elapsed() < BUSY_TIMEOUT => {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                outcome => return outcome.map(drop).map_err(classify),
            }
        }
    }

    /// Fails if the path no longer leads to the file that is open, since nobody would ever read what is written.
    pub async fn check_in_place(&mut self) -> Result<()> {
        match inode_of(&self.path).await? {
            Some(inode) if inode == *self.inode => Ok(()),
            _ => Err(gone(&self.path)),
        }
    }

    /// Waits until the file is closed and its locks are free.
    pub async fn close(self) {
        if let Some(raw) = self.raw {
            // An error here means that the connection's thread has already ended.
            let _ = raw.close().await;
        }
    }
}

fn given_up() -> Error {
    Error::transient("the transaction was given up in the middle of a write")
}

async fn inode_of(path: &Path) -> Result<Option<Inode>> {
    match tokio::fs::metadata(path).await {
        Ok(metadata) => Ok(Some(Inode { device: metadata.dev(), number: metadata.ino() })),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(local::error(path.parent().unwrap_or(path), &error)),
    }
}

pub fn gone(path: &Path) -> Error {
    Error::transient(format!("{} was deleted or replaced while it was in use", path.display()))
}
