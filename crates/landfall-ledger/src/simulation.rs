//! A state database for simulations. It lies in memory, has a clock that is set by hand, and can be sent back in time.
//!
//! The ledgers that it gives out run the same statements as any other. No config can ask for one.

use std::{fmt::Debug, panic::Location, pin::Pin, sync::Arc, time::Duration};

use landfall_core::{Error, Result};

use crate::{Ledger, State, sql::params};

/// This takes the place of the database's clock in each statement.
pub(crate) const NOW: &str = "(SELECT now_ms FROM simulated_clock)";

/// Stands between a ledger and its database.
pub trait Interceptor: Debug + Send + Sync {
    /// Is awaited before each transaction or lone statement, while no connection is held. `caller` is the place in the
    /// ledger's code that makes the call. After an error the call is not made.
    fn before_call(
        &self,
        caller: &'static Location<'static>,
    ) -> Pin<Box<dyn Future<Output = Result<Answer>> + Send + '_>>;
}

/// What becomes of the answer to a call that has taken effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Arrives,
    Lost,
}

impl Answer {
    /// Returns what the caller hears.
    pub fn receive(self) -> Result<()> {
        match self {
            Self::Arrives => Ok(()),
            Self::Lost => Err(Error::transient("the answer was lost")),
        }
    }
}

/// The database behind the ledgers of a simulation. It has room for one backup.
pub struct Database {
    ledger: Ledger,
    tables: Vec<String>,
}

impl Database {
    /// Makes an empty database, whose ledgers give out leases of the length `lease`.
    pub async fn open(lease: Duration) -> Result<Self> {
        let mut ledger = Ledger::open(&State::in_memory()).await?;
        ledger.lease = lease;
        // SQLite's counters come last, since filling a table moves them.
        let sql =
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> '_landfall_migrations' ORDER BY name";
        let rows = ledger.session().await?.fetch(sql, &[]).await?;
        let tables = rows.iter().map(|row| row.get("name")).collect::<Result<_>>()?;
        let database = Self { ledger, tables };
        database.run("CREATE TABLE simulated_clock AS SELECT 0 AS now_ms".to_owned()).await?;
        database.for_each_table("CREATE TABLE backup{table} AS SELECT * FROM {table};").await?;
        Ok(database)
    }

    /// Returns a ledger whose every call goes through `interceptor`.
    pub fn ledger(&self, interceptor: Arc<dyn Interceptor>) -> Ledger {
        let mut ledger = self.ledger.clone();
        ledger.interceptor = Some(interceptor);
        ledger
    }

    /// Sets the clock, to a time that is counted from 1970.
    pub async fn set_clock(&self, now: Duration) -> Result<()> {
        self.ledger.session().await?.execute("UPDATE simulated_clock SET now_ms = $1", &params![now]).await.map(drop)
    }

    pub async fn back_up(&self) -> Result<()> {
        self.for_each_table("DELETE FROM backup{table}; INSERT INTO backup{table} SELECT * FROM {table};").await
    }

    /// Goes back to the last backup, or to an empty state if there is none. The clock stays as it is.
    pub async fn restore(&self) -> Result<()> {
        self.for_each_table("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM backup{table};").await
    }

    /// Empties the state and its backup.
    pub async fn erase(&self) -> Result<()> {
        self.for_each_table("DELETE FROM {table}; DELETE FROM backup{table};").await
    }

    async fn for_each_table(&self, statements: &str) -> Result<()> {
        self.run(self.tables.iter().map(|table| statements.replace("{table}", table)).collect()).await
    }

    async fn run(&self, statements: String) -> Result<()> {
        self.ledger.session().await?.execute(&statements, &[]).await.map(drop)
    }
}
