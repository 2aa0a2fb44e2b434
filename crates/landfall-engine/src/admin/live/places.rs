//! Lists the places that the console may browse.
//!
//! Only places that the config names can be browsed, and no address ever comes from a request. Otherwise a request
//! could have a connection's credentials sent to any host, or show any file on this machine.

use std::{cmp::Reverse, time::Duration};

use futures::StreamExt;
use landfall_core::{Error, FileVersion, Result};
use landfall_store::Horizon;
use tokio::time::{Instant, timeout_at};

use super::Live;
use crate::config::{Browsable, Source};

const FILES_SHOWN: usize = 200;
const LISTING_TIME: Duration = Duration::from_secs(2);
/// A server gets this long for its first answer.
const WAIT_MAX: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct BrowseResult {
    pub location: String,
    /// The files are sorted newest first.
    pub files: Vec<FileVersion>,
    pub has_more: bool,
}

impl Live {
    pub fn places(&self) -> Vec<Browsable> {
        self.engine().shared_config.browsable.clone()
    }

    pub(super) fn place(&self, key: &str) -> Result<Browsable> {
        let found = self.places().into_iter().find(|place| place.key == key);
        found.ok_or_else(|| {
            Error::setup(format!("{key:?} is neither sources.NAME nor a connections.NAME with `browse`"))
        })
    }

    /// Lists a place for a short time, and returns the newest files whose paths contain `search`.
    pub async fn browse(&self, key: &str, search: &str) -> Result<BrowseResult> {
        let settings = self.place(key)?.source_settings();
        let source = Source::configured("sample", settings, &self.engine().shared_config)?;
        let search = search.to_lowercase();
        let mut browsed = BrowseResult { location: source.location(), files: Vec::new(), has_more: false };
        let mut listing = source.list(Horizon::default());
        let started = Instant::now();
        let mut first_error = None;
        let mut deadline = started + WAIT_MAX;
        loop {
            match timeout_at(deadline, listing.next()).await {
                Ok(None) => break,
                Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
                Ok(Some(Ok(batch))) if Instant::now() < deadline => {
                    browsed.files.extend(batch.into_iter().filter(|file| file.path.to_lowercase().contains(&search)));
                    browsed.files.sort_by_key(|file| Reverse(file.modified));
                    browsed.has_more |= browsed.files.len() > FILES_SHOWN;
                    browsed.files.truncate(FILES_SHOWN);
                    deadline = deadline.min(Instant::now() + LISTING_TIME);
                }
                Ok(Some(Ok(_))) | Err(_) => {
                    browsed.has_more = true;
                    break;
                }
            }
        }
        match first_error {
            Some(error) if browsed.files.is_empty() => Err(error),
            _ => Ok(browsed),
        }
    }
}
