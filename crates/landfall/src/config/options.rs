//! The whole config as it is written, and its JSON Schema.

use landfall_console::ConsoleSettings;
use landfall_core::options::{Named, TextList, schema_of};
use landfall_engine::EngineSettings;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::templates;
use crate::logging::LogSettings;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Settings {
    /// The files are included before the rest is read. The key is here for the schema, and to recognise a misspelling.
    #[serde(rename = "include")]
    _include: Option<TextList>,
    /// The templates are merged into their sources before the rest is read.
    #[serde(rename = "templates")]
    #[schemars(skip)]
    _templates: Option<Named<IgnoredAny>>,
    #[serde(default)]
    pub log: LogSettings,
    #[serde(default)]
    pub console: ConsoleSettings,
    #[serde(rename = "..engine")]
    #[schemars(flatten)]
    pub engine: EngineSettings,
}

pub fn schema() -> Value {
    let mut schema = schema_of::<Settings>();
    templates::add_to_schema(&mut schema);
    schema
}
