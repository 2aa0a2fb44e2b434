//! Finds the encoding of markup, which is given or declared and never guessed.

use std::{borrow::Cow, io::Read, sync::LazyLock};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use landfall_core::{Error, Result};
use regex::bytes::Regex;

use crate::text::EncodingCheck;

/// Only this much of a document is searched for a declaration.
const HEAD_BYTES: usize = 64 << 10;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(?:<\?xml\s[^>]*?encoding|<meta\s[^>]*?charset)\s*=\s*["']?\s*([\w.:-]+)"#)
        .expect("the regex is valid")
});

/// Returns the encoding that the first bytes show, by a byte order mark or by a `<` in UTF-16.
fn evident(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [b'<', 0, ..] => Some(UTF_16LE),
        [0, b'<', ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(head).map(|(encoding, _)| encoding),
    }
}

/// Returns the start of a document in a form in which its ASCII can be searched.
pub(super) fn searchable(head: &[u8]) -> Cow<'_, [u8]> {
    match evident(head) {
        None => Cow::Borrowed(head),
        Some(encoding) if encoding == UTF_8 => Cow::Borrowed(&head["\u{FEFF}".len()..]),
        Some(encoding) => Cow::Owned(encoding.decode(head).0.into_owned().into_bytes()),
    }
}

/// `given` is what `format.encoding` or an enclosing archive says, and wins over the document's own declaration.
pub(super) fn of(head: &[u8], given: Option<&'static Encoding>) -> Result<&'static Encoding> {
    if let Some(encoding) = evident(head).or(given) {
        return Ok(encoding);
    }
    let declaration = DECLARATION.captures(&head[..head.len().min(HEAD_BYTES)]);
    declaration.map_or(Ok(UTF_8), |declaration| named(&declaration[1]))
}

/// Returns the encoding that a label declares for text with no byte order mark.
pub(super) fn named(label: &[u8]) -> Result<&'static Encoding> {
    let encoding = Encoding::for_label_no_replacement(label).ok_or_else(|| {
        let label = String::from_utf8_lossy(label);
        Error::file(format!("the file declares the encoding {label:?}, which is not known; set format.encoding"))
    })?;
    // Text that can be read a byte at a time is not in UTF-16, whatever it says.
    Ok(encoding.output_encoding())
}

/// Returns the text as UTF-8, which is not yet validated.
pub(super) fn decoded(bytes: impl Read, encoding: &'static Encoding) -> impl Read {
    let other = (encoding != UTF_8).then_some(encoding);
    DecodeReaderBytesBuilder::new().encoding(other).utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Returns a piece of decoded text, unless some of its bytes did not fit the encoding.
pub(super) fn checked<'a>(text: &'a [u8], encoding: &'static Encoding) -> Result<&'a str> {
    match str::from_utf8(text) {
        Ok(text) if encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER) => Ok(text),
        _ => Err(misfit(encoding)),
    }
}

pub(super) fn misfit(encoding: &'static Encoding) -> Error {
    Error::file(EncodingCheck::new(encoding, b"").reason())
}
