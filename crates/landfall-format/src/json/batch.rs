//! Gathers records that name their own columns into batches of bounded size.

use std::{borrow::Cow, collections::HashMap};

use landfall_core::{Cell, CellKind, Error, LeftOutLine, RawBatch, RawRow, Reject, Result, excerpt};

use super::{
    expected::Expected,
    string,
    tokenizer::{Member, Token, Tokenizer},
};
use crate::{
    contract::{BATCH_CELLS_MAX, BATCH_ROWS_MAX, Emit},
    envelope::OWN_PREFIX,
};

/// A value that is not in an object goes to this column.
pub(super) const BARE_VALUE: &[u8] = b"value";
/// A batch stays in cache only if its rejects are few too.
const REJECTS_MAX: usize = 4096;
/// A batch has at most this many notices.
const NOTICES_MAX: usize = 8;

/// A value's place in a batch whose width is not known yet.
struct Entry {
    row: u32,
    column: u32,
    cell: Cell,
}

pub(super) struct Batch<'a, 'e> {
    text: &'a [u8],
    columns_max: usize,
    emit: &'a mut Emit<'e>,
    names: Vec<String>,
    columns: HashMap<Cow<'a, [u8]>, usize>,
    /// This gives the column of each member of the latest record. The next record mostly has the same, which saves the
    /// hashing.
    order: Vec<Option<usize>>,
    expected: Expected,
    /// This gives, for each column, the number of rows when it was last filled.
    filled_in: Vec<usize>,
    entries: Vec<Entry>,
    cells: Vec<Cell>,
    unescaped: Vec<u8>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    skipped: u64,
    pub(super) left_out: Vec<LeftOutLine>,
    notices: Vec<String>,
}

