//! Opening the state database.
//!
//! A migration must not change the tables under an older daemon. So a daemon migrates them as it starts, a report never
//! does, and an operator's action does only where it can tell that no daemon is running. What a command reports must
//! therefore come from `_landfall_files`, which is a table in an older state and a view in a current one.

mod files;
#[cfg(test)]
mod migration_tests;
mod migrations;
mod state;
#[cfg(test)]
mod tests;

use std::{fs::File, panic::Location, sync::Arc, time::Duration};

use landfall_core::{Error, Result};
use landfall_postgres::Route;
use sqlx::{
    AnyPool, AssertSqlSafe, ConnectOptions, Connection, Executor,
    any::{AnyConnectOptions, AnyPoolOptions},
    sqlite::SqliteConnectOptions,
};

pub use self::state::{State, StateSettings};
use self::{migrations::Version, state::Home};
use crate::{
    simulation::Interceptor,
    sql::{Dialect, Session, classify},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// A handle on the state database. Clones share its connections.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub(crate) pool: AnyPool,
    dialect: Dialect,
    pub(crate) lease: Duration,
    _lock: Option<Arc<File>>,
    /// The pool's URL may lead through it.
    route: Option<Route>,
    /// Only a simulation sets this.
    pub(crate) interceptor: Option<Arc<dyn Interceptor>>,
}

impl Ledger {
    /// Opens it to scan and load, and migrates it. Only one process at a time can do that on SQLite.
    pub async fn open(state: &State) -> Result<Self> {
        let lock = state.local_path().map(files::open_for_daemon).transpose()?;
        let ledger = Self { _lock: lock.map(Arc::new), ..Self::connect(state, Access::Write).await? };
        ledger.migrate(state).await?;
        if ledger._lock.is_some() {
            // Whoever held these leases held the lock too, and so is dead.
            let mut session = ledger.session().await?;
            session.execute("UPDATE _landfall_loads SET lease_until = 0", &[]).await?;
            session.execute("UPDATE _landfall_sources SET scan_lease_until = 0", &[]).await?;
        }
        Ok(ledger)
    }

    /// Opens it beside any daemon of this version, for an operator's action, which takes no lease.
    pub async fn open_to_act(state: &State) -> Result<Self> {
        state.local_path().map(files::create).transpose()?;
        let ledger = Self::connect(state, Access::Write).await?;
        match ledger.version(state).await? {
            Version::Current => {}
            // No daemon has ever run on it.
            Version::Empty => ledger.migrate(state).await?,
            Version::Older => {
                let _lock = Self::keep_daemons_out(state).map_err(|error| error.context(state.location()))?;
                ledger.migrate(state).await?;
            }
        }
        Ok(ledger)
    }

    fn keep_daemons_out(state: &State) -> Result<Option<File>> {
        let Some(path) = state.local_path() else {
            return Err(Error::setup(
                "an older Landfall wrote this state, and may still be running on it; upgrade the daemons, or stop \
                 them and use `landfall run --once`, which migrates it; then try again",
            ));
        };
        files::lock_if_present(path, || {
            Error::setup(
                "an older Landfall is running on this state; restart it as this version, or stop it; then try again",
            )
        })
    }

    /// Opens it to report, beside any daemon, and leaves it as it is even if an older Landfall wrote it. One that has no
    /// file or no tables yet reads as empty. They are not created, since they would belong to whoever ran the report.
    pub async fn open_to_read(state: &State) -> Result<Self> {
        if state.local_path().map_or(Ok(true), files::exists)? {
            let ledger = Self::connect(state, Access::Read).await?;
            let version = ledger.version(state).await;
            if let Ok(Version::Older | Version::Current) = version {
                return Ok(ledger);
            }
            ledger.close().await;
            version?;
        }
        Self::open(&State::in_memory()).await
    }

    /// Tests that a daemon run by this user could open it, and changes nothing.
    pub async fn probe(state: &State) -> Result<()> {
        Self::open_to_read(state).await?.close().await;
        match &state.home {
            Home::Memory => Ok(()),
            Home::File(path) => files::require_writable(path),
            Home::Postgres { .. } => {
                let ledger = Self::connect(state, Access::Read).await?;
                let allowed = migrations::require_grants(&ledger).await;
                ledger.close().await;
                allowed.map_err(|error| error.context(state.location()))
            }
        }
    }

