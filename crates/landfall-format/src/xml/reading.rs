//! Decides how one XML file is read, from the source's keys, the file's outline and the feed's earlier files.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use encoding_rs::Encoding;
use landfall_core::FileLayout;
use serde_json::{Map, Value};

use super::{
    columns::{self, Columns, Renames},
    options::Options,
    path::Path,
};
use crate::{
    envelope::{self, CommonNames, Notation, Plan},
    memory::Memory,
};

/// What is known of a file before its records are looked for.
pub(super) struct Start {
    pub(super) options: Arc<Options>,
    pub(super) memory: Arc<Memory>,
    /// These prefixes are declared near the file's start, each with its namespace.
    namespaces: Vec<(String, String)>,
}

impl Start {
    pub(super) fn new(options: Arc<Options>, memory: Arc<Memory>, head: &[u8]) -> Self {
        Self { options, memory, namespaces: columns::namespaces(head) }
    }
}

pub(super) struct Reading {
    pub(super) options: Arc<Options>,
    pub(super) encoding: &'static Encoding,
    /// This path leads to the records.
    pub(super) path: Path,
    /// All the values around the records are columns.
    pub(super) keeps_around: bool,
    pub(super) common_names: CommonNames,
    columns: Mutex<Columns>,
    layout: Option<FileLayout>,
}

impl Reading {
    /// There is a plan unless `record_path` is set.
    pub(super) fn new(start: &Start, plan: Option<&Plan>, encoding: &'static Encoding) -> Self {
        let Start { options, memory, namespaces } = start;
        let planned = || Path::through(plan.map_or(&[], |plan| &plan.steps));
        let path = options.record_path.clone().unwrap_or_else(planned);
        let layout = match plan {
            Some(plan) => plan.layout.clone(),
            None => {
                let names = path.plain_names().map(|names| names.into_iter().map(String::from).collect());
                let signature = names.unwrap_or_else(|| vec![path.to_string()]);
                Some(envelope::keyed_layout(Notation::Xml, signature, &path.to_string(), memory))
            }
        };
        let is_planned_around = plan.is_none_or(|plan| plan.keeps_around);
        Self {
            options: Arc::clone(options),
            encoding,
            keeps_around: options.keeps_around
                && (is_planned_around || options.asks_for_around)
                && path.plain_names().is_some_and(|names| names.len() > 1),
            common_names: options.common_names.in_feed(Notation::Xml, memory),
            columns: Mutex::new(Columns::new(layout.as_ref(), namespaces, Arc::clone(memory))),
            path,
            layout,
        }
    }

    /// Tells whether a first pass must gather values for the records.
    pub(super) fn has_common(&self) -> bool {
        self.keeps_around || !self.options.common_paths.is_empty()
    }

    /// Keeps the records' own fields out of the columns of these values around them.
    pub(super) fn reserve(&self, around: &[String]) {
        self.columns().reserve(around.iter().filter(|name| !self.common_names.covers(name)));
    }

    /// Gives columns to the fields of a record. Records must come in order, and before they are decoded.
    pub(super) fn observe(&self, record: &[u8]) {
        self.columns().observe(record);
    }

    pub(super) fn renames(&self) -> Arc<Renames> {
        Arc::clone(&self.columns().renames)
    }

    pub(super) fn notices(&self) -> Vec<String> {
        self.columns().notices.clone()
    }

    /// Returns the file's layout, which is complete once all records have been observed.
    pub(super) fn layout(&self) -> Option<FileLayout> {
        let mut layout = self.layout.clone()?;
        self.common_names.note_in(&mut layout);
        self.columns().note_in(&mut layout);
        Some(layout)
    }

    /// Returns the format's own keys, as they apply to the file.
    pub(super) fn in_effect(&self, mode: &str) -> Map<String, Value> {
        let common = self.options.common_paths.iter().map(Path::to_string);
        let path = self.path.to_string();
        let keys = [
            ("type", "xml".into()),
            ("mode", mode.into()),
            // An envelope with nothing in it does not show where its records would be.
            ("record_path", if path.ends_with('/') { Value::Null } else { path.into() }),
            ("common_paths", self.common_names.in_effect(common, self.keeps_around)),
            ("arrays", self.options.arrays.iter().map(Path::to_string).collect()),
        ];
        keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    fn columns(&self) -> MutexGuard<'_, Columns> {
        self.columns.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
