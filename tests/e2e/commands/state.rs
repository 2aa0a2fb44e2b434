//! Who can read the state database, and that reports leave it as it is.

use std::fs;

use crate::harness::{Kind, Site, Target, assert_contains, numbered, postgres_url};

const FILES: [&str; 4] = ["landfall.db", "landfall.db-wal", "landfall.db-shm", "landfall.db-lock"];
const REPORTS: [&[&str]; 6] =
    [&["check"], &["status"], &["files"], &["rejects"], &["datasets"], &["explain", "t", "a.csv"]];

#[test]
fn the_states_files_are_private_and_a_daemon_makes_older_ones_so() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1]));
    let daemon = site.start(&["run"]);
    daemon.wait_for_log("rows=1");
    assert_eq!(FILES.map(|file| site.mode(file)), [0o600; 4]);
    daemon.kill();

    FILES.iter().for_each(|file| site.set_mode(file, 0o644));
    let daemon = site.start(&["run"]);
    daemon.wait_for_log("started");
    assert_eq!(FILES.map(|file| site.mode(file)), [0o600; 4]);
}

#[test]
fn a_state_that_an_action_creates_is_private() {
    let site = Site::sqlite();
    site.run(&["pause", "t"]).exits(0);
    assert_eq!(site.mode("landfall.db"), 0o600);
}

#[test]
fn a_user_who_may_not_read_the_state_is_told_so() {
    let site = Site::sqlite();
    site.once().exits(0);
    site.set_mode("landfall.db", 0);
    for command in REPORTS.into_iter().chain([&["verify"][..], &["run", "--once"]]) {
        let ran = site.run_unprivileged(command).exits(1);
        assert_contains(ran.stdout + &ran.stderr, "run the command as the daemon's user");
    }
}

fn run_reports(site: &Site) {
    site.write("in/a.csv", numbered([1]));
    for report in REPORTS {
        site.run(report).exits(0);
    }
}

#[test]
fn reports_create_nothing_in_a_state_in_sqlite() {
    let site = Site::sqlite();
    site.write("landfall.db", "");
    run_reports(&site);
    assert_eq!(FILES.map(|file| fs::read(site.path(file)).ok()), [Some(Vec::new()), None, None, None]);

    site.once().exits(0);
    let before = FILES.map(|file| fs::read(site.path(file)).ok());
    run_reports(&site);
    assert!(FILES.map(|file| fs::read(site.path(file)).ok()) == before);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn reports_create_nothing_in_a_state_in_postgres_and_check_still_finds_a_missing_grant() {
    let site = Site::sqlite();
    let state = Target { kind: Kind::Postgres, url: postgres_url(&site.path(""), "state") };
    site.configure(&format!("[state]\nurl = '{}'", state.url));
    run_reports(&site);
    assert_eq!(state.sql("SELECT CAST(COUNT(*) AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"), ["0"]);

    let role = state.sql("SELECT CAST(current_schema() AS TEXT)").remove(0);
    state.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'x'"));
    site.configure(&format!("[state]\nurl = 'postgres://{role}:x@{}'", state.url.split_once('@').unwrap().1));
    assert_contains(site.run(&["status"]).exits(1).stderr, "grant USAGE");
    state.sql(&format!("GRANT USAGE ON SCHEMA {role} TO {role}"));
    assert_contains(site.run(&["check"]).exits(1).stdout, "needs CREATE on the schema");
}
