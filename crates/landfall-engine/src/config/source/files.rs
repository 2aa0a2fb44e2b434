//! A source's files: which they are, what the ledger calls them, and getting at them.

use std::sync::{Arc, PoisonError};

use futures::{Stream, TryStreamExt};
use landfall_core::{Error, FileVersion, Result};
use landfall_format::Part;
use landfall_ledger::Ledger;
use landfall_store::{Horizon, Link, OnLink, Opened, Selection, TableFormat};

use super::{SharedConfig, Source, own};
use crate::support::split_path;

/// Beyond this many, the log says no more of the links that a source does not follow.
const REPORTED_LINKS_MAX: usize = 1000;

impl Source {
    /// Returns the source's root, as a user would write it.
    pub(crate) fn location(&self) -> String {
        self.place.local_path().map_or_else(|| self.place.url(), |root| root.display().to_string())
    }

    /// Refuses a path that somebody has typed, unless it lies below the root.
    pub(crate) fn require_below_root(&self, path: &str) -> Result<()> {
        if path.split('/').any(|name| ["", ".", ".."].contains(&name)) {
            return Err(Error::setup(format!("{path} is not the path of a file below {}", self.location())));
        }
        Ok(())
    }

    /// What `_file` holds for the rows of a part.
    pub(crate) fn file_column(&self, version: &FileVersion, part: &Part) -> String {
        let path = self.relative(version);
        part.member.as_ref().map_or_else(|| path.to_owned(), |member| format!("{path}!/{member}"))
    }

