//! Detects a file that is not text in the encoding in which it is about to be read.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use landfall_core::{Error, Result};

use super::{HEAD_BYTES, LEAVE_OUT};
use crate::text::TextOptions;

/// UTF-16 in the wrong byte order is valid, and reads as Chinese.
pub(super) fn refuse_other_byte_order(head: &[u8], encoding: &'static Encoding) -> Result<()> {
    let other = match *head {
        [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] if encoding == UTF_16LE => "utf-16be",
        [1..=127, 0, 1..=127, 0, 1..=127, 0, ..] if encoding == UTF_16BE => "utf-16le",
        _ => return Ok(()),
    };
    Err(Error::file(format!("this looks like UTF-16 in the other byte order; set format.encoding = \"{other}\"")))
}

/// Returns the notice for a file that is UTF-8 although `encoding` names another, in which any bytes would pass for
/// letters.
pub(crate) fn doubt_encoding(head: &[u8], options: &TextOptions) -> Option<String> {
    let encoding = options.encoding;
    if encoding == UTF_8 || !encoding.is_ascii_compatible() || Encoding::for_bom(head).is_some() {
        return None;
    }
    // The head may end within a character.
    let valid = match str::from_utf8(head) {
        Ok(_) => head,
        Err(error) if error.error_len().is_none() => &head[..error.valid_up_to()],
        Err(_) => return None,
    };
    (!valid.is_ascii()).then(|| {
        format!(
            "The file looks like UTF-8 but was read as {}, as format.encoding says. If its letters are garbled, \
             remove that key.",
            encoding.name().to_ascii_lowercase()
        )
    })
}

/// Refuses what is not text in the chosen encoding. A few control characters, or NULs as padding, do not count.
pub(super) fn refuse_binary(text: &[u8]) -> Result<()> {
    let head = &text[..text.len().min(HEAD_BYTES)];
    let encoding = match *head {
        [1..=255, 0, 1..=255, 0, ..] => Some("utf-16le"),
        [0, 1..=255, 0, 1..=255, ..] => Some("utf-16be"),
        _ => None,
    };
    if let Some(encoding) = encoding {
        let advice = format!("set format.encoding = \"{encoding}\"");
        return Err(Error::file(format!("this looks like UTF-16 without a byte order mark; {advice}")));
    }
    // Bytes 1 to 3 and 28 to 31 serve as delimiters, and 27 starts a terminal colour.
    let controls = head.iter().filter(|byte| matches!(byte, 4..=8 | 14..=25)).count();
    if head.starts_with(&[0]) || (controls >= 4 && controls * 50 > head.len()) {
        let advice = format!("if it is text, set format.encoding; otherwise {LEAVE_OUT}");
        return Err(Error::file(format!("this looks like binary data of no known format; {advice}")));
    }
    Ok(())
}
