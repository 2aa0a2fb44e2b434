//! Defines how a step reports a failure, and how the failure is worded.

use arrow_schema::ArrowError;
use landfall_core::ColumnType;

pub fn overflow(kind: ColumnType) -> String {
    format!("overflow: the result does not fit {kind}")
}

#[derive(Debug)]
pub enum Failure {
    /// These are all the rows for which one step failed, in order and with their reasons. There is at least one.
    Rows(Vec<(usize, String)>),
    /// Arrow's kernels fail a whole batch, and do not say which row was the cause.
    Batch(String),
}

impl Failure {
    /// Fails if there is any row in `failed`.
    pub fn check(failed: Vec<(usize, String)>) -> Result<(), Self> {
        if failed.is_empty() { Ok(()) } else { Err(Self::Rows(failed)) }
    }

    /// Gives the reason of the first row that failed.
    pub fn into_reason(self) -> String {
        match self {
            Self::Rows(mut failed) => failed.swap_remove(0).1,
            Self::Batch(reason) => reason,
        }
    }
}

/// The reason is the error's first line, without the `Compute error: ` that Arrow puts before it.
impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        let message = error.to_string();
        let line = message.lines().next().unwrap_or(&message);
        Self::Batch(line.rsplit("error: ").next().unwrap_or(line).chars().take(200).collect())
    }
}
