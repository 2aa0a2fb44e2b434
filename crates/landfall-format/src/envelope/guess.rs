//! Guesses where the records of a document are, from its outline alone.

use std::cmp::Reverse;

use super::{
    outline::{Node, Notation, Outline},
    words,
};

/// Published schemas put their records at these paths: ISO 20022's statements and payments, and RSS.
const STANDARDS: &[&[&str]] = &[
    &["BkToCstmrAcctRpt", "Rpt", "Ntry"],
    &["BkToCstmrStmt", "Stmt", "Ntry"],
    &["BkToCstmrDbtCdtNtfctn", "Ntfctn", "Ntry"],
    &["CstmrCdtTrfInitn", "PmtInf", "CdtTrfTxInf"],
    &["CstmrDrctDbtInitn", "PmtInf", "DrctDbtTxInf"],
    &["FIToFICstmrCdtTrf", "CdtTrfTxInf"],
    &["FIToFICstmrDrctDbt", "DrctDbtTxInf"],
    &["PmtRtr", "TxInf"],
    &["rss", "channel", "item"],
];
/// An element that repeats more often than this is a rival even to a single one that is named as a record.
const FEW: u64 = 4;

/// A guess at where the records are. Each variant holds nodes of the outline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Guess {
    /// The members of this list are the records.
    List(usize),
    /// This node is one record, and any lists are parts of it.
    Object(usize),
    /// This node is the likeliest, and a fuller file may show otherwise.
    Unsure(usize),
    /// This root is an envelope with nothing in it.
    Empty(usize),
    Either(usize, usize),
}

/// How well a node would do as the records.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The node lists plain values, or such things as links and balances.
    Aside,
    /// The node is one of something that could repeat, or a list with no other evidence for it.
    Possible,
    List,
    /// The node's name says that it holds the records.
    Named,
}

/// What stands beside the way from the root to a node.
#[derive(Default)]
struct Siblings {
    /// This many values describe a thing, rather than the delivery.
    details: usize,
    has_identifier: bool,
    has_counter: bool,
    /// Some value says more than when and by what the document was made.
    has_content: bool,
}

impl Outline {
    /// Returns the steps to the records, if the document follows a standard. They need not be there.
    pub(super) fn standard_steps(&self) -> Option<Vec<String>> {
        if self.notation != Notation::Xml {
            return None;
        }
        self.nodes.iter().enumerate().find_map(|(index, node)| {
            let standard = STANDARDS.iter().find(|standard| standard[0] == node.name)?;
            Some(self.steps(index).into_iter().chain(standard[1..].iter().map(|step| (*step).to_owned())).collect())
        })
    }

    pub(super) fn guess(&self, root: usize) -> Guess {
        let documents = self.nodes[root].occurrences;
        let guess = self.guess_within(root);
        // Documents that follow one another are records, as those on lines are, unless each is plainly an envelope.
        let is_in_envelopes = |list: usize| {
            self.notation == Notation::Json
                && self.nodes[list].occurrences >= documents
                && (words::is_collection(&self.nodes[list].name) || self.company_of(list).has_counter)
        };
        match guess {
            _ if documents == 1 => guess,
            Guess::List(list) if is_in_envelopes(list) => guess,
            _ => Guess::Object(root),
        }
    }

