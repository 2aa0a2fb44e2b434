//! Walks a document from record to record, and insists that what lies between them is well-formed.
//!
//! A fault there could hide records, so it fails the file. What is inside a record is not looked at.

use std::{fmt::Display, io::Read, sync::Arc};

use landfall_core::{Error, LeftOut, LeftOutAs, LeftOutLine, Limits, Result, excerpt};

use super::{
    cutter::Cutter,
    entities::Entities,
    markup::{self, Token, local},
    path::{Path, Progress},
    scanner::{Halt, Scanner},
};

/// Names are held for all open elements at once.
pub(super) const NAME_BYTES_MAX: usize = 1024;
/// Entities may add this much to a file of any size.
const GROWTH_FREE_BYTES: u64 = 64 << 20;
/// This many of the paths that lead to no record are remembered.
const PASSED_OVER_MAX: usize = 5;

/// An open element that is not a record.
pub(super) struct Ancestor {
    pub(super) name: String,
    /// The offset at which the element begins identifies it.
    pub(super) offset: u64,
    line: u64,
    progress: Progress,
}

/// An element that begins at the walker's place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Record(Span),
    /// The element is not a record, and is now the last of the ancestors.
    Outside {
        tag_length: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) length: usize,
    /// Entities add at most this much to the span.
    pub(super) growth: usize,
}

pub(super) struct Walker<'a, R> {
    pub(super) scanner: Scanner<R>,
    pub(super) ancestors: Vec<Ancestor>,
    pub(super) entities: Arc<Entities>,
    /// The first text that stands next to a record is on this line.
    pub(super) stray_line: Option<u64>,
    /// This text stands in the elements on the way to the records.
    pub(super) loose_text: LeftOut,
    path: &'a Path,
    limits: &'a Limits,
    /// Entities may add this much more to the file.
    growth_left: u64,
    /// This is the length of what the last stop covered, and whether an ancestor ends with it.
    pending: (usize, bool),
    is_after_record: bool,
    has_prolog: bool,
    has_root: bool,
    /// The cutter takes its name from the first record.
    cutter: Option<Cutter>,
    has_reached_parent: bool,
    /// This element would be a record but for its letter case.
    near_miss: Option<String>,
    passed_over: Vec<String>,
}

impl<'a, R: Read> Walker<'a, R> {
    /// `size` is that of the file, which bounds what entities may add to it.
    pub(super) fn new(reader: R, size: u64, path: &'a Path, limits: &'a Limits) -> Self {
        Self {
            scanner: Scanner::new(reader, limits.record_size.bytes()),
            ancestors: Vec::new(),
            entities: Arc::default(),
            stray_line: None,
            loose_text: LeftOut::default(),
            path,
            limits,
            growth_left: size.saturating_mul(limits.expansion).max(GROWTH_FREE_BYTES),
            pending: (0, false),
            is_after_record: false,
            has_prolog: false,
            has_root: false,
            cutter: None,
            has_reached_parent: false,
            near_miss: None,
            passed_over: Vec::new(),
        }
    }

    /// Goes to the next element that is not inside a record. There is none once the input has ended.
    pub(super) fn next_stop(&mut self) -> Result<Option<Stop>> {
        let (length, closes) = std::mem::take(&mut self.pending);
        self.scanner.pass(length);
        self.ancestors.truncate(self.ancestors.len() - usize::from(closes));
        loop {
            let (token, length) = match self.scanner.token()? {
                Ok(found) => found,
                Err(halt) => return self.halt(halt).map(|()| None),
            };
            let written = &self.scanner.ahead()[..length];
            match token {
                Token::Start | Token::Empty => return self.open(length, token == Token::Empty).map(Some),
                Token::End => self.close(length)?,
                Token::Aside => self.has_prolog = true,
                Token::Doctype if self.ancestors.is_empty() => {
                    let entities = Entities::declared_in(written, self.limits).map_err(|why| self.fault(why))?;
                    self.entities = Arc::new(entities);
                    self.has_prolog = true;
                }
                Token::Text if markup::is_filler(written) => {}
                _ if self.ancestors.is_empty() => return Err(self.not_markup()),
                Token::Text | Token::CData => self.check_text(token, length)?,
                Token::Doctype | Token::Stray => return Err(self.ill_formed("a < begins no tag")),
            }
            self.scanner.pass(length);
        }
    }

