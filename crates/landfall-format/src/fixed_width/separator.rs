//! Finds the lines of a file in which line ends do not separate them: another mark does, or their length alone.

use std::{
    collections::VecDeque,
    io::{BufReader, Read},
};

use landfall_core::{Error, Result};
use memchr::{memchr2, memmem};

use super::{Rules, block::unknown_prefix, header::HeldLine, layout::Layout, measure::Measure, options::Options};
use crate::text::{EncodingCheck, TextStream, lines, walk::NumberedLine};

const READ_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    /// Any line end is accepted, whichever one this names.
    LineEnd(String),
    Mark(String),
    None,
}

impl Separator {
    pub(super) fn named(text: &str) -> Self {
        match text {
            "" => Self::None,
            "\n" | "\r\n" | "\r" => Self::LineEnd(text.to_owned()),
            _ => Self::Mark(text.to_owned()),
        }
    }

    /// Detects the separator. There is none if the file begins with two records or more and no line end among them.
    pub(super) fn detect(head: &str, options: &Options, measure: Measure) -> Self {
        let first = lines::Line::at(head.as_bytes(), 0);
        let length = measure.length(first.of(head.as_bytes()));
        let is_exact = |layout: &Layout| layout.width() == *layout.lengths.end();
        let is_run = head[first.next..].trim_matches(['\r', '\n', '\x1A']).is_empty()
            && !options.multiline
            && options.layouts.iter().all(|layout| is_exact(layout) && length > layout.width())
            && options.layouts.iter().any(|layout| length / 2 >= layout.width());
        match &head[first.end..first.next] {
            _ if is_run => Self::None,
            "" => Self::named("\n"),
            line_end => Self::named(line_end),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        match self {
            Self::LineEnd(text) | Self::Mark(text) => text,
            Self::None => "",
        }
    }
}

/// Visits each line that the text keys leave in, and returns how many they left out.
pub(super) fn walk(
    stream: TextStream,
    rules: &Rules,
    mut visit: impl FnMut(NumberedLine<'_>) -> Result<()>,
) -> Result<u64> {
    let keys = &rules.options.text;
    let record_size = rules.options.limits.record_size;
    let mut splitter = Splitter::new(stream, rules);
    let mut tail = VecDeque::<HeldLine>::new();
    let mut tail_bytes = 0;
    let mut found = 0;
    let mut kept = 0;
    let mut stop = u64::MAX;
    let mut pass_on = |line: NumberedLine<'_>, stop: u64| {
        let is_kept = line.number < stop && !keys.skips(line.text);
        kept += u64::from(is_kept);
        if is_kept { visit(line) } else { Ok(()) }
    };
    while let Some((line, doubt)) = splitter.next()? {
        let is_head = line.number <= keys.skip_head.unwrap_or(0);
        if !is_head && line.number < stop && keys.stops_at(line.text) {
            stop = line.number;
        }
        if let Some(doubt) = doubt
            && !is_head
            && line.number < stop
        {
            return Err(Error::file(format!("record {}: {doubt}", line.number)));
        }
        let is_blank = lines::is_blank(line.text);
        found += u64::from(!is_blank);
        if is_head || is_blank {
            continue;
        } else if keys.skip_tail == 0 {
            pass_on(line, stop)?;
            continue;
        }
        tail_bytes += line.text.len();
        tail.push_back(line.into());
        let is_full = tail.len() as u64 > keys.skip_tail;
        if let Some(oldest) = tail.pop_front_if(|_| is_full) {
            tail_bytes -= oldest.as_line().text.len();
            pass_on(oldest.as_line(), stop)?;
        } else if tail_bytes > record_size.bytes() {
            let advice = "lower it, or use format.stop_at";
            return Err(Error::file(format!("format.skip_tail covers more than {record_size}; {advice}")));
        }
    }
    Ok(found - kept)
}

struct Splitter<'a> {
    rules: &'a Rules,
    stream: BufReader<TextStream>,
    mark: memmem::Finder<'a>,
    /// The buffer has been consumed up to `start`.
    buffer: Vec<u8>,
    start: usize,
    has_ended: bool,
    /// The next record is the first since a line end.
    begins_line: bool,
    number: u64,
}

/// The extent of a line.
struct Found {
    end: usize,
    next: usize,
    is_ended: bool,
    /// This says why the lines around this one may not have been cut in the right places.
    doubt: Option<String>,
}

