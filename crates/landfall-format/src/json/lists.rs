//! Takes the lists that `children` chooses out of records. Every format gives a nested value as JSON, so this serves all.
//!
//! What becomes of a value depends only on its path and on itself, and never on the records beside it. A record keeps
//! all its names, with a null where a list was, and an object keeps its other members. Only one level is taken at a
//! time: the elements become a block, whose own lists are taken in the same way.

use std::{collections::HashMap, sync::Arc};

use ahash::RandomState;
use landfall_core::{Cell, CellKind, Error, RawBatch, Result, Structure, excerpt};

use super::{
    child_records::{ChildRecords, Lists, each_element},
    tokenizer::{Member, Token, Tokenizer},
};
use crate::{
    children::{Children, Reach},
    contract::Part,
    envelope,
};

/// Where keys are data, such as dates, each would get a table.
const LISTS_MAX: usize = 100;
/// An XML element that has no more than these attributes, and a plural for its name, is an empty list.
const COUNTS: [&str; 5] = ["@count", "@length", "@size", "@total", "@totalcount"];

/// What the other keys of the config say of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnUse {
    Free,
    /// The key `select` does not name it.
    Unselected,
    Dropped,
    Declared,
    /// An expression reads it.
    Input,
}

/// A path within the records.
struct Node {
    /// Its keys, as the file spells them, with points between them.
    name: String,
    depth: usize,
    reach: Reach,
    /// The config needs the value as a column, so a list here fails the file.
    is_contested: bool,
    /// This XML element is what its parent is named as the list of, as `item` is in `items`. It has that one's name.
    is_listed: bool,
    structure: Option<Structure>,
    members: HashMap<Vec<u8>, usize, RandomState>,
    /// Once a list has been found here, this is its index among the splitter's.
    list: Option<usize>,
}

/// A batch without its lists.
#[derive(Default)]
pub struct Split {
    cells: Vec<Cell>,
    /// This is empty unless an object has lost a member.
    unescaped: Vec<u8>,
    /// Each list has the index of its row, the index of its child part, and its text.
    found: Vec<(usize, usize, Cell)>,
}

impl Split {
    /// `batch` is the one that was split.
    pub fn over<'a>(&'a self, batch: &RawBatch<'a>) -> RawBatch<'a> {
        let unescaped = if self.unescaped.is_empty() { batch.unescaped } else { &self.unescaped };
        RawBatch { cells: &self.cells, unescaped, arrays: &[], ..*batch }
    }
}

/// What is left of a value.
enum Left {
    All,
    Nothing,
    /// An object that has lost members has been written to [`Work::rest`].
    Rest,
}

/// The state of splitting one batch.
struct Work<'b> {
    tokenizer: Tokenizer<'b>,
    /// Each open object has a stretch of these.
    members: Vec<Member>,
    rest: Vec<u8>,
    row: usize,
    found: Vec<(usize, usize, Cell)>,
}

/// Splits the batches of one block.
pub struct Splitter<'a> {
    children: &'a Children,
    part: &'a Arc<Part>,
    use_of: Box<dyn Fn(&str) -> ColumnUse + 'a>,
    columns_max: usize,
    is_xml: bool,
    /// The record itself comes first.
    nodes: Vec<Node>,
    lists: Vec<(Part, Lists)>,
}

impl<'a> Splitter<'a> {
    pub fn new(
        children: &'a Children,
        part: &'a Arc<Part>,
        columns_max: usize,
        use_of: impl Fn(&str) -> ColumnUse + 'a,
    ) -> Self {
        let fields = part.names.iter().cloned().zip(part.types.iter().map(Structure::from));
        let record = Node {
            name: String::new(),
            depth: part.lineage().count(),
            reach: Reach::Any,
            is_contested: false,
            is_listed: false,
            structure: Some(Structure::Record(fields.collect())),
            members: HashMap::default(),
            list: None,
        };
        let is_xml = part.is_of_format("xml");
        Self { children, part, use_of: Box::new(use_of), columns_max, is_xml, nodes: vec![record], lists: Vec::new() }
    }

