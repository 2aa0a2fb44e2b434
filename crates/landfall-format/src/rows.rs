//! Gathers a part's records into blocks, for formats whose values are not spans of their text.

use std::{mem, sync::Arc};

use landfall_core::{Cell, CellKind, Error, Limits, RawBatch, RawRow, Reject, Result};

use crate::{
    contract::{BATCH_CELLS_MAX, Block, Emit, Part, Rewritten},
    producer::Outlet,
    rewrite::split_like,
};

/// The rows of a part whose columns are known beforehand.
pub(crate) struct Rows {
    block: RowBlock,
    block_bytes: usize,
    limits: Limits,
    has_sent: bool,
}

#[derive(Default)]
struct RowBlock {
    part: Arc<Part>,
    names: Arc<[String]>,
    text: Vec<u8>,
    cells: Vec<Cell>,
    rows: Vec<RawRow>,
    rejects: Vec<Reject>,
    reject_bytes: usize,
}

impl Rows {
    pub(crate) fn new(part: Part, block_bytes: usize, limits: Limits) -> Result<Self> {
        Self::with_names(part.names.clone(), part, block_bytes, limits)
    }

    /// Begins a run of the part's rows that has columns of its own, as one below a second header does.
    pub(crate) fn with_names(names: Vec<String>, part: Part, block_bytes: usize, limits: Limits) -> Result<Self> {
        if names.len() > limits.columns {
            let problem = format!("there are {} columns; if that is intended, raise limits.columns", names.len());
            return Err(Error::file(problem));
        }
        let block = RowBlock { part: Arc::new(part), names: names.into(), ..RowBlock::default() };
        Ok(Self { block, block_bytes, limits, has_sent: false })
    }

    /// Adds a row with a cell for each name; any that `cells` lacks at the end are null. `record` is its text as read.
    /// A format that has no such text gives none, and the values joined by commas stand in for it.
    pub(crate) fn push<'a>(
        &mut self,
        output: &mut dyn Outlet,
        number: u64,
        record: Option<&str>,
        cells: impl IntoIterator<Item = (CellKind, &'a str)>,
    ) -> Result<()> {
        let block = &mut self.block;
        let size_max = self.limits.record_size;
        let start = block.text.len();
        let width = block.names.len();
        let too_long = || {
            Error::file(format!("record {number} is over {size_max}; if that is intended, raise limits.record_size"))
        };
        for (column, (kind, value)) in cells.into_iter().take(width).enumerate() {
            if block.text.len() - start + value.len() > size_max.bytes() {
                return Err(too_long());
            }
            block.text.extend_from_slice(if column == 0 { b"" } else { b"," });
            block.cells.push(Cell::new(kind, block.text.len(), value.len()));
            block.text.extend_from_slice(value.as_bytes());
        }
        let record_start = if record.is_some() { block.text.len() } else { start };
        let record = Some(record.unwrap_or_default()).filter(|record| record.len() <= size_max.bytes());
        block.text.extend_from_slice(record.ok_or_else(too_long)?.as_bytes());
        block.rows.push(RawRow {
            number,
            record: Cell::new(CellKind::Untyped, record_start, block.text.len() - record_start),
        });
        block.cells.resize(block.rows.len() * width, Cell::NULL);
        self.send_if_full(output)
    }

    pub(crate) fn reject(&mut self, output: &mut dyn Outlet, reject: Reject) -> Result<()> {
        self.block.reject_bytes += reject.record.len() + reject.reason.len();
        self.block.rejects.push(reject);
        self.send_if_full(output)
    }

    pub(crate) fn finish(mut self, output: &mut dyn Outlet) -> Result<()> {
        if self.has_sent && self.block.lines() == 0 { Ok(()) } else { self.send(output) }
    }

    fn send_if_full(&mut self, output: &mut dyn Outlet) -> Result<()> {
        let is_full =
            self.block.bytes() >= self.block_bytes || self.block.cells.len() + self.block.names.len() > BATCH_CELLS_MAX;
        if is_full { self.send(output) } else { Ok(()) }
    }

    fn send(&mut self, output: &mut dyn Outlet) -> Result<()> {
        let next = RowBlock {
            part: Arc::clone(&self.block.part),
            names: Arc::clone(&self.block.names),
            ..RowBlock::default()
        };
        self.has_sent = true;
        let full = mem::replace(&mut self.block, next);
        output.take(&self.block.part, Arc::new(full))
    }
}

impl Block for RowBlock {
    fn bytes(&self) -> usize {
        self.text.len() + self.reject_bytes + self.cells.len() * size_of::<Cell>()
    }

    fn lines(&self) -> u64 {
        (self.rows.len() + self.rejects.len()) as u64
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let Self { names, text, cells, rows, rejects, .. } = self;
        emit(&RawBatch {
            names,
            text,
            unescaped: &[],
            cells,
            arrays: &[],
            rows,
            rejects,
            skipped: 0,
            left_out: &[],
            notices: &[],
        })
    }

    fn reread(&self, record: &Rewritten<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let text_of = |cell: &Cell| str::from_utf8(&self.text[cell.start()..][..cell.len()]).unwrap_or_default();
        let Some(index) = self.rows.iter().position(|row| row.number == record.row) else { return Ok(()) };
        let cells = &self.cells[index * self.names.len()..][..self.names.len()];
        let before = Vec::from_iter(cells.iter().map(text_of));
        // A record that has a text of its own is not its values with commas between them.
        if before.join(",") != record.original {
            return Ok(());
        }
        let Some(values) = split_like(&before, record.text) else { return Ok(()) };
        let mut alone = Self { names: Arc::clone(&self.names), text: record.text.into(), ..Self::default() };
        let mut start = 0;
        for (cell, value) in cells.iter().zip(values) {
            let kind = match cell.kind() {
                kind if value == text_of(cell) => kind,
                CellKind::Number if serde_json::from_str::<serde_json::Number>(value).is_ok() => CellKind::Number,
                _ => CellKind::Untyped,
            };
            alone.cells.push(Cell::new(kind, start, value.len()));
            start += value.len() + 1;
        }
        alone.rows.push(RawRow { number: record.row, record: Cell::new(CellKind::Untyped, 0, record.text.len()) });
        alone.decode(emit)
    }
}
