//! Recognises formats that begin with lines of `Name: value`. The titles of reports do too, which is why the names
//! decide.

use super::{Sample, begins};
use crate::text::lines;

/// The lines up to the first blank one, if all of them are fields or the continuations of fields.
struct Header<'a>(&'a [u8]);

impl<'a> Header<'a> {
    fn of(text: &'a [u8]) -> Option<Self> {
        let mut end = 0;
        for line in lines::all(text).take_while(|line| line.start < line.end) {
            let written = line.of(text);
            let name = written.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
            let is_field = name > 0 && written.get(name) == Some(&b':');
            if !is_field && (end == 0 || !written[0].is_ascii_whitespace()) {
                return None;
            }
            end = line.end;
        }
        Some(Self(&text[..end]))
    }

    fn get(&self, name: &str) -> Option<&'a [u8]> {
        let mut lines = lines::all(self.0).map(|line| line.of(self.0));
        lines.find(|line| begins(line, name)).map(|line| line[name.len()..].trim_ascii())
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.get(name).is_some())
    }

    fn was_sent(&self) -> bool {
        self.has_any(&["To:", "Received:", "Return-Path:", "Delivered-To:"])
    }
}

/// Tells whether a text is MHTML: a MIME message that holds a page and was not sent to anybody.
pub(crate) fn is_web_archive(text: &[u8]) -> bool {
    Header::of(text).is_some_and(|header| {
        let kind = header.get("Content-Type:").unwrap_or_default();
        let is_page = begins(kind, "text/html") && header.has_any(&["MIME-Version:"]);
        !header.was_sent() && (is_page || begins(kind, "multipart/related") || header.has_any(&["X-Document-Type:"]))
    })
}

pub(super) fn message(sample: &Sample<'_>) -> Option<&'static str> {
    // A mailbox has a line of its own above each message.
    let is_mailbox = sample.first.starts_with(b"From ");
    let header = Header::of(&sample.text[if is_mailbox { lines::Line::at(sample.text, 0).next } else { 0 }..])?;
    let is_addressed = |name| header.get(name).is_some_and(|address| address.contains(&b'@'));
    let is_mail = (header.has_any(&["MIME-Version:"]) && header.has_any(&["Content-Type:", "From:"]))
        || (is_addressed("From:") && header.has_any(&["Message-ID:", "Received:", "Return-Path:"]))
        || (is_addressed("From:") && is_addressed("To:") && header.has_any(&["Subject:"]));
    is_mail.then_some("an e-mail message")
}

pub(super) fn directory(sample: &Sample<'_>) -> Option<&'static str> {
    let mut lines = sample.lines().filter(|line| !matches!(*line, [b'#' | b' ', ..] | b"version: 1"));
    let name = lines.next()?;
    let is_entry = begins(name, "dn::") || (begins(name, "dn:") && name.contains(&b'='));
    (is_entry && lines.next().is_none_or(|line| Header::of(line).is_some())).then_some("an LDIF file")
}
