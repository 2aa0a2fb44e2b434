//! Words the reasons for which a whole workbook is refused.

use std::{fmt::Display, sync::Arc};

use landfall_core::{Error, Limits, Result};

use crate::memory_budget::Share;

/// What one workbook may cost.
#[derive(Clone)]
pub(super) struct Allowance {
    /// `limits.expansion` lets it grow to this many bytes.
    pub(super) expanded_bytes: u64,
    pub(super) memory: Arc<Share>,
}

impl Allowance {
    pub(super) fn new(file_bytes: u64, limits: &Limits, memory: Share) -> Self {
        let expanded_bytes = file_bytes.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES);
        Self { expanded_bytes, memory: Arc::new(memory) }
    }

    pub(super) fn check(&self, bytes: u64) -> Result<()> {
        if bytes > self.expanded_bytes { Err(too_large()) } else { Ok(()) }
    }

    /// Checks that `bytes` may be held in memory, which can mean waiting for another workbook.
    pub(super) fn hold(&self, bytes: u64) -> Result<()> {
        if self.memory.hold(bytes) {
            return Ok(());
        }
        let advice = "have it saved as CSV, or raise runtime.memory";
        Err(Error::file(format!("reading the workbook would take over {} of memory; {advice}", self.memory.most())))
    }
}

pub(super) fn too_large() -> Error {
    Error::file("the workbook expands to too many times the file's size; if that is intended, raise limits.expansion")
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::file(format!("the workbook is damaged or cut short ({cause}); have the file sent again"))
}

/// Words an error of the XML parser. One of the reader under it passes as it is.
pub(super) fn from_xml(error: quick_xml::Error) -> Error {
    match error {
        quick_xml::Error::Io(error) => {
            Arc::into_inner(error).map_or_else(|| damaged("a read failed"), Error::from_read)
        }
        other => damaged(other),
    }
}

pub(super) fn encrypted() -> Error {
    Error::file("the workbook is encrypted, which Landfall cannot undo; have it saved without a password")
}

pub(super) fn not_a_workbook(what: &str) -> Error {
    Error::file(format!("this is {what} but not a workbook; leave it out with `exclude`"))
}
