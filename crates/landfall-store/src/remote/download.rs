//! Reading one version from a server, ahead of the reader.
//!
//! Each request must find the version that the first one found: by If-Match where there are ETags, and elsewhere by
//! size and time, which are checked again after the last byte. So a download that resumes never joins two versions.

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use landfall_core::{Backoff, Error, ErrorClass, FileVersion, Result};
use object_store::{Attribute, Error as StoreError, GetOptions};

use super::{
    Remote, ranges,
    reader::{ChunkSender, Reader},
};
use crate::{
    Bounds, Opened, VersionCheck,
    file_server::unchanging,
    opened::{Extent, changed_while_read, is_same, longer_than_listed},
};

/// A store's chunks have at most about 1 MiB.
const CHUNKS_AHEAD: usize = 8;
/// A download gives up after resuming this often in a row with no byte gained.
const RESUMES_MAX: u32 = 3;
const BACKOFF: Backoff = Backoff::new(200, 2);

pub(super) type Body = BoxStream<'static, object_store::Result<Bytes>>;

impl Remote {
    /// Begins a download. A large object is fetched in ranges, if `ahead_bytes` leaves room for several.
    pub async fn open(
        &self,
        version: &FileVersion,
        extent: Extent,
        bounds: &Bounds,
        ahead_bytes: u64,
    ) -> Result<Opened<Reader>> {
        if self.refusal(&version.path, bounds).await?.is_some() {
            return Ok(Opened::Gone);
        }
        let found = match extent {
            Extent::Whole => Some(version.clone()),
            Extent::From(_) => self.find(&version.path).await?,
        };
        let bound = match found {
            Some(now) if extent.accepts(version, &now) => now,
            other => return instead(self, other).await,
        };
        let mut download = Download {
            remote: self.clone(),
            bound,
            extent,
            offset: extent.offset(),
            end: version.size,
            encoding: None,
        };
        let Some(body) = download.request().await? else {
            return match self.find(&version.path).await? {
                Some(now) if extent.accepts(version, &now) => Err(changed_while_read()),
                other => instead(self, other).await,
            };
        };
        let takes_ranges = extent == Extent::Whole && download.bound.etag.is_some() && download.encoding.is_none();
        let ahead_bytes = if takes_ranges { ahead_bytes } else { 0 };
        let is_gzip_encoded = download.encoding.as_deref() == Some("gzip");
        let run = move |sender| async move { ranges::run(download, body, ahead_bytes, &sender).await };
        let mut reader = Reader::spawn(CHUNKS_AHEAD, run);
        reader.is_gzip_encoded = is_gzip_encoded;
        Ok(Opened::File(reader))
    }
}

async fn instead(remote: &Remote, now: Option<FileVersion>) -> Result<Opened<Reader>> {
    match now {
        Some(now) => Ok(Opened::Changed(now)),
        None => remote.confirm_root().await.map(|()| Opened::Gone),
    }
}

#[derive(Clone)]
pub(super) struct Download {
    remote: Remote,
    bound: FileVersion,
    extent: Extent,
    offset: u64,
    pub end: u64,
    /// This is the object's `Content-Encoding`. A store may decode such an object, and then ignores ranges.
    encoding: Option<String>,
}

impl Download {
    /// Returns a download of a part of the same version.
    pub fn range(&self, offset: u64, end: u64) -> Self {
        Self { offset, end, ..self.clone() }
    }

    /// Requests the bytes from `offset` on. Returns `None` if the version is no longer there.
    pub async fn request(&mut self) -> Result<Option<Body>> {
        // A live log may grow before the first request, whose answer is then what later ones must match.
        let is_free = self.extent == Extent::From(self.offset);
        let is_part = self.offset > 0 || (self.extent != Extent::Whole && self.end > 0);
        let if_match = match &self.bound.etag {
            Some(etag) if !is_free => Some(format!("\"{etag}\"")),
            None if self.is_checked_by_handle() => unchanging().if_match,
            _ => None,
        };
        let options =
            GetOptions { if_match, range: is_part.then(|| (self.offset..self.end).into()), ..self.remote.as_listed() };
        let answer = match self.remote.store().get_opts(&self.remote.location(&self.bound.path)?, options).await {
            Ok(answer) => answer,
            Err(StoreError::NotFound { .. } | StoreError::Precondition { .. }) => return Ok(None),
            Err(error) => return Err(self.explain(&error)),
        };
        let now = self.remote.version_of(self.bound.path.clone(), answer.meta.clone());
        let is_wanted = if is_free { now.size >= self.end } else { is_same(&self.bound, &now) };
        self.bound = now;
        self.encoding = answer.attributes.get(&Attribute::ContentEncoding).map(|value| value.to_string());
        Ok(is_wanted.then(|| answer.into_stream()))
    }

    /// Like [`Download::request`], once the version has been seen. The outer error, that it has gone, is final.
    pub async fn request_again(&mut self) -> Result<Result<Body>> {
        self.request().await.transpose().ok_or_else(changed_while_read)
    }

    pub async fn run(&mut self, mut body: Result<Body>, sender: &ChunkSender) -> Result<()> {
        let mut resumes = 0;
        let mut rest = loop {
            let start = self.offset;
            let outcome = match body {
                Ok(body) => self.forward(body, sender).await,
                Err(error) => Err(error),
            };
            resumes = if self.offset > start { 1 } else { resumes + 1 };
            match outcome {
                Ok(rest) => break rest,
                Err(error) if error.class != ErrorClass::Transient || resumes > RESUMES_MAX => return Err(error),
                Err(error) => tracing::debug!(path = self.bound.path, offset = self.offset, %error, "resuming"),
            }
            tokio::time::sleep(BACKOFF.jittered(&self.bound.path).pause(resumes - 1)).await;
            body = self.request_again().await?;
        };
        // A file that was cut off at its listed size could land in part, and then be deleted.
        while self.end == self.bound.size
            && let Some(chunk) = rest.next().await
        {
            if !chunk.map_err(|error| self.explain(&error))?.is_empty() {
                return Err(longer_than_listed(self.end));
            }
        }
        if self.extent == Extent::Whole && self.bound.etag.is_none() {
            return match self.remote.find(&self.bound.path).await {
                // A server may delete or hide a file as soon as it has been downloaded.
                Ok(None) | Err(_) if self.is_checked_by_handle() => Ok(()),
                now => now?.filter(|now| is_same(&self.bound, now)).map(drop).ok_or_else(changed_while_read),
            };
        }
        Ok(())
    }

    /// Whether the store looks at the open file again before it gives the last bytes.
    fn is_checked_by_handle(&self) -> bool {
        self.extent == Extent::Whole && self.remote.capabilities().version_check == VersionCheck::OpenFile
    }

    /// Sends the bytes up to `end`, and returns the rest of `body`.
    async fn forward(&mut self, mut body: Body, sender: &ChunkSender) -> Result<Body> {
        let mut beyond = Bytes::new();
        while self.offset < self.end {
            let chunk = body.next().await.ok_or_else(|| Error::transient("the download ended early"))?;
            let mut chunk = chunk.map_err(|error| self.explain(&error))?;
            beyond = chunk.split_off((self.end - self.offset).min(chunk.len() as u64) as usize);
            self.offset += chunk.len() as u64;
            sender.send(Ok(Some(chunk))).await.map_err(Error::transient)?;
        }
        Ok(stream::iter([Ok(beyond)]).chain(body).boxed())
    }

    // As with a local file, a refusal is neither the file's fault nor a reason to hold up the others.
    fn explain(&self, error: &StoreError) -> Error {
        self.remote.explain(error).with_class(ErrorClass::Transient)
    }
}
