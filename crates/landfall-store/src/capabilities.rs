//! What each kind of place can do. Other code asks this, and infers nothing from the kind.
//!
//! There is no default. A new kind that was taken for a bucket would have its files read half-written.

use std::time::Duration;

use crate::remote::Kind;

/// The facts about a kind of place that change how its files are found, read and moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub appearance: Appearance,
    pub version_check: VersionCheck,
    pub rename: Rename,
    /// Whether a file that its sender renames is known to keep its time.
    pub rename_keeps_time: bool,
    /// Whether the place reports changes, so that it can be watched.
    pub notifies: bool,
    pub has_links: bool,
    /// Whether the server may delete or hide a file once it has been downloaded.
    pub may_serve_once: bool,
    /// Whether a listing of a missing folder is always told apart from one that failed.
    pub tells_missing_folders: bool,
    /// How many folders or pages a scan may ask for at once.
    pub listings_at_once: usize,
    /// How many small files may be fetched or tidied at once, until the server shows that it bears fewer.
    pub files_at_once: usize,
}

/// How a new file comes into view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appearance {
    Whole,
    /// A file can be seen half-written, so by default it must hold still for this long before it is read.
    Gradual {
        settle: Duration,
    },
}

/// How a read makes sure that all its bytes are of one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionCheck {
    /// Each request names the version's ETag.
    Tag,
    /// The size and time of the open file are checked after its last byte, though its path may be gone by then.
    OpenFile,
    /// The size and time at the path are checked after the last byte.
    Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rename {
    /// A file leaves its old name in one step, so a rename takes it out of its sender's reach.
    Atomic,
    /// A file can be moved, but not in one step, and whatever is at its new name must be deleted first.
    NotAtomic,
    /// The place has no folders either, and a move is a copy and a deletion.
    Unsupported,
}

impl Capabilities {
    /// Returns how long a file must hold still, for a source that does not set `settle`.
    pub fn default_settle(&self) -> Duration {
        match self.appearance {
            Appearance::Whole => Duration::ZERO,
            Appearance::Gradual { settle } => settle,
        }
    }
}

pub(crate) const LOCAL: Capabilities = Capabilities {
    appearance: Appearance::Gradual { settle: Duration::from_secs(5) },
    version_check: VersionCheck::OpenFile,
    rename: Rename::Atomic,
    rename_keeps_time: true,
    notifies: true,
    has_links: true,
    may_serve_once: false,
    tells_missing_folders: false,
    listings_at_once: 1,
    files_at_once: 8,
};

const BUCKET: Capabilities = Capabilities {
    appearance: Appearance::Whole,
    version_check: VersionCheck::Tag,
    rename: Rename::Unsupported,
    rename_keeps_time: false,
    notifies: false,
    has_links: false,
    may_serve_once: false,
    tells_missing_folders: true,
    listings_at_once: 8,
    files_at_once: 128,
};

const SFTP: Capabilities = Capabilities {
    appearance: Appearance::Gradual { settle: Duration::from_secs(30) },
    version_check: VersionCheck::OpenFile,
    rename: Rename::Atomic,
    rename_keeps_time: true,
    notifies: false,
    has_links: true,
    may_serve_once: true,
    tells_missing_folders: false,
    listings_at_once: 8,
    files_at_once: 64,
};

const DBFS: Capabilities = Capabilities {
    appearance: Appearance::Whole,
    version_check: VersionCheck::Path,
    rename: Rename::NotAtomic,
    rename_keeps_time: false,
    notifies: false,
    has_links: false,
    may_serve_once: false,
    tells_missing_folders: true,
    listings_at_once: 8,
    files_at_once: 8,
};

impl Kind {
    pub fn capabilities(self) -> Capabilities {
        match self {
            Self::S3 | Self::Gcs | Self::Azure => BUCKET,
            Self::Sftp => SFTP,
            Self::Dbfs => DBFS,
        }
    }
}
