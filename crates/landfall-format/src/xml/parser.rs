//! Reads the elements that stand outside the records, for the values that they give to them.

use std::io::Read;

use landfall_core::Result;

use super::{
    fields::{self, Layout},
    markup::prefix,
    outline,
    reading::Reading,
    scanner::Halt,
    tree::{self, NodeKind, Tree},
    walker::Walker,
};
use crate::envelope::{self, AroundValue, AroundWriter};

pub(super) struct Parser<'a> {
    reading: &'a Reading,
    /// The tree holds the element that was last read.
    pub(super) tree: Tree,
    layout: Layout,
}

impl<'a> Parser<'a> {
    pub(super) fn new(reading: &'a Reading) -> Self {
        Self { reading, tree: Tree::default(), layout: Layout::default() }
    }

    /// Reads the walker's element, and gives its length.
    pub(super) fn read_element(&mut self, walker: &mut Walker<'_, impl Read>) -> Result<usize> {
        let length = walker.measure()?.length;
        self.read(&walker.scanner.ahead()[..length], walker).map(|()| length)
    }

    /// Reads only the attributes of the walker's element.
    pub(super) fn read_tag(&mut self, walker: &mut Walker<'_, impl Read>, tag_length: usize) -> Result<()> {
        walker.span(tag_length)?;
        let tag = &walker.scanner.ahead()[..tag_length];
        self.read(&[tag.strip_suffix(b"/>").unwrap_or(&tag[..tag_length - 1]), b"/>"].concat(), walker)
    }

    fn read(&mut self, text: &[u8], walker: &Walker<'_, impl Read>) -> Result<()> {
        let ancestors: Vec<_> = walker.names().take(walker.ancestors.len() - 1).map(String::from).collect();
        let around = self.reading.options.parse_context(&ancestors, &walker.entities);
        self.tree.read_encoded(text, self.reading.encoding, &around).map_err(|why| walker.fault(why))
    }

    /// Returns the text of a node, and whether that is JSON.
    pub(super) fn value(&mut self, node: usize) -> (String, bool) {
        if let Some(text) = fields::plain(&self.tree, node) {
            return (text.to_owned(), false);
        }
        let mut json = Vec::new();
        self.layout.write_node(&self.tree, node, &mut json);
        (String::from_utf8_lossy(&json).into_owned(), true)
    }

    /// Adds the attributes of an element on the way to the records, or the whole of one that stands beside that way.
    pub(super) fn take_around(
        &mut self,
        walker: &mut Walker<'_, impl Read>,
        tag_length: usize,
        around: &mut AroundWriter,
    ) -> Result<()> {
        let tag = &walker.scanner.ahead()[..tag_length];
        let mut owners = walker.ancestors.len();
        let mut heading = None;
        let mut nodes = vec![0];
        if !walker.is_off_path() && tree::attribute_names(tag).next().is_some() {
            self.read_tag(walker, tag_length)?;
            nodes = self.tree.members(0).collect();
        } else if walker.has_just_left_path() && owners > 1 && !outline::opens_schema(tag) {
            if walker.scanner.element()? == Err(Halt::TooLong) {
                return Err(envelope::too_long(&walker.place(), &self.reading.options.limits));
            }
            self.read_element(walker)
                .map_err(|error| error.context(format_args!("{}, beside the records", walker.place())))?;
            owners -= 1;
            if envelope::is_heading(self.tree.local_name(0)) && fields::plain(&self.tree, 0).is_none() {
                heading = Some(self.tree.local_name(0).to_owned());
                nodes = self.tree.members(0).collect();
            }
        } else {
            return Ok(());
        }
        let way = self.reading.path.plain_names().unwrap_or_default();
        let owner = &walker.ancestors[owners - 1];
        for node in nodes {
            let written = self.tree.name(node);
            // The owner's own prefix tells nothing, and writers that number their prefixes change it at will.
            let name = if prefix(written) == prefix(&owner.name) { self.tree.local_name(node) } else { written };
            let name = match self.tree.nodes[node].kind {
                NodeKind::Attribute if tree::is_about_schema(written) => continue,
                NodeKind::Attribute => format!("@{name}"),
                NodeKind::Element => name.to_owned(),
                NodeKind::Text => fields::TEXT_NAME.to_owned(),
            };
            let name = envelope::column_name(&way, owners, heading.as_deref(), &name);
            let (text, is_json) = self.value(node);
            let value = AroundValue { name, text: text.into_bytes(), is_json };
            around.add(owners - 1, owner.offset, walker.scanner.line, &value, self.tree.nodes[node].is_list)?;
        }
        Ok(())
    }
}
