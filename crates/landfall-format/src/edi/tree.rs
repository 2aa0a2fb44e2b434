//! Makes a row of each transaction, in which each loop is a list of objects, for `children` to make tables of.
//!
//! The loops are those that `standards` knows of, the levels of HL, taxes, and the segments that `children` names. Any
//! other segment gives columns to the loop that it stands in, under the names that `mode = "loops"` would give them.

use std::collections::HashSet;

use landfall_core::{CellKind, Result, Structure, values::write_json_string};

use super::{
    envelope::Place,
    names::{Scope, add_values},
    reader::Layout,
    records::{Records, Written},
    segment::Segment,
    standards::{LEVEL, SUMMARY, Transaction},
};
use crate::{children::label, sparse::Fields};

/// X12's tax is no loop in the standard, but repeats like one.
const TAX: &str = "TXI";

/// Which of the segments that follow its first are within a loop.
#[derive(Default)]
enum Extent {
    /// All are, until the loop or one around it begins again.
    #[default]
    Open,
    Members(&'static [&'static str]),
    /// It is the main loop of this depth.
    Main(usize),
    /// It is the HL with this id.
    Level(String),
}

/// The transaction, or a loop that has not ended.
#[derive(Default)]
struct Open {
    tag: String,
    /// This names its list in the loop around it.
    key: String,
    /// This is the keys of the loops around it and its own, each followed by an underscore.
    path: String,
    extent: Extent,
    scope: Scope,
    fields: Fields,
    /// Each key has the JSON of its list, less the closing bracket.
    lists: Vec<(String, Vec<u8>)>,
}

impl Open {
    fn holds(&self, tag: &str, depth: Option<usize>) -> bool {
        match &self.extent {
            Extent::Open | Extent::Level(_) => true,
            Extent::Members(members) => depth.is_none() && members.contains(&tag),
            Extent::Main(outer) => depth.is_none_or(|depth| depth > *outer),
        }
    }

    /// Returns its values, followed by its lists.
    fn into_fields(mut self) -> Fields {
        for (key, mut list) in self.lists {
            list.push(b']');
            self.fields.push(&key, CellKind::Nested, &list);
        }
        self.fields
    }

    fn add(&mut self, inner: Self) {
        let known = self.lists.iter().position(|(key, _)| *key == inner.key);
        let list = match known {
            Some(index) => &mut self.lists[index].1,
            None => &mut self.lists.push_mut((inner.key.clone(), Vec::new())).1,
        };
        list.extend_from_slice(if known.is_some() { b",{" } else { b"[{" });
        let fields = inner.into_fields();
        for (index, field) in fields.fields.iter().enumerate() {
            // A name has no character that JSON escapes.
            list.extend_from_slice(if index == 0 { b"\"" } else { b",\"" });
            list.extend_from_slice(fields.name(field));
            list.extend_from_slice(b"\":");
            let value = &fields.text[field.name.end..][..field.value_length];
            match field.kind {
                CellKind::Nested => list.extend_from_slice(value),
                _ => write_json_string(&String::from_utf8_lossy(value), list),
            }
        }
        list.push(b'}');
    }
}

pub(super) struct Tree<'a> {
    /// These are the labels of the paths in `children`.
    named: &'a HashSet<String>,
    kind: Transaction,
    transaction: Open,
    /// The outermost comes first.
    loops: Vec<Open>,
    written: Written,
}

impl<'a> Tree<'a> {
    pub(super) fn new(named: &'a HashSet<String>) -> Self {
        let kind = Transaction::default();
        Self { named, kind, transaction: Open::default(), loops: Vec::new(), written: Written::default() }
    }

    fn innermost(&mut self) -> &mut Open {
        self.loops.last_mut().unwrap_or(&mut self.transaction)
    }

    /// Ends all but the first `kept` of the open loops.
    fn close(&mut self, kept: usize) {
        while self.loops.len() > kept
            && let Some(inner) = self.loops.pop()
        {
            self.innermost().add(inner);
        }
    }

    /// Tells whether `children` names `tag` within the first `count` of the open loops.
    fn is_named(&self, count: usize, tag: &str) -> bool {
        let path = self.loops[..count].last().map_or("", |open| &open.path);
        !self.named.is_empty() && self.named.contains(&format!("{path}{}", tag.to_ascii_lowercase()))
    }

