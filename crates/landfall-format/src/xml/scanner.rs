//! The scanner is a window on a stream of markup. It grows to hold one token or one element, and no further than a
//! limit.

use std::io::Read;

use landfall_core::{Error, Result};
use memchr::{memchr, memchr_iter, memchr2_iter};

use super::{
    cutter::Cutter,
    markup::{self, Token},
};

const READ_BYTES_MIN: usize = 64 << 10;

/// Why there is no token or element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    Finished,
    CutShort,
    TooLong,
}

pub(super) struct Scanner<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The text that has not been consumed begins here.
    at: usize,
    has_ended: bool,
    bytes_max: usize,
    /// This is the offset of `at` from the start of the stream.
    pub(super) offset: u64,
    /// This is the number of the line that `at` is in.
    pub(super) line: u64,
    is_after_return: bool,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(reader: R, bytes_max: usize) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            at: 0,
            has_ended: false,
            bytes_max,
            offset: 0,
            line: 1,
            is_after_return: false,
        }
    }

    /// Returns the next token and its length, without passing it.
    pub(super) fn token(&mut self) -> Result<Result<(Token, usize), Halt>> {
        self.find(markup::token)
    }

    /// Returns the length of the element whose start tag is next, without passing it.
    pub(super) fn element(&mut self) -> Result<Result<usize, Halt>> {
        Ok(self.find(|text, _| Some(((), markup::element_length(text)?)))?.map(|((), length)| length))
    }

    /// Gives what [`Self::element`] does, and sooner for an element that has the cutter's name.
    pub(super) fn record(&mut self, cutter: &Cutter) -> Result<Result<usize, Halt>> {
        Ok(self.find(|text, _| Some(((), cutter.element_length(text)?)))?.map(|((), length)| length))
    }

    /// Returns what has been read and not passed.
    pub(super) fn ahead(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    pub(super) fn pass(&mut self, length: usize) {
        let text = &self.buffer[self.at..][..length];
        let follows_return = |at: usize| at.checked_sub(1).map_or(self.is_after_return, |at| text[at] == b'\r');
        let ends = if self.is_after_return || memchr(b'\r', text).is_some() {
            memchr2_iter(b'\n', b'\r', text).filter(|at| text[*at] == b'\r' || !follows_return(*at)).count()
        } else {
            memchr_iter(b'\n', text).count()
        };
        self.line += ends as u64;
        self.is_after_return = text.last().map_or(self.is_after_return, |last| *last == b'\r');
        self.at += length;
        self.offset += length as u64;
    }

    fn find<T>(&mut self, find: impl Fn(&[u8], bool) -> Option<(T, usize)>) -> Result<Result<(T, usize), Halt>> {
        loop {
            let held = self.ahead().len();
            match find(self.ahead(), self.has_ended) {
                Some(found) if found.1 <= self.bytes_max => return Ok(Ok(found)),
                _ if held > self.bytes_max => return Ok(Err(Halt::TooLong)),
                _ if self.has_ended => return Ok(Err(if held == 0 { Halt::Finished } else { Halt::CutShort })),
                _ => {}
            }
            // Doubling keeps the repeated scans of a long element linear.
            let wanted = held.min(self.bytes_max - held).max(READ_BYTES_MIN);
            self.buffer.drain(..std::mem::take(&mut self.at));
            let count = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
            self.has_ended = count.map_err(Error::from_read)? < wanted;
        }
    }
}
