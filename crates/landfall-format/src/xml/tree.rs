//! Reads one element with quick-xml into a flat list of nodes, whose storage serves for the next one too.

use std::error::Error as _;

use encoding_rs::Encoding;
use landfall_core::{Limits, excerpt};
use quick_xml::{
    Error, Reader, XmlVersion,
    errors::IllFormedError,
    escape::{EscapeError, resolve_xml_entity},
    events::{BytesRef, BytesStart, Event, attributes::Attributes},
};

use super::{
    entities::{self, Entities},
    ill_formed,
    markup::{self, is_name, local},
    path::Path,
};
use crate::text::EncodingCheck;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NodeKind {
    Attribute,
    Element,
    /// A text node is what stands between two tags.
    Text,
}

/// An element is followed by its attributes, and then by its children and texts in order.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) kind: NodeKind,
    /// The node's prefix, local name and value begin at these offsets in the tree's text, and end at the last.
    bounds: [u32; 4],
    /// This index comes after all the nodes within this one.
    pub(super) end: u32,
    /// The key `arrays` names this node.
    pub(super) is_list: bool,
}

/// What an element's meaning depends on, besides its own text.
pub(super) struct ParseContext<'a> {
    /// The ancestors are given by their local names, from the root.
    pub(super) ancestors: &'a [String],
    pub(super) entities: &'a Entities,
    pub(super) arrays: &'a [Path],
    pub(super) limits: &'a Limits,
    /// All white space is part of the text.
    pub(super) keeps_space: bool,
}

#[derive(Default)]
pub(super) struct Tree {
    pub(super) nodes: Vec<Node>,
    text: String,
    /// Each open element is listed with whether it keeps its white space.
    open: Vec<(usize, bool)>,
    /// The text in progress begins at the first offset, and ends at the second without its trailing white space.
    run: (usize, usize),
}

impl Tree {
    /// The caller has checked what entities add to `text`. A fault is given as the reason for a reject.
    pub(super) fn read(&mut self, text: &str, around: &ParseContext<'_>) -> Result<(), String> {
        self.nodes.clear();
        self.text.clear();
        self.open.clear();
        self.run = (0, 0);
        self.read_content(text, around)?;
        if self.nodes.is_empty() { Err(ill_formed("there is no element")) } else { Ok(()) }
    }

    /// Does what [`Self::read`] does, for text that was in `encoding` and has not been checked.
    pub(super) fn read_encoded(
        &mut self,
        text: &[u8],
        encoding: &'static Encoding,
        around: &ParseContext<'_>,
    ) -> Result<(), String> {
        let check = EncodingCheck::new(encoding, text);
        match str::from_utf8(text) {
            Ok(valid) if check.passes(text) => self.read(valid, around),
            _ => Err(check.reason()),
        }
    }

    /// Returns the name of a node, with its prefix.
    pub(super) fn name(&self, node: usize) -> &str {
        self.between(node, 0, 2)
    }

    pub(super) fn local_name(&self, node: usize) -> &str {
        self.between(node, 1, 2)
    }

    pub(super) fn value(&self, node: usize) -> &str {
        self.between(node, 2, 3)
    }

    /// Returns the nodes directly within an element.
    pub(super) fn members(&self, element: usize) -> impl Iterator<Item = usize> {
        let end = self.nodes[element].end as usize;
        let within = move |node: usize| (node < end).then_some(node);
        std::iter::successors(within(element + 1), move |node| within(self.nodes[*node].end as usize))
    }

    fn between(&self, node: usize, from: usize, to: usize) -> &str {
        let bounds = &self.nodes[node].bounds;
        &self.text[bounds[from] as usize..bounds[to] as usize]
    }

