//! Recognises text formats that cannot be read, and that would otherwise land as a table of junk.
//!
//! A table must never be taken for one of these, so each needs more than a first word: its grammar has to show, in a
//! way that no header or record would. Every text file comes here, and most are dismissed by their first line.

mod bank;
mod mail;
mod settings;
mod sql;

use landfall_core::{Error, Result};

pub(crate) use self::mail::is_web_archive;
use super::looks_like;
use crate::text::lines;

/// A recogniser names the format that a text is in, if it knows that format.
type Recogniser = fn(&Sample<'_>) -> Option<&'static str>;

const RECOGNISERS: &[Recogniser] = &[
    bank::ofx,
    bank::swift,
    bank::nacha,
    bank::bai2,
    bank::quicken,
    sql::script,
    mail::message,
    mail::directory,
    by_opening,
    old_sheet,
    arff,
    jsonp,
    settings::yaml,
    settings::ini,
];

/// The start of a text, from its first line that is not blank. It may end in the middle of a line.
struct Sample<'a> {
    text: &'a [u8],
    first: &'a [u8],
    extension: &'a str,
}

impl<'a> Sample<'a> {
    /// Returns the lines that are not blank, without the white space at their ends.
    fn lines(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let text = self.text;
        lines::all(text).map(|line| line.of(text).trim_ascii_end()).filter(|line| !line.is_empty())
    }

    fn holds(&self, mark: &str) -> bool {
        memchr::memmem::find(self.text, mark.as_bytes()).is_some()
    }
}

/// The screen refuses these formats, unless a source's keys say how its files are read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Screen {
    is_told: bool,
    has_record_path: bool,
}

impl Screen {
    /// `is_told` says that a key names the format, or gives the widths or the pattern of its records.
    pub(crate) fn new(is_told: bool, has_record_path: bool) -> Self {
        Self { is_told, has_record_path }
    }

    pub(crate) fn check(self, text: &[u8], extension: &str) -> Result<()> {
        if self.is_told || (self.has_record_path && text.trim_ascii_start().starts_with(b"<")) {
            return Ok(());
        }
        refuse_foreign(text, extension)
    }
}

pub(crate) fn refuse_foreign(text: &[u8], extension: &str) -> Result<()> {
    let text = text.trim_ascii_start();
    let sample = Sample { text, first: lines::Line::at(text, 0).of(text).trim_ascii_end(), extension };
    let Some(what) = RECOGNISERS.iter().find_map(|recognise| recognise(&sample)) else { return Ok(()) };
    let otherwise = if text.starts_with(b"<") {
        "If it is well-formed XML, format.record_path can choose its records"
    } else {
        "To read it as plain text all the same, set format.type"
    };
    Err(Error::file(format!("{}. {otherwise}", looks_like(what))))
}

fn begins(line: &[u8], mark: &str) -> bool {
    line.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
}

fn is_digits(text: &[u8], count: usize) -> bool {
    text.len() == count && text.iter().all(u8::is_ascii_digit)
}

/// Recognises the formats whose first line leaves no doubt.
fn by_opening(sample: &Sample<'_>) -> Option<&'static str> {
    let first = sample.first;
    let is = |line: &str| first.eq_ignore_ascii_case(line.as_bytes());
    // The byte 11 begins a message that was captured with its framing.
    match first.strip_prefix(b"\x0B").unwrap_or(first) {
        [b'M', b'S', b'H', _, b'^', b'~', ..] | [b'F' | b'B', b'H', b'S', _, b'^', b'~', ..] => Some("an HL7 message"),
        _ if is("BEGIN:VCALENDAR") => Some("an iCalendar file"),
        _ if is("BEGIN:VCARD") => Some("a vCard file"),
        _ if is("0 HEAD") => Some("a GEDCOM file"),
        _ if is("WARC/1.0") || is("WARC/1.1") => Some("a WARC archive"),
        _ if first.starts_with(b"8=FIX.") || first.starts_with(b"8=FIXT.") => Some("a FIX message"),
        _ if first.starts_with(b"STX=ANA") => Some("a TRADACOMS transmission"),
        _ if first.starts_with(b"-----BEGIN ") && first.ends_with(b"-----") && sample.holds("\n-----END ") => {
            // OpenPGP armour has an error message of its own.
            (!first.starts_with(b"-----BEGIN PGP ")).then_some("a key or a certificate in PEM")
        }
        _ => None,
    }
}

fn arff(sample: &Sample<'_>) -> Option<&'static str> {
    let mut lines = sample.lines().filter(|line| !line.starts_with(b"%"));
    (begins(lines.next()?, "@relation") && begins(lines.next()?, "@attribute")).then_some("an ARFF file")
}

/// Recognises JSON within a call, as in `callback({"id": 1});`.
fn jsonp(sample: &Sample<'_>) -> Option<&'static str> {
    let name_length = sample.text.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"_$.".contains(byte))?;
    let argument = sample.text[name_length..].strip_prefix(b"(")?.trim_ascii_start();
    let object = argument.strip_prefix(b"[").unwrap_or(argument).trim_ascii_start();
    let has_key = object.strip_prefix(b"{")?.trim_ascii_start().starts_with(b"\"");
    (name_length > 0 && has_key).then_some("JSONP, or JSON within a JavaScript call")
}

fn old_sheet(sample: &Sample<'_>) -> Option<&'static str> {
    let is_cell = |line: &[u8]| matches!(line, [b'C' | b'F', b';', b'X' | b'Y', b'1'..=b'9', ..]);
    let is_flat = || sample.holds("<office:document ") && sample.holds("application/vnd.oasis.opendocument.");
    if sample.first.starts_with(b"ID;P") && sample.lines().any(is_cell) && sample.holds(";K") {
        Some("a SYLK file")
    } else if sample.first == b"TABLE" && sample.lines().nth(1) == Some(b"0,1") {
        Some("a DIF file")
    } else if (sample.first.starts_with(b"<?xml") || sample.first.starts_with(b"<office:")) && is_flat() {
        Some("a flat OpenDocument file")
    } else {
        None
    }
}
