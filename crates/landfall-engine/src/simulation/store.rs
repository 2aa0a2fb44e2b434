//! What the simulated sink holds, and how a change is committed to it.
//!
//! The store protects nothing by itself. As in a lake, a removal rewrites the parts that it saw when it began, the last
//! schema to be committed stands, and no lock keeps a frozen writer out. Only the conflict check keeps changes apart.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::FutureExt;
use landfall_core::{FileId, LoadId, Receipt, Result, Stored, TableSchema};
use landfall_sink::{
    Commit, Plan, WriteMode,
    receipt_log::{self, ReceiptReader},
};
use serde::Deserialize;

/// What becomes of one line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Record {
    /// A row has the values that are not null, by the names of their columns.
    Row(BTreeMap<String, String>),
    /// A reject has the text of its line.
    Reject(String),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub file: FileId,
    pub record: Record,
}

#[derive(Default)]
pub struct Table {
    pub schema: TableSchema,
    /// Each part is known by the number of the receipt that added it.
    parts: BTreeMap<u64, Vec<Entry>>,
}

impl Table {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.parts.values().flatten()
    }

    pub fn count_files(&self) -> BTreeMap<FileId, Stored> {
        let mut counts: BTreeMap<FileId, Stored> = BTreeMap::new();
        for entry in self.entries() {
            let stored = counts.entry(entry.file).or_default();
            match entry.record {
                Record::Row(_) => stored.rows += 1,
                Record::Reject(_) => stored.rejects += 1,
            }
        }
        counts
    }

    /// Sets the schema, which loses the values of any column that it lacks.
    fn reshape(&mut self, schema: TableSchema) {
        for entry in self.parts.values_mut().flatten() {
            if let Record::Row(values) = &mut entry.record {
                values.retain(|name, _| schema.column(name).is_some());
            }
        }
        self.schema = schema;
    }
}

/// All that a transaction will do when it commits.
#[derive(Default)]
pub struct Change {
    schemas: Vec<(String, TableSchema)>,
    dropped_parts: Vec<(String, u64)>,
    added: BTreeMap<String, Vec<Entry>>,
}

impl Change {
    pub fn add(&mut self, table: &str, entries: impl IntoIterator<Item = Entry>) {
        self.added.entry(table.to_owned()).or_default().extend(entries);
    }
}

/// A change with the receipt that it is to be committed under.
pub struct Request {
    pub change: Change,
    pub draft: Receipt,
    pub seen: u64,
}

/// What is hidden from the conflict check, to break the rule on purpose.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlindSpot {
    Everything,
    Aborts,
    Paths,
    Content,
    Schemas,
    Removals,
    Datasets,
}

impl BlindSpot {
    fn hide(self, receipt: &mut Receipt) {
        let files = receipt.files.iter_mut().chain(&mut receipt.copies);
        match self {
            Self::Everything => *receipt = Receipt::draft(receipt.action, LoadId::generate(), "", ""),
            Self::Aborts => receipt.load = LoadId::generate(),
            Self::Paths => {
                files.for_each(|file| file.version.path.clear());
                receipt.removed.iter_mut().for_each(|file| file.path.clear());
            }
            Self::Content => files.for_each(|file| file.content.digest.clear()),
            Self::Schemas => receipt.tables.iter_mut().for_each(|table| table.new_schema = None),
            Self::Removals => receipt.removed.clear(),
            Self::Datasets => receipt.tables.iter_mut().for_each(|table| table.founds = None),
        }
    }
}

#[derive(Default)]
pub struct Store {
    pub receipts: Vec<Receipt>,
    pub tables: BTreeMap<String, Table>,
    /// These commits are still on their way, though their callers have been told that they failed.
    pub delayed: Vec<Request>,
    /// The number of commits that the check has refused.
    pub ruled_out: u64,
    pub blind_spot: Option<BlindSpot>,
}

impl Store {
    pub fn receipts_from(&self, first: u64, limit: usize) -> Vec<Receipt> {
        self.receipts.iter().skip(first as usize - 1).take(limit).cloned().collect()
    }

    /// Works out what `plan` does to the tables as they are now.
    pub fn begin(&self, plan: &Plan) -> Change {
        let mut change = Change::default();
        for table in &plan.tables {
            assert_eq!(table.write, WriteMode::Append, "the simulated source only appends");
            if table.current.as_ref() != Some(&table.wanted) {
                change.schemas.push((table.name.clone(), table.wanted.clone()));
            }
        }
        for removal in &plan.removals {
            let goes = |entry: &Entry| removal.files.contains(&entry.file);
            for (number, part) in &self.tables[&removal.table].parts {
                if part.iter().any(goes) {
                    change.dropped_parts.push((removal.table.clone(), *number));
                    change.add(&removal.table, part.iter().filter(|entry| !goes(entry)).cloned());
                }
            }
        }
        change
    }

    /// Checks a request and carries it out, in one step.
    pub fn commit(&mut self, Request { change, mut draft, seen }: Request) -> Commit {
        let mut shown = draft.clone();
        self.hide_from_check(&mut shown);
        let checked = receipt_log::check(self, &shown, seen).now_or_never().expect("reading memory never waits");
        let Some(last) = checked.unwrap() else {
            self.ruled_out += 1;
            return Commit::RuledOut;
        };
        assert_eq!(last, self.receipts.len() as u64, "a change claims to have seen a receipt that does not exist");
        draft.number = last + 1;
        for (name, schema) in change.schemas {
            self.tables.entry(name).or_default().reshape(schema);
        }
        for (name, number) in change.dropped_parts {
            self.table(&name).parts.remove(&number);
        }
        for (name, entries) in change.added {
            self.table(&name).parts.insert(draft.number, entries);
        }
        self.receipts.push(draft.clone());
        Commit::Done(draft)
    }

    fn hide_from_check(&self, receipt: &mut Receipt) {
        if let Some(blind_spot) = self.blind_spot {
            blind_spot.hide(receipt);
        }
    }

    fn table(&mut self, name: &str) -> &mut Table {
        self.tables.get_mut(name).expect("a change writes only to tables that exist")
    }
}

#[async_trait]
impl ReceiptReader for Store {
    async fn read(&mut self, first: u64, limit: usize) -> Result<Vec<Receipt>> {
        let mut receipts = self.receipts_from(first, limit);
        receipts.iter_mut().for_each(|receipt| self.hide_from_check(receipt));
        Ok(receipts)
    }
}
