//! `unique` and `assert`.

use super::{fails, lands};
use crate::harness::{Site, assert_contains, numbered};

on_every_sink!(a_row_that_fails_an_assertion_is_rejected);

fn a_row_that_fails_an_assertion_is_rejected(site: Site) {
    site.configure("filter = 'id <> 6'\nassert = ['amount > 0', '\"Due\" >= paid']\nmax_rejects = 2\ndrop = 'paid'");
    lands(&site, 1, "a.csv", "id,amount,Due,paid\n1,5,3,3\n2,-1,3,9\n3,,3,1\n4,5,3,4\n5,5,3,1\n6,-1,0,1\n");
    site.assert_ids([1, 3, 5]);
    let mut rejects = site.sink.rows("t_error", &["_row", "code", "reason"]);
    rejects.sort();
    let expected =
        ["3|assertion_failed|it fails assert[0]: amount > 0", "5|assertion_failed|it fails assert[1]: \"Due\" >= paid"];
    assert_eq!(rejects, expected);
    let error = fails(&site, 2, "b.csv", "id,amount,Due,paid\n7,0,1,1\n8,0,1,1\n9,0,1,1\n10,1,1,1\n");
    assert_contains(error, "3 of 4 records were rejected");
}

#[test]
fn a_record_that_deletes_needs_only_its_keys() {
    let site = Site::sqlite();
    site.configure(
        "write = 'merge'\nkeys = 'id'\ndelete_when = \"op = 'D'\"\nunique = 'id'\nassert = 'amount IS NOT NULL'\n\
         columns.name.required = true\ncolumns.twice.expr = 'amount * 2'",
    );
    lands(&site, 1, "a.csv", "op,id,name,amount\nI,1,a,1\nI,2,b,2\nI,3,c,3\n");
    lands(&site, 2, "b.csv", "op,id,name,amount\nI,4,d,\nD,1,,\nI,5,,5\nD,2,,\nI,2,e,6\nI,6,f,7\n");
    site.assert_ids([2, 3, 6]);
    assert_eq!(site.sink.sql("SELECT code FROM t_error ORDER BY _row"), ["assertion_failed", "missing_required"]);
    assert_eq!(site.run(&["preview", "--source", "t"]).exits(0).stdout.matches("amount IS NOT NULL").count(), 1);
}

#[test]
fn a_file_fails_if_two_of_its_rows_have_the_same_values() {
    let site = Site::sqlite();
    site.configure("unique = ['id', 'Shop']");
    site.write("in/other.csv", "id,shop,n\n1,1a,0\n");
    lands(&site, 1, "a.csv", "id,shop,n\n1,1a,1\n11,a,2\n2,,3\n2,,4\n");
    let error = fails(&site, 2, "b.csv", "id,shop,n\n3,a,5\n4,a,6\n4,a,7\n3,a,8\n");
    assert_contains(&error, "line 4 has the same id, Shop as line 3, which `unique` forbids, and there are 2 repeats");
    assert_contains(site.run(&["preview", "--source", "t"]).exits(1).stderr, &error);
    let grown = fails(&site, 3, "a.csv", "id,shop,n\n1,1a,1\n11,a,2\n2,,3\n2,,4\n11,a,9\n");
    assert_contains(grown, "line 6 has the same id, Shop as line 3");
    site.assert_ids([1, 1, 2, 2, 11]);
    site.configure("unique = 'idd'");
    assert_contains(fails(&site, 4, "c.csv", "id,shop,n\n7,a,1\n"), "unique names idd");
}

#[test]
fn a_repeat_is_found_among_more_rows_than_memory_holds() {
    let site = Site::new(crate::harness::Kind::Parquet);
    site.configure("unique = 'id'\n[runtime]\nmemory = '16MiB'\nspool_dir = 'spool'");
    site.write("spool/.keep", "");
    let error = fails(&site, 1, "a.csv", numbered((0..300_000).chain([7])));
    assert!(error.ends_with("line 300002 has the same id as line 9, which `unique` forbids"), "{error}");
}
