//! Which symbolic links may be followed.
//!
//! Whoever can write to a drop folder can make a link to anything that Landfall may read. So a link counts only by
//! where it leads once it is resolved, and is judged again each time that it is used.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

/// How far the links below a root may lead.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// Whether they may lead out of the root.
    pub follow_links: bool,
    /// The names in the root that the config gives outright. Each is a root of its own, and so may be a link.
    pub named: Vec<String>,
    pub own_paths: OwnPaths,
}

impl Bounds {
    /// Returns the named root that `path` lies in, which is empty for the place's own, and the rest of the path.
    pub(crate) fn split<'a>(&self, path: &'a str) -> (&'a str, &'a str) {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        if self.named.iter().any(|name| name == first) { (first, rest) } else { ("", path) }
    }
}

/// Landfall's own local files and folders, which are never data.
#[derive(Clone, Debug, Default)]
pub struct OwnPaths(pub Vec<PathBuf>);

impl OwnPaths {
    /// Whether `path`, as it is spelt, is one of them, lies in one, or is a journal or lock beside one.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|own| {
            let suffix = path.as_os_str().as_encoded_bytes().strip_prefix(own.as_os_str().as_encoded_bytes());
            matches!(suffix, Some(b"" | b"-wal" | b"-shm" | b"-journal" | b"-lock" | [b'/', ..]))
        })
    }

    /// Returns where the paths lead now. A path that is itself a link counts at both of its ends. This call blocks.
    #[must_use]
    pub fn resolved(&self) -> Self {
        let near_end = |own: &PathBuf| Some(resolved(own.parent()?).join(own.file_name()?));
        let mut paths: Vec<_> = self.0.iter().map(|own| resolved(own)).collect();
        paths.extend(self.0.iter().filter_map(near_end));
        paths.sort();
        paths.dedup();
        Self(paths)
    }
}

/// Returns a local path without its links, as far as it exists. This call blocks.
pub fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(resolved), ..) => resolved,
        (Err(_), Some(parent), Some(name)) => resolved(parent).join(name),
        (Err(_), ..) => path.to_owned(),
    }
}

/// Why a link is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Outside,
    Own,
    /// The link leads to a folder on a server.
    Folder,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Outside => {
                "the link leads out of the source's folder; remove or exclude it, or set follow_links = true"
            }
            Self::Own => "the link leads to Landfall's own config, secrets, state or output; remove or exclude it",
            Self::Folder => "links to folders are not followed on SFTP; exclude it, and give the folder a source",
        })
    }
}

/// A link that a listing has met.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// The link's path starts at the root.
    pub path: String,
    /// The link was followed to this path, or was refused for this reason.
    pub target: Result<PathBuf, Refusal>,
}

/// A listing calls this for each link that it follows or refuses.
pub type OnLink = Arc<dyn Fn(Link) + Send + Sync>;
