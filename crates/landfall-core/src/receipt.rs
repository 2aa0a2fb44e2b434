//! A receipt is a sink's own record of a change, committed together with that change.
//!
//! Receipts are numbered consecutively in each sink, and a number can be taken only once. A writer takes the next
//! number only after it has checked every receipt since it made its plan with [`Receipt::rules_out`]. So of two
//! writers that would land the same file, or change a table under one another, exactly one commits.

use std::time::{Duration, UNIX_EPOCH};
use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    str::FromStr,
};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Correction, Counts, Error, Feed, FileId, FileVersion, LeftOut, Result, StoredLayout, TableSchema};

/// The version of the stored form of receipts.
pub const RECEIPT_FORMAT: u32 = 2;

/// Names one attempt at a change. It is never reused, and sorts by the time at which it was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LoadId(Uuid);

impl LoadId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// The time since the id was made, by this machine's clock.
    pub fn age(self) -> Duration {
        let (seconds, nanoseconds) = self.0.get_timestamp().map_or((0, 0), |time| time.to_unix());
        let made = UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds));
        made.and_then(|made| made.elapsed().ok()).unwrap_or_default()
    }
}

impl fmt::Display for LoadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for LoadId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|_| Error::setup(format!("{text:?} is not a load id")))
    }
}

/// Tells a sink from another one at the same address. A sink makes it when it is first opened, and keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SinkId(pub String);

impl SinkId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7().to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Files landed, in place of any that are removed.
    Load,
    /// Files were removed, and stay out until they are reprocessed.
    Undo,
    /// The load named by this receipt can never commit.
    Abort,
    /// Tables changed, and no file landed.
    Schema,
    /// Small parts of a lake's table were joined, and its rows are the same.
    Compact,
}

/// What a later file is compared with, to see whether it is the same, has only grown, or repeats records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// XXH3-128 of the file's bytes, or of the text that was followed, in hex. With a [`Bookmark`] it is chained.
    pub digest: String,
    /// The digest of what is inside the file's wrappers, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unwrapped: Option<String>,
    /// The line on which its last record starts.
    pub last_row: u64,
    /// The digest of that record.
    pub last_record: String,
    /// The hash of its first record. Format 1 has none, and neither has it checksums or a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_record: Option<u64>,
    /// For each part, the number of its rows and the sum of their hashes, and then the same for its malformed records.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub checksums: BTreeMap<String, [u64; 4]>,
    /// Fingerprints of the rows that it landed, eight bytes each, in base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sample: String,
    /// The version that it grew from or repeats, which holds its earlier rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<FileId>,
    /// The path whose history it shares, if it is a renamed, copied or wrapped file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// When a scan first saw it, if that may be before its own time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<DateTime<Utc>>,
    /// The date or the counter in its name, if its source ranks files by that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_rank: Option<i64>,
    /// Its path among the source's failed files, if it was read from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_aside_as: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub followed: Option<Followed>,
    /// The records that were repaired. Its checksums and its sample are of the file as these make it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
}

/// The whole lines of a live file, with its compression off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    /// The digest of the first line, which stays as the file grows and is renamed.
    pub head: String,
    pub bytes: u64,
    /// Format 1 has none, and its digest is not chained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<Bookmark>,
}

/// What is needed to go on from the end of a followed text without reading all of it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub lines: u64,
    /// The chained digest of the text's first blocks, in hex.
    pub opening: String,
    /// The chained digest of all but the text's last blocks, in hex.
    pub before_tail: String,
    /// How its records were read depended on no line in its middle.
    pub is_uniform: bool,
}

