//! Fetching many small files from a server at once, ahead of whoever reads them in order.
//!
//! A prefetch is the same download as that of [`Place::open`], with the same checks. It only ever gives the whole of the
//! listed version, or nothing. The reader then opens the file in the usual way, and so meets whatever is wrong with it.

use std::{collections::VecDeque, io::Cursor, sync::Arc};

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use landfall_core::{FileVersion, Result};
use tokio::sync::oneshot;

use crate::{OpenFile, Opened, Place, opened::Extent, place::Root, remote::Reader, shared_fetches::Sharing};

/// Control files are not counted in the bytes ahead, so only small ones are fetched.
const SIDECAR_BYTES_MAX: u64 = 16 << 10;

/// A file to fetch, with the paths of the control files that are read before it.
pub struct Wanted {
    pub version: FileVersion,
    pub sidecars: Vec<String>,
    pub sharing: Option<Sharing>,
}

/// The files that were fetched for one [`Wanted`], by their paths.
#[derive(Default)]
pub struct Fetched(Vec<(String, Bytes)>);

impl Fetched {
    pub fn open(&self, path: &str) -> Option<OpenFile> {
        let (_, bytes) = self.0.iter().find(|(fetched, _)| fetched == path)?;
        Some(OpenFile::new(Cursor::new(bytes.clone())))
    }
}

/// A fetch that may still be under way.
#[derive(Clone, Default)]
pub struct Fetching(Option<Shared<BoxFuture<'static, Option<Arc<Fetched>>>>>);

impl Fetching {
    /// Gives nothing if the file must be opened in the usual way. This call blocks.
    pub fn wait(self) -> Option<Arc<Fetched>> {
        futures::executor::block_on(self.0?)
    }
}

/// The files that have yet to be read. Nothing is fetched until the first is asked for.
pub struct Prefetch {
    place: Place,
    waiting: VecDeque<Option<Wanted>>,
    /// Each fetch is beside the size of its file.
    started: VecDeque<(u64, Fetching)>,
    free_bytes: u64,
    ahead_bytes: u64,
}

impl Place {
    /// Prepares to fetch `files`, no more than `ahead_bytes` ahead of their reader. A `None` only keeps its turn.
    pub fn prefetch(&self, files: impl Iterator<Item = Option<Wanted>>, ahead_bytes: usize) -> Prefetch {
        let free_bytes = ahead_bytes as u64;
        let waiting = match self.root {
            Root::Local(_) => VecDeque::new(),
            Root::Remote(_) => files.map(|file| file.filter(|file| file.version.size <= free_bytes)).collect(),
        };
        Prefetch { place: self.clone(), waiting, started: VecDeque::new(), free_bytes, ahead_bytes: free_bytes }
    }

    /// Runs `work`, which must be safe to repeat, as one of the files that the server is asked about at once. After a
    /// transient error it is repeated beside fewer others.
    pub async fn in_turn<'a, T>(&self, work: impl Fn() -> BoxFuture<'a, Result<T>>) -> Result<T> {
        match &self.root {
            Root::Local(_) => work().await,
            Root::Remote(remote) => remote.server.throttle.run(work).await,
        }
    }

    /// Stops at the first file that is not as it was expected to be.
    async fn fetch_with_sidecars(&self, Wanted { version, sidecars, .. }: &Wanted) -> Result<Fetched> {
        let mut fetched = Fetched::default();
        for path in sidecars {
            let found = self.stat_beside(version, path).await?.filter(|found| found.size <= SIDECAR_BYTES_MAX);
            let Some(found) = found else { return Ok(fetched) };
            let Some(bytes) = self.fetch(&found).await? else { return Ok(fetched) };
            fetched.0.push((path.clone(), bytes));
        }
        fetched.0.extend(self.fetch(version).await?.map(|bytes| (version.path.clone(), bytes)));
        Ok(fetched)
    }

    async fn fetch(&self, version: &FileVersion) -> Result<Option<Bytes>> {
        let holder = self.holder(&version.path).await?;
        if holder.keeps_downloads() {
            return holder.fetch_keeping(version).await;
        }
        let Some(mut reader) = holder.download(version).await? else { return Ok(None) };
        let mut bytes = Vec::with_capacity(version.size as usize);
        while let Some(chunk) = reader.next_chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(bytes.into()))
    }

    /// Begins to download a version over one connection, if it is there.
    pub(crate) async fn download(&self, version: &FileVersion) -> Result<Option<Reader>> {
        let Root::Remote(remote) = &self.root else { return Ok(None) };
        Ok(match remote.open(version, Extent::Whole, &self.bounds, 0).await? {
            Opened::File(reader) => Some(reader),
            Opened::Changed(_) | Opened::Gone => None,
        })
    }
}

impl Prefetch {
    /// Returns the fetch of the next file, and starts as many later ones as there is room for. It needs a runtime to
    /// have been entered.
    pub fn advance(&mut self) -> Fetching {
        // Twice as many are started as can run, so that one slow answer does not leave the server idle.
        let started_max = 2 * self.place.capabilities().files_at_once;
        let size = |file: &Option<Wanted>| file.as_ref().map_or(0, |file| file.version.size);
        while self.started.len() < started_max
            && let Some(file) = self.waiting.pop_front_if(|file| size(file) <= self.free_bytes)
        {
            self.free_bytes -= size(&file);
            let fetch = |file| match &self.place.root {
                Root::Remote(remote) => {
                    remote.server.fetches.fetch(file, 2 * self.ahead_bytes, |file| start(self.place.clone(), file))
                }
                Root::Local(_) => Fetching::default(),
            };
            self.started.push_back((size(&file), file.map(fetch).unwrap_or_default()));
        }
        let Some((size, next)) = self.started.pop_front() else { return Fetching::default() };
        self.free_bytes += size;
        next
    }
}

/// A download that has begun is finished even if nobody waits for it, since its server may not give the file again.
fn start(place: Place, file: Wanted) -> Fetching {
    let (sender, receiver) = oneshot::channel();
    let running = place.downloads.as_ref().map(|downloads| downloads.note_running());
    tokio::spawn(async move {
        let fetch = || -> BoxFuture<'_, Result<Fetched>> {
            if sender.is_closed() {
                return Box::pin(std::future::ready(Ok(Fetched::default())));
            }
            Box::pin(place.fetch_with_sidecars(&file))
        };
        match place.in_turn(fetch).await {
            Ok(fetched) => drop(sender.send(Arc::new(fetched))),
            Err(error) => tracing::debug!(path = file.version.path, %error, "a file could not be fetched ahead"),
        }
        drop(running);
    });
    Fetching(Some(receiver.map(Result::ok).boxed().shared()))
}
