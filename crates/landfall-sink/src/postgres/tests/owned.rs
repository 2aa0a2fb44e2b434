//! `meta_schema`, and a role that may make nothing.

use landfall_core::Error;

use super::*;
use crate::{
    Design,
    suite::{
        merging::{held, merge},
        removal::{audited, counted, land_rows, refusal_to_remove, undo},
    },
};

/// A sink with `ddl = false`, whose role has yet to be made.
struct Guest {
    rig: Schema,
    role: String,
    sink: Arc<dyn TableSink>,
}

impl Guest {
    async fn new() -> Self {
        let rig = Schema::new().await;
        let role = format!("Role-$${}", Uuid::now_v7().simple());
        let mut url = rig.url.clone();
        url.set_username(&role).and_then(|()| url.set_password(Some("hunter2"))).unwrap();
        let meta = format!("{}'\\\n", rig.name);
        let keys =
            json!({"type": "postgres", "url": url.as_str(), "schema": rig.name, "meta_schema": meta, "ddl": false});
        Self { sink: configured(keys, "/".as_ref()).unwrap(), rig, role: quote(&role) }
    }

    async fn with_role() -> Self {
        let guest = Self::new().await;
        guest.make_role().await;
        guest
    }

    async fn make_role(&self) {
        self.rig.query(&format!("CREATE ROLE {} LOGIN PASSWORD 'hunter2'", self.role)).await;
    }

    async fn design(&self, wanted: &TableSchema, keys: &[&str]) -> [Design; 1] {
        let current = described(&*self.sink, "t").await.unwrap();
        let keys = keys.iter().map(|&key| key.to_owned()).collect();
        [Design { name: "t".to_owned(), current, wanted: wanted.clone(), keys }]
    }

    /// Twice, as it may be.
    async fn run(&self, script: &str) {
        // Sessions that grant on one database at the same moment fail one another.
        self.rig.query(&format!("SELECT pg_advisory_lock(1); {script} {script}")).await;
    }

    async fn provide(&self, wanted: &TableSchema, keys: &[&str]) -> String {
        let script = self.sink.abilities().owner_ddl.unwrap().script(&self.design(wanted, keys).await).await.unwrap();
        self.run(&script).await;
        script
    }
}