    pub fn split(&mut self, batch: &RawBatch<'_>) -> Result<Split> {
        let mut cells = batch.cells.to_vec();
        // XML and EDI have no types, and their text is a string only because JSON must call it something.
        if self.part.parent.is_some() && (self.is_xml || self.part.is_of_format("edi")) {
            for cell in cells.iter_mut().filter(|cell| cell.kind() == CellKind::String) {
                *cell = Cell::new(CellKind::Untyped, cell.start(), cell.len());
            }
        }
        // A typed file gives a nested value that its type cannot hold as untyped.
        let mut columns = Vec::new();
        for (column, name) in batch.names.iter().enumerate() {
            let own = self.part.names.iter().zip(&self.part.types).find(|(other, _)| *other == name);
            let is_typed = own.is_some_and(|(_, own)| own.nested.is_some());
            if is_typed || batch.column(column).any(|cell| cell.kind() == CellKind::Nested) {
                columns.push((column, self.member(0, name.as_bytes()), is_typed));
            }
        }
        let tokenizer = Tokenizer::new(&[], 0, usize::MAX);
        let mut work = Work { tokenizer, members: Vec::new(), rest: Vec::new(), row: 0, found: Vec::new() };
        let rest_start = batch.text.len() + batch.unescaped.len();
        for (row, cells) in cells.chunks_exact_mut(batch.names.len().max(1)).enumerate() {
            work.row = row;
            for &(column, node, is_typed) in &columns {
                let cell = cells[column];
                if cell.kind() != CellKind::Nested && !(is_typed && cell.kind() == CellKind::Untyped) {
                    continue;
                }
                let written = work.rest.len();
                match self.divide(node, batch.bytes(cell), cell.start(), &mut work)? {
                    Left::All => {}
                    Left::Nothing => cells[column] = Cell::NULL,
                    Left::Rest => {
                        cells[column] = Cell::new(cell.kind(), rest_start + written, work.rest.len() - written)
                    }
                }
            }
        }
        let unescaped = if work.rest.is_empty() { Vec::new() } else { [batch.unescaped, &work.rest].concat() };
        Ok(Split { cells, unescaped, found: work.found })
    }

    /// Keeps the lists of those rows of a split `batch` for which `id_of` gives an id.
    pub fn gather(&mut self, split: &Split, batch: &RawBatch<'_>, id_of: impl Fn(usize) -> Option<i64>) {
        for &(row, list, cell) in &split.found {
            if let Some(id) = id_of(row) {
                self.lists[list].1.add(batch.bytes(cell), batch.rows[row].number, id);
            }
        }
    }

    /// Returns each child part with the records that were gathered for it.
    pub fn finish(self) -> Result<Vec<(Arc<Part>, Arc<ChildRecords>)>> {
        let gathered = self.lists.into_iter().filter(|(_, lists)| !lists.is_empty());
        gathered.map(|(part, lists)| Ok((Arc::new(part), Arc::new(lists.into_records(self.columns_max)?)))).collect()
    }

    /// Returns the node for `key` within the node `outer`.
    fn member(&mut self, outer: usize, key: &[u8]) -> usize {
        if let Some(known) = self.nodes[outer].members.get(key) {
            return *known;
        }
        let node = self.new_member(outer, &String::from_utf8_lossy(key));
        let index = self.nodes.len();
        self.nodes.push(node);
        self.nodes[outer].members.insert(key.to_vec(), index);
        index
    }

    fn new_member(&self, outer: usize, key: &str) -> Node {
        let is_column = outer == 0;
        let outer = &self.nodes[outer];
        let outer_key = outer.name.rsplit('.').next().unwrap_or_default();
        let is_listed = self.is_xml && !is_column && !key.starts_with('@') && envelope::lists(outer_key, key);
        let written = if is_column { key.to_owned() } else { format!("{}.{key}", outer.name) };
        let column_use = (self.use_of)(&written);
        let name = if is_listed { outer.name.clone() } else { written };
        let reach = match (self.children.reach(self.part, &name), column_use) {
            _ if outer.depth >= Structure::DEPTH_MAX => Reach::None,
            (_, ColumnUse::Dropped) | (Reach::Any, ColumnUse::Declared) => Reach::None,
            (Reach::Any, ColumnUse::Unselected) if is_column => Reach::None,
            (reach, _) => reach,
        };
        let structure = match &outer.structure {
            Some(Structure::Record(fields)) => fields.iter().find(|(field, _)| field == key).map(|(_, it)| it.clone()),
            _ => None,
        };
        Node {
            name,
            depth: outer.depth + 1,
            reach,
            is_contested: matches!(column_use, ColumnUse::Declared | ColumnUse::Input)
                || is_listed && outer.is_contested,
            is_listed,
            structure: structure.filter(Structure::is_nested),
            members: HashMap::default(),
            list: None,
        }
    }