    fn guess_within(&self, root: usize) -> Guess {
        if let Some(list) = self.long_list {
            let repeats = |node: &usize| self.nodes[*node].is_list && !words::is_group(&self.nodes[*node].name);
            return Guess::List(self.lineage(list).filter(repeats).last().unwrap_or(list));
        }
        let mut candidates = Vec::new();
        self.find_candidates(root, Rank::Named, &mut candidates);
        let best = candidates.iter().max_by_key(|(rank, node)| {
            let node = &self.nodes[*node];
            (*rank, Reverse(node.depth), node.bytes)
        });
        let Some(&(rank, best)) = best else { return self.without_list(root) };
        let siblings = self.company_of(best);
        if self.is_part_of_object(best, rank, &siblings) {
            return self.without_list(root);
        }
        let rival = candidates.iter().find(|(other_rank, other)| {
            let ours = &self.nodes[best];
            let theirs = &self.nodes[*other];
            let stands_out = theirs.is_list && (theirs.depth < ours.depth || !ours.is_list && theirs.count > FEW);
            *other != best && *other_rank >= Rank::List && (*other_rank == rank || stands_out)
        });
        let is_bare_list = self.notation == Notation::Json && rank == Rank::Possible;
        match rival {
            Some(_) if self.is_object(root) => Guess::Object(root),
            Some((_, rival)) => Guess::Either(best.min(*rival), best.max(*rival)),
            None if is_bare_list && siblings.details > 1 && !siblings.has_counter => Guess::Either(root, best),
            None if rank >= Rank::List => Guess::List(best),
            None => Guess::Unsure(best),
        }
    }

    /// Adds the lists within `parent` that are in no other list. None of them ranks above `ceiling`.
    fn find_candidates(&self, parent: usize, ceiling: Rank, found: &mut Vec<(Rank, usize)>) {
        let siblings = self.company_within(parent);
        for (index, node) in self.children(parent).filter(|(_, node)| !self.is_attribute(node)) {
            let ceiling = if words::is_aside(&node.name) { Rank::Aside } else { ceiling };
            let rank = match self.notation {
                Notation::Json if self.is_list_of_one(index) => Some(Rank::List),
                Notation::Json => json_rank(node, &siblings),
                Notation::Xml => self.xml_rank(index),
            };
            let holds_records = self.notation == Notation::Xml
                && words::is_group(&node.name)
                && self.children(index).any(|(child, _)| self.is_or_lists_entries(child));
            match rank {
                Some(rank) if !holds_records => found.push((rank.min(ceiling), index)),
                _ if words::is_heading(&node.name) => {}
                _ => self.find_candidates(index, ceiling, found),
            }
        }
    }

    /// Tells whether an element is named as a record, or is a list of records or things, even an empty one.
    fn is_or_lists_entries(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let is_listed = |child: &Node| child.has_members && words::lists(&node.name, &child.name);
        let is_list = !node.has_text && (!node.has_members || self.children(index).any(|(_, child)| is_listed(child)));
        node.has_members && words::is_record(&node.name) || is_list && words::is_many(&node.name)
    }

    /// Tells whether a JSON object stands in place of a list of one, as it does in what has been converted from XML.
    fn is_list_of_one(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let parent = &self.nodes[node.parent].name;
        let is_listed = words::is_many(parent) && words::lists(parent, &node.name);
        let is_carried = words::is_envelope(parent) && words::is_record(&node.name);
        !node.is_list && !node.children.is_empty() && node.occurrences == 1 && (is_listed || is_carried)
    }

    fn xml_rank(&self, index: usize) -> Option<Rank> {
        let node = &self.nodes[index];
        let parent = &self.nodes[node.parent];
        let is_listed = words::lists(&parent.name, &node.name);
        let is_value = node.has_text && self.children(index).all(|(_, child)| self.is_attribute(child));
        if node.has_members && words::is_record(&node.name) {
            Some(Rank::Named)
        } else if node.has_members && (is_listed || node.is_list && !is_value) {
            Some(Rank::List)
        } else if node.is_list || is_listed {
            Some(Rank::Aside)
        } else if node.has_members && !is_value && words::is_thing(&node.name) && self.only_carries(node.parent) {
            Some(Rank::Possible)
        } else {
            None
        }
    }

