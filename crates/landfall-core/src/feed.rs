//! What receipts keep of a source's recent files, so that the next file for a table can be compared with them.
//!
//! A receipt has the figures as they stand after its load. So the last one is enough, however old the feed is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::FileId;

/// The files of one kind that a source has sent to one table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feed {
    /// A source's snapshots are a feed apart from its other files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_snapshot: bool,
    /// The newest is the last.
    pub files: Vec<RecentFile>,
    /// A receipt has these only if its load has changed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<FeedColumns>,
    /// The receipt's files were the first to lack these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<MissingColumns>,
}

/// Each column that a feed has had, with the number of records that must yet have it before it is expected in every file.
pub type FeedColumns = BTreeMap<String, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentFile {
    pub id: FileId,
    pub rows: u64,
    /// The Unix time at which it was modified, or first seen if that is earlier.
    pub seconds: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissingColumns {
    pub file: FileId,
    pub names: Vec<String>,
}