impl Content {
    /// Returns the digest that the file shares with any version that it repeats under another name.
    pub fn key(&self) -> &str {
        match &self.followed {
            Some(followed) => &followed.head,
            None => self.unwrapped.as_ref().unwrap_or(&self.digest),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandedFile {
    pub id: FileId,
    #[serde(flatten)]
    pub version: FileVersion,
    #[serde(flatten)]
    pub content: Content,
    #[serde(flatten)]
    pub counts: Counts,
    /// Where its rows and rejects went.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, Stored>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// The sink lacks some of its records, and so it is not to be moved or deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stays: bool,
    #[serde(default, skip_serializing_if = "LeftOut::is_empty")]
    pub left_out: LeftOut,
    /// The layouts that the file was read by, unless an earlier receipt has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layouts: Vec<StoredLayout>,
}

impl LandedFile {
    /// Makes an entry with no counts, tables or notices.
    pub fn new(id: FileId, version: FileVersion, content: Content) -> Self {
        Self {
            id,
            version,
            content,
            counts: Counts::default(),
            tables: BTreeMap::new(),
            notices: Vec::new(),
            stays: false,
            left_out: LeftOut::default(),
            layouts: Vec::new(),
        }
    }
}

/// What a table and its error table hold of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    pub rows: u64,
    pub rejects: u64,
}

/// A version whose rows and rejects were taken out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemovedFile {
    pub id: FileId,
    pub path: String,
}

/// A table that a change wrote to or altered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableUse {
    pub name: String,
    /// The schema from now on, if this change made or altered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_schema: Option<TableSchema>,
    #[serde(default, skip_serializing_if = "Write::is_append")]
    pub write: Write,
    /// The first load of a source into the table sets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub founds: Option<Dataset>,
    /// The number of rows that a table which goes by keys has gained, less those that it has lost. The sink sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys_added: Option<i64>,
    /// The new schema only adds columns, and the sink can fit rows to it that were written without them. The sink sets
    /// it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_adds_columns: bool,
    /// The source's recent files for the table from now on, if this load has added to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feed: Option<Feed>,
}

impl TableUse {
    pub fn named(name: String) -> Self {
        Self {
            name,
            new_schema: None,
            write: Write::Append,
            founds: None,
            keys_added: None,
            only_adds_columns: false,
            feed: None,
        }
    }
}

/// What a file's rows do to those that a table has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    #[default]
    Append,
    Merge,
    Overwrite,
    /// Every version of a key is kept, with the time in which it held.
    History,
}

impl Write {
    pub fn is_append(&self) -> bool {
        *self == Self::Append
    }

    /// Whether a row takes the place of the one with its keys, so that a file's rows cannot be taken out again.
    pub fn goes_by_keys(&self) -> bool {
        matches!(self, Self::Merge | Self::History)
    }
}

/// How a table came to hold one shape of a source's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dataset {
    /// The table that the config gives those files. Their first shape has that very name.
    pub base: String,
    /// The family of the dataset's first file.
    pub family: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub format: u32,
    /// Numbers start from 1. The sink sets this one as it commits.
    pub number: u64,
    pub action: Action,
    pub load: LoadId,
    pub at: DateTime<Utc>,
    pub source: String,
    /// The URL of the source's root.
    pub root: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<LandedFile>,
    /// Files that are a landed one under another name or time, and so have no rows of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<LandedFile>,
    /// These versions are taken out before `files` land, so a version that is reprocessed is in both.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<RemovedFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableUse>,
    /// Data files that this change adds to a folder sink, as paths below its root. The sink sets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts_added: Vec<String>,
    /// Data files that this change takes away. The sink sets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts_removed: Vec<String>,
    /// Those of the added files that hold only earlier rows, in a table that has a log. The sink sets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts_copied: Vec<String>,
    /// The tables with a log that lose all their earlier rows. The sink sets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables_emptied: Vec<String>,
}

impl Receipt {
    /// Makes a receipt that has no number yet.
    pub fn draft(action: Action, load: LoadId, source: &str, root: &str) -> Self {
        Self {
            format: RECEIPT_FORMAT,
            number: 0,
            action,
            load,
            at: Utc::now(),
            source: source.to_owned(),
            root: root.to_owned(),
            files: Vec::new(),
            copies: Vec::new(),
            removed: Vec::new(),
            tables: Vec::new(),
            parts_added: Vec::new(),
            parts_removed: Vec::new(),
            parts_copied: Vec::new(),
            tables_emptied: Vec::new(),
        }
    }

    /// Returns whether `draft`, planned before this receipt was committed, must be given up.
    pub fn rules_out(&self, draft: &Self) -> bool {
        self.load == draft.load
            || self.shares_a_file(draft)
            || self.shares_a_changed_table(draft)
            || self.founds_alike(draft)
    }

    /// Two changes share a file if they name one path, or have content that each may have taken for new.
    fn shares_a_file(&self, other: &Self) -> bool {
        self.source == other.source && {
            let ours: HashSet<&str> = self.paths_and_keys().collect();
            other.paths_and_keys().any(|theirs| ours.contains(theirs))
        }
    }

