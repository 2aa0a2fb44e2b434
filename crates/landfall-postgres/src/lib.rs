//! Connecting to PostgreSQL, for the sink and for the state. A URL means here what it means to libpq, or is refused.
//!
//! sqlx speaks the protocol, but its TLS is not libpq's: it trusts the system's roots beside those that it is given,
//! and takes no verifier of ours. So a connection that involves any certificate goes through a [`tunnel`] in this
//! process. Checking the certificate on a connection of its own would prove nothing about the one that carries the
//! password. No message here repeats a parameter's value, which may be a secret.

mod parameters;
mod peer;
mod tls;
mod tunnel;
mod verifier;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use landfall_core::{Error, Result};
use sqlx::{ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};
use url::Url;

pub use self::peer::{Peer, from_server, sqlstate};
use self::{
    parameters::Parameters,
    tls::{Certificates, SslMode, Tls},
    tunnel::Tunnel,
};

/// The SQLSTATE with which `pg_hba.conf` turns a connection away, perhaps only for having or lacking TLS.
const NOT_AUTHORIZED: &str = "28000";

/// A checked URL.
#[derive(Clone)]
pub struct Connector {
    /// This URL has only the parameters that are left to sqlx.
    url: Url,
    options: PgConnectOptions,
    parameters: Parameters,
    /// Once a pooler has answered, later connections are made for one from the start.
    has_met_pooler: Arc<AtomicBool>,
}

/// A way to the server that has worked. It leads there for as long as it is kept.
#[derive(Clone)]
pub struct Route {
    url: Url,
    tunnel: Option<Arc<Tunnel>>,
    is_to_pooler: bool,
}

pub struct Connected {
    pub connection: PgConnection,
    /// A pool can make more connections by this route.
    pub route: Route,
    pub peer: Peer,
}

impl Connector {
    /// Checks a URL. No certificate is read, so that a config can be checked on a machine that lacks them.
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let mut url = url.ok_or_else(malformed)?;
        // An unescaped character has cut the password in two, and its pieces would be shown as a host or a database.
        if url.path().contains('@') || url.fragment().is_some() || url.cannot_be_a_base() {
            return Err(malformed());
        }
        let parameters = Parameters::take_from(&mut url)?;
        parameters.ssl_mode()?;
        if PgConnectOptions::from_url(&url).map_err(|_| malformed())?.get_application_name().is_none() {
            url.query_pairs_mut().append_pair("application_name", "landfall");
        }
        let options = PgConnectOptions::from_url(&url).map_err(|_| malformed())?;
        Ok(Self { url, options, parameters, has_met_pooler: Arc::default() })
    }

    pub fn get_username(&self) -> &str {
        self.options.get_username()
    }

    pub fn get_database(&self) -> Option<&str> {
        self.options.get_database()
    }

    /// Returns the settings that the URL gives the session.
    pub fn get_options(&self) -> Option<&str> {
        self.options.get_options()
    }

    /// Names the server, so that URLs which lead to the same one can be told.
    pub fn address(&self) -> String {
        let socket = self.options.get_socket().map(|folder| folder.to_string_lossy());
        let host = socket.as_deref().or(self.parameters.get("hostaddr")).unwrap_or(self.options.get_host());
        format!("{host}:{}", self.options.get_port())
    }

    pub async fn connect(&self) -> sqlx::Result<Connected> {
        let parameters = self.parameters.with_environment(|name| std::env::var(name).ok()).map_err(tls_error)?;
        // The future is boxed, as it holds a whole TLS handshake and would swell that of every caller.
        let connecting = Box::pin(self.meet_peer(&parameters));
        match parameters.connect_timeout().map_err(tls_error)? {
            Some(limit) => tokio::time::timeout(limit, connecting).await.map_err(io::Error::from)?,
            None => connecting.await,
        }
    }

    /// Connects as to the server itself, and once more if a pooler turns out to be there.
    async fn meet_peer(&self, parameters: &Parameters) -> sqlx::Result<Connected> {
        if !self.has_met_pooler.load(Ordering::Relaxed) {
            match self.negotiate(parameters, false).await {
                Ok((mut connection, route)) => match Peer::server_at(&mut connection).await? {
                    Some(peer) => return Ok(Connected { connection, route, peer }),
                    None => connection.close().await?,
                },
                Err(error) if peer::refuses_startup_parameter(&error) => {}
                Err(error) => return Err(error),
            }
            self.has_met_pooler.store(true, Ordering::Relaxed);
        }
        let peer = Peer::pooler(self.get_options().unwrap_or_default());
        let peer = peer.map_err(|error| sqlx::Error::InvalidArgument(error.to_string()))?;
        let (connection, route) = self.negotiate(parameters, true).await?;
        Ok(Connected { connection, route, peer })
    }

    async fn negotiate(&self, parameters: &Parameters, is_to_pooler: bool) -> sqlx::Result<(PgConnection, Route)> {
        let mode = parameters.ssl_mode().map_err(tls_error)?;
        let is_local = self.options.get_socket().is_some() || self.options.get_host().starts_with('/');
        let plain = async || Route { is_to_pooler, ..self.direct("disable") }.open().await;
        if mode == SslMode::Disable || is_local {
            return plain().await;
        }
        let encrypted = async || Route { is_to_pooler, ..self.encrypted(mode, parameters)? }.open().await;
        let first = if mode == SslMode::Allow { plain().await } else { encrypted().await };
        match (mode, first) {
            (SslMode::Allow, Err(refusal)) if is_not_authorized(&refusal) => {
                encrypted().await.map_err(|error| more_telling(refusal, error))
            }
            (SslMode::Prefer, Err(refusal)) if is_not_authorized(&refusal) => {
                plain().await.map_err(|error| more_telling(refusal, error))
            }
            (SslMode::Prefer, Err(sqlx::Error::Tls(error))) => {
                tracing::warn!(%error, "trying PostgreSQL without TLS, as sslmode is prefer");
                plain().await
            }
            (_, outcome) => outcome,
        }
    }

    fn direct(&self, mode: &str) -> Route {
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("sslmode", mode);
        Route { url, tunnel: None, is_to_pooler: false }
    }

    fn encrypted(&self, mode: SslMode, parameters: &Parameters) -> sqlx::Result<Route> {
        let certificates = Certificates::find(mode, parameters, std::env::home_dir().as_deref()).map_err(tls_error)?;
        let tls = Tls::new(mode, certificates, parameters);
        if tls.only_encrypts() {
            return Ok(self.direct(if mode == SslMode::Prefer { "prefer" } else { "require" }));
        }
        let name = self.options.get_host().trim_matches(['[', ']']);
        let address = parameters.get("hostaddr").unwrap_or(name);
        let tunnel = Tunnel::open(name, address, self.options.get_port(), tls).map_err(|error| {
            tls_error(format!("cannot make a socket in the temporary folder: {error}; set TMPDIR to another"))
        })?;
        let mut url = self.direct("disable").url;
        url.query_pairs_mut().append_pair("host", &tunnel.folder().to_string_lossy());
        Ok(Route { url, tunnel: Some(Arc::new(tunnel)), is_to_pooler: false })
    }
}

