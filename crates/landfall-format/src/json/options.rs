//! The keys of `type = "json"`.

use std::{path::PathBuf, sync::Arc};

use landfall_core::{
    Error, FileLayout, Limits, Result,
    options::{AtKey, ConfigResult, Text, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    common::{self, CommonPath},
    hint,
    path::{Path, Step},
    walker::COMMON_PATHS_MAX,
};
use crate::{
    envelope::{self, CommonKey, CommonNames, Notation},
    input::Context,
    memory::Memory,
    text::{TextOptions, TextSettings},
};

/// The keys of JSON.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct JsonSettings {
    mode: Option<String>,
    record_path: Option<Text>,
    common_paths: Option<CommonKey>,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

impl JsonSettings {
    pub(crate) fn has_record_path(&self) -> bool {
        self.record_path.is_some()
    }
}

/// The keys as they are set, or as they apply to one file.
#[derive(Clone, Debug)]
pub(super) struct Options {
    /// Whether each line is a document. Unset, it is detected.
    pub(super) is_by_line: Option<bool>,
    pub(super) record_path: Path,
    /// The user has chosen the records, if only as the root.
    pub(super) sets_record_path: bool,
    pub(super) common_paths: Vec<CommonPath>,
    pub(super) common_names: Arc<CommonNames>,
    /// All the values around the records are columns, if there is a path to the records.
    pub(super) keeps_around: bool,
    /// Under `auto`, a path may be meant for another format. Only a file that is JSON then fails.
    pub(super) misfit: Option<Error>,
    pub(super) text: Arc<TextOptions>,
    pub(super) limits: Limits,
    pub(super) spool_dir: PathBuf,
}

impl Options {
    pub(super) fn resolve(settings: JsonSettings, context: &Context) -> ConfigResult<Self> {
        let entries = settings.common_paths.as_ref().map(CommonKey::entries).transpose();
        let entries = entries.at("common_paths")?;
        let (keeps_around, common) = entries.unwrap_or((settings.record_path.is_none(), Vec::new()));
        let mut written = settings.record_path.iter().map(|text| &text.0).chain(common.iter().map(|(_, path)| path));
        let is_for_json = context.is_forced || written.any(|text| text.starts_with('$'));
        let ((record_path, common), misfit) = match parse_paths(&settings, &common, keeps_around) {
            Ok(paths) => (paths, None),
            Err(error) if is_for_json => return Err(error),
            Err(error) => {
                (Default::default(), Some(Error::file(format!("this is JSON, but {}", error.under("format")))))
            }
        };
        Ok(Self {
            is_by_line: settings.mode.filter(|mode| mode != "auto").map(|mode| mode == "rows"),
            sets_record_path: settings.record_path.is_some(),
            common_paths: common.iter().map(|(_, path)| CommonPath::new(path, &record_path)).collect(),
            common_names: Arc::new(CommonNames::new(
                common.iter().map(|(given, path)| common::name(given.clone(), path)).collect(),
            )),
            keeps_around,
            record_path,
            misfit,
            text: Arc::new(TextOptions::resolve(settings.text, &context.control_lines)?),
            limits: context.limits,
            spool_dir: context.spool_dir.clone(),
        })
    }

    /// Gives these options with the names that the feed has for its common values.
    pub(super) fn in_feed(self: &Arc<Self>, memory: &Memory) -> Arc<Self> {
        if self.common_paths.is_empty() {
            return Arc::clone(self);
        }
        Arc::new(Self {
            common_names: Arc::new(self.common_names.in_feed(Notation::Json, memory)),
            ..Self::clone(self)
        })
    }

    /// The layout to remember for a file that is read at `record_path`.
    pub(super) fn keyed_layout(&self, memory: &Memory) -> FileLayout {
        let path = &self.record_path;
        let mut layout = envelope::keyed_layout(Notation::Json, path.signature(), &path.to_string(), memory);
        self.common_names.note_in(&mut layout);
        layout
    }

    /// Whether all the values around the records are columns.
    pub(super) fn has_around(&self) -> bool {
        self.keeps_around && !self.record_path.steps.is_empty()
    }

    /// Whether a first pass must gather values for the records.
    pub(super) fn has_common(&self) -> bool {
        self.has_around() || !self.common_paths.is_empty()
    }

    /// Says that `record_path` matches nothing in the document that begins with `start`, and what might.
    pub(super) fn no_match(&self, start: &[u8]) -> String {
        let hint = hint::longest_list(start).map(|(path, _)| format!("; there are objects at {path}"));
        format!("format.record_path {} matches nothing{}", self.record_path, hint.unwrap_or_default())
    }

    /// The format's own keys, as they apply to one file.
    pub(super) fn in_effect(&self, mode: &str) -> Map<String, Value> {
        let common = self.common_paths.iter().map(|common| common.path.to_string());
        Map::from_iter([
            ("type".to_owned(), "json".into()),
            ("mode".to_owned(), mode.into()),
            ("record_path".to_owned(), self.record_path.to_string().into()),
            ("common_paths".to_owned(), self.common_names.in_effect(common, self.has_around())),
        ])
    }
}

/// A common path, and any name that its column is given.
type Named<P> = (Option<String>, P);

fn parse_paths(
    settings: &JsonSettings,
    common: &[Named<String>],
    has_all: bool,
) -> ConfigResult<(Path, Vec<Named<Path>>)> {
    let records = settings.record_path.as_ref().map_or(Ok(Path::default()), |text| Path::parse(&text.0));
    let records = records.at("record_path")?;
    if has_all && records.steps.iter().any(|step| matches!(step, Step::Index(_))) {
        return Err(invalid("common_paths", "\"*\" needs a record_path without an index; list the paths"));
    }
    let common = parse_common(common, &records).at("common_paths")?;
    Ok((records, common))
}

fn parse_common(written: &[Named<String>], records: &Path) -> Result<Vec<Named<Path>>, String> {
    if written.len() > COMMON_PATHS_MAX {
        return Err(format!("there can be at most {COMMON_PATHS_MAX}; name an object that holds several of them"));
    }
    let mut paths = Vec::new();
    for (name, text) in written {
        let path = Path::parse(text)?;
        if records.steps.is_empty() {
            return Err("nothing is outside the records unless record_path is set".to_owned());
        } else if path.overlaps(records) {
            return Err(format!("{text:?} holds the records or lies within them; name what is beside them"));
        } else if name.is_none() && path.names().next().is_none() {
            return Err(format!("{text:?} gives its column no name; end it with a key"));
        }
        let named = (name.clone(), path);
        if !paths.contains(&named) {
            paths.push(named);
        }
    }
    Ok(paths)
}
