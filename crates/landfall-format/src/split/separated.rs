//! Splits text whose records end with `split.separator`, and holds what that shares with splitting delimited text.

use std::{io::Read, sync::Arc};

use encoding_rs::{Encoding, UTF_8};
use landfall_core::{Error, Result};
use regex::bytes::Regex;

use super::{Container, Outline, Splitting};
use crate::{
    input::Input,
    producer::Output,
    text::{EncodingCheck, TextOptions},
};

const READ_BYTES: usize = 256 << 10;
/// A separator counts once this much text follows it, so that where a read ended cannot cut it short.
const MARGIN_BYTES: usize = 4 << 10;

/// Returns the mark that each part begins with, so that spreadsheets read it as they read the file.
pub(crate) fn byte_order_mark(input: &Input) -> Vec<u8> {
    Encoding::for_bom(input.content.head()).map_or(Vec::new(), |_| "\u{FEFF}".into())
}

/// Bytes that were not transcoded are copied whatever they are, so nothing of them is lost.
pub(crate) fn check_transcoded(encoding: &'static Encoding, text: &[u8]) -> Result<()> {
    match (encoding != UTF_8).then(|| EncodingCheck::new(encoding, text)) {
        Some(check) if !check.passes(text) => Err(Error::file(check.reason())),
        _ => Ok(()),
    }
}

pub(crate) fn split_at(
    separator: &Regex,
    input: Input,
    text: &Arc<TextOptions>,
    splitting: &Splitting,
    output: &mut Output,
) -> Result<()> {
    let context = Arc::clone(&input.context);
    let mut opener = Some(byte_order_mark(&input));
    let mut stream = input.into_stream(text)?;
    let mut outline = Outline::flat(splitting, &context, output);
    let limit = context.limits.record_size;
    let mut buffer = Vec::new();
    let mut has_ended = false;
    // All the text so far may be a header, which has several lines or no end.
    let mut is_doubtful = false;
    while !has_ended {
        // Doubling keeps the repeated scans of a long record linear.
        let wanted = READ_BYTES.max(buffer.len());
        has_ended = stream.by_ref().take(wanted as u64).read_to_end(&mut buffer).map_err(Error::from_read)? < wanted;
        let mut start = 0;
        while let Some(length) = record_length(separator, &buffer[start..], has_ended, limit.bytes())? {
            let record = &buffer[start..][..length];
            start += length;
            check_transcoded(stream.encoding, record)?;
            if let Some(mut opener) = opener.take() {
                let is_header = splitting.header.unwrap_or(true);
                opener.extend(if is_header { record } else { &[] });
                outline.open(Container { opener, separator: b"", closer: Vec::new() });
                if is_header {
                    is_doubtful = !separator.is_match(record) || record.trim_ascii().contains(&b'\n');
                    continue;
                }
            }
            if !record.trim_ascii().is_empty() {
                outline.record(0, record)?;
                is_doubtful = false;
            }
        }
        buffer.drain(..start);
    }
    if is_doubtful {
        return Err(Error::file("all of it would be one header; check split.separator"));
    }
    outline.output().skip(stream.skipped());
    outline.finish(splitting)
}

/// Returns the length of the record at the start of `text`, with its separator, or `None` if more text is needed to
/// tell.
fn record_length(separator: &Regex, text: &[u8], is_final: bool, bytes_max: usize) -> Result<Option<usize>> {
    let mut passed = 0;
    let mut is_quoted = false;
    let mut ends = separator.find_iter(text).filter(|found| !found.is_empty());
    let found = ends.find(|found| {
        for quote in memchr::memchr_iter(b'"', &text[passed..found.start()]).map(|at| at + passed) {
            // The mark in `5" pipe` opens nothing.
            is_quoted = !is_quoted && !text[..quote].last().is_some_and(u8::is_ascii_alphanumeric);
        }
        passed = found.start();
        !is_quoted
    });
    let end = found.map_or(text.len(), |found| found.end());
    if end > bytes_max {
        return Err(Error::file(
            "a record is longer than limits.record_size; check split.separator, and that each quote is closed",
        ));
    }
    Ok(Some(end).filter(|end| *end > 0 && (is_final || end + MARGIN_BYTES <= text.len())))
}
