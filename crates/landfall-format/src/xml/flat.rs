//! This is the shortcut for the usual record, whose attributes and children all have different names and hold only
//! text.
//!
//! It gives what `tree` and `fields` would, or else nothing. It judges no fault: those two take whatever it leaves.

use landfall_core::CellKind;
use memchr::memchr3;
use quick_xml::escape::resolve_xml_entity;

use super::{
    markup::{is_name, local, tag_name},
    tree::ParseContext,
};
use crate::sparse::{Field, Fields};

/// Names are compared pair by pair.
const FIELDS_MAX: usize = 256;

/// Sets `out` to the columns of `element`, if it is such a record.
pub(super) fn read(element: &str, around: &ParseContext<'_>, out: &mut Fields) -> Option<()> {
    let has_depth = around.ancestors.len() + 2 <= super::depth_max(around.limits);
    if around.keeps_space || !around.arrays.is_empty() || !has_depth {
        return None;
    }
    out.clear();
    let mut record = Record { out, seen: [0; 4] };
    let (root, mut rest) = start_tag(element)?;
    while let Some(attribute) = rest.strip_prefix(' ').filter(|rest| !rest.starts_with(['/', '>'])) {
        let (name, value) = attribute.split_once('=')?;
        let value = value.strip_prefix('"')?;
        let (value, after) = value.split_once('"')?;
        // A prefix can give an attribute a meaning of its own, and white space in its value is normalised.
        if !is_name(name) || name.contains(':') || name == "xmlns" || value.contains(['<', '&', '\t', '\n', '\r']) {
            return None;
        }
        record.add(name, value)?;
        rest = after;
    }
    rest = rest.strip_prefix(' ').unwrap_or(rest);
    if rest == "/>" {
        return Some(());
    }
    rest = rest.strip_prefix('>')?.trim_ascii_start();
    while !rest.starts_with("</") {
        rest = record.child(rest)?.trim_ascii_start();
    }
    after_end_tag(rest, root)?.is_empty().then_some(())
}

struct Record<'a> {
    out: &'a mut Fields,
    /// This set has a bit for each name so far, which spares most of them the comparisons.
    seen: [u64; 4],
}

impl Record<'_> {
    /// Adds the element that `text` begins with, and returns what follows it.
    #[inline(always)]
    fn child<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        let (name, rest) = start_tag(text)?;
        let Some(content) = rest.strip_prefix('>') else {
            self.add(local(name), "")?;
            return rest.strip_prefix("/>").or_else(|| rest.strip_prefix(" />"));
        };
        let (value, rest) = content.split_at(memchr3(b'<', b'&', b'\r', content.as_bytes())?);
        if rest.starts_with('<') {
            self.add(local(name), value.trim_ascii())?;
            return after_end_tag(rest, name);
        }
        let (value, rest) = content.split_at(content.find('<')?);
        self.add(local(name), unescaped(value)?.trim_ascii())?;
        after_end_tag(rest, name)
    }

    #[inline(always)]
    fn add(&mut self, name: &str, value: &str) -> Option<()> {
        let out = &mut *self.out;
        let bytes = name.as_bytes();
        let hash = usize::from(*bytes.first()?) * 31 + usize::from(*bytes.last()?) * 7 + bytes.len() * 67;
        let word = &mut self.seen[hash / 64 % 4];
        let bit = 1 << (hash % 64);
        let is_namesake = |field: &Field| out.name(field) == bytes;
        if *word & bit != 0 && (out.fields.len() >= FIELDS_MAX || out.fields.iter().any(is_namesake)) {
            return None;
        }
        *word |= bit;
        out.push(name, CellKind::Untyped, value.as_bytes());
        Some(())
    }
}

/// Returns the name of the tag that `text` begins with, and what follows that name.
#[inline(always)]
fn start_tag(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('<').filter(|rest| !rest.starts_with('/'))?;
    rest.split_at_checked(tag_name(text.as_bytes()).len()).filter(|(name, _)| is_name(name))
}

#[inline(always)]
fn after_end_tag<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    text.strip_prefix("</")?.strip_prefix(name)?.strip_prefix('>')
}

/// Only the five entities that XML itself defines are resolved here.
fn unescaped(written: &str) -> Option<String> {
    let mut pieces = Some(written).filter(|written| !written.contains('\r'))?.split('&');
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let (entity, rest) = piece.split_once(';')?;
        text.extend([resolve_xml_entity(entity)?, rest]);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use landfall_core::Limits;
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestRunner};

    use super::{
        super::{columns::Renames, entities::Entities, fields::Layout, tree::Tree},
        *,
    };
    use crate::testing::seeded;

    fn records() -> impl Strategy<Value = String> {
        let name = || prop_oneof![12 => "[a-z]{1,2}", 1 => select(&["p:a", "é", "1", "xmlns", "xsi:nil", "a b", ""][..]).prop_map(String::from)];
        let odd =
            &["&amp;", "&#32;", "&x;", "&", "\r\n", "\t", "<!--c-->", "<b/>", "<![CDATA[<]]>", ">", "\"", "'", "\x0C"];
        let text = || {
            vec(prop_oneof![12 => "[ \n1é]", 1 => select(&odd[..]).prop_map(String::from)], 0..4)
                .prop_map(|it| it.concat())
        };
        let attribute = (name(), text()).prop_map(|(name, value)| format!(" {name}=\"{value}\""));
        let child = (name(), text(), 0..24, "[ \n]?").prop_map(|(name, text, form, space)| match form {
            0 => format!("<{name}/>{space}"),
            1 => format!("<{name} />{text}"),
            2 => format!("<{name}>{text}</{name}x>"),
            3 => format!("<{name} k=\"v\">{text}</{name} >"),
            _ => format!("<{name}>{text}</{name}>{space}"),
        });
        (vec(attribute, 0..3), " ?", vec(child, 0..5)).prop_map(|(attributes, space, children)| match &children[..] {
            [] => format!("<r{}{space}/>", attributes.concat()),
            _ => format!("<r{}{space}>{}</r>", attributes.concat(), children.concat()),
        })
    }

    #[test]
    fn whatever_the_shortcut_takes_it_reads_as_the_tree_does() {
        let entities = Entities::default();
        let limits = Limits::default();
        let taken = AtomicUsize::new(0);
        let around =
            ParseContext { ancestors: &[], entities: &entities, arrays: &[], limits: &limits, keeps_space: false };
        let spelled = |it: &Fields| {
            let fields = it.fields.iter().map(|field| (field.name.clone(), field.kind, field.value_length));
            (it.text.clone(), fields.collect::<Vec<_>>(), it.notices.clone())
        };
        let outcome = TestRunner::new(seeded(3000)).run(&records(), |record| {
            let mut quick = Fields::default();
            let mut general = Fields::default();
            let mut tree = Tree::default();
            if read(&record, &around, &mut quick).is_some() {
                taken.fetch_add(1, Relaxed);
                prop_assert_eq!(tree.read(&record, &around), Ok(()));
                Layout::default().columns(&tree, &Renames::default(), &mut general);
                prop_assert_eq!(spelled(&quick), spelled(&general));
            }
            Ok(())
        });
        outcome.unwrap();
        assert!(taken.into_inner() > 500);
    }
}
