//! Moving or deleting one file, with its sidecars.

use landfall_core::{Error, FileId, FileVersion, Result};
use landfall_format::stem;
use landfall_store::{Place, Tidied};

use super::sharing::Share;
use crate::{
    config::{Sidecar, Source},
    support::split_path,
};

/// This version may be tidied now. Its shares are those of the other sources that take it or its sidecars.
pub(super) struct Ready {
    pub version: FileVersion,
    pub shares: Vec<Share>,
}

/// What is done with a file.
#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Delete,
    Move(&'a Place),
    /// Another source is about to take the file away.
    Copy(&'a Place),
}

/// The path that a version is moved to if another file has its own there: `a.csv.gz` becomes `a.ID.csv.gz`.
pub(crate) fn spare_path(path: &str, id: FileId) -> String {
    let (folder, name) = split_path(path);
    let (stem, extensions) = name.split_at(stem(name).len());
    format!("{folder}{stem}.{id}{extensions}")
}

/// Each other source that would have moved the file gets a copy in its folder first.
pub(super) async fn tidy_shared_file(
    source: &Source,
    file: &Ready,
    digest: Option<u128>,
    action: Action<'_>,
) -> Result<()> {
    for share in &file.shares {
        if let Some(folder) = share.disposal().and_then(|kind| share.source.tidying.folder(kind)) {
            tidy_file(&share.source, &share.version, None, Action::Copy(folder)).await?;
        }
    }
    tidy_file(source, &file.version, digest, action).await
}

async fn tidy_file(source: &Source, version: &FileVersion, digest: Option<u128>, action: Action<'_>) -> Result<()> {
    let id = version.id(&source.id);
    let version = source.unprefixed(version);
    // The sidecars are looked up before the file goes, so that those of a file which arrives next are other versions,
    // and stay.
    let sidecars = own_sidecars(source, &version.path).await?;
    let Some(new_path) = dispose(&source.place, &version, digest, action, &version.path, id).await? else {
        return Ok(());
    };
    tracing::debug!(source = source.name, path = version.path, "tidied a file");
    for (sidecar, found) in sidecars {
        dispose(&source.place, &found, None, action, &sidecar.beside(&new_path), id).await?;
    }
    Ok(())
}

/// Returns the sidecars that exist and belong to the data at `path` alone.
pub(super) async fn own_sidecars<'a>(source: &'a Source, path: &str) -> Result<Vec<(&'a Sidecar, FileVersion)>> {
    let mut sidecars = Vec::new();
    for sidecar in &source.sidecars {
        if !sidecar.can_be_shared() {
            sidecars.extend(source.place.stat(&sidecar.beside(path)).await?.map(|found| (sidecar, found)));
        }
    }
    Ok(sidecars)
}

/// Deletes a version, or moves or copies it to `path` in the action's folder. Returns the path that it got, unless
/// another version has taken its place. Only a version that has landed comes with a `digest`.
pub(super) async fn dispose(
    place: &Place,
    version: &FileVersion,
    mut digest: Option<u128>,
    action: Action<'_>,
    path: &str,
    id: FileId,
) -> Result<Option<String>> {
    if digest.is_none() && place.hides_files() && !matches!(action, Action::Copy(_)) {
        // Most places never need it, so a file that cannot be read is tidied all the same.
        digest = place.digest(version).await.ok();
    }
    for path in [path.to_owned(), spare_path(path, id)] {
        let outcome = match action {
            Action::Delete => place.remove(version, digest).await?,
            Action::Move(folder) => place.relocate(version, digest, folder, &path).await?,
            Action::Copy(folder) => place.duplicate(version, folder, &path).await?,
        };
        match outcome {
            Tidied::Done | Tidied::Gone => return Ok(Some(path)),
            Tidied::Changed => return Ok(None),
            Tidied::Occupied => {}
        }
    }
    Err(Error::setup(format!("other files are at {path} and at {}; move one away", spare_path(path, id))))
}
