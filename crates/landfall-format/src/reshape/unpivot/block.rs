//! Decodes a block of wide records as long ones.

use std::sync::Arc;

use landfall_core::{Cell, CellKind, RawBatch, RawRow, Reject, RejectCode, Result};

use super::{Plan, Turned, Unpivot};
use crate::{
    contract::{BATCH_CELLS_MAX, BATCH_ROWS_MAX, Block, Emit, Part},
    reshape::columns::has_value,
};

/// Kept values are written again for each heading, so a batch is also cut at this much text.
const TEXT_BYTES_MAX: usize = 1 << 20;
/// A value with its name seldom takes less than this in a record that names its own.
const NAMED_VALUE_BYTES: usize = 12;

pub(super) struct Unpivoted {
    pub block: Arc<dyn Block>,
    /// This is the part as it was before.
    pub wide: Arc<Part>,
    pub unpivot: Arc<Unpivot>,
    /// These are the kept columns, and then those for the heading and the value.
    pub names: Vec<String>,
    /// A part with a header has this many columns to unpivot.
    pub width: Option<usize>,
}

impl Block for Unpivoted {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    /// The engine sizes its jobs by this number, so it must count the records that the block will give.
    fn lines(&self) -> u64 {
        match self.width {
            Some(width) => self.block.lines() * width as u64,
            None => self.block.lines().max((self.block.bytes() / NAMED_VALUE_BYTES) as u64),
        }
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.block.decode(&mut |batch| {
            if batch.rows.is_empty() {
                return emit(&RawBatch { names: &[], arrays: &[], ..*batch });
            }
            self.turn(batch, emit)
        })
    }
}

impl Unpivoted {
    /// Plans a batch. Also returns the batch's column for each place in the plan.
    fn plan(&self, batch: &RawBatch<'_>) -> Result<(Plan, Vec<Option<usize>>)> {
        let own_places = || (0..batch.names.len()).map(Some).collect();
        if self.width.is_none() {
            let mut plan = self.unpivot.plan(batch.names, false);
            // The order of such a batch's names depends on where it was cut.
            plan.turned.sort_by(|a, b| a.heading.cmp(&b.heading));
            return Ok((plan, own_places()));
        }
        if self.wide.types.is_empty() || batch.names == self.wide.names {
            return Ok((self.unpivot.plan_for_header(batch.names, &self.wide)?, own_places()));
        }
        // A flattened batch of a typed file lacks the columns in which it has only nulls.
        let places = self.wide.names.iter().map(|name| batch.names.iter().position(|own| own == name));
        Ok((self.unpivot.plan(&self.wide.names, true), places.collect()))
    }

    fn turn(&self, batch: &RawBatch<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let (plan, columns) = self.plan(batch)?;
        let has_header = self.width.is_some();
        // Which names share a batch is chance, so only those that share a record can fail the file.
        let checks_records = !has_header && self.unpivot.check_headings(plan.turned.iter()).is_err();
        // Shaping takes semicolons in a record's text for a sign of decimal commas.
        let separator = if self.wide.options.get("delimiter").is_some_and(|it| it == ";") { b';' } else { b',' };
        let notices = [batch.notices, &plan.notices].concat();
        let mut long = Long::new(RawBatch { names: &self.names, notices: &notices, ..*batch }, separator);
        let mut later = batch.rejects;
        let mut kept = Vec::new();
        for (index, (row, cells)) in batch.rows.iter().zip(batch.cells.chunks_exact(batch.names.len())).enumerate() {
            let earlier;
            (earlier, later) = later.split_at(later.partition_point(|reject| reject.row < row.number));
            long.rejects.extend_from_slice(earlier);
            let cell = |place: usize| columns[place].map_or(Cell::NULL, |column| cells[column]);
            let is_there = |cell: &Cell| cell.kind() != CellKind::Null;
            let first_there = |places: &Vec<usize>| places.iter().map(|place| cell(*place)).find(is_there);
            kept.clear();
            kept.extend(plan.kept.iter().map(|places| first_there(places).unwrap_or(Cell::NULL)));
            if !has_header && !kept.is_empty() && !kept.iter().any(is_there) {
                let reason = "the record has none of the columns that unpivot.keep names".to_owned();
                long.rejects.push(Reject::new(row.number, RejectCode::MissingRequired, reason, batch.record(index)));
                continue;
            }
            // Without a header, a null cannot be told from a name that only other records have.
            let turned = plan.turned.iter().filter(|column| has_header || is_there(&cell(column.place)));
            if checks_records {
                self.unpivot.check_headings(turned.clone())?;
            }
            long.skipped += u64::from(turned.clone().next().is_none());
            for column in turned {
                let value = Some(cell(column.place)).filter(|value| has_value(batch, *value));
                if value.is_none() && !self.unpivot.keeps_empty {
                    long.skipped += 1;
                    continue;
                }
                if long.is_full() {
                    long.emit(emit)?;
                }
                long.push(row.number, &kept, column, value.unwrap_or(Cell::NULL));
            }
        }
        long.rejects.extend_from_slice(later);
        long.emit(emit)
    }
}

/// The next batch of long records.
struct Long<'a> {
    /// This is the wide batch under the new names. Its notices and the lines that it left out go with the first batch.
    wide: RawBatch<'a>,
    separator: u8,
    text: Vec<u8>,
    cells: Vec<Cell>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    skipped: u64,
}

impl<'a> Long<'a> {
    fn new(wide: RawBatch<'a>, separator: u8) -> Self {
        let skipped = wide.skipped;
        Self { wide, separator, text: Vec::new(), cells: Vec::new(), rows: Vec::new(), rejects: Vec::new(), skipped }
    }

    fn is_full(&self) -> bool {
        let is_too_wide = !self.rows.is_empty() && self.cells.len() + self.wide.names.len() > BATCH_CELLS_MAX;
        is_too_wide || self.rows.len() >= BATCH_ROWS_MAX || self.text.len() >= TEXT_BYTES_MAX
    }

    fn write(&mut self, kind: CellKind, bytes: &[u8]) -> Cell {
        let start = self.text.len();
        self.text.extend_from_slice(bytes);
        Cell::new(kind, start, bytes.len())
    }

    fn copy(&mut self, cell: Cell) -> Cell {
        if cell.kind() == CellKind::Null { Cell::NULL } else { self.write(cell.kind(), self.wide.bytes(cell)) }
    }

    fn push(&mut self, number: u64, kept: &[Cell], column: &Turned, value: Cell) {
        let label = self.write(CellKind::Untyped, column.label.as_bytes());
        let start = self.text.len();
        for cell in kept {
            let copy = self.copy(*cell);
            self.cells.push(copy);
            self.text.push(self.separator);
        }
        self.text.extend_from_slice(column.heading.as_bytes());
        self.text.push(self.separator);
        let value = self.copy(value);
        self.cells.extend([label, value]);
        self.rows.push(RawRow { number, record: Cell::new(CellKind::Untyped, start, self.text.len() - start) });
    }

    fn emit(&mut self, emit: &mut Emit<'_>) -> Result<()> {
        let Self { wide, text, cells, rows, rejects, skipped, .. } = &*self;
        emit(&RawBatch { text, unescaped: &[], cells, arrays: &[], rows, rejects, skipped: *skipped, ..*wide })?;
        self.wide = RawBatch { left_out: &[], notices: &[], ..self.wide };
        self.text.clear();
        self.cells.clear();
        self.rows.clear();
        self.rejects.clear();
        self.skipped = 0;
        Ok(())
    }
}
