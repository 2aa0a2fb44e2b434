//! How rows travel from a CPU worker to a sink.

use std::any::Any;

use arrow_array::RecordBatch;
use landfall_core::{Error, Result};

/// Turns batches into a table sink's wire form, on a CPU worker.
pub trait Encoder: Send {
    fn push(&mut self, batch: &RecordBatch) -> Result<()>;

    /// Whether the sink can refuse some of these rows, so that their text must be kept until they are written.
    fn may_be_refused(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> Result<Chunk>;
}

/// Encoded rows, in a type that only their sink knows.
pub struct Chunk(Box<dyn Any + Send>);

impl Chunk {
    pub fn new(payload: impl Any + Send) -> Self {
        Self(Box::new(payload))
    }

    pub fn is<T: Any>(&self) -> bool {
        self.0.is::<T>()
    }

    pub fn open<T: Any>(self) -> Result<T> {
        self.0.downcast().map(|payload| *payload).map_err(|_| Error::setup("rows were encoded for another sink"))
    }
}

/// A row that the sink will not take. The other rows of its chunk are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The row's position among all those that were pushed into the chunk's encoder, from 0.
    pub index: usize,
    pub column_name: Option<String>,
    pub reason: String,
}
