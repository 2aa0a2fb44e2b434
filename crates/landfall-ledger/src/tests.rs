//! One suite, run on each database.

mod growth;

use std::time::{Duration, Instant};

use chrono::DateTime;
use landfall_core::{
    Action, Content, Counts, FileVersion, LandedFile, LoadId, Receipt, Reject, RejectCode, SinkId, TableSchema,
    TableUse, options::from_value,
};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use self::growth::*;
use super::{FileState::*, *};

const LIMITS: BatchLimits = BatchLimits { files: 1000, bytes: 100_000, file_bytes: 1000, is_exclusive: false };

pub(crate) struct Fixture {
    pub ledger: Ledger,
    lane: Lane,
    state: State,
    _folder: tempfile::TempDir,
}

impl Fixture {
    async fn at(url: String) -> Self {
        let folder = tempfile::Builder::new().prefix("50% ?#").tempdir().unwrap();
        let settings = from_value(&json!({"url": url, "lease": "1s"})).unwrap();
        let state = State::resolve(settings, folder.path()).unwrap();
        let ledger = Ledger::open(&state).await.unwrap();
        ledger.cursor("k", &SinkId("one".into())).await.unwrap();
        Self { ledger, lane: Lane { source: "s".into(), sink: "k".into() }, state, _folder: folder }
    }

    pub async fn sqlite() -> Self {
        Self::at("sqlite://state/ledger.db".into()).await
    }

    pub async fn postgres() -> Self {
        Self::in_new_schema("LANDFALL_TEST_POSTGRES_URL").await
    }

    pub async fn pgbouncer() -> Self {
        Self::in_new_schema("LANDFALL_TEST_PGBOUNCER_URL").await
    }

    /// The ledger connects to the URL in `variable`.
    async fn in_new_schema(variable: &str) -> Self {
        let url = std::env::var("LANDFALL_TEST_POSTGRES_URL").expect("run this through tests/with-servers");
        let schema = format!("ledger_{}", uuid::Uuid::now_v7().simple());
        let mut connection = PgConnection::connect(&url).await.unwrap();
        connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let url = std::env::var(variable).expect("run this through tests/with-servers");
        Self::at(format!("{url}?options[search_path]={schema}")).await
    }

    async fn see(&self, versions: &[FileVersion]) -> Observed {
        self.ledger.observe(&self.lane, versions, Readiness::default()).await.unwrap()
    }

    async fn claim(&self) -> Option<Claim> {
        self.ledger.claim(&self.lane, LIMITS).await.unwrap()
    }

    async fn files(&self) -> Vec<FileRecord> {
        self.ledger.files(&self.lane, &FileFilter::default(), None).await.unwrap()
    }

    async fn states(&self) -> Vec<FileState> {
        self.files().await.iter().map(|file| file.state).collect()
    }

    /// Takes in the sink's next receipt.
    async fn receipt(&self, action: Action, load: LoadId, versions: &[FileVersion]) -> Receipt {
        let mut receipt = Receipt::draft(action, load, "s", "file:///in/");
        receipt.number = self.ledger.cursor("k", &SinkId("one".into())).await.unwrap().receipt + 1;
        receipt.tables.push(TableUse { new_schema: Some(TableSchema::default()), ..TableUse::named("t".into()) });
        receipt.files.extend(versions.iter().map(|version| {
            let content = Content { digest: version.size.to_string(), ..Content::default() };
            let counts = Counts { loaded: 2, rejected: 1, skipped: 0 };
            LandedFile { counts, ..LandedFile::new(version.id("s"), version.clone(), content) }
        }));
        self.ledger.take_in("k", &receipt).await.unwrap();
        receipt
    }

    async fn expire_leases(&self) {
        let mut session = self.ledger.session().await.unwrap();
        session.execute("UPDATE _landfall_loads SET lease_until = 0", &[]).await.unwrap();
    }
}

pub(crate) fn version(path: &str, size: u64, modified_seconds: i64) -> FileVersion {
    FileVersion {
        path: path.into(),
        size,
        modified: DateTime::from_timestamp(modified_seconds, 7).unwrap(),
        etag: None,
        arrival: 0,
    }
}

