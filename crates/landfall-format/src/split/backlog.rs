//! Holds a file's records in spools until all that stands around them is known.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use landfall_core::{Error, Result, spool_error};

use super::parts::{Parts, Wrapping};
use crate::spool::{self, Spool};

/// This event marks a container that opens. Any event but this and [`CLOSE`] is a record, of the path with that index.
const OPEN: u8 = u8::MAX;
const CLOSE: u8 = u8::MAX - 1;
const BUFFER_BYTES: usize = 64 << 10;
/// Containers are read out of order, and each seek throws the buffer away.
const SEEKING_BUFFER_BYTES: usize = 512;

pub(super) struct Backlog {
    folder: PathBuf,
    events: BufWriter<Spool>,
    /// This spool has the containers in the order in which they closed.
    wrappings: BufWriter<Spool>,
    wrappings_bytes: u64,
    /// This file has the offset of each container in `wrappings`, in the order in which they opened.
    offsets: File,
    opened: u64,
    /// Each container that is still open has its index in `offsets` here.
    open: Vec<u64>,
}

impl Backlog {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.into(),
            events: BufWriter::with_capacity(BUFFER_BYTES, Spool::new(folder)),
            wrappings: BufWriter::with_capacity(BUFFER_BYTES, Spool::new(folder)),
            wrappings_bytes: 0,
            offsets: Spool::new(folder).into_file()?,
            opened: 0,
            open: Vec::new(),
        })
    }

    pub fn open(&mut self) -> Result<()> {
        self.open.push(self.opened);
        self.opened += 1;
        self.events.write_all(&[OPEN]).map_err(Error::from_read)
    }

    pub fn record(&mut self, path: usize, text: &[u8]) -> Result<()> {
        self.events.write_all(&[path as u8]).map_err(Error::from_read)?;
        write_sized(&mut self.events, text).map(drop).map_err(Error::from_read)
    }

    pub fn close(&mut self, wrapping: &Wrapping) -> Result<()> {
        let index = self.open.pop().ok_or_else(|| Error::file("a container closes that was never opened"))?;
        let noted = self.offsets.write_all_at(&self.wrappings_bytes.to_le_bytes(), 8 * index);
        noted.map_err(|error| spool_error(&self.folder, error))?;
        self.wrappings_bytes += write_wrapping(&mut self.wrappings, wrapping).map_err(Error::from_read)?;
        self.events.write_all(&[CLOSE]).map_err(Error::from_read)
    }

    /// Gives `parts` each record, inside the containers that it had.
    pub fn replay(self, parts: &mut Parts<'_>) -> Result<()> {
        let mut events = Spool::reread(self.events)?;
        let mut wrappings = BufReader::with_capacity(SEEKING_BUFFER_BYTES, Spool::reread(self.wrappings)?.into_inner());
        let mut offsets = BufReader::new(self.offsets);
        let mut record = Vec::new();
        let mut replay = || -> io::Result<()> {
            while let Some(&event) = events.fill_buf()?.first() {
                events.consume(1);
                match event {
                    OPEN => {
                        let [offset] = spool::read_numbers(&mut offsets)?;
                        wrappings.seek(io::SeekFrom::Start(offset))?;
                        parts.around.push(Rc::new(read_wrapping(&mut wrappings)?));
                    }
                    CLOSE => drop(parts.around.pop()),
                    path => {
                        read_sized(&mut events, &mut record)?;
                        parts.add(path.into(), &record)?;
                    }
                }
            }
            Ok(())
        };
        replay().map_err(|error| error.downcast().unwrap_or_else(|error| spool_error(&self.folder, error)))
    }
}

/// Writes `bytes` after their length, and returns how many bytes that took.
fn write_sized(out: &mut impl Write, bytes: &[u8]) -> io::Result<u64> {
    spool::write_numbers(out, [bytes.len() as u64])?;
    out.write_all(bytes)?;
    Ok(8 + bytes.len() as u64)
}

fn read_sized(input: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<()> {
    let [length] = spool::read_numbers(input)?;
    bytes.resize(length as usize, 0);
    input.read_exact(bytes)
}

/// Writes a container, and returns how many bytes that took.
fn write_wrapping(out: &mut impl Write, wrapping: &Wrapping) -> io::Result<u64> {
    spool::write_numbers(out, [wrapping.ends.len() as u64])?;
    let mut written = 8 + write_sized(out, &wrapping.separator)?;
    for end in wrapping.ends.iter().flatten() {
        written += write_sized(out, end)?;
    }
    Ok(written)
}

fn read_wrapping(input: &mut impl Read) -> io::Result<Wrapping> {
    let [count] = spool::read_numbers(input)?;
    let mut next = || {
        let mut bytes = Vec::new();
        read_sized(input, &mut bytes).map(|()| bytes)
    };
    let separator = next()?;
    let ends = (0..count).map(|_| Ok([next()?, next()?])).collect::<io::Result<_>>()?;
    Ok(Wrapping { separator, ends })
}
