//! Recognises files that are not the text that a format expects, so that they fail with a plain reason.

mod encoding;
mod foreign;
mod signature;
#[cfg(test)]
mod tests;

use landfall_core::{Error, Result, excerpt};

use self::encoding::{refuse_binary, refuse_other_byte_order};
pub(crate) use self::{
    encoding::doubt_encoding,
    foreign::{Screen, is_web_archive, refuse_foreign},
    signature::refuse_by_signature,
};
use crate::text::{TextOptions, lines};

const LEAVE_OUT: &str = "leave it out with `exclude` (in an archive, with format.members)";

/// This much of a text is looked at.
const HEAD_BYTES: usize = 1024;

/// Returns the error for a file that looks like `what`, which no format reads.
pub(crate) fn looks_like(what: &str) -> Error {
    Error::file(format!("this looks like {what}, which cannot be read; have it sent in another form, or {LEAVE_OUT}"))
}

/// Returns the error for a file that looks like `what`, which the options keep from the format `kind`.
pub(crate) fn is_for(kind: &str, what: &str) -> Error {
    Error::file(format!("this looks like {what}; set format.type = \"{kind}\" to read it as one, or {LEAVE_OUT}"))
}

/// Returns the error for text that no format claims.
pub(crate) fn unrecognised() -> Error {
    Error::file("the format was not recognised; set format.type")
}

/// Refuses a file that a text format is about to read, if it is not text.
pub(crate) fn refuse_unless_text(head: &[u8], options: &TextOptions) -> Result<()> {
    refuse_by_signature(head)?;
    refuse_other_byte_order(head, options.encoding)?;
    refuse_binary(options.decode_head(&head[..head.len().min(HEAD_BYTES)]).as_bytes())
}

/// Refuses one line of text under the name of a binary file: a server's complaint, or a stump. It would otherwise
/// load as a header with no rows, and give the table its words as columns.
pub(crate) fn refuse_message(text: &[u8], extension: &str) -> Result<()> {
    if lines::count_not_blank(text) != 1 {
        return Ok(());
    }
    let line = excerpt(text.trim_ascii());
    Err(Error::file(format!("it is named as .{extension} but holds only the text {line}; have the file sent again")))
}

/// Refuses text that says itself that it is HTML or XML, as a server's error page does. No table starts so.
pub(crate) fn refuse_declared_markup(text: &[u8]) -> Result<()> {
    let text = text.trim_ascii_start();
    let starts = |mark: &[u8]| text.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    if starts(b"<!doctype html") || starts(b"<html") {
        return Err(looks_like("an HTML page"));
    }
    if starts(b"<?xml ") { Err(is_for("xml", "an XML document")) } else { Ok(()) }
}

/// Refuses text with a structure of its own, which would otherwise pass for a table of one column.
pub(crate) fn refuse_markup(text: &[u8]) -> Result<()> {
    refuse_declared_markup(text)?;
    let text = text.trim_ascii();
    let head = &text[..text.len().min(HEAD_BYTES)];
    let holds = |mark: &[u8]| memchr::memmem::find(text, mark).is_some();
    match head {
        [b'<', b'?' | b'!', ..] => Err(is_for("xml", "an XML document")),
        [b'<', ..] if holds(b"</") || holds(b"/>") => Err(is_for("xml", "an XML document")),
        [b'I', b'S', b'A', mark, b'0', _, again, ..] if mark == again => Err(is_for("edi", "an X12 interchange")),
        _ if head.starts_with(b"UNA:+") || head.starts_with(b"UNB+") => Err(is_for("edi", "an EDIFACT interchange")),
        _ => Ok(()),
    }
}
