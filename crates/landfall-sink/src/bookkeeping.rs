//! What every sink's own records have in common.

use landfall_core::{Error, Result};

/// Begins the name of everything that a sink keeps for itself.
pub const PREFIX: &str = "_landfall";

/// The version of the layout of a sink's own records.
pub const FORMAT: i64 = 1;

pub fn check_format(format: i64) -> Result<()> {
    if format > FORMAT {
        return Err(Error::setup(format!("a newer Landfall keeps this sink in format {format}; upgrade this one")));
    }
    Ok(())
}

/// A commit found fewer receipts than its load had seen. Going on would leave a gap, or take a number twice. The
/// next load opens the sink again, and so finds out what became of it.
pub fn went_back(seen: u64) -> Error {
    Error::transient(format!("receipt {seen} is gone: the sink was deleted or restored during this load"))
}