impl<'a> Splitter<'a> {
    fn new(stream: TextStream, rules: &'a Rules) -> Self {
        let stream = BufReader::new(stream);
        let mark = memmem::Finder::new(rules.separator.as_str());
        Self { rules, stream, mark, buffer: Vec::new(), start: 0, has_ended: false, begins_line: true, number: 0 }
    }

    fn next(&mut self) -> Result<Option<(NumberedLine<'_>, Option<String>)>> {
        let record_size = self.rules.options.limits.record_size;
        loop {
            // Line ends between records mean nothing, unless the mark begins with one.
            let rest = &self.buffer[self.start..];
            let mark = self.mark.needle();
            let gap = rest.iter().take_while(|byte| is_line_end(byte) && !mark.starts_with(&[**byte])).count();
            self.start += gap;
            self.begins_line = self.begins_line || gap > 0;
            let text = &rest[gap..];
            if self.has_ended && text.iter().all(|byte| is_line_end(byte) || *byte == 0x1A) {
                return Ok(None);
            }
            let found = if mark.is_empty() { self.find_by_length(text) } else { self.find_mark(text) };
            if found.as_ref().map_or(text.len().saturating_sub(mark.len()), |found| found.end) > record_size.bytes() {
                return Err(Error::file(format!(
                    "record {} is longer than {record_size}; check format.line_separator, or raise limits.record_size",
                    self.number + 1
                )));
            }
            let Some(Found { end, next, is_ended, doubt }) = found else {
                self.fill()?;
                continue;
            };
            let text = &self.buffer[self.start..][..end];
            self.start += next;
            self.number += 1;
            self.begins_line = false;
            return Ok(Some((NumberedLine { number: self.number, text, is_ended }, doubt)));
        }
    }

    /// Finds the line that ends at the next mark. Returns `None` if more text is needed.
    fn find_mark(&self, text: &[u8]) -> Option<Found> {
        if let Some(end) = self.mark.find(text) {
            return Some(Found { end, next: end + self.mark.needle().len(), is_ended: true, doubt: None });
        }
        let end = text.iter().rposition(|byte| !is_line_end(byte) && *byte != 0x1A).map_or(0, |last| last + 1);
        self.has_ended.then_some(Found { end, next: text.len(), is_ended: false, doubt: None })
    }

    /// Finds the next line by its length. Returns `None` if more text is needed.
    fn find_by_length(&self, text: &[u8]) -> Option<Found> {
        let Rules { options, encoding, measure, .. } = self.rules;
        let layout = options.layout_of(text);
        let width = options.layouts[layout.unwrap_or(0)].width();
        let (end, mut length) = measure.take(text, width);
        if !self.has_ended && text.len() <= end.max(options.longest_prefix_bytes()) {
            return None;
        }
        let line_end = memchr2(b'\n', b'\r', &text[..end]);
        let end = line_end.inspect(|end| length = measure.length(&text[..*end])).unwrap_or(end);
        let record = &text[..end];
        let is_countable = || *measure == Measure::Utf8Bytes || encoding.is_single_byte() || record.is_ascii();
        let doubt = if line_end.is_some() && self.begins_line {
            // A whole line that is too short for a record, such as a title, puts no other out of step.
            None
        } else if length != width {
            Some(format!(
                "its length is {length} where {width} is expected, so the file is cut short, or a record has the wrong \
                 length and has shifted those after it; check format.widths, format.unit and format.line_separator"
            ))
        } else if layout.is_none() && options.layouts.iter().any(|other| other.width() != width) {
            Some(format!("its length is not known, since {}", unknown_prefix(self.rules, record)))
        } else if is_countable() {
            None
        } else {
            let check = EncodingCheck::new(encoding, record);
            (!check.passes(record)).then(|| format!("its length is not known, since {}", check.reason()))
        };
        Some(Found { end, next: end, is_ended: true, doubt })
    }

    /// Reads at least as much again as is waiting, which keeps the repeated scans of a long record linear.
    fn fill(&mut self) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = READ_BYTES.max(self.buffer.len());
        let count = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.buffer).map_err(Error::from_read)?;
        self.has_ended = count < wanted;
        if self.rules.options.multiline && self.rules.separator == Separator::None {
            self.buffer.retain(|byte| !is_line_end(byte));
        }
        Ok(())
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
