//! The tables under `[connections]`.

use std::fmt::Display;

use landfall_core::{
    Error,
    options::{ConfigError, ConfigResult, WrittenKeys, invalid, keys_of, unknown_key},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    cloud::{self, CloudSettings},
    dbfs::DbfsSettings,
    sftp::SftpSettings,
};

/// The one key that a connection of any kind takes.
pub(crate) const BROWSE: &str = "browse";

/// An entry of `connections`. It has the keys of every kind of place, since only an address that uses it tells which
/// kind it is for.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct ConnectionSettings {
    /// The address that the console may look into.
    pub browse: Option<String>,
    #[serde(rename = "..sftp")]
    #[schemars(flatten)]
    pub(crate) sftp: SftpSettings,
    #[serde(rename = "..dbfs")]
    #[schemars(flatten)]
    pub(crate) dbfs: DbfsSettings,
    #[serde(rename = "..cloud")]
    #[schemars(skip)]
    pub(crate) cloud: CloudSettings,
    #[serde(rename = "..written")]
    #[schemars(skip)]
    written: WrittenKeys,
}

impl ConnectionSettings {
    /// Refuses a key that no kind of place has.
    pub(crate) fn check_keys(&self) -> ConfigResult<()> {
        let mut known = keys_of::<Self>();
        let Some(key) = self.written.iter().find(|key| !known.contains(key) && !cloud::is_key(key)) else {
            return Ok(());
        };
        known.extend(cloud::usual_keys());
        Err(unknown_key(key, &known))
    }
}

/// A connection with its name, by which its errors give their keys in full.
pub(crate) struct Connection {
    pub name: String,
    pub settings: ConnectionSettings,
}

impl Connection {
    /// Stands for the connection of an address that names none, so that an error can say which key to set.
    pub fn absent() -> Self {
        Self { name: "NAME".to_owned(), settings: ConnectionSettings::default() }
    }

    /// Refuses the keys that are not those of `Kind`, the settings of one kind of place.
    pub fn require_kind<Kind: DeserializeOwned>(&self) -> Result<(), Error> {
        let mut known = keys_of::<Kind>();
        known.push(BROWSE);
        self.settings.written.allow_only(&known).map_err(|error| self.blame(error))
    }

    pub fn invalid(&self, key: &str, problem: impl Display) -> Error {
        self.blame(invalid(key, problem))
    }

    pub fn blame(&self, error: ConfigError) -> Error {
        error.under(&self.name).under("connections").into()
    }

    #[cfg(test)]
    pub fn with_keys(keys: &serde_json::Value) -> Result<Self, Error> {
        Ok(Self { name: "test".to_owned(), settings: landfall_core::options::from_value(keys)? })
    }
}
