//! Cuts a file into smaller files of its own format. Records are copied as they are written, and never typed.
//!
//! Each format that can be split walks its text and tells an [`Outline`] what it meets: records, the containers around
//! them, and whatever else. `parts` puts the containers around each run of records, and `backlog` holds the records
//! back where a part must also have what follows them.

mod backlog;
mod outline;
mod parts;
mod separated;
#[cfg(test)]
mod tests;

use std::num::NonZeroU64;

use landfall_core::{
    Result,
    options::{AtKey, ByteSize, ConfigResult, Text, invalid},
};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use self::{
    outline::{Container, Outline},
    separated::{byte_order_mark, check_transcoded, split_at},
};

/// The number of paths is bounded, because each has a part open, with its buffers.
const PATHS_MAX: usize = 16;

/// The keys of `split` that say how a file is cut.
#[derive(Deserialize, JsonSchema)]
pub struct CutSettings {
    max_records: Option<NonZeroU64>,
    max_size: Option<ByteSize>,
    #[serde(default)]
    paths: Map<String, Value>,
    #[serde(default)]
    common: bool,
    header: Option<bool>,
    separator: Option<Text>,
    separator_regex: Option<Text>,
}

/// How a file is cut.
#[derive(Debug)]
pub struct Splitting {
    records_max: u64,
    bytes_max: u64,
    pub(crate) paths: Vec<Segment>,
    common: bool,
    /// This says whether the file has a header. If it is unset, the header is detected.
    pub(crate) header: Option<bool>,
    pub(crate) separator: Option<Regex>,
}

/// One entry of `paths`.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) path: String,
    pub(crate) suffix: String,
}

impl Splitting {
    /// `lacks_header` says that the source's `format` rules out a header, which `split.header` overrules.
    pub fn resolve(settings: CutSettings, lacks_header: bool) -> ConfigResult<Self> {
        let CutSettings { max_records, max_size, paths, common, header, separator, separator_regex } = settings;
        if paths.len() > PATHS_MAX {
            return Err(invalid("paths", format!("there can be {PATHS_MAX} at most")));
        }
        let mut segments: Vec<Segment> = Vec::new();
        for (path, suffix) in paths {
            let suffix = suffix_for(&path, suffix).at("paths")?;
            if segments.iter().any(|other| other.suffix.eq_ignore_ascii_case(&suffix)) {
                return Err(invalid("paths", format!("two have the suffix {suffix:?}; give each its own")));
            }
            segments.push(Segment { path, suffix });
        }
        let pattern = match (separator, separator_regex) {
            (Some(_), Some(_)) => return Err(invalid("separator", "set this or separator_regex, not both")),
            (Some(Text(text)), None) => Some(("separator", regex::escape(&text))),
            (None, pattern) => pattern.map(|Text(pattern)| ("separator_regex", pattern)),
        };
        let separator = pattern.map(|(key, pattern)| match Regex::new(&pattern) {
            Ok(regex) if regex.is_match(b"") => Err(invalid(key, "it must take at least one character")),
            compiled => compiled.at(key),
        });
        let usual_size = if max_records.is_some() { ByteSize(u64::MAX) } else { ByteSize::mib(128) };
        Ok(Self {
            records_max: max_records.map_or(u64::MAX, NonZeroU64::get),
            bytes_max: max_size.unwrap_or(usual_size).0,
            paths: segments,
            common,
            header: header.or(lacks_header.then_some(false)),
            separator: separator.transpose()?,
        })
    }
}

fn suffix_for(path: &str, written: Value) -> Result<String, String> {
    let is_odd = |letter: char| !letter.is_alphanumeric() && !"_-".contains(letter);
    match Text::deserialize(written).map_err(|_| format!("write it as {{ {path:?} = \"SUFFIX\" }}"))?.0 {
        suffix if suffix.is_empty() => Ok(Vec::from_iter(path.split(is_odd).filter(|word| !word.is_empty())).join("_")),
        suffix if suffix.contains(is_odd) => {
            Err(format!("the suffix {suffix:?} can have only letters, digits, _ and -"))
        }
        suffix => Ok(suffix),
    }
}
