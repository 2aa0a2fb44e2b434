//! Spools are temporary files, for what must be read out of order or twice.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use landfall_core::{Error, Result, spool_error};
use tempfile::SpooledTempFile;

/// A spool stays in memory up to this size.
const MEMORY_BYTES: usize = 512 << 10;

/// A file that has no name, and so never outlives the process. A failure to read or write it is transient, and comes
/// out of [`Error::from_read`] as such.
pub(crate) struct Spool {
    file: SpooledTempFile,
    folder: PathBuf,
}

impl Spool {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { file: tempfile::spooled_tempfile_in(MEMORY_BYTES, folder), folder: folder.to_owned() }
    }

    /// Turns from writing a spool to reading it from its start, through a buffer of the same size.
    pub(crate) fn reread(written: BufWriter<Self>) -> Result<BufReader<Self>> {
        let buffer_bytes = written.capacity();
        let mut spool = written.into_inner().map_err(|error| Error::from_read(error.into_error()))?;
        spool.restart()?;
        Ok(BufReader::with_capacity(buffer_bytes, spool))
    }

    pub(crate) fn into_file(self) -> Result<File> {
        self.file.into_file().map_err(|error| spool_error(&self.folder, error))
    }

    pub(crate) fn restart(&mut self) -> Result<()> {
        self.file.rewind().map_err(|error| spool_error(&self.folder, error))
    }
}

/// Writes the numbers that head an entry of a spool, such as the length of its text.
pub(crate) fn write_numbers<const N: usize>(spool: &mut impl Write, numbers: [u64; N]) -> io::Result<()> {
    spool.write_all(numbers.map(u64::to_le_bytes).as_flattened())
}

/// Reads what [`write_numbers`] wrote.
pub(crate) fn read_numbers<const N: usize>(spool: &mut impl Read) -> io::Result<[u64; N]> {
    let mut numbers = [[0; 8]; N];
    spool.read_exact(numbers.as_flattened_mut())?;
    Ok(numbers.map(u64::from_le_bytes))
}

/// Reads the numbers that head the next entry, or gives `None` at the end of the spool.
pub(crate) fn next_numbers<const N: usize>(spool: &mut impl BufRead) -> io::Result<Option<[u64; N]>> {
    if spool.fill_buf()?.is_empty() { Ok(None) } else { read_numbers(spool).map(Some) }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.file.read(buffer).map_err(|error| spool_error(&self.folder, error))?)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.file.write(bytes).map_err(|error| spool_error(&self.folder, error))?)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Spool {
    // A seek fails only for an impossible offset, which is the fault of the file that gave it.
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// Lets a stream be read again from its start, by spooling as much of it as the early passes take.
pub(crate) struct Replay<R> {
    /// The stream is buffered, because a transcoder needs room for a whole character.
    stream: BufReader<R>,
    spool: Spool,
    is_recording: bool,
}

impl<R: Read> Replay<R> {
    pub(crate) fn new(stream: R, folder: &Path) -> Self {
        Self { stream: BufReader::new(stream), spool: Spool::new(folder), is_recording: true }
    }

    /// Begins a pass that another will follow.
    pub(crate) fn early_pass(&mut self) -> Result<&mut Self> {
        self.spool.restart().map(|()| self)
    }

    pub(crate) fn last_pass(&mut self) -> Result<&mut Self> {
        self.is_recording = false;
        self.early_pass()
    }

    pub(crate) fn stream(&self) -> &R {
        self.stream.get_ref()
    }
}

impl<R: Read> Read for Replay<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = self.spool.read(buffer)?;
        if count == 0 {
            count = self.stream.read(buffer)?;
            if self.is_recording {
                self.spool.write_all(&buffer[..count])?;
            }
        }
        Ok(count)
    }
}
