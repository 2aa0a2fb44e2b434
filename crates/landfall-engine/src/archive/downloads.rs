//! Discarding the copies that are kept of SFTP downloads.
//!
//! A copy may be all that is left of its file. So it is discarded only when no source needs it, or when the server has
//! shown that it gives the file again.

use std::{
    collections::{HashMap, HashSet},
    sync::PoisonError,
    time::{Duration, Instant, SystemTime},
};

use landfall_core::{FileVersion, Result};
use landfall_ledger::{FileFilter, FileState, Ledger};
use landfall_store::Download;

use super::tidy::Archiver;
use crate::{
    config::Source,
    discover::{Copies, SinkEntry, is_to_load},
};

/// Once a source's copies exceed this size, even needed ones are discarded if the server still gives their files.
const SPARE_BYTES_MAX: u64 = 1 << 30;
/// A server may take a while to delete what was downloaded, so it is not asked for a younger copy's file.
const SPARE_AGE_MIN: Duration = Duration::from_secs(60);
/// An interactive command gives the server only this long to delete a downloaded file, since its user is waiting.
const DELETION_PAUSE: Duration = Duration::from_secs(1);
/// A server that did not give a file again is not asked for it sooner than this.
const ASKING_INTERVAL: Duration = Duration::from_secs(3600);
/// A copy that no source takes is kept for so long, in case one is added or put right.
const UNCLAIMED_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

/// A need says how much one source still wants a copy. The greatest need of any source decides the copy's fate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Unclaimed,
    Spent,
    Needed,
}

/// A look records when a command that keeps no state began and which files it reads, so that its copies can be told
/// from those that a daemon makes meanwhile.
pub(crate) struct Look {
    began_at: SystemTime,
    /// This is `None` if the command reads all of the source's files.
    files: Option<Vec<FileVersion>>,
}

impl Look {
    pub fn at(files: &[FileVersion]) -> Self {
        Self { files: Some(files.to_vec()), ..Self::at_everything() }
    }

    pub fn at_everything() -> Self {
        // The start is set back, because the clock that dates files lags a little behind this one.
        Self { began_at: SystemTime::now() - Duration::from_millis(20), files: None }
    }

    fn has_made(&self, version: &FileVersion, finished_at: SystemTime) -> bool {
        finished_at >= self.began_at && self.files.as_ref().is_none_or(|files| files.contains(version))
    }
}

impl Source {
    async fn needs(&self, ledger: &Ledger) -> Result<Vec<(Download, Need)>> {
        let Copies { data, others, progress } = self.copies(ledger).await?;
        let mut needs = Vec::new();
        let mut needed_sidecars = HashSet::new();
        for copy in data {
            let is_needed = self.sinks.iter().any(|sink| self.needs_copy(progress.entry(&copy.version, sink)));
            if is_needed {
                needed_sidecars.extend(self.sidecar_paths(&copy.version.path));
            }
            needs.push((copy, if is_needed { Need::Needed } else { Need::Spent }));
        }
        let (sidecars, others): (Vec<_>, _) = others.into_iter().partition(|copy| self.is_sidecar(&copy.version.path));
        needs.extend(others.into_iter().map(|copy| (copy, Need::Unclaimed)));
        if !sidecars.is_empty() {
            let awaited = self.awaited_sidecars(ledger).await?;
            for copy in sidecars {
                let path = &copy.version.path;
                let is_needed = needed_sidecars.contains(path) || awaited.as_ref().is_none_or(|it| it.contains(path));
                needs.push((copy, if is_needed { Need::Needed } else { Need::Spent }));
            }
        }
        Ok(needs)
    }

    fn needs_copy(&self, entry: Option<&SinkEntry>) -> bool {
        let is_to_move = |SinkEntry { file, disposal }: &SinkEntry| {
            file.is_latest
                && file.tidying != Some(landfall_ledger::Tidying::Done)
                && disposal.is_some_and(|kind| self.tidying.folder(kind).is_some())
        };
        is_to_load(entry) || entry.is_some_and(|entry| entry.file.state == FileState::Failed || is_to_move(entry))
    }

    /// Returns the sidecars of the files in the queue, since a control file is read before its data. Gives nothing if
    /// the queue is too long to go through.
    async fn awaited_sidecars(&self, ledger: &Ledger) -> Result<Option<HashSet<String>>> {
        let states = FileState::ALL.into_iter().filter(|state| state.is_unfinished()).collect();
        let filter = FileFilter { states, ..FileFilter::default() };
        let mut paths = HashSet::new();
        for lane in self.lanes() {
            let page = ledger.files(&lane, &filter, None).await?;
            if !page.is_empty() && !ledger.files(&lane, &filter, page.last()).await?.is_empty() {
                return Ok(None);
            }
            paths.extend(page.iter().flat_map(|file| self.sidecar_paths(&file.version.path)));
        }
        Ok(Some(paths))
    }

    /// Discards a copy if the server still gives its file, and returns whether it did.
    async fn discard_if_spare(&self, copy: &Download) -> Result<bool> {
        let is_spare = self.place.is_served(&self.unprefixed(&copy.version)).await;
        if is_spare {
            copy.discard().await?;
        }
        Ok(is_spare)
    }

    /// Brings copies down to `bytes_max` if enough of them are spare. The newest go
    /// first, since the oldest are the next to be loaded.
    async fn discard_surplus(&self, mut copies: Vec<Download>, bytes_max: u64, age_min: Duration) -> Result<()> {
        let sole_copies = || self.sole_copies.lock().unwrap_or_else(PoisonError::into_inner);
        let files: HashSet<_> = copies.iter().map(|copy| copy.file.clone()).collect();
        sole_copies().retain(|file, asked_at| files.contains(file) && asked_at.elapsed() < ASKING_INTERVAL);
        let mut bytes: u64 = copies.iter().map(|copy| copy.version.size).sum();
        copies.sort_by_key(|copy| copy.finished_at);
        while bytes > bytes_max
            && let Some(copy) = copies.pop()
        {
            if copy.age() < age_min || sole_copies().contains_key(&copy.file) {
                continue;
            }
            if self.discard_if_spare(&copy).await? {
                bytes -= copy.version.size;
            } else {
                sole_copies().insert(copy.file, Instant::now());
            }
        }
        Ok(())
    }

