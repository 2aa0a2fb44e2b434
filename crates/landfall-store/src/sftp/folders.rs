//! Listing, making and removing folders, and renaming within them.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use object_store::{ListResult, ObjectMeta, Result, path::Path};
use russh_sftp::{
    client::error::Error as SftpError,
    protocol::{FileAttributes, FileType, Packet, StatusCode},
};

use super::{
    file::RemoteFile,
    session::{Action, Answer, POSIX_RENAME, Session, file_meta, status},
};
use crate::{
    file_server::objects::{self, absolute, entry_path, found},
    remote::Links,
};

const REQUESTS_IN_FLIGHT: usize = 32;

async fn entries(session: &Arc<Session>, folder: &Path) -> Result<Vec<(Path, FileAttributes)>> {
    let opened = RemoteFile::open(session.clone(), folder, Action::List).await?;
    let mut entries = Vec::new();
    loop {
        let requests: Vec<_> =
            (0..session.pages_at_once).map(|_| session.ask(session.sftp.readdir(&opened.handle))).collect();
        // Requests need not reach the server in the order in which they were made, so a page may follow the end.
        let mut has_ended = false;
        for answer in join_all(requests).await {
            let page = match answer {
                Ok(page) => page.files,
                Err(error) if status(&error) == Some(StatusCode::Eof) => Vec::new(),
                Err(error) => return Err(session.explain(Action::List, folder, &error)),
            };
            has_ended |= page.is_empty();
            let named = page.into_iter().filter(|entry| entry.filename != "." && entry.filename != "..");
            entries.extend(named.filter_map(|entry| Some((entry_path(folder, &entry.filename)?, entry.attrs))));
        }
        if has_ended {
            return Ok(entries);
        }
    }
}

/// A link to a file is that file, and a link to a folder is left out. Both are among the listing's [`Links`].
pub async fn list(session: Arc<Session>, folder: &Path) -> Result<ListResult> {
    let mut folders = Vec::new();
    let mut files = Vec::new();
    let mut lookups = Vec::new();
    let mut links = Vec::new();
    let mut garbled = HashSet::new();
    for (path, mut attributes) in entries(&session, folder).await? {
        if attributes.permissions.is_none() {
            attributes = found(session.lstat(&path).await)?.unwrap_or(attributes);
        }
        // The library has replaced the stray bytes of a name, which may thereby have become that of another file.
        if path.filename().is_some_and(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            match found(session.lstat(&path).await)? {
                Some(named) if garbled.insert(path.clone()) => attributes = named,
                _ => {
                    tracing::warn!("a file shown as /{path} is left out, as its name is not UTF-8; rename it");
                    continue;
                }
            }
        }
        if attributes.file_type() == FileType::Symlink {
            links.push(path.clone());
        }
        match attributes.file_type() {
            FileType::Dir => folders.push(path),
            kind if kind == FileType::Symlink || attributes.size.is_none() => lookups.push(follow(&session, path)),
            _ => files.extend(found(file_meta(&path, &attributes))?),
        }
    }
    let followed: Vec<_> = stream::iter(lookups).buffered(REQUESTS_IN_FLIGHT).try_collect().await?;
    files.extend(followed.into_iter().flatten());
    let mut listing = objects::listing(folders, files);
    listing.extensions.insert(Links(links));
    Ok(listing)
}

pub async fn is_link(session: &Session, path: &Path) -> Result<bool> {
    Ok(unless_refused(session, session.lstat(path).await)?.is_some_and(|it| it.file_type() == FileType::Symlink))
}

/// Gives nothing if the server does not resolve the path, or only tidies its spelling and leaves a link as it is.
pub async fn resolve(session: &Session, path: &Path) -> Result<Option<Path>> {
    let answer = session.call(Action::Find, path, session.sftp.realpath(absolute(path))).await;
    let name = unless_refused(session, answer)?.and_then(|names| names.files.into_iter().next());
    match name.and_then(|name| Path::parse(name.filename).ok()) {
        Some(resolved) if !is_link(session, &resolved).await? => Ok(Some(resolved)),
        _ => Ok(None),
    }
}

