//! The single changes that tidying is made of, on each kind of place.

use std::sync::Arc;

use landfall_core::{FileVersion, Result, blocking};
use object_store::{Error as StoreError, ObjectStoreExt};

use super::Tidied;
use crate::{Place, local, place::Root};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moved {
    Done,
    /// Something is at the destination.
    Taken,
    /// No rename reaches that far.
    TooFar,
}

impl Place {
    /// Returns whether the file was there.
    pub(super) async fn hide(&self, path: &str, hidden: &str) -> Result<bool> {
        match &self.root {
            Root::Local(root) => local::hide(root, path, hidden).await,
            Root::Remote(remote) => match remote.store().rename(&self.location(path)?, &self.location(hidden)?).await {
                Ok(()) => Ok(true),
                Err(StoreError::NotFound { .. }) => Ok(false),
                Err(error) => Err(remote.explain(&error)),
            },
        }
    }

    /// Renames without overwriting, and makes the folders on the way.
    pub(super) async fn move_new(&self, path: &str, to: &Place, to_path: &str) -> Result<Moved> {
        match (&self.root, &to.root) {
            (Root::Local(root), Root::Local(to_root)) => local::move_new(root, path, to_root, to_path).await,
            (Root::Remote(remote), Root::Remote(other)) if Arc::ptr_eq(&remote.server, &other.server) => {
                let from = remote.location(path)?;
                let to = other.location(to_path)?;
                // From another folder, a relative link would point elsewhere.
                if from.parent() != to.parent() && remote.is_link(path).await? {
                    return Ok(Moved::TooFar);
                }
                match remote.store().rename_if_not_exists(&from, &to).await {
                    Ok(()) => Ok(Moved::Done),
                    Err(StoreError::AlreadyExists { .. }) => Ok(Moved::Taken),
                    // SFTP has no status of its own for another file system. If it was something else, the copy says.
                    Err(_) if from.parent() != to.parent() => Ok(Moved::TooFar),
                    Err(error) => Err(other.explain(&error)),
                }
            }
            _ => Ok(Moved::TooFar),
        }
    }

    pub(super) async fn delete(&self, path: &str) -> Result<()> {
        match &self.root {
            Root::Local(root) => local::delete(root, path).await,
            Root::Remote(remote) => remote.delete(path).await,
        }
    }

    /// Deletes a version that lies at its own path, and leaves any other.
    pub(super) async fn delete_version(&self, version: &FileVersion) -> Result<Tidied> {
        if let Root::Remote(remote) = &self.root
            && let Some(outcome) = remote.delete_version(version).await?
        {
            return Ok(outcome);
        }
        self.require_closed(&version.path).await?;
        match self.obstacle(version).await? {
            Some(obstacle) => Ok(obstacle),
            None => self.delete(&version.path).await.map(|()| Tidied::Done),
        }
    }

    /// Whether a folder between the root and `path` is a link. Nothing there is moved or deleted.
    pub async fn is_behind_link(&self, path: &str) -> Result<bool> {
        match &self.root {
            Root::Local(root) => local::is_behind_link(root.clone(), path.to_owned()).await,
            Root::Remote(remote) => remote.is_behind_link("", path).await,
        }
    }

    /// Fails while a program has the file open for writing, since what it writes next would go with the file.
    pub(super) async fn require_closed(&self, path: &str) -> Result<()> {
        let place = self.clone();
        let path = path.to_owned();
        blocking(move || if place.is_being_written(&path) { Err(local::being_written()) } else { Ok(()) }).await
    }

    pub(super) async fn confirm_root(&self) -> Result<()> {
        match &self.root {
            Root::Local(root) => local::confirm_root(root),
            Root::Remote(remote) => remote.confirm_root().await,
        }
    }
}
