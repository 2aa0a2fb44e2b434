//! Decides where a document's records are, from its outline and from what its feed has shown.
//!
//! A layout's signature is the names from the root to the records. Its facts keep one day from misleading the next:
//! `around` tells a day without records from another kind of file, and `parts` marks a layout that was learned from a
//! single record, which gives way to any list that it has not been seen to hold.

use landfall_core::{Error, FileLayout, Result};
use serde_json::Value;

use super::{
    guess::Guess,
    names::ALL,
    outline::{Notation, Outline},
    words,
};
use crate::memory::Memory;

/// This fact lists the paths that have stood beside the way to the records.
const AROUND: &str = "around";
/// This fact lists the paths that a single record has held.
const PARTS: &str = "parts";
/// This fact is set where the table has no columns for the values around the records.
const RECORDS_ONLY: &str = "records_only";
/// This fact lists the names that the first lines of files have had.
const NAMES: &str = "names";
/// Files that have a record on each line have this signature.
const LINES: &str = "a record on each line";
/// This is the only step where there are several roots, or none.
const ANY_ROOT: &str = "*";
/// This bounds each list of names in a layout.
const FACTS_MAX: usize = 128;

/// How one document is read.
pub(crate) struct Plan {
    /// These names lead from the root to the records. An empty name matches nothing, and `*` matches any root.
    pub(crate) steps: Vec<String>,
    /// The values around the records are columns. Otherwise they are left-out text.
    pub(crate) keeps_around: bool,
    /// An earlier file has decided the plan.
    pub(crate) is_known: bool,
    /// The document has a single object where the records are.
    pub(crate) is_single: bool,
    pub(crate) layout: Option<FileLayout>,
}

impl Plan {
    /// Plans a document. Fails with a question where nothing chooses between two readings.
    pub(crate) fn new(outline: &Outline, memory: &Memory) -> Result<Self> {
        let [root] = outline.nodes[Outline::FILE].children[..] else {
            return Ok(Self::for_roots(None));
        };
        let planner = Planner { outline, memory, root, guess: outline.guess(root) };
        if let Some(steps) = outline.standard_steps() {
            return Ok(planner.plan(steps, None));
        } else if let Some(layout) = planner.remembered() {
            let parts = planner.is_single_still(layout).then(|| planner.parts(&layout.signature));
            return Ok(Self { is_known: true, ..planner.plan(layout.signature.clone(), parts) });
        } else if let Some(node) = planner.in_old_table() {
            let steps = outline.steps(node);
            let parts = (node == root).then(|| planner.parts(&steps));
            return Ok(Self { is_known: true, ..planner.plan(steps, parts) });
        }
        Ok(match planner.guess {
            Guess::List(node) => planner.plan(outline.steps(node), None),
            Guess::Object(node) => planner.plan(outline.steps(node), Some(planner.parts(&outline.steps(node)))),
            Guess::Unsure(node) => planner.plan(outline.steps(node), Some(Vec::new())),
            Guess::Empty(root) => planner.plan([outline.steps(root), vec![String::new()]].concat(), None),
            Guess::Either(first, second) => return Err(planner.question(first, second)),
        })
    }

    /// Plans a file with a record on each line, whose first record has these names.
    pub(crate) fn for_lines(notation: Notation, names: Vec<String>, memory: &Memory) -> Self {
        Self::for_roots(Some(lines_layout(notation, names, memory)))
    }

    fn for_roots(layout: Option<FileLayout>) -> Self {
        Self { steps: vec![ANY_ROOT.to_owned()], keeps_around: false, is_known: false, is_single: false, layout }
    }

    /// Returns the notice for a plan that takes values from around the records, unless the feed has already decided it.
    pub(crate) fn notice(&self, record_path: impl std::fmt::Display) -> Option<String> {
        (!self.is_known).then(|| {
            format!(
                "The records were taken to be at {record_path}, and the values around them are columns. To choose, \
                 set format.record_path and format.common_paths."
            )
        })
    }
}

struct Planner<'a> {
    outline: &'a Outline,
    memory: &'a Memory,
    root: usize,
    guess: Guess,
}

