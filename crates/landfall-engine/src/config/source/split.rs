//! The `split` table of a source, which stands in place of its `sinks`.

use std::{fmt, sync::Arc};

use landfall_core::{
    Secret,
    options::{AtKey, ConfigResult},
};
use landfall_format::{CutSettings, Splitting};
use landfall_sink::FileSink;
use landfall_store::{Locator, Place};
use schemars::JsonSchema;
use serde::Deserialize;

/// A source's `split` table.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SplitSettings {
    to: Secret,
    connection: Option<String>,
    #[serde(default)]
    single_writer: bool,
    #[serde(rename = "..cut")]
    #[schemars(flatten)]
    cut: CutSettings,
}

pub(crate) struct Split {
    pub splitting: Arc<Splitting>,
    pub to: Place,
    pub sink: Arc<FileSink>,
}

impl Split {
    pub(super) fn resolve(settings: SplitSettings, lacks_header: bool, locator: &Locator) -> ConfigResult<Self> {
        let SplitSettings { to, connection, single_writer, cut } = settings;
        let splitting = Arc::new(Splitting::resolve(cut, lacks_header)?);
        let to = locator.folder(to.expose(), connection.as_deref()).at("to")?;
        Ok(Self { splitting, sink: Arc::new(FileSink::new(to.clone(), single_writer)), to })
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} to {}", self.splitting, self.to.url())
    }
}
