//! Lays an element out as named values: its attributes and children are the columns, and what is within them is JSON.

use std::{collections::HashSet, ops::Range};

use landfall_core::{CellKind, values::write_json_string};

use super::{
    columns::Renames,
    tree::{NodeKind, Tree},
};
use crate::sparse::{Field, Fields};

pub(super) const TEXT_NAME: &str = "#text";
const MIXED: &str = "Some elements hold both text and child elements. The pieces of text are under #text, and their \
                     places among the children are not kept.";
const PREFIXED: &str = "Within some values, attributes or children of one element differ only in their prefixes. They \
                        keep those where they stand together, and a name that stands alone has none.";

/// The members of one element that have the same kind and name.
#[derive(Clone, Copy)]
struct Group {
    first: u32,
    /// The group's members start at this index in [`Layout::members`].
    start: u32,
    count: u32,
    /// Another group has the same kind and local name.
    keeps_prefix: bool,
    /// Another group has the same local name.
    has_namesake: bool,
}

/// Working space, which serves for one record after another. Each open element has a stretch of both lists.
#[derive(Default)]
pub(super) struct Layout {
    members: Vec<u32>,
    groups: Vec<Group>,
    notices: Vec<&'static str>,
}

impl Layout {
    /// Sets `out` to the columns of the tree's root.
    pub(super) fn columns(&mut self, tree: &Tree, renames: &Renames, out: &mut Fields) {
        out.clear();
        let mut namesakes = HashSet::new();
        for index in self.group(tree, 0) {
            let group = self.groups[index];
            let start = out.text.len();
            let column = match tree.nodes[group.first as usize].kind {
                NodeKind::Text => TEXT_NAME,
                kind => renames.column(tree.name(0), kind == NodeKind::Attribute, tree.name(group.first as usize)),
            };
            out.text.extend_from_slice(column.as_bytes());
            // Names that an entity hid, or that came after too many others, have not been given columns of their own.
            if group.has_namesake && !namesakes.insert(column) {
                out.text.extend_from_slice(format!(" {}", index + 1).as_bytes());
            }
            let name = start..out.text.len();
            let kind = match plain(tree, group.first as usize) {
                Some(text) if !is_list(tree, group) => {
                    out.text.extend_from_slice(text.as_bytes());
                    CellKind::Untyped
                }
                _ => {
                    self.write_group(tree, group, &mut out.text);
                    CellKind::Nested
                }
            };
            out.fields.push(Field { value_length: out.text.len() - name.end, name, kind });
        }
        self.members.clear();
        self.groups.clear();
        out.notices.extend(self.notices.drain(..).map(String::from));
    }

    /// Writes a node as JSON. The nesting limit bounds the recursion.
    pub(super) fn write_node(&mut self, tree: &Tree, node: usize, out: &mut Vec<u8>) {
        match plain(tree, node) {
            Some("") if tree.nodes[node].kind == NodeKind::Element => return out.extend_from_slice(b"null"),
            Some(text) => return write_json_string(text, out),
            None => {}
        }
        let members = self.members.len();
        let groups = self.group(tree, node);
        if self.groups[groups.clone()].iter().any(|group| group.keeps_prefix) {
            self.note(PREFIXED);
        }
        for index in groups.clone() {
            let group = self.groups[index];
            out.extend_from_slice(if index == groups.start { b"{\"" } else { b",\"" });
            if tree.nodes[group.first as usize].kind == NodeKind::Attribute {
                out.push(b'@');
            }
            // A name has no character that JSON escapes.
            out.extend_from_slice(name(tree, group).as_bytes());
            out.extend_from_slice(b"\":");
            self.write_group(tree, group, out);
        }
        out.push(b'}');
        self.members.truncate(members);
        self.groups.truncate(groups.start);
    }

    fn write_group(&mut self, tree: &Tree, group: Group, out: &mut Vec<u8>) {
        if !is_list(tree, group) {
            return self.write_node(tree, group.first as usize, out);
        }
        for index in group.start..group.start + group.count {
            out.push(if index == group.start { b'[' } else { b',' });
            self.write_node(tree, self.members[index as usize] as usize, out);
        }
        out.push(b']');
    }

    /// Adds the groups of an element in order of appearance, and gives their place.
    fn group(&mut self, tree: &Tree, element: usize) -> Range<usize> {
        let mut start = self.members.len();
        let first_group = self.groups.len();
        let kind = |node: &u32| tree.nodes[*node as usize].kind;
        let local = |node: &u32| tree.local_name(*node as usize);
        let full = |node: &u32| tree.name(*node as usize);
        self.members.extend(tree.members(element).map(|node| node as u32));
        self.members[start..].sort_unstable_by(|a, b| {
            let by_local = local(a).len().cmp(&local(b).len()).then_with(|| local(a).cmp(local(b)));
            by_local.then_with(|| (kind(a), full(a), a).cmp(&(kind(b), full(b), b)))
        });
        let has = |wanted| self.members[start..].iter().any(|node| kind(node) == wanted);
        let is_mixed = has(NodeKind::Text) && has(NodeKind::Element);
        for namesakes in self.members[start..].chunk_by(|a, b| local(a) == local(b)) {
            for kindred in namesakes.chunk_by(|a, b| kind(a) == kind(b)) {
                for twins in kindred.chunk_by(|a, b| full(a) == full(b)) {
                    self.groups.push(Group {
                        first: twins[0],
                        start: start as u32,
                        count: twins.len() as u32,
                        keeps_prefix: twins.len() < kindred.len(),
                        has_namesake: twins.len() < namesakes.len(),
                    });
                    start += twins.len();
                }
            }
        }
        self.groups[first_group..].sort_unstable_by_key(|group| group.first);
        if is_mixed {
            self.note(MIXED);
        }
        first_group..self.groups.len()
    }

    fn note(&mut self, notice: &'static str) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

/// Returns the text of a node that holds nothing else.
pub(super) fn plain(tree: &Tree, node: usize) -> Option<&str> {
    match &tree.nodes[node + 1..tree.nodes[node].end as usize] {
        [] => Some(tree.value(node)),
        [only] if only.kind == NodeKind::Text => Some(tree.value(node + 1)),
        _ => None,
    }
}

fn is_list(tree: &Tree, group: Group) -> bool {
    group.count > 1 || tree.nodes[group.first as usize].is_list
}

fn name(tree: &Tree, group: Group) -> &str {
    let first = group.first as usize;
    match tree.nodes[first].kind {
        NodeKind::Text => TEXT_NAME,
        _ if group.keeps_prefix => tree.name(first),
        _ => tree.local_name(first),
    }
}
