//! Links on a server, as far as its protocol tells of them.

use std::path::PathBuf;

use futures::future::try_join_all;
use landfall_core::Result;
use object_store::path::Path;

use super::Remote;
use crate::{Bounds, Refusal};

/// Among the extensions of a folder's listing: those of its entries that are links.
#[derive(Clone)]
pub(crate) struct Links(pub Vec<Path>);

impl Remote {
    /// Returns why the file at `path` may not be read, if links are in the way.
    pub async fn refusal(&self, path: &str, bounds: &Bounds) -> Result<Option<Refusal>> {
        let (top, rest) = bounds.split(path);
        if rest.is_empty() {
            return Ok(None);
        }
        match futures::try_join!(self.is_behind_link(top, path), self.is_link(path))? {
            (true, _) => Ok(Some(Refusal::Folder)),
            (false, true) => Ok(self.link_target(path, bounds).await?.err()),
            (false, false) => Ok(None),
        }
    }

    /// Whether any of the folders between `top` and `path` is a link.
    pub async fn is_behind_link(&self, top: &str, path: &str) -> Result<bool> {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]).filter(|folder| *folder != top);
        Ok(try_join_all(folders.map(|folder| self.is_link(folder))).await?.contains(&true))
    }

    pub async fn is_link(&self, path: &str) -> Result<bool> {
        let Some(folders) = &self.server.folders else { return Ok(false) };
        folders.is_link(&self.location(path)?).await.map_err(|error| self.explain(&error))
    }

    /// Returns where the link at `path` leads, if it may be followed. One that the server does not resolve could lead
    /// anywhere.
    pub(super) async fn link_target(&self, path: &str, bounds: &Bounds) -> Result<Result<PathBuf, Refusal>> {
        Ok(match futures::try_join!(self.resolve(path), self.resolve(bounds.split(path).0))? {
            (Some(target), Some(top)) if target.starts_with(&top) => Ok(target),
            (target, _) if bounds.follow_links => Ok(target.unwrap_or_else(|| self.absolute(path))),
            _ => Err(Refusal::Outside),
        })
    }

    /// Returns the server's path for `path` without its links, if the server tells.
    pub async fn resolve(&self, path: &str) -> Result<Option<PathBuf>> {
        let Some(folders) = &self.server.folders else { return Ok(None) };
        let resolved = folders.resolve(&self.location(path)?).await.map_err(|error| self.explain(&error))?;
        Ok(resolved.map(|resolved| format!("/{resolved}").into()))
    }

    /// Returns the server's path for `path`, as it is spelt.
    pub fn absolute(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/{}{path}", self.prefix)).components().collect()
    }
}
