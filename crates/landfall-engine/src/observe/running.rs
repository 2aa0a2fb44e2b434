//! The loads that this process has in hand.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use chrono::{DateTime, Utc};
use landfall_core::{FileVersion, LoadId};
use schemars::JsonSchema;
use serde::Serialize;

use super::progress::Progress;
use crate::config::Source;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunningLoad {
    pub sink: String,
    /// The path of the load's first file.
    pub path: String,
    pub files: u64,
    pub started: DateTime<Utc>,
    /// This count goes back when a file has to be read again.
    pub bytes_read: u64,
    pub bytes: u64,
}

/// Each load is kept with its source's id.
type Loads = BTreeMap<LoadId, (String, RunningLoad, Arc<Progress>)>;

#[derive(Default)]
pub(crate) struct Running(Mutex<Loads>);

/// A load is listed until its entry is dropped.
pub(crate) struct Entry<'a>(&'a Running, LoadId);

impl Running {
    pub fn enter(
        &self,
        source: &Source,
        sink: &str,
        id: LoadId,
        files: &[&FileVersion],
        progress: &Arc<Progress>,
    ) -> Entry<'_> {
        let load = RunningLoad {
            sink: sink.to_owned(),
            path: files.first().map(|first| source.relative(first).to_owned()).unwrap_or_default(),
            files: files.len() as u64,
            started: Utc::now(),
            bytes_read: 0,
            bytes: files.iter().map(|file| file.size).sum(),
        };
        progress.expect(load.bytes);
        self.loads().insert(id, (source.id.clone(), load, progress.clone()));
        Entry(self, id)
    }

    pub fn of_source(&self, id: &str) -> Vec<RunningLoad> {
        let loads = self.loads();
        let its = loads.values().filter(|(source, ..)| source == id);
        its.map(|(_, load, progress)| RunningLoad { bytes_read: progress.position().0, ..load.clone() }).collect()
    }

    fn loads(&self) -> MutexGuard<'_, Loads> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.0.loads().remove(&self.1);
    }
}
