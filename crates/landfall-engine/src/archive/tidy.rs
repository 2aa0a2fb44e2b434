//! Moving and deleting files once every sink is finished with them.
//!
//! It runs under the scan leases of the source and of all others that can reach its files. So one replica does it at
//! a time, and no scan can list a file just before it goes and take it for a new arrival just after. Each step can be
//! repeated, and acts only on the version that was loaded.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    slice,
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use landfall_core::{FileId, FileVersion, Result, fault};
use landfall_ledger::{LandedVersion, Ledger, ScanLease};
use landfall_store::{PathPatterns, Selection};

use super::{
    dispose::{Action, Ready, dispose, own_sidecars, tidy_shared_file},
    sharing::{Neighbour, Share, ShareState},
};
use crate::{
    config::Source,
    observe::{Metrics, Stage},
    receipts::Destinations,
    support::{Shutdown, split_path, under_lease},
};

/// A move may be a copy through this machine, which holds parts of the file in memory.
const COPIES_AT_ONCE: usize = 8;
/// As many files of up to this size are moved at once as are deleted.
const SMALL_FILE_BYTES: u64 = 256 << 10;

impl Source {
    /// Describes the problem if some of the source's files could not be moved or deleted.
    pub(crate) async fn tidying_trouble(&self, ledger: &Ledger) -> Result<Option<String>> {
        let stuck = if self.tidying.is_on() { ledger.stuck_tidying(&self.id).await? } else { None };
        Ok(stuck.map(|(files, path, error)| {
            let others = if files > 1 { format!(" and {} more", files - 1) } else { String::new() };
            format!("tidying is pending for {}{others}: {error}", self.relative_path(&path))
        }))
    }
}

/// An archiver borrows the parts of the engine that moving and deleting need.
pub(crate) struct Archiver<'a> {
    pub ledger: &'a Ledger,
    pub destinations: &'a Destinations,
    /// Every source of the config has a say in the files that it takes, even if it is not being run.
    pub all_sources: &'a [Arc<Source>],
    pub metrics: &'a Metrics,
    pub shutdown: &'a Shutdown,
}

