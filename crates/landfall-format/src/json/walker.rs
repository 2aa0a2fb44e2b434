//! Follows the paths through a document, holding nothing but the record in hand and the containers around it.
//!
//! All that is outside the records is validated here, since a fault there could hide some.

use landfall_core::Result;

use super::{
    batch::BARE_VALUE,
    options::Options,
    path::Step,
    scanner::{Place, Scanner},
    tokenizer::Fault,
};
use crate::envelope;

/// A bit for each path that leads to or through a value: first `record_path`, then each of `common_paths`.
type Live = u128;
const RECORDS: Live = 1;
pub(super) const COMMON_PATHS_MAX: usize = Live::BITS as usize - 1;

/// An object or array that the walker is inside.
pub(super) struct Container {
    /// The offset identifies the container.
    pub(super) offset: u64,
    closer: u8,
    index: u64,
    live: Live,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The value is a record, and may not be valid.
    Record,
    /// The value matches the entry of `common_paths` with this index.
    Common(usize),
    /// The value stands beside the way to the records.
    Around,
}

/// A value that is wanted.
pub(super) struct Found<'a> {
    pub(super) role: Role,
    /// Only a value around the records has a key here.
    pub(super) key: &'a [u8],
    pub(super) text: &'a [u8],
    pub(super) place: Place,
    /// These containers hold the value, starting from the root.
    pub(super) within: &'a [Container],
    /// A closing `[*]` has taken the value from an object, so its key is lost.
    pub(super) loses_key: bool,
}

/// What `record_path` came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nothing,
    /// Where its records would be, there is an empty list or a null.
    Empty,
    Records,
}

