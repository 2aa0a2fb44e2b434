//! Hands over the rows of a file that has no nested column as arrays, which the workers spell if they must.
//!
//! Only a block's text shows how far it expands, so each block adds that to the file's total when it is first decoded.
//! The parser counts what it is sure of, which stops the worst files without any worker.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use arrow_array::ArrayRef;
use landfall_core::{Error, RawBatch, Result, TypedRows};

use super::{
    Budget, Records, Scalar, Table,
    arrays::{self, stored, string_bytes},
    hashes,
    text::{Column, Spelled},
};
use crate::{
    contract::{BATCH_CELLS_MAX, Block, Emit, Part, TypedBlock},
    producer::Outlet,
    rows::Rows,
};

/// A value is taken to need this much besides any byte string that it is, both in its array and as a cell with its text.
const VALUE_BYTES: usize = 16;
/// An array takes this much besides its values.
const ARRAY_BYTES: usize = 256;

/// No value of a typed array but a text is spelled in more than this.
const SPELLED_BYTES_MAX: usize = 48;

/// What the blocks of one file share.
struct Shared {
    table: Table,
    scalars: Vec<Scalar>,
    /// The blocks that have been decoded so far have this much text.
    text_bytes: AtomicU64,
}

pub(crate) struct FlatRows {
    shared: Arc<Shared>,
    /// A part must give a piece, so these empty rows are sent if no others are.
    no_rows: Rows,
    pub(crate) budget: Budget,
    /// The next row that is sent has this number, counted from 1.
    pub(crate) next_row: u64,
}

impl FlatRows {
    /// The table has at least one column, and a scalar for each.
    pub(crate) fn new(table: Table, scalars: Vec<Scalar>) -> Result<Self> {
        let budget = table.budget;
        let no_rows = Rows::new(Part::clone(&table.part), budget.block_bytes, budget.limits)?;
        let shared = Arc::new(Shared { table, scalars, text_bytes: AtomicU64::new(0) });
        Ok(Self { shared, no_rows, budget, next_row: 1 })
    }

    /// Tells whether this many rows, whose byte strings have this length in all, are enough for a block.
    pub(crate) fn fill_a_block(&self, rows: usize, string_bytes: usize) -> bool {
        let width = self.shared.scalars.len();
        string_bytes + rows * width * VALUE_BYTES >= self.budget.block_bytes || (rows + 1) * width > BATCH_CELLS_MAX
    }

    /// Sends arrays of stored values, in several blocks if they are large. The arrays may keep pages of the file in
    /// memory, which have `page_bytes_per_row`.
    pub(crate) fn send(
        &mut self,
        columns: Vec<ArrayRef>,
        page_bytes_per_row: usize,
        output: &mut dyn Outlet,
    ) -> Result<()> {
        let rows = columns.first().map_or(0, |first| first.len());
        let cells = rows * columns.len();
        let mut bytes = cells * VALUE_BYTES;
        let mut least_text_bytes = cells;
        for (array, scalar) in columns.iter().zip(&self.shared.scalars) {
            let strings = string_bytes(array);
            bytes += strings;
            least_text_bytes += if matches!(scalar, Scalar::Text | Scalar::Json | Scalar::Bytes) { strings } else { 0 };
        }
        let bytes = bytes.max(rows.saturating_mul(page_bytes_per_row));
        if rows > 1 && (bytes / 3 > self.budget.block_bytes / 2 || cells > BATCH_CELLS_MAX) {
            return [(0, rows / 2), (rows / 2, rows - rows / 2)].into_iter().try_for_each(|(start, count)| {
                self.send(columns.iter().map(|array| array.slice(start, count)).collect(), page_bytes_per_row, output)
            });
        } else if rows == 0 {
            return Ok(());
        } else if rows == 1 {
            self.budget.check_record(self.next_row, least_text_bytes - 1)?;
        }
        self.budget.spend(least_text_bytes as u64)?;
        let shared = Arc::clone(&self.shared);
        let block = FlatBlock { shared, columns, rows, first_row: self.next_row, bytes, is_counted: false.into() };
        self.next_row += rows as u64;
        output.take(&self.shared.table.part, Arc::new(block))
    }

    pub(crate) fn finish(self, output: &mut dyn Outlet) -> Result<()> {
        if self.next_row == 1 { self.no_rows.finish(output) } else { Ok(()) }
    }
}

struct FlatBlock {
    shared: Arc<Shared>,
    columns: Vec<ArrayRef>,
    rows: usize,
    first_row: u64,
    /// This is an estimate.
    bytes: usize,
    is_counted: AtomicBool,
}

