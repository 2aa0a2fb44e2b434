//! Splits JSON at the elements of the arrays that `split.paths` names, or else at its outermost values.

use std::sync::Arc;

use encoding_rs::Encoding;
use landfall_core::{CellKind, Error, Result};

use super::{
    detect::{self, Layout},
    options::Options,
    path::{Path, Step},
    scanner::Scanner,
    tokenizer::{Fault, Token},
};
use crate::{
    input::Input,
    producer::Output,
    split::{Container, Outline, Splitting},
    text::{EncodingCheck, lines},
};

const READ_BYTES: usize = 256 << 10;
/// The walk recurses, so its depth is bounded.
const DEPTH_MAX: usize = 1000;

pub(super) fn split(options: &Options, mut input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
    let mut paths = splitting.paths.iter().map(|segment| keys_of(&segment.path)).collect::<Result<Vec<_>>>()?;
    paths.resize(paths.len().max(1), Vec::new());
    // A list on each line is as likely a row as a batch of them, so it is not cut.
    let has_lines =
        lines::count_not_blank(input.content.head()) > 1 && detect::layout(&mut input, options)? == Layout::Lines;
    let context = Arc::clone(&input.context);
    let mut stream = input.into_stream(&options.text)?;
    let encoding = stream.encoding;
    let depth_max = context.limits.nesting.min(DEPTH_MAX);
    let scanner = Scanner::streaming(&mut stream, READ_BYTES, &context.limits).with_path_key("split.paths");
    let outline = Outline::nested(splitting, &context, output)?;
    let mut walk = Walk { scanner, outline, paths: &paths, encoding, depth_max, text: Vec::new() };
    walk.outline.open(Container { opener: Vec::new(), separator: b"\n", closer: b"\n".into() });
    let all = Vec::from_iter(0..paths.len());
    let mut objects = 0_u64;
    let mut values = 0_u64;
    while let Some(first) = walk.scanner.peek()? {
        if first == 0x1A {
            walk.scanner.step();
            continue;
        }
        objects += u64::from(first == b'{');
        values += 1;
        match has_lines && splitting.paths.is_empty() {
            true => walk.take(b"", 0).and_then(|_| walk.outline.record(0, &walk.text))?,
            false => walk.value(b"", &all, 0, 0)?,
        }
    }
    let mut outline = walk.outline;
    drop(walk.scanner);
    if values == 0 {
        all.into_iter().for_each(|path| outline.meet(path));
    } else if (objects, values) == (1, 1) && splitting.paths.is_empty() {
        outline.output().notice("It is one object, and so one record; split.paths names the lists in it to split.");
    }
    outline.output().skip(stream.skipped());
    outline.finish(splitting)
}

/// Parses a path like `a/b` or `$.a.b[*]` into its keys.
fn keys_of(path: &str) -> Result<Vec<String>> {
    if !path.starts_with('$') {
        return Ok(path.split('/').filter(|key| !key.is_empty()).map(String::from).collect());
    }
    let parsed = Path::parse(path).map_err(|problem| Error::file(format!("split.paths: {problem}")))?;
    if parsed.steps.iter().any(|step| matches!(step, Step::Index(_))) {
        return Err(Error::file(format!("split.paths: {path} has an index, and a split takes all of each list")));
    }
    Ok(parsed.names().map(String::from).collect())
}

struct Walk<'a, 'text> {
    scanner: Scanner<'text>,
    outline: Outline<'a>,
    paths: &'a [Vec<String>],
    encoding: &'static Encoding,
    depth_max: usize,
    /// This is the text of the value that was taken last, after its key.
    text: Vec<u8>,
}

impl Walk<'_, '_> {
    /// `key` is what stands before the value in its object. The paths `open` have led here, each by `used` of its keys.
    fn value(&mut self, key: &[u8], open: &[usize], used: usize, depth: usize) -> Result<()> {
        let ending = open.iter().copied().find(|path| self.paths[*path].len() == used);
        let closer = match self.scanner.due()? {
            b'[' => b']',
            b'{' if ending.is_none() => b'}',
            _ => {
                let is_absent = self.take(key, depth)?.kind == CellKind::Null && !key.is_empty();
                ending.into_iter().for_each(|path| self.outline.meet(path));
                return match ending {
                    Some(path) if !is_absent => self.outline.record(path, &self.text),
                    _ => self.outline.other(&self.text),
                };
            }
        };
        if depth >= self.depth_max {
            return Err(self.scanner.fault(Fault::TooDeep, 0));
        }
        let opener = [key, &self.scanner.ahead()[..1]].concat();
        self.outline.open(Container { opener, separator: b",", closer: vec![closer] });
        ending.into_iter().for_each(|path| self.outline.meet(path));
        self.scanner.step();
        let mut has_next = !self.scanner.eat(closer)?;
        while has_next {
            match ending {
                Some(path) => self.take(b"", depth + 1).and_then(|_| self.outline.record(path, &self.text))?,
                None if closer == b']' => self.value(b"", open, used, depth + 1)?,
                None => self.member(open, used, depth + 1)?,
            }
            has_next = self.scanner.eat(b',')?;
            if !has_next && !self.scanner.eat(closer)? {
                return Err(self
                    .scanner
                    .fault(Fault::Expected(if closer == b'}' { "`,` or `}`" } else { "`,` or `]`" }), 0));
            }
        }
        self.outline.close()
    }

    fn member(&mut self, open: &[usize], used: usize, depth: usize) -> Result<()> {
        if self.scanner.due()? != b'"' {
            return Err(self.scanner.fault(Fault::Expected("a key in double quotes"), 0));
        }
        let token = self.take(b"", depth)?;
        let name = token.string(&self.text);
        let open: Vec<_> = open.iter().copied().filter(|path| self.paths[*path][used].as_bytes() == &*name).collect();
        let key = [&self.text[..], b":"].concat();
        if !self.scanner.eat(b':')? {
            return Err(self.scanner.fault(Fault::Expected("`:`"), 0));
        }
        self.value(&key, &open, used + 1, depth)
    }

    /// Moves the next value, which must be valid, into `text`.
    fn take(&mut self, key: &[u8], depth: usize) -> Result<Token> {
        self.scanner.due()?;
        let (length, token) = self.scanner.validate(depth)?;
        let value = &self.scanner.ahead()[..length];
        let check = EncodingCheck::new(self.encoding, value);
        if !check.passes(value) {
            return Err(Error::file(check.reason()).context(self.scanner.place));
        }
        self.text.clear();
        self.text.extend_from_slice(key);
        self.text.extend_from_slice(value);
        self.scanner.advance(length);
        Ok(token)
    }
}
