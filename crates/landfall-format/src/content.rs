//! Wraps a stream so that its first bytes can be looked at before it is read.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::Path,
};

use landfall_core::{Error, Result};

use crate::spool::Spool;

/// This is enough for the signature of any wrapper, and for a few lines of text before OpenPGP armour.
const HEAD_BYTES: usize = 1024;

pub(crate) struct Content {
    head: io::Cursor<Vec<u8>>,
    rest: Rest,
    read_bytes: u64,
}

struct Rest {
    origin: Origin,
    /// The reader's end or error is remembered. A reader does work at its end and may be unusable after an error, so it
    /// is not asked again after either.
    outcome: Option<Result<()>>,
}

enum Origin {
    Stream(Box<dyn Read + Send>),
    Spool(Spool),
}

impl Content {
    pub(crate) fn new(stream: Box<dyn Read + Send>) -> Result<Self> {
        Self::starting(Origin::Stream(stream))
    }

    pub(crate) fn of_spool(mut spool: Spool) -> Result<Self> {
        spool.restart()?;
        Self::starting(Origin::Spool(spool))
    }

    fn starting(origin: Origin) -> Result<Self> {
        let head = io::Cursor::new(Vec::with_capacity(HEAD_BYTES));
        let mut content = Self { head, rest: Rest { origin, outcome: None }, read_bytes: 0 };
        content.look_ahead(HEAD_BYTES).map(|()| content)
    }

    /// Lengthens the head to `bytes`, unless the content is shorter. Nothing may have been read yet.
    pub(crate) fn look_ahead(&mut self, bytes: usize) -> Result<()> {
        let head = self.head.get_mut();
        let missing = bytes.saturating_sub(head.len()) as u64;
        self.rest.by_ref().take(missing).read_to_end(head).map(drop).map_err(Error::from_read)
    }

    pub(crate) fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub(crate) fn read_bytes(&self) -> u64 {
        self.read_bytes
    }

    /// Returns the error that reading has met with, whatever a library has made of it since.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.rest.outcome.clone()?.err()
    }

    /// Gives all of the content as a spool. Nothing may have been read yet.
    pub(crate) fn into_spool(mut self, folder: &Path) -> Result<Spool> {
        let mut spool = if let Origin::Spool(spool) = self.rest.origin {
            spool
        } else {
            let mut spool = Spool::new(folder);
            let mut buffer = vec![0; 128 << 10];
            while let count @ 1.. = self.read(&mut buffer).map_err(Error::from_read)? {
                spool.write_all(&buffer[..count]).map_err(Error::from_read)?;
            }
            spool
        };
        spool.restart().map(|()| spool)
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.head.read(buffer)? {
            0 if !buffer.is_empty() => self.rest.read(buffer)?,
            count => count,
        };
        self.read_bytes += count as u64;
        Ok(count)
    }
}

impl Read for Rest {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(outcome) = self.outcome.clone() {
                return Ok(outcome.map(|()| 0)?);
            }
            let read = match &mut self.origin {
                Origin::Stream(stream) => stream.read(buffer),
                Origin::Spool(spool) => spool.read(buffer),
            };
            match read {
                Ok(0) => self.outcome = Some(Ok(())),
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.outcome = Some(Err(Error::from_read(error))),
            }
        }
    }
}