impl FlatBlock {
    /// Adds the block's text to the file's total, unless it is in there already, and checks that total.
    fn count(&self, text_bytes: u64) -> Result<()> {
        let more = if self.is_counted.swap(true, Relaxed) { 0 } else { text_bytes };
        self.shared.table.budget.check(self.shared.text_bytes.fetch_add(more, Relaxed) + more)
    }

    /// Gives each column as an array of its type, if all its values are usual ones.
    fn arrays(&self) -> impl Iterator<Item = Option<ArrayRef>> {
        let Shared { table, scalars, .. } = &*self.shared;
        self.columns.iter().zip(scalars).map(|(array, scalar)| arrays::typed(array, *scalar, &table.calendars))
    }

    /// Spells the `chosen` rows, whose text has about `bytes`.
    fn spell(
        &self,
        arrays: &[Option<ArrayRef>],
        chosen: impl ExactSizeIterator<Item = usize>,
        bytes: usize,
    ) -> Option<Spelled> {
        let Shared { table, scalars, .. } = &*self.shared;
        let columns = self.columns.iter().zip(scalars).zip(arrays);
        let columns: Vec<_> =
            columns.map(|((array, scalar), typed)| Column::new(array, typed.as_ref(), *scalar)).collect();
        Spelled::of(&columns, chosen, self.first_row, bytes, table)
    }

    fn emit(
        &self,
        Spelled { text, cells, rows }: &Spelled,
        arrays: &[Option<ArrayRef>],
        emit: &mut Emit<'_>,
    ) -> Result<()> {
        emit(&RawBatch {
            names: &self.shared.table.part.names,
            text,
            unescaped: &[],
            cells,
            arrays,
            rows,
            rejects: &[],
            skipped: 0,
            left_out: &[],
            notices: &[],
        })
    }

    /// Takes the general path, which knows what to do with any value.
    fn decode_by_value(&self, emit: &mut Emit<'_>) -> Result<()> {
        let Shared { table, scalars, .. } = &*self.shared;
        let mut outlet = Emitter(emit);
        let mut records = Records::new(table, self.first_row, &mut outlet)?;
        for row in 0..self.rows {
            for (array, scalar) in self.columns.iter().zip(scalars) {
                records.cell(|records| records.value(*scalar, stored(array, row)))?;
            }
            records.end_row()?;
        }
        self.count(table.budget.bytes_left - records.budget.bytes_left)?;
        records.finish()
    }
}

impl Block for FlatBlock {
    fn bytes(&self) -> usize {
        self.bytes.saturating_add(self.columns.len() * ARRAY_BYTES)
    }

    fn lines(&self) -> u64 {
        self.rows as u64
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let arrays: Vec<_> = self.arrays().collect();
        let capacity = self.bytes.min(2 * self.shared.table.budget.block_bytes);
        let Some(spelled) = self.spell(&arrays, 0..self.rows, capacity) else { return self.decode_by_value(emit) };
        self.count(spelled.text.len() as u64)?;
        self.emit(&spelled, &arrays, emit)
    }

    fn row_hashes(&self, batch: &RawBatch<'_>) -> Vec<u64> {
        let all = hashes::of_rows(&self.columns, &self.shared.scalars, self.rows);
        batch.rows.iter().map(|row| all[(row.number - self.first_row) as usize]).collect()
    }

    fn as_typed(&self) -> Option<&dyn TypedBlock> {
        Some(self)
    }
}

impl TypedBlock for FlatBlock {
    fn typed_rows(&self) -> Option<TypedRows<'_>> {
        let Shared { table, scalars, .. } = &*self.shared;
        // Only its text can show whether a row of a large block is too long.
        if self.bytes + scalars.len() * SPELLED_BYTES_MAX > table.budget.limits.record_size.bytes() {
            return None;
        }
        Some(TypedRows {
            names: &table.part.names,
            arrays: self.arrays().collect::<Option<_>>()?,
            first_row: self.first_row,
            hashes: hashes::of_rows(&self.columns, scalars, self.rows),
        })
    }

    fn decode_some(&self, rows: &TypedRows<'_>, chosen: &[usize], emit: &mut Emit<'_>) -> Result<()> {
        let arrays: Vec<_> = rows.arrays.iter().cloned().map(Some).collect();
        let spelled = self.spell(&arrays, chosen.iter().copied(), 0);
        self.emit(&spelled.ok_or_else(|| Error::file("a record is too long; raise limits.record_size"))?, &[], emit)
    }
}

/// Decodes each block at once.
pub(super) struct Emitter<'a, 'b>(pub(super) &'a mut Emit<'b>);

impl Outlet for Emitter<'_, '_> {
    fn take(&mut self, _: &Arc<Part>, block: Arc<dyn Block>) -> Result<()> {
        block.decode(self.0)
    }
}
