//! Parquet and Avro share this module. Both store a few plain kinds of value, and say in a schema what each one means.
//!
//! A value is spelled as text that reads back as the same value, so it can take the same way to a sink as any other.
//! `records` does that for any file, on the parser's thread. `flat` leaves it to the workers if no column is nested,
//! and offers the columns as arrays, so that most rows need no text at all.

mod arrays;
mod calendar;
mod flat;
mod hashes;
mod records;
mod scalar;
mod spelling;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::fmt::Display;

pub(crate) use arrays::stored;
pub(crate) use calendar::{Calendars, SPARK_PREFIX};
pub(crate) use flat::FlatRows;
use landfall_core::Error;
pub(crate) use records::Records;
pub(crate) use scalar::{Frequency, Scalar, Stored, Unit};
pub(crate) use table::{Budget, Field, Table};

pub(crate) fn damaged(format: &str, problem: impl Display) -> Error {
    Error::file(format!("the {format} file is damaged ({problem}); have it sent again"))
}

/// Returns the error for a file that lacks the signature of the format which `type` names.
pub(crate) fn is_not(what: &str, head: &[u8]) -> Error {
    let why = if head.is_empty() { "it is empty" } else { "it does not begin as one" };
    Error::file(format!("this is not {what}: {why}; change format.type, or leave the file out with `exclude`"))
}
