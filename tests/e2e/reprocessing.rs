//! Which file `reprocess` reads, and how it and `undo` stand a state that goes back.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Kind, Site, Target, assert_contains, numbered};

const BAD: &str = "id,name,amount\n1\n";
const MOVING: &str = "after_load = 'move'\nmove_to = 'done'\nmove_failed_to = 'failed'";

#[test]
fn a_failed_file_that_has_gone_is_not_mistaken_for_an_older_one_of_its_name() {
    let site = Site::sqlite();
    site.configure(MOVING);
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    site.write("in/a.csv", BAD);
    site.once().exits(1);
    fs::remove_file(site.path("failed/a.csv")).unwrap();
    assert_contains(site.run(&["reprocess", "t", "--failed"]).exits(1).stdout, "it is gone");
    site.assert_ids([1]);
}

#[test]
fn a_file_that_is_corrected_in_the_inbox_loads_without_a_scan() {
    for (first, arguments) in [(BAD.to_owned(), "--failed"), (BAD.to_owned(), "--id"), (numbered([1, 3]), "a.csv")] {
        let site = Site::sqlite();
        site.write("in/a.csv", &first);
        site.once();
        site.configure("settle = '200ms'");
        site.write("in/a.csv", numbered([1, 2]));
        let id = site.file("a.csv")["id"].to_string();
        let arguments = if arguments == "--id" { vec![arguments, &id] } else { vec![arguments] };
        site.run(&[&["reprocess", "t"], &arguments[..]].concat()).exits(0);
        site.assert_ids([1, 2]);
        site.once().exits(0);
        site.assert_ids([1, 2]);
        site.run(&["status"]).exits(0);
    }
}

#[test]
fn a_file_that_was_corrected_among_the_failed_ones_loads_again_after_undo() {
    let site = Site::sqlite();
    site.configure(MOVING);
    site.write("in/a.csv", BAD);
    site.once().exits(1);
    for ids in [&[1, 2][..], &[1, 2], &[1, 2, 3]] {
        site.write("failed/a.csv", numbered(ids.iter().copied()));
        site.run(&["reprocess", "t", "a.csv"]).exits(0);
        site.assert_ids(ids.iter().copied());
        site.run(&["undo", "t", "a.csv"]).exits(0);
        site.assert_ids([]);
    }
}

#[test]
fn a_reprocess_that_changes_nothing_says_why_and_exits_1() {
    let site = Site::sqlite();
    site.write("in/a.csv", BAD);
    site.once().exits(1);
    site.run(&["skip", "t", "a.csv"]).exits(0);
    let ran = site.run(&["reprocess", "t"]).exits(1);
    assert_contains(ran.stdout, "it was skipped on purpose");
    assert_contains(ran.stderr, "nothing was reprocessed");
}

#[test]
fn a_state_that_goes_back_under_an_action_changes_no_row() {
    for verb in ["reprocess", "undo"] {
        let site = Site::sqlite();
        let state = Target { kind: Kind::Sqlite, url: format!("sqlite://{}", site.path("landfall.db").display()) };
        let for_each_table = |statement: &str| {
            state.sql(
                &["versions", "queue", "history", "cursors", "loads", "samples"]
                    .map(|table| statement.replace("{}", table))
                    .concat(),
            )
        };
        site.write("in/a.csv", numbered([1]));
        site.once().exits(0);
        site.append("in/a.csv", "2,b,1\n");
        assert!(site.start_with_fault("claiming=kill", &["run", "--once"]).wait().was_killed());
        for_each_table("CREATE TABLE backup_{} AS SELECT * FROM _landfall_{};");
        site.once().exits(0);

        let action = site.start_with_fault("claimed=stop", &[verb, "t", "a.csv"]);
        action.wait_until_frozen();
        for_each_table("DELETE FROM _landfall_{}; INSERT INTO _landfall_{} SELECT * FROM backup_{};");
        action.signal(Signal::CONT);
        assert_contains(action.wait().exits(1).stderr, "as after a restore; run the command again");
        site.assert_ids([1, 2]);
        site.run(&[verb, "t", "a.csv"]).exits(0);
        site.assert_ids(if verb == "undo" { 0..0 } else { 1..3 });
    }
}

#[test]
fn a_worker_that_has_lost_its_lease_gives_its_load_up() {
    let site = Site::sqlite();
    site.configure("[state]\nlease = '1s'");
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    site.write("in/b.csv", numbered([2]));
    let daemon = site.start_with_fault("claimed=stop", &["run", "--once"]);
    daemon.wait_until_frozen();
    let state = Target { kind: Kind::Sqlite, url: format!("sqlite://{}", site.path("landfall.db").display()) };
    state.sql("UPDATE _landfall_loads SET abandoned = 1");
    let lock = site.sink.hold_write_lock();
    daemon.signal(Signal::CONT);
    daemon.wait_for_log("a load has lost its lease");
    drop(lock);
    daemon.wait().exits(0);
    site.assert_ids([1, 2]);
}