impl Archiver<'_> {
    /// Tidies the files that are due. Returns false if a scan or tidying is under way elsewhere, so that they must wait.
    pub(crate) async fn tidy(&self, source: &Arc<Source>) -> Result<bool> {
        let outcome = self.tidy_files(source).await;
        self.sweep_downloads(source).await;
        outcome
    }

    async fn tidy_files(&self, source: &Arc<Source>) -> Result<bool> {
        for (kind, folder) in source.tidying.rules() {
            let due = || self.ledger.due_for_tidying(&source.id, &source.sinks, *kind);
            if due().await?.is_empty() {
                continue;
            }
            self.confirm_sinks(source).await.map_err(|error| error.context("files are not tidied"))?;
            let neighbours = self.neighbours(source).await?;
            let ids = neighbours.iter().map(|neighbour| &neighbour.source.id).chain([&source.id]);
            let Some(leases) = self.take_leases(ids.collect()).await? else { return Ok(false) };
            let action = folder.as_ref().map_or(Action::Delete, Action::Move);
            let work = async {
                while let versions = due().await?
                    && !versions.is_empty()
                    && !self.shutdown.stopping.is_cancelled()
                {
                    let ready = self.postpone_unready(source, &neighbours, versions).await?;
                    self.tidy_batch(source, &neighbours, ready, action).await?;
                }
                Ok(())
            };
            let renew = || async {
                let renewals: Vec<_> = leases.iter().map(|lease| self.ledger.renew_scan(lease)).collect();
                Ok(!try_join_all(renewals).await?.contains(&false))
            };
            let outcome: Result<()> = under_lease(self.ledger, renew, work).await;
            self.give_up_leases(leases).await.and(outcome)?;
        }
        Ok(true)
    }

    /// Catches up with each sink before files go, since one that was restored or swapped may lack what the ledger says.
    async fn confirm_sinks(&self, source: &Source) -> Result<()> {
        for sink in &source.sinks {
            if let Some(destination) = self.destinations.get(sink) {
                destination.catch_up().await?;
            }
        }
        Ok(())
    }

    /// Takes the scan leases of all `sources`, or none. Every replica takes them in the same order, so that two which
    /// compete cannot both fail.
    async fn take_leases(&self, sources: BTreeSet<&String>) -> Result<Option<Vec<ScanLease>>> {
        let mut leases = Vec::new();
        for source in sources {
            match self.ledger.begin_scan(source).await? {
                Some(lease) => leases.push(lease),
                None => return self.give_up_leases(leases).await.map(|()| None),
            }
        }
        Ok(Some(leases))
    }

    async fn give_up_leases(&self, leases: Vec<ScanLease>) -> Result<()> {
        for lease in leases {
            self.ledger.give_up_scan(lease).await?;
        }
        Ok(())
    }

    /// Postpones the versions that another source has yet to finish with, or that lie behind a link, and returns the
    /// rest.
    async fn postpone_unready(
        &self,
        source: &Source,
        neighbours: &[Neighbour],
        versions: Vec<FileVersion>,
    ) -> Result<Vec<Ready>> {
        let mut reasons = behind_links(source, &versions).await?;
        let mut ready: Vec<_> = versions.into_iter().map(|version| Ready { version, shares: Vec::new() }).collect();
        // `files` has each file that would go, and `owners` the index of its version. Sidecars are included, since one
        // source's marker can be another's data.
        let mut owners = Vec::new();
        let mut files = Vec::new();
        if !neighbours.is_empty() {
            for (index, Ready { version, .. }) in ready.iter().enumerate() {
                let version = source.unprefixed(version);
                files.extend(own_sidecars(source, &version.path).await?.into_iter().map(|(_, found)| found));
                files.push(version);
                owners.resize(files.len(), index);
            }
        }
        for neighbour in neighbours {
            let name = &neighbour.source.name;
            let mut shares = neighbour.shares(self.ledger, &files).await?;
            let is_finished = |share: &Share| share.state != ShareState::Unfinished;
            let is_confirmed = shares.values().any(is_finished) && self.confirm_sinks(&neighbour.source).await.is_ok();
            for (file, index) in files.iter().zip(&owners) {
                match shares.remove(&file.path) {
                    Some(share) if is_confirmed && is_finished(&share) => ready[*index].shares.push(share),
                    Some(_) => {
                        drop(reasons.insert(*index, format!("the source {name} takes it too, and is waited for")))
                    }
                    None => {}
                }
            }
        }
        let mut postponed: BTreeMap<String, Vec<FileVersion>> = BTreeMap::new();
        let mut rest = Vec::new();
        for (index, file) in ready.into_iter().enumerate() {
            match reasons.remove(&index) {
                Some(reason) => postponed.entry(reason).or_default().push(file.version),
                None => rest.push(file),
            }
        }
        for (reason, versions) in postponed {
            tracing::debug!(source = source.name, files = versions.len(), reason, "files are not tidied yet");
            self.ledger.postpone_tidying(&source.id, &versions, &reason).await?;
        }
        Ok(rest)
    }

    async fn tidy_batch(
        &self,
        source: &Source,
        neighbours: &[Neighbour],
        ready: Vec<Ready>,
        action: Action<'_>,
    ) -> Result<()> {
        if ready.is_empty() {
            return Ok(());
        }
        let versions: Vec<_> = ready.iter().map(|file| file.version.clone()).collect();
        self.ledger.begin_tidying(&source.id, &versions).await?;
        let digests = self.landed_digests(source, &versions).await?;
        let steps = ready.iter().map(|file| {
            let digest = digests.get(&file.version.id(&source.id)).copied();
            source.place.in_turn(move || Box::pin(tidy_shared_file(source, file, digest, action)))
        });
        let steps: Vec<_> = steps.collect();
        let outcomes: Vec<_> = stream::iter(steps).buffered(files_at_once(source, &ready, action)).collect().await;
        let mut done = Vec::new();
        let mut done_for_others: HashMap<String, Vec<FileVersion>> = HashMap::new();
        for (outcome, Ready { version, shares }) in outcomes.into_iter().zip(ready) {
            let Err(error) = outcome else {
                done.push(version);
                // A source that tidies finds the file gone, and sees to its own sidecars.
                for share in shares {
                    if !share.disposal().is_some_and(|kind| share.source.tidying.applies_to(kind)) {
                        done_for_others.entry(share.source.id.clone()).or_default().push(share.version);
                    }
                }
                continue;
            };
            let path = source.relative(&version);
            let verb = if matches!(action, Action::Delete) { "deleted" } else { "moved" };
            let error = error.context(format_args!("it could not be {verb}"));
            tracing::warn!(source = source.name, path, %error, "tidying a file is pending, and will be tried again");
            self.metrics.count_error(source, Stage::Tidy);
            self.ledger.postpone_tidying(&source.id, slice::from_ref(&version), &error.to_string()).await?;
        }
        let shared = source.sidecars.iter().filter(|sidecar| sidecar.can_be_shared());
        let shared = shared.flat_map(|sidecar| done.iter().map(|version| sidecar.beside(source.relative(version))));
        for path in shared.collect::<BTreeSet<_>>() {
            if let Err(error) = self.tidy_shared_sidecar(source, neighbours, &path, action).await {
                tracing::warn!(source = source.name, path, %error, "a sidecar was left behind");
            }
        }
        fault::reached("tidied")?;
        // The other sources record the tidying too, so that they take a later file with the same path and looks for a
        // new one.
        for (other, versions) in done_for_others {
            self.ledger.end_tidying(&other, &versions).await?;
        }
        self.ledger.end_tidying(&source.id, &done).await
    }

    /// Returns the digests that receipts have for `versions`, unless their place has no use for them.
    async fn landed_digests(&self, source: &Source, versions: &[FileVersion]) -> Result<HashMap<FileId, u128>> {
        let (Some(lane), true) = (source.lanes().next(), source.place.hides_files()) else { return Ok(HashMap::new()) };
        let paths: Vec<_> = versions.iter().map(|version| version.path.as_str()).collect();
        let landed = self.ledger.earlier_versions(&lane, &paths, &[]).await?;
        let digest =
            |version: &LandedVersion| Some((version.id, u128::from_str_radix(&version.content.digest, 16).ok()?));
        // That of a followed file is of its text, and not of its bytes.
        Ok(landed.iter().filter(|version| version.content.followed.is_none()).filter_map(digest).collect())
    }

    /// A shared sidecar goes with the last of the files that it stands for, in any source.
    async fn tidy_shared_sidecar(
        &self,
        source: &Source,
        neighbours: &[Neighbour],
        path: &str,
        action: Action<'_>,
    ) -> Result<()> {
        let Some(found) = source.place.stat(path).await? else { return Ok(()) };
        if stands_for_a_file(source, path).await? {
            return Ok(());
        }
        for neighbour in neighbours {
            for path in neighbour.paths(path) {
                if stands_for_a_file(&neighbour.source, &path).await? {
                    return Ok(());
                }
            }
            let shares = neighbour.shares(self.ledger, slice::from_ref(&found)).await?;
            if shares.values().any(|share| share.state == ShareState::Unfinished) {
                return Ok(());
            }
        }
        dispose(&source.place, &found, None, action, path, found.id(&source.id)).await.map(drop)
    }
}

