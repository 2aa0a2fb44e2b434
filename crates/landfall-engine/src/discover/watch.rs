//! File events, as hints that a scan is worth making now.

use std::sync::{Arc, Mutex, PoisonError};

use landfall_core::{Error, Result};
use notify::{
    Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{AccessKind, AccessMode},
};
use tokio::sync::Notify;

use crate::config::Source;

/// One watcher serves all sources, since the system allows a user few of them.
pub(crate) struct Watcher(Mutex<notify::Result<RecommendedWatcher>>);

impl Watcher {
    /// Each source's `Notify` is rung when something below its root changes.
    pub fn new(listeners: Vec<(Arc<Source>, Arc<Notify>)>) -> Self {
        Self(Mutex::new(notify::recommended_watcher(move |event: notify::Result<Event>| {
            for (source, hint) in &listeners {
                if event.as_ref().map_or(true, |event| concerns(event, source)) {
                    hint.notify_one();
                }
            }
        })))
    }

    /// Starts watching a source's root, or starts again, as it may have been removed and made anew. It blocks.
    pub fn watch(&self, source: &Source) -> Result<()> {
        let Some(root) = source.place.local_path() else { return Ok(()) };
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Ok(watcher) => watcher.watch(root, RecursiveMode::Recursive).map_err(Error::transient),
            Err(error) => Err(Error::transient(error)),
        }
    }
}

fn concerns(event: &Event, source: &Source) -> bool {
    // Our own reading and writing must not set off the next scan.
    let is_read = matches!(event.kind, EventKind::Access(access) if access != AccessKind::Close(AccessMode::Write));
    let is_below_root = |path: &std::path::Path| source.place.local_path().is_some_and(|root| path.starts_with(root));
    event.need_rescan()
        || !is_read
            && event.paths.iter().any(|path| is_below_root(path) && !source.place.bounds().own_paths.contains(path))
}