impl Route {
    /// Returns the options of a connection by this route. They hold the password, so they must not be shown.
    pub fn options(&self) -> sqlx::Result<PgConnectOptions> {
        let options = if self.is_to_pooler {
            let mut url = self.url.clone();
            let passed_on = self.url.query_pairs().filter(|(key, _)| !key.starts_with("options"));
            url.query_pairs_mut().clear().extend_pairs(passed_on);
            PgConnectOptions::from_url(&url)?.extra_float_digits(None).statement_cache_capacity(0)
        } else {
            PgConnectOptions::from_url(&self.url)?
        };
        Ok(options.disable_statement_logging())
    }

    /// Ends the route for every clone, since a process may exit while a task still holds one.
    pub fn close(&self) {
        if let Some(tunnel) = &self.tunnel {
            // A folder that stays behind holds nothing but a dead socket.
            let _ = std::fs::remove_dir_all(tunnel.folder());
        }
    }

    async fn open(self) -> sqlx::Result<(PgConnection, Self)> {
        let options = self.options()?;
        Ok((options.connect().await.map_err(tunnel::restore_error)?, self))
    }
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connector").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Route").finish_non_exhaustive()
    }
}

/// Quotes text as an SQL literal, for the statements that take no parameters.
pub fn literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

fn malformed() -> Error {
    Error::setup(
        "it must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with valid parameters; \
         in a password, write / as %2F, ? as %3F and # as %23",
    )
}

fn tls_error(problem: impl ToString) -> sqlx::Error {
    sqlx::Error::Tls(problem.to_string().into())
}

fn is_not_authorized(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == NOT_AUTHORIZED)
}

/// The second attempt's error says more only if that attempt got further, as far as the password or the database.
fn more_telling(refusal: sqlx::Error, second: sqlx::Error) -> sqlx::Error {
    if second.as_database_error().is_some() && !is_not_authorized(&second) { second } else { refusal }
}
