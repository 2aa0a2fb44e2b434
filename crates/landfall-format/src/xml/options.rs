//! The keys of `type = "xml"`.

use std::path::PathBuf;

use landfall_core::{
    Error, Limits, Result,
    options::{AtKey, ConfigResult, Text, TextList, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{common, entities::Entities, path::Path, tree::ParseContext};
use crate::{
    envelope::{CommonKey, CommonNames},
    input::Context,
    text::{TextOptions, TextSettings},
};

/// The keys of XML.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct XmlSettings {
    mode: Option<String>,
    record_path: Option<Text>,
    common_paths: Option<CommonKey>,
    arrays: Option<TextList>,
    #[serde(rename = "..text")]
    #[schemars(flatten)]
    text: TextSettings,
}

#[derive(Debug)]
pub(super) struct Options {
    /// Whether each line is a document. Unset, it is detected.
    pub(super) is_by_line: Option<bool>,
    pub(super) record_path: Option<Path>,
    pub(super) common_paths: Vec<Path>,
    pub(super) common_names: CommonNames,
    /// All the values around the records are wanted as columns.
    pub(super) keeps_around: bool,
    /// `common_paths` says so in its own words.
    pub(super) asks_for_around: bool,
    pub(super) arrays: Vec<Path>,
    /// Under `auto`, a path may be meant for another format. Only a file that is XML then fails.
    pub(super) misfit: Option<Error>,
    pub(super) text: TextOptions,
    pub(super) limits: Limits,
    pub(super) spool_dir: PathBuf,
}

impl Options {
    pub(super) fn resolve(settings: XmlSettings, context: &Context) -> ConfigResult<Self> {
        let entries = settings.common_paths.as_ref().map(CommonKey::entries).transpose();
        let entries = entries.at("common_paths")?;
        let asks_for_none = matches!(&entries, Some((false, paths)) if paths.is_empty());
        let (asks_for_around, common) = entries.unwrap_or_default();
        let keeps_around = asks_for_around || settings.record_path.is_none() && !asks_for_none;
        let mut misfit = None;
        let mut check = |key: &str, text: &str, parsed: Result<Path, String>| {
            match parsed.at(key) {
                Ok(path) => return Ok(Some(path)),
                Err(error) if context.is_forced || key == "arrays" || text.starts_with('/') => return Err(error),
                Err(error) => misfit = Some(Error::file(format!("this is XML, but {}", error.under("format")))),
            }
            Ok(None)
        };
        let record_path = settings.record_path.map(|Text(text)| check("record_path", &text, Path::parse(&text)));
        let record_path = record_path.transpose()?.flatten();
        let mut common_paths = Vec::new();
        let mut names = Vec::new();
        for (_, (name, text)) in common.iter().enumerate().filter(|(index, entry)| !common[..*index].contains(entry)) {
            if let Some(path) = check("common_paths", text, parse_common(text, name.is_some()))? {
                names.push(common::name(name.clone(), &path));
                common_paths.push(path);
            }
        }
        let mut arrays = Vec::new();
        for text in settings.arrays.unwrap_or_default().0 {
            arrays.extend(check("arrays", &text, Path::parse(&text))?);
        }
        if asks_for_around && record_path.as_ref().is_some_and(|path| path.plain_names().is_none()) {
            let problem = "\"*\" needs a record_path that names each element from the root, such as \"/orders/order\"";
            return Err(invalid("common_paths", problem));
        }
        Ok(Self {
            is_by_line: settings.mode.filter(|mode| mode != "auto").map(|mode| mode == "rows"),
            record_path,
            common_paths,
            common_names: CommonNames::new(names),
            keeps_around,
            asks_for_around,
            arrays,
            misfit,
            text: TextOptions::resolve(settings.text, &context.control_lines)?,
            limits: context.limits,
            spool_dir: context.spool_dir.clone(),
        })
    }

    pub(super) fn parse_context<'a>(&'a self, ancestors: &'a [String], entities: &'a Entities) -> ParseContext<'a> {
        ParseContext { ancestors, entities, arrays: &self.arrays, limits: &self.limits, keeps_space: false }
    }
}

fn parse_common(written: &str, is_named: bool) -> Result<Path, String> {
    let path = Path::parse_with_attribute(written)?;
    if !is_named && path.last_names().next().flatten().is_none() {
        return Err(format!("{written:?} gives its column no name; end it with that of an element or an attribute"));
    }
    Ok(path)
}
