//! One SFTP session: its deadlines, and the meaning of its errors.

use std::{
    pin::pin,
    sync::{Arc, OnceLock},
};

use landfall_core::Error;
use object_store::{ObjectMeta, Result, path::Path};
use russh::ChannelMsg;
use russh_sftp::{
    client::{RawSftpSession, error::Error as SftpError, rawsession::Limits},
    extensions,
    protocol::{FileAttributes, FileType, StatusCode},
};
use tokio::time::timeout;

use super::{
    options::Server,
    ssh::{self, Link, Ssh},
};
use crate::file_server::objects::{self, absolute, failed};

pub const POSIX_RENAME: &str = "posix-rename@openssh.com";
/// Every server takes this much in one request.
const SAFE_REQUEST_BYTES: u64 = 32 << 10;
/// This much fits in a packet of 256 KiB, with its header.
const REQUEST_BYTES_MAX: u64 = 255 << 10;
/// On a slow link a request queues behind others, so it may wait this many timeouts while their answers arrive.
const TIMEOUTS_IN_QUEUE_MAX: u64 = 30;
/// OpenSSH numbers its handles, and russh-sftp, which holds them as text, spoils those from 128 up.
const HANDLES_MAX: u64 = 100;
const PAGES_AT_ONCE: usize = 8;

pub type Answer<T> = Result<T, SftpError>;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Find,
    List,
    Read,
    Write,
    Rename,
    Remove,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Closed,
    Silent,
}

pub struct Session {
    pub sftp: RawSftpSession,
    pub read_bytes: usize,
    pub write_bytes: usize,
    pub can_fsync: bool,
    pub can_posix_rename: bool,
    /// The session can have this many files and folders open.
    pub handles_max: usize,
    /// This many pages of a folder may be asked for at once.
    pub pages_at_once: usize,
    /// A clone of this goes with each hold on the session that stands for no open file.
    pub handleless: Arc<()>,
    /// Each open file that can fill the connection holds a clone.
    pub transfers: Arc<()>,
    server: Arc<Server>,
    link: Box<dyn Link>,
    ending: OnceLock<Ending>,
}

impl Session {
    pub async fn connect(server: Arc<Server>) -> Result<Self, Error> {
        let ssh = Ssh::connect(&server).await?;
        timeout(server.timeout, Self::start(server.clone(), ssh)).await.map_err(|_| ssh::silent(&server))?
    }

