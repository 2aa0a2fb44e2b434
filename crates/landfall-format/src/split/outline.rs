//! Keeps track of the containers that a walk is inside of, and of what they hold besides records.
//!
//! A container with records appears only in the parts that have some of them, and takes its other content along. So a
//! million batches with a heading each cost no more memory than one.

use std::rc::Rc;

use landfall_core::{Error, Result};

use super::{
    Splitting,
    backlog::Backlog,
    parts::{Parts, Wrapping},
};
use crate::{input::Context, producer::Output};

/// An element, an object, an array, or the file itself.
pub(crate) struct Container {
    pub(crate) opener: Vec<u8>,
    pub(crate) separator: &'static [u8],
    pub(crate) closer: Vec<u8>,
}

struct Open {
    container: Container,
    /// Under `common`, this is what the container holds besides records, each item followed by the separator.
    others: Vec<u8>,
    /// This gives the position in `others` of each path's first record. It is empty until the container has a record.
    places: Vec<Option<usize>>,
}

impl Open {
    fn wrapping(&self) -> Wrapping {
        let Container { opener, separator, closer } = &self.container;
        let ends = |place: &Option<usize>| {
            let (before, after) = self.others.split_at(place.unwrap_or(0));
            let after = after.strip_suffix(*separator).filter(|after| !after.is_empty());
            let after = after.map(|after| [*separator, after].concat()).unwrap_or_default();
            [[opener, before].concat(), [after, closer.clone()].concat()]
        };
        Wrapping { separator: separator.to_vec(), ends: self.places.iter().map(ends).collect() }
    }
}

pub(crate) struct Outline<'a> {
    parts: Parts<'a>,
    backlog: Option<Backlog>,
    context: &'a Context,
    open: Vec<Open>,
    /// This tells for each path whether the file has it.
    are_met: Vec<bool>,
    leaves_out: bool,
}

impl<'a> Outline<'a> {
    /// Begins the outline of a file that has records and no containers.
    pub(crate) fn flat(splitting: &'a Splitting, context: &'a Context, output: &'a mut Output) -> Self {
        let parts = Parts::new(splitting, vec![String::new()], output);
        Self { parts, backlog: None, context, open: Vec::new(), are_met: vec![true], leaves_out: false }
    }

    /// Begins the outline of a file whose records are at `split.paths`.
    pub(crate) fn nested(splitting: &'a Splitting, context: &'a Context, output: &'a mut Output) -> Result<Self> {
        if splitting.paths.is_empty() {
            return Ok(Self::flat(splitting, context, output));
        }
        let parts = Parts::new(splitting, splitting.paths.iter().map(|path| path.suffix.clone()).collect(), output);
        let backlog = splitting.common.then(|| Backlog::new(&context.spool_dir)).transpose()?;
        let are_met = vec![false; splitting.paths.len()];
        Ok(Self { parts, backlog, context, open: Vec::new(), are_met, leaves_out: false })
    }

    pub(crate) fn output(&mut self) -> &mut Output {
        self.parts.output
    }

    /// Puts `text` before the first record, in its part alone.
    pub(crate) fn lead_with(&mut self, text: Vec<u8>) {
        self.parts.lead = text;
    }

    pub(crate) fn open(&mut self, container: Container) {
        self.open.push(Open { container, others: Vec::new(), places: Vec::new() });
    }

    /// Notes that the file has a place for the records of `path`, if only an empty one.
    pub(crate) fn meet(&mut self, path: usize) {
        self.are_met[path] = true;
    }

    pub(crate) fn has_records_here(&self) -> bool {
        self.open.last().is_some_and(|open| !open.places.is_empty())
    }

    pub(crate) fn record(&mut self, path: usize, text: &[u8]) -> Result<()> {
        self.meet(path);
        for open in &mut self.open {
            if open.places.is_empty() {
                open.places = vec![None; self.are_met.len()];
                match &mut self.backlog {
                    Some(backlog) => backlog.open()?,
                    None => self.parts.around.push(Rc::new(open.wrapping())),
                }
            }
            open.places[path].get_or_insert(open.others.len());
        }
        match &mut self.backlog {
            Some(backlog) => backlog.record(path, text),
            None => self.parts.add(path, text),
        }
    }

    /// Takes something that is no record, and holds none.
    pub(crate) fn other(&mut self, text: &[u8]) -> Result<()> {
        let held: usize = self.open.iter().map(|open| open.others.len()).sum();
        let limit = self.context.limits.record_size;
        let container = if self.backlog.is_some() { self.open.last_mut() } else { None };
        match container {
            None => self.leaves_out |= !text.trim_ascii().is_empty(),
            Some(_) if held + text.len() > limit.bytes() => {
                return Err(Error::file(format!(
                    "more than {limit} stands outside the records, and would be in every part; add what repeats to \
                     split.paths, or raise limits.record_size"
                )));
            }
            Some(open) => open.others.extend([text, open.container.separator].concat()),
        }
        Ok(())
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        if open.places.is_empty() {
            let Container { opener, separator, closer } = &open.container;
            let inside = open.others.strip_suffix(*separator).unwrap_or_default();
            return if self.open.is_empty() { Ok(()) } else { self.other(&[opener, inside, closer].concat()) };
        }
        match &mut self.backlog {
            Some(backlog) => backlog.close(&open.wrapping())?,
            None => drop(self.parts.around.pop()),
        }
        Ok(())
    }

    /// Closes the file itself. Paths that are all wrong fail it, or `after_load` would tidy away a file with no parts.
    pub(crate) fn finish(mut self, splitting: &Splitting) -> Result<()> {
        self.close()?;
        let unmet = splitting.paths.iter().zip(&self.are_met).filter(|(_, is_met)| !**is_met);
        let unmet = Vec::from_iter(unmet.map(|(segment, _)| segment.path.as_str())).join(", ");
        if !self.are_met.contains(&true) {
            return Err(Error::file(format!(
                "it has nothing at {unmet}; check split.paths, in which letter case counts"
            )));
        }
        if !unmet.is_empty() {
            self.output()
                .notice(format!("It has nothing at {unmet}, unless that is inside the records of another path."));
        }
        if self.leaves_out {
            self.output().notice("What stands outside its records is in no part; split.common = true puts it in each.");
        }
        if let Some(backlog) = self.backlog {
            backlog.replay(&mut self.parts)?;
        }
        self.parts.finish()
    }
}
