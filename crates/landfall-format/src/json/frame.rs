//! Finds where a value ends from its brackets and quotes alone.
//!
//! That is quicker than parsing, and it gets past a damaged record. It must never take several records for one, so it
//! gives up where brackets do not pair, or where it cannot tell whether one is inside a string.

use super::{string::next_special, tokenizer::Fault};

/// A fault and its position. [`Fault::CutShort`] means that the answer depends on what follows the text.
type Framed = Result<usize, (Fault, usize)>;

const NEEDS_MORE: (Fault, usize) = (Fault::CutShort, 0);

/// Returns the length of the value that `text` begins with. `closers` is scratch space.
pub(super) fn length(text: &[u8], is_final: bool, closers: &mut Vec<u8>) -> Framed {
    match text.first() {
        Some(b'{' | b'[') => container_length(text, closers),
        Some(b'"') => next_quote(text, 1, &mut false).map(|quote| quote + 1),
        _ => match text.iter().position(|byte| b" \t\r\n,:]}[{\"\x1A".contains(byte)) {
            Some(0) => Err((Fault::Expected("a value"), 0)),
            Some(length) => Ok(length),
            None if is_final => Ok(text.len()),
            None => Err(NEEDS_MORE),
        },
    }
}

fn container_length(text: &[u8], closers: &mut Vec<u8>) -> Framed {
    closers.clear();
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => at = closing_quote(text, at)?,
            b'{' => closers.push(b'}'),
            b'[' => closers.push(b']'),
            b'}' | b']' if closers.pop() != Some(byte) => {
                return Err((Fault::Expected(if byte == b'}' { "`]`" } else { "`}`" }), at));
            }
            b'}' | b']' if closers.is_empty() => return Ok(at + 1),
            _ => {}
        }
        at += 1;
    }
    Err(NEEDS_MORE)
}

/// A quote that is followed by nothing that can follow a string is taken for one that lacks its backslash.
#[inline(always)]
fn closing_quote(text: &[u8], opening: usize) -> Framed {
    let mut quote = opening;
    let mut is_doubtful = false;
    loop {
        quote = next_quote(text, quote + 1, &mut is_doubtful)?;
        match text[quote + 1..].iter().find(|byte| !matches!(byte, b' ' | b'\t')).ok_or(NEEDS_MORE)? {
            b',' | b':' | b']' | b'}' | b'\r' | b'\n' => break,
            _ => is_doubtful = true,
        }
    }
    if is_doubtful && text[opening..quote].iter().any(|byte| b"{}[]".contains(byte)) {
        return Err((Fault::Expected("paired quotes in the string"), opening));
    }
    Ok(quote)
}

/// Returns the first quote from `at` on that is not escaped.
#[inline(always)]
fn next_quote(text: &[u8], mut at: usize, spans_lines: &mut bool) -> Framed {
    loop {
        at = next_special(text, at);
        match *text.get(at).ok_or(NEEDS_MORE)? {
            b'"' => return Ok(at),
            b'\\' => at = text.len().min(at + 2),
            control => {
                *spans_lines |= matches!(control, b'\r' | b'\n');
                at += 1;
            }
        }
    }
}
