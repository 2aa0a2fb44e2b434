//! Hands the members of an archive from the thread that walks it to the one that decodes them.
//!
//! The archive libraries lend out a member's reader, while a format must own its input. On a thread of its own the walk
//! can keep what it has borrowed, and it decompresses beside the parsing. The channel keeps it a few chunks ahead.

use std::{
    io::{self, Cursor, Read},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
};

use landfall_core::{Error, Result};

use super::{Unwrapper, names};

const CHUNK_BYTES: u64 = 128 << 10;
const EVENTS_AHEAD: usize = 8;

/// A file in an archive.
pub(super) struct Member {
    /// The path runs through all the archives around the member.
    pub(super) path: String,
    pub(super) size: u64,
    /// The member is wanted. One that is not is read only in case it is an archive with chosen members.
    pub(super) is_chosen: bool,
}

pub(super) enum Entry {
    Member(Member),
    /// The file at this path is not chosen.
    LeftOut(String),
    /// The file at this path could well be data, and only `scan.exclude` keeps it from being chosen.
    Excluded(String),
    /// The link at this path would have been chosen if it were a file.
    Link(String),
}

enum Event {
    Entry(Entry),
    /// These are the next bytes of the latest member. A short chunk is its last.
    Chunk(Vec<u8>),
    End(Result<()>),
}

/// The end of the channel at which the walking thread sends members.
pub(super) struct MemberSender {
    pub(super) unwrapper: Unwrapper,
    events: SyncSender<Event>,
}

impl MemberSender {
    /// Decides what becomes of the file of `size` bytes that is stored as `name`.
    pub(super) fn judge(&self, name: &str, size: u64) -> Result<Entry> {
        let name = names::tidy(name)?;
        let choice = &self.unwrapper.wrappers.choice;
        let path = self.unwrapper.member.as_ref().map_or_else(|| name.clone(), |outer| format!("{outer}!/{name}"));
        let is_chosen = self.unwrapper.is_chosen || choice.matches(&name) || choice.matches(&path);
        if is_chosen && choice.excludes(&name) && !names::is_auxiliary(&name) {
            return Ok(Entry::Excluded(path));
        }
        if choice.excludes(&name) || !is_chosen && !names::is_named_as_archive(&name) {
            return Ok(Entry::LeftOut(path));
        }
        Ok(Entry::Member(Member { path, size, is_chosen }))
    }

    /// Announces a file, and returns whether [`Self::send_member`] is to follow.
    pub(super) fn offer(&self, name: &str, size: u64) -> Result<bool> {
        let entry = self.judge(name, size)?;
        let is_wanted = matches!(entry, Entry::Member(_));
        self.send(Event::Entry(entry)).map(|()| is_wanted)
    }

    pub(super) fn pass_link(&self, name: &str) -> Result<()> {
        match self.judge(name, 0)? {
            Entry::Member(Member { path, is_chosen: true, .. }) => self.send(Event::Entry(Entry::Link(path))),
            _ => Ok(()),
        }
    }

    /// Sends all of a member of about `size` bytes.
    pub(super) fn send_member(&self, mut member: impl Read, size: u64) -> io::Result<()> {
        loop {
            let mut chunk = Vec::with_capacity(size.min(CHUNK_BYTES) as usize);
            let count = member.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            self.send(Event::Chunk(chunk))?;
            if (count as u64) < CHUNK_BYTES {
                return Ok(());
            }
        }
    }

    /// Fails once nobody reads any more, so that `?` ends the walk.
    fn send(&self, event: Event) -> Result<()> {
        self.events.send(event).map_err(|_| Error::transient("nobody reads the archive any more"))
    }
}

#[derive(Clone)]
struct Events(Arc<Mutex<Receiver<Event>>>);

impl Events {
    fn receive(&self) -> Event {
        let panicked = |_| Event::End(Err(Error::file("the archive is damaged, or has set off a bug in its reader")));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).recv().unwrap_or_else(panicked)
    }
}

/// The end of the channel at which the decoder receives members.
pub(crate) struct MemberReceiver {
    pub(super) unwrapper: Unwrapper,
    events: Events,
}

impl MemberReceiver {
    /// Runs `walk` on a new thread. It must read its archive to the end before it succeeds.
    pub(super) fn start(
        unwrapper: Unwrapper,
        walk: impl FnOnce(&MemberSender) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (sender, receiver) = sync_channel(EVENTS_AHEAD);
        let sender = MemberSender { unwrapper: unwrapper.clone(), events: sender };
        let thread = thread::Builder::new().name("archive".into());
        thread.spawn(move || sender.send(Event::End(walk(&sender)))).map_err(Error::transient)?;
        Ok(Self { unwrapper, events: Events(Arc::new(Mutex::new(receiver))) })
    }

    /// Receives the next entry, passing over whatever is left of the last member.
    pub(super) fn next_entry(&self) -> Result<Option<Entry>> {
        loop {
            match self.events.receive() {
                Event::Entry(entry) => return Ok(Some(entry)),
                Event::Chunk(_) => {}
                Event::End(outcome) => return outcome.map(|()| None),
            }
        }
    }

    /// Returns the bytes of the member that [`Self::next_entry`] has just given.
    pub(super) fn reader(&self) -> Box<dyn Read + Send> {
        Box::new(MemberReader { events: self.events.clone(), chunk: Cursor::default(), is_last: false })
    }
}

struct MemberReader {
    events: Events,
    chunk: Cursor<Vec<u8>>,
    is_last: bool,
}

impl Read for MemberReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 && !self.is_last {
            let chunk = match self.events.receive() {
                Event::Chunk(chunk) => chunk,
                Event::End(Err(error)) => return Err(error.into()),
                Event::Entry(_) | Event::End(Ok(())) => return Err(io::ErrorKind::UnexpectedEof.into()),
            };
            self.is_last = (chunk.len() as u64) < CHUNK_BYTES;
            self.chunk = Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}
