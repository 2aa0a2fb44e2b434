//! An open file or folder on the server, and pipelined reads and writes of it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetResult, ObjectMeta, PutPayload, Result, path::Path};
use russh_sftp::protocol::{FileAttributes, OpenFlags, StatusCode};
use tokio::runtime;

use super::session::{Action, Session, file_meta, status};
use crate::{
    file_server::{
        Reading,
        objects::{absolute, changed, failed},
        read_exactly,
    },
    opened::longer_than_listed,
};

/// This many bytes fill a gigabit link with a round trip of 30 ms.
const BYTES_IN_FLIGHT: usize = 4 << 20;
/// OpenSSH's client sends this many requests at once, so servers are built to bear it.
const REQUESTS_IN_FLIGHT_MAX: usize = 64;
/// A file of up to this size costs round trips rather than bandwidth, so another connection would not speed it up.
const SMALL_FILE_BYTES: u64 = 256 << 10;

/// An open file or folder, which is closed when it is dropped.
pub struct RemoteFile {
    pub session: Arc<Session>,
    pub path: Path,
    pub handle: String,
    /// The file may be dropped on a thread that has no runtime.
    runtime: runtime::Handle,
    is_closed: AtomicBool,
    /// A file that is written, or is large, holds one of its session's `transfers`.
    transfer: Option<Arc<()>>,
}

impl RemoteFile {
    pub async fn open(session: Arc<Session>, path: &Path, action: Action) -> Result<Self> {
        let transfer = (action == Action::Write).then(|| session.transfers.clone());
        let sftp = &session.sftp;
        let name = absolute(path);
        let opened = if action == Action::List {
            session.call(action, path, sftp.opendir(name)).await?
        } else {
            let create = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
            let flags = if action == Action::Write { create } else { OpenFlags::READ };
            session.call(action, path, sftp.open(name, flags, FileAttributes::empty())).await?
        };
        let runtime = runtime::Handle::current();
        Ok(Self {
            session,
            path: path.clone(),
            handle: opened.handle,
            runtime,
            is_closed: AtomicBool::new(false),
            transfer,
        })
    }

    pub async fn meta(&self) -> Result<ObjectMeta> {
        let attributes = match self.session.ask(self.session.sftp.fstat(&self.handle)).await {
            Ok(answer) if answer.attrs.size.is_some() && answer.attrs.mtime.is_some() => answer.attrs,
            // Some servers describe only paths.
            _ => self.session.stat(&self.path).await?,
        };
        file_meta(&self.path, &attributes)
    }

    pub async fn get(mut self, options: &GetOptions) -> Result<GetResult> {
        let first = self.meta().await?;
        self.transfer = (first.size > SMALL_FILE_BYTES).then(|| self.session.transfers.clone());
        let reading = Reading::new(first.clone(), options)?;
        let piece_bytes = self.session.read_bytes;
        let file = Arc::new(self);
        let same_file = file.clone();
        let fetch = move |span| {
            let file = file.clone();
            async move { read_exactly(&file.path, span, |offset, length| file.read(offset, length)).await }
        };
        // A file that is listed as empty has no last piece to be checked with.
        if first.size == 0 && options.if_match.is_some() && same_file.meta_after_reading(&first).await? != first {
            return Err(changed(&first.location));
        }
        let current = || async move { same_file.meta_after_reading(&first).await };
        Ok(reading.stream(piece_bytes, depth(piece_bytes), fetch, current))
    }

    /// Describes the file once more. It fails if the file looks as it did at `first`, and yet goes on beyond that size.
    async fn meta_after_reading(&self, first: &ObjectMeta) -> Result<ObjectMeta> {
        let (beyond, current) = futures::join!(self.read(first.size, 1), self.meta());
        let current = match current {
            // A server that gives each file once may have nothing more to say of it.
            Err(_) if self.session.ending().is_none() => first.clone(),
            current => current?,
        };
        if current == *first && beyond.is_ok_and(|bytes| !bytes.is_empty()) {
            return Err(failed(longer_than_listed(first.size)));
        }
        Ok(current)
    }

    async fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        match self.session.ask(self.session.sftp.read(&self.handle, offset, length as u32)).await {
            Ok(answer) => Ok(answer.data),
            Err(error) if status(&error) == Some(StatusCode::Eof) => Ok(Vec::new()),
            Err(error) => Err(self.session.explain(Action::Read, &self.path, &error)),
        }
    }

    pub async fn write(&self, mut offset: u64, payload: PutPayload) -> Result<()> {
        let piece_bytes = self.session.write_bytes;
        let mut writes = Vec::new();
        for mut block in payload {
            while !block.is_empty() {
                let piece = block.split_to(piece_bytes.min(block.len()));
                let length = piece.len() as u64;
                writes.push(self.write_piece(offset, piece));
                offset += length;
            }
        }
        stream::iter(writes).buffered(depth(piece_bytes)).try_collect().await
    }

    async fn write_piece(&self, offset: u64, piece: Bytes) -> Result<()> {
        let request = self.session.sftp.write(&self.handle, offset, piece.into());
        self.session.call(Action::Write, &self.path, request).await.map(drop)
    }

    /// Makes what was written durable, where the server can, and closes the file.
    pub async fn finish(&self) -> Result<()> {
        let Self { session, path, handle, .. } = self;
        if session.can_fsync
            && let Err(error) = session.ask(session.sftp.fsync(handle)).await
            && status(&error) != Some(StatusCode::OpUnsupported)
        {
            return Err(session.explain(Action::Write, path, &error));
        }
        self.is_closed.store(true, Ordering::Relaxed);
        session.call(Action::Write, path, session.sftp.close(handle)).await.map(drop)
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        if !*self.is_closed.get_mut() {
            let session = self.session.clone();
            let handle = std::mem::take(&mut self.handle);
            self.runtime.spawn(async move { session.ask(session.sftp.close(handle)).await });
        }
    }
}

fn depth(request_bytes: usize) -> usize {
    (BYTES_IN_FLIGHT / request_bytes).min(REQUESTS_IN_FLIGHT_MAX)
}
