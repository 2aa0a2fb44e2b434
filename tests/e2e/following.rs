//! Live logs that are rotated and compressed while they are written.

mod resuming;

use std::{fs, ops::Range};

use crate::harness::{Site, assert_contains, eventually, gzip};

fn lines(ids: Range<u64>) -> String {
    ids.map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

fn following(more: &str) -> Site {
    let site = Site::sqlite();
    site.configure(&format!("follow = true\nformat.type = 'json'\n{more}"));
    site
}

#[test]
fn a_log_that_is_rotated_and_gzipped_while_it_is_written_lands_each_line_once() {
    let site = following("schedule = 'watch'\n[state]\nlease = '1s'");
    let (mut daemon, mut next) = (site.start(&["run"]), 0);
    for rotation in 0..4 {
        for _ in 0..5 {
            let text = lines(next..next + 20);
            // Each write ends in the middle of a line.
            site.append("in/app.log", &text[..text.len() - 4]);
            if next % 40 == 0 {
                eventually("all but the unfinished line land", || site.ids().len() as u64 == next + 19);
            }
            site.append("in/app.log", &text[text.len() - 4..]);
            next += 20;
        }
        let rotated = site.path("in/app.log.1");
        fs::rename(site.path("in/app.log"), &rotated).unwrap();
        // The program writes on through its old descriptor for a while.
        site.append("in/app.log.1", lines(next..next + 3));
        next += 3;
        let packed = gzip(fs::read(&rotated).unwrap());
        packed.chunks(packed.len() / 3).for_each(|piece| site.append(&format!("in/app.log.{rotation}.gz"), piece));
        fs::remove_file(rotated).unwrap();
        if rotation == 1 {
            daemon.kill();
            daemon = site.start(&["run"]);
        }
    }
    eventually("every line lands", || site.ids().len() as u64 >= next);
    daemon.terminate().exits(0);
    site.once().exits(0);
    site.assert_ids(0..next);
    assert!(site.sink.rows("t_error", &["record"]).is_empty());
    site.run(&["verify"]).exits(0);
    site.delete_state();
    site.once().exits(0);
    site.assert_ids(0..next);
}

#[test]
fn a_log_that_is_copied_and_truncated_lands_each_line_once() {
    let site = following("");
    site.write("in/app.log", lines(0..10));
    site.once().exits(0);
    // A scan comes while the copy is under way.
    site.write("in/app.log.1", lines(0..4));
    site.once().exits(0);
    site.write("in/app.log.1", lines(0..12));
    site.write("in/app.log", lines(12..14));
    site.once().exits(0);
    site.assert_ids(0..14);
}

#[test]
fn followed_files_that_begin_with_the_same_line_each_load_in_full() {
    let site = following("");
    site.write("in/a.log", lines(0..1));
    site.once().exits(0);
    site.append("in/a.log", lines(1..3));
    site.once().exits(0);
    site.write("in/b.log", lines(0..1) + &lines(5..6));
    site.once().exits(0);
    site.assert_ids([0, 0, 1, 2, 5]);
}

#[test]
fn a_last_line_without_an_end_waits_until_its_file_is_compressed() {
    let site = following("");
    site.write("in/app.log", "{\"id\":0}");
    site.once().exits(0);
    assert_contains(site.file("app.log")["notices"].to_string(), "no whole line");
    site.append("in/app.log", "\n{\"id\":1}");
    site.once().exits(0);
    site.assert_ids([0]);
    site.write("in/app.log.gz", gzip("{\"id\":0}\n{\"id\":1}"));
    site.once().exits(0);
    site.assert_ids([0, 1]);
}

#[test]
fn reprocessing_or_undoing_a_followed_file_takes_its_rows_under_every_name() {
    let site = following("");
    site.write("in/app.log", lines(0..2));
    site.once().exits(0);
    fs::remove_file(site.path("in/app.log")).unwrap();
    site.write("in/app.log.1", lines(0..4));
    site.write("in/app.log.1.gz", gzip(lines(0..4)));
    site.once().exits(0);
    site.run(&["reprocess", "t", "app.log.1*"]).exits(0);
    site.assert_ids(0..4);
    site.run(&["undo", "t", "app.log.1*"]).exits(0);
    site.assert_ids([]);
}

#[test]
fn a_file_that_landed_before_it_was_followed_is_continued() {
    let site = Site::sqlite();
    site.append("in/a.log", "{\"id\":1}\n{\"id\":2}\n");
    site.once().exits(0);
    site.configure("follow = true");
    for id in [3, 4] {
        site.append("in/a.log", format!("{{\"id\":{id}}}\n"));
        site.once().exits(0);
        site.assert_ids(1..=id);
    }
}

#[test]
fn reprocessing_leaves_the_rows_of_a_log_whose_name_another_has_taken() {
    let site = Site::sqlite();
    site.configure("follow = true");
    site.write("in/a.log", "{\"id\":1}\n");
    site.once().exits(0);
    site.write("in/a.log", "{\"id\":2}\n");
    assert_contains(site.run(&["reprocess", "t"]).exits(1).stdout, "it has been rotated");
    site.once().exits(0);
    site.assert_ids([1, 2]);
}
