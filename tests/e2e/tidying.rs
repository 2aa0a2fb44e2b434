//! Moving and deleting files once they have landed or failed.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;

use crate::harness::{Site, assert_contains, eventually, numbered, postgres_url};

on_every_sink!(a_kill_at_each_step_of_deleting_loses_and_doubles_nothing);

fn a_kill_at_each_step_of_deleting_loses_and_doubles_nothing(site: Site) {
    site.configure("after_load = 'delete'");
    for (step, id) in ["written", "sink-committed", "marked", "tidy-hidden", "tidied"].iter().zip(0..) {
        site.write(&format!("in/{id}.csv"), numbered([id]));
        assert!(site.start_with_fault(&format!("{step}=kill"), &["run", "--once"]).wait().was_killed(), "{step}");
        // As after a power cut, the sink alone must have the rows of a file that is gone.
        if site.names_in("in").is_empty() {
            site.assert_ids(0..=id);
            site.delete_state();
        }
        site.once().exits(0);
        site.assert_ids(0..=id);
        assert_eq!(site.names_in("in"), [""; 0], "{step}");
    }
}

#[test]
fn files_move_with_their_sidecars_and_never_over_another() {
    let site = Site::sqlite();
    site.configure("marker = '{name}.done'\nafter_load = 'move'\nmove_to = 'in/done'\nmove_failed_to = 'bad'");
    let send = |name: &str, content: &str| {
        site.write(&format!("in/{name}"), content);
        site.write(&format!("in/{name}.done"), "");
    };
    send("x/a.csv", &numbered([1]));
    send("b.csv", "id,name\n1\n");
    site.once().exits(1);
    assert_eq!(site.names_in("bad"), ["b.csv", "b.csv.done"]);
    send("x/a.csv", &numbered([2]));
    site.once().exits(0);
    let spare = format!("a.{}.csv", site.file("x/a.csv")["id"]);
    assert_eq!(site.names_in("in/done/x"), [&spare, &format!("{spare}.done"), "a.csv", "a.csv.done"]);
    assert_eq!(site.names_in("in/x"), [""; 0]);
    assert_eq!(site.file("x/a.csv")["tidying"], "done");

    // Each version is found again where it went, and a failed one can be put right there.
    site.write("bad/b.csv", numbered([3]));
    site.run(&["reprocess", "t"]).exits(0);
    let first = site.files().iter().find(|file| file["path"] == "x/a.csv").unwrap()["id"].to_string();
    site.run(&["reprocess", "t", "--id", &first]).exits(0);
    site.once().exits(0);
    site.assert_ids([1, 2, 3]);
    site.run(&["status"]).exits(0);
}

#[test]
fn a_shared_marker_goes_with_the_last_of_its_files() {
    let site = Site::sqlite();
    site.configure("marker = '_SUCCESS'\nafter_load = 'delete'");
    for (path, content) in [("x/a.csv", numbered([1])), ("y/b.csv", numbered([2])), ("y/c.csv", "id,a\n1\n".into())] {
        site.write(&format!("in/{path}"), content);
        site.write(&format!("in/{}/_SUCCESS", &path[..1]), "");
    }
    site.once().exits(1);
    assert_eq!(site.names_in("in/x"), [""; 0]);
    assert_eq!(site.names_in("in/y"), ["_SUCCESS", "c.csv"]);
}

#[test]
fn a_file_stays_until_every_sink_has_it() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'\n[sinks.lake]\ntype = 'jsonl'\nurl = 'blocked/lake'");
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace(r#"["out"]"#, r#"["out", "lake"]"#));
    site.write("blocked", "");
    site.write("in/a.csv", numbered([1]));
    site.once().exits(1);
    site.assert_ids([1]);
    assert_eq!(site.names_in("in"), ["a.csv"]);
    fs::remove_file(site.path("blocked")).unwrap();
    site.once().exits(0);
    assert_eq!((site.names_in("in").len(), site.names_in("blocked/lake/t").len()), (0, 1));
}

#[test]
fn a_move_that_is_refused_is_pending_and_retried_with_no_second_load() {
    let site = Site::sqlite();
    site.configure("after_load = 'move'\nmove_to = 'blocked/done'\nschedule = '100ms'");
    site.write("blocked", "");
    site.write("in/a.csv", numbered([1]));
    assert_contains(site.once().exits(1).stderr, "tidying is pending for a.csv");
    assert_contains(site.run(&["status"]).exits(1).stdout, "it could not be moved");
    assert_eq!(["state", "tidying"].map(|key| site.file("a.csv")[key].clone()), ["loaded", "pending"]);
    let daemon = site.start(&["run"]);
    daemon.wait_for_log("tidying a file is pending");
    fs::remove_file(site.path("blocked")).unwrap();
    eventually("it is moved", || site.file("a.csv")["tidying"] == "done");
    daemon.terminate().exits(0);
    assert_eq!(site.names_in("blocked/done"), ["a.csv"]);
    site.assert_ids([1]);
    site.run(&["status"]).exits(0);
}

