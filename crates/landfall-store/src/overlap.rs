//! Which files of one place another place reaches too, by whatever spelling or link.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use futures::StreamExt;
use landfall_core::{Result, blocking};

use crate::{Link, Place, Selection, local::spelt, place::Root, resolved};

/// A map from paths below one place to paths below another. Its full paths are resolved ones, spelt as listings spell them.
pub struct Overlap {
    root: PathBuf,
    /// The root is listed under this name if it turns out to be a file.
    root_name: String,
    /// The files and folders that the other place reaches, each with the path that it has there.
    reached: Vec<(PathBuf, String)>,
    other_root_name: String,
}

impl Overlap {
    /// Returns the paths that the file at `path` may have in the other place. Two stores can have buckets of one name,
    /// and two users of a server can have roots of their own, so only a look at the file is sure.
    pub fn paths(&self, path: &str) -> Vec<String> {
        let mut files = vec![self.root.join(path)];
        if path == self.root_name {
            files.push(self.root.clone());
        }
        let mut paths = Vec::new();
        for file in &files {
            for (target, target_path) in &self.reached {
                let Ok(rest) = file.strip_prefix(target) else { continue };
                paths.push(match Path::new(target_path).join(rest).to_string_lossy().trim_end_matches('/') {
                    "" => self.other_root_name.clone(),
                    path => path.to_owned(),
                });
            }
        }
        paths.sort();
        paths.dedup();
        paths
    }
}

impl Place {
    /// Whether both may be on one file system, server or bucket.
    pub fn shares_store_with(&self, other: &Self) -> bool {
        match (&self.root, &other.root) {
            (Root::Local(_), Root::Local(_)) => true,
            (Root::Remote(a), Root::Remote(b)) => a.kind() == b.kind() && a.store_name() == b.store_name(),
            _ => false,
        }
    }

    /// Returns how a listing of `other` under `selection` reaches this place's files, if it can reach any.
    pub async fn overlap(&self, other: &Self, selection: Arc<Selection>) -> Result<Option<Overlap>> {
        if !self.shares_store_with(other) {
            return Ok(None);
        }
        let root = self.resolve("").await?;
        let is_related = |(target, _): &(PathBuf, String)| target.starts_with(&root) || root.starts_with(target);
        let mut reached = vec![(other.resolve("").await?, String::new())];
        for name in &other.bounds.named {
            reached.push((other.resolve(name).await?, name.clone()));
        }
        if other.capabilities().has_links && (other.bounds.follow_links || reached.iter().any(is_related)) {
            reached.extend(other.followed_links(selection).await);
        }
        reached.retain(is_related);
        let is_empty = reached.is_empty();
        Ok((!is_empty).then(|| Overlap { root, root_name: self.name(), reached, other_root_name: other.name() }))
    }

    async fn resolve(&self, path: &str) -> Result<PathBuf> {
        match &self.root {
            Root::Local(root) => {
                let file = root.join(path);
                blocking(move || Ok(as_listed(&resolved(&file)))).await
            }
            // A source that cannot sign in must not hold up those whose folders are plainly elsewhere.
            Root::Remote(remote) => {
                Ok(remote.resolve(path).await.ok().flatten().unwrap_or_else(|| remote.absolute(path)))
            }
        }
    }

    async fn followed_links(&self, selection: Arc<Selection>) -> Vec<(PathBuf, String)> {
        let followed = Arc::new(Mutex::new(Vec::new()));
        let gathered = followed.clone();
        let on_link = move |Link { path, target }| {
            let link = target.map(|target| (as_listed(&target), path));
            gathered.lock().unwrap_or_else(PoisonError::into_inner).extend(link);
        };
        // Its errors are for that source's own scans to report.
        self.list_with_links(selection, Arc::new(on_link)).count().await;
        std::mem::take(&mut *followed.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn as_listed(path: &Path) -> PathBuf {
    spelt(path).into_owned().into()
}