/// What a place bears says nothing about another, so only work that stays within it goes at its full pace.
fn files_at_once(source: &Source, files: &[Ready], action: Action<'_>) -> usize {
    let is_light = |file: &Ready| match action {
        _ if !file.shares.is_empty() => false,
        Action::Delete => true,
        Action::Move(to) | Action::Copy(to) => {
            file.version.size <= SMALL_FILE_BYTES && to.shares_store_with(&source.place)
        }
    };
    if files.iter().all(is_light) { source.place.capabilities().files_at_once } else { COPIES_AT_ONCE }
}

/// A reason for each of `versions` that lies behind a link, by its index.
async fn behind_links(source: &Source, versions: &[FileVersion]) -> Result<HashMap<usize, String>> {
    let mut folders = HashMap::new();
    let mut reasons = HashMap::new();
    for (index, version) in versions.iter().enumerate() {
        let path = source.relative(version);
        let folder = split_path(path).0;
        if !folders.contains_key(folder) {
            folders.insert(folder, source.place.is_behind_link(path).await?);
        }
        if folders.get(folder) == Some(&true) {
            reasons.insert(index, "it lies behind a link, and nothing is moved or deleted through one".to_owned());
        }
    }
    Ok(reasons)
}

/// Whether the source has a file whose sidecar is at `path`.
async fn stands_for_a_file(source: &Source, path: &str) -> Result<bool> {
    if source.sidecars.is_empty() {
        return Ok(false);
    }
    let has_it = |data: &str| source.sidecar_paths(data).iter().any(|other| other == path);
    let copies = source.place.downloads().await?;
    if copies.iter().any(|copy| source.takes(&copy.version) && has_it(&copy.version.path)) {
        return Ok(true);
    }
    let mut beside = Selection::clone(&source.selection);
    beside.include.push(PathPatterns::new(&[format!("{}*", split_path(path).0)])?);
    let mut listing = source.list_selected(Arc::new(beside));
    while let Some(files) = listing.try_next().await? {
        if files.iter().any(|file| has_it(source.relative(file))) {
            return Ok(true);
        }
    }
    Ok(false)
}