impl<'a> Planner<'a> {
    /// `parts` is given unless the steps are known to lead to a list.
    fn plan(&self, steps: Vec<String>, parts: Option<Vec<String>>) -> Plan {
        let outline = self.outline;
        let notation = outline.notation;
        let node = self.records_at(&steps);
        let known = known_layout(notation, &steps, self.memory);
        let is_records_only = match (known, node) {
            (Some(layout), _) => layout.facts.contains_key(RECORDS_ONLY),
            (None, Some(node)) => notation == Notation::Xml && self.shared_with_old_table(node) > 0,
            (None, None) => false,
        };
        let keeps_around = steps.len() > 1 && !is_records_only;
        let mut layout = keyed_layout(notation, steps.clone(), &(outline.write_path)(&steps), self.memory);
        if keeps_around {
            layout.keys.insert("common_paths".to_owned(), ALL.into());
        } else if is_records_only {
            layout.facts.insert(RECORDS_ONLY.to_owned(), true.into());
        }
        match parts {
            Some(parts) => extend_fact(&mut layout, PARTS, parts),
            None => _ = layout.facts.remove(PARTS),
        }
        if steps.len() > 1 {
            let way = outline.follow(&steps);
            let beside = way.iter().take(steps.len() - 1).flat_map(|step| &outline.nodes[*step].children);
            extend_fact(&mut layout, AROUND, beside.filter(|it| !way.contains(it)).map(|it| self.path(*it)));
        }
        // A file without records shows too little to teach anything.
        let has_records = node.is_some_and(|node| outline.nodes[node].count > 0);
        Plan {
            is_single: node.is_some_and(|node| !outline.nodes[node].is_list && outline.nodes[node].has_members),
            layout: if has_records { Some(layout) } else { known.cloned() },
            is_known: known.is_some(),
            keeps_around,
            steps,
        }
    }

