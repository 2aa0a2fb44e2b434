//! The `split` table of a source, which stands in place of its `sinks`.

use std::{fmt, sync::Arc};

use landfall_core::{Result, Secret, options::Section};
use landfall_format::Splitting;
use landfall_sink::FileSink;
use landfall_store::{Locator, Place};
use schemars::JsonSchema;
use serde::Deserialize;

/// These keys are about rows, or would take parts back.
const OTHER_KEYS: [&str; 5] = ["sinks", "follow", "control", "skip_duplicates", "max_rejects"];

#[derive(Deserialize, JsonSchema)]
struct Keys {
    to: Secret,
    connection: Option<String>,
    #[serde(default)]
    single_writer: bool,
}

pub(crate) struct Split {
    pub splitting: Arc<Splitting>,
    pub to: Place,
    pub sink: Arc<FileSink>,
}

impl Split {
    pub(super) fn from_source(source: &mut Section, locator: &Locator) -> Result<Option<Self>> {
        let mut section = source.child("split")?;
        if !source.has("split") {
            return Ok(None);
        }
        let replaces = source.get("on_change").is_some_and(|choice| choice == "replace").then_some("on_change");
        if let Some(key) = OTHER_KEYS.into_iter().find(|key| source.has(key)).or(replaces) {
            return Err(source.invalid(key, "this is for a source that loads rows, and this one has `split`"));
        }
        let header = source.get("format").and_then(|format| format.get("header"));
        if !section.has("header") && header.is_some_and(|header| *header == false || *header == 0) {
            section.set("header", false.into());
        }
        let splitting = Arc::new(Splitting::from_section(&mut section)?);
        let Keys { to, connection, single_writer } = section.read()?;
        section.finish()?;
        let to = locator.folder(to.expose(), connection.as_deref()).map_err(|error| section.invalid("to", error))?;
        Ok(Some(Self { splitting, sink: Arc::new(FileSink::new(to.clone(), single_writer)), to }))
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} to {}", self.splitting, self.to.url())
    }
}
