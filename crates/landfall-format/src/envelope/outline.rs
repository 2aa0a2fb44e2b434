//! An outline holds the names in a document and how they nest, without the values.

use std::collections::HashMap;

use super::words;

/// A list that comes to this much is the records, which spares a large document a whole pass.
const CONVINCING_BYTES: u64 = 1 << 20;
/// A list of such things as addresses is the records too once it is far too long to be a column of others.
const CONVINCING_ASIDE_BYTES: u64 = 8 << 20;
/// This many members of a list are enough to show what they hold.
const SAMPLED_MEMBERS: u64 = 256;
/// This bounds the outline of a document whose names are data.
const NODES_MAX: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notation {
    Json,
    Xml,
}

impl Notation {
    /// Returns the value of `format.type`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Xml => "xml",
        }
    }
}

/// Writes the `record_path` that leads through these names, the first of which is the root's.
type WritePath = fn(&[String]) -> String;

/// All the elements, attributes or members that have one path.
#[derive(Default)]
pub(crate) struct Node {
    /// The name of an attribute begins with `@`, and a JSON root is named `$`.
    pub(crate) name: String,
    pub(super) parent: usize,
    pub(super) depth: usize,
    /// The children's indexes are in order of appearance.
    pub(super) children: Vec<usize>,
    by_name: HashMap<String, usize>,
    /// The node is an array, or repeats within one parent.
    pub(crate) is_list: bool,
    /// The node is an object or an array with one, or an element with attributes or children.
    pub(crate) has_members: bool,
    /// The node is, or directly holds, a plain value other than null.
    pub(crate) has_text: bool,
    /// The path occurs this many times.
    pub(crate) occurrences: u64,
    /// The node would give this many records.
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    /// The node or an ancestor is named as an aside. This is known only for a long list.
    is_aside: Option<bool>,
}

pub(crate) struct Outline {
    pub(super) notation: Notation,
    pub(super) write_path: WritePath,
    pub(crate) nodes: Vec<Node>,
    /// This list was long enough to end the outline before the end of the document.
    pub(super) long_list: Option<usize>,
}

impl Outline {
    /// This node stands for the file itself, and its children are the roots.
    pub(crate) const FILE: usize = 0;

    pub(crate) fn new(notation: Notation, write_path: WritePath) -> Self {
        Self { notation, write_path, nodes: vec![Node::default()], long_list: None }
    }

    /// Counts one more occurrence of a child and gives its node, unless the outline has no room for it.
    pub(crate) fn meet(&mut self, parent: usize, name: &str) -> Option<usize> {
        let index = match self.child(parent, name) {
            Some(index) => index,
            None if self.nodes.len() == NODES_MAX => return None,
            None => {
                let index = self.nodes.len();
                let depth = self.nodes[parent].depth + 1;
                self.nodes[parent].by_name.insert(name.to_owned(), index);
                self.nodes[parent].children.push(index);
                self.nodes.push(Node { name: name.to_owned(), parent, depth, ..Node::default() });
                index
            }
        };
        self.nodes[index].occurrences += 1;
        Some(index)
    }

    /// Tells whether this node has grown into a list so long that the rest of the document need not be outlined.
    pub(crate) fn is_settled_by(&mut self, node: usize) -> bool {
        let Node { is_list, bytes, is_aside, .. } = self.nodes[node];
        if is_list && bytes >= CONVINCING_BYTES {
            let is_aside =
                is_aside.unwrap_or_else(|| self.lineage(node).any(|it| words::is_aside(&self.nodes[it].name)));
            self.nodes[node].is_aside = Some(is_aside);
            if !is_aside || bytes >= CONVINCING_ASIDE_BYTES {
                self.long_list = Some(node);
            }
        }
        self.long_list.is_some()
    }

    /// Tells whether this list has just shown enough of its members that the others need only be counted and measured.
    pub(crate) fn has_just_shown_enough(&self, node: usize) -> bool {
        let node = &self.nodes[node];
        node.is_list && node.count == SAMPLED_MEMBERS && !words::is_group(&node.name)
    }

    pub(super) fn child(&self, parent: usize, name: &str) -> Option<usize> {
        self.nodes[parent].by_name.get(name).copied()
    }

    pub(super) fn children(&self, parent: usize) -> impl DoubleEndedIterator<Item = (usize, &Node)> {
        self.nodes[parent].children.iter().map(|child| (*child, &self.nodes[*child]))
    }

    /// Returns the node and those that hold it, up to the root.
    pub(super) fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| Some(self.nodes[*node].parent)).take_while(|node| *node != Self::FILE)
    }

    /// Returns the names from the root to the node.
    pub(super) fn steps(&self, node: usize) -> Vec<String> {
        let mut steps: Vec<_> = self.lineage(node).map(|node| self.nodes[node].name.clone()).collect();
        steps.reverse();
        steps
    }

    /// Returns the nodes that the steps lead through, as far as the document has them.
    pub(super) fn follow(&self, steps: &[String]) -> Vec<usize> {
        let next = |parent: &mut usize, name: &String| {
            *parent = self.child(*parent, name)?;
            Some(*parent)
        };
        steps.iter().scan(Self::FILE, next).collect()
    }

    pub(super) fn is_attribute(&self, node: &Node) -> bool {
        self.notation == Notation::Xml && node.name.starts_with('@')
    }
}