    /// Returns the remembered layout that the document fits.
    fn remembered(&self) -> Option<&'a FileLayout> {
        let layouts = || self.memory.of_format(self.outline.notation.name());
        // A layout that was learned from a single record says less than one that was learned from a list.
        let lists = || layouts().filter(|layout| !layout.facts.contains_key(PARTS));
        let present: Vec<_> = lists().filter(|layout| self.has_list_of(layout)).collect();
        let knows_the_others = |layout: &&FileLayout| {
            let is_known = |other: &&FileLayout| {
                let steps = &other.signature;
                steps.starts_with(&layout.signature) || is_in_fact(layout, AROUND, steps)
            };
            present.iter().all(is_known)
        };
        if !present.is_empty() {
            return present.iter().copied().find(knows_the_others);
        }
        let singles = || layouts().filter(|layout| layout.facts.contains_key(PARTS));
        (lists().find(|layout| self.is_quiet_day_of(layout)))
            .or_else(|| singles().find(|layout| self.has_single_of(layout)))
            .or_else(|| singles().find(|layout| self.is_quiet_day_of(layout)))
    }

    fn has_list_of(&self, layout: &FileLayout) -> bool {
        let Some(node) = self.records_at(&layout.signature) else { return false };
        let nodes = &self.outline.nodes;
        let is_news = |other: usize| {
            let steps = self.outline.steps(other);
            // A layout that a key has given knows nothing of what stood around the records.
            layout.facts.contains_key(AROUND)
                && !layout.signature.starts_with(&steps)
                && !is_in_fact(layout, AROUND, &steps)
        };
        let is_within = |other: usize| self.outline.lineage(other).any(|it| it == node);
        // A list that the feed has never had, and that outweighs the remembered one, is evidence against it.
        let outweighs = |other: usize| !is_within(other) && is_news(other) && nodes[other].bytes > nodes[node].bytes;
        match self.guess {
            _ if self.outline.notation == Notation::Json && node == self.root => false,
            _ if self.outline.notation == Notation::Json && !nodes[node].is_list => match self.guess {
                Guess::List(other) | Guess::Either(_, other) if is_within(other) => false,
                _ => !nodes[node].has_text && self.is_familiar(layout),
            },
            Guess::List(other) => !outweighs(other),
            Guess::Either(first, second) => !outweighs(first) && !outweighs(second),
            Guess::Object(_) if self.outline.notation == Notation::Json => self.is_familiar(layout),
            _ => true,
        }
    }

    fn has_single_of(&self, layout: &FileLayout) -> bool {
        let Some(node) = self.records_at(&layout.signature) else { return false };
        let is_part = |other: usize| other == node || is_in_fact(layout, PARTS, &self.outline.steps(other));
        match self.guess {
            Guess::List(other) | Guess::Unsure(other) if self.outline.notation == Notation::Json => is_part(other),
            Guess::List(other) => is_part(other),
            Guess::Either(first, second) => is_part(first) && is_part(second),
            Guess::Empty(_) => false,
            Guess::Object(other) | Guess::Unsure(other) => {
                is_part(other) || self.outline.lineage(node).any(|it| it == other)
            }
        }
    }

    /// Tells whether the document is of the layout's kind, and has no records.
    fn is_quiet_day_of(&self, layout: &FileLayout) -> bool {
        let way = self.outline.follow(&layout.signature);
        if way.is_empty() || way.len() == layout.signature.len() {
            return false;
        }
        let is_known = |node: usize| way.contains(&node) || is_in_fact(layout, AROUND, &self.outline.steps(node));
        let has_nothing_new = match self.guess {
            Guess::Empty(_) => return true,
            Guess::List(node) | Guess::Object(node) | Guess::Unsure(node) => is_known(node),
            Guess::Either(first, second) => is_known(first) && is_known(second),
        };
        let is_list = |node: &usize| self.outline.notation == Notation::Json && self.outline.nodes[*node].is_list;
        has_nothing_new && !way.iter().any(is_list) && self.is_familiar(layout)
    }

    /// Tells whether what stands beside the way to the layout's records has stood there before.
    fn is_familiar(&self, layout: &FileLayout) -> bool {
        let outline = self.outline;
        let way = outline.follow(&layout.signature);
        let holders = way.iter().take(layout.signature.len() - 1);
        let beside = holders.flat_map(|step| outline.children(*step)).filter(|(index, _)| !way.contains(index));
        let (known, new): (Vec<_>, Vec<_>) =
            beside.partition(|(index, _)| is_in_fact(layout, AROUND, &outline.steps(*index)));
        let details = new.iter().filter(|(_, node)| !words::is_about_delivery(&node.name)).count();
        match outline.notation {
            // A root has no name that could vouch for it.
            Notation::Json => details == 0 && (!known.is_empty() || way.len() > 1),
            // A quiet day may bring a remark of its own.
            Notation::Xml => details <= 1,
        }
    }

    /// Tells whether a layout that was learned from a single record still has no evidence of being a list.
    fn is_single_still(&self, layout: &FileLayout) -> bool {
        layout.facts.contains_key(PARTS) && self.records_at(&layout.signature).map(Guess::List) != Some(self.guess)
    }

    /// Returns the paths of what could be taken for records within the one that the steps lead to, if that is an
    /// object.
    fn parts(&self, steps: &[String]) -> Vec<String> {
        let outline = self.outline;
        let record = self.records_at(steps);
        if matches!(self.guess, Guess::Unsure(node) if Some(node) == record) {
            return Vec::new();
        }
        let is_part = |index: &usize| match outline.notation {
            Notation::Json => outline.nodes[*index].is_list && outline.lineage(*index).any(|it| Some(it) == record),
            Notation::Xml => outline.nodes[*index].has_members && Some(outline.nodes[*index].parent) == record,
        };
        (1..outline.nodes.len()).filter(is_part).take(FACTS_MAX).map(|index| self.path(index)).collect()
    }

    /// Returns the node whose members are the columns of a table that has no layout.
    fn in_old_table(&self) -> Option<usize> {
        let outline = self.outline;
        if self.memory.tables_without_layout.is_empty() {
            return None;
        } else if outline.notation == Notation::Json {
            // Without a key, such a table got a row for each root, with any list in a column.
            let has_column_for = |list: usize| {
                let top = outline.lineage(list).find(|it| outline.nodes[*it].parent == self.root);
                top.is_none_or(|top| self.memory.tables_without_layout.concat().contains(&outline.nodes[top].name))
            };
            let is_held = match self.guess {
                Guess::List(list) | Guess::Unsure(list) | Guess::Either(_, list) => has_column_for(list),
                Guess::Object(_) | Guess::Empty(_) => true,
            };
            return (is_held && self.shared_with_old_table(self.root) > 0).then_some(self.root);
        }
        let matching = (1..outline.nodes.len()).map(|node| (node, self.shared_with_old_table(node)));
        let best = matching.filter(|(_, shared)| *shared > 0).max_by_key(|(node, shared)| {
            (self.guess == Guess::List(*node), outline.nodes[*node].is_list, *shared, std::cmp::Reverse(*node))
        });
        best.map(|(node, _)| node)
    }

    /// Counts the node's members that a table without a layout has as columns, if that is most of them.
    fn shared_with_old_table(&self, index: usize) -> usize {
        let outline = self.outline;
        let node = &outline.nodes[index];
        let members = outline.children(index).map(|(_, it)| &it.name[usize::from(outline.is_attribute(it))..]);
        let names: Vec<&str> = members.chain((node.has_text && node.is_list).then_some("#text")).collect();
        let shared = |table: &Vec<String>| names.iter().filter(|name| table.iter().any(|it| it == *name)).count();
        let most = self.memory.tables_without_layout.iter().map(shared).max().unwrap_or(0);
        if 2 * most > names.len() { most } else { 0 }
    }

    fn question(&self, first: usize, second: usize) -> Error {
        let reading = |node: usize| {
            let path = (self.outline.write_path)(&self.outline.steps(node));
            let count = self.outline.nodes[node].count;
            (format!("{count} record{} at {path}", if count == 1 { "" } else { "s" }), path)
        };
        let (first, _) = reading(first);
        let (second, path) = reading(second);
        Error::file(format!(
            "it can be read in two ways: as {first}, or as {second}; choose with format.record_path = {path:?} or the \
             other, and keep the values around the records with format.common_paths = {ALL:?}"
        ))
    }

    fn records_at(&self, steps: &[String]) -> Option<usize> {
        self.outline.follow(steps).get(steps.len().checked_sub(1)?).copied()
    }

    fn path(&self, node: usize) -> String {
        self.outline.steps(node).join("/")
    }
}

