//! The `[state]` section.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use landfall_core::{
    Secret,
    options::{AtKey, ConfigResult, Period, invalid},
    without_credentials,
};
use landfall_postgres::Connector;
use schemars::JsonSchema;
use serde::Deserialize;

use super::migrations::Migrations;
use crate::sql::Dialect;

/// The `[state]` section.
#[derive(Default, Deserialize, JsonSchema)]
pub struct StateSettings {
    url: Option<Secret>,
    lease: Option<Period>,
    retention: Option<Period>,
}

/// Where the ledger is kept.
#[derive(Clone, Debug)]
pub struct State {
    pub(super) home: Home,
    pub(super) lease: Duration,
    pub(super) retention: Duration,
    pub(super) migrations: Migrations,
}

#[derive(Clone, Debug)]
pub(super) enum Home {
    Memory,
    File(PathBuf),
    Postgres { connector: Arc<Connector>, location: String },
}

impl Home {
    pub fn dialect(&self) -> Dialect {
        if matches!(self, Self::Postgres { .. }) { Dialect::Postgres } else { Dialect::Sqlite }
    }
}

impl State {
    const DEFAULT_LEASE: Duration = Duration::from_secs(30);
    const DEFAULT_RETENTION: Duration = Duration::from_secs(90 * 24 * 3600);

    pub fn resolve(settings: StateSettings, base: &Path) -> ConfigResult<Self> {
        let url = settings.url.unwrap_or_else(|| Secret::new("sqlite://landfall.db"));
        let home = match url.expose().split_once("://") {
            Some(("sqlite", file)) if !file.is_empty() => Home::File(base.join(file)),
            Some(("postgres" | "postgresql", _)) => {
                let connector = Connector::parse(url.expose()).at("url")?;
                Home::Postgres { connector: Arc::new(connector), location: without_credentials(url.expose()) }
            }
            _ => return Err(invalid("url", "must be sqlite://FILE or postgres://USER@HOST/DATABASE")),
        };
        let lease = settings.lease.map_or(Self::DEFAULT_LEASE, |lease| lease.0);
        if lease < Duration::from_secs(1) {
            return Err(invalid("lease", "must be at least a second"));
        }
        let retention = settings.retention.map_or(Self::DEFAULT_RETENTION, |retention| retention.0);
        Ok(Self { retention, ..Self::new(home, lease) })
    }

    /// A ledger that lasts as long as the process.
    pub fn in_memory() -> Self {
        Self::new(Home::Memory, Self::DEFAULT_LEASE)
    }

    fn new(home: Home, lease: Duration) -> Self {
        Self { migrations: Migrations::built_in(home.dialect()), home, lease, retention: Self::DEFAULT_RETENTION }
    }

    pub fn local_path(&self) -> Option<&Path> {
        if let Home::File(path) = &self.home { Some(path) } else { None }
    }

    /// Gives the ledger's address, with no credentials.
    pub fn location(&self) -> String {
        match &self.home {
            Home::Memory => "memory".to_owned(),
            Home::File(path) => path.display().to_string(),
            Home::Postgres { location, .. } => location.clone(),
        }
    }
}
