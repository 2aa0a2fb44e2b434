//! A batch holds the rows that a step is evaluated for. A branch sees only the rows that reach it, so no other row can
//! fail in it.

use std::{cell::OnceCell, sync::Arc};

use arrow_array::{ArrayRef, BooleanArray, UInt64Array, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_select::{
    filter::{FilterBuilder, FilterPredicate},
    interleave::interleave,
    take::take,
};
use landfall_core::ColumnType;

use crate::{
    failure::Failure,
    step::{Step, Vector},
};

pub struct Batch<'a> {
    rows: usize,
    columns: Columns<'a>,
}

enum Columns<'a> {
    Whole(&'a [ArrayRef]),
    /// A column is filtered when it is first used, because most branches use few of the columns.
    Filtered {
        parent: &'a Batch<'a>,
        predicate: FilterPredicate,
        filtered: Vec<OnceCell<ArrayRef>>,
    },
}

impl<'a> Batch<'a> {
    pub fn new(columns: &'a [ArrayRef], rows: usize) -> Self {
        Self { rows, columns: Columns::Whole(columns) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, index: usize) -> Result<ArrayRef, Failure> {
        match &self.columns {
            Columns::Whole(columns) => Ok(Arc::clone(&columns[index])),
            Columns::Filtered { parent, predicate, filtered } => {
                if let Some(column) = filtered[index].get() {
                    return Ok(Arc::clone(column));
                }
                let column = predicate.filter(&parent.column(index)?)?;
                Ok(Arc::clone(filtered[index].get_or_init(|| column)))
            }
        }
    }

    /// `mask` has a bit for each row.
    pub fn select(&self, mask: BooleanBuffer) -> Selection<'_> {
        let width = match &self.columns {
            Columns::Whole(columns) => columns.len(),
            Columns::Filtered { filtered, .. } => filtered.len(),
        };
        let predicate = FilterBuilder::new(&BooleanArray::new(mask.clone(), None)).build();
        let rows = predicate.count();
        let columns = Columns::Filtered { parent: self, predicate, filtered: vec![OnceCell::new(); width] };
        Selection { mask, batch: Batch { rows, columns } }
    }

    pub fn select_all(&self) -> Selection<'_> {
        self.select(BooleanBuffer::new_set(self.rows))
    }
}

/// A selection is some of the rows of a batch, which is called its parent.
pub struct Selection<'a> {
    mask: BooleanBuffer,
    batch: Batch<'a>,
}

impl Selection<'_> {
    pub fn rows(&self) -> usize {
        self.batch.rows
    }

    pub fn mask(&self) -> &BooleanBuffer {
        &self.mask
    }

    pub fn is_whole(&self) -> bool {
        self.rows() == self.mask.len()
    }

    /// Gives values for the selected rows only. A failure names its rows as the parent numbers them.
    pub fn evaluate(&self, step: &Step) -> Result<Vector, Failure> {
        step.evaluate(&self.batch).map_err(|failure| match failure {
            Failure::Rows(failed) => {
                let numbers: Vec<usize> = self.mask.set_indices().collect();
                Failure::Rows(failed.into_iter().map(|(row, reason)| (numbers[row], reason)).collect())
            }
            Failure::Batch(_) => failure,
        })
    }

    /// Moves a bit for each selected row to that row's place in the parent. The other rows get no bit set.
    pub fn scatter_bits(&self, bits: BooleanBuffer) -> BooleanBuffer {
        if self.is_whole() {
            return bits;
        }
        mark(self.mask.set_indices().zip(&bits).filter_map(|(row, bit)| bit.then_some(row)), self.mask.len())
    }

    /// Moves a value for each selected row to that row's place in the parent. The other rows' values mean nothing.
    pub fn scatter(&self, values: Vector) -> Result<Vector, Failure> {
        if values.is_scalar || self.is_whole() {
            return Ok(values);
        }
        let mut indices = vec![0; self.mask.len()];
        for (index, row) in self.mask.set_indices().enumerate() {
            indices[row] = index as u64;
        }
        let indices = UInt64Array::new(indices.into(), Some(NullBuffer::new(self.mask.clone())));
        Ok(take(&values.array, &indices, None)?.into())
    }
}

/// Gives a mask of `rows` bits, in which those of the `marked` rows are set.
pub fn mark(marked: impl Iterator<Item = usize>, rows: usize) -> BooleanBuffer {
    let mut mask = BooleanBufferBuilder::new(rows);
    mask.append_n(rows, false);
    for row in marked {
        mask.set_bit(row, true);
    }
    mask.finish()
}

/// A merger joins the values of selections that share no row. A row that is in none of them is null.
pub struct Merger {
    pieces: Vec<ArrayRef>,
    /// Each row has the number of its piece and its index in that piece.
    places: Vec<(usize, usize)>,
}

impl Merger {
    pub fn new(kind: ColumnType, rows: usize) -> Self {
        Self { pieces: vec![new_null_array(&kind.arrow_type(), 1)], places: vec![(0, 0); rows] }
    }

    pub fn add(&mut self, selection: &Selection<'_>, values: Vector) {
        let piece = self.pieces.len();
        let stride = values.stride();
        for (index, row) in selection.mask.set_indices().enumerate() {
            self.places[row] = (piece, index * stride);
        }
        self.pieces.push(values.array);
    }

    pub fn finish(self) -> Result<ArrayRef, Failure> {
        let pieces: Vec<_> = self.pieces.iter().map(AsRef::as_ref).collect();
        Ok(interleave(&pieces, &self.places)?)
    }
}
