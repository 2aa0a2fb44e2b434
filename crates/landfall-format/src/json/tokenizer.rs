//! Validates JSON and finds where its values stand. It converts nothing, so a number keeps all its digits.

use std::borrow::Cow;

use landfall_core::{CellKind, Limits};

use super::string;

/// Why a text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Expected(&'static str),
    CutShort,
    TooDeep,
}

impl Fault {
    /// `place` is where it was found, and `whole` is what was being read, such as a line.
    pub(super) fn explain(self, place: &str, whole: &str, limits: &Limits) -> String {
        match self {
            Self::Expected(what) => format!("not valid JSON: expected {what} at {place}"),
            Self::CutShort => format!("not valid JSON: the {whole} ends before its value does"),
            Self::TooDeep => format!(
                "values are nested more than {} deep at {place}; if that is intended, raise limits.nesting",
                limits.nesting
            ),
        }
    }
}

/// A value's place in the text. For a string, that is between its quotes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: CellKind,
    pub(super) start: usize,
    pub(super) end: usize,
    /// The value is a string with escapes, or a nested value whose line ends must go.
    pub(super) needs_rewriting: bool,
}

impl Token {
    /// Returns the value of a string.
    #[inline(always)]
    pub(super) fn string(self, text: &[u8]) -> Cow<'_, [u8]> {
        let written = &text[self.start..self.end];
        if !self.needs_rewriting {
            return Cow::Borrowed(written);
        }
        let mut value = Vec::with_capacity(written.len());
        string::unescape(written, &mut value);
        Cow::Owned(value)
    }
}

/// One value of a record.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) key: Option<Token>,
    pub(super) value: Token,
    /// A common value has this member's name, so the member's column gets another.
    pub(super) gives_way: bool,
}

pub(super) struct Tokenizer<'a> {
    text: &'a [u8],
    /// After a fault, this is where it was found.
    pub(super) at: usize,
    nesting_max: usize,
    /// The closing brackets that are due are kept here, so that depth costs no stack.
    closers: Vec<u8>,
}

impl<'a> Tokenizer<'a> {
    pub(super) fn new(text: &'a [u8], at: usize, nesting_max: usize) -> Self {
        Self { text, at, nesting_max, closers: Vec::new() }
    }

    /// Starts again on another text.
    pub(super) fn reset(&mut self, text: &'a [u8], at: usize) {
        self.text = text;
        self.at = at;
    }

    /// Moves to the next byte that is not white space.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Checks that nothing but white space is left.
    pub(super) fn finish(&mut self) -> Result<(), Fault> {
        self.peek().map_or(Ok(()), |_| Err(Fault::Expected("the end of the line")))
    }

    /// Moves past the opening bracket that [`Self::peek`] has shown. Returns false if `closer` follows at once.
    #[inline(always)]
    pub(super) fn enter(&mut self, closer: u8) -> bool {
        self.at += 1;
        !self.eat(closer)
    }

