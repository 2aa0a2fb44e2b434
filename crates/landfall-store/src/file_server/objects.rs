//! A file server's names, answers and failures, in the types of an object store.

use chrono::{DateTime, Utc};
use landfall_core::Error;
use object_store::{
    ListResult, ObjectMeta, PutResult, Result,
    path::{Path, PathPart},
};

/// Wraps an error of ours, which comes out of [`crate::Place::explain`] as it went in.
pub fn failed(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "remote", source: Box::new(error) }
}

pub fn missing(path: &Path) -> object_store::Error {
    let source = Error::setup(format!("/{path} does not exist")).hint("check its spelling and letter case");
    object_store::Error::NotFound { path: path.to_string(), source: Box::new(source) }
}

pub fn occupied(path: &Path) -> object_store::Error {
    let source = Error::file(format!("/{path} already exists"));
    object_store::Error::AlreadyExists { path: path.to_string(), source: Box::new(source) }
}

pub fn changed(path: &Path) -> object_store::Error {
    let source = Error::transient(format!("/{path} changed while it was read"));
    object_store::Error::Precondition { path: path.to_string(), source: Box::new(source) }
}

/// Gives `None` in place of `NotFound`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Returns the server's name for an object.
pub fn absolute(path: &Path) -> String {
    format!("/{path}")
}

/// Returns the path of a folder's entry, unless no object can have such a name.
pub fn entry_path(folder: &Path, name: &str) -> Option<Path> {
    let part = if name.is_empty() { None } else { PathPart::parse(name).ok() };
    if part.is_none() {
        tracing::warn!("{name:?} in /{folder} is left out, as its name has a control character; rename it");
    }
    Some(folder.clone().join(part?))
}

/// These servers keep no tag for a version, so its size and time stand for one.
pub fn meta(location: Path, size: u64, modified_ms: i64) -> ObjectMeta {
    let last_modified = DateTime::<Utc>::from_timestamp_millis(modified_ms).unwrap_or_default();
    ObjectMeta { location, last_modified, size, e_tag: Some(format!("{modified_ms:x}-{size:x}")), version: None }
}

pub fn stored(meta: ObjectMeta) -> PutResult {
    PutResult { e_tag: meta.e_tag, version: None, extensions: Default::default() }
}

pub fn listing(common_prefixes: Vec<Path>, objects: Vec<ObjectMeta>) -> ListResult {
    ListResult { common_prefixes, objects, extensions: Default::default() }
}
