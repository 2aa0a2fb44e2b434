//! From an address in the config to a place.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use landfall_core::{
    Error, Result,
    options::{ConfigResult, UnderKey},
};

use crate::{
    Place, Target,
    address::{Address, Origin, split_local, split_remote},
    cloud,
    connection::{Connection, ConnectionSettings},
    dbfs::DbfsStore,
    remote::{Kind, Remote, Server},
    sftp::SftpStore,
};

/// By origin and connection, so that places share their network connections and can rename between each other.
type Servers = HashMap<(Origin, Option<String>), Arc<Server>>;

/// What gives an address its meaning: the folder where relative paths start, and the config's connections.
#[derive(Clone)]
pub struct Locator {
    base: PathBuf,
    spool_dir: PathBuf,
    connections: Arc<[Arc<Connection>]>,
    servers: Arc<Mutex<Servers>>,
}

impl Locator {
    /// `connections` are the tables under `[connections]`. A key that no kind of place has is refused here, and one
    /// of another kind when an address uses the connection.
    pub fn new(base: &Path, connections: Vec<(String, ConnectionSettings)>) -> ConfigResult<Self> {
        for (name, settings) in &connections {
            settings.check_keys().under(name).under("connections")?;
        }
        Ok(Self {
            base: base.to_owned(),
            spool_dir: std::env::temp_dir(),
            connections: connections
                .into_iter()
                .map(|(name, settings)| Arc::new(Connection { name, settings }))
                .collect(),
            servers: Arc::default(),
        })
    }

    #[must_use]
    pub fn with_spool_dir(self, spool_dir: PathBuf) -> Self {
        Self { spool_dir, ..self }
    }

    /// The local folder for what waits on its way to a place.
    pub fn spool_dir(&self) -> &Path {
        &self.spool_dir
    }

    pub fn base(&self) -> &Path {
        &self.base
    }

    /// The files of credentials that the connections and the environment name.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let named = self.connections.iter().flat_map(|connection| connection.settings.cloud.files(&self.base));
        named.chain(cloud::environment_files()).collect()
    }

    /// The folder at `address`. It touches no network.
    pub fn folder(&self, address: &str, connection: Option<&str>) -> Result<Place> {
        let found = self.connection(connection)?;
        Ok(match Address::parse(address, &self.base)? {
            Address::Local(path) => Place::local(path),
            Address::Remote(origin, path) => Remote::new(self.server(origin, connection, &found)?, &path).into(),
        })
    }

    /// Like [`Locator::folder`], for an address that may also name one file or hold wildcards.
    pub fn locate(&self, address: &str, connection: Option<&str>) -> Result<(Place, Target)> {
        let found = self.connection(connection)?;
        Ok(match Address::parse(address, &self.base)? {
            Address::Local(path) => {
                let (root, target) = split_local(&path);
                (Place::local(root.to_owned()), target)
            }
            Address::Remote(origin, path) => {
                let (root, target) = split_remote(&path);
                (Remote::new(self.server(origin, connection, &found)?, root).into(), target)
            }
        })
    }

    fn connection(&self, name: Option<&str>) -> Result<Arc<Connection>> {
        let Some(name) = name else { return Ok(Arc::new(Connection::absent())) };
        self.connections.iter().find(|known| known.name == name).cloned().ok_or_else(|| {
            let names = self.connections.iter().map(|known| &known.name);
            Error::setup(match names.min_by_key(|known| strsim::damerau_levenshtein(known, name)) {
                Some(nearest) => format!("there is no connection `{name}`; the nearest is `{nearest}`"),
                None => format!(
                    "there is no connection `{name}`; add [connections.{name}] to the config, \
                     or set LANDFALL__CONNECTIONS__{}__KEY for each of its keys",
                    name.to_uppercase()
                ),
            })
        })
    }

    fn server(&self, origin: Origin, name: Option<&str>, connection: &Connection) -> Result<Arc<Server>> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (origin.clone(), name.map(str::to_owned));
        if let Some(server) = servers.get(&key) {
            return Ok(server.clone());
        }
        let server = Arc::new(self.build(origin, connection)?);
        servers.insert(key, server.clone());
        Ok(server)
    }

    fn build(&self, origin: Origin, connection: &Connection) -> Result<Server> {
        match origin.kind {
            Kind::S3 => cloud::s3(origin, connection),
            Kind::Gcs => cloud::gcs(origin, connection, &self.base),
            Kind::Azure => cloud::azure(origin, connection),
            Kind::Sftp => {
                let url = origin.url.parse().map_err(|why| Error::setup(format!("{}: {why}", origin.url)))?;
                Ok(Server::with_folders(origin, SftpStore::new(&url, connection, &self.base)?))
            }
            Kind::Dbfs => Ok(Server::with_folders(origin, DbfsStore::new(connection)?)),
        }
    }
}

// The connections hold secrets.
impl fmt::Debug for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locator").field("base", &self.base).finish_non_exhaustive()
    }
}
