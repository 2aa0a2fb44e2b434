//! Tidying a file under a hidden name, where its producer cannot overwrite it.
//!
//! The hidden file is known by its size and time. Gateways to object stores give a file a new time at each rename, so
//! there it is known by its bytes. Elsewhere a new time still means a new version, even with the same bytes.

use std::{io::Read, sync::atomic::Ordering::Relaxed, time::Duration};

use landfall_core::{Error, ErrorClass, FileVersion, Result, blocking, fault};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Destination, Moved, Tidied, copy, working_path};
use crate::{
    Opened, Place, Rename,
    opened::{changed_while_read, is_same},
};

/// Two renames that are this far apart get different times, even where those are in whole seconds.
const TIME_STEP: Duration = Duration::from_millis(1500);

/// The names that a version has while it is tidied.
struct HiddenPaths {
    usual: String,
    /// The file is here for a moment, to see whether a rename changes its time.
    probe: String,
}

impl Place {
    /// Whether files are renamed while they are tidied, so that [`Place::remove`] may need their digests.
    pub fn hides_files(&self) -> bool {
        self.capabilities().rename == Rename::Atomic
    }

    /// Reads a version, and returns the XXH3-128 of its bytes.
    pub async fn digest(&self, version: &FileVersion) -> Result<u128> {
        let mut hash = Xxh3Default::new();
        let mut buffer = vec![0; version.size.min(256 << 10) as usize];
        if buffer.is_empty() {
            return Ok(hash.digest128());
        }
        let place = self.clone();
        let version = version.clone();
        blocking(move || {
            let Opened::File(mut file) = place.open(&version)? else { return Err(changed_while_read()) };
            while let count @ 1.. = file.read(&mut buffer).map_err(Error::from_read)? {
                hash.update(&buffer[..count]);
            }
            Ok(hash.digest128())
        })
        .await
    }

    pub(super) async fn tidy_in_hiding(
        &self,
        version: &FileVersion,
        digest: Option<u128>,
        to: Option<Destination<'_>>,
    ) -> Result<Tidied> {
        let hidden = HiddenPaths {
            usual: working_path(&version.path, version, "tidy"),
            probe: working_path(&version.path, version, "probe"),
        };
        // A link that is named outright may lead anywhere under its hidden name too.
        let place = if self.bounds.named.contains(&version.path) {
            self.naming(&hidden.usual).naming(&hidden.probe)
        } else {
            self.clone()
        };
        if place.find(&hidden.usual).await?.is_none() {
            match place.obstacle(version).await? {
                Some(obstacle) if place.find(&hidden.probe).await?.is_none() => return Ok(obstacle),
                Some(_) => drop(place.hide(&hidden.probe, &hidden.usual).await?),
                None => {
                    place.require_closed(&version.path).await?;
                    match place.hide(&version.path, &hidden.usual).await {
                        Ok(true) => fault::reached("tidy-hidden")?,
                        Ok(false) => return Ok(Tidied::Gone),
                        // Some servers let a file be deleted, but not renamed.
                        Err(error) if error.class == ErrorClass::Setup => return self.tidy_in_place(version, to).await,
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        place.tidy_hidden(version, digest, &hidden, to).await
    }

    async fn tidy_hidden(
        &self,
        version: &FileVersion,
        digest: Option<u128>,
        hidden: &HiddenPaths,
        to: Option<Destination<'_>>,
    ) -> Result<Tidied> {
        let Some(held) = self.find(&hidden.usual).await? else { return Ok(Tidied::Gone) };
        let is_unchanged = is_same(version, &held);
        if !is_unchanged
            && held.size == version.size
            && let Some(digest) = digest
            && let Some(held) = self.changed_only_by_rename(&held, digest, hidden).await?
        {
            // It stays hidden if this fails. Put back, it would have yet another time, and pass for a new version.
            return self.dispose(version, &held, to).await;
        }
        let outcome = if is_unchanged { self.dispose(version, &held, to).await } else { Ok(Tidied::Changed) };
        if matches!(outcome, Ok(Tidied::Done | Tidied::Gone)) {
            return outcome;
        }
        match (outcome, self.put_back(&held, &version.path).await) {
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(Tidied::Changed), Ok(false)) => Err(Error::file(format!(
                "{}{} is a version of {} that was overwritten before it could be read; rename or delete it",
                self.url(),
                hidden.usual,
                version.path
            ))),
            // If a newer version has taken the path, this one waits in hiding for the next attempt.
            (outcome, Ok(_)) => outcome,
        }
    }

    /// Returns the hidden file as it is now, if renames change times here and its bytes have that digest.
    async fn changed_only_by_rename(
        &self,
        held: &FileVersion,
        digest: u128,
        hidden: &HiddenPaths,
    ) -> Result<Option<FileVersion>> {
        let mut now = held.clone();
        if !self.rename_changes_time.load(Relaxed) {
            tokio::time::sleep(TIME_STEP).await;
            self.hide(&hidden.usual, &hidden.probe).await?;
            fault::reached("tidy-hidden")?;
            self.hide(&hidden.probe, &hidden.usual).await?;
            now = self.find(&hidden.usual).await?.ok_or_else(changed_while_read)?;
            if now.modified == held.modified {
                return Ok(None);
            }
        }
        // No copy is kept of a hidden file.
        let original = Self { downloads: None, ..self.clone() };
        if original.digest(&now).await? != digest {
            return Ok(None);
        }
        self.rename_changes_time.store(true, Relaxed);
        Ok(Some(now))
    }

    async fn dispose(&self, version: &FileVersion, held: &FileVersion, to: Option<Destination<'_>>) -> Result<Tidied> {
        // It may have been opened just before it was hidden.
        self.require_closed(&held.path).await?;
        if let Some(to) = to {
            if self.move_new(&held.path, to.place, to.path).await? == Moved::Done {
                return Ok(Tidied::Done);
            }
            let is_downloaded = self.download_of(version).await?.is_some();
            match copy::deliver(self, if is_downloaded { version } else { held }, to).await? {
                Tidied::Done => {}
                other => return Ok(other),
            }
            // A producer that still has the file open can write to it under any name.
            if let Some(obstacle) = self.obstacle(held).await? {
                return Ok(obstacle);
            }
        }
        self.delete(&held.path).await.map(|()| Tidied::Done)
    }

    /// Returns false if another file has taken `path`.
    async fn put_back(&self, held: &FileVersion, path: &str) -> Result<bool> {
        if self.move_new(&held.path, self, path).await? == Moved::Done {
            return Ok(true);
        }
        // Where a rename is a link and an unlink, a crash between them leaves both names.
        let is_back = self.find(path).await?.is_some_and(|there| is_same(held, &there))
            && copy::have_same_bytes((self, held), (self, &FileVersion { path: path.to_owned(), ..held.clone() }))
                .await?;
        if is_back {
            self.delete(&held.path).await?;
        }
        Ok(is_back)
    }
}
