//! Which files are loaded, and what a changed one adds.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use rustix::process::Signal;

use crate::harness::{Running, Site, assert_contains, eventually, gzip, numbered};

fn paths(site: &Site) -> Vec<String> {
    let mut paths: Vec<_> = site.files().iter().map(|file| file["path"].as_str().unwrap().to_owned()).collect();
    paths.sort();
    paths
}

#[test]
fn files_with_the_same_or_an_older_time_than_the_last_scan_are_loaded() {
    let site = Site::sqlite();
    for (id, modified) in [(0, 2000), (1, 2000), (2, 1000)] {
        site.write_dated(&format!("in/{}.csv", 9 - id), numbered([id]), modified);
        site.once().exits(0);
        site.assert_ids(0..=id);
    }
    assert_eq!(site.status()["watermark"]["time"], "1970-01-01T00:33:20Z");
}

#[test]
fn of_more_than_ten_thousand_files_none_is_forgotten_and_few_commits_are_made() {
    let site = Site::sqlite();
    (0..10_050).for_each(|id| fs::write(site.path(&format!("in/{id}.csv")), numbered([id])).unwrap());
    site.once().exits(0);
    assert_contains(site.once().exits(0).stderr, "nothing is new among its 10050 files");
    site.assert_ids(0..10_050);
    assert_eq!(site.sink.rows("_landfall_receipts", &["number"]).len(), 11);
}

#[test]
fn a_second_run_over_an_unchanged_folder_reads_no_file() {
    let site = Site::sqlite();
    site.write_dated("in/a.csv", numbered([1]), 1000);
    site.once().exits(0);
    // Only reading it could show that these are other bytes.
    site.write_dated("in/a.csv", numbered([2]), 1000);
    site.once().exits(0);
    site.assert_ids([1]);
    assert_eq!(site.files().len(), 1);
}

#[test]
fn patterns_and_excluded_names_choose_the_files() {
    let site = Site::sqlite();
    let names = ["a.CSV", "x/b.csv", "old/c.csv", "d.txt", ".e.csv", "_tmp/f.csv", "~$g.csv", "h.csv.part", "x/i.tmp"];
    names.iter().for_each(|name| site.write(&format!("in/{name}"), numbered([1])));
    site.configure("include = [\"**/*.csv*\"]\nexclude = \"old/\"");
    site.once().exits(0);
    assert_eq!(paths(&site), ["a.CSV", "x/b.csv"]);
    site.configure("include = [\"**/f.csv\", \"**/b.csv\"]\n[scan]\nexclude = [\"x\"]");
    site.once().exits(0);
    assert_eq!(paths(&site), ["_tmp/f.csv", "a.CSV", "x/b.csv"]);
}

#[test]
fn modified_after_compares_instants_across_time_zones() {
    let site = Site::sqlite();
    site.configure("modified_after = 2024-01-01T09:00:00\ntimezone = \"Asia/Tokyo\"");
    let midnight_utc = 1_704_067_200;
    site.write_dated("in/before.csv", numbered([1]), midnight_utc - 1);
    site.write_dated("in/after.csv", numbered([2]), midnight_utc + 1);
    Running::start(site.command(&["run", "--once"]).env("TZ", "America/Los_Angeles")).wait().exits(0);
    site.assert_ids([2]);
}

#[test]
fn files_that_begin_alike_each_load_in_full() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1, 2]));
    site.once().exits(0);
    site.write("in/b.csv", numbered([1, 2, 3]));
    site.once().exits(0);
    site.assert_ids([1, 1, 2, 2, 3]);
}

#[test]
fn a_file_that_takes_the_inode_of_another_loads_in_full() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1, 2]));
    site.once().exits(0);
    fs::rename(site.path("in/a.csv"), site.path("in/b.csv")).unwrap();
    fs::write(site.path("in/b.csv"), numbered([1, 3, 4])).unwrap();
    site.once().exits(0);
    site.assert_ids([1, 1, 2, 3, 4]);
}

