//! Defines the block size and the empty profile, which every reading of a file starts from.

use landfall_format::Part;
use landfall_shape::Profile;

/// A block is small enough that it, its cells and its typed columns stay in a core's cache together.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;

/// Makes the profile of a part whose rows have yet to be read.
pub(crate) fn blank_profile(part: &Part) -> Profile {
    Profile::with_names(&part.names).with_types(&part.types)
}
