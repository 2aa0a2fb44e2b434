//! Reads file names: finds the extension under those of wrappers, and chooses the members of an archive that are data.

use landfall_core::{Error, Patterns, Result, excerpt};

const COMPRESSION_EXTENSIONS: &[&str] = &["gz", "gzip", "bz2", "bzip2", "zst", "zstd", "xz"];
pub(super) const OPENPGP_EXTENSIONS: &[&str] = &["pgp", "gpg", "asc"];
pub(super) const TAR_EXTENSIONS: &[&str] = &["tar", "tgz", "tbz", "tbz2", "txz", "tzst"];
const ZIP_EXTENSIONS: &[&str] = &["zip", "zipx"];
/// `xls` is not among these, since many programs give it to text so that Excel opens it.
const BINARY_EXTENSIONS: &[&str] = &["parquet", "avro", "pdf", "xlsx", "xlsm", "xlsb", "ods"];

/// A path goes into each of its member's rows.
const PATH_BYTES_MAX: usize = 4096;

/// Tells whether `extension`, in any case and without its dot, is that of a wrapper.
fn is_wrapper_extension(extension: &str) -> bool {
    let all = [COMPRESSION_EXTENSIONS, OPENPGP_EXTENSIONS, TAR_EXTENSIONS, ZIP_EXTENSIONS];
    all.into_iter().any(|known| is_among(known, extension))
}

fn is_among(known: &[&str], extension: &str) -> bool {
    known.iter().any(|other| other.eq_ignore_ascii_case(extension))
}

/// Returns the extensions of `path`, from the last to the first.
fn extensions(path: &str) -> impl Iterator<Item = &str> {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.split_once('.').into_iter().flat_map(|(_, extensions)| extensions.rsplit('.'))
}

/// Returns the extension of `path`, less those of wrappers.
pub fn own_extension(path: &str) -> Option<&str> {
    extensions(path).find(|extension| !is_wrapper_extension(extension))
}

/// Returns the [`own_extension`] of `path`, in lower case.
pub(super) fn inner_extension(path: &str) -> String {
    own_extension(path).unwrap_or("").to_ascii_lowercase()
}

/// Returns the extension by which `path` promises something other than text. Browsers and servers take compression off
/// a `.csv.gz` and leave the name, so a wrapper counts only if the name does not say what is in it.
pub(super) fn binary_extension(path: &str, is_unwrapped: bool) -> Option<String> {
    let inner = inner_extension(path);
    if is_among(BINARY_EXTENSIONS, &inner) {
        return Some(inner);
    }
    (inner.is_empty() && !is_unwrapped && is_named_as_archive(path))
        .then(|| extensions(path).next())?
        .map(str::to_ascii_lowercase)
}

/// Returns a file's name less the extensions of its wrappers.
pub fn without_wrappers(mut name: &str) -> &str {
    while let Some((inner, extension)) = name.rsplit_once('.')
        && !inner.is_empty()
        && is_wrapper_extension(extension)
    {
        name = inner;
    }
    name
}

/// Returns a file's name less its own extension and those of its wrappers.
pub fn stem(name: &str) -> &str {
    let name = without_wrappers(name);
    name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(name, |(stem, _)| stem)
}

/// Tells whether one of `known` is among the extensions of wrappers that `path` ends in.
pub(super) fn is_named_as(known: &[&str], path: &str) -> bool {
    extensions(path).take_while(|extension| is_wrapper_extension(extension)).any(|extension| is_among(known, extension))
}

pub(super) fn is_named_as_archive(path: &str) -> bool {
    is_named_as(TAR_EXTENSIONS, path) || is_named_as(ZIP_EXTENSIONS, path)
}

/// Tells whether a member is one that programs leave beside the data: a hidden file, a lock, or a marker such as
/// `_SUCCESS`.
pub(super) fn is_auxiliary(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with(['.', '~']) || name == "__MACOSX") || extensions(path).next().is_none()
}

/// Returns a member's name as it is matched and shown. It is only ever text, never a path on disk.
pub(super) fn tidy(stored: &str) -> Result<String> {
    if stored.len() > PATH_BYTES_MAX {
        let start = excerpt(stored.as_bytes());
        return Err(Error::file(format!("the name of the member {start} is over {PATH_BYTES_MAX} bytes; shorten it")));
    }
    // Some Windows programs store backslashes, and no database takes a NUL.
    let steps: Vec<&str> = stored.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")).collect();
    Ok(steps.join("/").replace('\0', "\u{FFFD}"))
}

/// Chooses the members of an archive, by `format.members` and `scan.exclude`.
#[derive(Debug)]
pub(super) struct Choice {
    /// These are the patterns of `format.members`, as written. With none, every member matches.
    pub(super) patterns: Vec<String>,
    members: Patterns,
    /// These patterns of `scan.exclude` are tried on the name of each folder and file by itself.
    excluded: Patterns,
}

impl Choice {
    pub(super) fn new(patterns: Vec<String>, excluded: Patterns) -> Result<Self> {
        let members = Patterns::new(&patterns)?;
        Ok(Self { patterns, members, excluded })
    }

    pub(super) fn excludes(&self, path: &str) -> bool {
        // `..` is no hidden folder, though `.*` matches it.
        path.split('/').any(|name| name != ".." && self.excluded.matches(name))
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        self.patterns.is_empty() || self.members.matches(path)
    }
}
