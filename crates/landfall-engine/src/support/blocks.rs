//! What every reading of a file starts from.

use landfall_format::Part;
use landfall_shape::Profile;

/// A block is small enough that it, its cells and its typed columns stay in a core's cache together.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;

/// The profile of a part before any of its rows.
pub(crate) fn blank_profile(part: &Part) -> Profile {
    Profile::with_names(&part.names).with_types(&part.types)
}