    async fn version(&self, state: &State) -> Result<Version> {
        state.migrations.version_of(self).await.map_err(|error| error.context(state.location()))
    }

    async fn migrate(&self, state: &State) -> Result<()> {
        state.migrations.apply_to(self).await.map_err(|error| error.context(state.location()))
    }

    async fn connect(state: &State, access: Access) -> Result<Self> {
        let opened = async {
            let dialect = state.home.dialect();
            let (options, route) = connect_options(&state.home).await?;
            let pool = match dialect {
                // One connection that is never replaced: SQLite has one writer, and a ledger in memory dies with it.
                Dialect::Sqlite => AnyPoolOptions::new()
                    .max_connections(1)
                    .idle_timeout(None)
                    .max_lifetime(None)
                    .test_before_acquire(false)
                    .acquire_timeout(Duration::from_secs(600)),
                Dialect::Postgres => AnyPoolOptions::new().max_connections(8).acquire_timeout(CONNECT_TIMEOUT),
            };
            let settings = session_settings(dialect, access, state.lease);
            let pool = pool.after_connect(move |connection, _| {
                let settings = AssertSqlSafe(settings.clone());
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            });
            let pool = pool.connect_with(options).await.map_err(classify)?;
            Ok(Self { pool, dialect, lease: state.lease, _lock: None, route, interceptor: None })
        };
        opened.await.map_err(|error: Error| error.context(state.location()))
    }

    /// How long a claim or a scan holds unless it is renewed.
    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// Tests that the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.session().await?.now().await.map(drop)
    }

    pub async fn close(&self) {
        self.pool.close().await;
        if let Some(route) = &self.route {
            route.close();
        }
    }

    /// Returns a connection on which each statement commits by itself.
    #[track_caller]
    pub(crate) fn session(&self) -> impl Future<Output = Result<Session>> {
        self.begin(Location::caller(), false)
    }

    #[track_caller]
    pub(crate) fn transaction(&self) -> impl Future<Output = Result<Session>> {
        self.begin(Location::caller(), true)
    }

    async fn begin(&self, caller: &'static Location<'static>, is_transaction: bool) -> Result<Session> {
        let simulated = match &self.interceptor {
            Some(interceptor) => Some(interceptor.before_call(caller).await?),
            None => None,
        };
        Session::open(&self.pool, self.dialect, is_transaction, simulated).await
    }
}

async fn connect_options(home: &Home) -> Result<(AnyConnectOptions, Option<Route>)> {
    sqlx::any::install_default_drivers();
    let (options, route) = match home {
        Home::Memory => ("sqlite::memory:".parse(), None),
        // SQLite may not create the file, which it would make readable to all.
        Home::File(path) => {
            (AnyConnectOptions::from_url(&SqliteConnectOptions::new().filename(path).to_url_lossy()), None)
        }
        Home::Postgres { connector, .. } => {
            // A pool retries a refused connection until it times out, and then hides the cause.
            let first = tokio::time::timeout(CONNECT_TIMEOUT, connector.connect_with_route()).await;
            let first = first.map_err(|_| Error::transient("no answer; check the host and the port"))?;
            let (connection, route) = first.map_err(classify)?;
            connection.close().await.map_err(classify)?;
            (AnyConnectOptions::from_url(route.url()), Some(route))
        }
    };
    Ok((options.map_err(classify)?.disable_statement_logging(), route))
}

fn session_settings(dialect: Dialect, access: Access, lease: Duration) -> String {
    match dialect {
        // A connection that is opened read-only could not remove the journal files that it makes.
        Dialect::Sqlite if access == Access::Read => "PRAGMA busy_timeout = 60000; PRAGMA query_only = ON".into(),
        // A power cut may lose the last commits, which the receipts give back.
        Dialect::Sqlite => "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL".into(),
        // A frozen replica must not keep rows locked for longer than its lease.
        Dialect::Postgres => format!(
            "SET idle_in_transaction_session_timeout = {}; SET default_transaction_isolation = 'read committed'; \
             SET client_min_messages = warning",
            lease.as_millis().min(i32::MAX as u128)
        ),
    }
}
