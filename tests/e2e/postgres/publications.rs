//! A database whose tables are all published for logical replication.

use crate::harness::{Kind, Site, assert_contains, numbered};

const PUBLISH: &str = "CREATE PUBLICATION everything FOR ALL TABLES";
const IDENTIFIED: &str = "SELECT CAST(relname AS TEXT) FROM pg_class WHERE relreplident = 'f' ORDER BY 1";

/// The sink and the state share a database of their own.
fn site(source_keys: &str) -> Site {
    let mut site = Site::new(Kind::Postgres);
    let name = site.sink.sql("SELECT CAST(current_schema() AS TEXT)").remove(0);
    site.sink.sql(&format!("CREATE DATABASE {name}"));
    site.sink.url = format!("{}/{name}", site.sink.url.rsplit_once('/').unwrap().0);
    site.configure(&format!("{source_keys}\n[state]\nurl = '{}'", site.sink.url));
    site
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_table_that_is_published_from_the_start_is_merged_into() {
    let site = site("write = 'merge'\nkeys = ['id']");
    site.sink.sql(PUBLISH);
    site.write_dated("in/a.csv", "id,v\n1,a\n2,a\n", 1);
    site.write_dated("in/b.csv", "id,v\n2,b\n3,b\n", 2);
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "v"]), ["1|a", "2|b", "3|b"]);
    let keyless = "SELECT CAST(relname AS TEXT) FROM pg_class c WHERE relkind = 'r' AND relname LIKE '\\_landfall%'
                   AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
    assert_eq!(site.sink.sql(keyless), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn tables_that_are_published_later_still_have_their_files_replaced_and_undone() {
    let site = site("on_change = 'replace'");
    site.write_dated("in/a.csv", numbered([1, 2]) + "bad\n", 1);
    site.write_dated("in/b.csv", numbered([3]), 2);
    site.once().exits(0);
    site.run(&["reprocess", "t", "b.csv"]).exits(0);
    assert_eq!(site.sink.sql(IDENTIFIED), [""; 0]);

    site.sink.sql(PUBLISH);
    site.write_dated("in/a.csv", numbered([4]), 3);
    site.once().exits(0);
    site.run(&["undo", "t", "b.csv"]).exits(0);
    site.assert_ids([4]);
    assert_eq!(site.sink.rows("t_error", &["record"]), [""; 0]);
    assert_eq!(site.sink.sql(IDENTIFIED), ["t", "t_error"]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn an_overwrite_identifies_only_the_partitions_that_lack_a_key_and_respects_an_owners_refusal() {
    let site = site("write = 'overwrite'");
    site.sink.sql(&format!(
        "CREATE TABLE t (id bigint) PARTITION BY RANGE (id);
         CREATE TABLE keyed PARTITION OF t (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10);
         CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (11);
         {PUBLISH} WITH (publish_via_partition_root)"
    ));
    site.write_dated("in/a.csv", "id\n2\n12\n", 1);
    site.once().exits(0);
    site.assert_ids([2, 12]);
    assert_eq!(site.sink.sql(IDENTIFIED), ["rest", "t_error"]);

    site.sink.sql("ALTER TABLE rest REPLICA IDENTITY NOTHING");
    site.write_dated("in/b.csv", "id\n3\n", 2);
    assert_contains(site.once().exits(1).stderr, "REPLICA IDENTITY FULL");
    assert_eq!(site.file("b.csv")["state"], "queued");
}