    async fn start(server: Arc<Server>, ssh: Ssh) -> Result<Self, Error> {
        let mut channel = ssh.handle.channel_open_session().await.map_err(ssh::broken)?;
        channel.request_subsystem(true, "sftp").await.map_err(ssh::broken)?;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) => break,
                Some(ChannelMsg::Failure) => {
                    return Err(Error::setup("the server has no SFTP for this user; ask its owner to enable it"));
                }
                Some(_) => {}
                None => return Err(ssh::broken(russh::Error::Disconnect)),
            }
        }
        let sftp = RawSftpSession::new(channel.into_stream());
        sftp.set_timeout((server.timeout.as_secs() + 1) * TIMEOUTS_IN_QUEUE_MAX);
        let offered = sftp.init().await.map_err(|error| {
            Error::transient(format!("SFTP did not start ({error}); check that the `sftp` program works for this user"))
        })?;
        let offers = |extension| offered.extensions.contains_key(extension);
        let mut limits = Limits::default();
        if offers(extensions::LIMITS) {
            limits = sftp.limits().await.map(Limits::from).unwrap_or_default();
        }
        let request_bytes = |limit: Option<u64>| limit.unwrap_or(SAFE_REQUEST_BYTES).min(REQUEST_BYTES_MAX) as usize;
        Ok(Self {
            sftp,
            read_bytes: request_bytes(limits.read_len),
            write_bytes: request_bytes(limits.write_len),
            can_fsync: offers(extensions::FSYNC),
            can_posix_rename: offers(POSIX_RENAME),
            handles_max: limits.open_handles.map_or(HANDLES_MAX, |limit| limit.min(HANDLES_MAX)) as usize,
            // OpenSSH answers in turn. A server that read one folder on several threads might leave entries out.
            pages_at_once: if offers(extensions::LIMITS) { PAGES_AT_ONCE } else { 1 },
            handleless: Arc::default(),
            transfers: Arc::default(),
            server,
            link: Box::new(ssh),
            ending: OnceLock::new(),
        })
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending.get().copied().or_else(|| self.link.is_closed().then_some(Ending::Closed))
    }

    /// Awaits an answer. Silence, or anything but an answer, ends the session and so all its other requests.
    pub async fn ask<T>(&self, request: impl Future<Output = Answer<T>>) -> Answer<T> {
        let mut request = pin!(request);
        let answer = loop {
            let heard = self.link.packets_heard();
            match timeout(self.server.timeout, &mut request).await {
                Ok(answer) => break answer,
                Err(_) if self.link.packets_heard() == heard => break Err(SftpError::Timeout),
                Err(_) => {}
            }
        };
        if let Err(error) = &answer
            && matches!(status(error), None | Some(StatusCode::NoConnection | StatusCode::ConnectionLost))
        {
            self.ending
                .get_or_init(|| if matches!(error, SftpError::Timeout) { Ending::Silent } else { Ending::Closed });
            self.link.cut();
        }
        answer
    }

    pub async fn call<T>(&self, action: Action, path: &Path, request: impl Future<Output = Answer<T>>) -> Result<T> {
        self.ask(request).await.map_err(|error| self.explain(action, path, &error))
    }

    pub fn explain(&self, action: Action, path: &Path, error: &SftpError) -> object_store::Error {
        let (verb, needed) = match action {
            Action::Find => ("look up", "the right to enter the folders above it"),
            Action::List => ("list", "the right to read and enter it"),
            Action::Read => ("read", "the right to read it"),
            Action::Write => ("write", "the right to write in its folder"),
            Action::Rename => ("rename", "the right to write in both folders"),
            Action::Remove => ("remove", "the right to write in its folder"),
        };
        // One file that cannot be read must not hold up the others.
        let refusal = |why: String| if action == Action::Read { Error::file(why) } else { Error::setup(why) };
        let problem = match (status(error), self.ending()) {
            (Some(StatusCode::NoSuchFile), _) => return objects::missing(path),
            (Some(StatusCode::PermissionDenied), _) => {
                refusal(format!("permission denied; ask the server's owner to give {} {needed}", self.server.user))
            }
            (_, Some(Ending::Silent)) => Error::transient(format!(
                "the server stopped answering for {:?}; if it is only slow, raise `timeout`",
                self.server.timeout
            )),
            (_, Some(Ending::Closed)) => {
                Error::transient("the connection was lost; if this goes on, see the server's log")
            }
            _ if action == Action::Write => {
                refusal(format!("the server said \"{error}\"; check its free space and quota"))
            }
            _ => refusal(format!("the server said \"{error}\"; its log may tell why")),
        };
        failed(problem.context(format_args!("cannot {verb} {}/{path}", self.server)))
    }

    /// Returns what is at `path`, or at the end of a link there.
    pub async fn stat(&self, path: &Path) -> Result<FileAttributes> {
        Ok(self.call(Action::Find, path, self.sftp.stat(absolute(path))).await?.attrs)
    }

    /// Returns what is at `path`, without following a link.
    pub async fn lstat(&self, path: &Path) -> Result<FileAttributes> {
        Ok(self.call(Action::Find, path, self.sftp.lstat(absolute(path))).await?.attrs)
    }
}

pub fn status(error: &SftpError) -> Option<StatusCode> {
    if let SftpError::Status(status) = error { Some(status.status_code) } else { None }
}

/// Describes a file, or gives `NotFound` for a folder, a pipe or a device. Some servers give a file no type at all.
pub fn file_meta(path: &Path, attributes: &FileAttributes) -> Result<ObjectMeta> {
    const TYPE_BITS: u32 = 0o170_000;
    if attributes.file_type() != FileType::File && attributes.permissions.unwrap_or(0) & TYPE_BITS != 0 {
        return Err(objects::missing(path));
    }
    let no_size = || failed(Error::file(format!("the server gives no size for /{path}, so it cannot be read safely")));
    let size = attributes.size.ok_or_else(no_size)?;
    Ok(objects::meta(path.clone(), size, i64::from(attributes.mtime.unwrap_or(0)) * 1000))
}
