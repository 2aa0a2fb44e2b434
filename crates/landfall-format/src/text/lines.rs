//! Finds and counts the physical lines of a text. LF, CRLF and a bare CR each end one, in any mixture.

use fearless_simd::{Level, dispatch};
use memchr::{memchr2, memmem, memrchr2};

use super::masks::{LineEnds, STRIDE, Stride};

/// A line's place in a text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub(crate) start: usize,
    /// The line end begins at this offset.
    pub(crate) end: usize,
    /// The next line begins at this offset.
    pub(crate) next: usize,
}

impl Line {
    /// Returns the line that begins at `start`.
    #[inline]
    pub(crate) fn at(text: &[u8], start: usize) -> Self {
        match memchr2(b'\n', b'\r', &text[start..]) {
            Some(length) => Self { start, end: start + length, next: after_line_end(text, start + length) },
            None => Self { start, end: text.len(), next: text.len() },
        }
    }

    #[inline]
    pub(crate) fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start..self.end]
    }

    /// Tells whether this line is only the second part of a [doubled line end](DoubledEnds).
    pub(crate) fn is_rest_of_line_end(self, text: &[u8]) -> bool {
        DoubledEnds(text[..self.start].ends_with(b"\r")).continue_in(&text[self.start..self.next])
    }
}

/// Records whether lines end in CR CR LF, as they do when a program writes CR LF to a file in text mode on Windows.
/// The CR LF then counts as a line, but is not a gap.
#[derive(Clone, Copy, Default)]
pub(crate) struct DoubledEnds(bool);

impl DoubledEnds {
    /// Judges by a sample, for callers that cannot see the byte before each line.
    pub(crate) fn find(sample: &[u8]) -> Self {
        Self(memmem::find(sample, b"\r\r\n").is_some())
    }

    /// Tells whether the line that begins `rest` only completes the line end before it.
    pub(crate) fn continue_in(self, rest: &[u8]) -> bool {
        self.0 && rest.starts_with(b"\r\n")
    }
}

/// Returns the position after the line end that begins at `end`.
#[inline(always)]
pub(crate) fn after_line_end(text: &[u8], end: usize) -> usize {
    end + 1 + usize::from(text[end..].starts_with(b"\r\n"))
}

pub(crate) fn all(text: &[u8]) -> impl Iterator<Item = Line> {
    let from = |start: usize| (start < text.len()).then(|| Line::at(text, start));
    std::iter::successors(from(0), move |line| from(line.next))
}

/// Tells whether a line holds nothing but spaces, or the Ctrl-Z with which DOS ended a file.
#[inline]
pub(crate) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| matches!(byte, b' ' | 0x1A))
}

/// Yields the offset at which each line begins.
pub fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    all(text).map(|line| line.start)
}

/// Counts each LF, CRLF and bare CR.
pub fn count_line_ends(text: &[u8]) -> u64 {
    let mut line_ends = LineEnds::default();
    let mut ended = 0;
    dispatch!(Level::new(), simd => for at in (0..text.len()).step_by(STRIDE) {
        ended += u64::from(line_ends.next(&Stride::load(simd, text, at)).1.count_ones());
    });
    ended
}

pub(crate) fn count(text: &[u8]) -> u64 {
    let unfinished = text.last().is_some_and(|byte| !matches!(byte, b'\n' | b'\r'));
    count_line_ends(text) + u64::from(unfinished)
}

pub(crate) fn count_not_blank(text: &[u8]) -> u64 {
    all(text).filter(|line| !is_blank(line.of(text))).count() as u64
}

/// Returns the first start of a line at or after `position`, which is not 0; or else the end of the text.
pub(crate) fn boundary_from(text: &[u8], position: usize) -> usize {
    if position >= text.len() { text.len() } else { Line::at(text, position - 1).next }
}

/// Returns the length of the lines that are whole whatever follows. A CR at the very end may be half a CRLF.
pub(crate) fn whole_length(text: &[u8]) -> usize {
    start_of_last(text.strip_suffix(b"\r").unwrap_or(text))
}

/// Returns the length of `text` less its last `count` lines, and less any blank lines after those.
pub(crate) fn length_without_last(mut text: &[u8], count: u64) -> usize {
    let mut left = count;
    while left > 0 && !text.is_empty() {
        let body = text.strip_suffix(b"\n").unwrap_or(text);
        let body = body.strip_suffix(b"\r").unwrap_or(body);
        let (before, line) = body.split_at(start_of_last(body));
        left -= u64::from(left < count || !is_blank(line));
        text = before;
    }
    text.len()
}

fn start_of_last(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}
