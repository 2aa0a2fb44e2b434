//! The scanner is a window on a text of any length. It holds one value at a time, and knows its position.

use std::{borrow::Cow, fmt, io::Read};

use landfall_core::{Error, Limits, Result};

use super::{
    frame, hint,
    tokenizer::{Fault, Token, Tokenizer},
};

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) line: u64,
    /// The offset counts bytes from the start of the text.
    pub(super) offset: u64,
    line_offset: u64,
    /// At this offset, a line feed would be the second half of a CRLF.
    after_return: Option<u64>,
}

impl Place {
    pub(super) fn at_line(line: u64) -> Self {
        Self { line, ..Self::default() }
    }

    #[inline]
    pub(super) fn after(mut self, text: &[u8]) -> Self {
        for at in memchr::memchr2_iter(b'\n', b'\r', text) {
            let offset = self.offset + at as u64;
            self.line += u64::from(text[at] == b'\r' || self.after_return != Some(offset));
            self.line_offset = offset + 1;
            self.after_return = (text[at] == b'\r').then_some(offset + 1);
        }
        self.offset += text.len() as u64;
        self
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, byte {}", self.line, self.offset - self.line_offset + 1)
    }
}

pub(super) struct Scanner<'a> {
    /// The reader gives what follows the buffer, until it has ended.
    rest: Option<&'a mut dyn Read>,
    read_bytes: usize,
    buffer: Cow<'a, [u8]>,
    start: usize,
    /// This is the position of `start` in the text.
    pub(super) place: Place,
    limits: &'a Limits,
    /// The key of the config that chooses the records, which advice names.
    path_key: &'static str,
    closers: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(limits: &'a Limits) -> Self {
        let buffer = Cow::default();
        let place = Place::at_line(1);
        Self {
            rest: None,
            read_bytes: 0,
            buffer,
            start: 0,
            place,
            limits,
            path_key: "format.record_path",
            closers: Vec::new(),
        }
    }

    pub(super) fn streaming(text: &'a mut dyn Read, read_bytes: usize, limits: &'a Limits) -> Self {
        Self { rest: Some(text), read_bytes, ..Self::new(limits) }
    }

    pub(super) fn with_path_key(self, path_key: &'static str) -> Self {
        Self { path_key, ..self }
    }

    /// Starts again on a text that is all in memory.
    pub(super) fn reset(&mut self, text: &'a [u8], line: u64) {
        self.buffer = Cow::Borrowed(text);
        self.start = 0;
        self.place = Place::at_line(line);
    }

    #[inline]
    pub(super) fn ahead(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    #[inline]
    pub(super) fn advance(&mut self, bytes: usize) {
        self.place = self.place.after(&self.ahead()[..bytes]);
        self.start += bytes;
    }

    /// Moves past the byte that [`Self::peek`] has shown.
    #[inline]
    pub(super) fn step(&mut self) {
        self.place.offset += 1;
        self.start += 1;
    }

    /// Moves to the next byte that is not white space.
    #[inline]
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.ahead().first() {
                Some(b' ' | b'\t') => self.step(),
                Some(b'\n' | b'\r') => self.advance(1),
                None if self.rest.is_some() => self.fill()?,
                byte => return Ok(byte.copied()),
            }
        }
    }

    /// Works like [`Self::peek`], but fails at the end of the text.
    #[inline]
    pub(super) fn due(&mut self) -> Result<u8> {
        self.peek()?.ok_or_else(|| {
            Error::file(format!("the file is cut short: it ends at {}, before its JSON does", self.place))
        })
    }

    /// Moves past the next byte that is not white space, if it is this one.
    pub(super) fn eat(&mut self, byte: u8) -> Result<bool> {
        let is_there = self.due()? == byte;
        if is_there {
            self.step();
        }
        Ok(is_there)
    }

    /// Brings all of the value that [`Self::peek`] has shown into view, and gives its length. It may not be valid.
    pub(super) fn measure(&mut self) -> Result<usize> {
        self.measure_within_limit()?.ok_or_else(|| self.overlong())
    }

    /// Works like [`Self::measure`], but returns `None` for a value that is longer than a record may be.
    #[inline]
    pub(super) fn measure_within_limit(&mut self) -> Result<Option<usize>> {
        let length_max = self.limits.record_size.bytes();
        loop {
            // Looking no further than the limit keeps the answer independent of how much has been read.
            let ahead = &self.buffer[self.start..];
            let seen = &ahead[..ahead.len().min(length_max + 1)];
            match frame::length(seen, self.rest.is_none(), &mut self.closers) {
                Ok(length) if length <= length_max => return Ok(Some(length)),
                Err((fault, at)) if fault != Fault::CutShort => {
                    let fault = self.fault(fault, at).to_string();
                    let within = if at > 0 { format!(", in the value from {}", self.place) } else { String::new() };
                    return Err(Error::file(fault + &within));
                }
                _ if seen.len() > length_max => return Ok(None),
                _ if self.rest.is_some() => self.fill()?,
                _ => {
                    return Err(Error::file(format!(
                        "the file is cut short: it ends at {}, and the value from {} is not closed",
                        self.place.after(seen),
                        self.place
                    )));
                }
            }
        }
    }

    /// Measures and validates a value that stands within `depth` others. Its token refers to [`Self::ahead`].
    pub(super) fn validate(&mut self, depth: usize) -> Result<(usize, Token)> {
        let length = self.measure()?;
        let mut tokenizer = Tokenizer::new(&self.ahead()[..length], 0, self.limits.nesting);
        match tokenizer.value(depth) {
            Ok(token) if tokenizer.at == length => Ok((length, token)),
            Ok(_) | Err(Fault::CutShort) => Err(self.fault(Fault::Expected("a value"), 0)),
            Err(fault) => Err(self.fault(fault, tokenizer.at)),
        }
    }

    /// Returns the error for a fault that lies `at` bytes ahead.
    #[cold]
    pub(super) fn fault(&self, fault: Fault, at: usize) -> Error {
        Error::file(fault.explain(&self.place.after(&self.ahead()[..at]).to_string(), "file", self.limits))
    }

    #[cold]
    fn overlong(&self) -> Error {
        let start = &self.ahead()[..self.ahead().len().min(self.limits.record_size.bytes() + 1)];
        let advice = match hint::longest_list(start) {
            Some((path, _)) => format!("if its records are at {path} within it, set {}; or else", self.path_key),
            None => "if that is intended,".to_owned(),
        };
        let place = self.place;
        let limit = self.limits.record_size;
        Error::file(format!("the value at {place} is longer than {limit}; {advice} raise limits.record_size"))
    }

    /// At least doubles what is ahead, which keeps the repeated scans of a long value linear.
    fn fill(&mut self) -> Result<()> {
        let Some(rest) = &mut self.rest else { return Ok(()) };
        let buffer = self.buffer.to_mut();
        buffer.drain(..std::mem::take(&mut self.start));
        let room = (self.limits.record_size.bytes() + 1).saturating_sub(buffer.len());
        let wanted = self.read_bytes.max(buffer.len().min(room));
        buffer.reserve_exact(wanted);
        if rest.take(wanted as u64).read_to_end(buffer).map_err(Error::from_read)? < wanted {
            self.rest = None;
        }
        Ok(())
    }
}