    /// A file's path below the root, as `_file` has it.
    pub(crate) fn relative<'a>(&self, version: &'a FileVersion) -> &'a str {
        self.relative_path(&version.path)
    }

    pub(crate) fn relative_path<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.path_prefix).unwrap_or(path)
    }

    /// The version as the source's place knows it.
    pub(crate) fn unprefixed(&self, version: &FileVersion) -> FileVersion {
        FileVersion { path: self.relative(version).to_owned(), ..version.clone() }
    }

    pub(crate) fn prefixed(&self, mut version: FileVersion) -> FileVersion {
        version.path.insert_str(0, &self.path_prefix);
        version
    }

    /// The marker and the control files of the data at `path`.
    pub(crate) fn sidecar_paths(&self, path: &str) -> Vec<String> {
        self.sidecars.iter().map(|sidecar| sidecar.beside(path)).collect()
    }

    /// The files that are this source's, in batches. An error does not end the listing.
    pub(crate) fn list(&self, horizon: Horizon) -> impl Stream<Item = Result<Vec<FileVersion>>> + Unpin {
        self.list_selected(Arc::new(Selection { horizon, ..Selection::clone(&self.selection) }))
    }

    pub(crate) fn list_selected(
        &self,
        selection: Arc<Selection>,
    ) -> impl Stream<Item = Result<Vec<FileVersion>>> + Unpin {
        let source = self.name.clone();
        let reported = self.reported_links.clone();
        let warn_once = move |Link { path, target }| {
            let Err(why) = target else { return };
            let mut reported = reported.lock().unwrap_or_else(PoisonError::into_inner);
            if reported.len() < REPORTED_LINKS_MAX && reported.insert(path.clone()) {
                tracing::warn!(source, path, %why, "a link is not followed");
            }
        };
        self.list_with_links(selection, Arc::new(warn_once))
    }

    pub(crate) fn list_with_links(
        &self,
        selection: Arc<Selection>,
        on_link: OnLink,
    ) -> impl Stream<Item = Result<Vec<FileVersion>>> + Unpin {
        self.place.list_with_links(selection, on_link).map_ok(|versions| {
            versions.into_iter().filter(|it| self.is_data(it)).map(|version| self.prefixed(version)).collect()
        })
    }

    /// Whether a full scan would list a version, whose path is below the root.
    pub(crate) fn takes(&self, version: &FileVersion) -> bool {
        self.selection.takes(&version.path) && self.is_data(version) && !self.is_own(&version.path)
    }

    fn is_data(&self, version: &FileVersion) -> bool {
        !self.is_too_old(version) && !self.is_sidecar(&version.path)
    }

    fn is_own(&self, path: &str) -> bool {
        self.place.local_path().is_some_and(|root| own::holds(&self.place.bounds().own_paths, &root.join(path)))
    }

    /// The rule that keeps a file from being listed.
    pub(crate) fn why_not(&self, path: &str, version: Option<&FileVersion>) -> Option<String> {
        if self.is_own(path) {
            Some("it is Landfall's own config, state or output".to_owned())
        } else if self.is_sidecar(path) {
            Some("it has the name of a marker or a control file".to_owned())
        } else {
            let too_old = version.filter(|version| self.is_too_old(version)).zip(self.modified_after);
            let too_old = too_old
                .map(|(version, after)| format!("it dates from {}, and modified_after is {after}", version.modified));
            self.selection.why_not(path).or(too_old)
        }
    }

    fn is_too_old(&self, version: &FileVersion) -> bool {
        self.modified_after.is_some_and(|after| version.modified <= after)
    }

    pub(crate) fn is_sidecar(&self, path: &str) -> bool {
        self.sidecar_names.matches(split_path(path).1)
    }

    /// For each path below the root, why it is not read, if it belongs to a table that has a log of its own. A file that
    /// `url` names by itself is read all the same.
    pub(crate) async fn refusals_as_parts_of_tables(&self, paths: &[&str]) -> Result<Vec<Option<String>>> {
        let refusal = |(path, format): (&&str, Option<TableFormat>)| {
            let format = format?;
            if self.selection.only.as_deref() == Some(*path) {
                return None;
            }
            Some(format!(
                "it belongs to a table of {}, whose {} tells live files from replaced ones and is not read; export the \
                 table as plain files, or exclude its folder",
                format.name(),
                format.log_folder()
            ))
        };
        Ok(paths.iter().zip(self.place.table_formats(paths).await?).map(refusal).collect())
    }

    /// What is now at a path, which is as the ledger has it.
    pub(crate) async fn stat(&self, path: &str) -> Result<Option<FileVersion>> {
        Ok(self.place.stat(self.relative_path(path)).await?.map(|version| self.prefixed(version)))
    }

    /// A file that [is being written](Source::is_being_written) gives a transient error. It blocks.
    pub(crate) fn open(&self, version: &FileVersion) -> Result<Opened> {
        if self.change.follows() {
            return self.open_from(version, 0);
        }
        self.as_opened(version, self.place.open(&self.unprefixed(version))?)
    }

    /// Opens a followed file at `offset`. It blocks.
    pub(crate) fn open_from(&self, version: &FileVersion, offset: u64) -> Result<Opened> {
        self.as_opened(version, self.place.open_live(&self.unprefixed(version), offset)?)
    }

    fn as_opened(&self, version: &FileVersion, opened: Opened) -> Result<Opened> {
        Ok(match opened {
            Opened::Changed(now) => Opened::Changed(self.prefixed(now)),
            Opened::Gone => self.refuse_to_give_up(version).map(|()| Opened::Gone)?,
            opened => opened,
        })
    }

    /// Whether it must wait because a program has it open for writing. A followed file never does. It blocks.
    pub(crate) fn is_being_written(&self, version: &FileVersion) -> bool {
        !self.change.follows() && self.place.is_being_written(self.relative(version))
    }

    /// Lets the source ask the ledger what other replicas have done.
    pub(crate) fn join_replicas(&self, shared: &SharedConfig, ledger: &Ledger) {
        if shared.may_have_replicas && self.place.keeps_downloads() {
            self.shared_ledger.get_or_init(|| ledger.clone());
        }
    }

    /// Fails for a version that is gone from the server, if another replica may have a copy of it. It blocks.
    fn refuse_to_give_up(&self, version: &FileVersion) -> Result<()> {
        let Some(ledger) = self.shared_ledger.get() else { return Ok(()) };
        let runtime = tokio::runtime::Handle::try_current().map_err(Error::transient)?;
        if runtime.block_on(ledger.may_have_been_read(&self.id, version))? {
            return Err(Error::transient(
                "it is no longer on the server, and this replica has no copy. The one that downloaded it will load it; \
                 if that is gone for good, have the file sent again, or skip it",
            ));
        }
        Ok(())
    }
}