    /// Tells whether a list belongs to one record. For JSON only names decide, so its length makes no difference.
    fn is_part_of_object(&self, list: usize, rank: Rank, siblings: &Siblings) -> bool {
        let name = &self.nodes[list].name;
        match (self.notation, rank) {
            (_, Rank::Aside) if siblings.has_counter && siblings.details == 0 => false,
            (Notation::Json, Rank::Aside) => siblings.has_content,
            (Notation::Xml, Rank::Aside) => self.lineage(list).any(|step| self.has_more_than(step)),
            (Notation::Xml, _) => false,
            (Notation::Json, _) if siblings.has_counter => false,
            (Notation::Json, _) if words::is_collection(name) => false,
            (Notation::Json, _) if words::is_many(name) && !words::is_part(name) => {
                siblings.has_identifier && siblings.details >= 3
            }
            (Notation::Json, _) if siblings.has_identifier && words::is_only_part(name) => true,
            (Notation::Json, _) if siblings.has_identifier => siblings.details >= 2,
            (Notation::Json, _) => siblings.details >= 4 && !words::is_part(name),
        }
    }

    /// Tells whether what holds an element has something besides it that could be a record, or a field of one.
    fn has_more_than(&self, index: usize) -> bool {
        let parent = self.nodes[index].parent;
        let is_envelope = words::is_envelope(&self.nodes[parent].name);
        self.children(parent).filter(|(other, node)| *other != index && !node.is_list).any(|(_, node)| {
            let could_be_record = self.has_fields(node) && !words::is_aside(&node.name);
            could_be_record || !is_envelope && !words::is_stamp(&node.name)
        })
    }

    /// Guesses the record of a document that has no list of them: the root, or an element that the root only wraps.
    fn without_list(&self, root: usize) -> Guess {
        if self.notation == Notation::Json {
            return Guess::Object(root);
        }
        let mut index = root;
        while !self.is_object(index) {
            let holders = || self.children(index).filter(|(_, node)| self.has_fields(node) && !node.is_list);
            let plain = holders().filter(|(_, node)| !words::is_aside(&node.name)).max_by_key(|(_, node)| node.bytes);
            let is_wrapper = if index == root { self.only_carries(index) } else { self.only_wraps(index) };
            let inner = plain.or_else(|| holders().find(|(_, node)| !words::is_heading(&node.name)));
            match inner {
                Some((inner, _)) if is_wrapper || self.is_bulk_of_delivery(inner, root) => index = inner,
                None if self.is_empty_envelope(index) => return Guess::Empty(root),
                _ => return Guess::Unsure(index),
            }
        }
        Guess::Object(index)
    }

    /// Tells whether an element stands as a lone record does below a few values: last, and larger than all before it.
    fn is_bulk_of_delivery(&self, index: usize, root: usize) -> bool {
        let node = &self.nodes[index];
        let parent = &self.nodes[node.parent];
        let others = || self.children(node.parent).filter(|(other, _)| *other != index).map(|(_, other)| other);
        let is_in_delivery =
            if node.parent == root { !words::is_thing(&parent.name) } else { words::is_envelope(&parent.name) };
        is_in_delivery
            && !words::is_aside(&node.name)
            && parent.children.last() == Some(&index)
            && node.children.len() >= others().count().max(2)
            && node.bytes > others().map(|other| other.bytes).sum()
    }

    fn has_fields(&self, node: &Node) -> bool {
        node.has_members && (!node.has_text || node.children.iter().any(|it| !self.is_attribute(&self.nodes[*it])))
    }

    /// Tells whether an element is named as an envelope, or has no value of its own that describes a thing.
    fn only_carries(&self, index: usize) -> bool {
        let name = &self.nodes[index].name;
        let is_detail = |node: &Node| !self.has_fields(node) && !words::is_about_delivery(&node.name);
        let has_details = self.children(index).any(|(_, node)| !self.is_attribute(node) && is_detail(node));
        words::is_envelope(name) || !has_details && !words::is_thing(name)
    }

    /// Tells whether an element below the root is only on the way to the record.
    fn only_wraps(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let siblings = self.company_within(index);
        node.children.len() == 1 || siblings.has_counter || words::is_envelope(&node.name) && siblings.details <= 1
    }