    /// At a record, spares the walk its stops at the like records that follow within what has been read.
    ///
    /// Those are not held to the limits, so this is only for a pass that another will follow.
    pub(super) fn skip_like_records(&mut self) {
        if let Some(cutter) = &self.cutter {
            // The run is measured from the record at hand, so it is empty if that one has another name.
            self.pending.0 = self.pending.0.max(cutter.run_length(self.scanner.ahead()));
        }
    }

    /// Returns the extent of the element at this stop.
    pub(super) fn measure(&mut self) -> Result<Span> {
        let length = match &self.cutter {
            Some(cutter) => self.scanner.record(cutter)?,
            None => self.scanner.element()?,
        };
        let length = length.map_err(|halt| {
            let name = String::from_utf8_lossy(markup::tag_name(self.scanner.ahead()));
            match halt {
                Halt::TooLong => self.too_long(format!("<{name}> is never closed, or")),
                _ => self.fault(format!("<{name}> is never closed; the file is cut short, or lacks an end tag")),
            }
        })?;
        self.span(length)
    }

    /// Counts what entities add to the next `length` bytes against the limits.
    pub(super) fn span(&mut self, length: usize) -> Result<Span> {
        let growth = self.entities.growth(&self.scanner.ahead()[..length]);
        if growth.saturating_add(length as u64) > self.limits.record_size.0 {
            return Err(self.too_long("with its entities expanded, the element"));
        }
        self.growth_left = self.growth_left.checked_sub(growth).ok_or_else(|| self.fault(too_grown(self.limits)))?;
        Ok(Span { length, growth: growth as usize })
    }

