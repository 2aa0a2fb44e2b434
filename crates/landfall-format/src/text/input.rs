//! Turns a stream of bytes into whole lines of text, less those that `skip_head` and `skip_tail` leave out.

use std::{
    io::{ErrorKind, Read},
    mem,
    sync::Arc,
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use landfall_core::{Error, FileLayout, LeftOutAs, Result, options::ByteSize};

use super::{
    Chunk, Cut, Inspector, LeftOutLines, LineObservers, LineWatcher, Position, Table, TextOptions, Window, chunk,
    decoder::TextDecoder, left_out::LINE_BYTES_MAX, lines, watch::Watched,
};
use crate::{content::Content, contract::Decoder};

/// Detection sees this much text, or the larger amount if that is only a few lines.
const SAMPLE_BYTES: [usize; 2] = [64 << 10, 1 << 20];
const SAMPLE_LINES_MIN: usize = 8;
/// This much is read beyond what is wanted, so that the line in progress usually ends without a second read.
const SLACK_BYTES: usize = 4 << 10;
/// A read is offered at least this much room. A transcoder needs space for a whole character.
const READ_BYTES_MIN: usize = 64;
/// `skip_tail` can hold back at most this much text.
const TAIL_MAX: ByteSize = ByteSize::mib(16);

pub(crate) struct TextInput {
    reader: Box<dyn Read + Send>,
    /// The encoding comes from the file's byte order mark, or else from the options.
    pub(crate) encoding: &'static Encoding,
    pub(crate) options: Arc<TextOptions>,
    record_size: ByteSize,
    /// The text is used up to `start` and is whole lines up to `ready`. The rest is unfinished, or may be the tail.
    buffer: Vec<u8>,
    start: usize,
    ready: usize,
    ended: bool,
    /// The buffer grows by this much at a time, so that a small file never gets a large one.
    growth_bytes: usize,
    /// This is the number of the line at `start`.
    pub(crate) line: u64,
    /// This much text lies before `start`.
    offset: u64,
    inspector: Option<Box<dyn Inspector>>,
    pub(crate) skipped: u64,
    pub(crate) left_out: LeftOutLines,
    /// The decoder reports this layout, for later files to be read by.
    pub(crate) layout: Option<FileLayout>,
}

/// Returns the content as UTF-8, and the encoding that it was in.
pub(super) fn transcode(
    content: Content,
    watcher: Option<LineWatcher>,
    options: &TextOptions,
) -> Result<(Box<dyn Read + Send>, &'static Encoding)> {
    let encoding = Encoding::for_bom(content.head()).map_or(options.encoding, |(marked, _)| marked);
    // Naming UTF-8 would have invalid bytes replaced, and they must reach the reject as they are.
    let reader = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build_with_buffer(content, vec![0; if encoding == UTF_8 { READ_BYTES_MIN } else { 16 << 10 }])
        .map_err(Error::from_read)?;
    Ok(match watcher {
        Some(watcher) => (Box::new(Watched::new(reader, watcher)), encoding),
        None => (Box::new(reader), encoding),
    })
}

impl TextInput {
    pub(crate) fn open(
        content: Content,
        observers: LineObservers,
        size: u64,
        options: Arc<TextOptions>,
        record_size: ByteSize,
    ) -> Result<Self> {
        let LineObservers { watcher, left_out } = observers;
        let (reader, encoding) = transcode(content, watcher, &options)?;
        let mut input = Self {
            reader,
            encoding,
            options: Arc::clone(&options),
            record_size,
            buffer: Vec::new(),
            start: 0,
            ready: 0,
            ended: false,
            growth_bytes: usize::try_from(size).unwrap_or(usize::MAX).saturating_add(2 * READ_BYTES_MIN),
            line: 1,
            offset: 0,
            inspector: None,
            skipped: 0,
            left_out,
            layout: None,
        };
        let mut head = 0..options.skip_head.unwrap_or(0);
        input.skip_while(|_| head.next().is_some())?;
        input.skip_preamble(|_| false)?;
        Ok(input)
    }

    pub(crate) fn into_decoder(self, table: Table, block_bytes: usize) -> Box<dyn Decoder> {
        Box::new(TextDecoder::new(self, table, block_bytes))
    }

    /// Passes over the lines before the first record: blank ones, those of `skip_matching`, and comments.
    pub(crate) fn skip_preamble(&mut self, is_comment: impl Fn(&[u8]) -> bool) -> Result<()> {
        let options = Arc::clone(&self.options);
        self.skip_while(|line| {
            !options.stops_at(line) && (lines::is_blank(line) || options.skips(line) || is_comment(line))
        })
    }

    fn skip_while(&mut self, mut unwanted: impl FnMut(&[u8]) -> bool) -> Result<()> {
        loop {
            let text = self.window(1)?.text;
            let first = lines::all(text).next();
            match first {
                Some(line) if unwanted(line.of(text)) => self.skip(line.next),
                _ => return Ok(()),
            }
        }
    }

    /// Leaves out the next `bytes`, which are whole lines, as a key says.
    pub(crate) fn skip(&mut self, bytes: usize) {
        self.leave_out(bytes, |_| Some(LeftOutAs::ByKey));
    }

    /// Counts the lines in the next `bytes` as skipped, and keeps the text of those for which there is a `reason`.
    pub(crate) fn leave_out(&mut self, bytes: usize, reason: impl Fn(&[u8]) -> Option<LeftOutAs>) {
        let text = &self.buffer[self.start..][..bytes];
        for (number, line) in (self.line..).zip(lines::all(text).map(|line| line.of(text))) {
            self.skipped += u64::from(!lines::is_blank(line));
            if let Some(reason) = reason(line) {
                self.left_out.keep(number, reason, line);
            }
        }
        self.consume(bytes);
    }

    /// Moves past the next `bytes`, which are whole lines that hold no record.
    pub(crate) fn consume(&mut self, bytes: usize) {
        self.line += lines::count(&self.buffer[self.start..][..bytes]);
        self.start += bytes;
        self.offset += bytes as u64;
    }

    /// Returns the next lines for detection. Which ones depends on the file and the options alone.
    pub(crate) fn sample(&mut self) -> Result<&[u8]> {
        let mut length = 0;
        for wanted in SAMPLE_BYTES {
            let text = self.window(wanted)?.text;
            length = lines::boundary_from(text, wanted);
            if length < wanted || lines::all(&text[..length]).nth(SAMPLE_LINES_MIN).is_some() {
                break;
            }
        }
        let text = &self.buffer[self.start..][..length];
        let stop_at = self.options.stop_at.as_ref();
        let stop = stop_at.and_then(|pattern| lines::all(text).find(|line| pattern.is_match(line.of(text))));
        Ok(stop.map_or(text, |line| &text[..line.start]))
    }

    /// Returns at least `wanted` bytes of whole lines, or fewer if the file ends or [`Self::obstacle`] stands in the
    /// way.
    pub(crate) fn window(&mut self, wanted: usize) -> Result<Window<'_>> {
        self.read_ahead(wanted)?;
        if let Some(mut inspector) = self.inspector.take() {
            let outcome = self.inspect(&mut *inspector, usize::MAX);
            self.inspector = Some(inspector);
            outcome?;
        }
        Ok(Window { text: &self.buffer[self.start..self.ready], is_final: self.ended })
    }

    /// Shows `inspector` the records that begin within the next `until` bytes, and reads on for as long as it asks.
    pub(crate) fn inspect(&mut self, inspector: &mut dyn Inspector, until: usize) -> Result<()> {
        let mut is_stuck = false;
        loop {
            let window = Window { text: &self.buffer[self.start..self.ready], is_final: self.ended || is_stuck };
            let length = window.text.len();
            let position = Position { offset: self.offset, line: self.line };
            if !inspector.inspect(window, position, until.min(length))? || window.is_final {
                return Ok(());
            }
            // Growing by a share keeps repeated scans linear.
            self.read_ahead(length + length / 2 + 1)?;
            is_stuck = self.ready - self.start == length;
        }
    }

    /// Has `inspector` see all further text before any window holds it. Gives the next `bytes`, which it has seen.
    pub(crate) fn inspected_by(&mut self, inspector: Box<dyn Inspector>, bytes: usize) -> &[u8] {
        self.inspector = Some(inspector);
        &self.buffer[self.start..][..bytes]
    }

    /// Returns what the inspector has to say of the text that it has seen.
    pub(crate) fn notices(&self) -> Vec<String> {
        self.inspector.as_ref().map_or_else(Vec::new, |inspector| inspector.notices())
    }

    fn read_ahead(&mut self, wanted: usize) -> Result<()> {
        while !self.ended && self.ready - self.start < wanted {
            match self.obstacle() {
                Some(error) if self.ready == self.start => return Err(error),
                Some(_) => break,
                None => {}
            }
            let missing = wanted - (self.ready - self.start);
            let held_back = self.buffer.len() - self.ready;
            self.fill(missing.max(held_back) + SLACK_BYTES)?;
        }
        Ok(())
    }

    /// Returns the limit that reading any further would break.
    pub(crate) fn obstacle(&self) -> Option<Error> {
        let whole = self.ready + lines::whole_length(&self.buffer[self.ready..]);
        // The unfinished line may end in the first half of a CRLF.
        if self.buffer.len() - whole > self.record_size.bytes() + 1 {
            return Some(chunk::overlong(self.line + lines::count(&self.buffer[self.start..whole]), self.record_size));
        }
        (whole - self.ready > TAIL_MAX.bytes()).then(|| {
            Error::file(format!("format.skip_tail covers more than {TAIL_MAX}; lower it, or use format.stop_at"))
        })
    }

    /// Hands over the next records, without a copy unless much more than those is buffered.
    pub(crate) fn take(&mut self, cut: Cut) -> Chunk {
        let end = self.start + cut.bytes;
        let (buffer, start) = if self.buffer.len() <= 2 * cut.bytes {
            let mut rest = Vec::with_capacity(if self.ended { 0 } else { self.buffer.len() + SLACK_BYTES });
            rest.extend_from_slice(&self.buffer[end..]);
            self.buffer.truncate(end);
            self.ready -= end;
            (mem::replace(&mut self.buffer, rest), mem::take(&mut self.start))
        } else {
            (self.buffer[mem::replace(&mut self.start, end)..end].to_vec(), 0)
        };
        let first_line = self.line;
        self.line += cut.lines;
        self.offset += cut.bytes as u64;
        let encoding = self.encoding;
        let options = Arc::clone(&self.options);
        let record_size = self.record_size;
        Chunk { buffer, start, encoding, first_line, lines: cut.lines, options, record_size }
    }

    /// Reads to the end of the input, and leaves out the lines that are left. They may be of any length.
    pub(crate) fn drain(&mut self) -> Result<()> {
        let mut is_counted = false;
        loop {
            let rest = &self.buffer[self.start..];
            // A long line is taken in pieces, and a CR at the very end may be half a CRLF.
            let text = match lines::whole_length(rest) {
                _ if self.ended => rest,
                whole if rest.len() - whole > LINE_BYTES_MAX + 1 => rest.strip_suffix(b"\r").unwrap_or(rest),
                whole => &rest[..whole],
            };
            for line in lines::all(text) {
                let has_text = !lines::is_blank(line.of(text));
                if has_text && !is_counted {
                    self.skipped += 1;
                    self.left_out.keep(self.line, LeftOutAs::ByKey, line.of(text));
                }
                is_counted = line.end == line.next && (has_text || is_counted);
                self.line += u64::from(line.end < line.next);
            }
            self.start += text.len();
            if self.ended {
                self.buffer.clear();
                self.start = 0;
                self.ready = 0;
                return Ok(());
            }
            self.fill(SAMPLE_BYTES[0])?;
        }
    }

    /// Reads about `bytes` more, unless the input ends first.
    fn fill(&mut self, bytes: usize) -> Result<()> {
        self.buffer.drain(..mem::take(&mut self.start));
        let target = self.buffer.len() + bytes;
        while !self.ended && self.buffer.len() + READ_BYTES_MIN <= target {
            let mut filled = self.buffer.len();
            self.buffer.resize(target.min(filled.saturating_add(self.growth_bytes)), 0);
            self.growth_bytes = self.growth_bytes.saturating_mul(2);
            let outcome = self.read_from(&mut filled);
            self.buffer.truncate(filled);
            self.ready = 0;
            outcome?;
        }
        let whole = if self.ended { self.buffer.len() } else { lines::whole_length(&self.buffer) };
        self.ready = lines::length_without_last(&self.buffer[..whole], self.options.skip_tail);
        Ok(())
    }

    fn read_from(&mut self, filled: &mut usize) -> Result<()> {
        while !self.ended && *filled + READ_BYTES_MIN <= self.buffer.len() {
            match self.reader.read(&mut self.buffer[*filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => *filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::from_read(error)),
            }
        }
        Ok(())
    }
}
