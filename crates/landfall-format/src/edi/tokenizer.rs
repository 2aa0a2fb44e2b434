//! Cuts a stream into segments, by the separators that each interchange declares.
//!
//! A line end is never data. Unless it is the terminator it is dropped wherever it stands, even within a header or a
//! character, so a wrapped file gives the segments of the unwrapped one.

use std::io::BufRead;

use encoding_rs::{
    Encoding, ISO_8859_2, ISO_8859_3, ISO_8859_4, ISO_8859_5, ISO_8859_6, ISO_8859_7, ISO_8859_8, UTF_8, WINDOWS_1252,
    WINDOWS_1254,
};
use landfall_core::{Error, Result, excerpt, options::ByteSize};
use memchr::memchr3;

use super::segment::{Segment, Separators, Standard, can_separate};
use crate::text::EncodingCheck;

/// An ISA has 106 characters, or a few more or less from a sender that is careless with padding.
const ISA_BYTES_MAX: usize = 512;
const ISA_ELEMENTS: usize = 16;
/// Before this version, the position of the repetition separator held a code.
const X12_REPEATS_FROM: &str = "00402";

pub(super) struct Tokenizer<R> {
    reader: R,
    /// The text had this encoding before it became UTF-8.
    encoding: &'static Encoding,
    size_max: ByteSize,
    separators: Separators,
    /// A UNA gave these separators, and no UNB has followed it yet.
    advised: Option<Separators>,
    /// The UNB names this character set.
    declared: Option<&'static Encoding>,
    written: Vec<u8>,
    text: String,
    count: u64,
}

impl<R: BufRead> Tokenizer<R> {
    pub(super) fn new(reader: R, encoding: &'static Encoding, size_max: ByteSize) -> Self {
        let (advised, declared, written, text, count) = Default::default();
        Self { reader, encoding, size_max, separators: Separators::EDIFACT, advised, declared, written, text, count }
    }