/// Gives `None` in place of the server's refusal. A lost session is still an error.
fn unless_refused<T>(session: &Session, answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(_) if session.ending().is_none() => Ok(None),
        answer => answer.map(Some),
    }
}

async fn follow(session: &Session, link: Path) -> Result<Option<ObjectMeta>> {
    match found(session.stat(&link).await.and_then(|attributes| file_meta(&link, &attributes))) {
        Err(error) if session.ending().is_none() => {
            tracing::warn!("/{link} is left out: {error}");
            Ok(None)
        }
        other => other,
    }
}

pub async fn make_parents(session: &Session, path: &Path) -> Result<()> {
    let mut absent = Vec::new();
    for folder in std::iter::successors(path.parent(), Path::parent).take_while(|folder| !folder.is_root()) {
        if found(session.stat(&folder).await)?.is_some() {
            break;
        }
        absent.push(folder);
    }
    while let Some(folder) = absent.pop() {
        let request = session.sftp.mkdir(absolute(&folder), FileAttributes::empty());
        // Another writer may have made it meanwhile.
        if let Err(error) = session.call(Action::Write, &folder, request).await
            && session.stat(&folder).await.is_err()
        {
            return Err(error);
        }
    }
    Ok(())
}

pub async fn remove_file(session: &Session, path: Path) -> Result<()> {
    session.call(Action::Remove, &path, session.sftp.remove(absolute(&path))).await.map(drop)
}

pub async fn remove_empty(session: &Session, folder: &Path) -> Result<()> {
    session.call(Action::Remove, folder, session.sftp.rmdir(absolute(folder))).await.map(drop)
}

/// Removes links, and never what they lead to.
pub async fn remove_tree(session: Arc<Session>, root: &Path) -> Result<()> {
    match found(session.lstat(root).await)? {
        None => return Ok(()),
        Some(attributes) if attributes.file_type() == FileType::Symlink => {
            return remove_file(&session, root.clone()).await;
        }
        Some(_) => {}
    }
    let mut pending = vec![root.clone()];
    let mut emptied = Vec::new();
    while let Some(folder) = pending.pop() {
        let mut removals = Vec::new();
        for (path, attributes) in found(entries(&session, &folder).await)?.unwrap_or_default() {
            match attributes.file_type() {
                FileType::Dir => pending.push(path),
                _ => removals.push(remove_file(&session, path)),
            }
        }
        let mut removals = stream::iter(removals).buffered(REQUESTS_IN_FLIGHT);
        while let Some(removed) = removals.next().await {
            found(removed)?;
        }
        emptied.push(folder);
    }
    while let Some(folder) = emptied.pop() {
        found(remove_empty(&session, &folder).await)?;
    }
    Ok(())
}

/// The folder of `to` must exist.
pub async fn rename(session: &Session, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
    if overwrite && session.can_posix_rename {
        return session.call(Action::Rename, from, posix_rename(session, from, to)).await;
    }
    // The protocol's rename refuses a name that is taken, but some servers overwrite all the same.
    if !overwrite && found(session.lstat(to).await)?.is_some() {
        return Err(objects::occupied(to));
    }
    let plain_rename = || session.call(Action::Rename, from, session.sftp.rename(absolute(from), absolute(to)));
    let Err(error) = plain_rename().await else { return Ok(()) };
    // It has no status for a taken name, so only a look can tell.
    if session.lstat(to).await.is_err() || session.lstat(from).await.is_err() {
        return Err(error);
    }
    if !overwrite || from == to {
        return Err(objects::occupied(to));
    }
    remove_file(session, to.clone()).await?;
    plain_rename().await.map(drop)
}

async fn posix_rename(session: &Session, from: &Path, to: &Path) -> Answer<()> {
    let mut names = Vec::new();
    for name in [absolute(from), absolute(to)] {
        names.extend((name.len() as u32).to_be_bytes());
        names.extend(name.into_bytes());
    }
    match session.sftp.extended(POSIX_RENAME, names).await? {
        Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
        Packet::Status(status) => Err(status.into()),
        _ => Err(SftpError::UnexpectedPacket),
    }
}
