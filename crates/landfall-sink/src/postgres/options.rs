//! The sink's keys. No message here repeats any part of the URL that could be a password.

use landfall_core::{
    Secret,
    options::{AtKey, ConfigResult, Text, invalid},
    without_credentials,
};
use landfall_postgres::Connector;
use schemars::JsonSchema;
use serde::Deserialize;

use super::names::{NAME_BYTES_MAX, Schemas};

/// The keys of `type = "postgres"`.
#[derive(Deserialize, JsonSchema)]
pub struct PostgresSettings {
    url: Secret,
    schema: Option<Text>,
    meta_schema: Option<Text>,
    ddl: Option<bool>,
}

pub struct Options {
    pub location: String,
    pub connect: Connector,
    schema: Option<String>,
    meta_schema: Option<String>,
    /// Whether the sink may make and alter things in the database.
    pub ddl: bool,
}

impl Options {
    pub fn resolve(settings: PostgresSettings) -> ConfigResult<Self> {
        let PostgresSettings { url, schema, meta_schema, ddl } = settings;
        let connect = Connector::parse(url.expose()).at("url")?;
        let schema = schema.map(|Text(name)| name);
        let meta_schema = meta_schema.map(|Text(name)| name);
        let mut location = without_credentials(url.expose());
        for (key, name) in [("schema", &schema), ("meta_schema", &meta_schema)] {
            let Some(name) = name else { continue };
            if name.is_empty() || name.len() > NAME_BYTES_MAX || name.contains('\0') {
                return Err(invalid(key, "the name of a schema has 1 to 63 bytes"));
            }
            location += &format!(", {key} {name}");
        }
        Ok(Self { location, connect, schema, meta_schema, ddl: ddl.unwrap_or(true) })
    }

    /// Gives the options of a sink in the same database, with all its tables in `schema`.
    pub fn in_schema(&self, schema: String) -> Self {
        let location = format!("{}, in its scratch schema {schema}", self.location);
        Self { location, connect: self.connect.clone(), schema: Some(schema), meta_schema: None, ddl: self.ddl }
    }

    /// The schemas, unless only the server can tell them.
    pub fn named_schemas(&self) -> Option<Schemas> {
        self.schema.clone().map(|data| self.schemas_around(data))
    }

    pub fn schemas_around(&self, data: String) -> Schemas {
        Schemas { meta: self.meta_schema.clone().unwrap_or_else(|| data.clone()), data }
    }

    /// The first schema of a search path that the URL sets, or else the one that every database starts with.
    pub fn likely_schema(&self) -> String {
        let path = self.connect.get_options().and_then(|options| options.rsplit_once("search_path="));
        let first = path.and_then(|(_, path)| path.split([',', ' ']).next());
        let is_plain = |name: &&str| !name.is_empty() && !name.contains(['"', '$', '\\']);
        first.filter(is_plain).unwrap_or("public").to_ascii_lowercase()
    }
}
