//! Knowing that a file is whole: markers, control totals and checksums.

use std::{fs, io::Write};

use crate::{
    formats::{assert_fails, loaded},
    harness::{Site, assert_contains, eventually, gzip, numbered},
};

const TRAILER: &str = r"control = { pattern = '^TRL,(?<rows>\d+),(?<sum>.*)$', sum_column = 'Amount' }";

#[test]
fn a_file_waits_for_its_marker_which_is_never_data() {
    let site = Site::sqlite();
    site.configure("marker = '{name}.done'");
    site.write("in/x/a.csv", numbered([1]));
    site.write("in/gone.csv", numbered([2]));
    assert_contains(site.once().exits(0).stderr, "waiting for the marker or control file of 2 files");
    assert_contains(site.run(&["explain", "t", "x/a.csv"]).exits(0).stdout, "x/a.csv.done");
    site.assert_ids([]);
    site.write("in/x/a.csv.done", numbered([7]));
    fs::remove_file(site.path("in/gone.csv")).unwrap();
    site.once().exits(0);
    site.assert_ids([1]);
    assert_eq!(site.files().len(), 2);
    assert_contains(site.file("gone.csv")["error"].to_string(), "removed before");
}

#[test]
fn the_marker_of_an_earlier_version_does_not_release_the_next() {
    let site = Site::sqlite();
    site.configure("marker = '_SUCCESS'\nschedule = 'watch'");
    site.write_dated("in/a.csv", numbered([1]), 1000);
    site.write_dated("in/_SUCCESS", "", 1001);
    site.once().exits(0);
    site.write_dated("in/a.csv", numbered([2]), 2000);
    site.once().exits(0);
    site.assert_ids([1]);
    let daemon = site.start(&["run"]);
    site.write_dated("in/_SUCCESS", "", 2001);
    eventually("it lands", || site.ids() == [1, 2]);
    daemon.terminate().exits(0);
}

#[test]
fn a_trailer_must_agree_with_the_data_and_is_not_a_record() {
    let data = "id,amount\r\n1,10.50\r\n2,-0.25\r\n";
    let site = loaded(TRAILER, "a.csv.gz", gzip(format!("{data}TRL,002,10.25\r\n\r\n")));
    site.assert_ids([1, 2]);
    assert_eq!(["loaded", "rejected", "skipped"].map(|count| site.file("a.csv.gz")[count].clone()), [2, 0, 1]);
    assert_fails(TRAILER, "a.csv", format!("{data}TRL,3,10.25"), "says 3 rows, and there are 2");
    assert_fails(TRAILER, "a.csv", format!("{data}TRL,2,10.5"), "sums to 10.5, and it sums to 10.25");
    assert_fails(TRAILER, "a.csv", format!("{data}TRL,2,ten"), "which is not a number");
    assert_fails(TRAILER, "a.csv", data, "no line of the file matches the control pattern");
}

#[test]
fn rejected_records_count_towards_the_totals_and_a_header_line_can_hold_them() {
    let keys = format!("{TRAILER}\nmax_rejects = 1\ncolumns.id.type = 'integer'\nformat.skip_matching = '^#'");
    let site = loaded(&keys, "a.csv", "TRL,3,6\nid,amount\n1,1\n# note\nx,2\n3,3\n");
    site.assert_ids([1, 3]);
}

#[test]
fn batch_trailers_add_up_over_the_parts_that_they_count() {
    let keys = r"
        control = [
            { pattern = '^8(?<rows>\d{2})(?<sum>\d{5})$', sum_column = 'amount', parts = 'entry' },
            { pattern = '^9(?<rows>\d{2})$', parts = ['batch'] },
        ]
        columns.amount = { type = 'decimal(9,2)', implied_decimals = 2 }
        format.layouts.batch = { prefix = '5', widths = [1, 2], names = ['type', 'name'] }
        format.layouts.entry = { prefix = '6', widths = [1, 4], names = ['type', 'amount'] }";
    let file = "5ab\n60100\n60250\n80200350\n5cd\n60001\n80100001\n902\n";
    assert_eq!(loaded(keys, "a.txt", file).sink.rows("t_entry", &["_row"]), ["2", "3", "6"]);
    assert_fails(keys, "a.txt", file.replace("60250", "60251"), "sums to 3.51, and it sums to 3.52");
    assert_fails(keys, "a.txt", file.replace("902", "903"), "says 3 rows, and there are 2");
}

