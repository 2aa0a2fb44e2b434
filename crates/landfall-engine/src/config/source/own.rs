//! Keeping Landfall's own output out of a source, which would otherwise feed it back in.

use std::path::{Path, PathBuf};

use landfall_core::Result;
use landfall_store::{OwnPaths, Place, resolved};

use super::SharedConfig;

/// What a lake writes below its root for one table.
fn written_for(table: &str) -> [String; 3] {
    ["_landfall".to_owned(), table.to_owned(), format!("{table}_error")]
}

/// A lake that has the source's folder inside it hides only what it writes there itself.
pub(super) fn local_paths(all: &[PathBuf], place: &Place, table: &str) -> OwnPaths {
    let root = place.local_path().map(resolved);
    let narrowed = |own: &PathBuf| match root.as_ref().is_some_and(|root| root.starts_with(resolved(own))) {
        true => written_for(table).map(|name| own.join(name)).into(),
        false => vec![own.clone()],
    };
    OwnPaths(all.iter().flat_map(narrowed).collect())
}

/// Whether `path` is among `own_paths`, by whatever links either is spelt.
pub(super) fn holds(own_paths: &OwnPaths, path: &Path) -> bool {
    own_paths.resolved().contains(&resolved(path))
}

/// Patterns for the parts of a lake that has the source's own root, whose tables can have any names.
pub(super) fn lake_parts(shared_config: &SharedConfig, place: &Place) -> Vec<String> {
    let root = place.local_path().map(resolved);
    let is_local_lake = root.is_some_and(|root| shared_config.own_paths.iter().any(|own| resolved(own) == root));
    let is_lake = is_local_lake || shared_config.lakes.iter().any(|lake| lake.url() == place.url());
    let patterns = ["part", "rejects"].map(|kind| format!("*/**/{kind}-????????-????-7???-*"));
    if is_lake { patterns.into() } else { Vec::new() }
}

/// The folders below `place` that remote `lakes` write to, or `None` if the place is itself such a folder.
pub(super) fn lake_folders(lakes: &[Place], place: &Place, table: &str) -> Result<Option<Vec<String>>> {
    let mut folders = Vec::new();
    for lake in lakes {
        match (below(place, lake)?, below(lake, place)?) {
            (Some(_), Some(_)) => folders.extend(written_for(table)),
            (Some(folder), None) => folders.push(folder),
            (None, Some(ours)) if written_for(table).iter().any(|name| ours.split('/').next() == Some(name)) => {
                return Ok(None);
            }
            (None, _) => {}
        }
    }
    Ok(Some(folders))
}

/// The path of `inner` below `outer`, which is empty if they are the same folder.
pub(super) fn below(outer: &Place, inner: &Place) -> Result<Option<String>> {
    if let (Some(outer), Some(inner)) = (outer.local_path(), inner.local_path()) {
        let path = |outer: &Path, inner: &Path| Some(inner.strip_prefix(outer).ok()?.to_string_lossy().into_owned());
        return Ok(path(&resolved(outer), &resolved(inner)).or_else(|| path(outer, inner)));
    }
    if !inner.url().starts_with(&outer.url()) {
        return Ok(None);
    }
    let outer = outer.location("")?;
    let inner = inner.location("")?;
    Ok(inner.as_ref().strip_prefix(outer.as_ref()).map(|rest| rest.trim_matches('/').to_owned()))
}