    fn paths_and_keys(&self) -> impl Iterator<Item = &str> {
        let landed = self.files.iter().chain(&self.copies).flat_map(|file| {
            [&file.version.path, file.content.key(), file.content.origin.as_deref().unwrap_or_default()]
        });
        landed.chain(self.removed.iter().map(|file| file.path.as_str())).filter(|text| !text.is_empty())
    }

    /// Two changes that each found a dataset under one name might each give the same shape a table of its own.
    fn founds_alike(&self, other: &Self) -> bool {
        let founds = |base: &str| other.tables.iter().flat_map(|table| &table.founds).any(|it| it.base == base);
        self.source == other.source && self.tables.iter().flat_map(|table| &table.founds).any(|it| founds(&it.base))
    }

    // Rows written under the old schema miss a rewrite just as surely as a rewrite misses them, so a change on
    // either side counts. Removals and compactions may rewrite the same part of a lake. Merging and overwriting depend
    // on which files came before. SQLite ignores the case of table names.
    fn shares_a_changed_table(&self, other: &Self) -> bool {
        let rewrites = [self, other].map(|it| !it.removed.is_empty() || it.action == Action::Compact);
        let clash = |uses: [&TableUse; 2]| {
            let altering = uses.iter().filter(|it| it.new_schema.is_some()).count();
            let is_harmless = altering == 1 && uses.iter().any(|it| it.only_adds_columns) && rewrites == [false; 2];
            rewrites == [true; 2] || altering > 0 && !is_harmless || uses.iter().any(|it| !it.write.is_append())
        };
        self.tables.iter().any(|ours| {
            other.tables.iter().any(|theirs| ours.name.eq_ignore_ascii_case(&theirs.name) && clash([ours, theirs]))
        })
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::setup)
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |error| Error::setup(format!("a receipt is damaged ({error}); restore the sink from a backup"));
        match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format {
            ..=RECEIPT_FORMAT => serde_json::from_slice(json).map_err(damaged),
            newer => Err(Error::setup(format!("a newer Landfall wrote receipts of format {newer}; upgrade this one"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(source: &str, path: &str, changes_table: bool) -> Receipt {
        let mut receipt = Receipt::draft(Action::Load, LoadId::generate(), source, "file:///in");
        let version =
            FileVersion { path: path.into(), size: 1, modified: DateTime::UNIX_EPOCH, etag: None, arrival: 0 };
        receipt.files.push(LandedFile::new(version.id(source), version, Content::default()));
        receipt
            .tables
            .push(TableUse { new_schema: changes_table.then(TableSchema::default), ..TableUse::named("t".into()) });
        receipt
    }

    #[test]
    fn loads_of_different_paths_or_sources_both_commit() {
        assert!(!load("s", "a", false).rules_out(&load("s", "b", false)));
        assert!(!load("s", "a", false).rules_out(&load("other", "a", false)));
    }

    #[test]
    fn a_shared_path_an_abort_or_a_schema_change_rules_a_load_out() {
        let draft = load("s", "a", false);
        assert!(load("s", "a", false).rules_out(&draft));
        assert!(Receipt::draft(Action::Abort, draft.load, "s", "").rules_out(&draft));
        assert!(load("s", "b", true).rules_out(&draft));
        assert!(draft.rules_out(&load("s", "b", true)));
    }

    #[test]
    fn the_same_content_or_two_removals_from_one_table_rule_each_other_out() {
        let pair = |change: fn(&mut Receipt)| {
            let mut both = [load("s", "a", false), load("s", "b", false)];
            both.iter_mut().for_each(change);
            both[0].rules_out(&both[1])
        };
        assert!(pair(|receipt| receipt.files[0].content.digest = "same".into()));
        assert!(pair(|receipt| receipt.files[0].content.origin = Some("same".into())));
        assert!(pair(|receipt| receipt.removed.push(RemovedFile { id: 1, path: receipt.load.to_string() })));
    }

    #[test]
    fn a_receipt_survives_storage_and_a_newer_format_is_refused() {
        let mut receipt = load("s", "a", true);
        assert_eq!(Receipt::from_json(receipt.to_json().unwrap().as_bytes()).unwrap(), receipt);
        receipt.format += 1;
        assert!(Receipt::from_json(receipt.to_json().unwrap().as_bytes()).unwrap_err().to_string().contains("upgrade"));
    }
}