#[track_caller]
fn assert_says(error: Error, class: ErrorClass, parts: &[&str]) {
    assert_eq!(error.class, class, "{error}");
    assert!(parts.iter().chain(&["`landfall ddl SOURCE`"]).all(|part| error.to_string().contains(part)), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_script_written_before_its_role_exists_lets_it_merge_remove_and_count() {
    let guest = Guest::new().await;
    let wanted = audited(&[("k", "text"), ("v", "text")]);
    let designs = [Design { name: "t".to_owned(), current: None, wanted, keys: vec!["k".to_owned()] }];
    let script = guest.sink.abilities().owner_ddl.unwrap().script(&designs).await.unwrap();
    assert!(!script.contains("hunter2") && script.contains("CREATE UNIQUE INDEX"), "{script}");
    guest.make_role().await;
    guest.run(&script).await;
    guest.sink.probe().await.unwrap();
    guest.sink.abilities().owner_ddl.unwrap().probe_tables(&designs).await.unwrap();
    let identity = guest.sink.open().await.unwrap();
    merge(&guest.sink, 1, &[], &[&[("a", "1"), ("b", "1")]]).await.unwrap();
    merge(&guest.sink, 2, &[], &[&[("b", "2"), ("c", "2")]]).await.unwrap();
    undo(&guest.sink, &[1]).await;
    assert_eq!(held(&guest.rig).await, ["b=2", "c=2"]);
    guest.run(&script).await;
    assert_eq!((guest.sink.open().await.unwrap(), counted(&guest.sink).await), (identity, vec![(2, 2, 0)]));
    assert_eq!(guest.rig.strings("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").await, ["t"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn whatever_is_missing_is_named_with_the_command_that_supplies_it() {
    let guest = Guest::with_role().await;
    let layout = audited(&[("n", "integer")]);
    let Guest { rig, role, sink } = &guest;
    assert_says(sink.open().await.unwrap_err(), ErrorClass::Setup, &["_landfall_sink\" is missing"]);
    assert_says(sink.probe().await.unwrap_err(), ErrorClass::Setup, &["the schema", "_landfall_receipts\" is missing"]);
    guest.run(&sink.abilities().owner_ddl.unwrap().script(&[]).await.unwrap()).await;
    assert_says(alter(sink, "t", &layout).await.unwrap_err(), ErrorClass::Transient, &["\"t\" is missing"]);
    let error = sink.abilities().owner_ddl.unwrap().probe_tables(&guest.design(&layout, &[]).await).await.unwrap_err();
    assert_says(error, ErrorClass::Setup, &["\"t\" is missing", "\"t_error\" is missing"]);

    guest.provide(&layout, &[]).await;
    land_rows(sink, 0, &[1]).await;
    let wider = audited(&[("n", "integer"), ("extra", "date")]);
    let current = described(&**sink, "t").await.unwrap().unwrap();
    let wider = TableSchema { columns: vec![current.columns[0].clone(), wider.columns[1].clone()], ..wider };
    let error = alter(sink, "t", &wider).await.unwrap_err();
    assert_says(error, ErrorClass::File, &["lacks the column extra", "on_new_column = \"ignore\"", "`drop`"]);
    rig.query(&format!("REVOKE DELETE ON t FROM {role}")).await;
    let error =
        sink.abilities().owner_ddl.unwrap().probe_tables(&guest.design(&wider, &["n"]).await).await.unwrap_err();
    assert_says(error, ErrorClass::Setup, &["lacks UPDATE, DELETE on", "lacks the column extra"]);
    assert_says(refusal_to_remove(sink, &[1]).await, ErrorClass::Setup, &["permission denied"]);

    guest.provide(&wider, &[]).await;
    assert_eq!(rig.columns_of("t").await, ["n bigint", "_file_id bigint", "_row bigint", "extra date"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_change_that_only_receipts_hold_passes_and_any_other_is_scripted() {
    let guest = Guest::with_role().await;
    let mut layout = schema(&[("d", "decimal(9,1)"), ("at", "timestamp")]);
    guest.provide(&layout, &[]).await;
    layout = described(&*guest.sink, "t").await.unwrap().unwrap();
    layout.columns[0].column_type = "decimal(30,5)".parse().unwrap();
    layout.columns[1].name_in_file = "At".to_owned();
    guest.sink.abilities().owner_ddl.unwrap().probe_tables(&guest.design(&layout, &[]).await).await.unwrap();
    land(&guest.sink, "t", &layout, 1, &[&["1.23456"], &["2026-03-04T05:06:07"]]).await;
    assert_eq!(described(&*guest.sink, "t").await.unwrap().as_ref(), Some(&layout));

    layout.columns[1].column_type = ColumnType::Text;
    assert_says(alter(&guest.sink, "t", &layout).await.unwrap_err(), ErrorClass::File, &["must become text"]);
    guest.provide(&layout, &[]).await;
    assert_eq!(guest.rig.strings("SELECT d || ' ' || at FROM t").await, ["1.23456 2026-03-04T05:06:07"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn the_owners_own_table_gets_no_second_index_and_its_serial_column_works() {
    for (constraint, keys) in [("PRIMARY KEY", &["k"][..]), ("", &[])] {
        let guest = Guest::with_role().await;
        let table = format!("CREATE TABLE t (k text {constraint}, v text, number serial)");
        guest.rig.query(&format!("CREATE SCHEMA {}; {table}", quote(&guest.rig.name))).await;
        let script = guest.provide(&described(&*guest.sink, "t").await.unwrap().unwrap(), keys).await;
        assert!(!script.contains("INDEX") && !script.contains("ALTER TABLE \""), "{script}");
        // With no index and no right to make one, a merge is only slower.
        guest.rig.query(&format!("GRANT UPDATE ON t TO {}", guest.role)).await;
        merge(&guest.sink, 1, &[], &[&[("b", "1"), ("a", "1")], &[("b", "2")]]).await.unwrap();
        assert_eq!(guest.rig.strings("SELECT k || v || number FROM t ORDER BY k").await, ["a12", "b21"]);
    }
}

#[tokio::test]
async fn a_script_needs_no_server_and_says_when_it_guesses_the_schema() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (query, schema) in [("", "public"), ("?options[search_path]=Landing,public", "landing")] {
        let keys =
            json!({"type": "postgres", "url": format!("postgres://u:hunter2@{address}/db{query}"), "ddl": false});
        let script = configured(keys, "/".as_ref()).unwrap().abilities().owner_ddl.unwrap().script(&[]).await.unwrap();
        let grant = format!("GRANT USAGE ON SCHEMA \"{schema}\" TO \"u\";");
        assert!(script.contains(&grant) && script.contains("set `schema`") && !script.contains("hunter2"), "{script}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_meta_schema_holds_all_but_the_rows_and_serves_one_schema() {
    let data = Schema::new().await;
    let meta = Schema::new().await;
    let sink_for = |schema: &str| {
        let keys = json!({"type": "postgres", "url": data.url.as_str(), "schema": schema, "meta_schema": meta.name});
        configured(keys, "/".as_ref()).unwrap()
    };
    let sink = sink_for(&data.name);
    sink.probe().await.unwrap();
    let mut load = Load::begin(&sink).await;
    load.add_rows("integer", 0, &[1, 2]).await;
    load.reject(1, 7).await;
    load.reject(2, 8).await;
    load.commit().await.unwrap();
    undo(&sink, &[1]).await;
    assert_eq!(counted(&sink).await, [(2, 1, 1)]);
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1";
    assert_eq!(data.strings(tables).await, ["t"]);
    assert_eq!(meta.strings(tables).await, ["_landfall_receipts", "_landfall_sink", "t_error"]);
    for other in [sink_for("other"), meta.sink()] {
        for error in [other.open().await.unwrap_err(), other.probe().await.unwrap_err()] {
            assert!(
                error.class == ErrorClass::Setup && error.to_string().contains("`meta_schema` of its own"),
                "{error}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_meta_schema_that_is_set_later_does_not_start_a_new_sink() {
    let data = Schema::new().await;
    let meta = Schema::new().await;
    land_rows(&data.sink(), 0, &[1]).await;
    let keys = json!({"type": "postgres", "url": data.url.as_str(), "schema": data.name, "meta_schema": meta.name});
    let error = configured(keys, "/".as_ref()).unwrap().open().await.unwrap_err();
    assert!(error.class == ErrorClass::Setup && error.to_string().contains("receipts of earlier loads"), "{error}");
}
