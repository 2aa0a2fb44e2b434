//! The versions of the state's tables.

use std::sync::Arc;

use landfall_core::{Error, Result};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator},
};

use super::Ledger;
use crate::{
    pool::{Pool, PostgresPool},
    sql::{Dialect, classify, params},
};

/// The database may be shared with an application that keeps its own migrations under the default name.
const TABLE: &str = "_landfall_migrations";
/// The key of this lock is `landfall` in ASCII.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(x'6c616e6466616c6c'::bigint)";

macro_rules! scripts {
    ($file:literal) => {
        [
            include_str!(concat!("../../../../migrations/sqlite/", $file)),
            include_str!(concat!("../../../../migrations/postgres/", $file)),
        ]
    };
}

/// Each migration has a version, a description, and its SQL for SQLite and for Postgres. `sqlx::migrate!` would find
/// them itself, but that macro needs a second build of TLS, SQLite and Tokio.
const BUILT_IN: [(i64, &str, [&str; 2]); 2] =
    [(1, "ledger", scripts!("0001_ledger.sql")), (2, "queue and history", scripts!("0002_queue_and_history.sql"))];

/// How a state's tables stand to this binary's. Newer ones are an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Version {
    Empty,
    Older,
    Current,
}

#[derive(Clone, Debug)]
pub(super) struct Migrations(pub Arc<Migrator>);

impl Migrations {
    pub fn new(mut migrator: Migrator) -> Self {
        migrator.dangerous_set_table_name(TABLE);
        // sqlx's lock belongs to a session, which a pooler may hand to another program while the lock is held.
        migrator.set_locking(false);
        Self(Arc::new(migrator))
    }

    pub fn built_in(dialect: Dialect) -> Self {
        let migrations = BUILT_IN.into_iter().map(|(version, description, [sqlite, postgres])| {
            let sql = match dialect {
                Dialect::Sqlite => sqlite,
                Dialect::Postgres => postgres,
            };
            Migration::new(version, description.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        Self::new(Migrator::with_migrations(migrations.collect()))
    }

    /// It only reads.
    pub async fn version_of(&self, ledger: &Ledger) -> Result<Version> {
        if !ledger.has_table(TABLE).await? {
            return Ok(Version::Empty);
        }
        let applied = match &ledger.pool {
            Pool::Sqlite(pool) => pool.acquire().await.map_err(classify)?.list_applied_migrations(TABLE).await,
            Pool::Postgres(pool) => pool.begin().await.map_err(classify)?.list_applied_migrations(TABLE).await,
        };
        let applied = applied.map_err(explain)?;
        for applied in &applied {
            match self.0.iter().find(|known| known.version == applied.version) {
                Some(known) if known.checksum == applied.checksum => {}
                Some(_) => return Err(explain(MigrateError::VersionMismatch(applied.version))),
                None => return Err(explain(MigrateError::VersionMissing(applied.version))),
            }
        }
        Ok(match applied.len() {
            0 => Version::Empty,
            count if count < self.0.iter().len() => Version::Older,
            _ => Version::Current,
        })
    }

    pub async fn apply_to(&self, ledger: &Ledger) -> Result<()> {
        match &ledger.pool {
            Pool::Sqlite(pool) => self.apply_to_sqlite(pool).await,
            Pool::Postgres(pool) => self.apply_to_postgres(pool).await,
        }
    }

    /// Daemons that start together take turns, and each applies what is left in one transaction.
    async fn apply_to_postgres(&self, pool: &PostgresPool) -> Result<()> {
        let mut transaction = pool.begin().await.map_err(classify)?;
        transaction.execute(TAKE_TURN).await.map_err(classify)?;
        self.0.run_direct(None, &mut *transaction, false).await.map_err(explain)?;
        transaction.commit().await.map_err(classify)
    }

    async fn apply_to_sqlite(&self, pool: &AnyPool) -> Result<()> {
        // An action can race a daemon's first start; the loser's transaction is rolled back, and it then finds that
        // migration done. It may lose the race for each of them.
        let mut retries = self.0.iter().len();
        loop {
            match self.0.run(pool).await {
                Err(_) if retries > 0 => retries -= 1,
                outcome => return outcome.map_err(explain),
            }
        }
    }
}

impl Ledger {
    pub(crate) async fn has_table(&self, name: &str) -> Result<bool> {
        let mut session = self.session().await?;
        let sql = match self.pool.dialect() {
            Dialect::Sqlite => "SELECT 1 AS found FROM sqlite_master WHERE name = $1",
            Dialect::Postgres => {
                // A role that may not look into the schema must not take the state for empty.
                if session.fetch_first("SELECT 1 AS found WHERE current_schema() IS NOT NULL", &[]).await?.is_none() {
                    return Err(Error::setup(
                        "this role's search path has no schema that it may use; create the schema, or grant USAGE on it",
                    ));
                }
                "SELECT 1 AS found FROM pg_tables WHERE schemaname = current_schema() AND CAST(tablename AS TEXT) = $1"
            }
        };
        Ok(session.fetch_first(sql, &params![name]).await?.is_some())
    }
}

/// Tests that Postgres would let a daemon of this role make and migrate the tables.
pub(super) async fn require_grants(ledger: &Ledger) -> Result<()> {
    let mut session = ledger.session().await?;
    for (condition, problem) in [
        ("current_setting('transaction_read_only') = 'off'", "it is read-only; point state.url at the primary server"),
        ("has_schema_privilege(current_schema(), 'CREATE')", "this role needs CREATE on the schema"),
    ] {
        if session.fetch_first(&format!("SELECT 1 AS found WHERE {condition}"), &[]).await?.is_none() {
            return Err(Error::setup(problem));
        }
    }
    Ok(())
}

fn explain(error: MigrateError) -> Error {
    match error {
        MigrateError::VersionMissing(_) => Error::setup("a newer Landfall wrote this state; upgrade this one"),
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => classify(error),
        other => Error::setup(format!("state database: {other}")),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{Dialect, Migrations, Migrator};

    #[tokio::test]
    async fn built_in_migrations_are_those_in_the_folders() {
        let summary = |migrator: &Migrator| -> Vec<_> {
            migrator.iter().map(|it| (it.version, it.description.to_string(), it.checksum.to_vec(), it.no_tx)).collect()
        };
        for (dialect, name) in [(Dialect::Sqlite, "sqlite"), (Dialect::Postgres, "postgres")] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../migrations").join(name);
            let found = Migrator::new(folder).await.unwrap();
            assert_eq!(summary(&Migrations::built_in(dialect).0), summary(&found));
        }
    }
}
