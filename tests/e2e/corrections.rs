//! A path that comes again with other records, under `on_change = "auto"` and `"new"`.

use crate::harness::{Site, assert_contains, gzip, numbered};

on_every_sink!(a_corrected_file_fails_until_reprocess_replaces_the_version_that_it_repeats);

const PAY: &str = "id,amount\n1,100\n2,200\n";
const CORRECTED: &str = "id,amount\n1,100\n2,250\n";

fn amounts(site: &Site) -> String {
    site.sink.rows("t", &["id", "amount"]).join(" ")
}

fn a_corrected_file_fails_until_reprocess_replaces_the_version_that_it_repeats(site: Site) {
    for content in ["id,amount\n7,700\n", PAY] {
        site.write("in/pay.csv", content);
        site.once().exits(0);
    }
    site.delete_state();
    site.write("in/pay.csv", CORRECTED);
    let said = site.once().exits(1).stderr;
    assert_contains(&said, "it repeats records of its earlier version, first at line 2");
    assert_contains(&said, "`landfall reprocess t pay.csv` replaces");
    assert_contains(&said, "`landfall reprocess t pay.csv -o on_change=append` adds");
    assert_eq!(amounts(&site), "1|100 2|200 7|700");
    site.run(&["status"]).exits(1);

    assert_contains(site.run(&["reprocess", "t", "pay.csv"]).exits(0).stderr, "Its rows replace those of the version");
    assert_eq!(amounts(&site), "1|100 2|250 7|700");
    site.run(&["status"]).exits(0);
    site.run(&["verify"]).exits(0);
}

#[test]
fn a_version_that_was_added_on_purpose_stays_beside_the_one_that_it_repeats() {
    let site = Site::sqlite();
    for (content, status) in [(PAY, 0), (CORRECTED, 1)] {
        site.write("in/pay.csv", content);
        site.once().exits(status);
    }
    for keys in [&["-o", "on_change=append"][..], &[]] {
        site.run(&[&["reprocess", "t", "pay.csv"], keys].concat()).exits(0);
        assert_eq!(amounts(&site), "1|100 1|100 2|200 2|250");
    }
}

#[test]
fn a_correction_is_noticed_however_it_was_saved() {
    let first = "id,day,amount\n1,2026-01-25,100.50\n2,2026-01-25,200.00\n";
    for (name, content) in [
        ("pay.csv", "\u{feff}ID;Day;Amount\r\n\"1\";25.01.2026;100,5\r\n2;25.01.2026;250\r\n".into()),
        ("pay.csv", "amount,id,day\n100.5,1,1/25/2026\n250,2,1/25/2026\n".into()),
        ("pay.csv", first.replace("amount", "sum").into_bytes()),
        ("pay.csv", "id,day,amount\n2,2026-01-25,200.00\n1,2026-01-25,100.50\n".into()),
        ("pay.csv", "id,day,amount\n1,2026-01-25,100.50\n".into()),
        ("pay.csv", "id,day,currency,amount\n1,2026-01-25,EUR,100.50\n2,2026-01-25,EUR,200.00\n".into()),
        ("pay (1).csv", first.replace("200.00", "250.00").into_bytes()),
        ("pay.csv.gz", gzip(first.replace("200.00", "250.00"))),
    ] {
        let site = Site::sqlite();
        site.write("in/pay.csv", first);
        site.once().exits(0);
        site.write(&format!("in/{name}"), content);
        assert_contains(site.once().exits(1).stderr, "it repeats records");
        site.assert_ids([1, 2]);
    }
}

#[test]
fn large_files_that_overlap_fail_and_those_that_do_not_are_appended() {
    let site = Site::sqlite();
    for (ids, status) in [(0..30_000, 0), (29_999..40_000, 1), (15_000..15_300, 1), (30_000..40_000, 0)] {
        site.write("in/window.csv", numbered(ids));
        site.once().exits(status);
    }
    site.assert_ids(0..40_000);
}

#[test]
fn a_file_that_changes_what_it_had_grown_by_or_adds_an_earlier_day_fails() {
    for versions in [[&[1][..], &[1, 2], &[1, 3]], [&[1], &[2], &[1, 2]]] {
        let site = Site::sqlite();
        for (ids, status) in versions.iter().zip([0, 0, 1]) {
            site.write("in/a.csv", numbered(ids.iter().copied()));
            site.once().exits(status);
        }
        site.assert_ids([1, 2]);
        site.run(&["reprocess", "t", "--failed"]).exits(0);
        site.assert_ids(versions[2].iter().copied());
    }
}

#[test]
fn a_row_that_is_filtered_out_may_come_every_day() {
    let site = Site::sqlite();
    site.configure("filter = 'id > 0'");
    for id in [1, 2] {
        site.write("in/a.csv", numbered([0, id]));
        site.once().exits(0);
    }
    site.assert_ids([1, 2]);
}

#[test]
fn header_and_trailer_records_may_come_every_day_and_detail_records_may_not() {
    let site = Site::sqlite();
    let layout = |prefix| format!("{{ prefix = '{prefix}', widths = [1, 2], names = ['kind', 'id'] }}");
    site.configure(&format!("format.layouts = {{ head = {}, detail = {} }}", layout("H"), layout("D")));
    for (content, status) in [("H01 D11 H02 D12", 0), ("H01 D21 H02 D22", 0), ("H03 D21 D22", 1)] {
        site.write("in/a.txt", content.replace(' ', "\n") + "\n");
        site.once().exits(status);
    }
    assert_contains(site.file("a.txt")["error"].to_string(), "first at line 2 of detail");
    assert_eq!(site.sink.rows("t_detail", &["id"]), ["11", "12", "21", "22"]);
}

#[test]
fn under_new_each_arrival_lands_whole_but_the_rest_of_a_stalled_upload_does_not() {
    let site = Site::sqlite();
    site.configure("on_change = 'new'");
    for content in ["id,amount\n1,100\n2,2", PAY, PAY, "id,amount\n1,100\n2,200\n3,300\n"] {
        site.write("in/pay.csv", content);
        site.once().exits(0);
    }
    site.write("in/pay (1).csv", PAY);
    site.once().exits(0);
    assert_eq!(amounts(&site), "1|100 1|100 1|100 1|100 2|200 2|200 2|200 2|200 3|300");
}

#[test]
fn load_names_its_own_choices() {
    let site = Site::sqlite();
    let load = site.load_arguments("in/pay.csv");
    site.write("in/pay.csv", PAY);
    site.run(&load).exits(0);
    site.write("in/pay.csv", CORRECTED);
    assert_contains(site.run(&load).exits(1).stderr, "`-o on_change=replace` replaces all");
    site.run(&[&load[..], &["-o", "on_change=replace"]].concat()).exits(0);
    assert_eq!(amounts(&site), "1|100 2|250");
}