    /// Counts the open loops that a segment stands within.
    fn loops_around(&self, segment: &Segment<'_>) -> usize {
        let tag = segment.tag;
        if SUMMARY.contains(&tag) {
            return 0;
        }
        if tag == LEVEL {
            let parent = segment.value(2, 1);
            let is_parent = |open: &Open| matches!(&open.extent, Extent::Level(id) if *id == parent);
            return self.loops.iter().rposition(is_parent).map_or(0, |index| index + 1);
        }
        let depth = self.kind.depth(tag);
        let outside = self.loops.iter().position(|open| open.tag == tag).unwrap_or(self.loops.len());
        let around = self.loops[..outside].iter().rposition(|open| open.holds(tag, depth)).map_or(0, |at| at + 1);
        // Of two loops that only `children` knows, one ends the other unless its path leads through that one.
        let is_unknown = depth.is_none() && self.kind.rule(tag, "").is_none();
        let known = self.loops[..around].iter().rposition(|open| !matches!(open.extent, Extent::Open));
        let named = (known.map_or(0, |at| at + 1)..=around).rfind(|count| is_unknown && self.is_named(*count, tag));
        named.unwrap_or(around)
    }

    /// Returns the extent of the loop that a segment begins within the open ones, if it begins one.
    fn extent_from(&self, segment: &Segment<'_>) -> Option<Extent> {
        let tag = segment.tag;
        if tag == LEVEL {
            return Some(Extent::Level(segment.value(1, 1)));
        }
        if let Some(depth) = self.kind.depth(tag) {
            return Some(Extent::Main(depth));
        }
        let main = self.loops.iter().rfind(|open| matches!(open.extent, Extent::Main(_)));
        let is_named = self.is_named(self.loops.len(), tag);
        match self.kind.rule(tag, main.map_or("", |open| &open.tag)) {
            Some(rule) if is_named || tag == TAX || !rule.members.is_empty() => Some(Extent::Members(rule.members)),
            None if is_named => Some(Extent::Open),
            _ => None,
        }
    }

    fn add(&mut self, segment: &Segment<'_>, records: &Records<'_>) -> Result<()> {
        self.close(self.loops_around(segment));
        let Some(extent) = self.extent_from(segment) else {
            let open = self.loops.last_mut().unwrap_or(&mut self.transaction);
            add_values(segment, open.scope.next_stem(segment, &self.kind), records.limits, &mut open.fields);
            return Ok(());
        };
        if self.loops.len() + 1 >= Structure::DEPTH_MAX {
            return Err(segment.fault("its loops are nested too deeply for tables; remove `children`"));
        }
        let tag = segment.tag.to_owned();
        let key = if tag == LEVEL { label(&format!("{tag} {}", segment.value(3, 1))) } else { label(&tag) };
        let path = format!("{}{key}_", self.innermost().path);
        let mut open = Open { tag, key, path, extent, scope: Scope::row(segment), ..Open::default() };
        add_values(segment, open.scope.stem().to_owned(), records.limits, &mut open.fields);
        self.loops.push(open);
        Ok(())
    }
}

impl Layout for Tree<'_> {
    fn names(&self) -> Option<&'static [&'static str]> {
        None
    }

    fn begin(&mut self, header: &Segment<'_>, transaction_type: &str) {
        self.kind = Transaction::new(header.separators.standard, transaction_type);
    }

    fn take(
        &mut self,
        segment: &Segment<'_>,
        place: Place,
        envelope: &Fields,
        records: &mut Records<'_>,
    ) -> Result<()> {
        self.written.add(segment, records.limits, "transaction", "use format.mode = \"loops\" without `children`")?;
        match place {
            Place::First => self.transaction.fields.extend(envelope),
            Place::Last => {
                self.close(0);
                let row = std::mem::take(&mut self.transaction).into_fields();
                records.add(&self.written.text, !self.written.is_unreadable, &row)?;
                self.written.clear();
            }
            _ => self.add(segment, records)?,
        }
        Ok(())
    }
}
