//! Reads the entities that a document declares.
//!
//! What each would expand to is worked out by arithmetic as it is declared, so no text is ever expanded before its
//! size is known. An external entity is only a name here: its address is not even kept.

use std::collections::HashMap;

use landfall_core::{Limits, excerpt};
use memchr::{memchr, memchr_iter, memchr3};
use quick_xml::{
    escape::{resolve_xml_entity, unescape},
    parser::{ElementParser, Parser},
};

use super::markup::{self, Token};

/// Entities may stand this deep within one another.
pub(super) const DEPTH_MAX: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Entities {
    /// Each entity has a replacement text, unless it is external.
    texts: HashMap<String, Option<String>>,
    extents: HashMap<String, Extent>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    /// References count too, since even those to an empty entity take time.
    bytes: u64,
    depth: usize,
    /// The entity is external or has markup, or refers to such an entity.
    may_hold_elements: bool,
}

impl Entities {
    pub(super) fn declared_in(doctype: &[u8], limits: &Limits) -> Result<Self, String> {
        let mut texts = HashMap::new();
        let mut names = Vec::new();
        let mut rest = &doctype[1..];
        while let Some(start) = memchr(b'<', rest) {
            rest = &rest[start..];
            let length = match rest {
                [_, b'?', ..] | [_, b'!', b'-', b'-', ..] => markup::token(rest, true).map(|(_, length)| length),
                _ => ElementParser::default().feed(rest).map(|end| end + 1),
            };
            let (declaration, after) = rest.split_at(length.unwrap_or(rest.len()));
            if let Some(declaration) = declaration.strip_prefix(b"<!ENTITY")
                && let Some((name, text)) = general_entity(&String::from_utf8_lossy(declaration))?
            {
                names.push(name.clone());
                texts.entry(name).or_insert(text);
            }
            rest = after;
        }
        let mut extents = HashMap::new();
        for name in names {
            let extent = measure(&name, &texts, &mut extents, 0)
                .ok_or_else(|| format!("the entity &{name}; holds itself, or entities more than {DEPTH_MAX} deep"))?;
            if extent.bytes > limits.record_size.0 {
                let advice = "if that is intended, raise limits.record_size";
                return Err(format!("the entity &{name}; expands to over {}; {advice}", limits.record_size));
            }
        }
        Ok(Self { texts, extents })
    }

    /// Reads the entities of the document type in `prolog`, if it has one.
    pub(super) fn in_prolog(prolog: &[u8], limits: &Limits) -> Result<Self, String> {
        let doctype = markup::tokens(prolog).find(|(token, ..)| *token == Token::Doctype);
        doctype.map_or_else(|| Ok(Self::default()), |(.., doctype)| Self::declared_in(doctype, limits))
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.texts.get(name)?.as_deref()
    }

    /// Explains why [`Self::text`] has no text for an entity.
    pub(super) fn lack(&self, name: &str) -> String {
        if self.texts.contains_key(name) {
            format!("&{name}; is an external entity, and those are never read; have its text written in its place")
        } else {
            format!("the entity {} is not declared in the file; a plain & is written &amp;", excerpt(name.as_bytes()))
        }
    }

    /// Returns the most bytes that expanding its references can add to `text`.
    pub(super) fn growth(&self, text: &[u8]) -> u64 {
        if self.extents.is_empty() {
            return 0;
        }
        references(text).filter_map(|name| self.extents.get(name)).fold(0, |sum, it| sum.saturating_add(it.bytes))
    }

    /// Returns the first reference in `text` that could stand for elements.
    pub(super) fn hiding_elements<'a>(&self, text: &'a [u8]) -> Option<&'a str> {
        references(text).find(|name| self.extents.get(*name).is_some_and(|extent| extent.may_hold_elements))
    }
}

/// Returns the name and the text in what follows `<!ENTITY`. Parameter entities only build declarations, and are passed
/// over.
fn general_entity(declaration: &str) -> Result<Option<(String, Option<String>)>, String> {
    let (name, rest) = declaration.trim_start().split_once(char::is_whitespace).unwrap_or_default();
    if !markup::is_name(name) || resolve_xml_entity(name).is_some() {
        return Ok(None);
    }
    let rest = rest.trim_start();
    let Some(quote @ ('"' | '\'')) = rest.chars().next() else { return Ok(Some((name.to_owned(), None))) };
    let literal = rest[1..].split(quote).next().unwrap_or_default().replace("\r\n", "\n");
    if literal.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("the entity &{name}; has bytes that do not fit the encoding; set format.encoding"));
    }
    // Character references are replaced now, and references to entities where this one is used.
    let mut text = String::with_capacity(literal.len());
    let mut rest = literal.as_str();
    while let Some(start) = rest.find("&#") {
        let end = rest[start..].find(';').map_or(rest.len(), |end| start + end + 1);
        let character = unescape(&rest[start..end]);
        text.push_str(&rest[..start]);
        text.push_str(&character.map_err(|_| format!("the entity &{name}; has an invalid character reference"))?);
        rest = &rest[end..];
    }
    Ok(Some((name.to_owned(), Some(text + rest))))
}

/// Measures an entity. Returns `None` for one that nests too deeply, as one that holds itself does.
fn measure(
    name: &str,
    texts: &HashMap<String, Option<String>>,
    extents: &mut HashMap<String, Extent>,
    depth: usize,
) -> Option<Extent> {
    let (Some(text), None) = (texts.get(name), extents.get(name)) else {
        return Some(extents.get(name).copied().unwrap_or_default());
    };
    if depth == DEPTH_MAX {
        return None;
    }
    let may_hold_elements = text.as_ref().is_none_or(|text| text.contains('<'));
    let text = text.as_deref().unwrap_or_default();
    let mut extent = Extent { bytes: text.len() as u64, depth: 1, may_hold_elements };
    for inner in references(text.as_bytes()) {
        let inner = measure(inner, texts, extents, depth + 1)?;
        extent.bytes = extent.bytes.saturating_add(inner.bytes);
        extent.depth = extent.depth.max(inner.depth + 1);
        extent.may_hold_elements |= inner.may_hold_elements;
    }
    extents.insert(name.to_owned(), extent);
    Some(extent).filter(|extent| extent.depth <= DEPTH_MAX)
}

fn references(text: &[u8]) -> impl Iterator<Item = &str> {
    memchr_iter(b'&', text).filter_map(|start| {
        let rest = &text[start + 1..];
        let end = memchr3(b';', b'&', b'<', rest).filter(|end| rest[*end] == b';')?;
        str::from_utf8(&rest[..end]).ok()
    })
}
