//! Listing a remote folder, several pages at once.
//!
//! A bucket is listed a level at a time for as long as the patterns choose among folders. From there on it is listed
//! flat, which costs a request per page and not per folder, and jumps over each unwanted folder that a page ends in.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use landfall_core::{Error, ErrorClass, FileVersion, Result};
use object_store::{Error as StoreError, ObjectMeta, list::PaginatedListOptions, path::Path};
use tokio::task::JoinSet;

use super::{Links, Remote, with_slash};
use crate::{
    Bounds, Link, OnLink, Refusal, Selection,
    cloud::Bucket,
    file_server::objects::failed,
    place::{Batches, FILES_PER_BATCH},
};

/// After this many failures in a row the server is taken to be down, and the other folders are not each waited for.
const FAILURES_MAX: usize = 8;

/// One answer of a server, with whole keys.
pub(crate) struct Page {
    pub files: Vec<(String, ObjectMeta)>,
    /// Each folder has its closing `/`.
    pub folders: Vec<String>,
    pub next_token: Option<String>,
}

#[derive(Clone, Default)]
struct Request {
    /// The folder's path starts at the root, and is empty or ends in `/`.
    folder: String,
    /// The page starts after this key.
    offset: Option<String>,
    token: Option<String>,
}

#[derive(Default)]
struct Found {
    files: Vec<FileVersion>,
    errors: Vec<Error>,
    requests: Vec<Request>,
    /// Whether the server named anything at all, wanted or not.
    has_entries: bool,
}

#[derive(Clone)]
struct Listing {
    remote: Remote,
    bounds: Arc<Bounds>,
    selection: Arc<Selection>,
    on_link: OnLink,
}

pub(crate) async fn list(
    remote: Remote,
    bounds: Arc<Bounds>,
    selection: Arc<Selection>,
    on_link: OnLink,
    batches: Batches,
) {
    let listing = Listing { remote, bounds, selection, on_link };
    tokio::select! {
        _ = listing.run(&batches) => {}
        () = batches.closed() => {}
    }
}

impl Listing {
    /// Gives up once nobody listens.
    async fn run(&self, batches: &Batches) -> Option<()> {
        let mut waiting = Vec::new();
        let mut running = JoinSet::new();
        let mut batch = Vec::new();
        let mut failures = 0;
        let mut answer = Some(self.start().await);
        while let Some(outcome) = answer {
            let is_failure = outcome.as_ref().is_err_and(|error| error.class == ErrorClass::Transient);
            failures = if is_failure { failures + 1 } else { 0 };
            let found = outcome.unwrap_or_else(|error| Found { errors: vec![error], ..Found::default() });
            waiting.extend(found.requests.into_iter().rev());
            while running.len() < self.remote.capabilities().listings_at_once
                && let Some(request) = waiting.pop()
            {
                let listing = self.clone();
                running.spawn(async move { Ok(listing.ask(request).await?.unwrap_or_default()) });
            }
            for error in found.errors {
                batches.send(Err(error)).await.ok()?;
            }
            for file in found.files {
                batch.push(file);
                if batch.len() == FILES_PER_BATCH {
                    batches.send(Ok(std::mem::take(&mut batch))).await.ok()?;
                }
            }
            if failures == FAILURES_MAX {
                break;
            }
            answer = running.join_next().await.map(|joined| joined.map_err(Error::transient).flatten());
        }
        batches.send(Ok(batch)).await.ok()
    }

    /// Finds out whether the address names a file or a folder, and reads the first page.
    async fn start(&self) -> Result<Found> {
        let Self { remote, selection, .. } = self;
        let one = |file| Ok(Found { files: Vec::from_iter(file), ..Found::default() });
        // In a bucket, an empty object may only mark a folder.
        let is_surely_a_file = |file: &FileVersion| file.size > 0 || remote.server.bucket.is_none();
        if let Some(only) = &selection.only {
            // A refusal of this request has no text, so it waits for that of the listing, which says more.
            let file = remote.find(only).await;
            if file.as_ref().is_ok_and(|file| file.as_ref().is_some_and(is_surely_a_file)) {
                return one(file?);
            }
            return match (self.ask(self.first_page(with_slash(only))).await?, file) {
                (Some(found), _) if found.has_entries || remote.server.bucket.is_none() => Ok(found),
                (_, Ok(None)) if selection.horizon.after.is_none() => Err(remote.missing(only)),
                (_, file) => one(file?),
            };
        }
        let found = self.ask(self.first_page(String::new())).await;
        // Leave to list a folder need not reach to the name of the folder itself, so a refusal here says nothing.
        if !found.as_ref().is_ok_and(|found| found.as_ref().is_some_and(|found| found.has_entries))
            && (found.is_ok() || remote.server.bucket.is_none())
            && let Some(parent) = remote.parent()
            && let Some(file) = parent.find(remote.name()).await.ok().flatten().filter(is_surely_a_file)
        {
            return one(selection.takes(&file.path).then_some(file));
        }
        found?.ok_or_else(|| remote.missing(""))
    }

    fn is_by_level(&self, folder: &str) -> bool {
        self.selection.chooses_among_folders_in(folder.strip_suffix('/').unwrap_or(folder))
    }

    fn first_page(&self, folder: String) -> Request {
        let rest = self.selection.horizon.after.as_ref().and_then(|after| after.strip_prefix(&folder));
        // S3 leaves out a folder whose own name is not past the offset, though some of its keys are.
        let rest = if self.is_by_level(&folder) { rest.and_then(|rest| rest.split('/').next()) } else { rest };
        Request { offset: rest.map(|rest| format!("{}{folder}{rest}", self.remote.prefix)), folder, token: None }
    }