#[test]
fn a_file_is_not_read_until_it_holds_still() {
    let site = Site::sqlite();
    site.configure("settle = \"1h\"");
    site.write("in/a.csv", "id,name,amount\n1,a,1");
    let daemon = site.start(&["run"]);
    eventually("it is seen", || site.file("a.csv")["state"] == "waiting");
    daemon.terminate().exits(0);
    site.assert_ids([]);

    site.configure("settle = \"300ms\"");
    site.append("in/a.csv", "0\n2,b,");
    // It changes once more between the scan and the load.
    let run = site.start_with_fault("claimed=stop", &["run", "--once"]);
    run.wait_until_frozen();
    site.append("in/a.csv", "20\n");
    run.signal(Signal::CONT);
    run.wait().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "amount"]), ["1|10", "2|20"]);
    assert_contains(site.file("a.csv")["notices"].to_string(), "changed before it had settled");
}

#[test]
fn a_change_during_the_read_aborts_the_load() {
    let site = Site::sqlite();
    site.configure("[runtime]\nmemory = \"16MiB\"\nworkers = 1");
    site.write("in/a.csv", numbered(0..150_000));
    let run = site.start_with_fault("chunk-written=stop", &["run", "--once"]);
    run.wait_until_frozen();
    fs::write(site.path("in/a.csv"), numbered(200_000..200_010)).unwrap();
    run.signal(Signal::CONT);
    run.wait().exits(0);
    site.assert_ids(200_000..200_010);
}

#[test]
fn a_file_removed_before_it_was_read_is_reported() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1]));
    let run = site.start_with_fault("claimed=stop", &["run", "--once"]);
    run.wait_until_frozen();
    fs::remove_file(site.path("in/a.csv")).unwrap();
    run.signal(Signal::CONT);
    assert_contains(run.wait().stderr, "removed before it could be read");
    assert_eq!(site.file("a.csv")["state"], "skipped");
}

#[test]
fn a_file_that_cannot_be_read_for_now_is_retried_while_others_commit() {
    let site = Site::sqlite();
    site.configure("follow_links = true");
    site.write_dated("elsewhere/a.csv", numbered([1]), 1000);
    site.write_dated("in/b.csv", numbered([2]), 2000);
    let link = |target: &str| {
        drop(fs::remove_file(site.path("in/a.csv")));
        symlink(site.path(target), site.path("in/a.csv")).unwrap();
    };
    link("elsewhere/a.csv");
    let run = site.start_with_fault("claimed=stop", &["run", "--once"]);
    run.wait_until_frozen();
    // A link to itself cannot be opened, even by root.
    link("in/a.csv");
    run.signal(Signal::CONT);
    assert_contains(run.wait().exits(1).stderr, "a.csv: cannot read the file");
    site.assert_ids([2]);
    assert!(site.status()["watermark"]["time"].is_null());

    link("elsewhere/a.csv");
    site.once().exits(0);
    site.assert_ids([1, 2]);
    assert_eq!(site.status()["watermark"]["path"], "b.csv");
}

#[test]
fn a_touched_grown_or_rewritten_file_adds_only_what_is_new() {
    let site = Site::sqlite();
    let versions = [(numbered([1, 2]), "loaded"), (numbered([1, 2]), "skipped"), (numbered([1, 2, 3]), "loaded")];
    let rewritten = [(numbered([4]), "loaded"), (numbered([1, 2]), "skipped")];
    for ((content, state), modified) in versions.into_iter().chain(rewritten).zip(1000..) {
        site.write_dated("in/a.csv", content, modified);
        site.once().exits(0);
        assert_eq!(site.file("a.csv")["state"], state);
    }
    site.assert_ids(1..=4);
    assert_eq!(["read", "loaded", "skipped"].map(|count| site.files()[2][count].clone()), [3, 1, 2]);
}

#[test]
fn growth_is_recognised_without_a_last_line_end_and_in_gzip() {
    let site = Site::sqlite();
    site.write("in/a.csv", "id,name\n1,a");
    site.write("in/b.csv.gz", gzip("id,name\n3,c\n"));
    site.write("in/c.jsonl", "{\"id\":5}\n{\"id\":6}\n{\"id\":");
    site.once().exits(0);
    site.append("in/a.csv", "\n2,b\n");
    site.append("in/b.csv.gz", gzip("4,d\n"));
    site.append("in/c.jsonl", "7}\n");
    site.once().exits(0);
    site.assert_ids(1..=7);
    assert_contains(site.file("c.jsonl")["notices"].to_string(), "its records were unfinished");
}

