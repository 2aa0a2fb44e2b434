//! Spelling digests, and taking paths apart.

pub(crate) fn hex(digest: u128) -> String {
    format!("{digest:032x}")
}

/// Returns the folder, with its closing `/` unless it is the root, and the name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
