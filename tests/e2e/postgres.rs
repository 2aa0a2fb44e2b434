//! What is particular to a Postgres sink.

mod connections;
mod publications;
mod tls;

use crate::harness::{Kind, Site, assert_contains, numbered};

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn trailing_nuls_are_trimmed_and_any_other_rejects_its_row() {
    let site = Site::new(Kind::Postgres);
    site.configure("single_schema = true");
    site.write("in/a.csv", "id,name\n1,pad\0\0\n2,mid\0dle\n3,fine\n");
    site.write("in/b.jsonl", "{\"id\":4,\"doc\":{\"k\":\"a\\u0000\"}}\n{\"id\":5,\"doc\":{\"k\":\"a\\u0000b\"}}\n");
    site.once().exits(0);
    assert_eq!(site.sink.rows("t", &["id", "name", "doc"]), ["1|pad|∅", "3|fine|∅", "4|∅|{\"k\": \"a\"}"]);
    assert_eq!(site.sink.rows("t_error", &["_file", "_row", "column_name"]), ["a.csv|3|name", "b.jsonl|2|doc"]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn names_that_differ_only_after_byte_63_stay_apart() {
    let site = Site::new(Kind::Postgres);
    let long = "n".repeat(70);
    for (file, table) in [("a", "1"), ("b", "1"), ("a", "2")] {
        site.write(&format!("in/{file}.csv"), format!("{long}_x,{long}_y\n1,2\n"));
        let (url, table) = (format!("in/{file}.csv"), format!("{long}{table}"));
        site.run(&["load", &url, "--to", &site.sink.url, "--table", &table, "-o", "audit=none"]).exits(0);
    }
    let widths = "SELECT CAST(COUNT(*) AS TEXT) FROM information_schema.columns
                  WHERE table_schema = current_schema() AND column_name LIKE 'nnn%' GROUP BY table_name";
    assert_eq!(site.sink.sql(widths), ["2", "2"]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_file_with_too_many_columns_fails_alone_and_loads_with_select() {
    let site = Site::new(Kind::Postgres);
    let names: Vec<_> = (0..1700).map(|column| format!("c{column}")).collect();
    site.write("in/wide.csv", format!("id,{}\n1{}\n", names.join(","), ",7".repeat(1700)));
    site.write("in/narrow.csv", numbered([2]));
    site.once().exits(1);
    for part in ["1600", "select"] {
        assert_contains(site.file("wide.csv")["error"].to_string(), part);
    }
    site.assert_ids([2]);
    site.run(&[&site.load_arguments("in/wide.csv")[..], &["-o", "select=[\"id\"]"]].concat()).exits(0);
    site.assert_ids([1, 2]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_users_table_keeps_its_types_defaults_and_constraints() {
    let site = Site::new(Kind::Postgres);
    site.sink.sql(
        "CREATE TABLE t (serial_number serial, id int PRIMARY KEY CHECK (id <> 30000), name varchar(20),
                         amount numeric(8,2), kind text DEFAULT 'plain', _file text)",
    );
    site.configure("max_rejects = 3\n[runtime]\nmemory = \"16MiB\"");
    site.write_dated("in/a.csv", numbered(0..50_000) + "7,again,1\n50000,far too long for this column,1\n", 1);
    site.write_dated("in/b.csv", "id,kind\n50001,special\n", 2);
    site.write_dated("in/all_known.csv", numbered(0..10), 3);
    site.write_dated("in/c.csv", numbered([50_002]), 4);
    site.once().exits(1);
    assert_eq!(site.file("all_known.csv")["state"], "failed");
    site.assert_ids((0..50_003).filter(|id| ![30_000, 50_000].contains(id)));
    assert_eq!(
        site.sink.sql("SELECT kind, _file FROM t WHERE id > 50000 ORDER BY id"),
        ["special|b.csv", "plain|c.csv"]
    );
    let rejects = site.sink.rows("t_error", &["_row", "record", "reason"]);
    let expected =
        [("30002|30000,", "check constraint"), ("50002|7,again,1|", "duplicate key"), ("50003|50000,", "too long")];
    assert_eq!(rejects.len(), expected.len());
    for (reject, (start, reason)) in rejects.iter().zip(expected) {
        assert!(reject.starts_with(start) && reject.contains(reason), "{reject}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_time_that_its_column_would_round_is_rejected() {
    let site = Site::new(Kind::Postgres);
    site.sink.sql("CREATE TABLE t (id bigint, at timestamp(0))");
    site.write("in/a.csv", "id,at\n1,2024-01-01 10:00:00.7\n2,2024-01-01 10:00:00\n");
    site.once().exits(0);
    site.assert_ids([2]);
    assert_contains(&site.sink.rows("t_error", &["reason"])[0], "never rounded");
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_table_that_cannot_be_altered_holds_up_only_the_files_that_need_it() {
    let site = Site::new(Kind::Postgres);
    let role = site.sink.sql("SELECT CAST(current_schema() AS TEXT)").remove(0);
    site.sink.sql(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT ALL ON SCHEMA {role} TO {role};
         CREATE TABLE t (id bigint); GRANT INSERT ON t TO {role}"
    ));
    ["id\n1\n", "id,extra\n2,x\n", "id\n3\n"]
        .iter()
        .zip(0..)
        .for_each(|(text, n)| site.write(&format!("in/{n}.csv"), text));
    let url = format!("postgres://{role}:x@{}", site.sink.url.split_once('@').unwrap().1);
    assert_contains(site.run(&["load", "in", "--to", &url, "--table", "t"]).exits(1).stderr, "to own a table");
    site.assert_ids([1, 3]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_wrong_password_is_named_as_such_and_never_shown() {
    let site = Site::new(Kind::Postgres);
    let url = format!("postgres://postgres:hunter2@{}", site.sink.url.split_once('@').unwrap().1);
    site.write("in/a.csv", numbered([1]));
    site.write(
        "landfall.toml",
        std::fs::read_to_string(site.path("landfall.toml")).unwrap().replace(&site.sink.url, &url),
    );
    for command in [&["check"][..], &["run", "--once"], &["status", "--json"], &["load", "in", "--to", &url]] {
        let ran = site.run(command).exits(1);
        let output = ran.stdout + &ran.stderr;
        assert!(output.contains("password") && !output.contains("hunter2"), "{output}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_meta_schema_is_made_and_takes_the_receipts_and_rejects() {
    let site = Site::new(Kind::Postgres);
    let meta = site.sink.sql("SELECT current_schema() || '_meta'").remove(0);
    let config = std::fs::read_to_string(site.path("landfall.toml")).unwrap();
    site.write("landfall.toml", config.replace("[sinks.out]", &format!("[sinks.out]\nmeta_schema = \"{meta}\"")));
    site.write("in/a.csv", numbered([1]) + "bad\n");
    site.once().exits(0);
    site.delete_state();
    site.once().exits(0);
    site.run(&["verify"]).exits(0);
    site.assert_ids([1]);
    assert_eq!(
        site.sink.sql("SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"),
        ["t"]
    );
    assert_eq!(site.sink.sql(&format!("SELECT record FROM {meta}.t_error")), ["bad"]);
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn chunks_share_one_copy_and_a_row_that_it_refuses_is_still_rejected_alone() {
    let site = Site::new(Kind::Postgres);
    site.configure("max_rejects = 2\n[runtime]\nmemory = \"16MiB\"");
    site.write("in/a.csv", numbered(0..60_000).replace("\n50000,", "\n50000,too,many,"));
    site.once().exits(0);
    // Rows have the number of the statement that wrote them.
    assert_eq!(site.sink.sql("SELECT DISTINCT concat(xmin, ' ', cmin) FROM t").len(), 1);

    site.sink.sql("CREATE INDEX ON t ((1 / (id - 90000)))");
    site.write("in/b.csv", numbered(60_000..100_000));
    site.once().exits(0);
    site.assert_ids((0..100_000).filter(|id| ![50_000, 90_000].contains(id)));
    assert_eq!(site.sink.rows("t_error", &["_file", "_row"]), ["a.csv|50002", "b.csv|30002"]);
}
