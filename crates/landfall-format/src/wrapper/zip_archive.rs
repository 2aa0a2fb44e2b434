//! Reads a ZIP archive from a spool, since only the directory at its end says for sure what it holds.
//!
//! The directory is gone through an entry at a time. The library's `ZipArchive` would hold all of it in memory before
//! any limit applies, and would hide all but one of the members that share a name.

use std::io::{self, Read, Seek};

use landfall_core::{Error, Result};
use zip::{
    ZipReadOptions,
    read::{Config, ZipFileEntry},
    result::ZipError,
    unstable::read::ZipIterable,
};

use super::{
    budget::Budget,
    channel::{Entry, MemberSender},
    layer::{damaged, explain},
    names,
    package::{CONTENT_TYPES, Clues, MEDIA_TYPE},
};
use crate::spool::Spool;

const MEMBER_MARK: &[u8] = b"PK\x03\x04";
const LISTING_MARK: &[u8] = b"PK\x01\x02";
/// These marks start a file with members, with none, in several volumes, and in what turned out to be one volume.
const MARKS: [&[u8]; 4] = [MEMBER_MARK, b"PK\x05\x06", b"PK\x07\x08", b"PK00PK\x03\x04"];
/// This is more than the records that close a ZIP can take, with their comment.
const TRAILER_BYTES_MAX: u64 = 128 << 10;

pub(super) fn recognise(head: &[u8]) -> bool {
    MARKS.iter().any(|mark| head.starts_with(mark))
}

/// Checks a ZIP's directory, and returns the extension of the workbook that it is, or `None` for an archive.
pub(super) fn examine(spool: &mut Spool, budget: &Budget) -> Result<Option<&'static str>> {
    let mut clues = Clues::default();
    let mut start = u64::MAX;
    let mut bytes = 0u64;
    let mut directory_end = 0;
    let mut files = 0;
    for_each_entry(spool, |name, entry, spool| {
        files += u64::from(entry.is_file());
        budget.allow_members(files)?;
        start = start.min(entry.header_start());
        bytes = bytes.saturating_add(entry.size());
        directory_end = spool.stream_position().map_err(Error::transient)?;
        clues.add(name);
        if name == MEDIA_TYPE && !entry.encrypted() && clues.media_type.is_empty() {
            let member = entry.with_reader(spool, ZipReadOptions::new()).map_err(refusal)?;
            member.take(100).read_to_end(&mut clues.media_type).map_err(|error| explain("ZIP", error))?;
        }
        Ok(())
    })?;
    // The library settles for the last directory that it finds. In a file that is cut short, or joined from several,
    // that is the directory of some other ZIP within it. And some writers count members only up to 65,535.
    let mut trailer = Vec::new();
    spool.seek(io::SeekFrom::Start(directory_end)).map_err(Error::transient)?;
    spool.take(TRAILER_BYTES_MAX).read_to_end(&mut trailer).map_err(Error::transient)?;
    let is_unlisted = |mark| memchr::memmem::find(&trailer, mark).is_some();
    if (directory_end > 0 && start > 4) || is_unlisted(MEMBER_MARK) || is_unlisted(LISTING_MARK) {
        return Err(damaged("ZIP", "its directory does not list all that it holds"));
    }
    let extension = clues.workbook_extension()?;
    match extension {
        Some(_) => budget.expand("ZIP", bytes)?,
        None => budget.count_members(files)?,
    }
    Ok(extension)
}

pub(super) fn walk(mut spool: Spool, sender: &MemberSender) -> Result<()> {
    // The library lets no member grow past its stated size, so a file past a limit is refused before any is read.
    let budget = &sender.unwrapper.budget;
    for_each_entry(&mut spool, |name, entry, _| {
        let is_read = entry.is_file() && matches!(sender.judge(name, 0)?, Entry::Member(_));
        if !is_read {
            return Ok(());
        }
        budget.expand("ZIP", entry.size())?;
        // A ZIP in an archive may have others after it, whose sizes are not known yet.
        if sender.unwrapper.member.is_some() { budget.watch(entry.compressed_size(), entry.size()) } else { Ok(()) }
    })?;
    for_each_entry(&mut spool, |name, entry, spool| match entry {
        _ if entry.is_dir() || name.eq_ignore_ascii_case(CONTENT_TYPES) => Ok(()),
        _ if entry.is_symlink() => sender.pass_link(name),
        _ if sender.offer(name, entry.size())? => send_member(entry, spool, sender),
        _ => Ok(()),
    })
}

/// Visits each entry with its tidy name, and with the spool standing just after its listing.
fn for_each_entry(
    spool: &mut Spool,
    mut visit: impl FnMut(&str, ZipFileEntry<'static>, &mut Spool) -> Result<()>,
) -> Result<()> {
    let mut directory = ZipIterable::try_new(spool, Config::default()).map_err(refusal)?;
    let files = directory.files().map_err(refusal)?;
    while let Some(entry) = files.next().transpose().map_err(refusal)? {
        let name = names::tidy(&entry.name().map_err(refusal)?)?;
        visit(&name, entry, files.reader_mut())?;
    }
    Ok(())
}

fn send_member(entry: ZipFileEntry<'static>, spool: &mut Spool, sender: &MemberSender) -> Result<()> {
    let password = sender.unwrapper.wrappers.password.as_ref().map(|password| password.expose().as_bytes());
    let size = entry.size();
    let is_encrypted = entry.encrypted();
    if is_encrypted && password.is_none() {
        return Err(Error::file("it is protected by a password; set decrypt.password"));
    }
    let member = entry.with_reader(spool, ZipReadOptions::new().password(password)).map_err(refusal)?;
    sender.send_member(member, size).map_err(|error| match error.downcast() {
        Ok(ours) => ours,
        Err(error) if error.kind() == io::ErrorKind::Unsupported => refusal(error.into()),
        // ZipCrypto's own test lets one wrong password in 256 through.
        Err(_) if is_encrypted => Error::file("decrypt.password is wrong, or the ZIP data is damaged"),
        Err(error) => explain("ZIP", error),
    })
}

fn refusal(error: ZipError) -> Error {
    let unsupported = |what| Error::file(format!("{what}; have it sent as one ZIP file with the usual compression"));
    match error {
        ZipError::InvalidPassword => Error::file("decrypt.password is wrong; set the one that the sender used"),
        ZipError::CompressionMethodNotSupported(method) => {
            unsupported(format!("ZIP compression method {method} cannot be read"))
        }
        ZipError::UnsupportedArchive(detail) => unsupported(format!("this kind of ZIP cannot be read ({detail})")),
        ZipError::InvalidArchive(detail) if detail.contains("EOCD") => {
            damaged("ZIP", "its directory is missing; a ZIP that is split into volumes cannot be read")
        }
        ZipError::InvalidArchive(detail) => damaged("ZIP", detail),
        ZipError::Io(error) => error.downcast().map_or_else(|error| explain("ZIP", error), refusal),
        other => damaged("ZIP", other),
    }
}
