//! Gives text as a stream, for formats whose records pay no heed to line ends, and whose lines can be of any length.

use std::{
    io::{self, Cursor, Read},
    sync::Arc,
};

use encoding_rs::Encoding;
use landfall_core::{LeftOutAs, Result, options::ByteSize};

use super::{LineObservers, TextInput, TextOptions, input::transcode, lines};
use crate::content::Content;

const WINDOW_BYTES: usize = 64 << 10;

/// A file's text as UTF-8, which is not yet validated. Lines that the text keys leave out are blank, so that the
/// others keep their numbers.
pub(crate) struct TextStream {
    /// The encoding comes from the file's byte order mark, or else from the options.
    pub(crate) encoding: &'static Encoding,
    inner: Inner,
}

enum Inner {
    Whole(Box<dyn Read + Send>),
    /// Leaving lines out means finding them, so here a line is held to `limits.record_size`.
    Filtered {
        input: Box<TextInput>,
        ready: Cursor<Vec<u8>>,
    },
}

impl TextStream {
    pub(crate) fn open(
        content: Content,
        observers: LineObservers,
        size: u64,
        options: &Arc<TextOptions>,
        record_size: ByteSize,
    ) -> Result<Self> {
        if !options.leaves_lines_out() {
            let (reader, encoding) = transcode(content, observers.watcher, options)?;
            return Ok(Self { encoding, inner: Inner::Whole(reader) });
        }
        let input = Box::new(TextInput::open(content, observers, size, Arc::clone(options), record_size)?);
        let ready = Cursor::new(vec![b'\n'; input.line as usize - 1]);
        Ok(Self { encoding: input.encoding, inner: Inner::Filtered { input, ready } })
    }

    /// Returns the number of lines that were left out, which is complete at the end of the stream.
    pub(crate) fn skipped(&self) -> u64 {
        if let Inner::Filtered { input, .. } = &self.inner { input.skipped } else { 0 }
    }
}

impl Read for TextStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.inner {
            Inner::Whole(reader) => reader.read(buffer),
            Inner::Filtered { input, ready } => {
                if ready.position() == ready.get_ref().len() as u64 {
                    *ready = Cursor::new(next_lines(input)?);
                }
                ready.read(buffer)
            }
        }
    }
}

/// Reads the next lines, with those that are left out made blank. The result is empty only at the end.
fn next_lines(input: &mut TextInput) -> Result<Vec<u8>> {
    let options = Arc::clone(&input.options);
    let left_out = input.left_out.clone();
    let numbers = input.line..;
    let text = input.window(WINDOW_BYTES)?.text;
    let mut kept = Vec::with_capacity(text.len());
    let mut used = 0;
    let mut skipped = 0;
    for (number, line) in numbers.zip(lines::all(text).take_while(|line| !options.stops_at(line.of(text)))) {
        if options.skips(line.of(text)) {
            skipped += u64::from(!lines::is_blank(line.of(text)));
            left_out.keep(number, LeftOutAs::ByKey, line.of(text));
            kept.push(b'\n');
        } else {
            kept.extend_from_slice(&text[line.start..line.next]);
        }
        used = line.next;
    }
    input.skipped += skipped;
    input.consume(used);
    if used == 0 {
        input.drain()?;
    }
    Ok(kept)
}