fn paths(claim: &Claim) -> Vec<&str> {
    claim.files.iter().map(|file| file.version.path.as_str()).collect()
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds().await {
        assert!(Instant::now() < deadline, "it never came to hold");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn a_listed_version_is_queued_once(it: Fixture) {
    let files = [version("a'; --\n.csv", 1, -11_644_473_600), version(&"long/".repeat(800), 1, 5)];
    assert_eq!(it.see(&files).await.new, 2);
    assert_eq!(it.see(&files).await.new, 0);
    let claim = it.claim().await.unwrap();
    assert_eq!(claim.files.iter().map(|file| file.version.clone()).collect::<Vec<_>>(), files);
    assert_eq!(it.see(&files).await.new, 0);
    assert!(it.claim().await.is_none());
}

async fn a_file_is_not_claimed_before_it_has_settled(it: Fixture) {
    it.ledger
        .observe(
            &it.lane,
            &[version("a", 1, 1)],
            Readiness { settle: Duration::from_secs(3600), ..Readiness::default() },
        )
        .await
        .unwrap();
    it.ledger.forget_back_offs(&it.lane).await.unwrap();
    assert!(it.claim().await.is_none());
    assert_eq!(it.states().await, [Waiting]);
    let wait = it.ledger.queue_status(&it.lane, RunMode::Once).await.unwrap().next_file.unwrap();
    assert!(wait > Duration::from_secs(3500));
}

async fn small_files_share_a_load_oldest_first_and_a_large_one_is_alone(it: Fixture) {
    it.see(&[version("late", 1, 9), version("large", 5000, 5), version("b", 1, 2), version("a", 1, 1)]).await;
    for expected in [&["a", "b"][..], &["large"], &["late"]] {
        assert_eq!(paths(&it.claim().await.unwrap()), expected);
    }
}

async fn a_whole_batch_lands_and_leaves_the_queue(it: Fixture) {
    let files: Vec<_> = (0..1001).map(|n| version(&n.to_string(), 1, n)).collect();
    it.see(&files).await;
    let claim = it.claim().await.unwrap();
    let search = FileQuery { search: "1000".into(), limit: 5, ..FileQuery::default() };
    let found = it.ledger.newest_files(std::slice::from_ref(&it.lane), &search).await.unwrap().files;
    assert_eq!(Vec::from_iter(found.iter().map(|file| file.state)), [Queued]);
    it.receipt(Action::Load, claim.load, &files[..1000]).await;
    assert_eq!(it.ledger.lane_report(&it.lane, None).await.unwrap().files, [(Queued, 1), (Loaded, 1000)].into());
    assert_eq!(paths(&it.claim().await.unwrap()), ["1000"]);
}

async fn racing_workers_never_claim_the_same_file(it: Fixture) {
    it.see(&(0..40).map(|n| version(&n.to_string(), 1, n)).collect::<Vec<_>>()).await;
    let worker = async || {
        let mut taken = Vec::new();
        while let Some(claim) = it.ledger.claim(&it.lane, BatchLimits { files: 3, ..LIMITS }).await.unwrap() {
            taken.extend(claim.files.iter().map(|file| file.version.modified.timestamp()));
        }
        taken
    };
    let (a, b, c) = tokio::join!(worker(), worker(), worker());
    let mut taken = [a, b, c].concat();
    taken.sort_unstable();
    assert_eq!(taken, (0..40).collect::<Vec<_>>());
}

async fn an_exclusive_claim_waits_for_the_lanes_other_load(it: Fixture) {
    it.see(&(0..4).map(|n| version(&n.to_string(), 1, n)).collect::<Vec<_>>()).await;
    let limits = BatchLimits { files: 3, is_exclusive: true, ..LIMITS };
    let claim = async || it.ledger.claim(&it.lane, limits).await.unwrap();
    let (a, b) = tokio::join!(claim(), claim());
    let first = a.xor(b).unwrap();
    it.ledger.put_back(first.load, &[&first.files[1], &first.files[2]]).await.unwrap();
    assert!(claim().await.is_none());
    assert_eq!(paths(&it.claim().await.unwrap()), ["1", "2", "3"]);
}

async fn a_receipt_marks_its_files_and_is_taken_in_once(it: Fixture) {
    let files = [version("a", 1, 1), version("b", 1, 2)];
    it.see(&files).await;
    let claim = it.claim().await.unwrap();
    let receipt = it.receipt(Action::Load, claim.load, &files[..1]).await;
    assert!(!it.ledger.take_in("k", &receipt).await.unwrap());
    assert_eq!(it.states().await, [Loaded, Queued]);
    assert_eq!(it.ledger.lane_report(&it.lane, None).await.unwrap().counts.read(), 3);
    assert_eq!(it.ledger.table_schema("k", "t").await.unwrap(), Some(TableSchema::default()));
    let cursor = it.ledger.cursor("k", &SinkId("another".into())).await.unwrap();
    assert_eq!(cursor, Cursor { identity: SinkId("one".into()), receipt: 1, load: Some(claim.load) });
}

async fn an_empty_ledger_catches_up_before_or_after_its_first_scan(it: Fixture) {
    let files = [version("before", 1, 1), version("after", 1, 2)];
    it.receipt(Action::Load, LoadId::generate(), &files[..1]).await;
    it.see(&files).await;
    it.receipt(Action::Load, LoadId::generate(), &files[1..]).await;
    assert_eq!(it.states().await, [Loaded, Loaded]);
    assert!(it.claim().await.is_none());
}

async fn a_lease_expires_and_its_worker_then_changes_nothing(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    let dead = it.claim().await.unwrap();
    assert!(it.ledger.renew(dead.load).await.unwrap());
    eventually(async || it.ledger.expired_loads(&it.lane).await.unwrap() == [dead.load]).await;
    it.receipt(Action::Abort, dead.load, &[]).await;
    assert_eq!(paths(&it.claim().await.unwrap()), ["a"]);

    assert!(!it.ledger.renew(dead.load).await.unwrap());
    it.ledger.conclude(dead.load, &dead.files[0], &Verdict { failed: true, ..Verdict::default() }).await.unwrap();
    it.ledger.release(dead.load).await.unwrap();
    assert_eq!(it.states().await, [Loading]);
}

async fn a_file_that_keeps_dying_is_loaded_alone_and_last(it: Fixture) {
    it.see(&[version("a", 1, 1), version("b", 1, 2)]).await;
    for _ in 0..3 {
        let claim = it.claim().await.unwrap();
        assert_eq!(paths(&claim), ["a", "b"]);
        it.expire_leases().await;
        it.receipt(Action::Abort, claim.load, &[]).await;
    }
    it.see(&[version("new", 1, 3)]).await;
    it.ledger.forget_back_offs(&it.lane).await.unwrap();
    for (path, is_suspect) in [("new", false), ("a", true), ("b", true)] {
        let claim = it.claim().await.unwrap();
        assert_eq!((paths(&claim), claim.files[0].is_suspect()), (vec![path], is_suspect));
    }
}

async fn only_deaths_with_no_other_load_in_the_process_make_a_file_fatal(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    let beside_others = [(false, false); 8];
    let given_up = [(true, true); 8];
    for (is_lone, is_given_up) in beside_others.into_iter().chain(given_up).chain([(true, false); 6]) {
        let claim = it.claim().await.unwrap();
        assert!(!claim.files[0].is_fatal());
        it.ledger.set_lone(claim.load, is_lone).await.unwrap();
        if is_given_up {
            it.ledger.abandon(claim.load).await.unwrap();
        }
        it.receipt(Action::Abort, claim.load, &[]).await;
        it.ledger.forget_back_offs(&it.lane).await.unwrap();
    }
    assert!(it.claim().await.unwrap().files[0].is_fatal());
}

async fn a_load_that_was_given_up_is_no_mark_against_its_files(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    for _ in 0..5 {
        let claim = it.claim().await.unwrap();
        assert!(!claim.files[0].is_suspect());
        it.ledger.abandon(claim.load).await.unwrap();
        assert_eq!(it.ledger.expired_loads(&it.lane).await.unwrap(), [claim.load]);
        it.receipt(Action::Abort, claim.load, &[]).await;
    }
}

async fn the_watermark_waits_for_a_file_that_is_retried(it: Fixture) {
    let files = [version("0", 1, 1), version("a", 1, 2), version("b", 1, 3)];
    it.see(&files).await;
    let claim = it.claim().await.unwrap();
    it.ledger.postpone(claim.load, Some(&claim.files[1]), "timed out").await.unwrap();
    it.receipt(Action::Load, claim.load, &[files[0].clone(), files[2].clone()]).await;
    let watermark = async || it.ledger.watermark("s", &["k".into()]).await.unwrap();
    assert_eq!(watermark().await, Watermark { time: DateTime::from_timestamp_secs(1), path: Some("0".into()) });

    eventually(async || it.claim().await.is_some()).await;
    it.receipt(Action::Load, LoadId::generate(), &files[1..2]).await;
    assert_eq!(watermark().await, Watermark { time: DateTime::from_timestamp_secs(3), path: Some("b".into()) });
}

async fn an_overwritten_version_always_leaves_a_trace(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    assert!(it.see(&[version("a", 2, 2)]).await.missed.is_empty());
    let claim = it.claim().await.unwrap();
    assert!(claim.files[0].notices[0].contains("changed before it had settled"));

    it.ledger.postpone(claim.load, None, "the sink is down").await.unwrap();
    assert_eq!(it.see(&[version("a", 3, 3)]).await.missed, [version("a", 2, 2)]);
    assert_eq!(it.states().await, [Skipped, Queued]);
}

async fn a_failed_file_keeps_its_rejects_and_gives_way_to_a_new_version(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    let claim = it.claim().await.unwrap();
    let reason = "why".into();
    let record = "a\0b".into();
    let rejects = vec![Reject { row: 2, column_name: None, code: RejectCode::FieldCount, reason, record, field: None }];
    let error = Some("a\0b".into());
    let counts = Counts { loaded: 4, rejected: 1, skipped: 0 };
    let verdict = Verdict { failed: true, error, counts, rejects, ..Verdict::default() };
    it.ledger.conclude(claim.load, &claim.files[0], &verdict).await.unwrap();
    let file = it.files().await.remove(0);
    assert_eq!((file.state, file.counts), (Failed, Counts { loaded: 0, rejected: 1, skipped: 4 }));
    assert_eq!(it.ledger.rejects(&file, 0, 1000).await.unwrap(), verdict.rejects);
    assert_eq!(it.see(&[version("a", 1, 1)]).await.new, 0);
    it.see(&[version("a", 2, 2)]).await;
    assert_eq!(it.states().await, [Replaced, Queued]);
}

async fn pruning_forgets_old_rejects_and_history_and_no_file(it: Fixture) {
    it.see(&[version("old", 1, 1), version("new", 1, 2)]).await;
    let claim = it.claim().await.unwrap();
    let rejects = vec![Reject::new(2, RejectCode::FieldCount, "why".to_owned(), "a".to_owned()); 3];
    let verdict = Verdict { failed: true, rejects, ..Verdict::default() };
    for file in &claim.files {
        it.ledger.conclude(claim.load, file, &verdict).await.unwrap();
    }
    let run = async |sql: &str| it.ledger.session().await.unwrap().fetch(sql, &[]).await.unwrap().len();
    run("UPDATE _landfall_versions SET updated_at = 1 WHERE path = 'old'").await;
    run("UPDATE _landfall_history SET recorded_at = 1 WHERE path = 'old'").await;

    run("INSERT INTO _landfall_receipts_kept (sink, number, receipt_json) VALUES ('k', 1, '')").await;
    it.ledger.prune().await.unwrap();
    assert_eq!(run("SELECT ordinal FROM _landfall_rejects").await, 6, "a sink that only sends has no other copy");
    run("DELETE FROM _landfall_receipts_kept").await;
    it.ledger.prune().await.unwrap();
    for file in it.files().await {
        let kept = it.ledger.rejects(&file, 0, 10).await.unwrap().len();
        assert_eq!((file.state, kept), (Failed, if file.version.path == "old" { 0 } else { 3 }));
    }
    assert_eq!(run("SELECT entry FROM _landfall_history").await, 1);
    assert_eq!(it.see(&[version("old", 1, 1)]).await.new, 0);
}

async fn a_file_that_comes_back_is_queued_again(it: Fixture) {
    it.see(&[version("a", 1, 1)]).await;
    let claim = it.claim().await.unwrap();
    it.ledger.conclude(claim.load, &claim.files[0], &Verdict { gone: true, ..Verdict::default() }).await.unwrap();
    it.see(&[version("a", 1, 1)]).await;
    assert_eq!(it.states().await, [Queued]);
}

async fn earlier_versions_are_the_recent_ones_and_those_of_the_same_size(it: Fixture) {
    for size in 1..=103 {
        it.receipt(Action::Load, LoadId::generate(), &[version("a", size, 1)]).await;
    }
    let earlier = it.ledger.earlier_versions(&it.lane, &["a"], &[2]).await.unwrap();
    let mut found: Vec<u64> = earlier.iter().map(|version| version.content.digest.parse().unwrap()).collect();
    found.sort_unstable();
    assert_eq!(found, [2].into_iter().chain(4..=103).collect::<Vec<_>>());
}

async fn scans_of_one_source_never_overlap(it: Fixture) {
    let first = it.ledger.begin_scan("s").await.unwrap().unwrap();
    assert!(it.ledger.begin_scan("other").await.unwrap().is_some());
    assert!(it.ledger.renew_scan(&first).await.unwrap());
    assert!(it.ledger.begin_scan("s").await.unwrap().is_none());
    it.ledger.end_scan(first, Some("gone")).await.unwrap();
    assert_eq!(it.ledger.source_report("s").await.unwrap().scan_error.as_deref(), Some("gone"));

    let dead = it.ledger.begin_scan("s").await.unwrap().unwrap();
    eventually(async || it.ledger.begin_scan("s").await.unwrap().is_some()).await;
    assert!(!it.ledger.renew_scan(&dead).await.unwrap());
}

async fn state_from_a_newer_version_is_refused(it: Fixture) {
    let sql = "UPDATE _landfall_migrations SET version = 9999 WHERE version = 1";
    it.ledger.session().await.unwrap().execute(sql, &[]).await.unwrap();
    assert!(Ledger::open_to_read(&it.state).await.unwrap_err().to_string().contains("upgrade"));
}

macro_rules! suite {
    ($($test:ident)*) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() { super::$test(super::Fixture::sqlite().await).await })*
        }
        mod postgres {
            $(
                #[tokio::test]
                #[ignore = "needs PostgreSQL: run tests/with-servers"]
                async fn $test() { super::$test(super::Fixture::postgres().await).await }
            )*
        }
        mod pgbouncer {
            $(
                #[tokio::test]
                #[ignore = "needs PgBouncer: run tests/with-servers"]
                async fn $test() { super::$test(super::Fixture::pgbouncer().await).await }
            )*
        }
    };
}
pub(crate) use suite;

