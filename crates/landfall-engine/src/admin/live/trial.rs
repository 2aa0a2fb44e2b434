//! Tries a source's keys on one sample, and writes them out as TOML.

use std::{fs::Permissions, io::Read, os::unix::fs::PermissionsExt, sync::Arc};

use landfall_core::{
    Error, FileVersion, Result,
    options::{from_untrusted_value, from_value, keys_of},
    toml,
};
use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Live;
use crate::{
    config::{RecordSettings, Source, SourceSettings, family},
    inspect::{Extent, Preview, preview_files},
    load::SourceFile,
    support::blocking,
};

const RAW_BYTES: u64 = 16 << 10;

pub enum Sample {
    /// `place` is the `key` of a [`Browsable`](crate::config::Browsable).
    At {
        place: String,
        path: String,
    },
    Upload {
        name: String,
        bytes: Vec<u8>,
    },
}

pub struct TrialRequest {
    pub sample: Sample,
    pub options: Map<String, Value>,
    /// The name, the URL and the sink only go into the TOML. `url` is for an upload, which has no place.
    pub name: Option<String>,
    pub url: Option<String>,
    pub sink: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trial {
    #[serde(flatten)]
    pub preview: Preview,
    /// This is the start of the file after decompression, if it is text.
    pub raw: Option<String>,
    /// The source has this name in `toml`.
    pub name: String,
    /// This config reads such files with these options.
    pub toml: String,
}

impl Live {
    /// Returns the names of the sinks that a source can have.
    pub fn sinks(&self) -> Vec<String> {
        self.engine().shared_config.sink_names.clone()
    }

    pub async fn try_out(&self, TrialRequest { sample, options, name, url, sink }: TrialRequest) -> Result<Trial> {
        let records = record_settings(&options)?;
        let shared_config = self.engine().shared_config.clone();
        let mut upload = None;
        let (mut settings, path) = match sample {
            Sample::At { place, path } => (self.place(&place)?.source_settings(), path),
            Sample::Upload { name, bytes } => {
                let spool_dir = shared_config.spool_dir.clone();
                let (folder, name) = blocking(move || keep_upload(&spool_dir, &name, &bytes)).await??;
                let url = upload.insert(folder).path().to_string_lossy().into_owned();
                (SourceSettings::at_url(url, None), name)
            }
        };
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| self.free_name(&path));
        let connection = settings.connection.clone();
        settings.records = records;
        let source = Arc::new(Source::configured(&name, settings, &shared_config)?);
        source.require_below_root(&path)?;
        let rule = source.why_not(&path, None);
        if let (Some(rule), None) = (&rule, &upload) {
            return Err(Error::setup(format!("{path} cannot be shown: {rule}")));
        }
        let version = source.stat(&path).await?.ok_or_else(|| Error::setup(format!("there is no file {path}")))?;
        let mut preview = preview_files(&source, vec![version.clone()], 1, Extent::TRIAL).await?;
        preview
            .notices
            .extend(rule.map(|rule| format!("No source would load a file that is named like this one: {rule}.")));
        preview.notices.extend(self.has_source(&name).then(|| format!("The config has a source {name} already.")));

        let url = match upload {
            Some(_) => url.filter(|url| !url.is_empty()).unwrap_or_else(|| format!("inbox/{name}")),
            None => source.location(),
        };
        let sink = sink.or_else(|| self.sinks().into_iter().next()).unwrap_or_else(|| "warehouse".to_owned());
        let own = json!({ "url": url, "connection": connection, "include": [pattern_for(&path)?], "sinks": [sink] });
        let toml = source_toml(&name, own.as_object().into_iter().flatten().chain(&options));
        Ok(Trial { preview, raw: blocking(move || raw_start(&source, version)).await?, name, toml })
    }

    /// Returns a name that is taken from the file, and that no source has.
    fn free_name(&self, path: &str) -> String {
        let family = Some(family(path)).filter(|family| !family.is_empty()).unwrap_or_else(|| "files".to_owned());
        let mut name = family.clone();
        let mut number = 1;
        while self.has_source(&name) {
            number += 1;
            name = format!("{family}_{number}");
        }
        name
    }
}

/// Reads a request's options. They cannot name a place, as their type has no key for one, nor a file on the server.
fn record_settings(options: &Map<String, Value>) -> Result<RecordSettings> {
    let options = Value::Object(options.clone());
    from_untrusted_value(&options).map_err(|refusal| match from_value::<RecordSettings>(&options) {
        // A plain mistake within a known key reads as it would in a config.
        Err(mistake) if keys_of::<RecordSettings>().iter().any(|key| mistake.is_within(key)) => mistake.into(),
        _ => Error::from(refusal).context("a preview takes only keys of format and shape"),
    })
}

/// Saves an upload under its own file name, which tells its format. Other users share the spool, so its folder is
/// closed to them.
fn keep_upload(spool_dir: &std::path::Path, name: &str, bytes: &[u8]) -> Result<(tempfile::TempDir, String)> {
    let name = name.rsplit(['/', '\\']).next().filter(|name| !["", ".", ".."].contains(name)).unwrap_or("sample");
    let kept = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(spool_dir)
        .and_then(|folder| std::fs::write(folder.path().join(name), bytes).map(|()| folder));
    Ok((
        kept.map_err(|error| Error::setup(error).context("the sample cannot be kept in runtime.spool_dir"))?,
        name.to_owned(),
    ))
}

/// Reads the start of the file as text. This call blocks, and ignores errors, since the preview reports them.
fn raw_start(source: &Arc<Source>, version: FileVersion) -> Option<String> {
    let mut bytes = Vec::new();
    SourceFile::new(source, version).open_unwrapped().ok()?.take(RAW_BYTES).read_to_end(&mut bytes).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// Makes a pattern from a path, with `*` for its dates and counters.
fn pattern_for(path: &str) -> Result<String> {
    Ok(Regex::new(r"\d{2,}([-_.:T]?\d+)*").map_err(Error::setup)?.replace_all(path, "*").replace("**", "*"))
}

fn source_toml<'a>(name: &str, keys: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let mut text = format!("[sources.{}]\n", toml::key(name));
    for (key, value) in keys {
        let entries = match value {
            Value::Object(table) => {
                Vec::from_iter(table.iter().map(|(name, it)| (format!("{key}.{}", toml::key(name)), it)))
            }
            _ => vec![(key.clone(), value)],
        };
        let set = entries.into_iter().filter(|(_, value)| !value.is_null());
        text.extend(set.map(|(key, value)| format!("{key} = {}\n", toml::value(value))));
    }
    text
}
