//! Defines the tree that is evaluated, and the values that pass between its steps.

use std::{fmt, sync::Arc};

use arrow_array::{Array, ArrayRef, BooleanArray, Datum, UInt32Array, cast::AsArray};
use arrow_buffer::BooleanBuffer;
use arrow_select::take::take;

use crate::{batch::Batch, failure::Failure};

type Evaluate = dyn Fn(&[Step], &Batch<'_>) -> Result<Vector, Failure> + Send + Sync;

#[derive(Clone)]
pub enum Step {
    Column(usize),
    /// The array has one value.
    Literal(ArrayRef),
    Computed {
        operands: Arc<[Step]>,
        evaluate: Arc<Evaluate>,
        size: usize,
    },
}

impl Step {
    /// Makes a step that itself decides for which rows its operands are evaluated.
    pub fn lazy(
        operands: Vec<Self>,
        evaluate: impl Fn(&[Self], &Batch<'_>) -> Result<Vector, Failure> + Send + Sync + 'static,
    ) -> Self {
        let size = operands.iter().map(Self::size).fold(1, usize::saturating_add);
        Self::Computed { operands: operands.into(), evaluate: Arc::new(evaluate), size }
    }

    /// Makes a step that is given the values of all its operands, and the number of rows.
    pub fn eager(
        operands: Vec<Self>,
        apply: impl Fn(&[Vector], usize) -> Result<Vector, Failure> + Send + Sync + 'static,
    ) -> Self {
        Self::lazy(operands, move |operands, batch| apply(&evaluate_all(operands, batch)?, batch.rows()))
    }

    /// Counts the steps in this tree. One that is shared counts once for each use, since each use evaluates it.
    pub fn size(&self) -> usize {
        match self {
            Self::Column(_) | Self::Literal(_) => 1,
            Self::Computed { size, .. } => *size,
        }
    }

    pub fn evaluate(&self, batch: &Batch<'_>) -> Result<Vector, Failure> {
        match self {
            Self::Column(index) => batch.column(*index).map(Vector::from),
            Self::Literal(value) => Ok(Vector { array: Arc::clone(value), is_scalar: true }),
            Self::Computed { operands, evaluate, .. } => evaluate(operands, batch),
        }
    }
}

fn evaluate_all(operands: &[Step], batch: &Batch<'_>) -> Result<Vec<Vector>, Failure> {
    let mut vectors = Vec::with_capacity(operands.len());
    for operand in operands {
        vectors.push(operand.evaluate(batch)?);
    }
    Ok(vectors)
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(index) => f.debug_tuple("Column").field(index).finish(),
            Self::Literal(value) => f.debug_tuple("Literal").field(value).finish(),
            Self::Computed { operands, .. } => f.debug_tuple("Computed").field(operands).finish(),
        }
    }
}

/// A vector holds a step's values for the rows of a batch.
#[derive(Clone)]
pub struct Vector {
    pub array: ArrayRef,
    /// The array has one value, which stands for all rows.
    pub is_scalar: bool,
}

impl Vector {
    /// A row's number times the stride is its index in the array.
    pub fn stride(&self) -> usize {
        usize::from(!self.is_scalar)
    }

    /// Takes `array`, which was made value by value from this vector's, to stand for the same rows.
    pub fn with(&self, array: impl Array + 'static) -> Self {
        Self { array: Arc::new(array), is_scalar: self.is_scalar }
    }

    pub fn into_array(self, rows: usize) -> Result<ArrayRef, Failure> {
        if self.is_scalar { Ok(take(&self.array, &UInt32Array::from_value(0, rows), None)?) } else { Ok(self.array) }
    }

    /// Marks the rows that are not null.
    pub fn present(&self, rows: usize) -> BooleanBuffer {
        match self.array.logical_nulls() {
            Some(nulls) => self.for_each_row(nulls.into_inner(), rows),
            None => BooleanBuffer::new_set(rows),
        }
    }

    /// Marks the rows in which a boolean is `wanted`, and so is not null.
    pub fn rows_with(&self, wanted: bool, rows: usize) -> BooleanBuffer {
        let flags = self.array.as_boolean();
        let found = if wanted { flags.values().clone() } else { !flags.values() };
        match flags.nulls() {
            Some(nulls) => self.for_each_row(&found & nulls.inner(), rows),
            None => self.for_each_row(found, rows),
        }
    }

    fn for_each_row(&self, bits: BooleanBuffer, rows: usize) -> BooleanBuffer {
        if !self.is_scalar {
            bits
        } else if bits.value(0) {
            BooleanBuffer::new_set(rows)
        } else {
            BooleanBuffer::new_unset(rows)
        }
    }
}

impl From<ArrayRef> for Vector {
    fn from(array: ArrayRef) -> Self {
        Self { array, is_scalar: false }
    }
}

impl From<BooleanArray> for Vector {
    fn from(flags: BooleanArray) -> Self {
        Self { array: Arc::new(flags), is_scalar: false }
    }
}

impl Datum for Vector {
    fn get(&self) -> (&dyn Array, bool) {
        (self.array.as_ref(), self.is_scalar)
    }
}