    /// Reads the element itself, or the text of an entity within it.
    fn read_content(&mut self, text: &str, around: &ParseContext<'_>) -> Result<(), String> {
        let mut reader = Reader::from_str(text);
        let depth = self.open.len();
        loop {
            let keeps_space = self.open.last().map(|open| open.1);
            match (reader.read_event().map_err(|error| explain(&error, around))?, keeps_space) {
                (Event::Start(tag), _) => self.open(&tag, around)?,
                (Event::Empty(tag), _) => self.open(&tag, around).map(|()| self.close())?,
                (Event::End(_), _) => self.close(),
                (Event::Comment(_) | Event::PI(_), _) => {}
                (Event::Text(text), Some(keeps_space)) => self.add_text(&text.xml10_content(), keeps_space),
                (Event::CData(text), Some(_)) => self.add_text(&text.xml10_content(), true),
                (Event::GeneralRef(name), Some(keeps_space)) => self.add_reference(&name, keeps_space, around)?,
                (Event::Text(text), None) if markup::is_filler(text.as_bytes()) => {}
                (Event::Eof, _) => break,
                (_, Some(_)) => return Err(ill_formed("a declaration stands within an element")),
                (_, None) => return Err(ill_formed("there is text outside the root element")),
            }
        }
        match self.open[depth..].last() {
            Some((element, _)) => Err(ill_formed(format!("<{}> is never closed", self.name(*element)))),
            None => Ok(()),
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>, around: &ParseContext<'_>) -> Result<(), String> {
        if self.open.is_empty() && !self.nodes.is_empty() {
            return Err(ill_formed("there is a second root element"));
        } else if around.ancestors.len() + self.open.len() >= super::depth_max(around.limits) {
            return Err(super::too_deep(around.limits));
        }
        self.end_text();
        let element = self.nodes.len();
        let mut keeps_space = around.keeps_space;
        self.push(NodeKind::Element, tag.name().0, "")?;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| ill_formed(format!("in <{}>, {error}", tag.name().0)))?;
            let resolve = |name: &str| resolve_xml_entity(name).or_else(|| around.entities.text(name));
            let value = attribute.normalized_value_with(XmlVersion::Implicit1_0, entities::DEPTH_MAX + 1, resolve);
            let name = attribute.key.0;
            let value = value.map_err(|error| explain(&error, around))?;
            keeps_space |= name == "xml:space" && value == "preserve";
            // `xsi:nil` says only whether the element is empty. Kept, it would make an object of a missing number.
            let is_nil_mark = name.ends_with(":nil") && matches!(&*value, "true" | "false" | "1" | "0");
            if !is_nil_mark && !declares_namespace(name) {
                self.push(NodeKind::Attribute, name, &value)?;
            }
        }
        self.open.push((element, keeps_space));
        self.nodes[element].is_list = around.arrays.iter().any(|path| {
            let open = self.open.iter().map(|open| self.local_name(open.0));
            path.is_complete(path.follow(around.ancestors.iter().map(String::as_str).chain(open)))
        });
        Ok(())
    }

    fn close(&mut self) {
        self.end_text();
        if let Some((element, _)) = self.open.pop() {
            self.nodes[element].end = self.nodes.len() as u32;
        }
    }

    fn push(&mut self, kind: NodeKind, name: &str, value: &str) -> Result<(), String> {
        if !is_name(name) {
            return Err(ill_formed(format!("{} is not a name; a plain < is written &lt;", excerpt(name.as_bytes()))));
        }
        let start = self.text.len();
        let name_end = self.text.len() + name.len();
        self.text.push_str(name);
        self.text.push_str(value);
        self.push_node(kind, [start, name_end - local(name).len(), name_end, self.text.len()]);
        Ok(())
    }

    fn push_node(&mut self, kind: NodeKind, bounds: [usize; 4]) {
        let bounds = bounds.map(|bound| bound as u32);
        let end = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { kind, bounds, end, is_list: false });
        self.run = (self.text.len(), self.text.len());
    }

    fn add_reference(
        &mut self,
        name: &BytesRef<'_>,
        keeps_space: bool,
        around: &ParseContext<'_>,
    ) -> Result<(), String> {
        if let Some(character) = name.resolve_char_ref().map_err(|error| explain(&error, around))? {
            self.add_text(character.encode_utf8(&mut [0; 4]), keeps_space);
        } else if let Some(text) = resolve_xml_entity(name) {
            self.add_text(text, keeps_space);
        } else {
            self.read_content(around.entities.text(name).ok_or_else(|| around.entities.lack(name))?, around)?;
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str, keeps_space: bool) {
        let text = if keeps_space || self.text.len() > self.run.0 { text } else { text.trim_ascii_start() };
        let kept = if keeps_space { text } else { text.trim_ascii_end() };
        if !kept.is_empty() {
            self.run.1 = self.text.len() + kept.len();
        }
        self.text.push_str(text);
    }

    fn end_text(&mut self) {
        let (start, end) = self.run;
        self.text.truncate(end);
        if end > start {
            self.push_node(NodeKind::Text, [start, start, start, end]);
        }
    }
}

fn declares_namespace(name: &str) -> bool {
    name == "xmlns" || name.starts_with("xmlns:")
}

/// Returns the names of the attributes in a start tag, less the declarations of namespaces.
pub(super) fn attribute_names(tag: &[u8]) -> impl Iterator<Item = &str> {
    let start = 1 + markup::tag_name(tag).len();
    let mut attributes =
        str::from_utf8(tag).ok().filter(|tag| tag.len() > start + 2).map(|tag| Attributes::new(tag, start));
    if let Some(attributes) = &mut attributes {
        attributes.with_checks(false);
    }
    let names = attributes.into_iter().flatten().map_while(Result::ok).map(|attribute| attribute.key.0);
    names.filter(|name| !declares_namespace(name) && is_name(name))
}

/// Tells whether an attribute is XML Schema's, and so says how the document is validated.
pub(super) fn is_about_schema(name: &str) -> bool {
    name.starts_with("xsi:")
}

fn explain(error: &Error, around: &ParseContext<'_>) -> String {
    match error {
        Error::Escape(EscapeError::UnrecognizedEntity(_, name)) => around.entities.lack(name),
        Error::Escape(EscapeError::UnterminatedEntity(_)) | Error::IllFormed(IllFormedError::UnclosedReference) => {
            ill_formed("an & begins no reference; a plain & is written &amp;")
        }
        _ => ill_formed(error.source().unwrap_or(error)),
    }
}
