//! Gives each attribute and child of the records a column that no other has.
//!
//! A column has its field's local name, which an attribute, a child and children in other namespaces may share. The
//! first of them that a feed brings takes that name, and keeps it: the layout carries the choice to later files. So a
//! column never depends on what else a record has.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use landfall_core::FileLayout;
use memchr::{memchr_iter, memmem};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    markup::{self, Token, is_name, local, prefix},
    tree,
};
use crate::{envelope::OWN_PREFIX, memory::Memory};

/// These facts give each field's column, and the namespace of each prefix in those fields.
const FIELDS: &str = "fields";
const NAMESPACES: &str = "namespaces";
/// This fact lists the columns of the values around the records.
const RESERVED: &str = "around_columns";
/// These bound what a document whose names are data can make of a layout.
const FIELDS_MAX: usize = 4096;
const FIELD_BYTES_MAX: usize = 256;
const NAMESPACES_MAX: usize = 64;
const RESERVED_MAX: usize = 128;
const NOTICES_MAX: usize = 8;
/// At most this much is kept of the lists of fields that records have had.
const SHAPES_BYTES_MAX: usize = 1 << 20;

/// The columns that do not have their fields' local names.
#[derive(Clone, Default)]
pub(super) struct Renames {
    columns: HashMap<String, String>,
    /// This gives the feed's prefix for each of the file's, where the two differ.
    aliases: HashMap<String, String>,
}

impl Renames {
    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Returns the column of an attribute or a child of `record`. Both names are as written.
    pub(super) fn column<'a>(&'a self, record: &str, is_attribute: bool, name: &'a str) -> &'a str {
        if self.is_empty() {
            return local(name);
        }
        self.columns.get(&self.field(record, is_attribute, name)).map_or(local(name), String::as_str)
    }

    /// Returns a field's unique key: `id`, `@id` or `dc:id`. The record's own prefix counts as none.
    fn field(&self, record: &str, is_attribute: bool, name: &str) -> String {
        let mark = if is_attribute { "@" } else { "" };
        match prefix(name).filter(|own| Some(*own) != prefix(record)) {
            Some(own) => format!("{mark}{}:{}", self.aliases.get(own).map_or(own, String::as_str), local(name)),
            None => format!("{mark}{}", local(name)),
        }
    }
}

pub(super) struct Columns {
    /// This gives the column of each field.
    fields: Map<String, Value>,
    taken: HashSet<String>,
    /// These columns are reserved for the values around the records.
    reserved: Vec<String>,
    pub(super) renames: Arc<Renames>,
    /// This gives the namespace of each prefix that the feed has.
    namespaces: Map<String, Value>,
    memory: Arc<Memory>,
    pub(super) notices: Vec<String>,
    /// These are the names in the latest record, with a space after each, and those of earlier records.
    shape: Vec<u8>,
    previous_shape: Vec<u8>,
    shapes: HashSet<Vec<u8>>,
    shapes_bytes: usize,
}

impl Columns {
    /// `declared` has the file's prefixes and their namespaces.
    pub(super) fn new(layout: Option<&FileLayout>, declared: &[(String, String)], memory: Arc<Memory>) -> Self {
        let fact = |name| layout.and_then(|layout| layout.facts.get(name)?.as_object().cloned()).unwrap_or_default();
        let fields = fact(FIELDS);
        let mut namespaces = fact(NAMESPACES);
        let reserved = layout.and_then(|layout| layout.facts.get(RESERVED));
        let mut renames = Renames::default();
        for (own, namespace) in declared {
            match namespaces.iter().find(|(_, known)| *known == namespace) {
                Some((known, _)) => _ = renames.aliases.insert(own.clone(), known.clone()),
                None => _ = namespaces.entry(own).or_insert_with(|| namespace.as_str().into()),
            }
        }
        let pairs = || fields.iter().filter_map(|(field, column)| Some((field.clone(), column.as_str()?.to_owned())));
        renames.columns = pairs().filter(|(field, column)| column != local_name(field)).collect();
        let taken = pairs().map(|(_, column)| column).collect();
        Self {
            fields,
            taken,
            reserved: reserved.and_then(|names| Vec::deserialize(names).ok()).unwrap_or_default(),
            renames: Arc::new(renames),
            namespaces,
            memory,
            notices: Vec::new(),
            shape: Vec::new(),
            previous_shape: Vec::new(),
            shapes: HashSet::new(),
            shapes_bytes: 0,
        }
    }