#[test]
fn a_file_that_is_emptied_and_written_again_adds_only_what_is_new() {
    let site = Site::sqlite();
    let cut_short = numbered(1..=3) + "4,\"one\ntwo";
    let (whole, with_bad_line) = (cut_short.clone() + "\",1\n5,e,1\n", cut_short.clone() + "\",1\n5,e,1\nbad\n");
    for content in [numbered([1, 2]), String::new(), numbered(1..=3), cut_short, whole, with_bad_line] {
        site.write("in/a.csv", content);
        site.once().exits(0);
    }
    site.assert_ids(1..=5);
}

#[test]
fn a_source_may_name_a_file_that_comes_later() {
    let site = Site::sqlite();
    site.configure("schedule = \"100ms\"");
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("\"in\"", "\"in/a.csv\""));
    let daemon = site.start(&["run"]);
    daemon.wait_for_log("does not exist");
    site.write("in/a.csv", numbered([1]));
    eventually("it lands", || site.ids() == [1]);
    daemon.terminate().exits(0);
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "_file"]), ["1|a.csv"]);
}

#[test]
fn odd_names_load() {
    let site = Site::sqlite();
    for (name, id) in ["50% [x].csv", "two\nlines.csv", "report #1", "заказы.csv"].iter().zip(0..) {
        site.write(&format!("in/{name}"), numbered([id]));
    }
    site.once().exits(0);
    site.assert_ids(0..4);
}

#[test]
fn names_that_differ_in_a_byte_that_is_not_utf8_each_load_and_move_with_their_bytes() {
    let site = Site::sqlite();
    let paths: [&[u8]; 4] = [b"caf\xe8.csv", b"caf\xe9.csv", "caf\u{FFFD}.csv".as_bytes(), b"\xff/a.csv"];
    let at = |folder: &str, path: &[u8]| site.path(folder).join(OsStr::from_bytes(path));
    fs::create_dir(at("in", b"\xff")).unwrap();
    for (path, id) in paths.into_iter().zip(0..) {
        fs::write(at("in", path), numbered([id])).unwrap();
        fs::write(at("in", &[path, b".ok"].concat()), "").unwrap();
    }
    site.configure("marker = '{name}.ok'");
    site.once().exits(0);
    site.configure("marker = '{name}.ok'\nafter_load = 'move'\nmove_to = 'done'");
    site.once().exits(0);
    let rows = ["0|caf\u{FFFD}xE8.csv", "1|caf\u{FFFD}xE9.csv", "2|caf\u{FFFD}.csv", "3|\u{FFFD}xFF/a.csv"];
    assert_eq!(site.sink.rows("t", &["id", "_file"]), rows);
    for (path, id) in paths.into_iter().zip(0..) {
        assert_eq!(fs::read_to_string(at("done", path)).unwrap(), numbered([id]));
        assert!(!at("in", path).exists() && at("done", &[path, b".ok"].concat()).exists());
    }
}

#[test]
fn a_missing_folder_is_an_error_and_not_an_empty_one() {
    let site = Site::sqlite();
    fs::remove_dir(site.path("in")).unwrap();
    assert_contains(site.once().exits(1).stderr, "does not exist");
    assert_contains(site.run(&["status"]).exits(1).stdout, "the last scan failed");
}

#[test]
fn landfalls_own_files_are_not_taken_for_data() {
    let site = Site::sqlite();
    site.write("in/a.csv", numbered([1]));
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("url = \"in\"", "url = \".\""));
    site.once().exits(0);
    site.once().exits(0);
    assert_eq!(paths(&site), ["in/a.csv"]);
}

