//! The one-shot and reporting commands, and their exit statuses.

mod state;

use std::fs;

use serde_json::json;

use crate::harness::{Site, assert_contains, gzip, numbered};

#[test]
fn load_chooses_the_sink_by_its_address_and_the_table_by_the_file() {
    let site = Site::sqlite();
    site.write("in/orders.csv.gz", gzip(numbered(0..3)));
    let summary = site.run(&["load", "in/orders.csv.gz", "--to", "out.db", "--json"]).exits(0).json();
    assert_eq!((&summary["ok"], &summary["sources"][0]["rows_loaded"]), (&json!(true), &json!(3)));
    assert_eq!(site.sink.rows("orders", &["id", "_file"])[0], "0|orders.csv.gz");

    for (more, folder, extension) in [(&[][..], "lake", "parquet"), (&["--as", "jsonl"], "lines", "jsonl")] {
        site.run(&[&["load", "in", "--to", folder], more].concat()).exits(0);
        let part = fs::read_dir(site.path(folder).join("in")).unwrap().next().unwrap().unwrap().path();
        assert_eq!(part.extension().unwrap(), extension);
    }
}

#[test]
fn load_of_a_path_that_is_not_there_fails_and_creates_nothing() {
    let site = Site::sqlite();
    assert_contains(site.run(&["load", "nothing.csv", "--to", "out.db"]).exits(1).stderr, "nothing.csv does not exist");
    assert!(!site.path("out.db").exists());
}

#[test]
fn load_takes_an_address_only_for_what_it_is() {
    let site = Site::sqlite();
    site.write("in/T.csv", numbered([1]));
    site.run(&["load", "in/T.csv", "--to", "out.db"]).exits(0);
    site.run(&["load", "in/T.csv", "--to", "out.db", "--table", "t"]).exits(0);
    assert_eq!(site.sink.rows("T", &["id"]), ["1"]);
    assert_contains(site.run(&["load", "in", "--to", ".", "--table", "lake"]).exits(0).stderr, "rows=1");
    for (url, to, status, expected) in [
        ("in", ".", 2, "would write its table into this folder"),
        ("in", "out.jsonl", 2, "--as jsonl"),
        ("in", "host=db password=x", 2, "as a URL"),
        ("/dev/null", "out.db", 1, "a pipe or a device"),
    ] {
        assert_contains(site.run(&["load", url, "--to", to]).exits(status).stderr, expected);
    }
}

#[test]
fn preview_shows_what_would_land_and_writes_nothing() {
    let site = Site::sqlite();
    site.write("in/a.csv", "Id;Price;Day\n1;1.10;2024-02-29\n2;x;y;z\n3;12345678901234567890.12;\n");
    let ran = site.run(&["preview", "in/a.csv", "--json"]).exits(0);
    let part = &ran.json()["parts"][0];
    assert_eq!((&part["format"]["delimiter"], &part["format"]["header"]), (&json!(";"), &json!(1)));
    assert_eq!(part["columns"][2], json!({"name": "day", "type": "date"}));
    assert_eq!((&part["rejects"][0]["_row"], &part["rejects"][0]["record"]), (&json!(3), &json!("2;x;y;z")));
    assert_contains(&ran.stdout, r#"{"id":3,"price":12345678901234567890.12,"day":null}"#);

    let readable = site.run(&["preview", "in/a.csv"]).exits(0).stdout;
    for part in ["a.csv: 2 rows, 1 rejected", "1.10  2024-02-29", "rejected line 3"] {
        assert_contains(&readable, part);
    }
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 2);
}

#[test]
fn preview_takes_a_sources_keys_options_and_all() {
    let site = Site::sqlite();
    site.configure("columns.id.type = \"text\"");
    site.write("in/a.csv", numbered(0..50));
    let part = |more: &[&str]| {
        site.run(&[&["preview", "--json", "--source", "t"], more].concat()).exits(0).json()["parts"][0].clone()
    };
    assert_eq!((part(&[])["rows"].as_array().unwrap().len(), &part(&[])["rows"][0]["id"]), (20, &json!("0")));
    assert_eq!(part(&["in/a.csv", "--all", "-o", "select=[\"name\"]"])["rows"][49], json!({"name": "name, 49"}));
    site.run(&["preview", "in/a.csv", "-o", "columns.name.type=date"]).exits(1);
    let misspelt = site.run(&["preview", "in/a.csv", "-o", "format.delimeter=;"]).exits(2);
    assert_contains(misspelt.stderr, "-o format.delimeter: unknown key; the nearest known key is `delimiter`");
}

#[test]
fn check_tests_each_part_and_counts_the_files() {
    let site = Site::sqlite();
    site.write("in/a.csv", "");
    site.write("in/b.csv", "");
    assert_contains(site.run(&["check"]).exits(0).stdout, "2 files match");
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 2, "it leaves nothing behind");

    site.write("out.db", "this is not a database, though it is long enough to pass for the header of one. ".repeat(9));
    fs::remove_dir_all(site.path("in")).unwrap();
    let checks = site.run(&["check", "--json"]).exits(1).json()["checks"].clone();
    assert_eq!([0, 1, 2].map(|index| checks[index]["ok"].clone()), [true, false, false]);
    site.run(&["check", "--offline"]).exits(0);
}

#[test]
fn reports_are_narrowed_by_state_path_and_time() {
    let site = Site::sqlite();
    assert_eq!(site.run(&["files"]).exits(0).stdout, "No files.\n");
    site.write("in/good.csv", numbered(0..9) + "one\n");
    site.write("in/x/bad.csv", numbered(0..20) + &"two\n".repeat(11));
    site.once().exits(1);
    let count =
        |arguments: &[&str]| site.run(&[arguments, &["--json"]].concat()).exits(0).json().as_array().unwrap().len();
    assert_eq!(count(&["files", "--source", "t", "--since", "1h"]), 2);
    assert_eq!(count(&["files", "--state", "failed"]), 1);
    assert_eq!(count(&["files", "--since", "2999-01-01"]), 0);
    assert_eq!(count(&["rejects", "--path", "x/"]), 11);
    assert_contains(site.run(&["status"]).exits(1).stdout, "1 file failed");
    site.run(&["status", "--path", "good.csv"]).exits(0);
    for wrong in [["files", "--source", "nope"], ["files", "--state", "nope"], ["status", "--since", "nope"]] {
        assert_contains(site.run(&wrong).exits(2).stderr, "nope");
    }
    // It failed in an earlier run, which `status` keeps in view.
    assert_contains(site.once().exits(0).stderr, "1 file failed earlier");
}

#[test]
fn a_files_text_cannot_steer_a_spreadsheet_or_a_terminal() {
    let site = Site::sqlite();
    site.write("in/a\x1b[2J.csv", numbered(0..9) + "=cmd|'/c calc'!A1\n\x1b[2Jwiped\n");
    let log = site.once().exits(0).stderr;
    let csv = site.run(&["rejects", "--csv"]).exits(0).stdout;
    assert!(csv.starts_with("source,sink,_file,_file_id,_row,column_name,code,reason,record\n"));
    assert_contains(csv, ",'=cmd|");
    for shown in [log, site.run(&["rejects"]).stdout, site.run(&["files"]).stdout, site.run(&["preview", "in"]).stdout]
    {
        assert!(shown.contains("[2J") && !shown.contains('\x1b'), "{shown}");
    }
}
