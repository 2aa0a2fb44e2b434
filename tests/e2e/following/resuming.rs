//! A large log is read on from where it was left, and lands as it would have in one reading.

use std::{fs, ops::Range};

use crate::harness::{Site, assert_contains, gzip};

/// This many records take between 2 and 4 MiB.
const LANDED: u64 = 2200;
/// A run that resumes reads less than this, its state and its sink included. No run that reads the file can.
const RESUMED_BYTES_MAX: u64 = 2 << 20;

fn text(ids: Range<u64>, record: impl Fn(u64, &str) -> String) -> String {
    let filler = "x".repeat(1000);
    ids.map(|id| record(id, &filler)).collect()
}

fn json(ids: Range<u64>) -> String {
    text(ids, |id, filler| format!("{{\"id\":{id},\"note\":\"{filler}\"}}\n"))
}

fn csv(ids: Range<u64>) -> String {
    text(ids, |id, filler| format!("{id},\"{filler}\r\nbelow\",{}\r\n", id % 7))
}

fn landed(config: &str, name: &str, text: &str) -> Site {
    let site = Site::sqlite();
    site.configure(&format!("follow = true\n{config}"));
    site.write(name, text);
    site.once().exits(0);
    site
}

/// Lands what has come, and returns how many bytes the process read until then.
fn bytes_to_land(site: &Site) -> u64 {
    let run = site.start_with_fault("marked=stop", &["run", "--once"]);
    run.wait_until_frozen();
    let bytes = run.bytes_read();
    run.signal(rustix::process::Signal::CONT);
    run.wait().exits(0);
    bytes
}

/// Adds each text to `start`, and checks whether that resumed. The tables must end up as from one reading of it all.
#[track_caller]
fn grows(config: &str, name: &str, start: &str, steps: &[(&str, bool)], columns: &[&str]) -> Site {
    let site = landed(config, name, start);
    for (step, (added, resumes)) in steps.iter().enumerate() {
        site.append(name, added);
        let bytes = bytes_to_land(&site);
        assert_eq!(bytes < RESUMED_BYTES_MAX, *resumes, "step {step} read {bytes} bytes");
    }
    let at_once = landed(config, name, &fs::read_to_string(site.path(name)).unwrap());
    assert!(site.sink.rows("t", columns) == at_once.sink.rows("t", columns), "the rows differ");
    let rejects = |site: &Site| site.sink.rows("t_error", &["_row", "code", "reason", "record"]);
    assert_eq!(rejects(&site), rejects(&at_once));
    site.run(&["verify"]).exits(0);
    site
}

#[test]
fn json_lines_resume_and_are_known_again_when_rotated_or_without_the_state() {
    let with_faults = format!("\nnot json\r{}{{\"id\":", json(LANDED..LANDED + 200));
    let rest = format!("{}}}\n", LANDED + 200);
    let steps = [(with_faults.as_str(), true), (&rest, true)];
    let site = grows("", "in/app.log", &json(0..LANDED), &steps, &["id", "_row"]);
    assert_contains(site.file("app.log")["notices"].to_string(), "Only what follows record 2401 is added");

    site.delete_state();
    site.once().exits(0);
    site.append("in/app.log", json(LANDED + 201..LANDED + 203));
    assert!(bytes_to_land(&site) < RESUMED_BYTES_MAX);
    site.append("in/app.log", json(LANDED + 203..LANDED + 205));
    site.write("in/app.log.1.gz", gzip(fs::read(site.path("in/app.log")).unwrap()));
    site.write("in/app.log", json(LANDED + 205..LANDED + 207));
    site.once().exits(0);
    site.assert_ids(0..LANDED + 207);
    assert_eq!(site.sink.rows("t_error", &["record"]), ["not json"]);
}

#[test]
fn a_table_resumes_with_its_header_until_a_quote_is_left_open() {
    let start = format!("Export of orders\r\n\r\nid,note,size\r\n{}", csv(0..LANDED));
    let with_reject = format!("{}1,2,3,4\r\n{}", csv(LANDED..LANDED + 5), csv(LANDED + 5..LANDED + 9));
    let closed = format!("three\",1\r\n{}", csv(LANDED + 10..LANDED + 12));
    let steps = [
        (with_reject.as_str(), true),
        ("2209,\"one\r\ntwo,2\r\n", true),
        (&closed, false),
        (&csv(LANDED + 12..LANDED + 13), true),
    ];
    grows("", "in/orders.csv", &start, &steps, &["id", "note", "size", "_row"]).assert_ids(0..LANDED + 13);
}

