//! From an address in the config to a place.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use landfall_core::{
    Error, Result,
    options::{Section, unknown_key},
};

use crate::{
    Place, Target,
    address::{Address, Origin, split_local, split_remote},
    cloud,
    dbfs::DbfsStore,
    remote::{Kind, Remote, Server},
    sftp::SftpStore,
};

/// The keys of SFTP and DBFS connections, to judge a connection that no address uses.
const SERVER_KEYS: [&str; 8] =
    ["password", "private_key", "passphrase", "known_hosts", "host_key", "host", "token", "timeout"];

/// By origin and connection, so that places share their network connections and can rename between each other.
type Servers = HashMap<(Origin, Option<String>), Arc<Server>>;

/// What gives an address its meaning: the folder where relative paths start, and the config's connections.
#[derive(Clone)]
pub struct Locator {
    base: PathBuf,
    spool_dir: PathBuf,
    connections: Arc<[(String, Section)]>,
    servers: Arc<Mutex<Servers>>,
}

impl Locator {
    /// `connections` are the tables under `[connections]`. A key that no kind of place has is refused here, and one
    /// of another kind when an address uses the connection.
    pub fn new(base: &Path, connections: Vec<(String, Section)>) -> Result<Self> {
        for (_, section) in &connections {
            let is_known = |key: &str| SERVER_KEYS.contains(&key) || cloud::is_key(key);
            if let Some((key, _)) = section.unread().find(|(key, _)| !is_known(key)) {
                let known: Vec<_> = SERVER_KEYS.into_iter().chain(cloud::usual_keys()).collect();
                return Err(unknown_key(&section.key(key), key, &known));
            }
        }
        let (base, spool_dir) = (base.to_owned(), std::env::temp_dir());
        Ok(Self { base, spool_dir, connections: connections.into(), servers: Arc::default() })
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

    /// The files of credentials that the connections name by their paths.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        const ENDINGS: [&str; 4] = ["service_account", "service_account_path", "application_credentials", "token_file"];
        let keys = self.connections.iter().flat_map(|(_, section)| section.unread());
        let paths = keys.filter(|(key, _)| ENDINGS.iter().any(|ending| key.ends_with(ending)));
        paths.filter_map(|(_, path)| Some(self.base.join(path.as_str()?))).collect()
    }

    /// The folder at `address`. It touches no network.
    pub fn folder(&self, address: &str, connection: Option<&str>) -> Result<Place> {
        let section = self.connection(connection)?;
        Ok(match Address::parse(address, &self.base)? {
            Address::Local(path) => Place::local(path),
            Address::Remote(origin, path) => Remote::new(self.server(origin, connection, section)?, &path).into(),
        })
    }

    /// Like [`Locator::folder`], for an address that may also name one file or hold wildcards.
    pub fn locate(&self, address: &str, connection: Option<&str>) -> Result<(Place, Target)> {
        let section = self.connection(connection)?;
        Ok(match Address::parse(address, &self.base)? {
            Address::Local(path) => {
                let (root, target) = split_local(&path);
                (Place::local(root.to_owned()), target)
            }
            Address::Remote(origin, path) => {
                let (root, target) = split_remote(&path);
                (Remote::new(self.server(origin, connection, section)?, root).into(), target)
            }
        })
    }

    fn connection(&self, name: Option<&str>) -> Result<Section> {
        let Some(name) = name else { return Section::new("connections.NAME", serde_json::Value::Null) };
        let found = self.connections.iter().find(|(known, _)| known == name);
        found.map(|(_, section)| section.clone()).ok_or_else(|| {
            let names = self.connections.iter().map(|(known, _)| known);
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

    fn server(&self, origin: Origin, connection: Option<&str>, section: Section) -> Result<Arc<Server>> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (origin.clone(), connection.map(str::to_owned));
        if let Some(server) = servers.get(&key) {
            return Ok(server.clone());
        }
        let server = Arc::new(self.build(origin, section)?);
        servers.insert(key, server.clone());
        Ok(server)
    }

    fn build(&self, origin: Origin, mut section: Section) -> Result<Server> {
        match origin.kind {
            Kind::S3 => cloud::s3(origin, &section),
            Kind::Gcs => cloud::gcs(origin, &section, &self.base),
            Kind::Azure => cloud::azure(origin, &section),
            Kind::Sftp => {
                let url = origin.url.parse().map_err(|why| Error::setup(format!("{}: {why}", origin.url)))?;
                Ok(Server::with_folders(origin, SftpStore::new(&url, &mut section, &self.base)?))
            }
            Kind::Dbfs => Ok(Server::with_folders(origin, DbfsStore::new(&mut section)?)),
        }
    }
}

// The connections hold secrets.
impl fmt::Debug for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locator").field("base", &self.base).finish_non_exhaustive()
    }
}
