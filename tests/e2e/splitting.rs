//! Sources with `split`, and the command.

use std::{fs, io::Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{
    formats::notices,
    harness::{Site, assert_contains, gzip, numbered},
};

fn splitting(keys: &str) -> Site {
    let site = Site::sqlite();
    site.write("landfall.toml", format!("[sources.t]\nurl = 'in'\nsettle = '0s'\nsplit.to = 'parts'\n{keys}"));
    site
}

fn read(site: &Site, path: &str) -> String {
    fs::read_to_string(site.path(path)).unwrap()
}

#[test]
fn parts_are_named_after_their_file_and_its_paths_and_can_be_loaded() {
    let site = splitting(
        "split.max_records = 2\nsplit.paths = { 'T/Entries' = 'entries', 'T/Fees' = '' }\nafter_load = 'delete'",
    );
    site.write("in/x.csv.gz", gzip(numbered(0..3)));
    site.write("in/a/x.XML", "<T><Entries id='1'/><Fees id='2'/><Entries id='3'/><Entries id='4'/></T>");
    let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("/up/y.csv", SimpleFileOptions::default()).unwrap();
    archive.write_all(numbered([3]).as_bytes()).unwrap();
    site.write("in/b.zip", archive.finish().unwrap().into_inner());
    site.write("in/wrong.xml", "<T><entries/></T>");
    site.run(&["check"]).exits(0);
    assert_contains(site.once().exits(1).stderr, "nothing at T/Entries, T/Fees");

    assert_eq!(site.names_in("parts/a"), ["x_T_Fees_00001.XML", "x_entries_00001.XML", "x_entries_00002.XML"]);
    let names = site.names_in("parts");
    assert!(names[2].starts_with("b_") && names[2].ends_with("up_y_00001.csv"), "{names:?}");
    assert_eq!(names[3..], ["x_00001.csv", "x_00002.csv"]);
    assert_eq!(
        (site.names_in("in"), &site.file("x.csv.gz")["loaded"]),
        (vec!["a".to_owned(), "wrong.xml".into()], &3.into())
    );
    site.run(&site.load_arguments("parts/*.csv")).exits(0);
    site.assert_ids(0..4);
}

#[test]
fn a_corrected_or_renamed_file_is_not_split_again_and_the_next_days_is() {
    let site = splitting("");
    for (ids, status) in [([1, 2], 0), ([3, 4], 0), ([3, 5], 1)] {
        site.write("in/a.csv", numbered(ids));
        site.once().exits(status);
    }
    assert_contains(site.file("a.csv")["error"].to_string(), "Its earlier parts cannot be taken back");
    site.write("in/a.csv.gz", gzip(numbered([3, 4])));
    site.once().exits(0);
    assert_eq!(site.names_in("parts").iter().filter(|name| name.ends_with(".csv")).count(), 2);
}

#[test]
fn another_files_parts_are_never_overwritten_and_the_same_bytes_are_not_split_again() {
    let site = splitting("split.max_records = 1");
    site.write("parts/y_00002.csv", "not ours");
    for (name, id) in [("x.csv", 1), ("x.csv", 1), ("x.csv", 2), ("y.csv", 3)] {
        site.write(&format!("in/{name}"), numbered([id, id]));
        site.once().exits(0);
    }
    assert_eq!(
        [read(&site, "parts/x_00002.csv"), read(&site, "parts/y_00002.csv")],
        [numbered([1]), "not ours".into()]
    );
    assert_eq!(read(&site, &format!("parts/x.{}_00001.csv", site.file("x.csv")["id"])), numbered([2]));
    assert_contains(notices(&site, "y.csv"), "Other files have the usual names");
    assert_eq!(site.names_in("parts").len(), 1 + 1 + 6);
}

/// Whoever reads the parts may take them away at any time, so none may come twice either.
#[test]
fn a_split_that_is_killed_at_any_step_leaves_each_part_exactly_once() {
    let (site, mut taken) = (splitting("split.max_records = 2"), Vec::new());
    let mut take_parts = || {
        for name in site.names_in("parts").into_iter().filter(|name| name != "_landfall") {
            taken.push((name.clone(), read(&site, &format!("parts/{name}"))));
            fs::remove_file(site.path(&format!("parts/{name}"))).unwrap();
        }
    };
    let steps =
        ["claimed", "chunk-written", "written", "sink-committing", "sink-committed", "part-published", "committed"];
    for (step, first) in steps.iter().zip((0..).step_by(6)) {
        site.write(&format!("in/{first:02}.csv"), numbered(first..first + 6));
        assert!(site.start_with_fault(&format!("{step}=kill"), &["run", "--once"]).wait().was_killed(), "{step}");
        take_parts();
        site.once().exits(0);
        take_parts();
    }
    site.delete_state();
    site.once().exits(0);
    take_parts();
    taken.sort();
    let part = |first: u64| (format!("{:02}_{:05}.csv", first / 6 * 6, first % 6 / 2 + 1), numbered(first..first + 2));
    assert_eq!(taken, Vec::from_iter((0..42).step_by(2).map(part)));
    assert_eq!(site.names_in("parts/_landfall/staging"), [""; 0]);
}

#[test]
fn the_command_splits_once_and_never_reads_its_own_parts() {
    let site = Site::sqlite();
    site.write("in/a.json", r#"{"day":"mon","rows":[1,2,3]}"#);
    let keys = ["-o", "max_records=2", "-o", "split.common=true", "-o", "paths={rows='r'}"];
    for _ in 0..2 {
        site.run(&[&["split", "in", "--to", "in/parts"], &keys[..]].concat()).exits(0);
        assert_eq!(site.names_in("in/parts"), ["_landfall", "a_r_00001.json", "a_r_00002.json"]);
    }
    assert_eq!(read(&site, "in/parts/a_r_00002.json"), "{\"day\":\"mon\",\"rows\":[3]}\n");
    assert_contains(site.run(&["split", "in", "--to", "in"]).exits(2).stderr, "source's own folder");
    site.run(&[&["split", "in/a.json", "--to", "in"], &keys[..]].concat()).exits(0);
    assert_eq!(site.names_in("in").len(), 5);
}

#[test]
fn keys_and_commands_that_are_about_rows_are_refused() {
    for (keys, problem) in [
        ("sinks = 'out'", "has `split`"),
        ("filter = 'true'", "filter: unknown key"),
        ("split.max_record = 1", "`max_records`"),
    ] {
        assert_contains(splitting(keys).run(&["check", "--offline"]).exits(2).stderr, problem);
    }
    assert_contains(splitting("").run(&["undo", "t", "*"]).exits(1).stderr, "cannot be taken back");
}
