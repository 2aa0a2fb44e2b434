//! The places that a config lets the console look into.

use landfall_core::{Result, options::Section};
use landfall_store::Locator;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize, JsonSchema)]
struct ConnectionKeys {
    browse: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Browsable {
    /// The place's table in the config: `sources.NAME` or `connections.NAME`.
    pub key: String,
    address: String,
    pub(crate) connection: Option<String>,
}

impl Browsable {
    pub(crate) fn all(sources: &[(String, Section)], connections: &mut [(String, Section)]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (name, section) in connections {
            let key = format!("connections.{name}");
            let connection = Some(name.clone());
            all.extend(section.read::<ConnectionKeys>()?.browse.map(|address| Self { key, address, connection }));
        }
        for (name, section) in sources {
            let text = |key| section.get(key).and_then(Value::as_str).map(String::from);
            let key = format!("sources.{name}");
            let connection = text("connection");
            all.extend(text("url").map(|address| Self { key, address, connection }));
        }
        Ok(all)
    }

    pub(crate) fn check(&self, locator: &Locator) -> Result<()> {
        let located = locator.locate(&self.address, self.connection.as_deref());
        located.map(drop).map_err(|error| error.context(format_args!("{}.browse", self.key)))
    }

    /// The keys of a source that takes every file there.
    pub(crate) fn source_keys(&self) -> Map<String, Value> {
        Map::from_iter([
            ("url".into(), self.address.clone().into()),
            ("connection".into(), self.connection.clone().into()),
        ])
    }
}
