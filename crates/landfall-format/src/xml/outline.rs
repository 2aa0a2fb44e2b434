//! Collects the names in a document and how they nest, so that its records can be found without `record_path`.
//!
//! It forgives every fault, because the walk that follows will report it with its place.

use std::io::Read;

use landfall_core::{Limits, Result};

use super::{
    cutter::Cutter,
    markup::{self, Token, local},
    path::STEPS_MAX,
    scanner::Scanner,
    tree,
    walker::NAME_BYTES_MAX,
};
use crate::envelope::{Notation, Outline};

/// This leaves room in a path for the steps that a standard adds.
const DEPTH_MAX: usize = STEPS_MAX - 3;

struct Drawing {
    outline: Outline,
    /// Each open element has its node and its offset here.
    open: Vec<(usize, u64)>,
    /// This gives, for each node, where the parent of its latest element begins.
    latest_parents: Vec<Option<u64>>,
    skimmed: Option<Skimmed>,
}

/// A list whose further elements are not looked into.
struct Skimmed {
    parent: usize,
    node: usize,
    cutter: Cutter,
}

/// Outlines a document, and reads only as far as it must.
pub(super) fn draw(reader: impl Read, limits: &Limits) -> Result<Outline> {
    let mut scanner = Scanner::new(reader, limits.record_size.bytes());
    let mut drawing = Drawing {
        outline: Outline::new(Notation::Xml, |names| format!("/{}", names.join("/"))),
        open: Vec::new(),
        latest_parents: Vec::new(),
        skimmed: None,
    };
    while let Ok((token, mut length)) = scanner.token()? {
        if let Some((node, whole)) = drawing.skim(scanner.ahead()) {
            scanner.pass(whole);
            if drawing.outline.is_settled_by(node) {
                break;
            }
            continue;
        }
        let written = &scanner.ahead()[..length];
        let mut closed = None;
        match token {
            Token::Start | Token::Empty if !drawing.open.is_empty() && opens_schema(written) => {
                let Ok(whole) = scanner.element()? else { break };
                length = whole;
            }
            Token::Start | Token::Empty => {
                let Some(node) = drawing.open(written, scanner.offset) else { break };
                closed = (token == Token::Empty).then(|| (drawing.open.len() - 1, node));
            }
            Token::End => closed = drawing.opened_as(markup::tag_name(written)),
            _ if markup::is_prolog(token, written) => {}
            _ => {
                let Some((node, _)) = drawing.open.last() else { break };
                drawing.outline.nodes[*node].has_text = true;
            }
        }
        scanner.pass(length);
        if let Some((index, node)) = closed {
            drawing.close_from(index, scanner.offset);
            if drawing.outline.is_settled_by(node) {
                break;
            }
        }
    }
    drawing.close_from(0, scanner.offset);
    Ok(drawing.outline)
}

/// Tells whether a tag begins the XML Schema that .NET writes above a table's rows.
pub(super) fn opens_schema(tag: &[u8]) -> bool {
    let name = markup::tag_name(tag);
    (name == b"schema" || name.ends_with(b":schema"))
        && memchr::memmem::find(tag, b"http://www.w3.org/2001/XMLSchema").is_some()
}

impl Drawing {
    /// Gives the element's node, unless the outline has no room for it.
    fn open(&mut self, tag: &[u8], offset: u64) -> Option<usize> {
        let name = str::from_utf8(markup::tag_name(tag)).ok().filter(|name| name.len() <= NAME_BYTES_MAX)?;
        let (parent, parent_offset) = self.open.last().copied().unwrap_or((Outline::FILE, 0));
        if self.open.len() == DEPTH_MAX {
            return None;
        }
        let index = self.outline.meet(parent, local(name))?;
        self.outline.nodes[parent].has_members = true;
        self.latest_parents.resize(self.outline.nodes.len(), None);
        let node = &mut self.outline.nodes[index];
        node.count += 1;
        node.is_list |= self.latest_parents[index].replace(parent_offset) == Some(parent_offset);
        for name in
            tree::attribute_names(tag).filter(|name| !tree::is_about_schema(name) && name.len() <= NAME_BYTES_MAX)
        {
            self.outline.nodes[index].has_members = true;
            let attribute = self.outline.meet(index, &format!("@{}", local(name)))?;
            self.outline.nodes[attribute].has_text = true;
        }
        if self.outline.has_just_shown_enough(index) {
            self.skimmed = Some(Skimmed { parent, node: index, cutter: Cutter::new(tag) });
        }
        self.open.push((index, offset));
        Some(index)
    }

    /// Counts the element that `text` begins with, and gives its node and its length, if it is in the skimmed list.
    fn skim(&mut self, text: &[u8]) -> Option<(usize, usize)> {
        let skimmed = self.skimmed.as_ref()?;
        if self.open.last()?.0 != skimmed.parent {
            return None;
        }
        let length = skimmed.cutter.plain_length(text)?;
        let node = &mut self.outline.nodes[skimmed.node];
        node.occurrences += 1;
        node.count += 1;
        node.bytes += length as u64;
        Some((skimmed.node, length))
    }

    /// Returns the index and the node of the innermost open element of this name.
    fn opened_as(&self, name: &[u8]) -> Option<(usize, usize)> {
        let name = local(str::from_utf8(name).ok()?);
        self.open.iter().map(|open| open.0).enumerate().rfind(|(_, node)| self.outline.nodes[*node].name == name)
    }

    fn close_from(&mut self, index: usize, offset: u64) {
        for (node, start) in self.open.drain(index..) {
            self.outline.nodes[node].bytes += offset - start;
        }
    }
}
