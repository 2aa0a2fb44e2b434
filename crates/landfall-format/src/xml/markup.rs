//! Finds where markup begins and ends, without judging it.
//!
//! quick-xml stops for good at the first fault or stray byte, and buffers a token of any length. Records are therefore
//! cut out here first, so that a bad one costs only itself, and quick-xml reads each on its own.

use memchr::{memchr, memchr_iter, memmem};
use quick_xml::{
    Reader,
    errors::{Error, SyntaxError},
    parser::{ElementParser, Parser},
};

const DOCTYPE: &[u8] = b"<!DOCTYPE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Start,
    /// A start tag that is its own end.
    Empty,
    End,
    Text,
    CData,
    Doctype,
    /// A comment, a processing instruction or the XML declaration.
    Aside,
    /// A `<` that begins no markup.
    Stray,
}

/// Returns the token that `text` begins with and its length, or `None` if more text is needed to tell.
pub(super) fn token(text: &[u8], is_final: bool) -> Option<(Token, usize)> {
    let through = |start: usize, end: &[u8]| Some(start + memmem::find(&text[start..], end)? + end.len());
    match text {
        [] | [b'<'] => None,
        [b'<', b'/', ..] => Some((Token::End, memchr(b'>', text)? + 1)),
        [b'<', b'?', ..] => Some((Token::Aside, through(2, b"?>")?)),
        [b'<', b'!', b'-', b'-', ..] => Some((Token::Aside, through(4, b"-->")?)),
        [b'<', b'!', ..] => match text.get(..DOCTYPE.len())? {
            b"<![CDATA[" => Some((Token::CData, through(DOCTYPE.len(), b"]]>")?)),
            start if start.eq_ignore_ascii_case(DOCTYPE) => Some((Token::Doctype, doctype_length(text)?)),
            _ => Some((Token::Stray, 1)),
        },
        [b'<', first, ..] if starts_name(*first) => {
            let length = tag_length(text)?;
            Some((if text[length - 2] == b'/' { Token::Empty } else { Token::Start }, length))
        }
        [b'<', ..] => Some((Token::Stray, 1)),
        _ => Some((Token::Text, memchr(b'<', text).or(is_final.then_some(text.len()))?)),
    }
}

/// Returns the tokens of a whole text, as far as they are complete, each with its offset and its text.
pub(super) fn tokens(text: &[u8]) -> impl Iterator<Item = (Token, usize, &[u8])> {
    let at = |start: usize| token(&text[start..], true).map(|(token, length)| (token, start, &text[start..][..length]));
    std::iter::successors(at(0), move |(_, start, written)| at(start + written.len()))
}

/// No tag holds a `<`. One that seems to has lost a quote, and ends at its first `>`.
fn tag_length(text: &[u8]) -> Option<usize> {
    let next_tag = memchr(b'<', &text[1..]).map(|at| at + 1);
    let end = ElementParser::default().feed(&text[..next_tag.unwrap_or(text.len())]);
    Some(end.or_else(|| next_tag.and_then(|_| memchr(b'>', text)))? + 1)
}

fn doctype_length(text: &[u8]) -> Option<usize> {
    let mut reader = Reader::from_reader(text);
    let is_unclosed = matches!(reader.read_event(), Err(Error::Syntax(SyntaxError::UnclosedDoctype)));
    (!is_unclosed).then(|| reader.buffer_position() as usize)
}

/// Returns the length of the element that `text` begins with. Only tags of its own name count, so any others may be
/// broken.
pub(super) fn element_length(text: &[u8]) -> Option<usize> {
    let name = tag_name(text);
    let mut depth = 0_usize;
    let mut resume = 0;
    let is_own = |rest: &[u8]| rest.strip_prefix(name).and_then(<[u8]>::first).is_some_and(|byte| ends_name(*byte));
    for at in memchr_iter(b'<', text) {
        let rest = &text[at + 1..];
        let matters = at >= resume
            && match rest {
                [b'!', b'-' | b'[', ..] | [b'?', ..] => true,
                [b'/', rest @ ..] => is_own(rest),
                _ => is_own(rest),
            };
        if matters {
            let (token, length) = token(&text[at..], false)?;
            resume = at + length;
            depth = (depth + usize::from(token == Token::Start)).checked_sub(usize::from(token == Token::End))?;
            if depth == 0 {
                return Some(resume);
            }
        }
    }
    None
}

/// Returns the name in a start or end tag, with its prefix.
pub(super) fn tag_name(tag: &[u8]) -> &[u8] {
    let rest = tag.strip_prefix(b"</").or_else(|| tag.strip_prefix(b"<")).unwrap_or_default();
    &rest[..rest.iter().position(|byte| ends_name(*byte)).unwrap_or(rest.len())]
}

/// Returns a name without its prefix.
pub(super) fn local(name: &str) -> &str {
    name.bytes().position(|byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

/// Returns what stands before the colon in a name.
pub(super) fn prefix(name: &str) -> Option<&str> {
    name.split_once(':').map(|(prefix, _)| prefix)
}

/// Any character beyond ASCII passes.
pub(super) fn is_name(name: &str) -> bool {
    let continues = |byte: u8| starts_name(byte) || byte.is_ascii_digit() || matches!(byte, b'-' | b'.' | b':');
    name.bytes().next().is_some_and(starts_name)
        && name.bytes().all(continues)
        && local(name).bytes().next().is_some_and(starts_name)
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

pub(super) fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'>' | b'/')
}

/// Tells whether text outside any element is only white space, padding, a Ctrl-Z or the byte order mark of a joined
/// file.
pub(super) fn is_filler(text: &[u8]) -> bool {
    let is_filler = |letter: char| letter.is_ascii_whitespace() || matches!(letter, '\0' | '\x1A' | '\u{FEFF}');
    str::from_utf8(text).is_ok_and(|text| text.chars().all(is_filler))
}

/// Tells whether a token can stand before or after the root.
pub(super) fn is_prolog(token: Token, written: &[u8]) -> bool {
    matches!(token, Token::Aside | Token::Doctype) || token == Token::Text && is_filler(written)
}

/// Returns the length of what stands before the root of a whole text.
pub(super) fn prolog_length(text: &[u8]) -> usize {
    tokens(text).take_while(|(token, _, written)| is_prolog(*token, written)).map(|token| token.2.len()).sum()
}
