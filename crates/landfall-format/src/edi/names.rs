//! Names the columns of `mode = "loops"`.
//!
//! A column's name is the stem of its segment and the place of its value there. A qualified stem is made only of the
//! loop that the segment is in, the segments that it is about, its tag and its qualifiers. So it is the same whatever
//! else the transaction has, and in any order that the standard allows. Only segments that are alike in all of those
//! are told apart by number.

use std::{collections::HashMap, fmt::Write};

use ahash::RandomState;
use landfall_core::{CellKind, Limits};

use super::{segment::Segment, standards::Transaction};
use crate::sparse::Fields;

/// No code that qualifies a segment is longer.
const QUALIFIER_LETTERS_MAX: usize = 4;
/// An item's description takes no prefix in the item's row, and so needs one in the heading.
const DESCRIPTION: &str = "PID";

/// The heading, an outer loop or a row's loop, as far as it has been read.
#[derive(Default)]
pub(super) struct Scope {
    /// These are the tag and the stem of the scope's first segment. The heading has neither.
    tag: String,
    stem: String,
    is_row: bool,
    /// The next segment may be about these segments, of which the outermost is first.
    open: Vec<Group>,
    /// This counts how often each stem has come up.
    counts: HashMap<String, usize, RandomState>,
}

struct Group {
    tag: String,
    stem: String,
    extent: Extent,
}

enum Extent {
    /// The group lasts while these tags follow.
    Members(&'static [&'static str]),
    /// The group is the main loop of this depth, and lasts until another begins that is not within it.
    Loop(usize),
}

impl Scope {
    /// The row's own first segment is named by its tag alone, since rows of every qualifier share the table.
    pub(super) fn row(segment: &Segment<'_>) -> Self {
        Self { tag: segment.tag.to_owned(), stem: segment.tag.to_ascii_lowercase(), is_row: true, ..Self::default() }
    }

    /// `count_around` says how many of the loops around this one have a given stem before any number.
    pub(super) fn outer(
        segment: &Segment<'_>,
        transaction: &Transaction,
        count_around: impl FnOnce(&str) -> usize,
    ) -> Self {
        let mut stem = String::new();
        let is_qualified = push_qualified_tag(segment, transaction, "", &mut stem);
        let earlier = count_around(&stem);
        push_repeat(&mut stem, earlier, is_qualified);
        Self { tag: segment.tag.to_owned(), stem, ..Self::default() }
    }

    pub(super) fn stem(&self) -> &str {
        &self.stem
    }

    /// Returns the stem of the scope's next segment.
    pub(super) fn next_stem(&mut self, segment: &Segment<'_>, transaction: &Transaction) -> String {
        let tag = segment.tag;
        let depth = transaction.depth(segment.tag);
        self.close_groups(tag, depth);
        let mut stem = match self.open.last() {
            Some(group) => group.stem.clone(),
            None if tag == DESCRIPTION && self.is_row => String::new(),
            None if tag == DESCRIPTION && self.stem.is_empty() => "heading".to_owned(),
            None => self.stem.clone(),
        };
        stem.extend((!stem.is_empty()).then_some('_'));
        let inner_loop = self.open.iter().rfind(|group| matches!(group.extent, Extent::Loop(_)));
        let within = inner_loop.map_or(&self.tag, |group| &group.tag);
        let is_qualified = push_qualified_tag(segment, transaction, within, &mut stem);
        let members = transaction.rule(tag, within).map(|rule| rule.members).filter(|members| !members.is_empty());

        let count = self.counts.entry(stem.clone()).or_default();
        push_repeat(&mut stem, *count, is_qualified);
        *count += 1;
        if let Some(extent) = depth.map(Extent::Loop).or(members.map(Extent::Members)) {
            self.open.push(Group { tag: tag.to_owned(), stem: stem.clone(), extent });
        }
        stem
    }

