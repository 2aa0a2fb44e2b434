//! Reads the text of a part back, a range at a time.

use std::{
    io::{self, BufRead, BufReader, Read},
    slice,
};

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use landfall_core::{Error, Result};
use tokio::runtime::Handle;

use crate::folder::StoredPart;

const RANGE_BYTES: u64 = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// Keeps a damaged part from being taken for one record.
const RECORD_BYTES_MAX: usize = 1 << 30;

/// The records of a part. They are opened on the runtime, and read where blocking is allowed.
pub struct Records {
    pub part: StoredPart,
    /// The reader is made at the first read, since a gzip decoder reads as soon as it exists.
    text: Option<BufReader<Box<dyn Read + Send>>>,
    runtime: Handle,
}

impl Records {
    pub fn new(part: &StoredPart) -> Self {
        Self { part: part.clone(), text: None, runtime: Handle::current() }
    }

    fn read<T>(&mut self, read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>) -> Result<T> {
        let text = self.text.get_or_insert_with(|| {
            let bytes = Ranges { part: self.part.clone(), runtime: self.runtime.clone(), at: 0, held: Bytes::new() };
            // By the name, since `compression` may have been another when the part was written.
            let text: Box<dyn Read + Send> =
                if self.part.name.ends_with(".gz") { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
            BufReader::with_capacity(BUFFER_BYTES, text)
        });
        read(text).map_err(|error| error.downcast::<Error>().unwrap_or_else(|error| self.part.damaged(error)))
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        self.read(|text| Ok(text.fill_buf()?.is_empty()))
    }

    /// Appends the next line, with its end, and returns it.
    pub fn read_line<'a>(&mut self, record: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let start = record.len();
        let room = RECORD_BYTES_MAX.saturating_sub(record.len());
        self.read(|text| text.take(room as u64).read_until(b'\n', record))?;
        let line = &record[start..];
        if line.ends_with(b"\n") { Ok(line) } else { Err(self.part.damaged("a record has no end")) }
    }
}

struct Ranges {
    part: StoredPart,
    runtime: Handle,
    at: u64,
    held: Bytes,
}

impl Read for Ranges {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() && self.at < self.part.size {
            let range = self.at..self.part.size.min(self.at + RANGE_BYTES);
            self.held = self.runtime.block_on(self.part.read(slice::from_ref(&range)))?.pop().unwrap_or_default();
            if self.held.len() as u64 != range.end - range.start {
                return Err(Error::transient(format!("the part {} changed while it was read", self.part.path())).into());
            }
            self.at = range.end;
        }
        (&mut self.held).reader().read(out)
    }
}