impl<'a, 'e> Batch<'a, 'e> {
    pub(super) fn new(text: &'a [u8], columns_max: usize, emit: &'a mut Emit<'e>) -> Self {
        Self {
            text,
            columns_max,
            emit,
            names: Vec::new(),
            columns: HashMap::new(),
            order: Vec::new(),
            expected: Expected::default(),
            filled_in: Vec::new(),
            entries: Vec::with_capacity((text.len() / 16).min(BATCH_CELLS_MAX)),
            cells: Vec::new(),
            unescaped: Vec::new(),
            rows: Vec::new(),
            rejects: Vec::new(),
            skipped: 0,
            left_out: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub(super) fn skip(&mut self) {
        self.skipped += 1;
    }

    pub(super) fn reject(&mut self, reject: Reject) -> Result<()> {
        self.rejects.push(reject);
        if self.rejects.len() < REJECTS_MAX { Ok(()) } else { self.flush() }
    }

    /// Adds the record `row` if its keys are as expected, and otherwise changes nothing. Returns whether it did.
    #[inline]
    pub(super) fn add_expected(&mut self, row: RawRow, tokenizer: &mut Tokenizer<'a>) -> bool {
        let Self { text, names, expected, entries, unescaped, rows, .. } = self;
        let index = rows.len();
        let end = row.record.start() + row.record.len();
        let entries_before = entries.len();
        let unescaped_before = unescaped.len();
        tokenizer.reset(&text[..end], row.record.start());
        let is_added = has_room(index, names.len())
            && expected.read(text, end, tokenizer, |column, value| {
                entries.push(Entry { row: index as u32, column: column as u32, cell: cell(text, value, unescaped) });
            });
        if is_added {
            rows.push(row);
        } else {
            entries.truncate(entries_before);
            unescaped.truncate(unescaped_before);
        }
        is_added
    }

    /// Expects later records to be like the one that was just added, with these members.
    pub(super) fn expect_like(&mut self, members: &[Member]) {
        if members.is_empty() {
            return;
        }
        let Some(row) = self.rows.last() else { return };
        let columns = self.order.iter().flatten().copied();
        self.expected.learn(self.text, row.record.start(), members.iter().copied().zip(columns));
    }

    /// Adds a record. One without members is skipped, as a delimited row without values is.
    pub(super) fn add(&mut self, row: RawRow, members: &[Member]) -> Result<()> {
        if members.is_empty() {
            self.skip();
            return Ok(());
        }
        let width = self.names.len() + self.find_columns(members);
        if !self.rows.is_empty() && (width > self.columns_max || !has_room(self.rows.len(), width)) {
            self.flush()?;
            self.order.resize(members.len(), None);
        }
        let index = self.rows.len();
        self.rows.push(row);
        for (position, member) in members.iter().enumerate() {
            let column = match self.order[position] {
                Some(column) => column,
                None => self.add_column(position, member, row.number)?,
            };
            if std::mem::replace(&mut self.filled_in[column], index + 1) == index + 1 {
                self.note_repeat(column);
            }
            let cell = cell(self.text, member.value, &mut self.unescaped);
            self.entries.push(Entry { row: index as u32, column: column as u32, cell });
        }
        Ok(())
    }

    /// Sets `order` for these members, and returns how many have no column yet.
    fn find_columns(&mut self, members: &[Member]) -> usize {
        self.order.resize(members.len(), None);
        let mut unknown = 0;
        for (member, column) in members.iter().zip(&mut self.order) {
            let name = name_of(self.text, member);
            if column.is_none_or(|column| self.names[column].as_bytes() != &*name) {
                *column = self.columns.get(&*name).copied();
                unknown += usize::from(column.is_none());
            }
        }
        unknown
    }

    #[cold]
    fn add_column(&mut self, position: usize, member: &Member, line: u64) -> Result<usize> {
        let column = *self.columns.entry(name_of(self.text, member)).or_insert_with_key(|name| {
            self.names.push(String::from_utf8_lossy(name).into_owned());
            self.filled_in.push(0);
            self.names.len() - 1
        });
        if self.names.len() > self.columns_max {
            let advice = "if that is intended, raise limits.columns";
            return Err(Error::file(format!("line {line} has more than {} keys; {advice}", self.columns_max)));
        }
        self.order[position] = Some(column);
        Ok(column)
    }

    #[cold]
    fn note_repeat(&mut self, column: usize) {
        let key = excerpt(self.names[column].as_bytes());
        self.note(format!("The key {key} is repeated within an object. Its last value was kept."));
    }

    pub(super) fn note(&mut self, notice: String) {
        if self.notices.len() < NOTICES_MAX && !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Emits what has been gathered. The next batch starts without names, so that sparse keys do not pile up.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.rows.is_empty() && self.rejects.is_empty() && self.skipped == 0 && self.left_out.is_empty() {
            return Ok(());
        }
        let width = self.names.len();
        self.cells.clear();
        self.cells.resize(self.rows.len() * width, Cell::NULL);
        for entry in self.entries.drain(..) {
            self.cells[entry.row as usize * width + entry.column as usize] = entry.cell;
        }
        (self.emit)(&RawBatch {
            names: &self.names,
            text: self.text,
            unescaped: &self.unescaped,
            cells: &self.cells,
            arrays: &[],
            rows: &self.rows,
            rejects: &self.rejects,
            skipped: std::mem::take(&mut self.skipped),
            left_out: &self.left_out,
            notices: &self.notices,
        })?;
        self.names.clear();
        self.columns.clear();
        self.order.clear();
        self.expected.forget();
        self.filled_in.clear();
        self.unescaped.clear();
        self.rows.clear();
        self.rejects.clear();
        self.left_out.clear();
        self.notices.clear();
        Ok(())
    }
}

#[inline(always)]
fn cell(text: &[u8], value: Token, unescaped: &mut Vec<u8>) -> Cell {
    if value.kind == CellKind::Null {
        Cell::NULL
    } else if value.needs_rewriting {
        let start = unescaped.len();
        let rewrite = if value.kind == CellKind::Nested { string::compact } else { string::unescape };
        rewrite(&text[value.start..value.end], unescaped);
        Cell::new(value.kind, text.len() + start, unescaped.len() - start)
    } else {
        Cell::new(value.kind, value.start, value.end - value.start)
    }
}

#[inline(always)]
pub(super) fn name_of<'a>(text: &'a [u8], member: &Member) -> Cow<'a, [u8]> {
    let name = member.key.map_or(Cow::Borrowed(BARE_VALUE), |key| key.string(text));
    if member.gives_way { Cow::Owned([OWN_PREFIX.as_bytes(), &name].concat()) } else { name }
}

/// Tells whether a batch of `rows` can take another, and then be `width` columns wide.
#[inline]
fn has_room(rows: usize, width: usize) -> bool {
    rows < BATCH_ROWS_MAX && width * (rows + 1) <= BATCH_CELLS_MAX
}
