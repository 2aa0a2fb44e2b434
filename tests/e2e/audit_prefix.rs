//! Lakes whose audit columns have another prefix.

use std::fs;

use crate::harness::{Kind, Site, assert_contains};

on_every_sink!(@kind parquet Parquet [test] a_lake_keeps_its_prefix_through_every_change);
on_every_sink!(@kind jsonl Jsonl [test] a_lake_keeps_its_prefix_through_every_change);
on_every_sink!(@kind delta Delta [test] a_lake_keeps_its_prefix_through_every_change);

fn configure(site: &Site, prefix: &str, source_keys: &str) {
    site.configure(source_keys);
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("[sinks.out]", &format!("[sinks.out]\naudit_prefix = {prefix:?}")));
}

fn a_lake_keeps_its_prefix_through_every_change(site: Site) {
    let keys = "max_rejects = \"100%\"";
    configure(&site, "lf_", keys);
    site.write("in/1.csv", "id,lf_file_id,note\n1,11,a\nbad\n");
    site.write("in/2.csv", "id,lf_file_id,note\n2,12,b\nbad\n");
    site.once().exits(0);

    site.configure(keys);
    site.write("in/3.csv", "id,lf_file_id,note,lf_row\n3.5,13,c,x\nbad\n");
    site.once().exits(0);
    site.run(&["compact"]).exits(0);
    site.delete_state();
    site.once().exits(0);
    site.run(&["undo", "t", "2.csv"]).exits(0);
    site.run(&["reprocess", "t", "1.csv"]).exits(0);
    site.run(&["verify"]).exits(0);
    assert_eq!(
        site.sink.rows("t", &["lf_file", "lf_row", "lf_file_id_2", "lf_row_2"]),
        ["1.csv|2|11|∅", "3.csv|2|13|x"]
    );
    assert_eq!(site.sink.rows("t_error", &["lf_file", "lf_row"]), ["1.csv|3", "3.csv|3"]);
    for table in ["t", "t_error"] {
        assert!(site.sink.has_column(table, "lf_file_id") && !site.sink.has_column(table, "_file_id"));
    }

    configure(&site, "_other_", keys);
    assert_contains(site.run(&["check"]).exits(1).stdout, "made with audit_prefix = \"lf_\"");
}

#[test]
fn a_partitioned_csv_lake_finds_rows_by_the_prefixed_id() {
    let site = Site::new(Kind::Jsonl);
    configure(&site, "_lf_", "audit = \"id\"\npartition_by = [\"day\"]");
    let config = fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("\"jsonl\"", "\"csv\""));
    site.write("in/a.csv", "id,day\n1,mon\n");
    site.write("in/b.csv", "id,day\n2,mon\n");
    site.once().exits(0);
    site.run(&["undo", "t", "a.csv"]).exits(0);
    site.run(&["verify"]).exits(0);
    let part = fs::read_to_string(site.path("out/t/day=mon").join(&site.names_in("out/t/day=mon")[0])).unwrap();
    assert_eq!(part, format!("\"id\",\"day\",\"_lf_file_id\"\n2,\"mon\",{}\n", site.file("b.csv")["id"]));
}

#[test]
fn a_column_that_the_config_names_like_an_audit_column_fails_its_file() {
    let site = Site::new(Kind::Parquet);
    configure(&site, "lf_", "columns.lf_row.from = \"line\"");
    site.write("in/a.csv", "id,line\n1,7\n");
    site.once().exits(1);
    assert_contains(site.file("a.csv")["error"].to_string(), "column lf_row has the name of an audit column");
}

#[test]
fn a_prefix_that_cannot_apply_is_refused() {
    for (kind, prefix) in [(Kind::Sqlite, "_lf_"), (Kind::Parquet, ""), (Kind::Parquet, "a b")] {
        let site = Site::new(kind);
        configure(&site, prefix, "");
        assert_contains(site.run(&["check"]).exits(2).stderr, "audit_prefix");
    }
}