    /// Gives nothing for a folder that is not there.
    async fn ask(&self, request: Request) -> Result<Option<Found>> {
        let prefix = format!("{}{}", self.remote.prefix, request.folder);
        let bucket = self.remote.server.bucket.as_ref();
        let page = match bucket {
            Some(bucket) => {
                let options = PaginatedListOptions {
                    offset: request.offset.clone(),
                    delimiter: self.is_by_level(&request.folder).then_some("/".into()),
                    page_token: request.token.clone(),
                    ..PaginatedListOptions::default()
                };
                bucket.page(&prefix, options).await
            }
            None => self.whole_folder(&self.remote.location(&request.folder)?).await,
        };
        match page {
            Ok(page) => Ok(Some(self.sift(request, page))),
            Err(StoreError::NotFound { .. }) if bucket.is_none() => Ok(None),
            Err(error) => Err(Remote::new(self.remote.server.clone(), &prefix).explain(&error)),
        }
    }

    async fn whole_folder(&self, folder: &Path) -> object_store::Result<Page> {
        let mut listed = self.remote.store().list_with_delimiter(Some(folder)).await?;
        if let Some(Links(links)) = listed.extensions.remove() {
            let files: HashSet<&Path> = listed.objects.iter().map(|meta| &meta.location).collect();
            let verdicts: Vec<_> = links.iter().map(|link| self.follows(link, files.contains(link))).collect();
            let verdicts: Vec<bool> = stream::iter(verdicts)
                .buffered(self.remote.capabilities().listings_at_once)
                .try_collect()
                .await
                .map_err(failed)?;
            let left_out: HashSet<_> =
                links.iter().zip(verdicts).filter(|(_, is_kept)| !is_kept).map(|it| it.0).collect();
            listed.objects.retain(|meta| !left_out.contains(&meta.location));
        }
        Ok(Page {
            files: listed.objects.into_iter().map(|meta| (meta.location.to_string(), meta)).collect(),
            folders: listed.common_prefixes.iter().map(|folder| format!("{folder}/")).collect(),
            next_token: None,
        })
    }

    /// Whether a link is listed as a file. One that leads to a folder never is, as it could lead in a circle.
    async fn follows(&self, link: &Path, is_file: bool) -> Result<bool> {
        let Self { remote, bounds, selection, on_link } = self;
        let Some(path) = remote.relative(link.as_ref()) else { return Ok(false) };
        if !(if is_file { selection.takes(&path) } else { selection.enters(&path) }) {
            return Ok(false);
        }
        let (target, root) = futures::try_join!(remote.link_target(&path, bounds), remote.resolve(""))?;
        let own_path =
            target.as_ref().ok().zip(root).and_then(|(target, root)| target.strip_prefix(root).ok()?.to_str());
        let is_listed_elsewhere = own_path.is_some_and(|own_path| {
            !is_file || selection.is_hidden(own_path) || selection.takes_in_a_full_scan(own_path)
        });
        if is_listed_elsewhere {
            return Ok(false);
        }
        let target = if is_file { target } else { Err(Refusal::Folder) };
        let is_followed = target.is_ok();
        on_link(Link { path, target });
        Ok(is_followed)
    }

    fn sift(&self, request: Request, page: Page) -> Found {
        let Self { remote, selection, .. } = self;
        let has_entries = !page.files.is_empty() || !page.folders.is_empty() || page.next_token.is_some();
        let mut found = Found { has_entries, ..Found::default() };
        for folder in page.folders.iter().filter_map(|key| key.strip_prefix(&remote.prefix)) {
            if folder.len() > request.folder.len() && selection.enters(folder.strip_suffix('/').unwrap_or(folder)) {
                found.requests.push(self.first_page(folder.to_owned()));
            }
        }
        if let Some(token) = page.next_token {
            found.requests.push(match page.files.last().and_then(|(key, _)| self.jump(&request, key)) {
                Some(offset) => Request { offset: Some(offset), token: None, ..request },
                None => Request { token: Some(token), ..request },
            });
        }
        for (key, meta) in page.files {
            let Some(path) = key.strip_prefix(&remote.prefix) else { continue };
            if Bucket::is_folder_marker(&key, &meta) || !selection.takes(path) {
                continue;
            }
            match Path::parse(&key) {
                Ok(location) if location.as_ref() == key => found.files.push(remote.version_of(path.to_owned(), meta)),
                _ => found.errors.push(remote.unusable_name(path)),
            }
        }
        found
    }

    /// Returns the offset that passes the outermost unwanted folder around `key`.
    fn jump(&self, request: &Request, key: &str) -> Option<String> {
        if !self.remote.server.bucket.as_ref()?.is_in_byte_order || self.is_by_level(&request.folder) {
            return None;
        }
        let path = key.strip_prefix(&self.remote.prefix)?;
        let mut ends = path.match_indices('/').map(|(end, _)| end).filter(|end| *end >= request.folder.len());
        let end = ends.find(|end| !self.selection.enters(&path[..*end]))?;
        let offset = format!("{}{}/{}", self.remote.prefix, &path[..end], char::MAX);
        // Offsets only grow, so that even a server that ignores them is listed to its end.
        Some(offset).filter(|offset| request.offset.as_ref().is_none_or(|earlier| earlier < offset))
    }
}
