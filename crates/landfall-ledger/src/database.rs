//! Opening the state database.
//!
//! A migration must not change the tables under an older daemon. So a daemon migrates them as it starts, a report never
//! does, and an operator's action does only where it can tell that no daemon is running. What a command reports must
//! therefore come from `_landfall_files`, which is a table in an older state and a view in a current one, or go
//! through [`Ledger::table`].

mod files;
#[cfg(test)]
mod migration_tests;
mod migrations;
mod state;
#[cfg(test)]
mod tests;

use std::{fs::File, panic::Location, sync::Arc, time::Duration};

use landfall_core::{Error, Result};
use sqlx::{ConnectOptions, any::AnyConnectOptions, sqlite::SqliteConnectOptions};

pub use self::state::{State, StateSettings};
use self::{migrations::Version, state::Home};
use crate::{
    pool::Pool,
    recall::Skipped,
    rejects::Room,
    simulation::Interceptor,
    sql::{Dialect, Session, classify},
};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// A handle on the state database. Clones share its connections.
#[derive(Clone, Debug)]
pub struct Ledger {
    pool: Pool,
    pub(crate) lease: Duration,
    pub(crate) retention: Duration,
    /// Only a ledger in memory has a limit.
    pub(crate) room_for_rejects: Option<Arc<Room>>,
    pub(crate) skipped: Arc<Skipped>,
    /// It has only the first format's tables, which a report leaves as they are.
    pub(crate) is_older: bool,
    _lock: Option<Arc<File>>,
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
            session.execute("UPDATE _landfall_hooks SET lease_until = 0", &[]).await?;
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
            if let Ok(found @ (Version::Older | Version::Current)) = version {
                return Ok(Self { is_older: found == Version::Older, ..ledger });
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
        let pool = open_pool(state, access).await.map_err(|error| error.context(state.location()))?;
        let room_for_rejects = matches!(state.home, Home::Memory).then(Arc::default);
        Ok(Self {
            pool,
            lease: state.lease,
            retention: state.retention,
            room_for_rejects,
            skipped: Arc::default(),
            is_older: false,
            _lock: None,
            interceptor: None,
        })
    }

    /// Names the table in which a report finds the rows that `table` has in a current state.
    pub(crate) fn table(&self, table: &'static str) -> &'static str {
        if self.is_older { "_landfall_files" } else { table }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.pool.dialect()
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
        Session::open(&self.pool, is_transaction, simulated).await
    }
}

async fn open_pool(state: &State, access: Access) -> Result<Pool> {
    let options = match &state.home {
        Home::Postgres { connector, .. } => return Box::pin(Pool::postgres(connector, state.lease)).await,
        Home::Memory => "sqlite::memory:".parse(),
        // SQLite may not create the file, which it would make readable to all.
        Home::File(path) => AnyConnectOptions::from_url(&SqliteConnectOptions::new().filename(path).to_url_lossy()),
    };
    let pragmas = match access {
        // A connection that is opened read-only could not remove the journal files that it makes.
        Access::Read => "PRAGMA busy_timeout = 60000; PRAGMA query_only = ON",
        // A power cut may lose the last commits, which the receipts give back.
        Access::Write => "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
    };
    Pool::sqlite(options.map_err(classify)?, pragmas).await
}
