//! Reads a stream through a decompressor or decrypter, and tells damaged data from a failure of the stream itself.

use std::{
    fmt,
    io::{self, BufRead, ErrorKind, Read},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use landfall_core::{Error, Result};

use super::budget::Budget;
use crate::content::Content;

/// The bytes of a wrapper. A library reads them through one clone, and another sees what became of that.
#[derive(Clone)]
pub(super) struct Wrapped(Arc<Mutex<Content>>);

impl Wrapped {
    pub(super) fn new(content: Content) -> Self {
        Self(Arc::new(Mutex::new(content)))
    }

    /// Puts an error from underneath in the place of `outcome`, so that a lost connection is never taken for damage.
    pub(super) fn overrule<T>(&self, outcome: Result<T>) -> Result<T> {
        self.content().failure().map_or(outcome, Err)
    }

    /// Returns the content that `reader` makes of these bytes. `name` is that of the wrapper.
    pub(super) fn read_through(
        self,
        name: &'static str,
        reader: impl Read + Send + 'static,
        budget: &Arc<Budget>,
    ) -> Result<Content> {
        Content::new(Box::new(Layer { name, reader, wrapped: self, budget: Arc::clone(budget), taken_bytes: 0 }))
    }

    fn content(&self) -> MutexGuard<'_, Content> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Wrapped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.content().read(buffer)
    }
}

impl fmt::Debug for Wrapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Wrapped")
    }
}

struct Layer<R> {
    name: &'static str,
    reader: R,
    wrapped: Wrapped,
    budget: Arc<Budget>,
    /// This much of `wrapped` had been read by the end of the last read.
    taken_bytes: u64,
}

impl<R: Read> Read for Layer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.wrapped.overrule(self.reader.read(buffer).map_err(|error| explain(self.name, error)))?;
        self.budget.expand(self.name, count as u64)?;
        let taken_bytes = self.wrapped.content().read_bytes();
        self.budget.watch(taken_bytes - self.taken_bytes, count as u64)?;
        self.taken_bytes = taken_bytes;
        Ok(count)
    }
}

/// Tells whether a byte is white space, or the Ctrl-Z or NUL with which some systems end a file or fill its last block.
pub(super) fn is_filler(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, 0 | 0x1A)
}

pub(super) fn is_only_filler(rest: impl BufRead) -> io::Result<bool> {
    let other = rest.bytes().find(|byte| !byte.as_ref().is_ok_and(|byte| is_filler(*byte)));
    Ok(other.transpose()?.is_none())
}

/// Words an error of the library for the wrapper called `name`. One of our own passes as it is.
pub(super) fn explain(name: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::file(format!("the {name} data is cut short; have the file sent again")),
        _ => damaged(name, error),
    })
}

pub(super) fn damaged(name: &str, detail: impl fmt::Display) -> Error {
    // Libraries may add a dump of the bytes that they could not parse.
    let detail: String = detail.to_string().chars().take_while(|c| !matches!(c, '{' | '[' | '\n')).take(100).collect();
    Error::file(format!("the {name} data is damaged or cut short ({}); have the file sent again", detail.trim_end()))
}
