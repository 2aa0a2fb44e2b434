//! Creates a file that only one writer may create, and tests that a place can keep to that.
//!
//! Some stores take a create-only put and overwrite all the same, which would let two loads have one receipt number.
//! So each process tries it before it relies on it. Under `single_writer` a lock in this process stands in for it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use landfall_core::{Backoff, Error, Result};
use object_store::{
    Error::{NotImplemented, NotSupported},
    PutMode,
};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::files::Files;
use crate::{bookkeeping::PREFIX, local};

const PUT_ATTEMPTS: u32 = 3;
const BACKOFF: Backoff = Backoff::new(50, PUT_ATTEMPTS);

type Turn = Arc<tokio::sync::Mutex<()>>;

/// The locks are kept by URL, since two sinks of one process may be given the same lake.
static TURNS: Mutex<BTreeMap<String, Turn>> = Mutex::new(BTreeMap::new());

pub struct Exclusive {
    files: Files,
    /// The lock of a single writer.
    turn: Option<Turn>,
    probed: OnceCell<()>,
}

impl Exclusive {
    pub fn new(files: Files, single_writer: bool) -> Self {
        let turn = single_writer.then(|| {
            Arc::clone(TURNS.lock().unwrap_or_else(PoisonError::into_inner).entry(files.place.url()).or_default())
        });
        Self { files, turn, probed: OnceCell::new() }
    }

    pub fn has_single_writer(&self) -> bool {
        self.turn.is_some()
    }

    /// A local place needs no probe: a hard link either refuses a name that is taken, or fails.
    pub async fn probe_once(&self) -> Result<()> {
        if self.files.place.local_path().is_some() {
            return Ok(());
        }
        self.probed.get_or_try_init(|| self.probe_in(&self.files)).await.copied()
    }

    /// Tests all that a load asks of the place, and leaves nothing behind, not even the root.
    pub async fn probe(&self) -> Result<()> {
        match self.files.place.local_path() {
            Some(root) => local::probe(root.to_owned(), self.turn.is_none()).await,
            None => self.probe_in(&self.nearest_folder().await?).await,
        }
    }

    async fn probe_in(&self, files: &Files) -> Result<()> {
        let paths = [(); 2].map(|()| format!("{PREFIX}-probe-{}", Uuid::now_v7()));
        let outcome = async {
            let first = Bytes::from_static(b"first");
            create(files, &paths[0], first.clone(), self.turn.is_some()).await?;
            if create(files, &paths[0], Bytes::from_static(b"second"), self.turn.is_some()).await? != first {
                return Err(not_enforced(files));
            }
            if files.transfer(&paths[0], &paths[1], first.len() as u64).await? {
                Ok(())
            } else {
                Err(Error::transient(format!("{}: a new file vanished", files.place.url())))
            }
        };
        outcome.await.and(files.delete(&paths).await)
    }

    /// Finds the root, or the nearest folder above it that exists, since writing would make those in between.
    async fn nearest_folder(&self) -> Result<Files> {
        if self.files.is_bucket() {
            return Ok(self.files.clone());
        }
        let mut folder = self.files.location("")?;
        while self.files.if_found(self.files.store.list_with_delimiter(Some(&folder)).await)?.is_none()
            && let Some(parent) = folder.parent()
        {
            folder = parent;
        }
        Ok(self.files.in_folder(folder))
    }

    /// Puts `content` at `path` unless something is there, and returns whichever is there in the end.
    pub async fn create(&self, path: &str, content: Bytes) -> Result<Bytes> {
        self.probe_once().await?;
        let Some(turn) = &self.turn else { return create(&self.files, path, content, false).await };
        let turn = Arc::clone(turn).lock_owned().await;
        let files = self.files.clone();
        let path = path.to_owned();
        // In a task of its own, so that a caller who gives up does not free the lock while its put is under way.
        let put = tokio::spawn(async move {
            let _turn = turn;
            create(&files, &path, content, true).await
        });
        put.await.map_err(Error::transient)?
    }
}

/// A put can succeed and still report failure, so only reading tells. After an error it may yet turn up.
async fn create(files: &Files, path: &str, content: Bytes, is_alone: bool) -> Result<Bytes> {
    if is_alone && let Some(stored) = files.read(path).await? {
        return Ok(stored);
    }
    let location = files.location(path)?;
    let mode = if is_alone { PutMode::Overwrite } else { PutMode::Create };
    let mut attempts = 0;
    loop {
        let error = match files.store.put_opts(&location, content.clone().into(), mode.clone().into()).await {
            Ok(_) => return Ok(content),
            Err(NotImplemented { .. } | NotSupported { .. }) if !is_alone => return Err(not_enforced(files)),
            Err(error) => error,
        };
        attempts += 1;
        match files.read(path).await? {
            // What failed may have been the sync.
            Some(stored) => return files.sync(path.rsplit_once('/').unwrap_or_default().0).await.map(|()| stored),
            None if attempts == PUT_ATTEMPTS => return Err(files.explain(error)),
            None => tokio::time::sleep(BACKOFF.jittered(&content).pause(attempts - 1)).await,
        }
    }
}

fn not_enforced(files: &Files) -> Error {
    Error::setup(format!(
        "{} does not enforce create-only puts, so two writers could both commit; if only one process ever writes \
         to this sink, set single_writer = true",
        files.place.url()
    ))
}
