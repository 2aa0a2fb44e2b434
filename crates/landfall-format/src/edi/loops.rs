//! Makes a row of each loop of a transaction, such as an order line, with the heading that applies to it.
//!
//! No schema says where a loop belongs, and a row must never carry the heading of another. So the heading is cut back
//! wherever the text shows a new branch: at an HL, to its parent, and at the start of an outer loop, to where the last
//! one began. The outer loops are those that `standards` knows of, and those of `loop_end`.

use std::collections::BTreeSet;

use landfall_core::{LeftOutLine, Limits, Result};

use super::{
    envelope::Place,
    names::{Scope, add_values, numbered_stem},
    options::Naming,
    reader::Layout,
    records::{Records, Written},
    segment::Segment,
    standards::{LEVEL, SUMMARY, Transaction},
};
use crate::sparse::Fields;

/// A tag that needs no allocation.
type Tag = [u8; 3];

fn key(tag: &str) -> Tag {
    std::array::from_fn(|index| tag.as_bytes().get(index).copied().unwrap_or(b' '))
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Heading,
    Loop,
    /// The segment comes after a loop, and is in no row.
    Summary,
}

/// A segment of the heading.
struct Entry {
    tag: Tag,
    /// An HL segment has this id.
    level: Option<String>,
    /// The segment begins a main loop of this depth.
    depth: Option<usize>,
    /// The segment begins an outer loop with this stem.
    outer_stem: Option<String>,
    fields: Fields,
    is_readable: bool,
    /// The segment's text is kept until a row has it.
    unused: Option<LeftOutLine>,
}

#[derive(Default)]
pub(super) struct Loops<'a> {
    start: &'a str,
    ends: &'a [String],
    naming: Naming,
    /// With numbered names, the transaction is treated as a type of which nothing is known.
    transaction: Transaction,
    stage: Stage,
    scope: Scope,
    heading: Vec<Entry>,
    /// The heading has outgrown a row. That matters only if a loop follows.
    is_heading_too_large: bool,
    has_loop: bool,
    /// These are the tags of the loop in progress.
    tags: Vec<Tag>,
    written: Written,
    row: Fields,
    /// A notice has already named these tags as left out, or as standing in both the heading and a loop.
    left_out: BTreeSet<Tag>,
    shared: BTreeSet<Tag>,
}

impl<'a> Loops<'a> {
    pub(super) fn new(start: &'a str, ends: &'a [String], naming: Naming) -> Self {
        Self { start, ends, naming, ..Self::default() }
    }

    fn begin_loop(&mut self, segment: &Segment<'_>, envelope: &Fields) -> Result<()> {
        if self.is_heading_too_large {
            let advice = "if that is intended, raise limits.columns and limits.record_size";
            return Err(segment.fault(format!("the heading before it is too large for a row; {advice}")));
        }
        self.stage = Stage::Loop;
        self.has_loop = true;
        self.scope = Scope::row(segment);
        self.tags.clear();
        self.written.clear();
        self.row.clear();
        self.row.extend(envelope);
        for entry in &mut self.heading {
            entry.unused = None;
            self.written.is_unreadable |= !entry.is_readable;
            self.row.extend(&entry.fields);
        }
        Ok(())
    }

    fn end_loop(&mut self, records: &mut Records<'_>) -> Result<()> {
        if self.stage == Stage::Loop {
            self.stage = Stage::Summary;
            records.add(&self.written.text, !self.written.is_unreadable, &self.row)?;
        }
        Ok(())
    }

    fn add_to_loop(&mut self, segment: &Segment<'_>, records: &mut Records<'_>) -> Result<()> {
        let tag = key(segment.tag);
        let limits = records.limits;
        self.written.add(segment, limits, "loop", "set format.loop_end")?;
        let is_shared = self.heading.iter().any(|entry| entry.tag == tag);
        // A segment that has a qualifier is at home on any level.
        if is_shared && self.transaction.rule(segment.tag, self.start).is_none() && self.shared.insert(tag) {
            let name = segment.tag;
            records.output.notice(format!(
                "{name} stands in the heading and in the loop. If {name} begins an outer loop, add it to \
                 format.loop_end, or the first will head every row."
            ));
        }
        let stem = match self.naming {
            Naming::Qualified if self.tags.is_empty() => self.scope.stem().to_owned(),
            Naming::Qualified => self.scope.next_stem(segment, &self.transaction),
            Naming::Numbered => {
                let earlier = self.tags.iter().filter(|other| **other == tag).count();
                numbered_stem(segment.tag, is_shared.then_some(self.start), earlier)
            }
        };
        self.tags.push(tag);
        add_values(segment, stem, limits, &mut self.row);
        if self.tags.len().max(self.row.fields.len()) > limits.columns {
            let advice = "set format.loop_end, or raise limits.columns";
            return Err(
                segment.fault(format!("its loop has more than {} segments or columns; {advice}", limits.columns))
            );
        }
        Ok(())
    }

