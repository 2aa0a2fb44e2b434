//! Which file is the newer, under `write = "merge"` and `"overwrite"`, and what `verify` sees of a merged table.

use crate::harness::{Kind, Site, assert_contains};

const NEXT_CENTURY: u64 = 4_200_000_000;
const WRITES: [&str; 2] = ["write = 'overwrite'", "write = 'merge'\nkeys = 'id'"];

#[test]
fn a_file_with_a_time_in_the_future_does_not_outrank_those_that_come_after_it() {
    for write in WRITES {
        let site = Site::sqlite();
        site.configure(write);
        site.write_dated("in/future.csv", "id,v\n1,future\n", NEXT_CENTURY);
        site.once().exits(0);
        for name in ["second", "third"] {
            site.write(&format!("in/{name}.csv"), format!("id,v\n1,{name}\n"));
            site.once().exits(0);
            assert_eq!(site.sink.rows("t", &["v"]), [name]);
            site.delete_state();
        }
        site.once().exits(0);
        site.run(&["reprocess", "t", "future.csv"]);
        assert_eq!(site.sink.rows("t", &["v"]), ["third"]);
    }
}

fn an_outranked_file_is_skipped_and_never_deleted(kind: Kind) {
    for write in WRITES {
        let site = Site::new(kind);
        site.configure(&format!("{write}\nafter_load = 'delete'"));
        for (name, modified) in [("new", 3000), ("late", 1000)] {
            site.write_dated(&format!("in/{name}.csv"), format!("id,v\n1,{name}\n"), modified);
            site.once().exits(0);
        }
        assert_eq!(site.sink.rows("t", &["v"]), ["new"]);
        assert_eq!(site.file("late.csv")["state"], "skipped");
        assert_contains(site.file("late.csv")["error"].to_string(), "outranks it");
        // Under merge, this one fills the key that the newer file lacks.
        site.write_dated("in/partly.csv", "id,v\n1,partly\n2,partly\n", 2000);
        site.once().exits(0);
        assert_eq!(site.sink.rows("t", &["v"]).len(), if write.contains("merge") { 2 } else { 1 });
        assert_eq!(site.names_in("in"), ["late.csv", "partly.csv"]);
    }
}

fn verify_notices_rows_that_are_missing_from_a_merged_table(kind: Kind) {
    let site = Site::new(kind);
    site.configure(WRITES[1]);
    site.write_dated("in/a.csv", "id,v\n1,a\n2,a\n2,again\n", 1000);
    site.write_dated("in/b.csv", "id,v\n2,b\n3,b\n", 2000);
    site.once().exits(0);
    for condition in ["id = 1", "id > 0", "id > 0"] {
        site.run(&["verify"]).exits(0);
        site.sink.sql(&format!("DELETE FROM t WHERE {condition}"));
        assert_contains(site.run(&["verify"]).exits(1).stdout, "merges have");
        site.run(&["reprocess", "t"]).exits(0);
        site.assert_ids(1..=3);
    }
}

#[test]
fn an_outranked_file_is_skipped_and_never_deleted_in_sqlite() {
    an_outranked_file_is_skipped_and_never_deleted(Kind::Sqlite);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn an_outranked_file_is_skipped_and_never_deleted_in_postgres() {
    an_outranked_file_is_skipped_and_never_deleted(Kind::Postgres);
}

#[test]
fn verify_notices_rows_that_are_missing_from_a_merged_table_in_sqlite() {
    verify_notices_rows_that_are_missing_from_a_merged_table(Kind::Sqlite);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn verify_notices_rows_that_are_missing_from_a_merged_table_in_postgres() {
    verify_notices_rows_that_are_missing_from_a_merged_table(Kind::Postgres);
}
