//! Divides a segment into elements, repeats and components by its separators.

use std::{borrow::Cow, fmt::Display, iter};

use landfall_core::{Error, LeftOutAs, LeftOutLine, values::write_json_string};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standard {
    X12,
    Edifact,
}

/// The marks of one interchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Separators {
    pub(super) standard: Standard,
    /// `\n` stands for any line end.
    pub(super) terminator: char,
    pub(super) element: char,
    pub(super) component: Option<char>,
    pub(super) repetition: Option<char>,
    /// The release character makes data of the character after it.
    pub(super) release: Option<char>,
}

impl Separators {
    /// EDIFACT has these separators when there is no UNA.
    pub(super) const EDIFACT: Self = Self {
        standard: Standard::Edifact,
        terminator: '\'',
        element: '+',
        component: Some(':'),
        repetition: Some('*'),
        release: Some('?'),
    };
    /// EDIFACT has these separators when there is no UNA and the character set is UNOB.
    pub(super) const EDIFACT_LEVEL_B: Self = Self {
        terminator: '\x1C',
        element: '\x1D',
        component: Some('\x1F'),
        repetition: None,
        release: None,
        ..Self::EDIFACT
    };

    /// Tells whether the separators can be told from one another, and from a tag.
    pub(super) fn are_usable(&self) -> bool {
        let marks = [Some(self.terminator), Some(self.element), self.component, self.repetition, self.release];
        let is_usable = |mark: char| can_separate(mark) && marks.iter().filter(|it| **it == Some(mark)).count() == 1;
        marks.into_iter().flatten().all(is_usable)
    }

    /// Tells cheaply that an element is one value, as it is written. Most are, and need no splitting.
    pub(super) fn is_plain(&self, element: &str) -> bool {
        let [component, repetition, release] = [self.component, self.repetition, self.release].map(first_byte);
        !element.bytes().any(|byte| byte == component || byte == repetition || byte == release)
    }

    pub(super) fn repeats<'a>(&self, element: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        split(element, self.repetition, self.release)
    }

    /// Returns the components of `repeat`, without their release characters.
    pub(super) fn components<'a>(&self, repeat: &'a str) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let release = self.release;
        split(repeat, self.component, release).map(move |component| unescape(component, release))
    }

    /// Writes an element as JSON: a string, a list of strings for a composite, or a list of such lists for an element
    /// that repeats.
    pub(super) fn write_element(&self, element: &str, out: &mut Vec<u8>) {
        let composite =
            |repeat, out: &mut _| write_list(self.components(repeat), out, |it, out| write_json_string(&it, out));
        if self.is_plain(element) {
            write_json_string(element, out);
        } else if self.repeats(element).nth(1).is_some() {
            write_list(self.repeats(element), out, composite);
        } else if split(element, self.component, self.release).nth(1).is_some() {
            composite(element, out);
        } else {
            write_json_string(&unescape(element, self.release), out);
        }
    }
}

pub(super) fn can_separate(mark: char) -> bool {
    !mark.is_ascii_alphanumeric() && mark != ' '
}

pub(super) fn is_tag(text: &str) -> bool {
    matches!(text.as_bytes(), [b'A'..=b'Z', rest @ ..] if matches!(rest.len(), 1 | 2)
        && rest.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()))
}

pub(super) struct Segment<'a> {
    /// Segments are numbered from 1.
    pub(super) number: u64,
    /// The tag is whatever stands before the first element separator, and may not be valid.
    pub(super) tag: &'a str,
    /// The text excludes the terminator. Unless the segment is readable, some characters are U+FFFD.
    pub(super) text: &'a str,
    /// These bytes include the terminator, but not the line ends that wrapped the segment.
    pub(super) written: &'a [u8],
    /// All the segment's bytes fit the encoding.
    pub(super) is_readable: bool,
    /// Only the last segment of a text can lack its terminator.
    pub(super) is_terminated: bool,
    pub(super) separators: Separators,
}

impl<'a> Segment<'a> {
    /// Returns the elements after the tag, as they are written.
    pub(super) fn elements(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut pieces = split(self.text, Some(self.separators.element), self.separators.release);
        pieces.next();
        pieces
    }

    /// Returns a value of an envelope, without its padding. Both places count from 1. X12 has no composites there.
    pub(super) fn value(&self, element: usize, component: usize) -> String {
        let element = self.elements().nth(element - 1).unwrap_or_default();
        let value = match self.separators.standard {
            Standard::X12 => element.into(),
            Standard::Edifact => self.separators.components(element).nth(component - 1).unwrap_or_default(),
        };
        value.trim().to_owned()
    }

    /// Returns a component of an element, or of its first repeat. Both places count from 1.
    pub(super) fn component(&self, element: usize, component: usize) -> Cow<'a, str> {
        let first = self.elements().nth(element - 1).and_then(|element| self.separators.repeats(element).next());
        first.and_then(|repeat| self.separators.components(repeat).nth(component - 1)).unwrap_or_default()
    }

    /// Returns the segment as a line that is left out by the keys that choose the rows.
    pub(super) fn as_left_out(&self) -> LeftOutLine {
        LeftOutLine::new(self.number, LeftOutAs::ByKey, self.text.as_bytes())
    }

    pub(super) fn write_elements(&self, out: &mut Vec<u8>) {
        write_list(self.elements(), out, |element, out| self.separators.write_element(element, out));
    }

    pub(super) fn fault(&self, problem: impl Display) -> Error {
        Error::file(format!("segment {} ({}): {problem}", self.number, self.tag))
    }
}

/// Returns the pieces between those marks that are not released. There is always one.
fn split(text: &str, mark: Option<char>, release: Option<char>) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    iter::from_fn(move || {
        let text = rest?;
        let found = mark.and_then(|mark| Some((find_mark(text, mark, release)?, mark.len_utf8())));
        rest = found.map(|(at, length)| &text[at + length..]);
        Some(found.map_or(text, |(at, _)| &text[..at]))
    })
}

/// Finds the first mark that is not released. Characters are decoded only from the first byte that could matter.
fn find_mark(text: &str, mark: char, release: Option<char>) -> Option<usize> {
    let [mark_byte, release_byte] = [Some(mark), release].map(first_byte);
    let start = text.bytes().position(|byte| byte == mark_byte || byte == release_byte)?;
    if char::from(text.as_bytes()[start]) == mark && mark.is_ascii() {
        return Some(start);
    }
    let mut is_released = false;
    let separates = |letter| {
        let separates = !is_released && letter == mark;
        is_released = !is_released && Some(letter) == release;
        separates
    };
    text[start..].find(separates).map(|at| start + at)
}

/// Returns the byte that a mark begins with, or for no mark a byte that UTF-8 never has.
fn first_byte(mark: Option<char>) -> u8 {
    mark.map_or(0xFF, |mark| mark.encode_utf8(&mut [0; 4]).as_bytes()[0])
}

fn unescape(text: &str, release: Option<char>) -> Cow<'_, str> {
    let Some(release) = release.filter(|release| text.contains(*release)) else { return text.into() };
    let mut is_release = false;
    let is_data = |letter: &char| {
        is_release = !is_release && *letter == release;
        !is_release
    };
    text.chars().filter(is_data).collect()
}

fn write_list<T>(items: impl Iterator<Item = T>, out: &mut Vec<u8>, write: impl Fn(T, &mut Vec<u8>)) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}
