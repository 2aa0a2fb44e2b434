//! Deleting and moving one version of a file, while its producer may be overwriting it.
//!
//! Where a rename is atomic (local and SFTP) the file is first renamed to a hidden name, out of the producer's reach,
//! and only then checked. That name follows from the version, so a retry after a crash finds the file and goes on.
//! In a bucket the delete is conditional on the version. On DBFS, which has neither, and wherever the rename is
//! refused, the version is checked just before.

mod copy;
mod hiding;
mod steps;

use std::fmt::Display;

use landfall_core::{Error, FileVersion, Result};
pub(crate) use steps::Moved;

use crate::{Place, opened::is_same};

/// The name of each file that is hidden or half written starts with this. Such a file is never listed.
pub(crate) const WORKING_PREFIX: &str = ".landfall-";

/// What became of a version that was to be deleted or moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tidied {
    Done,
    /// Nothing is at its path, as after an earlier attempt that succeeded.
    Gone,
    /// Another version is there, and stays.
    Changed,
    /// Other bytes are at the destination, and the file stays.
    Occupied,
}

#[derive(Clone, Copy)]
struct Destination<'a> {
    place: &'a Place,
    path: &'a str,
}

impl Place {
    /// Deletes exactly that version. It can be repeated after a crash at any point. Where a rename changes a file's
    /// time, the version is recognised only by its [`Place::digest`], and without that counts as changed.
    pub async fn remove(&self, version: &FileVersion, digest: Option<u128>) -> Result<Tidied> {
        self.holder(&version.path).await?.tidy(version, digest, None).await
    }

    /// Moves exactly that version to any place, making folders and never overwriting. It can be repeated after a
    /// crash at any point: the same bytes at `to_path` count as the copy. `digest` is as for [`Place::remove`].
    pub async fn relocate(
        &self,
        version: &FileVersion,
        digest: Option<u128>,
        to: &Place,
        to_path: &str,
    ) -> Result<Tidied> {
        self.holder(&version.path).await?.tidy(version, digest, Some(Destination { place: to, path: to_path })).await
    }

    /// Like [`Place::relocate`], but the version also stays where it is.
    pub async fn duplicate(&self, version: &FileVersion, to: &Place, to_path: &str) -> Result<Tidied> {
        let holder = self.holder(&version.path).await?;
        let to = Destination { place: to, path: to_path };
        to.place.require_no_link_before(to.path).await?;
        match holder.obstacle(version).await? {
            Some(obstacle) if holder.download_of(version).await?.is_none() => Ok(obstacle),
            _ => copy::deliver(&holder, version, to).await,
        }
    }

    async fn tidy(&self, version: &FileVersion, digest: Option<u128>, to: Option<Destination<'_>>) -> Result<Tidied> {
        if let Some(to) = to {
            to.place.require_no_link_before(to.path).await?;
        }
        if !self.hides_files() {
            return self.tidy_in_place(version, to).await;
        }
        self.require_no_link_before(&version.path).await?;
        let mut outcome = self.tidy_in_hiding(version, digest, to).await?;
        if let Some(download) = self.download_of(version).await? {
            // The server has deleted the file itself, so the copy takes its place.
            if let (Tidied::Gone, Some(to)) = (outcome, to) {
                outcome = copy::deliver(self, version, to).await?;
            }
            if matches!(outcome, Tidied::Done | Tidied::Gone) {
                download.discard().await?;
            }
        }
        Ok(outcome)
    }

    async fn require_no_link_before(&self, path: &str) -> Result<()> {
        if self.is_behind_link(path).await? { Err(through_link(format_args!("{}{path}", self.url()))) } else { Ok(()) }
    }

    async fn tidy_in_place(&self, version: &FileVersion, to: Option<Destination<'_>>) -> Result<Tidied> {
        if let Some(to) = to {
            if let Some(obstacle) = self.obstacle(version).await? {
                return Ok(obstacle);
            }
            match copy::deliver(self, version, to).await? {
                Tidied::Done => {}
                other => return Ok(other),
            }
        }
        self.delete_version(version).await
    }

    /// Returns why `version` cannot be tidied, unless it is at its path.
    async fn obstacle(&self, version: &FileVersion) -> Result<Option<Tidied>> {
        match self.find(&version.path).await? {
            Some(now) => Ok((!is_same(version, &now)).then_some(Tidied::Changed)),
            None => self.confirm_root().await.map(|()| Some(Tidied::Gone)),
        }
    }
}

pub(crate) fn through_link(file: impl Display) -> Error {
    Error::setup(format!("{file} lies behind a link, and nothing is moved or deleted through one"))
}

/// Returns a path in the folder of `beside` that only work on `version` uses.
pub(crate) fn working_path(beside: &str, version: &FileVersion, extension: &str) -> String {
    let folder = beside.trim_end_matches(|character| character != '/');
    format!("{folder}{WORKING_PREFIX}{:016x}.{extension}", version.id(""))
}