    /// Reads the next segment, or returns `None` at the end of the input. `is_outside` says that no envelope is open,
    /// so that a header is due.
    pub(super) fn next_segment(&mut self, is_outside: bool) -> Result<Option<Segment<'_>>> {
        let terminator = Some(self.separators.terminator).filter(|mark| self.count > 0 && mark.is_ascii());
        // The last three bytes are the byte order mark of a file that was joined to another.
        let is_filler = |byte| is_padding(byte) || is_outside && matches!(byte, 0xEF | 0xBB | 0xBF);
        if self.skip(|byte| is_filler(byte) || Some(char::from(byte)) == terminator)?.is_none() {
            return Ok(None);
        }
        self.written.clear();
        self.count += 1;
        let is_terminated = if is_outside { self.read_header()? } else { self.read_rest()? };
        if let Some(declared) = self.declared
            && str::from_utf8(&self.written).is_err()
            && let Some(text) = declared.decode_without_bom_handling_and_without_replacement(&self.written)
        {
            self.written = text.into_owned().into_bytes();
        }
        let terminator_length = if is_terminated { self.separators.terminator.len_utf8() } else { 0 };
        self.text.clear();
        let bytes = &self.written[..self.written.len() - terminator_length];
        // The lossy conversion is the slower one, even when it has nothing to replace.
        match str::from_utf8(bytes) {
            Ok(text) => self.text.push_str(text),
            Err(_) => self.text.push_str(&String::from_utf8_lossy(bytes)),
        }
        let element = self.separators.element;
        Ok(Some(Segment {
            number: self.count,
            tag: self.text.find([element]).map_or(&self.text, |end| &self.text[..end]),
            text: &self.text,
            written: &self.written,
            is_readable: EncodingCheck::new(self.encoding, &self.written).passes(&self.written),
            is_terminated,
            separators: self.separators,
        }))
    }

    /// Reads an ISA, a UNB, or the UNH of a message that has no interchange. Says whether it has its terminator.
    fn read_header(&mut self) -> Result<bool> {
        self.declared = None;
        self.read_tag()?;
        if self.written == b"UNA" {
            self.advised = Some(self.read_advice()?);
            self.written.clear();
            self.skip(is_padding)?;
            self.read_tag()?;
        }
        match &self.written[..] {
            b"ISA" => self.read_isa().map(|()| true),
            b"UNB" => self.read_unb(),
            b"UNH" => {
                self.separators = Separators { repetition: None, ..self.advised.unwrap_or(Separators::EDIFACT) };
                self.read_rest()
            }
            _ => Err(self.no_header()?),
        }
    }

    /// Reads a header's tag, and stops early at a byte that no header has there.
    fn read_tag(&mut self) -> Result<()> {
        while self.written.len() < 3 && [b"ISA", b"UNA"].iter().any(|tag| tag.starts_with(&self.written)) {
            self.read_byte()?;
        }
        Ok(())
    }

    fn read_advice(&mut self) -> Result<Separators> {
        let component = Some(self.read_char()?);
        let element = self.read_char()?;
        let _decimal_mark = self.read_char()?;
        let [release, repetition] = [self.read_char()?, self.read_char()?].map(|it| Some(it).filter(|it| *it != ' '));
        let terminator = self.read_terminator()?;
        self.checked(Separators { standard: Standard::Edifact, terminator, element, component, repetition, release })
    }

    fn read_unb(&mut self) -> Result<bool> {
        let is_level_b = self.skip(is_line_end)? == Some(0x1D);
        let default = if is_level_b { Separators::EDIFACT_LEVEL_B } else { Separators::EDIFACT };
        self.separators = self.advised.take().unwrap_or(default);
        let is_terminated = self.read_rest()?;
        let text = String::from_utf8_lossy(&self.written);
        let mut syntax = self.separators.components(text.split(self.separators.element).nth(1).unwrap_or_default());
        // Senders who name one of these sets often write UTF-8, so the set is used only for text that is not valid
        // UTF-8.
        let is_ascii = self.separators.terminator.is_ascii();
        let named = syntax.next().and_then(|name| character_set(&name));
        self.declared = if self.encoding == UTF_8 && is_ascii { named } else { None };
        if syntax.next().is_none_or(|version| version != "4") {
            self.separators.repetition = None;
        }
        Ok(is_terminated)
    }

    /// Reads an ISA by its separators and not by its widths, which senders and editors do not always keep.
    fn read_isa(&mut self) -> Result<()> {
        let element = self.read_char()?;
        let mut found = 1;
        while found < ISA_ELEMENTS {
            if !can_separate(element) || self.written.len() > ISA_BYTES_MAX {
                return Err(self.fault(format!("{} is not an ISA with its 16 elements", excerpt(&self.written))));
            }
            found += usize::from(self.read_char()? == element);
        }
        let component = Some(self.read_char()?).filter(|mark| can_separate(*mark));
        let terminator = self.read_terminator()?;
        let text = String::from_utf8_lossy(&self.written);
        let repetition = match (text.split(element).nth(11), text.split(element).nth(12)) {
            (Some(mark), Some(version)) if version >= X12_REPEATS_FROM => mark.parse().ok(),
            _ => None,
        };
        let repetition = repetition.filter(|mark| can_separate(*mark) && Some(*mark) != component);
        let separators =
            Separators { standard: Standard::X12, terminator, element, component, repetition, release: None };
        self.separators = self.checked(separators)?;
        Ok(())
    }

    /// A line end here is the terminator if a tag follows it, and otherwise only wraps the text.
    fn read_terminator(&mut self) -> Result<char> {
        let has_line_end = self.skip(|byte| byte == b' ')?.is_some_and(is_line_end);
        if has_line_end && self.skip(|byte| byte.is_ascii_whitespace())?.is_some_and(|byte| byte.is_ascii_uppercase()) {
            self.written.push(b'\n');
            return Ok('\n');
        }
        self.read_char()
    }

    fn checked(&self, separators: Separators) -> Result<Separators> {
        if separators.are_usable() {
            return Ok(separators);
        }
        let text = String::from_utf8_lossy(&self.written);
        Err(self.fault(format!("{text:?} does not give separators that differ from each other and from letters")))
    }

    /// Reads through the next terminator, and says whether there was one.
    fn read_rest(&mut self) -> Result<bool> {
        let mut terminator = [0; 4];
        let mut release = [0; 4];
        let terminator = self.separators.terminator.encode_utf8(&mut terminator).as_bytes();
        let release = self.separators.release.map(|mark| mark.encode_utf8(&mut release).as_bytes());
        loop {
            let ahead = self.reader.fill_buf().map_err(Error::from_read)?;
            let stop = memchr3(terminator[terminator.len() - 1], b'\n', b'\r', ahead);
            let length = stop.map_or(ahead.len(), |at| at + 1);
            let stop = stop.map(|at| ahead[at]);
            self.written.extend_from_slice(&ahead[..length - usize::from(stop.is_some_and(is_line_end))]);
            self.reader.consume(length);
            if self.written.len() > self.size_max.bytes() {
                let advice = "its terminator is missing, or else raise limits.record_size";
                return Err(self.fault(format!("it is over {}; {advice}", self.size_max)));
            }
            match stop {
                None if length == 0 => {
                    self.trim_padding();
                    return Ok(false);
                }
                Some(_) if terminator == b"\n" => {
                    self.trim_padding();
                    self.written.push(b'\n');
                    return Ok(true);
                }
                Some(byte) if !is_line_end(byte) && is_terminated(&self.written, terminator, release) => {
                    return Ok(true);
                }
                _ => {}
            }
        }
    }

    fn trim_padding(&mut self) {
        while self.written.pop_if(|byte| is_padding(*byte)).is_some() {}
    }

    fn read_char(&mut self) -> Result<char> {
        let start = self.written.len();
        loop {
            self.read_byte()?;
            let written = &self.written[start..];
            let check = EncodingCheck::new(self.encoding, written);
            match str::from_utf8(written).map(|text| text.chars().next()) {
                Ok(Some(letter)) if check.passes(written) => return Ok(letter),
                Err(error) if error.error_len().is_none() => {}
                _ => return Err(self.fault(check.reason())),
            }
        }
    }

    fn read_byte(&mut self) -> Result<()> {
        let byte = self.skip(is_line_end)?.ok_or_else(|| Error::file("the file is cut short within a header"))?;
        self.written.push(byte);
        self.reader.consume(1);
        Ok(())
    }

    /// Skips the bytes that `skips` accepts, and returns the next byte without consuming it.
    fn skip(&mut self, skips: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            match self.reader.fill_buf().map_err(Error::from_read)?.first().copied() {
                Some(byte) if skips(byte) => self.reader.consume(1),
                other => return Ok(other),
            }
        }
    }

    /// Returns the error for text that stands where a header is due.
    fn no_header(&mut self) -> Result<Error> {
        // The message quotes enough of the line to recognise it.
        while self.written.len() < 64 && self.skip(|_| false)?.is_some_and(|byte| !is_line_end(byte)) {
            self.read_byte()?;
        }
        let found = excerpt(&self.written);
        Ok(Error::file(match self.count {
            1 if self.written.starts_with(b"<") => "this is XML; to read EDI within it, set format.xpath".to_owned(),
            1 => format!(
                "this is not EDI: it begins with {found}, and not with ISA, UNA, UNB or UNH; if EDI follows, leave \
                 that out with format.skip_head"
            ),
            count => format!(
                "segment {count}: {found} stands outside any interchange; if it is not EDI, leave it out with \
                 format.skip_tail or format.skip_matching"
            ),
        }))
    }

    fn fault(&self, problem: String) -> Error {
        Error::file(format!("segment {}: {problem}", self.count))
    }
}

/// Tells whether `written` ends in a terminator that is not released.
fn is_terminated(written: &[u8], terminator: &[u8], release: Option<&[u8]>) -> bool {
    let releases = |text| std::iter::successors(Some(text), |text: &&[u8]| text.strip_suffix(release?)).count() - 1;
    written.strip_suffix(terminator).is_some_and(|text| releases(text) % 2 == 0)
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Tells whether a byte is one that editors and transfers put between segments.
fn is_padding(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, 0 | 0x1A)
}

fn character_set(name: &str) -> Option<&'static Encoding> {
    Some(match name {
        "UNOC" => WINDOWS_1252,
        "UNOD" => ISO_8859_2,
        "UNOE" => ISO_8859_5,
        "UNOF" => ISO_8859_7,
        "UNOG" => ISO_8859_3,
        "UNOH" => ISO_8859_4,
        "UNOI" => ISO_8859_6,
        "UNOJ" => ISO_8859_8,
        "UNOK" => WINDOWS_1254,
        _ => return None,
    })
}