/// Does to the one file in `in` what a gateway to an object store does at a rename.
fn give_new_time(site: &Site, unix_seconds: u64) {
    let [name] = &site.names_in("in")[..] else { panic!("{:?}", site.names_in("in")) };
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(unix_seconds);
    fs::File::open(site.path("in").join(name)).unwrap().set_modified(time).unwrap();
}

#[test]
fn where_a_rename_changes_the_time_a_file_is_known_by_its_bytes_through_kills() {
    for is_overwritten in [false, true] {
        let site = Site::sqlite();
        site.configure("after_load = 'delete'\non_change = 'new'");
        site.write("in/a.csv", numbered([1]));
        // The first kill leaves the file hidden, and the second leaves it half way through the trial of a rename.
        for time in [1000, 2000] {
            assert!(site.start_with_fault("tidy-hidden=kill", &["run", "--once"]).wait().was_killed());
            give_new_time(&site, time);
        }
        if is_overwritten {
            site.write_dated(&format!("in/{}", site.names_in("in")[0]), numbered([2]), 2000);
        }
        let run = site.start_with_fault("tidy-hidden=stop", &["run", "--once"]);
        run.wait_until_frozen();
        give_new_time(&site, 3000);
        run.signal(Signal::CONT);
        run.wait().exits(0);
        site.once().exits(0);
        site.assert_ids(if is_overwritten { 1..=2 } else { 1..=1 });
        assert_eq!(site.names_in("in"), [""; 0]);
    }
}

#[test]
fn a_file_that_is_overwritten_just_before_or_while_it_is_deleted_is_kept_and_loaded() {
    for step in ["committed", "tidy-hidden"] {
        let site = Site::sqlite();
        site.configure("after_load = 'delete'");
        site.write("in/a.csv", numbered([1]));
        let run = site.start_with_fault(&format!("{step}=stop"), &["run", "--once"]);
        run.wait_until_frozen();
        site.write("in/a.csv", numbered([20]));
        run.signal(Signal::CONT);
        run.wait().exits(0);
        assert_eq!(site.names_in("in"), ["a.csv"]);
        site.once().exits(0);
        site.assert_ids([1, 20]);
        assert_eq!(site.names_in("in"), [""; 0]);
    }
}

#[test]
fn a_file_that_is_sent_again_after_it_was_deleted_is_deleted_again_and_not_loaded() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'");
    for modified in [1000, 1000, 2000] {
        site.write_dated("in/a.csv", numbered([1]), modified);
        site.once().exits(0);
        assert_eq!(site.names_in("in"), [""; 0]);
    }
    site.assert_ids([1]);
    assert_contains(site.run(&["reprocess", "t"]).exits(1).stdout, "it is gone");
    site.assert_ids([1]);
}

#[test]
fn other_bytes_with_the_name_size_and_time_of_a_deleted_file_are_loaded() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'");
    for id in [1, 2, 30, 3, 2] {
        site.write_dated("in/a.csv", numbered([id]), 1000);
        site.once().exits(0);
        assert_eq!(site.names_in("in"), [""; 0]);
    }
    site.assert_ids([1, 2, 3, 30]);
    site.run(&["verify"]).exits(0);
}

#[test]
fn nothing_is_deleted_that_the_sink_has_lost() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    site.sink.wipe();
    site.configure("after_load = 'delete'");
    assert_contains(site.run(&["check"]).exits(1).stdout, "restored, emptied or swapped");
    site.once().exits(1);
    assert_eq!(site.names_in("in"), ["a.csv"]);
}

#[test]
fn the_repeats_of_an_undone_file_are_not_deleted() {
    let site = Site::sqlite();
    site.configure("skip_duplicates = true");
    for (name, modified) in [("a", 1000), ("a", 2000), ("copy", 3000)] {
        site.write_dated(&format!("in/{name}.csv"), numbered([1]), modified);
        site.once().exits(0);
    }
    site.run(&["undo", "t", "copy.csv"]).exits(0);
    site.assert_ids([1]);
    site.run(&["undo", "t", "a.csv"]).exits(0);
    site.configure("skip_duplicates = true\nafter_load = 'delete'");
    site.once().exits(0);
    assert_eq!(site.names_in("in"), ["a.csv", "copy.csv"]);
}

#[test]
fn deleting_a_file_that_is_open_for_writing_is_pending_until_it_is_closed() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    let writer = fs::File::options().append(true).open(site.path("in/a.csv")).unwrap();
    site.configure("after_load = 'delete'");
    assert_contains(site.once().exits(1).stderr, "open for writing");
    assert_eq!(site.names_in("in"), ["a.csv"]);
    assert_eq!(site.file("a.csv")["tidying"], "pending");
    drop(writer);
    site.once().exits(0);
    assert_eq!(site.names_in("in"), [""; 0]);
}

