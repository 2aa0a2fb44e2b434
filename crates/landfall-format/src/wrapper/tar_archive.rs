//! Reads the members of a TAR archive as it streams by.

use std::{
    cell::Cell,
    io::{self, ErrorKind, Read},
};

use landfall_core::{Error, Result};
use tar::{Archive, Entry, EntryType};

use super::{channel::MemberSender, layer::explain, names};
use crate::content::Content;

const BLOCK_BYTES: u64 = 512;
/// Two blocks of zeros end an archive.
const END_MARK_BYTES: u64 = 2 * BLOCK_BYTES;
/// At most this much can stand between two members. The library holds long names and extended headers in memory.
const GAP_BYTES_MAX: u64 = 16 << 20;

pub(super) fn recognise(name: &str, head: &[u8]) -> bool {
    let has_mark = head.get(257..).is_some_and(|rest| rest.starts_with(b"ustar\0") || rest.starts_with(b"ustar  \0"));
    // The oldest kind has no mark, nor has an archive that is empty or ends early. They start with a padded name.
    let mut padding = head.iter().take(100).skip_while(|byte| **byte != 0).peekable();
    has_mark || names::is_named_as(names::TAR_EXTENSIONS, name) && padding.peek().is_some() && padding.all(|b| *b == 0)
}

pub(super) fn walk(content: Content, sender: &MemberSender) -> Result<()> {
    let length_min = Cell::new(END_MARK_BYTES);
    let mut archive = Archive::new(Bounded { content, position: 0, length_min: &length_min });
    // Without this, the library would stop, with no error, at the end of the first of several archives that were
    // joined.
    archive.set_ignore_zeros(true);
    let walked = archive.entries().and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let entry = entry?;
            let end = entry.raw_file_position().saturating_add(entry.size());
            length_min.set(end.div_ceil(BLOCK_BYTES).saturating_mul(BLOCK_BYTES).saturating_add(END_MARK_BYTES));
            visit(entry, sender)
        })
    });
    walked.map_err(|error| explain("TAR", error))
}

fn visit(mut entry: Entry<'_, impl Read>, sender: &MemberSender) -> io::Result<()> {
    let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    let size = entry.size();
    match entry.header().entry_type() {
        EntryType::Link | EntryType::Symlink => Ok(sender.pass_link(&name)?),
        // The oldest kind marks a folder only by its name.
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse if !name.ends_with('/') => {
            if is_sparse(&mut entry)? {
                let problem = Error::file("it is stored as a sparse file; make the archive without --sparse");
                return Err(problem.context(names::tidy(&name)?).into());
            }
            sender.unwrapper.budget.count_members(1)?;
            if sender.offer(&name, size)? { sender.send_member(entry, size) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// The library would give a PAX sparse file's map of holes as its content.
fn is_sparse(entry: &mut Entry<'_, impl Read>) -> io::Result<bool> {
    let is_gnu_sparse = entry.header().entry_type().is_gnu_sparse();
    let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(is_gnu_sparse || extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")))
}

/// Holds an archive to the length that its headers call for. The library takes any end of input for the end of a
/// member, or of the archive.
struct Bounded<'a> {
    content: Content,
    position: u64,
    length_min: &'a Cell<u64>,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.position += count as u64;
        if count == 0 && !buffer.is_empty() && self.position < self.length_min.get() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if self.position.saturating_sub(self.length_min.get()) > GAP_BYTES_MAX {
            return Err(io::Error::other("a header is far too long"));
        }
        Ok(count)
    }
}
