//! Who may migrate. The next version of Landfall is played by this one with one more migration.

use landfall_core::options::from_value;
use serde_json::json;
use sqlx::{
    AssertSqlSafe, Connection, Executor, PgConnection, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};
use tempfile::TempDir;

use super::{
    Access, Ledger, State,
    migrations::{Migrations, Version},
};

pub(super) fn state_at(url: &str, folder: &TempDir) -> State {
    State::resolve(from_value(&json!({ "url": url })).unwrap(), folder.path()).unwrap()
}

pub(super) async fn in_new_schema(folder: &TempDir) -> State {
    let url = std::env::var("LANDFALL_TEST_POSTGRES_URL").expect("run this through tests/with-servers");
    let schema = format!("versions_{}", uuid::Uuid::now_v7().simple());
    let mut connection = PgConnection::connect(&url).await.unwrap();
    connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
    state_at(&format!("{url}?options[search_path]={schema}"), folder)
}

fn next_version(state: &State) -> State {
    let sql = "CREATE TABLE _landfall_next (id BIGINT)".into_sql_str();
    let next = Migration::new(9000, "next".into(), MigrationType::Simple, sql, false);
    let all = state.migrations.0.iter().cloned().chain([next]).collect();
    State { migrations: Migrations::new(Migrator::with_migrations(all)), ..state.clone() }
}

async fn version(state: &State) -> Version {
    let ledger = Ledger::connect(state, Access::Read).await.unwrap();
    let version = ledger.version(state).await.unwrap();
    ledger.close().await;
    version
}

/// Gives the older daemon's ledger, which is still open.
async fn assert_reports_leave_an_older_state(old: &State, new: &State) -> Ledger {
    let daemon = Ledger::open(old).await.unwrap();
    daemon.set_paused("s", true).await.unwrap();
    Ledger::probe(new).await.unwrap();
    let report = Ledger::open_to_read(new).await.unwrap();
    assert!(report.source_report("s").await.unwrap().is_paused);
    report.close().await;
    assert_eq!(version(new).await, Version::Older);
    daemon
}

#[tokio::test]
async fn on_sqlite_an_action_migrates_only_once_the_older_daemon_has_stopped() {
    let folder = TempDir::new().unwrap();
    let old = state_at("sqlite://state.db", &folder);
    let new = next_version(&old);
    let daemon = assert_reports_leave_an_older_state(&old, &new).await;
    assert!(Ledger::open_to_act(&new).await.unwrap_err().to_string().contains("an older Landfall is running"));
    assert_eq!(version(&new).await, Version::Older);

    daemon.close().await;
    drop(daemon);
    let _action = Ledger::open_to_act(&new).await.unwrap();
    assert_eq!(version(&new).await, Version::Current);
    let _daemon = Ledger::open(&new).await.unwrap();
    Ledger::open_to_act(&new).await.unwrap();
    assert!(Ledger::open_to_act(&old).await.unwrap_err().to_string().contains("a newer Landfall wrote this state"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn on_postgres_only_a_daemon_migrates_an_older_state() {
    let folder = TempDir::new().unwrap();
    let old = in_new_schema(&folder).await;
    let new = next_version(&old);
    assert_reports_leave_an_older_state(&old, &new).await.close().await;
    assert!(Ledger::open_to_act(&new).await.unwrap_err().to_string().contains("upgrade the daemons"));
    assert_eq!(version(&new).await, Version::Older);

    Ledger::open(&new).await.unwrap();
    assert_eq!(version(&new).await, Version::Current);
    Ledger::open_to_act(&new).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn on_postgres_daemons_that_start_together_take_turns_to_migrate() {
    let folder = TempDir::new().unwrap();
    let state = in_new_schema(&folder).await;
    tokio::try_join!(Ledger::open(&state), Ledger::open(&state), Ledger::open(&state)).unwrap();
    assert_eq!(version(&state).await, Version::Current);
}