    fn is_empty_envelope(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let siblings = self.company_within(index);
        let is_hollow = |child: &Node| !child.has_members && !child.has_text;
        let elements = || self.children(index).map(|(_, child)| child).filter(|child| !self.is_attribute(child));
        if words::is_many(&node.name) {
            siblings.details <= 1 || elements().next().is_none()
        } else if elements().any(|child| is_hollow(child) && words::is_many(&child.name)) {
            !words::is_thing(&node.name)
        } else if self.is_only_stamped(index) {
            true
        } else {
            let is_counted = siblings.has_counter && siblings.details <= 1 && !siblings.has_identifier;
            let has_only_stamps = elements().all(|child| words::is_stamp(&child.name) || is_hollow(child));
            let is_bare = elements().next().is_some() || siblings.details == 0;
            words::is_envelope(&node.name) && !node.has_text && (is_counted || has_only_stamps && is_bare)
        }
    }

    /// Tells whether an element has a heading or the name of a list, or holds an empty list, and otherwise only stamps.
    fn is_only_stamped(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        let is_empty_list = |child: &Node| !child.has_members && !child.has_text && words::looks_plural(&child.name);
        let is_heading = |child: &Node| self.has_fields(child) && words::is_heading(&child.name);
        let children = || self.children(index).map(|(_, child)| child);
        let is_list = words::looks_plural(&node.name) && children().all(|child| self.is_attribute(child));
        !node.has_text
            && !words::is_thing(&node.name)
            && (is_list || children().any(|child| is_empty_list(child) || is_heading(child)))
            && children().all(|child| is_empty_list(child) || words::is_stamp(&child.name))
    }

    /// Tells whether a node has the marks of one thing: an identifier, and something more about it.
    fn is_object(&self, index: usize) -> bool {
        let mut siblings = Siblings::default();
        self.add_company(&mut siblings, index, |_, node| !node.is_list);
        siblings.has_identifier
            && siblings.details >= 2
            && !siblings.has_counter
            && !words::is_envelope(&self.nodes[index].name)
    }

    fn company_of(&self, list: usize) -> Siblings {
        let mut siblings = Siblings::default();
        for step in self.lineage(list).filter(|step| self.nodes[*step].parent != Self::FILE) {
            self.add_company(&mut siblings, self.nodes[step].parent, |index, node| index != step && !node.is_list);
        }
        siblings
    }

    fn company_within(&self, parent: usize) -> Siblings {
        let mut siblings = Siblings::default();
        self.add_company(&mut siblings, parent, |_, _| true);
        siblings
    }

    fn add_company(&self, siblings: &mut Siblings, parent: usize, counts: impl Fn(usize, &Node) -> bool) {
        for (_, node) in self.children(parent).filter(|(index, node)| counts(*index, node)) {
            siblings.details += usize::from(!words::is_about_delivery(&node.name));
            siblings.has_identifier |= !node.has_members && words::is_identifier(&node.name);
            siblings.has_content |= !words::is_stamp(&node.name);
            siblings.has_counter |= words::is_counter(&node.name);
        }
    }
}

/// Ranks a member of a JSON object. `siblings` describes that object.
fn json_rank(node: &Node, siblings: &Siblings) -> Option<Rank> {
    let is_named = words::is_collection(&node.name) || words::is_part(&node.name);
    let is_known = is_named || words::is_many(&node.name);
    let rank = if is_named { Rank::Named } else { Rank::List };
    let stands_nearly_alone = !siblings.has_identifier && siblings.details <= 2;
    match (node.is_list, node.has_members, node.has_text) {
        (true, true, _) => Some(rank),
        (true, false, false) => Some(if is_known { rank } else { Rank::Possible }),
        // Plain values, or a null, are taken for the records only where they are counted.
        (true, false, true) | (false, false, false) if is_known && siblings.has_counter => Some(rank),
        // Some writers give an empty list as a null, and others leave it out of its wrapper.
        (false, false, false) if words::is_many(&node.name) && stands_nearly_alone => Some(rank),
        (false, true, false) if node.children.is_empty() && words::is_response(&node.name) && siblings.details <= 1 => {
            Some(Rank::Possible)
        }
        _ => None,
    }
}
