//! Tells JSON from other text, and JSON Lines from documents. What it looks at depends on the file alone.

use landfall_core::Result;

use super::{
    options::Options,
    tokenizer::{Fault, Tokenizer},
};
use crate::{
    input::{Head, Input},
    text::lines,
};

/// This many lines are tried when the extension does not say that a file is JSON.
const LINES_TRIED: usize = 8;
/// No other format is valid JSON for this long.
const CONVINCING_BYTES: usize = 1024;
/// This much text is looked at, unless that is less than two whole lines.
const SAMPLE_BYTES: usize = 64 << 10;
/// This much text is searched for the first keys.
const KEYS_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Each line has a value, though some may be damaged.
    Lines,
    /// The values are valid, and span lines or share them.
    Free,
    /// There is just one line.
    Single,
    /// The text is a document with a fault, or is empty.
    Other,
}

pub(super) fn is_json(head: &Head<'_>) -> bool {
    if matches!(head.extension, "json" | "jsonl" | "ndjson") {
        return true;
    }
    let text = head.text.trim_ascii_start();
    let valid: Vec<bool> = filled_lines(text).take(LINES_TRIED).map(is_container).collect();
    let mostly = 2 * valid.iter().filter(|ok| **ok).count() > valid.len();
    // A table with one column of JSON values has a header, and its extension says that it is a table.
    let is_table = matches!(head.extension, "csv" | "tsv");
    let start = &text[..text.len().min(2 * CONVINCING_BYTES)];
    valid.first() == Some(&true)
        || !is_table && (mostly || opens_with_key(text))
        || opens(text) && first_fault(start).is_none_or(|(_, at)| at >= CONVINCING_BYTES)
}

pub(super) fn layout(input: &mut Input, options: &Options) -> Result<Layout> {
    let mut wanted = SAMPLE_BYTES;
    let line_max = options.limits.record_size.bytes();
    loop {
        input.content.look_ahead(wanted)?;
        let head = input.content.head();
        let is_whole = head.len() < wanted;
        let text = options.text.decode_head(head);
        let text = options.text.past_preamble(text.as_bytes());
        let kept = || {
            let before_stop = filled_lines(text).take_while(|line| !options.text.stops_at(line));
            before_stop.filter(|line| !options.text.skips(line))
        };
        if is_whole || wanted >= line_max || kept().nth(2).is_some() {
            let is_named_lines = is_named_lines(input);
            return Ok(Sample { text, is_whole, is_named_lines, line_max }.layout(kept));
        }
        wanted *= 2;
    }
}

/// Tells whether the extension is that of JSON Lines.
pub(super) fn is_named_lines(input: &Input) -> bool {
    matches!(input.extension.as_str(), "jsonl" | "ndjson")
}

/// Returns the keys of the object that the file begins with, as far as they are near its start.
pub(super) fn first_keys(input: &Input, options: &Options) -> Vec<String> {
    let head = input.content.head();
    let text = options.text.decode_head(&head[..head.len().min(KEYS_BYTES)]);
    let text = options.text.past_preamble(text.as_bytes());
    let mut tokenizer = Tokenizer::new(text, 0, usize::MAX);
    let mut keys = Vec::new();
    let mut has_next = tokenizer.peek() == Some(b'{') && tokenizer.enter(b'}');
    while has_next && let Ok(key) = tokenizer.key() {
        keys.push(String::from_utf8_lossy(&key.string(text)).into_owned());
        has_next = tokenizer.value(0).and_then(|_| tokenizer.has_next(b'}')) == Ok(true);
    }
    keys
}

struct Sample<'a> {
    text: &'a [u8],
    /// The sample is all of the file.
    is_whole: bool,
    /// The extension is that of JSON Lines.
    is_named_lines: bool,
    line_max: usize,
}

impl<'a> Sample<'a> {
    fn layout<I: Iterator<Item = &'a [u8]>>(&self, lines: impl Fn() -> I) -> Layout {
        let mut first_two = lines().map(<[u8]>::trim_ascii);
        let Some(first) = first_two.next() else { return Layout::Other };
        let Some(second) = first_two.next() else { return Layout::Single };
        if first.len() > self.line_max {
            return Layout::Other;
        } else if is_value(first) && is_value(second) {
            return Layout::Lines;
        }
        let count = lines().count() - usize::from(!self.is_whole);
        let values = lines().take(count).filter(|line| is_value(line)).count();
        // Within a document, a line that is a whole value stands between two that are not.
        if 2 * values > count {
            return Layout::Lines;
        } else if first_fault(self.text).is_none_or(|(fault, _)| fault == Fault::CutShort && !self.is_whole) {
            return Layout::Free;
        }
        // The text is damaged. A document read as lines would give fragments, so that needs some evidence.
        let Some(opening) = lines().map(<[u8]>::trim_ascii).find(|line| opens(line)) else { return Layout::Lines };
        let opens_list = opening.starts_with(b"[") || opening.ends_with(b"[");
        let are_lines = is_value(opening) || self.is_named_lines && values > 0 || 2 * values == count && !opens_list;
        if are_lines { Layout::Lines } else { Layout::Other }
    }
}

fn filled_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines::all(text).map(|line| line.of(text)).filter(|line| !lines::is_blank(line.trim_ascii()))
}

fn opens(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
}

/// Tells whether the text begins as an object or an array of them does, whatever follows.
fn opens_with_key(text: &[u8]) -> bool {
    let mut tokenizer = Tokenizer::new(text, usize::from(text.starts_with(b"[")), usize::MAX);
    tokenizer.peek() == Some(b'{') && tokenizer.enter(b'}') && tokenizer.key().is_ok()
}

fn is_value(line: &[u8]) -> bool {
    let mut tokenizer = Tokenizer::new(line, 0, usize::MAX);
    tokenizer.value(0).and_then(|_| tokenizer.finish()).is_ok()
}

fn is_container(line: &[u8]) -> bool {
    opens(line) && is_value(line)
}

/// Returns what keeps the text from being values one after another, and where.
fn first_fault(text: &[u8]) -> Option<(Fault, usize)> {
    let mut tokenizer = Tokenizer::new(text, 0, usize::MAX);
    while tokenizer.peek().is_some() {
        if let Err(fault) = tokenizer.value(0) {
            return Some((fault, tokenizer.at));
        }
    }
    None
}
