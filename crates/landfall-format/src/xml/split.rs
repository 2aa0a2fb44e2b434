//! Splits XML at the elements that `split.paths` names. Their ancestors' tags are copied, and with them the namespaces.

use std::{io::Read, mem, sync::Arc};

use encoding_rs::Encoding;
use landfall_core::{Error, Limits, Result, excerpt};

use super::{
    Path, depth_max, detect,
    entities::Entities,
    ill_formed,
    markup::{self, Token, local},
    options::Options,
    path::Progress,
    scanner::{Halt, Scanner},
    too_deep,
    tree::{ParseContext, Tree},
    walker::too_grown,
};
use crate::{
    input::Input,
    producer::Output,
    split::{Container, Outline, Splitting},
    text::EncodingCheck,
};

const DECLARATION: &[u8] = br#"<?xml version="1.0" encoding="UTF-8"?>"#;

pub(super) fn split(options: &Options, input: Input, splitting: &Splitting, output: &mut Output) -> Result<()> {
    if splitting.paths.is_empty() {
        return Err(Error::file(r#"name its repeating elements, as in split.paths = { "Orders/Order" = "orders" }"#));
    }
    let parse = |path: &str| Path::parse(path).map_err(|problem| Error::file(format!("split.paths: {problem}")));
    let paths = splitting.paths.iter().map(|segment| parse(&segment.path)).collect::<Result<Vec<_>>>()?;
    let text = Arc::new(detect::text_options(input.content.head(), &options.text, options.text.sets_encoding)?);
    let context = Arc::clone(&input.context);
    let size = input.size;
    let mut stream = input.into_stream(&text)?;
    let limits = &context.limits;
    let mut walk = Walk {
        encoding: stream.encoding,
        scanner: Scanner::new(&mut stream, limits.record_size.bytes()),
        outline: Outline::nested(splitting, &context, output)?,
        paths: &paths,
        limits,
        entities: Entities::default(),
        growth_left: size.saturating_mul(limits.expansion).max(limits.record_size.0),
        tree: Tree::default(),
        ancestors: Vec::new(),
        prolog: Some(Vec::new()),
        space: Vec::new(),
        parents: vec![Parents::default(); paths.len()],
    };
    while let Some((token, length)) = walk.next_token()? {
        let line = walk.scanner.line;
        let placed = |error: Error| error.at_line(line);
        let length = walk.take(token, length).map_err(placed)?;
        walk.scanner.pass(length);
    }
    let Walk { mut outline, parents, prolog, .. } = walk;
    // A file or a list that is empty is a day without records, and no sign of a wrong path.
    let is_empty = |path: &usize| prolog.is_some() || parents[*path].are_there && !parents[*path].have_content;
    (0..paths.len()).filter(is_empty).for_each(|path| outline.meet(path));
    outline.output().skip(stream.skipped());
    outline.finish(splitting)
}

struct Walk<'a, R> {
    scanner: Scanner<R>,
    outline: Outline<'a>,
    paths: &'a [Path],
    limits: &'a Limits,
    encoding: &'static Encoding,
    entities: Entities,
    growth_left: u64,
    tree: Tree,
    /// Each ancestor has its name, and the progress of each path there.
    ancestors: Vec<(String, Vec<Progress>)>,
    /// Until the root is met, this collects what each part begins with.
    prolog: Option<Vec<u8>>,
    /// This is the white space before the next token, which goes wherever that does.
    space: Vec<u8>,
    parents: Vec<Parents>,
}

/// What is known of the elements whose children a path could name.
#[derive(Clone, Copy, Default)]
struct Parents {
    are_there: bool,
    have_content: bool,
}

impl<R: Read> Walk<'_, R> {
    fn next_token(&mut self) -> Result<Option<(Token, usize)>> {
        match (self.scanner.token()?, self.ancestors.last()) {
            (Ok(found), _) => Ok(Some(found)),
            (Err(Halt::Finished), None) if self.prolog.as_ref().is_none_or(Vec::is_empty) => Ok(None),
            (Err(halt), _) => Err(self.halted(halt).at_line(self.scanner.line)),
        }
    }

    fn halted(&self, halt: Halt) -> Error {
        Error::file(match halt {
            Halt::TooLong => format!(
                "an element is over {}, or is never closed; check split.paths, or raise limits.record_size",
                self.limits.record_size
            ),
            Halt::Finished | Halt::CutShort => "the file is cut short, or lacks an end tag".to_owned(),
        })
    }

    /// Returns how much it has dealt with, which for a record is more than the token.
    fn take(&mut self, token: Token, length: usize) -> Result<usize> {
        let written = &self.scanner.ahead()[..length];
        let is_declaration =
            written.strip_prefix(b"<?xml").and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace);
        match (token, &mut self.prolog) {
            (Token::Start | Token::Empty, _) => return self.element(length, token == Token::Empty),
            (Token::End, _) => self.close(length)?,
            (Token::Text, _) if written.trim_ascii().is_empty() => self.space = written.to_vec(),
            (Token::Text, _) if self.ancestors.is_empty() && markup::is_filler(written) => {}
            (Token::Aside, Some(prolog)) if is_declaration => *prolog = DECLARATION.into(),
            (Token::Aside, None) if is_declaration && self.ancestors.is_empty() => {}
            (Token::Aside | Token::Doctype, Some(prolog)) if prolog.len() < self.limits.record_size.bytes() => {
                if token == Token::Doctype {
                    self.entities = Entities::declared_in(written, self.limits).map_err(Error::file)?;
                }
                prolog.extend([&mem::take(&mut self.space), written].concat());
            }
            (Token::Text | Token::CData, _) if self.ancestors.is_empty() => {
                return Err(Error::file(format!(
                    "this is not XML: {} stands outside the root",
                    excerpt(written.trim_ascii())
                )));
            }
            (Token::Text | Token::CData | Token::Aside, None) => {
                if let Some(name) = self.entities.hiding_elements(written)
                    && token == Token::Text
                {
                    return Err(Error::file(format!(
                        "&{name}; could stand for records; have its text written in its place"
                    )));
                }
                let text = [&mem::take(&mut self.space), written].concat();
                self.check(&[b"<a>", &text[..], b"</a>"].concat())?;
                self.outline.other(&text)?;
                if token != Token::Aside {
                    self.note_content();
                }
            }
            _ => return Err(Error::file(ill_formed(format!("{} cannot stand here", excerpt(written))))),
        }
        Ok(length)
    }

    fn element(&mut self, tag_length: usize, is_empty: bool) -> Result<usize> {
        if let Some(opener) = self.prolog.take() {
            let check = EncodingCheck::new(self.encoding, &opener);
            if !check.passes(&opener) {
                return Err(Error::file(check.reason()));
            }
            self.outline.open(Container { opener, separator: b"", closer: b"\n".into() });
        }
        self.note_content();
        let name = String::from_utf8_lossy(markup::tag_name(self.scanner.ahead())).into_owned();
        let advance = |(index, path): (usize, &Path)| {
            path.advance(self.ancestors.last().map_or(Progress::START, |(_, all)| all[index]), local(&name))
        };
        let progress: Vec<_> = self.paths.iter().enumerate().map(advance).collect();
        for ((path, at), parents) in self.paths.iter().zip(&progress).zip(&mut self.parents) {
            parents.are_there |= path.lacks_one_step(*at);
        }
        let mut text = mem::take(&mut self.space);
        if let Some(path) = self.paths.iter().zip(&progress).position(|(path, at)| path.is_complete(*at)) {
            let length = self.scanner.element()?.map_err(|halt| self.halted(halt))?;
            text.extend_from_slice(&self.scanner.ahead()[..length]);
            self.check(&text)?;
            return self.outline.record(path, &text).map(|()| length);
        }
        if self.ancestors.len() >= depth_max(self.limits) {
            return Err(Error::file(too_deep(self.limits)));
        }
        text.extend_from_slice(&self.scanner.ahead()[..tag_length]);
        let closer = if is_empty { Vec::new() } else { format!("</{name}>").into_bytes() };
        self.check(&[&text[..], &closer].concat())?;
        if is_empty {
            self.outline.other(&text)?;
        } else {
            self.outline.open(Container { opener: text, separator: b"", closer });
            self.ancestors.push((name, progress));
        }
        Ok(tag_length)
    }

    fn note_content(&mut self) {
        let Some((_, progress)) = self.ancestors.last() else { return };
        for ((path, at), parents) in self.paths.iter().zip(progress).zip(&mut self.parents) {
            parents.have_content |= path.lacks_one_step(*at);
        }
    }

    fn close(&mut self, length: usize) -> Result<()> {
        let tag = &self.scanner.ahead()[..length];
        if self.ancestors.pop().is_none_or(|(name, _)| name.as_bytes() != tag[2..length - 1].trim_ascii_end()) {
            return Err(Error::file(ill_formed(format!("{} closes no element that is open", excerpt(tag)))));
        }
        // White space between records only lays them out, but elsewhere it may be a value.
        let space = mem::take(&mut self.space);
        if !self.outline.has_records_here() {
            self.outline.other(&space)?;
        }
        self.outline.close()
    }

    /// A part has no error table, so a fault in any element fails the file.
    fn check(&mut self, element: &[u8]) -> Result<()> {
        let growth = self.entities.growth(element);
        let limits = self.limits;
        if growth > self.growth_left || growth > limits.record_size.0 {
            return Err(Error::file(too_grown(limits)));
        }
        self.growth_left -= growth;
        let around = ParseContext { ancestors: &[], entities: &self.entities, arrays: &[], limits, keeps_space: true };
        self.tree.read_encoded(element, self.encoding, &around).map_err(Error::file)
    }
}