#[test]
fn a_total_is_held_against_all_the_rows_above_it() {
    let rows = |ids| text(ids, |id, filler| format!("{filler},{id},2\n"));
    let start = format!("note,id,amount\n{}", rows(0..LANDED));
    let total = format!("{}Total,,{}\n", rows(LANDED + 1..LANDED + 2), 2 * (LANDED + 2));
    let steps = [(&*rows(LANDED..LANDED + 1), true), (&total, false)];
    let site = grows("", "in/orders.csv", &start, &steps, &["id", "_row"]);
    site.assert_ids(0..LANDED + 2);
}

#[test]
fn a_record_that_gains_lines_is_replaced() {
    let config = "format.pattern = '%{INT:id} %{GREEDYDATA:note}'\nformat.record_start = '^[0-9]'";
    let start = text(0..LANDED, |id, filler| format!("{id} {filler}\n  at main\n"));
    let steps = [("2200 failed\n  at one\n", true), ("  at two\n", false), ("2201 done\n", true)];
    grows(config, "in/app.log", &start, &steps, &["id", "note", "_row"]).assert_ids(0..LANDED + 2);
}

#[test]
fn a_log_that_names_its_fields_resumes_until_they_change() {
    let fields = "#Software: Some Server\n#Fields: id note\n";
    let start = fields.to_owned() + &text(0..LANDED, |id, filler| format!("{id} {filler}\n"));
    let restarted = format!("{fields}2200 up\n");
    let steps = [(restarted.as_str(), true), ("#Fields: note id\nturned 2201\n", false), ("still 2202\n", false)];
    grows("", "in/app.log", &start, &steps, &["id", "note", "_row"]).assert_ids(0..LANDED + 3);
}

#[test]
fn a_longer_file_with_another_start_or_other_last_lines_lands_whole() {
    for changed in [100, LANDED - 50] {
        let site = landed("", "in/app.log", &json(0..LANDED));
        let rewritten =
            json(0..changed) + &json(changed..changed + 1).replace('x', "y") + &json(changed + 1..LANDED + 1);
        site.write("in/app.log", rewritten);
        site.once().exits(0);
        assert_eq!(site.ids().len() as u64, 2 * LANDED + 1);
    }
}

#[test]
fn a_change_in_the_middle_is_found_when_the_size_passes_a_power_of_two() {
    let site = landed("", "in/app.log", &json(0..600));
    site.write("in/app.log", json(0..601).replace("\"id\":300,", "\"id\":-30,"));
    site.once().exits(0);
    site.assert_ids(0..601);
    site.append("in/app.log", json(601..1100));
    site.once().exits(0);
    assert_eq!(site.sink.sql("SELECT CAST(id AS TEXT) FROM t WHERE id < 0"), ["-30"]);
}

#[test]
fn a_log_is_continued_across_the_two_kinds_of_digest() {
    let site = landed("", "in/app.log", &json(0..LANDED));
    // Format 1 has no bookmark, and the digest that a finished file has.
    let finished = Site::sqlite();
    finished.write("in/app.log", json(0..LANDED));
    finished.once().exits(0);
    let digest = finished.in_state("SELECT content_json ->> 'digest' FROM _landfall_versions").remove(0);
    site.in_state(&format!(
        "UPDATE _landfall_versions
         SET content_json = json_set(json_remove(content_json, '$.followed.bookmark'), '$.digest', '{digest}')"
    ));
    for (id, resumes) in [(LANDED, false), (LANDED + 1, true)] {
        site.append("in/app.log", json(id..id + 1));
        assert_eq!(bytes_to_land(&site) < RESUMED_BYTES_MAX, resumes);
    }
    site.configure("");
    site.append("in/app.log", json(LANDED + 2..LANDED + 3));
    site.once().exits(0);
    site.assert_ids(0..LANDED + 3);
}

#[test]
fn ten_thousand_earlier_growths_are_not_read_from_the_state() {
    let site = landed("", "in/app.log", &json(0..1));
    site.append("in/app.log", json(1..2));
    let young = bytes_to_land(&site);
    site.in_state(
        "WITH RECURSIVE numbers (number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < 10000)
         INSERT INTO _landfall_versions (source, sink, path, path_hash, file_id, size, modified_seconds, modified_nanos,
             arrival, latest, state, seen_at, updated_at, receipt, content_json, content_key, continued, tables_json)
         SELECT source, sink, path, path_hash, number, size, modified_seconds, modified_nanos,
             arrival, latest, state, seen_at, updated_at, receipt, content_json, content_key, continued, tables_json
         FROM _landfall_versions, numbers WHERE continued = 1",
    );
    site.append("in/app.log", json(2..3));
    let old = bytes_to_land(&site);
    assert!(old < young + (200 << 10), "{young} bytes at first, and {old} now");
    site.assert_ids(0..3);
}