    /// Returns the local names of the ancestors, from the root.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.ancestors.iter().map(|ancestor| local(&ancestor.name))
    }

    /// Returns the path of the last ancestor.
    pub(super) fn place(&self) -> String {
        self.names().flat_map(|name| ["/", name]).collect()
    }

    /// Tells whether the last ancestor can hold no record.
    pub(super) fn is_off_path(&self) -> bool {
        self.ancestors.last().is_some_and(|ancestor| ancestor.progress.is_lost())
    }

    /// Tells whether the last ancestor is the outermost that can hold no record.
    pub(super) fn has_just_left_path(&self) -> bool {
        self.ancestors.iter().rev().take(2).filter(|ancestor| ancestor.progress.is_lost()).count() == 1
    }

    /// Says what stands in the place of the records, if the walk has found none. That is an error unless this could be
    /// the right kind of document on a day without records: the path's parent is there, or nothing else is.
    pub(super) fn absence(&self) -> Result<Option<String>> {
        if self.cutter.is_some() || !self.has_root {
            return Ok(None);
        }
        let mut absence = format!("{} matches nothing", self.path);
        if let Some(place) = &self.near_miss {
            return Err(Error::file(format!("{absence}; the document has {place}, and letter case counts")));
        }
        if self.passed_over.is_empty() {
            return Ok(Some(absence));
        }
        absence = format!("{absence}; the document has {}", self.passed_over.join(", "));
        if self.has_reached_parent { Ok(Some(absence)) } else { Err(Error::file(absence)) }
    }

    pub(super) fn fault(&self, problem: impl Display) -> Error {
        Error::file(problem).at_line(self.scanner.line)
    }

    fn open(&mut self, tag_length: usize, is_empty: bool) -> Result<Stop> {
        let name = markup::tag_name(self.scanner.ahead());
        let Some(name) = str::from_utf8(name).ok().filter(|name| name.len() <= NAME_BYTES_MAX && markup::is_name(name))
        else {
            let advice = "if it is garbled, set format.encoding";
            return Err(self.ill_formed(format!("{} is not the name of an element; {advice}", excerpt(name))));
        };
        let parent = self.ancestors.last().map_or(Progress::START, |parent| parent.progress);
        let progress = self.path.advance(parent, local(name));
        self.has_root = true;
        self.is_after_record = self.path.is_complete(progress);
        if self.is_after_record {
            let span = self.measure()?;
            self.pending = (span.length, false);
            self.cutter.get_or_insert_with(|| Cutter::new(self.scanner.ahead()));
            return Ok(Stop::Record(span));
        } else if self.ancestors.len() >= super::depth_max(self.limits) {
            return Err(self.fault(super::too_deep(self.limits)));
        }
        let offset = self.scanner.offset;
        let line = self.scanner.line;
        let is_near_miss = self.path.lacks_one_step(parent) && self.path.ends_in_other_case(local(name));
        self.ancestors.push(Ancestor { name: name.to_owned(), offset, line, progress });
        if is_near_miss && self.near_miss.is_none() {
            self.near_miss = Some(self.place());
        }
        self.has_reached_parent |= self.path.lacks_one_step(progress);
        if self.cutter.is_none() && self.has_just_left_path() && self.passed_over.len() < PASSED_OVER_MAX {
            let place = self.place();
            if !self.passed_over.contains(&place) {
                self.passed_over.push(place);
            }
        }
        self.pending = (tag_length, is_empty);
        Ok(Stop::Outside { tag_length })
    }

    fn close(&mut self, length: usize) -> Result<()> {
        let tag = &self.scanner.ahead()[..length];
        self.is_after_record = false;
        match self.ancestors.pop() {
            Some(open) if open.name.as_bytes() == tag[2..length - 1].trim_ascii_end() => Ok(()),
            Some(Ancestor { name, line, .. }) => {
                Err(self.ill_formed(format!("{} does not close <{name}> of line {line}", excerpt(tag))))
            }
            None => Err(self.ill_formed(format!("{} closes nothing", excerpt(tag)))),
        }
    }

    fn check_text(&mut self, token: Token, length: usize) -> Result<()> {
        let text = &self.scanner.ahead()[..length];
        if let Some(name) = self.entities.hiding_elements(text)
            && token == Token::Text
            && !self.is_off_path()
        {
            return Err(self.fault(format!(
                "&{name}; could stand for records, but outside a record no external entity or entity with markup is \
                 read; have its text written in its place"
            )));
        } else if self.is_after_record {
            self.stray_line.get_or_insert(self.scanner.line);
        }
        if !self.is_off_path() {
            self.loose_text.push(LeftOutLine::new(self.scanner.line, LeftOutAs::Note, text.trim_ascii()));
        }
        Ok(())
    }

    fn halt(&self, halt: Halt) -> Result<()> {
        match (halt, self.ancestors.last()) {
            (Halt::TooLong, None) if !self.scanner.ahead().starts_with(b"<") => Err(self.not_markup()),
            (Halt::TooLong, _) => Err(self.too_long("a tag or a text")),
            (_, Some(Ancestor { name, line, .. })) => {
                Err(Error::file(format!("the file is cut short: <{name}> of line {line} is never closed")))
            }
            (Halt::CutShort, None) => Err(self.fault("the file is cut short in the middle of a tag")),
            _ if self.has_prolog && !self.has_root => Err(Error::file("the file is cut short: it has no root element")),
            _ => Ok(()),
        }
    }

    fn not_markup(&self) -> Error {
        let text = self.scanner.ahead().trim_ascii_start();
        let first_line = crate::text::lines::Line::at(text, 0).of(text);
        let (place, key) = if self.has_root { ("after", "skip_tail") } else { ("before", "skip_head") };
        let advice = format!("if the file is XML otherwise, leave that out with format.{key}");
        Error::file(format!("this is not XML: {} stands {place} the root element; {advice}", excerpt(first_line)))
    }

    fn ill_formed(&self, problem: impl Display) -> Error {
        self.fault(super::ill_formed(problem))
    }

    fn too_long(&self, what: impl Display) -> Error {
        self.fault(format!("{what} is over {}; if that is intended, raise limits.record_size", self.limits.record_size))
    }
}

pub(super) fn too_grown(limits: &Limits) -> String {
    let advice = "if that is intended, raise limits.expansion";
    format!("entities expand the text to more than {} times its size; {advice}", limits.expansion)
}
