//! `min_rows` and `max_shrink`.

use std::fs;

use super::{START, fails, lands, send};
use crate::harness::{Site, assert_contains, numbered};

on_every_sink!(a_truncated_file_overwrites_nothing_until_it_is_let_through);

fn a_truncated_file_overwrites_nothing_until_it_is_let_through(site: Site) {
    site.configure("write = 'overwrite'");
    lands(&site, 1, "a.csv", numbered(0..100));
    site.delete_state();
    let error = fails(&site, 2, "b.csv", numbered(100..149));
    assert_contains(&error, "it has 49 rows for t where the feed has had 100, and max_shrink is 50%");
    assert_contains(&error, "`landfall reprocess t b.csv -o max_shrink=off`");
    site.assert_ids(0..100);
    site.run(&["reprocess", "t", "b.csv", "-o", "max_shrink=off"]).exits(0);
    site.run(&["reprocess", "t", "b.csv"]).exits(0);
    lands(&site, 3, "c.csv", numbered(200..240));
    assert_eq!(send(&site, 0, "late.csv", numbered(300..302)).0, "skipped");
    // The same path is cut short.
    fails(&site, 4, "c.csv", numbered(200..205));
    site.assert_ids(200..240);
}

#[test]
fn a_tiny_table_may_shrink_and_a_table_may_be_emptied_on_purpose() {
    let site = Site::sqlite();
    site.configure("write = 'overwrite'\non_empty = 'load'");
    lands(&site, 1, "a.csv", numbered(0..19));
    lands(&site, 2, "b.csv", numbered([50]));
    lands(&site, 3, "c.csv", numbered(100..200));
    lands(&site, 4, "d.csv", numbered([]));
    site.assert_ids([]);
}

#[test]
fn a_snapshot_is_compared_with_the_snapshot_before_it() {
    for write in ["merge", "history"] {
        let site = Site::sqlite();
        site.configure(&format!("write = '{write}'\nkeys = 'id'\nsnapshot = 'full_*'\nmin_rows = 2"));
        lands(&site, 2, "full_a.csv", numbered(0..40));
        lands(&site, 4, "full_b.csv", numbered(0..100));
        for day in 6..12 {
            lands(&site, day, &format!("delta_{day}.csv"), numbered([100 + day]));
        }
        // Newer deltas do not keep it from deleting.
        assert_contains(fails(&site, 5, "full_c.csv", numbered(0..10)), "has had 100");
        let late = send(&site, 3, "full_d.csv", numbered(0..41)).0;
        assert_eq!(late, if write == "merge" { "skipped" } else { "loaded" });
        assert_contains(fails(&site, 12, "full_e.csv", numbered(0..45)), "has had 100");
        site.assert_ids((0..100).chain(106..112));
    }
}

#[test]
fn files_that_append_are_held_to_the_usual_size_and_not_to_one_large_file() {
    let site = Site::sqlite();
    site.configure("max_shrink = '20%'\nmin_rows = 3");
    assert_contains(fails(&site, 0, "few.csv", numbered(900..902)), "it has 2 rows, and min_rows is 3");
    assert_contains(site.run(&["preview", "in/few.csv", "-o", "min_rows=3"]).exits(1).stderr, "min_rows is 3");
    // These share a load.
    for (day, ids) in [(1, 0..10), (2, 10..100), (3, 100..108), (4, 108..111)] {
        site.write_dated(&format!("in/{day}.csv"), numbered(ids), START + day * 86_400);
    }
    site.once();
    assert_eq!(site.states("4.csv"), ["failed"]);
    lands(&site, 5, "3.csv", numbered(100..109));
    site.assert_ids(0..109);
}

#[test]
fn a_file_that_was_undone_sets_no_standard() {
    let site = Site::sqlite();
    site.configure("max_shrink = '50%'");
    lands(&site, 1, "a.csv", numbered(100..200));
    site.run(&["undo", "t", "a.csv"]).exits(0);
    lands(&site, 2, "b.csv", numbered(0..5));
}

#[test]
fn the_next_file_is_compared_with_what_undo_and_rebuild_have_left() {
    let site = Site::sqlite();
    site.configure("write = 'overwrite'");
    lands(&site, 1, "a.csv", numbered(0..100));
    lands(&site, 2, "b.csv", numbered(0..1000));
    site.run(&["undo", "t", "b.csv"]).exits(0);
    assert_contains(fails(&site, 3, "c.csv", numbered(0..10)), "has had 100,");
    site.configure("write = 'overwrite'\nfilter = 'id % 4 = 0'");
    site.run(&["rebuild", "t"]).exits(0);
    lands(&site, 4, "d.csv", numbered(100..200));
    site.assert_ids((100..200).step_by(4));
}

#[test]
fn load_knows_the_last_file_from_a_checkpoint() {
    let site = Site::sqlite();
    let load =
        |url, setting| site.run(&[&site.load_arguments(url)[..], &["-o", "write=overwrite", "-o", setting]].concat());
    site.write_dated("a.csv", numbered(0..100), START);
    load("a.csv", "min_rows=0").exits(0);
    for id in 0..105 {
        site.write_dated(&format!("logs/{id}.csv"), numbered([id]), START + id);
    }
    site.run(&["load", "logs", "--to", &site.sink.url, "--table", "logs", "-o", "follow=true"]).exits(0);
    assert!(
        site.sink.has_table("_landfall_checkpoints") && !site.sink.rows("_landfall_checkpoints", &["name"]).is_empty()
    );
    fs::remove_file(site.path("a.csv")).unwrap();
    site.write("b.csv", numbered(0..10));
    assert_contains(load("b.csv", "min_rows=0").exits(1).stderr, "load it with -o max_shrink=off");
    site.assert_ids(0..100);
    load("b.csv", "max_shrink=off").exits(0);
    site.write("c.csv", numbered(20..29));
    load("c.csv", "max_shrink=50%").exits(0);
    site.assert_ids(20..29);
}