/// The table of a second source, `u`.
fn other_source(url: &str, more: &str) -> String {
    format!("[sources.u]\nurl = '{url}'\nsinks = 'out'\nsettle = '0s'\n{more}")
}

#[test]
fn a_file_stays_until_every_source_that_takes_it_has_it_however_that_reaches_it() {
    for (url, keys) in [
        ("in", ""),
        ("in/../in/x", ""),
        (".", "include = '**/a.csv'"),
        ("alias", ""),
        ("in/*/a.csv", ""),
        ("links/named.csv", ""),
        ("links", "follow_links = true"),
    ] {
        let site = Site::sqlite();
        site.configure(&format!("after_load = 'delete'\n{}", other_source(url, keys)));
        site.write("in/x/a.csv", numbered([1]));
        fs::create_dir(site.path("links")).unwrap();
        symlink("in", site.path("alias")).unwrap();
        symlink("../in/x/a.csv", site.path("links/named.csv")).unwrap();
        site.run(&["run", "--once", "--source", "t"]).exits(0);
        assert_eq!(site.names_in("in/x"), ["a.csv"], "{url}");
        assert_contains(site.run(&["explain", "t", "x/a.csv"]).stdout, "the source u takes it too");
        site.once().exits(0);
        assert_eq!(site.sink.rows("u", &["id"]), ["1"], "{url}");
        assert_eq!(site.names_in("in/x"), [""; 0], "{url}");
    }
}

#[test]
fn a_paused_source_holds_back_only_the_files_and_the_marker_that_it_needs() {
    check_paused_source(&Site::sqlite(), "");
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_paused_source_is_waited_for_on_shared_state_too() {
    let site = Site::sqlite();
    check_paused_source(&site, &format!("[state]\nurl = '{}'", postgres_url(&site.path(""), "state")));
}

fn check_paused_source(site: &Site, state: &str) {
    let keys = "marker = '_SUCCESS'\nschedule = '100ms'";
    let other = other_source("in", &format!("{keys}\ninclude = ['a.*', 'c.*']"));
    site.configure(&format!("{keys}\nexclude = 'c.*'\nafter_load = 'delete'\n{other}\n{state}"));
    for (name, id) in [("a.csv", 1), ("b.csv", 2), ("c.csv", 3), ("_SUCCESS", 0)] {
        site.write(&format!("in/{name}"), numbered([id]));
    }
    site.run(&["pause", "u"]).exits(0);
    let daemon = site.start(&["run"]);
    eventually("its own file is deleted", || site.file("b.csv")["tidying"] == "done");
    assert_eq!(site.names_in("in"), ["_SUCCESS", "a.csv", "c.csv"]);
    site.run(&["resume", "u"]).exits(0);
    eventually("the shared file is deleted", || site.file("a.csv")["tidying"] == "done");
    daemon.terminate().exits(0);
    assert_eq!(site.sink.rows("u", &["id"]), ["1", "3"]);
    assert_eq!(site.names_in("in"), ["_SUCCESS", "c.csv"]);
}

#[test]
fn a_file_that_looks_like_one_that_another_source_deleted_is_new_to_both() {
    let site = Site::sqlite();
    site.configure(&format!("after_load = 'delete'\n{}", other_source("in", "")));
    for id in [1, 2] {
        site.write_dated("in/a.csv", numbered([id]), 1000);
        site.once().exits(0);
    }
    site.assert_ids([1, 2]);
    assert_eq!(site.sink.rows("u", &["id"]), ["1", "2"]);
}

#[test]
fn a_file_that_has_failed_in_another_source_stays_until_it_is_skipped_there() {
    let site = Site::sqlite();
    site.configure(&format!("after_load = 'delete'\n{}", other_source("in", "control.pattern = '^TRL(?<rows>.)'")));
    site.write("in/a.csv", numbered([1]));
    site.once().exits(1);
    assert_eq!(site.names_in("in"), ["a.csv"]);
    site.run(&["skip", "u", "a.csv"]).exits(0);
    site.once().exits(0);
    assert_eq!(site.names_in("in"), [""; 0]);
}

#[test]
fn sources_that_both_tidy_each_get_their_files_and_their_archives() {
    let moving = "after_load = 'move'\nmove_to = 'of_t'";
    for keys in ["after_load = 'delete'", moving] {
        let site = Site::sqlite();
        site.configure(&format!("{keys}\n{}", other_source("in/x", "after_load = 'move'\nmove_to = 'of_u'")));
        (0..30).for_each(|id| site.write(&format!("in/x/{id}.csv"), numbered([id])));
        let log = site.once().exits(0).stderr;
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
        site.assert_ids(0..30);
        assert_eq!(site.sink.rows("u", &["id"]).len(), 30);
        assert_eq!(site.names_in("in/x"), [""; 0]);
        assert_eq!(site.names_in("of_u").len(), 30);
        if keys == moving {
            assert_eq!(site.names_in("of_t/x").len(), 30);
        }
        assert!(site.files().iter().all(|file| file["tidying"] == "done"));
    }
}
