//! Words the reasons for which a whole workbook is refused.

use std::fmt::Display;

use landfall_core::{Error, Limits, Result};

/// How many bytes `limits.expansion` lets a workbook grow to.
#[derive(Clone, Copy)]
pub(super) struct Allowance(pub(super) u64);

impl Allowance {
    pub(super) fn new(file_bytes: u64, limits: &Limits) -> Self {
        Self(file_bytes.saturating_mul(limits.expansion).max(Limits::EXPANSION_FREE_BYTES))
    }

    pub(super) fn check(self, bytes: u64) -> Result<()> {
        if bytes > self.0 { Err(too_large()) } else { Ok(()) }
    }
}

pub(super) fn too_large() -> Error {
    Error::file("the workbook expands to too many times the file's size; if that is intended, raise limits.expansion")
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::file(format!("the workbook is damaged or cut short ({cause}); have the file sent again"))
}

pub(super) fn encrypted() -> Error {
    Error::file("the workbook is encrypted, which Landfall cannot undo; have it saved without a password")
}

pub(super) fn not_a_workbook(what: &str) -> Error {
    Error::file(format!("this is {what} but not a workbook; leave it out with `exclude`"))
}
