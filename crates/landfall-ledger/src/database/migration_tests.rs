//! A state of the first format, with files in every state, reads and loads the same once it has been migrated.

use landfall_core::LoadId;
use sqlx::migrate::Migrator;
use tempfile::TempDir;

use super::{
    Ledger, State,
    migrations::Migrations,
    tests::{in_new_schema, state_at},
};
use crate::{BatchLimits, FileFilter, FileState, Lane, sql::params};

const LIMITS: BatchLimits = BatchLimits { files: 1000, bytes: 1000, file_bytes: 1000, is_exclusive: false };

/// The path and the state of each file, oldest first, and what else is set in its row.
const FILES: [(&str, &str, &str); 12] = [
    ("loaded", "loaded", "receipt = 1, loaded = 5, rejected = 1, disposal = 'landed', tidied = 2"),
    ("suspect", "queued", "deaths = 3, alone = 1"),
    ("retried", "queued", "retries = 3, error = 'it timed out', first_claimed_at = 77"),
    ("settled", "waiting", "notices_json = '[\"It changed.\"]'"),
    ("settling", "waiting", "ready_at = 99999999999999"),
    ("held", "waiting", "held = 1"),
    ("loading", "loading", "load_id = (SELECT load_id FROM _landfall_loads)"),
    ("queued", "queued", "latest = 0"),
    ("failed", "failed", "error = 'it is bad', rejected = 2, skipped = 3, disposal = 'invalid'"),
    ("skipped", "skipped", "same_as = 0, left_out = 1"),
    ("replaced", "replaced", "receipt = 2, latest = 0"),
    ("undone", "undone", "receipt = 3, loaded = 4"),
];

async fn write_first_format(state: &State, load: LoadId) {
    let first = state.migrations.0.iter().take(1).cloned().collect();
    let state = State { migrations: Migrations::new(Migrator::with_migrations(first)), ..state.clone() };
    let ledger = Ledger::open_to_act(&state).await.unwrap();
    let mut session = ledger.session().await.unwrap();
    let sql = "INSERT INTO _landfall_loads (load_id, source, sink, lease_until) VALUES ($1, 's', 'k', 0)";
    session.execute(sql, &params![load]).await.unwrap();
    for (number, (path, state, rest)) in (0_i64..).zip(FILES) {
        let sql = "INSERT INTO _landfall_files (source, sink, path, state, path_hash, file_id, size, modified_seconds,
                                                modified_nanos, arrival, latest, updated_at, seen_at)
                   VALUES ('s', 'k', $1, $2, $3, $3, 1, $3, 0, 0, 1, 200 + $3, 100 + $3)";
        session.execute(sql, &params![path, state, number]).await.unwrap();
        session.execute(&format!("UPDATE _landfall_files SET {rest} WHERE path = $1"), &params![path]).await.unwrap();
    }
    drop(session);
    ledger.close().await;
}

async fn reports(state: &State, lane: &Lane) -> String {
    let ledger = Ledger::open_to_read(state).await.unwrap();
    let files = ledger.files(lane, &FileFilter::default(), None).await.unwrap();
    assert!(FileState::ALL.iter().all(|state| files.iter().any(|file| file.state == *state)));
    let totals = ledger.lane_report(lane, None).await.unwrap();
    let watermark = ledger.watermark("s", &["k".into()]).await.unwrap();
    let failed = FileFilter { states: vec![FileState::Failed, FileState::Queued], ..FileFilter::default() };
    let failed = ledger.files(lane, &failed, None).await.unwrap().len();
    let stuck = ledger.stuck_tidying("s").await.unwrap();
    let loaded = ledger.count_loaded_since(lane, chrono::DateTime::UNIX_EPOCH, 9).await.unwrap();
    ledger.close().await;
    format!("{files:#?} {totals:#?} {watermark:#?} {failed} {stuck:?} {loaded}")
}

async fn assert_migrates_whole(state: State) {
    let lane = Lane { source: "s".into(), sink: "k".into() };
    let load = LoadId::generate();
    write_first_format(&state, load).await;
    let before = reports(&state, &lane).await;
    let ledger = Ledger::open(&state).await.unwrap();
    assert_eq!(reports(&state, &lane).await, before);

    let sql = "SELECT state FROM _landfall_history ORDER BY entry";
    let history = ledger.session().await.unwrap().fetch(sql, &[]).await.unwrap();
    let history: Vec<String> = history.iter().map(|row| row.get("state").unwrap()).collect();
    assert_eq!(history, ["loaded", "failed", "skipped", "replaced", "undone"]);
    let open = ledger.open_files().await.unwrap()[&lane];
    assert_eq!((open.backlog, open.failed), (7, 1));
    assert_eq!(ledger.held_files(&lane, None).await.unwrap()[0].version.path, "held");
    assert_eq!(ledger.stumbling_file(&lane).await.unwrap(), Some(("retried".into(), "it timed out".into())));

    let next = async || ledger.claim(&lane, LIMITS).await.unwrap().unwrap().files;
    let files = next().await;
    assert_eq!(Vec::from_iter(files.iter().map(|file| &file.version.path)), ["retried", "settled", "queued"]);
    assert_eq!(files[0].first_claimed_at.unwrap().timestamp_millis(), 77);
    assert_eq!(files[1].notices, ["It changed."]);
    assert!(next().await[0].is_suspect());
    assert!(ledger.claim(&lane, LIMITS).await.unwrap().is_none());
    ledger.release(load).await.unwrap();
    assert_eq!(next().await[0].version.path, "loading");
}

#[tokio::test]
async fn on_sqlite_the_first_format_migrates_whole() {
    let folder = TempDir::new().unwrap();
    assert_migrates_whole(state_at("sqlite://state.db", &folder)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn on_postgres_the_first_format_migrates_whole() {
    let folder = TempDir::new().unwrap();
    assert_migrates_whole(in_new_schema(&folder).await).await;
}
