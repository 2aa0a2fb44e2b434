//! The places that a config lets the console look into.

use landfall_core::options::{AtKey, ConfigResult, UnderKey};
use landfall_store::{ConnectionSettings, Locator};

use super::source::SourceSettings;

#[derive(Clone, Debug)]
pub struct Browsable {
    /// The place's table in the config: `sources.NAME` or `connections.NAME`.
    pub key: String,
    address: String,
    pub(crate) connection: Option<String>,
}

impl Browsable {
    pub(super) fn of_connection(name: &str, settings: &ConnectionSettings) -> Option<Self> {
        let address = settings.browse.clone()?;
        Some(Self { key: format!("connections.{name}"), address, connection: Some(name.to_owned()) })
    }

    pub(super) fn of_source(name: &str, settings: &SourceSettings) -> Self {
        Self { key: format!("sources.{name}"), address: settings.url.clone(), connection: settings.connection.clone() }
    }

    /// Checks a connection's `browse`. A source's `url` is checked with the source.
    pub(super) fn check(&self, locator: &Locator) -> ConfigResult<()> {
        locator.locate(&self.address, self.connection.as_deref()).map(drop).at("browse").under(&self.key)
    }

    /// Gives the settings of a source that takes every file there.
    pub(crate) fn source_settings(&self) -> SourceSettings {
        SourceSettings::at_url(self.address.clone(), self.connection.clone())
    }
}