suite! {
    a_listed_version_is_queued_once
    a_file_is_not_claimed_before_it_has_settled
    small_files_share_a_load_oldest_first_and_a_large_one_is_alone
    a_whole_batch_lands_and_leaves_the_queue
    racing_workers_never_claim_the_same_file
    an_exclusive_claim_waits_for_the_lanes_other_load
    a_receipt_marks_its_files_and_is_taken_in_once
    an_empty_ledger_catches_up_before_or_after_its_first_scan
    a_lease_expires_and_its_worker_then_changes_nothing
    a_file_that_keeps_dying_is_loaded_alone_and_last
    only_deaths_with_no_other_load_in_the_process_make_a_file_fatal
    a_load_that_was_given_up_is_no_mark_against_its_files
    the_watermark_waits_for_a_file_that_is_retried
    an_overwritten_version_always_leaves_a_trace
    a_failed_file_keeps_its_rejects_and_gives_way_to_a_new_version
    a_file_that_comes_back_is_queued_again
    pruning_forgets_old_rejects_and_history_and_no_file
    totals_follow_every_change_of_the_files
    the_watermark_tells_long_paths_apart_and_counts_files_that_failed
    only_old_versions_that_never_landed_and_are_gone_are_forgotten
    many_files_are_read_a_page_at_a_time
    earlier_versions_are_the_recent_ones_and_those_of_the_same_size
    scans_of_one_source_never_overlap
    state_from_a_newer_version_is_refused
}