#[test]
fn links_out_of_the_folder_are_reported_and_nothing_is_read_or_deleted_through_them() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'");
    site.write("in/a.csv", numbered([1]));
    site.write("private/b.csv", numbered([2]));
    for (target, link) in [("../private/b.csv", "b.csv"), ("../landfall.toml", "config.csv"), ("..", "up")] {
        symlink(target, site.path("in").join(link)).unwrap();
    }
    assert_eq!(site.once().exits(0).stderr.matches("a link is not followed").count(), 3);
    site.assert_ids([1]);
    assert_eq!(site.files().len(), 1);
    assert_eq!(site.names_in("in"), ["b.csv", "config.csv", "up"]);
    assert_eq!(site.names_in("private"), ["b.csv"]);
    for path in ["b.csv", "up/private/b.csv"] {
        assert_contains(site.run(&["explain", "t", path]).stdout, "set follow_links = true");
    }
    let report = site.run(&["check", "--json"]).exits(1).json();
    let links = report["checks"].as_array().unwrap().iter().filter(|finding| finding["kind"] == "link");
    let names: Vec<_> = links.map(|link| link["location"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["b.csv", "config.csv", "up"]);
}

#[test]
fn follow_links_reaches_other_files_but_never_landfalls_own_and_tidies_only_the_links() {
    let site = Site::sqlite();
    site.write("secret", "id\n666\n");
    site.write("key.json", "{\"id\": 667}");
    let connections = "[connections]\nbank.password = '${file:secret}'\ncloud.service_account = 'key.json'";
    site.configure(&format!("follow_links = true\nafter_load = 'delete'\n{connections}"));
    site.write("elsewhere/b.csv", numbered([2]));
    site.write("in/_other/c.csv", numbered([3]));
    for (target, link) in [("..", "up"), ("../secret", "secret.csv"), ("_other/c.csv", "c.csv")] {
        symlink(target, site.path("in").join(link)).unwrap();
    }
    for _ in 0..2 {
        assert_contains(site.once().exits(0).stderr, "Landfall's own");
    }
    site.assert_ids([2, 3]);
    assert_eq!(site.files().len(), 2);
    assert_eq!(site.names_in("in"), ["_other", "secret.csv", "up"]);
    assert!(site.path("elsewhere/b.csv").exists() && site.path("in/_other/c.csv").exists());
    assert_contains(site.run(&["explain", "t", "up/elsewhere/b.csv"]).stdout, "it lies behind a link");
    site.run(&["status"]).exits(0);
}

#[test]
fn a_root_that_is_a_link_is_read_without_the_state_and_the_archive_that_lie_in_it() {
    let site = Site::sqlite();
    site.configure("after_load = 'move'\nmove_to = 'real/done'\n[state]\nurl = 'sqlite://real/state.db'");
    site.write("real/a.csv", numbered([1]));
    fs::remove_dir(site.path("in")).unwrap();
    symlink("real", site.path("in")).unwrap();
    site.once().exits(0);
    site.once().exits(0);
    site.assert_ids([1]);
    assert_eq!(site.files().len(), 1);
    assert_eq!(site.names_in("real/done"), ["a.csv"]);
}

#[test]
fn check_tries_a_sink_that_no_source_names() {
    let site = Site::sqlite();
    site.configure("[sinks.spare]\ntype = 'jsonl'\nurl = 'blocked/lake'");
    site.write("blocked", "");
    let report = site.run(&["check", "--json"]).exits(1).json();
    let failed = report["checks"].as_array().unwrap().iter().filter(|finding| finding["ok"] == false);
    assert_eq!(Vec::from_iter(failed.map(|finding| &finding["name"])), ["spare"]);
    site.once().exits(0);
}

#[test]
fn a_file_that_failed_is_forgotten_once_it_is_overwritten_and_old() {
    let site = Site::sqlite();
    site.configure("[state]\nretention = \"1s\"");
    site.write_dated("in/a.csv.gz", b"\x1f\x8b\x08", 1000);
    site.once().exits(1);
    site.write_dated("in/a.csv.gz", gzip(numbered([1])), 2000);
    eventually("only the version that landed is left", || {
        site.once().exits(0);
        site.states("a.csv.gz") == ["loaded"]
    });
    site.assert_ids([1]);
}
