//! Reads XML of which the exact spelling is expected. Each function gives nothing for any other.

use std::{borrow::Cow, io::Read};

use landfall_core::Limits;
use memchr::memmem;
use zip::ZipArchive;

use crate::excel::workbook::Spooled;

const READ_BYTES: u64 = 128 << 10;
/// A row or a string may have this much markup, or less if `limits.record_size` is lower.
const ITEM_BYTES_MAX: usize = 1 << 20;

/// The names of an element that holds a long list, and of each item of the list.
pub(super) struct List {
    pub(super) name: &'static str,
    pub(super) item: &'static str,
}

impl List {
    /// Reads a member to its end, and gives `take` the list's content in runs of whole items.
    pub(super) fn read(
        &self,
        archive: &mut ZipArchive<Spooled>,
        index: usize,
        limits: &Limits,
        mut take: impl FnMut(&str) -> Option<()>,
    ) -> Option<()> {
        let member = archive.by_index(index).ok()?;
        // The stated sizes have been held against the limits, and could lie.
        let stated_bytes = member.size();
        let mut member = member.take(stated_bytes.checked_add(1)?);
        let item_end = format!("</{}>", self.item);
        let list_end = format!("</{}>", self.name);
        let mut buffer = Vec::new();
        let mut read_more = |buffer: &mut Vec<u8>| member.by_ref().take(READ_BYTES).read_to_end(buffer).ok();
        read_more(&mut buffer)?;
        let (start, is_empty) = self.find_start(&buffer)?;
        buffer.drain(..start);
        let mut has_ended = is_empty;
        while !has_ended {
            let items = memmem::rfind(&buffer, item_end.as_bytes()).map_or(0, |at| at + item_end.len());
            let end = memmem::find(&buffer[items..], list_end.as_bytes()).map(|at| items + at);
            has_ended = end.is_some();
            take(simdutf8::basic::from_utf8(&buffer[..end.unwrap_or(items)]).ok()?)?;
            buffer.drain(..items);
            let is_stuck = buffer.len() > ITEM_BYTES_MAX.min(limits.record_size.bytes());
            if !has_ended && (is_stuck || read_more(&mut buffer)? == 0) {
                return None;
            }
        }
        std::io::copy(&mut member, &mut std::io::sink()).ok()?;
        (member.limit() == 1).then_some(())
    }

    /// Returns where the list's content begins in the `head` of its member, and whether its element is an empty one.
    fn find_start(&self, head: &[u8]) -> Option<(usize, bool)> {
        let start = memmem::find(head, format!("<{}", self.name).as_bytes())?;
        let end = start + memchr::memchr(b'>', &head[start..])? + 1;
        let before = str::from_utf8(&head[..start]).ok()?.to_ascii_lowercase();
        let encoding = before.split_once("encoding").map(|(_, rest)| rest.trim_start_matches(['=', '"', '\'']));
        let mut tag = Cursor(str::from_utf8(&head[start + 1 + self.name.len()..end]).ok()?);
        let is_empty = tag.pass_attributes()?;
        (!before.contains("<!") && encoding.is_none_or(|name| name.starts_with("utf-8"))).then_some((end, is_empty))
    }
}

/// The text that has yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a str);

impl<'a> Cursor<'a> {
    /// Moves past `expected`, and tells whether it was there.
    #[inline(always)]
    pub(super) fn eat(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, expected: &str) -> Option<()> {
        self.eat(expected).then_some(())
    }

    pub(super) fn pass_space(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    /// Takes the text before the next `end`, which is an ASCII character.
    #[inline(always)]
    pub(super) fn until(&mut self, end: u8) -> Option<&'a str> {
        let bytes = self.0.as_bytes();
        // Most values are short, and are found in one word with no call.
        let in_word = bytes.first_chunk().and_then(|word| {
            let each_byte = u64::from_le_bytes([1; 8]);
            let differences = u64::from_le_bytes(*word) ^ (each_byte * u64::from(end));
            let marks = differences.wrapping_sub(each_byte) & !differences & (each_byte << 7);
            (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
        });
        let (taken, rest) = self.0.split_at_checked(in_word.or_else(|| memchr::memchr(end, bytes))?)?;
        self.0 = rest;
        Some(taken)
    }

    /// Takes the value of an attribute whose `start` is its space, its name, the equals sign and the quote.
    #[inline(always)]
    pub(super) fn attribute(&mut self, start: &str) -> Option<&'a str> {
        let mut after = *self;
        after.expect(start)?;
        let value = after.until(b'"')?;
        self.0 = &after.0[1..];
        Some(value)
    }

    /// Moves past a tag's other attributes and its end, and tells whether its element is an empty one.
    #[inline(always)]
    pub(super) fn pass_attributes(&mut self) -> Option<bool> {
        self.pass_attributes_if(|_| true)
    }

    /// Does the same, provided that `is_unheeded` holds for each attribute's name.
    #[inline(always)]
    pub(super) fn pass_attributes_if(&mut self, is_unheeded: impl Fn(&str) -> bool) -> Option<bool> {
        loop {
            if self.eat(">") {
                return Some(false);
            } else if self.eat("/>") || self.eat(" />") {
                return Some(true);
            }
            self.expect(" ")?;
            let name = self.until(b'=')?;
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b':');
            self.attribute("=\"").filter(|_| is_name && is_unheeded(name))?;
        }
    }

    /// Takes an element `t`, with the text that calamine would give for it.
    pub(super) fn text_element(&mut self) -> Option<Cow<'a, str>> {
        let keeps_space = !self.eat("<t>");
        if keeps_space {
            self.expect("<t xml:space=\"preserve\">")?;
        }
        let written = self.until(b'<')?;
        self.expect("</t>")?;
        let text = unescaped(written)?;
        let is_padded = text.len() != text.trim_ascii().len();
        (keeps_space || !is_padded).then_some(text)
    }
}

/// Resolves the entities of XML. A line end to normalise, or one of Excel's own escapes, is not plain.
#[inline]
pub(super) fn unescaped(written: &str) -> Option<Cow<'_, str>> {
    if memchr::memchr3(b'&', b'_', b'\r', written.as_bytes()).is_none() {
        return Some(written.into());
    }
    quick_xml::escape::unescape(written).ok().filter(|text| !text.contains("_x") && !text.contains('\r'))
}

/// Reads up to nine digits.
#[inline(always)]
pub(super) fn number(digits: &str) -> Option<u32> {
    if !(1..=9).contains(&digits.len()) {
        return None;
    }
    digits.bytes().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}
