//! What any number of receipts have said of tables and layouts, without their files.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use landfall_core::{Action, Receipt, Result, StoredLayout, TableUse};
use serde::{Deserialize, Serialize};

use crate::{
    Lane,
    index_key::days_of,
    layouts::{LAYOUTS_MAX, kind_hash, record_layout},
    sql::Session,
    tables::record_tables,
};

/// Its size follows the number of tables, and not that of receipts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// The receipts that last said something of a table, oldest first.
    receipts: Vec<Receipt>,
    layouts: Vec<SourceLayout>,
    /// No file is from a later day than this.
    pub(crate) last_day: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SourceLayout {
    source: String,
    receipt: u64,
    layout: StoredLayout,
}

/// Something that a receipt says of a table, and a later one can say anew.
#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Schema,
    /// The source has loaded it, in this format of receipts.
    Route(String, u32),
    WriteMode(String),
    Dataset(String),
    /// The source's recent files, which are snapshots or are not.
    RecentFiles(String, bool),
    FeedColumns(String, bool),
}

impl Outline {
    /// Adds the receipts that follow those which it has.
    pub fn extend(&mut self, receipts: &[Receipt]) {
        for receipt in receipts {
            self.receipts.push(Receipt { tables: receipt.tables.clone(), ..heading_of(receipt) });
            let days = receipt.files.iter().flat_map(days_of);
            self.last_day = days.fold(self.last_day, i64::max);
            for layout in receipt.files.iter().flat_map(|file| &file.layouts).cloned() {
                self.layouts.push(SourceLayout { source: receipt.source.clone(), receipt: receipt.number, layout });
            }
        }
        self.prune_receipts();
        self.prune_layouts();
    }

    fn prune_receipts(&mut self) {
        let mut said = HashSet::new();
        for receipt in self.receipts.iter_mut().rev() {
            for mut table in std::mem::take(&mut receipt.tables) {
                if table.new_schema.is_some() && !said.insert((table.name.clone(), Fact::Schema)) {
                    table.new_schema = None;
                }
                let before = said.len();
                let facts = facts_of_route(receipt, &table).into_iter().chain(facts_of_feed(receipt, &table));
                said.extend(facts.map(|fact| (table.name.clone(), fact)));
                if table.new_schema.is_some() || said.len() > before {
                    receipt.tables.push(table);
                }
            }
        }
        self.receipts.retain(|receipt| !receipt.tables.is_empty());
    }

    /// Keeps those that [`Ledger::layouts`](crate::Ledger::layouts) would give.
    fn prune_layouts(&mut self) {
        // Of two in one receipt the later counts, and the sort is stable.
        self.layouts.reverse();
        self.layouts.sort_by_cached_key(|it| (Reverse(it.receipt), kind_hash(&it.layout)));
        let mut kinds: HashMap<String, HashSet<i64>> = HashMap::new();
        self.layouts.retain(|it| {
            let kinds = kinds.entry(it.source.clone()).or_default();
            (kinds.len() as u64) < LAYOUTS_MAX && kinds.insert(kind_hash(&it.layout))
        });
    }

    pub(crate) async fn record(&self, session: &mut Session, sink: &str) -> Result<()> {
        for receipt in &self.receipts {
            record_tables(session, sink, receipt).await?;
        }
        for SourceLayout { source, receipt, layout } in &self.layouts {
            let lane = Lane { source: source.clone(), sink: sink.to_owned() };
            record_layout(session, &lane, *receipt, layout).await?;
        }
        Ok(())
    }
}

fn facts_of_route(receipt: &Receipt, table: &TableUse) -> Vec<Fact> {
    if receipt.action != Action::Load {
        return Vec::new();
    }
    let source = || receipt.source.clone();
    let mut facts = vec![Fact::Route(source(), receipt.format)];
    facts.extend((!table.write.is_append()).then(|| Fact::WriteMode(source())));
    facts.extend(table.founds.is_some().then(|| Fact::Dataset(source())));
    facts
}

/// An undoing that brings a file back has these too.
fn facts_of_feed(receipt: &Receipt, table: &TableUse) -> Vec<Fact> {
    let Some(feed) = &table.feed else { return Vec::new() };
    let mut facts = vec![Fact::RecentFiles(receipt.source.clone(), feed.is_snapshot)];
    facts.extend(feed.columns.is_some().then(|| Fact::FeedColumns(receipt.source.clone(), feed.is_snapshot)));
    facts
}

/// Returns the receipt without its files, tables and parts.
pub(crate) fn heading_of(receipt: &Receipt) -> Receipt {
    let Receipt { format, number, at, .. } = *receipt;
    Receipt { format, number, at, ..Receipt::draft(receipt.action, receipt.load, &receipt.source, &receipt.root) }
}