    /// Ends the work of a command that keeps no state. Of the copies that it has made, it leaves those that cannot
    /// be downloaded again, and returns a sentence on each.
    pub(crate) async fn keep_only_sole_copies(&self, look: &Look) -> Result<Vec<String>> {
        self.place.finish_downloads().await;
        let mut copies = self.place.downloads().await?;
        copies.retain(|copy| look.has_made(&self.prefixed(copy.version.clone()), copy.finished_at));
        if let Some(last) = copies.last() {
            tokio::time::sleep(DELETION_PAUSE.saturating_sub(last.age())).await;
        }
        let mut notices = Vec::new();
        for copy in &copies {
            if !self.discard_if_spare(copy).await? {
                notices.push(format!(
                    "The server gives {} only once. It is kept as {}, and will be loaded from there.",
                    copy.version.path,
                    copy.file.display()
                ));
            }
        }
        Ok(notices)
    }

    /// Calls [`Source::keep_only_sole_copies`], and logs what it reports.
    pub(crate) async fn warn_of_sole_copies(&self, look: &Look) {
        match self.keep_only_sole_copies(look).await {
            Ok(notices) => notices.iter().for_each(|notice| tracing::warn!(source = self.name, "{notice}")),
            Err(error) => tracing::warn!(source = self.name, %error, "could not clear out the copies of downloads"),
        }
    }
}

impl Archiver<'_> {
    /// Discards the copies below the root of `source` that need not be kept. Those that it fails to discard do no harm
    /// until the next call.
    pub(crate) async fn sweep_downloads(&self, source: &Source) {
        if source.place.keeps_downloads()
            && let Err(error) = Box::pin(self.try_to_sweep_downloads(source)).await
        {
            tracing::warn!(source = source.name, %error, "could not clear out the copies of downloads");
        }
    }

    async fn try_to_sweep_downloads(&self, source: &Source) -> Result<()> {
        let own_needs = source.needs(self.ledger).await?;
        if own_needs.is_empty() {
            return Ok(());
        }
        let mut copies: HashMap<_, _> =
            own_needs.into_iter().map(|(copy, need)| (copy.file.clone(), (copy, need))).collect();
        for other in self.all_sources {
            if other.id == source.id || !other.place.shares_store_with(&source.place) {
                continue;
            }
            for (copy, need) in other.needs(self.ledger).await? {
                copies.entry(copy.file).and_modify(|(_, greatest)| *greatest = need.max(*greatest));
            }
        }
        let mut kept = Vec::new();
        let mut unneeded = Vec::new();
        for (copy, need) in copies.into_values() {
            match need {
                Need::Spent => unneeded.push(copy),
                Need::Unclaimed if copy.age() > UNCLAIMED_LIFE => unneeded.push(copy),
                Need::Unclaimed | Need::Needed => kept.push(copy),
            }
        }
        Download::discard_all(unneeded).await?;
        source.discard_surplus(kept, SPARE_BYTES_MAX, SPARE_AGE_MIN).await
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use landfall_core::options::from_value;
    use serde_json::json;

    use super::*;
    use crate::{config::Setup, support::blocking};

    fn variable(name: &str) -> String {
        std::env::var(format!("LANDFALL_TEST_SFTP_{name}")).expect("run tests/with-servers")
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs OpenSSH: run tests/with-servers"]
    async fn copies_beyond_the_limit_go_only_if_the_server_still_gives_their_files() {
        let base = tempfile::tempdir().unwrap();
        let inbox = tempfile::tempdir_in(variable("ROOT")).unwrap();
        fs::set_permissions(&inbox, PermissionsExt::from_mode(0o755)).unwrap();
        let url = format!("sftp://{}@127.0.0.1:{}{}/", variable("USER"), variable("PORT"), inbox.path().display());
        let config = json!({
            "runtime": {"download_dir": "kept"},
            "connections": {"far": {"password": variable("PASSWORD"), "host_key": variable("HOST_KEY")}},
            "sources": {"t": {"url": url, "connection": "far"}},
        });
        let setup = Setup::for_one_pass(from_value(&config).unwrap(), base.path()).unwrap();
        let source = &setup.sources[0];
        for name in ["first", "second", "gone", "shut"] {
            fs::write(inbox.path().join(name), "0123456789").unwrap();
            let version = source.stat(name).await.unwrap().unwrap();
            let reader = source.clone();
            blocking(move || reader.open(&version).map(drop)).await.flatten().unwrap();
            source.place.finish_downloads().await;
        }
        fs::remove_file(inbox.path().join("gone")).unwrap();
        fs::set_permissions(inbox.path().join("shut"), PermissionsExt::from_mode(0o600)).unwrap();
        let left_under = async |bytes_max, age_min| {
            let copies = source.place.downloads().await.unwrap();
            source.discard_surplus(copies, bytes_max, age_min).await.unwrap();
            Vec::from_iter(source.place.downloads().await.unwrap().into_iter().map(|copy| copy.version.path))
        };
        assert_eq!(left_under(0, Duration::MAX).await.len(), 4);
        assert_eq!(left_under(30, Duration::ZERO).await, ["first", "gone", "shut"]);
        assert_eq!(left_under(0, Duration::ZERO).await, ["gone", "shut"]);
    }
}