#[tokio::test]
async fn sqlite_serves_one_daemon_and_any_number_of_reports() {
    let it = Fixture::sqlite().await;
    assert!(Ledger::open(&it.state).await.unwrap_err().to_string().contains("another Landfall is running"));
    it.see(&[version("a", 1, 1)]).await;
    let reader = Ledger::open_to_read(&it.state).await.unwrap();
    assert_eq!(reader.files(&it.lane, &FileFilter::default(), None).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn postgres_scan_of_a_changed_file_does_not_deadlock_with_its_receipt() {
    let it = Fixture::postgres().await;
    it.see(&[version("a", 1, 1)]).await;
    // These are the locks that taking a receipt in gets, in its order.
    let mut taking_in = it.ledger.transaction().await.unwrap();
    receipts::lock_cursor(&mut taking_in, "k").await.unwrap();
    taking_in.execute("UPDATE _landfall_versions SET state = 'loaded'", &[]).await.unwrap();
    let finish = async {
        let sql = "SELECT 1 AS found FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))";
        eventually(async || taking_in.fetch_first(sql, &[]).await.unwrap().is_some()).await;
        taking_in.execute("DELETE FROM _landfall_queue", &[]).await.unwrap();
        taking_in.commit().await.unwrap();
    };
    let changed = [version("a", 2, 2)];
    tokio::join!(it.see(&changed), finish);
    assert_eq!(it.states().await, [Loaded, Queued]);
}
