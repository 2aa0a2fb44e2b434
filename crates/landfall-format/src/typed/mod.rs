//! Parquet and Avro share this module. Both store a few plain kinds of value, and say in a schema what each one means.
//!
//! A value is spelled as text that reads back as the same value, so it takes the same way to a sink as any other.

mod calendar;
mod records;
mod scalar;
mod spelling;

use std::fmt::Display;

pub(crate) use calendar::{Calendars, SPARK_PREFIX};
use landfall_core::Error;
pub(crate) use records::{Budget, Field, Records};
pub(crate) use scalar::{Frequency, Scalar, Stored, Unit};

pub(crate) fn damaged(format: &str, problem: impl Display) -> Error {
    Error::file(format!("the {format} file is damaged ({problem}); have it sent again"))
}

/// Returns the error for a file that lacks the signature of the format which `type` names.
pub(crate) fn is_not(what: &str, head: &[u8]) -> Error {
    let why = if head.is_empty() { "it is empty" } else { "it does not begin as one" };
    Error::file(format!("this is not {what}: {why}; change format.type, or leave the file out with `exclude`"))
}