pub(super) struct Walker<'a> {
    pub(super) scanner: Scanner<'a>,
    options: &'a Options,
    within: Vec<Container>,
    /// Values other than records are wanted.
    pub(super) is_gathering: bool,
    /// While gathering, this is the latest key on the way to the records.
    key: Vec<u8>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(scanner: Scanner<'a>, options: &'a Options) -> Self {
        Self { scanner, options, within: Vec::new(), is_gathering: false, key: Vec::new() }
    }

    /// Walks through the next value at the top of the text, if there is one.
    pub(super) fn document(&mut self, visit: &mut impl FnMut(Found<'_>) -> Result<()>) -> Result<Option<Reach>> {
        // DOS ended a file with Ctrl-Z.
        while self.scanner.peek()? == Some(0x1A) {
            self.scanner.step();
        }
        match self.scanner.peek()? {
            None => return Ok(None),
            Some(b'{' | b'[') => {}
            // Stray text is no record, and says that this is not JSON or that a document was closed too soon.
            Some(_) => _ = self.scanner.validate(0)?,
        }
        let mut live = Live::MAX >> (COMMON_PATHS_MAX - self.options.common_paths.len());
        let mut reach = Reach::Nothing;
        loop {
            let depth = self.within.len();
            reach = reach.max(self.value(live, visit)?);
            if self.within.len() == depth && !self.next_sibling()? {
                return Ok(Some(reach));
            }
            live = self.follow()?;
        }
    }

    /// Moves past a value, or into it if it is a container with something inside.
    fn value(&mut self, live: Live, visit: &mut impl FnMut(Found<'_>) -> Result<()>) -> Result<Reach> {
        let first = self.scanner.due()?;
        let depth = self.within.len();
        let steps = &self.options.record_path.steps;
        // An array that the path ends at stands for its elements, unless it is itself one of those of a `[*]`.
        let may_be_list = match steps.get(depth) {
            Some(step) => *step == Step::Each,
            None => depth == steps.len() && steps.last() != Some(&Step::Each),
        };
        let is_list = may_be_list && (first == b'[' || first == b'n' && !steps.is_empty());
        if live & RECORDS != 0 && depth >= steps.len() && !is_list {
            let length = self.scanner.measure()?;
            visit(self.found(Role::Record, length))?;
            self.scanner.advance(length);
            return Ok(Reach::Records);
        }
        if self.is_gathering {
            let holds_records = live & RECORDS != 0 && matches!(first, b'{' | b'[' | b'n');
            self.gather(live, holds_records, visit)?;
        }
        let is_empty = if matches!(first, b'{' | b'[') {
            !self.enter(if first == b'{' { b'}' } else { b']' }, live)?
        } else {
            let (length, _) = self.scanner.validate(depth)?;
            self.scanner.advance(length);
            first == b'n'
        };
        Ok(if live & RECORDS != 0 && may_be_list && is_empty { Reach::Empty } else { Reach::Nothing })
    }

    /// Shows the next value to `visit` for each of the reasons that it is wanted.
    fn gather(
        &mut self,
        live: Live,
        holds_records: bool,
        visit: &mut impl FnMut(Found<'_>) -> Result<()>,
    ) -> Result<()> {
        let depth = self.within.len();
        for (index, common) in self.options.common_paths.iter().enumerate() {
            if live >> (index + 1) & 1 != 0 && common.path.steps.len() == depth {
                let (length, _) = self.scanner.validate(depth)?;
                visit(self.found(Role::Common(index), length))?;
            }
        }
        if !holds_records && self.is_beside_records() {
            if self.scanner.measure_within_limit()?.is_none() {
                return Err(envelope::too_long(&String::from_utf8_lossy(&self.key), &self.options.limits));
            }
            let (length, _) = self.scanner.validate(depth)?;
            visit(self.found(Role::Around, length))?;
        }
        Ok(())
    }

    fn is_beside_records(&self) -> bool {
        self.is_gathering && self.options.keeps_around && self.within.last().is_some_and(|it| it.live & RECORDS != 0)
    }

    fn found(&self, role: Role, length: usize) -> Found<'_> {
        let text = &self.scanner.ahead()[..length];
        let within = &self.within[..];
        let is_in_object = within.last().is_some_and(|container| container.closer == b'}');
        let loses_key = is_in_object && self.options.record_path.steps.last() == Some(&Step::Each);
        let key = if is_in_object { &self.key[..] } else { BARE_VALUE };
        Found { role, key, text, place: self.scanner.place, within, loses_key }
    }

    /// Enters a container. Returns false if it is empty, and so has been left again.
    fn enter(&mut self, closer: u8, live: Live) -> Result<bool> {
        if self.within.len() >= self.options.limits.nesting {
            return Err(self.scanner.fault(Fault::TooDeep, 0));
        }
        let offset = self.scanner.place.offset;
        self.scanner.step();
        let is_filled = self.scanner.due()? != closer;
        if is_filled {
            self.within.push(Container { offset, closer, index: 0, live });
        } else {
            self.scanner.step();
        }
        Ok(is_filled)
    }

    /// Leaves the containers that end here, and moves past the comma. Returns false at the end of the document.
    fn next_sibling(&mut self) -> Result<bool> {
        while let Some(container) = self.within.last_mut() {
            let byte = self.scanner.due()?;
            if byte != b',' && byte != container.closer {
                let due = if container.closer == b'}' { "`,` or `}`" } else { "`,` or `]`" };
                return Err(self.scanner.fault(Fault::Expected(due), 0));
            }
            self.scanner.step();
            if byte == b',' {
                container.index += 1;
                if self.scanner.due()? == container.closer {
                    return Err(self.scanner.fault(Fault::Expected("a value after the comma"), 0));
                }
                return Ok(true);
            }
            self.within.pop();
        }
        Ok(false)
    }

    /// Moves past the key, if the next value has one, and gives the paths that lead on to that value.
    fn follow(&mut self) -> Result<Live> {
        let Some(&Container { closer, index, live, .. }) = self.within.last() else { return Ok(0) };
        if closer == b']' {
            return Ok(self.narrow(live, |step| *step == Step::Index(index)));
        }
        if self.scanner.due()? != b'"' {
            return Err(self.scanner.fault(Fault::Expected("a key in double quotes"), 0));
        }
        let (length, key) = self.scanner.validate(0)?;
        let key = key.string(self.scanner.ahead());
        let live = self.narrow(live, |step| matches!(step, Step::Name(name) if name.as_bytes() == &*key));
        if self.is_beside_records() {
            self.key = key.into_owned();
        }
        self.scanner.advance(length);
        if self.scanner.due()? != b':' {
            return Err(self.scanner.fault(Fault::Expected("`:`"), 0));
        }
        self.scanner.step();
        Ok(live)
    }

    fn narrow(&self, live: Live, fits: impl Fn(&Step) -> bool) -> Live {
        let common = self.options.common_paths.iter().map(|common| &common.path);
        let paths = [&self.options.record_path].into_iter().chain(common).enumerate();
        let leading_on = paths.filter(|(bit, path)| {
            // The walker goes past the end of `record_path` only for the elements of an array.
            live >> bit & 1 != 0
                && path.steps.get(self.within.len() - 1).map_or(*bit == 0, |step| *step == Step::Each || fits(step))
        });
        leading_on.map(|(bit, _)| 1 << bit).sum()
    }
}
