//! An SFTP server that gives each file once. It is OpenSSH, with a thread that takes a file away as soon as it is opened.

use std::{
    fs,
    mem::MaybeUninit,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    thread,
};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::Far;
use crate::harness::{Site, assert_contains, eventually, numbered, postgres_url};

const LAKE: &str = "[sinks.lake]\ntype = 'jsonl'\nurl = 'lake'";
const CONTROL: &str = r"control = { file = '{name}.ctl', pattern = '^(?<rows>\d+)$' }";

fn delete(file: &Path) {
    drop(fs::remove_file(file));
}

/// It stays in the listing.
fn shut(file: &Path) {
    drop(fs::set_permissions(file, PermissionsExt::from_mode(0o600)));
}

struct Feed {
    site: Site,
    far: Far,
    inbox: PathBuf,
}

impl Feed {
    fn new(take_away: fn(&Path)) -> Self {
        let site = Site::sqlite();
        let far = Far::sftp(&site);
        let inbox = Far::sftp_folder(&site).join("in");
        let watcher = inotify::init(CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&watcher, &inbox, WatchFlags::OPEN).unwrap();
        let folder = inbox.clone();
        thread::spawn(move || {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = inotify::Reader::new(watcher, &mut buffer);
            while let Ok(event) = events.next() {
                if let Some(name) = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR)) {
                    take_away(&folder.join(name.to_str().unwrap()));
                }
            }
        });
        Self { site, far, inbox }
    }

    /// The source feeds the sink `lake` too, if `more` has it.
    fn configure(&self, more: &str) {
        self.far.configure(&self.site, more);
        if more.contains(LAKE) {
            let config = fs::read_to_string(self.site.path("landfall.toml")).unwrap();
            self.site.write("landfall.toml", config.replace(r#"["out"]"#, r#"["out", "lake"]"#));
        }
    }

    fn send(&self, name: &str, content: impl AsRef<[u8]>, unix_seconds: u64) {
        self.site.write_dated("outgoing", content, unix_seconds);
        fs::rename(self.site.path("outgoing"), self.inbox.join(name)).unwrap();
    }

    fn wait_until_empty(&self) {
        eventually("the server has deleted its files", || fs::read_dir(&self.inbox).unwrap().count() == 0);
    }

    fn copies(&self) -> usize {
        self.site.names_in("landfall.db-downloads").len()
    }

    fn rows_in_lake(&self) -> usize {
        let parts = self.site.names_in("lake/t").into_iter().map(|name| self.site.path("lake/t").join(name));
        parts.map(|part| fs::read_to_string(part).unwrap().lines().count()).sum()
    }
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn a_file_lands_in_every_sink_however_often_its_load_reads_it() {
    for take_away in [delete, shut] {
        let feed = Feed::new(take_away);
        feed.configure(&format!("{CONTROL}\n{LAKE}\n[runtime]\nmemory = '16MiB'"));
        // Its last value needs a wider type, and its second version is compared with the first.
        let first = numbered(0..120_000) + "120000,wide,0.123456\n";
        for (content, rows, time) in [(first.clone(), 120_001, 1000), (first + "120001,more,1\n", 120_002, 2000)] {
            feed.send("a.csv", content, time);
            feed.send("a.csv.ctl", rows.to_string(), time);
            assert_contains(feed.site.run(&["check"]).exits(0).stdout, "1 file matches");
            feed.site.once().exits(0);
            feed.site.assert_ids(0..rows);
            assert_eq!(feed.rows_in_lake() as u64, rows);
            assert_eq!(feed.copies(), 0);
        }
    }
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn many_small_files_that_are_fetched_at_once_all_land() {
    for more in [CONTROL, LAKE] {
        let feed = Feed::new(delete);
        feed.configure(more);
        for id in 0..150 {
            feed.send(&format!("{id}.csv"), numbered([id]), 1000);
            if more == CONTROL {
                feed.send(&format!("{id}.csv.ctl"), "1", 1000);
            }
        }
        feed.site.once().exits(0);
        feed.site.assert_ids(0..150);
        assert!(more == CONTROL || feed.rows_in_lake() == 150);
        assert_eq!(feed.copies(), 0);
    }
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn a_sink_that_was_down_gets_every_version_that_came_meanwhile_after_restarts() {
    let feed = Feed::new(delete);
    feed.configure(LAKE);
    feed.site.write("lake", "");
    feed.send("daily.csv", numbered([0]), 1000);
    assert!(feed.site.start_with_fault("written=kill", &["run", "--once"]).wait().was_killed());
    feed.wait_until_empty();
    feed.site.once().exits(1);
    for id in 1..3 {
        feed.send("daily.csv", numbered([id]), 1000 + id);
        feed.site.once().exits(1);
        feed.wait_until_empty();
    }
    feed.site.assert_ids(0..3);
    assert_eq!(feed.copies(), 3);
    fs::remove_file(feed.site.path("lake")).unwrap();
    feed.site.once().exits(0);
    feed.site.assert_ids(0..3);
    assert_eq!((feed.rows_in_lake(), feed.copies()), (3, 0));
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn a_file_that_failed_can_be_reprocessed_and_is_then_archived() {
    let feed = Feed::new(delete);
    let archive = format!("after_load = 'move'\nmove_to = 'file://{}'", feed.site.path("done").display());
    feed.configure(&format!("max_rejects = 0\n{archive}"));
    let content = numbered(0..4) + "bad\n";
    feed.send("a.csv", &content, 1000);
    feed.site.once().exits(1);
    feed.wait_until_empty();
    feed.site.run(&["reprocess", "t", "--failed", "-o", "max_rejects=1"]).exits(0);
    feed.site.assert_ids(0..4);
    assert_eq!(fs::read_to_string(feed.site.path("done/a.csv")).unwrap(), content);
    assert_eq!(feed.copies(), 0);
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn what_a_preview_has_downloaded_lands_in_every_source_that_takes_it() {
    let feed = Feed::new(delete);
    let other = format!("[sources.u]\nurl = '{}'\nconnection = 'far'\nsettle = '0s'\nsinks = 'out'", feed.far.url);
    feed.configure(&format!("{other}\n[runtime]\nspool_dir = '.'"));
    feed.send("a.csv", numbered([1]), 1000);
    assert_contains(feed.site.run(&["preview", "--source", "t"]).exits(0).stderr, "a.csv only once");
    feed.wait_until_empty();
    for source in ["t", "u"] {
        feed.site.run(&["run", "--once", "--source", source]).exits(0);
        assert_eq!(feed.site.sink.rows(source, &["id"]), ["1"]);
    }
}

#[test]
#[ignore = "needs OpenSSH: run tests/with-servers"]
fn an_ordinary_server_leaves_no_copies_after_a_preview_or_in_a_daemon() {
    let feed = Feed::new(|_| ());
    feed.configure("schedule = '100ms'\n[runtime]\ndownload_dir = 'landfall.db-downloads'");
    feed.send("a.csv", numbered([1]), 1000);
    feed.site.run(&["preview", "--source", "t"]).exits(0);
    assert_eq!(feed.copies(), 0);
    let daemon = feed.site.start(&["run"]);
    eventually("it is loaded", || feed.site.file("a.csv")["state"] == "loaded");
    eventually("its copy is discarded", || feed.copies() == 0);
    daemon.terminate().exits(0);
}

#[test]
#[ignore = "needs OpenSSH and PostgreSQL: run tests/with-servers"]
fn a_replica_without_the_copy_leaves_the_file_to_the_one_that_has_it() {
    let feed = Feed::new(delete);
    let state = postgres_url(&feed.site.path(""), "state");
    let run_as = |replica: &str| {
        feed.configure(&format!("{LAKE}\n[state]\nurl = '{state}'\n[runtime]\ndownload_dir = '{replica}'"));
        feed.site.once()
    };
    feed.site.write("lake", "");
    feed.send("a.csv", numbered([1]), 1000);
    run_as("first").exits(1);
    feed.wait_until_empty();
    fs::remove_file(feed.site.path("lake")).unwrap();
    assert_contains(run_as("second").exits(1).stderr, "this replica has no copy");
    run_as("first").exits(0);
    assert_eq!(feed.rows_in_lake(), 1);
    assert_eq!(feed.site.names_in("first"), [""; 0]);
}