    /// Takes the lists out of `json`, which begins at `start` in its batch.
    fn divide<'b>(&mut self, index: usize, json: &'b [u8], start: usize, work: &mut Work<'b>) -> Result<Left> {
        let node = &self.nodes[index];
        let is_sure = node.reach == Reach::Named || node.is_listed;
        let is_list = match (json.first(), &node.structure) {
            _ if node.reach == Reach::None => false,
            _ if is_sure && matches!(json, b"[]" | b"null") => return Ok(Left::Nothing),
            (Some(b'['), Some(Structure::List(element))) => matches!(**element, Structure::Record(_)),
            (Some(b'['), None) => has_object(json, &mut work.tokenizer),
            (Some(b'{'), None | Some(Structure::Record(_))) => {
                let is_one = if self.is_xml { node.is_listed } else { is_sure };
                let may_hold_list = self.is_xml || node.reach == Reach::OnTheWay || json.contains(&b'[');
                if !is_one && may_hold_list {
                    return self.divide_object(index, json, start, work);
                }
                is_one
            }
            _ => false,
        };
        if is_list { self.take(index, json, start, work) } else { Ok(Left::All) }
    }

    fn divide_object<'b>(&mut self, index: usize, json: &'b [u8], start: usize, work: &mut Work<'b>) -> Result<Left> {
        let first = work.members.len();
        work.tokenizer.reset(json, 0);
        let left = match work.tokenizer.add_members(0, &mut work.members) {
            Err(_) => Ok(Left::All),
            Ok(()) if self.is_xml && !self.is_wrapper(index, json, &work.members[first..]) => {
                self.take(index, json, start, work)
            }
            Ok(()) => self.divide_members(index, json, start, first, work),
        };
        work.members.truncate(first);
        left
    }

    /// The object's members are those of `work` from `first` on.
    fn divide_members<'b>(
        &mut self,
        index: usize,
        json: &'b [u8],
        start: usize,
        first: usize,
        work: &mut Work<'b>,
    ) -> Result<Left> {
        let begin = work.rest.len();
        let mut has_changed = false;
        for at in first..work.members.len() {
            let Member { key: Some(key), value, .. } = work.members[at] else { continue };
            let before = work.rest.len();
            work.rest.push(if before == begin { b'{' } else { b',' });
            work.rest.extend_from_slice(as_written(json, key));
            work.rest.push(b':');
            let node = self.member(index, &key.string(json));
            let written = as_written(json, value);
            let left = self.divide(node, written, start + value.start, work)?;
            has_changed |= !matches!(left, Left::All);
            match left {
                Left::All => work.rest.extend_from_slice(written),
                Left::Nothing => work.rest.truncate(before),
                Left::Rest => {}
            }
        }
        if !has_changed {
            work.rest.truncate(begin);
            return Ok(Left::All);
        }
        if work.rest.len() == begin {
            return Ok(Left::Nothing);
        }
        work.rest.push(b'}');
        Ok(Left::Rest)
    }

    /// Tells whether an XML element only stands around a list, and so is no row itself.
    fn is_wrapper(&mut self, index: usize, json: &[u8], members: &[Member]) -> bool {
        let mut only_counts = true;
        for key in members.iter().filter_map(|member| member.key) {
            let key = key.string(json);
            let node = self.member(index, &key);
            if self.nodes[node].is_listed {
                return true;
            }
            only_counts &= COUNTS.iter().any(|count| key.eq_ignore_ascii_case(count.as_bytes()));
        }
        only_counts && envelope::looks_plural(&self.nodes[index].name)
    }

    fn take(&mut self, index: usize, json: &[u8], start: usize, work: &mut Work<'_>) -> Result<Left> {
        let list = match self.nodes[index].list {
            Some(list) => list,
            None => self.add_list(index)?,
        };
        work.found.push((work.row, list, Cell::new(CellKind::Nested, start, json.len())));
        Ok(Left::Nothing)
    }

    #[cold]
    fn add_list(&mut self, index: usize) -> Result<usize> {
        let node = &mut self.nodes[index];
        if node.is_contested {
            return Err(Error::file(format!(
                "children makes a table of {}, which the config also uses as a column; to keep the column, declare it \
                 in `columns` and do not name it in `children`",
                excerpt(node.name.as_bytes())
            )));
        }
        let mut part = Part::child_of(self.part, &node.name);
        let element = match &node.structure {
            Some(Structure::List(element)) => Some(&**element),
            other => other.as_ref(),
        };
        if let Some(Structure::Record(fields)) = element {
            (part.names, part.types) = fields.iter().map(|(name, field)| (name.clone(), field.clone().into())).unzip();
        }
        let list = self.lists.iter().position(|(known, _)| known.name == part.name).unwrap_or(self.lists.len());
        if list == LISTS_MAX {
            let advice = "name those that are to be tables in `children`";
            return Err(Error::file(format!("its records have over {LISTS_MAX} different lists; {advice}")));
        }
        if list == self.lists.len() {
            self.lists.push((part, Lists::default()));
        }
        node.list = Some(list);
        Ok(list)
    }
}

/// Returns a value with its quotes, if it has any.
fn as_written(json: &[u8], token: Token) -> &[u8] {
    let quote = usize::from(token.kind == CellKind::String);
    &json[token.start - quote..token.end + quote]
}

/// Tells whether one of the elements of a list is an object.
fn has_object<'b>(list: &'b [u8], tokenizer: &mut Tokenizer<'b>) -> bool {
    let mut has_object = list[1..].trim_ascii_start().starts_with(b"{");
    if has_object || !list.contains(&b'{') {
        return has_object;
    }
    tokenizer.reset(list, 0);
    let read = each_element(tokenizer, |tokenizer| {
        has_object |= tokenizer.peek() == Some(b'{');
        tokenizer.value(0).map(drop)
    });
    has_object && read.is_ok()
}
