//! Some of a batch's records and columns, with computed columns beside them.

use landfall_core::{
    Cell, CellKind, RawBatch, RawRow,
    values::{ColumnView, Values},
};

/// What differs from the batch that it was made from.
pub(super) struct Amended {
    names: Vec<String>,
    unescaped: Vec<u8>,
    cells: Vec<Cell>,
    rows: Vec<RawRow>,
}

impl Amended {
    /// Each of `rows` is an index in `batch`, and one in the `added` columns. A column without a name is left out.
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
        let (mut unescaped, mut cells, mut records) = (batch.unescaped.to_vec(), Vec::new(), Vec::new());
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

    pub fn over<'a>(&'a self, batch: &RawBatch<'a>) -> RawBatch<'a> {
        RawBatch { names: &self.names, unescaped: &self.unescaped, cells: &self.cells, rows: &self.rows, ..*batch }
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
