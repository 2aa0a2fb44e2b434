//! What a writer needs to know of one version of a table. That leaves out the tombstones, which outnumber all the rest.

use std::{collections::HashMap, sync::Arc};

use landfall_core::Result;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    actions::Definition,
    kernel::{self, Table},
};
use crate::folder::Files;

/// A data file, as the log names it.
pub struct Listed {
    pub path: String,
    pub size: u64,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub version: u64,
    /// The hash of the commit that made this version. A state that has none serves only once.
    pub commit_hash: Option<u64>,
    pub definition: Arc<Definition>,
    /// The application id of the sink's `txn` actions, unless the sink has not been made yet.
    pub app_id: Option<String>,
    pub last_receipt: Option<u64>,
    /// The sizes of the data files at some earlier version, by their paths in the log. Later versions share them.
    sizes: Arc<HashMap<String, u64>>,
    /// The files that have come since then, and without a size those that have gone.
    changes: HashMap<String, Option<u64>>,
}

/// One line of a commit. The kinds of action that say nothing of the state are passed over.
#[derive(Deserialize)]
struct Line {
    add: Option<Add>,
    remove: Option<Remove>,
    txn: Option<Txn>,
    protocol: Option<Value>,
    #[serde(rename = "metaData")]
    metadata: Option<Value>,
}

#[derive(Deserialize)]
struct Add {
    path: String,
    size: u64,
}

#[derive(Deserialize)]
struct Remove {
    path: String,
}

#[derive(Deserialize)]
struct Txn {
    #[serde(rename = "appId")]
    app_id: String,
    version: i64,
}

impl State {
    /// Reads the last version through the kernel, which lists the log and reads its last checkpoint.
    pub async fn read(files: &Files, name: &str, app_id: Option<String>) -> Result<Option<Self>> {
        let Some(table) = Table::open(files, name).await? else { return Ok(None) };
        let last_receipt = match &app_id {
            Some(app_id) => table.last_receipt(app_id.clone()).await?,
            None => None,
        };
        let mut state = Self {
            version: table.version(),
            commit_hash: None,
            definition: Arc::new(Definition::of(&table)),
            app_id,
            last_receipt,
            sizes: Arc::default(),
            changes: HashMap::new(),
        };
        // Under a feature that this writer does not know, actions may mean something else.
        if state.definition.check_writable(name).is_ok() {
            state.sizes = Arc::new(table.data_files().await?);
            state.commit_hash = commit_hash(files, name, state.version).await?;
        }
        Ok(Some(state))
    }

    /// Makes the state of the next version from its `commit`, unless it takes the kernel to judge that.
    pub fn after(mut self, name: &str, commit: &[u8]) -> Option<Self> {
        let mut added = Vec::new();
        let mut is_redefined = false;
        for line in serde_json::Deserializer::from_slice(commit).into_iter() {
            let Line { add, remove, txn, protocol, metadata } = line.ok()?;
            added.extend(add.map(|Add { path, size }| (path, Some(size))));
            self.changes.extend(remove.map(|Remove { path }| (path, None)));
            if let Some(txn) = txn.filter(|txn| Some(&txn.app_id) == self.app_id.as_ref()) {
                self.last_receipt = Some(txn.version.unsigned_abs());
            }
            is_redefined |= protocol.is_some() || metadata.is_some();
            if let Some(protocol) = protocol {
                Arc::make_mut(&mut self.definition).protocol = protocol;
            }
            if let Some(metadata) = metadata {
                Arc::make_mut(&mut self.definition).metadata = metadata;
            }
        }
        if is_redefined && (self.definition.fields().is_empty() || self.definition.check_writable(name).is_err()) {
            return None;
        }
        // The lines of a commit have no order, and a file that it both removes and adds stays.
        self.changes.extend(added);
        // Each version copies the changes, and each merge the sizes. Their sum is least at this ratio.
        if self.changes.len() > self.sizes.len().isqrt() {
            self.sizes = Arc::new(self.files().map(|(path, size)| (path.clone(), size)).collect());
            self.changes = HashMap::new();
        }
        self.version += 1;
        self.commit_hash = Some(xxh3_64(commit));
        Some(self)
    }

    /// The number of the table's data files, give or take the last few changes.
    pub fn rough_file_count(&self) -> u64 {
        self.sizes.len() as u64
    }

    /// Lists the data files of the table `name` by their paths from the lake's root.
    pub fn data_files(&self, name: &str) -> HashMap<String, Listed> {
        let decoded = |path| format!("{name}/{}", percent_decode_str(path).decode_utf8_lossy());
        self.files().map(|(path, size)| (decoded(path), Listed { path: path.clone(), size })).collect()
    }

    fn files(&self) -> impl Iterator<Item = (&String, u64)> {
        let unchanged = self.sizes.iter().filter(|(path, _)| !self.changes.contains_key(*path));
        let added = self.changes.iter().filter_map(|(path, size)| Some((path, (*size)?)));
        unchanged.map(|(path, size)| (path, *size)).chain(added)
    }
}

pub async fn commit_hash(files: &Files, table: &str, version: u64) -> Result<Option<u64>> {
    Ok(files.read(&kernel::commit_path(table, version)).await?.map(|commit| xxh3_64(&commit)))
}