    /// Closes the groups that a segment is not about. No segment is about another of its own tag, which bounds their
    /// depth.
    fn close_groups(&mut self, tag: &str, depth: Option<usize>) {
        if let Some(index) = self.open.iter().position(|group| group.tag == tag) {
            self.open.truncate(index);
        }
        let holds = |group: &Group| match group.extent {
            Extent::Members(members) => depth.is_none() && members.contains(&tag),
            Extent::Loop(outer) => depth.is_none_or(|depth| depth > outer),
        };
        self.open.truncate(self.open.iter().rposition(holds).map_or(0, |index| index + 1));
    }
}

/// Returns whether segments of this tag have qualifiers, though this one may leave them empty.
fn push_qualified_tag(segment: &Segment<'_>, transaction: &Transaction, within: &str, stem: &mut String) -> bool {
    let qualifiers = transaction.rule(segment.tag, within).map_or(&[][..], |rule| rule.qualifiers);
    stem.push_str(segment.tag);
    for &(element, component) in qualifiers {
        let code = segment.component(element, component);
        let code = code.trim();
        if (1..=QUALIFIER_LETTERS_MAX).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            stem.extend(["_", code]);
        }
    }
    stem.make_ascii_lowercase();
    !qualifiers.is_empty()
}

/// Qualifiers can be numbers, and names match with or without their underscores. Without its letters, the second
/// `qty_1` would fill the columns of `qty_12`.
fn push_repeat(stem: &mut String, earlier: usize, is_qualified: bool) {
    if is_qualified && earlier > 0 {
        let _ = write!(stem, "_no{}", earlier + 1);
    } else {
        push_ordinal(stem, earlier);
    }
}

/// Returns the stem `[LOOP_]TAG[_OCCURRENCE]` of `loop_names = "numbered"`.
pub(super) fn numbered_stem(tag: &str, prefix: Option<&str>, earlier: usize) -> String {
    let mut stem: String = prefix.into_iter().flat_map(|prefix| [prefix, "_"]).chain([tag]).collect();
    stem.make_ascii_lowercase();
    push_ordinal(&mut stem, earlier);
    stem
}

/// Tells whether a name could be that of a value in a loop: a tag, and later the two digits of an element.
pub(super) fn is_of_an_element(name: &str) -> bool {
    let mut words = name.split('_');
    words.next().is_some_and(|tag| super::segment::is_tag(&tag.to_ascii_uppercase()))
        && words.any(|word| matches!(word.as_bytes(), [b'0'..=b'9', b'0'..=b'9']))
}

/// Adds each value that is not empty, as `STEM_ELEMENT[_COMPONENT]`. A first component has no number, so its name does
/// not depend on whether others follow. Stops once past the limit.
pub(super) fn add_values(segment: &Segment<'_>, stem: String, limits: &Limits, out: &mut Fields) {
    let separators = &segment.separators;
    let stem_length = stem.len();
    let mut name = stem;
    for (element, position) in segment.elements().zip(1_usize..).filter(|(element, _)| !element.is_empty()) {
        if out.fields.len() > limits.columns {
            return;
        }
        name.truncate(stem_length);
        name.push('_');
        if position < 10 {
            name.push('0');
        }
        name.push_str(itoa::Buffer::new().format(position));
        if separators.is_plain(element) {
            out.push(&name, CellKind::Untyped, element.as_bytes());
            continue;
        }
        if separators.repeats(element).nth(1).is_some() {
            let mut json = Vec::new();
            separators.write_element(element, &mut json);
            out.push(&name, CellKind::Nested, &json);
            continue;
        }
        let element_length = name.len();
        let values = separators.components(element).enumerate();
        for (index, value) in values.filter(|(_, value)| !value.is_empty()).take(limits.columns.saturating_add(1)) {
            name.truncate(element_length);
            push_ordinal(&mut name, index);
            out.push(&name, CellKind::Untyped, value.as_bytes());
        }
    }
}

fn push_ordinal(name: &mut String, index: usize) {
    if index > 0 {
        let _ = write!(name, "_{}", index + 1);
    }
}