#[test]
fn a_control_file_is_waited_for_and_its_checksums_must_agree() {
    // Those of "id\n1\n".
    let (md5, sha256) =
        ("bc9280dfc1d4e67233f138f5bbbf0951", "7cde7fb64fd82bd152710cf238e017b9ab46c0592483edc067ba4f6c75fac108");
    let site = Site::sqlite();
    site.configure(
        r"control = [
            { file = '{name}.ctl', pattern = '^rows=(?<rows>\d+) md5=(?<md5>\w+)$' },
            { file = '{stem}.sha256', pattern = '^(?<sha256>\w{64}) ' },
        ]",
    );
    site.write("in/a.csv", "id\n1\n");
    site.write("in/a.csv.ctl", format!("\u{feff}rows=1 md5={}\r\n", md5.to_uppercase()));
    site.once().exits(0);
    assert_eq!(site.file("a.csv")["state"], "waiting");
    site.write("in/a.sha256", format!("{}  a.csv\n", "0".repeat(64)));
    assert_contains(site.once().exits(1).stderr, &format!("and the data has {sha256}"));
    site.assert_ids([]);
    site.write("in/a.sha256", format!("{sha256}  a.csv\n"));
    site.run(&["reprocess", "t", "--failed"]).exits(0);
    site.assert_ids([1]);

    let keys = r"control.pattern = '^MD5 (?<md5>\w+)'";
    loaded(keys, "a.csv", format!("id\n1\nMD5 {md5}\n")).assert_ids([1]);
    assert_fails(keys, "a.csv", format!("id\n2\nMD5 {md5}\n"), "gives the md5");
}

#[test]
fn an_old_marker_vouches_for_no_new_version_even_when_the_state_is_lost() {
    let site = Site::sqlite();
    site.configure("marker = '{name}.done'");
    site.write_dated("in/a.csv", numbered([1]), 1000);
    site.write_dated("in/a.csv.done", "", 900);
    site.once().exits(0);
    site.write_dated("in/a.csv", numbered([2]), 2000);
    site.delete_state();
    site.once().exits(0);
    site.assert_ids([1]);
}

#[test]
fn a_rejected_row_fails_a_file_with_control_totals_unless_max_rejects_allows_it() {
    let keys = format!("{TRAILER}\ncolumns.id = {{ type = 'integer' }}");
    let file = "id,Amount\n1,1.00\nx,0.76\n3,0.64\nTRL,3,2.40\n";
    assert_fails(&keys, "a.csv", file, "max_rejects allows 0 with `control`, since what is stored would not add up");
    loaded(&format!("{keys}\nmax_rejects = 1"), "a.csv", file).assert_ids([1, 3]);
}

#[test]
fn a_stalled_upload_is_neither_read_nor_deleted_until_it_is_closed() {
    let site = Site::sqlite();
    site.configure("after_load = 'delete'\nschedule = '100ms'");
    let mut upload = fs::File::create(site.path("in/a.csv")).unwrap();
    upload.write_all(b"id,amount\n1,10.50\n2,12").unwrap();
    site.write("in/b.csv", "id,amount\n3,1.25\n");
    site.run(&["check"]).exits(0);
    assert_contains(site.once().exits(1).stderr, "a.csv: a program has it open for writing");
    assert_eq!(site.file("a.csv")["state"], "waiting");
    let daemon = site.start(&["run"]);
    eventually("the other file is deleted", || site.names_in("in") == ["a.csv"]);
    site.assert_ids([3]);
    assert_contains(site.run(&["explain", "t", "a.csv"]).stdout, "A program has it open for writing");
    upload.write_all(b"34.50\n").unwrap();
    drop(upload);
    eventually("it is deleted", || site.names_in("in").is_empty());
    daemon.terminate().exits(0);
    assert_eq!(site.sink.sql("SELECT id || ':' || (amount * 100 = 123450) FROM t ORDER BY id"), ["1:0", "2:1", "3:0"]);
}

#[test]
fn a_followed_file_is_read_while_it_is_open_for_writing() {
    let site = Site::sqlite();
    site.configure("follow = true");
    let mut log = fs::File::create(site.path("in/a.csv")).unwrap();
    log.write_all(numbered([1, 2]).as_bytes()).unwrap();
    site.once().exits(0);
    site.assert_ids([1, 2]);
}