    pub(super) fn reserve<'a>(&mut self, around: impl Iterator<Item = &'a String>) {
        for name in around {
            if self.reserved.len() < RESERVED_MAX && !self.reserved.contains(name) {
                self.reserved.push(name.clone());
            }
        }
    }

    /// Gives a column to each field of the record that has none.
    pub(super) fn observe(&mut self, record: &[u8]) {
        std::mem::swap(&mut self.shape, &mut self.previous_shape);
        self.shape.clear();
        write_shape(record, &mut self.shape);
        if self.shape == self.previous_shape || self.shapes.contains(&self.shape) || self.fields.len() >= FIELDS_MAX {
            return;
        }
        if self.shapes_bytes < SHAPES_BYTES_MAX {
            self.shapes_bytes += self.shape.len();
            self.shapes.insert(self.shape.clone());
        }
        let shape = String::from_utf8_lossy(&self.shape);
        let mut names = shape.split_terminator(' ');
        let record = names.next().unwrap_or_default();
        let names = names.map(|name| (name.starts_with('@'), name.trim_start_matches('@')));
        let valid = names.filter(|(_, name)| name.len() <= FIELD_BYTES_MAX && is_name(name));
        let fields = valid.map(|(is_attribute, name)| self.renames.field(record, is_attribute, name));
        let mut listed = HashSet::new();
        let new = fields.filter(|field| !self.fields.contains_key(field) && listed.insert(field.clone()));
        let new: Vec<String> = new.take(FIELDS_MAX - self.fields.len()).collect();
        for field in &new {
            self.add(field, &new);
        }
    }

    /// `together` has the fields that first came in the same record.
    fn add(&mut self, field: &str, together: &[String]) {
        let is_attribute = field.starts_with('@');
        let name = field.trim_start_matches('@');
        let plain = local(name);
        let kind = if is_attribute { "attribute" } else { "element" };
        let with_kind = format!("{plain} {kind}");
        // Of those that come together, none with a prefix takes the local name, and an attribute comes before a child.
        let is_twin =
            |other: &String| other != field && other.starts_with('@') == is_attribute && local_name(other) == plain;
        let may_be_plain = name == plain || !together.iter().any(is_twin);
        let is_in_old_table = |column: &&str| self.memory.tables_without_layout.iter().flatten().any(|it| it == column);
        let old = [(name != plain).then_some(name), Some(&with_kind)].into_iter().flatten().filter(is_in_old_table);
        let mut choices = old.chain(may_be_plain.then_some(plain)).chain([name]);
        let free = choices.find(|column| !self.taken.contains(*column));
        let mut column = free.map_or_else(|| format!("{name} {kind}"), String::from);
        let mut rival = format!("another attribute or child called {plain}");
        if let Some(around) = self.reserved.iter().find(|around| letters(around).eq(letters(&column))) {
            rival = format!("the value {around} around them");
            column.insert_str(0, OWN_PREFIX);
        }
        if column != plain {
            Arc::make_mut(&mut self.renames).columns.insert(field.to_owned(), column.clone());
            if self.notices.len() < NOTICES_MAX {
                self.notices
                    .push(format!("The {kind} {name} has the column {column:?}, since the records have {rival}."));
            }
        }
        self.fields.insert(field.to_owned(), column.as_str().into());
        self.taken.insert(column);
    }

    /// Adds to a layout what keeps these columns for later files.
    pub(super) fn note_in(&self, layout: &mut FileLayout) {
        let used: HashSet<_> = self.fields.keys().filter_map(|field| prefix(field.trim_start_matches('@'))).collect();
        let namespaces = self.namespaces.iter().filter(|(own, _)| used.contains(own.as_str()));
        let namespaces: Map<_, _> = namespaces.map(|(own, namespace)| (own.clone(), namespace.clone())).collect();
        for (name, fact) in [(FIELDS, self.fields.clone()), (NAMESPACES, namespaces)] {
            if !fact.is_empty() {
                layout.facts.insert(name.to_owned(), fact.into());
            }
        }
        if !self.reserved.is_empty() {
            layout.facts.insert(RESERVED.to_owned(), self.reserved.clone().into());
        }
    }
}

/// Yields a name's letters with case and punctuation set aside, as they are when it is matched to a column.
fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn local_name(field: &str) -> &str {
    local(field.trim_start_matches('@'))
}

/// Writes the names of a record, its attributes and its children, with a space after each.
fn write_shape(record: &[u8], out: &mut Vec<u8>) {
    let mut depth = 0_usize;
    let mut latest: &[u8] = b"";
    let mut resume = 0;
    for at in memchr_iter(b'<', record) {
        let rest = &record[at..];
        if at < resume {
            continue;
        } else if rest.starts_with(b"</") {
            depth = depth.saturating_sub(1);
            continue;
        } else if depth == 0 && resume > 0 {
            break;
        }
        let name = markup::tag_name(rest);
        // Every record comes this way on one thread, and most tags are only a name.
        let is_bare = rest.get(1 + name.len()) == Some(&b'>') && name.first().is_some_and(u8::is_ascii_alphabetic);
        let found = if is_bare { Some((Token::Start, name.len() + 2)) } else { markup::token(rest, true) };
        let Some((token, length)) = found else { break };
        let written = &rest[..length];
        resume = at + length;
        if matches!(token, Token::Start | Token::Empty) && depth <= 1 {
            // A child that repeats is written once, so that lists of all lengths give one shape.
            if depth == 0 || std::mem::replace(&mut latest, name) != name {
                out.extend_from_slice(name);
                out.push(b' ');
            }
            if depth == 0 {
                for name in tree::attribute_names(written) {
                    out.push(b'@');
                    out.extend_from_slice(name.as_bytes());
                    out.push(b' ');
                }
            }
        }
        depth += usize::from(token == Token::Start);
    }
}

/// Returns the prefixes that a text declares, each with the first namespace that it is given.
pub(super) fn namespaces(text: &[u8]) -> Vec<(String, String)> {
    const DECLARATION_BYTES_MAX: usize = 512;
    let declaration = |at: usize| {
        let rest = &text[at + b"xmlns:".len()..];
        let rest = &rest[..rest.len().min(DECLARATION_BYTES_MAX)];
        let mut pieces = rest.split(|byte| matches!(byte, b'"' | b'\''));
        let own = str::from_utf8(pieces.next()?).ok()?.trim_end().strip_suffix('=')?.trim_end();
        Some((own, str::from_utf8(pieces.next()?).ok()?))
    };
    let mut found: Vec<(String, String)> = Vec::new();
    for (own, namespace) in memmem::find_iter(text, b"xmlns:").filter_map(declaration) {
        if found.len() < NAMESPACES_MAX && found.iter().all(|(known, _)| known != own) {
            found.push((own.to_owned(), namespace.to_owned()));
        }
    }
    found
}