    fn add_to_heading(&mut self, segment: &Segment<'_>, begins_outer_loop: bool, limits: &Limits) {
        if self.is_heading_too_large {
            return;
        }
        let tag = key(segment.tag);
        let stem = match self.naming {
            Naming::Qualified if begins_outer_loop => {
                self.scope = Scope::outer(segment, &self.transaction, |stem| self.count_outer_loops(stem));
                self.scope.stem().to_owned()
            }
            Naming::Qualified => self.scope.next_stem(segment, &self.transaction),
            Naming::Numbered => {
                numbered_stem(segment.tag, None, self.heading.iter().filter(|entry| entry.tag == tag).count())
            }
        };
        let mut entry = Entry {
            tag,
            level: (segment.tag == LEVEL).then(|| segment.value(1, 1)),
            depth: self.transaction.depth_around(segment.tag, self.start),
            outer_stem: begins_outer_loop.then(|| stem.clone()),
            fields: Fields::default(),
            is_readable: segment.is_readable,
            unused: Some(segment.as_left_out()),
        };
        add_values(segment, stem, limits, &mut entry.fields);
        self.heading.push(entry);
        let sum = |size: fn(&Fields) -> usize| self.heading.iter().map(|entry| size(&entry.fields)).sum::<usize>();
        self.is_heading_too_large =
            sum(|it| it.fields.len().max(1)) > limits.columns || sum(|it| it.text.len()) > limits.record_size.bytes();
    }

    /// Counts the loops in the heading that have this stem, or this stem and more, as a pack within a pack has.
    fn count_outer_loops(&self, stem: &str) -> usize {
        let rests = self.heading.iter().filter_map(|entry| entry.outer_stem.as_ref()?.strip_prefix(stem));
        rests.filter(|rest| rest.is_empty() || rest.starts_with('_')).count()
    }

    /// Returns how much of the heading stands above a main loop of this depth.
    fn above_depth(&self, depth: usize) -> usize {
        self.heading.iter().take_while(|entry| entry.depth.is_none_or(|other| other < depth)).count()
    }

    /// Returns how much of the heading stands above this HL: its parent's level, and all before that.
    fn above_level(&self, segment: &Segment<'_>) -> usize {
        let parent = Some(segment.value(2, 1));
        let within = self.heading.iter().rposition(|entry| entry.level == parent).map_or(0, |index| index + 1);
        within + self.heading[within..].iter().take_while(|it| it.level.is_none() && it.depth.is_none()).count()
    }

    /// Cuts the heading back to `length`. The segments that follow are heading again.
    fn cut_heading(&mut self, length: usize, records: &mut Records<'_>) {
        self.stage = Stage::Heading;
        for entry in self.heading.split_off(length) {
            if let Some(line) = entry.unused {
                self.leave_out(entry.tag, line, records);
            }
        }
    }

    fn leave_out(&mut self, tag: Tag, line: LeftOutLine, records: &mut Records<'_>) {
        records.output.keep_left_out(line);
        if self.left_out.insert(tag) {
            let name = String::from_utf8_lossy(tag.trim_ascii_end());
            let start = self.start;
            records.output.notice(format!("{name} segments that are in no {start} loop or its heading were left out."));
        }
    }

    /// No main loop heads what stands in the summary.
    fn begin_summary(&mut self, records: &mut Records<'_>) -> Result<()> {
        self.end_loop(records)?;
        if self.above_depth(0) < self.heading.len() {
            self.cut_heading(self.above_depth(0), records);
            self.stage = Stage::Summary;
        }
        Ok(())
    }

    /// Ends the row if the segment stands outside its loop, and returns whether it begins an outer one.
    fn branch_at(&mut self, segment: &Segment<'_>, records: &mut Records<'_>) -> Result<bool> {
        let kept = if segment.tag == LEVEL {
            Some(self.above_level(segment))
        } else if let Some(depth) = self.transaction.depth_around(segment.tag, self.start) {
            Some(self.above_depth(depth))
        } else if self.ends.iter().any(|end| end == segment.tag) {
            self.heading.iter().position(|entry| entry.tag == key(segment.tag))
        } else {
            return Ok(false);
        };
        self.end_loop(records)?;
        if let Some(length) = kept {
            self.cut_heading(length, records);
        }
        Ok(true)
    }

    fn end_transaction(&mut self, records: &mut Records<'_>) -> Result<()> {
        self.end_loop(records)?;
        if !self.has_loop {
            self.heading.drain(..).filter_map(|entry| entry.unused).for_each(|line| records.output.keep_left_out(line));
            records.output.skip(1);
            records.output.notice(format!("Transactions that have no {} segment were skipped.", self.start));
        }
        self.cut_heading(0, records);
        self.has_loop = false;
        self.is_heading_too_large = false;
        Ok(())
    }
}

impl Layout for Loops<'_> {
    fn names(&self) -> Option<&'static [&'static str]> {
        None
    }

    fn begin(&mut self, header: &Segment<'_>, transaction_type: &str) {
        if self.naming == Naming::Qualified {
            self.transaction = Transaction::new(header.separators.standard, transaction_type);
            self.scope = Scope::default();
        }
    }

    fn take(
        &mut self,
        segment: &Segment<'_>,
        place: Place,
        envelope: &Fields,
        records: &mut Records<'_>,
    ) -> Result<()> {
        match place {
            Place::Within => {}
            Place::Last => return self.end_transaction(records),
            _ => return Ok(()),
        }
        if self.naming == Naming::Qualified && SUMMARY.contains(&segment.tag) {
            self.begin_summary(records)?;
        }
        if segment.tag == self.start {
            self.end_loop(records)?;
            self.begin_loop(segment, envelope)?;
            return self.add_to_loop(segment, records);
        }
        let begins_outer_loop = self.branch_at(segment, records)?;
        match self.stage {
            Stage::Heading => self.add_to_heading(segment, begins_outer_loop, records.limits),
            Stage::Loop => self.add_to_loop(segment, records)?,
            Stage::Summary => self.leave_out(key(segment.tag), segment.as_left_out(), records),
        }
        Ok(())
    }
}