    /// Moves past the comma or the `closer` after a value. Returns true if it was a comma.
    #[inline(always)]
    pub(super) fn has_next(&mut self, closer: u8) -> Result<bool, Fault> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(closer) {
            Ok(false)
        } else {
            Err(self.expected(if closer == b'}' { "`,` or `}`" } else { "`,` or `]`" }))
        }
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<Token, Fault> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let key = self.string()?;
        if self.eat(b':') { Ok(key) } else { Err(self.expected("`:`")) }
    }

    /// Reads a value that stands within `depth` objects and arrays.
    #[inline(always)]
    pub(super) fn value(&mut self, depth: usize) -> Result<Token, Fault> {
        match self.peek() {
            Some(b'{' | b'[') => self.nested(depth),
            first => self.scalar(first),
        }
    }

    /// Reads the members of an object, or any other value as a member without a key.
    #[inline(always)]
    pub(super) fn members(&mut self, depth: usize, members: &mut Vec<Member>) -> Result<(), Fault> {
        members.clear();
        self.add_members(depth, members)
    }

    /// Does what [`Self::members`] does, after those that `members` has.
    #[inline(always)]
    pub(super) fn add_members(&mut self, depth: usize, members: &mut Vec<Member>) -> Result<(), Fault> {
        if self.peek() != Some(b'{') || depth >= self.nesting_max {
            members.push(Member { key: None, value: self.value(depth)?, gives_way: false });
            return Ok(());
        }
        let mut has_next = self.enter(b'}');
        while has_next {
            members.push(Member { key: Some(self.key()?), value: self.value(depth + 1)?, gives_way: false });
            has_next = self.has_next(b'}')?;
        }
        Ok(())
    }

    fn nested(&mut self, depth: usize) -> Result<Token, Fault> {
        // A local's position stays in a register, where that of `self` would be stored after every step.
        let mut local = Self::new(self.text, self.at, self.nesting_max);
        let outcome = local.pass_nested(depth, &mut self.closers).map(|()| local.token(CellKind::Nested, self.at));
        self.at = local.at;
        outcome
    }

    /// `outer` is room for the closing brackets that are due after the innermost.
    #[inline(always)]
    fn pass_nested(&mut self, depth: usize, outer: &mut Vec<u8>) -> Result<(), Fault> {
        const NONE: u8 = 0;
        outer.clear();
        let mut closer = NONE;
        loop {
            if closer == b'}' {
                self.key()?;
            }
            match self.peek() {
                Some(opener @ (b'{' | b'[')) => {
                    if depth + outer.len() >= self.nesting_max {
                        return Err(Fault::TooDeep);
                    }
                    let inner = if opener == b'{' { b'}' } else { b']' };
                    if self.enter(inner) {
                        outer.push(std::mem::replace(&mut closer, inner));
                        continue;
                    }
                }
                first => _ = self.scalar(first)?,
            }
            while closer != NONE && !self.has_next(closer)? {
                closer = outer.pop().unwrap_or(NONE);
            }
            if closer == NONE {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn scalar(&mut self, first: Option<u8>) -> Result<Token, Fault> {
        match first {
            Some(b'"') => self.string(),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word(b"true", CellKind::Boolean),
            Some(b'f') => self.word(b"false", CellKind::Boolean),
            _ => self.word(b"null", CellKind::Null),
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], kind: CellKind) -> Result<Token, Fault> {
        if !self.text[self.at..].starts_with(word) {
            return Err(self.expected("a value"));
        }
        self.at += word.len();
        Ok(self.token(kind, self.at - word.len()))
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Token, Fault> {
        self.at += 1;
        let start = self.at;
        let mut has_escapes = false;
        loop {
            self.at = string::next_special(self.text, self.at);
            match self.text.get(self.at) {
                Some(b'"') => {
                    self.at += 1;
                    return Ok(Token { kind: CellKind::String, start, end: self.at - 1, needs_rewriting: has_escapes });
                }
                Some(b'\\') => {
                    let escape = string::escape(&self.text[self.at..]);
                    self.at += escape.ok_or(Fault::Expected("an escape that stands for a character"))?.1;
                    has_escapes = true;
                }
                _ => return Err(self.expected("an escape in place of the control character")),
            }
        }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Token, Fault> {
        let start = self.at;
        self.step_over(|byte| byte == b'-');
        if !self.step_over(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.step_over(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.step_over(|byte| matches!(byte, b'e' | b'E')) {
            self.step_over(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(self.token(CellKind::Number, start))
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let count = leading_digits(&self.text[self.at..]);
        self.at += count;
        if count > 0 { Ok(()) } else { Err(self.expected("a digit")) }
    }

    #[inline(always)]
    fn step_over(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        if !self.text.get(self.at).is_some_and(|byte| wanted(*byte)) {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn eat(&mut self, wanted: u8) -> bool {
        // A branch lets the processor run ahead, where adding the outcome would make it wait for each byte.
        if self.text.get(self.at) != Some(&wanted) && self.peek() != Some(wanted) {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn token(&self, kind: CellKind, start: usize) -> Token {
        Token { kind, start, end: self.at, needs_rewriting: false }
    }

    #[inline(always)]
    fn expected(&self, what: &'static str) -> Fault {
        std::hint::cold_path();
        if self.at < self.text.len() { Fault::Expected(what) } else { Fault::CutShort }
    }
}

/// The first eight bytes are judged at once, since the processor cannot foresee where a loop over digits will end.
#[inline(always)]
fn leading_digits(text: &[u8]) -> usize {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    if let Some(bytes) = text.first_chunk() {
        let values = u64::from_le_bytes(*bytes) ^ (EACH_BYTE * 0x30);
        let others = (values | values.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xF0);
        if others != 0 {
            return others.trailing_zeros() as usize / 8;
        }
    }
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}
