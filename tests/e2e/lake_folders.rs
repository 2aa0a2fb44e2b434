//! Folders that other programs have laid out: Hive's partitions, and tables with a log of their own.

use serde_json::json;

use crate::harness::{Site, assert_contains};

/// The bytes of a Parquet file with these rows.
fn parquet(site: &Site, csv: &str) -> Vec<u8> {
    site.write("made/rows.csv", csv);
    site.run(&["load", "made/rows.csv", "--to", "made/lake", "-o", "audit=none"]).exits(0);
    let part = site.names_in("made/lake/rows").into_iter().find(|name| name.ends_with(".parquet")).unwrap();
    let bytes = std::fs::read(site.path(&format!("made/lake/rows/{part}"))).unwrap();
    std::fs::remove_dir_all(site.path("made")).unwrap();
    bytes
}

#[test]
fn partition_folders_become_columns() {
    let site = Site::sqlite();
    site.write("in/region=north%2Feast/day=2026-03-14/0.parquet", parquet(&site, "id\n1\n"));
    site.write("in/region=__HIVE_DEFAULT_PARTITION__/day=2026-03-15/0.csv", "id\n2\n");
    site.write("in/region=south/day=2026-03-16/0.csv", "id,Region\n3,South\n");
    site.write("in/region=west/day=2026-03-17/0.jsonl", "{\"id\":4,\"region\":\"West\"}\n{\"id\":5}\n");
    site.configure("");
    site.once().exits(0);
    assert_eq!(
        site.sink.rows("t", &["id", "region", "day"]),
        ["1|north/east|2026-03-14", "2|∅|2026-03-15", "3|South|2026-03-16", "4|West|2026-03-17", "5|west|2026-03-17"]
    );

    let preview = site.run(&["preview", "in", "-o", "path_columns=", "-o", "include=*/*/*.parquet", "--json"]).exits(0);
    assert_eq!(preview.json()["parts"][0]["columns"], json!([{"name": "id", "type": "integer"}]));
}

#[test]
fn a_table_with_a_log_is_refused_by_name_and_left_as_it_is() {
    for (name, log, data) in [
        ("Delta Lake", "_delta_log/00000000000000000000.json", "day=1/part-0.parquet"),
        ("Apache Iceberg", "metadata/v1.metadata.json", "data/day=1/0.parquet"),
        ("Apache Hudi", ".hoodie/hoodie.properties", "2026/03/0.parquet"),
    ] {
        let site = Site::sqlite();
        site.write("in/plain/data/0.parquet", parquet(&site, "id\n1\n"));
        site.write("in/plain/metadata/0.csv", "id\n2\n");
        site.write(&format!("in/table/{data}"), parquet(&site, "id\n3\n"));
        site.write(&format!("in/table/{log}"), "{\"id\":4}");
        site.configure("after_load = \"delete\"\nmove_failed_to = \"failed\"");
        assert_contains(site.once().exits(1).stderr, name);
        site.assert_ids([1, 2]);
        assert!(site.path(&format!("in/table/{data}")).exists() && site.path(&format!("in/table/{log}")).exists());
        assert_contains(site.run(&["preview", "in/table"]).exits(1).stderr, name);
        site.run(&["preview", &format!("in/table/{data}")]).exits(0);
    }
}

#[test]
fn a_partition_of_a_table_with_a_log_is_refused_too() {
    let site = Site::sqlite();
    site.write("table/day=1/part-0.parquet", parquet(&site, "id\n1\n"));
    site.write("table/_delta_log/00000000000000000000.json", "{}");
    assert_contains(site.run(&site.load_arguments("table/day=1")).exits(1).stderr, "Delta Lake");
}
