//! Several processes on one Postgres state database.

use rustix::process::Signal;

use crate::harness::{Kind, Running, Site, Target, assert_contains, eventually, numbered, postgres_url};

fn site_with_shared_state(kind: Kind) -> Site {
    let site = Site::new(kind);
    let url = postgres_url(&site.path(""), "state");
    site.configure(&format!("schedule = \"200ms\"\n[state]\nurl = \"{url}\"\nlease = \"2s\""));
    site
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_dead_workers_lease_expires_and_its_file_loads() {
    let site = site_with_shared_state(Kind::Postgres);
    site.write("in/a.csv", numbered(0..5));
    assert!(site.start_with_fault("written=kill", &["run"]).wait().was_killed());
    assert_eq!(site.file("a.csv")["state"], "loading");
    site.once().exits(0);
    site.assert_ids(0..5);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_scan_that_died_is_made_up_for_before_the_next_is_due() {
    let site = site_with_shared_state(Kind::Postgres);
    site.write("in/a.csv", numbered(0..5));
    assert!(site.start_with_fault("scanning=kill", &["run"]).wait().was_killed());
    let _daemon = Running::start(site.command(&["run"]).env("LANDFALL__SOURCES__T__SCHEDULE", "1d"));
    eventually("the file lands", || site.ids().len() == 5);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_frozen_worker_is_taken_over_and_adds_nothing_when_it_wakes() {
    for (kind, step) in
        [(Kind::Postgres, "written"), (Kind::Postgres, "sink-committing"), (Kind::Parquet, "sink-committing")]
    {
        let site = site_with_shared_state(kind);
        site.write("in/a.csv", numbered(0..5));
        let frozen = site.start_with_fault(&format!("{step}=stop"), &["run"]);
        frozen.wait_until_frozen();
        site.once().exits(0);
        site.assert_ids(0..5);

        frozen.signal(Signal::CONT);
        site.write("in/b.csv", numbered(5..10));
        eventually("the woken worker loads again", || site.file("b.csv")["state"] == "loaded");
        frozen.terminate().exits(0);
        site.assert_ids(0..10);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn daemons_that_start_together_share_the_files() {
    let site = site_with_shared_state(Kind::Postgres);
    let daemons = [(); 3].map(|()| site.start(&["run"]));
    for file in 0..60 {
        // Some bring a new column, so that schema changes race too.
        let text = numbered(file * 10..file * 10 + 10).replacen("name", &format!("name_{}", file / 10), 1);
        site.write(&format!("in/{file}.csv"), text);
        eventually("a scan sees it", || file % 5 > 0 || site.files().len() as u64 > file);
    }
    eventually("all have loaded", || site.status()["sinks"][0]["files"]["loaded"] == 60);
    daemons.into_iter().for_each(|daemon| drop(daemon.terminate().exits(0)));
    site.assert_ids(0..600);
}

/// As a restore or a failover does, with no regard for the daemons.
#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn state_that_goes_back_under_a_running_load_doubles_nothing() {
    for step in ["claiming", "claimed"] {
        let site = Site::new(Kind::Postgres);
        let state = Target { kind: Kind::Postgres, url: postgres_url(&site.path(""), "state") };
        site.configure(&format!(
            "on_change = 'replace'\nschedule = '200ms'\n[state]\nurl = '{}'\nlease = '2s'",
            state.url
        ));
        let for_each_table = |statement: &str| {
            let tables = ["versions", "queue", "history", "cursors", "loads", "tables", "routes"];
            state.sql(&tables.map(|table| statement.replace("{}", table)).concat())
        };
        site.write("in/a.csv", numbered(0..5));
        assert!(site.start_with_fault("claiming=kill", &["run", "--once"]).wait().was_killed());
        for_each_table("CREATE TABLE backup_{} AS TABLE _landfall_{};");
        site.once().exits(0);
        // Before its claim, the daemon is offered the first version again. After it, it forgets what the second replaces.
        let rows = if step == "claimed" { 5..10 } else { 0..5 };
        if step == "claimed" {
            site.write("in/a.csv", numbered(rows.clone()));
        }

        let daemon = site.start_with_fault(&format!("{step}=stop"), &["run"]);
        daemon.wait_until_frozen();
        for_each_table("DELETE FROM _landfall_{}; INSERT INTO _landfall_{} OVERRIDING SYSTEM VALUE TABLE backup_{};");
        daemon.signal(Signal::CONT);
        site.write("in/b.csv", numbered(10..11));
        eventually("it has caught up", || {
            ["a.csv", "b.csv"].iter().all(|path| site.states(path).contains(&"loaded".into()))
        });
        site.once().exits(0);
        site.assert_ids(rows.chain([10]));
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn the_stoppage_of_a_replica_that_is_gone_is_cleared_by_another() {
    let site = site_with_shared_state(Kind::Postgres);
    let _daemon = site.start(&["run"]);
    site.write("in/a.csv", numbered(0..5));
    eventually("the file lands", || site.status()["sinks"][0]["files"]["loaded"] == 1);
    let url = format!("{}_missing", site.sink.url.split('?').next().unwrap());
    let cut_off = Running::start(site.command(&["run", "--once"]).env("LANDFALL__SINKS__OUT__URL", url)).wait();
    assert_contains(cut_off.exits(1).stderr, "loading has stopped");
    eventually("the sink is seen to work", || site.status()["sinks"][0]["error"].is_null());
}