fn known_layout<'a>(notation: Notation, signature: &[String], memory: &'a Memory) -> Option<&'a FileLayout> {
    memory.of_format(notation.name()).find(|layout| layout.signature == signature)
}

/// Returns the layout of a file whose records are at `record_path`, with the facts that are known of its kind.
pub(crate) fn keyed_layout(
    notation: Notation,
    signature: Vec<String>,
    record_path: &str,
    memory: &Memory,
) -> FileLayout {
    let facts = known_layout(notation, &signature, memory).map(|known| known.facts.clone()).unwrap_or_default();
    let keys = [("record_path".to_owned(), record_path.into())].into_iter().collect();
    FileLayout { format: notation.name().to_owned(), signature, keys, facts }
}

/// Returns the layout of a file with a record on each line, whose first has these names.
pub(crate) fn lines_layout(notation: Notation, names: Vec<String>, memory: &Memory) -> FileLayout {
    let signature = vec![LINES.to_owned()];
    let mut layout = known_layout(notation, &signature, memory).cloned().unwrap_or_else(|| FileLayout {
        format: notation.name().to_owned(),
        signature,
        keys: [("mode".to_owned(), "rows".into())].into_iter().collect(),
        ..FileLayout::default()
    });
    extend_fact(&mut layout, NAMES, names);
    layout
}

/// Tells whether a file of one line with these names is like the lines that the feed has had.
pub(crate) fn fits_lines(notation: Notation, names: &[String], memory: &Memory) -> bool {
    memory.of_format(notation.name()).any(|layout| {
        let known = names.iter().filter(|name| fact(layout, NAMES).any(|it| it == *name));
        2 * known.count() > names.len()
    })
}

fn fact<'a>(layout: &'a FileLayout, name: &str) -> impl Iterator<Item = &'a str> {
    layout.facts.get(name).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Tells whether the steps lead to, or into, one of the paths that a fact lists.
fn is_in_fact(layout: &FileLayout, name: &str, steps: &[String]) -> bool {
    let path = steps.join("/");
    fact(layout, name)
        .any(|known| path.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}

fn extend_fact(layout: &mut FileLayout, name: &str, more: impl IntoIterator<Item = String>) {
    let mut all: Vec<String> = fact(layout, name).map(String::from).collect();
    for item in more.into_iter().take(FACTS_MAX) {
        if all.len() < FACTS_MAX && !all.contains(&item) {
            all.push(item);
        }
    }
    layout.facts.insert(name.to_owned(), all.into());
}
