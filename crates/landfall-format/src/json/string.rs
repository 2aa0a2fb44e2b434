//! Finds the end of a JSON string, and undoes its escapes.

use crate::text::masks;

/// Returns the position of the first quote, backslash or control character from `at` on, or else the end of the text.
#[inline(always)]
pub(super) fn next_special(text: &[u8], mut at: usize) -> usize {
    while let Some(lane) = text[at..].first_chunk() {
        let found = specials(lane);
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    let left = text.len() - at;
    match text.last_chunk() {
        Some(lane) => at + left.min((specials(lane) >> (16 - left)).trailing_zeros() as usize),
        None => at + text[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | 0..0x20)).count(),
    }
}

/// Returns a bit for each quote, backslash and control character.
#[inline(always)]
fn specials(lane: &[u8; 16]) -> u32 {
    masks::either_or_control(lane, b'"', b'\\')
}

/// Returns the character that the escape at the start of `text` stands for, and the escape's length.
///
/// Half a surrogate pair stands for no character.
pub(super) fn escape(text: &[u8]) -> Option<(char, usize)> {
    let simple = match *text.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => byte,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => {
            let first = code_unit(text)?;
            return match char::from_u32(first.into()) {
                Some(character) => Some((character, 6)),
                None => Some((char::decode_utf16([first, code_unit(&text[6..])?]).next()?.ok()?, 12)),
            };
        }
    };
    Some((simple.into(), 2))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}

/// Appends the value of a string that the tokenizer has accepted.
pub(super) fn unescape(mut written: &[u8], value: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', written) {
        let Some((character, length)) = escape(&written[at..]) else { break };
        value.extend_from_slice(&written[..at]);
        value.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        written = &written[at + length..];
    }
    value.extend_from_slice(written);
}

/// Appends a value that the tokenizer has accepted, less the white space outside its strings.
pub(super) fn compact(written: &[u8], value: &mut Vec<u8>) {
    let mut in_string = false;
    let mut is_escaped = false;
    value.extend(written.iter().filter(|byte| {
        in_string ^= **byte == b'"' && !is_escaped;
        is_escaped = **byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    }));
}
