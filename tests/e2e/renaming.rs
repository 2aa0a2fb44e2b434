//! Files that come again under another name, or in another wrapper.

use std::{fs, io::Write};

use crate::harness::{Site, assert_contains, gzip, numbered};

on_every_sink!(a_renamed_file_is_not_loaded_again_and_keeps_its_history);

fn rename(site: &Site, from: &str, to: &str) {
    let to = site.path(&format!("in/{to}"));
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::rename(site.path(&format!("in/{from}")), to).unwrap();
}

fn zipped(member: &str, content: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(member, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(content.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

fn a_renamed_file_is_not_loaded_again_and_keeps_its_history(site: Site) {
    site.write("in/pay_1.csv", numbered([1, 2]));
    site.once().exits(0);
    for (from, to) in [("pay_1.csv", "pay_2.csv"), ("pay_2.csv", "2026/salaries.csv")] {
        rename(&site, from, to);
        site.once().exits(0);
        site.assert_ids([1, 2]);
        assert_eq!(site.file(to)["state"], "skipped");
        site.delete_state();
    }
    site.run(&["run", "--once"]).exits(0);
    site.run(&["reprocess", "t"]).exits(0);
    site.assert_ids([1, 2]);
    site.append("in/2026/salaries.csv", "3,c,1\n");
    site.once().exits(0);
    site.assert_ids([1, 2, 3]);
    site.write("in/2026/salaries.csv", numbered([1, 4]));
    assert_contains(site.once().exits(1).stderr, "it repeats records");
    site.run(&["reprocess", "t", "--failed"]).exits(0);
    site.assert_ids([1, 4]);
    site.run(&["verify"]).exits(0);
}

#[test]
fn copies_and_other_wrappers_are_not_loaded_whether_they_come_with_the_file_or_later() {
    let text = numbered([1, 2]);
    let copies = [
        ("pay (1).csv", text.clone().into_bytes()),
        ("pay - Copy.csv", text.clone().into()),
        ("archive/pay.csv", text.clone().into()),
        ("pay.csv.gz", gzip(&text)),
        ("pay.zip", zipped("pay.csv", &text)),
    ];
    for is_later in [false, true] {
        let site = Site::sqlite();
        site.write("in/pay.csv", &text);
        if is_later {
            site.once().exits(0);
        }
        copies.iter().for_each(|(name, content)| site.write(&format!("in/{name}"), content));
        assert_eq!(site.run(&["run", "--once", "--json"]).exits(0).json()["sources"][0]["files_skipped"], 5);
        site.run(&["reprocess", "t"]).exits(0);
        assert_eq!(site.sink.rows("t", &["id", "_file"]), ["1|pay.csv", "2|pay.csv"]);
        site.configure("after_load = 'delete'");
        site.once().exits(0);
        assert_eq!(site.names_in("in"), ["archive"]);
    }
}

#[test]
fn a_file_that_is_wrapped_again_at_its_path_is_not_loaded_again() {
    let site = Site::sqlite();
    for content in [gzip(numbered([1])), gzip(gzip(numbered([1])))] {
        site.write("in/pay.csv.gz", content);
        site.once().exits(0);
    }
    site.assert_ids([1]);
    assert_eq!(site.states("pay.csv.gz"), ["loaded", "skipped"]);
}

#[test]
fn another_days_or_shops_file_with_the_same_text_loads_whatever_became_of_the_first() {
    let pairs = [
        ("pay_0105.csv", "pay_0106.csv"),
        ("north/pay.csv", "south/pay.csv"),
        ("mon.csv", "tue.csv"),
        ("pay.csv", "pay_shop2.csv"),
        ("pay_old.csv", "pay_new.csv"),
    ];
    for (first, second) in pairs {
        for fate in ["kept", "tidied", "removed"] {
            let site = Site::sqlite();
            site.configure(if fate == "tidied" { "after_load = 'delete'" } else { "" });
            site.write_dated(&format!("in/{first}"), numbered([1]), 1000);
            site.once().exits(0);
            if fate == "removed" {
                fs::remove_file(site.path(&format!("in/{first}"))).unwrap();
            }
            // One time for both proves nothing, unless the first has gone from under a name with no other number.
            let modified = if fate == "removed" && !first.contains('0') { 2000 } else { 1000 };
            site.write_dated(&format!("in/{second}"), numbered([1]), modified);
            site.once().exits(0);
            assert_eq!(site.ids(), [1, 1], "{second} after {first} was {fate}");
        }
    }
}

#[test]
fn a_file_that_is_finished_and_renamed_between_two_scans_lands_once() {
    for (from, to) in [("pay.csv.partial", "pay.csv"), ("pay.csv", "pay_final.csv"), ("p.csv", "pay.csv")] {
        let site = Site::sqlite();
        site.append(&format!("in/{from}"), "id,amount\n1,5\n2,12");
        site.once().exits(0);
        site.append(&format!("in/{from}"), "34\n");
        rename(&site, from, to);
        site.once().exits(0);
        assert_eq!(site.sink.rows("t", &["id", "amount"]), ["1|5", "2|1234"]);
    }
}

#[test]
fn a_shop_whose_name_has_anothers_in_it_loads() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'");
    for shop in ["york", "new_york", "york_archive_road"] {
        site.write(&format!("in/{shop}/pay.csv"), numbered([1]));
    }
    site.once().exits(0);
    site.assert_ids([1, 1, 1]);
}

#[test]
fn a_file_that_was_taken_for_a_copy_can_be_loaded_in_its_own_right() {
    let site = Site::sqlite();
    for name in ["pay.csv", "pay (1).csv"] {
        site.write(&format!("in/{name}"), numbered([1]));
        site.once().exits(0);
    }
    site.run(&["reprocess", "t", "-o", "on_change=new"]).exits(0);
    site.run(&["reprocess", "t"]).exits(0);
    assert_eq!(site.sink.rows("t", &["_file"]), ["pay (1).csv", "pay.csv"]);
}

#[test]
fn an_archive_of_files_that_have_landed_is_asked_about() {
    let site = Site::sqlite();
    let members = [("a.csv", numbered([1])), ("b.csv", numbered([2]))];
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in &members {
        site.write(&format!("in/{name}"), content);
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    site.once().exits(0);
    site.write("in/january.zip", archive.finish().unwrap().into_inner());
    assert_contains(site.once().exits(1).stderr, "it holds the text of a.csv, which has landed");
    site.assert_ids([1, 2]);
}

#[test]
fn under_replace_a_file_that_is_rotated_keeps_its_rows() {
    let site = Site::sqlite();
    site.configure("on_change = 'replace'");
    site.write("in/pay.csv", numbered([1]));
    site.once().exits(0);
    rename(&site, "pay.csv", "pay_0105.csv");
    site.once().exits(0);
    site.assert_ids([1]);
    site.write("in/pay.csv", numbered([2]));
    site.once().exits(0);
    site.assert_ids([1, 2]);
}

#[test]
fn under_merge_a_copy_of_an_old_file_does_not_bring_its_values_back() {
    let site = Site::sqlite();
    site.configure("write = 'merge'\nkeys = 'id'");
    for (name, content) in
        [("1.csv", b"id,v\n1,a\n".to_vec()), ("2.csv", b"id,v\n1,b\n".to_vec()), ("1.csv.gz", gzip("id,v\n1,a\n"))]
    {
        site.write(&format!("in/{name}"), content);
        site.once().exits(0);
    }
    assert_eq!(site.sink.rows("t", &["v"]), ["b"]);
}
