//! An amended batch holds some of a batch's records and columns, with computed columns beside them.

use landfall_core::{
    Cell, CellKind, RawBatch, RawRow,
    values::{ColumnView, Values},
};

/// The parts of an amended batch that differ from the original.
pub(super) struct Amended {
    names: Vec<String>,
    unescaped: Vec<u8>,
    cells: Vec<Cell>,
    rows: Vec<RawRow>,
}

impl Amended {
    /// Selects rows and appends columns. Each of `rows` pairs an index in `batch` with an index in the `added` columns.
    /// A column for which `name_of` gives no name is left out.
    pub fn new<'n>(
        batch: &RawBatch<'_>,
        rows: impl Iterator<Item = (u32, usize)>,
        name_of: impl Fn(usize) -> Option<&'n String>,
        added: &[(&str, ColumnView<'_>)],
    ) -> Self {
        let kept: Vec<usize> = (0..batch.names.len()).filter(|column| name_of(*column).is_some()).collect();
        let names = kept
            .iter()
            .filter_map(|column| Some(name_of(*column)?.as_str()))
            .chain(added.iter().map(|(name, _)| *name));
        let mut unescaped = batch.unescaped.to_vec();
        let mut cells = Vec::with_capacity(batch.rows.len() * (kept.len() + added.len()));
        let mut records = Vec::with_capacity(batch.rows.len());
        for (index, position) in rows {
            let own = &batch.cells[index as usize * batch.names.len()..];
            cells.extend(kept.iter().map(|column| own[*column]));
            cells.extend(added.iter().map(|(_, view)| {
                if view.is_null(position) {
                    return Cell::NULL;
                }
                let start = unescaped.len();
                view.write_text(position, &mut unescaped);
                Cell::new(kind_of(view, position), batch.text.len() + start, unescaped.len() - start)
            }));
            records.push(batch.rows[index as usize]);
        }
        Self { names: names.map(String::from).collect(), unescaped, cells, rows: records }
    }

    /// Selects the rows with these indexes, with all their columns.
    pub fn of_rows(batch: &RawBatch<'_>, rows: impl Iterator<Item = u32>) -> Self {
        Self::new(batch, rows.map(|index| (index, 0)), |column| Some(&batch.names[column]), &[])
    }

    pub fn over<'a>(&'a self, batch: &RawBatch<'a>) -> RawBatch<'a> {
        let Self { names, unescaped, cells, rows } = self;
        RawBatch { names, unescaped, cells, arrays: &[], rows, ..*batch }
    }
}

fn kind_of(view: &ColumnView<'_>, position: usize) -> CellKind {
    match view.values {
        Values::Integer(_) | Values::Decimal { .. } => CellKind::Number,
        Values::Float(numbers) if numbers[position].is_finite() => CellKind::Number,
        Values::Boolean(_) => CellKind::Boolean,
        Values::Json(_) => CellKind::Nested,
        _ => CellKind::String,
    }
}
